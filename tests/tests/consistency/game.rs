//! A sandbox with `test-game` playing in its two volumes.

use std::ops::Deref;

use rustix::process::{Pid, kill_process};
use savepoint_tests::{Cmd, Sandbox, Signal, TWO_VOLUMES, binary, id, loopback_address, wait_for};
use serde_json::Value;

pub const RCON_PASSWORD: &str = "open sesame";

// Lines of the `hooks` section.
pub const QUIESCE: &str = "quiesce: [{rcon: save-off, expect: 'disabled|already'}, {rcon: save-all flush, failOn: Saving failed}]";
pub const UNQUIESCE: &str = "unquiesce: [{rcon: save-on}]";
pub const FLUSH: &str = "flush: [{rcon: save-all}]";
pub const STATUS: &str = "status: [{exec: [./game, status]}]";
pub const STOP: &str = "stop: [{exec: [./game, stop]}]";
pub const START: &str = "start: [{exec: [./start]}]";
pub const AGENT: &str = "quiesce: [{agent: quiesce}]\n  unquiesce: [{agent: unquiesce}]";
pub const ALL: &[&str] = &[QUIESCE, UNQUIESCE, STATUS, STOP, START];

pub const STRICT: &str = "consistency: application-consistent";
pub const STRICT_MAY_STOP: &str = "consistency: application-consistent\nallowStop: true";
pub const STOPPED: &str = "consistency: stopped\nallowStop: true";

/// What the game receives in a backup with [`QUIESCE`] and [`UNQUIESCE`].
pub const FULL_SEQUENCE: [&str; 3] = ["rcon save-off", "rcon save-all flush", "rcon save-on"];

pub struct Game {
    sandbox: Sandbox,
    pub ip: String,
}

impl Game {
    /// A running game, and a target with these top-level `settings` and these `hooks`.
    pub fn new(engine: &str, settings: &str, hooks: &[&str]) -> Self {
        let game = Self {
            sandbox: Sandbox::new(engine),
            ip: loopback_address(),
        };
        std::os::unix::fs::symlink(binary("test-game"), game.path("game")).unwrap();
        game.write("rcon-password", format!("{RCON_PASSWORD}\n"));
        game.configure(settings, hooks);
        game.start_with("");
        game
    }

    pub fn configure(&self, settings: &str, hooks: &[&str]) {
        let ip = &self.ip;
        self.target(&format!(
            "{TWO_VOLUMES}{settings}
rcon: {{address: '{ip}:28575', passwordFile: rcon-password}}
agent: {{url: 'http://{ip}:28090'}}
hooks:
  {}
",
            if hooks.is_empty() {
                "{}".to_owned()
            } else {
                hooks.join("\n  ")
            }
        ));
    }

    pub fn start_with(&self, options: &str) {
        let ip = &self.ip;
        let ports = format!("--rcon {ip}:28575 --agent {ip}:28090");
        self.write_script(
            "start",
            &format!("exec ./game start data/world data/extra {ports} {options}"),
        );
        self.start();
    }

    pub fn start(&self) {
        self.command(self.path("start")).ok();
        self.forget_events();
    }

    pub fn stop(&self) {
        self.ctl("stop").ok();
        self.forget_events();
    }

    pub fn ctl(&self, line: &str) -> Cmd {
        self.command(binary("test-game"))
            .args(line.split_whitespace())
    }

    /// The names are those of `test-game misbehave --help`.
    pub fn misbehave(&self, quirk: &str) {
        self.ctl("misbehave").arg(quirk).ok();
    }

    pub fn behave(&self, quirk: &str) {
        self.ctl("behave").arg(quirk).ok();
    }

    /// The process id, if the game runs.
    pub fn pid(&self) -> Option<i32> {
        self.ctl("status")
            .ok()
            .stdout
            .trim()
            .strip_prefix("running ")?
            .parse()
            .ok()
    }

    pub fn forget_events(&self) {
        self.write("control/events.log", "");
    }

    fn events(&self, prefixes: &[&str]) -> Vec<String> {
        let log = self.read("control/events.log");
        log.lines()
            .filter(|line| prefixes.iter().any(|prefix| line.starts_with(prefix)))
            .map(str::to_owned)
            .collect()
    }

    /// What reached the game since it was started, or since [`Game::forget_events`].
    pub fn commands(&self) -> Vec<String> {
        self.events(&["rcon ", "console ", "agent ", "service "])
    }

    pub fn saw(&self, event: &str) -> bool {
        !self.events(&[event]).is_empty()
    }

    pub fn is_saving(&self) -> bool {
        self.events(&["saving is", "started"])
            .last()
            .is_none_or(|event| event != "saving is off")
    }

    pub fn debt(&self) -> Option<Value> {
        let folders = std::fs::read_dir(self.path("state")).ok()?;
        folders.flatten().find_map(|folder| {
            serde_json::from_slice(&std::fs::read(folder.path().join("debt.json")).ok()?).ok()
        })
    }

    /// The watchdog of a command that this test started.
    pub fn watchdog(&self) -> Pid {
        Pid::from_raw(self.debt().unwrap()["watchdogPid"].as_i64().unwrap() as i32).unwrap()
    }

    pub fn kill_watchdog(&self) {
        let watchdog = self.watchdog();
        kill_process(watchdog, Signal::KILL).unwrap();
        wait_for("the watchdog to die", || {
            !is_alive(watchdog.as_raw_nonzero().get())
        });
    }

    /// Waits for the debt to go, and checks that it was really paid.
    #[track_caller]
    pub fn await_resume(&self) {
        wait_for("the debt to be paid", || self.debt().is_none());
        self.assert_resumed();
    }

    #[track_caller]
    pub fn assert_resumed(&self) {
        let log = self.read("control/events.log");
        assert!(
            self.is_saving() && self.pid().is_some(),
            "not resumed:\n{log}"
        );
        assert_eq!(self.debt(), None);
    }

    /// Whether the point holds the game's invariant.
    pub fn is_whole(&self, point: &Value) -> bool {
        self.in_process().extract(id(point), "copy").exits(0);
        let verdict = self.ctl("check copy/world copy/extra").run();
        assert!(
            verdict.status.success() || verdict.stdout.starts_with("torn"),
            "{verdict}"
        );
        self.remove("copy");
        verdict.status.success()
    }

    /// No point, and no data either: the refusal came before the copying.
    #[track_caller]
    pub fn assert_nothing_copied(&self) {
        let packs = walkdir::WalkDir::new(self.path("repo/data"))
            .into_iter()
            .flatten();
        assert_eq!(packs.filter(|entry| entry.file_type().is_file()).count(), 0);
        assert!(self.points().is_empty());
    }
}

impl Deref for Game {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Drop for Game {
    fn drop(&mut self) {
        // Without its debt, a watchdog exits and starts nothing.
        let _ = std::fs::remove_dir_all(self.path("state"));
        let _ = std::fs::remove_file(self.path("control/hold-shutdown"));
        self.ctl("stop").run();
    }
}

/// The level that a point achieved, and how the server was prepared.
pub fn label(point: &Value) -> [&str; 2] {
    ["achieved", "preparation"].map(|key| point["manifest"]["consistency"][key].as_str().unwrap())
}

pub fn is_alive(pid: i32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/status"))
        .is_ok_and(|status| !status.contains("State:\tZ"))
}
