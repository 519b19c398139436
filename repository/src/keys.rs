//! The passwords of a repository. Each has a key file, and all of those hold the same master key.
//!
//! A key is removed only under the lock, and only after another was read back from the storage.
//! So whenever a process is killed, some password opens the repository.

use crate::format::from_json;
use crate::format::key::{self, KeyLabel};
use crate::repository::{load_checked, save};
use crate::session::KeyLock;
use crate::storage::{Folder, Name};
use crate::{Error, ErrorKind, Id, Repository, Result};

/// Without a hint, stock restic tries no more keys than this.
const MOST_FOR_RESTIC: usize = 20;

#[derive(Clone, Debug)]
pub struct Key {
    pub id: Id,
    /// `None` if the file is damaged.
    pub label: Option<KeyLabel>,
}

impl Repository {
    /// Oldest first. It takes no lock.
    pub fn keys(&self) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        for file in self.list(Folder::Keys)? {
            let label = match self.key_file(file.id) {
                Ok(bytes) => from_json(&bytes).ok(),
                Err(error) if error.is_not_found() => continue,
                Err(error) if error.kind() == ErrorKind::Damaged => None,
                Err(error) => return Err(error),
            };
            keys.push(Key { id: file.id, label });
        }
        keys.sort_by_key(|key| (key.label.as_ref().map(|label| label.created), key.id));
        Ok(keys)
    }

    /// Lets one more password open the repository, and returns its key's id.
    pub fn add_key(&self, password: &str, label: KeyLabel) -> Result<Id> {
        let _lock = self.lock_keys()?;
        let id = self.write_key(password, label)?;
        if (self.list(Folder::Keys)).is_ok_and(|keys| keys.len() > MOST_FOR_RESTIC) {
            tracing::warn!(
                "stock restic tries only {MOST_FOR_RESTIC} keys, so it may not open this repository now; remove some, or set RESTIC_KEY_HINT"
            );
        }
        Ok(id)
    }

    /// Refuses the [key in use](Self::key_in_use).
    pub fn remove_key(&self, id: Id) -> Result<()> {
        if id == self.key_in_use() {
            return Err(Error::bad_location(
                "the key in use cannot be removed; open the repository with another password",
            ));
        }
        self.remove_key_under(&self.lock_keys()?, id)
    }

    /// Replaces the key in use with one for `password`, and returns the new key's id.
    pub fn replace_key(&self, password: &str, label: KeyLabel) -> Result<Id> {
        let lock = self.lock_keys()?;
        let (old, new) = (self.key_in_use(), self.write_key(password, label)?);
        self.remove_key_under(&lock, old).map_err(|error| {
            error.context(format!(
                "the new password works, with key {new:.8}, but the old one may too; with the new one, run `savepoint key remove {old:.8}`"
            ))
        })?;
        Ok(new)
    }

    /// Someone may have removed the key in use since it opened the repository.
    fn lock_keys(&self) -> Result<KeyLock> {
        let lock = KeyLock::take(self)?;
        match self.key_file(self.key_in_use()) {
            Ok(_) => Ok(lock),
            Err(error) if error.is_not_found() => Err(Error::new(
                ErrorKind::WrongPassword,
                "this password's key has just been removed, so no key was changed; use another password",
            )),
            Err(error) => Err(error),
        }
    }

    fn remove_key_under(&self, lock: &KeyLock, id: Id) -> Result<()> {
        self.check_cancelled()?;
        lock.check()?;
        self.remove(Folder::Keys, id)
    }

    /// Succeeds only if the password opens the master key in what the storage gives back.
    fn write_key(&self, password: &str, label: KeyLabel) -> Result<Id> {
        if password.is_empty() {
            return Err(Error::bad_location(
                "the new password is empty; give a real one",
            ));
        }
        let file = key::wrap(self.cipher(), password, self.new_key_cost(), label)?;
        let id = Id::of(&file);
        self.check_cancelled()?;
        save(self.storage(), Name::In(Folder::Keys, id), file.into())?;
        let stored = self.key_file(id);
        let failure = match stored.and_then(|file| key::unlock(&file, password)) {
            Ok(Some(master)) if master.key() == self.cipher().key() => return Ok(id),
            Ok(_) => Error::damaged("its password does not open it"),
            Err(error) => error,
        };
        // restic gives up at a key file that it cannot read.
        let _ = self.remove(Folder::Keys, id);
        Err(failure.context("the new key could not be read back, so go on with the old password"))
    }

    fn key_file(&self, id: Id) -> Result<Vec<u8>> {
        load_checked(self.storage(), Folder::Keys, id)
    }
}
