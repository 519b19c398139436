//! `restore --area` and `diff --chunks`. The regions are written and read by `fastanvil`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use fastanvil::Region;
use savepoint_tests::{Sandbox, id, noise, share_steps};
use serde_json::json;

const TARGET: &str = "profile: minecraft-java\nskipQuiesce: true\nhooks: {players: []}
volumes: [{name: world, path: data/world}]\n";
/// The chunks from -1,-1 to 0,1, which lie in four regions.
const AREA: &str = "--area -5,-16:15,20";
const INSIDE: [(i32, i32); 6] = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 0), (0, 1)];
const BESIDE: [(i32, i32); 5] = [(-2, 0), (1, 0), (0, 2), (0, -2), (40, 40)];

/// By folder and coordinates.
type Chunks = BTreeMap<(String, (i32, i32)), Vec<u8>>;

struct World(Sandbox);

impl World {
    fn new() -> Self {
        let sandbox = Sandbox::new("builtin");
        sandbox.target(TARGET);
        sandbox.write("data/world/server.properties", "level-name=main\r\n");
        Self(sandbox)
    }

    /// A later `version` is larger, so that chunks move within their file.
    fn build(&self, folder: &str, places: &[(i32, i32)], version: u64) {
        self.0.mkdir(format!("data/world/{folder}"));
        for (x, z) in places {
            let path = self
                .0
                .path(format!("data/world/{folder}/r.{}.{}.mca", x >> 5, z >> 5));
            let mut options = File::options();
            let file = options
                .read(true)
                .write(true)
                .create(true)
                .open(path)
                .unwrap();
            let region = match file.metadata().unwrap().len() {
                0 => Region::create(file),
                _ => Region::from_stream(file),
            };
            let data = noise(
                version << 32 | u64::from((x * 1000 + z).cast_unsigned()),
                3000 * version as usize,
            );
            region
                .unwrap()
                .write_chunk((x & 31) as usize, (z & 31) as usize, &data)
                .unwrap();
        }
    }

    fn chunks(&self) -> Chunks {
        let (root, mut chunks) = (self.0.path("data/world"), Chunks::new());
        for file in walkdir::WalkDir::new(&root).into_iter().flatten() {
            let name = Vec::from_iter(file.file_name().to_str().unwrap().split('.'));
            let folder = file.path().parent().unwrap().strip_prefix(&root);
            let (["r", x, z, "mca"], Ok(folder)) = (&name[..], folder) else {
                continue;
            };
            let [x, z] = [x, z].map(|number| number.parse::<i32>().unwrap() * 32);
            let mut region = Region::from_stream(File::open(file.path()).unwrap()).unwrap();
            for chunk in region.iter().map(Result::unwrap) {
                let at = (x + chunk.x as i32, z + chunk.z as i32);
                chunks.insert((folder.to_str().unwrap().into(), at), chunk.data);
            }
        }
        chunks
    }

    /// A point, and then changes everywhere. Returns what restoring [`AREA`] of `dimension` must give.
    fn grief(&self, dimensions: &[&str], dimension: &str) -> Chunks {
        for folder in dimensions {
            self.build(
                &format!("{folder}/region"),
                &[&INSIDE[1..], &BESIDE].concat(),
                1,
            );
            self.build(&format!("{folder}/entities"), &[INSIDE[4], BESIDE[1]], 1);
        }
        self.0.in_process().backup().exits(0);
        let then = self.chunks();
        for folder in dimensions {
            self.0.remove(format!("data/world/{folder}/entities"));
            self.build(
                &format!("{folder}/region"),
                &[&INSIDE[..5], &BESIDE].concat(),
                2,
            );
            self.build(&format!("{folder}/poi"), &[INSIDE[4], BESIDE[1]], 2);
        }
        let is_restored = |(folder, at): &(String, _)| {
            folder.rsplit_once('/').unwrap().0 == dimension && INSIDE.contains(at)
        };
        let kept = self
            .chunks()
            .into_iter()
            .filter(|(key, _)| !is_restored(key));
        kept.chain(then.into_iter().filter(|(key, _)| is_restored(key)))
            .collect()
    }

    #[track_caller]
    fn assert_has(&self, expected: &Chunks) {
        let found = self.chunks();
        let keys = found.keys().chain(expected.keys());
        let wrong = Vec::from_iter(keys.filter(|key| found.get(key) != expected.get(key)));
        assert!(wrong.is_empty(), "{wrong:?}");
    }
}

#[test]
fn exactly_the_touched_chunks_go_back_in_every_layout_and_undo_takes_that_back() {
    let vanilla = ["main", "main/DIM-1", "main/DIM1", "old", "old/DIM-1"];
    let paper = ["main", "main_nether/DIM-1", "main_the_end/DIM1"];
    let new = [
        "main/dimensions/minecraft/overworld",
        "main/dimensions/my/mine [1]",
    ];
    for (layout, chosen, flag) in [
        (&vanilla[..], 0, None),
        (&vanilla, 4, Some("old/DIM-1")),
        (&paper, 1, Some("Nether")),
        (&new, 0, Some("minecraft:overworld")),
        (&new, 1, Some("my:mine [1]")),
    ] {
        let world = World::new();
        let expected = world.grief(layout, layout[chosen]);
        let before = world.0.tree("data");
        let flag = flag.map(|name| format!("--dimension={name}"));
        let restore = |more: &str| {
            world
                .0
                .restore(&format!("latest {AREA} {more}"))
                .args(&flag)
        };
        restore("--dry-run").ok().says("the area -16,-16:15,31");
        world.0.tree("data").assert_eq(&before);
        restore("").ok();
        world.assert_has(&expected);
        assert_eq!(restore("").json()["unchanged"], true);
        world.0.restore("undo").ok();
        assert_eq!(world.0.tree("data").files(), before.files());
        restore("").ok().says("Restored the area");
        world.assert_has(&expected);
    }
}

#[test]
fn what_the_game_saves_as_it_shuts_down_is_kept() {
    let world = World::new();
    let mut expected = world.grief(&["main"], "main");
    world.0.run("cp -r data/world/main/region playing").ok();
    world.build("main/region", &[BESIDE[1], INSIDE[5]], 3);
    let key = ("main/region".to_owned(), BESIDE[1]);
    expected.insert(key.clone(), world.chunks()[&key].clone());
    world.0.run("mv data/world/main/region saved").ok();
    world.0.run("cp -r playing data/world/main/region").ok();
    world.0.write("state-now", "running");
    world.0.target(&TARGET.replace(
        "players: []",
        "players: [], announce: [], status: [{exec: [cat, state-now]}], start: [{exec: [sh, -c, echo running > state-now]}],
  stop: [{exec: [sh, -c, cp saved/* data/world/main/region; echo stopped > state-now]}]",
    ));
    world
        .0
        .savepoint(&format!("restore latest {AREA} --yes"))
        .ok();
    world.assert_has(&expected);
}

#[test]
fn a_damaged_region_is_mended_and_an_external_chunk_comes_with_its_file() {
    let world = World::new();
    let path = |name: &str| world.0.path(format!("data/world/main/region/{name}"));
    world.build("main/region", &[(0, 0), (0, 1), (1, 0), (2, 0)], 1);
    for name in ["c.0.0.mcc", "c.1.0.mcc"] {
        fs::write(path(name), "then").unwrap();
    }
    world.0.in_process().backup().exits(0);
    let sound = fs::read(path("r.0.0.mca")).unwrap();
    for name in ["c.0.0.mcc", "c.0.1.mcc", "c.1.0.mcc"] {
        fs::write(path(name), "now").unwrap();
    }
    // The first chunk is overwritten, and the last, which lies beside the area, is cut off.
    let file = File::options().write(true).open(path("r.0.0.mca")).unwrap();
    file.write_all_at(&[0xff; 100], 8192).unwrap();
    file.set_len(5 * 4096).unwrap();
    drop(file);

    world.0.restore(&format!("latest {AREA}")).ok();
    let read = |bytes: &[u8], x, z| {
        Region::from_stream(std::io::Cursor::new(bytes.to_vec()))
            .unwrap()
            .read_chunk(x, z)
            .ok()
            .flatten()
    };
    let mended = fs::read(path("r.0.0.mca")).unwrap();
    for (x, z) in [(0, 0), (0, 1), (1, 0)] {
        assert_eq!(read(&mended, x, z).unwrap(), read(&sound, x, z).unwrap());
    }
    assert_eq!(
        mended[5 * 4096..6 * 4096],
        [0; 4096],
        "the lost chunk's entry leads to no other"
    );
    let external =
        ["c.0.0.mcc", "c.0.1.mcc", "c.1.0.mcc"].map(|name| fs::read_to_string(path(name)).ok());
    assert_eq!(external, [Some("then".into()), None, Some("now".into())]);

    fs::write(path("r.0.0.mca"), "not even a header").unwrap();
    world.0.restore("latest --area 0,0:79,31").ok();
    assert_eq!(world.chunks().len(), 4);
}

#[test]
fn a_kill_at_any_step_loses_no_chunk_even_if_the_server_writes_before_recover() {
    let reruns = share_steps(|steps| {
        let (world, mut reruns) = (World::new(), 0);
        let expected = world.grief(&["main"], "main");
        let old = world.chunks();
        world.0.run("cp -a data/world/main griefed").ok();
        for step in steps {
            let outcome = world
                .0
                .restore(&format!("latest {AREA}"))
                .fault(&format!("kill:{step}"))
                .run();
            if !outcome.fault_fired() {
                outcome.exits(0);
                break;
            }
            let mut expected = expected.clone();
            if !world.0.in_process().check().status.success() {
                // This voids the journal's edits, so that the request is run again.
                let was_there = world.0.exists("data/world/main/region/r.0.0.mca");
                world.build("main/region", &[BESIDE[1]], 3);
                let key = ("main/region".to_owned(), BESIDE[1]);
                // A region that the game has made anew lacks all else, so the saved one counts.
                expected.extend(world.chunks().remove_entry(&key).filter(|_| was_there));
                let said = world.0.savepoint("recover").ok();
                reruns += usize::from(said.stderr.contains("saved first"));
            }
            let _ = fs::remove_dir_all(world.0.path("data/world/.savepoint"));
            let is_beside = |(_, at): &(String, _)| *at == BESIDE[1];
            // A restore that had changed nothing yet is dropped.
            if world
                .chunks()
                .iter()
                .any(|(key, data)| !is_beside(key) && old.get(key) != Some(data))
            {
                world.assert_has(&expected);
            }
            world.0.remove("data/world/main");
            world.0.run("cp -a griefed data/world/main").ok();
        }
        reruns
    });
    assert!(reruns.iter().sum::<usize>() > 0);
}

#[test]
fn what_is_unclear_or_unsafe_is_refused_and_changes_nothing() {
    let world = World::new();
    world.0.in_process().backup().exits(0);
    world
        .0
        .restore(&format!("latest {AREA}"))
        .exits(20)
        .says("no chunks");
    world.grief(&["one", "two", "two/DIM1"], "");
    world.0.mkdir("data/world/two/dimensions/minecraft");
    world
        .0
        .run("mv data/world/two/DIM1 data/world/two/dimensions/minecraft/the_end")
        .ok();
    let before = world.0.tree("data");
    for (flags, code, words) in [
        ("", 20, "world/one, world/two"),
        ("--dimension nether", 20, "--dimension one of"),
        (
            "--dimension two/dimensions/minecraft/the_end",
            20,
            "has moved",
        ),
        ("--dimension one --no-safety-point", 20, "a crash could"),
        ("--dimension one --low-space", 20, "a crash could"),
        ("--only world", 2, "--only"),
    ] {
        world
            .0
            .restore(&format!("latest {AREA} {flags}"))
            .exits(code)
            .says(words);
    }
    world
        .0
        .restore("latest --area 1,64,1:2,64,2")
        .exits(2)
        .says("without their heights");
    world.0.tree("data").assert_eq(&before);
}

#[test]
fn diff_names_the_changed_chunks_as_areas() {
    let world = World::new();
    world.build("main/region", &[(0, 0), (1, 1), (5, 5), (-40, 3)], 1);
    world.build("main/DIM-1/region", &[(0, 0)], 1);
    let first = world.0.backup();
    world.0.remove("data/world/main/region/r.-2.0.mca");
    world.build("main/region", &[(0, 0), (1, 1), (9, 9)], 2);
    world.build("main/region", &[(5, 5)], 1);
    let diff = format!("diff --chunks {}", id(&first));
    let live = world.0.savepoint(&diff).ok().stdout;
    let lines = [
        "overworld: 4 chunks changed",
        "M 0,0:31,31  (2 chunks)",
        "- -640,48:-625,63  (1 chunk)",
        "+ 144,144:159,159  (1 chunk)",
    ];
    assert_eq!(Vec::from_iter(live.lines().map(str::trim)), lines);
    world.0.backup();
    let maps = world.0.savepoint(&format!("{diff} latest")).json();
    assert_eq!(
        maps[0]["chunks"][0],
        json!({"x": -40, "z": 3, "change": "removed"})
    );
    assert_eq!(
        (&maps[1]["dimension"], &maps[1]["chunks"]),
        (&json!("the_nether"), &json!([]))
    );
}

#[test]
fn a_point_that_lacks_the_area_or_has_it_broken_replaces_nothing() {
    let world = World::new();
    for folder in ["main/region", "main/DIM-1/region", "main/DIM1/region"] {
        world.build(folder, &[(0, 0), (1, 0)], 1);
    }
    let spoil = |folder: &str, at, bytes: &[u8]| {
        let path = world
            .0
            .path(format!("data/world/{folder}/region/r.0.0.mca"));
        File::options()
            .write(true)
            .open(path)
            .unwrap()
            .write_all_at(bytes, at)
            .unwrap();
    };
    world.0.write("data/world/main/level.dat", "level");
    spoil("main", 8192 + 5, &[0xff; 50]);
    spoil("main/DIM1", 0, &[0; 8192]);
    world
        .0
        .target(&TARGET.replace("data/world}", "data/world, exclude: [DIM-1]}"));
    world.0.backup();
    world.0.target(TARGET);
    for folder in ["main/region", "main/DIM1/region", "next/region"] {
        world.build(folder, &[(0, 0), (1, 0)], 2);
    }
    let before = world.0.tree("data");
    for (flags, words) in [
        ("0,0:1,1", "broken in that area"),
        ("0,0:511,511", "broken in that area"),
        ("0,0:1,1 --dimension end", "all zeros"),
        ("0,0:1,1 --dimension next", "does not have the world"),
        ("0,0:1,1 --dimension nether", "does not cover"),
    ] {
        world
            .0
            .restore(&format!("latest --area {flags}"))
            .exits(20)
            .says(words);
    }
    world.0.tree("data").assert_eq(&before);

    world.0.restore("latest --area 16,0:17,1").ok();
    world
        .0
        .write("data/world/main/region/c.900.900.mcc", "far away");
    world.0.restore("undo").ok();
    assert!(world.0.exists("data/world/main/region/c.900.900.mcc"));
}
