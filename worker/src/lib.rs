//! The mover in a Job: `savepoint worker LEASE`. The lease holds its orders.
//! It is internal to Savepoint: its interface may change in any release.
//!
//! An operation, under its lease:
//!
//! - `link` reaches the lease, the operation and the pods. `server` implements the engine's `Server` with it.
//! - `site` runs hooks in the server's pod. `freezer` signals the game, and `terminal` types to it.
//! - `work` makes the same calls into the engine as a host, with a `request` on a `subject`. `status` and
//!   `reasons` turn the reports into the operation's status.
//! - `csi` adds the strategies that use snapshots. `stop_first` is for claims that only one pod can mount.
//! - `players` says whether a Backup goes ahead. `around` runs the hooks `before` and `after`.
//!
//! Without a lease:
//!
//! - `chores` accepts points, updates the `copies`, and runs forget, prune, verify and the `drill`.
//! - `checkup` tries a new target. It and `chores` report in the target, through `resource`.
//! - `reader` answers the command line, with a `transcript` of what was logged for it.
//!
//! `api` calls the API server, and `announce` tells the webhook.

#![warn(missing_docs)]

mod announce;
mod api;
mod around;
pub mod checkup;
pub mod chores;
mod copies;
mod csi;
pub mod drill;
mod freezer;
mod link;
mod players;
pub mod reader;
mod reasons;
mod request;
mod resource;
mod server;
mod site;
mod status;
mod stop_first;
mod subject;
mod terminal;
mod transcript;
mod work;

use std::sync::mpsc;
use std::time::Duration;

use savepoint_cluster::{OperationStatus, Outcome};
use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_manifest::Target;
use savepoint_repository::Access;

use link::Link;
pub use reasons::code_of;
use server::PodServer;

const REPORT_PROGRESS_EVERY: Duration = Duration::from_secs(5);
/// Short enough for the operator to end the work within a minute, if something waits for it.
const STALLED_AFTER: Duration = Duration::from_secs(30);

/// Reports by writing the operation's status. Its log and exit code are only for people.
pub fn run(
    lease: &str,
    access: impl Fn(&Target) -> Result<Access> + Send + Sync + 'static,
    control: &Control,
) -> Result<()> {
    let link = Link::start(lease, Box::new(access), control)?;
    let server = PodServer::new(&link);
    let (done, is_done) = mpsc::channel::<()>();
    let outcome = std::thread::scope(|scope| {
        let link = &link;
        scope.spawn(move || {
            while is_done.recv_timeout(REPORT_PROGRESS_EVERY)
                == Err(mpsc::RecvTimeoutError::Timeout)
            {
                let _ = link.report(&OperationStatus {
                    progress: control.progress().now().map(|now| now.to_string()),
                    stalled: Some(link.stalled_for() > STALLED_AFTER),
                    ..OperationStatus::default()
                });
            }
        });
        let outcome = if link.holder.attempt == 0 {
            work::first(link, &server)
        } else {
            work::recover(link, &server)
        };
        drop(done);
        outcome
    });
    if let Err(error) = &outcome {
        // What the first worker achieved is not undone by a recovery that fails.
        if link.holder.attempt == 0 || link.holder.swapping {
            link.report_failure(failure(error))?;
        } else {
            link.report(&OperationStatus {
                progress: Some(failure(error).message),
                ..OperationStatus::default()
            })?;
        }
    }
    if let Err(error) = announce::backup(&link, &outcome) {
        tracing::warn!("the outcome is not announced: {error}");
    }
    outcome
}

fn failure(error: &Error) -> Outcome {
    Outcome::failed(reasons::reason_of(error.code), error.with_causes())
}
