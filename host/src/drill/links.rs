//! Keeps a hook from following the restored symlinks to live files.

use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::Path;
use std::{fs, io};

use savepoint_engine::error::{Context, Result};

use super::stand_ins::StandIns;
use crate::files::{real, without_dots};

/// Afterwards, each link in a stand-in leads into a stand-in. One that led out of the volumes is
/// gone, as it would be on a new machine, and so are devices.
pub fn turn_inward(stand_ins: &StandIns) -> Result<()> {
    let mut folders = stand_ins.pairs.clone();
    while let Some((live, folder)) = folders.pop() {
        let mut visit = || -> io::Result<()> {
            for entry in fs::read_dir(&folder)?.collect::<io::Result<Vec<_>>>()? {
                let (kind, path) = (entry.file_type()?, entry.path());
                if kind.is_dir() {
                    folders.push((live.join(entry.file_name()), path));
                } else if kind.is_symlink() {
                    turn(&path, &live, stand_ins)?;
                } else if kind.is_block_device() || kind.is_char_device() {
                    fs::remove_file(path)?;
                }
            }
            Ok(())
        };
        visit().context(|| format!("cannot make the links in {} safe", folder.display()))?;
    }
    Ok(())
}

/// `live` is the folder that the link has on the server.
fn turn(link: &Path, live: &Path, stand_ins: &StandIns) -> io::Result<()> {
    let meant = without_dots(&live.join(fs::read_link(link)?));
    fs::remove_file(link)?;
    match stand_ins.of(&meant).or_else(|| stand_ins.of(&real(&meant))) {
        Some(inside) => symlink(inside, link),
        None => {
            tracing::warn!("the game gets no link to {meant:?}, which is in no volume");
            Ok(())
        }
    }
}
