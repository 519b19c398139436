//! What a manifest says of CSI snapshots, and what a set of them can earn.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keyword::keywords;
use crate::{Consistency, Level, Preparation};

keywords! {
    /// Whether the snapshots of a point were cut at one instant.
    Atomicity {
        Group = "group",
        /// One after the other, so not at one instant.
        PerVolume = "per-volume",
    }
}

/// The VolumeSnapshot of a volume's whole claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotRecord {
    pub name: String,
    pub uid: String,
    /// The name of its VolumeSnapshotContent.
    pub content: String,
    /// The storage system's own name for it.
    pub handle: String,
    /// By the storage system's clock.
    pub cut_at: Timestamp,
    /// The folder of the claim that is the volume.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sub_path: Option<String>,
    #[serde(flatten)]
    pub shape: ClaimShape,
    /// Of the live volume just after the snapshot, since nobody reads the snapshot itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counted: Option<Counted>,
}

/// A volume's files, each tally as their number and their bytes. Logs and volatile paths are in none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Counted {
    pub all: [u64; 2],
    /// All but programs and empty files.
    pub data: [u64; 2],
    /// The same without the saves that a game writes in turn.
    pub world: [u64; 2],
    /// In and below the folders that hold an essential file.
    pub around_essentials: [u64; 2],
}

/// What it takes to make a claim from a snapshot, also when the original is gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimShape {
    pub storage_class: String,
    pub access_modes: Vec<String>,
    /// A Kubernetes quantity.
    pub size: String,
}

impl Atomicity {
    /// Corrects what a file copy would have earned: one instant is as good as a power cut.
    pub fn judge(self, snapshots: usize, consistency: &mut Consistency) {
        // A save that was not confirmed earns its level only by a cut that compares files.
        let is_unconfirmed = (consistency.achieved, consistency.preparation)
            == (Level::CrashConsistent, Preparation::Quiesced);
        if consistency.achieved != Level::BestEffort && !is_unconfirmed {
            return;
        }
        consistency.achieved = Level::BestEffort;
        if self.is_one_instant(snapshots) {
            consistency.achieved = Level::CrashConsistent;
        } else {
            let apart = format!("the {snapshots} snapshots were not taken at one instant");
            let reasons = consistency.reason.take().into_iter().chain([apart]);
            consistency.reason = Some(reasons.collect::<Vec<_>>().join("; "));
        }
    }

    pub(crate) fn is_one_instant(self, snapshots: usize) -> bool {
        self == Self::Group || snapshots == 1
    }
}
