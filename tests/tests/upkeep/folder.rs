//! Commands on a folder of targets.

use savepoint_tests::{Cmd, Sandbox};
use serde_json::Value;

/// `targets/` with a nameless file for each server, whose world is `data/NAME`, and `shared` among the defaults.
pub fn host(servers: &[&str], shared: &str) -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    share(&sandbox, shared);
    servers.iter().for_each(|name| add(&sandbox, name, ""));
    sandbox
}

pub fn share(sandbox: &Sandbox, shared: &str) {
    let defaults = format!("repository: ../repo\nstateDir: ../state\n{shared}");
    put(sandbox, "savepoint-defaults.yaml", &defaults);
}

pub fn add(sandbox: &Sandbox, name: &str, rest: &str) {
    sandbox.write(format!("data/{name}/level.dat"), name);
    let text = format!("volumes: [{{name: world, path: ../data/{name}}}]\n{rest}");
    put(sandbox, &format!("{name}.yaml"), &text);
}

/// In one step, since a service may be reading the folder.
pub fn put(sandbox: &Sandbox, file: &str, text: &str) {
    sandbox.write("targets/.new", text);
    let [from, to] = [".new", file].map(|name| sandbox.path("targets").join(name));
    std::fs::rename(from, to).unwrap();
}

pub fn all(sandbox: &Sandbox, line: &str) -> Cmd {
    sandbox.savepoint_without_target(&format!("--targets targets {line}"))
}

fn column(rows: &Value, key: &str) -> Vec<String> {
    let cell = |row: &Value| {
        row.pointer(key)
            .and_then(Value::as_str)
            .unwrap_or("-")
            .to_owned()
    };
    let mut cells = Vec::from_iter(rows.as_array().unwrap().iter().map(cell));
    cells.sort();
    cells
}

#[test]
fn commands_cover_all_servers_and_those_that_destroy_must_be_told_which() {
    let sandbox = host(&["a", "b"], "");
    add(&sandbox, "c", "repository: ../other\nprofile: ./game.yml");
    put(
        &sandbox,
        "game.yml",
        "volumes: [{name: world, exclude: [logs]}]",
    );
    for stray in [".a.yaml", "a.yaml~", "#a.yaml", "a.yaml.bak", "password"] {
        put(&sandbox, stray, "{ no target");
    }
    let made = all(&sandbox, "backup --init").json();
    assert_eq!(column(&made["servers"], "/server"), ["a", "b", "c"]);
    let servers = |line| column(&all(&sandbox, line).json(), "/manifest/server/name");
    assert_eq!(servers("list"), ["a", "b", "c"]);
    assert_eq!(servers("list --server b"), ["b"]);
    for line in ["verify", "doctor", "health", "recover", "recover --check"] {
        all(&sandbox, line).ok().says("a:\n").says("c:\n");
    }
    let status = all(&sandbox, "status").json();
    assert_eq!(column(&status["servers"], "/server"), ["a", "b", "c"]);

    sandbox.write("data/a/level.dat", "griefed");
    sandbox.write("data/b/level.dat", "played on");
    let restore = "restore latest --yes --assume-stopped";
    for line in [restore, "wipe --yes --assume-stopped", "forget", "prune"] {
        all(&sandbox, line).exits(2).says("--server: a, b, c");
    }
    all(&sandbox, "--server d list").exits(2).says("a, b, c");
    all(&sandbox, &format!("{restore} --server a")).ok();
    assert_eq!(sandbox.read("data/a/level.dat"), "a");
    assert_eq!(sandbox.read("data/b/level.dat"), "played on");

    let by_file = format!("-f targets/b.yaml {restore}");
    sandbox.savepoint_without_target(&by_file).ok();
    assert_eq!(sandbox.read("data/b/level.dat"), "b");
}

#[test]
fn a_bad_file_and_a_copy_are_reported_and_the_others_are_served() {
    let sandbox = host(&["b"], "");
    add(&sandbox, "a", "name: a");
    put(&sandbox, "a copy.yaml", &sandbox.read("targets/a.yaml"));
    put(&sandbox, "broken.JSON", "{\"volumez\": []}");
    put(&sandbox, "inner.yml", &sandbox.read("targets/b.yaml"));
    all(&sandbox, "backup")
        .exits(2)
        .says("3 of 5 servers failed")
        .says("did you mean \"volumes\"")
        .says("a copy.yaml is not run")
        .says("inner.yml is not run");
    let listed = all(&sandbox, "list").json();
    assert_eq!(column(&listed, "/manifest/server/name"), ["a", "b"]);
    for line in ["status", "health", "doctor"] {
        let report = all(&sandbox, line).run().exits_with_one_of(&[1, 2]);
        report.says("broken.JSON").says("a copy.yaml");
    }
    all(&sandbox, "--server a backup").ok();
    all(&sandbox, "--server inner wipe --yes --assume-stopped").exits(2);
}

#[test]
fn the_default_folder_counts_only_if_nothing_else_is_named() {
    let sandbox = host(&["a"], "");
    sandbox.mkdir("config/savepoint");
    let link = sandbox.path("config/savepoint/targets");
    std::os::unix::fs::symlink(sandbox.path("targets"), link).unwrap();
    let run = |line| {
        let command = sandbox.savepoint_without_target(line);
        command.env("XDG_CONFIG_HOME", sandbox.path("config"))
    };
    run("backup").ok().says("of a: world");
    run("-f config/savepoint/targets/a.yaml health").ok();
    run("-r repo backup").exits(2).says("no volume");
    run("backup").env("RESTIC_REPOSITORY", "repo").exits(2);
    let named = run("backup").env("SAVEPOINT_TARGET", "target.yaml");
    named.ok().says("of survival");
    let flagged = all(&sandbox, "backup").env("SAVEPOINT_TARGET", "target.yaml");
    flagged.ok().says("of a: world");
}

#[test]
fn defaults_that_a_stranger_has_left_beside_a_target_are_refused() {
    if !savepoint_tests::have_root("give a file to another user") {
        return;
    }
    let sandbox = host(&["a"], "hooks: {flush: [{exec: [touch, ../ran]}]}");
    sandbox
        .run("chown 4242 targets/savepoint-defaults.yaml")
        .ok();
    let backup = sandbox.savepoint_without_target("-f targets/a.yaml backup");
    backup.exits(2).says("belongs to another user");
    assert!(!sandbox.exists("ran"));
}

#[test]
fn a_name_never_sends_a_restore_or_wipe_to_another_servers_files() {
    let sandbox = host(&["a", "b"], "");
    all(&sandbox, "backup").ok();
    let of_b = |verb| {
        let command =
            sandbox.savepoint_without_target(&format!("{verb} --server b --yes --assume-stopped"));
        command.env("SAVEPOINT_TARGET", "targets/a.yaml")
    };
    for verb in ["wipe", "wipe -f targets/a.yaml", "restore latest"] {
        of_b(verb).exits(2).says("is the target of a");
    }
    of_b("wipe")
        .env("SAVEPOINT_TARGETS", "targets")
        .ok()
        .says("Wiped b.");

    sandbox.remove("targets/b.yaml");
    let wipe = all(&sandbox, "wipe --yes --assume-stopped");
    wipe.exits(2).says("has also backed up b");
    all(&sandbox, "backup world=data/b").exits(2);
    assert_eq!(sandbox.read("data/a/level.dat"), "a");
}

#[test]
fn a_stray_file_a_copy_and_a_wrong_password_take_nothing_from_a_sound_server() {
    let sandbox = host(&["survival"], "");
    put(&sandbox, "survival.json", "{\"motd\": 1}");
    let original = sandbox.read("targets/survival.yaml");
    put(&sandbox, "survival copy.yaml", &original);
    all(&sandbox, "--server survival backup").ok();
    put(&sandbox, "a.yaml", &original);
    all(&sandbox, "--server survival backup").ok();

    put(&sandbox, "wrong", "wrong");
    add(&sandbox, "aa", "passwordFile: wrong");
    assert_eq!(all(&sandbox, "list").json().as_array().unwrap().len(), 2);
    let status = all(&sandbox, "status --json").exits(1).json();
    assert_eq!(column(&status["servers"], "/server"), ["survival"]);
}
