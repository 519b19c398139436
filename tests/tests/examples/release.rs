//! What `scripts/release` makes, here of the debug binaries, installed under a real systemd.

use std::path::Path;
use std::sync::Once;

use savepoint_tests::{Cmd, binary, project_root};

use crate::machine::{Machine, project_file};

/// dpkg's own folders, which a new host lacks, and neither Savepoint nor restic. The host's `/usr`
/// is an overlay, so it may show a restic of the machine's, and removing that there only hides it.
const EMPTY_DPKG: &str =
    "mkdir -p /var/lib/dpkg/info /var/lib/dpkg/updates; touch /var/lib/dpkg/status
    rm /usr/local/bin/savepoint /usr/local/bin/restic; rm -f /usr/bin/restic /usr/sbin/restic";
const SERVICE_PID: &str = "systemctl show -P MainPID savepoint";

fn script(name: &str) -> Cmd {
    let inherited =
        ["HOME", "CARGO_HOME", "RUSTUP_HOME"].map(|name| (name, std::env::var_os(name)));
    let mut command = Cmd::new(project_root().join(name)).env("COMPRESSION", "none");
    for (name, value) in inherited {
        if let Some(value) = value {
            command = command.env(name, value);
        }
    }
    command
}

/// Into `/srv/dist`. It is made once for all tests.
pub fn put_release(host: &Machine) {
    static MADE: Once = Once::new();
    let dist = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dist");
    MADE.call_once(|| {
        let _ = std::fs::remove_dir_all(&dist);
        let release = script("scripts/release").arg("--into").arg(&dist);
        let release = release
            .arg("--binaries")
            .arg(binary("savepoint").parent().unwrap());
        release.spawn().wait_long().exits(0);
    });
    Cmd::new("cp")
        .arg("-r")
        .arg(dist)
        .arg(host.path("/srv"))
        .ok();
}

#[test]
fn a_release_installs_both_ways_and_no_upgrade_or_purge_loses_a_point() {
    let Some(host) = Machine::boot(&[]) else {
        return;
    };
    let sh = |script: &str| host.sh(&format!("unset SAVEPOINT_TARGET; cd /srv; {script}"));
    put_release(&host);
    sh(EMPTY_DPKG).ok();
    sh("cd dist; sha256sum --check SHA256SUMS; ls *-image.tar *.tgz").ok();

    sh("dpkg -i dist/*.deb").ok().says("sudo savepoint setup");
    sh("systemctl is-active savepoint").exits(3);
    sh("mkdir mc; echo good >mc/level.dat; savepoint setup /srv/mc -r /srv/backups --yes").ok();
    sh("systemctl show -P FragmentPath savepoint | grep lib/systemd/system/").ok();
    sh("! command -v restic && savepoint prune").ok();
    sh("zcat /usr/share/doc/savepoint/NOTICES.restic.gz | grep -i copyright").ok();
    let points = || sh("savepoint list --json").json().as_array().unwrap().len();
    assert_eq!(points(), 1);

    let before = sh(SERVICE_PID).ok().stdout;
    sh("tar xf dist/*-linux.tar.gz; mv savepoint-* staged").ok();
    script("packaging/deb/build")
        .arg(host.path("/srv/staged"))
        .arg("999")
        .arg(host.path("/srv/next.deb"))
        .ok();
    sh("dpkg -i next.deb; systemctl is-active savepoint").ok();
    assert_ne!(sh(SERVICE_PID).ok().stdout, before);
    sh("echo better >mc/level.dat; savepoint backup").ok();

    sh("dpkg --purge savepoint").ok().says("backups are kept");
    sh("! command -v savepoint && ! pgrep savepoint").ok();
    sh("find /etc/systemd -name 'savepoint*' | grep .").exits(1);

    sh("cp -r dist bad; echo >>$(echo bad/*-linux.tar.gz); sh bad/install.sh")
        .exits(1)
        .says("does not match its checksum");
    sh("! command -v savepoint").ok();
    sh("cd /usr/local; rm -rf man share/man; mkdir -p man share; ln -s ../man share/man").ok();
    sh("busybox httpd -p 127.0.0.1:8080 -h dist </dev/null >/dev/null 2>&1").ok();
    sh("curl -fsS http://127.0.0.1:8080/install.sh | busybox sh -s http://127.0.0.1:8080").ok();
    sh("zcat /usr/local/share/man/man1/savepoint-restore.1.gz | grep player").ok();
    sh("grep -q restore /usr/local/share/bash-completion/completions/savepoint").ok();
    assert_eq!(points(), 2);
    sh("rm mc/level.dat; savepoint restore latest --yes --assume-stopped; grep -x better mc/level.dat").ok();
    sh("savepoint doctor").run().says("install restic 0.17");

    sh("savepoint setup /srv/mc --yes; test -f /etc/systemd/system/savepoint.service").ok();
    sh("dpkg -i dist/*.deb")
        .ok()
        .says("Changing to the package");
    let page = project_file("docs/install.md");
    let (_, section) = page.split_once("### Changing to the package").unwrap();
    let commands = section.split("```").nth(1).unwrap();
    sh(&commands.replacen("sh", "set -e", 1).replace("sudo ", "")).ok();
    sh(&format!(
        "readlink /proc/$({SERVICE_PID})/exe | grep -x /usr/bin/savepoint"
    ))
    .ok();
    sh("savepoint verify").ok();
}
