//! Small data blobs that are read again and again, such as manifests, from the cache.

use super::Session;
use super::index::Pack;
use crate::format::blob::{open_file, seal_file};
use crate::{BlobKind, Error, Id, Result};

/// A larger blob is fetched each time.
const LARGEST: usize = 256 << 10;

impl Session {
    /// Like [`Self::read_many`] for data blobs, but keeps them in the cache, if there is one.
    ///
    /// A copy is used only while its pack is listed whole, and no damage is noted in it. That
    /// does not prove the stored bytes sound, so this is for showing a blob, not for relying on it.
    pub fn read_many_cached<E: From<Error> + Send>(
        &self,
        ids: &[Id],
        each: impl Fn(&Id, Result<&[u8]>) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let Some(cache) = self.repository.storage().cache() else {
            return self.read_many(BlobKind::Data, ids, each);
        };
        let (cipher, mut ids, mut lacking) = (self.repository.cipher(), ids.to_vec(), Vec::new());
        ids.sort_unstable();
        ids.dedup();
        for id in ids {
            let sealed = (self.only_pack_of(&id)).and_then(|pack| cache.blob(pack, id));
            match sealed.and_then(|sealed| open_file(cipher, sealed, LARGEST as u64).ok()) {
                Some(plain) if Id::of(&plain) == id => each(&id, Ok(&plain))?,
                _ => lacking.push(id),
            }
        }
        self.read_many_own(BlobKind::Data, &lacking, |id, read| match read {
            Ok(plain) => {
                if let Some(pack) = self.only_pack_of(id).filter(|_| plain.len() <= LARGEST) {
                    cache.keep_blob(pack, *id, &seal_file(cipher, true, plain)?);
                }
                each(id, Ok(plain))
            }
            Err(error) => each(id, self.borrow(BlobKind::Data, id).as_deref().ok_or(error)),
        })
    }

    /// The blob's pack, if it is whole and has no noted damage. `None` for a blob with several
    /// copies, since a read does not tell which of them was sound.
    fn only_pack_of(&self, id: &Id) -> Option<Id> {
        let index = self.index.read();
        let [copy] = index.copies(BlobKind::Data, id)[..] else {
            return None;
        };
        match index.pack(copy.slot) {
            Pack::Stored(pack) if !index.has_note_on(pack) => Some(pack),
            _ => None,
        }
    }
}
