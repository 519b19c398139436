//! One server that was found.

use std::sync::Arc;

use savepoint_engine::error::{Error, Result};
use savepoint_monitor::Health;

use crate::settings::Settings;
use crate::target::HostTarget;

/// A target, or the reason why it cannot be used. A place that cannot be searched is one too.
#[derive(Clone)]
pub struct Found {
    /// The server's name. If that cannot be read, the name of what describes it.
    pub name: String,
    /// What describes it. No two have the same.
    pub source: String,
    /// What it can be loaded again with.
    pub settings: Settings,
    /// As it was when it was found.
    pub target: Result<Arc<HostTarget>>,
    /// Why it gives way to another target, although it may be sound in itself.
    pub clash: Option<Error>,
}

impl Found {
    /// Fails unless work may be started on it.
    pub fn usable(&self) -> Result<&Arc<HostTarget>> {
        let target = self.target.as_ref().map_err(Error::clone)?;
        self.clash.clone().map_or(Ok(target), Err)
    }

    /// Its health, if nothing can be read of it.
    pub(crate) fn unusable(&self, error: &Error) -> Health {
        Health {
            server: self.name.clone(),
            target: self.source.clone(),
            unusable: Some(error.with_causes()),
            ..Health::default()
        }
    }
}
