//! A Source RCON client that copes with how games really speak the protocol.
//!
//! Nothing marks the end of a reply, and each trick for finding it breaks on some game: Factorio
//! ignores an empty command, and Minecraft hangs up on two packets in one read. So we send the
//! command alone, and take silence after a packet as the end.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use super::{Failure, FailureKind, MAX_OUTPUT, time_left};

const LOGIN: i32 = 3;
const COMMAND: i32 = 2;
const LOGIN_REPLY: i32 = 2;
const REPLY: i32 = 0;
/// The length, the id and the type.
const HEADER: usize = 12;
/// Minecraft reads 1460 bytes, header and two closing NULs included.
const MAX_COMMAND: usize = 1446;
/// Games split replies at about 4096 bytes; old Minecraft versions at 1234.
const MAY_BE_SPLIT: usize = 1000;
/// How long to wait for more of a reply that looks unfinished.
const SILENCE: Duration = Duration::from_secs(1);

pub struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
    closed: bool,
    last_id: i32,
}

#[derive(Debug, PartialEq)]
struct Packet {
    id: i32,
    kind: i32,
    body: Vec<u8>,
}

impl Connection {
    pub fn log_in(stream: TcpStream, password: &str, deadline: Instant) -> Result<Self, Failure> {
        let mut this = Self {
            stream,
            received: Vec::new(),
            closed: false,
            last_id: 0,
        };
        this.send(LOGIN, password)?;
        loop {
            match this.receive(deadline)? {
                Some(packet) if packet.id == -1 => {
                    return Err(Failure::refused(
                        "the RCON password is wrong; check what rcon.passwordEnv or rcon.passwordFile holds",
                    ));
                }
                Some(packet) if packet.kind == LOGIN_REPLY => return Ok(this),
                // A server that never stops talking must not keep us past the deadline.
                Some(_) if !time_left(deadline).is_zero() => {}
                None if this.closed => {
                    return Err(Failure::refused(
                        "the server hung up on the RCON login; check the port and the password",
                    ));
                }
                _ => {
                    return Err(Failure::refused(
                        "the RCON login got no answer in time; check the port, and that the game has finished starting",
                    ));
                }
            }
        }
    }

    /// Sends `command` once. A reply that is not `whole` yet is given a moment to go on.
    pub fn run(
        &mut self,
        command: &str,
        deadline: Instant,
        whole: impl Fn(&str) -> bool,
    ) -> Result<String, Failure> {
        self.send(COMMAND, command)?;
        let mut reply: Option<Vec<u8>> = None;
        let mut until = deadline;
        while let Some(packet) = self.receive(until)? {
            if packet.id == -1 && packet.kind == LOGIN_REPLY {
                return Err(Failure::refused(
                    "the server no longer accepts the RCON login",
                ));
            }
            if !packet.answers(self.last_id) {
                // A server that never stops talking must not keep us past the deadline.
                if time_left(deadline).is_zero() {
                    break;
                }
                continue;
            }
            let reply = reply.get_or_insert_default();
            reply.extend(&packet.body);
            if reply.len() > MAX_OUTPUT {
                return Err(Failure::too_much_output());
            }
            let finished =
                packet.body.len() < MAY_BE_SPLIT && whole(&String::from_utf8_lossy(reply));
            until = deadline.min(Instant::now() + if finished { Duration::ZERO } else { SILENCE });
        }
        match reply {
            Some(reply) => Ok(String::from_utf8_lossy(&reply).into_owned()),
            None if self.closed => Err(Failure::hung_up()),
            None => Err(Failure::timed_out()),
        }
    }

    /// Reads what has arrived, without waiting, to see whether the server has closed it.
    pub fn is_open(&mut self) -> bool {
        while !self.closed && self.received.len() <= MAX_OUTPUT && self.read(Instant::now()) {}
        !self.closed
    }

    fn send(&mut self, kind: i32, text: &str) -> Result<(), Failure> {
        if text.len() > MAX_COMMAND || text.contains(['\0', '\n', '\r']) {
            return Err(Failure::refused(format!(
                "RCON carries one line of at most {MAX_COMMAND} bytes"
            )));
        }
        self.last_id += 1;
        let header = [text.len() as i32 + 10, self.last_id, kind].map(i32::to_le_bytes);
        let packet = [header.as_flattened(), text.as_bytes(), b"\0\0"].concat();
        self.stream.write_all(&packet).map_err(|error| {
            self.closed = true;
            Failure::refused(format!("cannot send over RCON: {error}"))
        })
    }

    /// The next packet, if it arrives in time.
    fn receive(&mut self, until: Instant) -> Result<Option<Packet>, Failure> {
        loop {
            let packet = take_packet(&mut self.received).inspect_err(|_| self.closed = true)?;
            if packet.is_some() || self.closed {
                return Ok(packet);
            }
            // Some games declare more bytes than they send. Only a packet's end has two NULs.
            let looks_whole = self.received.len() >= HEADER + 2 && self.received.ends_with(b"\0\0");
            let limit = if looks_whole {
                until.min(Instant::now() + SILENCE)
            } else {
                until
            };
            if !self.read(limit) {
                return Ok(looks_whole.then(|| Packet::from(std::mem::take(&mut self.received))));
            }
        }
    }

    /// Whether any bytes came.
    fn read(&mut self, until: Instant) -> bool {
        let mut buffer = [0; 16 * 1024];
        loop {
            let wait = time_left(until).try_into().ok();
            let ready = poll(
                &mut [PollFd::new(&self.stream, PollFlags::IN)],
                wait.as_ref(),
            );
            let result = match ready {
                Ok(0) => return false,
                Ok(_) => self.stream.read(&mut buffer),
                Err(errno) => Err(errno.into()),
            };
            match result {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => {
                    self.closed = true;
                    return false;
                }
                Ok(length) => {
                    self.received.extend(&buffer[..length]);
                    return true;
                }
            }
        }
    }
}

impl Packet {
    /// Palworld answers with id 0. ARK uses that id for its keep-alives.
    fn answers(&self, id: i32) -> bool {
        let anonymous =
            self.id == 0 && !self.body.is_empty() && !self.body.starts_with(b"Keep Alive");
        self.kind == REPLY && (self.id == id || anonymous)
    }
}

impl From<Vec<u8>> for Packet {
    fn from(bytes: Vec<u8>) -> Self {
        let body = bytes
            .iter()
            .skip(HEADER)
            .copied()
            .filter(|&byte| byte != 0)
            .collect();
        Self {
            id: field(&bytes, 1).unwrap_or(0),
            kind: field(&bytes, 2).unwrap_or(0),
            body,
        }
    }
}

fn field(bytes: &[u8], index: usize) -> Option<i32> {
    bytes
        .as_chunks()
        .0
        .get(index)
        .copied()
        .map(i32::from_le_bytes)
}

fn take_packet(received: &mut Vec<u8>) -> Result<Option<Packet>, Failure> {
    let Some(declared) = field(received, 0) else {
        return Ok(None);
    };
    let garbled = || {
        Failure::new(
            FailureKind::InDoubt,
            format!("the answer declares a wrong length ({declared} bytes); is this an RCON port?"),
        )
    };
    let length = usize::try_from(declared)
        .ok()
        .filter(|length| (HEADER - 4..=MAX_OUTPUT).contains(length));
    let end = 4 + length.ok_or_else(garbled)?;
    match received.get(end - 1) {
        None => Ok(None),
        Some(0) => Ok(Some(received.drain(..end).collect::<Vec<_>>().into())),
        Some(_) => Err(garbled()),
    }
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz;

    use super::*;

    const SAVED: &[u8] = b"\x0f\0\0\0\x02\0\0\0\0\0\0\0Saved\0\0";

    #[test]
    fn a_packet_is_taken_only_when_its_last_byte_has_come() {
        for length in 0..SAVED.len() {
            assert_eq!(take_packet(&mut SAVED[..length].to_vec()).unwrap(), None);
        }
        let mut received = [SAVED, b"\x0f"].concat();
        let packet = take_packet(&mut received).unwrap().unwrap();
        assert_eq!(
            (packet.id, &*packet.body, &*received),
            (2, &b"Saved"[..], &b"\x0f"[..])
        );
    }

    #[test]
    fn another_protocol_is_refused_at_once() {
        for start in [&b"HTTP/1.1 400"[..], b"\xff\xff\xff\xff", b"\0\0\0\0"] {
            assert!(take_packet(&mut start.to_vec()).is_err());
        }
    }

    #[test]
    fn other_packets_do_not_keep_a_login_waiting_past_its_deadline() {
        const ACCEPTED: &[u8] = b"\x0a\0\0\0\x01\0\0\0\x02\0\0\0\0\0";
        let logs_in_within = |patience: Duration| {
            let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let (mut server, _) = listener.accept().unwrap();
            server.write_all(&[SAVED, ACCEPTED].concat()).unwrap();
            Connection::log_in(client, "password", Instant::now() + patience).is_ok()
        };
        assert!(logs_in_within(Duration::from_secs(60)));
        assert!(!logs_in_within(Duration::ZERO));
    }

    #[test]
    fn a_late_reply_does_not_answer_the_next_command() {
        let packet = Packet::from(SAVED.to_vec());
        assert!(packet.answers(2) && !packet.answers(3));
    }

    #[test]
    fn fuzz_a_stream_is_consumed_or_refused_and_never_grows() {
        fuzz(&[SAVED.repeat(3)], |bytes| {
            let (mut received, mut left) = (bytes.to_vec(), bytes.len());
            while let Ok(Some(packet)) = take_packet(&mut received) {
                assert!(packet.body.len() + received.len() < left);
                left = received.len();
            }
        });
    }

    #[test]
    fn a_mutated_stream_is_consumed_or_refused_and_never_grows() {
        let original = SAVED.repeat(3);
        for (place, value) in
            (0..original.len()).flat_map(|place| (0..=255).map(move |value| (place, value)))
        {
            let mut received = original.clone();
            received[place] = value;
            let mut left = received.len();
            while let Ok(Some(packet)) = take_packet(&mut received) {
                assert!(packet.body.len() + received.len() < left);
                left = received.len();
            }
        }
    }
}
