//! What `setup --from` says of each server, to a person and as JSON.

use savepoint_host::setup::recovery::{Course, Destination, Lost, Plan, Recovered, flow};
use savepoint_manifest::{Gate, Guarded, printable};
use serde_json::{Value, json};

use crate::output::{describe, table};
use crate::when::local;

pub fn overview(servers: &[Lost]) -> Vec<String> {
    let row = |Lost { name, plan }: &Lost| match plan {
        Ok(Plan { point, course, .. }) => [
            name.clone(),
            point.label(),
            local(point.snapshot.time),
            point.achieved().to_string(),
            match course {
                Course::Restore(_) => "new",
                Course::Resources => "in a cluster",
                Course::Known(_) => "exists",
            }
            .into(),
        ],
        Err(_) => [name.as_str(), "-", "-", "-", "-"].map(String::from),
    };
    let heading = ["SERVER", "POINT", "TIME", "CONSISTENCY", "TARGET"].map(String::from);
    table(&Vec::from_iter(
        [heading].into_iter().chain(servers.iter().map(row)),
    ))
}

/// Nearly all of it comes from the repository, so none of it may move the cursor.
pub fn details(lost: &Lost) -> Vec<String> {
    let mut lines = vec![String::new(), printable(&format!("{}:", lost.name))];
    let plan = match &lost.plan {
        Ok(plan) => plan,
        Err(error) => {
            lines.push(printable(&format!(
                "  It cannot be recovered: {}",
                error.with_causes()
            )));
            return lines;
        }
    };
    if let Course::Known(target) = &plan.course {
        lines.push(printable(&format!(
            "  It has the target {target}, so it is left as it is."
        )));
        return lines;
    }
    lines.extend(plan.point.proof().map(|drill| {
        printable(&format!(
            "  Its point was proven on {}: {}.",
            local(drill.time),
            drill.describe()
        ))
    }));
    let mut list = |heading: &str, items: Vec<String>| {
        lines.extend(items.first().map(|_| format!("  {heading}:")));
        lines.extend(items.iter().map(|item| format!("    {}", printable(item))));
    };
    list(
        "Its volumes go to",
        plan.destinations.iter().map(destination).collect(),
    );
    list(
        "To rebuild",
        plan.needs.iter().map(|need| need.message.clone()).collect(),
    );
    for (state, heading) in [
        (
            Gate::NeedsConsent,
            "Waiting for consent, since it runs commands or connects to something",
        ),
        (
            Gate::LacksSecret,
            "Off, since what may be a secret was not stored",
        ),
        (Gate::NeedsAnother, "Off until what it goes with is on"),
        (
            Gate::Unknown,
            "Off, since Savepoint would not have stored it",
        ),
    ] {
        let guarded = plan.guarded.iter().filter(|one| one.state == state);
        let line = |one: &Guarded| format!("{}: {}", one.key, flow(&one.value));
        list(heading, guarded.map(line).collect());
    }
    lines.extend(plan.problems.iter().map(describe));
    lines
}

fn destination(one: &Destination) -> String {
    let state = match (one.exists, one.has_files) {
        (false, _) => "will be created",
        (true, false) => "is empty",
        (true, true) => "has files, and none will be replaced",
    };
    format!("{}: {} ({state})", one.volume, one.path.display())
}

pub fn recovered(plan: &Plan, done: &Recovered) -> Vec<String> {
    let (name, file) = (&plan.point.snapshot.hostname, done.file.display());
    let first = match plan.course {
        Course::Resources => format!(
            "Wrote the resources of {name} to {file}. Apply them with kubectl, or restore it here with --into."
        ),
        _ => format!(
            "Restored point {} of {name}, and wrote {file}.",
            plan.point.label()
        ),
    };
    let mut lines = vec![String::new(), printable(&first)];
    let off = done.guarded.iter().filter(|one| one.is_off());
    let off = Vec::from_iter(off.map(|one| one.key.as_str())).join(", ");
    lines.extend((!off.is_empty()).then(|| {
        printable(&format!("Off until you enable them in that file: {off}. Until then, its backups may be less consistent, or fail."))
    }));
    lines.extend(done.warnings.iter().map(describe));
    lines
}

pub fn to_json(lost: &Lost) -> Value {
    let Ok(plan) = &lost.plan else {
        return json!({"name": lost.name});
    };
    let volume = |one: &Destination| json!({"name": one.volume, "path": one.path.to_string_lossy(), "hasFiles": one.has_files});
    let target = match &plan.course {
        Course::Known(target) => Some(target),
        _ => None,
    };
    json!({
        "name": lost.name,
        "new": target.is_none(),
        "target": target,
        "restored": false,
        "point": plan.point.to_json(),
        "volumes": Vec::from_iter(plan.destinations.iter().map(volume)),
        "prerequisites": plan.needs,
        "hooks": plan.guarded,
        "warnings": plan.problems,
    })
}

pub fn add_to_json(server: &mut Value, plan: &Plan, done: &Recovered) {
    let is_restored = matches!(plan.course, Course::Restore(_));
    let key = if is_restored { "target" } else { "resources" };
    server[key] = json!(done.file.to_string_lossy());
    server["restored"] = json!(is_restored);
    server["hooks"] = json!(done.guarded);
    server["warnings"] = json!([&plan.problems[..], &done.warnings].concat());
}
