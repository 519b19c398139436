//! `savepoint setup` on folders, on the first evening.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use savepoint_tests::{PASSWORD, Running, Sandbox, TARGETS, binary, wait_for};
use serde_json::Value;

/// No other file's tests use it, so none takes a port between its choice and its use.
const IP: &str = "127.0.83.1";

/// Has a Minecraft server in `mc`, and the sandbox's `data/extra`, which is no game.
pub fn host() -> Sandbox {
    let sandbox = Sandbox::without_repository("builtin");
    sandbox.write("mc/server.properties", "enable-rcon=false\n");
    sandbox.write("mc/world/level.dat", "level 1");
    sandbox
}

pub fn warnings(of: &Value) -> Vec<&str> {
    let all = of["warnings"].as_array().unwrap().iter();
    all.map(|note| note["code"].as_str().unwrap()).collect()
}

fn achieved(point: &Value) -> &Value {
    &point["manifest"]["consistency"]["achieved"]
}

/// Returns the test game, playing in `folder`, and its RCON port.
fn play(sandbox: &Sandbox, folder: &str, password: &str) -> (Running, u16) {
    let port = TcpListener::bind((IP, 0))
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let game = sandbox.command(binary("test-game"));
    let game = game.args([
        "serve",
        folder,
        "tmp/extra",
        "--rcon",
        &format!("{IP}:{port}"),
    ]);
    let game = game.env("RCON_PASSWORD", password).spawn();
    wait_for("RCON", || TcpStream::connect((IP, port)).is_ok());
    (game, port)
}

#[test]
fn one_command_makes_a_point_that_needs_no_flag_to_list_or_restore() {
    let sandbox = host();
    let said = sandbox.setup("mc --repository repo --dir conf --yes").ok();
    let said = said.says("Keep a copy of the password").says("same disk");
    let said = said
        .says("enable-rcon=true")
        .says("The service was not installed");
    let password = sandbox.read("conf/password");
    assert!(password.len() > 30 && !said.to_string().contains(password.trim()));
    let mode = sandbox
        .path("conf/password")
        .metadata()
        .unwrap()
        .permissions();
    assert_eq!(mode.mode() & 0o777, 0o600);
    assert!(
        sandbox
            .read("conf/savepoint-defaults.yaml")
            .contains("Europe/Berlin")
    );

    assert_eq!(sandbox.plain("list").json().as_array().unwrap().len(), 1);
    sandbox.write("mc/world/level.dat", "griefed");
    let restore = sandbox.plain("restore good --yes --assume-stopped");
    restore.current_dir(sandbox.path("tmp")).ok();
    assert_eq!(sandbox.read("mc/world/level.dat"), "level 1");
    sandbox.plain("doctor").ok();
    let restic = sandbox.restic("check --read-data --password-file conf/password");
    restic.without_env("RESTIC_PASSWORD").ok();
}

#[test]
fn rcon_is_taken_from_the_games_own_file_and_its_password_copied_only_if_it_must_be() {
    // The second has an escape, and the third a neighbour, that a backup would not read.
    for (written, meant, neighbour, is_copied) in [
        (r"s3\=cret", "s3=cret", &b""[..], false),
        (r"s3\u00e9cret", "s3écret", b"", true),
        ("s3cret", "s3cret", b"motd=\xa76Latin-1", true),
    ] {
        let sandbox = host();
        let (_game, port) = play(&sandbox, "mc", meant);
        let rcon = format!(
            "enable-rcon=true\r\nserver-ip={IP}\r\nrcon.port={port}\r\nrcon.password={written}\r\n"
        );
        sandbox.write(
            "mc/server.properties",
            [rcon.as_bytes(), neighbour].concat(),
        );
        let report = sandbox.setup("mc -r repo --yes").json();
        assert_eq!(
            achieved(&report["servers"][0]["point"]),
            "application-consistent"
        );
        assert_eq!(
            sandbox.exists(format!("{TARGETS}/mc-rcon-password")),
            is_copied
        );
        let target = sandbox.read(&format!("{TARGETS}/mc.yaml"));
        assert!(!format!("{target}{report}").contains("cret"), "{target}");
    }
}

#[test]
fn a_console_that_does_not_answer_is_named_and_fails_no_backup() {
    let sandbox = host();
    let (_game, port) = play(&sandbox, "tmp/other", "new");
    let rcon = format!("enable-rcon=true\nserver-ip={IP}\nrcon.port={port}\nrcon.password=");
    sandbox.write("mc/server.properties", format!("{rcon}old"));
    let report = sandbox.setup("mc -r repo --yes").json();
    assert!(warnings(&report["servers"][0]).contains(&"no-console"));
    assert_eq!(achieved(&sandbox.plain("backup").json()), "best-effort");

    sandbox.write("mc/server.properties", format!("{rcon}new"));
    sandbox
        .run(&format!("sed -i /^hooks/d {TARGETS}/mc.yaml"))
        .ok();
    assert_eq!(
        achieved(&sandbox.plain("backup").json()),
        "application-consistent"
    );
}

#[test]
fn a_game_whose_console_is_out_of_reach_gets_a_good_point_and_talks_to_no_port() {
    for (game, files, remedy) in [
        (
            "minecraft-bedrock",
            "server.properties permissions.json worlds/w/level.dat worlds/w/db/CURRENT",
            "`tmux`",
        ),
        ("tshock", "a.wld tshock.sqlite", "`fifo`"),
        ("rust", "RustDedicated server/a/a.sav", "WebRCON"),
        ("7-days-to-die", "Saves/a/b/main.ttw", "telnet"),
        ("satisfactory", "saved/server/a.sav", "HTTP"),
    ] {
        let sandbox = host();
        for file in files.split(' ') {
            sandbox.write(format!("game/{file}"), "saved");
        }
        let report = sandbox.setup("game -r repo --yes --json").ok().json();
        let server = &report["servers"][0];
        assert_eq!(server["game"], game);
        assert!(server["warnings"].to_string().contains(remedy), "{server}");
        let target = sandbox.read(&format!("{TARGETS}/game.yaml"));
        assert!(target.contains("flush: [], players: [], announce: []"));
        assert!(!target.contains("allowFreeze"), "{target}");
    }
}

#[test]
fn odd_folders_and_unknown_games_are_backed_up_whole_under_names_of_their_own() {
    let sandbox = host();
    let odd = "my \"wörld\": #1, {x}\n$y/data";
    sandbox.write(format!("{odd}/save.bin"), "odd");
    sandbox.write("other/extra/save.bin", "other");
    sandbox.write("factory/saves/a.zip", "zip");
    sandbox.write("factory/mods/mod-list.json", "{}");
    let setup = sandbox.setup("data/extra other/extra factory -r repo --yes");
    let report = setup.arg(odd).json();
    let servers = report["servers"].as_array().unwrap();
    let names = Vec::from_iter(servers.iter().map(|server| &server["name"]));
    assert_eq!(names, ["extra", "extra-2", "factory", "my-wörld-1-x-y"]);
    assert!(warnings(&servers[0]).contains(&"unknown-game"));
    assert_eq!(servers[2]["game"], "factorio");
    sandbox
        .plain("restore latest --server my-wörld-1-x-y --to out")
        .ok();
    sandbox.tree("out/world").assert_eq(&sandbox.tree(odd));
}

#[test]
fn a_mistake_is_refused_before_anything_is_written() {
    let sandbox = host();
    for (line, code, words) in [
        ("mc -r repo", 2, "pass --yes"),
        ("mc --yes", 2, "--repository"),
        ("mc typo -r repo --yes", 2, "typo is not a folder"),
        (
            "mc/server.properties -r repo --yes",
            2,
            "not a folder that can be read",
        ),
        ("-r repo --yes", 1, "found no game server"),
        ("mc -r mc/backups --yes", 20, "lies inside"),
        ("mc -r . --yes", 20, "around"),
        ("mc -r ftp:host --yes", 2, "not a kind of repository"),
        ("mc/world mc -r repo --yes", 20, "backs up a part"),
        ("mc data/extra --server one -r repo --yes", 2, "several"),
        ("mc -r repo --dry-run", 0, "minecraft-java"),
    ] {
        sandbox.setup(line).exits(code).says(words);
        let document = sandbox.setup(line).arg("--json").exits(code).json();
        assert_eq!(document["error"].is_object(), code != 0);
        assert!(!sandbox.exists("home") && !sandbox.exists("repo"), "{line}");
    }
}

#[test]
fn a_repository_that_exists_needs_its_own_password() {
    let sandbox = host();
    sandbox.savepoint("init").ok();
    let setup = || sandbox.setup("mc -r repo --yes");
    setup().exits(12).says("RESTIC_PASSWORD");
    setup().env("RESTIC_PASSWORD", "wrong").exits(12);
    assert!(!sandbox.exists(TARGETS));
    setup().env("RESTIC_PASSWORD", PASSWORD).ok();
    sandbox.plain("backup").ok();
}

#[test]
fn a_server_that_gets_no_point_fails_the_command_but_not_the_others() {
    let mut sandbox = host();
    sandbox.setup("--dry-run mc").ok();
    sandbox.drop_privileges();
    sandbox.chmod("mc/world/level.dat", 0o000);
    let setup = || sandbox.setup("mc data/extra -r repo --yes");
    let said = setup().exits(1).says("level.dat");
    said.says("Keep a copy of the password")
        .says("run it again");
    assert_eq!(sandbox.plain("list").json().as_array().unwrap().len(), 1);
    sandbox.chmod("mc/world/level.dat", 0o644);
    setup().ok();
    assert_eq!(sandbox.plain("list").json().as_array().unwrap().len(), 2);
}

#[test]
fn a_world_in_the_home_folder_is_found_from_its_program_and_leaves_the_targets_out() {
    let sandbox = host();
    sandbox.write("valheim/valheim_server.x86_64", "program");
    sandbox.write(
        "home/.config/unity3d/IronGate/Valheim/worlds_local/w.db",
        "w",
    );
    let report = sandbox.setup("valheim --dry-run").json();
    let folder = report["servers"][0]["folder"].as_str().unwrap();
    assert!(folder.ends_with("IronGate/Valheim"), "{report}");

    sandbox.setup("home -r repo --yes").ok();
    sandbox.setup("mc --yes").ok();
    let restore = "restore good --server home --yes --assume-stopped";
    sandbox.plain(restore).ok();
    assert!(sandbox.exists(format!("{TARGETS}/mc.yaml")));
}
