//! Whether a point holds a good world, or is suspect. It is told what to compare with, and knows
//! nothing else of earlier points.
//!
//! - `evidence` judges each volume that is `held` against a `baseline`: the last good point, or
//!   what a `replacement` (a restore or wipe) has put in its place since.
//! - `survey` walks a volume beside its baseline. It gives a `census` of both, with each old file's
//!   `fate`, and a `fingerprint`. `essentials` watches for the files that must be there, also
//!   behind `links`.
//! - `rules`: from those figures to reasons. Pure.
//! - `snapshots`: the same for a point of CSI snapshots, which has only an `inventory`.
//! - `broken`: whether a file that does not parse is news. `stored` gives the parsers a file of a
//!   point, and `inspection` sums up what they found.
//!
//! A new rule about a whole volume gets its words in `rules`, and is called from `survey`. A new
//! format of file goes to the crate `worlds`.

mod baseline;
mod broken;
mod census;
mod essentials;
mod evidence;
mod fate;
mod fingerprint;
mod held;
mod inspection;
mod inventory;
mod links;
mod replacement;
mod rules;
mod snapshots;
mod stored;
mod survey;

pub(crate) use baseline::{Baseline, Baselines, Made, Reference};
pub(crate) use broken::{Outcome, Versions, limits};
pub(crate) use census::Sort;
pub(crate) use evidence::Evidence;
pub(crate) use held::Held;
pub(crate) use inspection::Inspection;
pub use inventory::{Inventories, Inventory};
pub(crate) use replacement::Replacement;
pub(crate) use rules::by_counts;
pub use snapshots::{Counts, Past, judge_snapshots};
pub(crate) use stored::{OtherVersion, StoredFile};
pub(crate) use survey::inventories;
