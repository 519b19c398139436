//! Containers of Docker and Podman, with Savepoint on the host.

use std::os::unix::net::UnixListener;

use savepoint_tests::wait_for;
use serde_json::json;

use crate::engine::{Game, import_game, own_host, shared_host};
use crate::machine::{achieved, project_file};

#[test]
fn a_docker_container_is_discovered_and_left_as_it_was_found() {
    let Some(host) = shared_host() else { return };
    is_discovered_and_left_as_found(&Game::run(&host, "docker", "mc", "--restart always"));
}

#[test]
fn so_is_one_of_podman() {
    let Some(host) = shared_host() else { return };
    import_game(&host, "podman");
    let options = "--restart always -p 127.0.0.1:30000:25575";
    is_discovered_and_left_as_found(&Game::run(&host, "podman", "pod", options));
}

fn is_discovered_and_left_as_found(game: &Game) {
    let manifest = &game.savepoint("backup --init --json").ok().json()["manifest"];
    assert_eq!(
        manifest["consistency"]["achieved"],
        "application-consistent"
    );
    assert_eq!(manifest["volumes"][0]["name"], "world");
    assert_eq!(manifest["volumes"][0]["mountPaths"], json!(["/data"]));
    let image = manifest["versions"]["images"][0].as_str().unwrap();
    assert!(image.contains("itzg/minecraft-server"), "{image}");
    game.savepoint("doctor").ok();

    let stopped = "backup --consistency stopped --json";
    assert_eq!(achieved(game.savepoint(stopped).ok()), "stopped");
    game.await_up();

    game.order("pause");
    game.savepoint("backup").ok().says("frozen");
    game.set_level("griefed");
    game.savepoint("restore latest --yes").ok();
    assert_eq!([game.state(), game.level()], ["paused always", "good"]);
    game.order("unpause");
    game.await_up();

    game.set_level("corrupt");
    game.order("restart");
    let Game { engine, name, .. } = game;
    let crashes = format!("{engine} inspect -f {{{{.RestartCount}}}} {name} | grep -vx 0");
    game.host.wait_for(&crashes);
    game.savepoint("restore latest --yes").ok();
    game.await_up();
    assert_eq!([game.state(), game.level()], ["running always", "good"]);

    game.order("stop");
    assert_eq!(achieved(game.savepoint(stopped).ok()), "stopped");
    game.set_level("griefed");
    game.savepoint("restore latest --yes").ok();
    assert_eq!([game.state(), game.level()], ["exited always", "good"]);

    game.order("start");
    game.await_up();
    game.order("kill");
    wait_for("the kill", || game.state().starts_with("exited"));
    game.savepoint(stopped).exits(21).says("killed");
}

#[test]
fn a_step_runs_inside_the_container_and_is_judged_as_any_other() {
    let Some(host) = shared_host() else { return };
    let game = Game::run(&host, "docker", "inner", "");
    let flush = |script: &str| {
        game.target(&format!(
            "runtime: {{docker: inner}}\nhooks: {{quiesce: [], flush: [
            {{exec: [sh, -c, '{script}'], inside: true, expect: saved, timeout: 20s}}]}}"
        ));
        game.savepoint("backup --init")
    };
    flush("echo flushed >/data/level.dat; echo saved").ok();
    assert_eq!(game.level(), "flushed");
    flush("echo no room >&2; exit 3").exits(1).says("no room");
    game.target(
        "runtime: {docker: inner}\nhooks: {unquiesce: [{exec: [touch, /on], inside: true}], quiesce: [{inside: true,
        timeout: 5s, exec: [sh, -c, 'until [ -e /go ]; do sleep 0.1; done; rm /on']}]}",
    );
    game.savepoint("backup").exits(22).says("still running");
    host.sh("docker exec inner touch /go").ok();
    host.wait_for("savepoint -f /srv/inner.yaml recover --check");
    host.sh("docker exec inner ls /on").ok();
    flush("yes").exits(1).says("longer than");
}

#[test]
fn a_container_that_a_stop_would_harm_is_not_stopped() {
    let Some(host) = shared_host() else { return };
    let game = Game::run(&host, "docker", "fleeting", "--rm");
    game.savepoint("backup --init").ok();
    game.set_level("griefed");
    game.savepoint("restore latest --yes")
        .exits(20)
        .says("--rm");
    let stopped = game.savepoint("backup --consistency stopped").exits(21);
    stopped.says("--rm");
    assert_eq!([game.state(), game.level()], ["running no", "griefed"]);

    let labels = "-l Service=Pterodactyl -l ContainerType=server_process";
    let game = Game::run(&host, "docker", "owned", labels);
    for line in ["backup --init", "wipe world --yes --assume-stopped"] {
        game.savepoint(line).exits(20).says("pterodactyl:");
    }
    assert_eq!([game.state(), game.level()], ["running no", "good"]);
}

#[test]
fn a_volume_that_is_mounted_only_while_the_container_runs_is_never_taken_for_its_folder() {
    let Some(host) = shared_host() else { return };
    host.sh("mkdir /srv/bound
        docker volume create -o type=none -o o=bind -o device=/srv/bound bound
        docker volume create -o type=tmpfs -o device=tmpfs passing")
        .ok();
    let game = Game::run(&host, "docker", "odd", "-v bound:/mods -v passing:/net");
    game.savepoint("backup --init").exits(2).says("only while");
    game.target("runtime: {docker: odd}\nvolumes: [{name: net, role: excluded}]");
    host.sh("echo a >/srv/bound/mod; savepoint -f /srv/odd.yaml backup --init; rm /srv/bound/mod")
        .ok();
    game.savepoint("restore latest --yes").ok();
    host.sh("grep -x a /srv/bound/mod").ok();
}

#[test]
fn a_container_that_is_started_made_anew_or_removed_in_mid_restore_is_noticed() {
    let Some(host) = shared_host() else { return };
    let game = Game::run(&host, "docker", "fickle", "");
    game.savepoint("backup --init").ok();
    let anew = |folder: &str| {
        format!(
            "docker rm -f fickle; docker create --name fickle -v /srv/{folder}:/data itzg/minecraft-server"
        )
    };
    for (job, step, meanwhile, words) in [
        (
            "started",
            "restore.swap",
            "docker start fickle; docker kill fickle; docker wait fickle".to_owned(),
            "read a mixture",
        ),
        ("anew", "restore.staged", anew("elsewhere"), "other volumes"),
    ] {
        game.set_level("griefed");
        host.suspend(job, "-f /srv/fickle.yaml restore latest --yes", step);
        host.sh(&format!("{meanwhile}; systemctl kill -s CONT {job}"))
            .ok();
        host.wait_for(&format!(
            "systemctl is-failed {job} && journalctl -t savepoint | grep '{words}'"
        ));
    }

    host.sh(&format!("{}; docker start fickle", anew("fickle")))
        .ok();
    game.await_up();
    let kill = "SAVEPOINT_TEST_FAULT=kill:restore.swap";
    assert!(game.with(kill, "restore latest --yes").run().fault_fired());
    game.order("rm");
    game.savepoint("recover").ok();
    assert_eq!(game.level(), "good");
}

#[test]
fn the_restart_policy_is_put_back_whoever_dies() {
    let Some(host) = shared_host() else { return };
    let game = Game::run(&host, "docker", "mortal", "--restart on-failure:7");
    game.savepoint("backup --init").ok();
    game.set_level("griefed");
    for state in ["running", "exited"] {
        let found = format!("{state} on-failure");
        let kill = "SAVEPOINT_TEST_FAULT=kill:autostart.suspended";
        assert!(game.with(kill, "restore latest --yes").run().fault_fired());
        wait_for("the watchdog", || game.state() == found);

        let restore = "-f /srv/mortal.yaml restore latest --yes";
        host.suspend("mortal", restore, "autostart.suspended");
        host.sh("systemctl kill -s KILL mortal").ok();
        host.wait_for("systemctl is-failed mortal && systemctl reset-failed mortal");
        assert_eq!(game.state(), "exited no");
        game.savepoint("recover").ok();
        assert_eq!(game.state(), found);
        host.sh(
            "docker inspect -f {{.HostConfig.RestartPolicy.MaximumRetryCount}} mortal | grep -x 7",
        )
        .ok();
        game.order("stop");
    }
}

#[test]
fn after_a_power_cut_in_mid_swap_no_container_starts_until_its_restore_is_finished() {
    let Some(host) = own_host() else { return };
    let games = ["up", "down", "other"].map(|n| Game::run(&host, "docker", n, "--restart always"));
    let [up, down, other] = &games;
    down.order("stop");
    for game in [up, down] {
        game.savepoint("backup --init").ok();
        game.set_level("griefed");
        let restore = format!("-f /srv/{}.yaml restore latest --yes", game.name);
        host.suspend(game.name, &restore, "restore.swap");
    }
    let backed_up = Game::run(&host, "docker", "backed-up", "");
    let backup = "-f /srv/backed-up.yaml backup --init --consistency stopped";
    host.suspend("backup", backup, "debt.stopped");
    host.power_cycle();
    other.await_up();
    assert_eq!([up.state(), down.state()], ["exited no", "exited no"]);

    host.sh("systemctl stop docker.socket docker").ok();
    up.savepoint("recover --check --ignore-debt").exits(22);
    other.savepoint("recover --check").ok();
    backed_up.savepoint("recover").exits(22);
    host.sh("systemctl start docker").ok();
    backed_up.savepoint("recover").ok();
    assert_eq!(backed_up.state(), "running no");

    for (game, state) in [(up, "running always"), (down, "exited always")] {
        game.savepoint("recover").ok();
        assert_eq!([game.state(), game.level()], [state, "good"]);
    }
}

#[test]
fn points_can_be_read_and_a_server_can_start_without_the_container_or_the_engine() {
    let Some(host) = shared_host() else { return };
    let game = Game::run(&host, "docker", "gone", "");
    game.savepoint("backup --init").ok();
    game.order("rm -f");
    let _never_answers = UnixListener::bind(host.path("/srv/silent.sock")).unwrap();
    for (variables, folder) in [("", "a"), ("DOCKER_HOST=unix:///srv/silent.sock", "b")] {
        let extract = format!("restore latest --to /srv/gone-{folder}");
        for line in ["recover --check", "list", "health", &extract] {
            game.with(variables, line).ok();
        }
    }
    game.savepoint("doctor").exits(1).says("does not exist");
    game.set_level("griefed");
    game.savepoint("restore latest --yes").exits(20);
    game.savepoint("restore latest --yes --assume-stopped").ok();
    assert_eq!(game.level(), "good");

    game.target("runtime: {docker: mistyped}");
    game.savepoint("backup").exits(1).says("does not exist");
    for line in ["recover --check", "list"] {
        game.savepoint(line).ok();
    }
}

#[test]
fn the_manuals_hooks_serve_a_running_a_paused_and_a_crash_looping_container() {
    let Some(host) = shared_host() else { return };
    let options = "--restart unless-stopped --network host";
    let game = Game::run(&host, "docker", "hooked", options);
    let manual = project_file("docs/hooks.md");
    let hooks = manual.split("```").nth(1).unwrap();
    let hooks = hooks.trim_start_matches("yaml").replace("mc]", "hooked]");
    game.target(&format!("volumes: [{{name: world, path: hooked}}]{hooks}"));
    let savepoint = |line: &str| game.with("RCON_PASSWORD=only-hooked-knows", line);
    let stopped = savepoint("backup --init --json --consistency stopped").ok();
    assert_eq!(achieved(stopped), "stopped");
    game.await_up();

    game.order("pause");
    savepoint("backup").ok().says("frozen");
    assert_eq!(game.state(), "paused unless-stopped");
    game.order("unpause");

    game.set_level("corrupt");
    game.order("restart");
    wait_for("a crash", || game.state().starts_with("restarting"));
    savepoint("restore latest --yes").ok();
    game.await_up();
    assert_eq!(game.level(), "good");
}
