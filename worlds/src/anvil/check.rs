//! Looks for flaws in a region: every entry of the header, and the chunks that are in scope.

use std::cell::{Cell, LazyCell};

use super::compression::Unpacker;
use super::region::{Chunk, Error, Place, Region};
use super::{external_name, position};
use crate::Scope;
use crate::content::{Content, Folder, read_vec};
use crate::finding::{Finding, Flaw, Stop};
use crate::work::Work;

pub fn check(
    folder: &dyn Folder,
    name: &str,
    file: &dyn Content,
    scope: Scope,
    work: &Work,
) -> Result<Finding, Stop> {
    let region = Region::open(file).map_err(|error| match error.into() {
        Stop::Broken(what) => Stop::Broken(format!("it {what}")),
        unchecked => unchecked,
    })?;
    if region.is_headless() {
        return Err(Stop::broken("its header is all zeros"));
    }
    let places = region.places();
    let admitted = places.iter().filter(|(_, at)| region.admit(*at).is_ok());
    let overlapping = overlapping(&Vec::from_iter(admitted.copied()));
    let is_unchanged = unchanged_in(scope);
    let mut unpacker = Unpacker::new(work);
    let mut check_chunk = |slot, place| {
        if overlapping.contains(&slot) {
            return Err(Stop::broken("shares its sectors with another"));
        }
        let chunk = region.chunk(place)?;
        if chunk.is_external() {
            let data = open_external(folder, name, slot)?;
            unpacker.check(chunk.method(), work.reader(&*data))
        } else if is_unchanged(slot, place, &chunk) {
            Ok(())
        } else {
            unpacker.check(chunk.method(), chunk.data())
        }
    };
    let (mut flaws, mut trouble) = (Vec::new(), None);
    for (slot, place) in places.into_iter().filter(|(slot, _)| covers(scope, *slot)) {
        // After a failed read only the header is judged, so that no read fails a thousand times.
        let checked = match trouble {
            None => check_chunk(slot, place),
            Some(_) => region.admit(place).map_err(Stop::from),
        };
        match checked {
            Ok(()) => {}
            Err(Stop::Broken(what)) => flaws.push(flaw(name, slot, &what)),
            Err(Stop::Unchecked(why)) => trouble = Some(why),
        }
    }
    Ok(match trouble {
        // With `Scope::At`, the caller would take a chunk that was not read for a sound one.
        Some(why) if flaws.is_empty() || matches!(scope, Scope::At(_)) => Finding::Unchecked(why),
        _ if flaws.is_empty() => Finding::Sound,
        _ => Finding::Broken(flaws),
    })
}

fn covers(scope: Scope, slot: usize) -> bool {
    match scope {
        Scope::At(flaws) => (flaws.iter()).any(|flaw| flaw.slot.is_none_or(|at| at == slot)),
        _ => true,
    }
}

/// `places` are in the order of the file.
fn overlapping(places: &[(usize, Place)]) -> Vec<usize> {
    let (mut slots, mut reach) = (Vec::new(), 0);
    for (index, (slot, place)) in places.iter().enumerate() {
        let (bytes, next) = (place.bytes(), places.get(index + 1));
        if bytes.start < reach || next.is_some_and(|(_, next)| next.bytes().start < bytes.end) {
            slots.push(*slot);
        }
        reach = reach.max(bytes.end);
    }
    slots
}

/// Goes by the bytes, since damage moves no time in the header. If the earlier version cannot be
/// read, all chunks from there on count as changed.
fn unchanged_in(scope: Scope<'_>) -> impl Fn(usize, Place, &Chunk) -> bool {
    let earlier = LazyCell::new(move || match scope {
        Scope::ChangedSince(content) => Some((content, Region::open(content).ok()?)),
        _ => None,
    });
    let has_failed = Cell::new(false);
    move |slot, place, chunk| {
        let (start, length) = (place.bytes().start, chunk.stored().len() as u64);
        earlier.as_ref().is_some_and(|(content, region)| {
            let is_comparable =
                region.place(slot) == Some(place) && start + length <= content.size();
            is_comparable && !has_failed.get() && {
                let then = read_vec(*content, start, length);
                has_failed.set(then.is_err());
                then.is_ok_and(|then| then == chunk.stored())
            }
        })
    }
}

fn open_external<'a>(
    folder: &'a dyn Folder,
    region: &str,
    slot: usize,
) -> Result<Box<dyn Content + 'a>, Stop> {
    let name = external_name(region, slot);
    let name = name.ok_or_else(|| Stop::unchecked("its name does not say where its chunks are"))?;
    match folder.size_of(&name) {
        Some(_) => Ok(folder.open(&name)?),
        None => Err(Stop::Broken(format!("lacks its file {name}"))),
    }
}

fn flaw(region: &str, slot: usize, what: &str) -> Flaw {
    let what = match position(region, slot) {
        Some((x, z)) => format!("chunk {x},{z} {what}"),
        None => format!("chunk number {slot} {what}"),
    };
    let slot = Some(slot);
    Flaw { slot, what }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error {
            Error::Broken(what) => Self::broken(what),
            Error::Unreadable(error) => error.into(),
        }
    }
}
