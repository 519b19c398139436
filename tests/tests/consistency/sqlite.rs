//! Databases under the real `sqlite3`, which commits as fast as it can.

use savepoint_tests::{Running, Sandbox, id, tool, wait_for};
use serde_json::Value;

use crate::game::label;

const MODES: [&str; 6] = ["delete", "truncate", "persist", "wal", "memory", "off"];
/// A transaction rewrites every page, and the small cache makes it write before it commits.
const SCHEMA: &str = "create table t(n, padding);
    insert into t select 0, randomblob(1000) from generate_series(1, 500)";

struct Writer {
    sandbox: Sandbox,
    process: Running,
}

impl Writer {
    /// It ends at its first failed write. `patience` is how many milliseconds it waits for a lock.
    fn start(mode: &str, patience: u32, settings: &str) -> Self {
        let sandbox = Sandbox::new("builtin");
        sandbox.target(&format!(
            "volumes: [{{name: world, path: data/world}}]\n{settings}"
        ));
        let sqlite = || {
            sandbox
                .command(tool("sqlite3"))
                .args(["-bail", "data/world/state.bin"])
        };
        sqlite().arg(SCHEMA).ok();
        // It reads first, which in a WAL makes a later wait for the write lock impossible.
        let turn = "begin; select 1 from t where 0 > n; update t set n = n + 1; commit;";
        let busy = "select 1 from generate_series(1, 20000) where 0 > value;";
        sandbox.write_script("turns", &format!("touch playing; exec yes '{turn} {busy}'"));
        let pragmas = format!(
            "pragma journal_mode = {mode}; pragma cache_size = 10; pragma synchronous = off"
        );
        let process = sqlite()
            .args([&format!(".timeout {patience}"), &pragmas, ".read |./turns"])
            .spawn();
        sandbox.write("pid", process.pid().to_string());
        wait_for("the writer", || sandbox.exists("playing"));
        Self { sandbox, process }
    }

    fn is_whole(&self, point: &Value) -> bool {
        let sandbox = &self.sandbox;
        sandbox.in_process().extract(id(point), "copy").exits(0);
        let queries = "pragma integrity_check; select count(distinct n), count(*) from t";
        let said = sandbox
            .command(tool("sqlite3"))
            .args(["copy/world/state.bin", queries])
            .run();
        sandbox.remove("copy");
        said.stdout == "ok\n1|500\n"
    }

    /// Returns the points, each checked against what it says of its database.
    fn back_up(&mut self, times: usize) -> Vec<Value> {
        let one = |_| {
            let point = self.sandbox.in_process().backup().exits(0).json();
            let said = &point["manifest"]["consistency"]["databases"];
            match said["whole"] == 1 {
                true => assert!(self.is_whole(&point), "{point:#}"),
                false => assert_eq!(said["unproved"][0], "world/state.bin", "{point:#}"),
            }
            point
        };
        let points = Vec::from_iter((0..times).map(one));
        assert!(!self.process.has_ended(), "{}", self.process.stderr());
        points
    }
}

fn is_proved(point: &Value) -> bool {
    point["manifest"]["consistency"]["databases"]["whole"] == 1
}

#[test]
fn under_a_lock_every_journal_mode_is_whole_and_no_write_fails() {
    for mode in MODES {
        let settings = "consistency: crash-consistent\nsqliteLock: true\nmaxFreeze: 1m";
        for point in Writer::start(mode, 120_000, settings).back_up(3) {
            assert_eq!(label(&point), ["crash-consistent", "locked"], "{mode}");
            assert!(is_proved(&point), "{mode}");
        }
    }
}

#[test]
fn so_it_is_under_a_freeze_for_a_writer_that_does_not_wait_for_locks() {
    for mode in MODES {
        let settings = "consistency: crash-consistent\nruntime: {pidFile: pid}\nmaxFreeze: 1m";
        for point in Writer::start(mode, 0, settings).back_up(3) {
            assert_eq!(label(&point), ["crash-consistent", "frozen"], "{mode}");
            assert!(is_proved(&point), "{mode}");
        }
    }
}

#[test]
fn with_neither_a_copy_is_proved_whole_or_said_not_to_be() {
    for mode in ["delete", "wal", "off"] {
        for point in Writer::start(mode, 0, "").back_up(2) {
            assert_eq!(label(&point)[0], "best-effort");
        }
    }
}

#[test]
fn a_database_at_rest_is_proved_and_nothing_in_the_volume_changes() {
    for settings in ["", "sqliteLock: true"] {
        let mut writer = Writer::start("wal", 0, settings);
        // This leaves a WAL, and an index that nobody has open.
        wait_for("a WAL", || {
            writer.sandbox.exists("data/world/state.bin-wal")
        });
        writer.process.signal(savepoint_tests::Signal::KILL);
        wait_for("the end", || writer.process.has_ended());
        let before = writer.sandbox.tree("data");
        let point = writer.sandbox.backup();
        assert!(is_proved(&point) && writer.is_whole(&point));
        writer.sandbox.tree("data").assert_eq(&before);
    }
}

#[test]
fn a_database_is_whole_even_if_other_files_spoil_the_point() {
    let writer = Writer::start(
        "delete",
        120_000,
        "sqliteLock: true\nmaxFreeze: 1m\nsaves: {settle: 1ms}",
    );
    let turn = std::cell::Cell::new(0);
    let write = || {
        writer
            .sandbox
            .write("data/world/x", turn.replace(turn.get() + 1).to_string())
    };
    let point = writer
        .sandbox
        .savepoint("backup --json")
        .crawl("", write)
        .exits(0)
        .json();
    assert_eq!(label(&point)[0], "best-effort");
    assert!(is_proved(&point) && writer.is_whole(&point));
}

#[test]
fn a_leftover_journal_or_a_wal_that_is_left_out_proves_nothing() {
    let settings = "consistency: crash-consistent\nruntime: {pidFile: pid}\nmaxFreeze: 1m";
    let mut writer = Writer::start("memory", 0, settings);
    writer.sandbox.write("data/world/state.bin-journal", "");
    assert!(writer.back_up(4).iter().all(is_proved));

    for settings in ["", "sqliteLock: true"] {
        let mut writer = Writer::start("wal", 120_000, settings);
        writer
            .sandbox
            .edit_target("data/world", "data/world, exclude: ['*-wal']");
        assert!(!writer.back_up(1).iter().any(is_proved));
    }
}

#[test]
fn only_the_listed_databases_are_locked() {
    let settings = "sqliteLock: true\nsaves: {lockable: [map.sqlite]}";
    for point in Writer::start("delete", 0, settings).back_up(1) {
        assert_ne!(label(&point)[1], "locked");
    }
}

#[test]
fn databases_past_the_most_that_are_locked_at_once_are_judged_too() {
    for settings in ["", "sqliteLock: true"] {
        let sandbox = Sandbox::new("builtin");
        sandbox.target(&format!(
            "volumes: [{{name: world, path: data/world, exclude: ['*-wal']}}]\n{settings}"
        ));
        let create = "pragma journal_mode = wal; create table t(n)";
        (sandbox.command(tool("sqlite3")).args(["model", create])).ok();
        for number in 100..=300 {
            let copy = sandbox.path(format!("data/world/{number}.db"));
            std::fs::copy(sandbox.path("model"), copy).unwrap();
        }
        sandbox.write("data/world/300.db-wal", "commits that the point lacks");
        let point = sandbox.in_process().backup().exits(0).json();
        assert_eq!(
            point["manifest"]["consistency"]["databases"],
            serde_json::json!({"whole": 200, "unproved": ["world/300.db"]})
        );
    }
}
