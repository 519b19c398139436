//! Servers and points as a repository has them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_engine::points::State;
use savepoint_host::{HostTarget, OnHost, Settings};
use savepoint_manifest::{Role, Target};
use savepoint_monitor::{Health, LastGood};
use savepoint_repository::{Access, Id, Repository, Session};

use super::listing::{Listing, Reader};
use super::model::{Fleet, Point, Server, Source, Unread};
use super::news::News;
use super::place::Place;

const OMITS_LEGACY: &str = "The repository also holds snapshots that other tools took of other folders; `savepoint list` shows them.";
/// A repository that a prune has locked shows as an error after this long, so that the other
/// servers need not wait.
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// Likewise for storage that does not answer, which a backup would wait minutes for.
const STORAGE_WAIT: &str = "10s";

/// The servers of one repository.
pub struct InRepository {
    access: Access,
    /// What it was opened with.
    settings: Settings,
    /// If there are any, only these servers are read.
    on_hosts: Vec<OnHost>,
    news: News,
    /// For each of `on_hosts`, at the last reading.
    failed_verifications: Vec<Option<Timestamp>>,
    opened: Option<Repository>,
    /// The snapshots that `listings` were read from, unless any was unreadable.
    listed: Option<Vec<Id>>,
    /// By server. A snapshot that cannot be read has no server's name.
    listings: BTreeMap<String, Listing>,
}

impl InRepository {
    /// The repository that `loaded` names, with all its servers. Nothing is read yet.
    pub fn new(loaded: &HostTarget, control: &Control) -> Result<Self> {
        let mut access = control.govern(&loaded.access(false)?);
        access.lock_wait = loaded.settings.lock_wait.unwrap_or(LOCK_WAIT);
        for patience in ["SAVEPOINT_RETRY_FOR", "SAVEPOINT_STUCK_REQUEST_TIMEOUT"] {
            if access.variables.get(patience).is_none() {
                access.variables.set(patience, STORAGE_WAIT);
            }
        }
        Ok(Self {
            access,
            settings: loaded.settings.clone(),
            on_hosts: Vec::new(),
            news: News::default(),
            failed_verifications: Vec::new(),
            opened: None,
            listed: None,
            listings: BTreeMap::new(),
        })
    }

    /// From now on, these servers, with what this machine knows of them.
    pub fn show_only(&mut self, on_hosts: Vec<OnHost>) {
        fn key(one: &OnHost) -> (&Target, &[String]) {
            (&one.target, &one.flags)
        }
        if !on_hosts.iter().map(key).eq(self.on_hosts.iter().map(key)) {
            self.listed = None;
        }
        self.on_hosts = on_hosts;
    }

    pub(super) fn try_to_read(&mut self) -> Result<Fleet> {
        self.news = News::after(&self.on_hosts);
        // A verification changes no snapshot, but may have found damage.
        let verified = Vec::from_iter(self.on_hosts.iter().map(failed_verification));
        if verified != self.failed_verifications {
            (self.failed_verifications, self.listed) = (verified, None);
        }
        self.refresh()?;
        let mut fleet = Fleet::default();
        let own = self.on_hosts.iter();
        (fleet.servers).extend(own.map(|one| self.server(&one.target.name, Some(one))));
        let everyone = self.listings.iter().filter(|_| self.on_hosts.is_empty());
        for (name, Listing { points, .. }) in everyone {
            if name.is_empty() && points.iter().all(|point| point.problem.is_some()) {
                fleet.errors.extend(points.iter().map(|point| Unread {
                    source: format!("snapshot {}", point.label()),
                    message: point.problem.clone().unwrap_or_default(),
                }));
            } else {
                fleet.servers.push(self.server(name, None));
            }
        }
        Ok(fleet)
    }

    /// Takes a lock and loads the index only if the snapshots have changed.
    fn refresh(&mut self) -> Result<()> {
        let repository = match self.opened.take() {
            Some(opened) => opened,
            None => Repository::open(&self.access)?,
        };
        let is_unchanged = match &self.listed {
            Some(listed) => {
                let now = repository.snapshots()?.into_iter();
                let readable = now.map(|(id, read)| read.ok().map(|_| id));
                readable.eq(listed.iter().copied().map(Some))
            }
            None => false,
        };
        if !is_unchanged {
            self.read_points(&repository.session()?)?;
        }
        self.opened = Some(repository);
        Ok(())
    }

    fn read_points(&mut self, session: &Session) -> Result<()> {
        let knows_of_damage =
            !session.damaged_files().is_empty() || !session.packs_to_repair()?.is_empty();
        let servers = Vec::from_iter(self.on_hosts.iter().map(|one| one.target.name.as_str()));
        let everyone = self.on_hosts.is_empty().then_some(None);
        let mut listings = BTreeMap::new();
        for on_host in self.on_hosts.iter().map(Some).chain(everyone) {
            let reader = Reader {
                session,
                on_host,
                settings: on_host.map_or(&self.settings, |one| &one.settings),
                access: &self.access,
                doubts_data: knows_of_damage || on_host.and_then(failed_verification).is_some(),
            };
            listings.extend(reader.read(&servers)?);
        }
        let mut points = listings.values().flat_map(|listing| &listing.points);
        let is_whole = points.all(|point| point.state != State::Unreadable);
        self.listed = is_whole.then(|| session.snapshots().iter().map(|(id, _)| *id).collect());
        self.listings = listings;
        Ok(())
    }

    /// With the password that was typed at the start, since nobody is there to ask again.
    fn unattended(&self, settings: &Settings) -> Settings {
        let mut settings = settings.clone();
        if settings.credentials.ask.take().is_some() {
            settings.credentials.password = Some(self.access.password.clone());
        }
        settings
    }

    fn server(&self, name: &str, on_host: Option<&OnHost>) -> Arc<Server> {
        let Listing {
            points,
            standing,
            omits_legacy,
        } = self.listings.get(name).cloned().unwrap_or_default();
        let is_own_safety = |point: &&Point| point.kind() == "safety" && !point.is_anothers;
        let undo = points.iter().rfind(is_own_safety);
        let volumes = on_host.iter().flat_map(|on| &on.target.volumes);
        let required = volumes.filter(|volume| volume.role == Role::Required);
        Arc::new(Server {
            health: match on_host {
                Some(host) => host.health(standing),
                None => Health {
                    server: name.to_owned(),
                    last_point: standing.last_point.map(LastGood::from),
                    suspect: standing.suspect,
                    rivals: standing.rivals,
                    last_proven: standing.last_proven,
                    ..Health::default()
                },
            },
            required: required.map(|volume| volume.name.clone()).collect(),
            undo: undo.and_then(|point| Some((point.id.clone(), point.time?))),
            points,
            caveat: omits_legacy.then_some(OMITS_LEGACY),
            place: match on_host {
                Some(host) => Place::Host(self.unattended(&host.settings)),
                None => Place::Repository(self.unattended(&self.settings)),
            },
        })
    }
}

/// When its last verification ended, if that failed.
fn failed_verification(server: &OnHost) -> Option<Timestamp> {
    let done = server.logbook.read()?.upkeep.verify?;
    (!done.succeeded).then_some(done.time)
}

impl Source for InRepository {
    fn name(&self) -> String {
        match &self.on_hosts[..] {
            [only] => only.source.clone(),
            _ => self.access.shown_location(),
        }
    }

    fn read(&mut self) -> Fleet {
        (self.try_to_read()).unwrap_or_else(|error| Fleet::unread(self.name(), error.with_causes()))
    }

    fn has_news(&self) -> bool {
        self.news.has_come()
    }
}
