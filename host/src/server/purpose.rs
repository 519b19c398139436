//! What a command owns a server for.

use std::fmt;

/// Another command that finds the server busy shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Taking a point.
    Backup,
    /// Bringing one back.
    Restore,
    /// Emptying volumes.
    Wipe,
    /// Finishing what a killed command left.
    Recover,
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Backup => "backup",
            Self::Restore => "restore",
            Self::Wipe => "wipe",
            Self::Recover => "recover",
        })
    }
}
