//! Puts the chunks of an area back into a region file, and tells which chunks of two differ.

use std::io::{self, Cursor};
use std::ops::Range;
use std::path::Path;

use crate::anvil::{self, CHUNKS, Chunk, Region, external_name, external_position, position};
use crate::content::{Folder, read_vec};
use crate::parts::area::Area;
use crate::parts::choose::Change;
use crate::parts::contract::{Becomes, Refusal, Splicer};
use crate::{Finding, Flaw, Limits, Scope, Scratch};

const SECTOR: usize = 4096;
const HEADER: usize = 2 * SECTOR;
/// 1,024 chunks of 255 sectors, and as much again in gaps.
const MAX_REGION: u64 = 2 << 30;
const MAX_EXPANDED: u64 = 4 << 30;

/// X and Z, in chunks.
type Position = (i64, i64);

pub struct InArea(pub Area);

/// What a slot holds.
#[derive(PartialEq)]
enum Slot {
    Empty,
    Sound(Chunk),
    Broken(&'static str),
}

impl Splicer for InArea {
    fn splice(
        &self,
        names: &[String],
        now: &dyn Folder,
        then: &dyn Folder,
        _: &Path,
    ) -> Result<Vec<(String, Becomes)>, Refusal> {
        let mut changes = Vec::new();
        for name in names {
            let is_inside =
                |slot: &usize| position(name, *slot).is_some_and(|at| self.0.has_chunk(at));
            let slots = Vec::from_iter((0..CHUNKS).filter(is_inside));
            let may_differ = !slots.is_empty() && !now.has_the_same(name, then);
            if may_differ {
                refuse_if_broken(name, now, then, &slots)?;
            }
            if slots.len() == CHUNKS
                || external_position(name).is_some_and(|at| self.0.has_chunk(at))
            {
                changes.push((name.clone(), Becomes::AsItWas));
            } else if may_differ {
                let live = load(now, name).map_err(Refusal::about_now)?;
                let made = put_back(live, &load(then, name)?, &slots);
                changes.extend(
                    made.map(|bytes| (name.clone(), Becomes::Made(Box::new(Cursor::new(bytes))))),
                );
            }
        }
        Ok(changes)
    }
}

/// A chunk that is broken in the point must not take the place of another.
fn refuse_if_broken(
    name: &str,
    now: &dyn Folder,
    then: &dyn Folder,
    slots: &[usize],
) -> Result<(), Refusal> {
    let limits = Limits {
        expanded: MAX_EXPANDED,
        scratch: Scratch::new(Default::default(), 0),
        cancel: Default::default(),
    };
    let wanted = slots.iter().map(|slot| Flaw {
        slot: Some(*slot),
        ..Flaw::whole("")
    });
    let Finding::Broken(flaws) =
        crate::check(then, name, Scope::At(&Vec::from_iter(wanted)), &limits)
    else {
        return Ok(());
    };
    let (live, old) = (
        load(now, name).map_err(Refusal::about_now)?,
        load(then, name)?,
    );
    let would_replace = |slot| read_slots(&live, &[slot]) != read_slots(&old, &[slot]);
    match flaws
        .iter()
        .find(|flaw| flaw.slot.is_none_or(would_replace))
    {
        None => Ok(()),
        Some(flaw) => Err(Refusal::new(
            format!("the point's {name} is broken in that area: {}", flaw.what),
            "use another point, or leave that chunk out",
        )),
    }
}

/// `live` with the chunks that `old` has in `slots`, or `None` if it has them already.
///
/// Only their entries in the header change, and their data goes past the end. So nothing else need
/// be understood, and a damaged chunk beside the area stays as it is. The game reuses the gaps.
fn put_back(mut live: Vec<u8>, old: &[u8], slots: &[usize]) -> Option<Vec<u8>> {
    let is_cut_short = (1..HEADER).contains(&live.len());
    let (now, then) = (read_slots(&live, slots), read_slots(old, slots));
    let mut wanted = Vec::new();
    for ((slot, now), then) in slots.iter().zip(now).zip(then) {
        // What is broken in the point is so in the live file too, or has been refused.
        if !matches!(then, Slot::Broken(_)) && (now != then || is_cut_short) {
            wanted.push((*slot, then));
        }
    }
    if wanted.is_empty() {
        return None;
    }
    live.resize(live.len().max(HEADER).next_multiple_of(SECTOR), 0);
    for (slot, _) in &wanted {
        // The game too leaves a time behind when it removes a chunk.
        set_entry(&mut live, *slot, [0; 4], 1u32.to_be_bytes());
    }
    let claimed = claims(&live);
    for (slot, chunk) in wanted {
        let Slot::Sound(chunk) = chunk else { continue };
        let (mut start, length) = (live.len(), chunk.stored().len().next_multiple_of(SECTOR));
        // The entry of a chunk that was cut off must not come to lead to ours.
        for claim in &claimed {
            if claim.start < start + length && start < claim.end {
                start = claim.end;
            }
        }
        live.resize(start, 0);
        live.extend(chunk.stored());
        live.resize(start + length, 0);
        let place = ((start / SECTOR) << 8 | (length / SECTOR).min(255)) as u32;
        let time = std::array::from_fn(|byte| old[SECTOR + 4 * slot + byte]);
        set_entry(&mut live, slot, place.to_be_bytes(), time);
    }
    Some(live)
}

/// The chunks of the region `name` that differ, by their coordinates.
pub fn differing(
    name: &str,
    old: &dyn Folder,
    new: &dyn Folder,
) -> Result<Vec<(Position, Change)>, Refusal> {
    let external = |slot: usize| external_name(name, slot).unwrap_or_default();
    let is_same_outside = |slot: usize| old.has_the_same(&external(slot), new);
    let mut slots = Vec::from_iter(0..CHUNKS);
    if old.has_the_same(name, new) {
        slots.retain(|slot| !is_same_outside(*slot));
    }
    if slots.is_empty() {
        return Ok(Vec::new());
    }
    let (then, now) = (
        read_slots(&load(old, name)?, &slots),
        read_slots(&load(new, name)?, &slots),
    );
    let compare = |((slot, then), now): ((usize, Slot), Slot)| {
        let is_external = matches!(&now, Slot::Sound(chunk) if chunk.is_external());
        let is_same = then == now && (!is_external || is_same_outside(slot));
        let change = Change::of(then != Slot::Empty, now != Slot::Empty);
        position(name, slot)
            .filter(|_| !is_same)
            .map(|at| (at, change))
    };
    Ok(slots
        .into_iter()
        .zip(then)
        .zip(now)
        .filter_map(compare)
        .collect())
}

/// A missing file is a region without chunks, like an empty one.
fn load(folder: &dyn Folder, name: &str) -> Result<Vec<u8>, Refusal> {
    let read = |size| match size {
        ..=MAX_REGION => read_vec(&*folder.open(name)?, 0, size),
        _ => Err(io::Error::other(
            "it is larger than any region, at over 2 GiB",
        )),
    };
    let bytes = folder.size_of(name).map_or(Ok(Vec::new()), read);
    bytes.map_err(|error| Refusal::unreadable(name, &error))
}

fn read_slots(bytes: &[u8], slots: &[usize]) -> Vec<Slot> {
    let region = Region::open(&bytes);
    let read = |slot: &usize| {
        let Ok(region) = &region else {
            return Slot::Broken("is in a file that ends inside its header");
        };
        match region.place(*slot).map(|place| region.chunk(place)) {
            None => Slot::Empty,
            Some(Ok(chunk)) => Slot::Sound(chunk),
            Some(Err(anvil::Error::Broken(why))) => Slot::Broken(why),
            Some(Err(anvil::Error::Unreadable(_))) => Slot::Broken("is too large"),
        }
    };
    slots.iter().map(read).collect()
}

/// The bytes that the header gives to its chunks, in the order of the file.
fn claims(bytes: &[u8]) -> Vec<Range<usize>> {
    let places = Region::open(&bytes).map(|region| region.places());
    let ranges = places.into_iter().flatten().map(|(_, place)| place.bytes());
    ranges
        .map(|range| range.start as usize..range.end as usize)
        .collect()
}

fn set_entry(region: &mut [u8], slot: usize, place: [u8; 4], time: [u8; 4]) {
    region[4 * slot..][..4].copy_from_slice(&place);
    region[SECTOR + 4 * slot..][..4].copy_from_slice(&time);
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz;

    use super::*;

    /// From the place and the length of each of four chunks, and then their sectors' first bytes.
    fn region(plan: &[u8]) -> Vec<u8> {
        let (places, sectors) = plan.split_at(plan.len().min(8));
        let mut bytes = vec![0; HEADER];
        for (slot, [start, length]) in places.as_chunks().0.iter().enumerate() {
            set_entry(&mut bytes, slot, [0, 0, *start, *length], [1; 4]);
        }
        for start in sectors.chunks(8).take(12) {
            bytes.resize(bytes.len().next_multiple_of(SECTOR), 0);
            bytes.extend(start);
        }
        bytes
    }

    #[test]
    fn fuzz_a_splice_brings_the_areas_chunks_and_harms_no_other() {
        let plan = |letter| {
            let chunk = [0, 0, 0, 4, 3, letter, letter, letter];
            [[2, 1, 3, 1, 4, 1, 0, 0], chunk, chunk, chunk].concat()
        };
        fuzz(&[[plan(b'a'), plan(b'b')].concat()], |plans| {
            let (live, old) = plans.split_at(plans.len() / 2);
            let (live, old, all) = (region(live), region(old), [0, 1, 2, 3]);
            let spliced = put_back(live.clone(), &old, &[1, 3]).unwrap_or(live.clone());
            let [live, old, spliced] = [live, old, spliced].map(|bytes| read_slots(&bytes, &all));
            for (slot, wanted) in [&live[0], &old[1], &live[2], &old[3]].iter().enumerate() {
                let is_broken = matches!(wanted, Slot::Broken(_));
                assert!(is_broken || spliced[slot] == **wanted, "slot {slot}");
            }
        });
    }
}
