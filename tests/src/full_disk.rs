//! A disk that fills up at a chosen step of a call in process.

use std::io;

use rustix::io::Errno;

pub struct FullDisk {
    /// Counted from 1.
    at: usize,
    lasts: bool,
    reached: usize,
    struck: Option<String>,
}

impl FullDisk {
    /// Only that step fails.
    pub fn at(step: usize) -> Self {
        Self {
            at: step,
            lasts: false,
            reached: 0,
            struck: None,
        }
    }

    /// That step fails, and so does every later write to the repository.
    pub fn starting_at(step: usize) -> Self {
        Self {
            lasts: true,
            ..Self::at(step)
        }
    }

    pub(crate) fn reach(&mut self, step: &str) -> io::Result<()> {
        self.reached += 1;
        if self.reached == self.at {
            self.struck = Some(step.to_owned());
        }
        // Only these have a space in their names, as in "write data/3fa9".
        let is_repository_write = step.contains(' ');
        let is_still_full = self.lasts && self.struck.is_some() && is_repository_write;
        match self.reached == self.at || is_still_full {
            true => Err(Errno::NOSPC.into()),
            false => Ok(()),
        }
    }

    /// What a debug binary prints when its fault fires.
    pub(crate) fn notice(&self) -> Option<String> {
        let step = self.struck.as_ref()?;
        Some(format!("injected fault at step {}: {step}", self.at))
    }
}
