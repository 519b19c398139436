//! What a recovery point says about itself, what a target asks for, and the rules that judge both.
//! Everything here is pure: callers read the files and run the hooks.
//!
//! | Module | Job |
//! |---|---|
//! | `manifest`, `describe`, `suspicion`, `checks` | The [`Manifest`]: its bytes, its text for a person, and why it may be suspect |
//! | `standing` | A server's [`LastGood`] point, and a newer one that is [`Suspect`] |
//! | `drilled` | What drills have found of a point, and the last [`Proven`] one |
//! | `check`, `drift` | Judge a manifest alone, and against the target of a restore |
//! | `target` | [`TargetSpec`] as typed, plus a [`Profile`], resolves to a [`Target`] |
//! | `stored` | The [`StoredTarget`] in a point, without secrets, and what of it a recovery enables |
//! | `consistency` | Which [`Approach`] meets a [`Policy`], and which [`Level`] it earns |
//! | `selection`, `globs` | Which paths of a volume a [`Coverage`] takes in |
//! | `snapshots`, `check_snapshots` | What a manifest says of CSI snapshots, and what a set of them earns |
//! | `timetable`, `upkeep`, `retention` | When a [`Schedule`] fires, which [`Chore`] is due, and which points stay |
//! | `copying` | When a copy is due, and its [`CopyLag`] |
//! | `lookout` | What the players mean for a schedule: the [`Terms`] of a run, and its [`Ruling`] |
//! | `time` | Times as people type and read them, and a [`Period`] |
//! | `problem`, `text`, `keyword` | Errors with remedies, people's text, and one-word enums |

mod check;
mod check_snapshots;
mod checks;
mod consistency;
mod copying;
mod describe;
mod drift;
mod drilled;
#[cfg(test)]
mod fuzzed;
mod globs;
mod keyword;
mod lookout;
mod manifest;
mod problem;
mod retention;
mod selection;
mod snapshots;
mod standing;
mod stored;
mod suspicion;
mod target;
mod text;
mod time;
mod timetable;
mod upkeep;

pub use checks::Checks;
pub use consistency::{
    Abilities, Approach, Changed, Consistency, Databases, Held, Hold, Level, Policy, Preparation,
    ServerState,
};
pub use copying::{CopyLag, CopyRecord};
pub use drift::Accept;
pub use drilled::{DrillResult, Drilled, Proven};
pub use globs::Globs;
pub use lookout::{Lookout, Pace, PlayRules, Ruling, Terms};
pub use manifest::{
    Claim, Engine, Kind, MAX_MANIFEST_BYTES, Manifest, Operation, Prerequisite, Role,
    SCHEMA_VERSION, ServerIdentity, Strategy, Versions, VolumeRecord, point_id,
};
pub use problem::{Problem, Severity};
pub use retention::{Dated, Judged};
pub use selection::{Coverage, Scope, Selection};
pub use snapshots::{Atomicity, ClaimShape, Counted, SnapshotRecord};
pub use standing::{LastGood, Suspect};
pub use stored::{
    Gate, Guarded, Keys, MAX_STORED_TARGET_BYTES, Revived, StoredResource, StoredTarget,
};
pub use suspicion::Suspicion;
pub use target::{
    Action, Agent, AgentCall, BasicAuth, ENABLE_LABEL, Endpoints, Holding, Hooks, Http, Labelled,
    MAX_TARGET_BYTES, MessageFormat, Monitor, Occasion, Profile, ProfileVolume, Rcon, Retention,
    Schedule, Shared, Step, Target, TargetSpec, Verification, Volume, VolumeSpec, duration,
    has_secret_login, local_path,
};
pub use target::{Bus, Compose, ContainerName, Panel, RuntimeRef, RuntimeSpec, Socket};
pub use target::{Channel, Evidence, Outlook, RconKeys, Recognition};
pub use target::{Console, CopySpec, Query, Way};
pub use target::{Drill, DrillSpec, Probe};
pub use target::{PlayerData, PlayerIds, read_value};
pub use text::{count, decode as decode_text, human_bytes, printable};
pub use time::{
    Period, exact_local_time, is_at_or_before, local_time, parse_since, parse_time, parse_until,
    point_at, time_of_point, with_local_times,
};
pub use timetable::{Timetable, is_in_future};
pub use upkeep::{Calendar, Chore, Done, Upkeep};
