//! A wipe is a restore to nothing.

use savepoint_tests::{Sandbox, TWO_VOLUMES};

use crate::common::volumes;

fn with_an_install_and_excludes() -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    let two = TWO_VOLUMES.replace("/data}", "/data, exclude: [cache/]}");
    sandbox.target(&format!(
        "{two}  - {{name: install, path: data/install, role: reconstructible, reason: SteamCMD}}"
    ));
    sandbox.write("data/world/cache/tile", "excluded");
    sandbox.write("data/install/server.bin", "in no backup");
    sandbox
}

#[test]
fn the_required_volumes_are_emptied_and_undo_refills_them() {
    let sandbox = with_an_install_and_excludes();
    sandbox.chmod("data/world", 0o750);
    let before = volumes(&sandbox);
    let report = sandbox.savepoint("wipe --yes --assume-stopped").json();
    assert_eq!(
        volumes(&sandbox).files(),
        ["install/server.bin", "world/cache/tile"]
    );
    assert_eq!(sandbox.run("stat -c %a data/world").ok().stdout, "750\n");
    assert_eq!(report["safetyPoint"], sandbox.points()[0]["id"]);

    sandbox.restore("undo").ok();
    volumes(&sandbox).assert_eq(&before);
}

#[test]
fn a_named_volume_is_wiped_alone_and_saved_first_whatever_its_role() {
    let sandbox = with_an_install_and_excludes();
    let before = volumes(&sandbox);
    sandbox
        .savepoint("wipe install --yes --assume-stopped")
        .ok();
    assert!(sandbox.tree("data/install").files().is_empty());
    volumes(&sandbox)
        .without("install")
        .assert_eq(&before.clone().without("install"));

    sandbox.restore("undo").ok();
    volumes(&sandbox).assert_eq(&before);
}

#[test]
fn a_wipe_that_is_refused_or_only_planned_changes_nothing() {
    let sandbox = with_an_install_and_excludes();
    let before = volumes(&sandbox);
    sandbox
        .savepoint("wipe --yes")
        .exits(20)
        .says("--assume-stopped");
    let typo = sandbox
        .savepoint("wipe extra wrold --yes --assume-stopped")
        .run();
    typo.exits_with_one_of(&[2, 20]).says("wrold");
    sandbox
        .savepoint("wipe --dry-run --assume-stopped")
        .ok()
        .says("level.dat");
    assert!(sandbox.points().is_empty());
    sandbox.remove("repo");
    sandbox.savepoint("wipe --yes --assume-stopped").exits(10);
    volumes(&sandbox).assert_eq(&before);
}

#[test]
fn a_killed_wipe_is_completed_by_recover() {
    let sandbox = Sandbox::new("builtin");
    let before = volumes(&sandbox);
    sandbox
        .savepoint("wipe --yes --assume-stopped")
        .killed_at("restore.swap");
    sandbox.savepoint("recover --check").exits(22);
    sandbox.savepoint("recover").ok();
    assert!(volumes(&sandbox).files().is_empty());
    sandbox.restore("undo").ok();
    volumes(&sandbox).assert_eq(&before);
}
