//! Which of two targets gives way when they have one name, or the same folders. Pure.

use std::path::PathBuf;

use crate::files::overlap;

/// What one target takes for itself.
pub struct Claim<'a> {
    pub source: &'a str,
    pub name: &'a str,
    /// The folders that it backs up.
    pub roots: &'a [PathBuf],
    pub right: Right,
    /// This machine has recorded a point of it, so it goes before a target that was just added.
    pub has_points: bool,
}

impl Claim<'_> {
    /// The lowest is the strongest.
    fn rank(&self) -> (bool, bool, Right) {
        (self.right > Right::File, !self.has_points, self.right)
    }
}

/// The first is the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    /// `mc.yaml` for the server `mc`. It goes before a copy such as `mc-old.yaml` with the same `name`.
    FileNamedAfterServer,
    File,
    /// Labels may come from an image, so they take nothing from a file.
    ContainerNamedAfterServer,
    Container,
}

/// For each claim, why it must not be run.
pub fn clashes(claims: &[Claim]) -> Vec<Option<String>> {
    let mut order = Vec::from_iter(0..claims.len());
    order.sort_by_key(|index| {
        let claim = &claims[*index];
        // Of two files the shorter name wins, since the other is likely a copy of it.
        (
            claim.rank(),
            (claim.right <= Right::File).then_some(claim.source.len()),
        )
    });
    let (mut refusals, mut accepted) = (vec![None; claims.len()], Vec::new());
    for index in order {
        let claim = &claims[index];
        refusals[index] = same_name(claim, claims).or_else(|| same_folders(claim, &accepted));
        accepted.extend(refusals[index].is_none().then_some(claim));
    }
    refusals
}

/// Of two with equal rights neither is run: the wrong one's retention would forget the other's points.
fn same_name(claim: &Claim, all: &[Claim]) -> Option<String> {
    let other = all.iter().find(|other| {
        other.source != claim.source && other.name == claim.name && other.rank() <= claim.rank()
    })?;
    Some(format!(
        "{} is not run, because {} also names its server {}; give one of them another `name`",
        claim.source, other.source, claim.name
    ))
}

fn same_folders(claim: &Claim, accepted: &[&Claim]) -> Option<String> {
    accepted.iter().find_map(|other| {
        let overlaps = |root: &&PathBuf| other.roots.iter().any(|theirs| overlap(root, theirs));
        let root = claim.roots.iter().find(overlaps)?;
        Some(format!(
            "{} is not run, because {} backs up files of {} too; leave that volume to one of them",
            claim.source,
            other.source,
            root.display()
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::Right::*;
    use super::*;

    fn refused(all: &[(&str, &str, Right)]) -> Vec<bool> {
        let owned = all.iter().enumerate();
        let owned = owned.map(|(index, (_, root, _))| (index.to_string(), [PathBuf::from(root)]));
        let owned = Vec::from_iter(owned);
        let claims = all.iter().zip(&owned);
        let claims = claims.map(|((name, _, right), (source, roots))| Claim {
            source,
            name,
            roots,
            right: *right,
            has_points: false,
        });
        let refusals = clashes(&Vec::from_iter(claims));
        refusals.iter().map(Option::is_some).collect()
    }

    #[test]
    fn a_copy_gives_way_and_of_two_equals_with_one_name_neither_is_run() {
        let copy = [("a", "/a", File), ("a", "/a", FileNamedAfterServer)];
        assert_eq!(refused(&copy), [true, false]);
        let equals = [("a", "/a", File), ("a", "/b", File), ("c", "/a", File)];
        assert_eq!(refused(&equals), [true, true, false]);
    }

    #[test]
    fn a_folder_and_those_in_it_are_backed_up_by_the_first_only() {
        let all = ["/a/b", "/a", "/a/b/c", "/a/bc"];
        let all = all.map(|root| (root, root, File));
        assert_eq!(refused(&all), [false, true, true, false]);
    }
}
