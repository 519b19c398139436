//! Values as people type them, and as templates render them.

use std::time::Duration;

use savepoint_manifest::{Profile, duration};

use crate::{resolve, target};

#[test]
fn numbers_and_flags_mean_the_same_in_quotes() {
    let text = "
allowStop: <true>
skipQuiesce: <False>
ignoreCtime: <yes>
volumes: [{name: a, allowEmpty: <on>}]
schedule: {cron: '0 * * * *', suspend: <TRUE>}
retention: {keepLast: <24>, keepHourly: <1>, keepDaily: <-1>, keepWeekly: <2>, keepMonthly: <3>, keepYearly: <4>}
verification: {schedule: {cron: '0 0 * * *'}, sample: <20>}
hooks: {flush: [{http: {url: 'http://localhost/', status: <204>}}]}";
    let plain = target(&text.replace(['<', '>'], ""));
    assert!(plain.allow_stop && !plain.skip_quiesce && plain.ignore_ctime);
    assert_eq!(serde_json::json!(plain.retention)["keepLast"], 24);
    assert_eq!(
        target(&text.replace("<24>", "24.0").replace(['<', '>'], "")),
        plain
    );
    for quote in ["\"", "'"] {
        assert_eq!(target(&text.replace(['<', '>'], quote)), plain);
    }
}

#[test]
fn what_is_no_number_or_flag_is_refused_with_its_line() {
    for (text, value) in [
        ("retention: {keepLast: '24h'}", "24h"),
        ("retention: {keepLast: ''}", "whole number"),
        ("retention: {keepLast: 2.5}", "2.5"),
        ("retention: {keepLast: true}", "true"),
        ("retention: {keepLast: 99999999999}", "range"),
        ("allowStop: 'ture'", "ture"),
    ] {
        let said = resolve(&format!("name: a\n{text}")).unwrap_err()[0].to_string();
        assert!(said.contains(value) && said.contains("line 2"), "{said}");
    }
}

#[test]
fn what_was_pasted_along_is_named() {
    for (text, cause) in [
        ("name:\u{a0}a\nengine: restic", "no-break space"),
        ("schedule:\n\u{a0}\u{a0}cron: '@daily'", "no-break space"),
        ("// my server\n{\"name\": \"a\"}", "comment"),
        ("```yaml\nname: a\n```", "code fence"),
    ] {
        let said = resolve(text).unwrap_err()[0].to_string();
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_duration_may_count_days_and_weeks() {
    for (text, minutes) in [
        ("2d", 2880),
        ("1d12h", 2160),
        ("1W", 10080),
        ("2 days", 2880),
        ("1.5h", 90),
    ] {
        assert_eq!(
            duration(text).unwrap(),
            Duration::from_mins(minutes),
            "{text}"
        );
    }
    for text in ["2", "8d", "1mo", "-1d", "0d"] {
        assert!(duration(text).is_err(), "{text}");
    }
    let monthly = target("monitor: {maxAge: 5w}");
    let stale_at = monthly.calendar().stale_at(jiff::Timestamp::UNIX_EPOCH);
    assert_eq!(stale_at.unwrap().as_second(), 35 * 86_400);
}

#[test]
fn a_week_of_retention_is_seven_days() {
    let now = jiff::Timestamp::from_second(100 * 86_400).unwrap();
    let points = [9, 8, 7, 1].map(|days| savepoint_manifest::Dated {
        time: now - Duration::from_hours(24 * days),
        kind: savepoint_manifest::Kind::Backup,
    });
    let retention = target("retention: {keepWithin: 1w}").retention.unwrap();
    let reasons = retention.reasons(&points, now).unwrap();
    assert_eq!(
        Vec::from_iter(reasons.iter().map(Vec::is_empty)),
        [true, true, false, false]
    );
}

#[test]
fn a_profile_that_says_nothing_is_refused() {
    for text in [
        "",
        "\u{feff}\r\n",
        "# only a comment\n",
        "{}",
        "volumes:\nhooks:\n",
    ] {
        assert_eq!(
            Profile::parse(text.as_bytes()).unwrap_err().code,
            "empty-profile",
            "{text:?}"
        );
    }
}
