//! gzip files, and the NBT that Minecraft Java keeps in them.

use std::io::{BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use crate::content::Content;
use crate::finding::Stop;
use crate::format::ending;
use crate::nbt::{self, Order};
use crate::work::Work;

/// Like `gzip` itself, it reads every member and ignores other bytes after the last.
pub fn check(name: &str, file: &dyn Content, work: &Work) -> Result<(), Stop> {
    let blame = |error| work.blame("it does not decompress", error);
    let mut input = work.reader(file);
    let mut plain = work.metered(GzDecoder::new(&mut input));
    let mut start = Vec::new();
    let read = plain.by_ref().take(3).read_to_end(&mut start);
    read.map_err(blame)?;
    let may_be_nbt = matches!(ending(name).as_str(), "dat" | "dat_old" | "nbt");
    if nbt::is_java_name(name) || (may_be_nbt && start == nbt::NAMELESS_ROOT) {
        let whole = BufReader::new(start.chain(&mut plain));
        nbt::check(whole, Order::Big, work)?;
    }
    std::io::copy(&mut plain, &mut std::io::sink()).map_err(blame)?;
    while input.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        // Each member has a price, or a file of empty ones would never reach the limit.
        work.spend(32 << 10)?;
        work.drain(GzDecoder::new(&mut input)).map_err(blame)?;
    }
    Ok(())
}
