//! Remembers what a password made of a key file, since finding out takes 32 MiB and a long time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::format::crypto::Cipher;
use crate::format::key;
use crate::parallel::locked;
use crate::{Id, Result};

/// Far more than a host has repositories. Past it, all are forgotten.
const MOST: usize = 1024;

/// Empty until it is known, and then the master key if the password fits.
type Answer = Arc<Mutex<Option<Option<Cipher>>>>;

/// Clones share it. It lives in memory only, beside the password itself. The key file is still
/// read each time, so a key that was removed or changed opens nothing.
#[derive(Clone, Default)]
pub struct Keyring(Arc<Mutex<HashMap<(Id, String), Answer>>>);

impl Keyring {
    /// Of several threads that ask the same at once, one does the work.
    pub fn unlock(&self, file: &[u8], password: &str) -> Result<Option<Cipher>> {
        let answer = {
            let mut all = locked(&self.0);
            if all.len() > MOST {
                all.clear();
            }
            Arc::clone(all.entry((Id::of(file), password.into())).or_default())
        };
        let mut answer = locked(&answer);
        match &*answer {
            Some(known) => Ok(known.clone()),
            None => Ok(answer.insert(key::unlock(file, password)?).clone()),
        }
    }
}
