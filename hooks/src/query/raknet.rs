//! RakNet's unconnected ping, as Minecraft Bedrock answers it.

use std::io;
use std::net::UdpSocket;
use std::time::Instant;

use super::{exchange, garbled};

const PING: u8 = 0x01;
const PONG: u8 = 0x1c;
const MAGIC: &[u8] = b"\0\xff\xff\0\xfe\xfe\xfe\xfe\xfd\xfd\xfd\xfd\x12\x34\x56\x78";

pub fn players(socket: &UdpSocket, deadline: Instant) -> io::Result<u32> {
    let (time, client) = (1_u64.to_be_bytes(), 2_u64.to_be_bytes());
    let request = [&[PING][..], &time, MAGIC, &client].concat();
    online(&exchange(socket, &request, deadline)?).ok_or_else(garbled)
}

fn online(answer: &[u8]) -> Option<u32> {
    // Our time and the server's id come before the magic, and the text's length after it.
    let rest = answer.strip_prefix(&[PONG])?.get(16..)?;
    let text = String::from_utf8_lossy(rest.strip_prefix(MAGIC)?.get(2..)?);
    // Edition, name, protocol, version, players, and the most that may play.
    let fields = text.replace("\\;", "");
    let mut numbers = fields.split(';').skip(4);
    let players = numbers.next()?.parse().ok();
    numbers.next().and(players)
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_often;

    use super::*;

    fn answer() -> Vec<u8> {
        [&[PONG; 17][..], MAGIC, b"\0\x20MCPE;a\\;b;800;1.21;12;20;"].concat()
    }

    #[test]
    fn the_count_is_the_fifth_field() {
        let answer = answer();
        assert_eq!(online(&answer), Some(12));
        assert_eq!(online(&answer[..answer.len() - 5]), None);
    }

    #[test]
    fn fuzz_only_an_answer_with_the_magic_counts() {
        fuzz_often(&[answer()], |bytes| {
            assert!(online(bytes).is_none() || bytes[17..].starts_with(MAGIC));
        });
    }
}
