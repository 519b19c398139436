//! Two servers under one name, and one server that has moved.

use savepoint_tests::{Cmd, Sandbox, id};
use serde_json::Value;

use crate::ids;
use crate::suspect::{world, write_regions};

/// Copies the server, with its target, to `folder`.
fn copy(sandbox: &Sandbox, folder: &str) {
    sandbox.mkdir(folder);
    sandbox.run(&format!("cp -a data {folder}")).ok();
    let target = sandbox.read("target.yaml").replace("./repo", "../repo");
    sandbox.write(format!("{folder}/target.yaml"), target);
}

fn at(sandbox: &Sandbox, folder: &str, line: &str) -> Cmd {
    let command = sandbox.savepoint_without_target(&format!("-f {folder}/target.yaml {line}"));
    command.env("SAVEPOINT_STATE_DIR", sandbox.path(folder).join("state"))
}

/// Three backups of different states.
fn play(sandbox: &Sandbox, folder: &str) -> [Value; 3] {
    [1, 2, 3].map(|round| {
        sandbox.write(
            format!("{folder}/data/world/level.dat"),
            format!("{folder} {round}"),
        );
        at(sandbox, folder, "backup").json()
    })
}

#[test]
fn a_copy_for_staging_is_reported_and_neither_touches_the_others_points() {
    let sandbox = world("");
    let first = play(&sandbox, ".");
    copy(&sandbox, "staging");
    at(&sandbox, "staging", "forget").ok().says("0 forgotten");
    let staging = play(&sandbox, "staging");
    at(&sandbox, "staging", "forget")
        .ok()
        .says("also backs up as")
        .says("1 forgotten");
    assert_eq!(ids(&sandbox)[..3], first.each_ref().map(id));

    let latest = |folder| at(&sandbox, folder, "manifest validate latest").json()["id"].take();
    assert_eq!(latest("."), first[2]["id"]);
    write_regions(&sandbox, 0..1, 1);
    let last = at(&sandbox, ".", "backup").ok().says("staging/data/world");
    at(&sandbox, ".", "health").exits(1).says("its own `name`");
    assert_eq!(latest("staging"), staging[2]["id"]);
    at(&sandbox, ".", "forget").ok().says("2 forgotten");
    assert_eq!(
        ids(&sandbox)[..3],
        [&first[2], &staging[1], &staging[2]].map(id)
    );
    last.says(&ids(&sandbox)[3][..12]);

    copy(&sandbox, "third");
    at(&sandbox, "third", "restore latest --to out")
        .exits(20)
        .says("two servers");
    sandbox.remove("third/data");
    at(&sandbox, "third", "forget").ok().says("0 forgotten");
}

#[test]
fn a_server_that_was_moved_or_rebuilt_takes_over_its_history() {
    let sandbox = world("");
    play(&sandbox, ".");
    copy(&sandbox, "moved");
    sandbox.remove("data");
    let moved = play(&sandbox, "moved");
    at(&sandbox, "moved", "forget").ok().says("4 forgotten");

    sandbox.remove("moved/data");
    sandbox.remove("moved/state");
    sandbox.mkdir("moved/data/world");
    sandbox.mkdir("moved/data/extra");
    let restored = at(
        &sandbox,
        "moved",
        "restore latest --yes --assume-stopped --no-safety-point",
    );
    assert_eq!(restored.json()["point"], moved[2]["id"]);
    let rebuilt = play(&sandbox, "moved");
    at(&sandbox, "moved", "forget").ok();
    at(&sandbox, "moved", "health").ok();
    assert_eq!(ids(&sandbox), [&rebuilt[1], &rebuilt[2]].map(id));
}

#[test]
fn filling_staging_from_production_leaves_a_safety_point_of_stagings_own() {
    let sandbox = world("");
    sandbox.backup();
    copy(&sandbox, "staging");
    let renamed = sandbox
        .read("staging/target.yaml")
        .replace("survival", "staging");
    sandbox.write("staging/target.yaml", renamed);
    sandbox.write("staging/data/world/level.dat", "an experiment");
    let restore = |line| {
        at(
            &sandbox,
            "staging",
            &format!("restore {line} --yes --assume-stopped"),
        )
        .ok()
    };
    restore("latest --server survival");
    assert_eq!(sandbox.read("staging/data/world/level.dat"), "level 1");
    sandbox.restore("undo").exits(20).says("no safety point");
    restore("undo");
    assert_eq!(
        sandbox.read("staging/data/world/level.dat"),
        "an experiment"
    );
}

#[test]
fn a_shared_volume_does_not_make_two_servers_one() {
    let sandbox = world("");
    copy(&sandbox, "staging");
    for folder in [".", "staging"] {
        let (repo, mods) = (sandbox.path("repo"), sandbox.path("data/extra"));
        let volumes =
            format!("[{{name: mods, path: {mods:?}}}, {{name: saves, path: data/world}}]");
        let target = format!(
            "{{name: s, repository: {repo:?}, volumes: {volumes}, retention: {{keepLast: 2}}}}"
        );
        sandbox.write(format!("{folder}/target.yaml"), target);
        play(&sandbox, folder);
    }
    at(&sandbox, "staging", "forget").ok().says("5 kept");
}

#[test]
fn a_move_can_be_rehearsed_with_a_restore() {
    let sandbox = world("");
    sandbox.backup();
    copy(&sandbox, "new");
    let restore = || at(&sandbox, "new", "restore latest --yes --assume-stopped").json();
    restore();
    let last = play(&sandbox, ".");
    sandbox.savepoint("health").ok();
    sandbox.remove("data");
    assert_eq!(restore()["point"], last[2]["id"]);
    play(&sandbox, "new");
    at(&sandbox, "new", "forget").ok().says("5 forgotten");
}
