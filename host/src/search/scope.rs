//! Which servers a command is about.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use savepoint_engine::error::{Error, Result};

use super::finder::Finder;
use super::found::Found;
use super::places::Search;
use crate::server;
use crate::settings::Settings;
use crate::target::HostTarget;

/// For a target that names a dead mount, or an engine that hangs.
const PATIENCE: Duration = Duration::from_secs(10);

/// With no search, the settings alone say what is meant. With one, their `server` picks by name.
#[derive(Clone, Default)]
pub struct Scope {
    /// They apply to every server.
    pub settings: Settings,
    /// Where the servers are looked for.
    pub searches: Vec<Search>,
}

impl Scope {
    /// Whether `found` is among the servers that are meant. A place that cannot be searched always is.
    pub fn covers(&self, found: &Found) -> bool {
        let wanted = self.settings.server.as_ref();
        let is_a_place = !found.settings.has_target();
        self.searches.is_empty() || is_a_place || wanted.is_none_or(|name| *name == found.name)
    }

    /// Looks once, and returns the servers that are meant. Fails if there is none.
    pub fn all(&self) -> Result<Vec<Found>> {
        let mut all = Finder::new(&self.settings, &self.searches).look(PATIENCE);
        if let Some(name) = self
            .settings
            .server
            .as_ref()
            .filter(|_| !self.searches.is_empty())
        {
            let named = all.iter().filter(|found| found.name == *name);
            // If one of them has the right to the name, that is the one.
            let named = named
                .min_by_key(|found| (found.clash.is_some(), found.target.is_err()))
                .cloned();
            all = vec![named.ok_or_else(|| self.unknown(name, &all))?];
        }
        match &all[..] {
            [] => Err(Error::usage(format!(
                "there is no target in {}; `savepoint setup` adds one",
                self.places()
            ))),
            [
                Found {
                    settings,
                    target: Err(error),
                    ..
                },
            ] if !settings.has_target() => Err(error.clone()),
            _ => Ok(all),
        }
    }

    /// For a command that changes a server or its points, and so must be told which.
    pub fn one(&self) -> Result<Settings> {
        self.narrow(|_| None)
    }

    /// For a command that can also work on a whole repository, if that is the same for all.
    pub fn one_or_their_repository(&self) -> Result<Settings> {
        self.narrow(|all| match &ways_into_each_repository(all)[..] {
            [ways] => ways.first().cloned(),
            _ => None,
        })
    }

    /// For a restore or wipe. The only server that is found need not be the only one: another may
    /// be a container that is down, or that this search does not cover.
    pub fn one_beyond_doubt(&self) -> Result<Settings> {
        let settings = self.one()?;
        if self.searches.is_empty() || self.settings.server.is_some() {
            return Ok(settings);
        }
        let target = HostTarget::load(&settings)?.target;
        match &server::others_here(&target)?[..] {
            [] => Ok(settings),
            others => Err(Error::usage(format!(
                "only {0} is found, but this machine has also backed up {1}; say --server {0} if that is the one",
                target.name,
                others.join(", ")
            ))),
        }
    }

    fn narrow(&self, of_many: impl FnOnce(&[Found]) -> Option<Settings>) -> Result<Settings> {
        if self.searches.is_empty() {
            return Ok(self.settings.clone());
        }
        match &self.all()?[..] {
            [only] => only.clash.clone().map_or(Ok(only.settings.clone()), Err),
            many => of_many(many).ok_or_else(|| {
                Error::usage(format!("say which server with --server: {}", names(many)))
            }),
        }
    }

    fn unknown(&self, name: &str, all: &[Found]) -> Error {
        let places = all.iter().filter(|found| !found.settings.has_target());
        let unsearched = places
            .filter_map(|found| found.target.as_ref().err())
            .next();
        unsearched.cloned().unwrap_or_else(|| {
            Error::usage(format!(
                "there is no server {name} in {}, which has {}; for the points of a former one, name its repository with -r",
                self.places(),
                names(all)
            ))
        })
    }

    /// Where it looks, for messages.
    pub fn places(&self) -> String {
        Vec::from_iter(self.searches.iter().map(Search::name)).join(" or ")
    }
}

/// For each repository of these servers, the settings that they open it with, which name no
/// server. The most common come first, since a single target may have a wrong password.
pub fn ways_into_each_repository(all: &[Found]) -> Vec<Vec<Settings>> {
    let mut repositories = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for loaded in all.iter().filter_map(|found| found.target.as_ref().ok()) {
        let ways = repositories.entry(loaded.repository_key()).or_default();
        ways.entry(loaded.target.password_file.clone())
            .or_default()
            .push(loaded);
    }
    let each = repositories.into_values().map(|ways| {
        let mut ways = Vec::from_iter(ways.into_values());
        ways.sort_by_key(|users| Reverse(users.len()));
        Vec::from_iter(
            ways.iter()
                .filter_map(|users| Some(users.first()?.repository_alone())),
        )
    });
    each.collect()
}

fn names(all: &[Found]) -> String {
    let mut names = Vec::from_iter(all.iter().map(|found| found.name.as_str()));
    names.sort_unstable();
    names.dedup();
    match names[..] {
        [] => "none".into(),
        _ => names.join(", "),
    }
}
