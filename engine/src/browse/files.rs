//! The files in a point.

use std::path::{Path, PathBuf};

use savepoint_repository::Session;

use crate::disk::Stat;
use crate::error::{Error, Result};
use crate::points::Named;

/// Every entry at or below `top`, in name order. All paths begin with a volume's name.
pub fn files(session: &Session, point: Named, top: Option<&Path>) -> Result<Vec<(PathBuf, Stat)>> {
    let volumes = point.resolve(session)?.load(session)?;
    let top = top.map(|path| path.strip_prefix("/").unwrap_or(path));
    let mut found = Vec::new();
    for (name, root) in &volumes {
        root.walk(&mut name.into(), &mut |path, entry| {
            // The root of another tool's snapshot has no name, and is not listed.
            if top.is_none_or(|top| path.starts_with(top)) && !path.as_os_str().is_empty() {
                found.push((path.to_owned(), entry.stat));
            }
        });
    }
    match top.filter(|_| found.is_empty()) {
        Some(top) => Err(Error::refusal(
            "no-match",
            format!("the point has no {}", top.display()),
            "start with a volume's name",
        )),
        None => Ok(found),
    }
}
