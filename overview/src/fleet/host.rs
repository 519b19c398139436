//! All the servers of this host, as they come and go. Each repository is read once for them all.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_host::search::{Finder, Found, Scope};
use savepoint_host::{Errands, HostTarget, OnHost};

use super::model::{Fleet, Source};
use super::news::News;
use super::repository::InRepository;

/// For the targets, and again for their volumes.
const LOCAL_PATIENCE: Duration = Duration::from_secs(2);

/// Empty until the repository has been read.
type Shelf = Arc<Mutex<Option<InRepository>>>;

/// The servers that a search finds. One that hangs is an error, and hides no other.
pub struct ThisHost {
    scope: Scope,
    finder: Finder,
    control: Control,
    patience: Duration,
    repositories: BTreeMap<String, Shelf>,
    about_servers: Errands<OnHost>,
    about_repositories: Errands<Fleet>,
    news: News,
}

impl ThisHost {
    /// A reading waits as long as `patience` for a repository.
    pub fn new(scope: &Scope, patience: Duration, control: &Control) -> Self {
        let mut scope = scope.clone();
        // Several threads cannot ask for a password at once.
        scope.settings.credentials.ask = None;
        Self {
            finder: Finder::new(&scope.settings, &scope.searches),
            scope,
            control: control.clone(),
            patience,
            repositories: BTreeMap::new(),
            about_servers: Errands::default(),
            about_repositories: Errands::default(),
            news: News::default(),
        }
    }

    /// By repository and password, since one may be wrong, with a target that opens it. The rest go to `failed`.
    fn servers(
        &mut self,
        failed: &mut Vec<Fleet>,
    ) -> BTreeMap<String, (Arc<HostTarget>, Vec<OnHost>)> {
        let mut all = self.finder.look(LOCAL_PATIENCE.max(self.patience / 4));
        all.retain(|found| self.scope.covers(found));
        let errand = |found: &Found| {
            let (loaded, control) = (found.usable().cloned(), self.control.clone());
            (found.source.clone(), move || {
                OnHost::new(&*loaded?, &control)
            })
        };
        let answers = self
            .about_servers
            .run(all.iter().map(errand), LOCAL_PATIENCE);
        let mut servers = BTreeMap::new();
        for (found, answer) in all.into_iter().zip(answers) {
            match answer.and_then(|on_host| Ok((on_host, found.target?))) {
                Ok((on_host, loaded)) => {
                    let entry = servers.entry(format!(
                        "{}\0{:?}",
                        loaded.repository_key(),
                        loaded.target.password_file
                    ));
                    entry.or_insert((loaded, Vec::new())).1.push(on_host);
                }
                Err(error) => failed.push(Fleet::unread(found.source, error.with_causes())),
            }
        }
        servers
    }
}

impl Source for ThisHost {
    fn name(&self) -> String {
        self.scope.places()
    }

    fn read(&mut self) -> Fleet {
        let mut parts = Vec::new();
        let servers = self.servers(&mut parts);
        self.news = News::after(servers.values().flat_map(|(_, on_hosts)| on_hosts));
        self.repositories.retain(|key, _| servers.contains_key(key));
        let sources = servers.values().map(|(_, on_hosts)| {
            Vec::from_iter(on_hosts.iter().map(|on_host| on_host.source.clone()))
        });
        let sources = Vec::from_iter(sources);
        let errands = servers.into_iter().map(|(key, (loaded, on_hosts))| {
            let shelf = Arc::clone(self.repositories.entry(key.clone()).or_default());
            let control = self.control.clone();
            (key, move || read(&shelf, &loaded, on_hosts, &control))
        });
        let answers = self.about_repositories.run(errands, self.patience);
        for (sources, answer) in sources.into_iter().zip(answers) {
            match answer {
                Ok(fleet) => parts.push(fleet),
                Err(error) => parts.extend(
                    (sources.into_iter()).map(|source| Fleet::unread(source, error.with_causes())),
                ),
            }
        }
        Fleet::merge(parts, jiff::Timestamp::now())
    }

    fn has_news(&self) -> bool {
        self.news.has_come()
    }
}

/// After a failure the shelf stays empty, so that a password that was mended is read anew.
fn read(
    shelf: &Shelf,
    loaded: &HostTarget,
    on_hosts: Vec<OnHost>,
    control: &Control,
) -> Result<Fleet> {
    let mut shelf = shelf.lock().unwrap_or_else(PoisonError::into_inner);
    let mut repository = (shelf.take()).map_or_else(|| InRepository::new(loaded, control), Ok)?;
    repository.show_only(on_hosts);
    let fleet = repository.try_to_read()?;
    *shelf = Some(repository);
    Ok(fleet)
}
