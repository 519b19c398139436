//! `savepoint health`

use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_host::tasks::health::{Report, health};
use savepoint_host::{HostTarget, Settings};
use savepoint_overview::fleet::words;
use serde_json::json;

use super::status::last_proven;
use crate::output::Output;
use crate::when::local;

pub fn run(settings: &Settings, control: &Control) -> Result<Output> {
    let Report {
        record,
        copies,
        illness,
    } = health(&HostTarget::load(settings)?, control)?;
    let last = record.standing.last_point.as_ref();
    let last = last.map_or("The first backup is not due yet.".to_owned(), |point| {
        format!("The last good point is from {}.", local(point.time))
    });
    let lags = copies.iter();
    let lags = lags.map(|copy| format!("Copy {}: {}.", copy.name, words::lag(copy)));
    let proven = record.standing.last_proven.iter().map(last_proven);
    let mut json = json!(record);
    json["copies"] = json!(copies);
    let lines = [last].into_iter().chain(proven).chain(lags);
    let lines = Vec::from_iter(lines.filter(|_| illness.is_none()));
    Ok(Output::new(lines, json).with_error(illness.map(Error::failed)))
}
