//! Makes a folder of targets the one that commands use when they are told none.

use std::path::Path;

use savepoint_engine::error::{Context, Error, Result};

use crate::search::default_folder;
use crate::setup::look;

/// Fails, with the reason, if commands will have to be told the folder.
pub fn link_default_folder(folder: &Path) -> Result<()> {
    let default = default_folder().ok_or_else(|| Error::failed("there is no home folder"))?;
    if look::place(&default).path == folder {
        return Ok(());
    }
    if default.symlink_metadata().is_ok() {
        let message = format!("{} is another folder of targets", default.display());
        return Err(Error::failed(message));
    }
    let made = default.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.and_then(|()| std::os::unix::fs::symlink(folder, &default))
        .context(|| format!("cannot make the link {}", default.display()))
}
