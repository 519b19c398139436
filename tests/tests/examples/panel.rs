//! `runtime: {pterodactyl: …}`, against a stand-in for the panel.

use savepoint_tests::{Sandbox, Signal, TWO_VOLUMES, wait_for};

use crate::mock_panel::{MockPanel, TOKEN};

/// One point holds `level 1`, and the level has been `griefed` since.
fn griefed(state: &'static str) -> (Sandbox, MockPanel) {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    sandbox.write("data/world/level.dat", "griefed");
    let panel = MockPanel::start(state, sandbox.path("data/world/level.dat"));
    sandbox.write("token", format!("{TOKEN}\r\n"));
    aim(&sandbox, &panel, "server: 1a7ce997, tokenFile: token");
    (sandbox, panel)
}

fn aim(sandbox: &Sandbox, panel: &MockPanel, rest: &str) {
    let runtime = format!("runtime: {{pterodactyl: {{url: '{}', {rest}}}}}", panel.url);
    sandbox.target(&format!("allowStop: true\n{runtime}\n{TWO_VOLUMES}"));
}

#[test]
fn a_server_that_the_panel_still_calls_offline_is_stopped_for_a_restore() {
    let (sandbox, panel) = griefed("running");
    panel.cache("offline");
    sandbox.savepoint("restore latest --yes").ok();
    let server = panel.server();
    assert_eq!(server.actions, ["stop on griefed", "start on level 1"]);
    assert!(server.requests < 60, "{} requests", server.requests);
}

#[test]
fn a_server_that_the_panel_still_calls_running_stays_stopped() {
    let (sandbox, panel) = griefed("offline");
    panel.cache("running");
    sandbox.savepoint("restore latest --yes").ok();
    assert_eq!(sandbox.read("data/world/level.dat"), "level 1");
    assert!(panel.server().actions.is_empty());
}

#[test]
fn the_watchdog_starts_the_server_and_no_file_holds_the_key() {
    let (sandbox, panel) = griefed("running");
    aim(&sandbox, &panel, "server: 1a7ce997, tokenEnv: PANEL_TOKEN");
    sandbox.remove("token");
    let backup = sandbox.savepoint("backup --consistency stopped");
    let mut backup = backup.env("PANEL_TOKEN", TOKEN).frozen_at("debt.stopped");
    let search = |text| sandbox.command("grep").args(["-rl", text, "."]);
    search("PANEL_TOKEN").ok().says("debt.json");
    search(TOKEN).exits(1);
    backup.signal(Signal::KILL);
    wait_for("the debt to be paid", || {
        sandbox.savepoint("recover --check").run().status.success()
            && panel.server().state == "running"
    });
    assert_eq!(
        panel.server().actions,
        ["stop on griefed", "start on griefed"]
    );
}

#[test]
fn an_answer_that_proves_nothing_refuses_a_restore_and_names_the_remedy() {
    let (sandbox, panel) = griefed("missing");
    let is_refused = |words: &str| {
        let restore = sandbox.savepoint("restore latest --yes").exits(20);
        restore.says(words);
        sandbox.savepoint("doctor").exits(1).says(words);
    };
    is_refused("its node is up");
    panel.server().is_suspended = true;
    is_refused("suspended");
    aim(&sandbox, &panel, "server: 1a7ce998, tokenFile: token");
    is_refused("the whole UUID");
    sandbox.write("token", "ptla_application");
    is_refused("client API key");
    assert_eq!(sandbox.read("data/world/level.dat"), "griefed");
}
