//! Where a repository's files are kept.
//!
//! - `access`, `location`, `variables`, `settings`: where and how. `secrets`: what is never shown.
//! - `contract`: the trait that every kind has, in the terms of `names`. `connect` picks the kind,
//!   and `connections` how much it is asked at once.
//! - `local`, `remote`: the two families, both paced by a `limit`. `cache` wraps the second.
//! - `owner`: for runs as root. `silence`: tells a caller that storage has stalled.
//! - `keyring`: spares a process deriving the same key twice.

mod access;
mod cache;
mod connect;
mod connections;
mod contract;
mod keyring;
mod limit;
mod local;
mod location;
mod names;
mod owner;
mod remote;
mod secrets;
mod settings;
mod silence;
mod variables;

pub use self::access::Access;
pub use self::connect::{connect, with_cache};
pub use self::contract::Storage;
pub use self::names::{Folder, Listed, Name};
pub use self::remote::s3_lock::{Mode, ObjectLock, Retention, Rule};
pub use self::remote::s3_versions::{Status, Version};
pub use self::remote::{jitter::jitter, turn::is_marker};
pub use self::settings::{Packing, Settings};
pub use self::silence::Silence;
pub use self::variables::Variables;
pub(crate) use variables::WayToCopy;
