//! Whether the backup's own credentials could destroy the repository.

use jiff::Timestamp;
use savepoint_engine::error::Error;
use savepoint_manifest::count;
use savepoint_repository::{Access, Protection, Repository};

use super::Grade::{NotChecked, Ok as Fine, Warning};
use super::{Check, PROTECTION};

const COULD: &str = "these credentials could destroy the repository";
const REMEDY: &str = "a bucket with Object Lock in compliance mode prevents that";
const EXTEND: &str = "`savepoint prune` extends the lock";

pub fn check(repository: &Repository, access: &Access) -> Check {
    match repository.protection() {
        // Anywhere else the refusal may come from our own rclone, or leave overwriting allowed.
        Ok(Protection::AppendOnly) if !access.location.starts_with("rest:") => {
            let words =
                "deleting is refused, but whoever has these credentials may have another way in";
            NotChecked.of(PROTECTION, words)
        }
        Ok(protection) => judge(protection, Timestamp::now()),
        Err(error) => NotChecked.of(PROTECTION, Error::from(error).with_causes()),
    }
}

fn judge(protection: Protection, now: Timestamp) -> Check {
    let could = |why: &str| (Warning, format!("{COULD}: {why}"));
    let (grade, detail) = match protection {
        Protection::None => could(&format!(
            "they may delete its files; an append-only server or {REMEDY}"
        )),
        Protection::Unversioned => could(&format!("its bucket keeps no versions; {REMEDY}")),
        Protection::Versioned { may_delete: true } => could(&format!(
            "they may delete versions, and the bucket has no default retention; {REMEDY}"
        )),
        Protection::Versioned { may_delete: false } => (
            Warning,
            "these credentials cannot delete a version, but nothing locks one, so a change of the bucket's settings could destroy the repository; a bucket with Object Lock in compliance mode prevents that".into(),
        ),
        Protection::AppendOnly => (
            Fine,
            "these credentials cannot delete from the repository: the server is append-only".into(),
        ),
        Protection::Locked { unlocked, .. } if unlocked > 0 => could(&format!(
            "no lock protects {}; {EXTEND}",
            count(unlocked as u64, "file")
        )),
        Protection::Locked { is_liftable: true, .. } => could(
            "its lock is in governance mode, which s3:BypassGovernanceRetention lifts; only compliance mode rules that out",
        ),
        Protection::Locked { period, until, .. } => {
            let safe = format!(
                "these credentials cannot destroy the repository: all its files are locked in compliance mode until {until:.0} or later"
            );
            match until.duration_since(now) < period / 2 {
                true => (Warning, format!("{safe}, which is soon; {EXTEND}")),
                false => (Fine, safe),
            }
        }
        Protection::Unknown => (
            NotChecked,
            "whether these credentials could destroy the repository: the storage does not tell them how it keeps versions and locks".into(),
        ),
    };
    grade.of(PROTECTION, detail)
}
