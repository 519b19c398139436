//! The hooks `before` and `after`.

use savepoint_tests::{Sandbox, Signal, id, wait_for};

use crate::webhook::webhook;
use crate::{ids, server};

/// Each hook logs its name and what it is told, and fails if there is a file `NAME-fails`.
fn logging() -> Sandbox {
    let sandbox = server(
        "hooks:
  before: [{exec: [./hook, before]}]
  quiesce: [{exec: [./hook, quiesce]}]
  unquiesce: [{exec: [./hook, unquiesce]}]
  after: [{exec: [./hook, after]}, {exec: [./hook, last]}]",
    );
    sandbox.write_script(
        "hook",
        r#"echo $1 $SAVEPOINT_OUTCOME $SAVEPOINT_POINT >>log
printf %s "$SAVEPOINT_SERVER: $SAVEPOINT_MESSAGE" >message
while [ -e $1-waits ]; do sleep 0.05; done
[ ! -e $1-fails ]"#,
    );
    sandbox
}

fn take_log(sandbox: &Sandbox) -> String {
    let log = sandbox.read("log");
    sandbox.remove("log");
    Vec::from_iter(log.lines()).join(", ")
}

#[test]
fn they_surround_the_pause_and_a_failing_after_hides_no_point() {
    let sandbox = logging();
    sandbox.write("after-fails", "");
    let point = sandbox.backup();
    let told = format!("succeeded {}", id(&point));
    assert_eq!(
        take_log(&sandbox),
        format!("before, quiesce, unquiesce, after {told}, last {told}")
    );
    assert!(sandbox.read("message").starts_with("survival: saved point"));
    let warning = point["warnings"][0].as_str().unwrap();
    assert!(warning.contains("the after hook failed at step 1"));
    assert_eq!(ids(&sandbox), [id(&point)]);
}

#[test]
fn after_runs_when_before_or_the_backup_has_failed() {
    let sandbox = logging();
    let expected = "before, after failed, last failed";
    sandbox.savepoint("-r nowhere backup").exits(10);
    assert_eq!(take_log(&sandbox), expected);

    sandbox.write("before-fails", "");
    let backup = sandbox.savepoint("backup");
    backup.exits(1).says("the before hook failed");
    assert_eq!(take_log(&sandbox), expected);
    assert!(sandbox.read("message").contains("the before hook failed"));
    assert_eq!(ids(&sandbox), [""; 0]);
}

#[test]
fn after_runs_for_a_backup_that_is_interrupted_and_not_for_one_that_finds_the_server_busy() {
    let sandbox = logging();
    sandbox.write("before-waits", "");
    let mut backup = sandbox.savepoint("backup").spawn();
    wait_for("the hook", || sandbox.exists("log"));
    sandbox.savepoint("backup").exits(11);
    backup.signal(Signal::TERM);
    sandbox.remove("before-waits");
    backup.wait().exits(1);
    assert_eq!(
        take_log(&sandbox),
        "before, after interrupted, last interrupted"
    );
}

#[test]
fn an_http_step_is_told_the_outcome_as_text() {
    let (url, posts) = webhook(0);
    let sandbox = server(&format!(
        r#"hooks:
  before: [{{exec: [sh, -c, 'echo \"odd\" \${{SAVEPOINT_SERVER}}; false']}}]
  after: [{{http: {{url: '{url}/${{SAVEPOINT_OUTCOME}}', body: '{{"said": "${{SAVEPOINT_MESSAGE}}"}}'}}}}]"#
    ));
    let error = sandbox.savepoint("backup --json").exits(1).json()["error"].take();
    let (path, body) = posts.lock().unwrap().remove(0);
    assert_eq!(path, "/secret-token/failed");
    assert_eq!(body["said"], error["message"]);
    assert!(body["said"].to_string().contains("${SAVEPOINT_SERVER}"));
}

#[test]
fn a_console_command_is_left_out_only_for_a_server_that_is_stopped() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let sandbox = server(&format!(
        "rcon: {{address: '{closed}', passwordFile: word}}
hooks: {{status: [{{exec: [cat, word]}}], before: [{{rcon: say hello}}, {{exec: [touch, ran]}}]}}"
    ));
    sandbox.write("word", "running");
    sandbox.savepoint("backup").exits(1).says("before hook");
    sandbox.write("word", "stopped");
    sandbox.backup();
    assert!(sandbox.exists("ran"));
}
