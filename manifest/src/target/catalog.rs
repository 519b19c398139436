//! The built-in profiles, and what a profile can do for a running server.

use serde::Serialize;

use super::hooks::HooksSpec;
use crate::keyword::{keywords, spells};
use crate::text::{nearest, quoted};
use crate::{Action, Hooks, Level, Problem, Profile, Way};

/// Each name and text, in name order. A text is parsed only when it is asked for.
const BUILTIN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

keywords! {
    /// What a profile has been tested against.
    Evidence {
        RealGame = "real-game",
        /// A script of the game's documented answers.
        StandIn = "stand-in",
        /// Nothing that runs.
        Layout = "layout",
    }
}

keywords! {
    /// How a profile's steps reach the game.
    Channel {
        Rcon = "RCON",
        WebRcon = "WebRCON",
        Telnet = "telnet",
        Http = "HTTP",
        /// What is typed into it: through stdin, a pipe, tmux or screen.
        Terminal = "console",
    }
}

/// The best that a profile does without a stop.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outlook {
    pub level: Level,
    /// What earns the level: `quiesce`, `lock` or `freeze`.
    pub by: &'static str,
    /// What the target must have for that.
    pub needs: Vec<&'static str>,
    /// How the game is told to save first. Otherwise a point holds its own last save.
    pub saves_by: Option<Channel>,
    pub counts_players: bool,
    pub announces: bool,
    pub evidence: Evidence,
}

impl Profile {
    pub fn builtin(name: &str) -> Option<Self> {
        Self::parse(Self::builtin_text(name).ok()?.as_bytes()).ok()
    }

    pub fn all_builtin() -> Vec<Self> {
        let names = Self::builtin_names().into_iter();
        names.filter_map(Self::builtin).collect()
    }

    pub fn builtin_names() -> Vec<&'static str> {
        BUILTIN.iter().map(|(name, _)| *name).collect()
    }

    /// A built-in profile's file, with its comments.
    pub fn builtin_text(name: &str) -> Result<&'static str, Problem> {
        let found = BUILTIN.iter().find(|(known, _)| spells(name, known));
        found.map(|(_, text)| *text).ok_or_else(|| {
            let remedy = match nearest(name, &Self::builtin_names()) {
                Some(near) => format!("did you mean \"{near}\"?"),
                None => {
                    "use a name that `savepoint profiles` lists, or a profile file's path".into()
                }
            };
            let message = format!("there is no profile {}", quoted(name));
            Problem::error("unknown-profile", message, remedy)
        })
    }

    /// Its hooks, less any step that is not valid.
    pub fn steps(&self) -> Hooks {
        HooksSpec::default().resolve(&self.hooks, &mut Vec::new())
    }

    /// Whether a backup tells the running game to save.
    pub fn talks_to_the_game(&self) -> bool {
        can_save(&self.steps())
    }

    /// That of its first step which sends the game a command. A query of the players is none.
    pub fn channel(&self) -> Option<Channel> {
        self.channel_of(&self.steps())
    }

    fn channel_of(&self, hooks: &Hooks) -> Option<Channel> {
        let way = self.console.as_ref().and_then(|spec| spec.way().ok()?);
        let lists = [
            &hooks.quiesce,
            &hooks.flush,
            &hooks.announce,
            &hooks.players,
        ];
        lists.into_iter().flatten().find_map(|step| {
            Some(match (&step.action, &way) {
                (Action::Rcon(_), _) => Channel::Rcon,
                (Action::Http(_), _) => Channel::Http,
                (Action::Console(_), Some(Way::WebRcon(_))) => Channel::WebRcon,
                (Action::Console(_), Some(Way::Telnet(_))) => Channel::Telnet,
                (Action::Console(_), _) => Channel::Terminal,
                _ => return None,
            })
        })
    }

    pub fn outlook(&self) -> Outlook {
        let hooks = self.steps();
        let saves_by = self.channel_of(&hooks).filter(|_| can_save(&hooks));
        let (level, by, needs) = if hooks.abilities().quiesce {
            let needs = Vec::from_iter(saves_by.map(Channel::as_str));
            (Level::ApplicationConsistent, "quiesce", needs)
        } else if self.sqlite_lock == Some(true) {
            (Level::CrashConsistent, "lock", vec![])
        } else if self.allow_freeze == Some(true) {
            (Level::CrashConsistent, "freeze", vec!["runtime"])
        } else {
            let needs = vec!["runtime", "allowFreeze"];
            (Level::CrashConsistent, "freeze", needs)
        };
        Outlook {
            level,
            by,
            needs,
            saves_by,
            counts_players: !hooks.players.is_empty(),
            announces: !hooks.announce.is_empty(),
            evidence: self.evidence.unwrap_or(Evidence::Layout),
        }
    }
}

fn can_save(hooks: &Hooks) -> bool {
    let can = hooks.abilities();
    can.quiesce || can.flush
}
