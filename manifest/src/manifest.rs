//! The manifest of a recovery point, and its bytes.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::keyword::keywords;
use crate::text::decode;
use crate::{
    Atomicity, Checks, Consistency, Coverage, Problem, SnapshotRecord, Suspicion, human_bytes,
    printable,
};

/// The newest `schemaVersion` that this version reads, and the one that it writes.
pub const SCHEMA_VERSION: u32 = 1;
/// A manifest is a few KiB: it lists volumes, never files.
pub const MAX_MANIFEST_BYTES: usize = 4 << 20;

keywords! {
    /// Why a point was made.
    Kind {
        Backup = "backup",
        /// What a restore or wipe was about to replace.
        Safety = "safety",
        Import = "import",
    }
}

keywords! {
    /// Where a point's data lives.
    #[derive(Default)]
    Strategy {
        #[default]
        Restic = "restic",
        /// In CSI snapshots.
        Csi = "csi",
        /// In a repository, copied from CSI snapshots.
        CsiRestic = "csi-restic",
    }
}

keywords! {
    /// Which program copies the files into the repository.
    #[derive(Default)]
    Engine {
        #[default]
        Builtin = "builtin",
        Restic = "restic",
    }
}

keywords! {
    /// What a recovery needs of a volume.
    #[derive(Default)]
    Role {
        /// Captured, and needed by a restore.
        #[default]
        Required = "required",
        /// Rebuilt from elsewhere. Only what `include` names is captured.
        Reconstructible = "reconstructible",
        Excluded = "excluded",
    }
}

/// What a recovery point covers, how consistent it is, and what else a recovery needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub schema_version: u32,
    pub kind: Kind,
    /// When the first file was looked at.
    pub scan_started_at: Timestamp,
    /// The moment that the point stands for.
    pub captured_at: Timestamp,
    pub server: ServerIdentity,
    pub operation: Operation,
    #[serde(default)]
    pub versions: Versions,
    pub strategy: Strategy,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    /// Only for a point that was taken with CSI snapshots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub atomicity: Option<Atomicity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub consistency: Consistency,
    /// How many players were on, if they could be counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub players: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks: Option<Checks>,
    /// Why the point may not hold a good world.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suspect: Vec<Suspicion>,
    /// Equal for points of the same files, logs and volatile paths aside. Only a point whose
    /// files were judged when it was made has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// Every volume of the server, captured or not.
    pub volumes: Vec<VolumeRecord>,
    #[serde(default)]
    pub prerequisites: Vec<Prerequisite>,
}

/// The server's lasting name and, in a cluster, its workload's UID.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerIdentity {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}

/// The operation that made the point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Operation {
    pub uid: String,
    pub generation: u64,
}

/// The software that wrote the data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Versions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub game: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_digest: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

/// One volume, as it was when the point was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeRecord {
    pub name: String,
    pub role: Role,
    /// Whether the point holds data of this volume.
    pub included: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Where the server saw the volume. Never a host path.
    #[serde(default)]
    pub mount_paths: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Globs of paths that were copied but lie outside the consistency guarantee.
    #[serde(default)]
    pub volatile: Vec<String>,
    /// The id of the restic tree that holds the volume.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<String>,
    /// Tells the next backup whether the file system has stayed mounted since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mount_id: Option<String>,
    /// In place of a tree and its counts, under the strategy `csi`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<SnapshotRecord>,
    #[serde(default)]
    pub files: u64,
    #[serde(default)]
    pub bytes: u64,
}

/// A PersistentVolumeClaim. Its UID is known once the cluster has been asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}

/// A volume that a recovery must rebuild by other means.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prerequisite {
    pub volume: String,
    pub action: String,
}

/// A point's id: the SHA-256 of its manifest's stored bytes.
pub fn point_id(manifest_bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(manifest_bytes))
}

const FETCH_AGAIN: &str =
    "get it again with `savepoint manifest show POINT --json`, or use another point";

impl Manifest {
    /// Reads a manifest. [`Manifest::check`] then judges what it says.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        check_size(bytes.len())?;
        let text = decode(bytes).map_err(|cause| invalid(&cause))?;
        // The version comes first: a newer manifest need not fit today's types.
        let document: serde_json::Value = serde_json::from_str(&text).map_err(unreadable)?;
        match document.get("schemaVersion").and_then(|v| v.as_u64()) {
            Some(version) => check_version(version)?,
            None => return Err(invalid("it has no numeric schemaVersion")),
        }
        serde_json::from_str(&text).map_err(unreadable)
    }

    /// The bytes to store. Take a stored point's id from its stored bytes, not from these.
    pub fn to_bytes(&self) -> Vec<u8> {
        #[expect(
            clippy::expect_used,
            reason = "only strings, numbers and lists, into memory"
        )]
        let mut bytes = serde_json::to_vec_pretty(self).expect("a manifest is JSON");
        bytes.push(b'\n');
        bytes
    }

    pub fn volume(&self, name: &str) -> Option<&VolumeRecord> {
        self.volumes.iter().find(|volume| volume.name == name)
    }
}

pub(crate) fn check_size(size: usize) -> Result<(), Problem> {
    if size <= MAX_MANIFEST_BYTES {
        return Ok(());
    }
    let limit = human_bytes(MAX_MANIFEST_BYTES as u64);
    let message = format!("the manifest is too large: the limit is {limit}");
    Err(Problem::error(
        "manifest-too-large",
        message,
        "check that this is a point's manifest.json",
    ))
}

pub(crate) fn check_version(version: u64) -> Result<(), Problem> {
    if version > SCHEMA_VERSION.into() {
        let message = format!(
            "the manifest has schemaVersion {version}, newer than the {SCHEMA_VERSION} that this Savepoint reads"
        );
        return Err(Problem::error(
            "manifest-newer",
            message,
            "upgrade Savepoint",
        ));
    }
    if version == 0 {
        return Err(invalid("schemaVersion starts at 1"));
    }
    Ok(())
}

fn invalid(cause: &str) -> Problem {
    let message = format!("the manifest is not valid: {}", printable(cause));
    Problem::error("manifest-invalid", message, FETCH_AGAIN)
}

fn unreadable(error: serde_json::Error) -> Problem {
    let (cause, line) = (error.to_string(), error.line());
    if error.is_eof() {
        let message = format!("the manifest is truncated: it ends on line {line}");
        Problem::error("manifest-truncated", message, FETCH_AGAIN)
    } else if cause.starts_with("recursion limit") {
        let message = format!("the manifest is nested too deeply: 128 levels on line {line}");
        Problem::error("manifest-too-deep", message, FETCH_AGAIN)
    } else {
        invalid(&cause)
    }
}
