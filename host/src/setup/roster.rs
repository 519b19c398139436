//! All that `setup` knows before it asks or writes anything.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use savepoint_engine::error::{Error, Result};
use savepoint_manifest::{Problem, Selection, Severity, Volume};

use super::decide::{Entry, Novelty, Taken, decide};
use super::find::{Findings, Wanted, find};
use super::look;
use super::server::{Place, Server};
use crate::files::absolute;
use crate::search::{Finder, Found, Search, default_folder};
use crate::settings::Settings;
use crate::spec::{places_of_defaults, stem};
use crate::target::HostTarget;

/// A target that takes longer to load counts as unreadable.
const PATIENCE: Duration = Duration::from_secs(30);

/// The servers that were found, and the folder of targets as it is. Making it changes no target.
pub struct Roster {
    /// The folder of targets, free of symlinks. It may not exist yet.
    pub folder: PathBuf,
    /// There is at least one.
    pub entries: Vec<Entry>,
    /// What was not searched, and what is left out.
    pub notes: Vec<Problem>,
    /// The folder's defaults, read as a target of their own.
    pub(super) defaults: Option<Arc<HostTarget>>,
    existing: Vec<Found>,
    /// New defaults would also apply to older targets and labelled containers, and could move their
    /// backups or forget their points. So they are written only where there are none of those.
    pub(super) may_add_defaults: bool,
    /// Whether the user chose the one server's name.
    pub(super) is_name_given: bool,
    /// The user's, without what would override a target.
    pub(super) settings: Settings,
}

impl Roster {
    /// `settings.server` is the name for the one server that is found.
    pub fn make(wanted: &Wanted, folder: Option<&Path>, settings: &Settings) -> Result<Self> {
        let folder = folder_of_targets(folder)?;
        let Findings {
            mut servers,
            mut notes,
            has_labelled,
        } = find(wanted)?;
        match (&settings.server, &mut servers[..]) {
            (Some(name), [only]) => only.label.clone_from(name),
            (Some(_), [_, _, ..]) => {
                return Err(Error::usage(
                    "--server names one server, but there are several; name the one to set up",
                ));
            }
            _ => {}
        }
        let is_name_given = settings.server.is_some();
        let settings = settings.without_overrides();
        let (defaults, existing) = read(&folder, &settings)?;
        if defaults.is_none()
            && existing.iter().all(|found| found.target.is_err())
            && let Some(stray) = existing.first()
        {
            let message = format!(
                "{} is not a target that can be used; give --dir a folder of its own",
                stray.source
            );
            return Err(Error::usage(message));
        }
        let taken = existing
            .iter()
            .map(|found| taken(found, &servers))
            .collect();
        let (entries, refusals) = decide(servers, taken);
        if !wanted.named.is_empty() && !refusals.is_empty() {
            return Err(Error::refused(refusals));
        }
        notes.extend(refusals);
        notes.extend(existing.iter().filter_map(|found| {
            let why = found.usable().err()?.with_causes();
            Some(Problem::warning("unusable-target", why, ""))
        }));
        notes
            .iter_mut()
            .for_each(|note| note.severity = Severity::Warning);
        if entries.is_empty() {
            let message = "found no game server to back up; name its folder, container or unit, as in `savepoint setup /srv/minecraft`";
            return Err(Error::failed(message).with_problems(notes));
        }
        Ok(Self {
            folder,
            entries,
            notes,
            may_add_defaults: defaults.is_none() && existing.is_empty() && !has_labelled,
            defaults,
            existing,
            is_name_given,
            settings,
        })
    }

    /// The servers that have no target yet.
    pub fn new_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(|entry| entry.novelty == Novelty::New)
    }

    /// Whether commands will have to be told which server is meant.
    pub fn has_several_targets(&self) -> bool {
        self.existing.len() + self.new_entries().count() > 1
    }

    /// Where the folder's targets are backed up to already.
    pub fn repository(&self) -> Option<String> {
        self.model().and_then(|model| model.location())
    }

    /// The file that holds the password of that repository.
    pub fn password_file(&self) -> Option<PathBuf> {
        self.model()?.target.password_file.clone()
    }

    /// They load the target of `entry`, once it has one.
    pub fn settings_of(&self, entry: &Entry) -> Settings {
        let mut known = self
            .existing
            .iter()
            .filter(|found| found.name == entry.name);
        known.next().map_or_else(
            || Settings {
                file: Some(self.folder.join(format!("{}.yaml", entry.name))),
                ..self.settings.clone()
            },
            |found| found.settings.clone(),
        )
    }

    pub(super) fn has_target(&self, name: &str) -> bool {
        self.existing.iter().any(|found| found.name == name)
    }

    /// What a new target takes its repository from.
    pub(super) fn model(&self) -> Option<&Arc<HostTarget>> {
        let targets = self
            .existing
            .iter()
            .filter_map(|found| found.target.as_ref().ok());
        let mut all = self.defaults.iter().chain(targets);
        all.find(|loaded| loaded.location().is_some())
    }
}

/// The one that is `named`, or else the default one, free of symlinks. It may not exist yet.
pub(super) fn folder_of_targets(named: Option<&Path>) -> Result<PathBuf> {
    let no_home =
        || Error::usage("there is no home folder for the targets; set HOME, or pass --dir");
    let folder = named.map_or_else(|| default_folder().ok_or_else(no_home), absolute)?;
    Ok(look::place(&folder).path)
}

/// The folder's defaults, and its targets.
pub(super) fn read(
    folder: &Path,
    settings: &Settings,
) -> Result<(Option<Arc<HostTarget>>, Vec<Found>)> {
    if !folder.exists() {
        return Ok((None, Vec::new()));
    }
    let shared = Settings {
        folder: Some(folder.to_owned()),
        ..settings.clone()
    };
    let has_defaults = places_of_defaults(folder).iter().any(|file| file.exists());
    let defaults = has_defaults.then(|| HostTarget::load(&shared).map(Arc::new));
    let existing = Finder::new(settings, &[Search::Folder(folder.to_owned())]).look(PATIENCE);
    match existing.iter().find(|found| !found.settings.has_target()) {
        Some(Found {
            target: Err(unread),
            ..
        }) => Err(unread.clone()),
        _ => Ok((defaults.transpose()?, existing)),
    }
}

fn taken(found: &Found, servers: &[Server]) -> Taken {
    let volumes = found
        .target
        .iter()
        .flat_map(|loaded| &loaded.target.volumes);
    let is_left_out = |world: &&Place| {
        let covers = |volume: &Volume| {
            let root = look::place(volume.path.as_ref()?).path;
            let below = world.path.strip_prefix(root).ok()?;
            let selection = Selection::new(&volume.coverage).ok()?;
            Some(below == Path::new("") || selection.scope(below, true).is_covered())
        };
        volumes
            .clone()
            .filter(|v| v.is_captured())
            .filter_map(covers)
            .max()
            == Some(false)
    };
    let worlds = servers.iter().map(|server| &server.world.place);
    let places = |loaded: &Arc<HostTarget>| {
        let captured = loaded.target.volumes.iter().filter(|v| v.is_captured());
        captured
            .filter_map(|volume| volume.path.as_deref().map(look::place))
            .collect()
    };
    Taken {
        name: found.name.clone(),
        left_out: worlds.filter(is_left_out).cloned().collect(),
        stem: found.settings.file.as_deref().map(stem).unwrap_or_default(),
        places: found.target.as_ref().ok().map(places),
    }
}
