//! Recognises a game by what its profile says. Pure: `Has` does the looking.

use std::path::{Path, PathBuf};

use savepoint_manifest::Profile;

/// Whether a folder has a path, whose parts may hold a `*`.
pub type Has<'a> = &'a dyn Fn(&Path, &str) -> bool;

pub struct Games<'a> {
    profiles: Vec<Profile>,
    has: Has<'a>,
}

/// What is known of a server that runs directly on the host.
#[derive(Default)]
pub struct Clues {
    /// Where it works or is installed. The likeliest comes first.
    pub folders: Vec<PathBuf>,
    pub command: Vec<String>,
    pub home: Option<PathBuf>,
}

/// Where such a server keeps its files.
#[derive(Debug, PartialEq)]
pub struct Layout<'a> {
    pub game: &'a Profile,
    pub world: Option<PathBuf>,
    /// The folder of the program, if that lies apart from the world.
    pub install: Option<PathBuf>,
}

impl<'a> Games<'a> {
    pub fn builtin(has: Has<'a>) -> Self {
        let profiles = Profile::all_builtin();
        Self { profiles, has }
    }

    pub fn of_image(&self, image: &str) -> Option<&Profile> {
        Profile::of_image(&self.profiles, image)
    }

    /// The longest list of markers wins, since a modded server has the plain game's files too.
    pub fn of_world(&self, folder: &Path) -> Option<&Profile> {
        self.best(|game| self.markers_found(game, folder))
    }

    pub fn is_world(&self, game: &Profile, folder: &Path) -> bool {
        self.markers_found(game, folder).is_some()
    }

    fn markers_found(&self, game: &Profile, folder: &Path) -> Option<usize> {
        let lists = game.recognition.markers.iter();
        let found = lists.filter(|list| list.iter().all(|path| (self.has)(folder, path)));
        found.map(Vec::len).max().filter(|paths| *paths > 0)
    }

    /// Of equals, the first.
    fn best(&self, fit: impl Fn(&Profile) -> Option<usize>) -> Option<&Profile> {
        let fitting = self.profiles.iter().rev();
        let fitting = fitting.filter_map(|game| Some((fit(game)?, game)));
        fitting.max_by_key(|(fit, _)| *fit).map(|(_, game)| game)
    }

    pub fn of_command(&self, command: &[String]) -> Option<&Profile> {
        self.profiles.iter().find(|game| {
            let mut programs = game.recognition.programs.iter();
            programs.any(|program| command.iter().any(|word| self.is_program(word, program)))
        })
    }

    /// A backup script's argument `/srv/openttd` is a folder, and not the game.
    fn is_program(&self, word: &str, program: &str) -> bool {
        let path = Path::new(word);
        path.ends_with(program) && !(path.is_absolute() && (self.has)(path, "?*"))
    }

    pub fn layout(&self, clues: &Clues) -> Option<Layout<'_>> {
        let mut folders = clues.folders.iter();
        let game = (self.of_command(&clues.command))
            .or_else(|| folders.find_map(|folder| self.of_world(folder)))
            .or_else(|| (self.profiles.iter()).find(|game| self.install(game, clues).is_some()))?;
        let (install, world) = (self.install(game, clues), self.world(game, clues));
        let (world, install) = match (world, install) {
            (Some(world), Some(install)) if world.starts_with(&install) => (Some(install), None),
            (Some(world), Some(install)) if install.starts_with(&world) => (Some(world), None),
            apart => apart,
        };
        Some(Layout {
            game,
            world,
            install,
        })
    }

    fn install(&self, game: &Profile, clues: &Clues) -> Option<PathBuf> {
        let programs = &game.recognition.programs;
        let has_it = |folder: &&PathBuf| programs.iter().any(|name| (self.has)(folder, name));
        let mut own = clues.folders.iter().filter(|folder| !is_shared(folder));
        own.find(has_it).cloned()
    }

    /// If an option of the command names the folder, no other is tried: a world there would be stale.
    fn world(&self, game: &Profile, clues: &Clues) -> Option<PathBuf> {
        let known = &game.recognition;
        let mut options = known.world_options.iter();
        if let Some(named) = options.find_map(|name| value_of(name, &clues.command)) {
            let named = clues.folders.first().unwrap_or(&PathBuf::new()).join(named);
            return (named.is_absolute() && (self.has)(&named, ".")).then_some(named);
        }
        let in_home = |below| Some(clues.home.as_ref()?.join(below));
        let in_home = known.world_in_home.iter().filter_map(in_home);
        let mut candidates = clues.folders.iter().cloned().chain(in_home);
        candidates.find(|folder| self.is_world(game, folder))
    }
}

/// Reads `-name VALUE` and `-name=VALUE`.
fn value_of<'a>(name: &str, command: &'a [String]) -> Option<&'a str> {
    command
        .iter()
        .enumerate()
        .find_map(|(index, word)| match word.split_once('=') {
            Some((key, value)) => key.eq_ignore_ascii_case(name).then_some(value),
            None if word.eq_ignore_ascii_case(name) => command.get(index + 1).map(String::as_str),
            None => None,
        })
}

/// A folder such as `/usr/games`. That a game lies there does not make each program in it a server.
fn is_shared(folder: &Path) -> bool {
    let above = folder.parent().and_then(Path::to_str);
    matches!(above, Some("/" | "/usr" | "/usr/local"))
        && ["bin", "sbin", "games"]
            .iter()
            .any(|name| folder.ends_with(name))
}

#[cfg(test)]
mod tests;
