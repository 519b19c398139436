//! `savepoint ls` and `savepoint diff`

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use savepoint_manifest::{Problem, Volume, printable};
use savepoint_repository::{NodeKind, Session};
use serde_json::json;

use crate::output::Output;
use crate::output::table;
use savepoint_engine::Control;
use savepoint_engine::capture::{Engine, Pass, Source, root_of};
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::points::{self, Point};
use savepoint_engine::tree::{Difference, Entry, diff as compare};
use savepoint_host::HostTarget;
use savepoint_host::Settings;

/// List the files in a point
#[derive(clap::Args)]
#[command(after_help = "Example:\n  savepoint -f survival.yaml ls latest world/playerdata")]
pub struct Ls {
    point: String,
    /// List only this, with all below it
    #[arg(value_name = "VOLUME[/PATH]")]
    path: Option<PathBuf>,
}

/// Show what changed from one point to another, or to the live volumes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -r /backups diff 3fa9 8c1d
  savepoint -f survival.yaml diff latest   # what a restore would undo

Lines start with + (added), - (removed), M (modified) or U (metadata only).")]
pub struct Diff {
    #[arg(value_name = "POINT")]
    old: String,
    /// [default: the live volumes]
    #[arg(value_name = "POINT")]
    new: Option<String>,
}

pub fn ls(settings: &Settings, args: &Ls, as_json: bool, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let session = loaded.session(control)?;
    let volumes =
        points::resolve(&session, &args.point, loaded.server().as_ref())?.load(&session)?;
    let top = args
        .path
        .as_deref()
        .map_or(Path::new(""), |path| path.strip_prefix("/").unwrap_or(path));
    let (mut rows, mut entries) = (Vec::new(), Vec::new());
    for (name, root) in &volumes {
        root.walk(&mut name.into(), &mut |path, Entry { stat, .. }| {
            if path.starts_with(top) && !path.as_os_str().is_empty() {
                let (path, kind) = (path.to_string_lossy().into_owned(), kind_name(stat.kind));
                let mtime = Timestamp::from_second(stat.mtime.secs)
                    .map(|time| time.to_string())
                    .unwrap_or_default();
                match as_json {
                    true => entries.push(json!({
                        "path": path, "type": kind, "size": stat.size, "mode": stat.mode,
                        "uid": stat.uid, "gid": stat.gid, "mtime": mtime,
                    })),
                    false => rows.push([
                        kind.to_owned(),
                        format!("{:04o}", stat.mode),
                        format!("{}:{}", stat.uid, stat.gid),
                        stat.size.to_string(),
                        mtime,
                        path,
                    ]),
                }
            }
        });
    }
    if rows.is_empty() && entries.is_empty() && args.path.is_some() {
        return Err(Error::refused(vec![Problem::error(
            "no-match",
            format!("the point has no {}", top.display()),
            "start with a volume's name",
        )]));
    }
    Ok(Output::new(table(&rows), entries.into()))
}

pub fn diff(settings: &Settings, args: &Diff, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let session = loaded.session(control)?;
    let point = points::resolve(&session, &args.old, loaded.server().as_ref())?;
    let old = point.load(&session)?;
    let new = match &args.new {
        Some(wanted) => {
            points::resolve(&session, wanted, loaded.server().as_ref())?.load(&session)?
        }
        None => live(&loaded, &session, &point, control)?,
    };
    let mut changes = Vec::new();
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        compare(
            name.as_ref(),
            old.get(name),
            new.get(name),
            &mut |path, difference| changes.push((path, difference)),
        );
    }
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

/// As much of the volumes as the point covers. It takes no lock, and stores nothing.
fn live(
    loaded: &HostTarget,
    session: &Session,
    point: &Point,
    control: &Control,
) -> Result<BTreeMap<String, Entry>> {
    let manifest = point.pinned().filter(|_| !loaded.target.volumes.is_empty());
    let manifest = manifest.ok_or_else(|| Error::new(Code::Usage, "comparing with the live volumes needs a target file and a pinned point; or name a second point"))?;
    let mut sources = Vec::new();
    for record in manifest.volumes.iter().filter(|record| record.included) {
        let Some(volume) = loaded.target.volume(&record.name) else {
            continue;
        };
        if let Some(root) = root_of(volume)? {
            let mut source = Source::open(
                Volume {
                    coverage: record.coverage.clone(),
                    ..volume.clone()
                },
                root,
            )?;
            source.takes_mounted_files = true;
            source.refresh(false, control)?;
            sources.push(source);
        }
    }
    Engine::HashOnly(session).store_all("comparing", &mut sources, Pass::under(control))?;
    Ok(sources
        .into_iter()
        .map(|source| (source.volume.name, source.tree))
        .collect())
}

fn kind_name(kind: NodeKind) -> &'static str {
    match kind {
        NodeKind::File => "file",
        NodeKind::Dir => "dir",
        NodeKind::Symlink => "symlink",
        NodeKind::Fifo => "fifo",
        _ => "device",
    }
}
