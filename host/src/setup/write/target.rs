//! Writes one server's target, after trying what it would promise.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_engine::server::Server as _;
use savepoint_hooks::{Remote, rcon_password};
use savepoint_manifest::{Problem, Rcon, Role};

use super::console::{self, Console, Source};
use super::files::{HiddenFile, keep_secret};
use super::text::{self, Reach, Secret};
use crate::runtime::{Activity, Port};
use crate::settings::Settings;
use crate::setup::decide::Entry;
use crate::setup::look;
use crate::setup::roster::Roster;
use crate::setup::server::Manager;
use crate::target::HostTarget;

const POLL: Duration = Duration::from_millis(500);

/// What all the new targets of one run have in common.
pub struct Writer<'a> {
    pub roster: &'a Roster,
    /// The lines that the folder's defaults do not have.
    pub shared: &'a str,
    pub panel_token: Option<&'a str>,
    /// A game that runs may still be starting, so its console is waited for until then.
    pub deadline: Instant,
    pub control: &'a Control,
}

impl Writer<'_> {
    /// Returns what the target does not cover or cannot do.
    pub fn write(&self, entry: &Entry) -> Result<Vec<Problem>> {
        // Until its console is found, a profile's hooks may not even resolve.
        let has_hooks = (entry.server.game.as_ref()).is_some_and(|game| game.talks_to_the_game());
        let mut reach = Reach {
            is_mute: has_hooks,
            ..Reach::default()
        };
        let mut notes = Vec::from_iter(self.try_panel(entry, &mut reach)?);
        if has_hooks {
            notes.extend(self.try_console(entry, &mut reach)?);
        }
        let (draft, loaded) = self.draft(entry, &reach)?;
        loaded.check_volumes()?;
        notes.extend(uncovered(entry, &loaded));
        let file = self.roster.settings_of(entry).file.unwrap_or_default();
        draft.keep_as(&file, self.control)?;
        Ok(notes)
    }

    fn draft(&self, entry: &Entry, reach: &Reach) -> Result<(HiddenFile, HostTarget)> {
        let folder = &self.roster.folder;
        let own = text::target(&entry.name, &entry.server, reach, folder)?;
        let draft = HiddenFile::new(folder, &(own + self.shared))?;
        let loaded = HostTarget::load(&Settings {
            file: Some(draft.path().to_owned()),
            ..self.roster.settings.clone()
        })?;
        Ok((draft, loaded))
    }

    fn try_panel(&self, entry: &Entry, reach: &mut Reach) -> Result<Option<Problem>> {
        let why = match (&entry.server.manager, self.panel_token) {
            (Manager::Container { .. } | Manager::Unit { .. } | Manager::Unknown, _) => {
                return Ok(None);
            }
            (Manager::Panel { .. }, None) => "PANEL_TOKEN has no key for its panel".into(),
            (Manager::Panel { url: None, .. }, _) => {
                "no config.yml of Wings names its panel".into()
            }
            (Manager::Panel { .. }, Some(token)) => {
                let file = keep_secret(
                    &self.roster.folder,
                    "panel-token",
                    token.trim(),
                    self.control,
                )?;
                reach.token_file = Some(file);
                let (_draft, loaded) = self.draft(entry, reach)?;
                let status = loaded.watch(self.control)?.status();
                let Some(doubt) = status.doubt() else {
                    return Ok(None);
                };
                reach.token_file = None;
                doubt.to_owned()
            }
        };
        Ok(Some(Problem::warning(
            "not-managed",
            format!("a restore cannot stop this server: {why}"),
            "stop it yourself and pass --assume-stopped, or fill in `runtime` in its target",
        )))
    }

    fn try_console(&self, entry: &Entry, reach: &mut Reach) -> Result<Option<Problem>> {
        let server = &entry.server;
        let places = server.game.iter().flat_map(|game| &game.recognition.rcon);
        let places = Vec::from_iter(places.cloned());
        let environment = match &server.manager {
            Manager::Container { environment, .. } => Some(environment),
            _ => None,
        };
        let read = |pattern: &str| {
            let file = look::matching(server.folder(), pattern)
                .into_iter()
                .next()?;
            look::settings(server.folder(), &file).map(|text| (file, text))
        };
        let found = console::find(&places, environment.unwrap_or(&BTreeMap::new()), &read);
        if let Some(console) = &found {
            self.refer_to(console, entry, reach)?;
        }
        let switch_on = console::remedy(&places, found.as_ref());
        let (why, remedy) = match (&found, &server.manager) {
            (Some(console), _) if !console.is_usable() => ("RCON is off".into(), switch_on),
            (Some(_), Manager::Panel { .. }) if reach.address.is_none() => {
                let remedy =
                    "allocate its RCON port in the panel, and give the target that `rcon.address`";
                ("its RCON port is not published".into(), Some(remedy.into()))
            }
            // A profile's other hooks find their address and password in the container.
            (None, _) if environment.is_none() || !places.is_empty() => {
                ("no settings for its console were found".into(), switch_on)
            }
            _ => match self.knock(entry, reach)? {
                Some(why) => (
                    why,
                    Some("check that the game runs, and the target's `rcon`".into()),
                ),
                None => return Ok(None),
            },
        };
        let remedy =
            remedy.unwrap_or("give its target the hooks that the manual has for this game".into());
        Ok(Some(Problem::warning(
            "no-console",
            format!(
                "the game is not told to save before a backup, so a point of the running server may be torn: {why}"
            ),
            format!("{remedy}; then delete the `hooks` line of its target"),
        )))
    }

    /// Switches the hooks on, unless the game does not answer them. Returns why it does not.
    fn knock(&self, entry: &Entry, reach: &mut Reach) -> Result<Option<String>> {
        reach.is_mute = false;
        let (_draft, loaded) = self.draft(entry, reach)?;
        let host = loaded.watch(self.control)?;
        loop {
            let activity = host.status().activity;
            // One that is down cannot be asked, so its settings are believed.
            let can_answer = matches!(activity, Activity::Running | Activity::Unknown(_));
            let Some(error) = can_answer.then(|| host.check_reachable().err()).flatten() else {
                return Ok(None);
            };
            self.control.check()?;
            if activity != Activity::Running || Instant::now() >= self.deadline {
                reach.is_mute = true;
                return Ok(Some(error.with_causes()));
            }
            std::thread::sleep(POLL);
        }
    }

    /// The password is copied only where the game's own file would not do.
    fn refer_to(&self, console: &Console, entry: &Entry, reach: &mut Reach) -> Result<()> {
        let manager = &entry.server.manager;
        reach.address = address(console, manager);
        // A panel's customer could replace the file with a link to any of root's.
        let is_trusted = !matches!(manager, Manager::Panel { .. });
        reach.password = match (&console.source, &console.password) {
            (Source::Variable(name), _) => Some(Secret::Variable(name.clone())),
            (Source::File(file), Some(password)) if !is_trusted || !yields(file, password) => {
                let name = format!("{}-rcon-password", entry.name.replace('.', "-"));
                let line = format!("password='{password}'");
                Some(Secret::File(keep_secret(
                    &self.roster.folder,
                    &name,
                    &line,
                    self.control,
                )?))
            }
            (Source::File(file), _) => is_trusted.then(|| Secret::File(file.clone())),
        };
        Ok(())
    }
}

/// `None` leaves it to the profile, which for a panel's server would mean another server's port.
fn address(console: &Console, manager: &Manager) -> Option<String> {
    let port = console.port?;
    let host = match manager {
        Manager::Panel { ports, .. } => return published(ports, port),
        Manager::Container { .. } => None,
        _ => console.host.as_deref(),
    };
    Some(match host.unwrap_or("localhost") {
        host if host.contains(':') && !host.starts_with('[') => format!("[{host}]:{port}"),
        host => format!("{host}:{port}"),
    })
}

fn published(ports: &[Port], number: u16) -> Option<String> {
    let port = ports
        .iter()
        .find(|port| port.is_tcp && port.number == number)?;
    port.published
        .first()
        .map(|at| match at.ip().is_unspecified() {
            true => format!("localhost:{}", at.port()),
            false => at.to_string(),
        })
}

/// Whether a backup would read this password from the file.
fn yields(file: &Path, password: &str) -> bool {
    let rcon = Rcon {
        address: String::new(),
        password_env: None,
        password_file: Some(PathBuf::from(file)),
    };
    rcon_password(&rcon, &Remote).is_ok_and(|read| read == password)
}

fn uncovered(entry: &Entry, loaded: &HostTarget) -> Vec<Problem> {
    let unknown = entry.server.game.is_none().then(|| {
        let message = "its game is not known, so it is backed up whole, without being told to save";
        Problem::warning("unknown-game", message, "")
    });
    let partial = loaded
        .target
        .volumes
        .iter()
        .filter(|v| v.role != Role::Required);
    let partial = partial.map(|volume| {
        let what = volume.mount_paths.first().unwrap_or(&volume.name);
        let how = match volume.coverage.include.join(" ") {
            some if volume.is_captured() => format!("only {some} of {what} is backed up"),
            _ => format!("{what} is not backed up"),
        };
        let why = volume.reason.as_ref().map(|why| format!(" ({why})"));
        Problem::warning("not-covered", how + &why.unwrap_or_default(), "")
    });
    unknown.into_iter().chain(partial).collect()
}
