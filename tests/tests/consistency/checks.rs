//! What stands between a server and its start: `recover --check`, and the state folder.

use savepoint_tests::{NOBODY, Sandbox, binary, have_root};

#[test]
fn a_broken_target_fails_the_check_only_while_a_restore_is_unfinished() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    let good = sandbox.read("target.yaml");
    let check_each = |code| {
        for broken in [
            format!("{good}retension: {{keepLast: 48}}"),
            good.replace('}', ""),
            good.replace("path:", "pth:").replace("name:", "nme:"),
            good.replace("data/", "dta/"),
            good.replace("volumes:", "profile: gone.yaml\nvolumes:"),
            String::new(),
        ] {
            sandbox.write("target.yaml", broken);
            sandbox.savepoint("recover --check").exits(code);
        }
        sandbox.remove("target.yaml");
        let check = sandbox.savepoint("recover --check --ignore-debt");
        check.exits(code).says("target.yaml");
        sandbox.write("target.yaml", &good);
    };
    check_each(0);
    sandbox.write("data/world/level.dat", "griefed");
    sandbox.restore("latest").killed_at("restore.swap");
    check_each(22);

    // The text alone serves a check that has another state folder, or can make none.
    for target in [
        format!("{good}retension: {{"),
        good.replace("path:", "pth:"),
        good.clone(),
    ] {
        sandbox.write("target.yaml", target);
        let check = sandbox.savepoint("recover --check");
        check.env("SAVEPOINT_STATE_DIR", "/dev/null/x").exits(22);
    }
    sandbox.savepoint("recover").ok();
    let check = sandbox.savepoint("recover --check");
    check.env("SAVEPOINT_STATE_DIR", "/dev/null/x").ok();
}

#[test]
fn a_first_run_as_root_leaves_the_service_user_room_for_its_state() {
    if !have_root("run as two users") {
        return;
    }
    let mut sandbox = Sandbox::new("builtin");
    sandbox.drop_privileges();
    let state = sandbox.path("var/lib/state");
    savepoint_tests::Cmd::new(binary("savepoint"))
        .current_dir(sandbox.path("."))
        .args(["-f", "target.yaml", "recover"])
        .env("SAVEPOINT_STATE_DIR", &state)
        .ok();
    let backup = sandbox.savepoint("backup").user(NOBODY);
    backup.env("SAVEPOINT_STATE_DIR", &state).ok();
    assert_eq!(state.read_dir().unwrap().count(), 2);
}

#[test]
fn a_target_that_this_user_may_not_read_fails_the_check() {
    let mut sandbox = Sandbox::new("builtin");
    sandbox.drop_privileges();
    sandbox.chmod("target.yaml", 0);
    sandbox.savepoint("recover --check").exits(2);
}
