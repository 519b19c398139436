//! The hooks `before` and `after`, in the server's pod. While none runs, they have no place to run.

use savepoint_engine::error::Result;
use savepoint_hooks::{Account, Around, Runner};
use savepoint_manifest::Step;

use crate::link::Link;
use crate::site::PodSite;

const NO_POD: &str = "the after hook has not run, since the server's pod is down; for a backup that stops the server, use monitor.webhook instead";

/// A backup in two stages runs it in the first.
pub fn before(link: &Link) -> Result<()> {
    let steps = &link.plan.target.hooks.before;
    if link.holder.second_stage.is_some() {
        return Ok(());
    }
    around(link, steps)?.map_or(Ok(()), |around| around.before(steps, &link.control))
}

/// Returns a sentence for each step that has failed, or one for a hook that could not run.
pub fn after(link: &Link, account: &Account) -> Vec<String> {
    let steps = &link.plan.target.hooks.after;
    match around(link, steps) {
        Ok(Some(around)) => around.after(steps, account),
        // A server that slept all along has had no `before` either.
        Ok(None) if steps.is_empty() || link.holder.preparation.pod.is_none() => Vec::new(),
        Ok(None) => vec![NO_POD.into()],
        Err(error) => vec![format!("the after hook has not run: {error}")],
    }
}

fn around<'a>(link: &'a Link, steps: &[Step]) -> Result<Option<Around<'a, PodSite<'a>>>> {
    if steps.is_empty() {
        return Ok(None);
    }
    let (target, Some(pod)) = (&link.plan.target, link.running_pod()?) else {
        tracing::info!("the server's pod does not run, so a hook is left out");
        return Ok(None);
    };
    let site = PodSite::new(link, &pod);
    Ok(Some(Around {
        runner: Runner::new(site, target.endpoints()),
        server: &target.name,
        is_up: &|| true,
    }))
}
