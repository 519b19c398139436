//! Whether a repository lies where it will outlast the server that it is meant to save.

use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use savepoint_manifest::Target;
use savepoint_repository::Repository;

const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// A folder, free of symlinks, and the mount that holds it.
struct Place {
    path: PathBuf,
    mount: Option<Mount>,
}

#[derive(PartialEq)]
struct Mount {
    /// The folder of its file system that is mounted.
    source: String,
    at: String,
    kind: String,
}

/// Says why the repository will not last, if there is a reason to think so.
pub fn doubt(repository: &Repository, target: &Target) -> Option<String> {
    let path = repository.local_path()?;
    let mounts = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    let mounts = String::from_utf8_lossy(&mounts);
    let volumes = target.volumes.iter().filter_map(|volume| {
        Some((
            volume.name.as_str(),
            locate(volume.path.as_ref()?, &mounts)?,
        ))
    });
    let why = judge(&locate(path, &mounts)?, &volumes.collect::<Vec<_>>())?;
    Some(format!(
        "the repository at {} {why}; move it to storage that lasts, at best on another machine",
        path.display()
    ))
}

pub(crate) fn warn(repository: &Repository, target: &Target) {
    if let Some(doubt) = doubt(repository, target) {
        tracing::warn!("{doubt}");
    }
}

fn locate(path: &Path, mounts: &str) -> Option<Place> {
    let path = path.canonicalize().ok()?;
    let found = statx(CWD, &path, AtFlags::empty(), StatxFlags::MNT_ID).ok();
    let mount = found.and_then(|found| parse_mount(mounts, found.stx_mnt_id));
    Some(Place { path, mount })
}

fn parse_mount(mountinfo: &str, id: u64) -> Option<Mount> {
    let start = format!("{id} ");
    let line = mountinfo.lines().find(|line| line.starts_with(&start))?;
    let (mount, file_system) = line.split_once(" - ")?;
    let mut fields = mount.split(' ').skip(3);
    Some(Mount {
        source: fields.next()?.into(),
        at: fields.next()?.into(),
        kind: file_system.split(' ').next()?.into(),
    })
}

fn judge(repository: &Place, volumes: &[(&str, Place)]) -> Option<String> {
    let mut around = volumes.iter();
    if let Some((name, _)) = around.find(|(_, volume)| repository.path.starts_with(&volume.path)) {
        return Some(format!(
            "lies inside volume {name}, so a reinstall of the server or the loss of that volume takes the backups too"
        ));
    }
    let temporary = TEMPORARY
        .into_iter()
        .find(|folder| repository.path.starts_with(folder));
    let is_beside = |(_, volume): &(&str, Place)| {
        temporary.is_some_and(|folder| volume.path.starts_with(folder))
            && volume.mount == repository.mount
    };
    // A server that lies in the same temporary folder is only being tried out.
    if !volumes.is_empty() && volumes.iter().all(is_beside) {
        return None;
    }
    if let Some(why) = repository.mount.as_ref().and_then(Mount::fate) {
        return Some(why.into());
    }
    let is_own_mount = |folder| {
        let at = repository.mount.as_ref().map(|mount| Path::new(&mount.at));
        at.is_some_and(|at| !Path::new(folder).starts_with(at))
    };
    let folder = temporary.filter(|folder| !is_own_mount(*folder))?;
    Some(format!(
        "lies in {folder}, a temporary folder that the system empties"
    ))
}

impl Mount {
    fn fate(&self) -> Option<&'static str> {
        // Docker and Podman name a volume that was given no name by 64 hex digits.
        let is_anonymous = self
            .source
            .split('/')
            .zip(self.source.split('/').skip(1))
            .any(|(parent, name)| {
                parent == "volumes"
                    && name.len() == 64
                    && name.bytes().all(|byte| byte.is_ascii_hexdigit())
            });
        match self.kind.as_str() {
            "tmpfs" | "ramfs" | "devtmpfs" => {
                Some("lies in memory (tmpfs), so it is lost at the next reboot")
            }
            "overlay" | "fuse.fuse-overlayfs" | "aufs" if self.at == "/" => Some(
                "lies in the container's own layer, so it is lost when the container is replaced",
            ),
            _ if self.source.contains("/kubernetes.io~empty-dir/") => {
                Some("lies in an emptyDir, so it is lost with the pod")
            }
            _ if is_anonymous => {
                Some("lies in an anonymous volume, which the next container may not get")
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_text;

    use super::*;

    fn place(path: &str, mount: &str) -> Place {
        let (mount, kind) = mount.rsplit_once(' ').unwrap();
        let mountinfo = format!(
            "70 1 0:1 / /proc rw - proc proc rw\n7 1 8:1 {mount} rw shared:1 - {kind} none rw"
        );
        Place {
            path: path.into(),
            mount: parse_mount(&mountinfo, 7),
        }
    }

    #[test]
    fn places_that_do_not_last_are_named() {
        let volumes = [("world", place("/srv/world", "/ / ext4"))];
        let anonymous = format!("/var/lib/docker/volumes/{}/_data /b ext4", "a".repeat(64));
        for (path, mount, words) in [
            ("/srv/world/backups", "/ / ext4", "inside volume world"),
            ("/mnt/ram/b", "/ /mnt/ram tmpfs", "tmpfs"),
            ("/b", "/ / overlay", "container's own layer"),
            (
                "/b",
                "/pods/1/volumes/kubernetes.io~empty-dir/b /b xfs",
                "emptyDir",
            ),
            ("/b", &anonymous, "anonymous"),
            ("/tmp/b", "/ / ext4", "/tmp"),
            ("/var/tmp/b", "/ /var/tmp ext4", "/var/tmp"),
        ] {
            let why = judge(&place(path, mount), &volumes);
            assert!(why.is_some_and(|why| why.contains(words)), "{path} {mount}");
        }
        for (path, mount) in [
            ("/srv/world-backups", "/ / ext4"),
            ("/tmpfiles", "/ / ext4"),
            ("/tmp/nas/b", "/ /tmp/nas nfs4"),
            ("/b", "/var/lib/docker/volumes/backups/_data /b ext4"),
        ] {
            assert_eq!(judge(&place(path, mount), &volumes), None);
        }
    }

    #[test]
    fn a_trial_that_is_all_in_a_temporary_folder_is_left_in_peace() {
        let volumes = [("world", place("/tmp/try/world", "/ /tmp tmpfs"))];
        assert_eq!(
            judge(&place("/tmp/try/repo", "/ /tmp tmpfs"), &volumes),
            None
        );
        assert!(judge(&place("/tmp/try/repo", "/ /tmp/try/repo tmpfs"), &volumes).is_some());
    }

    #[test]
    fn fuzz_a_mount_is_read_only_from_its_own_line() {
        let sample = "7 1 0:5 /x /a\\040b rw shared:1 - tmpfs none rw\n8 7 0:6 / / rw - ext4 a rw";
        fuzz_text(&[sample], |text| {
            let others = text.lines().filter(|line| !line.starts_with("9 "));
            let all = Vec::from_iter(others.chain(["9 1 0:7 / /b rw - xfs c rw"])).join("\n");
            let mount = parse_mount(&all, 9).unwrap();
            assert_eq!((&*mount.at, &*mount.kind), ("/b", "xfs"));
            assert!(parse_mount(text, 7).is_none_or(|mount| !mount.at.contains(' ')));
        });
    }
}
