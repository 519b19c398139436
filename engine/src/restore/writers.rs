//! Looks in `/proc` for a process that can still write to the volumes, whatever the hooks say.
//!
//! It sees this machine or container, and without root only this user's processes.

use std::collections::HashMap;
use std::fs;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
use savepoint_manifest::{Coverage, Globs, Problem, Selection, Target, printable};

use crate::capture::Source;
use crate::control::Control;
use crate::disk::Stat;

/// A server's last process may outlive the moment at which its status says "stopped".
const GRACE: Duration = Duration::from_secs(3);

/// Device and inode. Unlike a path, they are the same inside a container.
type FileId = (u64, u64);
/// The process and, unless it has only mapped the file, its descriptor under `/proc`.
type Writers = HashMap<FileId, (u32, Option<PathBuf>)>;

/// Like [`find`], after giving a process that is ending a moment to do so.
pub fn await_none(target: &Target, sources: &[Source], control: &Control) -> Option<Problem> {
    let began = Instant::now();
    loop {
        let found = find(target, sources)?;
        if began.elapsed() >= GRACE || control.check().is_err() {
            return Some(found);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Excluded files do not count, nor volatile ones: a wrapper such as `screen` keeps the server's log
/// open after the server has gone.
pub fn find(target: &Target, sources: &[Source]) -> Option<Problem> {
    let writers = writers_by_file(sources);
    let (pid, path) = sources.iter().find_map(|source| {
        let volatile = Globs::new(&target.volume(&source.volume.name)?.volatile).ok()?;
        let mut found = None;
        source.tree.walk(&mut PathBuf::new(), &mut |path, entry| {
            let id = (entry.stat.device, entry.stat.inode);
            if let Some((pid, _)) = writers.get(&id)
                && entry.data().is_some()
                && !volatile.matches(path, false)
                && is_still(&source.path.join(path), id)
            {
                found = Some((*pid, source.path.join(path)));
            }
        });
        found.or_else(|| beside(target, source, &writers, &volatile))
    })?;
    let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
    let message = format!(
        "process {pid} ({}) has {} open for writing, although the server should be stopped",
        name.trim_end(),
        path.display()
    );
    Some(Problem::error(
        "server-running",
        printable(&message),
        "stop it, and check the status hook if it is the server; if that file is a log, list it under `volatile`",
    ))
}

/// Whether the path still leads to that file. The server may have deleted it since it was listed,
/// and the inode's number may now belong to a file that some other program has open.
fn is_still(path: &Path, id: FileId) -> bool {
    let file = path.symlink_metadata();
    file.is_ok_and(|file| file.is_file() && (file.dev(), file.ino()) == id)
}

/// Finds a writer by the path of its file. The tree lacks the files that a restore with `--only`
/// has not listed, and those that were made since the last walk.
fn beside(
    target: &Target,
    source: &Source,
    writers: &Writers,
    volatile: &Globs,
) -> Option<(u32, PathBuf)> {
    // Few processes write below the root, and compiling globs would add to the downtime.
    let mut below = (writers.iter())
        .filter_map(|(id, (pid, handle))| Some((*id, *pid, fs::read_link(handle.as_ref()?).ok()?)))
        .filter(|(_, _, path)| path.starts_with(&source.path))
        .peekable();
    below.peek()?;
    let whole = Coverage {
        narrowed_to: Vec::new(),
        ..source.volume.coverage.clone()
    };
    let selections = [&whole, &target.volume(&source.volume.name)?.coverage].map(Selection::new);
    below.find_map(|(id, pid, path)| {
        let inside = path.strip_prefix(&source.path).ok()?;
        let is_covered = selections
            .iter()
            .flatten()
            .all(|each| each.scope(inside, false).is_covered());
        let counts = is_covered && !volatile.matches(inside, false);
        (counts && is_still(&path, id)).then(|| (pid, path.clone()))
    })
}

/// A process that ends meanwhile, or is closed to us, shows nothing.
fn writers_by_file(sources: &[Source]) -> Writers {
    let mut writers = HashMap::new();
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = process.file_name().to_string_lossy().parse().ok();
        if let Some(pid) = pid.filter(|pid| *pid != std::process::id()) {
            let folder = process.path();
            writers.extend(
                mapped(&folder, sources)
                    .into_iter()
                    .map(|file| (file, (pid, None))),
            );
            writers.extend(opened(&folder).map(|(file, handle)| (file, (pid, Some(handle)))));
        }
    }
    // Our own output may go to a file in the volume, which the shell that ran us holds too.
    let ours = [
        Stat::of(std::io::stdout().as_fd()),
        Stat::of(std::io::stderr().as_fd()),
    ];
    for stat in ours.into_iter().flatten() {
        writers.remove(&(stat.device, stat.inode));
    }
    writers
}

fn opened(process: &Path) -> impl Iterator<Item = (FileId, PathBuf)> {
    let links = fs::read_dir(process.join("fd")).into_iter().flatten();
    links.flatten().filter_map(|link| {
        // The link's own mode tells how the file was opened.
        if link.metadata().ok()?.mode() & 0o200 == 0 {
            return None;
        }
        // From the cache, so that another program's dead network mount cannot hang us.
        let stat = statx(CWD, link.path(), AtFlags::STATX_DONT_SYNC, StatxFlags::INO).ok()?;
        let device = makedev(stat.stx_dev_major, stat.stx_dev_minor);
        Some(((device, stat.stx_ino), link.path()))
    })
}

fn mapped(process: &Path, sources: &[Source]) -> Vec<FileId> {
    let maps = fs::read(process.join("maps")).unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let files = maps.lines().filter_map(writable_mapping);
    files
        .map(|((device, inode), path)| {
            // On btrfs and overlayfs, the device that is shown here is not the one of a stat.
            let is_inside = sources.iter().any(|source| path.starts_with(&source.path));
            match is_inside.then(|| path.symlink_metadata()) {
                Some(Ok(file)) if file.ino() == inode => (file.dev(), inode),
                _ => (device, inode),
            }
        })
        .collect()
}

/// The file behind a line of `maps`, if writes to that memory reach it.
fn writable_mapping(line: &str) -> Option<(FileId, &Path)> {
    let mut fields = line.splitn(6, ' ');
    let [_, b'w', _, b's'] = fields.nth(1)?.as_bytes() else {
        return None;
    };
    let (major, minor) = fields.nth(1)?.split_once(':')?;
    let hex = |number| u32::from_str_radix(number, 16).ok();
    let file = (
        makedev(hex(major)?, hex(minor)?),
        fields.next()?.parse().ok()?,
    );
    Some((file, Path::new(fields.next()?.trim_start())))
}
