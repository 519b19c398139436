//! Checks a target before its first backup. Nothing here pauses a server or stores a point.
//!
//! `host` and `cluster` each make the checks that can be made from where they stand.
//! `protection` is the host's check of whether its credentials could destroy the repository.

pub mod cluster;
pub mod host;
mod protection;

use savepoint_manifest::{Abilities, Approach, Hold, Level, ServerState, Target};
use serde::Serialize;

/// The name of the check on whether the credentials could destroy the repository.
pub const PROTECTION: &str = "protection";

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

/// What gives a cut one instant without the game's help.
#[derive(Clone, Copy)]
enum Unaided<'a> {
    /// A hold, if the target allows one. This is why the server cannot be frozen, if it cannot.
    Hold(Option<&'a str>),
    /// Snapshots, if they are cut together.
    Snapshots(bool),
}

/// What a backup of the running server can earn.
fn consistency(target: &Target, can: Abilities, unaided: Unaided) -> Check {
    let (means, obstacle) = match unaided {
        Unaided::Snapshots(together) => (together.then_some("by its snapshots"), None),
        Unaided::Hold(obstacle) => {
            let means = target
                .holds(obstacle.is_none())
                .first()
                .map(|hold| match hold {
                    Hold::Lock => "by locking its SQLite databases",
                    Hold::Freeze => "by freezing it",
                });
            (
                means,
                obstacle.filter(|_| target.holds(true).contains(&Hold::Freeze)),
            )
        }
    };
    let obstacle = obstacle.map(|why| format!("; it cannot be frozen: {why}"));
    let obstacle = obstacle.unwrap_or_default();
    let approach = match target.approach_with(ServerState::Running, can, means.is_some()) {
        Ok(approach) => approach,
        Err(problem) => return Grade::Failed.of("consistency", format!("{problem}{obstacle}")),
    };
    let level = approach.level();
    let (level, how) = match (approach, means) {
        (Approach::Quiesce, _) => (level, "by quiescing it"),
        (Approach::Stop | Approach::AlreadyStopped, _) => (level, "by stopping it"),
        (_, Some(means)) => (Level::CrashConsistent, means),
        (Approach::Flush, _) => (
            level,
            "since it can only be told to save; try `consistency: crash-consistent`",
        ),
        _ => (
            level,
            "since nothing pauses it; try `consistency: crash-consistent`",
        ),
    };
    let detail = format!("a backup of the running server can reach {level}, {how}");
    match (level, unaided) {
        (Level::BestEffort, _) => Grade::Warning.of("consistency", detail + &obstacle),
        (Level::CrashConsistent, Unaided::Snapshots(_)) => Grade::Warning.of("consistency", detail),
        _ => Grade::Ok.of("consistency", detail),
    }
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
