//! `.savepoint` at a volume's root: the staged files, the journal, and what a swap moved away.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, fchmod, mkdirat};
use savepoint_repository::NodeKind;

use crate::disk::{Dir, Stat};
use crate::error::{Context, Error, Result};

pub const NAME: &str = ".savepoint";
pub const STAGE: &str = "stage";
const TRASH: &str = "trash";
/// Beside a journal: its edits are void, and its request is run again. It sorts after the journal,
/// and so is removed after it.
const REDO: &str = "redo";
/// Beside a journal: files were written straight into the volume, so some may be half written.
pub const IN_PLACE: &str = "written-in-place";

pub struct Workspace {
    pub volume: String,
    pub root_path: PathBuf,
    pub root: Dir,
    pub dir: Dir,
}

impl Workspace {
    /// What an earlier run left must have been removed.
    pub fn create(volume: &str, root_path: &Path) -> Result<Self> {
        let cannot = || format!("cannot create {}", root_path.join(NAME).display());
        let root = Dir::open(root_path).context(cannot)?;
        root.keeping_mtime(|| create_folder(&root))
            .and_then(|_| root.sync())
            .context(cannot)?;
        Self::open(volume, root_path)?.ok_or_else(|| Error::failed(cannot()))
    }

    pub fn open(volume: &str, root_path: &Path) -> Result<Option<Self>> {
        let cannot = || format!("cannot open {}", root_path.join(NAME).display());
        let root = Dir::open(root_path).context(cannot)?;
        if !root
            .stat(NAME.as_ref())
            .context(cannot)?
            .is_some_and(|stat| stat.is_dir())
        {
            return Ok(None);
        }
        let dir = root.child(NAME.as_ref()).context(cannot)?;
        Ok(Some(Self {
            volume: volume.to_owned(),
            root_path: root_path.to_owned(),
            root,
            dir,
        }))
    }

    /// Mirrors the paths of the volume.
    pub fn stage(&self) -> Result<Dir> {
        self.subfolder(STAGE)
    }

    pub fn trash(&self) -> Result<Dir> {
        self.subfolder(TRASH)
    }

    pub fn path(&self) -> PathBuf {
        self.root_path.join(NAME)
    }

    pub fn void_edits(&self) -> Result<()> {
        self.note(REDO)
    }

    /// Once the edits are void in every volume. Running the request again needs the room.
    pub fn drop_copies(&self) {
        for name in [STAGE, TRASH] {
            if let Err(error) = self.dir.remove_all(name.as_ref()) {
                tracing::debug!("{} stays: {error}", self.path().join(name).display());
            }
        }
    }

    pub fn has_void_edits(&self) -> bool {
        let is_noted = |name: &str| matches!(self.dir.stat(name.as_ref()), Ok(Some(_)));
        is_noted(REDO) || is_noted(IN_PLACE)
    }

    /// Leaves an empty file, which a full disk takes too.
    pub fn note(&self, name: &str) -> Result<()> {
        match self.dir.create_file(name.as_ref()) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => self.dir.sync(),
        }
        .context(|| format!("cannot write in {}", self.path().display()))
    }

    /// A failure costs only space, and the next restore tries again.
    pub fn discard(self) {
        if let Err(error) = remove(&self.root) {
            tracing::warn!(
                "cannot remove {}, which is no longer needed: {error}",
                self.path().display()
            );
        }
    }

    fn subfolder(&self, name: &str) -> Result<Dir> {
        self.dir
            .create_all(Path::new(name), 0o700)
            .context(|| format!("cannot create {}", self.path().join(name).display()))
    }
}

/// The game's own user must be able to see whether there is a journal. All inside is private.
pub fn create_folder(root: &Dir) -> io::Result<Dir> {
    mkdirat(root, NAME, Mode::from_raw_mode(0o755))?;
    let dir = root.child(NAME.as_ref())?;
    fchmod(&dir, Mode::from_raw_mode(0o755))?;
    Ok(dir)
}

pub fn remove(root: &Dir) -> io::Result<()> {
    match root.stat(NAME.as_ref())? {
        None => return Ok(()),
        // Emptied first: that may take long, and the server may change the root meanwhile.
        Some(stat) if stat.is_dir() => {
            let dir = root.child(NAME.as_ref())?;
            dir.names()?
                .iter()
                .try_for_each(|name| dir.remove_all(name))?;
        }
        Some(_) => {}
    }
    // The point may have made the root read-only.
    let closed = (!root.is_writable()).then(|| Stat::of(root)).transpose()?;
    root.make_writable()?;
    let removed = root.keeping_mtime(|| root.remove_all(NAME.as_ref()));
    if let Some(stat) = closed {
        fchmod(root, Mode::from_raw_mode(stat.mode))?;
    }
    removed
}

/// Whether `.savepoint` is a file, as a restore without room leaves it.
pub fn is_marked(root: &Dir) -> io::Result<bool> {
    Ok(root
        .stat(NAME.as_ref())?
        .is_some_and(|stat| stat.kind == NodeKind::File))
}
