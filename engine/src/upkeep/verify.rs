//! Verification: which points are read back, and what came of it.

use std::collections::HashSet;
use std::path::Path;

use savepoint_manifest::{count, human_bytes};
use savepoint_repository::Access;
use serde::Serialize;

use super::read_back::{Damage, Read, read_back};
use super::worlds::{self, Worlds};
use crate::access;
use crate::control::Control;
use crate::error::{Code, Error, Result};
use crate::points::{self, Named, Point};

/// The points to verify.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Just one.
    Point(Named<'a>),
    /// All of one server.
    Server {
        /// Its name in the repository.
        name: &'a str,
        /// The id of a point that must be among them.
        last_good: Option<&'a str>,
    },
    /// All, with other tools' snapshots.
    Repository,
}

/// What a verification found. It is `verify --json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    /// How many were checked.
    pub points: usize,
    /// The percentage of their data that was read.
    pub sample: u8,
    /// The size of that data.
    pub bytes_read: u64,
    /// The points that cannot be restored whole.
    pub damaged: Vec<Damage>,
    /// Files of the repository that are missing, short or do not match their contents.
    pub repository_files: Vec<String>,
    /// What parsing the point's files found, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worlds: Option<Worlds>,
    /// The scope's last good point, if it is gone.
    #[serde(skip)]
    pub lost: Option<String>,
}

/// Always checks every manifest and tree, and that all data is listed. Reads `sample` percent of it.
pub fn verify(access: &Access, scope: Scope, sample: u8, control: &Control) -> Result<Findings> {
    let session = access::open_uncached(access, control)?;
    let (points, expected) = match scope {
        Scope::Point(named) => (vec![named.resolve(&session)?], None),
        Scope::Server { name, last_good } => (points::list_own(&session, name)?, last_good),
        Scope::Repository => (points::list(&session, None)?, None),
    };
    let read = read_back(&session, &points, sample, control)?;
    Ok(Findings::of(&points, expected, sample, &read))
}

/// [`verify`] for one point, whose files are also parsed. Databases are copied to `scratch` for that.
pub fn verify_worlds(
    access: &Access,
    point: Named,
    sample: u8,
    scratch: &Path,
    control: &Control,
) -> Result<Findings> {
    let session = access::open_uncached(access, control)?;
    let points = [point.resolve(&session)?];
    let read = read_back(&session, &points, sample, control)?;
    let mut findings = Findings::of(&points, None, sample, &read);
    findings.worlds = match worlds::check(&session, &points[0], None, scratch, control) {
        // The parse fails on damaged trees. The findings name that damage, so they are returned
        // instead.
        Err(error) if error.code != Code::Interrupted && !findings.damaged.is_empty() => None,
        checked => Some(checked?),
    };
    Ok(findings)
}

/// [`verify`] for several servers, given by name and last good point. What they share is read
/// once, and each one's findings count the bytes of all.
pub fn verify_each(
    access: &Access,
    servers: &[(&str, Option<&str>)],
    sample: u8,
    control: &Control,
) -> Result<Vec<Findings>> {
    let session = access::open_uncached(access, control)?;
    let own = servers
        .iter()
        .map(|(name, _)| points::list_own(&session, name));
    let own = own.collect::<Result<Vec<_>>>()?;
    // An unreadable snapshot is in every server's list.
    let mut seen = HashSet::new();
    let all = own
        .iter()
        .flatten()
        .filter(|point| seen.insert(point.snapshot_id));
    let read = read_back(&session, &Vec::from_iter(all.cloned()), sample, control)?;
    let each = own.iter().zip(servers);
    Ok(Vec::from_iter(each.map(|(points, (_, last_good))| {
        Findings::of(points, *last_good, sample, &read)
    })))
}

impl Findings {
    /// What `read` says of these points.
    fn of(points: &[Point], expected: Option<&str>, sample: u8, read: &Read) -> Self {
        let mut ids = points.iter().filter_map(Point::id);
        let lost = expected.filter(|expected| !ids.any(|id| id.to_string() == *expected));
        let is_among_them = |damage: &&Damage| {
            points
                .iter()
                .any(|point| point.snapshot_id == damage.snapshot)
        };
        Self {
            points: points.len(),
            sample,
            bytes_read: read.bytes,
            damaged: read.damaged.iter().filter(is_among_them).cloned().collect(),
            repository_files: read.repository_files.clone(),
            worlds: None,
            lost: lost.map(String::from),
        }
    }

    /// A summary of what was read if all is sound, or else an error with the remedy.
    pub fn outcome(&self) -> Result<String> {
        if !self.damaged.is_empty() {
            let labels = self.damaged.iter().map(|damage| damage.label.as_str());
            return Err(Error::failed(format!(
                "{} of {} points are damaged ({}); back up again, which stores anew what the volumes still have, and then verify",
                self.damaged.len(),
                self.points,
                Vec::from_iter(labels.take(10)).join(", ")
            )));
        }
        if let Some(id) = &self.lost {
            return Err(Error::failed(format!(
                "the last good point, {id:.12}, is gone from the repository; back up again"
            )));
        }
        if self.points == 0 {
            return Err(Error::failed("there is no point to verify"));
        }
        let share = match self.sample {
            100 => "all".to_owned(),
            sample => format!("{sample}%"),
        };
        Ok(format!(
            "no damage found in {}; {share} of the data was read ({})",
            count(self.points as u64, "point"),
            human_bytes(self.bytes_read)
        ))
    }
}
