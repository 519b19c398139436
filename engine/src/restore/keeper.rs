//! Where a safety point is kept. It holds all that a restore or wipe is about to destroy.

use super::rewrite::Comparison;
use crate::capture::{Sink, Stopped};
use crate::error::Result;

/// Takes the safety point: in the repository, or as CSI snapshots.
pub trait Keeper {
    /// Does what can be done while the server still runs.
    fn begin(&mut self, _volumes: &mut Comparison) -> Result<()> {
        Ok(())
    }

    /// Takes the files that changed between `begin` and the stop, if it keeps files one by one.
    fn sink(&self) -> Option<&dyn Sink> {
        None
    }

    /// Whether `commit` ends by itself. If not, it is cancelled once the server has been down for
    /// `maxPause`.
    fn has_time_limits(&self) -> bool;

    /// Returns once the point is durable. The server is stopped.
    fn commit(&mut self, volumes: &mut Comparison, stopped: Stopped) -> Result<SafetyPoint>;
}

/// A safety point that has been committed.
#[derive(Clone, Debug)]
pub struct SafetyPoint {
    /// The SHA-256 of its manifest.
    pub id: String,
}

impl SafetyPoint {
    /// What a user types to name it.
    pub fn label(&self) -> String {
        format!("{:.12}", self.id)
    }
}
