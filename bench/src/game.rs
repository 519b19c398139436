//! A game that saves fresh changes at every `quiesce`, and notes when it was called. It has no
//! `flush`, so all of its save falls into the pause.
//!
//! Savepoint's share of a pause is taken from those notes: the time from the end of `quiesce` to
//! the start of `unquiesce`, summed over all pauses of a backup.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use crate::world::{self, Change};

/// A line for each call: the hook, its start and its end.
const LOG: &str = "calls";
const SAVE: Change = Change {
    regions: 40,
    chunks: 10,
    rows: 400,
};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Hook {
    Quiesce,
    Unquiesce,
}

/// The lines of a target's `hooks` that call this program as the game.
pub fn hooks() -> Result<String> {
    let program = std::env::current_exe()?;
    let line = |hook| {
        let command = json!([program, "--savepoint=unused", "--hook", hook]);
        format!("  {hook}: [{{exec: {command}}}]\n")
    };
    Ok(["quiesce", "unquiesce"].map(line).concat())
}

/// Runs in the target's folder.
pub fn answer(hook: Hook) -> Result<()> {
    let start = UNIX_EPOCH.elapsed()?.as_secs_f64();
    let mut log = OpenOptions::new().create(true).append(true).open(LOG)?;
    if hook == Hook::Quiesce {
        let seed = fs::read_to_string(LOG)?.lines().count();
        world::save(Path::new("data"), SAVE, seed as u64)?;
    }
    let end = UNIX_EPOCH.elapsed()?.as_secs_f64();
    Ok(log.write_all(format!("{hook:?} {start} {end}\n").as_bytes())?)
}

/// What the game saw of one backup.
#[derive(Debug, Default, PartialEq)]
pub struct Seen {
    /// Seconds for which it was paused, and not saving.
    pub kept_waiting: f64,
    pub saves: u32,
    pub saving: f64,
}

pub struct Calls {
    log: PathBuf,
    taken: usize,
}

impl Calls {
    pub fn from_now_on(home: &Path) -> Result<Self> {
        let log = home.join(LOG);
        let taken = fs::read_to_string(&log)?.lines().count();
        Ok(Self { log, taken })
    }

    /// Sums up the calls that have not been taken yet.
    pub fn take(&mut self) -> Result<Seen> {
        let log = fs::read_to_string(&self.log)?;
        let lines = Vec::from_iter(log.lines().skip(self.taken));
        self.taken += lines.len();
        sum_up(&lines)
    }
}

fn sum_up(lines: &[&str]) -> Result<Seen> {
    let (mut seen, mut waiting_since) = (Seen::default(), None);
    for line in lines {
        let [hook, start, end] = Vec::from_iter(line.split(' '))[..] else {
            bail!("a garbled note of a call: {line}")
        };
        let (start, end): (f64, f64) = (start.parse()?, end.parse()?);
        seen.kept_waiting += waiting_since.map_or(0.0, |since| start - since);
        waiting_since = (hook == "Quiesce").then_some(end);
        if hook == "Quiesce" {
            seen.saves += 1;
            seen.saving += end - start;
        }
    }
    ensure!(waiting_since.is_none(), "the game was left paused");
    let was_paused = seen.kept_waiting > 0.0;
    (was_paused.then_some(seen)).context("the game was never paused")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pause_counts_but_not_the_saves_or_the_time_between_pauses() {
        let calls = [
            "Quiesce 10 12",
            "Unquiesce 15 16",
            "Quiesce 20 24",
            "Unquiesce 29 30",
        ];
        let expected = Seen {
            kept_waiting: 8.0,
            saves: 2,
            saving: 6.0,
        };
        assert_eq!(sum_up(&calls).unwrap(), expected);
        assert!(sum_up(&[]).is_err() && sum_up(&calls[..3]).is_err());
    }
}
