//! What needs the repository opened: a point's files, its downloads, and the chunks that changed.
//!
//! - `comparison`: which two states are compared. `folder`: one folder's entries and their changes.
//! - `download`: a file or an archive, streamed. `pipe`: from the thread that reads to the client.

mod comparison;
mod download;
mod folder;
mod pipe;

use std::path::PathBuf;
use std::time::Duration;

use savepoint_engine::error::Result;
use savepoint_engine::points::Named;
use savepoint_engine::{Control, browse};
use savepoint_host::{HostTarget, Settings};
use savepoint_monitor::http::Response;
use savepoint_repository::Session;
use serde_json::json;

pub use comparison::{Comparison, NOW};
pub use download::download;
pub use folder::{Entry, Folder};

use crate::routes::{html, json};
use crate::views;
use crate::visit::Visit;

/// Somebody is waiting for the answer, so a lock that a prune holds is an error after this long.
const LOCK_WAIT: Duration = Duration::from_secs(5);

pub async fn files(visit: Visit) -> Response {
    let Some(((server, point), settings)) = visit.point().zip(settings(&visit)) else {
        return html(&visit, None);
    };
    let comparison = Comparison::chosen(server, point, visit.query.text("against"));
    let path = PathBuf::from_iter(visit.query.path("path").into_iter().flatten());
    let (id, compared, top) = (point.id.clone(), comparison.clone(), path.clone());
    let folder = visit.site.crew.read(move |control| {
        let (loaded, session) = open(&settings, control)?;
        let files = browse::files(&session, Named::new(&id, None), None)?;
        let changes = compared.as_ref().map(|compared| {
            let (old, new) = compared.sides(&loaded.target);
            browse::changes(&session, old, new, control)
        });
        let changes = changes.transpose()?.unwrap_or_default();
        Ok(Folder::at(&top, &files, &changes))
    });
    let folder = folder.await;
    let view = views::files::View {
        visit: &visit,
        server,
        point,
        comparison: comparison.as_ref(),
        path: &path,
    };
    html(&visit, Some(view.page(&folder)))
}

pub async fn chunks(visit: Visit) -> Response {
    let against = visit.query.text("against");
    let found = visit.point();
    let compared = found.and_then(|(server, point)| Comparison::chosen(server, point, against));
    let Some((compared, settings)) = compared.zip(settings(&visit)) else {
        return json(&visit, None);
    };
    let found = visit.site.crew.read(move |control| {
        let (loaded, session) = open(&settings, control)?;
        let (old, new) = compared.sides(&loaded.target);
        browse::chunks(&session, &loaded.target, old, new, control)
    });
    let document = match found.await {
        Ok(dimensions) => json!({"dimensions": dimensions}),
        Err(error) => {
            let cause = error.problems.first().map(ToString::to_string);
            let message = cause.unwrap_or(error.to_string());
            json!({"error": {"code": error.code.contract().1, "message": message}})
        }
    };
    json(&visit, Some(document))
}

fn settings(visit: &Visit) -> Option<Settings> {
    visit.server()?.place.settings().map(impatient)
}

pub fn impatient(settings: &Settings) -> Settings {
    Settings {
        lock_wait: settings.lock_wait.or(Some(LOCK_WAIT)),
        ..settings.clone()
    }
}

fn open(settings: &Settings, control: &Control) -> Result<(HostTarget, Session)> {
    let loaded = HostTarget::load(settings)?;
    let session = loaded.session(control)?;
    Ok((loaded, session))
}
