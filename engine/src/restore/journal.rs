//! The journal that makes a swap over several volumes all or nothing.
//!
//! Each volume has its own, and its file name is the milestone that it has reached. All volumes reach
//! one before any goes on to the next, so the furthest that is found tells what a crash interrupted.

use std::ffi::OsStr;
use std::io::{BufReader, BufWriter, Read};

use savepoint_repository::Time;
use serde::{Deserialize, Serialize};

use super::edits::Edit;
use super::late_writes::Expected;
use super::probe::check_owner;
use super::request::Request;
use super::rewrite::Reach;
use super::workspace::Workspace;
use crate::control::Control;
use crate::disk::{self, Dir, Stat};
use crate::error::{Context, Error, Result};

pub const VERSION: u32 = 1;
/// Room for some ten million edits.
const LARGEST: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Milestone {
    /// No live file has been touched.
    Prepared,
    /// Live files may have been swapped. The only way is forward.
    Committed,
    /// Every volume is swapped and synced.
    Done,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    pub version: u32,
    pub operation: String,
    /// All that are swapped together.
    pub volumes: Vec<String>,
    /// The one that this journal is for.
    pub volume: String,
    /// To be run again if the edits no longer fit the volumes.
    pub request: Request,
    pub safety_point: Option<String>,
    #[serde(rename = "steps")]
    pub edits: Vec<Edit>,
    /// Absent in older journals, and where there is no repository to run the request again with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<Expected>,
    #[serde(default)]
    pub reach: Reach,
}

impl Milestone {
    pub fn file(self) -> &'static OsStr {
        OsStr::new(match self {
            Self::Prepared => "journal.prepared",
            Self::Committed => "journal",
            Self::Done => "journal.done",
        })
    }

    /// How far the journal is in a workspace's folder, if it has one.
    pub fn found_in(dir: &Dir) -> std::io::Result<Option<Self>> {
        for milestone in [Self::Prepared, Self::Committed, Self::Done] {
            if dir.stat(milestone.file())?.is_some() {
                return Ok(Some(milestone));
            }
        }
        Ok(None)
    }

    /// When the journal that is at this milestone was written, by the clock of its file system.
    pub fn written_at(self, workspace: &Workspace) -> Result<Time> {
        let stat = workspace.dir.open_file(self.file()).and_then(Stat::of);
        let unreadable = || format!("cannot read the journal in {}", workspace.path().display());
        Ok(stat.context(unreadable)?.mtime)
    }
}

impl Journal {
    pub fn prepare(&self, workspace: &Workspace, control: &Control) -> Result<()> {
        control.step("journal.prepare")?;
        let draft = OsStr::new("journal.new");
        let write = || -> std::io::Result<()> {
            let mut writer = BufWriter::new(workspace.dir.create_file(draft)?);
            serde_json::to_writer(&mut writer, self)?;
            disk::sync(writer.into_inner()?)?;
            workspace
                .dir
                .rename(draft, &workspace.dir, Milestone::Prepared.file())?;
            workspace.dir.sync()
        };
        write().context(|| unwritable(workspace))
    }

    pub fn read(workspace: &Workspace, milestone: Milestone) -> Result<Self> {
        let path = workspace.path().join(milestone.file());
        let unreadable = || format!("cannot read the journal {}", path.display());
        let file = workspace
            .dir
            .open_file(milestone.file())
            .context(unreadable)?;
        let (root, folder) = (&workspace.root, Stat::of(&workspace.dir));
        check_owner(root, &folder.context(unreadable)?, &workspace.path())?;
        check_owner(root, &Stat::of(&file).context(unreadable)?, &path)?;
        let journal: Self =
            serde_json::from_reader(BufReader::new(file.take(LARGEST))).context(unreadable)?;
        if journal.version != VERSION {
            return Err(Error::failed(format!(
                "{} was written by a newer Savepoint; recover with that one",
                path.display()
            )));
        }
        Ok(journal)
    }
}

/// Moves each journal that is not there yet to `milestone`, or drops them all if that is `None`.
pub fn advance(
    workspaces: &[Workspace],
    milestone: Option<Milestone>,
    control: &Control,
) -> Result<()> {
    for workspace in workspaces {
        let dir = &workspace.dir;
        let Some(now) = Milestone::found_in(dir).context(|| unwritable(workspace))? else {
            continue;
        };
        control.step("journal.advance")?;
        let outcome = match milestone {
            Some(next) if now < next => dir.rename(now.file(), dir, next.file()),
            Some(_) => Ok(()),
            None => dir.remove_all(now.file()),
        };
        outcome
            .and_then(|()| dir.sync())
            .context(|| unwritable(workspace))?;
    }
    Ok(())
}

fn unwritable(workspace: &Workspace) -> String {
    format!("cannot write the journal in {}", workspace.path().display())
}
