//! Mutated archives and journals end in an answer, never in a panic or a hang.

use std::fs;

use savepoint_tests::noise;

use crate::server;

/// Changes a few bytes near one place, or cuts there. The same seed gives the same result.
fn mutate(original: &[u8], seed: u64, alphabet: &[u8]) -> Vec<u8> {
    let random = noise(seed, 16);
    let place = usize::from_le_bytes(random[..8].try_into().unwrap()) % original.len();
    let mut bytes = original.to_vec();
    if seed.is_multiple_of(5) {
        bytes.truncate(place);
    }
    for (byte, pick) in bytes
        .iter_mut()
        .skip(place)
        .zip(&random[8..9 + usize::from(random[8]) % 8])
    {
        *byte = alphabet[usize::from(*pick) % alphabet.len()];
    }
    bytes
}

/// Without this, nearly every change to a header would end at its checksum.
fn mend_checksums(archive: &mut [u8]) {
    for header in archive
        .chunks_exact_mut(512)
        .filter(|block| &block[257..262] == b"ustar")
    {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
}

#[test]
fn a_mutated_archive_is_refused_or_gives_a_sound_point() {
    let sandbox = server("");
    sandbox.remove("data/world/region");
    sandbox.run("ln -s level.dat data/world/link").ok();
    sandbox.backup();
    sandbox.savepoint("export latest a.tar").ok();
    let original = fs::read(sandbox.path("a.tar")).unwrap();
    let mut refused = 0;
    for seed in 0..80 {
        let mut bytes = mutate(&original, seed, b"\0\x80\xff0179./LKSx\n");
        mend_checksums(&mut bytes);
        sandbox.write("mutant", bytes);
        let map = if seed % 2 == 0 {
            ""
        } else {
            "--map volumes/world=world"
        };
        refused += usize::from(
            !sandbox
                .savepoint(&format!("import mutant {map}"))
                .run()
                .exits_with_one_of(&[0, 20])
                .status
                .success(),
        );
    }
    assert!(refused > 10);
    sandbox.savepoint_without_target("-r repo verify").ok();
}

#[test]
fn a_mutated_journal_is_refused_or_leads_to_the_point() {
    let sandbox = server("");
    sandbox.write("data/world/region/r.0.0.mca", "region");
    let contents = || {
        let entries = sandbox.tree("data").0.into_iter();
        Vec::from_iter(entries.map(|(path, entry)| (path, entry.kind)))
    };
    sandbox.write("data/bystander", "safe");
    let saved = contents();
    sandbox.backup();
    sandbox.write("data/world/level.dat", "later");
    sandbox.write("data/world/region/later.mca", "later");
    sandbox.restore("latest").killed_at("restore.swap");
    sandbox.run("cp -a data crashed").ok();

    let journal = "data/world/.savepoint/journal";
    let original = sandbox.read(journal);
    let bystander = sandbox.path("data/bystander");
    for outside in ["../bystander", bystander.to_str().unwrap()] {
        sandbox.write(journal, original.replace("region/later.mca", outside));
        sandbox.savepoint("recover").exits(22).says("leads out");
    }
    // These still parse: a step that does nothing, one that removes too much, and one that fails.
    let misled = [
        ("region/later.mca", "region/other.mca"),
        ("region/later.mca", "region/r.0.0.mca"),
        ("level.dat", "other.dat"),
    ];
    let misled = misled.map(|(right, wrong)| original.replace(right, wrong).into_bytes());
    let random = (0..40).map(|seed| mutate(original.as_bytes(), seed, b"\"[]{}.,/9-\\\0"));
    let (mut finished, mut refused) = (0, 0);
    for mutant in misled.into_iter().chain(random) {
        sandbox.remove("data");
        sandbox.run("cp -a crashed data").ok();
        sandbox.write(journal, &mutant);
        let recovery = sandbox.savepoint("recover").run();
        if recovery.exits_with_one_of(&[0, 22]).status.success() {
            assert_eq!(contents(), saved, "{}", String::from_utf8_lossy(&mutant));
            finished += 1;
        } else {
            assert!(sandbox.exists(journal));
            assert_eq!(sandbox.read("data/bystander"), "safe");
            refused += 1;
        }
    }
    assert!(finished >= 3 && refused > 10, "{finished} and {refused}");
}
