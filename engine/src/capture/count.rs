//! Counts the files of volumes that a CSI snapshot captures, and nobody reads.

use std::collections::BTreeMap;

use savepoint_manifest::Target;

use super::source::Source;
use crate::control::Control;
use crate::error::Result;
use crate::verdict::{self, Held, Inventory};

/// Scans the live volumes, for a verdict on their snapshots.
pub fn count(target: &Target, control: &Control) -> Result<BTreeMap<String, Inventory>> {
    let sources = Source::scan_all(target, &[], control)?;
    verdict::inventories(&Vec::from_iter(sources.iter().map(|source| Held {
        volume: &source.volume,
        tree: &source.tree,
        root: Some(&source.path),
    })))
}
