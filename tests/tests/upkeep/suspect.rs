//! Points that hold a ruined world are told from good ones, and never push those out.

use std::ops::Range;

use savepoint_tests::{Sandbox, TWO_VOLUMES, binary, id, noise, project_root};
use serde_json::Value;

use crate::{VOLUMES, ids};

/// A world of 30 regions, of which retention keeps two points.
pub fn world(rest: &str) -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!("{VOLUMES}\nretention: {{keepLast: 2}}\n{rest}"));
    write_regions(&sandbox, 0..30, 0);
    sandbox
}

pub fn write_regions(sandbox: &Sandbox, numbers: Range<u64>, seed: u64) {
    for number in numbers {
        let content = noise(1000 * seed + number + 1, 2000);
        sandbox.write(format!("data/world/region/r.{number}.mca"), content);
    }
}

fn collapse(sandbox: &Sandbox) {
    sandbox.remove("data/world/region");
    write_regions(sandbox, 0..2, 0);
}

fn codes(point: &Value) -> Vec<&str> {
    let reasons = point["suspect"].as_array().into_iter().flatten();
    reasons.map(|why| why["code"].as_str().unwrap()).collect()
}

#[track_caller]
fn next_is(sandbox: &Sandbox, expected: &[&str]) -> Value {
    let point = sandbox.backup();
    assert_eq!(codes(&point), expected, "{}", point["suspect"]);
    assert_eq!(codes(&point["manifest"]), expected);
    point
}

#[test]
fn a_collapse_holds_retention_and_is_shown_everywhere_until_the_good_point_is_back() {
    let sandbox = world("");
    let older = next_is(&sandbox, &[]);
    write_regions(&sandbox, 0..9, 1);
    let (good, whole) = (next_is(&sandbox, &[]), sandbox.tree("data"));
    sandbox.savepoint("health").ok();

    collapse(&sandbox);
    let mut suspects = Vec::new();
    for round in 2..6 {
        write_regions(&sandbox, 0..1, round);
        suspects.push(next_is(&sandbox, &["shrunk"]));
        sandbox.savepoint("forget").ok();
    }
    assert_eq!(
        ids(&sandbox),
        [&older, &good, &suspects[2], &suspects[3]].map(id)
    );
    for (command, code) in [("backup", 0), ("health", 1), ("status", 0), ("list", 0)] {
        let said = sandbox.savepoint(command).exits(code);
        said.says("shrank from 32 files").says(&id(&good)[..12]);
    }
    let status = sandbox.savepoint("status").json();
    assert_eq!(status["servers"][0]["lastPoint"]["id"], good["id"]);

    sandbox.restore("latest").ok().says("is suspect");
    next_is(&sandbox, &["shrunk"]);
    sandbox.restore("good").ok();
    sandbox.tree("data").assert_eq(&whole);
    sandbox.restore("undo").ok();
    next_is(&sandbox, &["shrunk"]);
    sandbox.restore("GOOD").ok();
    next_is(&sandbox, &[]);
    sandbox.savepoint("health").ok();
    sandbox.savepoint("forget").ok();
    assert!(!ids(&sandbox).iter().any(|left| left == id(&older)));
}

#[test]
fn an_accepted_point_is_the_new_measure_and_keeps_its_id() {
    let sandbox = world("");
    let old = sandbox.backup();
    sandbox.remove("data/world/region");
    write_regions(&sandbox, 0..30, 1);
    let new = next_is(&sandbox, &["other-world"]);
    sandbox
        .savepoint("accept latest")
        .ok()
        .says("now counts as good");
    sandbox.savepoint("health").ok();
    assert_eq!(
        sandbox.savepoint("manifest validate good").json()["id"],
        new["id"]
    );
    write_regions(&sandbox, 0..5, 2);
    next_is(&sandbox, &[]);
    sandbox.savepoint("forget").ok();
    assert!(!ids(&sandbox).iter().any(|left| left == id(&old)));
}

#[test]
fn a_wipe_or_a_restore_explains_one_change_also_without_a_safety_point() {
    for flag in ["", "--no-safety-point"] {
        let sandbox = world("");
        collapse(&sandbox);
        let small = sandbox.backup();
        write_regions(&sandbox, 0..30, 0);
        sandbox.backup();
        sandbox.restore(&format!("{} {flag}", id(&small))).ok();
        if flag.is_empty() {
            sandbox.remove("state");
        }
        next_is(&sandbox, &[]);

        write_regions(&sandbox, 0..30, 0);
        sandbox.backup();
        let wipe = format!("wipe world --yes --assume-stopped {flag}");
        sandbox.savepoint(&wipe).ok();
        write_regions(&sandbox, 0..12, 7);
        next_is(&sandbox, &[]);
        collapse(&sandbox);
        next_is(&sandbox, &["shrunk"]);
    }
}

#[test]
fn an_essential_file_must_be_in_the_point_with_content() {
    let sandbox = Sandbox::new("builtin");
    let describe = |more: &str| {
        let world = format!("{{name: world, path: data/world, essential: [level.dat], {more}}}");
        sandbox.target(&format!(
            "volumes: [{world}, {{name: extra, path: data/extra}}]"
        ));
    };
    describe("");
    sandbox.write("data/world/nether/level.dat", "nether");
    sandbox.write("data/world/nether/other", "other");
    next_is(&sandbox, &[]);
    describe("exclude: [/level.dat]");
    next_is(&sandbox, &["essential"]);
    describe("");
    sandbox.write("data/world/level.dat", "");
    next_is(&sandbox, &["essential"]);

    sandbox.write("outside/level.dat", "level");
    sandbox.write("data/extra/realm/level.dat", "level");
    for (to, expected) in [
        ("../../outside", &["essential"][..]),
        ("../extra/realm", &[]),
    ] {
        sandbox
            .run(&format!("ln -sf {to}/level.dat data/world/level.dat"))
            .ok();
        next_is(&sandbox, expected);
    }
    sandbox.savepoint("wipe world --yes --assume-stopped").ok();
    assert_eq!(
        codes(&sandbox.savepoint("backup --allow-empty").json()),
        [""; 0]
    );
    sandbox.run("ln -s ../../outside data/world/realm").ok();
    sandbox.savepoint("backup").ok().says("\"realm\" leads to");
    sandbox
        .run("ln -sfn")
        .arg(sandbox.path("data/extra/realm"))
        .arg("data/world/realm")
        .ok();
    next_is(&sandbox, &[]);
}

#[test]
fn a_volume_that_begins_empty_or_drops_out_is_suspect_and_a_renamed_one_is_not() {
    let sandbox = world("");
    sandbox.remove("data/extra/mod.cfg");
    next_is(&sandbox, &["empty"]);
    sandbox.restore("good").exits(20).says("no good point");
    sandbox.write("data/extra/mod.cfg", "easy");
    next_is(&sandbox, &[]);
    sandbox.target(&VOLUMES.replace("name: world", "name: map"));
    next_is(&sandbox, &[]);
    sandbox.target("volumes: [{name: extra, path: data/extra}]");
    next_is(&sandbox, &["volume-gone"]);
}

#[test]
fn volatile_paths_neither_count_as_a_loss_nor_make_a_new_state() {
    let sandbox = world("");
    let volumes = VOLUMES.replace("data/world", "data/world, volatile: [/tiles/]");
    sandbox.target(&format!("{volumes}\nretention: {{keepLast: 2}}"));
    sandbox.write("data/world/tiles/all", noise(1, 1 << 20));
    let evening = sandbox.backup();
    write_regions(&sandbox, 0..1, 1);
    let night = [(); 3].map(|()| {
        sandbox.write(
            "data/world/tiles/all",
            format!("{:?}", std::time::Instant::now()),
        );
        sandbox.run("touch data/world/level.dat").ok();
        next_is(&sandbox, &[])
    });
    sandbox.savepoint("forget").ok().says("different state");
    assert_eq!(ids(&sandbox), [&evening, &night[1], &night[2]].map(id));
}

#[test]
fn an_import_is_judged_but_holds_nothing() {
    let sandbox = world("");
    sandbox.backup();
    sandbox.run("tar -cf part.tar -C data/world level.dat").ok();
    let imported = sandbox.savepoint("import part.tar --map .=world").json();
    assert_eq!(codes(&imported), ["shrunk"]);
    sandbox.savepoint("health").ok();
    sandbox.restore(id(&imported)).ok().says("is suspect");
    next_is(&sandbox, &[]);
}

#[test]
fn points_of_the_first_release_are_judged_by_their_counts() {
    let sandbox = Sandbox::without_repository("builtin");
    let archive = project_root().join("tests/fixtures/0.1/host/collapsed.tar.gz");
    sandbox.run("tar -xzf").arg(archive).arg("./repo").ok();
    sandbox.target(&format!("{TWO_VOLUMES}retention: {{keepLast: 1}}"));
    let points = sandbox.points();
    assert_eq!(
        Vec::from_iter(points.iter().map(codes)),
        [&[][..], &["shrunk"], &["shrunk"]]
    );
    sandbox.remove("data");
    sandbox.savepoint("forget").ok();
    assert_eq!(ids(&sandbox), [&points[0], &points[2]].map(id));
    sandbox
        .savepoint("restore latest --to bad")
        .ok()
        .says("is suspect");
    sandbox.savepoint("restore good --to good").ok();
    assert_eq!(
        sandbox.read("good/world/level.dat"),
        "old world/level.dat\n"
    );
}

/// The benchmark exits with an error if any of its points is suspect.
#[test]
fn play_on_the_benchmarks_worlds_raises_no_alarm() {
    let sandbox = Sandbox::without_repository("builtin");
    let flags = "--tools savepoint --scale 0.01 --repeats 1 --no-restore --folder tmp --savepoint";
    let bench = sandbox
        .command(binary("savepoint-bench"))
        .args(flags.split(' '));
    bench
        .arg(binary("savepoint"))
        .ok()
        .says("Tiny, 0 more points");
}

#[test]
fn a_restored_suspect_point_explains_nothing_even_once_it_is_forgotten() {
    let sandbox = world("");
    let good = sandbox.backup();
    collapse(&sandbox);
    sandbox.backup();
    sandbox.restore("latest").ok();
    for round in 1..5 {
        write_regions(&sandbox, 0..1, round);
        next_is(&sandbox, &["shrunk"]);
        sandbox.savepoint("forget").ok();
    }
    assert_eq!(ids(&sandbox)[0], id(&good));
}

#[test]
fn a_fresh_install_is_another_world_among_the_same_settings_and_play_on_a_young_one_is_not() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target("volumes: [{name: world, path: data, essential: [level.dat]}]");
    for number in 0..40 {
        sandbox.write(format!("data/plugins/{number}.yml"), format!("{number}"));
    }
    let play = |round| {
        write_regions(&sandbox, 0..14, round);
        sandbox.write("data/world/level.dat", format!("level {round}"));
    };
    play(1);
    sandbox.backup();
    play(2);
    next_is(&sandbox, &[]);
    sandbox.remove("data/world");
    play(3);
    next_is(&sandbox, &["other-world"]);
    sandbox.restore("good").ok();
    play(4);
    next_is(&sandbox, &[]);
}
