//! Reads the folders of servers and of other programs. What cannot be read counts as absent.

use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Globs, decode_text};

use super::server::Place;

/// A `*` is tried against at most this many entries of a folder.
const MOST_ENTRIES: usize = 10_000;
const MOST_FOLDERS: usize = 100;
const LARGEST_SETTINGS: u64 = 1 << 20;

pub fn has(folder: &Path, pattern: &str) -> bool {
    !matching(folder, pattern).is_empty()
}

/// What exists below `folder` under a path whose parts may hold a `*`, in name order.
pub fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![folder.to_owned()];
    for part in pattern.split('/') {
        found = found.iter().flat_map(|at| children(at, part)).collect();
    }
    found.sort();
    found
}

fn children(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    if !pattern.contains('*') {
        return Vec::from_iter(Some(folder.join(pattern)).filter(|path| path.exists()));
    }
    let (Ok(entries), Ok(glob)) = (fs::read_dir(folder), Globs::new(&[pattern.into()])) else {
        return Vec::new();
    };
    let entries = entries.flatten().take(MOST_ENTRIES);
    let entries = entries.filter(|entry| glob.matches(entry.file_name(), false));
    entries.map(|entry| entry.path()).collect()
}

/// The text of a server's own file of settings. A link that leaves its folder is not followed,
/// since whoever runs the game may not be trusted with what it leads to.
pub fn settings(folder: &Path, file: &Path) -> Option<String> {
    let file = file.canonicalize().ok()?;
    let found = file.metadata().ok()?;
    if !file.starts_with(folder) || !found.is_file() || found.len() > LARGEST_SETTINGS {
        return None;
    }
    let mut bytes = Vec::new();
    let mut file = fs::File::open(file).ok()?.take(LARGEST_SETTINGS);
    file.read_to_end(&mut bytes).ok()?;
    // Java falls back on Latin-1 too.
    let latin_1 = |_| bytes.iter().copied().map(char::from).collect();
    Some(decode_text(&bytes).map_or_else(latin_1, String::from))
}

/// A tree that is deep or cannot be read is taken to have one.
pub fn has_no_file(folder: &Path) -> bool {
    let mut waiting = vec![folder.to_owned()];
    for _ in 0..MOST_FOLDERS {
        let Some(folder) = waiting.pop() else {
            return true;
        };
        let Ok(entries) = fs::read_dir(folder) else {
            return false;
        };
        for entry in entries.flatten() {
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                return false;
            }
            waiting.push(entry.path());
        }
    }
    false
}

/// `path` need not exist yet.
pub fn place(path: &Path) -> Place {
    let resolve = |start: &Path| {
        let rest = path.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.iter().chain(rest).collect())
    };
    Place {
        path: (path.ancestors().find_map(resolve)).unwrap_or(path.to_owned()),
        inode: path.metadata().ok().map(|found| (found.dev(), found.ino())),
    }
}

/// The file system that holds `path`, or would.
pub fn device(path: &Path) -> Option<u64> {
    let mut existing = path.ancestors().filter_map(|path| path.metadata().ok());
    existing.next().map(|found| found.dev())
}

/// Whether systemd is this machine's first process.
pub fn has_systemd() -> bool {
    Path::new("/run/systemd/system").exists()
}

/// `user` is a name or a number.
pub fn home_of(user: &str) -> Option<PathBuf> {
    if user == rustix::process::geteuid().as_raw().to_string() {
        return std::env::home_dir();
    }
    let accounts = fs::read_to_string("/etc/passwd").ok()?;
    accounts
        .lines()
        .find_map(|line| match Vec::from_iter(line.split(':'))[..] {
            [name, _, id, _, _, home, ..] if [name, id].contains(&user) => Some(home.into()),
            _ => None,
        })
}
