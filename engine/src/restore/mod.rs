//! Restore and wipe: validate, plan, stage, commit a safety point, swap under a journal.
//!
//! - `goal`: what each volume is to become, also from CSI `clones`, or from a `legacy` snapshot with
//!   its `restic_excludes`.
//! - `prepare`: compares that with the disk, to get a `plan` for which there are `rights` and `room`.
//!   `probe` asks the file system about owners, `excluded_today` warns of globs that have changed,
//!   `new_roots` puts back the root of a nested volume, and `mounted_files` are left alone.
//! - `execute`: runs it. `build` writes files into the `workspace`, `stop` takes the server down,
//!   `writers` checks that, `safety` saves what will be destroyed before the `deadline`, and `swap`
//!   renames under the `journal`, whose paths are `relative`. `low_space` replaces the last steps
//!   where there is no room.
//! - `recover`: finishes either if it is `unfinished`, once the `roster` shows that every volume is
//!   there. After `late_writes` it must `run_again`.
//! - `extract`: `restore --to`, which touches no server.

mod build;
mod clones;
mod deadline;
mod excluded_today;
mod execute;
mod extract;
mod goal;
mod journal;
mod late_writes;
mod legacy;
mod low_space;
mod mounted_files;
mod new_roots;
mod plan;
mod prepare;
mod probe;
mod recover;
mod relative;
mod restic_excludes;
mod rights;
mod room;
mod roster;
mod run_again;
mod safety;
mod stop;
mod swap;
mod unfinished;
mod workspace;
mod writers;

use std::path::PathBuf;

use savepoint_manifest::{Accept, Manifest};
use serde::{Deserialize, Serialize};

pub use execute::Report;
pub use extract::extract;
pub use goal::check_data;
pub use plan::{Step, Summary};
pub use prepare::{Prepared, prepare};
pub use recover::{Recovery, recover};
pub use roster::refuse_if_unmounted;
pub use run_again::run_again;
pub use unfinished::{is_unfinished, refuse_if_unfinished, refuse_unless_finished};

/// What the user asked for. A low-space restore keeps it as its journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub wanted: Wanted,
    pub accept: Vec<Accept>,
    /// `FROM=VOLUME`, for a legacy snapshot.
    pub map: Vec<String>,
    /// `VOLUME` or `VOLUME/GLOB`.
    pub only: Vec<String>,
    pub assume_stopped: bool,
    pub safety_point: bool,
    pub low_space: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Wanted {
    Point(String),
    /// A point of CSI snapshots, whose clones are in `folder` under their volumes' names.
    Clones {
        manifest: Box<Manifest>,
        folder: PathBuf,
    },
    /// A wipe of these volumes, or of the required ones if none is named.
    Nothing(Vec<String>),
}

impl Request {
    /// With every safeguard on.
    pub fn new(wanted: Wanted) -> Self {
        Self {
            wanted,
            accept: Vec::new(),
            map: Vec::new(),
            only: Vec::new(),
            assume_stopped: false,
            safety_point: true,
            low_space: false,
        }
    }
}
