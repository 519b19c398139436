use jiff::Timestamp;
use savepoint_manifest::{Dated, Judged, Kind};

use crate::{codes, resolve, target};

/// `history` has a word for each hour: the point's state, with `?` if it is suspect, or `safety`.
/// Returns the same, with `-` for each point that goes.
fn kept(rules: &str, history: &str) -> String {
    let start: Timestamp = "2027-01-01T20:30:00Z".parse().unwrap();
    let at = |hour: usize| start + jiff::SignedDuration::from_hours(hour as i64);
    let words = Vec::from_iter(history.split(' '));
    let points = words.iter().enumerate().map(|(hour, word)| Judged {
        dated: Dated {
            time: at(hour),
            kind: if *word == "safety" {
                Kind::Safety
            } else {
                Kind::Backup
            },
        },
        is_suspect: word.ends_with('?'),
        state: Some(word),
    });
    let retention = target(&format!("retention: {{{rules}}}"))
        .retention
        .unwrap();
    let reasons = retention.reasons_for(&Vec::from_iter(points), at(words.len()));
    let left = words.iter().zip(reasons.unwrap());
    Vec::from_iter(left.map(|(word, why)| if why.is_empty() { "-" } else { word })).join(" ")
}

#[test]
fn suspect_points_rotate_among_themselves_and_nothing_before_them_goes() {
    for rules in ["keepLast: 2", "keepHourly: 2", "keepWithin: 2h"] {
        let rules = format!("{rules}, keepSafety: 0h");
        assert_eq!(
            kept(&rules, "a b safety c w? x? y? z?"),
            "a b safety c - - y? z?"
        );
        assert_eq!(kept(&rules, "a b safety c w? x? y? d"), "- - - - - - y? d");
    }
}

#[test]
fn a_days_slot_goes_to_its_last_good_point() {
    assert_eq!(kept("keepDaily: 2", "a b x? y? c"), "- b - - c");
}

#[test]
fn an_idle_night_does_not_push_out_the_evening() {
    assert_eq!(kept("keepLast: 3", "a b c d d d d"), "- b c - d d d");
    assert_eq!(kept("keepLast: 2", "a b a b b"), "- - a b b");
}

#[test]
fn days_begin_in_the_given_zone() {
    assert_eq!(kept("keepDaily: 2", "a b c d e"), "- - - d e");
    assert_eq!(
        kept("keepDaily: 2, timeZone: Europe/Berlin", "a b c d e"),
        "- - c - e"
    );
    let unknown = resolve("retention: {keepDaily: 2, timeZone: Mars}");
    assert_eq!(codes(&unknown.unwrap_err()).0, ["bad-retention"]);
}

#[test]
fn a_target_adds_to_the_profiles_essentials_or_takes_one_back() {
    let essential = |globs: &str| {
        let text = format!("{{profile: luanti, volumes: [{{name: world, essential: [{globs}]}}]}}");
        resolve(&text).map(|mut target| target.volumes.remove(0).essential)
    };
    assert_eq!(essential("map.sqlite").unwrap(), ["world.mt", "map.sqlite"]);
    assert_eq!(essential("'!world.mt', a").unwrap(), ["a"]);
    assert_eq!(codes(&essential("'!other'").unwrap_err()).0, ["bad-volume"]);
    assert_eq!(codes(&essential("./a").unwrap_err()).0, ["bad-glob"]);
}
