//! Which of a server's points to keep: all that restic's `forget` would keep of good points, and
//! more where a point is suspect or the server stood idle.

use std::collections::HashSet;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};

use crate::text::quoted;
use crate::timetable::zone;
use crate::{Kind, Problem, Retention, is_in_future};

const DEFAULT_SAFETY_LIFE: &str = "7d";

/// What the rules need to know of a point.
#[derive(Clone, Copy, Debug)]
pub struct Dated {
    pub time: Timestamp,
    pub kind: Kind,
}

/// A point with its verdict.
#[derive(Clone, Copy, Debug)]
pub struct Judged<'a> {
    pub dated: Dated,
    pub is_suspect: bool,
    /// Equal for points of the same files, where that is known.
    pub state: Option<&'a str>,
}

/// Points in one period share a slot.
type Period = fn(DateTime) -> (Date, i8);

const HOUR: Period = |time| (time.date(), time.hour());
const DAY: Period = |time| (time.date(), 0);
const WEEK: Period = |time| {
    (
        time.date()
            .saturating_sub(Span::new().days(time.weekday().to_monday_zero_offset())),
        0,
    )
};
const MONTH: Period = |time| (time.date().first_of_month(), 0);
const YEAR: Period = |time| (time.date().first_of_year(), 0);

struct Rule {
    name: &'static str,
    /// `None` gives each point a slot of its own.
    period: Option<Period>,
    slots: usize,
    within: Option<Age>,
}

impl Rule {
    /// `backups` are newest first. A period's slot goes to its newest good point, if it has one.
    fn one_for_each_slot(
        &self,
        points: &[Judged],
        backups: &[usize],
        zone: &TimeZone,
    ) -> Vec<usize> {
        let Some(period) = self.period else {
            return backups.to_vec();
        };
        let period = |index: &usize| period(zone.to_datetime(points[*index].dated.time));
        let best = |slot: &[usize]| slot.iter().copied().min_by_key(|at| points[*at].is_suspect);
        let slots = backups.chunk_by(|a, b| period(a) == period(b));
        slots.filter_map(best).collect()
    }
}

/// So that the identical points of an idle night do not push out the evening's.
fn newest_of_each_state(points: &[Judged], backups: &[usize]) -> impl Iterator<Item = usize> {
    let mut seen = HashSet::new();
    let is_new = move |index: &usize| points[*index].state.is_none_or(|state| seen.insert(state));
    backups.iter().copied().filter(is_new)
}

impl Retention {
    /// Whether it has no keep rule, and so deletes no backup.
    pub(crate) fn is_empty(&self) -> bool {
        self.rules().is_ok_and(|rules| rules.is_empty())
    }

    /// As [`Retention::reasons_for`], for points whose files nobody has judged.
    pub fn reasons(
        &self,
        points: &[Dated],
        now: Timestamp,
    ) -> Result<Vec<Vec<&'static str>>, Problem> {
        let good = points.iter().map(|dated| Judged {
            dated: *dated,
            is_suspect: false,
            state: None,
        });
        self.reasons_for(&Vec::from_iter(good), now)
    }

    /// For each point, the reasons to keep it; with none, it goes. `points` are oldest first.
    pub fn reasons_for(
        &self,
        points: &[Judged],
        now: Timestamp,
    ) -> Result<Vec<Vec<&'static str>>, Problem> {
        let (rules, zone) = (
            self.rules()?,
            zone(self.time_zone.as_deref(), "bad-retention")?,
        );
        let safety_life = Age::parse(self.keep_safety.as_deref().unwrap_or(DEFAULT_SAFETY_LIFE))?;
        let time = |index: &usize| points[*index].dated.time;
        // A clock that was once far ahead must not fill the slots, or make all else look old.
        let mut backups: Vec<usize> = (0..points.len())
            .rev()
            .filter(|index| points[*index].dated.kind == Kind::Backup)
            .filter(|index| !is_in_future(time(index), now))
            .collect();
        // While the newest backups are suspect, the rules apply to them alone.
        let suspects = backups.iter().take_while(|at| points[**at].is_suspect);
        let first_suspect = suspects.last().copied();
        backups.retain(|index| Some(*index) >= first_suspect);
        let latest = backups.iter().map(time).find(|time| *time < now);
        let latest = latest.unwrap_or(Timestamp::MIN);
        let mut reasons = vec![Vec::new(); points.len()];
        for rule in &rules {
            let cutoff = rule.within.map_or(Timestamp::MIN, |age| age.before(latest));
            let recent = backups.partition_point(|index| time(index) > cutoff);
            let mut kept = rule.one_for_each_slot(points, &backups[..recent], &zone);
            // A rule with a slot to spare also keeps the oldest point, as restic's does.
            let oldest = backups.last().filter(|_| recent == backups.len());
            kept.extend(oldest.filter(|oldest| kept.last() != Some(oldest)));
            for index in kept.into_iter().take(rule.slots) {
                reasons[index].push(rule.name);
            }
            if rule.period.is_none() && rule.within.is_none() {
                for index in newest_of_each_state(points, &backups).take(rule.slots) {
                    if reasons[index].is_empty() {
                        reasons[index].push("keepLast, as a different state");
                    }
                }
            }
        }
        for (index, Judged { dated: point, .. }) in points.iter().enumerate() {
            reasons[index].extend(match point.kind {
                Kind::Import => Some("imported"),
                _ if is_in_future(point.time, now) => Some("dated in the future"),
                _ if Some(index) < first_suspect => Some("held while the newest point is suspect"),
                Kind::Backup if rules.is_empty() => Some("no keep rule is set"),
                Kind::Backup => {
                    (backups.first() == Some(&index) || point.time == latest).then_some("newest")
                }
                Kind::Safety if rules.is_empty() && self.keep_safety.is_none() => {
                    Some("no keep rule is set")
                }
                Kind::Safety => (point.time > safety_life.before(now)).then_some("keepSafety"),
            });
        }
        Ok(reasons)
    }

    fn rules(&self) -> Result<Vec<Rule>, Problem> {
        let table = [
            (
                None,
                ("keepLast", self.keep_last),
                ("keepWithin", &self.keep_within),
            ),
            (
                Some(HOUR),
                ("keepHourly", self.keep_hourly),
                ("keepWithinHourly", &self.keep_within_hourly),
            ),
            (
                Some(DAY),
                ("keepDaily", self.keep_daily),
                ("keepWithinDaily", &self.keep_within_daily),
            ),
            (
                Some(WEEK),
                ("keepWeekly", self.keep_weekly),
                ("keepWithinWeekly", &self.keep_within_weekly),
            ),
            (
                Some(MONTH),
                ("keepMonthly", self.keep_monthly),
                ("keepWithinMonthly", &self.keep_within_monthly),
            ),
            (
                Some(YEAR),
                ("keepYearly", self.keep_yearly),
                ("keepWithinYearly", &self.keep_within_yearly),
            ),
        ];
        let mut rules = Vec::new();
        for (period, (name, count), (name_within, within)) in table {
            let slots = match count.unwrap_or(0) {
                -1 => usize::MAX,
                count => count.try_into().map_err(|_| {
                    Problem::error(
                        "bad-retention",
                        format!("{name} is {count}"),
                        "give a count, or -1 to keep all",
                    )
                })?,
            };
            rules.extend((slots > 0).then_some(Rule {
                name,
                period,
                slots,
                within: None,
            }));
            let within = within
                .as_deref()
                .map(Age::parse)
                .transpose()?
                .filter(|age| *age != Age::default());
            rules.extend(within.map(|_| Rule {
                name: name_within,
                period,
                slots: usize::MAX,
                within,
            }));
        }
        Ok(rules)
    }
}

/// A span in restic's spelling, where `m` is a month.
#[derive(Clone, Copy, Default, PartialEq)]
struct Age {
    months: i64,
    hours: i64,
}

impl Age {
    fn parse(text: &str) -> Result<Self, Problem> {
        let bad = || {
            Problem::error(
                "bad-retention",
                format!("{} is not a span", quoted(text)),
                "write years, months, weeks, days and hours, such as 1y6m, 2w, 14d or 36h",
            )
        };
        let mut age = Self::default();
        for part in text
            .trim()
            .to_ascii_lowercase()
            .split_inclusive(|c: char| !c.is_ascii_digit())
        {
            let (number, unit) = part.split_at_checked(part.len() - 1).ok_or_else(bad)?;
            let number = i64::from(number.parse::<u32>().map_err(|_| bad())?);
            match unit {
                "y" => age.months += 12 * number,
                "m" => age.months += number,
                "w" => age.hours += 7 * 24 * number,
                "d" => age.hours += 24 * number,
                "h" => age.hours += number,
                _ => return Err(bad()),
            }
        }
        if text.trim().is_empty() {
            Err(bad())
        } else {
            Ok(age)
        }
    }

    /// As in restic, a day that the earlier month lacks runs over into the next.
    fn before(self, time: Timestamp) -> Timestamp {
        let earlier = || {
            let time = TimeZone::UTC.to_datetime(time);
            let first = time
                .first_of_month()
                .checked_sub(Span::new().try_months(self.months).ok()?)
                .ok()?;
            let hours = 24 * (i64::from(time.day()) - 1) - self.hours;
            TimeZone::UTC
                .to_timestamp(first)
                .ok()?
                .checked_add(SignedDuration::from_secs(hours.checked_mul(3600)?))
                .ok()
        };
        earlier().unwrap_or(Timestamp::MIN)
    }
}
