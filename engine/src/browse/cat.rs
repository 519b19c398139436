//! The bytes of one file in a point.

use std::io::Write;
use std::path::{Path, PathBuf};

use savepoint_manifest::printable;
use savepoint_repository::{BlobKind, Id, NodeKind, Session};

use super::lookup::{Lookup, remedy};
use crate::archive::Content;
use crate::control::Control;
use crate::error::{Context, Error, Result};
use crate::points::{Named, Point};

/// A file that was found in a point, and whose data the repository lists.
pub struct StoredFile {
    /// The point that was meant.
    pub point: Point,
    /// It begins with a volume's name.
    pub path: PathBuf,
    /// How many bytes [`Self::write`] gives.
    pub size: u64,
    blobs: Vec<Id>,
}

/// Streams the file at `path`, which begins with a volume's name.
pub fn cat(
    session: &Session,
    named: Named,
    path: &Path,
    out: &mut dyn Write,
    control: &Control,
) -> Result<StoredFile> {
    let file = StoredFile::find(session, named, path)?;
    file.write(session, out, control).map(|()| file)
}

impl StoredFile {
    /// Refuses anything but a regular file. It reads none of the data.
    pub fn find(session: &Session, named: Named, path: &Path) -> Result<Self> {
        let mut lookup = Lookup::new(session, path)?;
        let point = named.resolve(session)?;
        match &point.problem {
            Some(problem) if point.volumes.is_empty() => {
                return Err(Error::refused(vec![problem.clone()]));
            }
            Some(problem) => tracing::warn!("{}", printable(&problem.message)),
            None => {}
        }
        let (found, path) = (lookup.find(&point)?, lookup.path);
        let refuse = |code, what: &str, remedy: &str| {
            let message = format!("in point {}, {} {what}", point.label(), path.display());
            Error::refusal(code, message, remedy)
        };
        let node = found.ok_or_else(|| refuse("no-match", "does not exist", &remedy(&point)))?;
        match node.kind {
            NodeKind::File => {}
            NodeKind::Dir => {
                let remedy = "`savepoint ls` lists it, and `savepoint export --only` packs it";
                return Err(refuse("not-a-file", "is a folder", remedy));
            }
            NodeKind::Symlink => {
                let what = format!(
                    "is a symlink to {}",
                    String::from_utf8_lossy(&node.link_target)
                );
                return Err(refuse(
                    "not-a-file",
                    &what,
                    "name the file that it leads to",
                ));
            }
            _ => return Err(refuse("not-a-file", "is a FIFO or a device", "name a file")),
        }
        let length = |id| session.blob_len(BlobKind::Data, id).map(u64::from);
        let size: Option<u64> = node.content.iter().map(length).sum();
        let remedy = "use another point, and run `savepoint verify`";
        let size = size.ok_or_else(|| refuse("missing-data", "lacks some of its data", remedy))?;
        Ok(Self {
            point,
            path,
            size,
            blobs: node.content,
        })
    }

    /// Its memory does not grow with the file. After an error, `out` has a sound start of the file.
    pub fn write(&self, session: &Session, out: &mut dyn Write, control: &Control) -> Result<()> {
        let path = self.path.display();
        let unwritable = || format!("cannot write out {path}");
        let mut content = Content::of_blobs(session, self.blobs.iter(), control);
        while let Some(data) =
            (content.next_blob()).map_err(|error| error.context(format!("cannot read {path}")))?
        {
            out.write_all(&data).context(unwritable)?;
        }
        out.flush().context(unwritable)
    }
}
