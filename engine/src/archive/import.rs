//! Turns an archive into a point. Nothing is committed until all of it has been read and checked.

use std::fs::File;
use std::path::Path;

use savepoint_manifest::{Engine, Manifest, Problem, Target, printable};
use savepoint_repository::{Node, Session};

use super::foreign;
use super::members::Intake;
use super::nest::take_tree;
use super::unpack::unpack;
use crate::access::require_writable;
use crate::capture::{Splitter, put_checked};
use crate::control::Control;
use crate::error::{Code, Error, Result, refuse_on_error};
use crate::points::{self, Extras, Owner, Point, VOLUMES};
use crate::{tree, upkeep};

/// How to read an archive. The default takes only one that `export` wrote.
#[derive(Default)]
pub struct Import {
    /// For another tool's archive: rules of the form `FROM=VOLUME[/FOLDER]`.
    pub map: Vec<String>,
    /// Text for the manifest that such an archive gets.
    pub note: Option<String>,
}

/// Commits the archive as a point, and warns if that is suspect.
pub fn import(
    session: &Session,
    input: File,
    request: &Import,
    target: &Target,
    owner: &Owner,
    control: &Control,
) -> Result<Point> {
    require_writable(session)?;
    let size = input.metadata().map_or(0, |found| found.len());
    let _activity = control.progress().begin("importing", size);
    let splitter = &Splitter::of(session, Engine::Builtin);
    let intake = Intake {
        session,
        splitter,
        control,
    };
    let point = match &request.map[..] {
        [] => import_own(intake, input, owner)?,
        map => {
            let read = foreign::read(intake, input, map, target, owner, request.note.clone());
            let (manifest, roots) = read.map_err(bad_archive)?;
            points::commit(
                session,
                manifest.to_bytes(),
                roots,
                Extras::default(),
                owner,
            )?
        }
    };
    if let Some(problem) = points::warning(session, &point)? {
        tracing::warn!("{}", printable(&problem.message));
    }
    Ok(point)
}

fn import_own(intake: Intake, input: File, owner: &Owner) -> Result<Point> {
    let session = intake.session;
    let (bytes, roots) = read_own(intake, input).map_err(bad_archive)?;
    let id = savepoint_manifest::point_id(&bytes);
    // It has its old date, so without the mark the next `forget` might remove it at once.
    let extras = Extras {
        is_kept: true,
        ..Extras::default()
    };
    let mut point = match points::find(session, &id, None) {
        Ok(point) if point.pinned().is_some() => session.flush().map(|()| point)?,
        _ => return points::commit(session, bytes, roots, extras, owner),
    };
    point.snapshot_id = upkeep::add_tags(session, &point, [points::KEEP_TAG])?;
    point.snapshot = session.load_snapshot(&point.snapshot_id)?;
    Ok(point)
}

fn read_own(intake: Intake, input: File) -> Result<(Vec<u8>, Vec<Node>)> {
    let session = intake.session;
    let mut found = unpack(intake, input, true, |_| true)?;
    let needs_map = || {
        Problem::error(
            "needs-map",
            "the archive does not begin with a manifest of Savepoint's",
            "say which folder is which volume, as in --map .=world",
        )
    };
    let bytes = found
        .manifest
        .ok_or_else(|| Error::refused(vec![needs_map()]))?;
    let manifest =
        Manifest::parse(&bytes).map_err(|problem| Error::refused(vec![problem, needs_map()]))?;
    refuse_on_error(manifest.check())?;
    let mut roots = Vec::new();
    for record in manifest.volumes.iter().filter(|record| record.included) {
        let root = take_tree(&mut found.entries, &Path::new(VOLUMES).join(&record.name))?;
        let stored = root
            .map(|root| tree::store(&root, &|tree| put_checked(session, tree)))
            .transpose()?;
        let stored =
            stored.filter(|stored| stored.node.subtree.map(|id| id.to_string()) == record.tree);
        let stored = stored.ok_or_else(|| {
            Error::failed(format!(
                "volume {:?} is not what the manifest describes; to take it as it is, use --map",
                record.name
            ))
        })?;
        roots.push(Node {
            name: record.name.clone().into(),
            ..stored.node
        });
    }
    match found.entries.keys().next() {
        Some(path) => Err(Error::failed(format!(
            "it holds {path:?}, which its manifest does not cover"
        ))),
        None => Ok((bytes, roots)),
    }
}

fn bad_archive(error: Error) -> Error {
    match error.code {
        Code::Failed => Error::refusal(
            "bad-archive",
            format!("the archive cannot be imported: {error}"),
            "",
        ),
        _ => error,
    }
}
