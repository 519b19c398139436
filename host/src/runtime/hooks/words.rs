//! What the `status` hook's answer proves.

use crate::runtime::status::{Activity, End, Status, exit_code};

pub const MISSING: &str = "the status hook names a service that does not exist; check its spelling";

/// The first word is the state, and further words identify the process. `code` is the hook's own
/// exit code: for an init script or `systemctl`, 1 to 3 mean "not running" and 4 "not known".
pub fn read(output: &str, code: i32) -> Status {
    let mut words = output.trim_start_matches('\u{feff}').split_whitespace();
    let state = words.next().unwrap_or("").to_ascii_lowercase();
    let rest: Vec<_> = words.collect();
    // "Failed to connect to bus" and "failed to get container" are errors, not states.
    let is_sentence = !rest.is_empty() && (code != 0 || rest.first() == Some(&"to"));
    let activity = match Activity::named(&state, end(&state, &rest)) {
        Some(Activity::Stopped(_)) if code == 4 => Some(Activity::Missing(MISSING.into())),
        Some(Activity::Stopped(_)) if is_sentence || code > 4 => None,
        activity => activity,
    };
    let Some(activity) = activity else {
        let said = savepoint_hooks::excerpt(output);
        return Status::unknown(format!(
            "the status hook printed {said} and exited with {code}"
        ));
    };
    Status::new(activity, rest.join(" "))
}

fn end(state: &str, words: &[&str]) -> End {
    let codes: Vec<i32> = words.iter().copied().filter_map(exit_code).collect();
    // A unit counts as failed when its JVM saves and exits with 143.
    let is_unexplained = ["failed", "dead"].contains(&state) && codes.iter().all(|&code| code == 0);
    let has = |end| codes.iter().any(|&code| End::of_exit(code) == end);
    if has(End::Killed) {
        End::Killed
    } else if is_unexplained || has(End::Failed) {
        End::Failed
    } else {
        End::Clean
    }
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_text;
    use savepoint_manifest::ServerState;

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
            assert_eq!(read(output, code).state(), expected, "{output}");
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
            let activity = read(output, 0).activity;
            assert_eq!(activity, Activity::Stopped(end), "{output}");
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
            let status = read(output, 0);
            assert_eq!(status.was_launched_after("10:00"), is_later, "{output}");
        }
    }

    #[test]
    fn fuzz_no_answer_of_a_hook_that_could_not_run_proves_a_stop() {
        let samples = [
            "\u{feff}Exited (137) 2026-01-01T00:00:00Z\r\n",
            "failed to connect",
        ];
        fuzz_text(&samples, |output| {
            assert_ne!(read(output, 127).state(), ServerState::Stopped);
            let is_killed = |code| read(output, code).activity == Activity::Stopped(End::Killed);
            assert!(is_killed(0) || !is_killed(3));
        });
    }
}
