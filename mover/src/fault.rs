//! Named steps at which the tests make a debug build crash or fail. A release build ignores them.
//!
//! `SAVEPOINT_TEST_FAULT=ACTION:WHERE`. ACTION is `kill` (SIGKILL), `fail` (this step fails as on
//! a full disk), `full` (so does every later write to the repository) or `stop` (SIGSTOP). WHERE
//! counts steps from 1, or names one. One loop over the numbers thus covers steps added later.
//! The action `crawl` stops at every step whose name starts with WHERE.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rustix::io::Errno;
use rustix::process::{Signal, getpid, kill_process};
use savepoint_engine::Rig;
// Unlike a signal to the process, it stops the calling thread before that goes on.
use signal_hook::{consts::SIGSTOP, low_level::raise};

struct Fault {
    action: String,
    place: String,
    steps: AtomicUsize,
    has_fired: AtomicBool,
}

/// A variable that only a debug build reads.
pub fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|_| cfg!(debug_assertions))
}

pub fn rig() -> Rig {
    let mut rig = Rig {
        spool_bytes: setting("SAVEPOINT_TEST_SPOOL_BYTES").and_then(|bytes| bytes.parse().ok()),
        ..Rig::default()
    };
    let wanted = setting("SAVEPOINT_TEST_FAULT");
    if let Some((action, place)) = wanted.as_ref().and_then(|fault| fault.split_once(':')) {
        let fault = Fault {
            action: action.into(),
            place: place.into(),
            steps: AtomicUsize::new(0),
            has_fired: AtomicBool::new(false),
        };
        rig.at_step = Some(Box::new(move |name| fault.reach(name)));
    }
    rig
}

impl Fault {
    fn reach(&self, name: &str) -> io::Result<()> {
        let (action, place) = (self.action.as_str(), self.place.as_str());
        // Only these have a space in their names, as in "write data/3fa9".
        let is_repository_write = name.contains(' ');
        if action == "full" && is_repository_write && self.has_fired.load(SeqCst) {
            return Err(Errno::NOSPC.into());
        }
        if action == "crawl" {
            if name.starts_with(place) {
                raise(SIGSTOP)?;
            }
            return Ok(());
        }
        let number = self.steps.fetch_add(1, SeqCst) + 1;
        if (place != name && place.parse() != Ok(number)) || self.has_fired.swap(true, SeqCst) {
            return Ok(());
        }
        eprintln!("injected fault at step {number}: {name}");
        match action {
            "kill" => Ok(kill_process(getpid(), Signal::KILL)?),
            "stop" => Ok(raise(SIGSTOP)?),
            _ => Err(Errno::NOSPC.into()),
        }
    }
}
