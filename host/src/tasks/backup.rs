//! Takes one point.

use std::path::PathBuf;

use savepoint_engine::Control;
use savepoint_engine::capture::{self, Backup};
use savepoint_engine::error::{Error, Result};
use savepoint_engine::server::Server;
use savepoint_hooks::webhook::Webhook;
use savepoint_hooks::{Account, Around};
use savepoint_manifest::{
    Engine, Policy, Problem, ServerState, Target, TargetSpec, VolumeSpec, printable,
};

use super::outcome::{self, Outcome};
use crate::server::{Host, Purpose};
use crate::settings::Settings;
use crate::target::HostTarget;

/// The default backs up the target as it is.
#[derive(Default)]
pub struct Request {
    /// They add to the target's volumes, or change their paths.
    pub volumes: Vec<(String, PathBuf)>,
    /// Create the repository if there is none.
    pub may_create: bool,
    /// In place of the target's.
    pub consistency: Option<Policy>,
    /// In place of the target's.
    pub engine: Option<Engine>,
    /// Text to keep in the manifest.
    pub note: Option<String>,
    /// Accept a required volume that is missing, or empty for the first time.
    pub allow_empty: bool,
    /// Mark the point so that no retention forgets it.
    pub keep: bool,
    /// Run no quiesce, and settle for best-effort.
    pub assume_stopped: bool,
}

/// Takes the point, records the outcome and tells the webhook.
pub fn backup(settings: &Settings, request: &Request, control: &Control) -> Result<Backup> {
    let loaded = HostTarget::load_with(settings, |spec| adjust(spec, request))?;
    let result = take(&loaded, request, control);
    let webhook = Webhook::of(loaded.target.monitor.as_ref())
        .inspect_err(|error| tracing::warn!("the webhook is not told: {error}"));
    outcome::report(
        &Outcome::of_backup(&result),
        &loaded.target.name,
        webhook.ok().flatten().as_ref(),
        |change| loaded.note(change),
        control,
    );
    result
}

pub(crate) fn take(loaded: &HostTarget, request: &Request, control: &Control) -> Result<Backup> {
    let host = loaded.own(Purpose::Backup, control)?;
    if request.assume_stopped && host.observe() == ServerState::Running {
        let (message, remedy) = ("the server is running", "stop it, or drop --assume-stopped");
        let problem = Problem::error("server-running", message, remedy);
        return Err(Error::refused(vec![problem]));
    }
    surrounded(&host, &loaded.target, control, || {
        capture(loaded, &host, request, control)
    })
}

/// Runs `backup` between the hooks `before` and `after`. The server is ours meanwhile, so a second
/// backup of it cannot undo with its `after` what this one's `before` has set up.
fn surrounded(
    host: &Host,
    target: &Target,
    control: &Control,
    backup: impl FnOnce() -> Result<Backup>,
) -> Result<Backup> {
    let is_up = || host.observe() != ServerState::Stopped && !host.is_frozen();
    let around = || Around {
        runner: host.runner(),
        server: &target.name,
        is_up: &is_up,
    };
    let before = around().before(&target.hooks.before, control);
    let mut result = before.and_then(|()| backup());
    let outcome = Outcome::of_backup(&result);
    let point = result.as_ref().ok().and_then(|backup| backup.point.id());
    let point = point.map(|id| id.to_string());
    let account = Account {
        ending: outcome.ending(),
        point: point.as_deref(),
        message: &outcome.done.message,
    };
    for failure in around().after(&target.hooks.after, &account) {
        tracing::warn!("{}", printable(&failure));
        if let Ok(backup) = &mut result {
            backup.warnings.push(failure);
        }
    }
    result
}

fn capture(
    loaded: &HostTarget,
    host: &Host,
    request: &Request,
    control: &Control,
) -> Result<Backup> {
    let access = loaded.access(request.may_create)?;
    let capture = capture::Request {
        note: request.note.clone(),
        allow_empty: request.allow_empty,
        may_create: request.may_create,
        keep: request.keep,
    };
    capture::backup(&loaded.subject(host)?, &access, &capture, control)
}

fn adjust(spec: &mut TargetSpec, request: &Request) {
    spec.consistency = request.consistency.or(spec.consistency);
    if request.assume_stopped {
        // The user's word is no proof, so the point earns no level by it.
        (spec.consistency, spec.skip_quiesce) = (Some(Policy::BestEffort), true);
    }
    spec.engine = request.engine.or(spec.engine);
    // A name given twice is left as two volumes, for `resolve` to refuse.
    let mut replaceable: Vec<String> = spec
        .volumes
        .iter()
        .map(|volume| volume.name.clone())
        .collect();
    for (name, path) in &request.volumes {
        let path = Some(path.clone());
        match spec
            .volumes
            .iter_mut()
            .find(|volume| volume.name == *name && replaceable.contains(name))
        {
            Some(volume) => volume.path = path,
            None => spec.volumes.push(VolumeSpec {
                name: name.clone(),
                path,
                ..VolumeSpec::default()
            }),
        }
        replaceable.retain(|other| other != name);
    }
}
