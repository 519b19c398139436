//! `~` and `$HOME` in paths that no shell has read: in a target file, a unit, or in quotes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use savepoint_engine::error::{Error, Result};
use savepoint_manifest::{Target, local_path};
use savepoint_repository::Variables;

const SPELLINGS: [&str; 3] = ["~", "$HOME", "${HOME}"];
/// The storage's variables that name a file or folder. The first may name several.
const PATH_VARIABLES: [&str; 8] = [
    "RESTIC_CACERT",
    "RESTIC_TLS_CLIENT_CERT",
    "RESTIC_CACHE_DIR",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "SAVEPOINT_SSH_KEY",
    "SAVEPOINT_SSH_KNOWN_HOSTS",
];

/// For a path from a flag or a variable.
pub fn expand(path: &Path) -> Result<PathBuf> {
    expand_in(Path::new(""), path)
}

/// `folder` is what the path is relative to. A path that needs no change comes back as it is.
pub(crate) fn expand_in(folder: &Path, path: &Path) -> Result<PathBuf> {
    let meant = meaning(path, std::env::home_dir().as_deref());
    // A folder may really be named like a variable. And version 0.1 made one named `~`, which may
    // hold backups or the record of a pause.
    let odd = path
        .ancestors()
        .find(|part| meant.is_err() && part.file_name().is_some_and(is_variable));
    if meant.as_deref() != Ok(path) && folder.join(odd.unwrap_or(path)).exists() {
        if let Ok(meant) = meant {
            let found = folder.join(path);
            tracing::warn!(
                "using {found:?}, which exists under that very name; move it to {meant:?}"
            );
        }
        return Ok(Path::new(".").join(path));
    }
    meant.map_err(|why| Error::usage(format!("the path {path:?} {why}")))
}

/// A location that is no folder comes back as it is.
pub(crate) fn expand_location(folder: &Path, location: &str) -> Result<String> {
    let Some(path) = local_path(location) else {
        return Ok(location.into());
    };
    Ok(match expand_in(folder, path)? {
        same if same == path => location.into(),
        expanded => expanded.to_string_lossy().into_owned(),
    })
}

/// The arguments of a hook stay as typed: to Minecraft, `~` is a coordinate.
pub(crate) fn expand_target(folder: &Path, target: &mut Target) -> Result<()> {
    for location in target.locations_mut() {
        *location = expand_location(folder, location)?;
    }
    for path in target.paths_mut() {
        *path = expand_in(folder, path)?;
    }
    for program in target.programs_mut() {
        // One that cannot be found fails its own hook only.
        if let Ok(path) = expand_in(folder, Path::new(program)) {
            *program = path.to_string_lossy().into_owned();
        }
    }
    Ok(())
}

/// In those of the storage's variables that name files.
pub(crate) fn expand_variables(variables: &mut Variables) -> Result<()> {
    for name in PATH_VARIABLES {
        if let Some(value) = variables.get(name) {
            let paths = value
                .split(',')
                .map(|path| Ok(expand(path.as_ref())?.to_string_lossy().into_owned()));
            let paths = paths.collect::<Result<Vec<_>>>()?;
            variables.set(name, paths.join(","));
        }
    }
    Ok(())
}

/// Whether this variable of the storage names files, with commas between them.
pub(crate) fn names_paths(variable: &str) -> bool {
    PATH_VARIABLES.contains(&variable)
}

/// What only a shell could expand is refused, since it would become a folder of that name.
fn meaning(path: &Path, home: Option<&Path>) -> Result<PathBuf, &'static str> {
    let below_home = SPELLINGS
        .iter()
        .find_map(|start| path.strip_prefix(start).ok());
    if below_home.unwrap_or(path).iter().any(is_variable) {
        return Err(
            "names a variable, but only `~` or `$HOME` at its start is expanded; write it out",
        );
    }
    match (below_home, home.filter(|home| home.is_absolute())) {
        (Some(rest), Some(home)) => Ok(home.iter().chain(rest).collect()),
        (Some(_), None) => {
            Err("starts at the home folder, which is not known; set HOME, or write it out")
        }
        _ if path.as_os_str().as_encoded_bytes().starts_with(b"~") => {
            Err("starts with `~NAME`, which is not expanded; write it out, or put `./` before it")
        }
        _ => Ok(path.to_owned()),
    }
}

fn is_variable(name: &OsStr) -> bool {
    matches!(
        name.as_encoded_bytes(),
        [b'$', b'{' | b'_' | b'A'..=b'Z' | b'a'..=b'z', ..]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_home_folder_at_the_start_is_expanded() {
        let read = |path: &str| meaning(path.as_ref(), Some("/home/mc".as_ref()));
        for path in ["~/a", "$HOME/a", "${HOME}//a/", "/home/mc/a"] {
            assert_eq!(read(path), Ok("/home/mc/a".into()), "{path}");
        }
        for path in ["./~/a", "a/~", "a~", "/mnt/c$/a", "$5 map"] {
            assert_eq!(read(path), Ok(path.into()));
        }
        for path in ["~mc/a", "$HOMEDIR/a", "${DATA}", "/home/$USER/a", "~/$GAME"] {
            assert!(read(path).is_err(), "{path}");
        }
        assert!(meaning("~/a".as_ref(), None).is_err());
    }
}
