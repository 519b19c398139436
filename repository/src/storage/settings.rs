//! What the variables say about how to use any storage, checked once.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use super::{Silence, Variables, limit::Limit, secrets::Secrets};
use crate::format::blob::USUAL_LEVEL;
use crate::{Access, Error, Result};

/// Half of restic's, since each pack that is being filled or written is held in memory.
const USUAL_PACK_MIB: usize = 8;

/// Those of restic's `-o` options that are understood.
const OPTIONS: [&str; 14] = [
    "s3.region",
    "s3.bucket-lookup",
    "s3.storage-class",
    "s3.unsafe-anonymous-auth",
    "rclone.program",
    "rclone.args",
    "sftp.command",
    "sftp.args",
    "sftp.connections",
    "s3.connections",
    "gs.connections",
    "azure.connections",
    "rest.connections",
    "rclone.connections",
];

pub struct Settings {
    variables: Variables,
    pub secrets: Secrets,
    options: BTreeMap<String, String>,
    /// In KiB/s.
    limit_upload: Option<NonZeroU32>,
    limit_download: Option<NonZeroU32>,
    stall: Option<Duration>,
    pub retry_for: Duration,
    pub instance_metadata: bool,
    pub packing: Packing,
}

/// How blobs are stored.
#[derive(Clone, Copy)]
pub struct Packing {
    /// Of zstd. Without one, files' data is not compressed; as in restic, all else still is.
    pub level: Option<i32>,
    pub pack_len: usize,
}

impl Settings {
    pub fn read(access: &Access) -> Result<Self> {
        let variables = &access.variables;
        let rate = |name| {
            let rate = parse(variables, name, "a whole number of KiB/s", |text| {
                text.parse().ok()
            });
            rate.map(|rate| rate.and_then(NonZeroU32::new))
        };
        let duration = |name| {
            parse(
                variables,
                name,
                "a time from 1s to 24h, such as 90s",
                |text| {
                    let span: Span = text.to_lowercase().parse().ok()?;
                    let time = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
                    let time = Duration::try_from(time).ok()?;
                    (1..=86_400).contains(&time.as_secs()).then_some(time)
                },
            )
        };
        Ok(Self {
            variables: variables.clone(),
            secrets: Secrets::of(access),
            options: options(variables.get("SAVEPOINT_OPTIONS").unwrap_or_default())?,
            limit_upload: rate("SAVEPOINT_LIMIT_UPLOAD")?,
            limit_download: rate("SAVEPOINT_LIMIT_DOWNLOAD")?,
            stall: duration("SAVEPOINT_STUCK_REQUEST_TIMEOUT")?,
            retry_for: duration("SAVEPOINT_RETRY_FOR")?.unwrap_or(Duration::from_secs(5 * 60)),
            instance_metadata: parse(
                variables,
                "SAVEPOINT_INSTANCE_METADATA",
                "true or false",
                truth,
            )?
            .unwrap_or(false),
            packing: Packing::read(variables)?,
        })
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name)
    }

    pub fn variables_for_rclone(&self) -> Vec<(String, String)> {
        let own = self
            .variables
            .iter()
            .filter(|(name, _)| name.starts_with("RCLONE_"));
        own.map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    pub fn silence(&self) -> Silence {
        self.variables.silence.clone()
    }

    /// Each call gives a new one, so a storage asks once and its transfers share the result.
    pub fn upload_limit(&self) -> Limit {
        Limit::new(self.limit_upload, self.silence())
    }

    /// Likewise.
    pub fn download_limit(&self) -> Limit {
        Limit::new(self.limit_download, self.silence())
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    pub fn set_option(&mut self, name: &str, value: String) {
        self.options.insert(name.into(), value);
    }

    /// How long a request may go without moving a byte.
    pub fn stall(&self) -> Duration {
        self.stall.unwrap_or(Duration::from_secs(2 * 60))
    }

    pub fn connections(&self, kind: &str) -> Result<Option<usize>> {
        let name = format!("{kind}.connections");
        let count = self.option(&name).map(str::parse::<NonZeroU16>).transpose();
        let count =
            count.map_err(|_| Error::bad_location(format!("{name} must be a number above 0")))?;
        Ok(count.map(|count| count.get().into()))
    }

    /// The same settings as stock restic's flags.
    pub fn restic_arguments(&self) -> Vec<String> {
        // restic reads each `-o` as a line of CSV.
        let options = self
            .options
            .iter()
            .map(|(name, value)| format!("--option=\"{name}={}\"", value.replace('"', "\"\"")));
        let flags = [
            self.limit_upload
                .map(|rate| format!("--limit-upload={rate}")),
            self.limit_download
                .map(|rate| format!("--limit-download={rate}")),
            self.stall
                .map(|time| format!("--stuck-request-timeout={}s", time.as_secs())),
        ];
        options.chain(flags.into_iter().flatten()).collect()
    }
}

impl Packing {
    fn read(variables: &Variables) -> Result<Self> {
        let modes = "auto, off, fastest, better or max";
        let level = parse(variables, "RESTIC_COMPRESSION", modes, |mode| {
            match mode.to_lowercase().as_str() {
                "off" => Some(None),
                "auto" | "fastest" => Some(Some(USUAL_LEVEL)),
                // The levels that restic's encoder is comparable to.
                "better" => Some(Some(7)),
                "max" => Some(Some(11)),
                _ => None,
            }
        })?;
        let sizes = "a whole number of MiB from 4 to 128";
        let mib = parse(variables, "RESTIC_PACK_SIZE", sizes, |text| {
            text.parse().ok().filter(|mib| matches!(mib, 0 | 4..=128))
        })?;
        Ok(Self {
            level: level.unwrap_or(Some(USUAL_LEVEL)),
            pack_len: mib.filter(|mib| *mib != 0).unwrap_or(USUAL_PACK_MIB) << 20,
        })
    }
}

pub fn truth(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Some(true),
        "false" | "0" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn parse<T>(
    variables: &Variables,
    name: &str,
    expected: &str,
    parser: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let refused = |text| {
        let flag = name.strip_prefix("SAVEPOINT_");
        let flag = flag.map(|flag| format!("--{} or ", flag.to_lowercase().replace('_', "-")));
        let flag = flag.unwrap_or_default();
        Error::bad_location(format!("{flag}{name} is {text:?}; give {expected}"))
    };
    let text = variables.get(name);
    text.map(|text| parser(text).ok_or_else(|| refused(text)))
        .transpose()
}

fn options(text: &str) -> Result<BTreeMap<String, String>> {
    let words = shlex::split(text)
        .ok_or_else(|| Error::bad_location("SAVEPOINT_OPTIONS has an open quote"))?;
    let option = |word: &String| {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        let name = name.trim().to_lowercase();
        if !OPTIONS.contains(&name.as_str()) || value.is_empty() {
            let known = OPTIONS.join(", ");
            return Err(Error::bad_location(format!(
                "the option {name:?} is unknown or has no value; give NAME=VALUE for one of {known}"
            )));
        }
        Ok((name, value.trim().into()))
    };
    words.iter().map(option).collect()
}
