//! Steam's A2S_INFO.

use std::io;
use std::net::UdpSocket;
use std::time::Instant;

use super::{exchange, garbled};

const REQUEST: &[u8] = b"\xff\xff\xff\xffTSource Engine Query\0";
const CHALLENGE: &[u8] = b"\xff\xff\xff\xffA";
const INFO: &[u8] = b"\xff\xff\xff\xffI";
const MOST_CHALLENGES: usize = 3;

pub fn players(socket: &UdpSocket, deadline: Instant) -> io::Result<u32> {
    let mut answer = exchange(socket, REQUEST, deadline)?;
    for _ in 0..MOST_CHALLENGES {
        if let Some(challenge) = answer.strip_prefix(CHALLENGE) {
            answer = exchange(socket, &[REQUEST, challenge].concat(), deadline)?;
        }
    }
    humans(&answer).ok_or_else(garbled)
}

fn humans(answer: &[u8]) -> Option<u32> {
    let (_version, rest) = answer.strip_prefix(INFO)?.split_first()?;
    // The server's name, the map, the folder and the game come first.
    match rest.splitn(5, |&byte| byte == 0).nth(4)? {
        [_, _, players, _most, bots, ..] => Some(players.saturating_sub(*bots).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_often;

    use super::*;

    const ANSWER: &[u8] = b"\xff\xff\xff\xffI\x11name\0map\0\0game\0\0\0\x05\x10\x02dl";

    #[test]
    fn bots_do_not_count() {
        assert_eq!(humans(ANSWER), Some(3));
        assert_eq!(humans(&ANSWER[..ANSWER.len() - 3]), None);
    }

    #[test]
    fn fuzz_only_an_answer_of_the_right_kind_counts() {
        fuzz_often(&[ANSWER], |bytes| {
            assert!(humans(bytes).is_none() || bytes.starts_with(INFO));
        });
    }
}
