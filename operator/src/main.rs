//! The operator. It schedules and guards; all data work is the worker's, in a Job.
//!
//! Four things run side by side once `leader` has the lead:
//!
//! - `dispatch` decides which operations may take a lease, and starts a task for each. That task
//!   runs `acquire` and then `drive`, which takes the `held` lease through its states until it is free.
//! - `targets` keeps each target's status and schedule.
//! - `upkeep` runs each target's chores.
//! - `reap` takes `marks` off pods that need none.
//!
//! They build on these:
//!
//! - `config`, `cache` (made of `table`s) and a client are the `context`. `metrics` serves from it.
//! - `controller` runs a reconciler over a table, and `throttle` spaces out its calls.
//! - `worker_pod` and `account` build what any worker needs. `snapshots` adds what CSI snapshots need.
//! - `report` writes an operation's status, with `events` and `problems`.
//! - `replacers` finds the restores and wipes that wait for a server.
//! - `api` and `clock` have the rules for calls to the API server and for ages.

mod account;
mod acquire;
mod api;
mod cache;
mod clock;
mod config;
mod context;
mod controller;
mod dispatch;
mod drive;
mod events;
mod held;
mod leader;
mod marks;
mod metrics;
mod problems;
mod reap;
mod replacers;
mod report;
mod snapshots;
mod table;
mod targets;
mod throttle;
mod upkeep;
mod worker_pod;

use std::sync::Arc;

use anyhow::Context as _;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::context::Context;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let config = config::Config::parse();
    tracing_subscriber::fmt().with_target(false).init();
    let mut terminate = signal(SignalKind::terminate())?;
    let client = kube::Client::try_default()
        .await
        .context("cannot reach the cluster")?;
    let leader = leader::Leader::new(&client, &config);
    let context = Arc::new(Context {
        cache: cache::Cache::watch(&client),
        client,
        config,
    });
    metrics::serve(&context)?;
    let work = async {
        leader.acquire().await;
        context.cache.until_ready().await;
        let loops = futures::future::join4(
            upkeep::run(&context),
            dispatch::run(&context),
            targets::run(&context),
            reap::run(&context),
        );
        tokio::select! {
            lost = leader.keep() => lost,
            _ = loops => Ok(()),
        }
    };
    // All state is in the API server, so stopping at any point is safe.
    tokio::select! {
        outcome = work => outcome,
        _ = terminate.recv() => leader.resign().await,
    }
}
