//! Finds a server's volumes and state folders when its target file cannot be used.
//!
//! The check before a server's start must still know whether a restore is unfinished. It has two
//! sources: the paths that can be picked out of the text, and the cards of earlier commands.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;
use savepoint_engine::error::{Context, Result};
use savepoint_manifest::Target;

use super::owner::Holder;
use super::{debt, state};
use crate::home;

/// Where a server's restores and debts may have left their marks.
#[derive(Default)]
pub struct Traces {
    /// Folders that are, or may be, its volumes.
    pub roots: Vec<PathBuf>,
    /// The state folders that its commands have used.
    pub state_dirs: Vec<PathBuf>,
}

impl Traces {
    /// `text` is what `file` holds. Without it the path itself may be mistyped, so every server counts.
    pub fn of(file: &Path, text: Option<&str>) -> Result<Self> {
        let folder = file.parent().unwrap_or(file);
        let paths = |key| -> Result<Vec<PathBuf>> {
            let values = values(text.unwrap_or_default(), key)?.into_iter();
            let path = |value: &str| home::expand_in(folder, value.as_ref()).ok();
            Ok(values
                .filter_map(path)
                .map(|path| folder.join(path))
                .collect())
        };
        let mut traces = Self {
            roots: paths("path")?,
            state_dirs: Vec::new(),
        };
        // The key itself may be what is mistyped.
        let folders = paths(r"\w+")?
            .into_iter()
            .filter(|path| path.read_dir().is_ok());
        let others = Vec::from_iter(folders);
        let bases = paths("state.?dir")?.into_iter();
        let bases = bases.chain(state::base(None).ok());
        for state_dir in bases.flat_map(|base| state::all_in(&base)) {
            let Some(card) = Holder::last_in(&state_dir) else {
                continue;
            };
            let is_ours = match (&card.file, text) {
                (_, None) => true,
                (Some(named), _) if named == file => true,
                (_, Some(text)) => {
                    values(text, "name")?.first() == Some(&card.server.as_str())
                        || card.roots.iter().any(|root| traces.roots.contains(root))
                }
            };
            if is_ours {
                // If a swap has begun in one that is closed to us, the state folder tells.
                let open = card
                    .roots
                    .into_iter()
                    .filter(|root| root.read_dir().is_ok());
                traces.roots.extend(open);
                traces.state_dirs.push(state_dir);
            }
        }
        traces.roots.extend(others);
        Ok(traces)
    }

    /// Whether any of the state folders says that the server is owed a resume.
    pub fn has_debt(&self) -> Result<bool> {
        for folder in &self.state_dirs {
            if debt::load(folder)?.is_some_and(|owed| !owed.is_being_started(folder)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The names of the other servers that have used this state folder, and whose files are still there.
pub fn others_here(target: &Target) -> Result<Vec<String>> {
    let own = target
        .volumes
        .iter()
        .filter_map(|volume| volume.path.as_ref()?.canonicalize().ok());
    let own = Vec::from_iter(own);
    let is_another = |card: &Holder| {
        let mut roots = card.roots.iter();
        card.server != target.name && roots.any(|root| !own.contains(root) && root.exists())
    };
    let folders = state::all_in(&state::base(target.state_dir.clone())?);
    let cards = folders.iter().filter_map(|folder| Holder::last_in(folder));
    let names = BTreeSet::from_iter(cards.filter(is_another).map(|card| card.server));
    Ok(Vec::from_iter(names))
}

/// What follows `key` in YAML or JSON that may not parse.
fn values<'a>(text: &'a str, key: &str) -> Result<Vec<&'a str>> {
    let pattern =
        format!(r#"(?i)\b{key}["']?\s*:[ \t]*("[^"\n]*"|'[^'\n]*'|[^\s,\[{{}}#][^,}}#\n]*)"#);
    let pattern = Regex::new(&pattern).context(|| "cannot search the target file")?;
    let found = pattern.captures_iter(text).filter_map(|found| found.get(1));
    Ok(found
        .map(|value| value.as_str().trim().trim_matches(['"', '\'']))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_picked_out_of_text_that_does_not_parse() {
        let text = "volumes: [\n  - {name: a, path: /srv/my world, mountPath: /data\r\n\
                    \tPath: '/srv/a,b' # the second\r\n{\"path\":\"world\"";
        let found = values(text, "path").unwrap();
        assert_eq!(found, ["/srv/my world", "/srv/a,b", "world"]);
    }
}
