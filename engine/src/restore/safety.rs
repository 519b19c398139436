//! A safety point in the repository.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use savepoint_manifest::Problem;
use savepoint_repository::{Access, BlobKind, ErrorKind, Id, Session};

use super::edits::files_below;
use super::keeper::{Keeper, SafetyPoint};
use super::prepare::Prepared;
use super::rewrite::Comparison;
use super::run::Run;
use crate::capture::{
    Builtin, Commit, Draft, Medium, OldTrees, Pass, Sink, Stopped, put_checked, sink_of,
};
use crate::error::Result;
use crate::points::{Extras, Point};
use crate::tree::{self, Data};

const SAVING: &str = "saving the safety point";

/// Why the repository can take no safety point.
pub fn obstacle(session: &Session) -> Option<Problem> {
    let (why, remedy) = match session.repository().as_of() {
        _ if session.is_writable() => return None,
        Some(_) => (
            "the repository's past is read-only",
            "first copy that past to a new repository and restore from there, or pass --no-safety-point",
        ),
        None => (
            "the repository is read-only or full",
            "make it writable, or pass --no-safety-point",
        ),
    };
    let message = format!("the safety point cannot be written, because {why}");
    Some(Problem::error("no-safety-point", message, remedy))
}

pub struct InRepository<'a> {
    run: Run<'a>,
    access: &'a Access,
    builtin: Builtin<'a>,
    /// That of the target's engine, once `begin` has found it.
    sink: Option<Box<dyn Sink + 'a>>,
    restoring: Option<String>,
    scan_started_at: Timestamp,
    read_back: HashSet<Id>,
}

impl Keeper for InRepository<'_> {
    /// The live pass. It also proves, while the server still runs, that the repository takes writes.
    fn begin(&mut self, volumes: &mut Comparison) -> Result<()> {
        let session = self.builtin.session;
        let sink = sink_of(self.run.subject.target, self.access, self.builtin)?;
        mark_unread(volumes, |id| !session.has(BlobKind::Data, id));
        sink.store_all(SAVING, &mut volumes.live, Pass::under(self.run.control))?;
        self.sink = Some(sink);
        volumes.renew();
        self.check_doomed(volumes)?;
        for source in &volumes.live {
            tree::store(&source.tree, &|tree| put_checked(session, tree))?;
        }
        Ok(session.flush()?)
    }

    fn sink(&self) -> Option<&dyn Sink> {
        self.sink.as_deref()
    }

    fn has_time_limits(&self) -> bool {
        false
    }

    fn commit(&mut self, volumes: &mut Comparison, stopped: Stopped) -> Result<SafetyPoint> {
        self.check_doomed(volumes)?;
        let draft = Draft::safety(self.restoring.clone(), self.scan_started_at, stopped);
        let commit = Commit {
            subject: self.run.subject,
            session: self.builtin.session,
            medium: Medium::Repository,
            extras: Extras {
                added_by_restic: self.sink().map_or(0, Sink::added_by_restic),
                ..Extras::default()
            },
            parents: None,
            inspection: None,
            old_trees: OldTrees::Sound,
            control: self.run.control,
        };
        let point = commit.run(draft, &volumes.live)?;
        let id = point.id_or_snapshot().to_string();
        Ok(SafetyPoint { id })
    }
}

impl<'a> InRepository<'a> {
    /// `None` if the run has no repository.
    pub fn keeper_for(prepared: &Prepared<'a>) -> Option<Box<dyn Keeper + 'a>> {
        let (run, splitter) = (prepared.run, prepared.run.splitter);
        let (session, access) = run.repository?;
        Some(Box::new(Self {
            run,
            access,
            builtin: Builtin { session, splitter },
            sink: None,
            restoring: prepared.point.as_ref().map(Point::label),
            scan_started_at: prepared.scan_started_at,
            read_back: HashSet::new(),
        }))
    }

    /// A doomed file may be the only good copy of its data. So the repository's older copies are
    /// read back, and stored again where they are damaged.
    fn check_doomed(&mut self, volumes: &mut Comparison) -> Result<()> {
        let (session, control) = (self.builtin.session, self.run.control);
        let mut ids = Vec::new();
        for (rewrite, source) in volumes.pairs() {
            for path in rewrite.edits.doomed() {
                files_below(&source.tree, path, |file| ids.extend(file.blobs()));
            }
        }
        ids.retain(|id| !session.wrote(BlobKind::Data, id) && self.read_back.insert(*id));
        let bytes = ids
            .iter()
            .filter_map(|id| session.blob_len(BlobKind::Data, id))
            .map(u64::from)
            .sum();
        let activity = control.progress().begin("checking the safety point", bytes);
        let damaged = Mutex::new(HashSet::new());
        session.read_many_own(BlobKind::Data, &ids, |id, data| {
            match data {
                Ok(data) => control.progress().advance(data.len()),
                Err(error) if error.kind() == ErrorKind::Damaged => {
                    session.distrust(BlobKind::Data, id);
                    damaged
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .insert(*id);
                }
                Err(error) => return Err(error.into()),
            }
            control.check()
        })?;
        drop(activity);
        let damaged = damaged.into_inner().unwrap_or_else(PoisonError::into_inner);
        if !damaged.is_empty() {
            tracing::warn!(
                "{} blobs in the repository are damaged, and are stored again; run `restic check --read-data`",
                damaged.len()
            );
            mark_unread(volumes, |id| damaged.contains(id));
            // Stock restic would believe its index and store nothing.
            self.builtin
                .store_all(SAVING, &mut volumes.live, Pass::under(control))?;
            volumes.renew();
        }
        Ok(())
    }
}

fn mark_unread(volumes: &mut Comparison, needs_storing: impl Fn(&Id) -> bool) {
    for source in &mut volumes.live {
        source.tree.walk_mut(&mut |entry| {
            if entry.blobs().iter().any(&needs_storing) {
                entry.set_data(Data::Unread, false);
            }
        });
    }
}
