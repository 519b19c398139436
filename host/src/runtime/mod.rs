//! What runs a server on a machine: how to observe, freeze, stop and start it.
//!
//! - `contract`, `status`: the [`Runtime`] trait, and the states that it reports.
//! - `docker`, `systemd`, `panel`, `process`, `hooks`: its implementations.
//! - `select`: which of them a target means. A new one is added there.
//! - `blocking`: waits for the asynchronous clients.

mod blocking;
mod contract;
mod docker;
mod hooks;
mod panel;
mod process;
mod select;
mod status;
mod systemd;

pub(crate) use contract::{Autostart, Runtime};
pub(crate) use docker::{
    Container, ContainerSite, Discovery, Docker, InDouble, Mount, Port, USUAL_SOCKET, can_discover,
    discover, remove_double,
};
pub(crate) use hooks::ByHooks;
#[cfg(test)]
pub(crate) use hooks::read as read_words;
pub(crate) use panel::InPanel;
pub(crate) use process::{ProcessId, wake};
pub(crate) use select::{open, panel, put_back, site, suspend, unambiguous};
pub use status::{Activity, End, Status};
pub(crate) use systemd::{Unit, units, units_folder, with_manager};
