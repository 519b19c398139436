//! A repository on a real S3 server with Object Lock, looked after by Jobs.

use savepoint_cluster_tests::{Case, Namespace, cases, text};
use savepoint_tests::tool;
use serde_json::json;

pub fn cases() -> Vec<Case> {
    cases![a_scheduled_backup_goes_to_s3_is_looked_after_without_a_pause_and_restores]
}

/// The node's own address, inside the cluster's private network namespace.
const S3: &str = "10.244.0.1:9000";

fn a_scheduled_backup_goes_to_s3_is_looked_after_without_a_pause_and_restores(ns: &Namespace) {
    let data = ns.cluster.folder().join("s3");
    std::fs::create_dir_all(&data).unwrap();
    let minio = ns
        .cluster
        .command(tool("minio"))
        .args(["server", "--quiet", "--address", S3])
        .arg(&data);
    let _minio = minio
        .env("HOME", &data)
        .env("MINIO_UPDATE", "off")
        .env("MINIO_ROOT_USER", "tester")
        .env("MINIO_ROOT_PASSWORD", "tester-secret")
        .spawn();
    let s3 = |arguments: &str, path: &str| {
        let signed = "-sf --aws-sigv4 aws:amz:us-east-1:s3 -u tester:tester-secret -H x-amz-content-sha256:UNSIGNED-PAYLOAD";
        let words = signed.split(' ').chain(arguments.split(' '));
        let curl = ns.cluster.command("curl").args(words);
        curl.arg(format!("http://{S3}/games{path}"))
    };
    let lock_for = |days: u8| {
        let rule = format!(
            "-X PUT -d <ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule><DefaultRetention><Mode>COMPLIANCE</Mode><Days>{days}</Days></DefaultRetention></Rule></ObjectLockConfiguration>"
        );
        s3(&rule, "?object-lock=").ok()
    };
    ns.wait_for("the bucket", || {
        let create = s3("-X PUT -H x-amz-bucket-object-lock-enabled:true", "");
        create.run().status.success()
    });
    lock_for(1);
    let rarely = json!({"cron": "0 0 29 2 *"});
    let spec = json!({"repositoryClaim": null, "initRepository": true, "repository": format!("s3:http://{S3}/games/one"), "schedule": rarely, "retention": {"keepLast": 1, "prune": rarely}, "verification": {"schedule": rarely}, "copies": [{"name": "far", "repositorySecret": "far"}]});
    let far = json!({"RESTIC_REPOSITORY": format!("s3:http://{S3}/games/far"), "RESTIC_PASSWORD": "another", "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "tester-secret"});
    ns.create(&json!([{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "far"}, "stringData": far}]));
    let server = ns
        .server("game")
        .target(&spec)
        .env("AWS_ACCESS_KEY_ID", "tester")
        .env("AWS_SECRET_ACCESS_KEY", "tester-secret")
        .create();
    let status = || ns.target_status("game");
    let set_status = |status| {
        ns.patch(
            "backuptarget/game --subresource status",
            &json!({"status": status}),
        )
        .ok()
    };
    let first = server.backup("first").succeeds();
    ns.wait_for("the first forget", || {
        status()["upkeep"]["forget"]["succeeded"] == true
    });

    let before_the_second = status()["upkeep"]["forget"]["time"].take();
    server.write("extra/note", "scheduled");
    set_status(json!({"lastScheduled": "2001-01-01T00:00:00Z"}));
    ns.wait_for("the old point to be forgotten", || {
        status()["upkeep"]["forget"]["message"] == "1 point kept, 1 forgotten"
    });
    assert_ne!(text(&status()["lastPoint"]["id"]), text(&first["point"]));
    server.wait_for_release();

    let lease = || ns.get("serverleases", &server.lease_name())["spec"]["generation"].take();
    let (pauses, generation) = (server.count("rcon save-off"), lease());
    let long_ago = json!({"time": "2001-01-01T00:00:00Z", "succeeded": false, "message": ""});
    let config_lock = || s3("-X GET", "/one/config?retention=").ok().stdout;
    let locked_for_a_day = config_lock();
    lock_for(9);
    set_status(json!({"upkeep": {"prune": long_ago, "verify": long_ago}}));
    ns.wait_for("a verification", || status()["lastVerified"].is_string());
    assert_eq!(
        status()["upkeep"]["prune"]["succeeded"],
        true,
        "{}",
        status()
    );
    assert_eq!(
        (pauses, server.count("rcon save-off"), lease()),
        (2, 2, generation)
    );

    assert!(config_lock() > locked_for_a_day);

    server.write("extra/note", "later");
    server
        .start("Restore", "back", &json!({"point": "latest"}))
        .succeeds();
    assert_eq!(server.read("extra/note").as_deref(), Some("scheduled"));

    // The first point is forgotten and pruned, and is still in the bucket's past.
    let past = json!({"point": first["point"], "asOf": before_the_second, "noSafetyPoint": true});
    server.start("Restore", "past", &past).succeeds();
    assert_ne!(server.read("extra/note").as_deref(), Some("scheduled"));

    let verified = status()["lastVerified"].take();
    let wrong = json!({"stringData": {"RESTIC_PASSWORD": "wrong"}});
    ns.patch("secret/game", &wrong).ok();
    // Once the status is put back, the last Job would seem to have reported nothing.
    ns.kubectl("delete jobs --all").ok();
    set_status(json!({"upkeep": {"verify": long_ago}}));
    ns.wait_for("a verification to fail", || {
        text(&status()["upkeep"]["verify"]["message"]).contains("password")
    });
    assert_eq!(status()["upkeep"]["verify"]["succeeded"], false);
    assert_eq!(status()["lastVerified"], verified);

    // The copy has heard of no deletion, and needs nothing of the repository.
    assert_eq!(
        status()["copies"][0]["newest"],
        status()["lastPoint"]["time"]
    );
    ns.kubectl("delete secret/game").ok();
    let from_copy = json!({"copy": "far", "point": first["point"]});
    server.start("Restore", "from-copy", &from_copy).succeeds();
    assert_eq!(server.read("extra/note"), None);
}
