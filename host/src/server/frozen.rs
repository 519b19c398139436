//! Tells a frozen server, which takes connections and answers none, from a slow one.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use savepoint_hooks::is_marked_paused;

use super::host::Host;
use crate::runtime::Activity;

/// An image that pauses an idle server may also wake the server when somebody connects.
const WAKE_UP: Duration = Duration::from_secs(5);

impl Host {
    /// An image's pause file may be stale, and a suspended process may be somebody's editor, so
    /// neither decides alone.
    pub(super) fn stays_frozen(&self) -> bool {
        let mut controls = self.means.controls();
        let is_said = controls.runtime.observe().activity == Activity::Frozen;
        // No connection wakes what Docker or systemd has frozen.
        if is_said && self.means.runtime.is_some() {
            return true;
        }
        let is_marked = is_marked_paused(&self.roots);
        let is_suspended = has_suspended_process(&self.roots);
        if !(is_said || is_marked || is_suspended) {
            return false;
        }
        if self.was_silent.load(Relaxed) {
            return true;
        }
        let is_silent = controls.runner.is_rcon_silent(WAKE_UP);
        self.was_silent.store(is_silent == Some(true), Relaxed);
        is_silent.unwrap_or(is_said || (is_marked && is_suspended))
    }
}

/// Whether a signal or a debugger has stopped the process with this folder in `/proc`.
pub fn is_suspended(process: &Path) -> bool {
    let stat = fs::read(process.join("stat")).unwrap_or_default();
    // The state follows the name, which is in brackets and may hold any byte.
    let after_name = stat.rsplit(|&byte| byte == b')').next();
    matches!(after_name, Some([b' ', b'T' | b't', ..]))
}

/// Looks at those that work in a root or just above it. Paths differ in a container; inodes do not.
fn has_suspended_process(roots: &[PathBuf]) -> bool {
    let inode = |path: &Path| path.metadata().ok().map(|meta| (meta.dev(), meta.ino()));
    let folders = roots.iter().flat_map(|root| root.ancestors().take(2));
    let folders: Vec<_> = folders.filter_map(inode).collect();
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes
        .map(|entry| entry.path())
        .filter(|process| is_suspended(process))
        .filter_map(|process| inode(&process.join("cwd")))
        .any(|folder| folders.contains(&folder))
}
