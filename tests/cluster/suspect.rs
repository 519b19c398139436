//! A world that collapses, two servers under one name, and the webhook that hears of it.

use std::fs;
use std::path::PathBuf;

use savepoint_cluster_tests::{Case, NODE_ADDRESS, Namespace, cases, condition, text};
use savepoint_tests::Running;
use serde_json::json;

pub fn cases() -> Vec<Case> {
    cases![
        a_collapsed_world_is_reported_and_then_restored_or_accepted,
        two_servers_under_one_name_are_reported,
        hooks_surround_a_backup_and_the_webhook_hears_only_of_trouble_and_its_end,
    ]
}

/// Answers one request, and adds it to the file `$1`.
const RECEIVER: &str = r#"
while read -r line && [ ${#line} -gt 1 ]; do
  case $line in POST*) request=$line ;; content-length*) length=$(echo "$line" | tr -dc 0-9) ;; esac
done
echo "$request $(head -c "$length")" >>"$1"
printf 'HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n'
"#;

/// Returns the receiver, and the file with a line for each request.
fn webhook(ns: &Namespace, port: u16) -> (Running, PathBuf) {
    let posts = ns.folder("webhook").join("posts");
    let listen = format!("nc -ll -p {port} -e sh -c");
    let receiver = ns.cluster.command("busybox").args(listen.split(' '));
    let receiver = receiver.args([RECEIVER, "receiver"]).arg(&posts).spawn();
    (receiver, posts)
}

fn a_collapsed_world_is_reported_and_then_restored_or_accepted(ns: &Namespace) {
    let (_receiver, posts) = webhook(ns, 9101);
    let monitor = json!({"webhookEnv": "HOOK", "failureSuffix": "/fail"});
    let game = ns
        .server("game")
        .asleep()
        .target(&json!({"retention": {"keepLast": 1}, "monitor": monitor}))
        .env("HOOK", &format!("http://{NODE_ADDRESS}:9101/ping"))
        .create();
    let regions = || (0..20).map(|number| format!("world/r.{number}.mca"));
    let collapse = || regions().for_each(|file| fs::remove_file(game.path(&file)).unwrap());
    regions().for_each(|file| game.write(&file, &file.repeat(100)));
    let good = game.backup("good").succeeds();
    assert_eq!(condition(&good, "Good")["status"], "True");

    collapse();
    let ruined = game.backup("ruined").succeeds();
    let names_good =
        |said: &str| said.contains(&format!("last good point is {:.12}", text(&good["point"])));
    assert!(
        names_good(text(&condition(&ruined, "Good")["message"])),
        "{ruined}"
    );
    let status = ns.find("retention to run after it", || {
        let status = ns.target_status("game");
        (text(&status["upkeep"]["forget"]["time"]) > text(&ruined["capturedAt"])).then_some(status)
    });
    assert!(
        names_good(text(&condition(&status, "Good")["message"])),
        "{status}"
    );
    assert_eq!(
        (&status["lastPoint"]["id"], game.points()),
        (&good["point"], 2)
    );

    let restored = game
        .start("Restore", "back", &json!({"point": "good"}))
        .succeeds();
    assert_eq!(restored["point"], good["point"]);
    collapse();
    let intended = game.backup("intended").succeeds();
    ns.kubectl("annotate backup intended savepoint.dev/accept=yes")
        .ok();
    ns.wait_for("the point to be the good one", || {
        let status = ns.target_status("game");
        status["lastPoint"]["id"] == intended["point"]
            && condition(&status, "Good")["status"] == "True"
    });
    ns.kubectl("annotate backuptarget game savepoint.dev/accept=0123456789ab")
        .ok();
    ns.wait_for("an unknown point to be refused", || {
        text(&condition(&ns.target_status("game"), "Accepted")["message"]).contains("0123456789ab")
    });

    game.fault("fail:capture.live");
    game.backup("failed").fails_with("No space left");
    let posts = fs::read_to_string(posts).unwrap();
    let heard = [
        ("/ping ", "backup succeeded"),
        ("/ping/fail ", "is SUSPECT"),
        ("/ping/fail ", "is SUSPECT"),
        ("/ping/fail ", "No space left"),
    ];
    assert_eq!(posts.lines().count(), heard.len(), "{posts}");
    for (post, (path, words)) in posts.lines().zip(heard) {
        assert!(post.contains(path) && post.contains(words), "{posts}");
    }
}

fn two_servers_under_one_name_are_reported(ns: &Namespace) {
    let same = json!({"name": "survival", "repositoryClaim": "prod-repository", "retention": {"keepLast": 1}});
    let [prod, staging] =
        ["prod", "staging"].map(|name| ns.server(name).asleep().target(&same).create());
    prod.backup("first").succeeds();
    let theirs = staging.backup("copy").succeeds();
    let second = prod.backup("second").succeeds();
    let status = ns.find("retention to run after it", || {
        let status = ns.target_status("prod");
        (text(&status["upkeep"]["forget"]["time"]) > text(&second["capturedAt"])).then_some(status)
    });
    let unique = condition(&status, "NameUnique");
    assert_eq!(unique["status"], "False");
    assert!(text(&unique["message"]).contains("staging-"), "{unique}");
    assert_eq!(prod.turn_in_point(&theirs), 7);
}

fn hooks_surround_a_backup_and_the_webhook_hears_only_of_trouble_and_its_end(ns: &Namespace) {
    let (_receiver, posts) = webhook(ns, 9102);
    let log = "echo $SAVEPOINT_OUTCOME $SAVEPOINT_POINT >>/extra/log";
    let hooks = json!({
        "before": [{"exec": ["sh", "-c", "[ ! -e /extra/broken ]"]}],
        "after": [{"exec": ["sh", "-c", log]}],
    });
    let game = ns.server("game").target(&json!({"hooks": hooks})).create();
    // As people write it: kubectl makes `true` of that key.
    let url = format!("http://{NODE_ADDRESS}:9102/ping");
    let patch = format!("spec:\n  monitor: {{webhook: '{url}', on: failure}}");
    let kubectl = ns.kubectl("patch backuptarget game --type merge -p");
    kubectl.arg(patch).ok();

    let kept = game.start("Backup", "kept", &json!({"keep": true}));
    let kept = kept.succeeds();
    game.write("extra/broken", "");
    game.backup("failed").fails_with("the before hook failed");
    fs::remove_file(game.path("extra/broken")).unwrap();
    let [well, routine] = ["well", "routine"].map(|name| game.backup(name).succeeds());

    let [kept, well, routine] = [&kept, &well, &routine].map(|status| text(&status["point"]));
    assert_eq!(
        game.read("extra/log").unwrap(),
        format!("succeeded {kept}\nfailed\nsucceeded {well}\nsucceeded {routine}\n")
    );
    let posts = fs::read_to_string(posts).unwrap();
    let heard = Vec::from_iter(posts.lines());
    assert!(
        matches!(heard[..], [bad, good] if bad.contains("FAILED") && good.contains("well again")),
        "{posts}"
    );
    let listed = game.savepoint("list").json();
    let marks = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|point| point["kept"] == true);
    assert_eq!(Vec::from_iter(marks), [true, false, false]);
}
