//! Restore and wipe: validate, compare, stage, commit a safety point, swap under a journal.
//!
//! The use cases are `replace`, `fill` (only of `empty` volumes), `extract` (which touches no server),
//! `populate` (a new machine's folders) and `recover`. The first two take a `request`, and gather what they work with into a `run`.
//!
//! - `prepare` changes nothing. After the `checks` of the point, `goals` gives a `goal` for each
//!   volume, also of a `legacy` snapshot with its `restic_excludes`. `pairing` sets that beside the
//!   live volume, with `new_roots` and without `mounted_files`. The result is a `rewrite`, whose
//!   `edits` need `rights` and `room`. `probe` asks the file system about owners, and
//!   `excluded_today` warns of globs that have changed. If the volumes are `unchanged`, that is all.
//!   For a `part`, the goals are narrowed to its files, and a `splice` keeps the rest of those.
//! - `execute` has the order. In `staging`, `build` writes `items` to a `destination` in the
//!   `workspace`, from `blobs` in the repository or in CSI `clones`.
//!   `stop` takes the server down, and `writers` checks that.
//!   Before the `deadline`, a `keeper` saves what will be destroyed; `safety` is the repository's.
//!   `swap` renames under the `journal`, whose paths are `relative`. Where there is no room,
//!   `low_space` writes in place under a `mark`.
//! - `ahead` checks and stops first, where the volumes cannot be reached beside the server.
//! - `recover` finishes what is `unfinished`, once the `roster` shows that every volume is there.
//!   After `late_writes` it must `run_again`, for a part with the `rest` of its files.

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
