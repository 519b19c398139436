//! What state a server is in.

use std::time::Duration;

use savepoint_manifest::ServerState;

/// One look at a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// How far it is between start and end.
    pub activity: Activity,
    /// What tells this process, or the last one, from another. It may be empty.
    pub identity: String,
    /// Stands in for the identity where a manager tells nothing else.
    pub uptime: Option<Duration>,
}

/// The states that Docker, systemd and the panels have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Activity {
    /// It has a process, which may still be loading its world.
    Running,
    /// Its processes are suspended.
    Frozen,
    /// Its manager is starting it, or will again after a crash.
    Starting,
    /// It is on its way down, and may still write.
    Stopping,
    /// It has no process. One that never had any counts as ended cleanly.
    Stopped(End),
    /// Its manager knows no such server, as after a typo. Holds a sentence that says so.
    Missing(String),
    /// The question failed, for this reason.
    Unknown(String),
}

/// How a server's last process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It shut down in order.
    Clean,
    /// It was told to stop, and took too long.
    Killed,
    /// It crashed, or could not be started.
    Failed,
}

/// What a shell and Docker report for a process that ended by SIGKILL.
pub const KILLED: i32 = 137;

impl Status {
    pub(crate) fn new(activity: Activity, identity: impl Into<String>) -> Self {
        Self {
            activity,
            identity: identity.into(),
            uptime: None,
        }
    }

    pub(crate) fn unknown(why: impl ToString) -> Self {
        Self::new(Activity::Unknown(why.to_string()), "")
    }

    /// Whatever is not known to be down may write, or will soon.
    pub fn state(&self) -> ServerState {
        match self.activity {
            Activity::Running | Activity::Frozen | Activity::Starting | Activity::Stopping => {
                ServerState::Running
            }
            Activity::Stopped(_) => ServerState::Stopped,
            Activity::Missing(_) | Activity::Unknown(_) => ServerState::Unknown,
        }
    }

    /// Why the state is unknown, if it is.
    pub fn doubt(&self) -> Option<&str> {
        match &self.activity {
            Activity::Missing(why) | Activity::Unknown(why) => Some(why),
            _ => None,
        }
    }

    pub(crate) fn is_up(&self) -> bool {
        matches!(self.activity, Activity::Running | Activity::Frozen)
    }

    /// Whether this later look shows the process that `earlier` did.
    pub(crate) fn continues(&self, earlier: &Self) -> bool {
        self.is_up() && self.identity == earlier.identity && self.uptime >= earlier.uptime
    }

    /// A start time or an id, which a stopped server keeps from its last process. Empty if the
    /// identity does not begin with one.
    pub(crate) fn launch(&self) -> &str {
        let first = self.identity.split(' ').next().unwrap_or("");
        let is_id = first.contains(|c: char| c.is_ascii_digit()) && exit_code(first).is_none();
        if is_id { first } else { "" }
    }

    pub(crate) fn was_launched_after(&self, launch: &str) -> bool {
        !["", launch].contains(&self.launch())
    }
}

impl Activity {
    /// The states of systemd, Docker, Podman and game panels.
    pub(crate) fn named(state: &str, end: End) -> Option<Self> {
        Some(match state {
            "running" | "active" | "starting" | "reloading" | "refreshing" => Self::Running,
            "paused" | "frozen" => Self::Frozen,
            "activating" | "restarting" => Self::Starting,
            "deactivating" | "stopping" | "removing" | "maintenance" => Self::Stopping,
            "stopped" | "exited" | "inactive" | "failed" | "dead" | "created" | "configured" => {
                Self::Stopped(end)
            }
            _ => return None,
        })
    }
}

impl End {
    pub(crate) fn of_exit(code: i32) -> Self {
        match code {
            KILLED => Self::Killed,
            code if ServerState::is_clean_exit(code) => Self::Clean,
            _ => Self::Failed,
        }
    }

    /// From a unit's `Result` and `ExecMainStatus`.
    pub(crate) fn of_unit(result: &str, code: i32) -> Self {
        match result {
            "success" => Self::Clean,
            // A JVM saves and exits with 143. With 0, another of the unit's commands has failed.
            "exit-code" if code != 0 && ServerState::is_clean_exit(code) => Self::Clean,
            "timeout" => Self::Killed,
            _ => Self::Failed,
        }
    }
}

/// Podman reports -1 for an end that it did not see.
pub fn exit_code(word: &str) -> Option<i32> {
    let code = word.trim_matches(['(', ')']).parse().ok();
    code.filter(|code| (-1..=255).contains(code))
}
