//! A broken manifest or target file gets an error that names the cause, and changes nothing.

use savepoint_tests::{Sandbox, TWO_VOLUMES, id};
use serde_json::{Value, json};

use crate::common::{MIB, forge, play, volumes};

/// Offers the broken manifest both as a file and inside a snapshot.
fn assert_manifest_refused(cause: &str, damage: impl Fn(Value) -> String) {
    let sandbox = Sandbox::new("builtin");
    let point = sandbox.backup();
    let broken = damage(point["manifest"].clone());
    play(&sandbox);
    let played = volumes(&sandbox);

    sandbox.write("broken.json", &broken);
    sandbox
        .savepoint_without_target("manifest validate broken.json")
        .exits(20)
        .says(cause);
    sandbox
        .savepoint_without_target("manifest show broken.json")
        .exits(20)
        .says(cause);

    let forged = forge(&sandbox, &point, broken.as_bytes(), true);
    sandbox.restore(&forged).exits(20).says(cause);
    volumes(&sandbox).assert_eq(&played);
    // One bad snapshot hides no good one.
    assert_eq!(sandbox.points().len(), 2);
    assert_eq!(
        sandbox.savepoint("manifest show").arg(id(&point)).json(),
        point["manifest"]
    );
}

#[test]
fn a_truncated_manifest_is_refused() {
    assert_manifest_refused("truncated", |manifest| {
        manifest.to_string()[..200].to_owned()
    });
}

#[test]
fn an_oversized_manifest_is_refused() {
    assert_manifest_refused("too large", |manifest| {
        manifest.to_string() + &" ".repeat(5 * MIB)
    });
}

#[test]
fn a_manifest_that_is_nested_too_deeply_is_refused() {
    assert_manifest_refused("nest", |manifest| {
        let deep = format!(
            r#"{{"extra": {}{},"#,
            "[".repeat(100_000),
            "]".repeat(100_000)
        );
        manifest.to_string().replacen('{', &deep, 1)
    });
}

#[test]
fn a_newer_manifest_is_refused() {
    assert_manifest_refused("newer", |mut manifest| {
        manifest["schemaVersion"] = json!(2);
        manifest["volumes"] = json!("laid out in some new way");
        manifest.to_string()
    });
}

#[test]
fn a_manifest_file_validates_alone_and_against_a_target() {
    let sandbox = Sandbox::new("builtin");
    let mut manifest = sandbox.backup()["manifest"].clone();
    manifest["addedLater"] = json!({"unknown": "fields are ignored"});
    sandbox.write("manifest.json", manifest.to_string());
    sandbox.remove("repo");
    sandbox
        .savepoint_without_target("manifest validate manifest.json")
        .ok();
    sandbox.savepoint("manifest validate manifest.json").ok();
    sandbox.target("volumes: [{name: world, path: data/world, mountPath: /data}]");
    sandbox
        .savepoint("manifest validate manifest.json")
        .exits(20)
        .says("extra");
}

#[test]
fn a_mistyped_target_file_names_the_line_and_the_nearest_key() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    play(&sandbox);
    let played = volumes(&sandbox);
    sandbox.target(&TWO_VOLUMES.replace("/data}", "/data, exlcude: [later/]}"));
    for line in [
        "backup",
        "restore latest --yes --assume-stopped",
        "wipe --yes --assume-stopped",
    ] {
        let error = sandbox.savepoint(line).exits(2);
        error
            .says("target.yaml")
            .says("line 5")
            .says("exlcude")
            .says("exclude");
    }
    volumes(&sandbox).assert_eq(&played);
    sandbox.target(TWO_VOLUMES);
    assert_eq!(sandbox.points().len(), 1);
}

#[test]
fn a_target_file_that_makes_no_sense_is_a_usage_error() {
    let sandbox = Sandbox::new("builtin");
    for (rest, cause) in [
        (
            "volumes: [{name: world, path: data/world, role: requierd}]",
            "requierd",
        ),
        (
            "volumes: [{name: twin, path: data/world}, {name: twin, path: data/extra}]",
            "twin",
        ),
        ("volumes: [{name: ../up, path: data/world}]", "../up"),
        ("volumes: [{name: world, path: data/world", "line"),
        ("volumes: []", "volume"),
    ] {
        sandbox.target(rest);
        sandbox.savepoint("backup").exits(2).says(cause);
    }
    sandbox.remove("target.yaml");
    sandbox.savepoint("backup").exits(2).says("target.yaml");
    sandbox.target(TWO_VOLUMES);
    assert!(sandbox.points().is_empty());
}

#[test]
fn a_target_file_saved_on_windows_works() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!("versions: {{game: 1.20}}\n{TWO_VOLUMES}"));
    let windows = format!(
        "\u{feff}{}",
        sandbox.read("target.yaml").replace('\n', "\r\n")
    );
    sandbox.write("target.yaml", windows);
    assert_eq!(sandbox.backup()["manifest"]["versions"]["game"], "1.20");
}

#[test]
fn paths_may_start_at_the_home_folder() {
    let sandbox = Sandbox::without_repository("builtin");
    sandbox.write("home/world/level.dat", "level");
    sandbox.write("home/password", "hunter2");
    sandbox.write(
        "home/game.yaml",
        "hooks: {status: [{exec: [~/status, '~']}]}",
    );
    sandbox.write_script("home/status", r#"[ "$1" = '~' ] && echo stopped"#);
    sandbox.write(
        "home/servers/a.yaml",
        "repository: ~/repo\npasswordFile: $HOME/password\nstateDir: ${HOME}/state\nprofile: ~/game.yaml\nvolumes: [{name: world, path: ~/world}]",
    );
    let savepoint =
        |line: &str| sandbox.savepoint_without_target(&format!("-f ~/servers/a.yaml {line}"));
    assert_eq!(savepoint("backup --init").json()["consistency"], "stopped");
    savepoint("export latest ~/a.tar --lock-wait 1d --retry-for 1d").ok();
    savepoint("restore latest --to $HOME/out").ok();
    savepoint("-r local:~/other --password-file ~/password init").ok();
    savepoint("-r ~/other import ~/a.tar").ok();
    let by_variables = sandbox.savepoint_without_target("backup world=~/out/world");
    by_variables
        .env("RESTIC_REPOSITORY", "~/other")
        .env("RESTIC_PASSWORD_FILE", "~/password")
        .env("SAVEPOINT_STATE_DIR", "~/state2")
        .ok();
    for made in ["repo/config", "other/config", "state", "state2", "a.tar"] {
        assert!(sandbox.exists(format!("home/{made}")), "{made}");
    }
    savepoint("-r $BACKUPS/a init")
        .exits(2)
        .says("names a variable");
    let strays = sandbox.run("find . -name ~ -o -name $*").ok();
    assert_eq!(strays.stdout, "");
}

#[test]
fn a_repository_in_a_folder_that_is_really_named_tilde_is_not_abandoned() {
    let sandbox = Sandbox::without_repository("builtin");
    sandbox.savepoint("-r ./~/repo backup --init").ok();
    sandbox.write("target.yaml", format!("repository: ~/repo\n{TWO_VOLUMES}"));
    sandbox.savepoint("backup --init").ok().says("move it to");
    assert_eq!(sandbox.tree("~/repo/snapshots").files().len(), 2);
}
