//! `savepoint init`

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_host::{HostTarget, Settings, tasks};
use serde_json::json;

use crate::output::Output;

pub fn run(settings: &Settings, control: &Control) -> Result<Output> {
    let id = tasks::upkeep::init(&HostTarget::load(settings)?, control)?;
    let lines = [
        format!("Created repository {id}."),
        "Keep a copy of its password elsewhere: without it, nothing can be restored.".into(),
    ];
    Ok(Output::new(lines, json!({"id": id})))
}
