//! What a point covers, and that it comes back.

use std::fs;
use std::os::unix::fs::MetadataExt;

use savepoint_cluster_tests::{Case, Namespace, cases, condition, manifest, text};
use savepoint_tests::{Cmd, tool};
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    cases![
        both_volumes_come_back_and_undo_brings_back_what_they_replaced,
        a_server_of_an_ordinary_user_is_backed_up_and_restored_as_that_user,
        sub_paths_and_claims_that_are_not_mounted_are_discovered,
        a_restore_that_is_refused_leaves_the_server_up,
        the_wipe_of_an_excluded_volume_is_undone_by_naming_it,
        each_job_sees_that_the_volume_has_stayed_mounted,
        one_chunk_or_one_player_goes_back_and_the_rest_stays,
        the_resources_come_back_from_the_repository_alone,
    ]
}

fn volume<'a>(status: &'a Value, name: &str) -> &'a Value {
    let mut volumes = status["volumes"].as_array().unwrap().iter();
    let found = volumes.find(|volume| volume["name"] == name);
    found.unwrap_or_else(|| panic!("no volume {name}: {status}"))
}

fn both_volumes_come_back_and_undo_brings_back_what_they_replaced(ns: &Namespace) {
    let install =
        json!({"name": "control", "role": "reconstructible", "reason": "run the installer"});
    let plan = json!({"initRepository": true, "volumes": [install]});
    let game = ns.server("game").target(&plan).create();
    game.write("world/level.txt", "first");
    game.write("extra/mod.cfg", "first");

    let status = game.backup("first").succeeds();
    assert_eq!(status["consistency"]["achieved"], "application-consistent");
    for kind in ["Complete", "Consistent", "Resumed"] {
        assert_eq!(condition(&status, kind)["status"], "True", "{kind}");
    }
    let included =
        ["world", "extra", "control"].map(|name| volume(&status, name)["included"] == true);
    assert_eq!(included, [true, true, false]);
    assert_eq!(
        status["prerequisites"],
        json!([{"volume": "control", "action": "run the installer"}])
    );
    let stored = game.savepoint("manifest show latest --json").ok();
    assert_eq!(
        text(&status["manifest"]).trim_end(),
        stored.stdout.trim_end()
    );
    let manifest = stored.json();
    let claim = ns.get("persistentvolumeclaims", "game-world");
    assert_eq!(
        volume(&manifest, "world")["claim"]["uid"],
        claim["metadata"]["uid"]
    );
    assert_eq!(volume(&manifest, "world")["mountPaths"], json!(["/world"]));
    assert_eq!(
        manifest["server"]["uid"],
        ns.get("statefulsets", "game")["metadata"]["uid"]
    );
    assert_eq!(
        manifest["versions"]["images"],
        json!(["localhost/game:test"])
    );
    let turn = game.turn_in_point(&status);
    game.wait_until_playing();
    ns.wait_for_event("Started", "holds the lease");

    game.write("world/level.txt", "second");
    game.write("extra/later.cfg", "second");
    fs::remove_file(game.path("extra/mod.cfg")).unwrap();
    let restored = game.restore("back", "first").succeeds();
    assert_eq!(restored["point"], status["point"]);
    game.wait_for_start(2);
    assert_eq!(game.events("started")[1], format!("started at turn {turn}"));
    assert_eq!(game.read("world/level.txt").unwrap(), "first");
    assert_eq!(game.read("extra/mod.cfg").unwrap(), "first");
    assert_eq!(game.read("extra/later.cfg"), None);

    game.start("Restore", "undo", &json!({"point": "undo"}))
        .succeeds();
    assert_eq!(game.read("world/level.txt").unwrap(), "second");
    assert_eq!(game.read("extra/mod.cfg"), None);
    game.on_repository(tool("restic"), "check --read-data --no-cache")
        .ok();
    game.wait_for_release();
    for kind in [
        "jobs",
        "poddisruptionbudgets",
        "serviceaccounts",
        "roles",
        "rolebindings",
        "pods",
    ] {
        let ours = format!("{kind}?labelSelector=savepoint.dev/operation");
        ns.wait_for(&format!("no {kind} to be left"), || {
            ns.list(&ours).is_empty()
        });
    }
    ns.kubectl("delete backups,restores,backuptargets --all")
        .ok();
    assert_eq!(game.points(), 3);
}

/// With the other workload kind, the other engine, and the strictest Pod Security level.
fn a_server_of_an_ordinary_user_is_backed_up_and_restored_as_that_user(ns: &Namespace) {
    let level = "pod-security.kubernetes.io/enforce=restricted";
    ns.kubectl(&format!("label namespace {} --overwrite {level}", ns.name))
        .ok();
    let user = json!({"runAsUser": 1000, "runAsGroup": 1000, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    let plan = ns
        .server("game")
        .deployment()
        .pod(&json!({"securityContext": user}));
    let mut plan = plan.target(&json!({"engine": "restic", "initRepository": true}));
    plan.workload["spec"]["template"]["spec"]["containers"][0]["securityContext"] =
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let game = plan.create();
    game.write("world/level.txt", "first");
    Cmd::new("chown")
        .args(["-R", "1000:1000"])
        .args(["world", "extra"].map(|name| game.folder(name)))
        .ok();

    let status = game.backup("first").succeeds();
    game.turn_in_point(&status);
    assert_eq!(
        game.path("repository/config").metadata().unwrap().uid(),
        1000
    );
    fs::remove_file(game.path("world/level.txt")).unwrap();
    game.restore("back", "first").succeeds();
    assert_eq!(game.read("world/level.txt").unwrap(), "first");
    assert_eq!(game.path("world/level.txt").metadata().unwrap().uid(), 1000);
    game.wait_for_start(2);
}

fn sub_paths_and_claims_that_are_not_mounted_are_discovered(ns: &Namespace) {
    let profile = "name: own\nvolumes: [{name: mods, mountPaths: [/extra], exclude: ['*.tmp']}]\n";
    let mut plan = ns
        .server("game")
        .target(&json!({"profileConfigMap": "profile"}));
    plan.workload["spec"]["template"]["spec"]["containers"][0]["volumeMounts"][0]["subPath"] =
        json!("ours");
    let [forge_volume, mut forge] = ns.volume("forge-mods", "ReadWriteOnce");
    forge["metadata"]["labels"] = json!({"app": "game"});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "profile"}, "data": {"profile.yaml": profile}});
    plan.others.extend([forge_volume, forge, map]);
    let game = plan.create();
    game.write("world/theirs.txt", "another server's");
    game.write("world/ours/level.txt", "ours");
    game.write("extra/scratch.tmp", "excluded");

    let status = game.backup("first").succeeds();
    assert_eq!(volume(&status, "world")["files"], 2);
    assert_eq!(volume(&status, "extra")["files"], 1);
    assert_eq!(volume(&status, "forge-mods")["included"], false);
    assert!(text(&volume(&status, "forge-mods")["reason"]).contains("does not mount"));
    game.wipe("wipe").succeeds();
    assert_eq!(game.read("world/ours/level.txt"), None);
    assert_eq!(game.read("world/theirs.txt").unwrap(), "another server's");
}

fn a_restore_that_is_refused_leaves_the_server_up(ns: &Namespace) {
    let game = ns
        .server("game")
        .target(&json!({"versions": {"game": "1.20"}}))
        .create();
    game.backup("first").succeeds();
    game.write("world/later.txt", "kept");
    game.retarget(&json!({"versions": {"game": "1.21"}}));

    game.restore("refused", "first").fails_with("1.21");
    assert_eq!(game.read("world/later.txt").unwrap(), "kept");
    assert_eq!(game.count("stopped"), 0);
    game.start(
        "Restore",
        "accepted",
        &json!({"backup": "first", "accept": ["version"]}),
    )
    .succeeds();
    assert_eq!(game.read("world/later.txt"), None);
}

fn the_wipe_of_an_excluded_volume_is_undone_by_naming_it(ns: &Namespace) {
    let game = ns.server("game").asleep().create();
    game.write("control/note", "mine");
    let wipe = json!({"volumes": ["control"]});
    game.start("Wipe", "wipe", &wipe).succeeds();
    assert_eq!(game.read("control/note"), None);

    let unnamed = game.start("Restore", "unnamed", &json!({"point": "undo"}));
    unnamed.fails_with("name it in `only`");
    let named = json!({"point": "undo", "only": ["control"]});
    game.start("Restore", "named", &named).succeeds();
    assert_eq!(game.read("control/note").unwrap(), "mine");
}

/// Otherwise every backup would read every file.
fn each_job_sees_that_the_volume_has_stayed_mounted(ns: &Namespace) {
    let game = ns
        .server("game")
        .target(&json!({"initRepository": true}))
        .create();
    let [first, second] = ["first", "second"].map(|name| {
        let status = game.backup(name).succeeds();
        volume(&manifest(&status), "world")["mountId"].clone()
    });
    assert!(first.is_string() && first == second, "{first}, {second}");
}

fn one_chunk_or_one_player_goes_back_and_the_rest_stays(ns: &Namespace) {
    // Two chunks in a mod's own compression, at 0,0 and 1,0, of one letter each.
    let region = |letters: [u8; 2]| {
        let mut bytes = vec![0; 4 * 4096];
        bytes[..8].copy_from_slice(&[0, 0, 2, 1, 0, 0, 3, 1]);
        for (sector, letter) in [2, 3].into_iter().zip(letters) {
            bytes[sector * 4096..][..6].copy_from_slice(&[0, 0, 0, 2, 127, letter]);
        }
        String::from_utf8(bytes).unwrap()
    };
    let profile = json!({"profile": "minecraft-java", "hooks": {"players": [], "announce": []}});
    let game = ns.server("game").target(&profile).create();
    let player = "world/playerdata/b50ad385-829d-3141-a216-7e7d7539ba7f.dat";
    for folder in ["world/region", "world/playerdata"] {
        std::fs::create_dir(game.path(folder)).unwrap();
    }
    let play = |letters, inventory| {
        game.write("world/level.dat", "level");
        game.write("world/region/r.0.0.mca", &region(letters));
        game.write(player, inventory);
    };
    play(*b"ab", "full");
    game.backup("first").succeeds();
    play(*b"xy", "empty");

    let area = json!({"backup": "first", "area": "16,0:20,5"});
    game.start("Restore", "area", &area).succeeds();
    let bytes = std::fs::read(game.path("world/region/r.0.0.mca")).unwrap();
    let letter = |slot: usize| bytes[usize::from(bytes[4 * slot + 2]) * 4096 + 5];
    assert_eq!([letter(0), letter(1)], *b"xb");
    assert_eq!(game.read(player).unwrap(), "empty");

    let notch = json!({"backup": "first", "player": "Notch"});
    game.start("Restore", "player", &notch).succeeds();
    assert_eq!(game.read(player).unwrap(), "full");
}

fn the_resources_come_back_from_the_repository_alone(ns: &Namespace) {
    let plan = json!({
        "initRepository": true,
        "schedule": {"cron": "0 0 29 2 *"},
        "retention": {"keepLast": 1},
        "hooks": {"after": [{"exec": ["true", "--token", "canary"]}]},
    });
    let game = ns.server("game").target(&plan).create();
    game.write("world/level.txt", "first");
    let point = game.backup("first").succeeds()["point"].take();
    let stored = game.on_repository(tool("restic"), "dump --no-cache latest /target.json");
    assert!(!stored.ok().says("workloadRef").stdout.contains("canary"));
    ns.kubectl("delete backups,backuptargets --all").ok();
    game.write("world/level.txt", "a new world");

    let home = ns.folder("home");
    let recover = |flags: &str| {
        let setup = game.savepoint(&format!("setup --yes --no-service {flags} --from"));
        let setup = setup.arg(game.folder("repository")).current_dir(&home);
        let setup = setup.env("XDG_CONFIG_HOME", home.join("config"));
        setup.env("SAVEPOINT_STATE_DIR", home.join("state")).json()["servers"][0].take()
    };
    let server = recover("");
    assert!(server["prerequisites"].to_string().contains("StatefulSet"));
    ns.kubectl("apply -f").arg(text(&server["resources"])).ok();
    let restore = ns.operation("Restore", &format!("recover-{:.12}", text(&point)));
    restore.succeeds();
    assert_eq!(game.read("world/level.txt").unwrap(), "first");
    let spec = ns.get("backuptargets", "game")["spec"].take();
    assert!(spec["schedule"]["suspend"] == true && spec["retention"].is_null());

    let on_a_host = recover("--into srv");
    let world = volume(&on_a_host, "world");
    let level = fs::read_to_string(format!("{}/level.txt", text(&world["path"])));
    assert_eq!(level.unwrap(), "first");
}
