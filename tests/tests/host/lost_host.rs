//! `savepoint setup --from`: servers come back from the repository alone.

use savepoint_tests::{
    Cmd, PASSWORD, Sandbox, TARGETS, TWO_VOLUMES, binary, have_root, id, project_root, share_steps,
    snapshot,
};
use serde_json::{Value, json};

use crate::common::{play, volumes};
use crate::setup::warnings;
use crate::setup_questions::converse_with;

const UPKEEP: &str = "schedule: {cron: '0 * * * *'}\nretention: {keepLast: 1}\n";
const HOOKS: &str = "hooks: {before: [{exec: [touch, ran]}]}\n";

/// Takes all but the repository.
pub fn lose_the_host(sandbox: &Sandbox) {
    for path in ["data", "state", "home", "target.yaml"] {
        if sandbox.exists(path) {
            sandbox.remove(path);
        }
    }
}

pub fn recover(sandbox: &Sandbox, line: &str) -> Cmd {
    let command = sandbox.plain(&format!("setup --from repo --no-service {line}"));
    command.env("RESTIC_PASSWORD", PASSWORD)
}

pub fn has_a_target(sandbox: &Sandbox) -> bool {
    sandbox.exists(format!("{TARGETS}/survival.yaml"))
}

fn needs(server: &Value) -> String {
    server["prerequisites"].to_string()
}

#[test]
fn the_last_good_point_comes_back_and_its_history_goes_on() {
    if !have_root("take another host name") {
        return;
    }
    let sandbox = Sandbox::new("builtin");
    sandbox.write(
        "game.yaml",
        "volumes: [{name: world, essential: [level.dat]}]",
    );
    sandbox.target(&format!("profile: ./game.yaml\n{TWO_VOLUMES}{UPKEEP}"));
    let on_the_old_host = || {
        let script = "echo old >/proc/sys/kernel/hostname && exec \"$0\" -f target.yaml backup";
        let shell = sandbox.run("unshare --uts sh -c").arg(script);
        shell.arg(binary("savepoint")).ok()
    };
    on_the_old_host();
    let (saved, good) = (volumes(&sandbox), sandbox.points().remove(0));
    sandbox.write("data/world/level.dat", "");
    on_the_old_host().says("suspect");
    lose_the_host(&sandbox);
    sandbox.remove("game.yaml");

    let shown = recover(&sandbox, "--dry-run").ok().says(&id(&good)[..12]);
    shown
        .says("data/world (will be created)")
        .says("newer point");
    assert!(!sandbox.exists("data") && !sandbox.exists("home"));
    recover(&sandbox, "").exits(2).says("--yes");
    let report = recover(&sandbox, "--yes").json();
    assert_eq!(report["servers"][0]["restored"], true, "{report}");
    volumes(&sandbox).assert_eq(&saved);

    let next = sandbox.plain("backup --json").ok();
    assert!(!next.stderr.contains("another server"), "{next}");
    let next = next.json();
    assert_eq!(next["suspect"], Value::Null);
    assert_eq!(
        next["manifest"]["fingerprint"],
        good["manifest"]["fingerprint"]
    );
    sandbox.plain("forget").ok();
    sandbox.plain("manifest show").arg(id(&good)).ok();
    // The profile's rule came back too.
    sandbox.write("data/world/level.dat", "");
    sandbox.plain("backup").ok().says("level.dat");

    recover(&sandbox, "--yes").ok().says("left as it is");
    assert_eq!(sandbox.read("data/world/level.dat"), "");
    sandbox.check_repository();
}

#[test]
fn the_target_survives_marks_and_stock_restic_and_holds_no_secret() {
    let sandbox = Sandbox::new("restic");
    sandbox.write("secrets", "AWS_SECRET_ACCESS_KEY=canary\n");
    sandbox.write("rcon-password", "canary");
    let defaults = "environmentFile: secrets\nmonitor: {webhookEnv: URL, failureSuffix: '?canary'}";
    sandbox.write("savepoint-defaults.yaml", defaults);
    sandbox.target(&format!(
        "{TWO_VOLUMES}  - {{name: install, path: data/install, role: reconstructible, reason: run steamcmd}}
rcon: {{address: 'localhost:1', passwordFile: rcon-password}}
hooks: {{after: [{{exec: ['true', --password, canary]}}]}}\n"
    ));
    let backup = sandbox.savepoint("backup --assume-stopped");
    backup.env("OTHER", "canary").ok();
    sandbox.savepoint("keep latest").ok();
    sandbox.restic("tag --add offsite").ok();
    sandbox.run("mv repo first").ok();
    sandbox.savepoint("init").ok();
    let copy = sandbox.restic("copy --from-repo first");
    copy.env("RESTIC_FROM_PASSWORD", PASSWORD).ok();

    let point = sandbox.points().remove(0);
    let stored = sandbox.restic(&format!("dump {} /target.json", snapshot(&point)));
    let stored = stored.ok().says("<withheld>").stdout;
    assert!(
        !stored.contains("canary") && !stored.contains(PASSWORD),
        "{stored}"
    );
    let saved = volumes(&sandbox);
    lose_the_host(&sandbox);
    let report = recover(&sandbox, "--yes --enable-hooks").json();
    volumes(&sandbox).assert_eq(&saved);
    for need in ["run steamcmd", "the file rcon-password", "the variable URL"] {
        assert!(needs(&report["servers"][0]).contains(need), "{report}");
    }
    let written = sandbox.read(&format!("{TARGETS}/survival.yaml"));
    assert!(written.contains("  after: []\n"), "{written}");
    assert!(!written.contains("skipQuiesce"), "a flag of one backup");
}

#[test]
fn a_copy_that_becomes_the_repository_keeps_its_own_retention() {
    let sandbox = Sandbox::new("builtin");
    let copy =
        "{name: far, repository: far, passwordEnv: RESTIC_PASSWORD, retention: {keepLast: 2}}";
    sandbox.target(&format!("{TWO_VOLUMES}{UPKEEP}copies: [{copy}]"));
    for level in ["one", "two"] {
        sandbox.write("data/world/level.dat", level);
        sandbox.backup();
    }
    sandbox.savepoint("copy --init").ok();
    sandbox.run("cp -a far moved").ok();
    sandbox.remove("repo");
    for (place, has_retention) in [("far", true), ("moved", false)] {
        lose_the_host(&sandbox);
        let setup = sandbox.plain("setup --no-service --yes --enable-hooks --from");
        let report = setup.arg(place).env("RESTIC_PASSWORD", PASSWORD).json();
        assert_eq!(warnings(&report["servers"][0]), ["from-copy"]);
        assert_eq!(sandbox.read("data/world/level.dat"), "two");
        let written = sandbox.read(&format!("{TARGETS}/survival.yaml"));
        assert!(!written.contains("keepLast: 1"), "{written}");
        assert_eq!(
            written.contains("retention: {keepLast: 2}") && !written.contains("copies"),
            has_retention,
            "{written}"
        );
    }
}

#[test]
fn a_stored_retention_forgets_nothing_at_once_and_a_rehearsal_gets_no_way_to_the_real_server() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!("{TWO_VOLUMES}{UPKEEP}{HOOKS}"));
    sandbox.backup();
    play(&sandbox);
    sandbox.backup();
    let written = |flags: &str, warning: &str| {
        let report = recover(&sandbox, &format!("--yes --enable-hooks {flags}")).json();
        assert_eq!(warnings(&report["servers"][0])[0], warning);
        let text = sandbox.read(&format!("{TARGETS}/survival.yaml"));
        ["touch", "cron", "keepLast"].map(|word| text.contains(word))
    };
    assert_eq!(written("--into rehearsal", "still-there"), [false; 3]);
    lose_the_host(&sandbox);
    assert_eq!(written("", "retention"), [true, true, false]);
}

#[test]
fn a_rehearsal_inherits_no_way_to_the_real_server_from_its_profile_or_its_folder() {
    for profile in ["", "profile: game.yaml\n"] {
        let sandbox = Sandbox::new("builtin");
        let hook = format!("[{{exec: [touch, {:?}]}}]", sandbox.path("reached"));
        sandbox.write("game.yaml", format!("hooks: {{flush: {hook}}}"));
        sandbox.target(&format!("{TWO_VOLUMES}{profile}"));
        sandbox.backup();
        sandbox.run("rm -f reached").ok();
        let shared = format!("hooks: {{before: {hook}}}\nschedule: {{cron: '0 * * * *'}}");
        sandbox.write(format!("{TARGETS}/savepoint-defaults.yaml"), shared);
        let report = recover(&sandbox, "--yes --enable-hooks --into rehearsal").json();
        assert_eq!(
            warnings(&report["servers"][0]),
            ["still-there", "no-schedule"]
        );
        sandbox.plain("backup").ok();
        assert!(!sandbox.exists("reached"), "{profile}");
    }
}

#[test]
fn a_stored_hook_is_shown_and_runs_only_after_consent() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!("{TWO_VOLUMES}{HOOKS}"));
    let first = sandbox.backup();
    let runs_after = |recover: &dyn Fn()| {
        lose_the_host(&sandbox);
        recover();
        assert!(!sandbox.exists(format!("{TARGETS}/ran")));
        sandbox.plain("backup").ok();
        sandbox.exists(format!("{TARGETS}/ran"))
    };
    let shown = "hooks.before: [{exec: [touch, ran]}]";
    let with_flags = |flags| drop(recover(&sandbox, flags).ok().says(shown));
    assert!(runs_after(&|| with_flags("--yes --enable-hooks")));
    let answering = |answer| {
        let line = format!("setup --from repo --no-service {}", id(&first));
        let password = format!("{PASSWORD}\n");
        let answers = [
            ("password: ", password.as_str()),
            (shown, ""),
            ("into these folders?", "y\n"),
            ("waiting for consent?", answer),
        ];
        converse_with(&sandbox, &line, &answers).exits(0);
        sandbox.remove("keyboard");
    };
    assert!(!runs_after(&|| answering("\n")));
    assert!(runs_after(&|| answering("y\n")));
    assert!(!runs_after(&|| with_flags("--yes")));
}

#[test]
fn a_kill_or_a_full_disk_leaves_no_target_and_the_next_run_finishes() {
    share_steps(|steps| {
        let sandbox = Sandbox::new("builtin");
        sandbox.target(&format!("{TWO_VOLUMES}{UPKEEP}"));
        sandbox.in_process().backup().exits(0);
        let saved = volumes(&sandbox);
        for step in steps {
            lose_the_host(&sandbox);
            let action = ["kill", "kill", "fail"][step % 3];
            let first = recover(&sandbox, "--yes").fault(&format!("{action}:{step}"));
            let first = first.run();
            if has_a_target(&sandbox) {
                volumes(&sandbox).assert_eq(&saved);
            }
            if !first.fault_fired() {
                return assert!(step > 5 && has_a_target(&sandbox), "{first}");
            }
            recover(&sandbox, "--yes").ok();
            assert!(has_a_target(&sandbox));
            volumes(&sandbox).assert_eq(&saved);
        }
    });
}

#[test]
fn a_point_of_version_0_1_comes_back_as_far_as_its_manifest_tells() {
    let sandbox = Sandbox::without_repository("builtin");
    let fixture = project_root().join("tests/fixtures/0.1/repo");
    sandbox.run("cp -R").arg(fixture).arg("repo").ok();
    sandbox.mkdir("repo/locks");
    recover(&sandbox, "--yes").exits(20).says("--into");
    assert!(!has_a_target(&sandbox));

    let report = recover(&sandbox, "--yes --into srv").json();
    let server = &report["servers"][0];
    assert!(warnings(server).contains(&"no-stored-target"));
    assert!(needs(server).contains("version 1.21"), "{report}");
    let restored = sandbox.extract_with_restic(&server["point"]);
    let level = std::fs::read_to_string(restored.join("world/level.dat"));
    assert_eq!(sandbox.read("srv/survival/world/level.dat"), level.unwrap());
    sandbox.plain("backup").ok();
}

#[test]
fn several_servers_move_into_a_folder_and_one_failure_holds_up_no_other() {
    let sandbox = Sandbox::new("builtin");
    sandbox.write("data/world/mods/a.jar", "mod");
    sandbox.write("data/world/server.properties", "rcon.password=p");
    sandbox.target(
        "volumes: [{name: world, path: data/world}, {name: mods, path: data/world/mods}]
rcon: {address: 'localhost:1', passwordFile: data/world/server.properties}",
    );
    sandbox.backup();
    let saved = sandbox.tree("data/world");
    sandbox.target_of("../creative", "volumes: [{name: world, path: data/extra}]");
    sandbox.backup();
    sandbox.remove("data");
    sandbox.write("srv/creative/world/mine", "mine");

    recover(&sandbox, "--yes nobody").exits(2).says("survival");
    let report = recover(&sandbox, "--yes --into srv --json")
        .exits(20)
        .json();
    assert_eq!(report["servers"][0]["restored"], false);
    assert_eq!(report["servers"][1]["prerequisites"], json!([]));
    sandbox.tree("srv/survival/world").assert_eq(&saved);
    let written = sandbox.read(&format!("{TARGETS}/survival.yaml"));
    assert!(written.contains("/srv/survival/world/server.properties"));
    assert_eq!(sandbox.tree("srv/creative/world").files(), ["mine"]);

    sandbox.remove("srv/creative/world/mine");
    recover(&sandbox, "--yes --into srv").ok();
    assert!(sandbox.exists(format!("{TARGETS}/creative.yaml")));
    assert_eq!(
        sandbox.read("srv/creative/world/mod.cfg"),
        "difficulty=easy"
    );
}
