//! Restore and wipe: validate, compare, stage, commit a safety point, swap under a journal.
//!
//! The use cases:
//! - `replace`: a restore or wipe, and its dry run.
//! - `fill`: a restore only into the volumes that `empty` finds. `populate`: a new machine's folders.
//! - `extract`: writes a point into other folders, and touches no server.
//! - `recover`: finishes one that was interrupted.
//! - `ahead`: checks and stops first, where the volumes cannot be reached beside the server.
//!
//! `request` is what was asked for, and `run` what the work has to hand.
//!
//! `prepare` decides, and changes no live file:
//! - `checks`: whether the point may go into this target.
//! - `goals`, `goal`: what each volume is to become. `legacy`, `restic_excludes`: the same for
//!   another tool's snapshot.
//! - `pairing`: opens each live volume and loads its wanted tree. Its special cases are
//!   `new_roots`, `mounted_files` and `import_owners`.
//! - `part`, `splice`: one player or area, and the live files with that put back into them.
//! - `rewrite`, `edits`: the changes to each volume. `unchanged`: whether there are none.
//! - `rights`, `probe`, `room`: whether they can be made. `excluded_today`: a warning about globs.
//!
//! `execute` has the order of the writes:
//! - `staging`, `workspace`: the new files, in `.savepoint` beside the live ones.
//! - `build`, `items`, `destination`: writing entries. `blobs`, `clones`: where their data is.
//! - `stop`, `writers`: stopping the server, and seeing that nothing writes. `deadline`: `maxPause`.
//! - `keeper`, `safety`: the safety point, and the one in the repository.
//! - `swap`, `journal`, `relative`: the renames, their journal, and the paths in it.
//! - `low_space`, `mark`: writing in place where there is no room to stage.
//!
//! After a crash:
//! - `unfinished`, `roster`: whether a restore is unfinished, and whether all its volumes are there.
//! - `late_writes`: whether the volumes have changed since. If so, `run_again` repeats the request,
//!   and `rest` chooses the files around a player or area.

mod ahead;
mod blobs;
mod build;
mod checks;
mod clones;
mod deadline;
mod destination;
mod edits;
mod empty;
mod excluded_today;
mod execute;
mod extract;
mod fill;
mod goal;
mod goals;
mod import_owners;
mod items;
mod journal;
mod keeper;
mod late_writes;
pub(crate) mod legacy;
mod low_space;
mod mark;
mod mounted_files;
mod new_roots;
mod pairing;
mod part;
mod populate;
mod prepare;
mod probe;
mod recover;
mod relative;
mod replace;
mod request;
mod rest;
mod restic_excludes;
mod rewrite;
mod rights;
mod room;
mod roster;
mod run;
mod run_again;
mod safety;
mod splice;
mod staging;
mod stop;
mod swap;
mod unchanged;
mod unfinished;
mod workspace;
mod writers;

pub use ahead::{check_ahead, stop_ahead};
pub use edits::{Edit, Summary};
pub(crate) use extract::write_volumes;
pub use extract::{Extracted, Extraction, extract};
pub use fill::{Claim, Fill, fill, needs_fill};
pub(crate) use goal::Goal;
pub use goals::check_data;
pub(crate) use goals::load_part;
pub use keeper::{Keeper, SafetyPoint};
pub use part::Part;
pub use populate::populate;
pub use recover::{Settled, recover};
pub use replace::{Approval, Course, Preview, Proposal, Report, Store, preview, replace};
pub use request::{IfUnknown, Method, Request, Safety, Wanted};
pub use rewrite::Comparison;
pub use roster::{exists as has_begun_a_swap, refuse_if_unmounted};
pub use savepoint_worlds::parts::Area;
pub use unfinished::{is_unfinished, refuse_if_unfinished, refuse_unless_finished};
