//! Finding a point by its time, a file's past, and an archive of a part.

use jiff::{SignedDuration, Timestamp};
use savepoint_tests::{Cmd, Sandbox, binary, id, noise};
use serde_json::{Value, json};

use crate::{VOLUMES, server};

fn time(point: &Value) -> &str {
    point["manifest"]["capturedAt"].as_str().unwrap()
}

fn small() -> Sandbox {
    let sandbox = server("");
    sandbox.write("data/world/region/r.0.0.mca", "region");
    sandbox
}

fn backup_of(sandbox: &Sandbox, level: &str) -> Value {
    sandbox.write("data/world/level.dat", level);
    sandbox.backup()
}

/// A shell line, in which `$0` is the program.
fn shell(sandbox: &Sandbox, line: &str) -> Cmd {
    let bash = sandbox.command("bash").args(["-o", "pipefail", "-c", line]);
    bash.arg(binary("savepoint"))
        .env("SAVEPOINT_TARGET", "target.yaml")
}

#[test]
fn a_time_stands_in_for_the_point_in_every_command() {
    let sandbox = small();
    let [_, second, third] = ["one", "two", "three"].map(|level| backup_of(&sandbox, level));
    let (at, label) = (format!("--at {}", time(&second)), &id(&second)[..12]);
    for command in [
        "ls",
        "diff",
        "manifest show",
        "manifest validate",
        "verify",
        "keep",
        "keep --release",
        "accept",
        "forget --dry-run",
        "export a.tar",
        "restore --to copy",
    ] {
        let said = sandbox.savepoint(&format!("{command} {at}")).ok();
        said.says(&format!("is point {label}, of "));
    }
    let run = |line: &str| sandbox.savepoint(&line.replace("AT", &at));
    assert_eq!(sandbox.read("copy/world/level.dat"), "two");
    assert_eq!(run("cat AT world/level.dat").ok().stdout, "two");
    assert_eq!(run("ls AT world/level.dat").json()[0]["size"], 3);
    for line in [
        "ls AT latest",
        "ls AT 3fa9 world",
        "cat AT latest world/level.dat",
        "export AT latest",
        "keep AT latest",
        "forget AT latest",
        "verify AT latest",
        "manifest show AT latest",
        "restore AT latest",
        "diff AT latest latest",
        "cat AT",
        "export AT",
        "keep",
    ] {
        run(line).exits(2);
    }

    sandbox.write("data/world/new.dat", "new");
    sandbox.backup();
    run("diff AT latest").ok().says("+ world/new.dat");
    run("diff latest AT").ok().says("- world/new.dat");
    let both = run(&format!("diff AT --at {}", time(&third))).ok();
    assert_eq!(both.stdout, "M world/level.dat\n");

    assert_eq!(sandbox.restore(&at).json()["point"], second["id"]);
    // The safety point is now the newest point.
    assert_eq!(run("cat --at now world/level.dat").ok().stdout, "three");
    sandbox.remove("data/world");
    sandbox.mkdir("data/world");
    run("restore --if-empty AT").ok();
    assert_eq!(sandbox.read("data/world/level.dat"), "two");
}

#[test]
fn a_time_that_names_no_backup_restores_nothing() {
    let sandbox = small();
    let first = sandbox.backup();
    backup_of(&sandbox, "newer");
    sandbox.write("data/world/level.dat", "live");
    let restore = |time: &str| sandbox.restore(&format!("--at={time}"));
    let before = time(&first).parse::<Timestamp>().unwrap() - SignedDuration::from_secs(1);
    let refused = restore(&before.to_string())
        .env("TZ", "Asia/Tokyo")
        .exits(20);
    refused.says(&format!("JST; the oldest is point {:.12}", id(&first)));
    restore("2999-01-01T00:00Z").exits(2).says("in the future");
    let twice = restore("2025-10-26T02:30")
        .env("TZ", "Europe/Berlin")
        .exits(2);
    twice.says("02:30:00 CEST").says("02:30:00 CET");
    restore("now")
        .env("TZ", "Europe/Berlinn")
        .exits(2)
        .says("not a time zone");
    assert_eq!(sandbox.read("data/world/level.dat"), "live");
}

#[test]
fn a_time_passes_over_other_servers_and_warns_of_a_suspect_point() {
    let sandbox = small();
    let regions = || (0..20).map(|number| format!("data/world/r.{number}.mca"));
    regions().for_each(|file| sandbox.write(&file, file.repeat(100)));
    sandbox.backup();
    regions().for_each(|file| sandbox.remove(file));
    sandbox.savepoint("backup").run();
    let other = "-r repo --server other backup world=data/extra";
    sandbox.savepoint_without_target(other).ok();
    let read = sandbox.savepoint("cat --at now world/level.dat").ok();
    assert_eq!(read.says("is suspect").stdout, "level");
}

#[test]
fn a_time_copied_from_the_list_picks_that_point_and_json_stays_in_utc() {
    let sandbox = small();
    let points = ["one", "two", "three"].map(|level| backup_of(&sandbox, level));
    let run = |line: &str| sandbox.savepoint(line).env("TZ", "Asia/Kathmandu");
    let listed = run("list").ok().stdout;
    for (line, level) in listed.lines().skip(1).zip(["one", "two", "three"]) {
        let shown = Vec::from_iter(line.split_whitespace())[1..4].join(" ");
        assert_eq!(
            run("cat world/level.dat --at").arg(shown).ok().stdout,
            level
        );
    }
    for command in [
        "list",
        "status",
        "health",
        "ls latest",
        "manifest show latest",
        "history world",
        "forget latest --dry-run",
        "restore latest --dry-run --assume-stopped",
    ] {
        let shown = run(command).ok().stdout;
        assert!(
            shown.contains(" +0545") && !shown.contains("UTC"),
            "{shown}"
        );
    }
    let middle = time(&points[1]);
    let found = run(&format!("list --since {middle} --until {middle}")).json();
    let found = Vec::from_iter(found.as_array().unwrap().iter().map(|point| &point["time"]));
    assert_eq!(found, [middle]);
    run("list --until 2020-01-01").ok().says("No point");
    run("list --since today --until 2020-01-01").exits(2);
}

#[test]
fn history_lists_changes_of_content_and_takes_no_gap_in_coverage_for_a_removal() {
    let sandbox = small();
    let added = sandbox.backup();
    sandbox.chmod("data/world/level.dat", 0o600);
    sandbox.write("data/world/region/r.1.0.mca", "more");
    let grown = sandbox.backup();
    sandbox.target(&VOLUMES.replace("data/world", "data/world, exclude: [level.dat]"));
    let narrow = sandbox.backup();
    sandbox.target(VOLUMES);
    let changed = backup_of(&sandbox, "LEVEL");
    sandbox.remove("data/world/level.dat");
    sandbox.savepoint("backup").run();
    let removed = sandbox.points().pop().unwrap();
    let history = |line: &str| {
        let found = sandbox.savepoint(&format!("history {line}")).json();
        let each = found.as_array().unwrap().iter();
        Value::from_iter(each.map(|entry| json!([entry["id"], entry["change"]])))
    };
    let (a, m, r) = ("added", "modified", "removed");
    assert_eq!(
        history("world/level.dat"),
        json!([[added["id"], a], [changed["id"], m], [removed["id"], r]])
    );
    assert_eq!(
        history("world/region/"),
        json!([[added["id"], a], [grown["id"], m]])
    );
    let period = format!("--since {} --until {}", time(&narrow), time(&changed));
    for path in ["world/level.dat", "world"] {
        assert_eq!(
            history(&format!("{path} {period}")),
            json!([[changed["id"], m]])
        );
    }
    sandbox.savepoint("history world/nether").exits(20);
    sandbox
        .savepoint("history level.dat")
        .exits(20)
        .says("extra, world");
}

#[test]
fn cat_gives_exact_bytes_to_a_pipe_and_only_harmless_text_to_a_terminal() {
    let sandbox = server("");
    sandbox.write("data/world/chat.log", "a\tb \x1b[2J\r\n");
    std::os::unix::fs::symlink("level.dat", sandbox.path("data/world/link")).unwrap();
    sandbox.backup();
    let region = "$0 cat latest world/region/r.0.0.mca";
    shell(&sandbox, &format!("{region} >copy")).ok();
    assert!(std::fs::read(sandbox.path("copy")).unwrap() == noise(1, 3 << 20));
    let cut_short = shell(&sandbox, &format!("{region} | head -c1 >copy")).ok();
    assert_eq!(cut_short.stderr, "");
    shell(&sandbox, &format!("{region} >/dev/full")).exits(1);

    let on_terminal = |line: &str| shell(&sandbox, &format!("script -qec \"{line}\" /dev/null"));
    on_terminal(region).exits(2).says("not text");
    let shown = on_terminal("$0 cat latest world/chat.log").ok();
    assert_eq!(shown.stdout.trim_end(), "a\tb \\u{1b}[2J");
    for (path, why) in [
        ("world/region", "is a folder"),
        ("world/link", "symlink to level.dat"),
        ("world/level.dat/x", "does not exist"),
    ] {
        sandbox
            .savepoint(&format!("cat latest {path}"))
            .exits(20)
            .says(why);
    }
}

#[test]
fn an_archive_of_a_part_never_lets_a_restore_delete_the_rest() {
    for archive in ["part.tar.gz", "part.zip"] {
        let sandbox = small();
        sandbox.write("data/world/region/r.1.0.mca", "other");
        let whole = sandbox.backup();
        let export =
            |only: &str| sandbox.savepoint(&format!("export latest {archive} --only {only}"));
        export("world/nether").exits(20);
        export("world/region/r.0.*").ok();
        let mapped = sandbox.savepoint(&format!("import {archive} --map volumes/world=world"));
        mapped.exits(20).says("only a part");

        let part = sandbox.savepoint(&format!("import {archive}")).json();
        assert_ne!(part["id"], whole["id"]);
        assert_eq!(part["manifest"]["volumes"][0]["files"], 1);
        for file in [
            "world/region/r.0.0.mca",
            "world/region/r.1.0.mca",
            "extra/mod.jar",
        ] {
            sandbox.write(format!("data/{file}"), "later");
        }
        sandbox.restore(id(&part)).ok();
        assert_eq!(sandbox.read("data/world/region/r.0.0.mca"), "region");
        assert_eq!(sandbox.read("data/world/region/r.1.0.mca"), "later");
        assert_eq!(sandbox.read("data/extra/mod.jar"), "later");
        assert_eq!(sandbox.read("data/world/level.dat"), "level");
        for name in ["latest", "--at now"] {
            sandbox
                .savepoint(&format!("manifest show {name}"))
                .ok()
                .says(id(&whole));
        }
    }
}
