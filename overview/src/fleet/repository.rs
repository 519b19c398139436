//! Servers and points as a repository has them.

use std::collections::BTreeMap;
use std::sync::Arc;

use savepoint_host::OnHost;
use savepoint_manifest::Role;
use savepoint_monitor::{Health, LastGood};
use savepoint_repository::{Access, Id, Repository};

use super::{Fleet, Point, Server, Source};
use savepoint_engine::error::Result;
use savepoint_engine::points::{self, History, Owner, Standing, State};

pub struct InRepository {
    access: Access,
    /// With it, only that server is read.
    on_host: Option<OnHost>,
    /// The words that bring `savepoint` to this target and repository.
    flags: Vec<String>,
    opened: Option<Repository>,
    /// The snapshots that `points` were read from, unless any was unreadable.
    listed: Option<Vec<Id>>,
    /// By server. A snapshot that cannot be read has no server's name.
    points: BTreeMap<String, Vec<Point>>,
    standings: BTreeMap<String, Standing>,
}

impl InRepository {
    pub fn new(access: Access, on_host: Option<OnHost>) -> Self {
        let mut flags = Vec::new();
        if let Some(host) = &on_host {
            flags.extend(["-f".to_owned(), host.file.clone()]);
        }
        let own = on_host
            .as_ref()
            .and_then(|on| on.target.repository.as_ref());
        if own != Some(&access.location) {
            flags.extend(["-r".to_owned(), access.shown_location()]);
        }
        Self {
            access,
            on_host,
            flags,
            opened: None,
            listed: None,
            points: BTreeMap::new(),
            standings: BTreeMap::new(),
        }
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
            let session = repository.session()?;
            let only = self.on_host.as_ref().map(|on| on.target.name.clone());
            let found = points::list(&session, only.as_deref())?;
            let is_whole = found.iter().all(|point| point.state != State::Unreadable);
            self.listed = is_whole.then(|| session.snapshots().iter().map(|(id, _)| *id).collect());
            self.points.clear();
            let mut believed: BTreeMap<String, Vec<points::Point>> = BTreeMap::new();
            for point in &found {
                let server = only.as_ref().unwrap_or(&point.snapshot.hostname);
                let shown = self.show(point);
                if shown.manifest.is_some() {
                    believed
                        .entry(server.clone())
                        .or_default()
                        .push(point.clone());
                }
                self.points.entry(server.clone()).or_default().push(shown);
            }
            let here = self.on_host.as_ref().map(|on| on.owner());
            let standings = believed.into_iter().map(|(name, points)| {
                let owner = here.clone().unwrap_or_else(|| Owner::named(&name));
                (name, History::of(&session, &owner, points).standing())
            });
            self.standings = standings.collect();
        }
        self.opened = Some(repository);
        Ok(())
    }

    fn show(&self, point: &points::Point) -> Point {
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
            state: point.state.name(),
            manifest: manifest.filter(|_| problem.is_none()),
            paths: Vec::from_iter(point.snapshot.paths.iter().filter(|_| is_legacy).cloned()),
            restore: self.command(point, problem.is_none()),
            suspect: point.suspect.clone(),
            problem: problem.map(|problem| problem.to_string()),
        }
    }

    fn command(&self, point: &points::Point, is_sound: bool) -> Option<String> {
        let mut words = self.flags.clone();
        words.extend(["restore".to_owned(), point.label()]);
        match point.state {
            State::Unreadable => return None,
            _ if self.on_host.is_none() || !is_sound => {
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

    fn server(&self, name: &str) -> Arc<Server> {
        let points = self.points.get(name).cloned().unwrap_or_default();
        let standing = self.standings.get(name).cloned().unwrap_or_default();
        let volumes = self.on_host.iter().flat_map(|on| &on.target.volumes);
        let required = volumes.filter(|volume| volume.role == Role::Required);
        Arc::new(Server {
            health: match &self.on_host {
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
        match &self.on_host {
            Some(host) => host.file.clone(),
            None => self.access.shown_location(),
        }
    }

    fn read(&mut self) -> Fleet {
        if let Err(error) = self.refresh() {
            return Fleet::unread(self.name(), error.with_causes());
        }
        let mut fleet = Fleet::default();
        if let Some(host) = &self.on_host {
            fleet.servers.push(self.server(&host.target.name));
            return fleet;
        }
        for (name, points) in &self.points {
            if name.is_empty() && points.iter().all(|point| point.problem.is_some()) {
                fleet
                    .errors
                    .extend(points.iter().map(|point| super::Unread {
                        source: format!("snapshot {}", point.label()),
                        message: point.problem.clone().unwrap_or_default(),
                    }));
            } else {
                fleet.servers.push(self.server(name));
            }
        }
        fleet
    }
}
