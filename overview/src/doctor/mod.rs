//! Checks a target before its first backup. Nothing here pauses a server or stores a point.
//!
//! `host` and `cluster` each make the checks that can be made from where they stand.

pub mod cluster;
pub mod host;

use savepoint_manifest::{Abilities, Approach, Level, ServerState, Target};
use serde::Serialize;

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub verdict: Verdict,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Ok,
    Warning,
    Failed,
    NotChecked,
}

impl Verdict {
    pub fn of(self, name: &'static str, detail: impl ToString) -> Check {
        Check {
            name,
            verdict: self,
            detail: detail.to_string(),
        }
    }
}

/// What a backup of the running server can earn. `promote` is for what snapshots add to that.
fn consistency(target: &Target, can: Abilities, promote: impl Fn(Level) -> Level) -> Check {
    let approach = match target.approach(ServerState::Running, can) {
        Ok(approach) => approach,
        Err(problem) => return Verdict::Failed.of("consistency", problem),
    };
    let how = match approach {
        Approach::Quiesce => "by quiescing it",
        Approach::Stop | Approach::AlreadyStopped => "by stopping it",
        Approach::Flush => "since it can only be told to save",
        Approach::Unprotected(_) => "since nothing pauses it; add quiesce and unquiesce hooks",
    };
    let level = promote(approach.level());
    let verdict = match level {
        Level::Stopped | Level::ApplicationConsistent => Verdict::Ok,
        _ => Verdict::Warning,
    };
    let detail = format!("a backup of the running server can reach {level}, {how}");
    verdict.of("consistency", detail)
}

/// The volumes that no point will hold.
fn left_out(target: &Target) -> impl Iterator<Item = Check> {
    let volumes = target.volumes.iter().filter(|volume| !volume.is_captured());
    volumes.map(|volume| {
        let (name, role) = (&volume.name, volume.role);
        let reason = volume.reason.as_deref().unwrap_or("no reason given");
        Verdict::Ok.of(
            "volume",
            format!("{name} is {role}, so it is left out: {reason}"),
        )
    })
}
