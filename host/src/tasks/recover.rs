//! Finishes what a killed command left: a restore, and a server that is still paused.

use std::path::Path;

use savepoint_engine::error::{Code, Error, Result};
pub use savepoint_engine::restore::Settled;
use savepoint_engine::server::{Debt, Server};
use savepoint_engine::{Control, restore};
use savepoint_manifest::{MAX_TARGET_BYTES, Role, printable};
use serde::Serialize;

use crate::files::{absolute, read_up_to};
use crate::server::{Purpose, Traces};
use crate::settings::Settings;
use crate::spec::places_of_defaults;
use crate::target::HostTarget;

/// What was found, all of which is settled now.
#[derive(Serialize)]
pub struct Report {
    /// What became of an unfinished restore.
    pub restore: Settled,
    /// What the server was owed.
    pub debt: Option<Debt>,
}

/// Opens the repository only if a restore has to be run again.
pub fn recover(loaded: &HostTarget, control: &Control) -> Result<Report> {
    let host = loaded.own_as_it_is(Purpose::Recover, control)?;
    let advise = |_: &Error| {
        if let Some(how) = host.autostart_by_hand() {
            tracing::warn!(
                "the server's automatic start is off; if you delete the state folder, also {how}"
            );
        }
    };
    let debt = host.debt().inspect_err(advise)?;
    let restore = restore::recover(&loaded.subject(&host)?, || loaded.access(false), control)
        .inspect_err(advise)?;
    host.pay_debt()?;
    crate::drill::sweep_if_idle(host.state_dir());
    Ok(Report { restore, debt })
}

/// Fails if there is something to recover. It takes no lock.
pub fn check(loaded: &HostTarget, ignore_debt: bool, control: &Control) -> Result<()> {
    let host = loaded.watch(control)?;
    restore::refuse_unless_finished(&loaded.target)?;
    restore::refuse_if_unmounted(host.state_dir())?;
    refuse_if(!ignore_debt && host.debt()?.is_some())
}

/// A server's start depends on this, so a mistake in the target must not fail it, nor let it pass
/// over an unfinished restore.
pub fn check_before_start(settings: &Settings, ignore_debt: bool, control: &Control) -> Result<()> {
    let Some(file) = settings.file.as_deref().map(absolute).transpose()? else {
        return check(&HostTarget::load(settings)?, ignore_debt, control);
    };
    let loaded =
        match HostTarget::load(settings).and_then(|loaded| loaded.watch(control).map(|_| loaded)) {
            Ok(loaded) => loaded,
            Err(error) => {
                let cause = printable(&error.with_causes());
                tracing::warn!("no backup can run until this is mended: {cause}");
                return check_traces(&file, ignore_debt);
            }
        };
    let mut required = (loaded.target.volumes.iter())
        .filter(|volume| volume.role == Role::Required)
        .flat_map(|volume| &volume.path);
    // Its path may be mistyped.
    if required.any(|path| !path.exists()) {
        check_traces(&file, ignore_debt)?;
    }
    check(&loaded, ignore_debt, control)
}

fn check_traces(file: &Path, ignore_debt: bool) -> Result<()> {
    let bytes = match read_up_to(file, MAX_TARGET_BYTES) {
        // Its owner's restores leave their traces where this user cannot see them either.
        Err(error) if !matches!(file.try_exists(), Ok(false)) => return Err(error),
        read => read.ok(),
    };
    // The state folder may be named in the defaults beside it.
    let defaults = file.parent().into_iter().flat_map(places_of_defaults);
    let defaults = defaults.filter_map(|path| read_up_to(&path, MAX_TARGET_BYTES).ok());
    let bytes = bytes.map(|own| Vec::from_iter([own].into_iter().chain(defaults)).join(&b'\n'));
    let text = bytes.as_deref().map(String::from_utf8_lossy);
    let traces = Traces::of(file, text.as_deref())?;
    for root in &traces.roots {
        let is_unfinished = restore::is_unfinished(std::slice::from_ref(root));
        if is_unfinished.map_err(|error| error.with_code(Code::RecoverNeeded))? {
            let (root, file) = (root.display(), file.display());
            let message = format!(
                "a restore or wipe of {root} is unfinished; keep the server stopped, mend {file} and run `savepoint recover`"
            );
            return Err(Error::new(Code::RecoverNeeded, message));
        }
    }
    for folder in &traces.state_dirs {
        restore::refuse_if_unmounted(folder)?;
    }
    refuse_if(!ignore_debt && traces.has_debt()?)
}

fn refuse_if(is_owed_a_resume: bool) -> Result<()> {
    if is_owed_a_resume {
        return Err(Error::new(
            Code::RecoverNeeded,
            "the server was left paused or stopped; run `savepoint recover`",
        ));
    }
    Ok(())
}
