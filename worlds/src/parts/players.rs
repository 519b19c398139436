//! Finds the files of one player.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Globs, PlayerData, PlayerIds};

use super::choose::glob_below;
use super::contract::{Piece, Refusal, World};
use super::{luanti, minecraft};

/// `typed` is a name or an id. Refused unless the point has the player: a typo must remove nothing.
pub fn player(
    then: &dyn World,
    now: &dyn World,
    typed: &str,
    data: Option<&PlayerData>,
) -> Result<Piece, Refusal> {
    let Some(data) = data else {
        return Err(Refusal::new(
            "the target's profile does not say where a player's data is",
            "name a profile that has `playerData`, or give the files with --only",
        ));
    };
    let typed = typed.trim();
    if typed.is_empty() || typed.contains(|letter: char| letter == '/' || letter.is_control()) {
        return Err(Refusal::new(
            format!("{typed:?} is not a player"),
            "give a name or an id",
        ));
    }
    let choices = match data.ids.unwrap_or_default() {
        PlayerIds::Minecraft => minecraft::ids_of(typed, [then, now]),
        PlayerIds::Luanti => match luanti::player(then, now, typed)? {
            Some(piece) => return Ok(piece),
            None => vec![vec![typed.to_owned()]],
        },
        PlayerIds::Typed => vec![vec![typed.to_owned()]],
    };
    for ids in choices {
        match &ids[..] {
            [] => {}
            [id] if files_of(then, data, id).is_empty() => {}
            [id] => return piece(typed, id, then, now, data),
            _ => {
                let message = format!("{typed:?} has been the name of several players");
                return Err(Refusal::new(
                    message,
                    format!("give one of {}", ids.join(" and ")),
                ));
            }
        }
    }
    Err(Refusal::new(
        format!("the point has no data of a player {typed:?}"),
        "check the spelling and its letter case, or give the player's id; `savepoint ls` lists the files",
    ))
}

fn piece(
    typed: &str,
    id: &str,
    then: &dyn World,
    now: &dyn World,
    data: &PlayerData,
) -> Result<Piece, Refusal> {
    let folders =
        |world| BTreeSet::from_iter(World::files(world).iter().filter_map(|file| file.parent()));
    let (had, has) = (folders(then), folders(now));
    let is_in = |folders: &BTreeSet<&Path>, file: &PathBuf| {
        file.parent().is_some_and(|folder| folders.contains(folder))
    };
    // The player's files in a folder that the point lacks, such as a later world's, are left alone.
    let (known, later): (Vec<_>, Vec<_>) = files_of(now, data, id)
        .into_iter()
        .partition(|file| is_in(&had, file));
    let saved = files_of(then, data, id);
    let has_moved = |old: &&&PathBuf| {
        !is_in(&has, old) && later.iter().any(|new| new.file_name() == old.file_name())
    };
    if let Some(old) = saved.iter().find(has_moved) {
        return Err(Refusal::new(
            format!(
                "the game no longer keeps players where the point has {}",
                old.display()
            ),
            "use a point from after that change, or restore the whole world",
        ));
    }
    let files = BTreeSet::from_iter(saved.into_iter().chain(known));
    let glob = |file: &PathBuf| {
        let name = Globs::literal(file.file_name()?.to_str()?);
        Some(glob_below(file.parent()?, &name))
    };
    Ok(Piece {
        globs: files.into_iter().filter_map(glob).collect(),
        splicer: None,
        words: match id == typed {
            true => format!("the player {id}"),
            false => format!("the player {typed} ({id})"),
        },
        exactly: id.to_owned(),
    })
}

fn files_of<'a>(world: &'a dyn World, data: &PlayerData, id: &str) -> Vec<&'a PathBuf> {
    let Ok(globs) = data.globs(id) else {
        return Vec::new();
    };
    let is_theirs = |file: &&PathBuf| {
        let mut parts = file.iter();
        parts.next();
        globs.matches(Path::new(parts.as_path()), false)
    };
    world.files().iter().filter(is_theirs).collect()
}
