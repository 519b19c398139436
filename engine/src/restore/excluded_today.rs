//! A restore goes by what its point covers. This warns where today's target leaves out more.

use std::collections::BTreeSet;

use savepoint_manifest::{Coverage, Problem, Selection, Volume, count, printable};

use super::rewrite::Rewrite;
use crate::capture::Source;

pub fn warning(today: &Volume, rewrite: &Rewrite, source: &Source) -> Option<Problem> {
    let (now, then) = (&today.coverage, &source.volume.coverage);
    // A volume that is left out whole has a warning of its own.
    if !today.is_captured() || (&now.include, &now.exclude) == (&then.include, &then.exclude) {
        return None;
    }
    let selection = Selection::new(&Coverage {
        boundaries: Vec::new(),
        ..now.clone()
    })
    .ok()?;
    let mut files = BTreeSet::new();
    for tree in [&source.tree, &rewrite.wanted] {
        rewrite.edits.each_doomed(tree, |path, entry| {
            if !entry.stat.is_dir() && selection.scope(path, false).is_skipped() {
                files.insert(path.to_owned());
            }
        });
    }
    let message = format!(
        "this writes or removes {} that the target now excludes but the point covers, such as {}/{}",
        count(files.len() as u64, "file"),
        today.name,
        printable(&files.first()?.to_string_lossy())
    );
    let remedy = "to leave them alone, name what you want with --only";
    Some(Problem::warning("excluded-today", message, remedy))
}
