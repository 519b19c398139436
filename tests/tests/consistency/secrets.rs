//! What opens the repository reaches restic, and no hook.

use savepoint_tests::{PASSWORD, Sandbox, TWO_VOLUMES, binary, tool};

const KEY: &str = "made-up-key";
/// Appends the environment and all inherited files to the file `seen-by-$1`.
const LOOK: &str = r#"exec >>"seen-by-$1"; env
for fd in /proc/$$/fd/*; do [ "${fd##*/}" -le 2 ] || [ ! -f "$fd" ] || cat "$fd"; done"#;

#[test]
fn no_variable_or_open_file_with_a_secret_reaches_any_hook_but_restic_gets_them() {
    let sandbox = Sandbox::new("restic");
    sandbox.write_script("look", LOOK);
    sandbox.write("state-of-game", "running");
    sandbox.write("password", PASSWORD);
    sandbox.target(&format!(
        "{TWO_VOLUMES}consistency: stopped\nallowStop: true\nhooks:
  status: [{{exec: [./look, status]}}, {{exec: [cat, state-of-game]}}]
  stop: [{{exec: [./look, stop]}}, {{exec: [sh, -c, 'echo stopped >state-of-game']}}]
  start: [{{exec: [./look, start]}}, {{exec: [sh, -c, 'echo running >state-of-game']}}]"
    ));
    let peek =
        r#"[ "$1" = version ] || cat "$GOOGLE_APPLICATION_CREDENTIALS" /dev/fd/7 >>seen-by-restic"#;
    let restic = tool("restic");
    sandbox.write_script(
        "bin/restic",
        &format!("{peek}\nexec {} \"$@\"", restic.display()),
    );
    sandbox
        .run("sh -c")
        .arg(r#"exec "$0" -f target.yaml --password-file /dev/fd/7 backup 7<password"#)
        .arg(binary("savepoint"))
        .env("GOOGLE_APPLICATION_CREDENTIALS_CONTENT", KEY)
        .env("SAVEPOINT_OPTIONS", format!("rclone.args=--b2-key={KEY}"))
        .ok();
    for who in ["status", "stop", "start", "restic"] {
        let seen = sandbox.read(&format!("seen-by-{who}"));
        assert!(!seen.is_empty());
        for secret in [KEY, PASSWORD] {
            assert_eq!(seen.contains(secret), who == "restic", "{who}: {seen}");
        }
    }
}
