//! The harness of the cluster tests, which use helm, kubectl and the API as a user does.
//!
//! - `suite`: one cluster for the cases that run side by side, and one for those that run alone.
//! - `cluster`: starts the cluster, loads the images and installs the chart.
//! - `api`: cheap requests, for the set-up and the waits.
//! - `namespace`: what one case works in.
//! - `server`: the test game as a workload, with its volumes, repository and target.
//! - `operation`: a Backup, Restore or Wipe, and its worker.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a panic fails the test"
)]

mod api;
mod cluster;
mod namespace;
mod operation;
mod server;
mod suite;

pub use cluster::{Cluster, NODE_ADDRESS, SYSTEM};
pub use namespace::{Namespace, merge, text};
pub use operation::{Operation, condition, manifest};
pub use server::{Server, ServerPlan};
pub use suite::{Case, run};

/// Makes a [`Case`] of each `fn NAME(ns: &Namespace)`, named `MODULE::NAME`.
#[macro_export]
macro_rules! cases {
    ($($name:ident),+ $(,)?) => {
        vec![$($crate::Case::new(module_path!(), stringify!($name), $name)),+]
    };
}

/// Like [`cases`], for those that disturb the operator, the chart or the node. They take turns on
/// a cluster of their own, and each must leave it in working order.
#[macro_export]
macro_rules! cases_alone {
    ($($name:ident),+ $(,)?) => {
        vec![$($crate::Case::new(module_path!(), stringify!($name), $name).alone()),+]
    };
}
