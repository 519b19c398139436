//! Adopts the chosen snapshots one by one, so that a run that is cut short can be repeated.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use jiff::Timestamp;
use savepoint_manifest::{Kind, Manifest, Target, TargetSpec, VolumeSpec, point_id};
use savepoint_repository::{Id, Session, Snapshot};

use super::choose::{Filter, Listed, choose};
use super::convert::Converter;
use crate::access::require_writable;
use crate::control::Control;
use crate::error::{Code, Error, Result};
use crate::points::{self, Extras, Owner, Point, State};

/// Followed by the [`key`] of the snapshot that the point was made of.
const ADOPTED_TAG: &str = "savepoint:adopted=";

/// What to adopt, and how.
#[derive(Clone, Default)]
pub struct Request {
    /// Which snapshots.
    pub filter: Filter,
    /// `FROM=VOLUME`. Without any, folders and volumes are matched by their paths.
    pub map: Vec<String>,
    /// Write nothing.
    pub dry_run: bool,
}

/// One of the chosen snapshots.
pub struct Adoption {
    /// restic's name for it.
    pub id: Id,
    /// As the other tool wrote it.
    pub snapshot: Snapshot,
    /// What became of it.
    pub fate: Fate,
}

/// What became of a snapshot, or would in a dry run.
pub enum Fate {
    /// It is now the point with this id.
    Adopted(String, Box<Manifest>),
    /// An earlier run made this point of it.
    Known(Box<Point>),
    /// It is left to the server of this name, which has adopted it or is its host name.
    Anothers(String),
    /// It cannot become a point.
    Failed(Error),
}

/// Returns the chosen snapshots, oldest first. One that fails does not hold up the others.
/// `protected` are Savepoint's own files.
pub fn adopt(
    session: &Session,
    target: &Target,
    owner: &Owner,
    protected: &[PathBuf],
    request: &Request,
    control: &Control,
) -> Result<Vec<Adoption>> {
    if !request.dry_run {
        require_writable(session)?;
    }
    let (all, servers) = (points::list(session, None)?, points::servers(session));
    let foreign = all.iter().filter(|point| point.state == State::Legacy);
    let foreign = Vec::<Listed>::from_iter(foreign.map(|one| (one.snapshot_id, &one.snapshot)));
    let is_shared = servers.iter().any(|name| *name != target.name);
    let chosen = choose(&foreign, &request.filter, &target.name, is_shared);
    let chosen = chosen.map_err(Error::refused)?;

    let pinned = all.iter().filter(|point| point.pinned().is_some());
    let adopted = pinned.filter_map(|point| Some((adopted_from(point)?, point)));
    let adopted: HashMap<_, _> = adopted.collect();
    let own_since = first_own_backup(&all, &target.name);
    let converter = Converter {
        session,
        target: &with_mapped_volumes(target, &request.map)?,
        map: &request.map,
        protected,
        dry_run: request.dry_run,
    };
    // On append-only storage, `restic tag` leaves a snapshot twice.
    let mut seen = HashSet::new();
    let mut adoptions = Vec::new();
    for (id, snapshot) in chosen.into_iter().filter(|(_, one)| seen.insert(key(one))) {
        control.check()?;
        let earlier = adopted.get(key(snapshot).as_str());
        let name = earlier.map_or(&snapshot.hostname, |point| &point.snapshot.hostname);
        // A snapshot that is not older than the server's first own backup becomes an import. As a
        // backup, it could push a better point out of retention.
        let kind = match own_since.is_some_and(|since| snapshot.time >= since) {
            true => Kind::Import,
            false => Kind::Backup,
        };
        let fate = match earlier {
            _ if *name != target.name && servers.contains(name) => Fate::Anothers(name.clone()),
            Some(point) => Fate::Known(Box::new((*point).clone())),
            None => adopt_one(&converter, (id, snapshot), kind, owner, control)?,
        };
        let snapshot = snapshot.clone();
        adoptions.push(Adoption { id, snapshot, fate });
    }
    Ok(adoptions)
}

fn adopt_one(
    converter: &Converter,
    (id, original): Listed,
    kind: Kind,
    owner: &Owner,
    control: &Control,
) -> Result<Fate> {
    let added_before = converter.session.added_bytes();
    let (manifest, roots) = match converter.convert(&id, original, kind) {
        Err(error) if error.code == Code::Refused => return Ok(Fate::Failed(error)),
        converted => converted?,
    };
    let (bytes, tag) = (
        manifest.to_bytes(),
        format!("{ADOPTED_TAG}{}", key(original)),
    );
    let fate = Fate::Adopted(point_id(&bytes), manifest.into());
    if !converter.dry_run {
        control.step("adopt.commit")?;
        let extras = Extras {
            target: converter.target.stored.as_deref(),
            tag: Some(&tag),
            added_before,
            ..Extras::default()
        };
        points::commit(converter.session, bytes, roots, extras, owner)?;
    }
    Ok(fate)
}

/// Unlike its id, this stays when a snapshot is tagged or copied.
fn key(snapshot: &Snapshot) -> String {
    let identity = format!("{} {} {}", snapshot.time, snapshot.tree, snapshot.hostname);
    format!("{:.32}", Id::of(identity.as_bytes()))
}

fn adopted_from(point: &Point) -> Option<&str> {
    let mut tags = point.snapshot.tags.iter();
    tags.find_map(|tag| tag.strip_prefix(ADOPTED_TAG))
}

fn first_own_backup(all: &[Point], server: &str) -> Option<Timestamp> {
    let own = all.iter().filter(|point| {
        point.snapshot.hostname == server
            && point.is_pinned(Kind::Backup)
            && adopted_from(point).is_none()
    });
    own.map(|point| point.snapshot.time).min()
}

/// Without a target file, as for a server in a cluster, the rules name the volumes.
fn with_mapped_volumes(target: &Target, map: &[String]) -> Result<Target> {
    if !target.volumes.is_empty() {
        return Ok(target.clone());
    }
    let mut spec = TargetSpec::default();
    spec.name = Some(target.name.clone());
    let names = map.iter().filter_map(|rule| rule.rsplit_once('='));
    spec.volumes.extend(names.map(|(_, name)| VolumeSpec {
        name: name.into(),
        ..VolumeSpec::default()
    }));
    spec.resolve(None)
        .map_err(|problems| Error::usage("--map cannot be used").with_problems(problems))
}
