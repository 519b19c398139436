//! What drills have found of a point, and what that adds up to.
//!
//! Each result is a tag with its time. So the tags of two snapshots of a point can be united, and
//! still tell the same story.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::CopySpec;
use crate::keyword::keywords;
use crate::suspicion::Suspicion;

const TAG: &str = "savepoint:drill=";

keywords! {
    /// How a drill ended.
    DrillResult {
        /// The point was restored, and its files parse. No game ran.
        Checked = "checked",
        /// Also, `hooks.drill` succeeded on it. No sign of life was known.
        Tested = "tested",
        /// Also, the game gave its sign of life.
        Booted = "booted",
        /// The repository could not give all of its data.
        Damaged = "damaged",
        /// A file does not parse.
        Broken = "broken",
        /// The game does not start on it.
        Unplayable = "unplayable",
        /// No drill: a person has accepted the point in spite of the failures so far.
        Accepted = "accepted",
    }
}

impl DrillResult {
    /// How far a drill that passed went, from 1.
    pub fn depth(self) -> Option<u8> {
        match self {
            Self::Checked => Some(1),
            Self::Tested => Some(2),
            Self::Booted => Some(3),
            Self::Damaged | Self::Broken | Self::Unplayable | Self::Accepted => None,
        }
    }

    /// Whether the game or the hook ran, and passed.
    pub fn has_run(self) -> bool {
        matches!(self, Self::Tested | Self::Booted)
    }

    fn is_failure(self) -> bool {
        matches!(self, Self::Damaged | Self::Broken | Self::Unplayable)
    }

    /// For people.
    pub fn words(self) -> &'static str {
        match self {
            Self::Checked => "files checked only",
            Self::Tested => "passed hooks.drill",
            Self::Booted => "booted",
            Self::Damaged => "its data could not be read",
            Self::Broken => "it holds a broken file",
            Self::Unplayable => "the game did not start on it",
            Self::Accepted => "accepted",
        }
    }
}

/// One drill of a point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drilled {
    /// When it ended.
    pub time: Timestamp,
    pub result: DrillResult,
    /// How long the restore took, plus the boot if there was one.
    pub recovery_ms: u64,
    /// The start of the id of the repository that was read.
    pub repository: String,
    /// Its name, if it is a copy.
    pub copy: Option<String>,
    /// That repository is another than this one, and has since lost some of the point's data.
    #[serde(skip)]
    pub is_outdated: bool,
}

/// The point that last passed a drill, and that drill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proven {
    /// The point's id.
    pub id: String,
    #[serde(flatten)]
    pub drill: Drilled,
}

impl Drilled {
    /// As the point's snapshot carries it.
    pub fn tag(&self) -> String {
        let (time, result, ms) = (self.time, self.result, self.recovery_ms);
        let copy = self.copy.as_ref().map(|name| format!("/{name}"));
        let copy = copy.unwrap_or_default();
        format!("{TAG}{time}/{result}/{ms}ms/{}{copy}", self.repository)
    }

    /// Those among `tags` that hold in this repository, oldest first. Damage holds only where it was found.
    pub fn all(tags: &[String], repository: &str) -> Vec<Self> {
        let mut all = Vec::from_iter(tags.iter().filter_map(|tag| Self::parse(tag)));
        let is_here = |one: &Self| repository.starts_with(&one.repository);
        let is_damage_elsewhere = |one: &Self| one.result == DrillResult::Damaged && !is_here(one);
        let elsewhere = Vec::from_iter(all.extract_if(.., |one| is_damage_elsewhere(one)));
        for one in all.iter_mut().filter(|one| !is_here(one)) {
            one.is_outdated = (elsewhere.iter())
                .any(|damage| damage.repository == one.repository && damage.time > one.time);
            one.copy.get_or_insert_with(|| CopySpec::MAIN.into());
        }
        all.sort_by_key(|one| (one.time, one.result.is_failure()));
        all
    }

    fn parse(tag: &str) -> Option<Self> {
        let mut fields = tag.strip_prefix(TAG)?.splitn(5, '/');
        Some(Self {
            time: fields.next()?.parse().ok()?,
            result: fields.next()?.parse().ok()?,
            recovery_ms: fields.next()?.strip_suffix("ms")?.parse().ok()?,
            repository: fields.next()?.to_owned(),
            copy: fields.next().map(String::from),
            is_outdated: false,
        })
    }

    /// Why a point with these drills is suspect: its newest failure that nothing has made up for.
    pub fn suspicion(all: &[Self]) -> Option<Suspicion> {
        let stands = |(index, one): &(usize, &Self)| {
            one.result.is_failure() && !all[index + 1..].iter().any(|later| later.clears(one))
        };
        let (_, failure) = all.iter().enumerate().rfind(stands)?;
        let (time, why) = (failure.time, failure.result.words());
        Some(Suspicion {
            code: "drill".into(),
            volume: String::new(),
            message: format!("the drill of {time:.0} failed: {why}"),
        })
    }

    /// A pass makes up only for what it has tried again.
    fn clears(&self, failure: &Self) -> bool {
        match failure.result {
            _ if self.result == DrillResult::Accepted => true,
            _ if self.result.depth().is_none() => false,
            DrillResult::Unplayable => self.result.has_run(),
            DrillResult::Damaged => self.repository == failure.repository,
            _ => true,
        }
    }

    /// The drills that passed since the last failure, newest first. One that is outdated still
    /// shows that the world is sound.
    pub fn passes(all: &[Self]) -> impl Iterator<Item = &Self> {
        let since = all.iter().rev().take_while(|one| !one.result.is_failure());
        since.filter(|one| one.result.depth().is_some())
    }

    /// Of the passes that are not outdated, the newest of those that went furthest.
    pub fn proof(all: &[Self]) -> Option<&Self> {
        let passes = Self::passes(all).filter(|one| !one.is_outdated);
        passes.max_by_key(|one| (one.result.depth(), one.time))
    }

    /// Such as `booted, recovery took 12.3 s`.
    pub fn describe(&self) -> String {
        let took = match self.recovery_ms {
            ms @ ..120_000 => format!("{:.1} s", ms as f64 / 1000.0),
            ms => format!("{} min", ms.div_ceil(60_000)),
        };
        let from = self.copy.as_deref().map(|name| match name {
            CopySpec::MAIN => " from the main repository".into(),
            name => format!(" from copy {name}"),
        });
        let (how_far, from) = (self.result.words(), from.unwrap_or_default());
        format!("{how_far}, recovery{from} took {took}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a result, and after `@` another repository than this one. Returns whether the
    /// point is suspect, and how far it is proven.
    fn after(results: &str) -> (bool, Option<&'static str>) {
        let tag = |(second, word): (usize, &str)| {
            let (result, repository) = word.split_once('@').unwrap_or((word, "here"));
            let drilled = Drilled {
                time: Timestamp::from_second(second as i64).unwrap(),
                result: result.parse().unwrap(),
                recovery_ms: 7,
                repository: repository.into(),
                copy: Some("a/b".into()),
                is_outdated: false,
            };
            assert_eq!(Drilled::parse(&drilled.tag()).as_ref(), Some(&drilled));
            drilled.tag()
        };
        // A union puts tags in any order, and a later version may write others.
        let mut tags = Vec::from_iter(results.split(' ').enumerate().map(tag));
        tags.reverse();
        tags.push(format!("{TAG}unknown"));
        let all = Drilled::all(&tags, "here");
        let proof = Drilled::proof(&all).map(|one| one.result.as_str());
        (Drilled::suspicion(&all).is_some(), proof)
    }

    #[test]
    fn a_failure_stands_until_the_same_was_tried_again_or_it_is_accepted() {
        for (results, expected) in [
            ("booted checked", (false, Some("booted"))),
            ("booted unplayable", (true, None)),
            ("unplayable booted", (false, Some("booted"))),
            ("unplayable checked", (true, Some("checked"))),
            ("booted unplayable accepted", (false, None)),
            ("broken accepted unplayable@copy", (true, None)),
            ("booted damaged@copy", (false, Some("booted"))),
            ("booted@copy damaged@copy", (false, None)),
            ("unplayable booted@copy damaged@copy", (false, None)),
            ("damaged booted@copy", (true, Some("booted"))),
            ("damaged checked", (false, Some("checked"))),
        ] {
            assert_eq!(after(results), expected, "{results}");
        }
    }
}
