//! The ways into a game's console, other than Source RCON.
//!
//! - `telnet`, `web_rcon`: connections, which also bring the answers. `websocket` carries the second.
//! - `fifo`, `tmux`, `screen`: on the machine or in the container. `pane` reads what the last two show.
//! - `wings`: the output of a panel's server. Standard input is the [`Site`]'s business.

mod fifo;
mod pane;
mod screen;
mod telnet;
mod tmux;
mod web_rcon;
mod websocket;
mod wings;

use std::time::Instant;

use savepoint_manifest::Way;

pub use pane::Pane;
pub use wings::wings_output;

use crate::answer::{Failure, excerpt};
use crate::connections::connect;
use crate::output::Output;
use crate::runner::Runner;
use crate::secret;
use crate::site::{Site, time_left};

/// A connection to a console, after the login.
pub trait Session: Output {
    fn send(&mut self, line: &str, deadline: Instant) -> Result<(), Failure>;

    /// Drops what has come so far, which answers no command of ours.
    fn skip_backlog(&mut self, deadline: Instant) -> Result<(), Failure>;

    fn is_open(&mut self) -> bool {
        let soon = Instant::now() + std::time::Duration::from_secs(1);
        self.skip_backlog(soon).is_ok()
    }
}

pub fn is_connection(way: &Way) -> bool {
    matches!(way, Way::Telnet(_) | Way::WebRcon(_))
}

impl<S: Site> Runner<S> {
    pub(crate) fn way(&self) -> Result<&Way, Failure> {
        let way = (self.endpoints.console.as_ref()).and_then(|console| console.way.as_ref());
        let none = "the target names no way to the game's console; add a `console` section";
        way.ok_or_else(|| Failure::refused(none).not_run())
    }

    /// For telnet and WebRCON, [`Self::open_session`] must have been called.
    pub(crate) fn type_line(&mut self, line: &str, deadline: Instant) -> Result<(), Failure> {
        match self.way()? {
            Way::Stdin => self.site.type_line(line, deadline),
            Way::Fifo(path) => fifo::send(path, line, &self.site, deadline),
            Way::Tmux(session) => tmux::send(session, line, &self.site, deadline),
            Way::Screen(session) => screen::send(session, line, &self.site, deadline),
            Way::Telnet(_) | Way::WebRcon(_) => {
                let session = self.session.connection.as_mut();
                session.ok_or_else(Failure::hung_up)?.send(line, deadline)
            }
        }
    }

    pub(crate) fn reach_console(&mut self, deadline: Instant) -> Result<(), Failure> {
        match self.way()? {
            Way::Stdin => self.site.check_stdin(),
            Way::Fifo(path) => fifo::check(path, &self.site, deadline),
            Way::Tmux(session) => tmux::check(session, &self.site, deadline),
            Way::Screen(session) => screen::find(session, &self.site, deadline).map(drop),
            Way::Telnet(_) | Way::WebRcon(_) => self.open_session(deadline).map(drop),
        }
    }

    pub(crate) fn open_session(
        &mut self,
        deadline: Instant,
    ) -> Result<&mut Box<dyn Session>, Failure> {
        let (site, console) = (
            &self.site,
            self.endpoints.console.clone().unwrap_or_default(),
        );
        let (variable, file) = (
            console.password_env.as_deref(),
            console.password_file.as_deref(),
        );
        let password = || Ok(secret::password(variable, file, site)?);
        let log_in = || -> Result<Box<dyn Session>, Failure> {
            match &console.way {
                Some(Way::Telnet(address)) => {
                    let stream = connect(site, address, deadline)?;
                    Ok(Box::new(telnet::log_in(stream, password, deadline)?))
                }
                Some(Way::WebRcon(address)) => {
                    let (password, stream) = (password()?, connect(site, address, deadline)?);
                    Ok(Box::new(web_rcon::log_in(stream, &password, deadline)?))
                }
                _ => Err(Failure::refused("this console takes no connection")),
            }
        };
        self.session.open_or(|session| session.is_open(), log_in)
    }
}

/// Runs a program where the game runs, for its stdout. One that fails has typed nothing.
fn beside_game(
    site: &impl Site,
    words: &[&str],
    remedy: &str,
    deadline: Instant,
) -> Result<String, Failure> {
    let command = Vec::from_iter(words.iter().map(|&word| word.to_owned()));
    let exited = match site.is_container() {
        true => site.exec_inside(&command, &[], deadline)?,
        false => site.exec(&command, &[], deadline)?,
    };
    let said = || excerpt(&format!("{}{}", exited.stdout, exited.stderr));
    match exited.code {
        Some(0) => Ok(exited.stdout),
        Some(_) => Err(Failure::refused(format!("{remedy} (it printed {})", said())).not_run()),
        None if time_left(deadline).is_zero() => Err(Failure::timed_out()),
        None => Err(Failure::killed()),
    }
}
