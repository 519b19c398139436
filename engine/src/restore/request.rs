//! What a restore or wipe is asked to do, and how a journal keeps that.

use std::path::PathBuf;

use savepoint_manifest::{Accept, Manifest};
use serde::{Deserialize, Serialize};

use super::part::Part;
use crate::points::Selector;

/// A restore or wipe, as the user asked for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Request {
    /// What the volumes are to hold.
    pub wanted: Wanted,
    /// The differences between the point and the target that are allowed.
    pub accept: Vec<Accept>,
    /// `FROM=VOLUME`, for a legacy snapshot.
    pub map: Vec<String>,
    /// `VOLUME` or `VOLUME/GLOB`. Without any, all is restored.
    pub only: Vec<String>,
    /// Only this player or area.
    pub part: Option<Part>,
    /// In a journal: the safety point that has the rest of the part's files.
    pub rest_from: Option<String>,
    /// What to do if nothing tells whether the server runs.
    pub if_unknown: IfUnknown,
    /// Whether what is replaced is saved first.
    pub safety: Safety,
    /// How the files get into place.
    pub method: Method,
}

/// What the volumes are to hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Wanted {
    /// A point in the repository.
    Point(Selector),
    /// A point of CSI snapshots.
    Clones {
        /// The point's.
        manifest: Box<Manifest>,
        /// Holds the snapshots' clones, under their volumes' names.
        folder: PathBuf,
    },
    /// A wipe of these volumes, or of the required ones if none is named.
    Nothing(Vec<String>),
}

/// For a server whose state is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfUnknown {
    /// Change nothing.
    Refuse,
    /// Take the user's word that it is stopped.
    AssumeStopped,
}

/// Whether there is a safety point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safety {
    /// It is committed before anything is destroyed.
    Take,
    /// What is replaced is lost.
    Skip,
}

/// How the files get into place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// They are written beside the live ones while the server runs, and then renamed.
    Staged,
    /// With no room for that: verify all data, then delete and write.
    InPlace,
}

impl Request {
    /// With every safeguard on.
    pub fn new(wanted: Wanted) -> Self {
        Self {
            wanted,
            accept: Vec::new(),
            map: Vec::new(),
            only: Vec::new(),
            part: None,
            rest_from: None,
            if_unknown: IfUnknown::Refuse,
            safety: Safety::Take,
            method: Method::Staged,
        }
    }
}

impl Wanted {
    /// For messages.
    pub(super) fn noun(&self) -> &'static str {
        match self {
            Self::Nothing(_) => "a wipe",
            Self::Point(_) | Self::Clones { .. } => "a restore",
        }
    }
}

impl IfUnknown {
    /// From `--assume-stopped`.
    pub fn assuming(is_stopped: bool) -> Self {
        if is_stopped {
            Self::AssumeStopped
        } else {
            Self::Refuse
        }
    }
}

impl Safety {
    /// From `--no-safety-point`.
    pub fn unless(is_waived: bool) -> Self {
        if is_waived { Self::Skip } else { Self::Take }
    }
}

impl Method {
    /// From `--low-space`.
    pub fn for_space(is_low: bool) -> Self {
        if is_low { Self::InPlace } else { Self::Staged }
    }
}

/// As journals have had it since the first release.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    wanted: Wanted,
    accept: Vec<Accept>,
    map: Vec<String>,
    only: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    part: Option<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rest_from: Option<String>,
    assume_stopped: bool,
    safety_point: bool,
    low_space: bool,
}

impl From<Stored> for Request {
    fn from(stored: Stored) -> Self {
        Self {
            wanted: stored.wanted,
            accept: stored.accept,
            map: stored.map,
            only: stored.only,
            part: stored.part,
            rest_from: stored.rest_from,
            if_unknown: IfUnknown::assuming(stored.assume_stopped),
            safety: Safety::unless(!stored.safety_point),
            method: Method::for_space(stored.low_space),
        }
    }
}

impl From<Request> for Stored {
    fn from(request: Request) -> Self {
        Self {
            wanted: request.wanted,
            accept: request.accept,
            map: request.map,
            only: request.only,
            part: request.part,
            rest_from: request.rest_from,
            assume_stopped: request.if_unknown == IfUnknown::AssumeStopped,
            safety_point: request.safety == Safety::Take,
            low_space: request.method == Method::InPlace,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_stored_as_the_first_release_stored_it() {
        let text = r#"{"wanted":{"point":"3fa9"},"accept":["owner"],"map":[],"only":["world"],"assumeStopped":true,"safetyPoint":true,"lowSpace":false}"#;
        let request: Request = serde_json::from_str(text).unwrap();
        assert_eq!(
            (request.if_unknown, request.safety, request.method),
            (IfUnknown::AssumeStopped, Safety::Take, Method::Staged)
        );
        assert_eq!(serde_json::to_string(&request).unwrap(), text);
    }
}
