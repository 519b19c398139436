//! Parses the files that differ from the last good point, as they were captured.
//!
//! `changes` finds them, of which new ones have a `budget`. `versions` opens them as they are in the
//! new point and in an earlier one. What a flaw means is the verdict's to say.

mod budget;
mod changes;
mod versions;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use savepoint_manifest::Globs;
use savepoint_repository::Session;
use savepoint_worlds::{Folder, Limits};

use self::budget::NewFiles;
use self::changes::{Changed, Past};
use self::versions::{Captured, Earlier};
use super::parents::Parents;
use super::source::Source;
use super::spool::Spool;
use crate::control::Control;
use crate::error::Result;
use crate::subject::Subject;
use crate::tree::{Data, Entry};
use crate::verdict::{self, Baselines, Inspection, Outcome, Versions};

/// What one file may expand to.
const MAX_EXPANDED: u64 = 1 << 30;

/// By volume and path: the data that was parsed, and what came of it.
type Memory = HashMap<(String, PathBuf), (Vec<Data>, Outcome)>;

/// Serves one backup, and may be asked again after each cut.
pub struct Inspector<'a> {
    session: &'a Session,
    spool: Option<&'a Spool>,
    control: &'a Control,
    /// `None` if they could not be read.
    baselines: Option<Baselines>,
    scratch: PathBuf,
    limits: Limits,
    memory: Mutex<Memory>,
}

impl<'a> Inspector<'a> {
    /// What a killed run left in its scratch folder is removed.
    pub fn new(
        subject: &Subject,
        session: &'a Session,
        parents: &Parents,
        spool: Option<&'a Spool>,
        control: &'a Control,
    ) -> Self {
        let scratch = subject.scratch.join("checks");
        let _ = fs::remove_dir_all(&scratch);
        // Without it there is no room, and a database that needs a copy is unchecked.
        let _ = fs::DirBuilder::new().mode(0o700).create(&scratch);
        Self {
            session,
            spool,
            control,
            baselines: parents.baselines(subject, session).ok(),
            limits: verdict::limits(MAX_EXPANDED, &scratch, control),
            scratch,
            memory: Mutex::default(),
        }
    }

    /// Fails only if the backup is to end. It opens and closes live files, which drops any POSIX
    /// lock that this process has on them.
    pub fn inspect(&self, sources: &[Source]) -> Result<Inspection> {
        let mut inspection = Inspection::default();
        for source in sources {
            let is_successor = self.successors(source);
            let (mut files, left_out) = self.due(source, &is_successor);
            // The largest first, so that no thread is left alone with one at the end.
            files.sort_by_key(|file| std::cmp::Reverse(file.size()));
            let size = files.iter().map(Changed::size).sum();
            let _activity = self.control.progress().begin("checking the world", size);
            let judge = |file| Ok((file, self.recall_or_judge(source, file)?));
            let judged = files.par_iter().with_max_len(1).map(judge);
            let mut judged = judged.collect::<Result<Vec<_>>>()?;
            judged.sort_by_key(|(file, _)| (&file.folder.path, &file.name));
            for _ in 0..left_out {
                inspection.add(&source.volume.name, PathBuf::new, Outcome::Unchecked);
            }
            for (file, outcome) in judged {
                let outcome = match outcome {
                    Outcome::Noted(flaw) if is_successor(file) => Outcome::Broken(flaw),
                    other => other,
                };
                inspection.add(&source.volume.name, || file.path(), outcome);
            }
        }
        Ok(inspection)
    }

    /// The files to parse, and how many new ones with telling names are left out.
    fn due<'s>(
        &self,
        source: &'s Source,
        is_needed: &(impl Fn(&Changed) -> bool + Sync),
    ) -> (Vec<Changed<'s>>, usize) {
        let found = Mutex::new((Vec::new(), NewFiles::default()));
        changes::find(self.session, source, self.baselines.as_ref(), &|file| {
            let is_new = (file.folder.pasts.iter()).all(|past| past.file(&file.name).is_none());
            let is_optional = is_new && !is_needed(&file);
            let (files, new) = &mut *found.lock().unwrap_or_else(PoisonError::into_inner);
            match is_optional {
                true => new.add(file),
                false => files.push(file),
            }
        });
        let (mut files, new) = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (new, left_out) = new.within_budget();
        files.extend(new);
        (files, left_out)
    }

    /// Tells a new essential file that follows others in its folder, as the saves of a game that
    /// gives each a name of its own do. It stands in for them, and so must be sound.
    fn successors(&self, source: &Source) -> impl Fn(&Changed) -> bool + use<> {
        let essential = Globs::new(&source.volume.essential).ok();
        move |file| {
            let is_essential = |path: PathBuf| {
                essential
                    .as_ref()
                    .is_some_and(|globs| globs.matches(path, false))
            };
            let had_one = |past: &Past| {
                let is_one = |old: Entry| is_essential(file.folder.path.join(&*old.name));
                past.entries().files().any(is_one)
                    || (past.entries().folders().iter().cloned()).any(is_one)
            };
            is_essential(file.path())
                && (file.folder.pasts.iter()).all(|past| past.lacks(&file.name) && had_one(past))
        }
    }

    fn recall_or_judge(&self, source: &Source, file: &Changed) -> Result<Outcome> {
        let (key, data) = ((source.volume.name.clone(), file.path()), file.data());
        if let Some((_, outcome)) = self.memory().get(&key).filter(|(then, _)| *then == data) {
            return Ok(outcome.clone());
        }
        let mut now = Captured::new(self.session, self.spool, source, &file.folder);
        let mut outcome = self.judge(file, &now);
        if now.has_moved_on() {
            now.distrust_live_files();
            outcome = self.judge(file, &now);
        }
        self.control.check()?;
        self.control.progress().advance(file.size() as usize);
        self.memory().insert(key, (data, outcome.clone()));
        Ok(outcome)
    }

    fn judge(&self, file: &Changed, now: &Captured) -> Outcome {
        let pasts = &file.folder.pasts;
        let having = pasts.iter().filter(|past| past.file(&file.name).is_some());
        let earlier = Vec::from_iter(having.map(|past| Earlier { past, now }));
        let versions = Versions {
            name: &file.name,
            now,
            earlier: earlier.iter().map(|folder| folder as &dyn Folder).collect(),
            may_be_new: pasts.iter().any(|past| past.lacks(&file.name)),
            is_past_unknown: pasts.iter().any(|past| matches!(past, Past::Unreadable)),
            limits: &self.limits,
        };
        versions.judge()
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Inspector<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.scratch);
    }
}
