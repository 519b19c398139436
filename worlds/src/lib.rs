//! What is known of games' save formats. Bytes go in and flaws come out; it knows nothing of
//! repositories or servers. It is internal to Savepoint: its interface may change in any release.
//!
//! Every file is untrusted. Past a limit, or when it cannot be read, it is unchecked, never broken.
//!
//! - [`check`] takes the `content` of a file and its neighbours, tells its `format`, and gives a
//!   `finding`. `work` keeps it within its [`Limits`].
//! - One module for each format: `anvil`, `nbt`, `sqlite`, `leveldb`, `zip`, `gzip` and `json`.
//! - `grain`: which files are rewritten in place.
//! - `parts`: players and areas, which can be restored by themselves.
//!
//! A new format gets its magic and names in `format`, and an arm in [`check`].

#![warn(missing_docs)]

mod anvil;
mod content;
mod finding;
mod format;
mod grain;
mod gzip;
mod json;
mod leveldb;
mod nbt;
pub mod parts;
mod sqlite;
#[cfg(test)]
mod tests;
mod work;
mod zip;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use anvil::is_region;
pub use content::{Content, Folder};
pub use finding::{Finding, Flaw};
pub use format::{Format, is_part_of_a_database, is_promising, owner_of};
pub use grain::{GRAIN, has_grain, has_the_size_of_a_database, may_have_grain};
pub use work::{Limits, Scratch};

use finding::Stop;
use work::Work;

/// Which chunks of a region to decompress. Any other file is checked whole.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// All.
    Whole,
    /// Those that this earlier version of the file does not have, byte for byte.
    ChangedSince(&'a dyn Content),
    /// Those where another version of the file has these flaws.
    At(&'a [Flaw]),
}

/// Parses the file `name`, with those beside it that [belong to it](owner_of).
pub fn check(folder: &dyn Folder, name: &str, scope: Scope, limits: &Limits) -> Finding {
    // A library that panics on a strange file must not take the backup with it.
    match catch_unwind(AssertUnwindSafe(|| parse(folder, name, scope, limits))) {
        Ok(Ok(finding)) => finding,
        Ok(Err(stop)) => stop.into(),
        Err(_) => Finding::Unchecked("its parser crashed".into()),
    }
}

fn parse(folder: &dyn Folder, name: &str, scope: Scope, limits: &Limits) -> Result<Finding, Stop> {
    let file = &*folder.open(name)?;
    let head = format::head(file)?;
    let Some(format) = Format::by_head(name, &head) else {
        let is_blank = head.iter().all(|byte| *byte == 0);
        return Ok(Finding::Unknown { is_blank });
    };
    let work = &Work::new(limits);
    match format {
        Format::Region => return anvil::check(folder, name, file, scope, work),
        Format::BedrockLevel => nbt::check_bedrock(file, work)?,
        Format::Sqlite => sqlite::check(folder, name, file, limits)?,
        Format::LevelDb => leveldb::check(folder, &head, work)?,
        Format::Zip => zip::check(file, work)?,
        Format::Gzip => gzip::check(name, file, work)?,
        Format::Json => json::check(file, &head, work)?,
    }
    Ok(Finding::Sound)
}
