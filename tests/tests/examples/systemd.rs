//! `examples/systemd`, beside an ordinary unit for the game.

use crate::machine::{GAME, Machine, achieved, project_file};

const UNIT: &str = "[Service]
WorkingDirectory=/srv/minecraft
Environment=RCON_PASSWORD=p
ExecStart=/opt/game
Restart=on-failure
RestartSec=2
[Install]
WantedBy=multi-user.target
";
const IS_UP: &str = "systemctl is-active minecraft && ss -Hltn sport 25575 | grep .";
const IS_GOOD: &str = "grep -x good /srv/minecraft/level.dat";

/// Each file goes where its first line says. The game runs, and has one point.
fn install() -> Option<Machine> {
    let host = Machine::boot(&[])?;
    for name in ["target.yaml", "savepoint.service", "minecraft-check.conf"] {
        let text = project_file(&format!("examples/systemd/{name}"));
        host.put(text.split_whitespace().nth(1).unwrap(), &text);
    }
    host.put("/opt/game", GAME);
    host.put("/etc/systemd/system/minecraft.service", UNIT);
    host.sh("mkdir /srv/minecraft /mnt/backups; cd /etc/savepoint
        echo 'allowStop: true' >>target.yaml; echo p | tee password rcon-password
        systemctl enable --now minecraft")
        .ok();
    host.wait_for(IS_UP);
    let first = host.sh("savepoint backup --init --json").ok();
    assert_eq!(achieved(first), "application-consistent");
    Some(host)
}

/// Leaves `command` suspended at `step`, in a unit of its own.
fn suspend(host: &Machine, command: &str, step: &str) {
    let run = "systemd-run -u job -E SAVEPOINT_TARGET -E SAVEPOINT_TEST_FAULT";
    host.sh(&format!("{run}=stop:{step} savepoint {command}"))
        .ok();
    host.wait_for("grep 'State:.T' /proc/$(systemctl show -P MainPID job)/status");
}

#[test]
fn a_stop_is_clean_after_exit_143_and_not_after_255_and_a_mistyped_unit_is_not_stopped() {
    let Some(host) = install() else { return };
    let backup = "savepoint backup --consistency stopped --json";
    assert_eq!(achieved(host.sh(backup).ok()), "stopped");
    host.wait_for(IS_UP);
    host.sh("echo 255 >/srv/minecraft/exit-code").ok();
    host.sh(backup).exits(21);
    host.wait_for(IS_UP);

    for status in [
        "[systemctl, is-active, minecarft]",
        "[systemctl, show, minecarft]",
        "[sh, -c, 'echo $(systemctl is-active minecarft) $(systemctl show -P InvocationID minecarft)']",
    ] {
        let target = project_file("examples/systemd/target.yaml")
            .replace("[systemctl, is-active, minecraft]", status)
            .replace("25575", "25576");
        host.put("/etc/savepoint/target.yaml", &target);
        let restore = host.sh("savepoint restore latest --yes").exits(20);
        restore.says("does not exist");
    }
}

#[test]
fn a_crash_loop_is_ended_by_a_restore() {
    let Some(host) = install() else { return };
    host.sh("echo corrupt >/srv/minecraft/level.dat; systemctl restart minecraft || true")
        .ok();
    host.wait_for("systemctl show -P SubState minecraft | grep auto-restart");
    host.sh("savepoint restore latest --yes").ok();
    host.sh(IS_GOOD).ok();
    host.wait_for(IS_UP);
}

#[test]
fn recover_starts_the_game_unless_an_admin_has_stopped_it_since() {
    let Some(host) = install() else { return };
    for (meanwhile, exit) in [(false, 0), (true, 3)] {
        host.wait_for(IS_UP);
        suspend(&host, "backup --consistency stopped", "debt.stopped");
        host.sh("systemctl kill -s KILL job").ok();
        host.wait_for("systemctl is-failed job && systemctl reset-failed job");
        if meanwhile {
            host.sh("systemctl start minecraft").ok();
            host.wait_for(IS_UP);
            host.sh("systemctl stop minecraft").ok();
        }
        host.sh("savepoint recover --check").exits(22);
        host.sh("savepoint recover; savepoint recover --check").ok();
        host.sh("systemctl is-active minecraft").exits(exit);
    }
}

#[test]
fn after_a_power_cut_only_an_unfinished_restore_keeps_the_game_down_and_the_service_ends_it() {
    let Some(host) = install() else { return };
    let typo = "echo 'retension: {' >>/etc/savepoint/target.yaml";
    let mend = "sed -i /retension/d /etc/savepoint/target.yaml";
    host.sh(typo).ok();
    host.power_cycle();
    host.wait_for(IS_UP);

    host.sh(&format!("{mend}; echo griefed >/srv/minecraft/level.dat"))
        .ok();
    suspend(&host, "restore latest --yes", "restore.swap");
    host.sh(typo).ok();
    host.power_cycle();
    host.wait_for("systemctl show -P ExecStartPre minecraft | grep status=22");
    host.sh(IS_UP).exits(3);

    host.sh(&format!("{mend}; systemctl enable --now savepoint"))
        .ok();
    host.wait_for(IS_UP);
    host.sh(IS_GOOD).ok();
    host.wait_for("savepoint health");
}
