//! What a backup covers, and when it refuses to make a point.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use savepoint_tests::{Mount, Sandbox, TWO_VOLUMES, have_root, id, with_both_engines};
use serde_json::json;

use crate::common::{play, volume, volumes, volumes_in};

with_both_engines!(
    bytes_added_counts_what_either_engine_wrote,
    required_volumes_come_back_and_a_missing_install_blocks_nothing,
    an_unreadable_root_folder_or_file_fails_the_backup_by_name,
    a_file_that_vanishes_after_the_scan_does_not_fail_the_backup,
    temporary_files_that_come_and_go_do_not_fail_the_backup,
    a_missing_root_fails_unless_that_is_intended,
    a_newly_empty_root_fails_unless_that_is_intended,
    a_root_given_as_a_symlink_is_followed,
    a_closed_lost_and_found_breaks_nothing_for_an_ordinary_user,
    a_backup_changes_nothing_in_the_source,
    later_edits_to_target_and_profile_change_neither_manifest_nor_destination,
    an_undeclared_mount_fails_the_backup_unless_it_is_excluded,
);

fn required_volumes_come_back_and_a_missing_install_blocks_nothing(engine: &str) {
    let sandbox = Sandbox::new(engine);
    sandbox.target(&format!(
        "{TWO_VOLUMES}  - {{name: install, path: install, role: reconstructible, reason: SteamCMD app 294420}}"
    ));
    sandbox.write("install/server.bin", "can be downloaded again");
    let saved = volumes(&sandbox);

    let point = sandbox.backup();
    volumes_in(&sandbox, &point).assert_eq(&saved);
    assert_eq!(volume(&point, "world")["files"], 2);
    assert_eq!(volume(&point, "extra")["bytes"], "difficulty=easy".len());
    assert_eq!(volume(&point, "install")["included"], false);
    let prerequisites = json!([{"volume": "install", "action": "SteamCMD app 294420"}]);
    assert_eq!(point["manifest"]["prerequisites"], prerequisites);
    sandbox
        .savepoint("manifest show latest")
        .ok()
        .says("SteamCMD app 294420");

    sandbox.remove("install");
    play(&sandbox);
    sandbox.restore("latest").ok();
    volumes(&sandbox).assert_eq(&saved);
    sandbox.backup();
    sandbox.target(TWO_VOLUMES);
    sandbox.restore(id(&point)).ok();
}

fn an_unreadable_root_folder_or_file_fails_the_backup_by_name(engine: &str) {
    let mut sandbox = Sandbox::new(engine);
    sandbox.drop_privileges();
    for path in [
        "data/extra",
        "data/world/players",
        "data/world/players/alex.dat",
    ] {
        sandbox.chmod(path, 0);
        sandbox
            .savepoint("backup")
            .run()
            .exits_with_one_of(&[1, 20])
            .says(path);
        assert_eq!(
            sandbox.restic("snapshots --no-lock").json(),
            json!([]),
            "{path}"
        );
        sandbox.chmod(path, 0o755);
    }
    sandbox.backup();
}

fn a_file_that_vanishes_after_the_scan_does_not_fail_the_backup(engine: &str) {
    let sandbox = Sandbox::new(engine);
    sandbox.write("data/world/level.dat_new", "half written");
    sandbox.write("data/world/scratch/part", "half written");
    let backup = sandbox
        .savepoint("backup --json")
        .frozen_at("capture.scanned");
    sandbox.remove("data/world/level.dat_new");
    sandbox.remove("data/world/scratch");
    let point = backup.resume().exits(0).json();
    assert_eq!(
        volumes_in(&sandbox, &point).files(),
        volumes(&sandbox).files()
    );
}

fn temporary_files_that_come_and_go_do_not_fail_the_backup(engine: &str) {
    let sandbox = Sandbox::new(engine);
    let done = AtomicBool::new(false);
    let backups = std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0_u64..).take_while(|_| !done.load(SeqCst)) {
                sandbox.write(format!("data/world/{round}.tmp"), "brief");
                if round >= 20 {
                    sandbox.remove(format!("data/world/{}.tmp", round - 20));
                }
            }
        });
        let backups = [(); 3].map(|()| sandbox.savepoint("backup --json").run());
        done.store(true, SeqCst);
        backups
    });
    for backup in backups {
        let files = volumes_in(&sandbox, &backup.exits(0).json()).files();
        assert!(files.contains(&"world/level.dat".to_owned()), "{files:?}");
    }
}

fn a_missing_root_fails_unless_that_is_intended(engine: &str) {
    let sandbox = Sandbox::new(engine);
    sandbox.remove("data/extra");
    let refusal = sandbox
        .savepoint("backup")
        .run()
        .exits_with_one_of(&[1, 20]);
    refusal.says("data/extra").says("--allow-empty");
    assert!(sandbox.points().is_empty());

    let point = sandbox.savepoint("backup --allow-empty").json();
    assert_eq!(
        volumes_in(&sandbox, &point).files(),
        volumes(&sandbox).files()
    );
    assert!(!sandbox.exists("data/extra"));
}

fn a_newly_empty_root_fails_unless_that_is_intended(engine: &str) {
    let sandbox = Sandbox::new(engine);
    sandbox.backup();
    sandbox.remove("data/extra/mod.cfg");
    sandbox.mkdir("data/extra/lost+found");
    let refusal = sandbox
        .savepoint("backup")
        .run()
        .exits_with_one_of(&[1, 20]);
    refusal.says("extra").says("--allow-empty");
    assert_eq!(sandbox.points().len(), 1);

    sandbox.target(&TWO_VOLUMES.replace("data/extra", "data/extra, allowEmpty: true"));
    assert_eq!(volume(&sandbox.backup(), "extra")["files"], 0);
    // It was empty in the last point too, so there is nothing new to confirm.
    sandbox.target(TWO_VOLUMES);
    sandbox.backup();
}

fn a_root_given_as_a_symlink_is_followed(engine: &str) {
    let sandbox = Sandbox::new(engine);
    sandbox.run("ln -s data/world current").ok();
    sandbox.target(&TWO_VOLUMES.replace("data/world", "current"));
    let saved = volumes(&sandbox);
    volumes_in(&sandbox, &sandbox.backup()).assert_eq(&saved);

    play(&sandbox);
    sandbox.restore("latest").ok();
    volumes(&sandbox).assert_eq(&saved);
    assert!(sandbox.path("current").is_symlink());
}

fn a_closed_lost_and_found_breaks_nothing_for_an_ordinary_user(engine: &str) {
    if !have_root("make a folder that belongs to root") {
        return;
    }
    let mut sandbox = Sandbox::new(engine);
    sandbox.drop_privileges();
    sandbox.write("data/world/lost+found/#12", "found by fsck");
    sandbox.chmod("data/world/lost+found", 0o700);
    let saved = volumes(&sandbox);

    let point = sandbox.backup();
    volumes_in(&sandbox, &point).assert_eq(&saved.clone().without("world/lost+found"));
    sandbox.savepoint("wipe --yes --assume-stopped").ok();
    sandbox.restore("latest").ok();
    volumes(&sandbox).assert_eq(&saved);
}

fn a_backup_changes_nothing_in_the_source(engine: &str) {
    let sandbox = Sandbox::new(engine);
    let before = volumes(&sandbox);
    sandbox
        .run("touch -a -d 2001-01-01 data/world/level.dat")
        .ok();
    let stamps = || {
        let changes = sandbox.run("find data -printf %p:%i:%C@,").ok().stdout;
        (
            changes,
            sandbox.run("stat -c %x data/world/level.dat").ok().stdout,
        )
    };
    let stamps_before = stamps();

    sandbox.backup();
    assert_eq!(stamps(), stamps_before);
    volumes(&sandbox).assert_eq(&before);
}

fn later_edits_to_target_and_profile_change_neither_manifest_nor_destination(engine: &str) {
    let sandbox = Sandbox::new(engine);
    sandbox.write(
        "game.yaml",
        "volumes:\n  - {name: world, exclude: [cache/]}\n",
    );
    sandbox.target(&format!("profile: ./game.yaml\n{TWO_VOLUMES}"));
    sandbox.write("data/world/cache/tiles", "not in the point");
    let saved = volumes(&sandbox);
    let point = sandbox.backup();
    assert_eq!(volume(&point, "world")["exclude"], json!(["cache/"]));
    let manifest = sandbox.savepoint("manifest show latest --json").ok().stdout;

    sandbox.write(
        "game.yaml",
        "volumes:\n  - {name: world, exclude: [players/]}\n",
    );
    sandbox.write("added/file", "a volume that the point never knew");
    sandbox.target(
        "profile: ./game.yaml
volumes:
  - {name: added, path: added}
  - {name: extra, path: data/extra, role: excluded, reason: no longer wanted}
  - {name: world, path: data/world, mountPath: /data}",
    );
    play(&sandbox);
    assert_eq!(
        sandbox.savepoint("manifest show latest --json").ok().stdout,
        manifest
    );
    sandbox.restore("latest").ok();
    volumes(&sandbox).assert_eq(&saved);
    assert_eq!(sandbox.tree("added").files(), ["file"]);
}

fn an_undeclared_mount_fails_the_backup_unless_it_is_excluded(engine: &str) {
    let sandbox = Sandbox::new(engine);
    let Some(_mount) = Mount::tmpfs(&sandbox.path("data/world/nas"), "1m") else {
        return;
    };
    sandbox.write("data/world/nas/film", "someone else's");
    sandbox
        .savepoint("backup")
        .run()
        .exits_with_one_of(&[1, 20])
        .says("nas");
    assert!(sandbox.points().is_empty());

    sandbox.target(&TWO_VOLUMES.replace("/data}", "/data, exclude: [/nas]}"));
    let saved = volumes(&sandbox);
    volumes_in(&sandbox, &sandbox.backup()).assert_eq(&saved.clone().without("world/nas"));
    play(&sandbox);
    sandbox.restore("latest").ok();
    volumes(&sandbox).assert_eq(&saved);
}

fn bytes_added_counts_what_either_engine_wrote(engine: &str) {
    let sandbox = Sandbox::new(engine);
    sandbox.write("data/world/region", savepoint_tests::noise(1, 1 << 20));
    let added = || sandbox.backup()["bytesAdded"].as_u64().unwrap();
    assert!((1 << 20..9 << 17).contains(&added()));
    assert!(added() < 1 << 17);
}

#[test]
fn an_install_whose_included_files_are_gone_is_warned_of() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!(
        "{TWO_VOLUMES}  - {{name: install, path: data/install, role: reconstructible, include: [/Mods/]}}"
    ));
    sandbox.write("data/install/Mods/mod", "a mod");
    sandbox.backup();
    sandbox.remove("data/install/Mods");
    sandbox
        .savepoint("backup")
        .ok()
        .says("check that it is mounted");
}

#[test]
fn an_include_that_takes_in_nothing_is_named_by_backup_and_doctor() {
    let sandbox = Sandbox::new("builtin");
    let include = r#"[/Mods/, /server.cfg, "*.cfg", /maps/, /saves/, "!/old.cfg"]"#;
    sandbox.target(&format!(
        "{TWO_VOLUMES}  - {{name: install, path: install, role: reconstructible, include: {include}}}
  - {{name: saves, path: install/saves}}"
    ));
    for path in ["server.cfg", "mods/home-made.dll", "saves/one"] {
        sandbox.write(format!("install/{path}"), "text");
    }
    sandbox.run("ln -s mods install/maps").ok();
    for command in ["doctor", "backup"] {
        let outcome = sandbox.savepoint(command).ok();
        outcome.says(r#"nothing for ["/Mods/", "/maps/"]"#);
    }
}

#[test]
fn what_a_built_in_profile_includes_need_not_be_there() {
    let sandbox = Sandbox::new("builtin");
    sandbox.write("install/serverconfig.xml", "no mods");
    sandbox.target(
        "profile: 7-days-to-die
volumes:
  - {name: world, path: data/world}
  - {name: install, path: install, include: [/admins.txt]}",
    );
    let outcome = sandbox.savepoint("backup").ok();
    outcome.says(r#"nothing for ["/admins.txt"]"#);
}
