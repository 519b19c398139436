//! What the `status` hook's answer proves.

use savepoint_manifest::ServerState;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub phase: Phase,
    /// What tells this process, or the last one, from another. It may be empty.
    pub identity: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Running,
    Frozen,
    /// Its manager is starting it, or will again after a crash.
    Starting,
    Stopping,
    Stopped(End),
    /// Its manager knows no such server, as after a typo.
    Missing,
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Clean,
    /// It was told to stop, and took too long.
    Killed,
    Failed,
}

pub const MISSING: &str = "the status hook names a service that does not exist; check its spelling";
/// What a shell and Docker report for a process that ended by SIGKILL.
const KILLED: i32 = 137;

impl Status {
    pub fn unknown(why: impl Into<String>) -> Self {
        Self {
            phase: Phase::Unknown(why.into()),
            identity: String::new(),
        }
    }

    /// The first word is the state, and further words identify the process. `code` is the hook's
    /// own exit code: for an init script or `systemctl`, 1 to 3 mean "not running" and 4 "not known".
    pub fn read(output: &str, code: i32) -> Self {
        let mut words = output.trim_start_matches('\u{feff}').split_whitespace();
        let state = words.next().unwrap_or("").to_ascii_lowercase();
        let rest: Vec<_> = words.collect();
        // "Failed to connect to bus" and "failed to get container" are errors, not states.
        let is_sentence = !rest.is_empty() && (code != 0 || rest.first() == Some(&"to"));
        let phase = match Phase::named(&state, end(&state, &rest)) {
            Some(Phase::Stopped(_)) if code == 4 => Some(Phase::Missing),
            Some(Phase::Stopped(_)) if is_sentence || code > 4 => None,
            phase => phase,
        };
        let Some(phase) = phase else {
            let said = savepoint_hooks::excerpt(output);
            return Self::unknown(format!(
                "the status hook printed {said} and exited with {code}"
            ));
        };
        Self {
            phase,
            identity: rest.join(" "),
        }
    }

    /// Whatever is not known to be down may write, or will soon.
    pub fn state(&self) -> ServerState {
        match self.phase {
            Phase::Running | Phase::Frozen | Phase::Starting | Phase::Stopping => {
                ServerState::Running
            }
            Phase::Stopped(_) => ServerState::Stopped,
            Phase::Missing | Phase::Unknown(_) => ServerState::Unknown,
        }
    }

    /// Why the state is unknown, if it is.
    pub fn doubt(&self) -> Option<&str> {
        match &self.phase {
            Phase::Missing => Some(MISSING),
            Phase::Unknown(why) => Some(why),
            _ => None,
        }
    }

    pub fn is_up(&self) -> bool {
        matches!(self.phase, Phase::Running | Phase::Frozen)
    }

    /// A start time or an id, which a stopped server keeps from its last process. Empty if the
    /// identity does not begin with one.
    pub fn launch(&self) -> &str {
        let first = self.identity.split(' ').next().unwrap_or("");
        let is_id = first.contains(|c: char| c.is_ascii_digit()) && exit_code(first).is_none();
        if is_id { first } else { "" }
    }

    pub fn was_launched_after(&self, launch: &str) -> bool {
        !["", launch].contains(&self.launch())
    }
}

impl Phase {
    /// The states of systemd, Docker, Podman and game panels.
    pub fn named(state: &str, end: End) -> Option<Self> {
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

fn end(state: &str, words: &[&str]) -> End {
    let codes: Vec<i32> = words.iter().copied().filter_map(exit_code).collect();
    // A unit counts as failed when its JVM saves and exits with 143.
    let is_unexplained = ["failed", "dead"].contains(&state) && codes.iter().all(|&code| code == 0);
    if codes.contains(&KILLED) {
        End::Killed
    } else if is_unexplained || !codes.into_iter().all(ServerState::is_clean_exit) {
        End::Failed
    } else {
        End::Clean
    }
}

/// Podman reports -1 for an end that it did not see.
fn exit_code(word: &str) -> Option<i32> {
    let code = word.trim_matches(['(', ')']).parse().ok();
    code.filter(|code| (-1..=255).contains(code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_first_word_and_exit_code_prove_a_stop() {
        for (output, code, expected) in [
            ("inactive\n", 3, ServerState::Stopped),
            ("stopped", 1, ServerState::Stopped),
            (
                "\u{feff}Exited 2026-01-01T00:00:00Z 0\r\n",
                0,
                ServerState::Stopped,
            ),
            ("created 0001-01-01T00:00:00Z 0", 0, ServerState::Stopped),
            ("dead 2026-01-01T00:00:00Z 1", 0, ServerState::Stopped),
            ("active", 0, ServerState::Running),
            ("paused 2026-01-01T00:00:00Z 0", 0, ServerState::Running),
            ("restarting 2026-01-01T00:00:00Z 1", 0, ServerState::Running),
            ("activating", 3, ServerState::Running),
            ("deactivating", 3, ServerState::Running),
            ("removing", 0, ServerState::Running),
            ("inactive", 4, ServerState::Unknown),
            ("stopped", 127, ServerState::Unknown),
            ("", 0, ServerState::Unknown),
            ("not stopped", 0, ServerState::Unknown),
            ("Failed to connect to bus", 0, ServerState::Unknown),
            ("failed reading the pid file", 1, ServerState::Unknown),
        ] {
            assert_eq!(Status::read(output, code).state(), expected, "{output}");
        }
    }

    #[test]
    fn only_an_orderly_exit_is_clean() {
        for (output, end) in [
            ("stopped", End::Clean),
            ("stopped 4242", End::Clean),
            ("exited 2026-01-01T00:00:00Z 0", End::Clean),
            ("exited 130", End::Clean),
            ("exited 143", End::Clean),
            ("failed 143", End::Clean),
            ("exited 137", End::Killed),
            ("Exited (137)", End::Killed),
            ("exited 2026-01-01T00:00:00Z 255", End::Failed),
            ("exited 1", End::Failed),
            ("exited 139", End::Failed),
            ("exited -1", End::Failed),
            ("failed", End::Failed),
            ("failed 0", End::Failed),
        ] {
            let phase = Status::read(output, 0).phase;
            assert_eq!(phase, Phase::Stopped(end), "{output}");
        }
    }

    #[test]
    fn an_exit_code_or_a_plain_word_names_no_launch() {
        for (output, is_later) in [
            ("exited 10:05 0", true),
            ("exited 10:00 143", false),
            ("exited 143", false),
            ("exited Exited (0) 5 minutes ago", false),
            ("stopped", false),
        ] {
            let status = Status::read(output, 0);
            assert_eq!(status.was_launched_after("10:00"), is_later, "{output}");
        }
    }
}
