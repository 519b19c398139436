//! Repositories in folders as people have them: dead, full, short-lived, or someone else's.

use savepoint_tests::{Mount, NOBODY, Sandbox, binary, have_root, noise, tool};

use crate::store::Store;

#[test]
fn a_mount_that_does_not_answer_fails_by_the_timeouts() {
    if !have_root("mount") {
        return;
    }
    let sandbox = Sandbox::new("builtin");
    let script = r#""$0" -f target.yaml backup --stuck-request-timeout 1s --retry-for 1s"#;
    let backup = sandbox.with_dead_mount("repo", script);
    backup.exits(1).says("has not answered");
    sandbox.backup();
}

#[test]
fn a_share_without_fsync_takes_backups_but_a_failed_fsync_does_not() {
    let sandbox = Sandbox::new("builtin");
    let backup = |error: &str| {
        let inject = format!("-f -qq -o /dev/null -e trace=fsync -e inject=fsync:error={error}");
        let strace = sandbox.command(tool("strace")).args(inject.split(' '));
        strace
            .arg(binary("savepoint"))
            .args(["-f", "target.yaml", "backup"])
    };
    backup("EIO").exits(1);
    assert!(sandbox.points().is_empty());
    backup("EOPNOTSUPP").ok();
    sandbox.check_repository();
}

#[test]
fn a_repository_in_memory_is_warned_of_and_the_advice_for_a_full_one_works() {
    let sandbox = Sandbox::without_repository("builtin");
    let Some(_disk) = Mount::tmpfs(&sandbox.path("repo"), "5m") else {
        return;
    };
    sandbox
        .savepoint("init")
        .ok()
        .says("lost at the next reboot");
    sandbox
        .savepoint("doctor")
        .run()
        .says("lost at the next reboot");
    sandbox.write("data/world/region.mca", noise(1, 3 << 20));
    sandbox
        .savepoint("backup")
        .ok()
        .says("lost at the next reboot");
    let old = sandbox.points().remove(0);

    sandbox.write("data/world/region.mca", noise(2, 3 << 20));
    let full = sandbox.savepoint("backup").exits(1);
    full.says("`savepoint forget`").says("`savepoint prune`");
    sandbox
        .savepoint("forget --yes")
        .arg(old["id"].as_str().unwrap())
        .ok();
    sandbox.savepoint("prune").ok();
    sandbox.backup();

    // Now even the lock finds no room.
    sandbox.run("dd if=/dev/zero of=repo/filler").exits(1);
    sandbox.savepoint("backup").exits(1).says("to make room");
}

#[test]
fn a_repository_inside_a_volume_is_warned_of() {
    let sandbox = Sandbox::without_repository("builtin");
    let inside = sandbox.savepoint("-r data/world/backups backup --init");
    inside.ok().says("inside volume world");
    let beside = sandbox.savepoint("backup --init").ok();
    assert!(!beside.stderr.contains("repository at"), "{beside}");
}

fn assert_none_is_roots(sandbox: &Sandbox, folder: &str) {
    let found = sandbox.run(&format!("find {folder} ! -user {NOBODY}")).ok();
    assert_eq!(found.stdout, "");
}

#[test]
fn what_root_adds_to_a_users_repository_is_that_users() {
    if !have_root("act as two users") {
        return;
    }
    let sandbox = Sandbox::new("builtin");
    sandbox
        .run(&format!("chown -R {NOBODY}:{NOBODY} repo"))
        .ok();
    // A killed run leaves its lock.
    sandbox.savepoint("backup").killed_at("capture.live");
    sandbox.backup();
    assert_none_is_roots(&sandbox, "repo");

    // Stock restic's files too, but not what only has a name there.
    sandbox.write("roots", "");
    sandbox
        .run(&format!("ln -s ../../roots repo/data/{}", "a".repeat(63)))
        .ok();
    sandbox
        .run(&format!("ln roots repo/data/{}", "b".repeat(63)))
        .ok();
    sandbox.write("data/world/level.dat", "level 2");
    sandbox.savepoint("backup --engine restic").ok();
    assert_eq!(sandbox.run("stat -c %u roots").ok().stdout, "0\n");
    sandbox
        .run("find repo/data -maxdepth 1 ! -type d -delete")
        .ok();
    assert_none_is_roots(&sandbox, "repo");
}

#[test]
fn what_root_adds_to_a_users_cache_is_that_users() {
    if !have_root("act as two users") {
        return;
    }
    let store = Store::rest();
    store.savepoint("backup --init").ok();
    store
        .sandbox
        .run(&format!("install -d -o {NOBODY} home"))
        .ok();
    store.savepoint("list --cache-dir home/.cache/restic").ok();
    assert!(!store.sandbox.tree("home/.cache").files().is_empty());
    assert_none_is_roots(&store.sandbox, "home/.cache");
}
