//! Minecraft Java's server list ping.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use serde_json::Value;

use super::garbled;
use crate::answer::MAX_OUTPUT;
use crate::connections::patience;
use crate::site::time_left;

/// The protocol's version, for a client that does not know the server's.
const ANY_VERSION: u32 = u32::MAX;
const STATUS: u8 = 1;

pub fn players(mut stream: TcpStream, address: &str, deadline: Instant) -> io::Result<u32> {
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    let port = stream.peer_addr()?.port().to_be_bytes();
    let (version, host) = (varint(ANY_VERSION), with_length(host.as_bytes()));
    let handshake = [&[0][..], &version, &host, &port, &[STATUS]].concat();
    stream.write_all(&[with_length(&handshake), with_length(&[0])].concat())?;

    let (mut answer, mut buffer) = (Vec::new(), [0; 16 << 10]);
    while answer.len() < MAX_OUTPUT && !time_left(deadline).is_zero() {
        stream.set_read_timeout(Some(patience(deadline)))?;
        match stream.read(&mut buffer)? {
            0 => break,
            length => answer.extend(&buffer[..length]),
        }
        if let Some(packet) = counted(&answer) {
            return online(packet).ok_or_else(garbled);
        }
    }
    Err(garbled())
}

fn online(packet: &[u8]) -> Option<u32> {
    let status: Value = serde_json::from_slice(counted(packet.strip_prefix(&[0])?)?).ok()?;
    status["players"]["online"].as_u64()?.try_into().ok()
}

/// The bytes that follow a length, once all of them are there.
fn counted(bytes: &[u8]) -> Option<&[u8]> {
    let last = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let (digits, rest) = bytes.split_at(last + 1);
    rest.get(
        ..digits
            .iter()
            .rfold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)),
    )
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len() as u32), bytes].concat()
}

fn varint(mut number: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::{damaged, fuzz_often};

    use super::*;

    fn answer() -> Vec<u8> {
        let status = format!(r#"{{"players":{{"online":4}},"favicon":"{:200}"}}"#, "");
        with_length(&[vec![0], with_length(status.as_bytes())].concat())
    }

    #[test]
    fn a_packet_is_read_when_whole_and_a_damaged_one_is_read_or_refused() {
        let answer = answer();
        assert_eq!(counted(&answer).and_then(online), Some(4));
        assert!((0..answer.len()).all(|end| counted(&answer[..end]).is_none()));
        for bytes in damaged(&answer, 5000) {
            let players = counted(&bytes).and_then(online);
            assert!(players.is_none_or(|count| count < 10_000));
        }
    }

    #[test]
    fn fuzz_bytes_after_a_packet_change_nothing() {
        fuzz_often(&[answer()], |bytes| {
            if let Some(packet) = counted(bytes) {
                let longer = [bytes, b"more"].concat();
                assert_eq!(counted(&longer).map(online), Some(online(packet)));
            }
        });
    }
}
