//! What a session knows of damage, and how it tells later sessions.
//!
//! Damage inside a pack shows only when the blob is read, which a backup never does. So whoever
//! finds some leaves a note: an index file that lists no packs, in a field that restic ignores.
//! A note is only a suspicion. A session reads a suspected blob before it relies on it.

use super::Session;
use super::entries::Entry;
use crate::format::pack::{IndexFile, Suspect};
use crate::storage::Folder;
use crate::{BlobKind, Id, Result};

impl Session {
    /// The pack that holds the blob, or that an index names for it although the pack is gone.
    pub fn pack_of(&self, kind: BlobKind, id: &Id) -> Option<Id> {
        let index = self.index.read();
        let copies = index.copies(kind, id);
        let stored = copies.iter().find_map(|copy| index.pack(copy.slot).id());
        stored.or_else(|| index.lost_with(kind, id))
    }

    /// The paths of the index files that were skipped as damaged, and of the packs that an index
    /// names but that are missing or short.
    pub fn damaged_files(&self) -> Vec<String> {
        self.index.read().damaged_files()
    }

    /// Whether a file is damaged or lost, or damage has been [remembered](Self::remember_damage).
    pub fn knows_of_damage(&self) -> bool {
        let index = self.index.read();
        !index.damaged_files().is_empty() || !index.notes().is_empty()
    }

    /// Makes later sessions check these blobs, and store them again if no copy is sound.
    /// Does nothing on read-only storage. `restic prune` may drop the note.
    pub fn remember_damage(&self, blobs: &[(BlobKind, Id)]) -> Result<()> {
        let index = self.index.read();
        let copies = blobs.iter().flat_map(|&(kind, id)| {
            let packs = index
                .copies(kind, &id)
                .into_iter()
                .map(|copy| index.pack(copy.slot));
            let notes = packs.filter_map(|pack| {
                Some(Suspect {
                    pack: pack.id()?,
                    kind,
                    id,
                })
            });
            notes.collect::<Vec<_>>()
        });
        let suspects: Vec<_> = copies.filter(|copy| !index.is_noted(copy)).collect();
        // After a failed search of the index, these blobs may only have seemed to be missing.
        index.check()?;
        drop(index);
        let Some(writer) = self.writer.as_ref().ok().filter(|_| !suspects.is_empty()) else {
            return Ok(());
        };
        writer.lock().check()?;
        let note = IndexFile {
            packs: Vec::new(),
            suspects,
        };
        self.repository.save_json(Folder::Index, &note)?;
        self.refresh_index()
    }

    /// The packs with [remembered](Self::remember_damage) damage that is still there. Run
    /// `restic repair packs` on them before a prune, which may keep the bad copy of a blob.
    pub fn packs_to_repair(&self) -> Result<Vec<Id>> {
        let mut packs = Vec::new();
        let notes = self.index.read().notes();
        for Suspect { pack, kind, id } in notes {
            let index = self.index.read();
            let mut copies = index.copies(kind, &id).into_iter();
            let copy = copies.find(|copy| index.pack(copy.slot).id() == Some(pack));
            drop(index);
            if let Some(copy) = copy.filter(|_| !packs.contains(&pack))
                && !self.is_sound(&copy)?
            {
                packs.push(pack);
            }
        }
        self.index.read().check()?;
        packs.sort_unstable();
        Ok(packs)
    }

    /// A copy that a new snapshot may rely on.
    pub(super) fn trusted(&self, kind: BlobKind, id: &Id) -> Option<Entry> {
        if self.index.read().is_suspected(kind, id) {
            let copies = self.index.read().copies(kind, id);
            let is_sound = copies
                .iter()
                .any(|copy| self.is_sound(copy).unwrap_or(false));
            self.index.write().settle_suspicion(kind, *id, is_sound);
        }
        self.index.read().trusted(kind, id)
    }
}
