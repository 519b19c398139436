//! A target as it was typed, together with what the targets of its folder share.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_manifest::{Profile, Shared, TargetSpec};

use crate::files::{ENDINGS, absolute, invalid, parse};
use crate::home;
use crate::settings::Settings;

/// States once what the targets beside it share. It may also end in `.yml` or `.json`.
pub const DEFAULTS_FILE: &str = "savepoint-defaults.yaml";

pub(crate) struct Typed {
    pub spec: TargetSpec,
    /// What its paths are relative to.
    pub folder: PathBuf,
}

impl Typed {
    pub fn read(settings: &Settings) -> Result<Self> {
        let file = settings.file.as_deref().map(absolute).transpose()?;
        if let Some(file) = file.as_ref().filter(|file| is_named_like_defaults(file)) {
            let message = format!(
                "{} is not a target: the name {DEFAULTS_FILE}, in lower case, is for what targets share; name a server's own file",
                file.display()
            );
            return Err(Error::usage(message));
        }
        let folder = folder_of(settings)?;
        let defaults = folder.as_deref().map(defaults_in).transpose()?.flatten();
        let folder = folder.map_or_else(|| absolute(Path::new(".")), Ok)?;
        let shared = defaults
            .map(|file| parse(&file, Shared::parse))
            .transpose()?;
        // The default folder may be a link to this one. The state folder is named after the volumes'
        // paths, so both spellings must give the same.
        let real = shared.as_ref().and_then(|_| folder.canonicalize().ok());
        let folder = real.unwrap_or(folder);
        let refuse = |problem| invalid(settings.source(), vec![problem]);
        let spec = match (file, &settings.container, shared) {
            (Some(file), _, None) => parse(&file, TargetSpec::parse)?,
            (Some(file), _, Some(shared)) => {
                let mut spec = parse(&file, |bytes| shared.under(bytes))?;
                spec.name.get_or_insert_with(|| stem(&file));
                spec
            }
            (None, Some(labels), shared) => {
                labels.spec(&shared.unwrap_or_default()).map_err(refuse)?
            }
            (None, None, Some(shared)) => shared.under(b"").map_err(refuse)?,
            (None, None, None) => TargetSpec::default(),
        };
        Ok(Self { spec, folder })
    }

    /// A word that is no file is left for `resolve`, whose error lists the built-in profiles.
    pub fn profile_file(&self) -> Result<Option<PathBuf>> {
        let Self { spec, folder } = self;
        let name = spec.profile.as_ref();
        name.filter(|name| Profile::builtin(name).is_none())
            .filter(|name| name.contains(['/', '.']) || folder.join(name).is_file())
            .map(|name| Ok(folder.join(home::expand_in(folder, name.as_ref())?)))
            .transpose()
    }
}

/// The folder whose defaults apply, if it has any.
pub(crate) fn folder_of(settings: &Settings) -> Result<Option<PathBuf>> {
    match &settings.file {
        Some(file) => Ok(absolute(file)?.parent().map(Path::to_owned)),
        None => settings.folder.as_deref().map(absolute).transpose(),
    }
}

pub(crate) fn stem(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}

/// Where the folder's defaults may be.
pub(crate) fn places_of_defaults(folder: &Path) -> [PathBuf; 3] {
    ENDINGS.map(|ending| folder.join(DEFAULTS_FILE).with_extension(ending))
}

fn is_named_like_defaults(file: &Path) -> bool {
    stem(file).eq_ignore_ascii_case(&stem(DEFAULTS_FILE.as_ref()))
}

fn defaults_in(folder: &Path) -> Result<Option<PathBuf>> {
    let places = places_of_defaults(folder).into_iter();
    let mut found = places.filter_map(|path| Some((path.symlink_metadata().ok()?.uid(), path)));
    let Some((owner, path)) = found.next() else {
        return Ok(None);
    };
    let refuse = |message| Err(Error::usage(message));
    if let Some((_, other)) = found.next() {
        let (path, other) = (path.display(), other.display());
        return refuse(format!("both {path} and {other} exist; keep one"));
    }
    // In a folder such as /tmp, a stranger could otherwise add hooks to anyone's target.
    let above = folder.metadata();
    let above = above.context(|| format!("cannot read {}", folder.display()))?;
    if ![0, geteuid().as_raw(), above.uid()].contains(&owner) {
        return refuse(format!(
            "{} belongs to another user than its folder does; change its owner, or move the target away",
            path.display()
        ));
    }
    Ok(Some(path))
}
