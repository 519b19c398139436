//! Repository locations, in restic's syntax. No message quotes one, since it may hold a password.

use reqwest::Url;

use super::remote::sftp;
use crate::{Error, Result};

#[derive(Debug, PartialEq)]
pub enum Location<'a> {
    Local(&'a str),
    S3 { endpoint: Url, place: Place },
    Gs(Place),
    Azure(Place),
    Rest(Url),
    Rclone(&'a str),
    Sftp(sftp::Address),
}

/// A bucket or container, and a path in it that has no `/` at either end.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub bucket: String,
    pub prefix: String,
}

impl<'a> Location<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let Some((scheme, rest)) = split_scheme(text) else {
            return Ok(Self::Local(text));
        };
        let malformed = |form: &str| {
            Error::bad_location(format!(
                "the repository's location is not of the form {form}"
            ))
        };
        let unsupported = |instead: &str| {
            Error::bad_location(format!(
                "`{scheme}:` is not supported; reach the same repository as {instead}"
            ))
        };
        let colon_form = || {
            rest.split_once(':')
                .and_then(|(bucket, path)| place(bucket, path))
        };
        match scheme {
            "local" => Ok(Self::Local(rest)),
            "s3" => s3(rest).ok_or_else(|| malformed("`s3:[https://]HOST[:PORT]/BUCKET[/PATH]`")),
            "gs" => colon_form().map(Self::Gs).ok_or_else(|| malformed("`gs:BUCKET:/[PATH]`")),
            "azure" => colon_form().map(Self::Azure).ok_or_else(|| malformed("`azure:CONTAINER:/[PATH]`")),
            "rest" => http_url(&format!("{}/", rest.trim_end_matches('/'))).map(Self::Rest).ok_or_else(|| {
                malformed("`rest:https://[USER:PASSWORD@]HOST[:PORT]/[PATH]`, with special characters percent-encoded")
            }),
            "rclone" if rest.is_empty() || rest.starts_with('-') => Err(malformed("`rclone:REMOTE:PATH`")),
            "rclone" => Ok(Self::Rclone(rest)),
            "sftp" => sftp::Address::parse(rest).map(Self::Sftp),
            "b2" => Err(unsupported("`s3:https://s3.REGION.backblazeb2.com/BUCKET/PATH`, with the key in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")),
            "swift" => Err(unsupported("`rclone::swift,env_auth:CONTAINER/PATH`, which reads the same OS_ variables")),
            _ => Err(Error::bad_location(format!(
                "`{scheme}:` is not a kind of repository; use a path, `sftp:`, `s3:`, `gs:`, `azure:`, `rest:` or `rclone:`; for a folder with a colon in its name, start with `./`"
            ))),
        }
    }
}

/// The location without the parts that may be secret.
pub fn shown(text: &str) -> String {
    match split_scheme(text) {
        None | Some(("local", _)) => text.into(),
        // One that holds a password is not taken.
        Some(("sftp", rest)) if sftp::Address::parse(rest).is_ok() => text.into(),
        // rclone's connection strings carry options between a comma and the path.
        Some(("rclone", rest)) => match rest.split_once(',') {
            Some((remote, _)) => format!("rclone:{remote},…"),
            None => text.into(),
        },
        Some((scheme, rest)) => {
            let rest = rest.rsplit('@').next().unwrap_or(rest);
            format!("{scheme}:{}", rest.split('?').next().unwrap_or(rest))
        }
    }
}

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once(':')
        .filter(|(scheme, _)| !scheme.contains('/'))
}

fn http_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    // A `/`, `?` or `#` in a password would turn the user into the host, and send it the rest.
    let is_plain = url.query().is_none()
        && url.fragment().is_none()
        && !(url.port().is_some() && url.username().is_empty() && url.path().contains('@'));
    (matches!(url.scheme(), "http" | "https") && is_plain).then_some(url)
}

fn s3(text: &str) -> Option<Location<'static>> {
    let (scheme, rest) = text
        .split_once("://")
        .unwrap_or(("", text.trim_start_matches("//")));
    let (host, path) = rest
        .split_once('/')
        .filter(|(host, _)| !host.contains('@'))?;
    // restic decodes the path only where the location is a URL.
    let (scheme, path) = match scheme {
        "" => ("https", path.into()),
        _ => (
            scheme,
            percent_encoding::percent_decode_str(path)
                .decode_utf8()
                .ok()?,
        ),
    };
    let (bucket, prefix) = path.split_once('/').unwrap_or((&path, ""));
    Some(Location::S3 {
        endpoint: http_url(&format!("{scheme}://{host}"))?,
        place: place(bucket, prefix)?,
    })
}

fn place(bucket: &str, path: &str) -> Option<Place> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._$".contains(c);
    (!bucket.is_empty() && bucket.chars().all(is_plain)).then(|| Place {
        bucket: bucket.into(),
        prefix: parts.join("/"),
    })
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_text;

    use super::*;

    #[test]
    fn restics_spellings_name_the_same_place() {
        let place = || Place {
            bucket: "b".into(),
            prefix: "x y/z".into(),
        };
        for text in [
            "s3:host:9/b/x y/z",
            "s3://host:9/b//x y/./z/",
            "s3:https://host:9/b/x%20y/z",
        ] {
            let endpoint = Url::parse("https://host:9").unwrap();
            assert_eq!(
                Location::parse(text).unwrap(),
                Location::S3 {
                    endpoint,
                    place: place()
                }
            );
        }
        assert_eq!(
            Location::parse("gs:b:/x y/z/").unwrap(),
            Location::Gs(place())
        );
        assert_eq!(
            Location::parse("azure:b:x y/z").unwrap(),
            Location::Azure(place())
        );
        assert_eq!(
            Location::parse("./s3:b").unwrap(),
            Location::Local("./s3:b")
        );
    }

    #[test]
    fn no_password_is_shown_or_quoted() {
        for text in [
            "rest:https://me:hunter2@host/x",
            "rclone::sftp,pass=hunter2:x",
        ] {
            assert!(Location::parse(text).is_ok() && !shown(text).contains("hunter2"));
        }
        for text in [
            "rest:https://me:hunter2/x@host/",
            "rest:https://me:12/hunter2@host/",
            "rest:me:hunter2@host",
            "s3:https://me:hunter2@host/b",
            "sftp:me:hunter2@host:/x",
        ] {
            assert!(
                !Location::parse(text)
                    .unwrap_err()
                    .chain()
                    .contains("hunter2")
            );
        }
    }

    #[test]
    fn fuzz_no_location_shows_its_password_or_gives_a_program_an_option() {
        let samples = [
            "s3:https://host:9/b/x%20y/./z",
            "gs:b:/x",
            "azure:b:x/../y",
            "rest:https://me:hunter2@host/x",
            "rclone::sftp,pass=hunter2:x",
            "sftp:me@host:/x/../y",
            "sftp://me@[::1]:22//x%20y",
        ];
        fuzz_text(&samples, |text| {
            let shown = shown(text);
            match Location::parse(text) {
                Ok(Location::Rest(url)) if url.password().is_some() => {
                    assert!(!shown.contains('@'))
                }
                Ok(Location::S3 { endpoint, .. }) => assert_eq!(endpoint.password(), None),
                Ok(Location::Rclone(remote)) => {
                    let options = shown.split_once(',').map(|(_, options)| options);
                    assert!(!remote.starts_with('-') && options.is_none_or(|it| it == "…"));
                }
                Err(_) if !text.starts_with("rclone:") => {
                    assert!(!shown.split_once(':').unwrap().1.contains('@'));
                }
                Ok(Location::Sftp(at)) => {
                    assert!(!at.user.starts_with('-') && !at.host.starts_with('-'))
                }
                _ => {}
            }
        });
    }
}
