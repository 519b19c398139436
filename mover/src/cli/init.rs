//! `savepoint init`

use savepoint_repository::Repository;
use serde_json::json;

use super::setup::Setup;
use super::{Global, Output};
use crate::error::Result;
use crate::lasting;

pub fn run(global: &Global) -> Result<Output> {
    let setup = Setup::load(global)?;
    let repository = Repository::init(&setup.access(true)?)?;
    lasting::warn(&repository, &setup.target);
    let id = repository.id();
    let lines = [
        format!("Created repository {id}."),
        "Keep a copy of its password elsewhere: without it, nothing can be restored.".into(),
    ];
    Ok(Output::new(lines, json!({"id": id})))
}
