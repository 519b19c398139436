//! Reading the files that a user names, and spelling and comparing paths and names.

use std::io::Read;
use std::path::{Path, PathBuf};

use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_manifest::{MAX_TARGET_BYTES, Problem};

use crate::home;

/// Reads one byte more than `limit`, which is enough for a parser to refuse the file.
pub fn read_up_to(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(home::expand(path)?)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.context(|| format!("cannot read {}", path.display()))
        .map_err(|error| error.with_code(Code::Usage))?;
    Ok(bytes)
}

/// Also expands `~`. Follows no link.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(home::expand(path)?)
        .context(|| format!("cannot locate {path:?}"))
        .map_err(|error| error.with_code(Code::Usage))
}

pub(crate) fn parse<T>(path: &Path, parser: impl FnOnce(&[u8]) -> Result<T, Problem>) -> Result<T> {
    parser(&read_up_to(path, MAX_TARGET_BYTES)?)
        .map_err(|problem| invalid(path.display(), vec![problem]))
}

pub(crate) fn invalid(what: impl std::fmt::Display, problems: Vec<Problem>) -> Error {
    Error::usage(format!("{what} cannot be used")).with_problems(problems)
}

/// Whether the name ends as that of a target does, in any letter case.
pub(crate) fn is_yaml_or_json(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ENDINGS.iter().any(|one| ending.eq_ignore_ascii_case(one))
}

pub(crate) const ENDINGS: [&str; 3] = ["yaml", "yml", "json"];

/// Resolves `..` by the text alone, without a look at the disk.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part != std::path::Component::ParentDir || !(plain.pop() || plain.has_root()) {
            plain.push(part);
        }
    }
    plain
}

/// Without symlinks, if it exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Whether they are the same folder, or one lies in the other.
pub(crate) fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// `name`, `name-2` and so on, without end.
pub(crate) fn numbered(name: &str) -> impl Iterator<Item = String> {
    let later = (2..).map(move |number| format!("{name}-{number}"));
    std::iter::once(name.to_owned()).chain(later)
}
