//! Reads and checks a manifest, from a point or from a file.

use savepoint_manifest::{Accept, Manifest, Problem, Target, point_id};
use savepoint_repository::Session;

use crate::error::{Code, Error, Result};
use crate::points::{self, Named, Point};
use crate::restore;

/// A manifest as it was found. It need not be a valid one.
pub struct StoredManifest {
    /// Their SHA-256 is the point's id.
    pub bytes: Vec<u8>,
    point: Option<(Session, Point)>,
}

/// All that is wrong with a manifest.
pub struct Validation {
    /// The id of its point.
    pub id: String,
    /// Errors and warnings.
    pub problems: Vec<Problem>,
}

impl StoredManifest {
    /// One that was read from a file, so that its data cannot be checked.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { bytes, point: None }
    }

    /// Refuses a snapshot that has none.
    pub fn of_point(session: Session, named: Named) -> Result<Self> {
        let point = named.resolve(&session)?;
        let Some(bytes) = point.bytes.clone() else {
            let message = format!(
                "snapshot {} is a legacy one: it has no manifest, and its consistency is unknown",
                point.label()
            );
            let remedy = "it can be restored with --map FROM=VOLUME";
            let legacy = Problem::error("legacy", message, remedy);
            return Err(invalid(vec![point.problem.unwrap_or(legacy)]));
        };
        let point = Some((session, point));
        Ok(Self { bytes, point })
    }

    /// The manifest, and any errors for which it cannot be relied on. It reads no data.
    pub fn read(&self) -> Result<(Manifest, Vec<Problem>)> {
        let manifest = self.parse()?;
        let altered = self.point.iter().flat_map(|(_, point)| &point.problem);
        let flaws = altered.cloned().chain(manifest.check());
        Ok((manifest, flaws.filter(Problem::is_error).collect()))
    }

    /// Checks it alone, against its point's data, and for a restore into a target in which some
    /// differences are accepted.
    pub fn validate(&self, into: Option<(&Target, &[Accept])>) -> Result<Validation> {
        let manifest = self.parse()?;
        let mut problems = manifest.check();
        if let Some((target, accept)) = into {
            problems.extend(manifest.check_against(target, accept));
        }
        if let Some((session, point)) = &self.point {
            problems.extend(point.problem.clone());
            problems.extend(points::warning(session, point)?);
            problems.extend(restore::check_data(session, point)?);
        }
        let id = point_id(&self.bytes);
        Ok(Validation { id, problems })
    }

    fn parse(&self) -> Result<Manifest> {
        Manifest::parse(&self.bytes).map_err(|problem| invalid(vec![problem]))
    }
}

impl Validation {
    /// `None` if it has warnings at most.
    pub fn as_error(&self) -> Option<Error> {
        let has_error = self.problems.iter().any(Problem::is_error);
        has_error.then(|| invalid(self.problems.clone()))
    }
}

fn invalid(problems: Vec<Problem>) -> Error {
    Error::new(Code::Refused, "the manifest is not valid").with_problems(problems)
}
