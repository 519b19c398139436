//! What parsing a backup's changed files came to, and how its manifest says that. Pure.

use std::path::PathBuf;

use savepoint_manifest::{Checks, Manifest, count};

use super::broken::Outcome;
use super::rules;

/// A manifest names this many broken files of each volume, and has this many notes.
const MOST_NAMED: usize = 10;

#[derive(Debug, Default)]
pub struct Inspection {
    /// The files that make the point suspect, volume by volume.
    pub broken: Vec<BrokenFile>,
    /// Those that are broken too, and not known to have been sound, as in a first backup.
    noted: Vec<BrokenFile>,
    checked: u64,
    unchecked: u64,
}

#[derive(Debug)]
pub struct BrokenFile {
    pub volume: String,
    /// From the volume's root.
    pub path: PathBuf,
    pub flaw: String,
}

impl Inspection {
    pub fn add(&mut self, volume: &str, path: impl FnOnce() -> PathBuf, outcome: Outcome) {
        match outcome {
            Outcome::Foreign => {}
            Outcome::Unchecked | Outcome::Doubtful(_) => self.unchecked += 1,
            Outcome::Sound | Outcome::Noted(_) | Outcome::Broken(_) => self.checked += 1,
        }
        let (list, flaw) = match outcome {
            Outcome::Broken(flaw) => (&mut self.broken, flaw),
            Outcome::Noted(flaw) | Outcome::Doubtful(flaw) => (&mut self.noted, flaw),
            _ => return,
        };
        let (volume, path) = (volume.to_owned(), path());
        list.push(BrokenFile { volume, path, flaw });
    }

    /// Adds to the manifest's `suspect`, and sets its `checks`.
    pub fn record_in(&self, manifest: &mut Manifest) {
        for files in self.broken.chunk_by(|a, b| a.volume == b.volume) {
            let (named, rest) = files.split_at(files.len().min(MOST_NAMED));
            let reason = |file: &BrokenFile| {
                rules::broken(&file.volume, &file.path.to_string_lossy(), &file.flaw)
            };
            let more = |file: &BrokenFile| rules::more_broken(&file.volume, rest.len() as u64);
            let reasons = named.iter().map(reason).chain(rest.first().map(more));
            manifest.suspect.extend(reasons);
        }
        let (named, rest) = self.noted.split_at(self.noted.len().min(MOST_NAMED));
        let note = |file: &BrokenFile| {
            let path = file.path.to_string_lossy();
            format!("{}/{path:.300}: {:.200}", file.volume, file.flaw)
        };
        let more = (rest.first()).map(|_| format!("and {}", count(rest.len() as u64, "more file")));
        manifest.checks = Some(Checks {
            checked: self.checked,
            unchecked: self.unchecked,
            notes: named.iter().map(note).chain(more).collect(),
        });
    }
}
