//! Asks every source, and matches what the user named against the answers.

use std::path::{Path, PathBuf};

use savepoint_engine::error::{Error, Result};
use savepoint_manifest::Problem;

use super::candidate::{Candidate, Evidence};
use super::panels::Wings;
use super::{choose, containers, folders, panels, units};
use crate::files::absolute;
use crate::setup::games::Games;
use crate::setup::look;
use crate::setup::server::{Place, Server};

/// Which servers are looked for.
#[derive(Default)]
pub struct Wanted {
    /// Folders, containers, units and a panel's servers. With none, every game server is wanted.
    pub named: Vec<PathBuf>,
    /// The `config.yml` of Wings, if it is not in its usual place.
    pub wings_config: Option<PathBuf>,
}

/// What a search turned up.
pub struct Findings {
    pub servers: Vec<Server>,
    /// What was not searched, and what is left out.
    pub notes: Vec<Problem>,
    /// Whether any container, wanted or not, is set up by its labels.
    pub has_labelled: bool,
}

/// What is named is found, or else this fails.
pub fn find(wanted: &Wanted) -> Result<Findings> {
    let (games, mut notes) = (Games::builtin(&look::has), Vec::new());
    let all = candidates(wanted, &games, &mut notes)?;
    let (evident, doubts) = choose::evident(&all);
    let mut servers = Vec::new();
    for word in &wanted.named {
        let meant = meant(word, &all, &evident, &games);
        servers.extend(meant.map_err(|mut error| {
            error.problems.append(&mut notes);
            error
        })?);
    }
    if wanted.named.is_empty() {
        let labelled: Vec<Server>;
        (labelled, servers) = evident.into_iter().partition(Server::is_labelled);
        notes.extend(
            doubts
                .into_iter()
                .chain(labelled.iter().map(left_to_its_labels)),
        );
    }
    let has_labelled = all
        .iter()
        .flat_map(|one| &one.server)
        .any(Server::is_labelled);
    Ok(Findings {
        servers,
        notes,
        has_labelled,
    })
}

fn left_to_its_labels(server: &Server) -> Problem {
    Problem::warning(
        "labelled",
        format!(
            "{} is left out, because its labels are for `savepoint run --docker`",
            server.run_by()
        ),
        "name it to give it a target instead",
    )
}

fn candidates(wanted: &Wanted, games: &Games, notes: &mut Vec<Problem>) -> Result<Vec<Candidate>> {
    let mut wings = panels::installations(wanted.wings_config.as_deref())?;
    let named = wanted.named.iter().filter_map(|word| folder(word).ok());
    wings.extend(named.filter_map(|place| place.path.ancestors().take(2).find_map(Wings::at)));
    let engines = containers::list(notes);
    let every = Vec::from_iter(engines.iter().flat_map(|(_, containers)| containers));
    let mut all = panels::candidates(&wings, &every, games, notes);
    for (socket, containers) in &engines {
        all.extend(containers::candidates(socket, containers, games));
    }
    all.extend(units::candidates(games, notes));
    Ok(all)
}

/// A word that names both a game's container and a folder here means the container.
fn meant(word: &Path, all: &[Candidate], evident: &[Server], games: &Games) -> Result<Vec<Server>> {
    let text = word.to_string_lossy();
    let named = choose::named(all, &text);
    let is_a_game = named.iter().any(|one| one.evidence > Evidence::None);
    match (folder(word), &named[..]) {
        (Ok(place), _) if !is_a_game => Ok(in_folder(place, evident, games)),
        (_, [only]) => match &only.server {
            Ok(server) => Ok(vec![server.clone()]),
            Err(why) => Err(Error::refused(vec![why.clone()])),
        },
        (Err(error), []) => Err(error),
        (_, several) => {
            let names = Vec::from_iter(several.iter().map(|one| one.name())).join(" and ");
            Err(Error::usage(format!(
                "{text} could mean {names}; name one, or its folder"
            )))
        }
    }
}

fn in_folder(place: Place, evident: &[Server], games: &Games) -> Vec<Server> {
    let is_of_wings = Wings::at(&place.path).is_some();
    let is_meant = |server: &&Server| {
        let mut own = server.places();
        match is_of_wings {
            true => place.holds(&server.world.place),
            false => own.any(|own| own.is(&place)),
        }
    };
    let managed = Vec::from_iter(evident.iter().filter(is_meant).cloned());
    match managed.is_empty() {
        true => vec![folders::server(place, games)],
        false => managed,
    }
}

fn folder(word: &Path) -> Result<Place> {
    let path = absolute(word)?;
    let why = match path.read_dir() {
        Ok(_) => return Ok(look::place(&path)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            "is not a folder, container or unit here; check its spelling".into()
        }
        Err(error) => format!("is not a folder that can be read: {error}"),
    };
    Err(Error::usage(format!("{} {why}", word.display())))
}
