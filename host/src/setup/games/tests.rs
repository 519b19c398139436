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
        (
            "registry.example/itzg/minecraft-server:java21",
            "minecraft-java",
        ),
        (
            "mirror:5000/itzg/minecraft-server@sha256:ab",
            "minecraft-java",
        ),
        (
            "registry.example/community-valheim-tools/valheim-server",
            "valheim",
        ),
        ("itzg/minecraft-bedrock-server", "minecraft-bedrock"),
        ("ryshe/terraria:latest", "tshock"),
        ("ryshe/terraria:vanilla-1.4.5.8@sha256:ab", "terraria"),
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
        (&["/s/a.wld"], "terraria"),
        (&["/s/a.wld", "/s/tshock.sqlite"], "tshock"),
        (&["/s/SavedArks/TheIsland.ark"], "ark-survival-evolved"),
        (&["/s/SavedArks/A_WP/A_WP.ark"], "ark-survival-ascended"),
        // Its earlier life as a Java server has left a eula.txt.
        (
            &[
                "/s/server.properties",
                "/s/eula.txt",
                "/s/permissions.json",
                "/s/worlds/w/db/CURRENT",
            ],
            "minecraft-bedrock",
        ),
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
fn a_unit_is_no_game_for_lying_beside_one_or_naming_its_folder() {
    let files = ["/usr/games/openttd", "/usr/games/rsync", "/srv/openttd/a"];
    let game_of = |command: &str| {
        let clues = Clues {
            folders: vec!["/usr/games".into()],
            command: command.split(' ').map(String::from).collect(),
            home: None,
        };
        with_files(&files, |games| name(games.layout(&clues).map(|it| it.game)))
    };
    assert_eq!(game_of("/usr/games/openttd -D"), "openttd");
    assert_eq!(game_of("/usr/games/rsync /srv/openttd /mnt"), "");
}

#[test]
fn each_list_of_markers_means_its_own_game() {
    for game in Games::builtin(&|_, _| false).profiles {
        for list in &game.recognition.markers {
            let files = Vec::from_iter(
                list.iter()
                    .map(|path| format!("/s/{}", path.replace('*', "x"))),
            );
            let files = Vec::from_iter(files.iter().map(String::as_str));
            let found = with_files(&files, |games| name(games.of_world("/s".as_ref())));
            assert_eq!(Some(found), game.name, "{list:?}");
        }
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
