//! `savepoint ls` and `savepoint diff`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_engine::disk::Stat;
use savepoint_engine::error::Result;
use savepoint_engine::tree::Difference;
use savepoint_host::tasks::browse;
use savepoint_host::{HostTarget, Settings};
use savepoint_manifest::printable;
use savepoint_repository::NodeKind;
use serde_json::{Value, json};

use crate::output::{Output, table};
use crate::when::{At, Sides, local};

/// List the files in a point
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml ls latest world/playerdata
  savepoint ls --cluster -n games survival latest")]
pub struct Ls {
    /// `latest`, `good`, or the start of an id from `list`
    #[arg(required_unless_present = "at")]
    point: Option<OsString>,
    /// List only this, with all below it
    #[arg(value_name = "VOLUME[/PATH]")]
    path: Option<PathBuf>,
    #[command(flatten)]
    at: At,
}

/// Show what changed between two points, or since a point
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -r /backups diff 3fa9 8c1d
  savepoint -f survival.yaml diff --at 'yesterday 18:00' --at '2h ago'
  savepoint -f survival.yaml diff latest   # what a restore would undo

Lines start with + (added), - (removed), M (modified) or U (metadata only).")]
pub struct Diff {
    #[command(flatten)]
    sides: Sides,
    /// Say where the map of Minecraft Java or Luanti has changed, in block coordinates
    #[arg(long)]
    chunks: bool,
}

impl Ls {
    pub fn point_and_top(&self) -> Result<(String, Option<&Path>)> {
        (self.at).point_and_path(self.point.as_deref(), self.path.as_deref())
    }
}

pub fn ls(settings: &Settings, args: &Ls, as_json: bool, control: &Control) -> Result<Output> {
    let (point, top) = args.point_and_top()?;
    files(settings, &point, top, as_json, control)
}

pub fn files(
    settings: &Settings,
    point: &str,
    top: Option<&Path>,
    as_json: bool,
    control: &Control,
) -> Result<Output> {
    let files = browse::files(&HostTarget::load(settings)?, point, top, control)?.into_iter();
    // A point can hold millions of files, so only the form that is printed is made.
    Ok(match as_json {
        true => Output::new([], files.map(|(path, stat)| entry(&path, &stat)).collect()),
        false => {
            let rows = Vec::from_iter(files.map(|(path, stat)| row(&path, &stat)));
            Output::new(table(&rows), Value::Null)
        }
    })
}

pub fn diff(settings: &Settings, args: &Diff, control: &Control) -> Result<Output> {
    let (old, new) = args.sides.old_and_new()?;
    let loaded = HostTarget::load(settings)?;
    if args.chunks {
        let maps = browse::chunks(&loaded, old, new, control)?;
        return Ok(super::chunks::report(&maps));
    }
    let changes = browse::changes(&loaded, old, new, control)?;
    let lines = changes.iter().map(|(path, difference)| {
        let mark = match difference {
            Difference::Added => '+',
            Difference::Removed => '-',
            Difference::Modified => 'M',
            Difference::Metadata => 'U',
        };
        format!("{mark} {}", printable(&path.to_string_lossy()))
    });
    let json = changes
        .iter()
        .map(|(path, difference)| json!({"path": path.to_string_lossy(), "change": difference}))
        .collect();
    Ok(Output::new(
        lines.chain(changes.is_empty().then(|| "No differences.".to_owned())),
        json,
    ))
}

fn entry(path: &Path, stat: &Stat) -> Value {
    json!({
        "path": path.to_string_lossy(), "type": kind_name(stat.kind), "size": stat.size,
        "mode": stat.mode, "uid": stat.uid, "gid": stat.gid, "mtime": mtime(stat, |time| time.to_string()),
    })
}

fn row(path: &Path, stat: &Stat) -> [String; 6] {
    [
        kind_name(stat.kind).to_owned(),
        format!("{:04o}", stat.mode),
        format!("{}:{}", stat.uid, stat.gid),
        stat.size.to_string(),
        mtime(stat, local),
        path.to_string_lossy().into_owned(),
    ]
}

fn mtime(stat: &Stat, show: fn(Timestamp) -> String) -> String {
    let time = Timestamp::from_second(stat.mtime.secs);
    time.map(show).unwrap_or_default()
}

pub(super) fn kind_name(kind: NodeKind) -> &'static str {
    match kind {
        NodeKind::File => "file",
        NodeKind::Dir => "dir",
        NodeKind::Symlink => "symlink",
        NodeKind::Fifo => "fifo",
        _ => "device",
    }
}
