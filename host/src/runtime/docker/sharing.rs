//! Other containers that write to the server's folders, and that a restore does not stop.

use savepoint_engine::error::Result;

use super::client::Docker;
use super::container::Container;
use super::own::own_container;

/// One sentence for each of the server's folders and each running container that may write in it.
pub fn warnings(docker: &Docker, server: &Container) -> Result<Vec<String>> {
    let own = own_container(docker)?.map(|own| own.id);
    let mut others = docker.containers(&[])?;
    others.retain(|other| {
        other.status.is_up() && other.id != server.id && Some(&other.id) != own.as_ref()
    });
    let mut warnings = Vec::new();
    for mount in server.mounts.iter().filter(|mount| mount.is_writable) {
        let shares = |other: &&Container| {
            let mut theirs = other.mounts.iter().filter(|theirs| theirs.is_writable);
            theirs.any(|theirs| theirs.source.starts_with(&mount.source))
        };
        warnings.extend(others.iter().filter(shares).map(|other| {
            format!(
                "the container {} also writes to {}, and a restore would undo that without stopping it; unless that is meant, give the volume role: excluded",
                other.name, mount.destination
            )
        }));
    }
    Ok(warnings)
}
