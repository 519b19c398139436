//! Reads Minecraft Bedrock's list of the files in a save: `World/db/CURRENT:16, World/level.dat:2952`.

use std::path::{Component, Path};

use regex::Regex;
use savepoint_engine::server::Listed;
use savepoint_manifest::Step;

use crate::answer::{Failure, excerpt};

/// From the first group of the step's `expect`, which must reach the end of its line.
pub fn read(step: &Step, answer: &str) -> Result<Vec<Listed>, Failure> {
    let answer = answer.trim();
    let expect = step.expect.as_deref().and_then(|it| Regex::new(it).ok());
    let list = expect.and_then(|expect| expect.captures(answer)?.get(1));
    let ends_line = |end: usize| {
        answer[end..]
            .lines()
            .next()
            .is_none_or(|it| it.trim().is_empty())
    };
    let list = list.filter(|list| ends_line(list.end()));
    list.and_then(|list| parse(list.as_str().trim())).ok_or_else(|| {
        Failure::refused(format!(
            "the first group of expect is not a whole line of path:length, with paths inside the world, in {}",
            excerpt(answer)
        ))
    })
}

/// A world's name may hold `, ` and `:`, but no `/`. So an entry cannot end before its first `/`.
fn parse(list: &str) -> Option<Vec<Listed>> {
    let (mut files, mut start) = (Vec::new(), 0);
    let commas = list.match_indices(", ").map(|(at, _)| at);
    for end in commas.chain([list.len()]) {
        let Some((path, digits)) = list[start..end].rsplit_once(':') else {
            continue;
        };
        if !path.contains('/') || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            continue;
        }
        let is_name = |part| matches!(part, Component::Normal(_));
        if path.contains(char::is_control) || !Path::new(path).components().all(is_name) {
            return None;
        }
        let (path, length) = (path.into(), digits.parse().ok()?);
        files.push(Listed { path, length });
        start = end + ", ".len();
    }
    (start > list.len()).then_some(files)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use savepoint_fuzz::fuzz_often;
    use savepoint_manifest::Action;

    use super::*;

    const LIST: &str = "A:1, b c/db/CURRENT:16, A:1, b c/level.dat:2952";

    #[test]
    fn a_name_may_hold_spaces_commas_and_colons() {
        let files = parse(LIST).unwrap();
        let files = Vec::from_iter(
            files
                .iter()
                .map(|it| (it.path.to_str().unwrap(), it.length)),
        );
        assert_eq!(
            files,
            [("A:1, b c/db/CURRENT", 16), ("A:1, b c/level.dat", 2952)]
        );
    }

    #[test]
    fn a_list_that_is_cut_short_or_leaves_the_world_is_refused() {
        for list in [
            "",
            "w/a:1, ",
            "w/a:1, w/b",
            "w/a:",
            "w/a:-1",
            "/w/a:1",
            "w/../a:1",
        ] {
            assert_eq!(parse(list), None, "{list}");
        }
        let step = Step {
            expect: Some(r"ready\n(\S+:\d+)".into()),
            ..Step::new(Action::Wait, Duration::MAX)
        };
        assert!(read(&step, "ready\nw/a:1\nmore").is_ok());
        assert!(read(&step, "ready\nw/a:1, w/b:2").is_err());
    }

    #[test]
    fn fuzz_no_list_leaves_the_world() {
        fuzz_often(&["w/./a:1, w/b./.c:22, w/.x./d:3", LIST], |list| {
            for file in parse(&String::from_utf8_lossy(list)).into_iter().flatten() {
                assert!(file.path.is_relative() && file.path.iter().all(|name| name != ".."));
            }
        });
    }
}
