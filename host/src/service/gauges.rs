//! The metrics of all servers. They are read at each request, so a backup by hand shows at once.

use std::net::TcpListener;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_engine::points::Standing;
use savepoint_monitor::{Health, http, routes};

use super::attend::Mistakes;
use super::upkeep::Commons;
use crate::errands::Errands;
use crate::health::OnHost;
use crate::search::Found;

/// Well within the ten seconds that Prometheus gives a scrape.
const PATIENCE: Duration = Duration::from_secs(4);

pub fn serve(listener: TcpListener, commons: &Arc<Commons>, mistakes: Mistakes) {
    let (commons, errands) = (Arc::clone(commons), Mutex::new(Errands::default()));
    let read = move || {
        let all = commons.roster.found()?;
        let errand = |found: &Found| {
            let (found, control) = (found.clone(), commons.queue.control.clone());
            (found.source.clone(), move || {
                health(&found, mistakes, &control)
            })
        };
        let mut errands = errands.lock().unwrap_or_else(PoisonError::into_inner);
        let answers = errands.run(all.iter().map(errand), PATIENCE);
        let each = all.iter().zip(answers);
        each.map(|(found, answer)| answer.unwrap_or_else(|error| Some(found.unusable(&error))))
            .collect()
    };
    http::serve(listener, move |request| routes(request.path, &read));
}

/// A service of one server is not ready until that has started. One of many waits for none.
fn health(found: &Found, mistakes: Mistakes, control: &Control) -> Result<Option<Health>> {
    let on_host = OnHost::new(found.usable()?, control)?;
    let unstarted =
        || (mistakes == Mistakes::AreReported).then(|| on_host.health(Standing::default()));
    Ok(on_host.as_recorded().or_else(unstarted))
}
