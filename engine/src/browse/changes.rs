//! What has changed since a point.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use savepoint_manifest::{Target, Volume};
use savepoint_repository::Session;

use crate::capture::{Source, Splitter, hash_all, root_of};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::points::{Named, Point};
use crate::tree::{self, Difference, Entry};

/// The newer side of a comparison.
#[derive(Clone, Copy)]
pub enum Against<'a> {
    /// A second point.
    Point(Named<'a>),
    /// The target's volumes as they are now, as far as the older point covers them.
    Live(&'a Target),
}

/// Each entry that differs, in name order. All paths begin with a volume's name.
pub fn changes(
    session: &Session,
    old: Named,
    new: Against,
    control: &Control,
) -> Result<Vec<(PathBuf, Difference)>> {
    let point = old.resolve(session)?;
    let old = point.load(session)?;
    let new = match new {
        Against::Point(named) => named.resolve(session)?.load(session)?,
        Against::Live(target) => {
            let sources = live(session, &point, &old, target, control)?.into_iter();
            sources
                .map(|source| (source.volume.name, source.tree))
                .collect()
        }
    };
    let mut found = Vec::new();
    for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        let note = &mut |path, difference| found.push((path, difference));
        tree::diff(name.as_ref(), old.get(name), new.get(name), note);
    }
    Ok(found)
}

/// Hashes the live files, for a comparison with the point's `volumes`. It takes no lock on the
/// server, and stores nothing.
pub(super) fn live(
    session: &Session,
    point: &Point,
    volumes: &BTreeMap<String, Entry>,
    target: &Target,
    control: &Control,
) -> Result<Vec<Source>> {
    let manifest = point.pinned().filter(|_| !target.volumes.is_empty());
    let manifest = manifest.ok_or_else(|| Error::usage("comparing with the live volumes needs a target file and a point that Savepoint made; or name a second point"))?;
    let mut sources = Vec::new();
    for record in manifest.volumes.iter().filter(|record| record.included) {
        let Some(volume) = target.volume(&record.name) else {
            continue;
        };
        if let Some(root) = root_of(volume)? {
            let mut source = Source::open(
                Volume {
                    coverage: record.coverage.clone(),
                    ..volume.clone()
                },
                root,
            )?;
            source.takes_mounted_files = true;
            source.refresh(false, control)?;
            sources.push(source);
        }
    }
    let splitter = Splitter::of(session, target.engine);
    (volumes.values()).for_each(|root| splitter.expect_all(session, root));
    hash_all(&splitter, &mut sources, control)?;
    Ok(sources)
}
