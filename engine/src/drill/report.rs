//! What a drill has found, and the mark that keeps it.

use savepoint_manifest::{DrillResult, Drilled};
use savepoint_repository::{Id, Session};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::points::{self, History, Owner, Standing};
use crate::upkeep::{self, Worlds};

/// It is `drill --json`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The point's id.
    pub id: Id,
    /// The verdict. There is none if the drill's own means have failed.
    pub drill: Option<Drilled>,
    /// How long the restore took.
    pub restore_ms: u64,
    /// How long the game took, if it was started.
    pub boot_ms: Option<u64>,
    /// What parsing the files found, if they could be restored.
    pub worlds: Option<Worlds>,
    /// Why it failed, or why it went no further.
    pub reason: Option<String>,
    /// The game's last lines. They may hold its passwords, so they are for no log or status.
    #[serde(skip)]
    pub output: Vec<String>,
    /// Where the server stands afterwards, if one was named.
    #[serde(skip)]
    pub standing: Option<Standing>,
}

impl Report {
    /// A summary if the point has passed, or else an error that says whose fault it is.
    pub fn outcome(&self) -> Result<String> {
        let id = format!("{:.12}", self.id);
        let why = self.reason.as_deref().unwrap_or_default();
        match &self.drill {
            Some(passed) if passed.result.depth().is_some() => {
                Ok(format!("point {id} is proven: {}", passed.describe()))
            }
            Some(Drilled {
                result: DrillResult::Damaged,
                copy: Some(copy),
                ..
            }) => Err(Error::failed(format!(
                "point {id} failed its drill, and is suspect in the copy {copy}: {why}"
            ))),
            Some(_) => Err(Error::failed(format!(
                "point {id} failed its drill, and is suspect: {why}"
            ))),
            None => Err(Error::failed(format!(
                "the drill could not judge point {id}, which stays as it was: {why}"
            ))),
        }
    }
}

/// Marks the point `id`, and returns where its server stands then.
pub fn keep(
    session: &Session,
    id: Id,
    drilled: &Drilled,
    owner: Option<&Owner>,
) -> Result<Option<Standing>> {
    let point = points::find(session, id.to_string(), None)?;
    upkeep::add_tags(session, &point, [points::next_drill_tag(&point, drilled)])?;
    let history = owner.map(|owner| History::afresh(session, owner));
    Ok(history.transpose()?.map(|history| history.standing()))
}
