//! Drills: their verdicts, whose fault a failure is, and where "last proven" shows.

use rustix::process::Signal;
use savepoint_tests::{PASSWORD, Sandbox, have_root, id, noise, wait_for};
use serde_json::{Value, json};

use crate::damage::{Harm, files_in, harm};
use crate::{VOLUMES, ids, server};

/// Gives its sign of life, unless the level is ruined or the machine lacks its licence.
const GAME: &str =
    "test -e licence || exit 1; ! grep -q ruined data/world/level.dat || exit 1; echo Done";
const RARELY: &str = "schedule: {cron: '0 0 29 2 *'}";
const BY_HOOK: &str = "hooks: {drill: [{exec: [sh, game]}]}\ndrill: {ready: '^Done$'";

/// `drill` and `rest` are further keys of that section and of the target.
fn game(drill: &str, rest: &str) -> Sandbox {
    let sandbox = server(&format!("{BY_HOOK}{drill}}}\n{rest}"));
    sandbox.remove("data/world/region");
    sandbox.write("game", GAME);
    sandbox.write("licence", "");
    sandbox
}

fn back_up(sandbox: &Sandbox, level: &str) -> Value {
    sandbox.write("data/world/level.dat", level);
    sandbox.backup()
}

fn suspects(sandbox: &Sandbox) -> Vec<bool> {
    let points = sandbox.points();
    Vec::from_iter(points.iter().map(|point| !point["suspect"].is_null()))
}

fn last_proven(sandbox: &Sandbox) -> Value {
    let status = sandbox.savepoint_without_target("-r repo status").json();
    status["servers"][0]["lastProven"].clone()
}

#[test]
fn a_point_that_does_not_boot_is_suspect_until_accepted_and_the_proven_one_is_kept() {
    let sandbox = game("", "retention: {keepLast: 1}");
    let sound = back_up(&sandbox, "level one");
    let passed = sandbox.savepoint("drill").json();
    assert_eq!(passed["drill"]["result"], "booted");
    sandbox.savepoint("list").ok().says("booted, recovery took");

    let ruined = back_up(&sandbox, "ruined");
    let failed = sandbox.savepoint("drill --at now").exits(1);
    failed.says(&format!("although it starts on point {:.12}", id(&sound)));
    assert_eq!(suspects(&sandbox), [false, true]);
    let good = sandbox.savepoint("cat good world/level.dat").ok();
    assert_eq!(good.stdout, "level one");
    // A drill that boots nothing cannot clear it.
    sandbox.savepoint_without_target("-r repo drill").ok();
    assert_eq!(suspects(&sandbox), [false, true]);
    assert_eq!(last_proven(&sandbox)["id"], sound["id"]);

    sandbox.savepoint("accept latest").ok();
    assert_eq!(suspects(&sandbox), [false, false]);
    sandbox.savepoint("drill").exits(1);
    assert_eq!(suspects(&sandbox), [false, true]);
    assert_eq!(ids(&sandbox), [id(&sound), id(&ruined)]);

    let [_, _, newest] = ["level 2", "level 3", "level 4"].map(|it| back_up(&sandbox, it));
    let record = sandbox.savepoint("health --json").run().json();
    assert_eq!(record["lastProven"]["id"], sound["id"]);
    sandbox.savepoint("forget").ok();
    assert_eq!(ids(&sandbox), [id(&sound), id(&newest)]);
    sandbox.check_repository();
}

#[test]
fn the_only_point_that_was_seen_to_boot_is_kept_copied_and_named() {
    let far =
        "{name: far, repository: far, passwordEnv: RESTIC_PASSWORD, retention: {keepLast: 1}}";
    let sandbox = game("", &format!("retention: {{keepLast: 1}}\ncopies: [{far}]"));
    let sound = back_up(&sandbox, "level one");
    back_up(&sandbox, "ruined");
    sandbox.savepoint("drill").exits(1);
    for level in ["ruined still", "ruined yet"] {
        back_up(&sandbox, level);
    }
    sandbox.savepoint("forget").ok();
    sandbox.savepoint("copy --init").ok();
    let in_copy = sandbox.savepoint("--copy far list").json();
    assert_eq!(
        [&sandbox.points()[0]["id"], &in_copy[0]["id"]],
        [&sound["id"]; 2]
    );
    assert_eq!(in_copy[0]["proven"]["copy"], "main");

    back_up(&sandbox, "ruined for good");
    sandbox.savepoint("drill").exits(1);
    let advice = format!("the last proven one is {:.12}", id(&sound));
    sandbox.savepoint("list").ok().says(&advice);
    sandbox.savepoint("health").exits(1).says(&advice);
    let plan = sandbox.plain("setup --from repo --dry-run --into srv");
    plan.env("RESTIC_PASSWORD", PASSWORD)
        .ok()
        .says("a drill has failed since");
}

#[test]
fn the_game_judges_a_file_that_was_always_broken_and_not_one_that_has_broken_since() {
    let sandbox = game("", "");
    back_up(&sandbox, "level one");
    sandbox.write("data/world/ops.json", "[{");
    sandbox.backup();
    let failed = sandbox.savepoint("drill").exits(1);
    failed.says("1 broken file, such as world/ops.json");
    let passed = sandbox.savepoint("drill good").ok();
    passed.says("Broken: extra/mod.jar").says("booted");
}

#[test]
fn a_witness_with_a_broken_file_is_not_proven() {
    let sandbox = game("", "");
    back_up(&sandbox, "level one");
    sandbox.write("data/world/ops.json", "[{");
    sandbox.backup();
    sandbox.remove("data/world/ops.json");
    back_up(&sandbox, "ruined");
    let failed = sandbox.savepoint("drill").exits(1);
    failed.says("is not marked as proven: it holds 1 broken file");
    assert_eq!(suspects(&sandbox), [false, false, true]);
    assert_eq!(last_proven(&sandbox), Value::Null);
}

#[test]
fn a_point_that_the_copy_would_forget_for_a_newer_proof_is_not_sent_again() {
    let far =
        "{name: far, repository: far, passwordEnv: RESTIC_PASSWORD, retention: {keepLast: 1}}";
    let sandbox = game("", &format!("copies: [{far}]"));
    back_up(&sandbox, "level one");
    sandbox.savepoint("drill").ok();
    back_up(&sandbox, "level two");
    sandbox.savepoint("copy --init").ok();
    sandbox.run("mv repo away").ok();
    sandbox.savepoint("--copy far drill").ok();
    sandbox.run("mv away repo").ok();
    for _ in 0..2 {
        let report = sandbox.savepoint("copy").json();
        assert_eq!(report["copies"][0]["copied"]["points"], json!([]));
    }
}

#[test]
fn a_failure_of_the_drills_own_means_leaves_no_mark() {
    let sandbox = game("", "");
    back_up(&sandbox, "level one");
    back_up(&sandbox, "level two");
    let before = sandbox.tree("repo/snapshots");
    let fails_with = |code, words| {
        sandbox.savepoint("drill").exits(code).says(words);
        sandbox.tree("repo/snapshots").assert_eq(&before);
    };
    sandbox.remove("licence");
    fails_with(1, "does not start on point");
    for (rest, code, words) in [
        ("hooks: {drill: [{exec: [./none]}]}", 1, "cannot run ./none"),
        ("drill: {scratch: data/world}", 2, "in the volume world"),
        (
            "runtime: {docker: mc, socket: none.sock}\ndrill: {ready: Done}",
            1,
            "there is no such socket",
        ),
    ] {
        sandbox.target(&format!("{VOLUMES}\n{rest}"));
        fails_with(code, words);
    }
    sandbox.target(VOLUMES);
    let full = sandbox.savepoint("drill").fault("fail:drill.restored");
    full.exits(1);
    assert_eq!(suspects(&sandbox), [false, false]);
    assert_eq!(last_proven(&sandbox), Value::Null);
}

#[test]
fn without_a_game_only_the_files_are_claimed_and_broken_or_lost_ones_fail() {
    let sandbox = server("");
    sandbox.write("data/world/ops.json", "[{\"name\": ");
    sandbox.backup();
    let failed = sandbox.savepoint("drill").exits(1);
    failed.says("Broken: world/ops.json").says("is suspect");
    sandbox.savepoint("accept latest").ok();
    sandbox.backup();
    let passed = sandbox.savepoint("drill").ok();
    passed.says("files checked only").says("add hooks.drill");
    assert_eq!(last_proven(&sandbox)["result"], "checked");

    harm(
        files_in(sandbox.path("repo/data")).last().unwrap(),
        Harm::Altered,
    );
    let failed = sandbox.savepoint("drill --json").exits(1).json();
    assert_eq!(failed["drill"]["result"], "damaged");
    assert_eq!(suspects(&sandbox), [false, true]);
    assert_eq!(last_proven(&sandbox), Value::Null);
}

#[test]
fn a_drill_from_a_copy_reads_that_copy_alone_and_damage_counts_only_there() {
    let far = &format!(
        "{RARELY}\ncopies: [{{name: far, repository: far, passwordEnv: RESTIC_PASSWORD}}]"
    );
    let sandbox = game(", copy: FAR, schedule: {cron: '* * * * * *'}", far);
    sandbox.write("data/world/built", noise(1, 100_000));
    back_up(&sandbox, "level one");
    sandbox.savepoint("copy --init").ok();
    let mut service = sandbox.savepoint("run").spawn();
    wait_for("a drill to pass", || last_proven(&sandbox)["copy"] == "far");
    service.signal(Signal::TERM);
    service.wait().exits(0);

    harm(
        files_in(sandbox.path("far/data")).last().unwrap(),
        Harm::Altered,
    );
    let failed = sandbox.savepoint("--copy far drill").exits(1);
    failed.says("is suspect in the copy far");
    assert_eq!(suspects(&sandbox), [false]);
    assert!(!sandbox.savepoint("--copy far list").json()[0]["suspect"].is_null());
    sandbox.savepoint("health").exits(1).says("in the copy far");

    // The world did boot, and the repository has the only whole instance of it.
    assert_eq!(last_proven(&sandbox), Value::Null);
    back_up(&sandbox, "level two");
    sandbox.target(&format!("{VOLUMES}\nretention: {{keepLast: 1}}"));
    sandbox.savepoint("forget").ok().says("2 kept");
}

#[test]
fn a_copy_on_a_dead_mount_does_not_hold_a_drill_up() {
    if !have_root("mount") {
        return;
    }
    let far = "copies: [{name: far, repository: far, passwordEnv: RESTIC_PASSWORD}]";
    let sandbox = game("", far);
    back_up(&sandbox, "level one");
    sandbox.mkdir("far");
    let script = r#""$0" -f target.yaml drill --stuck-request-timeout 1s --retry-for 1s"#;
    sandbox.with_dead_mount("far", script).ok().says("booted");
}

#[test]
fn the_service_drills_on_its_schedule_and_health_follows() {
    let sandbox = game(", schedule: {cron: '* * * * * *'}", RARELY);
    let sound = back_up(&sandbox, "level one");
    let mut service = sandbox.savepoint("run").spawn();
    let record = || sandbox.savepoint("health --json").run().json();
    wait_for("a drill to pass", || {
        record()["upkeep"]["drill"]["succeeded"] == true
    });
    sandbox.savepoint("health").ok().says("Last proven on");
    sandbox.savepoint("status").ok().says("ago (booted)");

    let ruined = back_up(&sandbox, "ruined");
    wait_for("a drill to fail", || {
        record()["upkeep"]["drill"]["succeeded"] == false
    });
    service.signal(Signal::TERM);
    service.wait().exits(0);
    let ill = sandbox.savepoint("health").exits(1);
    ill.says("the game did not start on it");
    let record = record();
    let named = ["suspect", "lastPoint", "lastProven"].map(|key| &record[key]["id"]);
    assert_eq!(json!(named), json!([id(&ruined), id(&sound), id(&sound)]));
}
