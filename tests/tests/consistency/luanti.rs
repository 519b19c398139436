//! A real Luanti (Minetest) server, which generates map for as long as it runs.

use savepoint_tests::{Sandbox, id, loopback_address, tool, wait_for};
use serde_json::Value;

use crate::game::label;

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

/// Like a crowd that builds and digs in one region, so that the map is rewritten and stays its size.
const BUILDERS: &str = r#"
local function build()
    local low = vector.new(math.random(-8, 7) * 32, 0, math.random(-8, 7) * 32)
    local high = vector.add(low, 31)
    minetest.emerge_area(low, high, function(_, _, left)
        if left > 0 then return end
        local map = VoxelManip(low, high)
        local nodes = map:get_param2_data()
        for index = 1, #nodes do nodes[index] = math.random(0, 255) end
        map:set_param2_data(nodes)
        map:write_to_map(false)
        minetest.after(0, build)
    end)
end
for _ = 1, 4 do minetest.after(0, build) end
local storage = minetest.get_mod_storage()
minetest.register_globalstep(function()
    storage:set_int("step", storage:get_int("step") + 1)
    minetest.log("action", "explored " .. storage:get_int("step"))
end)
"#;

const LIVE: &str = "profile: luanti\nvolumes: [{name: world, path: world}]\n";

pub const TARGET: &str = "profile: luanti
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

pub struct Luanti(pub Sandbox);

impl Luanti {
    pub fn start(target: &str, players: &str) -> Self {
        tool("minetestserver");
        let sandbox = Sandbox::new("builtin");
        sandbox.target(target);
        sandbox.write_script("service", SERVICE);
        let address = loopback_address();
        let settings = "port = 28300\nipv6_server = false\nserver_announce = false\nserver_map_save_interval = 0.2";
        // On a busy machine, the game can otherwise unload a block that it is still generating.
        let patience = "server_unload_unused_data_timeout = 3600";
        sandbox.write(
            "minetest.conf",
            format!("bind_address = {address}\n{settings}\n{patience}\n"),
        );
        sandbox.write(
            "world/world.mt",
            "gameid = minetest\nbackend = sqlite3\nmod_storage_backend = sqlite3\n",
        );
        sandbox.write("world/worldmods/explorer/mod.conf", "name = explorer\n");
        sandbox.write("world/worldmods/explorer/init.lua", players);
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

    fn is_sound(&self, world: &str) -> bool {
        let check = |name| {
            let sqlite = self.0.command(tool("sqlite3"));
            sqlite
                .args([&format!("{world}/{name}.sqlite"), "pragma integrity_check"])
                .run()
                .stdout
                == "ok\n"
        };
        check("map") && check("mod_storage")
    }

    /// The copy has the journals too, unless one vanishes meanwhile.
    fn tears_a_plain_copy(&self) -> bool {
        self.0.run("cp -R world plain").run();
        assert!(self.0.exists("plain/map.sqlite") && self.0.exists("plain/mod_storage.sqlite"));
        let is_sound = self.is_sound("plain");
        self.0.remove("plain");
        !is_sound
    }

    /// Returns each point, and whether its databases are sound.
    fn back_up_live(&self, times: usize) -> Vec<(Value, bool)> {
        let one = |_| {
            let point = self.0.in_process().backup().exits(0).json();
            self.0.in_process().extract(id(&point), "copy").exits(0);
            let is_sound = self.is_sound("copy/world");
            self.0.remove("copy");
            (point, is_sound)
        };
        Vec::from_iter((0..times).map(one))
    }

    /// Checks live points, and has the game load every `sample`th. Returns the longest hold.
    fn prove_live_points(&self, times: usize, sample: usize) -> u64 {
        self.explore();
        let points = self.back_up_live(times);
        self.explore();
        for (point, is_sound) in &points {
            assert_eq!(label(point), ["crash-consistent", "locked"]);
            assert!(*is_sound && point["suspect"].is_null(), "{point:#}");
        }
        for (point, _) in points.iter().step_by(sample) {
            self.assert_no_errors();
            self.stop();
            self.0.restore(id(point)).ok();
            self.0.run("sh service start").ok();
            self.explore();
        }
        self.assert_no_errors();
        let held = |(point, _): &(Value, _)| {
            point["manifest"]["consistency"]["held"]["longestMs"].as_u64()
        };
        points.iter().filter_map(held).max().unwrap()
    }

    #[track_caller]
    pub fn assert_no_errors(&self) {
        let log = self.0.read("server.log");
        let is_error = |line: &&str| line.contains("ERROR") || line.contains("Failed");
        assert_eq!(log.lines().find(is_error), None);
    }

    pub fn stop(&self) {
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
    let server = Luanti::start(TARGET, EXPLORER);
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
    let server = Luanti::start(TARGET, EXPLORER);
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

#[test]
fn live_points_of_the_default_profile_are_sound_and_plain_copies_are_not() {
    let server = Luanti::start(LIVE, BUILDERS);
    server.prove_live_points(10, 9);
    wait_for("a torn copy", || server.tears_a_plain_copy());
}

#[test]
#[ignore = "a measurement"]
fn two_hundred_live_points() {
    let server = Luanti::start(LIVE, BUILDERS);
    let longest = server.prove_live_points(200, 20);
    let size = server.0.path("world/map.sqlite").metadata().unwrap().len();
    println!(
        "200 sound points of a map of {} KiB; longest hold {longest} ms",
        size >> 10
    );
    let torn = (0..200).filter(|_| server.tears_a_plain_copy()).count();
    println!("{torn} of 200 plain copies are torn");
    assert!(torn > 0);
}
