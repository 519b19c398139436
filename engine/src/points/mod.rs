//! Recovery points, as snapshots of a repository: reading them, choosing one, writing one.
//!
//! - A `point`'s snapshot holds `/manifest.json` and `/volumes/<name>/…`, as `layout` says. `read`
//!   checks snapshots against their manifests, and `write` commits one, with its `summary`
//!   and its `stored_target`.
//!   `twins` are several snapshots of one point, which are read as one.
//! - `select` finds the one that a `selector` means, and `at` has the words for one chosen by time.
//! - A `history` is one server's points. `judged` says which are suspect, and `baselines` what the
//!   next is compared with. `origin`, `groups` and `kin` tell which are another server's of the same
//!   name. Its `standing` is what monitoring shows. `whereabouts` says whose each name is.
//! - `brought` has the manifest of one that another tool has captured.
//! - `proofs` finds the points that have passed a drill.
//! - A `hold` keeps the points of an unfinished restore from being forgotten.

mod at;
mod baselines;
mod brought;
mod groups;
mod history;
pub(crate) mod hold;
mod judged;
mod kin;
mod layout;
mod origin;
mod point;
mod proofs;
mod read;
mod select;
mod selector;
mod standing;
mod stored_target;
mod summary;
mod twins;
mod whereabouts;
mod write;

pub(crate) use baselines::baselines;
pub(crate) use brought::of_another_tool;
pub use history::History;
pub use judged::list;
pub(crate) use judged::{list_to_show, suspicions, warning};
pub(crate) use kin::Kin;
pub(crate) use layout::{ACCEPTED_TAG, KEEP_TAG, MANIFEST, VOLUMES, WORKING_TAG, top_folder};
pub use origin::Owner;
pub use point::{Point, State};
pub(crate) use proofs::{next_drill_tag, pardon, worth_keeping};
pub(crate) use read::list_own;
pub use select::{Named, find, is_keyword};
pub(crate) use select::{backups, resolve};
pub use selector::Selector;
pub use standing::Standing;
pub(crate) use twins::Twins;
pub use whereabouts::{Whereabouts, servers, whereabouts};
pub(crate) use write::{Extras, commit};
