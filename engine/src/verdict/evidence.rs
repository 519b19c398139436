//! Judges a new point whose files have been read.

use std::collections::HashSet;

use savepoint_manifest::Manifest;
use savepoint_repository::{Id, Session};

use super::baseline::{Baseline, Baselines};
use super::held::Held;
use super::survey::{Stored, Survey};
use super::{fingerprint, rules};
use crate::error::Result;

/// What a new point is judged by.
pub struct Evidence<'a> {
    pub session: &'a Session,
    pub baselines: Baselines,
    pub volumes: Vec<Held<'a>>,
    /// The ids of the point's trees. An earlier folder with such an id need not be read.
    pub trees: HashSet<Id>,
}

impl Evidence<'_> {
    /// Fills in the manifest's `suspect` and `fingerprint`.
    pub fn judge(&self, manifest: &mut Manifest) -> Result<()> {
        let baselines = &self.baselines;
        let stored = Stored {
            session: self.session,
            trees: &self.trees,
        };
        let mut contents = Vec::new();
        let mut successors = HashSet::new();
        let gone = baselines.volumes_missing_from(manifest);
        for held in &self.volumes {
            let survey = Survey::new(Some(stored), &self.volumes, held)?;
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
        manifest.fingerprint = Some(fingerprint::of_volumes(contents));
        Ok(())
    }
}
