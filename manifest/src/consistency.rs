//! What a target asks for, how the server is prepared, and the level that this earns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keyword::keywords;
use crate::{Problem, Target};

keywords! {
    /// The least that a backup must achieve.
    #[derive(Default)]
    Policy {
        #[default]
        BestEffort = "best-effort",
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
    /// What was done to the server before the cut.
    Preparation {
        AlreadyStopped = "already-stopped",
        Stopped = "stopped",
        Quiesced = "quiesced",
        Flushed = "flushed",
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
}

/// Paths outside `volatile` that kept changing in the cut.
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

impl Target {
    /// The gentlest approach that meets the policy. An unknown state counts as running.
    pub fn approach(&self, state: ServerState, can: Abilities) -> Result<Approach, Problem> {
        let quiesce = can.quiesce && !self.skip_quiesce;
        match self.consistency {
            _ if state == ServerState::Stopped => Ok(Approach::AlreadyStopped),
            Policy::BestEffort | Policy::ApplicationConsistent if quiesce => Ok(Approach::Quiesce),
            Policy::BestEffort if self.skip_quiesce => {
                Ok(Approach::Unprotected(Preparation::NotRequested))
            }
            Policy::BestEffort if can.flush => Ok(Approach::Flush),
            Policy::BestEffort => Ok(Approach::Unprotected(Preparation::Unsupported)),
            _ if self.allow_stop && can.stop => Ok(Approach::Stop),
            _ => Err(self.refusal(state, can)),
        }
    }

    fn refusal(&self, state: ServerState, can: Abilities) -> Problem {
        let policy = self.consistency;
        let state = match state {
            ServerState::Unknown => "is not provably stopped",
            _ => "is running",
        };
        let (quiesce, enable_quiesce) = match policy {
            Policy::Stopped => ("", ""),
            _ if !can.quiesce => (
                ", has no full quiesce and unquiesce sequence,",
                "add quiesce and unquiesce hooks, or ",
            ),
            _ => (", has skipQuiesce set,", "remove skipQuiesce, or "),
        };
        let (stop, enable_stop) = match (self.allow_stop, can.stop) {
            (true, _) => (
                "cannot be provably stopped and started again",
                "name a `runtime`, or add stop, start and status hooks",
            ),
            (false, true) => ("may not be stopped", "set allowStop: true"),
            (false, false) => (
                "may not be stopped",
                "set allowStop: true with a `runtime`, or with stop, start and status hooks",
            ),
        };
        Problem::error(
            "consistency-not-met",
            format!("consistency {policy} cannot be met: the server {state}{quiesce} and {stop}"),
            format!("{enable_quiesce}{enable_stop}, or settle for --consistency best-effort"),
        )
    }
}
