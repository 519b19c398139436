//! What a repository has to recover, and what this machine has already. It writes nothing.

use std::path::PathBuf;
use std::sync::Arc;

use savepoint_engine::Control;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::points::{self, Owner, Point, Selector};
use savepoint_manifest::{Problem, local_path};
use savepoint_repository::{Access, Repository, Session};

use super::plan::Plan;
use crate::files::absolute;
use crate::home;
use crate::search::Found;
use crate::settings::Settings;
use crate::setup::write::{impatient, utf8};
use crate::setup::{look, roster};
use crate::target::HostTarget;

/// What to recover, and where to.
#[derive(Default)]
pub struct Request {
    /// In restic's syntax.
    pub repository: String,
    /// Servers' names, or the starts of points' ids. Without any, all servers are meant.
    pub named: Vec<String>,
    /// The folder of targets, if it is not the default one.
    pub folder: Option<PathBuf>,
    /// Holds a folder for each server, in place of the paths that the repository names.
    pub into: Option<PathBuf>,
}

/// An open repository, and the folder that its servers' targets go to.
pub struct Recovery {
    /// Free of symlinks. It may not exist yet.
    pub folder: PathBuf,
    pub(super) access: Access,
    pub(super) into: Option<PathBuf>,
    pub(super) defaults: Option<Arc<HostTarget>>,
    pub(super) existing: Vec<Found>,
    /// The user's, without what would override a target.
    pub(super) settings: Settings,
}

/// One of the repository's servers.
pub struct Lost {
    /// As its points have it.
    pub name: String,
    /// Or why it cannot be recovered.
    pub plan: Result<Plan>,
}

impl Recovery {
    /// The server with the newest point comes first, so that it and not a former name gets their folder.
    pub fn survey(
        request: &Request,
        settings: &Settings,
        control: &Control,
    ) -> Result<(Self, Vec<Lost>)> {
        let recovery = Self::open(request, settings)?;
        let session = Repository::open(&impatient(&recovery.access, control))?.session()?;
        let servers = points::servers(&session);
        if servers.is_empty() {
            return Err(Error::refused(vec![Problem::error(
                "no-point",
                "the repository holds no point",
                "if another tool has snapshots in it, `savepoint adopt` makes points of them",
            )]));
        }
        let mut all = Vec::<Lost>::new();
        let named = Some(&request.named).filter(|named| !named.is_empty());
        for wanted in named.unwrap_or(&servers) {
            control.check()?;
            let (name, point) = find(&session, wanted, &servers)?;
            if all.iter().all(|lost| lost.name != name) {
                let plan = point.and_then(|point| recovery.plan(&session, point));
                all.push(Lost { name, plan });
            }
        }
        Ok((recovery, all))
    }

    /// Without any password.
    pub fn shown_location(&self) -> String {
        self.access.shown_location()
    }

    fn open(request: &Request, settings: &Settings) -> Result<Self> {
        let folder = roster::folder_of_targets(request.folder.as_deref())?;
        let location = home::expand_location("".as_ref(), request.repository.trim())?;
        let location = match local_path(&location) {
            Some(path) => utf8(&look::place(&absolute(path)?).path)?.to_owned(),
            None => location,
        };
        let password_file = settings.password_file.as_deref();
        let access = (settings.credentials).access(Some(location), password_file, false)?;
        if access.password.trim() != access.password {
            return Err(Error::usage(
                "the password begins or ends with a space, which its file would lose; add a key that has another",
            ));
        }
        let settings = settings.without_overrides();
        let (defaults, existing) = roster::read(&folder, &settings)?;
        let into = request.into.as_deref().map(absolute).transpose()?;
        Ok(Self {
            into: into.map(|into| look::place(&into).path),
            folder,
            access,
            defaults,
            existing,
            settings,
        })
    }
}

/// The server that is meant, and its point. Fails only if `wanted` means nothing.
fn find(session: &Session, wanted: &str, servers: &[String]) -> Result<(String, Result<Point>)> {
    if servers.iter().any(|name| name == wanted) {
        let good = points::find(session, Selector::Good, Some(&Owner::named(wanted)));
        let good = good.map_err(|mut error| {
            for problem in &mut error.problems {
                problem.remedy = "name a point's id in place of the server; `savepoint -r REPOSITORY list` shows them".into();
            }
            error
        });
        return Ok((wanted.into(), good));
    }
    match points::find(session, Selector::Prefix(wanted.to_lowercase()), None) {
        Ok(point) => Ok((point.snapshot.hostname.clone(), Ok(point))),
        Err(error) if error.code == Code::Refused => Err(Error::usage(format!(
            "{wanted:?} is not one point's id, nor a server; the repository has {servers:?}"
        ))),
        Err(error) => Err(error),
    }
}
