//! The command line's contract: output, exit codes, questions and defaults.

use savepoint_tests::{Outcome, PASSWORD, Sandbox, binary, id, project_root};

use crate::common::{play, volumes};

#[test]
fn each_failure_has_its_exit_code_and_one_json_document() {
    let sandbox = Sandbox::new("builtin");
    let command = |line: &str| sandbox.savepoint(&format!("--json {line}"));
    for (command, exit, code) in [
        (command("init"), 1, "failed"),
        (command("backup --no-such-flag"), 2, "usage"),
        (command("-r nowhere list"), 10, "no-repository"),
        (
            command("list").env("RESTIC_PASSWORD", "guess"),
            12,
            "wrong-password",
        ),
        (
            command("restore latest --yes --assume-stopped"),
            20,
            "refused",
        ),
        (
            command("backup --consistency stopped"),
            21,
            "policy-not-met",
        ),
    ] {
        let document = command.exits(exit).json();
        assert_eq!(document["error"]["code"], code);
        assert!(!document["error"]["message"].as_str().unwrap().is_empty());
    }
    assert!(sandbox.points().is_empty());
}

#[test]
fn list_repeats_what_backup_printed_oldest_first() {
    let sandbox = Sandbox::new("builtin");
    let first = sandbox.backup();
    let second = sandbox
        .savepoint("backup --note")
        .arg("before the update")
        .json();
    let points = sandbox.points();
    assert_eq!(points.len(), 2);
    for (listed, printed) in points.iter().zip([&first, &second]) {
        for key in ["id", "snapshot", "time", "server", "state", "manifest"] {
            assert!(!listed[key].is_null(), "{key}");
            assert_eq!(listed[key], printed[key]);
        }
    }
    sandbox
        .savepoint("list")
        .ok()
        .says(&id(&first)[..8])
        .says("before the update");
}

#[test]
fn a_server_that_was_not_paused_is_never_called_consistent() {
    let point = Sandbox::new("builtin").backup();
    assert_eq!(point["manifest"]["consistency"]["achieved"], "best-effort");
}

#[test]
fn a_backup_needs_no_target_file() {
    let sandbox = Sandbox::without_repository("builtin");
    sandbox.write("password", format!("{PASSWORD}\n"));
    let backup = sandbox
        .savepoint_without_target("backup --init world=data/world")
        .without_env("RESTIC_PASSWORD")
        .env("RESTIC_PASSWORD_FILE", "password")
        .env("RESTIC_REPOSITORY", "repo");
    let point = backup.json();
    assert_eq!(point["manifest"]["server"]["name"], "default");
    let captured = sandbox.extract_with_restic(&point).join("world");
    sandbox
        .tree(captured)
        .assert_eq(&sandbox.tree("data/world"));
}

#[test]
fn a_variable_names_the_target_unless_it_is_empty() {
    let sandbox = Sandbox::new("builtin");
    let server = |line: &str, target: &str| {
        let backup = sandbox.savepoint_without_target(line);
        backup.env("SAVEPOINT_TARGET", target).json()["server"].take()
    };
    assert_eq!(server("backup", "target.yaml"), "survival");
    assert_eq!(server("-f target.yaml backup", "absent.yaml"), "survival");
    assert_eq!(server("-r repo backup world=data/world", ""), "default");
}

#[test]
fn paths_are_relative_to_the_target_file() {
    let sandbox = Sandbox::new("builtin");
    let backup = sandbox.savepoint_without_target("-f ../target.yaml backup");
    backup.current_dir(sandbox.path("tmp")).ok();
    assert_eq!(sandbox.points().len(), 1);
}

#[test]
fn without_a_terminal_nothing_is_destroyed_unless_yes_is_given() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    play(&sandbox);
    let played = volumes(&sandbox);
    sandbox.write("answer", "yes\n");
    for line in ["restore latest --assume-stopped", "wipe --assume-stopped"] {
        let piped = sandbox.savepoint(line).stdin(sandbox.path("answer")).run();
        piped.exits_with_one_of(&[2, 20]).says("--yes");
    }
    volumes(&sandbox).assert_eq(&played);
    assert_eq!(sandbox.points().len(), 1);
}

fn restore_on_a_terminal(sandbox: &Sandbox, answer: &str) -> Outcome {
    sandbox.write("answer", answer);
    let restore = r#""$SAVEPOINT" -f target.yaml restore latest --assume-stopped"#;
    let terminal = sandbox
        .run("script --quiet --return /dev/null --command")
        .arg(restore);
    terminal
        .env("SAVEPOINT", binary("savepoint"))
        .stdin(sandbox.path("answer"))
        .run()
}

#[test]
fn on_a_terminal_a_restore_asks_first() {
    let sandbox = Sandbox::new("builtin");
    let saved = volumes(&sandbox);
    sandbox.backup();
    play(&sandbox);
    let played = volumes(&sandbox);
    for answer in ["no\n", "\n"] {
        restore_on_a_terminal(&sandbox, answer).exits_with_one_of(&[1, 20]);
        volumes(&sandbox).assert_eq(&played);
    }
    restore_on_a_terminal(&sandbox, "yes\n").exits(0);
    volumes(&sandbox).assert_eq(&saved);
}

#[test]
fn help_has_examples_and_completions_know_the_commands() {
    let sandbox = Sandbox::without_repository("builtin");
    for command in ["", "backup", "restore"] {
        sandbox
            .savepoint_without_target(command)
            .arg("--help")
            .ok()
            .says("Example");
    }
    for shell in ["bash", "zsh", "fish"] {
        sandbox
            .savepoint_without_target("completions")
            .arg(shell)
            .ok()
            .says("assume-stopped");
    }
}

#[test]
fn the_demo_backs_up_damages_and_restores() {
    let sandbox = Sandbox::without_repository("builtin");
    sandbox.write_script(
        "bin/restic",
        "echo 'the demo must not need restic' >&2; exit 1",
    );
    let demo = sandbox.command(project_root().join("scripts/demo"));
    demo.env("SAVEPOINT", binary("savepoint"))
        .ok()
        .says("match the originals");
}
