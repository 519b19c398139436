//! The paths in a target. Relative ones are relative to the target file.

use std::path::{Component, Path, PathBuf};

use super::location::local_path;
use crate::{Action, RuntimeRef, Target, Way};

impl Target {
    /// Makes every relative path relative to `folder`.
    pub fn anchor(&mut self, folder: &Path) {
        for location in self.locations_mut() {
            if let Some(path) = local_path(location) {
                *location = join(folder, path).to_string_lossy().into_owned();
            }
        }
        for path in self.paths_mut() {
            *path = join(folder, path);
        }
    }

    /// Where its repository and its copies are.
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let copies = self.copies.iter_mut().flat_map(|copy| &mut copy.repository);
        self.repository.iter_mut().chain(copies)
    }

    /// Every file and folder that it names, apart from the repositories and the hooks' programs.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let mut paths = vec![
            &mut self.state_dir,
            &mut self.password_file,
            &mut self.environment_file,
            &mut self.drill.scratch,
        ];
        paths.extend(self.volumes.iter_mut().map(|volume| &mut volume.path));
        for copy in &mut self.copies {
            paths.extend([&mut copy.password_file, &mut copy.environment_file]);
        }
        paths.extend(self.rcon.as_mut().map(|rcon| &mut rcon.password_file));
        let mut fifo = None;
        if let Some(console) = &mut self.console {
            paths.push(&mut console.password_file);
            // A container's pipe is named as the container sees it.
            let is_ours = !matches!(self.runtime, Some(RuntimeRef::Container { .. }));
            if let (Some(Way::Fifo(path)), true) = (&mut console.way, is_ours) {
                fifo = Some(path);
            }
        }
        let runtime = self.runtime.as_mut().and_then(RuntimeRef::path_mut);
        if let Some(agent) = &mut self.agent {
            paths.extend([
                &mut agent.ca_file,
                &mut agent.cert_file,
                &mut agent.key_file,
            ]);
        }
        for action in self.hooks.actions_mut() {
            if let Action::Http(http) = action {
                paths.extend(http.basic_auth.as_mut().map(|auth| &mut auth.password_file));
            }
        }
        paths.into_iter().flatten().chain(runtime).chain(fifo)
    }

    /// The program of each `exec` step.
    pub fn programs_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.hooks.actions_mut().filter_map(|action| match action {
            Action::Exec(words) => words.first_mut(),
            _ => None,
        })
    }
}

/// Whether the path leads only downwards from the folder that it is joined to.
pub(super) fn is_below(path: &str) -> bool {
    let is_name = |part| matches!(part, Component::Normal(_));
    !path.is_empty() && Path::new(path).components().all(is_name)
}

fn join(folder: &Path, path: &Path) -> PathBuf {
    folder.join(path).components().collect()
}
