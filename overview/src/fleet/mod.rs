//! One model of the fleet, its servers and their points, for `savepoint status` and `savepoint ui`.
//!
//! - `repository`, `cluster`: the two kinds of [`Source`] that fill it.
//! - `words`: how both views put things.

mod cluster;
mod repository;
pub mod words;

use std::sync::Arc;

use jiff::Timestamp;
use savepoint_manifest::{Manifest, Suspicion, VolumeRecord};
use savepoint_monitor::Health;
use serde::Serialize;
use serde_json::{Value, json};

pub use cluster::Cluster;
pub use repository::InRepository;

pub trait Source: Send {
    /// Never holds a secret.
    fn name(&self) -> String;

    /// What cannot be read is among the fleet's errors.
    fn read(&mut self) -> Fleet;
}

#[derive(Clone, Default)]
pub struct Fleet {
    pub servers: Vec<Arc<Server>>,
    pub errors: Vec<Unread>,
    /// Workloads that have claims and no target.
    pub unprotected: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Unread {
    pub source: String,
    pub message: String,
}

#[derive(Default)]
pub struct Server {
    pub health: Health,
    /// The volumes that its target requires today.
    pub required: Vec<String>,
    /// Oldest first.
    pub points: Vec<Point>,
    /// Why there may be more points than these.
    pub caveat: Option<&'static str>,
}

#[derive(Clone, Default, Serialize)]
pub struct Point {
    /// The point's id if its manifest can be believed, or else its snapshot's.
    pub id: String,
    pub time: Option<Timestamp>,
    /// `pinned`, `legacy`, `altered` or `unreadable`.
    pub state: &'static str,
    pub problem: Option<String>,
    /// Why it is suspect, unless it was accepted.
    pub suspect: Vec<Suspicion>,
    /// Only one that can be believed.
    pub manifest: Option<Manifest>,
    /// What a legacy snapshot holds.
    pub paths: Vec<String>,
    /// The command or resource that restores it.
    pub restore: Option<String>,
}

impl Fleet {
    pub fn unread(source: String, message: String) -> Self {
        Self {
            errors: vec![Unread { source, message }],
            ..Self::default()
        }
    }

    /// The servers that need attention come first.
    pub fn merge(parts: impl IntoIterator<Item = Self>, now: Timestamp) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.servers.extend(part.servers);
            all.errors.extend(part.errors);
            all.unprotected.extend(part.unprotected);
        }
        let order =
            |server: &Arc<Server>| (server.concerns(now).is_empty(), server.id().to_owned());
        all.servers.sort_by_cached_key(order);
        all
    }

    pub fn to_json(&self, now: Timestamp) -> Value {
        let servers = self.servers.iter().map(|server| server.summary(now));
        json!({"servers": Vec::from_iter(servers), "errors": self.errors, "unprotected": self.unprotected})
    }
}

impl Server {
    /// Two targets may give their servers one name.
    pub fn id(&self) -> &str {
        match self.health.target.as_str() {
            "" => &self.health.server,
            target => target,
        }
    }

    /// Those of the last good point, if its manifest is at hand.
    pub fn volumes(&self) -> Option<&[VolumeRecord]> {
        let id = &self.health.last_point.as_ref()?.id;
        let last = self.points.iter().rfind(|point| point.id == *id)?;
        Some(&last.manifest.as_ref()?.volumes)
    }

    pub fn concerns(&self, now: Timestamp) -> Vec<String> {
        let mut found = self.health.concerns(now);
        if let Some(volumes) = self.volumes() {
            let has = |name: &String| {
                volumes.iter().any(|v| {
                    v.included && v.role == savepoint_manifest::Role::Required && v.name == *name
                })
            };
            let lacking = self.required.iter().filter(|name| !has(name));
            found.extend(lacking.map(|name| format!("the last good point lacks volume {name}")));
        }
        let damaged = self.points.iter().filter(|point| point.problem.is_some());
        found.extend(match damaged.count() {
            0 => None,
            count => Some(format!(
                "{} altered or unreadable",
                savepoint_manifest::count(count as u64, "point")
            )),
        });
        found
    }

    fn summary(&self, now: Timestamp) -> Value {
        let mut summary = json!(self.health);
        summary["id"] = self.id().into();
        summary["concerns"] = self.concerns(now).into();
        summary["volumes"] = json!(self.volumes());
        summary
    }

    pub fn to_json(&self, now: Timestamp) -> Value {
        let mut all = self.summary(now);
        all["points"] = json!(self.points);
        all
    }
}

impl Point {
    pub fn label(&self) -> &str {
        self.id.get(..12).unwrap_or(&self.id)
    }

    pub fn kind(&self) -> &'static str {
        let manifest = self.manifest.as_ref();
        manifest.map_or(self.state, |manifest| manifest.kind.as_str())
    }

    /// `None` also for CSI snapshots, whose files nobody has counted.
    pub fn bytes(&self) -> Option<u64> {
        let volumes = self.manifest.as_ref()?.volumes.iter();
        let counted = volumes.filter(|volume| volume.tree.is_some());
        counted
            .map(|volume| volume.bytes)
            .reduce(u64::saturating_add)
    }

    pub fn pause_ms(&self) -> Option<u64> {
        Some(self.manifest.as_ref()?.consistency.pause_ms)
    }
}
