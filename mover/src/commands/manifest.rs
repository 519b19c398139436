//! `savepoint manifest show` and `savepoint manifest validate`

use std::path::Path;

use jiff::tz::TimeZone;
use savepoint_engine::browse::{StoredManifest, Validation};
use savepoint_engine::error::Result;
use savepoint_engine::{Control, points};
use savepoint_host::{HostTarget, Settings, read_up_to, tasks};
use savepoint_manifest::{Accept, MAX_MANIFEST_BYTES, Target, point_id};
use serde_json::json;

use crate::output::{Output, describe};
use crate::when::At;

/// Show or check what a point holds, what it leaves out and how consistent it is
#[derive(clap::Subcommand)]
pub enum Command {
    /// Say what is in, what is out and why, how consistent it is, and what to rebuild
    #[command(after_help = "Examples:
  savepoint -f survival.yaml manifest show latest
  savepoint -f survival.yaml manifest show latest --json > manifest.json   # the stored bytes")]
    Show {
        #[command(flatten)]
        source: Source,
    },
    /// List every problem with its remedy; with -f, also those of restoring into that target
    #[command(after_help = "Examples:
  savepoint manifest validate manifest.json
  savepoint -f survival.yaml manifest validate latest")]
    Validate {
        #[command(flatten)]
        source: Source,
        /// Allow a difference: version, server or path
        #[arg(long, value_name = "WHAT", value_delimiter = ',')]
        accept: Vec<Accept>,
    },
}

#[derive(clap::Args)]
pub struct Source {
    /// A point, a file that holds a manifest, or - for standard input
    #[arg(value_name = "POINT|FILE", required_unless_present = "at")]
    source: Option<String>,
    #[command(flatten)]
    at: At,
}

impl Source {
    fn name(&self) -> Result<String> {
        self.at.point(self.source.as_deref())
    }
}

pub fn run(
    settings: &Settings,
    command: Command,
    as_json: bool,
    control: &Control,
) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    match command {
        Command::Show { source } => show(find(&loaded, &source.name()?, control)?, as_json),
        Command::Validate { source, accept } => {
            let target = settings.has_target().then_some(&loaded.target);
            let into = target.map(|target| (target, &accept[..]));
            let validation = find(&loaded, &source.name()?, control)?.validate(into)?;
            Ok(report(&validation, target))
        }
    }
}

impl Command {
    pub fn reads_a_file(&self) -> bool {
        let (Self::Show { source } | Self::Validate { source, .. }) = self;
        source.source.as_deref().is_some_and(is_a_file)
    }
}

/// It is if it looks like a path, or names one, and is no keyword or time.
fn is_a_file(source: &str) -> bool {
    let is_keyword = points::is_keyword(source);
    !is_keyword && (source == "-" || source.contains(['/', '.']) || Path::new(source).is_file())
}

fn find(loaded: &HostTarget, source: &str, control: &Control) -> Result<StoredManifest> {
    if is_a_file(source) {
        let path = if source == "-" { "/dev/stdin" } else { source };
        return read_up_to(path.as_ref(), MAX_MANIFEST_BYTES).map(StoredManifest::from_bytes);
    }
    tasks::browse::manifest(loaded, source, control)
}

fn show(stored: StoredManifest, as_json: bool) -> Result<Output> {
    let (manifest, flaws) = stored.read()?;
    for problem in flaws {
        tracing::warn!("do not rely on this manifest: {problem}");
    }
    if as_json {
        return Ok(Output::verbatim(stored.bytes));
    }
    let (id, text) = (
        point_id(&stored.bytes),
        manifest.describe_in(&TimeZone::system()),
    );
    let text = format!("Point {id}\n{}\n", text.trim_end());
    Ok(Output::verbatim(text.into()))
}

fn report(validation: &Validation, target: Option<&Target>) -> Output {
    let (Validation { id, problems }, error) = (validation, validation.as_error());
    let json = json!({"id": id, "valid": error.is_none(), "problems": problems});
    if error.is_some() {
        return Output::new([], json).with_error(error);
    }
    let against = target.map_or(String::new(), |target| format!(" for {}", target.name));
    let valid = format!("The manifest of point {id:.12} is valid{against}.");
    Output::new(
        [valid].into_iter().chain(problems.iter().map(describe)),
        json,
    )
}
