//! `exec` steps.

use savepoint_tests::{PASSWORD, Sandbox, TWO_VOLUMES, wait_for};

use crate::game::is_alive;

/// A target whose quiesce hook is `step`, and whose unquiesce hook makes the file `resumed`.
fn with_step(step: &str) -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!(
        "{TWO_VOLUMES}hooks:\n  quiesce: [{step}]\n  unquiesce: [{{exec: [touch, resumed]}}]"
    ));
    sandbox
}

#[test]
fn arguments_reach_the_program_as_typed_and_it_runs_beside_the_target_file() {
    let sandbox = with_step("{exec: [./hook, '$HOME; *', '']}");
    sandbox.write_script("hook", r#"printf '<%s>' "$@" > arguments"#);
    sandbox
        .savepoint_without_target("-f ../target.yaml backup")
        .current_dir(sandbox.path("data"))
        .ok();
    assert_eq!(sandbox.read("arguments"), "<$HOME; *><>");
}

#[test]
fn a_hook_inherits_neither_secrets_nor_locks() {
    let sandbox = with_step("{exec: [sh, -c, 'env > seen; ls -l /proc/$$/fd >> seen']}");
    sandbox
        .savepoint("backup")
        .env("AWS_SECRET_ACCESS_KEY", "s3cret")
        .env("WORLD", "kept")
        .ok();
    let seen = sandbox.read("seen");
    assert!(
        seen.contains("WORLD=kept") && seen.contains("0 -> /dev/null"),
        "{seen}"
    );
    for unwanted in [PASSWORD, "s3cret", "data/world", "socket:"] {
        assert!(!seen.contains(unwanted), "{unwanted} in {seen}");
    }
}

#[test]
fn a_timeout_ends_the_whole_process_group_even_if_it_ignores_sigterm() {
    let sandbox = with_step("{exec: [./hook], timeout: 3s}");
    sandbox.write_script(
        "hook",
        "trap '' TERM; sleep 600 & echo $! > grandchild; wait",
    );
    sandbox.savepoint("backup").exits(1).says("timed out");
    let grandchild = sandbox.read("grandchild").trim().parse().unwrap();
    wait_for("the grandchild to end", || !is_alive(grandchild));
    assert!(sandbox.exists("resumed"));
}

#[test]
fn a_step_that_fails_says_why_and_is_undone() {
    for (step, words) in [
        (
            "{exec: [sh, -c, 'echo no such container >&2; exit 3']}",
            "no such container",
        ),
        ("{exec: [no-such-program]}", "no-such-program"),
        (
            "{exec: [echo, disk full], failOn: '^disk full$'}",
            "matches failOn",
        ),
        (
            "{exec: [echo, hello], expect: saved}",
            "does not match expect",
        ),
        ("{exec: ['yes']}", "longer than 4 MiB"),
    ] {
        let sandbox = with_step(step);
        sandbox
            .savepoint("backup")
            .exits(1)
            .says("quiesce hook")
            .says(words);
        assert!(sandbox.exists("resumed") && sandbox.points().is_empty());
    }
}

#[test]
fn the_watchdog_does_not_keep_the_callers_pipes_open() {
    let sandbox = with_step("{exec: ['true']}");
    sandbox.edit_target("touch, resumed", "cat, may-resume");
    let savepoint = savepoint_tests::binary("savepoint");
    // `cat` ends only when every holder of the pipe has, and the watchdog goes on trying.
    sandbox
        .run("sh -c")
        .arg("\"$0\" -f target.yaml backup 2>&1 | cat")
        .arg(savepoint)
        .ok()
        .says("savepoint recover");
    sandbox.write("may-resume", "");
    wait_for("the watchdog to pay", || {
        sandbox.savepoint("recover --check").run().status.success()
    });
}
