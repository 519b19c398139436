//! Whether a file that does not parse is news. Nothing is remembered between backups: an earlier
//! version is parsed when it is needed.

use std::path::Path;

use savepoint_worlds::{
    Finding, Flaw, Folder, Format, Limits, Scope, Scratch, check, is_promising, is_region,
};

use crate::control::Control;

/// What became of one file.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It has no known format, and had none.
    Foreign,
    Sound,
    Unchecked,
    /// Broken, as it was before or from the start.
    Noted(String),
    /// Broken, and what it was before cannot be told.
    Doubtful(String),
    /// Broken where each baseline has it sound.
    Broken(String),
}

/// One file, now and in its baselines.
pub struct Versions<'a> {
    pub name: &'a str,
    pub now: &'a dyn Folder,
    /// The baselines that have it, the last good point first.
    pub earlier: Vec<&'a dyn Folder>,
    /// A baseline lacks it, or a wipe explains whatever is there.
    pub may_be_new: bool,
    /// A baseline's folder could not be read.
    pub is_past_unknown: bool,
    pub limits: &'a Limits,
}

impl Versions<'_> {
    pub fn judge(&self) -> Outcome {
        let last = self.earlier.first().filter(|_| is_region(self.name));
        let last = last.and_then(|folder| folder.open(self.name).ok());
        let scope = last.as_deref().map_or(Scope::Whole, Scope::ChangedSince);
        match check(self.now, self.name, scope, self.limits) {
            Finding::Sound => Outcome::Sound,
            Finding::Unchecked(why) => {
                tracing::debug!("{:?} was not checked: {why}", self.name);
                Outcome::Unchecked
            }
            Finding::Broken(flaws) => self.weigh(flaws),
            Finding::Unknown { is_blank } if is_blank || is_promising(self.name) => {
                self.lost_format()
            }
            // Its earlier version is not looked at: that would cost a read of the repository for
            // each changed file in a game's own format.
            Finding::Unknown { .. } => Outcome::Foreign,
        }
    }

    /// One baseline that explains a flaw is enough.
    fn weigh(&self, flaws: Vec<Flaw>) -> Outcome {
        let (summary, mut news) = (Flaw::summary(&flaws), flaws);
        if self.may_be_new {
            return Outcome::Noted(summary);
        }
        let mut is_doubtful = self.is_past_unknown;
        for folder in &self.earlier {
            match check(*folder, self.name, Scope::At(&news), self.limits) {
                Finding::Sound => {}
                Finding::Unchecked(_) => is_doubtful = true,
                Finding::Unknown { .. } => news.clear(),
                Finding::Broken(then) => news.retain(|flaw| !flaw.is_among(&then)),
            }
            if news.is_empty() {
                return Outcome::Noted(summary);
            }
        }
        match is_doubtful {
            true => Outcome::Doubtful(summary),
            false => Outcome::Broken(Flaw::summary(&news)),
        }
    }

    /// The file has no known format now. It is broken if it had one.
    fn lost_format(&self) -> Outcome {
        if self.may_be_new {
            return Outcome::Foreign;
        }
        let (mut format, mut is_doubtful) = (None, self.is_past_unknown);
        for folder in &self.earlier {
            match (folder.open(self.name)).and_then(|file| Format::of(self.name, &*file)) {
                Ok(None) => return Outcome::Foreign,
                Ok(known) => format = known,
                Err(_) => is_doubtful = true,
            }
        }
        match (format.filter(|_| !is_doubtful), self.now.size_of(self.name)) {
            (None, _) => Outcome::Unchecked,
            (Some(format), Some(0)) => Outcome::Broken(format!("it was {format}, and is empty")),
            (Some(format), _) => Outcome::Broken(format!("it is no longer {format}")),
        }
    }
}

/// A file may expand to `expanded` bytes, and a copy may take half of what is free at `scratch`.
pub fn limits(expanded: u64, scratch: &Path, control: &Control) -> Limits {
    let space = rustix::fs::statvfs(scratch);
    let room = space.map_or(0, |space| space.f_bavail.saturating_mul(space.f_frsize) / 2);
    Limits {
        expanded,
        scratch: Scratch::new(scratch.to_owned(), room),
        cancel: control.cancel_flag(),
    }
}
