//! A server in a container of Docker or Podman, through the Engine API.
//!
//! - `client`, `container`: the calls, and what their answers say.
//! - `control`, `policy`: the runtime, and its restart policy.
//! - `site`: hooks' addresses, passwords and programs in the container. `attach`: its console.
//! - `discovery`, `volumes`, `memory`: from its mounts to a target's volumes.
//! - `double`, `double_mounts`: a second container from its image, for a drill.
//! - `own`: the container that Savepoint itself runs in. `sharing`: others with the same folders.

mod attach;
mod client;
mod container;
mod control;
mod discovery;
mod double;
mod double_mounts;
mod memory;
mod own;
mod policy;
mod sharing;
mod site;
mod volumes;

pub use client::{Docker, USUAL_SOCKET};
pub use container::{Container, Mount, Port};
pub use control::InContainer;
pub use discovery::{Discovery, can_discover, discover};
pub use double::{InDouble, remove_double};
pub use policy::{put_policy_back, suspend_policy};
pub use site::ContainerSite;
