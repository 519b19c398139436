//! The status of an operation. The worker reports what it did; the operator sets phase and conditions.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use savepoint_manifest::{Consistency, Prerequisite, Role, Ruling, VolumeRecord};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Standing;

/// Absent fields are left out, so that a value of this type is also a merge patch.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperationStatus {
    pub phase: Option<Phase>,
    /// `Complete`: the work is done. `Consistent`: the point is more than best-effort.
    /// `Resumed`: the server is no longer paused or stopped. `Good`: the point is not suspect.
    /// `NameUnique`: no other server backs up under its name.
    pub conditions: Option<Vec<Condition>>,
    pub waiting_for: Option<String>,
    pub progress: Option<String>,
    /// The worker has been waiting for half a minute on storage that makes no progress.
    pub stalled: Option<bool>,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    /// How the worker says that it ended.
    pub result: Option<Outcome>,
    /// The id of the point that was made or restored.
    pub point: Option<String>,
    /// The id of the point that holds the state from before a restore or wipe.
    pub safety_point: Option<String>,
    pub captured_at: Option<Timestamp>,
    pub consistency: Option<Consistency>,
    /// How many were on at the point or, if there is none, when the Backup looked.
    pub players: Option<u32>,
    pub volumes: Option<Vec<VolumeStatus>>,
    pub prerequisites: Option<Vec<Prerequisite>>,
    /// Where the server stood once this Backup's point was made.
    pub standing: Option<Standing>,
    pub warnings: Option<Vec<String>>,
    /// Of a dry run: the first files that a real one would write, remove or update.
    pub changes: Option<Vec<String>>,
    /// The end of the log of the last worker that failed.
    pub log: Option<String>,
    /// The point's manifest, byte for byte. Once written, it cannot change.
    #[schemars(length(max = OperationStatus::MAX_MANIFEST))]
    pub manifest: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub phase: Phase,
    pub reason: String,
    pub message: String,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VolumeStatus {
    pub name: String,
    pub claim: Option<String>,
    pub role: Role,
    pub included: bool,
    pub reason: Option<String>,
    pub files: Option<u64>,
    pub bytes: Option<u64>,
}

impl OperationStatus {
    /// A larger manifest is only in the repository.
    pub const MAX_MANIFEST: usize = 512 << 10;

    pub fn is_finished(&self) -> bool {
        matches!(
            self.phase,
            Some(Phase::Succeeded | Phase::Failed | Phase::Cancelled)
        )
    }

    /// That of the condition `Complete`.
    pub fn reason(&self) -> Option<&str> {
        Some(&self.condition("Complete")?.reason)
    }

    /// Whether it is a Backup that only counted the players. That is neither success nor failure.
    pub fn was_passed_over(&self) -> bool {
        let reason = self.reason();
        matches!(reason, Some(Outcome::NOBODY_PLAYING | Outcome::PLAYERS_ON))
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .flatten()
            .find(|condition| condition.type_ == kind)
    }
}

impl Outcome {
    pub const NOBODY_PLAYING: &str = "NobodyPlaying";
    pub const PLAYERS_ON: &str = "PlayersOn";

    /// How a Backup ends without a point, if that is the ruling.
    pub fn passed_over(ruling: Ruling) -> Option<Self> {
        let (reason, message) = match ruling {
            Ruling::BackUp => return None,
            Ruling::Skip => (Self::NOBODY_PLAYING, "no player is on, so no point is due"),
            Ruling::Wait => (
                Self::PLAYERS_ON,
                "it would have stopped the server, which was not seen to be empty",
            ),
        };
        Some(Self::new(Phase::Cancelled, reason, message))
    }

    pub fn new(phase: Phase, reason: &str, message: impl Into<String>) -> Self {
        Self {
            phase,
            reason: reason.to_owned(),
            message: message.into().chars().take(8000).collect(),
        }
    }

    pub fn failed(reason: &str, message: impl Into<String>) -> Self {
        Self::new(Phase::Failed, reason, message)
    }
}

impl From<&VolumeRecord> for VolumeStatus {
    fn from(record: &VolumeRecord) -> Self {
        Self {
            name: record.name.clone(),
            claim: record.claim.as_ref().map(|claim| claim.name.clone()),
            role: record.role,
            included: record.included,
            reason: record.reason.clone(),
            files: record.tree.as_ref().map(|_| record.files),
            bytes: record.tree.as_ref().map(|_| record.bytes),
        }
    }
}
