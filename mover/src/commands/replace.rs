//! The flags and the words that `restore` and `wipe` share.

use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_engine::points::Point;
use savepoint_engine::restore::{
    Approval, Edit, IfUnknown, Method, Preview, Proposal, Report, Request, Safety, Summary, Wanted,
};
use savepoint_host::Settings;
use savepoint_host::tasks::restore::{preview, restore};
use savepoint_manifest::{count, human_bytes, printable};
use serde_json::{Value, json};

use crate::output::{Output, can_ask, confirm, describe};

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
            if_unknown: IfUnknown::assuming(self.assume_stopped),
            safety: Safety::unless(self.no_safety_point),
            method: Method::for_space(self.low_space),
            ..Request::new(wanted)
        }
    }
}

pub fn run(
    settings: &Settings,
    request: &Request,
    flags: &Flags,
    control: &Control,
) -> Result<Output> {
    if flags.dry_run {
        return preview(settings, request, control).map(|preview| dry_run(&preview, request));
    }
    let ask = |proposal: &Proposal| match confirm(&proposal_lines(proposal, request), control)? {
        true => Ok(()),
        false => Err(Error::refused(Vec::new())),
    };
    let approval = match (flags.yes, can_ask()) {
        (true, _) => Approval::Given,
        (false, true) => Approval::Ask(&ask),
        (false, false) => Approval::Impossible,
    };
    restore(settings, request, approval, control).map(|report| done(&report))
}

fn done(report: &Report) -> Output {
    let done = &report.done;
    let mut lines = vec![done.point.as_ref().map_or("Wiped.".into(), |point| {
        format!("Restored point {}.", point.label())
    })];
    lines.extend(done.volumes.iter().map(summary_line));
    lines.extend(report.safety_point.iter().map(|point| {
        format!(
            "The earlier state is safety point {}; `savepoint restore undo` brings it back.",
            point.label()
        )
    }));
    lines.extend(prerequisites(done));
    let mut json = document(done, false);
    json["safetyPoint"] = json!(report.safety_point.as_ref().map(|point| &point.id));
    json["downtimeMs"] = json!(report.downtime.as_millis() as u64);
    Output::new(lines, json)
}

fn proposal_lines(proposal: &Proposal, request: &Request) -> Vec<String> {
    let server = &proposal.server;
    let mut lines = vec![match &proposal.point {
        None => format!("Wipe {server}:"),
        Some(point) => format!(
            "Restore {server} to point {} of {:.0} (consistency: {}):",
            point.label(),
            point.snapshot.time,
            point.achieved()
        ),
    }];
    lines.extend(proposal.volumes.iter().map(summary_line));
    lines.extend(proposal.warnings.iter().map(describe));
    lines.extend(prerequisites(proposal));
    lines.push(match request.safety {
        Safety::Skip => "There will be NO safety point: what is replaced is lost.".into(),
        Safety::Take => "The present state is saved as a safety point first.".into(),
    });
    lines
}

fn dry_run(preview: &Preview, request: &Request) -> Output {
    let (mut lines, mut edits) = (Vec::new(), Vec::new());
    for (volume, edit) in &preview.edits {
        let action = match edit {
            Edit::Put(_) => "write",
            Edit::Remove(_) => "remove",
            Edit::SetMeta(..) => "update",
        };
        let path = edit.path().to_string_lossy();
        lines.push(format!("{action:<7}{volume}/{}", printable(&path)));
        edits.push(json!({"action": action, "volume": volume, "path": path}));
    }
    lines.extend(proposal_lines(&preview.proposal, request));
    lines.push("Dry run: nothing was changed.".into());
    let mut json = document(&preview.proposal, true);
    json["steps"] = edits.into();
    Output::new(lines, json)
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

fn prerequisites(proposal: &Proposal) -> impl Iterator<Item = String> {
    let all = proposal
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

fn document(proposal: &Proposal, dry_run: bool) -> Value {
    let point = proposal.point.as_ref();
    json!({
        "point": point.and_then(Point::id),
        "snapshot": point.map(|point| point.snapshot_id),
        "safetyPoint": null,
        "dryRun": dry_run,
        "volumes": proposal.volumes,
        "warnings": proposal.warnings,
    })
}
