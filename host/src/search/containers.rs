//! The containers that ask to be backed up.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use savepoint_engine::error::Result;
use savepoint_manifest::{ENABLE_LABEL, Labelled, ServerState, Socket};

use crate::runtime::{Container, Docker};

/// A container keeps its id when it is renamed, started or stopped.
const INSPECT_EVERY: Duration = Duration::from_secs(30);

/// Asks Docker about each container only when the list has changed.
#[derive(Default)]
pub struct Containers {
    ids: Vec<String>,
    inspected: Option<Instant>,
    labelled: Vec<Labelled>,
}

impl Containers {
    /// Running ones first, and then the oldest: of two that share a folder, the first is backed up.
    pub fn list(&mut self) -> Result<Vec<Labelled>> {
        let docker = Docker::find(&Socket::Docker)?;
        let newest_first = docker.ids(&[ENABLE_LABEL])?;
        let is_recent = (self.inspected).is_some_and(|time| time.elapsed() < INSPECT_EVERY);
        if newest_first != self.ids || !is_recent {
            let mut all = docker.containers(&[ENABLE_LABEL])?;
            all.retain(|container| !is_one_off(container));
            all.sort_by_key(|container| {
                let age = newest_first.iter().position(|id| *id == container.id);
                Reverse((container.status.state() == ServerState::Running, age))
            });
            let labelled = |one: &Container| Labelled::new(&one.name, &one.labels);
            self.labelled = all.iter().filter_map(labelled).collect();
            (self.ids, self.inspected) = (newest_first, Some(Instant::now()));
        }
        Ok(self.labelled.clone())
    }
}

/// `docker compose run` gives it the labels and the volumes of its service.
fn is_one_off(container: &Container) -> bool {
    container.labels.contains_key("com.docker.compose.service") && container.compose().is_none()
}
