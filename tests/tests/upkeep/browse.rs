//! `savepoint ls` and `savepoint diff`.

use savepoint_tests::id;
use serde_json::json;

use crate::server;

#[test]
fn ls_lists_a_point_or_a_part_of_it() {
    let sandbox = server("");
    sandbox.backup();
    let listed = sandbox.savepoint("ls latest world/region").json();
    let entries: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| json!([entry["path"], entry["type"], entry["size"]]))
        .collect();
    assert_eq!(
        entries,
        [
            json!(["world/region", "dir", 0]),
            json!(["world/region/r.0.0.mca", "file", 3 << 20])
        ]
    );
    sandbox.savepoint("ls latest").ok().says("extra/mod.jar");
    sandbox
        .savepoint("ls latest world/nether")
        .exits(20)
        .says("world/nether");
}

#[test]
fn diff_gives_the_same_changes_against_the_live_volumes_and_against_their_point() {
    let sandbox = server("");
    let old = sandbox.backup();
    sandbox.savepoint("diff latest").ok().says("No differences");
    sandbox.write("data/world/level.dat", "LEVEL");
    sandbox.write("data/world/new.dat", "new");
    sandbox.remove("data/extra/mod.jar");
    sandbox.write("data/extra/other.jar", "mod");
    sandbox.chmod("data/world/region/r.0.0.mca", 0o600);
    let expected = "- extra/mod.jar\n+ extra/other.jar\nM world/level.dat\n+ world/new.dat\nU world/region/r.0.0.mca\n";
    assert_eq!(sandbox.savepoint("diff latest").ok().stdout, expected);
    sandbox.backup();
    assert_eq!(
        sandbox
            .savepoint(&format!("diff {} latest", id(&old)))
            .ok()
            .stdout,
        expected
    );
}
