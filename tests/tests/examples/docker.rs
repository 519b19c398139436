//! `examples/compose`, and the hooks that the manual gives for Docker.

use std::fs;

use savepoint_tests::{Cmd, binary, project_root, tool};

use crate::machine::{GAME, Machine, achieved, project_file};

/// A host whose `itzg/minecraft-server` is the test game, with its world in `/data`.
fn with_game_image() -> Option<Machine> {
    let host = Machine::boot(&["--docker"])?;
    for program in [binary("test-game"), tool("busybox")] {
        Cmd::new(project_root().join("images/add-program"))
            .args([program, host.path("/srv/image"), "/bin".into()])
            .ok();
    }
    host.put("/srv/image/bin/game", GAME);
    host.sh(r#"cd /srv/image; chroot . /bin/busybox --install -s /bin
        tar -c . | docker import -c 'WORKDIR /data' -c 'CMD ["/bin/game"]' - itzg/minecraft-server"#)
        .ok();
    Some(host)
}

#[test]
fn the_compose_example_works_as_its_page_says() {
    let Some(host) = with_game_image() else {
        return;
    };
    Cmd::new(project_root().join("images/build"))
        .arg("--binaries")
        .arg(binary("savepoint").parent().unwrap())
        .arg(host.path("/srv/savepoint.tar"))
        .ok();
    host.sh("docker load -i /srv/savepoint.tar").ok();
    fs::create_dir(host.path("/srv/mc")).unwrap();
    for name in ["compose.yaml", "target.yaml"] {
        let text = project_file(&format!("examples/compose/{name}"));
        fs::write(host.path("/srv/mc").join(name), text).unwrap();
    }
    let page = project_file("examples/compose/README.md");
    let run = |script: &str| host.sh(&format!("cd /srv/mc; {script}"));
    let follow = |start: &str, more: &str| {
        let line = page.lines().find(|line| line.starts_with(start)).unwrap();
        run(&format!("{} {more}", line.split(" #").next().unwrap()))
    };
    let in_game = "docker compose --project-directory /srv/mc exec mc";
    let await_game = || host.wait_for(&format!("{in_game} netstat -ltn | grep 25575"));

    follow("printf", "").ok();
    follow("docker compose up", "").ok();
    await_game();
    host.wait_for("ls /var/lib/docker/volumes/mc_state/_data/*/run.json");
    let live = follow("docker compose exec savepoint savepoint backup", "--json").ok();
    assert_eq!(achieved(live), "application-consistent");

    let backup = "docker compose run --rm savepoint backup --assume-stopped";
    let restore = "docker compose run --rm savepoint restore";
    follow(backup, "").exits(20);
    follow(restore, "--yes").exits(20);
    follow("docker compose stop", "").ok();
    assert_eq!(achieved(follow(backup, "--json").ok()), "best-effort");

    run("echo corrupt >/var/lib/docker/volumes/mc_data/_data/level.dat").ok();
    let killed = "docker compose run --rm -e SAVEPOINT_TEST_FAULT=kill:restore.swap savepoint";
    run(&format!("{killed} restore latest --assume-stopped --yes")).exits(137);
    follow("docker compose up", "").exits(1).says("check");
    follow("docker compose stop", "").ok();
    run("docker compose run --rm savepoint recover").ok();
    follow(restore, "--yes").ok();
    follow("docker compose up", "").ok();
    await_game();
    run(&format!("{in_game} grep -x good level.dat")).ok();
}

#[test]
fn the_manuals_hooks_serve_a_running_a_paused_and_a_crash_looping_container() {
    let Some(host) = with_game_image() else {
        return;
    };
    let manual = project_file("docs/hooks.md");
    let hooks = manual.split("```").nth(1).unwrap();
    let target = format!(
        "name: survival\nrepository: /srv/backups\npasswordFile: password\nallowStop: true
volumes: [{{name: world, path: /srv/mc}}]{}",
        hooks.trim_start_matches("yaml")
    );
    host.put("/etc/savepoint/target.yaml", &target);
    host.put("/etc/savepoint/password", "p");
    host.sh(
        "docker run -d --name mc --restart unless-stopped --network host \
        -e RCON_PASSWORD=p -v /srv/mc:/data itzg/minecraft-server",
    )
    .ok();
    let savepoint = |line: &str| host.sh(&format!("RCON_PASSWORD=p savepoint {line}"));
    let is = |state: &str| format!("docker inspect -f {{{{.State.Status}}}} mc | grep -x {state}");
    let is_up = format!("{} && ss -Hltn sport 25575 | grep .", is("running"));
    host.wait_for(&is_up);
    let stopped = savepoint("backup --init --json --consistency stopped").ok();
    assert_eq!(achieved(stopped), "stopped");
    host.wait_for(&is_up);

    host.sh("docker pause mc").ok();
    savepoint("backup").ok().says("frozen");
    host.sh(&format!("{}; docker unpause mc", is("paused")))
        .ok();

    host.sh("echo corrupt >/srv/mc/level.dat; docker restart mc")
        .ok();
    host.wait_for(&is("restarting"));
    savepoint("restore latest --yes").ok();
    host.wait_for(&is_up);
    host.sh("grep -x good /srv/mc/level.dat").ok();
}
