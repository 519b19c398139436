//! Whether a piece of work is getting anywhere, or only waits for a hook, a mount or a network.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use savepoint_engine::{Control, Reading};

/// This much processor time, in hundredths of a second, counts as progress, since a walk and restic
/// report none. Work that only polls uses far less within the queue's patience.
const TICKS_OF_WORK: u64 = 3;

pub struct Pulse {
    /// This work's own.
    pub control: Control,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Their folders in `/proc`.
    threads: Vec<PathBuf>,
    last: Option<Beat>,
}

struct Beat {
    time: Instant,
    ticks: u64,
    progress: Option<Reading>,
}

impl Pulse {
    pub fn new(control: Control) -> Self {
        let state = Mutex::default();
        Self { control, state }
    }

    /// What the calling thread and its child processes do now counts as this work.
    pub fn count_this_thread(&self) {
        let thread = fs::canonicalize("/proc/thread-self");
        self.state().threads.extend(thread);
    }

    /// How long it has not been seen to move.
    pub fn silence(&self) -> Duration {
        let mut state = self.state();
        let now = Beat {
            time: Instant::now(),
            ticks: state.threads.iter().map(|path| with_children(path)).sum(),
            progress: self.control.progress().now(),
        };
        let has_moved = |last: &Beat| {
            last.progress != now.progress || last.ticks.abs_diff(now.ticks) >= TICKS_OF_WORK
        };
        let last = state.last.take().filter(|last| !has_moved(last));
        state.last.insert(last.unwrap_or(now)).time.elapsed()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn with_children(thread: &Path) -> u64 {
    let children = fs::read_to_string(thread.join("children")).unwrap_or_default();
    let children = children.split_whitespace();
    let children = children.map(|pid| Path::new("/proc").join(pid));
    let all = children.chain([thread.to_owned()]);
    all.filter_map(|task| ticks(&fs::read_to_string(task.join("stat")).ok()?))
        .sum()
}

/// The user and system time. They come after the program's name, which may hold anything.
fn ticks(stat: &str) -> Option<u64> {
    let fields = stat.rsplit_once(')')?.1.split_whitespace();
    let times = fields.skip(11).take(2).map(|time| time.parse::<u64>().ok());
    times.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn computing_ends_a_silence() {
        assert_eq!(
            ticks("7 (a) b) R 1 2 3 4 5 6 7 8 9 10 30 12 99 99"),
            Some(42)
        );
        let pulse = Pulse::new(Control::default());
        pulse.count_this_thread();
        // Had the spinning not counted, the silence would only ever grow.
        let mut last = Duration::ZERO;
        loop {
            let now = pulse.silence();
            if now < last {
                break;
            }
            assert!(now < Duration::from_secs(180));
            last = now;
        }
    }
}
