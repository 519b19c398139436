//! Which of the servers that were found are new, and what they are called. Pure.

use savepoint_manifest::Problem;

use super::server::{Manager, Place, Server, Volume};
use crate::files::numbered;

const LONGEST_NAME: usize = 50;
/// Its target file would be the one that the others share.
const RESERVED: &str = "savepoint-defaults";

/// A target that the folder already has.
pub struct Taken {
    pub name: String,
    /// The name of its file, without the ending.
    pub stem: String,
    /// What it backs up. `None` if it cannot be read.
    pub places: Option<Vec<Place>>,
    /// The worlds in those that its globs leave out.
    pub left_out: Vec<Place>,
}

/// A server, and the target that it has or gets.
pub struct Entry {
    /// The target's.
    pub name: String,
    /// As it was found.
    pub server: Server,
    /// Whether the target is yet to be written.
    pub novelty: Novelty,
}

/// Whether a server has a target already.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Novelty {
    /// It has none.
    New,
    /// One backs up its world, under whatever spelling.
    Known,
}

/// Also returns why some servers are left out. No two targets may back up the same files.
pub fn decide(servers: Vec<Server>, mut taken: Vec<Taken>) -> (Vec<Entry>, Vec<Problem>) {
    let (mut entries, mut refusals) = (Vec::<Entry>::new(), Vec::new());
    let worlds = servers
        .iter()
        .map(|server| (fit(&server.label), server.world.place.clone()));
    let worlds = Vec::from_iter(worlds);
    for mut server in servers {
        // A container that mounts all of /srv must not take its neighbours' worlds from them.
        for other in &mut server.others {
            let mut foreign = worlds
                .iter()
                .filter(|(_, world)| !world.is(&server.world.place));
            let neighbour = foreign.find(|(_, world)| world.overlaps(&other.place));
            other.left_to = neighbour.map(|(name, _)| name.clone());
        }
        match judge(server, &taken) {
            Ok(entry) if entries.iter().any(|earlier| earlier.name == entry.name) => {}
            Ok(entry) => {
                taken.extend((entry.novelty == Novelty::New).then(|| Taken {
                    name: entry.name.clone(),
                    stem: entry.name.clone(),
                    places: Some(entry.server.places().cloned().collect()),
                    left_out: Vec::new(),
                }));
                entries.push(entry);
            }
            Err(refusal) => refusals.push(refusal),
        }
    }
    (entries, refusals)
}

fn judge(mut server: Server, taken: &[Taken]) -> Result<Entry, Problem> {
    let owner = |test: &dyn Fn(&Place) -> bool| {
        let owner = taken.iter().find(|t| t.places.iter().flatten().any(test));
        owner.map(|owner| owner.name.clone())
    };
    let (world, wanted) = (&server.world.place, fit(&server.label));
    let folder = world.path.display();
    if let Some(Taken { name, .. }) = taken.iter().find(|t| t.left_out.contains(world)) {
        return Err(Problem::error(
            "overlap",
            format!(
                "{folder} is left out: it lies in a volume of {name}, whose globs do not take it in"
            ),
            format!("change those globs, or give {name} volumes that do not hold it"),
        ));
    }
    if let Some(name) = owner(&|place| place.holds(world)) {
        let is_uncovered = |other: &&Volume| owner(&|place| place.holds(&other.place)).is_none();
        if let (Manager::Unknown, Some(install)) =
            (&server.manager, server.others.iter().find(is_uncovered))
        {
            return Err(Problem::error(
                "same-world",
                format!(
                    "{} is left out, because its world seems to be {folder}, which is that of {name}",
                    install.place.path.display()
                ),
                "name the folder that holds its own world",
            ));
        }
        server.notes.clear();
        let novelty = Novelty::Known;
        return Ok(Entry {
            name,
            server,
            novelty,
        });
    }
    if let Some(name) = owner(&|place| world.holds(place)) {
        return Err(Problem::error(
            "overlap",
            format!("{folder} is left out, because {name} backs up a part of it"),
            format!("add the rest to the target of {name}, or name the other folders in it"),
        ));
    }
    if (taken.iter()).any(|other| other.places.is_none() && other.is_called(&wanted)) {
        return Err(Problem::error(
            "unreadable-target",
            format!(
                "{folder} is left out, because the target {wanted} cannot be read and may be its own"
            ),
            "mend or remove that target, and run setup again",
        ));
    }
    for other in &mut server.others {
        other.left_to = owner(&|place| place.overlaps(&other.place)).or(other.left_to.take());
    }
    Ok(Entry {
        name: unused(&wanted, taken),
        server,
        novelty: Novelty::New,
    })
}

impl Taken {
    fn is_called(&self, name: &str) -> bool {
        [&self.name, &self.stem]
            .iter()
            .any(|own| own.to_lowercase() == name.to_lowercase())
    }
}

/// A name that needs no quotes in a shell, and makes a file's name.
pub(super) fn fit(label: &str) -> String {
    let is_kept = |c: char| c.is_alphanumeric() || "._".contains(c);
    let words = label.split(|c| !is_kept(c)).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("-");
    let name = String::from_iter(name.chars().take(LONGEST_NAME));
    match name.trim_matches(['.', '-']) {
        "" => "server".into(),
        name => name.into(),
    }
}

fn unused(wanted: &str, taken: &[Taken]) -> String {
    let is_free = |name: &String| name != RESERVED && !taken.iter().any(|t| t.is_called(name));
    numbered(wanted).find(is_free).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::Novelty::{Known, New};
    use super::*;

    fn taken(name: &str, path: Option<&str>) -> Taken {
        Taken {
            name: name.into(),
            stem: format!("{name}-file"),
            left_out: Vec::new(),
            places: path.map(|path| vec![Server::at("", path, &[]).world.place]),
        }
    }

    #[test]
    fn a_server_is_known_by_its_world_and_a_new_one_gets_a_free_name() {
        let servers = [
            ("renamed", "/srv/a"),
            ("part", "/srv/a/world"),
            ("MC", "/srv/b"),
            ("again", "/srv/b"),
            ("mc-file", "/srv/c"),
            ("../Bob's \"wörld\"\n", "/srv/d"),
            ("savepoint-defaults", "/srv/e"),
            ("…", "/srv/f"),
        ];
        let servers = servers.map(|(label, world)| Server::at(label, world, &[]));
        let (entries, refusals) = decide(servers.into(), vec![taken("mc", Some("/srv/a"))]);
        assert_eq!(
            Vec::from_iter(entries.iter().map(|e| (e.name.as_str(), e.novelty))),
            [
                ("mc", Known),
                ("MC-2", New),
                ("mc-file-2", New),
                ("Bob-s-wörld", New),
                ("savepoint-defaults-2", New),
                ("server", New),
            ]
        );
        assert_eq!(refusals, []);
    }

    #[test]
    fn no_files_are_given_to_two_targets() {
        let servers = vec![
            Server::at("all", "/srv", &[]),
            Server::at("broken", "/opt/a", &[]),
            Server::at("b", "/opt/b", &["/plugins"]),
            Server::at("c", "/opt/c", &["/plugins"]),
            Server::at("d", "/opt/d", &["/games"]),
            Server::at("e", "/games/e", &["/more"]),
        ];
        let existing = vec![taken("mc", Some("/srv/a")), taken("broken", None)];
        let (entries, refusals) = decide(servers, existing);
        let codes = Vec::from_iter(refusals.iter().map(|refusal| refusal.code));
        assert_eq!(codes, ["overlap", "unreadable-target"]);
        let left_to = entries
            .iter()
            .map(|e| e.server.others[0].left_to.as_deref());
        assert_eq!(Vec::from_iter(left_to), [None, Some("b"), Some("e"), None]);
    }
}
