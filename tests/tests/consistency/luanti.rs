//! A real Luanti (Minetest) server, which generates map for as long as it runs.

use savepoint_tests::{Sandbox, tool, wait_for};

use crate::game::{label, loopback_address};

/// Emerges one map chunk after another, and logs each.
const EXPLORER: &str = r#"
local storage = minetest.get_mod_storage()
local function explore()
    local step = storage:get_int("step") + 1
    storage:set_int("step", step)
    local place = vector.new(step % 300 * 80, 0, math.floor(step / 300) * 80)
    minetest.emerge_area(place, place, function()
        minetest.log("action", "explored " .. step)
        minetest.after(0, explore)
    end)
end
minetest.after(0, explore)
"#;

const TARGET: &str = "profile: luanti
consistency: stopped
allowStop: true
volumes: [{name: world, path: world}]
hooks:
  start: [{exec: [./service, start]}]
  stop: [{exec: [./service, stop]}]
  status: [{exec: [./service, status]}]
";

/// The server holds a lock for as long as it runs. Until it listens, it does not handle SIGTERM.
const SERVICE: &str = r#"
runs() { ! flock -s -n running true; }
case $1 in
start)
    : > server.log
    flock -F running minetestserver --world world --config minetest.conf --logfile '' > server.log 2>&1 &
    echo $! > pid
    until grep -q listening server.log; do kill -0 $! || exit 1; sleep 0.05; done ;;
stop) if runs; then kill "$(cat pid)"; fi ;;
status) if runs; then echo running "$(cat pid)"; else echo stopped; fi ;;
esac"#;

struct Luanti(Sandbox);

impl Luanti {
    fn start() -> Self {
        tool("minetestserver");
        let sandbox = Sandbox::new("builtin");
        sandbox.target(TARGET);
        sandbox.write_script("service", SERVICE);
        let address = loopback_address();
        let settings = "port = 28300\nipv6_server = false\nserver_announce = false\nserver_map_save_interval = 0.2";
        sandbox.write(
            "minetest.conf",
            format!("bind_address = {address}\n{settings}\n"),
        );
        sandbox.write(
            "world/world.mt",
            "gameid = minetest\nbackend = sqlite3\nmod_storage_backend = sqlite3\n",
        );
        sandbox.write("world/worldmods/explorer/mod.conf", "name = explorer\n");
        sandbox.write("world/worldmods/explorer/init.lua", EXPLORER);
        sandbox.mkdir("home");
        let server = Self(sandbox);
        server.0.run("sh service start").ok();
        server
    }

    /// Waits until the server has explored three more chunks, and returns their numbers.
    fn explore(&self) -> Vec<u32> {
        let steps = || -> Vec<u32> {
            let log = self.0.read("server.log");
            log.lines()
                .filter_map(|line| line.split_once("explored ")?.1.parse().ok())
                .collect()
        };
        let before = steps().len();
        wait_for("the map to grow", || steps().len() >= before + 3);
        steps()
    }

    fn query(&self, database: &str, sql: &str) -> String {
        self.0
            .command(tool("sqlite3"))
            .args([database, sql])
            .ok()
            .stdout
            .trim()
            .to_owned()
    }

    fn stop(&self) {
        self.0.run("sh service stop").run();
        self.0.run("flock running true").run();
    }
}

impl Drop for Luanti {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(self.0.path("state"));
        self.stop();
    }
}

#[test]
fn a_real_server_that_generates_map_is_backed_up_restored_and_plays_on() {
    let server = Luanti::start();
    let sandbox = &server.0;
    server.explore();
    let point = sandbox.backup();
    assert_eq!(label(&point), ["stopped", "stopped"]);
    let first_after_backup = server.explore()[0];
    assert!(first_after_backup > 3);

    sandbox.savepoint("restore latest --yes").ok();
    assert_eq!(server.explore()[0], first_after_backup);

    server.stop();
    let blocks = || {
        server
            .query("world/map.sqlite", "select count(*) from blocks")
            .parse::<u32>()
            .unwrap()
    };
    let played_on = blocks();
    sandbox.savepoint("restore latest --yes").ok();
    for database in ["world/map.sqlite", "world/mod_storage.sqlite"] {
        assert_eq!(server.query(database, "pragma integrity_check"), "ok");
    }
    assert!((1..played_on).contains(&blocks()));
    sandbox.run("sh service start").ok();
    assert_eq!(server.explore()[0], first_after_backup);
}

#[test]
fn no_point_of_real_play_is_suspect_but_a_new_world_in_its_place_is() {
    let server = Luanti::start();
    let sandbox = &server.0;
    for policy in ["best-effort", "stopped"] {
        for _ in 0..4 {
            server.explore();
            let point = sandbox.savepoint("backup --consistency").arg(policy).json();
            assert!(point["suspect"].is_null(), "{}", point["suspect"]);
        }
    }
    server.stop();
    sandbox
        .run("find world -maxdepth 1 -type f ! -name world.mt -delete")
        .ok();
    sandbox.remove("world/worldmods");
    sandbox.run("sh service start").ok();
    assert_eq!(sandbox.backup()["suspect"][0]["code"], "shrunk");
}
