//! What can be said of volumes that are scanned and not read, as for a point of CSI snapshots.

use std::collections::BTreeMap;

use savepoint_manifest::Suspicion;

use super::census::Censuses;

/// What the names, sizes and times of a volume's files show.
#[derive(Default)]
pub struct Inventory {
    pub(super) census: Censuses,
    /// It has no file, and the target does not allow that.
    pub(super) is_empty: bool,
    pub(super) lacks_essentials: Vec<Suspicion>,
    pub(super) digest: u128,
}

/// By volume. `None` if the files were not to be counted, and an error if they could not be.
pub type Inventories = Option<Result<BTreeMap<String, Inventory>, String>>;
