//! A restore makes the volumes equal to the point, within what the point covered.

use savepoint_tests::{Sandbox, TWO_VOLUMES, id, noise, snapshot, with_both_engines};
use serde_json::json;

use crate::common::{MIB, corrupt_largest_pack, play, volume, volumes, volumes_in};

with_both_engines!(
    later_files_go_excluded_ones_stay_and_undo_brings_all_back,
    a_nested_volume_is_captured_once_and_restored_once,
    include_brings_back_part_of_an_install_and_leaves_the_rest,
);

fn later_files_go_excluded_ones_stay_and_undo_brings_all_back(engine: &str) {
    let sandbox = Sandbox::new(engine);
    sandbox.target(&TWO_VOLUMES.replace("/data}", "/data, exclude: [cache/, '*.log']}"));
    sandbox.write("data/world/cache/old", "old tile");
    let saved = volumes(&sandbox).without("world/cache");
    volumes_in(&sandbox, &sandbox.backup()).assert_eq(&saved);

    play(&sandbox);
    sandbox.remove("data/world/cache/old");
    sandbox.write("data/world/cache/new", "new tile");
    sandbox.write("data/world/players/chat.log", "hello");
    let played = volumes(&sandbox);
    let cache = sandbox.tree("data/world/cache");

    let report = sandbox.restore("latest").json();
    volumes(&sandbox)
        .without("world/cache")
        .without("world/players/chat.log")
        .assert_eq(&saved);
    sandbox.tree("data/world/cache").assert_eq(&cache);
    assert_eq!(sandbox.read("data/world/players/chat.log"), "hello");
    let safety = sandbox.points().pop().unwrap();
    assert_eq!(safety["manifest"]["kind"], "safety");
    assert_eq!(report["safetyPoint"], safety["id"]);

    sandbox.restore("undo").ok();
    volumes(&sandbox).assert_eq(&played);
    sandbox.check_repository();
}

fn a_nested_volume_is_captured_once_and_restored_once(engine: &str) {
    let sandbox = Sandbox::new(engine);
    sandbox.target(&format!(
        "{TWO_VOLUMES}  - {{name: players, path: data/world/players}}"
    ));
    let saved = volumes(&sandbox);
    let point = sandbox.backup();
    let files = volumes_in(&sandbox, &point).files();
    assert_eq!(
        files,
        ["extra/mod.cfg", "players/alex.dat", "world/level.dat"]
    );
    assert_eq!(
        volume(&point, "world")["boundaries"]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    play(&sandbox);
    let report = sandbox.restore("latest").json();
    volumes(&sandbox).assert_eq(&saved);
    for changed in report["volumes"].as_array().unwrap() {
        assert_eq!(changed["write"], 1, "{changed}");
    }

    sandbox.remove("data/world/players");
    sandbox.restore("latest").ok();
    volumes(&sandbox).assert_eq(&saved);
}

fn include_brings_back_part_of_an_install_and_leaves_the_rest(engine: &str) {
    let sandbox = Sandbox::new(engine);
    sandbox.target(&format!(
        "{TWO_VOLUMES}  - name: install
    path: install
    role: reconstructible
    reason: SteamCMD app 294420
    include: [/serverconfig.xml, /Mods/, /Data/Config/*.xml]"
    ));
    let wanted = [
        "Data/Config/loot.xml",
        "Mods/zombies/mod.dll",
        "serverconfig.xml",
    ];
    let others = [
        "Data/Config/atlas.png",
        "Engine/serverconfig.xml",
        "server.bin",
    ];
    let write_all = |content| {
        for name in wanted.iter().chain(&others) {
            sandbox.write(format!("install/{name}"), content);
        }
    };
    write_all("old");
    let captured = sandbox
        .extract_with_restic(&sandbox.backup())
        .join("install");
    assert_eq!(sandbox.tree(captured).files(), wanted);

    write_all("new");
    sandbox.write("install/Mods/later/mod.dll", "new");
    sandbox.write("install/patch.bin", "new");
    sandbox.restore("latest").ok();
    let read = |name| sandbox.read(&format!("install/{name}"));
    assert_eq!(wanted.map(read), ["old"; 3]);
    assert_eq!(others.map(read), ["new"; 3]);
    assert!(sandbox.exists("install/patch.bin") && !sandbox.exists("install/Mods/later"));
}

#[test]
fn latest_stays_within_one_server() {
    let sandbox = Sandbox::new("builtin");
    let saved = volumes(&sandbox);
    let ours = sandbox.backup();
    play(&sandbox);
    sandbox.target_of("creative", TWO_VOLUMES);
    let theirs = sandbox.backup();

    sandbox.target(TWO_VOLUMES);
    assert_eq!(sandbox.restore("latest").json()["point"], ours["id"]);
    volumes(&sandbox).assert_eq(&saved);

    let show = |line: &str| {
        sandbox.savepoint_without_target(&format!("-r repo {line} manifest show latest"))
    };
    assert_eq!(show("--server creative").json(), theirs["manifest"]);
    show("")
        .run()
        .exits_with_one_of(&[2, 20])
        .says("creative")
        .says("survival")
        .says("--server");
}

#[test]
fn one_players_file_comes_back_alone_and_needs_no_other_data() {
    let sandbox = Sandbox::new("builtin");
    sandbox.write("data/world/players/sam.dat", "sam has a boat");
    sandbox.backup();
    // The region gets a pack of its own, which this restore must do without.
    sandbox.write("data/world/region.mca", noise(1, MIB));
    sandbox.backup();
    corrupt_largest_pack(&sandbox);

    play(&sandbox);
    sandbox.write("data/world/region.mca", "built on since");
    sandbox.write("data/world/players/sam.dat", "sam has a castle");
    let played = volumes(&sandbox);
    sandbox.restore("latest").exits(20);

    let report = sandbox
        .restore("latest --only world/players/alex.dat")
        .json();
    assert_eq!(
        sandbox.read("data/world/players/alex.dat"),
        "alex has 3 diamonds"
    );
    let rest = volumes(&sandbox).without("world/players/alex.dat");
    rest.without_folder_times()
        .assert_eq(&played.without_folder_times());
    let changed = report["volumes"].as_array().unwrap().iter();
    assert_eq!(
        changed
            .map(|volume| volume["bytes"].as_u64().unwrap())
            .sum::<u64>(),
        19
    );
}

#[test]
fn a_path_that_is_excluded_only_today_is_in_the_safety_point() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    sandbox.target(
        "volumes:
  - {name: world, path: data/world, mountPath: /data, exclude: [players/]}
  - {name: extra, path: data/extra, role: excluded, reason: no longer wanted}",
    );
    sandbox.write("data/world/players/alex.dat", "alex has 64 diamonds");
    sandbox.write("data/world/players/sam.dat", "sam joined later");
    sandbox.write("data/extra/mod.cfg", "difficulty=hard");
    let played = volumes(&sandbox);

    sandbox.restore("latest").ok();
    assert_eq!(
        sandbox.read("data/world/players/alex.dat"),
        "alex has 3 diamonds"
    );
    volumes_in(&sandbox, &sandbox.points()[1]).assert_eq(&played);
    sandbox.restore("undo").ok();
    volumes(&sandbox).assert_eq(&played);
}

#[test]
fn restoring_latest_twice_gives_the_same_state_twice() {
    let sandbox = Sandbox::new("builtin");
    let saved = volumes(&sandbox);
    let point = sandbox.backup();
    play(&sandbox);
    for _ in 0..2 {
        assert_eq!(sandbox.restore("latest").json()["point"], point["id"]);
        volumes(&sandbox).assert_eq(&saved);
    }
}

#[test]
fn a_point_is_found_by_a_prefix_of_either_id() {
    let sandbox = Sandbox::new("builtin");
    let point = sandbox.backup();
    play(&sandbox);
    sandbox.backup();
    for name in [&id(&point)[..8], &snapshot(&point)[..8]] {
        assert_eq!(
            sandbox.restore(&format!("{name} --dry-run")).json()["point"],
            point["id"]
        );
    }
}

#[test]
fn a_dry_run_changes_nothing_and_reports_what_the_real_run_does() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    play(&sandbox);
    let (played, repository) = (volumes(&sandbox), sandbox.tree("repo").files());

    sandbox
        .savepoint("restore latest --dry-run --assume-stopped")
        .ok()
        .says("remove world/later");
    let plan = sandbox
        .savepoint("restore latest --dry-run --assume-stopped")
        .json();
    assert_eq!(
        (&plan["dryRun"], &plan["safetyPoint"]),
        (&json!(true), &json!(null))
    );
    volumes(&sandbox).assert_eq(&played);
    assert_eq!(sandbox.tree("repo").files(), repository);
    assert_eq!(sandbox.restore("latest").json()["volumes"], plan["volumes"]);
}

#[test]
fn no_safety_point_restores_without_writing_one() {
    let sandbox = Sandbox::new("builtin");
    let saved = volumes(&sandbox);
    sandbox.backup();
    play(&sandbox);
    assert_eq!(
        sandbox.restore("latest --no-safety-point").json()["safetyPoint"],
        json!(null)
    );
    volumes(&sandbox).assert_eq(&saved);
    assert_eq!(sandbox.points().len(), 1);
}

#[test]
fn one_mistyped_only_among_several_is_refused() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    sandbox
        .restore("latest --only world/level.dat --only world/player/alex.dat")
        .exits(20)
        .says("world/player/alex.dat matches nothing");
}

#[test]
fn a_root_that_was_missing_at_the_backup_keeps_its_mode() {
    let sandbox = Sandbox::new("builtin");
    sandbox.remove("data/extra");
    sandbox.savepoint("backup --allow-empty").ok();
    sandbox.mkdir("data/extra");
    sandbox.chmod("data/extra", 0o770);
    let before = sandbox.tree("data/extra");
    sandbox.restore("latest").ok();
    sandbox.tree("data/extra").assert_eq(&before);
}

#[test]
fn a_restore_warns_when_it_changes_what_is_excluded_today() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    let warnings = |globs: &str| {
        sandbox.target(&TWO_VOLUMES.replace("/data}", &format!("/data, {globs}}}")));
        sandbox.restore("latest --dry-run").json()["warnings"].to_string()
    };
    sandbox.write("data/world/level.dat", "level 2");
    assert_eq!(warnings("exclude: [/players/]"), "[]");

    sandbox.write("data/world/players/steve.dat", "joined later");
    sandbox.remove("data/world/players/alex.dat");
    for globs in ["exclude: [/players/]", "include: [/level.dat]"] {
        let found = warnings(globs);
        let words = ["excluded-today", "2 files", "world/players/alex.dat"];
        assert!(words.iter().all(|it| found.contains(it)), "{found}");
    }
}

#[test]
fn a_cancel_while_a_point_is_loaded_is_not_taken_for_damage() {
    let (sandbox, control) = (
        Sandbox::new("builtin"),
        savepoint_engine::Control::default(),
    );
    sandbox.backup();
    let loaded = savepoint_host::HostTarget::load(&sandbox.settings()).unwrap();
    let session = loaded.session(&control).unwrap();
    let point = savepoint_engine::points::find(&session, "latest", None).unwrap();
    control.cancel();
    let code = point.load(&session).err().map(|error| error.code);
    assert_eq!(code, Some(savepoint_engine::error::Code::Interrupted));
}
