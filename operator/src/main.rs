//! The operator. It schedules and guards; all data work is the mover's, in a Job.
//!
//! - `leader`, `cache`, `config`: who runs, what it watches, and how it is set up.
//! - `queue` decides which operations may take a lease, and `dispatch` starts a task for each.
//! - That task runs `acquire`, then `drive`: `observe`, ask the cluster crate's pure step function,
//!   `act`. `job` and `guards` build what a worker needs, and `report` writes the status.
//!   `give_way` decides when a stalled operation ends for the sake of whoever waits for it.
//! - `snapshots` has what CSI snapshots add to those steps.
//! - `metrics` serves the metrics and the routes of the probes.
//! - `targets` keeps each target's status and schedule. `upkeep` starts its chores.
//! - `reap` takes pins off pods that need none.
//! - `tasks` keeps one slow call to the API server from holding up the others.

mod account;
mod acquire;
mod act;
mod cache;
mod config;
mod dispatch;
mod drive;
mod give_way;
mod guards;
mod job;
mod leader;
mod metrics;
mod observe;
mod queue;
mod reap;
mod report;
mod snapshots;
mod targets;
mod tasks;
mod upkeep;

use std::sync::Arc;

use anyhow::Context as _;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

pub struct Context {
    client: kube::Client,
    config: config::Config,
    cache: cache::Cache,
}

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
