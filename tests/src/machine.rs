//! What the tests need from the machine.

use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

pub fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A binary of this workspace, from the same build as the running test.
pub fn binary(name: &str) -> PathBuf {
    let path = env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .join(name);
    assert!(
        path.is_file(),
        "{} is missing: run `cargo build --workspace`",
        path.display()
    );
    path
}

/// `PATH`, after the folder that `scripts/install-tools` fills and before Debian's extra folders.
pub(crate) fn search_path() -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let folders = std::iter::once(project_root().join(".tools/bin"))
        .chain(env::split_paths(&inherited))
        .chain(["/usr/sbin", "/usr/games"].map(PathBuf::from));
    env::join_paths(folders).unwrap()
}

/// An installed program. A missing one fails the test.
pub fn tool(name: &str) -> PathBuf {
    env::split_paths(&search_path())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is missing: run scripts/install-tools"))
}

/// The temporary folder, unless that is a tmpfs, where a backup trusts no timestamp.
pub(crate) fn scratch_folder() -> PathBuf {
    const TMPFS_MAGIC: rustix::fs::FsWord = 0x0102_1994;
    let in_memory = rustix::fs::statfs(env::temp_dir()).is_ok_and(|fs| fs.f_type == TMPFS_MAGIC);
    if in_memory {
        "/var/tmp".into()
    } else {
        env::temp_dir()
    }
}

/// An address of its own lets a server keep its port over a restart while other tests run.
pub fn loopback_address() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let (count, pid) = (COUNT.fetch_add(1, Ordering::Relaxed), std::process::id());
    format!(
        "127.{}.{}.{}",
        1 + pid / 256 % 250,
        pid % 256,
        1 + count % 254
    )
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Whether a test that needs root can run. If not, it is reported as skipped, or fails in CI.
pub fn have_root(purpose: &str) -> bool {
    if !is_root() {
        skip(&format!("needs root to {purpose}"));
    }
    is_root()
}

pub(crate) fn skip(reason: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    assert!(
        env::var("CI").as_deref() != Ok("true"),
        "{test} {reason}, and CI skips nothing"
    );
    // Unlike `eprintln!`, this is shown for a test that passes.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {reason}");
}
