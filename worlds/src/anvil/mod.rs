//! Minecraft Java's Anvil regions.
//!
//! `region` reads the header and the chunks as they are stored, and `compression` unpacks one, with
//! `lz4` for that method. `check` looks for flaws.

mod check;
mod compression;
mod lz4;
mod region;

pub(crate) use check::check;
pub use region::{CHUNKS, Chunk, Error, Region};

/// Whether the name is that of a region. The format has no magic.
pub fn is_region(name: &str) -> bool {
    name.ends_with(".mca")
}

/// The coordinates in a name such as `r.-1.2.mca` or `c.-32.64.mcc`.
fn coordinates(name: &str, start: &str, end: &str) -> Option<(i64, i64)> {
    let (x, z) = name
        .strip_prefix(start)?
        .strip_suffix(end)?
        .split_once('.')?;
    let number = |text: &str| text.parse::<i32>().ok().map(i64::from);
    number(x).zip(number(z))
}

/// Where in the world the chunk in `slot` lies, in chunks. `None` unless `region` is named `r.X.Z.mca`.
pub fn position(region: &str, slot: usize) -> Option<(i64, i64)> {
    let ((x, z), slot) = (coordinates(region, "r.", ".mca")?, (slot % CHUNKS) as i64);
    Some((x * 32 + slot % 32, z * 32 + slot / 32))
}

/// The file beside `region` that holds the chunk in `slot`, if that [is external](Chunk::is_external).
pub fn external_name(region: &str, slot: usize) -> Option<String> {
    position(region, slot).map(|(x, z)| format!("c.{x}.{z}.mcc"))
}

pub(crate) fn external_position(name: &str) -> Option<(i64, i64)> {
    coordinates(name, "c.", ".mcc")
}

pub(crate) fn region_of_external(name: &str) -> Option<String> {
    external_position(name).map(|(x, z)| format!("r.{}.{}.mca", x >> 5, z >> 5))
}
