//! What a disk, a network or a typist does to bytes.

use fastrand::Rng;

/// So many damaged copies of `sample`. They are the same in every run.
pub fn damaged(sample: &[u8], count: u64) -> impl Iterator<Item = Vec<u8>> {
    (1..=count).map(|seed| {
        let mut bytes = sample.to_vec();
        damage(&mut Rng::with_seed(seed), &mut bytes);
        bytes
    })
}

/// Makes up to three small changes.
pub fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..rng.usize(1..4) {
        // Headers are at the starts of sectors and pages.
        let near_header = rng.usize(..=bytes.len() / 4096) * 4096 + rng.usize(..40);
        let anywhere = rng.usize(..=bytes.len());
        let at = bytes
            .len()
            .min(if rng.bool() { near_header } else { anywhere });
        let end = bytes.len().min(at + rng.usize(1..5));
        // One of its own bytes is likelier to mean something than a random one.
        let familiar = rng.choice(&*bytes).copied().unwrap_or(0);
        match rng.u8(..8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..end)),
            2 => bytes.insert(at, familiar),
            3 => bytes[at..end].fill(0),
            4 => bytes[at..end].fill(0xff),
            5 => bytes[at..end].fill(rng.u8(..13)),
            _ => rng.fill(&mut bytes[at..end]),
        }
    }
}
