//! `Reading`: one look into a target's repository, by someone who does not hold its Secret.
//!
//! The operator starts a pod that listens on its own loopback. The user reaches that through the API
//! server's port forwarding, so no file's content passes through a log or an object.
//!
//! The user sends one [`Question`] as a line of JSON. The answer is any number of pieces, each after
//! its length in four bytes, then a length of zero, and an [`Ending`] as a line of JSON.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Lets its maker ask one question of a target's repository. `savepoint list --cluster` makes it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "savepoint.dev",
    version = "v1alpha1",
    kind = "Reading",
    namespaced,
    status = "ReadingStatus",
    category = "savepoint",
    shortname = "spreading",
    doc = "Lets its maker ask one question of a target's repository."
)]
#[serde(rename_all = "camelCase")]
pub struct ReadingSpec {
    /// The name of a BackupTarget in this namespace.
    pub target: String,
    /// The SHA-256 of the token that the question must come with.
    #[schemars(regex(pattern = "^[0-9a-f]{64}$"))]
    pub token_digest: String,
    /// The zone of the times in the answer, as the variable `TZ` would name it.
    #[schemars(regex(pattern = "^[A-Za-z0-9<][A-Za-z0-9<>_+:/-]{0,63}$"))]
    pub time_zone: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadingStatus {
    /// The pod to ask, once it runs.
    pub pod: Option<String>,
    pub waiting_for: Option<String>,
    /// Why there will be no such pod.
    pub failure: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Question {
    pub token: String,
    pub as_json: bool,
    pub about: About,
}

/// What `list`, `ls` and `cat` take.
#[derive(Serialize, Deserialize)]
pub enum About {
    Points {
        since: Option<Timestamp>,
        until: Option<Timestamp>,
    },
    Files {
        point: String,
        top: Option<Vec<u8>>,
    },
    File {
        point: String,
        path: Vec<u8>,
    },
}

/// Without it, the answer was cut short.
#[derive(Serialize, Deserialize)]
pub struct Ending {
    /// A reason as an operation's status has it, and the message.
    pub failure: Option<(String, String)>,
    /// What the same command would have logged on a host, such as that the point is suspect.
    #[serde(default)]
    pub log: Vec<Logged>,
}

/// One message of that log.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Logged {
    Info(String),
    Warning(String),
}

impl Reading {
    pub const PORT: u16 = 7284;

    pub fn digest_of(token: &str) -> String {
        hex::encode(Sha256::digest(token))
    }
}
