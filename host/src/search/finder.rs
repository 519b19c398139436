//! Loads each target on a thread of its own, so that one on a dead mount holds up no other.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use savepoint_engine::error::Error;

use super::clashes::{Claim, Right, clashes};
use super::containers::Containers;
use super::found::Found;
use super::places::Search;
use crate::errands::Errands;
use crate::files::{absolute, real};
use crate::settings::Settings;
use crate::spec::{Typed, folder_of, places_of_defaults, stem};
use crate::target::HostTarget;

/// A target also depends on what is not watched, such as its profile.
const RELOAD: Duration = Duration::from_secs(60);
/// What failed may have waited only for Docker to come up.
const RETRY: Duration = Duration::from_secs(3);

/// Remembers what it has found, so that looking again costs little.
pub struct Finder {
    settings: Settings,
    /// With none, `settings` name the only target.
    searches: Vec<Search>,
    /// For each search, what it listed when it last succeeded.
    listed: Vec<Vec<Entry>>,
    containers: Arc<Mutex<Containers>>,
    listings: Errands<Vec<Settings>>,
}

struct Entry {
    reading: Reading,
    loading: Option<Receiver<Reading>>,
    /// When the last loading began, and what the files were like then.
    began: Option<(Instant, Vec<Stamp>)>,
}

#[derive(Clone)]
struct Reading {
    found: Found,
    roots: Vec<PathBuf>,
    profile: Option<PathBuf>,
    has_points: bool,
}

#[derive(PartialEq)]
enum Stamp {
    Missing,
    /// Its inode, size and ctime.
    File(u64, u64, i64, i64),
    /// It is not followed here, since it may lead to a dead mount.
    Link,
}

impl Finder {
    /// Nothing is read yet.
    pub fn new(settings: &Settings, searches: &[Search]) -> Self {
        let listed = match searches {
            [] => vec![vec![Entry::new(settings.clone())]],
            _ => searches.iter().map(|_| Vec::new()).collect(),
        };
        Self {
            settings: settings.clone(),
            searches: searches.to_vec(),
            listed,
            containers: Arc::default(),
            listings: Errands::default(),
        }
    }

    /// A place that cannot be searched is among the results, as are the targets that it last had.
    /// It waits as long as `patience` for the targets that are new or have changed.
    pub fn look(&mut self, patience: Duration) -> Vec<Found> {
        let mut failures = Vec::new();
        let errands = self.searches.iter().map(|search| {
            let (search, settings) = (search.clone(), self.settings.clone());
            let containers = Arc::clone(&self.containers);
            (search.name(), move || search.list(&settings, &containers))
        });
        let listings = self.listings.run(errands, patience);
        for ((search, listing), entries) in self.searches.iter().zip(listings).zip(&mut self.listed)
        {
            match listing {
                Ok(now) => *entries = carry_over(std::mem::take(entries), now),
                Err(error) => failures.push(Found {
                    name: search.name(),
                    source: search.name(),
                    settings: self.settings.clone(),
                    target: Err(error),
                    clash: None,
                }),
            }
        }
        let entries = self.listed.iter_mut().flatten();
        let begun = Vec::from_iter(entries.filter_map(Entry::load_if_stale));
        let deadline = Instant::now() + patience;
        begun.into_iter().for_each(|entry| entry.wait(deadline));

        let readings = Vec::from_iter(self.listed.iter().flatten().map(|entry| &entry.reading));
        let mut found = settle(&readings);
        found.extend(failures);
        found
    }
}

fn carry_over(mut before: Vec<Entry>, now: Vec<Settings>) -> Vec<Entry> {
    let entry = |settings: Settings| {
        let is_it = |entry: &Entry| entry.reading.found.settings.has_the_target_of(&settings);
        match before.iter().position(is_it) {
            Some(index) => before.swap_remove(index),
            None => Entry::new(settings),
        }
    };
    now.into_iter().map(entry).collect()
}

/// Drops the files that are profiles, and marks the targets that give way.
fn settle(readings: &[&Reading]) -> Vec<Found> {
    let is_a_profile = |reading: &Reading| {
        let file = &reading.found.settings.file;
        let mut others = readings.iter();
        others.any(|other| {
            file.is_some() && other.profile == *file && other.found.settings.file != *file
        })
    };
    let readings = Vec::from_iter(readings.iter().filter(|reading| !is_a_profile(reading)));
    // One that has never loaded may be any stray file, and so takes nothing from a sound one.
    let has_loaded = |reading: &Reading| !reading.roots.is_empty();
    let claimants = readings.iter().filter(|reading| has_loaded(reading));
    let claims = claimants.map(
        |Reading {
             found,
             roots,
             has_points,
             ..
         }| Claim {
            has_points: *has_points,
            source: &found.source,
            name: &found.name,
            roots,
            right: match (
                &found.settings.file,
                found.name == own_name(&found.settings),
            ) {
                (Some(_), true) => Right::FileNamedAfterServer,
                (Some(_), false) => Right::File,
                (None, true) => Right::ContainerNamedAfterServer,
                (None, false) => Right::Container,
            },
        },
    );
    let mut refusals = clashes(&Vec::from_iter(claims)).into_iter();
    let found = |reading: &&&Reading| {
        let refusal = has_loaded(reading).then(|| refusals.next().flatten());
        Found {
            clash: refusal.flatten().map(Error::usage),
            ..reading.found.clone()
        }
    };
    readings.iter().map(found).collect()
}

impl Entry {
    fn new(settings: Settings) -> Self {
        let source = settings.source();
        let silent = format!("{source} does not answer; check the mounts that it names");
        let found = Found {
            name: own_name(&settings),
            source,
            settings,
            target: Err(Error::failed(silent)),
            clash: None,
        };
        Self {
            reading: Reading {
                found,
                roots: Vec::new(),
                profile: None,
                has_points: false,
            },
            loading: None,
            began: None,
        }
    }

    /// Returns itself if it has begun to load.
    fn load_if_stale(&mut self) -> Option<&mut Self> {
        self.wait(Instant::now());
        let stamps = stamps(&self.reading.found.settings);
        let lasts = self.reading.found.target.as_ref().map_or(RETRY, |_| RELOAD);
        let is_fresh = self.began.as_ref().is_some_and(|(time, before)| {
            time.elapsed() < lasts && *before == stamps && !stamps.contains(&Stamp::Link)
        });
        if is_fresh || self.loading.is_some() {
            return None;
        }
        let ((sender, receiver), last) = (mpsc::channel(), self.reading.clone());
        let thread = std::thread::Builder::new().spawn(move || load(last, &sender));
        thread.ok()?;
        (self.loading, self.began) = (Some(receiver), Some((Instant::now(), stamps)));
        Some(self)
    }

    fn wait(&mut self, deadline: Instant) {
        while let Some(loading) = &self.loading {
            match loading.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(reading) => self.reading = reading,
                Err(RecvTimeoutError::Disconnected) => self.loading = None,
                Err(RecvTimeoutError::Timeout) => return,
            }
        }
    }
}

/// What cannot be read stays as in the last reading. The volumes come last, since they may hang.
fn load(mut reading: Reading, sender: &Sender<Reading>) {
    let found = &mut reading.found;
    if let Ok(typed) = Typed::read(&found.settings) {
        let profile = typed.profile_file().ok().flatten();
        reading.profile = profile.map(|file| resolve_folder(&file));
        found.name = typed.spec.name.unwrap_or(own_name(&found.settings));
    }
    let loaded = HostTarget::load(&found.settings);
    found.target = loaded.and_then(|loaded| loaded.check_volumes().map(|()| Arc::new(loaded)));
    if let Ok(loaded) = &found.target {
        found.name.clone_from(&loaded.target.name);
        let volumes = loaded.target.volumes.iter().filter(|v| v.is_captured());
        reading.roots = volumes.filter_map(|volume| volume.path.clone()).collect();
        let record = loaded.logbook().ok().and_then(|logbook| logbook.read());
        reading.has_points = record.is_some_and(|record| record.standing.newest().is_some());
        let _ = sender.send(reading.clone());
        for root in &mut reading.roots {
            *root = real(root);
        }
    }
    let _ = sender.send(reading);
}

/// Spells the path as a listing of its folder does.
fn resolve_folder(file: &Path) -> PathBuf {
    let resolved = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    resolved().unwrap_or(file.to_owned())
}

fn own_name(settings: &Settings) -> String {
    let container = settings.container.as_ref().map(|one| one.container.clone());
    (settings.file.as_deref().map(stem).or(container)).unwrap_or_default()
}

fn stamps(settings: &Settings) -> Vec<Stamp> {
    let folder = folder_of(settings).ok().flatten();
    let defaults = folder.iter().flat_map(|folder| places_of_defaults(folder));
    let own = settings
        .file
        .as_deref()
        .and_then(|file| absolute(file).ok());
    let stamp = |path: PathBuf| match path.symlink_metadata() {
        Ok(link) if link.is_symlink() => Stamp::Link,
        Ok(file) => Stamp::File(file.ino(), file.size(), file.ctime(), file.ctime_nsec()),
        Err(_) => Stamp::Missing,
    };
    defaults.chain(own).map(stamp).collect()
}
