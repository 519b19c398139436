//! The readers of both formats, on damaged archives of another tool's and of our own.

use std::fs::{self, File};
use std::io::{Cursor, Seek, Write};
use std::path::{Component, Path};
use std::time::{Duration, Instant};

use savepoint_fuzz::fuzz;
use savepoint_manifest::{Engine, TargetSpec};
use savepoint_repository::{Access, Session};
use tar::{EntryType, Header};

use super::foreign::check_links;
use super::members::Intake;
use super::nest::take_tree;
use super::unpack::unpack;
use super::{Destination, Import, NewFile, export, import};
use crate::Control;
use crate::capture::Splitter;
use crate::points::{Named, Owner};
use crate::tree::Body;

fn foreign_tar() -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (kind, name, link) in [
        (EntryType::Regular, "w/level", ""),
        (EntryType::Link, "w/again", "w/level"),
        (EntryType::Symlink, "w/a/link", "../level"),
    ] {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_mtime(1);
        header.set_size(if link.is_empty() { 5 } else { 0 });
        match link {
            "" => tar.append_data(&mut header, name, &b"level"[..]),
            _ => tar.append_link(&mut header, name, link),
        }
        .unwrap();
    }
    tar.into_inner().unwrap()
}

fn foreign_zip() -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default();
    zip.add_directory("w", options).unwrap();
    zip.add_symlink("w/link", "level", options).unwrap();
    zip.start_file("w\\level", options).unwrap();
    zip.write_all(b"level").unwrap();
    zip.finish().unwrap().into_inner()
}

fn file_of(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file.rewind().unwrap();
    file
}

/// What `export` makes of the foreign tar.
fn own_archive(open: impl Fn() -> Session, path: &Path) -> Vec<u8> {
    let spec = TargetSpec::parse(b"{name: a, volumes: [{name: w, path: /w}]}").unwrap();
    let (target, control) = (spec.resolve(None).unwrap(), &Control::default());
    let request = Import {
        map: vec!["w=w".into()],
        note: None,
    };
    let (input, owner) = (file_of(&foreign_tar()), Owner::on_host(&target, None));
    let point = import(&open(), input, &request, &target, &owner, control).unwrap();
    let (id, to) = (
        point.id().unwrap().to_string(),
        NewFile::new(path.into(), None).unwrap(),
    );
    export(
        &open(),
        Named::new(&id, None),
        &[],
        Destination::File(to),
        control,
    )
    .unwrap();
    fs::read(path).unwrap()
}

/// A header's checksum would stop nearly all damage before it reached our code.
fn with_sound_headers(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let blocks = bytes.as_chunks_mut::<512>().0.iter_mut();
    for block in blocks.filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
    bytes
}

fn fuzz_archives(foreign: Vec<u8>, own_name: &str) {
    let folder = tempfile::tempdir().unwrap();
    let access = Access {
        location: folder.path().join("repo").display().to_string(),
        password: "fuzz".into(),
        cheap_key: true,
        ..Access::default()
    };
    let open = || crate::access::open(&access, true, &Control::default()).unwrap();
    let samples = [foreign, own_archive(open, &folder.path().join(own_name))];
    let session = open();
    let splitter = Splitter::of(&session, Engine::Builtin);
    fuzz(&samples.clone(), move |bytes| {
        // A sparse file may claim terabytes, and the user can cancel that.
        let deadline = Instant::now() + Duration::from_secs(1);
        let intake = Intake {
            session: &session,
            splitter: &splitter,
            control: &Control::default().until(deadline, "it is too long"),
        };
        for is_ours in [true, false] {
            let input = file_of(&with_sound_headers(bytes));
            let Ok(mut found) = unpack(intake, input, is_ours, |_| true) else {
                assert!(
                    samples[usize::from(is_ours)] != bytes,
                    "a sound one is refused"
                );
                continue;
            };
            if let Ok(Some(root)) = take_tree(&mut found.entries, Path::new("")) {
                let are_links_taken = check_links("w", &root).is_ok();
                root.walk(&mut "top".into(), &mut |path, entry| {
                    if let (true, Body::Symlink(to)) = (are_links_taken, &entry.body) {
                        let up = to.split(|byte| *byte == b'/').take_while(|it| it == b"..");
                        assert!(up.count() + 2 <= path.iter().count(), "{path:?}");
                    }
                    let is_name = |part| matches!(part, Component::Normal(_));
                    assert!(path.components().all(is_name), "{path:?}");
                });
            }
        }
    });
}

#[test]
fn fuzz_no_tar_leads_out_of_its_folder() {
    fuzz_archives(foreign_tar(), "own.tar");
}

#[test]
fn fuzz_no_zip_leads_out_of_its_folder() {
    fuzz_archives(foreign_zip(), "own.zip");
}
