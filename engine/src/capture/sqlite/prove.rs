//! Copies each database again until the copy is known to be whole. The point is then not of one
//! instant, so this is only for one that is `best-effort` anyway.

use std::time::{Duration, Instant};

use savepoint_manifest::{Databases, Holding};

use super::database::{Database, SHM, WAL, start_of};
use super::locks::Locks;
use crate::capture::cut::Cut;
use crate::capture::source::Source;
use crate::error::Result;

/// However long the others have taken, each database gets this many copies.
const FEWEST_TRIES: usize = 2;
/// For all databases together.
const PATIENCE: Duration = Duration::from_secs(2);

/// `changing` is what the last round of the cut has seen. `None` if no database is in use.
pub fn prove_all(
    cut: &Cut,
    sources: &mut [Source],
    changing: &[String],
    holding: &Holding,
) -> Result<Option<Databases>> {
    let mut report = Databases::default();
    let deadline = Instant::now() + PATIENCE;
    // All are named first, so that one that goes away before its turn is not passed over.
    let found = Database::each(sources).map(|it| (it.label.clone(), it.close()));
    for (label, candidate) in Vec::from_iter(found) {
        let Some(mut database) = candidate.open(sources) else {
            report.unproved.push(label);
            continue;
        };
        let is_its = |label: &String| database.ending_of(label).is_some_and(|end| end != SHM);
        let mut is_whole = !changing.iter().any(is_its)
            && (database.has_log || is_at_rest(cut, sources, &mut database)?);
        if !is_whole && database.is_lockable(holding) {
            is_whole = copy_locked(cut, sources, &database, holding.max_freeze)?;
        }
        let mut tries = 0;
        while !is_whole
            && !database.lacks_log
            && (tries < FEWEST_TRIES || Instant::now() < deadline)
        {
            is_whole = copy_unlocked(cut, sources, &mut database)?;
            tries += 1;
        }
        if is_whole && !database.lacks_log {
            report.whole += 1;
        } else {
            report.unproved.push(database.label);
        }
    }
    Ok((report != Databases::default()).then_some(report))
}

fn copy_locked(
    cut: &Cut,
    sources: &mut [Source],
    database: &Database,
    limit: Duration,
) -> Result<bool> {
    let only = std::slice::from_ref(database);
    let Ok(locks) = Locks::take(only, sources, Instant::now() + limit) else {
        return Ok(false);
    };
    let mut cut = *cut;
    let control = cut
        .pass
        .control
        .until(Instant::now() + limit, "the lock reached maxFreeze");
    let unbounded = std::mem::replace(&mut cut.pass.control, &control);
    match copy(&cut, sources, database) {
        // The copies that follow without a lock make up for it.
        Err(_) if control.check().is_err() => unbounded.check().map(|()| false),
        copied => copied.map(|()| locks.cover_all_logs()),
    }
}

fn copy_unlocked(cut: &Cut, sources: &mut [Source], database: &mut Database) -> Result<bool> {
    // A checkpoint may tear our copy of the database, but only in pages that the WAL has. Those
    // stay there until it restarts, which changes its header.
    let wal_header = |sources: &[Source]| {
        let wal = database.open_beside(&sources[database.source], WAL);
        start_of::<32>(&wal.filter(|_| database.is_wal)?)
    };
    let before = wal_header(sources);
    copy(cut, sources, database)?;
    Ok((before.is_some() && before == wal_header(sources)) || is_at_rest(cut, sources, database)?)
}

/// The database comes first, so that its WAL holds all that was written to it meanwhile.
fn copy(cut: &Cut, sources: &mut [Source], database: &Database) -> Result<()> {
    for path in database.family() {
        let source = &mut sources[database.source];
        source.relist(&path)?;
        cut.copy_files(source, |file, _| file == path, |_| None)?;
    }
    cut.spool.inspect(|spool| spool.sweep(sources));
    Ok(())
}

/// Whether its files are still as we have them, and were not half written meanwhile.
fn is_at_rest(cut: &Cut, sources: &mut [Source], database: &mut Database) -> Result<bool> {
    let (source, family) = (&mut sources[database.source], database.family());
    let is_there = |path| source.tree.find(path).is_some_and(|file| file.is_kept());
    let had = family.each_ref().map(|path| is_there(path));
    database.look_for_logs(source);
    let has = family
        .each_ref()
        .map(|path| source.covers(path) && source.open_file(path).is_some());
    Ok(had == has && !database.is_exposed() && cut.are_unchanged(source, &family)?)
}
