//! Lists of patterns in gitignore syntax, relative to a volume's root.

use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::text::quoted;
use crate::{Problem, printable};

const MAX_PATTERNS: usize = 10_000;
const MAX_PATTERN_BYTES: usize = 4096;

/// A compiled list of patterns. The last one that matches a path decides.
#[derive(Clone, Debug)]
pub struct Globs(Gitignore);

impl Globs {
    pub fn new(patterns: &[String]) -> Result<Self, Problem> {
        if patterns.len() > MAX_PATTERNS {
            let message = format!(
                "a list has {} globs; the limit is {MAX_PATTERNS}",
                patterns.len()
            );
            return Err(Problem::error(
                "bad-glob",
                message,
                "name folders, or use wildcards",
            ));
        }
        patterns.iter().try_for_each(|pattern| check(pattern))?;
        Self::compile(patterns)
    }

    /// A pattern, or a part of one, that matches exactly this text.
    pub fn literal(text: &str) -> String {
        let mut glob = String::new();
        let mut letters = text.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                // A backslash would not keep these two at the end of a glob.
                ' ' | '\\' if letters.peek().is_none() => glob.extend(['[', letter, ']']),
                '*' | '?' | '[' | ']' | '{' | '}' | '\\' => glob.extend(['\\', letter]),
                _ => glob.push(letter),
            }
        }
        glob
    }

    pub(crate) fn compile(patterns: &[String]) -> Result<Self, Problem> {
        if patterns.is_empty() {
            return Ok(Self(Gitignore::empty()));
        }
        let refuse = |error: ignore::Error| {
            let remedy = "use gitignore syntax, with \\ before a literal *, ?, [ or {";
            Problem::error("bad-glob", printable(&error.to_string()), remedy)
        };
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        for pattern in patterns {
            builder.add_line(None, pattern).map_err(refuse)?;
        }
        builder.build().map(Self).map_err(refuse)
    }

    /// Whether the path, relative to the root, or one of its parents matches. As in git, a
    /// negation cannot take back something inside a folder that matched.
    pub fn matches(&self, path: impl AsRef<Path>, is_dir: bool) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let path = path.as_ref();
        let entries = path.strip_prefix("/").unwrap_or(path).ancestors();
        entries
            .take_while(|entry| !entry.as_os_str().is_empty())
            .enumerate()
            .any(|(up, entry)| self.verdict(entry, is_dir || up > 0) == Some(true))
    }

    /// The last pattern that matches this very entry, as it was written.
    pub fn last_match(&self, path: &Path, is_dir: bool) -> Option<&str> {
        Some(self.0.matched(path, is_dir).inner()?.original())
    }

    /// What the list says of this very entry: matched, negated, or nothing.
    pub(crate) fn verdict(&self, path: &Path, is_dir: bool) -> Option<bool> {
        match self.0.matched(path, is_dir) {
            Match::Ignore(_) => Some(true),
            Match::Whitelist(_) => Some(false),
            Match::None => None,
        }
    }
}

/// Refuses what git would silently never match: in `include`, that would lose data.
fn check(pattern: &str) -> Result<(), Problem> {
    let body = pattern.strip_prefix('!').unwrap_or(pattern);
    let (fault, remedy) = if pattern.len() > MAX_PATTERN_BYTES {
        ("is longer than 4096 bytes", "shorten it")
    } else if body.trim().trim_matches('/').is_empty() {
        ("names nothing", "remove it, or write \"*\" for everything")
    } else if pattern.starts_with('#') {
        (
            "would be a comment",
            "write \\# for a name that starts with #",
        )
    } else if pattern.contains(['\n', '\r', '\0']) {
        (
            "holds a line break or NUL",
            "give each glob its own list item",
        )
    } else if body.contains("//") || body.split('/').any(|part| matches!(part, "." | "..")) {
        (
            "can never match, because of \".\", \"..\" or \"//\"",
            "write it from the volume's root, as in \"/logs/\"",
        )
    } else {
        return Ok(());
    };
    Err(Problem::error(
        "bad-glob",
        format!("the glob {} {fault}", quoted(pattern)),
        remedy,
    ))
}
