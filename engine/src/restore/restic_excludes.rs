//! Turns the `--exclude` patterns that restic recorded into globs from a volume's root. Pure.
//!
//! restic matches against a file's absolute path, and a pattern without a leading slash may begin
//! at any folder of it, also above the volume. A pattern that matches a folder matches all below.

use savepoint_manifest::{Globs, Problem, printable};

/// `root` is the absolute path, by its names, that the volume had when restic read it.
pub fn globs(patterns: &[String], root: &[&str]) -> Result<Vec<String>, Problem> {
    let mut globs = Vec::new();
    for written in patterns {
        let found = translate(written, root).filter(|found| Globs::new(found).is_ok());
        globs.extend(found.ok_or_else(|| {
            let message = format!(
                "the snapshot left out \"{}\", and which live files that means cannot be told",
                printable(written)
            );
            let remedy = "write it to a folder with --to, and copy back what you need";
            Problem::error("bad-glob", message, remedy)
        })?);
    }
    Ok(globs)
}

fn translate(written: &str, root: &[&str]) -> Option<Vec<String>> {
    let negated = written.strip_prefix('!');
    let pattern = negated.unwrap_or(written);
    let mut names = Vec::new();
    for name in pattern.split('/') {
        match name {
            "" | "." => {}
            ".." if names.pop().is_some() || pattern.starts_with('/') => {}
            // No absolute path has such a name.
            ".." => return Some(Vec::new()),
            _ => names.push(name_glob(name)?),
        }
    }
    if names.is_empty() {
        return Some(Vec::new());
    }
    if !pattern.starts_with('/') {
        names.insert(0, "**".into());
    }
    names.dedup_by(|next, last| next == "**" && last == "**");
    // To restic, `cache/**` is also `cache` itself.
    names.pop_if(|name| name == "**");

    let mut globs = Vec::new();
    for rest in rests(&names, root) {
        let glob = match rest {
            [] => "/**".to_owned(),
            _ => format!("/{}", rest.join("/")),
        };
        match negated {
            Some(_) if rest.is_empty() => globs.push(format!("!{glob}")),
            Some(_) => globs.extend([format!("!{glob}"), format!("!{glob}/**")]),
            None => globs.push(glob),
        }
    }
    Some(globs)
}

/// Each part of `pattern` that can be left once the names of `root` have been matched.
fn rests<'a>(pattern: &'a [String], root: &[&str]) -> Vec<&'a [String]> {
    let mut rests = vec![pattern];
    for name in root {
        let matches = |glob: &String| {
            Globs::new(&[format!("/{glob}")]).is_ok_and(|globs| globs.matches(name, true))
        };
        let after = |rest: &'a [String]| match rest {
            [] => vec![rest],
            [any, next, tail @ ..] if any == "**" && matches(next) => vec![rest, tail],
            [any, ..] if any == "**" => vec![rest],
            [next, tail @ ..] => Vec::from_iter(matches(next).then_some(tail)),
        };
        rests = rests.into_iter().flat_map(after).collect();
        rests.sort_by_key(|rest| rest.len());
        rests.dedup();
    }
    rests
}

/// One name, from Go's `filepath.Match` to gitignore. `None` for a class that the two read differently.
fn name_glob(name: &str) -> Option<String> {
    let mut glob = String::new();
    let mut letters = name.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '*' if name != "**" && glob.ends_with('*') && !glob.ends_with("\\*") => {}
            '*' | '?' => glob.push(letter),
            '[' => {
                let (class, rest) = letters.as_str().split_once(']')?;
                if class.starts_with('!') || class.contains('\\') || !class.is_ascii() {
                    return None;
                }
                glob.extend(["[", class, "]"]);
                letters = rest.chars();
            }
            '\\' => glob += &Globs::literal(&letters.next()?.to_string()),
            _ => glob += &Globs::literal(&letter.to_string()),
        }
    }
    Some(glob)
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_text;

    use super::*;

    #[test]
    fn fuzz_a_pattern_becomes_globs_from_the_root_or_is_refused() {
        let samples = ["*.jar\n!/data/**/cache/[a-z]?\\*", "../x\n/data/./logs/**"];
        fuzz_text(&samples, |text| {
            let patterns = Vec::from_iter(text.lines().take(4).map(String::from));
            for glob in globs(&patterns, &["data", "world"]).into_iter().flatten() {
                assert!(glob.starts_with('/') || glob.starts_with("!/"), "{glob}");
            }
        });
    }
}
