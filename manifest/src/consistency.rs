//! What a target asks for, how the server is prepared, and the level that this earns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keyword::keywords;

keywords! {
    /// The least that a backup must achieve.
    #[derive(Default)]
    Policy {
        #[default]
        BestEffort = "best-effort",
        CrashConsistent = "crash-consistent",
        ApplicationConsistent = "application-consistent",
        Stopped = "stopped",
    }
}

keywords! {
    /// What a point achieved.
    Level {
        Stopped = "stopped",
        ApplicationConsistent = "application-consistent",
        CrashConsistent = "crash-consistent",
        BestEffort = "best-effort",
        Unknown = "unknown",
    }
}

keywords! {
    /// What was done to the server before its files were taken.
    Preparation {
        AlreadyStopped = "already-stopped",
        Stopped = "stopped",
        Quiesced = "quiesced",
        Flushed = "flushed",
        Frozen = "frozen",
        /// Its SQLite databases were kept from being written.
        Locked = "locked",
        /// Nothing, since its files were those of the point before, which earned the level.
        Unchanged = "unchanged",
        Unsupported = "unsupported",
        NotRequested = "not-requested",
    }
}

keywords! {
    /// What is known of the server. `Stopped` needs proof.
    ServerState {
        Running = "running",
        Stopped = "stopped",
        Unknown = "unknown",
    }
}

impl ServerState {
    /// Whether a server that was told to stop, and ended with this code, shut down in order. A JVM that
    /// saves on SIGINT or SIGTERM exits with 130 or 143. A wrapper that kills it exits with 255 or 1.
    pub fn is_clean_exit(code: i32) -> bool {
        [0, 130, 143].contains(&code)
    }
}

impl Policy {
    /// Whether a backup fails rather than record a lower level.
    pub fn is_strict(self) -> bool {
        self != Self::BestEffort
    }

    pub fn is_met_by(self, level: Level) -> bool {
        match self {
            Self::BestEffort => true,
            Self::CrashConsistent => !matches!(level, Level::BestEffort | Level::Unknown),
            Self::ApplicationConsistent => {
                matches!(level, Level::Stopped | Level::ApplicationConsistent)
            }
            Self::Stopped => level == Level::Stopped,
        }
    }
}

/// What was asked for and what was achieved. A finished copy alone proves neither.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Consistency {
    pub requested: Policy,
    pub achieved: Level,
    pub preparation: Preparation,
    /// From the first pausing step to the end of the resume.
    #[serde(default)]
    pub pause_ms: u64,
    #[serde(default)]
    pub changed_during_copy: Changed,
    /// Why the level is lower than hoped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Only if the game was frozen, or its databases locked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<Held>,
    /// Only if SQLite databases were in use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub databases: Option<Databases>,
}

impl Consistency {
    /// Of a cut that took no time and saw no change.
    pub fn new(requested: Policy, achieved: Level, preparation: Preparation) -> Self {
        Self {
            requested,
            achieved,
            preparation,
            pause_ms: 0,
            changed_during_copy: Changed::default(),
            reason: None,
            held: None,
            databases: None,
        }
    }
}

/// What it took to catch a game between two saves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Held {
    /// Whether the game had been told to save.
    pub flushed: bool,
    pub tries: u32,
    /// The longest of them. `pauseMs` is their sum.
    pub longest_ms: u64,
    /// Whether the last one saw no sign of a save under way.
    pub settled: bool,
}

/// The SQLite databases that a running game had in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Databases {
    /// How many open at a transaction boundary, with their journal or WAL.
    pub whole: u64,
    /// The first of those for which that could not be proved.
    pub unproved: Vec<String>,
}

/// Paths outside `volatile` that kept changing while they were copied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Changed {
    pub count: u64,
    /// The first of them.
    #[serde(default)]
    pub paths: Vec<String>,
}

impl Changed {
    pub const MAX_PATHS: usize = 100;

    /// Counts all the paths and keeps the first [`Changed::MAX_PATHS`].
    pub fn new(paths: impl IntoIterator<Item = String>) -> Self {
        let mut rest = paths.into_iter().fuse();
        let paths: Vec<_> = rest.by_ref().take(Self::MAX_PATHS).collect();
        Self {
            count: (paths.len() + rest.count()) as u64,
            paths,
        }
    }
}

/// What can be done to a running server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Abilities {
    /// The full sequence: quiesce and unquiesce.
    pub quiesce: bool,
    pub flush: bool,
    /// Stop, start, and a way to prove the stop.
    pub stop: bool,
}

/// A way to hold a running game still that needs no help from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// Read locks on its SQLite databases.
    Lock,
    Freeze,
}

/// How a capture treats the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Approach {
    AlreadyStopped,
    Quiesce,
    Stop,
    Flush,
    /// No hook runs, because it is `Unsupported` or `NotRequested`.
    Unprotected(Preparation),
}

impl Approach {
    pub fn preparation(self) -> Preparation {
        match self {
            Self::AlreadyStopped => Preparation::AlreadyStopped,
            Self::Quiesce => Preparation::Quiesced,
            Self::Stop => Preparation::Stopped,
            Self::Flush => Preparation::Flushed,
            Self::Unprotected(why) => why,
        }
    }

    /// The level earned if nothing changes in the cut.
    pub fn level(self) -> Level {
        match self {
            Self::AlreadyStopped | Self::Stop => Level::Stopped,
            Self::Quiesce => Level::ApplicationConsistent,
            Self::Flush | Self::Unprotected(_) => Level::BestEffort,
        }
    }
}
