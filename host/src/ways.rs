//! The ways into a server's repositories: its own, and its copies.

use savepoint_engine::error::{Error, Result};
use savepoint_manifest::{CopySpec, Problem};
use savepoint_repository::Access;

use crate::credentials::Credentials;

/// Each repository by name. The first is the one in use, and the others are its copies.
#[derive(Clone)]
pub struct Ways {
    chosen: Credentials,
    others: Vec<(String, Credentials)>,
}

impl Ways {
    /// `main` names the target's own repository. If a copy is `chosen`, the two change places.
    pub fn new(main: Credentials, copies: &[CopySpec], chosen: Option<&str>) -> Result<Self> {
        let way = |copy: &CopySpec| (copy.name.clone(), main.of_copy(copy));
        let mut others = Vec::from_iter(copies.iter().map(way));
        let chosen = match chosen {
            None => main,
            Some(name) => {
                let (name, chosen) = way(CopySpec::find(copies, name).map_err(no_such_copy)?);
                others.retain(|(other, _)| *other != name);
                let main = Credentials { ask: None, ..main };
                others.insert(0, (CopySpec::MAIN.into(), main));
                chosen
            }
        };
        // `--as-of` means only the one in use, whose past can so be copied to another.
        for (_, other) in &mut others {
            other.storage.set_as_of(None);
        }
        Ok(Self { chosen, others })
    }

    /// Into the one in use. A restore with it borrows from the others what that one lacks.
    pub fn access(&self, is_new: bool) -> Result<Access> {
        let mut access = self.chosen.access(None, None, is_new)?;
        for (name, other) in self.others.clone() {
            let way = move || other.access(None, None, false);
            access = access.with_copy(&name, move || way().map_err(|error| error.with_causes()));
        }
        Ok(access)
    }

    /// Into one of the others.
    pub fn access_to(&self, name: &str) -> Result<Access> {
        let found = self.others.iter().find(|(other, _)| other == name);
        let unknown = || Error::usage(format!("there is no copy {name}"));
        found.ok_or_else(unknown)?.1.access(None, None, false)
    }

    pub(crate) fn chosen(&self) -> &Credentials {
        &self.chosen
    }

    pub(crate) fn chosen_mut(&mut self) -> &mut Credentials {
        &mut self.chosen
    }

    pub(crate) fn others(&self) -> impl Iterator<Item = &Credentials> {
        self.others.iter().map(|(_, other)| other)
    }
}

pub(crate) fn no_such_copy(problem: Problem) -> Error {
    Error::usage(problem.to_string())
}
