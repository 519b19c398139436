//! Reads a zip, for `unpack`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::{civil, tz::TimeZone};
use savepoint_repository::{Node, NodeKind, Time};
use zip::read::ZipFile;
use zip::result::ZipError;
use zip::{ExtraField, HasZipMetadata, System, ZipArchive};

use super::exact::{RECORDS, Record, member_name};
use super::members::{Intake, Unpacked, file, read_manifest, relative, store, symlink};
use crate::disk::Stat;
use crate::error::{Context, Error, Result};
use crate::points::MANIFEST;
use crate::tree::{Body, Entry};

/// The Finder keeps its own notes on each file here.
const FINDER: &str = "__MACOSX";
const LONGEST_LINK: u64 = 4096;
/// Enough for two million files.
const LARGEST_RECORDS: u64 = 1 << 30;

type Zip = ZipArchive<BufReader<File>>;
type Member<'a> = ZipFile<'a, BufReader<File>>;

pub fn read_foreign(
    intake: Intake,
    input: File,
    wanted: impl Fn(&Path) -> bool,
) -> Result<Unpacked> {
    let (mut zip, mut found) = (open(input)?, Unpacked::default());
    for number in 0..zip.len() {
        intake.control.check()?;
        let name = name(&zip.by_index_raw(number).map_err(explain)?);
        let path = relative(name.as_bytes())?;
        if wanted(&path) && !path.starts_with(FINDER) {
            let entry = member(&mut zip, number)
                .and_then(|mut member| read_entry(intake, &mut member, name.ends_with('/'), number))
                .map_err(|error| error.context(format!("at {}", path.display())))?;
            found.entries.insert(path, entry);
        }
    }
    Ok(found)
}

/// Goes by the records that `export` wrote, and takes only data from the other members.
pub fn read_own(intake: Intake, input: File) -> Result<Unpacked> {
    let (mut zip, mut found) = (open(input)?, Unpacked::default());
    let [Some(manifest), Some(records)] = [MANIFEST, RECORDS].map(|name| zip.index_for_name(name))
    else {
        return Ok(found);
    };
    let damaged = |name| move || format!("its {name} is damaged");
    found.manifest = Some(read_manifest(member(&mut zip, manifest)?).context(damaged(MANIFEST))?);
    let lines = BufReader::new(member(&mut zip, records)?.take(LARGEST_RECORDS));
    let records = serde_json::Deserializer::from_reader(lines).into_iter();
    let records: Vec<Record> = records
        .collect::<Result<_, _>>()
        .context(damaged(RECORDS))?;
    let mut covered = HashSet::from([MANIFEST, RECORDS].map(String::from));
    for record in records {
        intake.control.check()?;
        let path = relative(&hex::decode(&record.path).context(damaged(RECORDS))?)?;
        let name = member_name(&path);
        let body = read_body(intake, &mut zip, &name, &record);
        let body = body.map_err(|error| error.context(format!("at {}", path.display())))?;
        found.entries.insert(path, record.entry(body));
        covered.insert(name);
    }
    match zip
        .file_names()
        .find(|name| !name.ends_with('/') && !covered.contains(*name))
    {
        Some(name) => Err(Error::failed(format!(
            "it holds {name:?}, which its manifest does not cover; to take it as it is, use --map"
        ))),
        None => Ok(found),
    }
}

fn open(input: File) -> Result<Zip> {
    let mut zip = ZipArchive::new(BufReader::new(input)).map_err(explain)?;
    // That is how a small zip is made to expand without bound.
    if zip.has_overlapping_files().map_err(explain)? {
        return Err(Error::failed(
            "its members overlap, so it is damaged or made to expand without bound",
        ));
    }
    Ok(zip)
}

fn member(zip: &mut Zip, number: usize) -> Result<Member<'_>> {
    if zip.by_index_raw(number).map_err(explain)?.encrypted() {
        return Err(Error::failed(
            "it is encrypted; unpack the zip, and pack it again without a password",
        ));
    }
    zip.by_index(number).map_err(explain)
}

fn explain(error: ZipError) -> Error {
    Error::failed(match error {
        ZipError::InvalidArchive(_) | ZipError::Io(_) => {
            format!("it is a truncated or damaged zip ({error})")
        }
        _ => format!("{error}; unpack the zip, and pack it again with the usual Deflate"),
    })
}

fn name(member: &Member) -> String {
    // Linux and macOS write UTF-8 without saying so. Otherwise the library reads it as DOS did.
    let name = str::from_utf8(member.name_raw()).unwrap_or(member.name());
    // Windows PowerShell separates folders as Windows does.
    match member.get_metadata().system {
        System::Unix => name.to_owned(),
        _ => name.replace('\\', "/"),
    }
}

/// A zip names no owners, so they stay 0.
fn read_entry(intake: Intake, member: &mut Member, is_dir: bool, number: usize) -> Result<Entry> {
    let (size, time) = (member.size(), mtime(member));
    let name = PathBuf::from(OsStr::from_bytes(member.name_raw()));
    let mode = member
        .unix_mode()
        .map(|mode| mode & 0o777)
        .filter(|mode| *mode != 0);
    let (kind, mode, size, body) = if is_dir {
        // Some writers give a folder the mode of a file.
        (
            NodeKind::Dir,
            mode.unwrap_or(0o755) | 0o700,
            0,
            Body::Folder(Box::default()),
        )
    } else if member.is_symlink() {
        let mut target = Vec::new();
        member
            .take(LONGEST_LINK)
            .read_to_end(&mut target)
            .context(|| "its data is damaged")?;
        (NodeKind::Symlink, 0o777, 0, symlink(target)?)
    } else {
        (
            NodeKind::File,
            mode.unwrap_or(0o644),
            size,
            file(store(intake, &name, member, size, None)?),
        )
    };
    let stat = Stat::from(&Node {
        kind,
        mode,
        size,
        mtime: time,
        ctime: time,
        inode: number as u64 + 1,
        links: 1,
        ..Node::default()
    });
    Ok(Entry {
        body,
        ..Entry::empty_root(stat)
    })
}

fn read_body(intake: Intake, zip: &mut Zip, name: &str, record: &Record) -> Result<Body> {
    match record.kind {
        NodeKind::Dir => Ok(Body::Folder(Box::default())),
        NodeKind::Symlink => {
            symlink(hex::decode(&record.link).context(|| "its record is damaged")?)
        }
        NodeKind::File => {
            let changed =
                |how| Error::failed(format!("it is {how}; to take the zip as it is, use --map"));
            let number = zip.index_for_name(name).ok_or_else(|| changed("missing"))?;
            let (mut member, size) = (member(zip, number)?, record.exact.size());
            let blobs = store(
                intake,
                name.as_ref(),
                &mut member,
                size,
                Some(&record.exact.chunks),
            )?;
            // The checksum is compared at the end.
            match io::copy(&mut member.take(1), &mut io::sink())
                .context(|| "its data is damaged")?
            {
                0 => Ok(file(blobs)),
                _ => Err(changed("longer than it was")),
            }
        }
        _ => Ok(Body::Special),
    }
}

fn mtime(member: &Member) -> Time {
    let universal = member.extra_data_fields().find_map(|field| match field {
        ExtraField::ExtendedTimestamp(times) => times.mod_time().map(i64::from),
        _ => None,
    });
    // The oldest field does not say in which zone it is. Like `unzip`, take it for ours.
    let local = || {
        let time = civil::DateTime::try_from(member.last_modified()?).ok()?;
        let time = TimeZone::system().to_timestamp(time).ok()?;
        Some(time.as_second())
    };
    Time {
        secs: universal.or_else(local).unwrap_or(0),
        nanos: 0,
    }
}
