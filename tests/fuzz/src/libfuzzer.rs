//! Runs libFuzzer from inside a test, which can reach parsers that their crate keeps private.
#![allow(clippy::expect_used, reason = "it only runs in tests")]

use std::cell::OnceCell;
use std::ffi::{CString, c_char, c_int};
use std::fs;
use std::path::Path;

type Check = Box<dyn Fn(&[u8])>;

thread_local!(static CHECK: OnceCell<Check> = const { OnceCell::new() });

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    CHECK.with(|check| check.get().expect("`run` has set it")(input));
});

/// Ends the process. `folder` gets the corpus, and the input that made `check` fail.
#[allow(unsafe_code)]
pub fn run(folder: &Path, samples: &[&[u8]], check: Check) {
    type Callback = unsafe extern "C" fn(*const u8, usize) -> c_int;
    unsafe extern "C" {
        fn LLVMFuzzerTestOneInput(input: *const u8, length: usize) -> c_int;
        fn LLVMFuzzerRunDriver(argc: &mut c_int, argv: &mut *const *const c_char, _: Callback);
    }
    let corpus = folder.join("corpus");
    fs::create_dir_all(&corpus).expect("the folder is writable");
    for (number, sample) in samples.iter().enumerate() {
        fs::write(corpus.join(format!("sample-{number}")), sample).expect("there is room");
    }
    CHECK.with(|cell| drop(cell.set(check)));

    let options = std::env::var("SAVEPOINT_FUZZ_OPTIONS").unwrap_or_default();
    let own = [
        "fuzz".into(),
        corpus.display().to_string(),
        format!("-artifact_prefix={}/", folder.display()),
    ];
    let words = own
        .into_iter()
        .chain(options.split_whitespace().map(String::from));
    let words = Vec::from_iter(words.map(|word| CString::new(word).expect("it has no NUL")));
    let pointers = Vec::from_iter(words.iter().map(|word| word.as_ptr()));
    let (mut count, mut first) = (pointers.len() as c_int, pointers.as_ptr());
    // SAFETY: `first` leads to `count` C strings, which outlive the call.
    unsafe { LLVMFuzzerRunDriver(&mut count, &mut first, LLVMFuzzerTestOneInput) }
}
