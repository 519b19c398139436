//! Watches a volume's files go by for those that its `essential` globs demand. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::ops::AddAssign;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Globs, Problem, Suspicion};

use super::census::Sort;
use super::rules;

pub struct Essentials<'a>(Vec<(&'a str, Globs)>);

/// What the new point has at a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Content,
    Empty,
    /// A symlink to something that is not captured.
    Elsewhere,
    /// Nothing, although the folder is still there.
    Missing,
}

/// By each glob's number.
#[derive(Default)]
pub struct Seen {
    found: BTreeSet<usize>,
    flaws: BTreeMap<usize, (PathBuf, &'static str)>,
}

impl<'a> Essentials<'a> {
    pub fn new(patterns: &'a [String]) -> Result<Self, Problem> {
        let compile = |glob: &'a String| Ok((&**glob, Globs::new(std::slice::from_ref(glob))?));
        patterns
            .iter()
            .map(compile)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.0.iter().any(|(_, globs)| globs.matches(path, false))
    }

    /// A glob that spells out a name is about each file of that name. One with wildcards needs only
    /// one file, since saves rotate and some formats have empty files, but none may be emptied.
    pub fn note(&self, seen: &mut Seen, path: &Path, found: Found, had_content: bool) {
        for (number, (text, globs)) in self.0.iter().enumerate() {
            if !globs.matches(path, false) {
                continue;
            }
            let is_named = path.file_name() == text.rsplit('/').next().map(OsStr::new);
            let was_needed = had_content && Sort::of(path) != Sort::Passing;
            let flaw = match found {
                Found::Content => {
                    seen.found.insert(number);
                    continue;
                }
                Found::Empty if is_named || was_needed => "is empty",
                Found::Elsewhere if is_named || was_needed => {
                    "is a symlink to what is not captured"
                }
                Found::Missing if is_named => "is missing or excluded",
                _ => continue,
            };
            seen.flaws.entry(number).or_insert((path.to_owned(), flaw));
        }
    }

    pub fn are_all_found(&self, seen: &Seen) -> bool {
        seen.found.len() == self.0.len()
    }

    /// `outward_link` may be why a file was not found.
    pub fn reasons(
        &self,
        volume: &str,
        seen: &Seen,
        outward_link: Option<&Path>,
    ) -> Vec<Suspicion> {
        let hint = outward_link
            .map(|link| format!(" (the symlink {link:?} leads to what is not captured)"));
        let absent = format!("is missing, empty or excluded{}", hint.unwrap_or_default());
        let judge = |(number, (text, _)): (usize, &(&str, Globs))| match seen.flaws.get(&number) {
            Some((path, flaw)) => Some(rules::essential(volume, &path.to_string_lossy(), flaw)),
            None if seen.found.contains(&number) => None,
            None => Some(rules::essential(volume, text, &absent)),
        };
        self.0.iter().enumerate().filter_map(judge).collect()
    }
}

impl AddAssign for Seen {
    fn add_assign(&mut self, other: Self) {
        self.found.extend(other.found);
        for (number, flaw) in other.flaws {
            self.flaws.entry(number).or_insert(flaw);
        }
    }
}
