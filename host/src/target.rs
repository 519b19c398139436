//! From settings and a target file to a target, its server and its repository.

use std::path::{Path, PathBuf};

use savepoint_engine::error::{Error, Result};
use savepoint_engine::points::Owner;
use savepoint_engine::{Control, Subject, access, restore};
use savepoint_manifest::{CopySpec, Operation, Problem, Profile, Target, TargetSpec, local_path};
use savepoint_repository::{Access, Session};

use crate::files::{absolute, invalid, parse, without_dots};
use crate::home;
use crate::runtime::{self, Discovery};
use crate::server::{self, Host, Purpose};
use crate::settings::Settings;
use crate::spec::{Typed, places_of_defaults};
use crate::ways::{Ways, no_such_copy};

/// A target, as it is loaded on this machine.
pub struct HostTarget {
    /// What it was loaded with.
    pub settings: Settings,
    /// Its paths are absolute.
    pub target: Target,
    /// The target file's folder, or else the current one.
    pub folder: PathBuf,
    /// Where its points can be copied to. With `--copy`, the target's own repository is among them.
    pub copies: Vec<CopySpec>,
    ways: Ways,
    discovery: Discovery,
}

impl HostTarget {
    /// Reads the target, the defaults beside it and its profile, and applies the settings.
    pub fn load(settings: &Settings) -> Result<Self> {
        Self::load_with(settings, |_| {})
    }

    /// For a restore or wipe, whose safety point belongs to the server whose files it holds. So
    /// `--server` names only a target that has no name of its own.
    pub fn load_under_own_name(settings: &Settings) -> Result<Self> {
        let own = Typed::read(settings)?.spec.name;
        Self::load_with(settings, |spec| spec.name = own.or(spec.name.take()))
    }

    /// `adjust` applies a command's own flags.
    pub(crate) fn load_with(
        settings: &Settings,
        adjust: impl FnOnce(&mut TargetSpec),
    ) -> Result<Self> {
        let typed = Typed::read(settings)?;
        let profile = typed.profile_file()?;
        let Typed { mut spec, folder } = typed;
        spec.name = settings.server.clone().or(spec.name);
        let unadjusted = spec.clone();
        adjust(&mut spec);
        if settings.has_target() && spec.retention.is_some() && spec.name.is_none() {
            let message = "it has a retention but no name, so it would also forget the points of other nameless targets";
            return Err(invalid(
                settings.source(),
                vec![Problem::error("no-name", message, "add `name:`")],
            ));
        }
        let profile = profile.map(|file| parse(&file, Profile::parse));
        let profile = profile.transpose()?;
        let resolve = |spec: &TargetSpec| -> Result<Target> {
            let mut target = spec
                .resolve(profile.as_ref())
                .map_err(|problems| invalid(settings.source(), problems))?;
            home::expand_target(&folder, &mut target)?;
            target.anchor(&folder);
            target.state_dir = settings.state_dir.clone().or(target.state_dir);
            Ok(target)
        };
        let (mut target, mut discovery) = (resolve(&spec)?, Discovery::default());
        if runtime::can_discover(&target) {
            let profile = profile
                .clone()
                .or_else(|| Profile::builtin(spec.profile.as_ref()?));
            let memory = server::made_base(&target);
            discovery = runtime::discover(&mut spec, &target, &profile.unwrap_or_default(), memory);
            target = resolve(&spec)?;
        }
        let ways = ways_of(settings, &target)?;
        let copies = match &settings.copy {
            Some(name) => change_places(&mut target, name)?,
            None => target.copies.clone(),
        };
        let loaded = Self {
            settings: settings.clone(),
            target,
            folder,
            copies,
            ways,
            discovery,
        };
        Ok(loaded.storing(unadjusted, &spec.volumes, profile.as_ref()))
    }

    /// A target that has no file. Its paths are absolute, and nothing is discovered.
    pub(crate) fn of(target: Target, settings: Settings, folder: PathBuf) -> Result<Self> {
        Ok(Self {
            ways: ways_of(&settings, &target)?,
            copies: target.copies.clone(),
            settings,
            target,
            folder,
            discovery: Discovery::default(),
        })
    }

    /// Of a target that was loaded under its own name. Whoever names another server may think
    /// that it is that one's files which will be replaced.
    pub fn refuse_another_name(&self) -> Result<()> {
        let (name, source) = (&self.target.name, self.settings.source());
        match self.settings.server.as_ref().filter(|other| *other != name) {
            None => Ok(()),
            Some(other) => Err(Error::usage(format!(
                "--server names {other}, but {source} is the target of {name}; name the target whose files are to be replaced with -f or --targets"
            ))),
        }
    }

    /// The server's name, if the user gave one in any way.
    fn server_name(&self) -> Option<&str> {
        (self.settings.has_target() || self.settings.server.is_some()).then_some(&self.target.name)
    }

    /// Whose points are meant, if the user named a server.
    pub fn server(&self) -> Option<Owner> {
        self.server_name().map(|_| self.owner())
    }

    /// Tells its points from those of another server of the same name.
    pub(crate) fn owner(&self) -> Owner {
        server::owner(&self.target)
    }

    /// The repository, unless it is left to restic's variables.
    pub(crate) fn location(&self) -> Option<String> {
        match self.settings.copy {
            Some(_) => self.ways.chosen().repository.clone(),
            None => (self.settings.repository.clone()).or(self.target.repository.clone()),
        }
    }

    /// Equal for two targets that name one repository. It may hold a password, so it is not shown.
    pub fn repository_key(&self) -> String {
        let location = self.ways.chosen().repository.clone().unwrap_or_default();
        let Some(path) = local_path(&location) else {
            return location.trim_end_matches('/').into();
        };
        // By its text alone, since the folder may be on a dead mount.
        without_dots(path).to_string_lossy().into_owned()
    }

    /// Settings that open its repository, and name no server.
    pub(crate) fn repository_alone(&self) -> Settings {
        Settings {
            repository: self.location(),
            password_file: self.password_file().map(Path::to_owned),
            lock_wait: self.settings.lock_wait,
            credentials: self.ways.chosen().clone(),
            ..Settings::default()
        }
    }

    /// Owns the server, and settles what an earlier command left.
    pub(crate) fn own(&self, purpose: Purpose, control: &Control) -> Result<Host> {
        let host = self.own_as_it_is(purpose, control)?;
        restore::refuse_if_unfinished(&self.target)?;
        host.pay_before(purpose)?;
        Ok(host)
    }

    /// Owns the server, and leaves what an earlier command left for the caller to settle.
    pub(crate) fn own_as_it_is(&self, purpose: Purpose, control: &Control) -> Result<Host> {
        self.check_volumes()?;
        let file = self.settings.file.as_deref().map(absolute).transpose()?;
        Host::own(&self.target, file, &self.folder, purpose, control)
    }

    /// The server, to look at without owning it.
    pub fn watch(&self, control: &Control) -> Result<Host> {
        self.check_volumes()?;
        Host::watch(&self.target, &self.folder, control)
    }

    /// Reads the password anew. `may_create` has a person type it twice.
    pub fn access(&self, may_create: bool) -> Result<Access> {
        Ok(self.with_patience(self.ways.access(may_create)?))
    }

    /// Into one of its `copies`.
    pub fn access_to(&self, copy: &CopySpec) -> Result<Access> {
        Ok(self.with_patience(self.ways.access_to(&copy.name)?))
    }

    fn with_patience(&self, mut access: Access) -> Access {
        access.lock_wait = self.settings.lock_wait.unwrap_or(access.lock_wait);
        access
    }

    /// Opens the repository, under a shared lock.
    pub fn session(&self, control: &Control) -> Result<Session> {
        access::open(&self.access(false)?, false, control)
    }

    /// The server as the engine works on it, in a new operation.
    pub(crate) fn subject<'a>(&'a self, host: &'a Host) -> Result<Subject<'a>> {
        Ok(Subject {
            target: &self.target,
            server: host,
            owner: self.owner(),
            operation: Operation {
                uid: uuid::Uuid::new_v4().to_string(),
                generation: 1,
            },
            scratch: host.state_dir().to_owned(),
            protected: self.own_files(host)?,
        })
    }

    /// All that a backup leaves out and a wipe leaves alone because it is Savepoint's own.
    pub fn protected(&self, host: &Host, access: &Access) -> Result<Vec<PathBuf>> {
        let repository = access::local_folder(access)?;
        Ok(repository
            .into_iter()
            .chain(self.own_files(host)?)
            .collect())
    }

    pub(crate) fn own_files(&self, host: &Host) -> Result<Vec<PathBuf>> {
        self.own_files_beside(host.state_dir())
    }

    pub(crate) fn own_files_beside(&self, state_dir: &Path) -> Result<Vec<PathBuf>> {
        let state = state_dir.parent().map(Path::to_owned);
        let mut ours = vec![state, self.settings.file.clone()];
        for way in self.ways.others().chain([self.ways.chosen()]) {
            ours.extend([way.password_file.clone(), way.environment_file.clone()]);
        }
        // One elsewhere is not looked at, since its mount may hang.
        let roots = || self.target.volumes.iter().flat_map(|volume| &volume.path);
        let inside =
            (self.other_folders()).filter(|folder| roots().any(|root| folder.starts_with(root)));
        ours.extend(inside.map(Some));
        ours.extend(places_of_defaults(&self.folder).map(|path| path.exists().then_some(path)));
        ours.iter().flatten().map(|path| absolute(path)).collect()
    }

    /// Those of its other repositories that are folders.
    pub(crate) fn other_folders(&self) -> impl Iterator<Item = PathBuf> {
        let locations = self.ways.others().flat_map(|way| way.repository.as_deref());
        locations.filter_map(|location| absolute(local_path(location)?).ok())
    }

    fn password_file(&self) -> Option<&Path> {
        self.settings
            .password_file
            .as_deref()
            .or(self.target.password_file.as_deref())
    }

    pub(crate) fn check_volumes(&self) -> Result<()> {
        self.discovery.check(&self.target)?;
        let pathless = self
            .target
            .volumes
            .iter()
            .filter(|volume| volume.is_captured() && volume.path.is_none());
        let mut problems: Vec<Problem> = pathless
            .map(|volume| {
                Problem::error(
                    "no-path",
                    format!("volume {} has no path", volume.name),
                    "give it the folder that holds its files",
                )
            })
            .collect();
        if !self
            .target
            .volumes
            .iter()
            .any(|volume| volume.is_captured())
        {
            problems.push(Problem::error(
                "no-volumes",
                "no volume is named that would be captured",
                "pass a target file with -f; `backup` also takes NAME=PATH",
            ));
        }
        if problems.is_empty() {
            Ok(())
        } else {
            Err(invalid(self.settings.source(), problems))
        }
    }
}

/// The flags are about the repository in use.
fn ways_of(settings: &Settings, target: &Target) -> Result<Ways> {
    let main = settings.credentials.clone().for_target(target);
    let mut ways = Ways::new(main, &target.copies, settings.copy.as_deref())?;
    let chosen = ways.chosen_mut();
    chosen.repository = settings.repository.clone().or(chosen.repository.take());
    chosen.password_file = (settings.password_file.clone()).or(chosen.password_file.take());
    Ok(ways)
}

/// Makes a copy the target's repository, with its own retention. Returns the other repositories.
fn change_places(target: &mut Target, name: &str) -> Result<Vec<CopySpec>> {
    let mut others = target.copies.clone();
    let copy = CopySpec::find(&others, name).map_err(no_such_copy)?.clone();
    others.retain(|other| other.name != copy.name);
    let main = CopySpec {
        name: CopySpec::MAIN.into(),
        retention: target.retention.clone(),
        ..CopySpec::default()
    };
    others.insert(0, main);
    (target.repository, target.retention) = (copy.repository, copy.retention);
    (target.password_file, target.environment_file) = (copy.password_file, copy.environment_file);
    Ok(others)
}
