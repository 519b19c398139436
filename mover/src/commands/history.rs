//! `savepoint history`

use std::path::PathBuf;

use savepoint_engine::Control;
use savepoint_engine::browse::{ChangedFiles, Revision};
use savepoint_engine::error::Result;
use savepoint_engine::tree::Difference;
use savepoint_host::tasks::browse::history;
use savepoint_host::{HostTarget, Settings};
use savepoint_manifest::{Suspicion, human_bytes};
use savepoint_repository::NodeKind;
use serde_json::{Value, json};

use super::browse::kind_name;
use super::list::times;
use crate::output::{Output, table};
use crate::when::Between;

/// List the backups in which a file or folder changed, oldest first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml history world/server.properties
  savepoint -f survival.yaml history world/playerdata --since yesterday")]
pub struct Args {
    /// The file or folder, which begins with its volume's name
    #[arg(value_name = "VOLUME/PATH")]
    path: PathBuf,
    #[command(flatten)]
    between: Between,
}

pub fn run(settings: &Settings, args: &Args, control: &Control) -> Result<Output> {
    let period = args.between.period()?;
    let revisions = history(&HostTarget::load(settings)?, &args.path, period, control)?;
    let heading = ["POINT", "TIME", "CHANGE", "CONTENT", "NOTE"].map(String::from);
    let times = times(revisions.iter().map(|revision| &revision.point));
    let rows = [heading]
        .into_iter()
        .chain(revisions.iter().zip(times).map(row));
    let lines = match revisions[..] {
        [] => vec!["No backup in that period shows a change.".to_owned()],
        _ => table(&Vec::from_iter(rows)),
    };
    Ok(Output::new(lines, revisions.iter().map(entry).collect()))
}

fn row((revision, time): (&Revision, String)) -> [String; 5] {
    let change = match revision.change {
        Difference::Added => "added",
        Difference::Removed => "removed",
        Difference::Modified | Difference::Metadata => "modified",
    };
    let ChangedFiles {
        added,
        modified,
        removed,
        ..
    } = revision.files;
    let content = match (revision.kind, revision.size) {
        (_, Some(size)) => human_bytes(size),
        (NodeKind::Dir, _) => {
            format!("files: {added} added, {modified} modified, {removed} removed")
        }
        (NodeKind::File, _) => "-".into(),
        (kind, _) => kind_name(kind).into(),
    };
    let note = match &revision.point.suspect[..] {
        [] => String::new(),
        reasons => format!("SUSPECT: {}", Suspicion::join(reasons)),
    };
    [revision.point.label(), time, change.into(), content, note]
}

fn entry(revision: &Revision) -> Value {
    let Revision { point, files, .. } = revision;
    let first = files.first.iter();
    let first =
        first.map(|(path, change)| json!({"path": path.to_string_lossy(), "change": change}));
    json!({
        "id": point.id(), "snapshot": point.snapshot_id, "time": point.snapshot.time,
        "suspect": Some(&point.suspect).filter(|reasons| !reasons.is_empty()),
        "change": revision.change, "type": kind_name(revision.kind), "size": revision.size,
        "files": {
            "added": files.added, "modified": files.modified, "removed": files.removed,
            "first": Value::from_iter(first),
        },
    })
}
