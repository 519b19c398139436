//! When a recovery that has failed is tried again. After a reboot the server may be barred from
//! starting, and its engine not be up yet.

use std::time::{Duration, Instant};

const FIRST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Recovery {
    Untried,
    Failed { at: Instant, wait: Duration },
    Done,
}

impl Recovery {
    pub fn is_due(self) -> bool {
        match self {
            Self::Untried => true,
            Self::Failed { at, wait } => at.elapsed() >= wait,
            Self::Done => false,
        }
    }

    pub fn after(self, has_succeeded: bool) -> Self {
        let wait = match (self, has_succeeded) {
            (_, true) => return Self::Done,
            (Self::Failed { wait, .. }, false) => (wait * 2).min(LONGEST_WAIT),
            (_, false) => FIRST_WAIT,
        };
        let at = Instant::now();
        Self::Failed { at, wait }
    }
}
