//! Servers and points as a repository has them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use savepoint_engine::Control;
use savepoint_host::{HostTarget, OnHost};
use savepoint_manifest::{Role, Target};
use savepoint_monitor::{Health, LastGood};
use savepoint_repository::{Access, Id, Repository, Session};

use super::model::{Fleet, Point, Server, Source, Unread};
use super::news::News;
use savepoint_engine::error::Result;
use savepoint_engine::points::{self, History, Owner, Standing, State};

/// A prune is an error on its rows sooner than it holds up the other rows.
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// Likewise for storage that does not answer, which a backup would wait minutes for.
const STORAGE_WAIT: &str = "10s";

/// The servers of one repository.
pub struct InRepository {
    access: Access,
    /// If there are any, only these servers are read.
    on_hosts: Vec<OnHost>,
    news: News,
    opened: Option<Repository>,
    /// The snapshots that `points` were read from, unless any was unreadable.
    listed: Option<Vec<Id>>,
    /// By server. A snapshot that cannot be read has no server's name.
    points: BTreeMap<String, Vec<Point>>,
    standings: BTreeMap<String, Standing>,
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
            on_hosts: Vec::new(),
            news: News::default(),
            opened: None,
            listed: None,
            points: BTreeMap::new(),
            standings: BTreeMap::new(),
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
        self.refresh()?;
        let mut fleet = Fleet::default();
        let own = self.on_hosts.iter();
        (fleet.servers).extend(own.map(|one| self.server(&one.target.name, Some(one))));
        for (name, points) in self.points.iter().filter(|_| self.on_hosts.is_empty()) {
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
        let (mut shown, mut standings) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        let everyone = self.on_hosts.is_empty().then_some(None);
        let mut is_whole = true;
        for on_host in self.on_hosts.iter().map(Some).chain(everyone) {
            let only = on_host.map(|on| &on.target.name);
            let mut believed: BTreeMap<String, Vec<points::Point>> = BTreeMap::new();
            for point in points::list(session, only.map(String::as_str))? {
                is_whole &= point.state != State::Unreadable;
                let server = only.unwrap_or(&point.snapshot.hostname).clone();
                let row = self.show(&point, on_host);
                if row.manifest.is_some() {
                    believed.entry(server.clone()).or_default().push(point);
                }
                shown.entry(server).or_default().push(row);
            }
            for (name, points) in believed {
                let owner = on_host.map_or_else(|| Owner::named(&name), OnHost::owner);
                standings.insert(name, History::of(session, &owner, points).standing());
            }
        }
        self.listed = is_whole.then(|| session.snapshots().iter().map(|(id, _)| *id).collect());
        (self.points, self.standings) = (shown, standings);
        Ok(())
    }

    fn show(&self, point: &points::Point, on_host: Option<&OnHost>) -> Point {
        let manifest = point.pinned().cloned();
        let id = point.id().filter(|_| manifest.is_some());
        let flaws = manifest.iter().flat_map(|manifest| manifest.check());
        let mut problems = point.problem.clone().into_iter().chain(flaws);
        let problem = problems.find(|problem| problem.is_error());
        let is_legacy = point.state == State::Legacy;
        let time = (!point.snapshot.paths.is_empty()).then_some(point.snapshot.time);
        Point {
            id: id.unwrap_or(point.snapshot_id).to_string(),
            time: manifest.as_ref().map(|all| all.captured_at).or(time),
            state: point.state,
            manifest: manifest.filter(|_| problem.is_none()),
            paths: Vec::from_iter(point.snapshot.paths.iter().filter(|_| is_legacy).cloned()),
            restore: self.command(point, on_host, problem.is_none()),
            suspect: point.suspect.clone(),
            problem: problem.map(|problem| problem.to_string()),
        }
    }

    fn command(
        &self,
        point: &points::Point,
        on_host: Option<&OnHost>,
        is_sound: bool,
    ) -> Option<String> {
        let mut words = on_host.map(|on| on.flags.clone()).unwrap_or_default();
        if on_host.and_then(|on| on.target.repository.as_ref()) != Some(&self.access.location) {
            words.extend(["-r".to_owned(), self.access.shown_location()]);
        }
        words.extend(["restore".to_owned(), point.label()]);
        match point.state {
            State::Unreadable => return None,
            _ if on_host.is_none() || !is_sound => {
                words.extend(["--to", "restored"].map(String::from))
            }
            State::Legacy => {
                let paths = point.snapshot.paths.iter();
                words.extend(paths.flat_map(|path| ["--map".into(), format!("{path}=VOLUME")]))
            }
            State::Pinned | State::Altered => {}
        }
        let line = shlex::try_join(words.iter().map(String::as_str)).ok()?;
        Some(format!("savepoint {line}"))
    }

    fn server(&self, name: &str, on_host: Option<&OnHost>) -> Arc<Server> {
        let points = self.points.get(name).cloned().unwrap_or_default();
        let standing = self.standings.get(name).cloned().unwrap_or_default();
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
                    ..Health::default()
                },
            },
            required: required.map(|volume| volume.name.clone()).collect(),
            points,
            caveat: None,
        })
    }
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
