//! Why a try at a hold was not good enough. Pure.

use std::fmt;

/// A hold is given up once the [costs](Objection::cost) of its tries add up to this.
pub const BUDGET: u32 = 60;

/// Most hold a path, as `volume/path`.
#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    /// The hold could not be had, for this reason.
    NotHeld(String),
    TooLong,
    Changing(Vec<String>),
    /// A database without a journal was being written.
    Exposed(String),
    Recent(String),
    Temporary(String),
    Broken(String),
}

impl Objection {
    /// What players feel, or what is unlikely to pass, is tried less often.
    pub fn cost(&self) -> u32 {
        match self {
            Self::NotHeld(_) | Self::TooLong | Self::Broken(_) => BUDGET / 3,
            Self::Changing(_) | Self::Recent(_) | Self::Temporary(_) => BUDGET / 10,
            Self::Exposed(_) => 1,
        }
    }

    /// Whether the cut is crash-consistent all the same: a power cut may come in mid-save too.
    pub fn is_tolerable(&self) -> bool {
        matches!(self, Self::Recent(_) | Self::Temporary(_) | Self::Broken(_))
    }

    pub fn remedy(&self) -> &'static str {
        match self {
            Self::TooLong => "raise maxFreeze",
            Self::Changing(_) => {
                "give it a `runtime` that freezes all that writes there, list such files under `volatile`"
            }
            Self::Exposed(_) => "set sqliteLock: true if the game waits for locks",
            _ => "run `savepoint doctor`",
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DOUBT: &str = "the game may have been in the middle of a save";
        match self {
            Self::NotHeld(why) => f.write_str(why),
            Self::TooLong => f.write_str("copying the last changes took longer than maxFreeze"),
            Self::Changing(paths) => {
                let path = paths.first().map_or("", String::as_str);
                write!(
                    f,
                    "files kept changing while the last changes were copied, such as {path}"
                )
            }
            Self::Exposed(path) => write!(f, "{path} was being written, and has no journal"),
            Self::Recent(path) => write!(f, "{DOUBT}: it had just written {path}"),
            Self::Temporary(path) => write!(f, "{DOUBT}: {path} was there"),
            Self::Broken(path) => write!(f, "{DOUBT}: {path} is broken"),
        }
    }
}
