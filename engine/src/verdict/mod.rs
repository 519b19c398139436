//! Whether a point holds a good world, or is suspect.
//!
//! - `baseline`: what to compare with. That is the last good point, and whatever a `replacement`
//!   (a restore or wipe) has put in its place since.
//! - `survey`: walks a volume beside its baseline, and gives a `census` of each. `essentials`
//!   watches for the files that must be there, also behind `links`.
//! - `rules`: from those figures to reasons. Pure. A new reason goes there.
//! - `snapshots`: the same for a point of CSI snapshots, which has no trees to walk.

mod baseline;
mod census;
mod essentials;
mod links;
mod replacement;
mod rules;
mod snapshots;
mod survey;

use std::collections::HashSet;
use std::path::Path;

use savepoint_manifest::{Manifest, Problem, Role, Suspicion, Volume};
use savepoint_repository::{Id, Session};

use crate::error::Result;
use crate::points::{self, History, Point};
use crate::tree::Entry;
use baseline::{Baseline, Baselines};
pub use replacement::Replacement;
pub use rules::by_counts;
pub use snapshots::{GoodPoint, Listing, Listings, Past, judge_snapshots};
use survey::Survey;

/// A volume of the point that is being made.
pub struct Held<'a> {
    pub volume: &'a Volume,
    pub tree: &'a Entry,
    /// Where it was read, which absolute symlinks may name.
    pub root: Option<&'a Path>,
}

/// What a new point is judged by.
pub struct Evidence<'a> {
    pub session: &'a Session,
    pub history: &'a History,
    /// One that left no safety point to tell of it.
    pub replacement: Option<Replacement>,
    pub volumes: Vec<Held<'a>>,
    /// The ids of the point's trees. An earlier folder with such an id need not be read.
    pub trees: HashSet<Id>,
}

impl Evidence<'_> {
    /// Fills in the manifest's `suspect` and `fingerprint`.
    pub fn judge(&self, manifest: &mut Manifest) -> Result<()> {
        let baselines = Baselines::find(self.session, self.history, self.replacement.as_ref())?;
        let mut contents = Vec::new();
        let mut successors = HashSet::new();
        let gone = baselines.volumes_missing_from(manifest);
        for held in &self.volumes {
            let survey = Survey::new(Some(self), &self.volumes, held)?;
            let mut candidates = baselines.of(&held.volume.name);
            if let [Baseline::None] = candidates[..] {
                // It may be a volume that was renamed.
                for (name, baseline) in &gone {
                    if survey.against(*baseline)?.reasons.is_empty() {
                        successors.insert(name);
                        candidates = vec![*baseline];
                    }
                }
            }
            let findings = candidates
                .into_iter()
                .map(|baseline| survey.against(baseline));
            let findings = findings.collect::<Result<Vec<_>>>()?;
            // One baseline that explains the volume is enough.
            if let Some(best) = findings.into_iter().min_by_key(|found| found.reasons.len()) {
                manifest.suspect.extend(best.reasons);
                contents.push((&held.volume.name, best.content));
            }
        }
        let lost = gone.iter().filter(|(name, _)| !successors.contains(name));
        manifest
            .suspect
            .extend(lost.map(|(name, _)| rules::volume_gone(name)));
        contents.sort();
        let lines = contents.iter().map(|(name, sum)| format!("{name}/{sum}\n"));
        let digest = Id::of(String::from_iter(lines).as_bytes());
        manifest.fingerprint = Some(format!("{digest:.32}"));
        Ok(())
    }
}

impl Held<'_> {
    /// For a volume that was scanned and not read. `all` are the server's, where its links may lead.
    pub fn list(&self, all: &[Held]) -> Result<Listing> {
        Survey::new(None, all, self)?.list()
    }

    fn is_required(&self) -> bool {
        self.volume.role == Role::Required
    }
}

/// For whoever is about to restore this point.
pub fn warning(session: &Session, point: &Point) -> Result<Option<Problem>> {
    let reasons = points::suspicions(session, point)?;
    let message = format!(
        "point {} is suspect: {}",
        point.label(),
        Suspicion::join(&reasons)
    );
    let remedy = "the last good point is called `good`";
    Ok((!reasons.is_empty()).then(|| Problem::warning("suspect", message, remedy)))
}
