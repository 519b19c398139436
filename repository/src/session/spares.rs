//! Other repositories with the same points, which lend a session the blobs that it lacks.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use super::Session;
use crate::parallel::locked;
use crate::storage::WayToCopy;
use crate::{Access, BlobKind, Id, Repository};

/// It is opened when it is first needed, so one that is down costs a sound repository nothing.
pub struct Spare {
    name: String,
    way: WayToCopy,
    cancel: Arc<AtomicBool>,
    session: OnceLock<Option<Session>>,
    lent: Mutex<BTreeSet<(BlobKind, Id)>>,
}

impl Session {
    /// From now on, a blob that is missing or damaged here is read from the
    /// [copies](Access::with_copy) of `access`. The session still does not [have](Self::has) it.
    pub fn borrowing(mut self, access: &Access) -> Self {
        let spare = |(name, way): &(String, WayToCopy)| Spare {
            name: name.clone(),
            way: Arc::clone(way),
            cancel: Arc::clone(&access.cancel),
            session: OnceLock::new(),
            lent: Mutex::default(),
        };
        self.spares = access.variables.copies.iter().map(spare).collect();
        self
    }

    /// Each copy that has lent blobs, with those blobs.
    pub fn borrowed(&self) -> Vec<(&str, Vec<(BlobKind, Id)>)> {
        let lent = |spare: &Spare| Vec::from_iter(locked(&spare.lent).iter().copied());
        let all = self.spares.iter().map(|one| (&*one.name, lent(one)));
        all.filter(|(_, blobs)| !blobs.is_empty()).collect()
    }

    pub(super) fn borrow(&self, kind: BlobKind, id: &Id) -> Option<Vec<u8>> {
        self.spares.iter().find_map(|spare| {
            let read = spare.session()?.read(kind, id);
            let refused = |error: &crate::Error| {
                tracing::warn!("the copy {} does not help: {}", spare.name, error.chain());
            };
            let plain = read.inspect_err(refused).ok()?;
            locked(&spare.lent).insert((kind, *id));
            Some(plain)
        })
    }

    pub(super) fn len_in_spares(&self, kind: BlobKind, id: &Id) -> Option<u32> {
        let mut sessions = self.spares.iter().filter_map(Spare::session);
        sessions.find_map(|session| session.blob_len(kind, id))
    }
}

impl Spare {
    fn session(&self) -> Option<&Session> {
        let open = || {
            let (name, cancel) = (&self.name, Arc::clone(&self.cancel));
            tracing::warn!("data is missing or damaged in the repository; trying the copy {name}");
            let opened = (self.way)().and_then(|access| {
                let repository = Repository::open(&Access { cancel, ..access });
                let session = repository.and_then(|repository| repository.session());
                session.map_err(|error| error.chain())
            });
            let refused = |why: &String| tracing::warn!("the copy {name} cannot be opened: {why}");
            opened.inspect_err(refused).ok()
        };
        self.session.get_or_init(open).as_ref()
    }
}
