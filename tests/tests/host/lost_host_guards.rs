//! What `savepoint setup --from` refuses: folders with files, bad paths and damaged points.

use savepoint_repository::BlobKind;
use savepoint_tests::{PASSWORD, Sandbox, TARGETS, snapshot};
use serde_json::{Value, json};

use crate::common::{corrupt_largest_pack, volumes};
use crate::lost_host::{has_a_target, lose_the_host, recover};

/// Replaces the only point with one whose stored target `edit` has changed, or that has none.
fn tamper(sandbox: &Sandbox, point: &mut Value, edit: impl FnOnce(&mut Value)) {
    let session = sandbox.open_repository().session().unwrap();
    let old = snapshot(point).parse().unwrap();
    let mut changed = session.load_snapshot(&old).unwrap();
    let mut top = session.read_tree(&changed.tree).unwrap();
    let bytes = session.read(BlobKind::Data, &top.nodes[1].content[0]);
    let mut stored: Value = serde_json::from_slice(&bytes.unwrap()).unwrap();
    edit(&mut stored);
    let bytes = stored.to_string();
    top.nodes[1].size = bytes.len() as u64;
    top.nodes[1].content = vec![session.put(BlobKind::Data, bytes.as_bytes()).unwrap()];
    if stored.is_null() {
        top.nodes.remove(1);
    }
    changed.tree = session.put(BlobKind::Tree, &top.encode()).unwrap();
    point["snapshot"] = json!(session.commit(&changed).unwrap());
    session.remove_snapshot(&old).unwrap();
}

#[test]
fn no_folder_that_has_a_file_is_written_to() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(
        "volumes:
  - {name: world, path: data/world, exclude: [notes]}
  - {name: extra, path: data/extra, role: reconstructible, include: [mod.cfg]}",
    );
    sandbox.backup();
    lose_the_host(&sandbox);
    sandbox.write("data/extra/mod.cfg", "freshly installed");
    for name in ["level.dat", "notes"] {
        sandbox.write(format!("data/world/{name}"), "new");
        let before = volumes(&sandbox);
        recover(&sandbox, "--yes").exits(20).says("has files");
        volumes(&sandbox).assert_eq(&before);
        assert!(!has_a_target(&sandbox));
        sandbox.remove("data/world");
    }
    sandbox.write(format!("{TARGETS}/survival.yaml"), "name: another");
    recover(&sandbox, "--yes").ok().says("--only extra");
    assert_eq!(sandbox.read("data/world/level.dat"), "level 1");
    assert_eq!(sandbox.read("data/extra/mod.cfg"), "freshly installed");
    assert_eq!(
        sandbox.read(&format!("{TARGETS}/survival.yaml")),
        "name: another"
    );
    assert!(sandbox.exists(format!("{TARGETS}/survival-2.yaml")));
}

#[test]
fn a_stored_path_may_not_lead_to_a_login_or_to_savepoints_own_files() {
    let sandbox = Sandbox::new("builtin");
    let mut point = sandbox.backup();
    lose_the_host(&sandbox);
    sandbox.mkdir("home/.ssh");
    sandbox.run("ln -s home/.ssh link").ok();
    for path in [
        "home/.ssh",
        "link",
        "data/../home/.ssh",
        TARGETS,
        "repo/keys/a",
        "state",
    ] {
        tamper(&sandbox, &mut point, |stored| {
            stored["paths"]["world"] = json!(sandbox.path(path));
        });
        recover(&sandbox, "--yes").exits(20).says("volume world");
        assert_eq!(sandbox.tree("home").files(), [""; 0], "{path}");
        assert!(!sandbox.exists("data") && !sandbox.exists("repo/keys/a"));
    }
    tamper(&sandbox, &mut point, |stored| {
        let word = "\u{1b}[2K\nhooks: {after: [{exec: [touch, ran]}]}\u{2028}";
        stored["target"]["hooks"] = json!({"before": [{"exec": ["touch", word]}]});
    });
    let said = recover(&sandbox, "--yes --into srv").ok();
    assert!(!said.stdout.contains(['\u{1b}', '\u{2028}']), "{said}");
    sandbox.plain("backup").ok();
    assert!(!sandbox.exists(format!("{TARGETS}/ran")));
}

#[test]
fn without_a_usable_stored_target_the_snapshot_still_says_where_two_volumes_were() {
    let sandbox = Sandbox::new("builtin");
    let (mut point, saved) = (sandbox.backup(), volumes(&sandbox));
    for stored in [json!({"version": 2}), Value::Null] {
        lose_the_host(&sandbox);
        tamper(&sandbox, &mut point, |old| *old = stored);
        recover(&sandbox, "--yes")
            .ok()
            .says("only the manifest's volumes");
        volumes(&sandbox).assert_eq(&saved);
    }
}

#[test]
fn a_damaged_point_or_a_wrong_address_leaves_no_target() {
    let sandbox = Sandbox::new("builtin");
    recover(&sandbox, "--yes").exits(20).says("no point");
    sandbox.write("data/world/region", savepoint_tests::noise(1, 200_000));
    sandbox.backup();
    lose_the_host(&sandbox);
    recover(&sandbox, "--yes")
        .env("RESTIC_PASSWORD", "wrong")
        .exits(12);
    let typo = sandbox.plain("setup --from typo --yes");
    typo.env("RESTIC_PASSWORD", PASSWORD).exits(10);
    assert!(!sandbox.exists("typo") && !sandbox.exists("home"));
    corrupt_largest_pack(&sandbox);
    recover(&sandbox, "--yes").run().exits_with_one_of(&[1, 20]);
    assert!(!has_a_target(&sandbox));
}
