//! `savepoint init`

use savepoint_engine::Control;
use savepoint_repository::Repository;
use serde_json::json;

use crate::output::Output;
use savepoint_engine::error::Result;
use savepoint_engine::lasting;
use savepoint_host::HostTarget;
use savepoint_host::Settings;

pub fn run(settings: &Settings, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let repository = Repository::init(&control.govern(&loaded.access(true)?))?;
    lasting::warn(&repository, &loaded.target);
    let id = repository.id();
    let lines = [
        format!("Created repository {id}."),
        "Keep a copy of its password elsewhere: without it, nothing can be restored.".into(),
    ];
    Ok(Output::new(lines, json!({"id": id})))
}
