//! `savepoint init`

use savepoint_engine::error::Result;
use savepoint_engine::{Control, access};
use savepoint_host::{HostTarget, Settings};
use serde_json::json;

use crate::output::Output;

pub fn run(settings: &Settings, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let id = access::init(&loaded.access(true)?, &loaded.target, control)?;
    let lines = [
        format!("Created repository {id}."),
        "Keep a copy of its password elsewhere: without it, nothing can be restored.".into(),
    ];
    Ok(Output::new(lines, json!({"id": id})))
}
