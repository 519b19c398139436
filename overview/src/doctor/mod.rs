//! Checks a target before its first backup. Nothing here pauses a server or stores a point.
//!
//! `host` and `cluster` each make the checks that can be made from where they stand.

pub mod cluster;
pub mod host;

use savepoint_manifest::{Abilities, Approach, Level, ServerState, Target};
use serde::Serialize;

/// One line of the report.
#[derive(Serialize)]
pub struct Check {
    /// What was checked, such as `volume`. Several checks may have one name.
    pub name: &'static str,
    /// How it went.
    #[serde(rename = "verdict")]
    pub grade: Grade,
    /// What was found and, if it is bad, what to do.
    pub detail: String,
}

/// How a check went.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grade {
    /// There is nothing to do.
    Ok,
    /// A backup would work, but be worth less or cost more than it could.
    Warning,
    /// A backup would fail. So does the command.
    Failed,
    /// It cannot be told from here, or not without touching the server.
    NotChecked,
}

impl Grade {
    fn of(self, name: &'static str, detail: impl ToString) -> Check {
        Check {
            name,
            grade: self,
            detail: detail.to_string(),
        }
    }
}

/// What a backup of the running server can earn. `promote` is for what snapshots add to that.
fn consistency(target: &Target, can: Abilities, promote: impl Fn(Level) -> Level) -> Check {
    let approach = match target.approach(ServerState::Running, can) {
        Ok(approach) => approach,
        Err(problem) => return Grade::Failed.of("consistency", problem),
    };
    let how = match approach {
        Approach::Quiesce => "by quiescing it",
        Approach::Stop | Approach::AlreadyStopped => "by stopping it",
        Approach::Flush => "since it can only be told to save",
        Approach::Unprotected(_) => "since nothing pauses it; add quiesce and unquiesce hooks",
    };
    let level = promote(approach.level());
    let grade = match level {
        Level::Stopped | Level::ApplicationConsistent => Grade::Ok,
        _ => Grade::Warning,
    };
    let detail = format!("a backup of the running server can reach {level}, {how}");
    grade.of("consistency", detail)
}

/// The volumes that no point will hold.
fn left_out(target: &Target) -> impl Iterator<Item = Check> {
    let volumes = target.volumes.iter().filter(|volume| !volume.is_captured());
    volumes.map(|volume| {
        let (name, role) = (&volume.name, volume.role);
        let reason = volume.reason.as_deref().unwrap_or("no reason given");
        Grade::Ok.of(
            "volume",
            format!("{name} is {role}, so it is left out: {reason}"),
        )
    })
}
