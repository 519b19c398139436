//! Operations that version 0.1 began and this one must finish. See `tests/fixtures/README.md`.

use savepoint_tests::{Cmd, Sandbox, binary, have_root, project_root};

/// What the release left in `/srv`, which commands see there again.
struct Host(Sandbox);

impl Host {
    fn left_by_the_release(fixture: &str) -> Option<Self> {
        have_root("mount a folder at /srv").then(|| {
            let sandbox = Sandbox::without_repository("builtin");
            let archive = project_root().join(format!("tests/fixtures/0.1/host/{fixture}.tar.gz"));
            sandbox.mkdir("srv");
            sandbox.run("tar -C srv -xzf").arg(archive).ok();
            Self(sandbox)
        })
    }

    fn savepoint(&self, line: &str) -> Cmd {
        let script = r#"exec 3<"$0"; mount --bind srv /srv && cd /srv && exec /dev/fd/3 -f target.yaml "$@""#;
        let command = self.0.run("unshare --mount sh -c").arg(script);
        command
            .arg(binary("savepoint"))
            .args(line.split_whitespace())
            .env("SAVEPOINT_STATE_DIR", "/srv/state")
    }

    #[track_caller]
    fn assert_runs_on(&self, state: &str) {
        for file in ["world/level.dat", "world/players/alex.dat", "extra/mod.cfg"] {
            let content = self.0.read(&format!("srv/data/{file}"));
            assert_eq!(content, format!("{state} {file}\n"));
        }
        assert_eq!(self.0.exists("srv/data/world/later.dat"), state == "new");
        assert_eq!(self.0.read("srv/status"), "running\n");
        assert_eq!(self.0.read("srv/saving"), "on\n");
        self.savepoint("recover --check").ok();
    }
}

#[test]
fn a_journal_in_each_phase_is_finished_and_can_be_undone() {
    for (fixture, state) in [
        ("journal-prepared", "new"),
        ("journal-committed", "old"),
        ("journal-done", "old"),
        ("journal-low-space", "old"),
    ] {
        let Some(host) = Host::left_by_the_release(fixture) else {
            return;
        };
        host.savepoint("recover --check").exits(22);
        host.savepoint("recover").ok();
        host.assert_runs_on(state);
        host.savepoint("restore undo --yes").ok();
        host.assert_runs_on("new");
    }
}

#[test]
fn a_server_that_was_left_paused_or_stopped_is_resumed() {
    for fixture in ["debt-unquiesce", "debt-start"] {
        let Some(host) = Host::left_by_the_release(fixture) else {
            return;
        };
        host.savepoint("recover --check").exits(22);
        host.savepoint("recover").ok();
        host.assert_runs_on("new");
    }
}

#[test]
fn the_services_record_is_found_in_its_folder_and_read_whole() {
    let Some(host) = Host::left_by_the_release("service") else {
        return;
    };
    let stored = host.0.read("srv/state/survival-efd71a907389/run.json");
    let stored: serde_json::Value = serde_json::from_str(&stored).unwrap();
    let shown = host.savepoint("health --json").run().json();
    for field in [
        "since",
        "lastScheduled",
        "lastPoint",
        "lastBackup",
        "upkeep",
    ] {
        assert!(!stored[field].is_null(), "{field}");
        assert_eq!(shown[field], stored[field], "{field}");
    }
}
