//! A drill in a Job. It restores into its own scratch space, and boots the game in another `pod`,
//! whose `gate` takes the files.

mod gate;
mod pod;

use std::path::Path;

use kube::Client;
use savepoint_cluster::Plan;
use savepoint_cluster::drill::{ORDERS, Orders};
use savepoint_engine::Control;
use savepoint_engine::drill::{self, Report, Request};
use savepoint_engine::error::{Context, Result};
use savepoint_engine::points::{Named, Owner};
use savepoint_manifest::printable;
use savepoint_repository::Access;
use tokio::runtime::Runtime;

pub use gate::gate;
use pod::InPod;

/// Drills the latest backup.
pub(crate) fn run(
    runtime: &Runtime,
    client: Client,
    access: impl Fn() -> Result<Access>,
    access_to: impl Fn(&str) -> Result<Access>,
    owner: &Owner,
    control: &Control,
) -> Result<Report> {
    let unordered = || "a drill only runs in a Job that the operator made";
    let orders = std::env::var(ORDERS).context(unordered)?;
    let orders: Orders = serde_json::from_str(&orders).context(unordered)?;
    let job_uid = std::env::var(Plan::JOB_UID).context(unordered)?;
    let stage = InPod::new(runtime, client, &orders, job_uid);
    let copy = orders.rules.copy.as_deref();
    let (access, original) = match copy {
        None => (access()?, None),
        Some(name) => (access_to(name)?, access().ok()),
    };
    let request = Request {
        point: Named::new("latest", Some(owner)),
        rules: &orders.rules,
        scratch: Path::new(Plan::SCRATCH),
        stage: Some(&stage),
        copy,
        original: original.as_ref(),
    };
    let report = drill::drill(&access, &request, control);
    // The Job's pod stays for a while, and with it its scratch space.
    if let Err(error) = drill::clear(&request.scratch.join("volumes")) {
        tracing::warn!("{error}");
    }
    // The game's pod is gone, and whoever can read this log could read that one's.
    let failed = report.iter().filter(|report| report.outcome().is_err());
    for line in failed.flat_map(|report| &report.output) {
        tracing::info!("the game: {}", printable(line));
    }
    report
}
