//! The files of a volume, counted by what they say about its world. Pure.

use std::collections::BTreeSet;
use std::ops::AddAssign;
use std::path::Path;

/// A census of more data files than this does not keep their names.
const NAMES: usize = 64;

const PASSING_FOLDERS: [&str; 5] = ["logs", "log", "crash-reports", "backups", "backup"];
const PASSING_ENDINGS: [&str; 7] = [".log", ".tmp", ".lock", ".pid", "-journal", "-wal", "-shm"];
const PROGRAM_ENDINGS: [&str; 5] = [".jar", ".so", ".dll", ".exe", ".pak"];
const SAVE_WORDS: [&str; 9] = [
    "sav", "backup", "slot", "snapshot", ".bak", ".old", ".zip", ".gz", ".ark",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    /// Logs, journals and the game's own archives. They come and go in ordinary play.
    Passing,
    /// The same in every world, so it tells none from another.
    Program,
    /// Perhaps one of several saves that the game writes in turn, each whole.
    Save,
    World,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub files: u64,
    pub bytes: u64,
}

/// A volume, and apart from it what lies in and below the folders that hold an essential file.
#[derive(Clone, Default)]
pub struct Censuses {
    pub volume: Census,
    pub around_essentials: Census,
}

/// Volatile and passing files are in none of its tallies.
#[derive(Clone, Debug, Default)]
pub struct Census {
    pub all: Tally,
    /// All but programs.
    pub data: Tally,
    /// All but programs and saves.
    pub world: Tally,
    /// Of an earlier point's data, what the new point holds too, wherever that is now.
    pub shared: Tally,
    /// Of the rest, what the game has since written over in place. A fresh install makes new files.
    pub overwritten: Tally,
    /// The data files' names, with each number as `#`. Incomplete unless [`Self::has_all_names`].
    pub names: BTreeSet<String>,
}

impl Sort {
    pub fn of(path: &Path) -> Self {
        let name = lowercase_name(path);
        let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        if is_log(path) || ends(&PASSING_ENDINGS) || lies_in(path, &PASSING_FOLDERS) {
            Self::Passing
        } else if ends(&PROGRAM_ENDINGS) {
            Self::Program
        } else if SAVE_WORDS.iter().any(|word| name.contains(word)) || has_date(&name) {
            Self::Save
        } else {
            Self::World
        }
    }
}

/// LevelDB's `000012.log` does not count as a log: it holds the newest part of a world.
pub fn is_log(path: &Path) -> bool {
    let name = lowercase_name(path);
    match name.split_once(".log") {
        Some((stem, rest)) if rest.is_empty() || rest.starts_with(['.', '-']) => {
            !(stem.len() == 6 && stem.bytes().all(|byte| byte.is_ascii_digit()))
        }
        _ => name.starts_with("debug.txt") || lies_in(path, &["logs"]),
    }
}

/// What became of a file of an earlier point.
#[derive(Clone, Copy)]
pub enum Fate {
    /// The new point holds this many of its bytes.
    Shared(u64),
    Overwritten,
    /// Also the fate of the new point's own files.
    Unknown,
}

impl Census {
    pub fn add(&mut self, path: &Path, sort: Sort, bytes: u64, fate: Fate) {
        let file = Tally { files: 1, bytes };
        if sort != Sort::Passing {
            self.all += file;
        }
        // An empty file is the same in every world.
        if matches!(sort, Sort::Save | Sort::World) && bytes > 0 {
            self.data += file;
            if sort == Sort::World {
                self.world += file;
            }
            match fate {
                Fate::Shared(bytes) => self.shared += Tally { files: 1, bytes },
                Fate::Overwritten => self.overwritten += file,
                Fate::Unknown => {}
            }
            if self.has_all_names() {
                self.names.insert(shape(path, sort));
            }
        }
    }

    pub fn has_all_names(&self) -> bool {
        self.data.files <= NAMES as u64
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.files = self.files.saturating_add(other.files);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl AddAssign for Censuses {
    fn add_assign(&mut self, other: Self) {
        self.volume += other.volume;
        self.around_essentials += other.around_essentials;
    }
}

impl AddAssign for Census {
    fn add_assign(&mut self, other: Self) {
        self.all += other.all;
        self.data += other.data;
        self.world += other.world;
        self.overwritten += other.overwritten;
        self.shared += other.shared;
        if self.has_all_names() {
            self.names.extend(other.names);
        }
    }
}

/// What stays of a name when the game numbers its next save.
fn shape(path: &Path, sort: Sort) -> String {
    if sort == Sort::Save {
        return "a save".into();
    }
    let name = lowercase_name(path);
    let words = name.split(|c: char| c.is_ascii_digit());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join("#")
}

fn has_date(name: &str) -> bool {
    name.as_bytes().windows(6).any(|part| {
        matches!(
            part,
            [
                b'2',
                b'0',
                b'2'..=b'9',
                b'0'..=b'9',
                b'-' | b'0' | b'1',
                b'0'..=b'9'
            ]
        )
    })
}

fn lies_in(path: &Path, folders: &[&str]) -> bool {
    let mut above = path.parent().into_iter().flatten();
    above.any(|folder| folders.iter().any(|name| folder.eq_ignore_ascii_case(name)))
}

fn lowercase_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().to_ascii_lowercase()
}
