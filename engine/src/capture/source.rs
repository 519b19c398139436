//! A volume that is open for reading, with what is known of its entries.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Globs, Problem, Selection, Target, Volume};
use savepoint_repository::NodeKind;

use crate::control::Control;
use crate::disk::{Dir, FileSystem, Stat};
use crate::error::{Context, Error, Result};
use crate::tree::{Change, Entry, Findings, Scan, Watch};

/// A live volume whose files are read.
pub struct Source {
    /// Its coverage includes the boundaries found so far.
    pub volume: Volume,
    /// Free of symlinks.
    pub path: PathBuf,
    /// Its root.
    pub dir: Dir,
    /// Tells whether its timestamps can be believed.
    pub file_system: FileSystem,
    /// Stays the same while the volume stays mounted. A file's stat is believed only if the last
    /// point has the same id.
    pub mount_id: Option<String>,
    /// Its entries, as of the last walk.
    pub tree: Entry,
    /// Whether a file that is mounted singly is read. A restore could not replace it.
    pub(crate) takes_mounted_files: bool,
    /// Mounts that nothing declares or excludes.
    pub mounts: Vec<PathBuf>,
    pub(crate) volatile: Globs,
    selection: Selection,
    watch: Watch,
}

impl Source {
    /// Opens and scans the volumes that a backup captures, but for those whose root is missing.
    pub fn scan_all(
        target: &Target,
        protected: &[PathBuf],
        control: &Control,
    ) -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        for volume in target.volumes.iter().filter(|volume| volume.is_captured()) {
            if let Some(path) = root_of(volume)? {
                let mut volume = volume.clone();
                volume.coverage.boundaries.extend(boundaries(
                    target,
                    &volume.name,
                    &path,
                    protected,
                )?);
                let mut source = Self::open(volume, path)?;
                source.takes_mounted_files = true;
                source.refresh(false, control)?;
                sources.push(source);
            }
        }
        Ok(sources)
    }

    pub(crate) fn open(mut volume: Volume, path: PathBuf) -> Result<Self> {
        let unreadable = || format!("cannot read volume {} at {}", volume.name, path.display());
        let dir = Dir::open(&path).context(unreadable)?;
        let tree = Entry::empty_root(Stat::of(&dir).context(unreadable)?);
        volume.coverage.boundaries.sort();
        volume.coverage.boundaries.dedup();
        let selection = Selection::new(&volume.coverage).map_err(bad_globs)?;
        let volatile = Globs::new(&volume.volatile).map_err(bad_globs)?;
        let file_system = FileSystem::of(&dir);
        Ok(Self {
            volume,
            path,
            file_system,
            mount_id: file_system.mount_id(&dir),
            dir,
            tree,
            takes_mounted_files: false,
            watch: Watch::default(),
            mounts: Vec::new(),
            selection,
            volatile,
        })
    }

    /// Walks the volume again, and returns what changed.
    pub(crate) fn refresh(
        &mut self,
        freeze_volatile: bool,
        control: &Control,
    ) -> Result<Vec<Change>> {
        self.check_root()?;
        let frozen = freeze_volatile.then_some(&self.volatile);
        let scan = Scan {
            root_path: &self.path,
            selection: &self.selection,
            frozen,
            takes_mounted_files: self.takes_mounted_files,
            watch: &self.watch,
            control,
        };
        let Findings {
            changes,
            mounts,
            excluded_mounts,
        } = scan.refresh(&self.dir, &mut self.tree)?;
        let boundaries = &mut self.volume.coverage.boundaries;
        boundaries.extend(
            mounts
                .iter()
                .chain(&excluded_mounts)
                .map(|path| boundary(path)),
        );
        boundaries.sort();
        boundaries.dedup();
        self.mounts = mounts;
        Ok(changes)
    }

    /// Call this before a [`Self::refresh`], to be able to ask what it [missed](Self::missed).
    pub(super) fn watch(&mut self) {
        self.watch.begin();
    }

    /// Where names have come or gone since the last walk listed them.
    pub(super) fn missed(&self) -> Vec<Change> {
        self.watch.missed(&self.dir, &self.tree, &self.selection)
    }

    /// Brings one file's entry up to date, in a folder that the last walk has listed. Reads nothing.
    pub(super) fn relist(&mut self, path: &Path) -> Result<()> {
        self.tree.detach(path);
        let Some(file) = self.open_file(path).filter(|_| self.covers(path)) else {
            return Ok(());
        };
        let stat = Stat::of(file).context(|| format!("cannot read {}", self.label(path)))?;
        self.tree.attach_unread(path, stat);
        Ok(())
    }

    pub(super) fn covers(&self, file: &Path) -> bool {
        self.selection.scope(file, false).is_covered()
    }

    /// `None` unless it is a plain file that can be read. No symlink is followed.
    pub(super) fn open_file(&self, path: &Path) -> Option<File> {
        let (folder, name) = self.dir.parent_of(path).ok()?;
        let is_file = folder.stat(name).ok()??.kind == NodeKind::File;
        is_file.then(|| folder.open_file(name).ok())?
    }

    pub(super) fn label(&self, path: &Path) -> String {
        label(&self.volume.name, path)
    }

    /// Whether it holds nothing but folders.
    pub(crate) fn is_empty(&self) -> bool {
        fn has_files(folder: &Entry) -> bool {
            folder.entries().files().any(|file| file.is_kept())
                || folder.subfolders().iter().any(has_files)
        }
        !has_files(&self.tree)
    }

    /// Our handle would go on showing a root that has been moved away or mounted over.
    fn check_root(&self) -> Result<()> {
        let now = Dir::open(&self.path).and_then(Stat::of);
        let now = now.context(|| format!("cannot read {}", self.path.display()))?;
        if (now.device, now.inode) != (self.tree.stat.device, self.tree.stat.inode) {
            let path = self.path.display();
            return Err(Error::failed(format!(
                "{path} was replaced by another folder meanwhile; try again"
            )));
        }
        Ok(())
    }
}

/// How a manifest names a file.
pub fn label(volume: &str, path: &Path) -> String {
    format!("{volume}/{}", path.display())
}

/// Where the volume really is, or `None` if it is not there.
pub fn root_of(volume: &Volume) -> Result<Option<PathBuf>> {
    let Some(path) = &volume.path else {
        return Ok(None);
    };
    match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other
            .map(Some)
            .context(|| format!("cannot find volume {} at {}", volume.name, path.display())),
    }
}

/// The other volumes, and our own files, that lie inside `root`.
pub fn boundaries(
    target: &Target,
    name: &str,
    root: &Path,
    protected: &[PathBuf],
) -> Result<Vec<String>> {
    let others = target.volumes.iter().filter(|other| other.name != name);
    let others =
        others.filter_map(|other| Some((format!("volume {}", other.name), other.path.as_ref()?)));
    let ours = protected
        .iter()
        .map(|path| ("the repository or the state folder".to_owned(), path));
    let mut found = Vec::new();
    for (what, path) in others.chain(ours) {
        let path = resolve(path);
        let Ok(inside) = path.strip_prefix(root) else {
            continue;
        };
        if inside.as_os_str().is_empty() {
            let message = format!(
                "volume {name} and {what} are both {}; give each its own folder",
                root.display()
            );
            return Err(Error::usage(message));
        }
        if inside.to_str().is_none() {
            let message = format!(
                "{what} lies inside volume {name} under a name that is not UTF-8; rename {inside:?}"
            );
            return Err(Error::usage(message));
        }
        found.push(boundary(inside));
    }
    Ok(found)
}

/// The symlinks inside `root` through which the other volumes and our own files are reached.
/// Removing one would cut those off.
pub fn links_on_the_way(
    target: &Target,
    name: &str,
    root: &Path,
    protected: &[PathBuf],
) -> Vec<String> {
    let others = target.volumes.iter().filter(|other| other.name != name);
    let paths = others.filter_map(|other| other.path.as_ref());
    let links = paths
        .chain(protected)
        .flat_map(|path| path.ancestors())
        .filter_map(|step| Some(resolve(step.parent()?).join(step.file_name()?)))
        .filter(|place| place.is_symlink());
    links
        .filter_map(|link| Some(boundary(link.strip_prefix(root).ok()?)))
        .collect()
}

/// Free of symlinks as far as it exists, since `--init` may be about to create the rest.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize()
        .unwrap_or_else(|_| match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => resolve(parent).join(name),
            _ => path.to_owned(),
        })
}

fn boundary(path: &Path) -> String {
    format!("/{}", path.display())
}

pub fn bad_globs(problem: Problem) -> Error {
    Error::usage("a glob is not valid").with_problems(vec![problem])
}
