//! Serves the metrics and the probes' routes. Every replica does, from its own cache.

use std::net::TcpListener;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context as _, Result};
use savepoint_cluster::Activity;
use savepoint_monitor::http::{self, Response};
use savepoint_monitor::{Health, routes};
use tokio::runtime::Handle;

use crate::cache::Cache;
use crate::context::Context;

const STUCK_AFTER: Duration = Duration::from_secs(5);

pub fn serve(context: &Arc<Context>) -> Result<()> {
    let Some(address) = context.config.listen else {
        return Ok(());
    };
    let listener =
        TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    let (context, runtime) = (Arc::clone(context), Handle::current());
    http::serve(listener, move |request| {
        if request.path == "/healthz" && is_stuck(&runtime) {
            return Response::text(503, "the operator's tasks do not run");
        }
        let cache = &context.cache;
        routes(request.path, || cache.is_ready().then(|| read(cache)))
    });
    Ok(())
}

/// The HTTP server has its own threads and would answer even if the operator's tasks were blocked.
fn is_stuck(runtime: &Handle) -> bool {
    let (sender, ran) = mpsc::channel();
    runtime.spawn(async move { sender.send(()) });
    ran.recv_timeout(STUCK_AFTER).is_err()
}

fn read(cache: &Cache) -> Vec<Health> {
    let (leases, operations) = (cache.leases.all(), cache.operations());
    let activity = Activity::new(
        leases.iter().map(|lease| &**lease),
        operations.iter().map(|operation| &**operation),
    );
    let targets = cache.targets.all();
    let each = targets.iter().map(|target| match &target.0 {
        Ok(target) => activity.health(target),
        Err(invalid) => Activity::unreadable(&invalid.metadata, &invalid.error),
    });
    each.collect()
}
