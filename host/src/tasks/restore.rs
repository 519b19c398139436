//! Restores or wipes a server's volumes, or writes a point into a folder.

use savepoint_engine::Control;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::points::{self, Selector};
use savepoint_engine::restore::{
    self, Approval, Extracted, Extraction, Preview, Report, Request, Store, Wanted,
};
use savepoint_manifest::Accept;

use crate::precedence;
use crate::server::{self, Purpose};
use crate::settings::Settings;
use crate::target::HostTarget;

/// Makes the volumes hold what is wanted, which for a wipe is nothing.
pub fn restore(
    settings: &Settings,
    request: &Request,
    approval: Approval,
    control: &Control,
) -> Result<Report> {
    let (loaded, request) = load(settings, request, control)?;
    let purpose = match request.wanted {
        Wanted::Nothing(_) => Purpose::Wipe,
        Wanted::Point(_) | Wanted::Clones { .. } => Purpose::Restore,
    };
    loaded.check_volumes()?;
    let _first = precedence::claim(&server::state_dir(&loaded.target)?, control)?;
    let host = loaded.own(purpose, control)?;
    let (access, subject) = (loaded.access(false)?, loaded.subject(&host)?);
    restore::replace(
        &subject,
        Store::Repository(&access),
        &request,
        approval,
        control,
    )
}

/// What [`restore()`] would do now. It takes no lock on the server.
pub fn preview(settings: &Settings, request: &Request, control: &Control) -> Result<Preview> {
    let (loaded, request) = load(settings, request, control)?;
    restore::refuse_if_unfinished(&loaded.target)?;
    let host = loaded.watch(control)?;
    let access = loaded.access(false)?;
    restore::preview(&loaded.subject(&host)?, &access, &request, control)
}

/// Needs no target file, and touches no server.
pub fn extract(settings: &Settings, request: &Extraction, control: &Control) -> Result<Extracted> {
    let loaded = HostTarget::load(settings)?;
    restore::extract(
        &loaded.access(false)?,
        loaded.server().as_ref(),
        request,
        control,
    )
}

/// The target under its own name. Where `--server` names another, the request gets that one's point.
fn load(
    settings: &Settings,
    request: &Request,
    control: &Control,
) -> Result<(HostTarget, Request)> {
    let mut request = request.clone();
    let Wanted::Point(wanted) = request.wanted.clone() else {
        return Ok((HostTarget::load_under_own_name(settings)?, request));
    };
    let named = HostTarget::load(settings)?;
    if !settings.has_target() {
        return Err(Error::new(
            Code::Usage,
            "say where to restore: pass a target file with -f, or a folder with --to",
        ));
    }
    let own = HostTarget::load_under_own_name(settings)?;
    // `undo` is about these volumes, whoever is named.
    if own.target.name != named.target.name && wanted != Selector::Undo {
        let point = points::find(&named.session(control)?, wanted, named.server().as_ref())?;
        if point.snapshot.hostname == named.target.name {
            request.accept.push(Accept::Server);
        }
        request.wanted = Wanted::Point(Selector::Prefix(point.snapshot_id.to_string()));
    }
    Ok((own, request))
}
