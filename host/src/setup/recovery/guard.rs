//! Whether a folder that a repository names may be written to, and backed up from then on.

use std::path::{Component, Path};

use savepoint_manifest::{Problem, Role, Target, local_path};

use super::plan::destinations;
use super::survey::Recovery;
use crate::files::overlap;
use crate::setup::look;

const ELSEWHERE: &str = "choose a folder with --into";
/// A new file in these may be run or believed, and an old one may be a secret.
const OF_THE_SYSTEM: [&str; 21] = [
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/proc",
    "/run",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/sbin",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/etc",
    "/usr/local/lib",
    "/usr/local/sbin",
    "/var/spool",
];
/// Likewise, in a home folder. Games do save elsewhere under `.config` and `.local`.
const OF_A_HOME: [&str; 12] = [
    ".aws",
    ".bashrc.d",
    ".config/autostart",
    ".config/environment.d",
    ".config/systemd",
    ".docker",
    ".gnupg",
    ".kube",
    ".local/bin",
    ".local/share/systemd",
    ".ssh",
    "bin",
];

impl Recovery {
    /// All that speaks against the folders of `target`, as they are now.
    pub(super) fn judge(&self, target: &Target) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut refuse = |code, message| problems.push(Problem::error(code, message, ELSEWHERE));
        for volume in target.volumes.iter().filter(|volume| volume.is_captured()) {
            let name = &volume.name;
            let Some(typed) = &volume.path else {
                refuse(
                    "no-path",
                    format!("the point does not say where volume {name} was"),
                );
                continue;
            };
            let real = look::place(typed).path;
            let is_chosen = self
                .into
                .as_ref()
                .is_some_and(|into| real.starts_with(into));
            let home = std::env::home_dir();
            if !is_plain(typed) {
                refuse(
                    "bad-path",
                    format!("volume {name} has the odd path {typed:?}"),
                );
            } else if !is_chosen
                && [typed, &real]
                    .iter()
                    .any(|path| is_vital(path, home.as_deref()))
            {
                refuse(
                    "bad-path",
                    format!(
                        "volume {name} would be {real:?}, which the system or a login relies on"
                    ),
                );
            } else if let Some(what) = self.own_folder_at(&real, target) {
                refuse(
                    "overlap",
                    format!("volume {name} would be {real:?}, inside or around {what}"),
                );
            }
        }
        // Only what would be written to counts, since two servers may share a folder of mods.
        for empty in destinations(target).iter().filter(|one| !one.has_files) {
            if let Some(other) = self.server_at(&empty.path) {
                let (name, path) = (&empty.volume, &empty.path);
                refuse(
                    "overlap",
                    format!("volume {name} would be {path:?}, which belongs to {other}"),
                );
            }
        }
        problems
    }

    fn own_folder_at(&self, path: &Path, target: &Target) -> Option<&'static str> {
        let repository = local_path(&self.access.location).map(Path::to_owned);
        let state = crate::server::state_base(target.state_dir.clone()).ok();
        let ours = [
            (Some(self.folder.clone()), "the folder of targets"),
            (repository, "the repository"),
            (state, "the state folder"),
        ];
        let is_there = |own: &Path| overlap(path, &look::place(own).path);
        let mut ours = ours.into_iter();
        let found = ours.find(|(own, _)| own.as_deref().is_some_and(is_there));
        found.map(|(_, what)| what)
    }

    fn server_at(&self, path: &Path) -> Option<&str> {
        let has_it = |target: &Target| {
            let required = target.volumes.iter().filter(|v| v.role == Role::Required);
            let mut theirs = required.filter_map(|volume| volume.path.as_deref());
            theirs.any(|theirs| overlap(path, &look::place(theirs).path))
        };
        let mut all = self.existing.iter();
        let found = all.find(|found| found.target.as_ref().is_ok_and(|it| has_it(&it.target)));
        found.map(|found| found.name.as_str())
    }
}

fn is_plain(path: &Path) -> bool {
    path.is_absolute() && path.components().all(|part| part != Component::ParentDir)
}

/// A game's user may have all of its home as a volume, but whoever runs this may not.
fn is_vital(path: &Path, own_home: Option<&Path>) -> bool {
    let mut own = own_home.into_iter().chain([Path::new("/root")]);
    let anothers = path
        .ancestors()
        .filter(|above| above.parent() == Some(Path::new("/home")));
    let is_private =
        |home: &Path| path != home && OF_A_HOME.iter().any(|part| overlap(path, &home.join(part)));
    OF_THE_SYSTEM
        .iter()
        .any(|folder| overlap(path, folder.as_ref()))
        || path == Path::new("/home")
        || own.clone().chain(anothers).any(is_private)
        || own.any(|home| home.starts_with(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folders_of_the_system_and_of_logins_are_refused_and_those_of_games_are_not() {
        let is_refused = |path: &str| {
            !is_plain(path.as_ref()) || is_vital(path.as_ref(), Some("/home/me".as_ref()))
        };
        let refused = "/ /etc/cron.d /usr /var /root /root/.ssh /home /home/me /home/mc/.ssh/x \
                       /home/mc/.config srv/mc /srv/../etc";
        for path in refused.split(' ') {
            assert!(is_refused(path), "{path}");
        }
        let allowed = "/srv/mc /home/mc /root/mc /home/me/.config/unity3d /usr/local/games/x \
                       /var/lib/docker/volumes/mc/_data /etcetera";
        for path in allowed.split(' ') {
            assert!(!is_refused(path), "{path}");
        }
    }
}
