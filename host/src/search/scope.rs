//! Which servers a command is about.

use std::collections::HashSet;
use std::time::Duration;

use savepoint_engine::error::{Code, Error, Result};

use super::finder::Finder;
use super::found::Found;
use super::places::Search;
use crate::settings::Settings;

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
    /// Whether its server is among those that are meant.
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
            let named = named.min_by_key(|found| found.clash.is_some()).cloned();
            all = vec![named.ok_or_else(|| self.unknown(name, &all))?];
        }
        match &all[..] {
            [] => Err(usage(format!(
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
        self.narrow(|all| {
            <[Settings; 1]>::try_from(one_of_each_repository(all))
                .ok()
                .map(|[one]| one)
        })
    }

    fn narrow(&self, of_many: impl FnOnce(&[Found]) -> Option<Settings>) -> Result<Settings> {
        if self.searches.is_empty() {
            return Ok(self.settings.clone());
        }
        match &self.all()?[..] {
            [only] => only.clash.clone().map_or(Ok(only.settings.clone()), Err),
            many => of_many(many)
                .ok_or_else(|| usage(format!("say which server with --server: {}", names(many)))),
        }
    }

    fn unknown(&self, name: &str, all: &[Found]) -> Error {
        let places = all.iter().filter(|found| !found.settings.has_target());
        let unsearched = places
            .filter_map(|found| found.target.as_ref().err())
            .next();
        unsearched.cloned().unwrap_or_else(|| {
            usage(format!(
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

/// Settings that open each repository of these servers, and name no server.
pub fn one_of_each_repository(all: &[Found]) -> Vec<Settings> {
    let mut seen = HashSet::new();
    let loaded = all.iter().filter_map(|found| found.target.as_ref().ok());
    let first = loaded.filter(|loaded| seen.insert(loaded.repository_key()));
    first.map(|loaded| loaded.repository_alone()).collect()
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

fn usage(message: String) -> Error {
    Error::new(Code::Usage, message)
}
