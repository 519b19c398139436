//! A real game in a sandbox. It reads the pipe `console`, and prints to `game.log`.

use std::ops::Deref;

use savepoint_hooks::{Remote, Runner};
use savepoint_manifest::{Hooks, TargetSpec};
use savepoint_tests::{NOBODY, Running, Sandbox, id, is_root, loopback_address, tool, wait_for};
use serde_json::Value;

pub struct Game {
    // Dropped first, so that it ends before its folder does.
    process: Option<Running>,
    sandbox: Sandbox,
    /// Its own, so that no other test takes its port.
    pub ip: String,
}

impl Game {
    /// The volume is `world`. The target has no more than a user must say, and `rest`.
    pub fn new(profile: &str, rest: &str) -> Self {
        let sandbox = Sandbox::new("builtin");
        let [fifo, log] = ["console", "game.log"].map(|name| sandbox.path(name));
        sandbox.target(&format!(
            "profile: {profile}\nvolumes: [{{name: world, path: world}}]\nruntime: {{pidFile: pid}}
console: {{fifo: {fifo:?}, log: {log:?}}}\n{rest}"
        ));
        sandbox.mkdir("world");
        sandbox.run("mkfifo console").ok();
        Self {
            process: None,
            sandbox,
            ip: loopback_address(),
        }
    }

    /// Runs it in `world`, and not as root, which Freeciv refuses. Returns once it prints `ready`.
    pub fn start(&mut self, program: &str, arguments: &[&str], ready: &str) {
        self.write("game.log", "");
        let script = r#"echo $$ >pid; cd world; exec "$@" <>../console >>../game.log 2>&1"#;
        let mut game = self.command("sh").args(["-c", script, "sh"]);
        if is_root() {
            self.run(&format!("chown {NOBODY} . console game.log")).ok();
            self.run(&format!("chown -R {NOBODY} world")).ok();
            game = game.user(NOBODY);
        }
        self.process = Some(game.arg(tool(program)).args(arguments).spawn());
        wait_for(ready, || self.printed().contains(ready));
    }

    /// Freeciv prints its leaders' names in Latin-1.
    pub fn printed(&self) -> String {
        let bytes = std::fs::read(self.path("game.log")).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// As a crash does, so that it saves nothing more.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Types a line, and waits until the game prints `answer`.
    #[track_caller]
    pub fn ask(&self, line: &str, answer: &str) {
        let before = self.printed().len();
        self.write("console", format!("{line}\n"));
        wait_for(answer, || self.printed()[before..].contains(answer));
    }

    /// A point of the running game, which must be a good one under a freeze.
    #[track_caller]
    pub fn live_point(&self) -> Value {
        let point = self.backup();
        let consistency = &point["manifest"]["consistency"];
        assert_eq!(consistency["achieved"], "crash-consistent", "{point}");
        assert_eq!(consistency["preparation"], "frozen", "{point}");
        assert!(point["suspect"].is_null(), "{point}");
        point
    }

    pub fn restore_to(&self, point: &Value) {
        self.restore(id(point)).ok();
    }

    pub fn players(&self) -> Option<u32> {
        let (mut runner, hooks) = self.runner();
        runner.players(&hooks.players)
    }

    pub fn announce(&self, text: &str) -> bool {
        let (mut runner, hooks) = self.runner();
        runner.announce(&hooks.announce, text)
    }

    fn runner(&self) -> (Runner<Remote>, Hooks) {
        let spec = TargetSpec::parse(self.read("target.yaml").as_bytes()).unwrap();
        let target = spec.resolve(None).unwrap();
        (Runner::new(Remote, target.endpoints()), target.hooks)
    }
}

impl Deref for Game {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}
