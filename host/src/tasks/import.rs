//! Makes a point from an archive.

use std::fs::File;

use savepoint_engine::Control;
use savepoint_engine::archive::{self, Import};
use savepoint_engine::error::Result;
use savepoint_engine::points::Point;

use crate::target::HostTarget;

/// Imports it for this target, and records where the server stands afterwards.
pub fn import(
    loaded: &HostTarget,
    input: File,
    request: &Import,
    control: &Control,
) -> Result<Point> {
    let (session, owner) = (loaded.session(control)?, loaded.owner());
    let point = archive::import(&session, input, request, &loaded.target, &owner, control)?;
    loaded.note_standing(&session)?;
    Ok(point)
}
