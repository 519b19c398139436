//! How a user names a point.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A keyword or an id. Any text is one or the other, in any letter case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Selector {
    /// The server's newest backup.
    Latest,
    /// Its newest backup that is not suspect.
    Good,
    /// Its newest safety point.
    Undo,
    /// The start of a point's id or a snapshot's, in lower case.
    Prefix(String),
}

impl From<&str> for Selector {
    fn from(text: &str) -> Self {
        match text.to_lowercase().as_str() {
            "latest" => Self::Latest,
            "good" => Self::Good,
            "undo" => Self::Undo,
            prefix => Self::Prefix(prefix.to_owned()),
        }
    }
}

impl From<&String> for Selector {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Selector {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Selector> for String {
    fn from(selector: Selector) -> Self {
        selector.to_string()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Latest => "latest",
            Self::Good => "good",
            Self::Undo => "undo",
            Self::Prefix(prefix) => prefix,
        })
    }
}
