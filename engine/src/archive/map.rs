//! `--map`: which folder of another tool's archive goes where. Pure.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Coverage, Globs};

use crate::error::{Error, Result};
use crate::tree::Entry;

/// The deepest source first, so that a path belongs to the innermost one.
pub struct Map(Vec<Rule>);

struct Rule {
    from: PathBuf,
    volume: String,
    /// Inside the volume. Empty for its root.
    into: PathBuf,
}

impl Map {
    pub fn parse(items: &[String]) -> Result<Self> {
        let mut rules = items
            .iter()
            .map(|item| Rule::parse(item))
            .collect::<Result<Vec<_>>>()?;
        rules.sort_by(|a, b| b.from.cmp(&a.from));
        Ok(Self(rules))
    }

    pub fn takes(&self, path: &Path) -> bool {
        self.0.iter().any(|rule| path.starts_with(&rule.from))
    }

    pub fn reads_below(&self, folder: &Path) -> bool {
        self.0.iter().any(|rule| rule.from.starts_with(folder))
    }

    /// Gives each volume its entries, by their paths inside it.
    pub fn sort_out(
        &self,
        mut entries: BTreeMap<PathBuf, Entry>,
    ) -> Result<BTreeMap<&str, BTreeMap<PathBuf, Entry>>> {
        let mut volumes = BTreeMap::<_, BTreeMap<_, Entry>>::new();
        for Rule { from, volume, into } in &self.0 {
            let (placed, mut has_content) = (volumes.entry(volume.as_str()).or_default(), false);
            for (path, entry) in
                entries.extract_if(from.clone().., |path, _| path.starts_with(from))
            {
                has_content |= path != *from;
                let below = path.iter().skip(from.iter().count());
                let place: PathBuf = into.iter().chain(below).collect();
                let is_dir = entry.stat.is_dir();
                if placed
                    .insert(place.clone(), entry)
                    .is_some_and(|other| !(is_dir && other.stat.is_dir()))
                {
                    return Err(Error::failed(format!(
                        "two maps put something at {place:?} in volume {volume}; give each its own folder"
                    )));
                }
            }
            if !has_content {
                return Err(Error::failed(format!(
                    "it has no folder {from:?} with anything in it; `tar -tf` or `unzip -l` lists what it has"
                )));
            }
        }
        Ok(volumes)
    }

    /// Narrows what a restore of the volume replaces to what the archive speaks for.
    pub fn narrow(&self, volume: &str, coverage: &mut Coverage) {
        let (own, others): (Vec<&Rule>, Vec<_>) =
            self.0.iter().partition(|rule| rule.volume == volume);
        if own.iter().all(|rule| !rule.into.as_os_str().is_empty()) {
            coverage.include = own.iter().map(|rule| folder_glob(&rule.into)).collect();
        }
        for rule in own {
            let inner = others
                .iter()
                .filter_map(|other| other.from.strip_prefix(&rule.from).ok());
            let inner = inner.map(|path| format!("/{}", rule.into.join(path).display()));
            coverage.boundaries.extend(inner);
        }
    }
}

impl Rule {
    fn parse(item: &str) -> Result<Self> {
        let usage = || {
            let message =
                format!("--map {item:?} must read FROM=VOLUME or FROM=VOLUME/FOLDER, without `..`");
            Error::usage(message)
        };
        let (from, to) = item.rsplit_once('=').ok_or_else(usage)?;
        let (volume, into) = to.split_once('/').unwrap_or((to, ""));
        let tidy = |path: &str| {
            let parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
            parts
                .map(|part| (part != "..").then_some(part))
                .collect::<Option<PathBuf>>()
        };
        match (tidy(from), tidy(into)) {
            (Some(from), Some(into)) if !volume.is_empty() => Ok(Self {
                from,
                volume: volume.into(),
                into,
            }),
            _ => Err(usage()),
        }
    }
}

/// Matches that one folder, whatever characters its name has.
fn folder_glob(folder: &Path) -> String {
    Globs::literal(&format!("/{}/", folder.to_string_lossy()))
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_text;

    use super::*;

    #[test]
    fn fuzz_no_rule_leads_out_of_its_archive_or_volume() {
        fuzz_text(&["./a=b//c/.=world/./x/..y"], |text| {
            if let Ok(Rule { from, into, .. }) = Rule::parse(text) {
                for path in [from, into] {
                    assert!(path.is_relative() && path.iter().all(|name| name != ".."));
                }
            }
        });
    }
}
