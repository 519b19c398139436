//! What changes a server or its points: a preview, a confirmation, then a job that is followed.
//!
//! - `order`: what a form asks for. `plan`: what it would do.
//! - `desk`: turns a confirmed plan into one `job`, once. `log`: keeps the jobs on disk.
//! - `host` calls what the command line calls. `cluster` creates resources, and follows them.

mod cluster;
mod desk;
mod host;
mod job;
mod log;
mod order;
mod plan;

use std::sync::Arc;

use maud::Markup;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_monitor::http::Response;
use savepoint_overview::fleet::Place;

pub use desk::Desk;
pub use job::{Job, State};
pub use order::Order;
pub use plan::Plan;

use crate::query::Query;
use crate::views::{dialog, progress};
use crate::visit::Visit;

/// Shows what the form's order would do, and gives a ticket if nothing is in its way.
pub async fn preview(mut visit: Visit, form: String) -> Response {
    visit.query = Query::parse(&form);
    answer(planned(&visit).await)
}

async fn planned(visit: &Visit) -> Result<Markup> {
    let unknown = || refusal("this server is gone, or cannot be read now; reload the page");
    let (desk, server) = (desk(visit)?, visit.server().ok_or_else(unknown)?);
    let order = Order::read(&visit.query, server, &visit.jobs(Some(server), usize::MAX))?;
    let plan = match (&order, server.place.clone()) {
        (Order::Restore(restoring), Place::Host(settings)) => {
            let restoring = restoring.clone();
            let dry_run = move |control: &_| Ok(host::preview(&settings, &restoring, control));
            visit.site.crew.read(dry_run).await?
        }
        _ => Plan::without_dry_run(&order, server),
    };
    let ticket = (plan.can_go_ahead()).then(|| desk.issue(Arc::clone(server), &order, &plan));
    Ok(dialog::preview(
        visit,
        server,
        &order,
        &plan,
        ticket.as_deref(),
    ))
}

/// Starts the job of a ticket, unless it has been started.
pub async fn confirm(visit: Visit, form: String) -> Response {
    let form = Query::parse(&form);
    let job = desk(&visit).and_then(|desk| desk.redeem(&form));
    answer(job.map(|job| progress::job(&job)))
}

pub async fn cancel(visit: Visit, form: String) -> Response {
    let form = Query::parse(&form);
    let job = desk(&visit).and_then(|desk| desk.call_off(form.text("job").unwrap_or_default()));
    answer(job.map(|job| progress::job(&job)))
}

pub async fn follow(visit: Visit) -> Response {
    let job = desk(&visit).and_then(|desk| desk.job(visit.query.text("job").unwrap_or_default()));
    answer(job.map(|job| progress::job(&job)))
}

fn desk(visit: &Visit) -> Result<&Desk> {
    let desk = visit.site.desk.as_ref();
    desk.ok_or_else(|| refusal("this page is read-only; start it with --allow-actions"))
}

fn refusal(message: impl Into<String>) -> Error {
    Error::usage(message)
}

fn answer(content: Result<Markup>) -> Response {
    let (status, content) = match content {
        Ok(content) => (200, content),
        Err(error) if error.code == Code::Usage => (400, dialog::failure(&error)),
        Err(error) if error.code == Code::Busy => (409, dialog::failure(&error)),
        Err(error) => (500, dialog::failure(&error)),
    };
    Response::html(status, content.into_string())
}
