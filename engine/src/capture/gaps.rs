//! What a backup would not hold although its owner may well think so: some of it is refused, and
//! the rest is warned of.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use savepoint_manifest::{Globs, Problem, Profile, Role, Selection, Target};

use super::source::Source;
use crate::error::{Error, Result};
use crate::points::Point;
use crate::tree::Body;

/// A volume that is not mounted looks missing or empty, and must not give an empty "success".
pub fn check(
    target: &Target,
    sources: &[Source],
    parents: &[Point],
    allow_empty: bool,
) -> Result<()> {
    let mut problems = Vec::new();
    for volume in target
        .volumes
        .iter()
        .filter(|volume| volume.role == Role::Required)
    {
        let (name, path) = (&volume.name, volume.path.clone().unwrap_or_default());
        let had = files_in_last(parents, name);
        let (code, what) = match sources.iter().find(|source| source.volume.name == *name) {
            _ if allow_empty || volume.allow_empty => continue,
            None => ("missing-root", "does not exist".to_owned()),
            Some(source) if had > 0 && source.is_empty() => (
                "empty-root",
                format!("is empty, but its last point had {had} files"),
            ),
            Some(_) => continue,
        };
        let remedy = "check that it is mounted; if this is intended, pass --allow-empty";
        problems.push(Problem::error(
            code,
            format!("volume {name} at {} {what}", path.display()),
            remedy,
        ));
    }
    for source in sources {
        problems.extend(source.mounts.iter().map(|mount| {
            let message = format!(
                "{} is a mount inside volume {}",
                source.path.join(mount).display(),
                source.volume.name
            );
            Problem::error(
                "undeclared-mount",
                message,
                "declare it as a volume of its own, or exclude it",
            )
        }));
    }
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Error::failed("no point was made").with_problems(problems))
    }
}

/// Warns of an emptied reconstructible volume, globs that match nothing, and symlinks that lead out.
pub fn warn(target: &Target, sources: &[Source], parents: &[Point]) {
    for volume in &target.volumes {
        let source = sources
            .iter()
            .find(|source| source.volume.name == volume.name);
        let had = files_in_last(parents, &volume.name);
        if volume.role == Role::Reconstructible
            && volume.is_captured()
            && had > 0
            && source.is_none_or(Source::is_empty)
        {
            tracing::warn!(
                "volume {} is missing or has nothing to include, but its last point had {had} files; check that it is mounted",
                volume.name
            );
        }
    }
    let roots = roots(target, sources);
    for source in sources {
        if let Some(message) = unmatched_includes(source) {
            tracing::warn!("{message}");
        }
        let (mut count, mut first) = (0, None);
        source
            .tree
            .walk(&mut source.path.clone(), &mut |path, entry| {
                if let Body::Symlink(to) = &entry.body {
                    let end = destination(path, OsStr::from_bytes(to).as_ref());
                    if !is_captured(&roots, &end) {
                        count += 1;
                        first.get_or_insert_with(|| path.to_owned());
                    }
                }
            });
        if let Some(first) = first {
            tracing::warn!(
                "symlinks lead out of the volumes or to what is left out of them ({count}, such as {first:?}), and what they point to is not captured; if it matters, include it or declare it as a volume"
            );
        }
    }
}

/// A path by which a volume is known, with what is captured of it.
type Root<'a> = (&'a Path, Option<(&'a Source, Selection)>);

fn roots<'a>(target: &'a Target, sources: &'a [Source]) -> Vec<Root<'a>> {
    let mut roots = Vec::new();
    for volume in &target.volumes {
        let source = sources
            .iter()
            .find(|source| source.volume.name == volume.name);
        let captured = || Some((source?, Selection::new(&source?.volume.coverage).ok()?));
        let mounted = volume.mount_paths.iter().map(Path::new);
        let real = source.map(|source| source.path.as_path());
        let paths = mounted.chain(volume.path.as_deref()).chain(real);
        roots.extend(paths.map(|path| (path, captured())));
    }
    roots
}

/// A covered path with nothing at it counts too, since nothing is lost there.
fn is_captured(roots: &[Root], path: &Path) -> bool {
    roots.iter().any(|(root, captured)| {
        let (Ok(inside), Some((source, selection))) = (path.strip_prefix(root), captured) else {
            return false;
        };
        let is_dir = source
            .tree
            .find(inside)
            .is_none_or(|entry| entry.stat.is_dir());
        selection.scope(inside, is_dir).is_covered()
    })
}

/// Names the `include` globs that take in nothing, if there are any.
pub fn unmatched_includes(source: &Source) -> Option<String> {
    let coverage = &source.volume.coverage;
    let mut left = without_builtin(&coverage.include).to_vec();
    left.retain(|glob| !glob.starts_with('!'));
    // An entry tells only of the last glob that it matches, so the others need another walk.
    while !left.is_empty() {
        let globs = Globs::new(&left).ok()?;
        let mut matched = HashSet::new();
        let mut note = |path: &Path, is_dir| {
            if matched.len() < left.len() && path != Path::new("") {
                matched.extend(globs.last_match(path, is_dir).map(str::trim_end));
            }
        };
        // What is a volume of its own is not lost.
        for boundary in &coverage.boundaries {
            note(Path::new(boundary.trim_start_matches('/')), true);
        }
        source.tree.walk(&mut PathBuf::new(), &mut |path, entry| {
            note(path, entry.stat.is_dir())
        });
        let before = left.len();
        left.retain(|glob| !matched.contains(glob.trim_end()));
        if left.len() == before {
            return Some(format!(
                "in volume {}, `include` takes in nothing for {left:?}; check the spelling and the letter case, and that it is neither excluded nor a symlink",
                source.volume.name
            ));
        }
    }
    None
}

/// A built-in profile's globs come first. They name what a server may have, such as mods.
fn without_builtin(include: &[String]) -> &[String] {
    if include.is_empty() {
        return include;
    }
    let profiles = Profile::builtin_names()
        .into_iter()
        .filter_map(Profile::builtin);
    profiles
        .flat_map(|profile| profile.volumes)
        .filter(|volume| !volume.include.is_empty())
        .find_map(|volume| include.strip_prefix(volume.include.as_slice()))
        .unwrap_or(include)
}

/// How many files the volume's last point had.
pub fn files_in_last(parents: &[Point], volume: &str) -> u64 {
    let mut records = parents
        .iter()
        .filter_map(|point| point.pinned()?.volume(volume));
    records
        .find(|record| record.included)
        .map_or(0, |record| record.files)
}

/// Where a symlink leads, by its text alone: asking the disk could hang on a dead mount.
fn destination(link: &Path, to: &Path) -> PathBuf {
    let mut end = link.parent().unwrap_or(link).to_owned();
    for part in to.components() {
        if part == Component::ParentDir {
            end.pop();
        } else {
            end.push(part);
        }
    }
    end
}
