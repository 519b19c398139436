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
        let names = Profile::builtin_names().into_iter();
        let profiles = names.filter_map(Profile::builtin).collect();
        Self { profiles, has }
    }

    pub fn of_image(&self, image: &str) -> Option<&Profile> {
        self.profiles.iter().find(|game| {
            let mut known = game.recognition.images.iter();
            known.any(|known| bare_image(known) == bare_image(image))
        })
    }

    pub fn of_world(&self, folder: &Path) -> Option<&Profile> {
        self.profiles
            .iter()
            .find(|game| self.is_world(game, folder))
    }

    pub fn is_world(&self, game: &Profile, folder: &Path) -> bool {
        let mut lists = game.recognition.markers.iter();
        lists.any(|list| !list.is_empty() && list.iter().all(|path| (self.has)(folder, path)))
    }

    pub fn of_command(&self, command: &[String]) -> Option<&Profile> {
        self.profiles.iter().find(|game| {
            let mut programs = game.recognition.programs.iter();
            programs.any(|program| {
                command
                    .iter()
                    .any(|word| Path::new(word).ends_with(program))
            })
        })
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
        clues.folders.iter().find(has_it).cloned()
    }

    /// An option is believed as it stands: a world elsewhere would be an old one.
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

/// Without registry, tag and digest.
fn bare_image(image: &str) -> &str {
    let image = image.split('@').next().unwrap_or(image);
    let image = match image.split_once('/') {
        Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => rest,
        _ => image,
    };
    image.split(':').next().unwrap_or(image)
}

#[cfg(test)]
mod tests {
    use savepoint_manifest::Globs;

    use super::*;

    /// Runs `check` on a machine that has these files, and the folders above them.
    fn with_files<T>(files: &[&str], check: impl FnOnce(&Games) -> T) -> T {
        let has = |folder: &Path, pattern: &str| {
            let wanted = folder.join(pattern).components().collect::<PathBuf>();
            let glob = Globs::new(&[wanted.to_string_lossy().into()]).unwrap();
            files.iter().any(|file| glob.matches(file, false))
        };
        check(&Games::builtin(&has))
    }

    fn name(game: Option<&Profile>) -> String {
        game.and_then(|game| game.name.clone()).unwrap_or_default()
    }

    #[test]
    fn an_image_is_known_under_any_registry_and_tag_and_its_relatives_are_not() {
        for (image, game) in [
            ("itzg/minecraft-server", "minecraft-java"),
            ("docker.io/itzg/minecraft-server:java21", "minecraft-java"),
            (
                "mirror:5000/itzg/minecraft-server@sha256:ab",
                "minecraft-java",
            ),
            ("ghcr.io/community-valheim-tools/valheim-server", "valheim"),
            ("itzg/mc-backup", ""),
            ("someone/minecraft-server-exporter", ""),
            ("", ""),
        ] {
            assert_eq!(with_files(&[], |games| name(games.of_image(image))), game);
        }
    }

    #[test]
    fn a_world_is_known_by_all_the_markers_of_one_list() {
        for (files, game) in [
            (
                &["/s/server.properties", "/s/a b/level.dat"][..],
                "minecraft-java",
            ),
            (&["/s/worlds/w/world.mt"], "luanti"),
            (&["/s/saves/a.zip", "/s/mods/mod-list.json"], "factorio"),
            (&["/s/Pal/Saved/SaveGames/0/Level.sav"], "palworld"),
            // Kafka has one too.
            (&["/s/server.properties"], ""),
            (&["/s/saves/a.zip"], ""),
        ] {
            let found = with_files(files, |games| name(games.of_world("/s".as_ref())));
            assert_eq!(found, game, "{files:?}");
        }
        let bedrock = ["/s/server.properties", "/s/worlds/w/level.dat"];
        let found = with_files(&bedrock, |games| name(games.of_world("/s".as_ref())));
        assert_ne!(found, "minecraft-java");
    }

    #[test]
    fn a_world_apart_from_its_program_is_found_by_an_option_or_else_at_home() {
        let at_home = "/home/v/.config/unity3d/IronGate/Valheim";
        let files = [
            "/opt/v/valheim_server.x86_64",
            "/opt/v/data/worlds_local/w.db",
            "/srv/saves/worlds_local/w.db",
            &format!("{at_home}/worlds_local/w.db"),
        ];
        for (command, world, install) in [
            ("./start.sh", Some(at_home), Some("/opt/v")),
            (
                "./v -savedir /srv/saves",
                Some("/srv/saves"),
                Some("/opt/v"),
            ),
            ("./v -savedir=data", Some("/opt/v"), None),
            ("./v -savedir ${SAVES}", None, Some("/opt/v")),
        ] {
            let clues = Clues {
                folders: vec!["/opt/v".into()],
                command: command.split(' ').map(String::from).collect(),
                home: Some("/home/v".into()),
            };
            let has = |folder: &Path, path: &str| {
                let wanted = folder.join(path);
                files
                    .iter()
                    .any(|file| Path::new(file).starts_with(&wanted))
            };
            let games = Games::builtin(&has);
            let layout = games.layout(&clues).unwrap();
            assert_eq!(layout.world.as_deref(), world.map(Path::new), "{command}");
            assert_eq!(
                layout.install.as_deref(),
                install.map(Path::new),
                "{command}"
            );
        }
    }

    #[test]
    fn every_profile_can_be_recognised_and_no_image_means_two_games() {
        with_files(&[], |games| {
            for game in &games.profiles {
                let known = &game.recognition;
                assert!(!known.markers.is_empty(), "{:?}", game.name);
                for image in &known.images {
                    assert_eq!(games.of_image(image), Some(game));
                }
            }
        });
    }
}
