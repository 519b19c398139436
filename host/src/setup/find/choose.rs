//! Which candidates are game servers, and which one a user means. Pure.

use savepoint_manifest::Problem;

use super::candidate::{Candidate, Evidence};
use crate::setup::server::Server;

/// The servers that need not be named, and what to say of the others that look like one.
/// Taking the wrong one for a world's server would call that world stopped while it is written to.
pub fn evident(all: &[Candidate]) -> (Vec<Server>, Vec<Problem>) {
    let (mut servers, mut doubts) = (Vec::new(), Vec::new());
    let likely = Vec::from_iter(all.iter().filter(|one| one.evidence > Evidence::None));
    for (index, candidate) in likely.iter().enumerate() {
        let server = match &candidate.server {
            Ok(server) => server,
            Err(why) => {
                doubts.push(why.clone());
                continue;
            }
        };
        let shares_world = |other: &Candidate| {
            let other = other.server.as_ref();
            other.is_ok_and(|other| other.world.place.is(&server.world.place))
        };
        let others = likely.iter().enumerate().filter(|(at, _)| *at != index);
        let rivals = others
            .map(|(_, other)| *other)
            .filter(|other| shares_world(other));
        let (name, folder) = (candidate.name(), server.folder().display());
        let doubt = match rivals.max_by_key(|rival| rank(rival)) {
            Some(rival) if rank(rival) > rank(candidate) => continue,
            Some(rival) if rank(rival) == rank(candidate) => {
                format!(
                    "{name} is left out, because {} works on {folder} too",
                    rival.name()
                )
            }
            _ if candidate.evidence == Evidence::Files && !candidate.is_running => {
                format!(
                    "{name} is left out, because it is not running and may only be a helper of the game in {folder}"
                )
            }
            _ => {
                servers.push(server.clone());
                continue;
            }
        };
        let remedy = format!("if it is what runs the game, run `savepoint setup {name}`");
        doubts.push(Problem::warning("unsure", doubt, remedy));
    }
    (servers, doubts)
}

/// A stopped game ties with any other program that runs on its files: that may be a map renderer,
/// or the game itself under a new image or unit.
fn rank(candidate: &Candidate) -> u8 {
    match (candidate.evidence, candidate.is_running) {
        (Evidence::Panel, _) => 3,
        (Evidence::Program, true) => 2,
        (Evidence::Program, false) | (_, true) => 1,
        (_, false) => 0,
    }
}

/// More than one if the word could mean several.
pub fn named<'a>(all: &'a [Candidate], word: &str) -> Vec<&'a Candidate> {
    let by_own_name = Vec::from_iter(all.iter().filter(|one| one.name() == word));
    if !by_own_name.is_empty() {
        return by_own_name;
    }
    let mut meant = Vec::from_iter(
        all.iter()
            .filter(|one| one.names.iter().any(|name| name == word)),
    );
    if meant.iter().any(|one| one.evidence > Evidence::None) {
        meant.retain(|one| one.evidence > Evidence::None);
    }
    meant
}

#[cfg(test)]
mod tests {
    use super::Evidence::{Files, None, Panel, Program};
    use super::*;

    /// All of them work on one folder. Returns those that are taken, and the number of doubts.
    fn chosen(all: &[(&str, Evidence, bool)]) -> (String, usize) {
        let all = all.iter().map(|(name, evidence, is_running)| Candidate {
            names: vec![name.to_string()],
            evidence: *evidence,
            is_running: *is_running,
            server: Ok(Server::at(name, "/srv/mc", &[])),
        });
        let (servers, doubts) = evident(&Vec::from_iter(all));
        (servers.into_iter().map(|s| s.label).collect(), doubts.len())
    }

    #[test]
    fn of_all_that_work_on_a_world_only_the_game_is_taken() {
        for (all, taken, doubts) in [
            (&[("nginx", None, true)][..], "", 0),
            (&[("mc", Program, false)], "mc", 0),
            (&[("mc", Files, true), ("backup", Files, false)], "mc", 0),
            (&[("map", Files, true), ("mc", Program, true)], "mc", 0),
            (&[("moved", Files, true), ("old", Program, false)], "", 2),
            (&[("old", Program, false), ("mc", Program, true)], "mc", 0),
            (
                &[("mc", Program, true), ("panel", Panel, false)],
                "panel",
                0,
            ),
            (&[("backup", Files, false)], "", 1),
            (&[("map", Files, true), ("mc", Files, true)], "", 2),
        ] {
            assert_eq!(chosen(all), (taken.into(), doubts), "{all:?}");
        }
    }
}
