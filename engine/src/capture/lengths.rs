//! Files that a game goes on adding to, and that count only up to a length.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use savepoint_manifest::printable;

use super::cut::{Cut, Regard};
use super::source::Source;
use crate::error::{Error, Result};
use crate::server::Listed;

/// A folder with this file is a LevelDB. Its unlisted files are left out of the point, since LevelDB
/// would replay a log that was begun after the list was made.
const LEVELDB_MARK: &str = "CURRENT";

#[derive(Clone, PartialEq)]
pub struct Length {
    /// The index of its volume among the sources.
    pub source: usize,
    pub path: PathBuf,
    pub bytes: u64,
}

/// Cuts the volumes while the game holds a save that consists of `listed`. Returns the other paths
/// that kept changing.
pub fn cut_listed(cut: &Cut, sources: &mut [Source], listed: &[Listed]) -> Result<Vec<String>> {
    let lengths = locate(sources, listed)?;
    let marks = lengths
        .iter()
        .filter(|file| file.path.ends_with(LEVELDB_MARK));
    let databases =
        Vec::from_iter(marks.filter_map(|mark| Some((mark.source, mark.path.parent()?))));
    let is_in_one = |label: &str, folders: &[String]| {
        let mut above = Path::new(label).ancestors().take(2);
        above.any(|path| folders.iter().any(|folder| path == Path::new(folder)))
    };
    let folders = databases
        .iter()
        .map(|(source, folder)| sources[*source].label(folder));
    let folders = Vec::from_iter(folders);
    let labels: HashSet<String> = (lengths
        .iter()
        .map(|file| sources[file.source].label(&file.path)))
    .collect();
    let changing = cut.take_regarding(sources, &|label| match is_in_one(label, &folders) {
        true => Regard::None,
        false => Regard::Content,
    })?;
    for (source, folder) in databases {
        let source = &mut sources[source];
        let files = source
            .tree
            .find(folder)
            .map(|found| found.children())
            .unwrap_or_default();
        let files = files.iter().filter(|file| file.data().is_some());
        let mut unlisted = Vec::from_iter(files.map(|file| folder.join(&*file.name)));
        unlisted.retain(|path| !labels.contains(&source.label(path)));
        unlisted
            .iter()
            .for_each(|path| drop(source.tree.detach(path)));
    }
    match trim(cut, sources, &lengths)? {
        None => Ok(changing),
        Some(label) => Err(Error::failed(format!(
            "{} is missing, or shorter than the game has listed it; try again",
            printable(&label)
        ))),
    }
}

/// Cuts each copy to its length. Returns a file that lacks some of it.
pub fn trim(cut: &Cut, sources: &mut [Source], lengths: &[Length]) -> Result<Option<String>> {
    for (index, source) in sources.iter_mut().enumerate() {
        let own = lengths
            .iter()
            .filter(|file| file.source == index && source.covers(&file.path));
        let own: HashMap<&Path, u64> = own.map(|file| (&*file.path, file.bytes)).collect();
        let length = |path: &Path| own.get(path).copied();
        if own.is_empty() {
            continue;
        }
        let differs = |path: &Path, size| length(path).is_some_and(|bytes| bytes != size);
        cut.copy_files(source, |path, file| differs(path, file.stat.size), length)?;
        let is_whole = |path: &Path| {
            let file = source.tree.find(path).filter(|file| file.is_kept());
            !differs(path, file.map_or(0, |file| file.stat.size))
        };
        if let Some(path) = own.keys().find(|path| !is_whole(path)) {
            return Ok(Some(source.label(path)));
        }
    }
    Ok(None)
}

/// Finds the listed files in a volume, which may be the server's folder, its `worlds`, or the one world.
fn locate(sources: &[Source], listed: &[Listed]) -> Result<Vec<Length>> {
    let readings: [fn(&Path) -> PathBuf; 3] = [
        |path| Path::new("worlds").join(path),
        Path::to_owned,
        |path| path.iter().skip(1).collect(),
    ];
    for (index, source) in sources.iter().enumerate() {
        for reading in readings {
            let length = |file: &Listed| Length {
                source: index,
                path: reading(&file.path),
                bytes: file.length,
            };
            let lengths = Vec::from_iter(listed.iter().map(length));
            if lengths
                .iter()
                .all(|file| source.open_file(&file.path).is_some())
            {
                return Ok(lengths);
            }
        }
    }
    let first = listed.first().map(|file| file.path.to_string_lossy());
    Err(Error::failed(format!(
        "no volume has all the files that the game has listed, such as {}; check that the console and the volumes are of one server",
        printable(&first.unwrap_or_default())
    )))
}
