//! Fills a target in from its container: the volumes, and the image.

use std::path::{Path, PathBuf};
use std::time::Duration;

use savepoint_engine::error::{Code, Error, Result};
use savepoint_manifest::{Problem, Profile, RuntimeRef, Target, TargetSpec};

use super::client::{Docker, missing};
use super::container::{Container, Mount};
use super::memory::{Memory, Seen};
use super::own::own_container;
use super::volumes::{self, Folder, Place};
use crate::files::real;

/// Every command waits for this, also the check that a server's start depends on.
const PATIENCE: Duration = Duration::from_secs(5);

/// What kept a target from being filled in. Commands that need no volume can go on regardless.
#[derive(Clone, Default)]
pub struct Discovery {
    /// Why Savepoint must leave this container alone.
    refusal: Option<String>,
    /// Volumes that would be captured, and have no folder.
    problems: Vec<Problem>,
    /// Why the container was not seen just now. The volumes are then those last seen, if any.
    doubt: Option<String>,
}

impl Discovery {
    /// Fails if no command may work on the volumes of the filled-in `target`.
    pub fn check(&self, target: &Target) -> Result<()> {
        if let Some(why) = &self.refusal {
            return Err(Error::new(Code::Refused, why));
        }
        if !self.problems.is_empty() {
            let error = Error::usage("the container's volumes cannot be used");
            return Err(error.with_problems(self.problems.clone()));
        }
        let mut captured = (target.volumes.iter().filter(|v| v.is_captured())).peekable();
        let has_none = captured.peek().is_none();
        match &self.doubt {
            Some(why) if has_none || captured.any(|volume| volume.path.is_none()) => Err(
                Error::failed(format!("cannot find the server's volumes: {why}")),
            ),
            None if has_none && can_discover(target) => Err(Error::usage(
                "the container has no volume to capture, so its data would not outlive it either; mount a volume where the game saves",
            )),
            _ => Ok(()),
        }
    }
}

/// Whether the target's runtime knows the server's volumes.
pub fn can_discover(target: &Target) -> bool {
    matches!(target.runtime, Some(RuntimeRef::Container { .. }))
}

/// `typed` is `spec` as it resolves so far, with absolute paths. `memory` is a folder that persists.
pub fn discover(
    spec: &mut TargetSpec,
    typed: &Target,
    profile: &Profile,
    memory: Option<PathBuf>,
) -> Discovery {
    let Some(runtime @ RuntimeRef::Container { name, socket }) = &typed.runtime else {
        return Discovery::default();
    };
    let memory = memory.map(|folder| Memory::of(runtime, &folder));
    let mut discovery = Discovery::default();
    let mut look = || -> Result<Option<Seen>> {
        let mut docker = Docker::find(socket)?;
        docker.patience = PATIENCE;
        let Some(container) = docker.container(name)? else {
            return Ok(None);
        };
        discovery.refusal = container.refusal();
        let folders = folders(&docker, &container)?;
        let image = container.image;
        Ok(Some(Seen { image, folders }))
    };
    let seen = look().map_err(|error| error.to_string());
    let seen = match seen.and_then(|seen| seen.ok_or_else(|| missing(name))) {
        Ok(seen) => {
            memory.inspect(|memory| memory.keep(&seen));
            Some(seen)
        }
        Err(why) => {
            discovery.doubt = Some(why);
            memory.and_then(|memory| memory.recall())
        }
    };
    if let Some(Seen { image, folders }) = seen {
        spec.default_image(image);
        let paths = Vec::from_iter(
            typed
                .volumes
                .iter()
                .map(|volume| volume.path.as_deref().map(real)),
        );
        discovery.problems = volumes::merge(&mut spec.volumes, &paths, &folders, profile);
    }
    discovery
}

fn folders(docker: &Docker, container: &Container) -> Result<Vec<Folder>> {
    let own = own_container(docker)?;
    let folder = |mount: &Mount| {
        Ok(Folder {
            mount_path: mount.destination.clone(),
            is_writable: mount.is_writable,
            place: place(docker, mount, own.as_ref())?,
        })
    };
    let mounts = container
        .mounts
        .iter()
        .filter(|mount| !mount.is_system_mount());
    mounts.map(folder).collect()
}

/// Where this process has the mount, or else what would put it within reach.
pub(super) fn locate(
    docker: &Docker,
    mount: &Mount,
    own: Option<&Container>,
) -> Result<Result<PathBuf, String>> {
    let what = (mount.volume.clone()).unwrap_or_else(|| mount.source.display().to_string());
    Ok(match own {
        Some(own) => seen_from(own, mount)
            .ok_or_else(|| format!("mount {what} in Savepoint's container too, at any path")),
        None => lasting_source(docker, mount)?.ok_or_else(|| {
            format!("the engine mounts {what} only while the container runs; mount that storage on the host and give the volume a path")
        }),
    })
}

fn place(docker: &Docker, mount: &Mount, own: Option<&Container>) -> Result<Place> {
    Ok(match locate(docker, mount, own)? {
        Ok(path) if path.metadata().is_ok_and(|found| !found.is_dir()) => Place::SingleFile,
        Ok(path) => Place::At(real(&path)),
        Err(remedy) => Place::OutOfReach(remedy),
    })
}

/// Our own container may have the same mount, or a folder above it, under any path.
fn seen_from(own: &Container, mount: &Mount) -> Option<PathBuf> {
    let path = |ours: &Mount| {
        let below = mount.source.strip_prefix(&ours.source).ok()?;
        Some(Path::new(&ours.destination).iter().chain(below).collect())
    };
    let paths =
        (own.mounts.iter()).filter_map(|ours| Some((ours.source.iter().count(), path(ours)?)));
    paths.max().map(|(_, path)| path)
}

/// A volume with a driver or a device is an empty folder while its container is stopped, and a
/// restore into that would be lost. One that only binds another folder is found at that folder.
fn lasting_source(docker: &Docker, mount: &Mount) -> Result<Option<PathBuf>> {
    let Some(name) = &mount.volume else {
        return Ok(Some(mount.source.clone()));
    };
    let volume = docker.ask(async |api| api.inspect_volume(name).await)?;
    let Some(volume) = volume.filter(|volume| volume.driver == "local") else {
        return Ok(None);
    };
    let option = |name: &str| volume.options.get(name).map_or("", String::as_str);
    let binds = option("o").split(',').any(|flag| flag.ends_with("bind"));
    Ok(match option("device") {
        "" => Some(mount.source.clone()),
        device => binds.then(|| device.into()),
    })
}
