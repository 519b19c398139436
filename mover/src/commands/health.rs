//! `savepoint health`

use jiff::Timestamp;
use serde_json::json;

use crate::output::Output;
use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_host::HostTarget;
use savepoint_host::Settings;
use savepoint_host::tasks::recover;

const NEVER_RUN: &str =
    "`savepoint run` has never run for this target, repository and state folder";

/// Reads only the state folder and the volumes' roots, so it is quick and needs no password.
pub fn run(settings: &Settings, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let record = loaded.logbook()?.read();
    let record = record.ok_or_else(|| Error::failed(NEVER_RUN))?;
    let is_unattended = record.only_by_hand && loaded.target.schedule.is_some();
    let owed = || {
        recover::check(&loaded, false, control)
            .err()
            .map(|error| error.to_string())
    };
    let illness = record
        .illness(loaded.target.calendar(), Timestamp::now())
        .or(is_unattended.then(|| NEVER_RUN.into()))
        .or_else(owed);
    let last = record.standing.last_point.as_ref();
    let last = last.map_or("The first backup is not due yet.".to_owned(), |point| {
        format!("The last good point is of {:.0}.", point.time)
    });
    Ok(
        Output::new(illness.is_none().then_some(last), json!(record))
            .with_error(illness.map(Error::failed)),
    )
}
