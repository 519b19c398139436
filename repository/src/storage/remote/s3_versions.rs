//! The versions of a repository's files in an S3 bucket. One try at each request.

use std::io::ErrorKind;

use http::Method;
use jiff::Timestamp;
use object_store::path::Path;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::failure::{Failure, element};
use super::protocol::Attempt;
use super::s3::S3;
use super::s3_request::Request;
use crate::Id;
use crate::storage::{Folder, Name};

/// One state of a file: its content, or the marker that a deletion has left.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Version {
    pub key: String,
    pub version_id: String,
    pub last_modified: Timestamp,
    #[serde(default)]
    is_latest: bool,
    #[serde(default)]
    pub size: u64,
    #[serde(skip)]
    pub is_deletion: bool,
}

/// A file that exists at some moment.
pub struct File {
    pub name: Name,
    /// What a reader gets at that moment.
    pub current: Version,
    /// What was written first, if the file has been overwritten.
    pub original: Option<Version>,
}

#[derive(Clone, Copy)]
pub struct Versions<'a> {
    pub s3: &'a S3,
    pub prefix: &'a Path,
}

impl Versions<'_> {
    pub fn key(self, relative: impl ToString) -> String {
        match self.prefix.as_ref() {
            "" => relative.to_string(),
            prefix => format!("{prefix}/{}", relative.to_string()),
        }
    }

    /// Whether the bucket keeps versions, or has ever done so. `None` if it does not tell.
    pub async fn status(self) -> Attempt<Option<Status>> {
        let request = Request::new(Method::GET, "").query("versioning", "");
        match self.s3.send(request).await {
            Ok(xml) => Ok(Some(match element(&xml, "Status") {
                Some("Enabled") => Status::Kept,
                Some(_) => Status::Suspended,
                None => Status::Never,
            })),
            Err(failure) if failure.kind == ErrorKind::Unsupported => Ok(Some(Status::Never)),
            Err(failure) if failure.is_transient => Err(failure),
            Err(_) => Ok(None),
        }
    }

    /// The files that a folder had at `time`. Without a folder, that is the config.
    pub async fn files(self, folder: Option<Folder>, time: Timestamp) -> Attempt<Vec<File>> {
        let start = folder.map_or(Name::Config.to_string(), |all| format!("{}/", all.name()));
        let (mut found, mut from) = (Vec::new(), None);
        loop {
            let mut request = Request::new(Method::GET, "")
                .query("versions", "")
                .query("encoding-type", "url")
                .query("prefix", &self.key(&start));
            if let Some(Marker { key, version }) = &from {
                request = request.query("key-marker", key);
                if !version.is_empty() {
                    request = request.query("version-id-marker", version);
                }
            }
            let page = Page::parse(&self.s3.send(request).await?)?;
            // What an intruder has added since takes no memory.
            let known = page.versions.into_iter();
            let known = known.filter(|version| existed(version, time));
            found.extend(known.filter_map(|one| Some((self.name(folder, &one.key)?, one))));
            match page.next {
                None => return Ok(newest_of_each(found)),
                next if next == from => return Err(unfit("gives the same page again and again")),
                next => from = next,
            }
        }
    }

    fn name(self, folder: Option<Folder>, key: &str) -> Option<Name> {
        let name = match folder {
            Some(folder) => Name::In(folder, key.rsplit('/').next()?.parse::<Id>().ok()?),
            None => Name::Config,
        };
        (self.key(name) == key).then_some(name)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Kept,
    Suspended,
    Never,
}

/// As with `--at`, a time in whole seconds takes in all of its second.
fn existed(version: &Version, time: Timestamp) -> bool {
    match time.subsec_nanosecond() {
        0 => version.last_modified.as_second() <= time.as_second(),
        _ => version.last_modified <= time,
    }
}

/// Amazon's dates have whole seconds. Within one, the listing's order counts: newest first.
fn newest_of_each(mut all: Vec<(Name, Version)>) -> Vec<File> {
    all.sort_by(|(_, a), (_, b)| {
        let age = |version: &Version| (version.is_latest, version.last_modified);
        a.key.cmp(&b.key).then(age(b).cmp(&age(a)))
    });
    let file = |versions: &[(Name, Version)]| {
        let ((name, current), earlier) = versions.split_first()?;
        let original = earlier.iter().rfind(|(_, version)| !version.is_deletion);
        (!current.is_deletion).then(|| File {
            name: *name,
            current: current.clone(),
            original: original.map(|(_, version)| version.clone()),
        })
    };
    let by_file = all.chunk_by(|(a, _), (b, _)| a == b);
    by_file.filter_map(file).collect()
}

#[derive(Default, PartialEq)]
struct Marker {
    key: String,
    version: String,
}

struct Page {
    versions: Vec<Version>,
    next: Option<Marker>,
}

/// Read as one sequence, since the order of versions and deletions matters.
#[derive(Deserialize)]
struct Elements {
    #[serde(rename = "$value", default)]
    all: Vec<Element>,
}

#[derive(Deserialize)]
enum Element {
    Version(Version),
    DeleteMarker(Version),
    IsTruncated(bool),
    NextKeyMarker(String),
    NextVersionIdMarker(String),
    #[serde(other)]
    Other,
}

impl Page {
    fn parse(xml: &str) -> Attempt<Self> {
        let parsed = quick_xml::de::from_str::<Elements>(xml).ok();
        let parsed = parsed.filter(|_| xml.contains("</ListVersionsResult>"));
        let parsed = parsed.ok_or_else(|| unfit("cannot be read"))?;
        let is_escaped = element(xml, "EncodingType") == Some("url");
        let plain = |key: String| match is_escaped {
            true => (percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy()).into_owned(),
            false => key,
        };
        let (mut versions, mut next, mut has_more) = (Vec::new(), Marker::default(), false);
        for element in parsed.all {
            let is_deletion = matches!(element, Element::DeleteMarker(_));
            match element {
                Element::Version(version) | Element::DeleteMarker(version) => {
                    versions.push(Version {
                        key: plain(version.key),
                        is_deletion,
                        ..version
                    });
                }
                Element::IsTruncated(said) => has_more = said,
                Element::NextKeyMarker(key) => next.key = plain(key),
                Element::NextVersionIdMarker(version) => next.version = version,
                Element::Other => {}
            }
        }
        if has_more && next.key.is_empty() {
            return Err(unfit("is truncated, and does not say where it goes on"));
        }
        let next = has_more.then_some(next);
        Ok(Self { versions, next })
    }
}

fn unfit(why: &str) -> Failure {
    let problem = format!("the listing of versions {why}; check any proxy in front of the storage");
    Failure::lasting(ErrorKind::InvalidData, problem)
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_text;

    use super::*;

    fn listing(rest: &str, entries: &[(&str, &str, u8)]) -> String {
        let entries = entries.iter().map(|(kind, id, second)| {
            format!(
                "<{kind}><Key>a+b%2B/config</Key><VersionId>{id}</VersionId><LastModified>2020-01-01T00:00:0{second}.000Z</LastModified><Owner><ID>1</ID></Owner></{kind}>"
            )
        });
        let entries = String::from_iter(entries);
        format!(
            "<ListVersionsResult><Name>b</Name><KeyMarker/><EncodingType>url</EncodingType>{rest}{entries}</ListVersionsResult>"
        )
    }

    #[test]
    fn a_file_is_its_newest_version_of_that_time_unless_that_is_a_deletion() {
        let history = [
            ("Version", "again", 4),
            ("DeleteMarker", "gone", 3),
            ("Version", "brief", 3),
            ("Version", "second", 2),
            ("Version", "first", 1),
        ];
        let versions = Page::parse(&listing("", &history)).unwrap().versions;
        assert_eq!(versions[0].key, "a b+/config");
        let at = |second: u8| {
            let time = format!("2020-01-01T00:00:0{second}Z").parse().unwrap();
            let known = versions.iter().filter(|version| existed(version, time));
            let known = known.map(|version| (Name::Config, version.clone()));
            let file = newest_of_each(known.collect()).pop()?;
            let original = file.original.map(|version| version.version_id);
            Some(format!(
                "{} {}",
                file.current.version_id,
                original.unwrap_or_default()
            ))
        };
        assert_eq!(
            [0, 1, 2, 3, 4].map(at).each_ref().map(Option::as_deref),
            [
                None,
                Some("first "),
                Some("second first"),
                None,
                Some("again first")
            ]
        );
    }

    #[test]
    fn a_page_must_be_whole_and_be_the_last_or_name_another() {
        let more = "<IsTruncated>true</IsTruncated>";
        let next = format!("{more}<NextKeyMarker>a</NextKeyMarker>");
        assert!(Page::parse(&listing(&next, &[])).unwrap().next.is_some());
        for xml in [
            &listing(more, &[]),
            "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>",
            "<ListVersionsResult><Name>b</Name>",
            "",
        ] {
            assert!(Page::parse(xml).is_err(), "{xml}");
        }
    }

    #[test]
    fn fuzz_a_page_that_is_read_is_whole_and_leads_on() {
        let more = "<IsTruncated>true</IsTruncated><NextKeyMarker>a</NextKeyMarker>";
        let entries = [("Version", "first", 1), ("DeleteMarker", "gone", 3)];
        fuzz_text(&[listing(more, &entries)], |xml| {
            if let Ok(page) = Page::parse(xml) {
                assert!(xml.contains("</ListVersionsResult>"));
                assert!(page.next.is_none_or(|next| !next.key.is_empty()));
            }
        });
    }
}
