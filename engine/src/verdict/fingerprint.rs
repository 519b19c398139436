//! A digest of a point's files, by which two points with the same world are known. Pure.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use savepoint_repository::Id;

use crate::tree::{Body, Entry};

/// From each volume's name, and the sum of its files' digests.
pub fn of_volumes(mut sums: Vec<(&String, u128)>) -> String {
    sums.sort();
    let lines = sums.iter().map(|(name, sum)| format!("{name}/{sum}\n"));
    format!("{:.32}", Id::of(String::from_iter(lines).as_bytes()))
}

/// For a file that was not read, its size and time stand in for its content.
pub fn of_file(path: &Path, file: &Entry, was_read: bool) -> u128 {
    let mut bytes = [path.as_os_str().as_bytes(), &[0]].concat();
    bytes.extend(file.blobs().iter().flat_map(Id::as_bytes));
    if !was_read {
        let (size, mtime) = (file.stat.size, file.stat.mtime);
        bytes.extend(format!("{size} {} {}", mtime.secs, mtime.nanos).bytes());
    }
    if let Body::Symlink(target) = &file.body {
        bytes.extend_from_slice(target);
    }
    let id = Id::of(&bytes);
    u128::from_le_bytes(std::array::from_fn(|at| id.as_bytes()[at]))
}
