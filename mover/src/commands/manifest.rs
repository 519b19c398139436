//! `savepoint manifest show` and `savepoint manifest validate`

use std::path::Path;

use savepoint_engine::Control;
use savepoint_manifest::{Accept, MAX_MANIFEST_BYTES, Manifest, Problem, point_id};
use savepoint_repository::Session;
use serde_json::json;

use crate::output::Output;
use crate::output::describe;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::points::{self, Point};
use savepoint_engine::restore;
use savepoint_host::Settings;
use savepoint_host::{HostTarget, read_up_to};

/// Read or check what a point says about itself
#[derive(clap::Subcommand)]
pub enum Command {
    /// Say what is in, what is out and why, how consistent it is, and what to rebuild
    #[command(after_help = "Examples:
  savepoint -f survival.yaml manifest show latest
  savepoint -f survival.yaml manifest show latest --json > manifest.json   # the stored bytes")]
    Show {
        #[arg(value_name = "POINT|FILE")]
        source: String,
    },
    /// List every problem with its remedy; with -f, also those of restoring into that target
    #[command(after_help = "Examples:
  savepoint manifest validate manifest.json
  savepoint -f survival.yaml manifest validate latest")]
    Validate {
        #[arg(value_name = "POINT|FILE")]
        source: String,
        /// Allow a difference: version, server or path
        #[arg(long, value_name = "WHAT", value_delimiter = ',')]
        accept: Vec<Accept>,
    },
}

struct Found {
    bytes: Vec<u8>,
    point: Option<(Session, Point)>,
}

pub fn run(
    settings: &Settings,
    command: Command,
    as_json: bool,
    control: &Control,
) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    match command {
        Command::Show { source } => show(find(&loaded, &source, control)?, as_json),
        Command::Validate { source, accept } => validate(
            &loaded,
            &find(&loaded, &source, control)?,
            settings.file.is_some().then_some(&accept),
        ),
    }
}

fn find(loaded: &HostTarget, source: &str, control: &Control) -> Result<Found> {
    let is_keyword = points::is_keyword(source);
    if source == "-" || source.contains(['/', '.']) || (!is_keyword && Path::new(source).is_file())
    {
        let path = if source == "-" { "/dev/stdin" } else { source };
        return Ok(Found {
            bytes: read_up_to(path.as_ref(), MAX_MANIFEST_BYTES)?,
            point: None,
        });
    }
    let session = loaded.session(control)?;
    let point = points::resolve(&session, source, loaded.server().as_ref())?;
    let bytes = point.bytes.clone().ok_or_else(|| {
        let message = format!(
            "snapshot {} is a legacy one: it has no manifest, and its consistency is unknown",
            point.label()
        );
        let legacy = Problem::error(
            "legacy",
            message,
            "it can be restored with --map FROM=VOLUME",
        );
        invalid(vec![point.problem.clone().unwrap_or(legacy)])
    })?;
    Ok(Found {
        bytes,
        point: Some((session, point)),
    })
}

fn show(found: Found, as_json: bool) -> Result<Output> {
    let manifest = Manifest::parse(&found.bytes).map_err(|problem| invalid(vec![problem]))?;
    let flaws = found
        .point
        .and_then(|(_, point)| point.problem)
        .into_iter()
        .chain(manifest.check());
    flaws
        .filter(Problem::is_error)
        .for_each(|problem| tracing::warn!("do not rely on this manifest: {problem}"));
    if as_json {
        return Ok(Output::verbatim(found.bytes));
    }
    Ok(Output::verbatim(
        format!(
            "Point {}\n{}\n",
            point_id(&found.bytes),
            manifest.describe().trim_end()
        )
        .into(),
    ))
}

/// With `accept`, also against the target.
fn validate(loaded: &HostTarget, found: &Found, accept: Option<&Vec<Accept>>) -> Result<Output> {
    let manifest = Manifest::parse(&found.bytes).map_err(|problem| invalid(vec![problem]))?;
    let mut problems = manifest.check();
    problems.extend(
        accept
            .into_iter()
            .flat_map(|accept| manifest.check_against(&loaded.target, accept)),
    );
    if let Some((session, point)) = &found.point {
        problems.extend(point.problem.clone());
        problems.extend(savepoint_engine::verdict::warning(session, point)?);
        problems.extend(restore::check_data(session, point)?);
    }
    let (id, is_valid) = (
        point_id(&found.bytes),
        !problems.iter().any(Problem::is_error),
    );
    let json = json!({"id": id, "valid": is_valid, "problems": problems});
    if !is_valid {
        return Ok(Output::new([], json).with_error(Some(invalid(problems))));
    }
    let against = if accept.is_some() {
        format!(" for {}", loaded.target.name)
    } else {
        String::new()
    };
    let verdict = format!("The manifest of point {id:.12} is valid{against}.");
    Ok(Output::new(
        [verdict].into_iter().chain(problems.iter().map(describe)),
        json,
    ))
}

fn invalid(problems: Vec<Problem>) -> Error {
    Error::new(Code::Refused, "the manifest is not valid").with_problems(problems)
}
