//! The flags that take a time, and times as the command line prints them.

use std::ffi::OsStr;
use std::path::Path;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use savepoint_engine::error::{Error, Result};
use savepoint_engine::points::is_keyword;
use savepoint_manifest::{self as manifest, Period, Problem, point_at};

/// A shorter run of hexadecimal digits may well be a name, such as `cafe`.
const SURELY_AN_ID: usize = 8;

/// With its zone, and in a form that `--at` takes.
pub fn local(time: Timestamp) -> String {
    manifest::local_time(time, &TimeZone::system())
}

/// A library's message, whose times are in UTC, for the person at this terminal.
pub fn localized(message: &str) -> String {
    manifest::with_local_times(message, &TimeZone::system())
}

/// `--at`, which stands in for a command's POINT.
#[derive(Args)]
pub struct At {
    /// In place of POINT: the newest backup at or before this time, such as "yesterday 18:00" or "2h ago"
    #[arg(long, value_name = "TIME", value_parser = past)]
    at: Option<Timestamp>,
}

impl At {
    /// For a command that also works without a point.
    pub fn or_typed(&self, typed: Option<&str>) -> Result<Option<String>> {
        match (self.at, typed) {
            (Some(_), Some(_)) => Err(both()),
            (at, typed) => Ok(at.map(point_at).or(typed.map(String::from))),
        }
    }

    pub fn point(&self, typed: Option<&str>) -> Result<String> {
        self.or_typed(typed)?.ok_or_else(neither)
    }

    /// For `POINT PATH`. With `--at`, the parser has taken the path for the point.
    pub fn point_and_path<'a>(
        &self,
        first: Option<&'a OsStr>,
        second: Option<&'a Path>,
    ) -> Result<(String, Option<&'a Path>)> {
        let typed = first.map(OsStr::to_string_lossy);
        if self.at.is_none() {
            return Ok((self.point(typed.as_deref())?, second));
        }
        let is_id =
            |word: &str| word.len() >= SURELY_AN_ID && word.chars().all(|c| c.is_ascii_hexdigit());
        if second.is_some() || typed.is_some_and(|word| is_keyword(&word) || is_id(&word)) {
            return Err(both());
        }
        Ok((self.point(None)?, first.map(Path::new)))
    }
}

/// The sides of a comparison, in the order in which they were typed.
pub struct Sides(Vec<String>);

#[derive(Args)]
struct TypedSides {
    #[arg(value_name = "POINT", required_unless_present = "at")]
    old: Option<String>,
    /// [default: the live volumes]
    #[arg(value_name = "POINT")]
    new: Option<String>,
    /// In place of either POINT, or twice for both: the newest backup at or before this time
    #[arg(long, value_name = "TIME", value_parser = past)]
    at: Vec<Timestamp>,
}

impl Sides {
    pub fn old_and_new(&self) -> Result<(&str, Option<&str>)> {
        match &self.0[..] {
            [] => Err(neither()),
            [old] => Ok((old, None)),
            [old, new] => Ok((old, Some(new))),
            _ => Err(Error::usage(
                "give two sides at most, each as a POINT or with --at",
            )),
        }
    }
}

impl FromArgMatches for Sides {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let TypedSides { old, new, at } = TypedSides::from_arg_matches(matches)?;
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let mut sides = Vec::from_iter(places("at").zip(at.into_iter().map(point_at)));
        sides.extend(places("old").zip(old).chain(places("new").zip(new)));
        sides.sort();
        Ok(Self(sides.into_iter().map(|(_, side)| side).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|sides| *self = sides)
    }
}

impl Args for Sides {
    fn augment_args(command: Command) -> Command {
        TypedSides::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        TypedSides::augment_args_for_update(command)
    }
}

#[derive(Args)]
pub struct Between {
    /// Only points from this time on, such as "yesterday" or "3 days ago"
    #[arg(long, value_name = "TIME", value_parser = |text: &str| read(manifest::parse_since, text))]
    since: Option<Timestamp>,
    /// Only points up to this time; a day alone includes all of that day
    #[arg(long, value_name = "TIME", value_parser = |text: &str| read(manifest::parse_until, text))]
    until: Option<Timestamp>,
}

impl Between {
    pub fn period(&self) -> Result<Period> {
        let Self { since, until } = *self;
        match since.zip(until) {
            Some((start, end)) if !manifest::is_at_or_before(start, end) => {
                let (start, end) = (local(start), local(end));
                let message = format!("--since, {start}, is after --until, {end}; swap them");
                Err(Error::usage(message))
            }
            _ => Ok(Period { since, until }),
        }
    }
}

pub fn past(text: &str) -> Result<Timestamp, Problem> {
    read(manifest::parse_time, text)
}

fn read(
    parse: fn(&str, Timestamp, &TimeZone) -> Result<Timestamp, Problem>,
    text: &str,
) -> Result<Timestamp, Problem> {
    let zone = match (TimeZone::try_system(), std::env::var_os("TZ")) {
        (Ok(zone), _) => zone,
        // Taking a mistyped zone for UTC would pick a point that is hours off.
        (Err(_), Some(name)) => {
            let message = format!("TZ is {name:?}, which is not a time zone");
            return Err(Problem::error(
                "bad-zone",
                message,
                "use a name such as Europe/Berlin",
            ));
        }
        (Err(_), None) => TimeZone::UTC,
    };
    parse(text, Timestamp::now(), &zone)
}

fn both() -> Error {
    Error::usage("--at stands in for POINT; give only one of them")
}

fn neither() -> Error {
    Error::usage("name a POINT, or a time with --at")
}
