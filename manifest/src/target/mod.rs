//! A target: one server, its volumes, and how to reach it.
//!
//! - `yaml` reads a `spec` or a `profile` as typed. `catalog` holds the built-in profiles.
//! - `shared` adds the defaults of a folder, `labels` makes a target of a container's labels, and
//!   `setting` reads one key alone.
//! - A section's types and checks: `hooks`, `endpoints`, `console`, `runtime`, `holding`, `copies`,
//!   `drill` and `monitor`. Only a profile has `player_data` and `recognition`.
//! - `resolve` merges a spec and its profile into the [`Target`] that everything else uses. `steps`
//!   checks the hooks for it, and `sections` decides which consoles they need.
//! - `approach` and `paths` ask things of the result, and `location` of its repository.

mod approach;
mod catalog;
mod console;
mod copies;
mod drill;
mod endpoints;
mod holding;
mod hooks;
mod labels;
mod location;
mod monitor;
mod paths;
mod player_data;
mod profile;
mod recognition;
mod resolve;
mod runtime;
mod sections;
mod setting;
mod shared;
mod spec;
mod steps;
mod yaml;

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use catalog::{Channel, Evidence, Outlook};
pub use console::{Console, Way};
pub use copies::CopySpec;
pub use drill::{Drill, DrillSpec, Probe};
pub use endpoints::{Agent, BasicAuth, Endpoints, Http, Rcon};
pub use holding::Holding;
pub use hooks::{Action, AgentCall, Hooks, Query, Step};
pub use labels::{ENABLE_LABEL, Labelled};
pub use location::{has_secret_login, local_path};
pub use monitor::{MessageFormat, Monitor, Occasion};
pub use player_data::{PlayerData, PlayerIds};
pub use profile::{Profile, ProfileVolume};
pub use recognition::{RconKeys, Recognition};
pub use runtime::{Bus, Compose, ContainerName, Panel, RuntimeRef, RuntimeSpec, Socket};
pub use setting::read_value;
pub use shared::Shared;
pub use spec::{Retention, Schedule, TargetSpec, Verification, VolumeSpec};
pub use steps::duration;
pub(crate) use steps::duration_up_to;
pub use yaml::MAX_TARGET_BYTES;

use crate::{Claim, Coverage, Engine, Policy, Prerequisite, Role, Versions, VolumeRecord};

/// A valid target, with its profile and defaults applied. Paths are still as typed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub name: String,
    /// What its points store of it, filled in by whoever has read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub stored: Option<Box<crate::StoredTarget>>,
    /// The workload's UID, filled in by discovery in a cluster.
    pub server_uid: Option<String>,
    pub repository: Option<String>,
    pub engine: Engine,
    pub versions: Versions,
    pub consistency: Policy,
    pub allow_stop: bool,
    pub skip_quiesce: bool,
    pub max_pause: Duration,
    #[serde(default)]
    pub holding: Holding,
    #[serde(default)]
    pub stop_warning: Duration,
    /// From the profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub player_data: Option<PlayerData>,
    pub ignore_ctime: bool,
    pub state_dir: Option<PathBuf>,
    pub password_file: Option<PathBuf>,
    /// Never in a cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub environment_file: Option<PathBuf>,
    /// May be empty: listing points needs no volume, and a cluster discovers them.
    pub volumes: Vec<Volume>,
    pub hooks: Hooks,
    /// Never in a cluster, nor beside the hooks `status`, `stop` and `start`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub runtime: Option<RuntimeRef>,
    /// Present whenever a step that a backup cannot do without uses RCON.
    pub rcon: Option<Rcon>,
    /// Likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub console: Option<Console>,
    /// Present whenever a step uses the agent.
    pub agent: Option<Agent>,
    pub schedule: Option<Schedule>,
    pub retention: Option<Retention>,
    pub verification: Option<Verification>,
    #[serde(default)]
    pub drill: Drill,
    pub monitor: Option<Monitor>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<CopySpec>,
}

/// A volume with its final role and globs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    pub name: String,
    pub path: Option<PathBuf>,
    pub claim: Option<Claim>,
    pub mount_paths: Vec<String>,
    pub role: Role,
    pub reason: Option<String>,
    pub coverage: Coverage,
    pub volatile: Vec<String>,
    /// Each must find a file. None is negated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub essential: Vec<String>,
    pub allow_empty: bool,
}

impl Target {
    pub fn volume(&self, name: &str) -> Option<&Volume> {
        self.volumes.iter().find(|volume| volume.name == name)
    }

    /// Its sections for consoles, as one value.
    pub fn endpoints(&self) -> Endpoints {
        Endpoints {
            rcon: self.rcon.clone(),
            agent: self.agent.clone(),
            console: self.console.clone(),
            roots: Vec::from_iter(self.volumes.iter().filter_map(|volume| volume.path.clone())),
        }
    }

    /// What a recovery must rebuild: one entry for each reconstructible volume.
    pub fn prerequisites(&self) -> Vec<Prerequisite> {
        let rebuilt = self
            .volumes
            .iter()
            .filter(|volume| volume.role == Role::Reconstructible);
        rebuilt
            .map(|volume| Prerequisite {
                volume: volume.name.clone(),
                action: volume
                    .reason
                    .clone()
                    .unwrap_or_else(|| "install it again".into()),
            })
            .collect()
    }
}

impl Volume {
    /// Whether a backup copies anything of it.
    pub fn is_captured(&self) -> bool {
        match self.role {
            Role::Required => true,
            Role::Reconstructible => !self.coverage.include.is_empty(),
            Role::Excluded => false,
        }
    }

    /// Its entry in a manifest. Capture adds the tree and the counts.
    pub fn record(&self) -> VolumeRecord {
        VolumeRecord {
            name: self.name.clone(),
            role: self.role,
            included: self.is_captured(),
            reason: self.reason.clone(),
            mount_paths: self.mount_paths.clone(),
            claim: self.claim.clone(),
            coverage: self.coverage.clone(),
            volatile: self.volatile.clone(),
            tree: None,
            mount_id: None,
            snapshot: None,
            files: 0,
            bytes: 0,
        }
    }
}
