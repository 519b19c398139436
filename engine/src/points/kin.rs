//! How the installations that have used a name relate to the one that asks. Pure.
//!
//! A rebuilt server and a copy for staging begin alike. What tells them apart is whether the
//! earlier one goes on.

use jiff::{SignedDuration, Timestamp};

use super::origin::Presence;

/// How long a server must have made no point before another takes its points over.
const SILENCE: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kin {
    Own,
    /// It came before, and is gone. Its points are ours now.
    Former,
    /// It came before, and may come back. Its points are our history, but not ours to delete.
    Earlier,
    /// It has made a point since our first.
    Rival,
}

/// What the repository shows of one installation.
#[derive(Clone, Debug)]
pub struct Trace {
    pub is_own: bool,
    pub presence: Presence,
    /// The time of its first backup. One that has only restored has none.
    pub since: Option<Timestamp>,
    /// The times of its points, in order. Those from the future are left out.
    pub times: Vec<Timestamp>,
}

impl Trace {
    pub fn last(&self) -> Timestamp {
        self.times.last().copied().unwrap_or(Timestamp::MIN)
    }

    /// One that backs up seldom gets three of its own intervals.
    pub fn is_silent(&self, now: Timestamp) -> bool {
        let interval = match self.times[..] {
            [.., before, last] => last.duration_since(before),
            _ => SignedDuration::ZERO,
        };
        now.duration_since(self.last()) > SILENCE.max(interval.saturating_mul(3))
    }

    /// Whether both were making points when the later one made its last.
    pub fn runs_beside(&self, other: &Self) -> bool {
        self.overlaps(other) && !self.is_silent(other.last()) && !other.is_silent(self.last())
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.outlasts(other.since) && other.outlasts(self.since)
    }

    fn outlasts(&self, since: Option<Timestamp>) -> bool {
        since.is_some_and(|since| self.last() > since)
    }
}

pub fn relate(traces: &[Trace], now: Timestamp) -> Vec<Kin> {
    let own = traces.iter().filter(|trace| trace.is_own);
    let since = own.filter_map(|trace| trace.since).min();
    // Of two that ran side by side, at most one was ours, and silence does not say which.
    let had_rival = |trace: &Trace| {
        traces
            .iter()
            .any(|other| !std::ptr::eq(trace, other) && other.overlaps(trace))
    };
    let kin = |trace: &Trace| match trace.presence {
        _ if trace.is_own => Kin::Own,
        _ if trace.outlasts(since) => Kin::Rival,
        _ if since.is_none() => Kin::Earlier,
        Presence::Gone => Kin::Former,
        Presence::Unknown if trace.is_silent(now) && !had_rival(trace) => Kin::Former,
        _ => Kin::Earlier,
    };
    traces.iter().map(kin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * number)
    }

    fn trace(is_own: bool, days: &[i64], presence: Presence) -> Trace {
        Trace {
            is_own,
            presence,
            since: Some(day(days[0])),
            times: days.iter().copied().map(day).collect(),
        }
    }

    /// What we, with points on days 100 and 101, make of another on the given day.
    fn other(days: &[i64], presence: Presence, today: i64) -> Kin {
        let traces = [
            trace(true, &[100, 101], presence),
            trace(false, days, presence),
        ];
        relate(&traces, day(today))[1]
    }

    #[test]
    fn after_a_move_neither_of_two_earlier_rivals_is_taken_over_by_silence() {
        let each = [(true, [100, 101]), (false, [97, 99]), (false, [96, 98])];
        let traces = each.map(|(is_own, days)| trace(is_own, &days, Presence::Unknown));
        assert_eq!(
            relate(&traces, day(900)),
            [Kin::Own, Kin::Earlier, Kin::Earlier]
        );
    }

    #[test]
    fn points_are_taken_over_only_from_a_server_that_is_gone_or_long_silent() {
        assert_eq!(other(&[98, 99], Presence::Gone, 101), Kin::Former);
        assert_eq!(other(&[98, 99], Presence::Unknown, 106), Kin::Earlier);
        assert_eq!(other(&[98, 99], Presence::There, 900), Kin::Earlier);
        assert_eq!(other(&[98, 99], Presence::Unknown, 107), Kin::Former);
        assert_eq!(other(&[69, 99], Presence::Unknown, 150), Kin::Earlier);
    }

    #[test]
    fn a_server_that_ran_beside_us_keeps_its_points_for_good() {
        assert_eq!(other(&[99, 101], Presence::Gone, 900), Kin::Rival);
        assert_eq!(other(&[102], Presence::Unknown, 900), Kin::Rival);
    }
}
