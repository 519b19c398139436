//! `docs/guides`: each incident happens to a server under systemd, and its guide mends it.

use std::fs;

use savepoint_tests::noise;

use super::reader::Reader;
use super::world::{ALEX, LEVEL, STEVE, World};
use crate::machine::project_file;

const MIB: usize = 1 << 20;

/// A server that runs and has one point, from 18:00. `furnish` comes before that.
fn server(furnish: impl FnOnce(&Reader, &World)) -> Option<(Reader, World)> {
    let reader = Reader::with_systemd()?;
    let world = reader.world();
    furnish(&reader, &world);
    world.create();
    reader.start_unit();
    let setup = "savepoint setup --repository /mnt/backups --yes --no-service";
    reader.sh(setup).ok();
    reader.make_it_six_in_the_evening();
    Some((reader, world))
}

fn back_up(reader: &Reader) {
    reader.await_unit();
    reader.sh("savepoint backup").ok();
}

fn crash(reader: &Reader) {
    reader.sh("systemctl restart minecraft").run();
    let state = "systemctl show -P SubState minecraft | grep auto-restart";
    reader.host.wait_for(state);
}

#[test]
fn griefed_area() {
    let (house, farm) = ((-4, 5), (-12, 5));
    let build = |world: &World, word| [house, farm].map(|at| world.build(at, word));
    let Some((reader, world)) = server(|_, world| _ = build(world, "good")) else {
        return;
    };
    build(&world, "later");
    back_up(&reader);

    let mut page = reader.open("guides/griefed-area.md");
    let changes = page.follow("Find a time before the damage", &[]).ok();
    changes.says("M -64,80:-49,95");
    page.follow("Restore the area", &["y"]).ok();
    assert_eq!([world.chunk(house), world.chunk(farm)], ["good", "later"]);
    reader.await_unit();
    page.follow("If that was the wrong area or time", &["y"])
        .ok();
    assert_eq!(world.chunk(house), "later");
}

#[test]
fn lost_inventory() {
    let Some((reader, world)) = server(|_, _| ()) else {
        return;
    };
    let files = [ALEX, STEVE, LEVEL];
    files.iter().for_each(|file| world.save(file, "later"));
    back_up(&reader);

    let mut page = reader.open("guides/lost-inventory.md");
    page.follow("Find a time before the loss", &[]).ok();
    page.follow("Restore the player", &["y"]).ok();
    assert_eq!(files.map(|it| world.load(it)), ["good", "later", "later"]);
    reader.await_unit();
    page.follow("If that was the wrong time", &["y"]).ok();
    assert_eq!(world.load(ALEX), "later");
}

#[test]
fn bad_mod_update() {
    let Some((reader, world)) = server(|_, world| world.write("mods/old.jar", "1")) else {
        return;
    };
    fs::remove_file(world.0.join("mods/old.jar")).unwrap();
    world.write("mods/bad.jar", "2");
    world.save(LEVEL, "later");
    back_up(&reader);
    crash(&reader);

    let mut page = reader.open("guides/bad-mod-update.md");
    let changes = page.follow("Find the last backup before the update", &[]);
    changes.ok().says("mods/bad.jar");
    page.follow("If the server never came up on the new mods", &["y"])
        .ok();
    reader.await_unit();
    assert!(world.has("mods/old.jar") && world.load(LEVEL) == "later");
    page.follow("If the world was loaded with the new mods", &["y"])
        .ok();
    assert_eq!(world.load(LEVEL), "good");
    reader.await_unit();
    page.follow("Before the next update", &[]).ok();
    let list = reader.sh("savepoint list").ok();
    list.says("kept; before the update");
}

#[test]
fn corrupt_world() {
    let Some((reader, world)) = server(|_, world| world.build((2, 3), "good")) else {
        return;
    };
    world.save(ALEX, "later");
    world.write(LEVEL, [0; 40]);
    world.write("world/region/r.0.0.mca", "not even a header");
    back_up(&reader);
    crash(&reader);

    let mut page = reader.open("guides/corrupt-world.md");
    page.follow("Check the last good backup", &[]).ok();
    page.follow("Restore one file", &["y"]).ok();
    reader.await_unit();
    page.follow("Restore a few chunks", &["y"]).ok();
    assert_eq!([world.chunk((2, 3)), world.load(ALEX)], ["good", "later"]);
    reader.await_unit();
    page.follow("Restore everything", &["y"]).ok();
    assert_eq!(world.load(ALEX), "good");
}

#[test]
fn suspect_point() {
    let map = |world: &World| world.write("world/map", noise(1, MIB));
    let Some((reader, world)) = server(|_, world| map(world)) else {
        return;
    };
    let is_alarmed = || {
        let health = reader.sh("savepoint health").run();
        health.to_string().contains("suspect")
    };
    let lose_the_map = || {
        fs::remove_file(world.0.join("world/map")).unwrap();
        back_up(&reader);
        assert!(is_alarmed());
    };
    let mut page = reader.open("guides/suspect-point.md");

    lose_the_map();
    let seen = page.follow("See what happened", &[]).ok();
    seen.says("suspect").says("- world/world/map");
    page.follow("If it was an accident", &["y"]).ok();
    assert!(world.has("world/map") && !is_alarmed());

    lose_the_map();
    map(&world);
    page.follow("If the live world is fine", &[]).ok();
    assert!(!is_alarmed());

    lose_the_map();
    page.follow("If you meant it", &[]).ok();
    assert!(!is_alarmed());
}

#[test]
fn full_disk() {
    let small_disks = |reader: &Reader, world: &World| {
        let mount = "mkdir $disk; mount -t tmpfs -o size=12m,mode=755 tmpfs $disk";
        let both = format!("for disk in /mnt/backups /srv/minecraft; do {mount}; done");
        reader.sh(&both).ok();
        world.write("world/map", noise(0, MIB));
    };
    let Some((reader, world)) = server(small_disks) else {
        return;
    };
    // It stays stopped, so that it takes no backups of its own in between.
    let service = "savepoint setup --yes; systemctl stop savepoint";
    reader.sh(service).ok();
    let fill = |disk: &str| reader.sh(&format!("cat /dev/zero >{disk}/other")).exits(1);
    for evening in 1..=4 {
        world.write("world/map", noise(evening, MIB));
        back_up(&reader);
    }
    world.write("world/map", noise(5, MIB));
    fill("/mnt/backups");
    reader.sh("savepoint backup").exits(1).says("No space");

    let mut page = reader.open("guides/full-disk.md");
    page.follow("A disk is full", &[]).ok().says("100%");
    let fewer = "retention: {keepLast: 3, keepDaily: 7}";
    assert!(project_file("docs/guides/full-disk.md").contains(fewer));
    reader
        .sh(&format!(
            "truncate -s -256K /mnt/backups/other
            sed -i 's/^retention:.*/{fewer}/' /etc/savepoint/targets/savepoint-defaults.yaml"
        ))
        .ok();
    let plan = page.follow("If it is the backups' disk", &[]).ok();
    plan.says("would be forgotten");
    page.follow("Delete them and free their space", &[]).ok();
    let started = "systemctl is-active savepoint; systemctl stop savepoint";
    reader.sh(started).ok();

    reader.sh("rm /mnt/backups/other").ok();
    world.write("world/map", noise(6, MIB));
    fill("/srv/minecraft");
    let refused = reader.sh("savepoint restore good --yes").exits(20);
    refused.says("--low-space");
    page.follow("If it is the world's disk", &["y"]).ok();
    assert!(fs::read(world.0.join("world/map")).unwrap() == noise(5, MIB));
    reader.await_unit();
}

#[test]
fn lost_host() {
    let Some((old, _)) = server(|_, _| ()) else {
        return;
    };
    let new = Reader::with_systemd().unwrap();
    let password = old.sh("cat /etc/savepoint/targets/password").ok().stdout;
    let password = password.trim();
    fs::rename(old.host.path("/mnt/backups"), new.host.path("/mnt/backups")).unwrap();
    drop(old);

    let (world, mut page) = (new.world(), new.open("guides/lost-host.md"));
    let plan = page.follow("See what there is", &[password]).ok();
    plan.says("minecraft.service");
    assert!(!world.has(LEVEL));
    page.follow("Bring the servers back", &[password, "y", "y"])
        .ok();
    assert_eq!(world.load(LEVEL), "good");
    new.check_service();
    new.start_unit();
    let backup = page.follow("Start the game", &[]).ok();
    backup.says("application-consistent");
}

#[test]
fn server_left_paused() {
    let Some((reader, world)) = server(|_, _| ()) else {
        return;
    };
    let (host, mut page) = (&reader.host, reader.open("guides/server-left-paused.md"));
    let mut interrupt_and_mend = |command: &str, step| {
        world.save(LEVEL, "later");
        let command = format!("--targets /etc/savepoint/targets {command}");
        host.suspend("job", &command, step);
        host.sh("systemctl kill -s KILL job").ok();
        host.wait_for("systemctl is-failed job && systemctl reset-failed job");
        page.follow("See what is left to do", &[]).exits(22);
        page.follow("Resume it", &[]).ok();
        page.follow("See what is left to do", &[]).ok();
    };

    interrupt_and_mend("backup", "capture.cut");
    let saving = reader.sh("grep ^saving /tmp/control/events.log").ok();
    assert_eq!(saving.stdout, "saving is off\nsaving is on\n".repeat(2));

    interrupt_and_mend("restore good --yes", "restore.swap");
    assert_eq!(world.load(LEVEL), "good");
    reader.await_unit();
}
