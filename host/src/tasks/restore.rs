//! Restores or wipes a server's volumes, or writes a point into a folder.

use std::path::Path;

use savepoint_engine::error::{Error, Result};
use savepoint_engine::points::{self, Selector};
use savepoint_engine::restore::{
    self, Approval, Claim, Extracted, Extraction, Fill, Preview, Report, Request, Store, Wanted,
};
use savepoint_engine::{Control, Subject};
use savepoint_manifest::{Accept, local_path};

use crate::precedence;
use crate::server::{self, BeforeStart, Host, Purpose};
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

/// For an init step: restores into the volumes that are empty. If none is, it takes no lock and
/// needs no repository, so that neither can keep a sound server from starting.
pub fn fill(settings: &Settings, request: &Request, control: &Control) -> Result<Fill> {
    let loaded = HostTarget::load_under_own_name(settings)?;
    let watched = loaded.watch(control)?;
    if !restore::needs_fill(&before_start(&loaded, &watched)?)? {
        return Ok(Fill::NotEmpty);
    }
    let (loaded, request) = load(settings, request, control)?;
    let access = || loaded.access(false);
    // The command that stopped the server, such as a wipe, has the lock and waits for this start.
    if watched.is_being_started()? {
        let subject = before_start(&loaded, &watched)?;
        return restore::fill(&subject, access, &request, Claim::Another, control);
    }
    let _first = precedence::claim(watched.state_dir(), control)?;
    let host = loaded.own_as_it_is(Purpose::Restore, control)?;
    let subject = Subject {
        server: &BeforeStart(&host),
        ..before_start(&loaded, &host)?
    };
    restore::fill(&subject, access, &request, Claim::Owned, control)
}

/// A repository that lies inside a volume does not keep that from being empty. One elsewhere is not
/// looked at, since its mount may hang.
fn before_start<'a>(loaded: &'a HostTarget, host: &'a Host) -> Result<Subject<'a>> {
    let (mut subject, location) = (loaded.subject(host)?, loaded.location());
    let folder = location.as_deref().and_then(local_path);
    let mut roots = loaded.target.volumes.iter().flat_map(|volume| &volume.path);
    let inside = folder.filter(|folder| roots.any(|root| folder.starts_with(root)));
    subject.protected.extend(inside.map(Path::to_owned));
    Ok(subject)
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
        let own = HostTarget::load_under_own_name(settings)?;
        return own.refuse_another_name().map(|()| (own, request));
    };
    let named = HostTarget::load(settings)?;
    if !settings.has_target() {
        return Err(Error::usage(
            "say where to restore: pass a target file with -f, or a folder with --to",
        ));
    }
    if settings.server.is_none() {
        return Ok((named, request));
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
