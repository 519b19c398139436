//! Why a snapshot or a group is late. Pure.

use std::fmt;

use kube::ResourceExt;
use kube::api::DynamicObject;

use super::Progress;

const GATE: &str = "--feature-gates=CSIVolumeGroupSnapshot=true";

/// The later ones explain more, and so come first among several.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delay {
    Slow,
    Error(String),
    /// The controller has made the content, and the driver's sidecar has not taken it up.
    NoSidecar {
        is_group: bool,
    },
    NoController {
        is_group: bool,
    },
}

impl Delay {
    /// `content` is `None` if it could not be read.
    pub fn of(object: &DynamicObject, content: Option<&DynamicObject>) -> Self {
        let progress = Progress::of(object);
        let is_group = object.data["spec"]["source"]["selector"].is_object();
        // The sidecar marks a content before it calls the driver, and gives it a status afterwards.
        let is_untouched = |content: &DynamicObject| {
            let mut marks = content.annotations().keys();
            content.data["status"].is_null() && !marks.any(|key| key.ends_with("-being-created"))
        };
        match progress.error {
            Some(error) => Self::Error(error.to_owned()),
            None if object.data["status"].is_null() && object.finalizers().is_empty() => {
                Self::NoController { is_group }
            }
            None if progress.cut_at.is_none() && content.is_some_and(is_untouched) => {
                Self::NoSidecar { is_group }
            }
            None => Self::Slow,
        }
    }

    /// Nobody is at work, so waiting would only keep the server paused.
    pub fn is_hopeless(&self) -> bool {
        matches!(self, Self::NoController { .. } | Self::NoSidecar { .. })
    }
}

/// The cause and the remedy.
impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (who, is_group) = match self {
            Self::Slow => return f.write_str("the storage is still at work; raise that limit"),
            Self::Error(error) => {
                return write!(f, "the storage reports {error:?}; mend that first");
            }
            Self::NoSidecar { is_group } => ("the driver's csi-snapshotter sidecar", is_group),
            Self::NoController { is_group } => ("the snapshot controller", is_group),
        };
        write!(f, "{who} has not reacted; check that it runs")?;
        if *is_group {
            write!(f, " with {GATE}, or set `csi.atomicity: per-volume`")?;
        }
        Ok(())
    }
}
