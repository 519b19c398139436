//! What this user may not do is found out before anything changes.

use savepoint_tests::{Mount, NOBODY, Sandbox, TWO_VOLUMES, binary, have_root, tool};

use crate::common::{play, volumes};

/// Commands run as the owner of the volumes, and the test itself as root.
fn backed_up_by_the_games_user(rest: &str) -> Option<Sandbox> {
    have_root("make another user's files").then(|| {
        let mut sandbox = Sandbox::new("builtin");
        sandbox.target(&format!("{TWO_VOLUMES}{rest}"));
        sandbox.write("status", "stopped");
        sandbox.drop_privileges();
        sandbox.backup();
        sandbox.write("data/world/level.dat", "level 2");
        sandbox
    })
}

fn give(sandbox: &Sandbox, path: &str, user: u32) {
    std::os::unix::fs::chown(sandbox.path(path), Some(user), Some(user)).unwrap();
}

#[track_caller]
fn refused(sandbox: &Sandbox, words: &str) {
    let before = volumes(sandbox).without_folder_times();
    for flags in ["", "--low-space"] {
        let restore = sandbox.restore(&format!("latest {flags}"));
        restore.exits(20).says(words);
        volumes(sandbox).without_folder_times().assert_eq(&before);
    }
}

#[test]
fn another_users_folder_deep_in_what_must_go_is_refused() {
    let Some(sandbox) = backed_up_by_the_games_user("") else {
        return;
    };
    sandbox.write("data/world/plugins/map/map.jar", "installed with sudo");
    give(&sandbox, "data/world/plugins", NOBODY);
    refused(&sandbox, "plugins/map cannot be written");

    sandbox.chmod("data/world/plugins/map", 0o1777);
    refused(&sandbox, "map.jar is another user's and lies in a sticky");

    sandbox.chmod("data/world/plugins/map", 0o777);
    sandbox.restore("latest").ok();
    assert!(!sandbox.exists("data/world/plugins") && !sandbox.exists("data/world/.savepoint"));
}

#[test]
fn leftovers_that_cannot_be_removed_are_named() {
    let Some(sandbox) = backed_up_by_the_games_user("") else {
        return;
    };
    sandbox.write("data/world/.savepoint/trash/0/map.jar", "root's");
    refused(&sandbox, "delete it as root");
}

#[test]
fn a_volume_that_was_closed_in_mid_swap_keeps_the_server_down() {
    let hooks = "hooks:
  status: [{exec: [cat, status]}]
  stop: [{exec: [sh, -c, 'echo stopped > status']}]
  start: [{exec: [sh, -c, 'echo running > status']}]";
    for flags in ["", "--low-space"] {
        let Some(sandbox) = backed_up_by_the_games_user(hooks) else {
            return;
        };
        sandbox.write("status", "running");
        let restore = sandbox.restore(&format!("latest --only world {flags}"));
        restore.fault("fail:restore.swap").exits(22);
        sandbox.chmod("data/world", 0o000);
        for command in ["recover", "recover --check --ignore-debt", "backup"] {
            sandbox.savepoint(command).exits(22).says("cannot open");
        }
        // As the game's own user would check, who has no record of the restore.
        let check = sandbox.savepoint("recover --check");
        (check.env("SAVEPOINT_STATE_DIR", "other-state").exits(22)).says("cannot open");
        assert_eq!(sandbox.read("status"), "stopped\n");

        sandbox.chmod("data/world", 0o755);
        sandbox.savepoint("recover").ok();
        assert_eq!(sandbox.read("data/world/level.dat"), "level 1");
        assert_eq!(sandbox.read("status"), "running\n");
    }
}

#[test]
fn a_closed_volume_counts_only_if_it_is_required() {
    let install = "  - {name: install, path: install, role: excluded, reason: not ours}";
    let Some(sandbox) = backed_up_by_the_games_user(install) else {
        return;
    };
    sandbox.mkdir("install");
    sandbox.chmod("install", 0o700);
    sandbox.savepoint("recover --check").ok();
    sandbox.restore("latest").ok();

    sandbox.chmod("data/extra", 0o000);
    sandbox.savepoint("backup").exits(1);
    let restore = sandbox.restore("latest --only world");
    restore.exits(20).says("data/extra");
}

#[test]
fn a_journal_that_another_user_made_is_not_run() {
    if !have_root("make another user's files") {
        return;
    }
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    play(&sandbox);
    sandbox.restore("latest").killed_at("restore.swap");
    give(&sandbox, "data/world/.savepoint/journal", NOBODY);
    let recover = sandbox.savepoint("recover");
    recover.exits(22).says("belongs to user 65534");
}

#[test]
fn a_share_that_gives_every_new_file_to_one_user_is_restored_and_recovered() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    sandbox.run("mv data disk").ok();
    let squash = "create-for-user=65534,create-for-group=65534,chown-deny,chgrp-deny";
    let Some(_share) = Mount::fuse(&sandbox.path("data"), &sandbox.path("disk"), squash) else {
        return;
    };
    sandbox.run("chown -R 65534:65534 disk").ok();
    let saved = volumes(&sandbox).without_folder_times();
    for flags in ["", "--low-space"] {
        play(&sandbox);
        refused(&sandbox, "--accept owner");
        sandbox
            .restore(&format!("latest --accept owner {flags}"))
            .killed_at("restore.swap");
        sandbox.savepoint("recover").ok();
        volumes(&sandbox).without_folder_times().assert_eq(&saved);
    }
}

#[test]
fn a_kill_while_owners_are_tried_leaves_nothing_among_the_games_files() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    sandbox.write("data/world/level.dat", "level 2");
    let before = volumes(&sandbox).without_folder_times();
    let inject = "-f -o /dev/null -e trace=unlinkat -e inject=unlinkat:signal=KILL -P";
    for flags in ["", " --low-space"] {
        let restore = format!("-f target.yaml restore latest --yes --assume-stopped{flags}");
        let killed = (sandbox.command(tool("strace")).args(inject.split(' ')))
            .args([sandbox.path("data/world"), binary("savepoint")])
            .args(restore.split(' '))
            .run();
        assert_eq!(killed.status.code(), None, "{killed}");
        sandbox.savepoint("recover").ok();
        volumes(&sandbox).without_folder_times().assert_eq(&before);
    }
}
