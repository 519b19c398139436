//! Warns the players before their server is stopped.

use std::time::{Duration, Instant};

use savepoint_manifest::count;

use crate::control::Control;
use crate::error::Result;
use crate::server::Server;

/// In seconds before the stop.
const MARKS: [u64; 9] = [3600, 1800, 600, 300, 120, 60, 30, 10, 5];
/// Many games log each connection to their console, so a long countdown counts less often.
const COUNTS: u32 = 30;
const LEAST_GAP: Duration = Duration::from_secs(1);
const MOST_GAP: Duration = Duration::from_secs(10);
const NAP: Duration = Duration::from_millis(50);

/// Returns when the running server may be stopped: after `warning`, or as soon as it is empty or
/// cannot be told anything. Players who cannot be counted are warned. Only `control` can fail it.
/// `purpose` is such as "a backup".
pub(crate) fn warn(
    server: &dyn Server,
    warning: Duration,
    purpose: &str,
    control: &Control,
) -> Result<()> {
    let tell = |left| server.announce(&format!("The server stops for {purpose} in {}", span(left)));
    if warning.is_zero() {
        return Ok(());
    }
    let players = server.players();
    control.check()?;
    if players == Some(0) || !tell(warning) {
        if let Some(players @ 1..) = players {
            let players = count(players.into(), "player");
            tracing::warn!("stopping with {players} on, and no `announce` hook has warned them");
        }
        return Ok(());
    }
    tracing::info!(
        "waiting {} before the stop, so that the players are warned (stopWarning)",
        span(warning)
    );
    let counted_down = count_down(server, warning, &tell, control);
    if counted_down.is_err() {
        server.announce("The stop is called off");
    }
    counted_down
}

fn count_down(
    server: &dyn Server,
    warning: Duration,
    tell: &dyn Fn(Duration) -> bool,
    control: &Control,
) -> Result<()> {
    let began = Instant::now();
    let left = || warning.saturating_sub(began.elapsed());
    let count_every = (warning / COUNTS).clamp(LEAST_GAP, MOST_GAP);
    let (mut mark, mut counted) = (mark_after(warning), began);
    while !left().is_zero() {
        control.check()?;
        if let Some(due) = mark.filter(|mark| left() <= *mark) {
            // After a slow hook, announce the time that is really left, which is less than the
            // mark.
            let is_on_time = due.saturating_sub(left()) < Duration::from_secs(1);
            if !tell(if is_on_time { due } else { left() }) {
                tracing::info!("the countdown ends, since nothing can be announced any more");
                break;
            }
            mark = mark_after(left());
        } else if counted.elapsed() >= count_every {
            if server.players() == Some(0) {
                tracing::info!("the countdown ends, since the last player has left");
                break;
            }
            counted = Instant::now();
        }
        std::thread::sleep(NAP.min(left()));
    }
    control.check()
}

/// The next mark to announce, once `left` has been. A mark that would follow too closely is
/// skipped.
fn mark_after(left: Duration) -> Option<Duration> {
    let mut marks = MARKS.into_iter().map(Duration::from_secs);
    marks.find(|mark| *mark + *mark / 4 <= left)
}

fn span(time: Duration) -> String {
    match time.as_millis().div_ceil(1000) as u64 {
        seconds if seconds >= 60 && seconds % 60 == 0 => count(seconds / 60, "minute"),
        seconds => count(seconds, "second"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn announced(seconds: u64) -> String {
        let first = Some(Duration::from_secs(seconds));
        let marks = std::iter::successors(first, |left| mark_after(*left));
        Vec::from_iter(marks.map(span)).join(", ")
    }

    #[test]
    fn the_marks_come_closer_towards_the_end_and_none_crowds_the_first() {
        assert_eq!(announced(30), "30 seconds, 10 seconds, 5 seconds");
        assert_eq!(announced(31), "31 seconds, 10 seconds, 5 seconds");
        assert_eq!(
            announced(180),
            "3 minutes, 2 minutes, 1 minute, 30 seconds, 10 seconds, 5 seconds"
        );
        assert_eq!(announced(1), "1 second");
    }
}
