//! A parser's test calls [`fuzz`], and has a name that begins with `fuzz_`. In a usual run it gets
//! seeded damage to its samples. `scripts/fuzz` gives the same test to `libfuzzer` instead.

mod damage;
#[cfg(feature = "libfuzzer")]
mod libfuzzer;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub use damage::{damage, damaged};

/// For each sample. Few enough for the slowest parser in a debug build.
const ROUNDS: u64 = 300;

/// `check` panics if it finds a fault. The `samples` are sound input, from which the rest is made.
pub fn fuzz(samples: &[impl AsRef<[u8]>], check: impl Fn(&[u8]) + 'static) {
    run(ROUNDS, samples, check);
}

/// The same, for a parser that is quick enough for many more rounds in a usual run.
pub fn fuzz_often(samples: &[impl AsRef<[u8]>], check: impl Fn(&[u8]) + 'static) {
    run(5000, samples, check);
}

fn run(rounds: u64, samples: &[impl AsRef<[u8]>], check: impl Fn(&[u8]) + 'static) {
    let samples = Vec::from_iter(samples.iter().map(AsRef::as_ref));
    #[cfg(feature = "libfuzzer")]
    if let Some(folder) = std::env::var_os("SAVEPOINT_FUZZ_FOLDER") {
        return libfuzzer::run(folder.as_ref(), &samples, Box::new(check));
    }
    for sample in samples {
        for input in std::iter::once(sample.to_vec()).chain(damaged(sample, rounds)) {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| check(&input))) {
                eprintln!("the input was b\"{}\"", input.escape_ascii());
                resume_unwind(panic);
            }
        }
    }
}

/// As [`fuzz`], for a parser of text.
pub fn fuzz_text(samples: &[impl AsRef<[u8]>], check: impl Fn(&str) + 'static) {
    fuzz(samples, move |bytes| check(&String::from_utf8_lossy(bytes)));
}
