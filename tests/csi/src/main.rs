//! A stand-in for a CSI driver and the snapshot controller: `test-csi POOL DRIVER...`, run as root
//! beside the kubelet. It knows nothing of Savepoint.
//!
//! A volume's handle is the path of a folder, or of a file that holds a file system. Snapshots and
//! clones are copies of that in `POOL/NAMESPACE`. Unlike a real snapshot, a copy is not atomic while
//! something writes.
//!
//! - `node`, over `grpc`: the plugin through which the kubelet mounts volumes.
//! - `snapshots`, `groups`: the controller of external-snapshotter 8.6, with its order of writes, its
//!   finalizers and what it leaks. `sidecar`: the driver's side of their contents.
//! - `volumes`: the provisioner, for claims with a snapshot as their source.
//! - `quirks`: how a test delays a step, or makes it fail.
//! - `world`: the API server and the pool.

mod groups;
mod grpc;
mod node;
mod quirks;
mod sidecar;
mod snapshots;
mod volumes;
mod world;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use kube::api::DynamicObject;
use kube::runtime::controller::{Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::{Api, ResourceExt};

use world::{Kind, World};

const AGAIN_AFTER: Duration = Duration::from_millis(250);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let pool = arguments.next().context("usage: test-csi POOL DRIVER...")?;
    let world = Arc::new(World {
        client: kube::Client::try_default().await?,
        pool: pool.into(),
        drivers: arguments.collect(),
    });
    for driver in &world.drivers {
        node::register(driver)?;
    }
    let kinds = [
        Kind::Snapshot,
        Kind::Content,
        Kind::Group,
        Kind::GroupContent,
        Kind::Claim,
        Kind::Volume,
    ];
    futures::future::join_all(kinds.map(|kind| control(kind, Arc::clone(&world)))).await;
    Ok(())
}

async fn control(kind: Kind, world: Arc<World>) {
    let run = move |object: Arc<DynamicObject>, world: Arc<World>| async move {
        let is_done = reconcile(&world, kind, &object).await;
        let is_done = is_done.inspect_err(|error| eprintln!("{}: {error:#}", object.name_any()));
        Ok::<_, std::convert::Infallible>(match is_done {
            Ok(true) => Action::await_change(),
            _ => Action::requeue(AGAIN_AFTER),
        })
    };
    let all = |kind: Kind| Api::all_with(world.client.clone(), &kind.resource());
    let mut controller = Controller::new_with(all(kind), Default::default(), kind.resource());
    let contents = match kind {
        Kind::Snapshot => Some(Kind::Content),
        Kind::Group => Some(Kind::GroupContent),
        _ => None,
    };
    if let Some(contents) = contents {
        let owner = move |content| {
            Some(ObjectRef::from_obj_with(
                &sidecar::owner(&content),
                kind.resource(),
            ))
        };
        controller = controller.watches_with(
            all(contents),
            contents.resource(),
            Default::default(),
            owner,
        );
    }
    controller
        .run(run, |_, _, _| Action::await_change(), world)
        .for_each(async |_| {})
        .await;
}

/// Returns whether there is nothing more to do until the object changes.
async fn reconcile(world: &World, kind: Kind, cached: &DynamicObject) -> Result<bool> {
    match kind {
        Kind::Claim => return volumes::provision(world, cached).await,
        Kind::Volume => return volumes::reclaim(world, cached).await,
        _ => {}
    }
    // The cache may not show our last write yet, and a cut must not be dated twice.
    let Some(object) = world.api(kind, cached).get_opt(&cached.name_any()).await? else {
        return Ok(true);
    };
    match kind {
        Kind::Snapshot => snapshots::reconcile(world, &object).await,
        Kind::Group => groups::reconcile(world, &object).await,
        _ => sidecar::reconcile(world, kind, &object).await,
    }
}
