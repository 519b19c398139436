//! Schedules that depend on the players.

use savepoint_cluster_tests::{Case, Namespace, cases, condition, text};
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    cases![a_faster_schedule_follows_the_players_and_its_stop_waits_for_them]
}

fn a_faster_schedule_follows_the_players_and_its_stop_waits_for_them(ns: &Namespace) {
    let hooks = json!({
        "players": [{"exec": ["cat", "/control/players"]}],
        "before": [{"exec": ["touch", "/control/before"]}],
    });
    let target = json!({"hooks": hooks, "consistency": "stopped", "allowStop": true});
    let game = ns.server("game").target(&target).create();
    let status = || ns.target_status("game");
    // The schedule does not come due by itself, so it is told that it has missed a run.
    let miss_run = |year: u32| {
        let missed =
            json!({"status": {"players": {"lastLook": format!("{year}-01-01T00:00:00Z")}}});
        ns.patch("backuptarget/game --subresource status", &missed)
            .ok();
    };
    let ended_for = |reason: &str| -> Value {
        ns.find(&format!("a Backup to end as {reason}"), || {
            let mut all = ns.list("backups").into_iter();
            let found = all.find(|it| condition(&it["status"], "Complete")["reason"] == reason);
            found.map(|mut backup| backup["status"].take())
        })
    };
    game.write("control/players", "0");
    let rarely = "0 0 29 2 *";
    let schedule = json!({"cron": rarely, "whilePlaying": rarely, "waitForEmpty": "5m"});
    game.retarget(&json!({"schedule": schedule}));
    miss_run(2001);
    let idle = ended_for("NobodyPlaying");
    assert_eq!(
        (text(&idle["phase"]), &idle["players"]),
        ("Cancelled", &json!(0))
    );
    ns.wait_for("the run to be over", || {
        status()["players"]["waitUntil"].is_null()
    });

    game.write("control/players", "2");
    miss_run(2005);
    assert_eq!(ended_for("PlayersOn")["players"], 2);
    game.wait_for_release();
    assert_eq!((game.points(), game.read("control/before")), (0, None));
    assert!(status()["lastBackup"].is_null() && condition(&status(), "BackedUp").is_null());
    assert_eq!(game.count("started"), 1);

    game.write("control/players", "0");
    let saved = ended_for("Succeeded");
    assert_eq!(saved["players"], 0);
    ns.wait_for("the target to know its point", || {
        status()["lastPoint"]["id"] == saved["point"]
    });
    assert_eq!(status()["players"]["hasUnsavedPlay"], false);
    assert!(status()["players"]["waitUntil"].is_null());
    assert!(game.read("control/before").is_some());
}
