//! A point of snapshots is judged by a count of the live files.

use savepoint_cluster_tests::{Case, Namespace, cases, condition, manifest, text};
use serde_json::{Value, json};

use super::storage::{GROUPED, only_remain, server};

pub fn cases() -> Vec<Case> {
    cases![a_collapse_holds_retention_until_the_good_point_is_back_or_it_is_accepted]
}

fn a_collapse_holds_retention_until_the_good_point_is_back_or_it_is_accepted(ns: &Namespace) {
    let last = json!({"retention": {"keepLast": 1}});
    let game = server(ns, "csi", GROUPED).asleep().target(&last).create();
    let regions = || (0..10).map(|n| format!("world/region-{n}"));
    let collapse = || regions().for_each(|path| std::fs::remove_file(game.path(&path)).unwrap());
    let target_says = |good: &str, last_good: &Value| {
        ns.wait_for(&format!("the target's Good to be {good}"), || {
            let status = ns.target_status("game");
            condition(&status, "Good")["status"] == good
                && status["lastPoint"]["id"] == last_good["point"]
        })
    };
    regions().for_each(|path| game.write(&path, "built"));
    let good = game.backup("good").succeeds();
    collapse();
    let ruined = game.backup("ruined").succeeds();
    assert_eq!(manifest(&ruined)["suspect"][0]["code"], "shrunk");
    target_says("False", &good);
    only_remain(&game, 2, 4);

    let spec = json!({"point": "good", "noSafetyPoint": true});
    assert_eq!(
        game.start("Restore", "back", &spec).succeeds()["point"],
        good["point"]
    );
    assert_eq!(game.read("world/region-9").unwrap(), "built");

    let accept = format!(
        "annotate backuptarget game savepoint.dev/accept={:.12}",
        text(&ruined["point"])
    );
    ns.kubectl(&accept).ok();
    target_says("True", &ruined);

    game.start("Wipe", "wipe", &json!({"noSafetyPoint": true}))
        .succeeds();
    let wiped = game.backup("wiped").succeeds();
    assert_eq!(manifest(&wiped)["suspect"], Value::Null);
    only_remain(&game, 1, 2);
}
