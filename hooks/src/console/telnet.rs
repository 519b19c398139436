//! A console over telnet, as 7 Days to Die has it: lines of text, after a password if one is asked for.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use super::Session;
use crate::answer::{Failure, MAX_OUTPUT};
use crate::connections::{is_silence, patience};
use crate::output::Output;
use crate::site::time_left;

/// For how long a server that says nothing may yet ask for a password.
const GREETING: Duration = Duration::from_secs(2);
/// After this much silence, it has said all.
const SILENCE: Duration = Duration::from_millis(250);

const COMMAND: u8 = 255;
const DONT: u8 = 254;
const DO: u8 = 253;
const WONT: u8 = 252;
const WILL: u8 = 251;
const BEGIN: u8 = 250;
const END: u8 = 240;

pub struct Telnet {
    stream: TcpStream,
    state: State,
}

/// Where we are among the commands that telnet mixes into the text.
#[derive(Clone, Copy)]
enum State {
    Text,
    Command,
    Option(u8),
    Details,
    DetailsCommand,
}

/// Nothing that the server says here gets into a message, since it may echo the password.
pub fn log_in(
    stream: TcpStream,
    password: impl FnOnce() -> Result<String, Failure>,
    deadline: Instant,
) -> Result<Telnet, Failure> {
    let mut telnet = Telnet {
        stream,
        state: State::Text,
    };
    let hung_up = |_| {
        Failure::refused("the server hung up on the telnet login; check the port and the password")
    };
    if !is_prompt(&telnet.hear_out(deadline).map_err(hung_up)?) {
        return Ok(telnet);
    }
    let password = password()?;
    if password.contains(['\r', '\n']) {
        return Err(Failure::refused(
            "the telnet password has several lines; name a file with it alone",
        ));
    }
    telnet.send(&password, deadline)?;
    match is_prompt(&telnet.hear_out(deadline).map_err(hung_up)?) {
        true => Err(Failure::refused(
            "the telnet password is wrong; check what console.passwordEnv or passwordFile holds",
        )),
        false => Ok(telnet),
    }
}

impl Telnet {
    fn hear_out(&mut self, deadline: Instant) -> Result<Vec<u8>, Failure> {
        let limit = deadline.min(Instant::now() + GREETING);
        let (mut text, mut until) = (Vec::new(), limit);
        while !time_left(until).is_zero() && !is_prompt(&text) && text.len() < MAX_OUTPUT {
            let more = self.read(until)?;
            if !more.trim_ascii().is_empty() {
                until = limit.min(Instant::now() + SILENCE);
            }
            text.extend(more);
        }
        Ok(text)
    }

    /// `None` after silence.
    fn receive(&mut self, until: Instant) -> Result<Option<Vec<u8>>, Failure> {
        let mut buffer = [0; 16 << 10];
        let timed = self.stream.set_read_timeout(Some(patience(until)));
        match timed.and_then(|()| self.stream.read(&mut buffer)) {
            Err(error) if is_silence(&error) => Ok(None),
            Ok(0) | Err(_) => Err(Failure::hung_up()),
            Ok(length) => {
                let (text, refusals) = decode(&mut self.state, &buffer[..length]);
                self.write(&refusals, until).map(|()| Some(text))
            }
        }
    }

    fn write(&mut self, bytes: &[u8], deadline: Instant) -> Result<(), Failure> {
        let timed = self.stream.set_write_timeout(Some(patience(deadline)));
        let written = timed.and_then(|()| self.stream.write_all(bytes));
        written.map_err(|error| Failure::refused(format!("cannot send over telnet: {error}")))
    }
}

impl Output for Telnet {
    fn read(&mut self, until: Instant) -> Result<Vec<u8>, Failure> {
        self.receive(until).map(Option::unwrap_or_default)
    }
}

impl Session for Telnet {
    fn send(&mut self, line: &str, deadline: Instant) -> Result<(), Failure> {
        self.write(format!("{line}\r\n").as_bytes(), deadline)
    }

    fn skip_backlog(&mut self, deadline: Instant) -> Result<(), Failure> {
        while self.receive(Instant::now())?.is_some() && !time_left(deadline).is_zero() {}
        Ok(())
    }
}

/// To close with output unread would reset the connection, and could lose the last command.
impl Drop for Telnet {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Write);
        let until = Instant::now() + SILENCE;
        while self.receive(until).is_ok() && !time_left(until).is_zero() {}
    }
}

fn is_prompt(text: &[u8]) -> bool {
    let end = text.trim_ascii_end().last_chunk::<9>();
    end.is_some_and(|end| end.eq_ignore_ascii_case(b"password:"))
}

/// The text in `bytes`, and a refusal of each option that they offer or ask for.
fn decode(state: &mut State, bytes: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut text, mut refusals) = (Vec::new(), Vec::new());
    for &byte in bytes {
        *state = match (*state, byte) {
            (State::Text, COMMAND) => State::Command,
            (State::Text, 0) => State::Text,
            (State::Text, _) | (State::Command, COMMAND) => {
                text.push(byte);
                State::Text
            }
            (State::Command, WILL..=DONT) => State::Option(byte),
            (State::Command, BEGIN) => State::Details,
            (State::Option(verb @ (WILL | DO)), _) => {
                refusals.extend([COMMAND, if verb == DO { WONT } else { DONT }, byte]);
                State::Text
            }
            (State::Command | State::Option(_), _) | (State::DetailsCommand, END) => State::Text,
            (State::Details, COMMAND) => State::DetailsCommand,
            (State::Details | State::DetailsCommand, _) => State::Details,
        };
    }
    (text, refusals)
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_often;

    use super::*;

    const GREETING: &[u8] = b"\xff\xfb\x01Pass\xff\xfa\x18\x01\xff\xf0word:\0\xff\xfd\x1f ";

    #[test]
    fn options_are_refused_and_kept_out_of_the_text() {
        let (text, refusals) = decode(&mut State::Text, GREETING);
        assert!(is_prompt(&text));
        assert_eq!(refusals, b"\xff\xfe\x01\xff\xfc\x1f");
    }

    #[test]
    fn fuzz_a_stream_reads_the_same_however_it_is_split() {
        fuzz_often(&[GREETING], |bytes| {
            let mut state = State::Text;
            let text = bytes.chunks(1).flat_map(|byte| decode(&mut state, byte).0);
            assert_eq!(Vec::from_iter(text), decode(&mut State::Text, bytes).0);
        });
    }
}
