//! Where targets are looked for, and what is there.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustix::process::geteuid;
use savepoint_engine::error::{Code, Context, Result};

use super::containers::Containers;
use crate::files::{absolute, is_yaml_or_json};
use crate::settings::Settings;
use crate::spec::places_of_defaults;

const FOR_ROOT: &str = "/etc/savepoint/targets";
const IN_CONFIG: &str = "savepoint/targets";

/// A place that holds the targets of many servers.
#[derive(Clone, Debug, PartialEq)]
pub enum Search {
    /// Each YAML or JSON file in it.
    Folder(PathBuf),
    /// Each container that is labelled `savepoint.enable=true`, running or not.
    Docker,
}

impl Search {
    /// For messages.
    pub fn name(&self) -> String {
        match self {
            Self::Folder(folder) => folder.display().to_string(),
            Self::Docker => "Docker".into(),
        }
    }

    /// Fails if the place is mistyped. Docker may only be down for now.
    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::Folder(folder) => files_in(&absolute(folder)?).map(drop),
            Self::Docker => Ok(()),
        }
    }

    /// `settings` once for each target that is there, in a fixed order.
    pub(super) fn list(
        &self,
        settings: &Settings,
        containers: &Mutex<Containers>,
    ) -> Result<Vec<Settings>> {
        let settings = Settings {
            server: None,
            ..settings.clone()
        };
        match self {
            Self::Folder(folder) => {
                let of_file = |file| Settings {
                    file: Some(file),
                    folder: Some(folder.clone()),
                    ..settings.clone()
                };
                let files = files_in(&absolute(folder)?)?;
                Ok(files.into_iter().map(of_file).collect())
            }
            Self::Docker => {
                let of_container = |labelled| Settings {
                    container: Some(labelled),
                    ..settings.clone()
                };
                let mut containers = containers.lock().unwrap_or_else(PoisonError::into_inner);
                Ok(containers.list()?.into_iter().map(of_container).collect())
            }
        }
    }
}

/// Where this user's targets belong. There is none without a home folder.
pub fn default_folder() -> Option<PathBuf> {
    default_folders().into_iter().next()
}

/// The folder that counts when nothing names a target or a repository.
pub fn existing_default_folder() -> Option<PathBuf> {
    // A link that leads nowhere counts too, so that the error names it.
    let exists = |folder: &PathBuf| folder.symlink_metadata().is_ok();
    default_folders().into_iter().find(exists)
}

fn default_folders() -> Vec<PathBuf> {
    let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    folders_of(geteuid().is_root(), config, std::env::home_dir())
}

fn folders_of(is_root: bool, config: Option<PathBuf>, home: Option<PathBuf>) -> Vec<PathBuf> {
    let config = config.filter(|config| config.is_absolute());
    let config = config.or(home.filter(|_| !is_root).map(|home| home.join(".config")));
    let own = config.map(|config| config.join(IN_CONFIG));
    Vec::from_iter(own.into_iter().chain(is_root.then(|| FOR_ROOT.into())))
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || -> std::io::Result<Vec<PathBuf>> {
        let (folder, mut files) = (folder.canonicalize()?, Vec::new());
        let defaults = places_of_defaults(&folder);
        for entry in folder.read_dir()? {
            let (entry, is_left_over) = (entry?, |name: &[u8]| matches!(name, [b'.' | b'#', ..]));
            let is_file = (entry.file_type()).is_ok_and(|kind| kind.is_file() || kind.is_symlink());
            let path = entry.path();
            if is_file
                && is_yaml_or_json(&path)
                && !is_left_over(entry.file_name().as_encoded_bytes())
                && !defaults.contains(&path)
            {
                files.push(path);
            }
        }
        files.sort();
        Ok(files)
    };
    let files = list().context(|| format!("cannot read the folder of targets {folder:?}"));
    files.map_err(|error| error.with_code(Code::Usage))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_looks_in_etc_and_others_in_their_home() {
        let of = |is_root, config: Option<&str>| {
            folders_of(is_root, config.map(PathBuf::from), Some("/home/mc".into()))
        };
        let [own, named, etc] = [
            "/home/mc/.config/savepoint/targets",
            "/c/savepoint/targets",
            FOR_ROOT,
        ]
        .map(Path::new);
        assert_eq!(of(true, None), [etc]);
        assert_eq!(of(true, Some("/c")), [named, etc]);
        assert_eq!(of(false, Some("/c")), [named]);
        assert_eq!(of(false, Some("")), [own]);
    }
}
