//! A game's console, where that is not Source RCON: how lines get in, and where its output is.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::endpoints::{check_address, check_password};
use super::paths::is_below;
use super::yaml::flag;
use crate::text::quoted;
use crate::{Globs, Problem};

/// At most one way to the game's console. What is left out comes from the profile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub(crate) struct ConsoleSpec {
    /// The container's standard input, or the panel's console.
    #[serde(default, deserialize_with = "flag")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stdin: bool,
    /// A named pipe that the game reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fifo: Option<PathBuf>,
    /// The name of a tmux session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tmux: Option<String>,
    /// The name of a screen session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screen: Option<String>,
    /// `host:port`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub telnet: Option<String>,
    /// `host:port` of RCON over WebSocket, as the game Rust has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web_rcon: Option<String>,
    /// The environment variable that holds the password for `telnet` or `webRcon`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password_env: Option<String>,
    /// The file that holds that password.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password_file: Option<PathBuf>,
    /// The file with the game's output: absolute, or below a volume's root. It may hold `*`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
}

/// A valid console, with at most one source for its password.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Console {
    /// `None` if only the log is known.
    pub way: Option<Way>,
    pub password_env: Option<String>,
    pub password_file: Option<PathBuf>,
    pub log: Option<String>,
}

/// How a line reaches the game.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    Stdin,
    Fifo(PathBuf),
    Tmux(String),
    Screen(String),
    Telnet(String),
    WebRcon(String),
}

impl ConsoleSpec {
    pub(super) fn resolve(&self, defaults: Option<&Self>) -> Result<Console, Problem> {
        let defaults = defaults.unwrap_or(self);
        let way = match self.way()? {
            Some(way) => Some(way),
            None => defaults.way()?,
        };
        let mut console = Console {
            log: self.log.clone().or_else(|| defaults.log.clone()),
            ..Console::default()
        };
        if let Some(log) = &console.log {
            check_file_pattern(log.trim_start_matches('/')).map_err(|p| p.within("log"))?;
        }
        let secret = if self.has_password() { self } else { defaults };
        let takes_password = match way {
            Some(Way::WebRcon(_)) => true,
            Some(Way::Telnet(_)) => secret.has_password(),
            _ => false,
        };
        if takes_password {
            check_password(&secret.password_env, &secret.password_file)?;
            console.password_env.clone_from(&secret.password_env);
            console.password_file.clone_from(&secret.password_file);
        }
        Ok(Console { way, ..console })
    }

    fn has_password(&self) -> bool {
        self.password_env.is_some() || self.password_file.is_some()
    }

    pub(super) fn way(&self) -> Result<Option<Way>, Problem> {
        let ways = [
            self.stdin.then_some(Way::Stdin),
            self.fifo.clone().map(Way::Fifo),
            self.tmux.clone().map(Way::Tmux),
            self.screen.clone().map(Way::Screen),
            self.telnet.clone().map(Way::Telnet),
            self.web_rcon.clone().map(Way::WebRcon),
        ];
        let mut ways = ways.into_iter().flatten();
        match (ways.next(), ways.next()) {
            (Some(way), None) => way.check().map(|()| Some(way)),
            (None, _) => Ok(None),
            (Some(_), Some(_)) => Err(bad(
                "it has several ways in",
                "keep one of stdin, fifo, tmux, screen, telnet and webRcon",
            )),
        }
    }
}

impl Way {
    fn check(&self) -> Result<(), Problem> {
        match self {
            Self::Stdin => Ok(()),
            Self::Fifo(path) if path.file_name().is_none() => {
                Err(bad("fifo names no file", "write it like /run/game.stdin"))
            }
            Self::Fifo(_) => Ok(()),
            Self::Tmux(name) | Self::Screen(name) => {
                let is_odd = |c: char| c.is_control() || ":;".contains(c);
                if name.is_empty() || name.starts_with('-') || name.contains(is_odd) {
                    let message = format!("{} is not a session's name", quoted(name));
                    return Err(bad(message, "copy it from `tmux ls` or `screen -ls`"));
                }
                Ok(())
            }
            Self::Telnet(address) | Self::WebRcon(address) => check_address("bad-console", address),
        }
    }
}

pub(super) fn no_way_in() -> Problem {
    bad(
        "a step needs a way to the game's console, but none is named",
        "add console: {stdin: true}, or one of fifo, tmux, screen, telnet and webRcon",
    )
}

/// A path with wildcards that stays below the folder in which it is looked for.
pub(super) fn check_file_pattern(pattern: &str) -> Result<(), Problem> {
    if !is_below(pattern) {
        return Err(Problem::error(
            "bad-glob",
            format!("{} is not a path below a volume's root", quoted(pattern)),
            "write it like logs/*.log, without `..`",
        ));
    }
    Globs::new(&[format!("/{pattern}")]).map(drop)
}

fn bad(message: impl Into<String>, remedy: &str) -> Problem {
    Problem::error("bad-console", message.into(), remedy)
}
