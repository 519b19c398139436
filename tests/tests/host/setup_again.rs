//! `savepoint setup` a second time: a month later, or after a run that did not finish.

use std::os::unix::fs::symlink;

use savepoint_tests::{PASSWORD, Sandbox, TARGETS};

use crate::setup::{host, warnings};

fn points(sandbox: &Sandbox) -> usize {
    sandbox.plain("list").json().as_array().unwrap().len()
}

#[test]
fn only_what_is_new_is_added_and_nothing_is_rewritten() {
    let sandbox = host();
    sandbox.setup("mc -r repo --dir conf --yes").ok();
    sandbox.run("mv conf/mc.yaml conf/extra.yaml").ok();
    sandbox
        .run("sed -i /^retention/d conf/savepoint-defaults.yaml")
        .ok();
    symlink("mc", sandbox.path("alias")).unwrap();
    let before = sandbox.tree("conf");

    let report = sandbox
        .setup("alias ./data/../mc/ mc/world -r ./repo/ --yes")
        .json();
    assert_eq!(report["servers"].as_array().unwrap().len(), 1);
    assert_eq!(report["servers"][0]["new"], false);
    sandbox
        .setup("data/extra -r elsewhere --yes")
        .exits(20)
        .says("--dir");
    sandbox.tree("conf").assert_eq(&before);
    assert_eq!(points(&sandbox), 1);

    let old = sandbox.read("conf/extra.yaml");
    sandbox
        .setup("mc data/extra --yes")
        .ok()
        .says("--server NAME");
    assert_eq!(sandbox.read("conf/extra.yaml"), old);
    assert!(!sandbox.read("conf/extra-2.yaml").contains("retention"));
    assert_eq!(points(&sandbox), 2);
}

#[test]
fn a_repository_that_is_not_mounted_is_not_made_anew() {
    let sandbox = host();
    sandbox.setup("mc -r repo --yes").ok();
    sandbox.run("mv repo unmounted").ok();
    sandbox.setup("data/extra -r repo --yes").exits(10);
    sandbox.setup("mc --yes").exits(10);
    assert!(!sandbox.exists("repo"));
}

#[test]
fn targets_written_by_hand_get_no_retention_from_it() {
    let sandbox = host();
    sandbox.savepoint("init").ok();
    sandbox.write("conf/secret", PASSWORD);
    let by_hand = "name: old\nrepository: ../repo\npasswordFile: secret\nvolumes: [{name: w, path: ../data/world}]";
    sandbox.write("conf/old.yaml", by_hand);
    sandbox.write("conf/extra.yaml", "volumes: [");
    sandbox
        .setup("data/extra --dir conf --yes")
        .exits(20)
        .says("cannot be read");
    sandbox.remove("conf/extra.yaml");

    sandbox.mkdir(TARGETS);
    let report = sandbox.setup("mc --dir conf --yes").json();
    assert!(warnings(&report).contains(&"not-the-default"));
    assert!(!sandbox.exists("conf/savepoint-defaults.yaml"));
    assert!(
        sandbox
            .read("conf/mc.yaml")
            .contains("passwordFile: secret")
    );
    sandbox.plain("backup --targets conf").ok();
}

#[test]
fn a_run_that_is_killed_at_any_step_before_the_backup_can_be_repeated() {
    for step in 1.. {
        let sandbox = host();
        let setup = || sandbox.setup("mc data/extra -r repo --dir conf --yes");
        let killed = setup().fault(&format!("kill:{step}")).run();
        assert!(killed.fault_fired(), "{killed}");
        let password = sandbox
            .exists("conf/password")
            .then(|| sandbox.read("conf/password"));
        let is_last = sandbox.exists("conf/extra.yaml");

        setup().ok().says("Keep a copy of the password");
        assert!(password.is_none_or(|password| password == sandbox.read("conf/password")));
        assert!(!sandbox.exists("conf/password-2") && !sandbox.exists("conf/mc-2.yaml"));
        assert_eq!(points(&sandbox), 2, "after step {step}");
        if is_last {
            return;
        }
    }
}

#[test]
fn a_fresh_world_on_a_rebuilt_machine_does_not_become_the_good_point() {
    let sandbox = host();
    sandbox.setup("mc -r repo --yes").ok();
    sandbox.run(&format!("mv {TARGETS}/password copy")).ok();
    sandbox.run("rm -r home state mc").ok();
    sandbox.write("mc/world/level.dat", "fresh!!");
    let setup = || sandbox.setup("mc -r repo --password-file copy --yes");
    setup().exits(20).says("already has points of mc");
    setup().ok().says("suspended");
    assert_eq!(points(&sandbox), 1);
    sandbox.plain("restore good --yes --assume-stopped").ok();
    assert_eq!(sandbox.read("mc/world/level.dat"), "level 1");
}

#[test]
fn a_rebuilt_machine_offers_no_server_its_neighbours_points() {
    let sandbox = host();
    sandbox.write("other/mc/server.properties", "enable-rcon=false\n");
    sandbox.write("other/mc/world/level.dat", "the other");
    let first = sandbox.setup("mc other/mc -r repo --yes").ok();
    first.says("add --assume-stopped");
    sandbox.run(&format!("mv {TARGETS}/password copy")).ok();
    sandbox.run("rm -r home state other/mc").ok();
    sandbox.mkdir("other/mc");
    let setup = |rest| sandbox.setup(&format!("{rest} -r repo --password-file copy --yes"));

    setup("other/mc").exits(20).says("`--server mc-2`");
    assert!(!sandbox.exists(format!("{TARGETS}/mc.yaml")));
    setup("other/mc --server mc-2")
        .exits(20)
        .says("run setup again, which may then know its game");
    sandbox
        .plain("restore good --server mc-2 --yes --assume-stopped")
        .ok();
    assert_eq!(sandbox.read("other/mc/world/level.dat"), "the other");

    sandbox.write("moved/mc/world/level.dat", "whose?");
    setup("moved/mc")
        .exits(20)
        .says("they are of another folder");
}

#[test]
fn what_would_only_look_backed_up_is_no_success() {
    let sandbox = host();
    sandbox.write("conf/password", "hunter2");
    sandbox.write("compose.yaml", "services: {}");
    sandbox.remove("target.yaml");
    sandbox
        .setup("mc -r repo --dir . --yes")
        .exits(2)
        .says("a folder of its own");
    sandbox.mkdir("empty");
    for _ in 0..2 {
        sandbox
            .setup("empty -r repo --dir conf --yes")
            .exits(1)
            .says("suspect");
    }
    assert!(sandbox.exists("conf/password-2"));
    sandbox.write(
        "conf/data.yaml",
        "volumes: [{name: all, path: ../data, exclude: [/extra/]}]",
    );
    sandbox
        .setup("data/extra --yes")
        .exits(20)
        .says("do not take it in");

    sandbox.write(
        "home/.config/unity3d/IronGate/Valheim/worlds_local/w.db",
        "w",
    );
    sandbox.write("a/valheim_server.x86_64", "");
    sandbox.write("b/valheim_server.x86_64", "");
    sandbox.setup("a --dry-run").ok().says("usual place");
    sandbox
        .setup("a b --yes")
        .exits(20)
        .says("its world seems to be");
}
