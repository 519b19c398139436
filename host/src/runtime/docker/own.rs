//! The container that Savepoint itself runs in, where the engine's paths and addresses differ.

use std::fs;

use bollard::models::ContainerSummary;
use savepoint_engine::error::Result;

use super::client::Docker;
use super::container::{Container, mounts};

/// `None` outside a container, and in one that belongs to another engine.
pub fn own_container(docker: &Docker) -> Result<Option<Container>> {
    let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let Some(id) = network_owner(&table) else {
        return Ok(None);
    };
    let running = docker.ask(async |api| api.list_containers(None).await)?;
    let shared = format!("container:{id}");
    let is_in_network = |entry: &ContainerSummary| {
        let mode = (entry.host_config.as_ref()).and_then(|host| host.network_mode.as_ref());
        entry.id.as_deref() == Some(id) || mode == Some(&shared)
    };
    // Of the containers that share one network, we are the one whose mounts we have.
    let ours = Vec::from_iter(rows(&table).map(|(_, point)| point.replace(r"\040", " ")));
    let score = |entry: &ContainerSummary| {
        let theirs = mounts(entry.mounts.clone());
        let found = (theirs.iter()).filter(|mount| ours.contains(&mount.destination));
        2 * found.count() as i64 - theirs.len() as i64
    };
    let candidates = running.into_iter().flatten().filter(is_in_network);
    match candidates.max_by_key(score).and_then(|entry| entry.id) {
        Some(id) => docker.inspect(&id),
        None => Ok(None),
    }
}

/// Both engines mount these files from a folder that is named after a container: this one, or the
/// one whose network it shares.
fn network_owner(table: &str) -> Option<&str> {
    let is_id = |name: &&str| name.len() == 64 && name.bytes().all(|b| b.is_ascii_hexdigit());
    ["/etc/hostname", "/etc/hosts", "/etc/resolv.conf"]
        .into_iter()
        .filter_map(|file| rows(table).find(|(_, point)| *point == file))
        .find_map(|(source, _)| source.rsplit('/').find(is_id))
}

/// Each mount's path within its file system, and where it is mounted.
fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(3);
        Some((fields.next()?, fields.next()?))
    })
}
