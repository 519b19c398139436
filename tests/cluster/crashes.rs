//! The mover, the game or the operator dies part of the way.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use savepoint_cluster_tests::{
    Case, Namespace, SYSTEM, Server, cases, cases_alone, condition, merge, text,
};
use savepoint_tests::{Running, binary};
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    let mut cases = cases![
        a_restore_that_dies_in_its_swap_keeps_the_server_down_until_it_is_completed,
        a_volume_that_is_closed_in_mid_swap_keeps_the_fence_up,
        a_game_that_is_only_unreachable_keeps_the_debt,
        a_game_that_restarts_while_quiesced_inherits_no_debt,
        a_pod_that_is_replaced_while_quiesced_inherits_no_debt,
        a_mover_that_dies_after_stopping_the_server_lets_it_start_again,
        saving_resumes_after_a_kill_at_each_step_of_the_pause,
        saving_resumes_after_an_error_at_each_step_of_the_pause,
    ];
    cases.extend(cases_alone![
        the_operator_can_die_after_each_of_its_writes,
        what_ends_while_the_operator_is_down_is_recorded_and_recovered,
    ]);
    cases
}

const PAUSED_STEPS: [&str; 3] = ["hook.quiesce", "capture.round", "capture.cut"];

fn saving_resumes_after_a_kill_at_each_step_of_the_pause(ns: &Namespace) {
    saving_resumes(ns, "kill", "WorkerLost");
}

fn saving_resumes_after_an_error_at_each_step_of_the_pause(ns: &Namespace) {
    saving_resumes(ns, "fail", "No space left");
}

fn saving_resumes(ns: &Namespace, action: &str, cause: &str) {
    let game = ns.server("game").create();
    for (round, step) in PAUSED_STEPS.into_iter().enumerate() {
        game.fault(&format!("{action}:{step}"));
        let status = game.backup(step).fails_with(cause);
        assert_eq!(condition(&status, "Resumed")["status"], "True");
        assert_eq!(
            game.events("saving"),
            ["saving is off", "saving is on"].repeat(round + 1)
        );
        game.wait_until_playing();
    }
    assert_eq!(game.points(), 0);
}

fn a_mover_that_dies_after_stopping_the_server_lets_it_start_again(ns: &Namespace) {
    let game = ns.server("game").fault("kill:restore.ready").create();
    game.write("world/level.txt", "kept");
    game.wipe("wipe").fails_with("WorkerLost");
    game.wait_for_start(2);
    assert_eq!(game.read("world/level.txt").unwrap(), "kept");
}

fn a_volume_that_is_closed_in_mid_swap_keeps_the_fence_up(ns: &Namespace) {
    let user = json!({"securityContext": {"runAsUser": 1000, "runAsGroup": 1000}});
    let plan = ns.server("game").pod(&user);
    let game = plan.target(&json!({"initRepository": true})).create();
    let chown = savepoint_tests::Cmd::new("chown").args(["-R", "1000:1000"]);
    chown.arg(game.folder("world")).ok();
    let chmod = |mode| set_permissions(game.folder("world"), Permissions::from_mode(mode)).unwrap();
    game.backup("first").succeeds();
    game.fault("stop:restore.swap");
    let wipe = game.start("Wipe", "wipe", &json!({"volumes": ["world"]}));
    wipe.frozen_worker();
    game.fault("");
    chmod(0o000);
    wipe.thaw();
    ns.wait_for("a recovery to be tried", || {
        game.holder()["attempt"].as_u64() > Some(0)
    });
    assert_eq!(game.holder()["swapping"], true);
    assert_eq!(game.count("started"), 1);

    chmod(0o777);
    wipe.succeeds();
    game.wait_for_release();
}

fn a_restore_that_dies_in_its_swap_keeps_the_server_down_until_it_is_completed(ns: &Namespace) {
    let game = ns.server("game").create();
    game.write("extra/mod.cfg", "first");
    let turn = game.turn_in_point(&game.backup("first").succeeds());
    game.write("extra/mod.cfg", "second");
    game.fault("kill:restore.swap");
    let restore = game.restore("back", "first");

    // The first recovery dies at the same step, and cancelling must not lift the fence.
    restore.waits_for("swap");
    restore.cancel();
    ns.wait_for("a recovery to fail", || {
        let holder = game.holder();
        holder["attempt"] == 1 && holder["phase"] == "Ending"
            || holder["attempt"].as_u64() > Some(1)
    });
    let mut pod = ns.get("statefulsets", "game")["spec"]["template"].take();
    merge(
        &mut pod,
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "early"}}),
    );
    ns.with_objects("create", &pod)
        .exits(1)
        .says("Restore back");
    assert_eq!(
        condition(&restore.status(), "Resumed")["reason"],
        "SwapUnfinished"
    );
    assert_eq!(game.count("started"), 1);

    game.fault("");
    restore.succeeds();
    game.wait_for_start(2);
    assert_eq!(game.events("started")[1], format!("started at turn {turn}"));
    assert_eq!(game.read("extra/mod.cfg").unwrap(), "first");
}

fn paused_game(ns: &Namespace) -> Server<'_> {
    let strict = json!({"consistency": "application-consistent"});
    ns.server("game")
        .target(&strict)
        .fault("stop:capture.cut")
        .create()
}

fn a_game_that_restarts_while_quiesced_inherits_no_debt(ns: &Namespace) {
    let game = paused_game(ns);
    let backup = game.backup("first");
    backup.frozen_worker();
    ns.signal(&game.pod(), "SIGKILL").ok();
    ns.wait_for("the restart", || {
        game.pod()["status"]["containerStatuses"][0]["restartCount"] == 1
    });
    game.wait_for_start(2);

    backup.thaw();
    backup.ends_as("Failed");
    game.wait_for_release();
    assert_eq!((game.count("rcon save-on"), game.points()), (0, 0));
}

fn a_pod_that_is_replaced_while_quiesced_inherits_no_debt(ns: &Namespace) {
    let game = paused_game(ns);
    let (backup, old) = (game.backup("first"), game.pod());
    let worker = backup.frozen_worker();
    // The fence leaves one way to lose a pod: its node gives it up, as under memory pressure.
    let evicted = json!({"status": {"phase": "Failed", "reason": "Evicted"}});
    // The kubelet may write its own status back before the StatefulSet has seen this one.
    ns.wait_for("the pod to be given up", || {
        let pod = game.pod()["metadata"].take();
        let is_going = pod["uid"] != old["metadata"]["uid"] || pod["deletionTimestamp"].is_string();
        if !is_going {
            let mut evicted = evicted.clone();
            evicted["metadata"] = json!({"resourceVersion": pod["resourceVersion"]});
            ns.patch("pod/game-0 --subresource status", &evicted).run();
        }
        is_going
    });
    ns.signal(&old, "SIGKILL").run();
    ns.signal(&worker, "SIGKILL").ok();

    backup.fails_with("WorkerLost");
    ns.wait_for("a new pod", || {
        let pod = game.pod();
        pod["metadata"]["uid"] != old["metadata"]["uid"] && pod["status"]["phase"] == "Running"
    });
    game.wait_for_release();
    game.wait_until_playing();
    assert_eq!(game.count("rcon save-on"), 0);
}

fn a_game_that_is_only_unreachable_keeps_the_debt(ns: &Namespace) {
    let game = paused_game(ns);
    let backup = game.backup("first");
    let worker = backup.frozen_worker();
    game.misbehave("deaf");
    ns.signal(&worker, "SIGKILL").ok();

    ns.wait_for("the cause to show", || {
        text(&backup.status()["progress"]).contains("RCON")
    });
    assert_eq!(
        game.holder()["debt"]["podUid"],
        game.pod()["metadata"]["uid"]
    );
    assert_eq!(condition(&backup.status(), "Resumed")["status"], "False");
    game.behave("deaf");
    assert_eq!(
        condition(&backup.ends_as("Failed"), "Resumed")["status"],
        "True"
    );
    game.wait_until_playing();
}

/// The chart's operator is down while this lives.
pub struct Outage<'a>(&'a Namespace);

impl<'a> Outage<'a> {
    pub fn begin(ns: &'a Namespace) -> Self {
        let outage = Self(ns);
        outage.scale(0);
        let pods = format!("/api/v1/namespaces/{SYSTEM}/pods");
        ns.wait_for("the operator to end", || {
            ns.cluster.get(&pods)["items"] == json!([])
        });
        outage
    }

    /// An operator in its place, which exits with 99 after its first step that writes.
    pub fn crashing_operator(&self) -> Running {
        let flags = "--image localhost/savepoint:test --image-pull-policy Never".split(' ');
        let command = self.0.cluster.command(binary("savepoint-operator"));
        command.args(flags).env("SAVEPOINT_TEST_CRASH", "1").spawn()
    }

    fn scale(&self, replicas: u32) {
        self.0
            .cluster
            .kubectl(&format!(
                "-n {SYSTEM} scale deployment --all --replicas {replicas}"
            ))
            .ok();
    }
}

impl Drop for Outage<'_> {
    fn drop(&mut self) {
        self.0.cluster.end_leaders_term();
        self.scale(1);
    }
}

fn the_operator_can_die_after_each_of_its_writes(ns: &Namespace) {
    let plain = ns.server("plain").create();
    let killed = ns.server("killed").fault("kill:capture.cut").create();
    plain.write("world/level.txt", "");
    let outage = Outage::begin(ns);
    let operator = || outage.crashing_operator();
    let (mut running, mut crashes) = (operator(), 0);
    let mut crash_until = |what: &str, condition: &dyn Fn() -> bool| {
        ns.wait_for(what, || {
            if running.has_ended() {
                std::mem::replace(&mut running, operator()).wait().exits(99);
                crashes += 1;
            }
            for server in [&plain, &killed] {
                let mut workers =
                    ns.list("pods?labelSelector=job-name&fieldSelector=status.phase%3DRunning");
                workers
                    .retain(|pod| pod["spec"]["containers"][0]["args"][1] == server.lease_name());
                assert!(workers.len() <= 1, "two workers run on {}", server.name);
            }
            condition()
        });
    };

    let (backup, lost) = (plain.backup("plain"), killed.backup("killed"));
    crash_until("the backup to hold the lease", &|| {
        plain.holder() != Value::Null
    });
    let wipe = plain.wipe("wipe");
    let is_over = || {
        wipe.is_finished()
            && lost.is_finished()
            && plain.holder().is_null()
            && killed.holder().is_null()
    };
    crash_until("all to end", &is_over);

    assert!(crashes > 20, "only {crashes} crashes");
    plain.turn_in_point(&backup.succeeds());
    wipe.succeeds();
    lost.fails_with("WorkerLost");
    assert_eq!((plain.points(), killed.points()), (2, 0));
    for server in [&plain, &killed] {
        assert_eq!(server.events("saving"), ["saving is off", "saving is on"]);
    }
    plain.wait_for_start(2);
    assert_eq!(plain.read("world/level.txt"), None);
}

fn what_ends_while_the_operator_is_down_is_recorded_and_recovered(ns: &Namespace) {
    let [done, killed] =
        ["done", "killed"].map(|name| ns.server(name).fault("stop:capture.cut").create());
    let backups = [done.backup("done"), killed.backup("killed")];
    let workers = backups.each_ref().map(|backup| backup.frozen_worker());

    let outage = Outage::begin(ns);
    ns.signal(&workers[0], "SIGCONT").ok();
    ns.signal(&workers[1], "SIGKILL").ok();
    for (backup, phase) in backups.iter().zip(["Succeeded", "Failed"]) {
        ns.wait_for("the worker to end", || {
            backup.workers()[0]["status"]["phase"] == phase
        });
    }
    done.wait_until_playing();
    ns.kubectl("delete pod killed-0")
        .exits(1)
        .says("Backup killed");
    drop(outage);

    done.turn_in_point(&backups[0].succeeds());
    backups[1].fails_with("WorkerLost");
    killed.wait_until_playing();
    assert_eq!((done.points(), killed.points()), (1, 0));
}
