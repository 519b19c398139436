//! Further repositories: what reaches them, what never does, and what comes back from them.

use savepoint_tests::{Cmd, Sandbox, Signal, id, noise, share_steps, tool, wait_for};
use serde_json::Value;

use crate::damage::{Harm, files_in, harm};
use crate::retention::backdate;
use crate::{VOLUMES, ids, server};

const FAR: &str = "name: far, repository: ./far, passwordFile: far.password";

fn with_copy(own: &str, rest: &str) -> Sandbox {
    let sandbox = server(&format!("copies: [{{{FAR}{own}}}]\n{rest}"));
    sandbox.write("far.password", "another password\r\n");
    sandbox
}

fn play(sandbox: &Sandbox, state: &str) -> String {
    sandbox.write("data/world/level.dat", state);
    id(&sandbox.in_process().backup().exits(0).json()).to_owned()
}

fn copy(sandbox: &Sandbox) -> Value {
    sandbox.savepoint("copy --init").json()["copies"][0]["copied"].take()
}

fn in_copy(sandbox: &Sandbox) -> Vec<Value> {
    let listed = sandbox.savepoint("--copy far list").json();
    listed.as_array().unwrap().clone()
}

fn ids_in_copy(sandbox: &Sandbox) -> Vec<String> {
    Vec::from_iter(in_copy(sandbox).iter().map(|point| id(point).to_owned()))
}

fn restic_in_copy(sandbox: &Sandbox, line: &str) -> Cmd {
    let restic = sandbox.command(tool("restic"));
    let restic = restic.args(["-r", "far", "--no-cache", "-p", "far.password"]);
    restic.args(line.split(' '))
}

#[test]
fn a_copy_gets_only_what_it_lacks_with_the_same_ids_and_marks_and_no_deletion() {
    let sandbox = with_copy("", "retention: {keepLast: 1}");
    let first = play(&sandbox, "first");
    sandbox.savepoint("copy").exits(10).says("copy --init");
    sandbox
        .savepoint("copy near")
        .exits(2)
        .says("use one of far");
    assert!(copy(&sandbox)["bytesAdded"].as_u64().unwrap() > 3 << 20);

    let (second, saved) = (play(&sandbox, "second"), sandbox.tree("data/world"));
    sandbox.savepoint("keep").arg(&first).ok();
    let copied = copy(&sandbox);
    assert_eq!(copied["points"], serde_json::json!([second]));
    assert!(copied["bytesAdded"].as_u64().unwrap() < 10_000, "{copied}");
    assert_eq!(in_copy(&sandbox)[0]["kept"], true);

    sandbox.savepoint("keep --release").arg(&first).ok();
    sandbox.savepoint("forget").ok();
    assert_eq!(ids(&sandbox), [&*second]);
    let before = sandbox.tree("far").files();
    assert_eq!(copy(&sandbox)["bytesAdded"], 0);
    assert_eq!(sandbox.tree("far").files(), before);
    assert_eq!(ids_in_copy(&sandbox), [&*first, &*second]);
    assert_eq!(in_copy(&sandbox)[0]["kept"], true);
    restic_in_copy(&sandbox, "check --read-data").ok();

    // The repository is lost. The copy alone restores, takes the safety point, and fills a new one.
    sandbox.remove("repo");
    sandbox.write("data/world/level.dat", "griefed");
    let restored = sandbox.restore("good --copy FAR").ok();
    restored.says("savepoint --copy FAR restore undo");
    sandbox.tree("data/world").assert_eq(&saved);
    sandbox.savepoint("--copy far copy main --init").ok();
    assert_eq!(ids(&sandbox), ids_in_copy(&sandbox));
    sandbox.check_repository();
}

#[test]
fn a_copy_has_its_own_retention_which_holds_while_the_newest_point_is_suspect() {
    let sandbox = with_copy(", retention: {keepLast: 1}", "");
    play(&sandbox, "never sent");
    let old = play(&sandbox, "old");
    assert_eq!(copy(&sandbox)["points"], serde_json::json!([old]));
    let good = play(&sandbox, "good");
    copy(&sandbox);
    assert_eq!(ids_in_copy(&sandbox), [&*good]);
    assert_eq!(copy(&sandbox)["points"], serde_json::json!([]));

    sandbox.remove("data/world/region");
    let [_, suspect] = ["collapsed", "still"].map(|state| play(&sandbox, state));
    copy(&sandbox);
    assert!(ids_in_copy(&sandbox).ends_with(&[good, suspect.clone()]));

    sandbox.savepoint("accept latest").ok();
    copy(&sandbox);
    assert_eq!(ids_in_copy(&sandbox), [&*suspect]);
    assert_eq!(ids(&sandbox).len(), 5);
}

#[test]
fn the_fresh_world_of_a_rebuilt_host_does_not_push_the_lost_one_out_of_the_copy() {
    let sandbox = with_copy(", retention: {keepLast: 1}", "retention: {keepLast: 1}");
    // The repository may well forget all that the copy holds.
    let [_, lost] = ["old", "lost"].map(|state| {
        let point = play(&sandbox, state);
        sandbox.savepoint("forget").ok();
        copy(&sandbox);
        point
    });
    assert_eq!(ids_in_copy(&sandbox), [&*lost]);
    for path in ["repo", "state", "data/world/region"] {
        sandbox.remove(path);
    }
    sandbox.savepoint("init").ok();
    play(&sandbox, "fresh");
    sandbox.savepoint("copy").exits(1).says("is now kept");
    let newest = play(&sandbox, "fresher");
    copy(&sandbox);
    assert_eq!(ids_in_copy(&sandbox), [lost, newest]);
}

#[test]
fn a_new_repository_is_told_of_whatever_the_copy_keeps_and_another_copy_is_not_taken_for_one() {
    let near = "}, {name: near, repository: near, passwordFile: far.password";
    let sandbox = with_copy(near, "");
    let point = sandbox.backup();
    backdate(&sandbox, &point, [-365 * 86_400].into_iter());
    let lost = id(&point);
    sandbox.savepoint("keep").arg(lost).ok();
    copy(&sandbox);
    for path in ["repo", "state"] {
        sandbox.remove(path);
    }
    sandbox.savepoint("init").ok();
    play(&sandbox, "fresh");
    let alarm = sandbox.savepoint("copy near").exits(1);
    alarm.says(&format!("{lost:.12}, is now kept"));
    sandbox.savepoint("--copy far copy near").ok();
}

#[test]
fn a_copy_mends_what_was_lost_with_its_index_and_brings_back_no_forgotten_point() {
    let sandbox = with_copy("", "retention: {keepLast: 1}");
    let [_, newest] = ["old", "new"].map(|state| play(&sandbox, state));
    copy(&sandbox);
    sandbox.savepoint("forget").ok();
    let lose = |folder| {
        sandbox
            .run("sh -c")
            .arg(format!("rm -r {folder}/data/* {folder}/index/*"))
            .ok()
    };
    lose("repo");
    sandbox.savepoint("--copy far copy main").ok();
    sandbox.savepoint("verify").ok();
    assert_eq!(ids(&sandbox), [&*newest]);
    lose("far");
    copy(&sandbox);
    sandbox.savepoint("--copy far verify").arg(newest).ok();
}

#[test]
fn a_copy_that_is_killed_at_any_step_holds_whole_points_and_the_next_run_sends_the_rest() {
    let fired = share_steps(|steps| {
        let sandbox = with_copy("", "");
        sandbox.remove("data/world/region");
        let all = ["first", "second"].map(|state| play(&sandbox, state));
        let mut seen = Vec::new();
        for step in steps {
            let killed = sandbox.savepoint("copy --init");
            if !killed.fault(&format!("kill:{step}")).run().fault_fired() {
                break;
            }
            let held = match sandbox.exists("far/config") {
                true => ids_in_copy(&sandbox).len(),
                false => 0,
            };
            assert_eq!(copy(&sandbox)["points"].as_array().unwrap().len(), 2 - held);
            assert_eq!(ids_in_copy(&sandbox), all, "step {step}");
            sandbox.savepoint("--copy far verify").ok();
            sandbox.remove("far");
            seen.push(held);
        }
        seen
    });
    assert!(
        (0..=2).all(|held| fired.concat().contains(&held)),
        "{fired:?}"
    );
}

#[test]
fn a_restore_takes_from_a_copy_what_the_repository_has_lost_and_says_so() {
    for (how, is_data) in [
        (Harm::Missing, true),
        (Harm::Altered, true),
        (Harm::Missing, false),
    ] {
        let sandbox = with_copy("", "");
        let (point, saved) = (play(&sandbox, "sound"), sandbox.tree("data/world"));
        copy(&sandbox);
        let packs = files_in(sandbox.path("repo/data"));
        harm(&packs[if is_data { packs.len() - 1 } else { 0 }], how);
        sandbox.write("data/world/region/r.0.0.mca", "griefed");

        sandbox.run("mv far away").ok();
        let refused = sandbox.restore(&point).run();
        assert!(!refused.status.success(), "{how:?}");
        assert_eq!(sandbox.read("data/world/region/r.0.0.mca"), "griefed");
        sandbox.run("mv away far").ok();

        sandbox
            .savepoint("restore --to out")
            .arg(&point)
            .ok()
            .says("the copy far gave");
        sandbox.tree("out/world").assert_eq(&saved);
        sandbox.restore(&point).ok().says("the copy far gave");
        sandbox.tree("data/world").assert_eq(&saved);
        sandbox.savepoint("verify").exits(1);
        sandbox.savepoint("--copy far copy main").ok();
        sandbox.remove("far");
        sandbox.savepoint("restore --to mended").arg(&point).ok();
        sandbox.tree("mended/world").assert_eq(&saved);
    }
}

#[test]
fn a_safety_point_relies_on_no_copy() {
    let sandbox = with_copy("", "");
    let old = play(&sandbox, "old");
    let before = files_in(sandbox.path("repo/data"));
    sandbox.write("data/world/built", noise(2, 1 << 20));
    let (_, live) = (play(&sandbox, "new"), sandbox.tree("data/world"));
    copy(&sandbox);
    let mut packs = files_in(sandbox.path("repo/data"));
    packs.retain(|pack| !before.contains(pack));
    harm(packs.last().unwrap(), Harm::Altered);

    sandbox.restore(&old).ok();
    sandbox.remove("far");
    sandbox.restore("undo").ok();
    sandbox.tree("data/world").assert_eq(&live);
}

#[test]
fn a_damaged_point_is_left_behind_and_the_others_are_copied() {
    let sandbox = with_copy("", "");
    sandbox.write("data/world/gone", noise(2, 1 << 20));
    play(&sandbox, "old");
    sandbox.remove("data/world/gone");
    sandbox.write("data/world/region/r.0.0.mca", noise(3, 3 << 20));
    let lost = files_in(sandbox.path("repo/data")).pop().unwrap();
    harm(&lost, Harm::Missing);
    let new = play(&sandbox, "new");
    sandbox
        .savepoint("copy --init")
        .exits(1)
        .says("1 other point");
    assert_eq!(ids_in_copy(&sandbox), [new]);
    restic_in_copy(&sandbox, "check --read-data").ok();
}

#[test]
fn a_copy_has_credentials_of_its_own_and_is_never_the_repository_or_part_of_a_point() {
    let sandbox =
        server("copies: [{name: far, repository: ./repo/., passwordEnv: RESTIC_PASSWORD}]");
    sandbox.backup();
    sandbox
        .savepoint("copy")
        .exits(2)
        .says("the repository itself");

    let hook = "hooks: {before: [{exec: [sh, -c, 'env > seen']}]}";
    let own = |keys: &str| {
        let copies = format!("copies: [{{name: far, repository: data/world/far{keys}}}]");
        sandbox.target(&format!("{VOLUMES}\n{hook}\n{copies}"));
    };
    own("");
    sandbox
        .savepoint("copy --init")
        .exits(2)
        .says("the copy has no password");
    let prefixed = |line| {
        sandbox
            .savepoint(line)
            .env("SAVEPOINT_COPY_FAR_RESTIC_PASSWORD", "canary")
    };
    prefixed("copy --init").ok();
    own(", passwordEnv: FAR");
    prefixed("backup").env("FAR", "canary").ok();
    assert!(!sandbox.read("seen").contains("canary"));
    sandbox.savepoint("copy").env("FAR", "wrong").exits(12);
    sandbox.write("far.env", "FAR=canary\n");
    own(", passwordEnv: FAR, environmentFile: far.env");
    sandbox.savepoint("copy").ok();
    assert!(!sandbox.savepoint("ls latest").ok().stdout.contains("far/"));
    sandbox.savepoint("wipe --yes --assume-stopped").ok();
    assert_eq!(ids_in_copy(&sandbox).len(), 2);
}

#[test]
fn the_service_copies_after_each_backup_and_a_copy_that_is_away_only_lags() {
    let every_second = "schedule: {cron: '* * * * * *'}";
    let sandbox = with_copy("", &format!("{every_second}\nmonitor: {{maxAge: 1h}}"));
    let mut service = sandbox.savepoint("run --init").spawn();
    let health = || sandbox.savepoint("health --json").run().json();
    let lag = || health()["copies"][0].take();
    wait_for("two copies", || {
        sandbox.exists("far/config") && in_copy(&sandbox).len() >= 2
    });

    sandbox.run("mv far away").ok();
    wait_for("the copy to lag", || {
        let lag = lag();
        lag["last"]["succeeded"] == false && lag["lagSeconds"].as_u64() > Some(1)
    });
    assert!(!sandbox.exists("far/config"), "it was made anew");
    assert_eq!(health()["lastBackup"]["succeeded"], true);
    sandbox.savepoint("health").ok().says("behind");
    let status = sandbox.savepoint("status").ok();
    status
        .says("behind")
        .says("the copy far holds nothing newer than");

    sandbox.target(&format!(
        "{VOLUMES}\n{every_second}\nmonitor: {{maxAge: 1s}}\ncopies: [{{{FAR}}}]"
    ));
    sandbox
        .savepoint("health")
        .exits(1)
        .says("the copy far is overdue");
    sandbox.run("rm -rf far").ok();
    sandbox.run("mv -T away far").ok();
    wait_for("it to catch up", || lag()["last"]["succeeded"] == true);
    service.signal(Signal::TERM);
    service.wait().exits(0);
}
