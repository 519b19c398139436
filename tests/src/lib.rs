//! The harness of the end-to-end tests, which use the binaries as a user does.
//!
//! - `sandbox`: a temporary folder with a target file, volumes and a repository.
//! - `own_host`: a sandbox as a whole host, for `setup`.
//! - `command`: runs a program with a deadline and checks how it ended.
//! - `in_process`, `full_disk`: call the use cases without the binary, and make their steps fail.
//! - `point`: reads the ids of a point.
//! - `steps`: shares the steps of a crash test among threads.
//! - `tree`: lists a folder with all its metadata, for comparison.
//! - `machine`: finds tools and loopback addresses, and says what to do without root.
//! - `markdown`, `manual`: read a page of the manual, and run its commands.
//! - `http`: reads a request, for the stand-ins of servers.
//! - `sshd`: the files of an SSH server and its one user.
//! - `mount`: mounts that only one test sees.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a panic fails the test"
)]

mod command;
mod full_disk;
mod http;
mod in_process;
mod machine;
mod manual;
mod markdown;
mod mount;
mod own_host;
mod point;
mod sandbox;
mod sshd;
mod steps;
mod tree;

pub use command::{Cmd, Outcome, Running, wait_for};
pub use full_disk::FullDisk;
pub use http::HttpRequest;
pub use in_process::{InProcess, restoring, rig};
pub use machine::{binary, have_root, is_root, loopback_address, project_root, tool};
pub use manual::{Page, Place};
pub use markdown::{Block, Markdown};
pub use mount::Mount;
pub use own_host::TARGETS;
pub use point::{id, snapshot};
pub use rustix::process::Signal;
pub use sandbox::{NOBODY, PASSWORD, Sandbox, TWO_VOLUMES, noise};
pub use sshd::Sshd;
pub use steps::{Steps, share_steps};
pub use tree::{Entry, Kind, Tree, sha256};

/// Makes the tests `NAME::builtin` and `NAME::restic` of each `fn NAME(engine: &str)`.
#[macro_export]
macro_rules! with_both_engines {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn builtin() {
                super::$name("builtin");
            }

            #[test]
            fn restic() {
                super::$name("restic");
            }
        }
    )+};
}
