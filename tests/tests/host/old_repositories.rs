//! Repositories that earlier versions wrote. See `tests/fixtures/README.md`.

use std::fs;

use savepoint_tests::{Sandbox, TWO_VOLUMES, id, project_root, with_both_engines};

use crate::common::{volumes, volumes_in};

with_both_engines!(an_old_lock_from_another_machine_does_not_block_a_backup);

const FIRST: &str = "5f7c67dac3f1d5ba4222fa995dcd021afd7330ac8f61f34aeb470f139c7b5651";
const SECOND: &str = "e8e5996d51c8b1e925b096415c02adb5dc287f71d7f38bb9e8f6dff325821892";

fn with_fixture(engine: &str) -> Sandbox {
    let sandbox = Sandbox::without_repository(engine);
    sandbox
        .run("cp -R")
        .arg(project_root().join("tests/fixtures/0.1/repo"))
        .arg("repo")
        .ok();
    sandbox.target(&format!("versions: {{game: '1.21'}}\n{TWO_VOLUMES}"));
    // Git keeps no empty folder.
    sandbox.mkdir("repo/locks");
    sandbox
}

#[test]
fn the_points_of_version_0_1_list_validate_and_restore() {
    let sandbox = with_fixture("builtin");
    let points = sandbox.points();
    assert_eq!(
        points.iter().take(2).map(id).collect::<Vec<_>>(),
        [FIRST, SECOND]
    );
    assert_eq!(points[2]["manifest"]["kind"], "safety");
    for point in &points {
        assert_eq!(point["state"], "pinned");
        sandbox.savepoint("manifest validate").arg(id(point)).ok();
    }

    sandbox.write("data/world/cache/tile", "excluded by the manifest");
    sandbox.restore(&format!("{FIRST} --accept owner")).ok();
    assert_eq!(sandbox.read("data/world/level.dat"), "first level\n");
    assert_eq!(
        fs::read_link(sandbox.path("data/world/link"))
            .unwrap()
            .to_str(),
        Some("level.dat")
    );
    assert!(sandbox.exists("data/world/cache/tile"));
    let restored = volumes(&sandbox).without("world/cache");
    restored.assert_eq(&volumes_in(&sandbox, &points[0]));

    sandbox.restore("latest --accept owner").ok();
    assert_eq!(sandbox.read("data/world/level.dat"), "second level\n");
}

fn an_old_lock_from_another_machine_does_not_block_a_backup(engine: &str) {
    let sandbox = with_fixture(engine);
    let locks = project_root().join("tests/fixtures/0.1/stale-lock/.");
    sandbox.run("cp -R").arg(locks).arg("repo/locks").ok();
    sandbox
        .restic("snapshots")
        .exits(11)
        .says("locked exclusively");

    let point = sandbox.savepoint("--lock-wait 2s backup").json();
    volumes_in(&sandbox, &point).assert_eq(&volumes(&sandbox));
    sandbox.check_repository();
}
