//! S3's Object Lock: the bucket's rule, and the lock on each version. These calls block and retry.

use std::io::{self, ErrorKind};

use http::Method;
use jiff::{SignedDuration, Timestamp};

use super::failure::{Failure, element};
use super::protocol::Attempt;
use super::retrying::Remote;
use super::s3_request::Request;
use super::s3_versions::{Status, Version, Versions};
use crate::Id;
use crate::storage::{Folder, Name};

const NO_LOCK: &str = "NoSuchObjectLockConfiguration";
/// These come with the status 400, and say nothing about the bucket.
const BAD_TOKEN: [&str; 3] = ["ExpiredToken", "InvalidToken", "TokenRefreshRequired"];
const GONE: [&str; 2] = ["NoSuchKey", "NoSuchVersion"];

/// From the weaker to the stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// Credentials with a special right can lift it.
    Governance,
    Compliance,
}

/// What the bucket does to each new version.
#[derive(Clone, Copy)]
pub enum Rule {
    Locks(Mode, SignedDuration),
    None,
    /// These credentials may not ask.
    Hidden,
}

/// The lock on one version.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retention {
    pub mode: Mode,
    pub until: Timestamp,
}

pub struct ObjectLock<'a> {
    pub(super) remote: &'a Remote,
    pub(super) versions: Versions<'a>,
}

impl ObjectLock<'_> {
    pub fn rule(&self) -> io::Result<Rule> {
        self.remote.run(async || {
            let request = Request::new(Method::GET, "").query("object-lock", "");
            match self.versions.s3.send(request).await {
                Ok(xml) => Ok(rule_in(&xml).unwrap_or(Rule::None)),
                Err(failure) if failure.is_transient => Err(failure),
                Err(failure) if BAD_TOKEN.iter().any(|code| failure.has_code(code)) => Err(failure),
                Err(failure) if failure.kind == ErrorKind::PermissionDenied => Ok(Rule::Hidden),
                // A server that does not know the question may answer with any refusal.
                Err(_) => Ok(Rule::None),
            }
        })
    }

    pub fn status(&self) -> io::Result<Option<Status>> {
        self.remote.run(async || self.versions.status().await)
    }

    /// The versions that hold a folder's files, or without a folder the config. No file of a
    /// repository is ever changed, so where one was overwritten, the first version counts too.
    pub fn needed(&self, folder: Option<Folder>) -> io::Result<Vec<Version>> {
        let list = async || self.versions.files(folder, Timestamp::MAX).await;
        let files = self.remote.run(list)?.into_iter();
        let both = files.flat_map(|file| file.original.into_iter().chain([file.current]));
        Ok(both.collect())
    }

    /// The lock, which may have run out.
    pub fn retention(&self, version: &Version) -> io::Result<Option<Retention>> {
        self.remote.run(async || {
            let request = about(version, Request::new(Method::GET, &version.key));
            match self.versions.s3.send(request).await {
                Ok(xml) => Ok(retention_in(&xml)),
                Err(failure) if failure.has_code(NO_LOCK) => Ok(None),
                Err(failure) => Err(needs(failure, "s3:GetObjectRetention")),
            }
        })
    }

    /// `overrides` asks for the right that a change from governance mode takes.
    pub fn set(&self, version: &Version, to: Retention, overrides: bool) -> io::Result<()> {
        let mode = match to.mode {
            Mode::Governance => "GOVERNANCE",
            Mode::Compliance => "COMPLIANCE",
        };
        let body = format!(
            "<Retention xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"><Mode>{mode}</Mode><RetainUntilDate>{}</RetainUntilDate></Retention>",
            to.until
        );
        self.remote.run(async || {
            let mut request = about(version, Request::put(&version.key, body.clone().into()));
            if overrides {
                request = request.header("x-amz-bypass-governance-retention", "true");
            }
            let sent = self.versions.s3.send(request).await;
            sent.map(drop)
                .map_err(|failure| needs(failure, "s3:PutObjectRetention"))
        })
    }

    /// Asks to delete a version of a file that does not exist, which leaves no trace.
    pub fn may_delete_versions(&self, absent: Id) -> io::Result<bool> {
        let key = self.versions.key(Name::In(Folder::Snapshots, absent));
        self.remote.run(async || -> Attempt<bool> {
            let request = Request::new(Method::DELETE, &key).query("versionId", "null");
            match self.versions.s3.send(request).await {
                Err(failure) if failure.kind == ErrorKind::PermissionDenied => Ok(false),
                Err(failure) if failure.kind != ErrorKind::NotFound => Err(failure),
                _ => Ok(true),
            }
        })
    }
}

fn about(version: &Version, request: Request) -> Request {
    request
        .query("retention", "")
        .query("versionId", &version.version_id)
}

/// Only S3's own word for a version that has gone stays `NotFound`, since callers pass over that.
fn needs(mut failure: Failure, right: &str) -> Failure {
    match failure.kind {
        ErrorKind::NotFound if !GONE.iter().any(|code| failure.has_code(code)) => {
            failure.kind = ErrorKind::Other;
            failure
        }
        ErrorKind::PermissionDenied => failure.advise(&format!("this takes {right}")),
        _ => failure,
    }
}

fn mode_in(xml: &str) -> Option<Mode> {
    match element(xml, "Mode")?.trim() {
        "GOVERNANCE" => Some(Mode::Governance),
        "COMPLIANCE" => Some(Mode::Compliance),
        _ => None,
    }
}

fn rule_in(xml: &str) -> Option<Rule> {
    let count = |unit| element(xml, unit).and_then(|text| text.trim().parse::<u32>().ok());
    let [days, years] = ["Days", "Years"].map(|unit| i64::from(count(unit).unwrap_or(0)));
    let period = SignedDuration::from_hours(24 * (days + 365 * years));
    mode_in(xml)
        .filter(|_| period.is_positive())
        .map(|mode| Rule::Locks(mode, period))
}

fn retention_in(xml: &str) -> Option<Retention> {
    Some(Retention {
        mode: mode_in(xml)?,
        until: element(xml, "RetainUntilDate")?.trim().parse().ok()?,
    })
}
