//! The passwords of a target's repository.

use std::path::Path;

use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_manifest::Problem;
use savepoint_repository::{Access, Id, Key, KeyLabel, Repository};

use crate::credentials::read_trimmed;
use crate::target::HostTarget;

/// A repository that is open for work on its keys. It holds no lock, so a person can take their
/// time over a new password.
pub struct Keys {
    access: Access,
    repository: Repository,
}

/// A change of password.
pub struct Replaced {
    /// The key that was removed.
    pub old: Id,
    /// The key of the new password.
    pub new: Id,
    /// Another key that the old password still opens.
    pub left_open: Option<Id>,
}

/// Reads a new password as every password file is read.
pub fn read_password(file: &Path) -> Result<String> {
    read_trimmed(file)
}

impl Keys {
    /// Fails if the password opens no key.
    pub fn open(loaded: &HostTarget, control: &Control) -> Result<Self> {
        let access = control.govern(&loaded.access(false)?);
        let repository = Repository::open(&access)?;
        Ok(Self { access, repository })
    }

    /// The key that the password opened.
    pub fn in_use(&self) -> Id {
        self.repository.key_in_use()
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Key>> {
        Ok(self.repository.keys()?)
    }

    /// Returns the new key's id.
    pub fn add(&self, password: &str, label: KeyLabel) -> Result<Id> {
        Ok(self.repository.add_key(password, label)?)
    }

    /// `typed` is an id or its start. Returns the whole id.
    pub fn remove(&self, typed: &str) -> Result<Id> {
        let id = named(&self.list()?, typed)?;
        if id == self.in_use() {
            return Err(Error::refused(vec![Problem::error(
                "key-in-use",
                format!("key {id:.8} is the one that this password opens"),
                "remove it with another key's password, or replace it with `savepoint key passwd`",
            )]));
        }
        self.repository.remove_key(id)?;
        Ok(id)
    }

    /// Replaces the key in use.
    pub fn change_password(&self, password: &str, label: KeyLabel) -> Result<Replaced> {
        let new = self.repository.replace_key(password, label)?;
        let reopened = Repository::open(&self.access).ok();
        let left_open = reopened.map(|repository| repository.key_in_use());
        Ok(Replaced {
            old: self.in_use(),
            new,
            left_open: left_open.filter(|key| *key != new),
        })
    }
}

fn named(keys: &[Key], typed: &str) -> Result<Id> {
    let start = typed.trim().to_lowercase();
    let ids = keys.iter().map(|key| key.id);
    let fitting = ids.filter(|id| !start.is_empty() && id.to_string().starts_with(&start));
    let problem = match Vec::from_iter(fitting)[..] {
        [id] => return Ok(id),
        [] => format!("no key's id starts with {typed:?}; `savepoint key list` shows them"),
        _ => format!("the ids of several keys start with {typed:?}; give more of it"),
    };
    Err(Error::usage(problem))
}
