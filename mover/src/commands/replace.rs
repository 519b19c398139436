//! What `restore` and `wipe` share: plan, show, ask, run.

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_manifest::{Problem, count, human_bytes, printable};

use serde_json::{Value, json};

use crate::output::Output;
use crate::output::{can_ask, confirm, describe};
use savepoint_engine::access;
use savepoint_engine::error::{Error, Result};
use savepoint_engine::points::Point;
use savepoint_engine::restore::{self, Prepared, Request, Step, Summary, Wanted};
use savepoint_engine::verdict::Replacement;
use savepoint_host::HostTarget;

#[derive(clap::Args)]
pub struct Flags {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Validate and print the plan; change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go on when no status hook can prove that the server is stopped
    #[arg(long)]
    assume_stopped: bool,
    /// Do not save the present state first; what is replaced is lost
    #[arg(long)]
    no_safety_point: bool,
    /// With no room to stage: verify all data, then delete and write in place
    #[arg(long)]
    low_space: bool,
}

impl Flags {
    pub fn request(&self, wanted: Wanted) -> Request {
        Request {
            assume_stopped: self.assume_stopped,
            safety_point: !self.no_safety_point,
            low_space: self.low_space,
            ..Request::new(wanted)
        }
    }
}

pub fn run(
    loaded: &HostTarget,
    request: Request,
    flags: &Flags,
    control: &Control,
) -> Result<Output> {
    let operation = if matches!(request.wanted, Wanted::Nothing(_)) {
        "wipe"
    } else {
        "restore"
    };
    let host = match flags.dry_run {
        true => {
            restore::refuse_if_unfinished(&loaded.target).and_then(|()| loaded.watch(control))?
        }
        false => loaded.own(operation, control)?,
    };
    let access = loaded.access(false)?;
    let session = access::open(&access, false, control)?;
    if !(flags.yes || flags.dry_run || can_ask()) {
        let message = format!("a {operation} destroys data, and there is no terminal to ask on");
        return Err(Error::refused(vec![Problem::error(
            "not-confirmed",
            message,
            "pass --yes, or --dry-run to see the plan",
        )]));
    }
    let protected = loaded.protected(&host, &access)?;
    let job = loaded.job(&host, &access, &session, &protected, control);
    let is_partial = request.only.iter().any(|item| item.contains('/'));
    let mut prepared = restore::prepare(&job, request)?;
    let plan = plan_lines(&prepared, &loaded.target.name, flags);
    if flags.dry_run {
        return Ok(dry_run(&prepared, plan));
    }
    if flags.yes {
        prepared
            .warnings
            .iter()
            .for_each(|warning| tracing::warn!("{}", printable(&warning.to_string())));
    } else if !confirm(&plan, control)? {
        return Err(Error::refused(Vec::new()));
    }
    let report = prepared.execute(&job)?;
    let replacement = Replacement {
        time: Timestamp::now(),
        is_partial,
        point: prepared.point.as_ref().map(Point::label),
        volumes: report
            .volumes
            .iter()
            .map(|volume| volume.name.clone())
            .collect(),
    };
    replacement.save(host.state_dir());
    let mut lines = vec![prepared.point.as_ref().map_or("Wiped.".into(), |point| {
        format!("Restored point {}.", point.label())
    })];
    lines.extend(report.volumes.iter().map(summary_line));
    lines.extend(report.safety_point.iter().map(|point| {
        format!(
            "The earlier state is safety point {}; `savepoint restore undo` brings it back.",
            point.label()
        )
    }));
    lines.extend(prerequisites(&prepared));
    let mut json = document(&prepared, &report.volumes, false);
    json["safetyPoint"] = json!(report.safety_point.as_ref().and_then(Point::id));
    json["downtimeMs"] = json!(report.downtime.as_millis() as u64);
    Ok(Output::new(lines, json))
}

fn plan_lines(prepared: &Prepared, server: &str, flags: &Flags) -> Vec<String> {
    let mut lines = vec![match &prepared.point {
        None => format!("Wipe {server}:"),
        Some(point) => format!(
            "Restore {server} to point {} of {:.0} (consistency: {}):",
            point.label(),
            point.snapshot.time,
            point.achieved()
        ),
    }];
    lines.extend(prepared.summaries().iter().map(summary_line));
    lines.extend(prepared.warnings.iter().map(describe));
    lines.extend(prerequisites(prepared));
    lines.push(match flags.no_safety_point {
        true => "There will be NO safety point: what is replaced is lost.".into(),
        false => "The present state is saved as a safety point first.".into(),
    });
    lines
}

fn dry_run(prepared: &Prepared, plan: Vec<String>) -> Output {
    let (mut lines, mut steps) = (Vec::new(), Vec::new());
    for (volume, step) in prepared.steps() {
        let action = match step {
            Step::Put(_) => "write",
            Step::Remove(_) => "remove",
            Step::SetMeta(..) => "update",
        };
        let path = step.path().to_string_lossy();
        lines.push(format!("{action:<7}{volume}/{}", printable(&path)));
        steps.push(json!({"action": action, "volume": volume, "path": path}));
    }
    let mut json = document(prepared, &prepared.summaries(), true);
    json["steps"] = steps.into();
    Output::new(
        lines
            .into_iter()
            .chain(plan)
            .chain(["Dry run: nothing was changed.".into()]),
        json,
    )
}

fn summary_line(volume: &Summary) -> String {
    let Summary {
        name,
        write,
        remove,
        update,
        bytes,
    } = volume;
    format!(
        "  {name}: {} written ({}), {remove} removed, {update} with other metadata",
        count(*write, "file"),
        human_bytes(*bytes)
    )
}

fn prerequisites(prepared: &Prepared) -> impl Iterator<Item = String> {
    let all = prepared
        .point
        .iter()
        .filter_map(Point::pinned)
        .flat_map(|manifest| &manifest.prerequisites);
    all.map(|item| {
        format!(
            "Not in the point; rebuild {} if it is missing: {}",
            item.volume,
            printable(&item.action)
        )
    })
}

fn document(prepared: &Prepared, volumes: &[Summary], dry_run: bool) -> Value {
    let point = prepared.point.as_ref();
    json!({
        "point": point.and_then(Point::id),
        "snapshot": point.map(|point| point.snapshot_id),
        "safetyPoint": null,
        "dryRun": dry_run,
        "volumes": volumes,
        "warnings": prepared.warnings,
    })
}
