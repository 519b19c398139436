//! Looking at a target's points. Nothing here changes a repository or a volume.

use std::io::Write;
use std::path::{Path, PathBuf};

use savepoint_engine::Control;
use savepoint_engine::browse::{
    self, Against, Catalog, ChunkChanges, Revision, StoredFile, StoredManifest,
};
use savepoint_engine::disk::Stat;
use savepoint_engine::error::Result;
use savepoint_engine::points::Named;
use savepoint_engine::tree::Difference;
use savepoint_manifest::Period;

use crate::target::HostTarget;

/// The server's points or, if none is named, the repository's.
pub fn list(loaded: &HostTarget, control: &Control) -> Result<Catalog> {
    browse::list(&loaded.session(control)?, loaded.server().as_ref())
}

/// Every entry of a point at or below `top`, which begins with a volume's name.
pub fn files(
    loaded: &HostTarget,
    point: &str,
    top: Option<&Path>,
    control: &Control,
) -> Result<Vec<(PathBuf, Stat)>> {
    let (session, server) = (loaded.session(control)?, loaded.server());
    browse::files(&session, Named::new(point, server.as_ref()), top)
}

/// How the point `new`, or else the live volumes, differ from the point `old`.
pub fn changes(
    loaded: &HostTarget,
    old: &str,
    new: Option<&str>,
    control: &Control,
) -> Result<Vec<(PathBuf, Difference)>> {
    let (session, server) = (loaded.session(control)?, loaded.server());
    let new = match new {
        Some(point) => Against::Point(Named::new(point, server.as_ref())),
        None => Against::Live(&loaded.target),
    };
    browse::changes(&session, Named::new(old, server.as_ref()), new, control)
}

/// Streams one file of a point. `path` begins with a volume's name.
pub fn cat(
    loaded: &HostTarget,
    point: &str,
    path: &Path,
    out: &mut dyn Write,
    control: &Control,
) -> Result<StoredFile> {
    let (session, server) = (loaded.session(control)?, loaded.server());
    browse::cat(
        &session,
        Named::new(point, server.as_ref()),
        path,
        out,
        control,
    )
}

/// The server's backups in which a file or folder changed, oldest first.
pub fn history(
    loaded: &HostTarget,
    path: &Path,
    period: Period,
    control: &Control,
) -> Result<Vec<Revision>> {
    let (session, server) = (loaded.session(control)?, loaded.server());
    browse::history(&session, server.as_ref(), path, period, control)
}

/// Like [`changes`], but in the chunks of the game's map.
pub fn chunks(
    loaded: &HostTarget,
    old: &str,
    new: Option<&str>,
    control: &Control,
) -> Result<Vec<ChunkChanges>> {
    let (session, server) = (loaded.session(control)?, loaded.server());
    let named = |point| Named::new(point, server.as_ref());
    let new = new.map_or(Against::Live(&loaded.target), |point| {
        Against::Point(named(point))
    });
    browse::chunks(&session, &loaded.target, named(old), new, control)
}

/// A point's manifest, to be read or validated.
pub fn manifest(loaded: &HostTarget, point: &str, control: &Control) -> Result<StoredManifest> {
    let (session, server) = (loaded.session(control)?, loaded.server());
    StoredManifest::of_point(session, Named::new(point, server.as_ref()))
}
