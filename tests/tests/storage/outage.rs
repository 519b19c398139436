//! Storage that fails under a restore does not keep the server down.

use savepoint_tests::TWO_VOLUMES;

use crate::proxy::Fault;
use crate::store::Store;

#[test]
fn a_server_that_was_stopped_for_a_restore_is_started_at_max_pause() {
    let mut store = Store::rest();
    let proxy = store.behind_proxy();
    let sandbox = &store.sandbox;
    let target = format!(
        "name: survival
maxPause: 2s
hooks:
  status: [{{exec: [cat, status]}}]
  stop: [{{exec: [sh, -c, 'touch down; echo stopped > status']}}]
  start: [{{exec: [sh, -c, 'echo running > status']}}]
{TWO_VOLUMES}"
    );
    sandbox.write("target.yaml", target);
    sandbox.write("status", "running");
    store.savepoint("backup --init").ok();
    sandbox.write("data/world/level.dat", "level 2");
    let down = sandbox.path("down");
    proxy.fail_always(Fault::Answer(503, String::new()), move |_| down.exists());
    let restore = store.savepoint("restore latest --yes --retry-for 1h");
    restore
        .exits(1)
        .says("nothing was changed")
        .says("maxPause");
    assert!(sandbox.exists("down"));
    assert_eq!(sandbox.read("status"), "running\n");
    assert_eq!(sandbox.read("data/world/level.dat"), "level 2");
    store.savepoint("recover --check").ok();
}
