//! The safety point, which holds all that a restore or wipe is about to destroy.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use savepoint_manifest::{Changed, Consistency, Kind, Level, Policy, Preparation};
use savepoint_repository::{BlobKind, ErrorKind, Id};

use super::plan::files_below;
use super::prepare::Prepared;
use crate::capture::{Draft, Engine, Pass, put_checked};
use crate::error::Result;
use crate::job::Job;
use crate::points::Point;
use crate::tree::{self, Data};
use crate::verdict::Replacement;

pub struct Safety<'a> {
    job: &'a Job<'a>,
    pub engine: Engine<'a>,
    read_back: HashSet<Id>,
}

impl<'a> Safety<'a> {
    /// The live pass. It also proves, while the server still runs, that the repository takes writes.
    pub fn begin(job: &'a Job, prepared: &mut Prepared) -> Result<Self> {
        let mut safety = Self {
            job,
            engine: Engine::of(job)?,
            read_back: HashSet::new(),
        };
        mark_unread(prepared, |id| !job.session.has(BlobKind::Data, id));
        safety.engine.store_all(
            "saving the safety point",
            &mut prepared.sources,
            Pass::under(job.control),
        )?;
        prepared.replan();
        safety.check_doomed(prepared)?;
        for source in &prepared.sources {
            tree::store(&source.tree, &|tree| put_checked(job.session, tree))?;
        }
        job.session.flush()?;
        Ok(safety)
    }

    pub fn commit(
        mut self,
        prepared: &mut Prepared,
        achieved: Level,
        preparation: Preparation,
    ) -> Result<Point> {
        self.check_doomed(prepared)?;
        let reason = (achieved == Level::BestEffort)
            .then(|| "the server was only assumed to be stopped".to_owned());
        let draft = Draft {
            kind: Kind::Safety,
            scan_started_at: prepared.scan_started_at,
            captured_at: Timestamp::now(),
            note: Some(Replacement::note(prepared.point.as_ref().map(Point::label))),
            consistency: Consistency {
                requested: Policy::BestEffort,
                achieved,
                preparation,
                pause_ms: 0,
                changed_during_copy: Changed::default(),
                reason,
            },
            parent: None,
            atomicity: None,
            history: None,
        };
        draft.commit(self.job, &prepared.sources, &|tree| {
            Ok(self.job.session.put(BlobKind::Tree, tree)?)
        })
    }

    /// A doomed file may be the only good copy of its data. So the repository's older copies are
    /// read back, and stored again where they are damaged.
    fn check_doomed(&mut self, prepared: &mut Prepared) -> Result<()> {
        let job = self.job;
        let session = self.job.session;
        let mut ids = Vec::new();
        for (site, source) in prepared.sites.iter().zip(&prepared.sources) {
            for path in site.plan.doomed() {
                files_below(&source.tree, path, |file| ids.extend(file.blobs()));
            }
        }
        ids.retain(|id| !session.wrote(BlobKind::Data, id) && self.read_back.insert(*id));
        let bytes = ids
            .iter()
            .filter_map(|id| session.blob_len(BlobKind::Data, id))
            .map(u64::from)
            .sum();
        let activity = job
            .control
            .progress()
            .begin("checking the safety point", bytes);
        let damaged = Mutex::new(HashSet::new());
        session.read_many(BlobKind::Data, &ids, |id, data| {
            match data {
                Ok(data) => job.control.progress().advance(data.len()),
                Err(error) if error.kind() == ErrorKind::Damaged => {
                    session.distrust(BlobKind::Data, id);
                    damaged
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .insert(*id);
                }
                Err(error) => return Err(error.into()),
            }
            job.control.check()
        })?;
        drop(activity);
        let damaged = damaged.into_inner().unwrap_or_else(PoisonError::into_inner);
        if !damaged.is_empty() {
            tracing::warn!(
                "{} blobs in the repository are damaged, and are stored again; run `restic check --read-data`",
                damaged.len()
            );
            mark_unread(prepared, |id| damaged.contains(id));
            // Stock restic would believe its index and store nothing.
            Engine::Builtin(session).store_all(
                "saving the safety point",
                &mut prepared.sources,
                Pass::under(job.control),
            )?;
            prepared.replan();
        }
        Ok(())
    }
}

fn mark_unread(prepared: &mut Prepared, needs_storing: impl Fn(&Id) -> bool) {
    for source in &mut prepared.sources {
        source.tree.walk_mut(&mut |entry| {
            if entry.blobs().iter().any(&needs_storing) {
                entry.set_data(Data::Unread, false);
            }
        });
    }
}
