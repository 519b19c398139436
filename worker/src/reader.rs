//! `savepoint reader DIGEST`: answers one question of a Reading's maker, and ends.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use savepoint_cluster::Reading;
use savepoint_cluster::reading::{Ending, Question};
use savepoint_engine::Control;
use savepoint_engine::error::{Context, Result};

use crate::reasons::reason_of;
use crate::transcript;

const LONGEST_QUESTION: u64 = 64 << 10;
const LARGEST_PIECE: usize = 1 << 20;
const WAIT_FOR_QUESTION: Duration = Duration::from_secs(10);
const WAIT_FOR_GOODBYE: Duration = Duration::from_secs(60);

/// `answer` writes what the command would print. `token_digest` is the Reading's.
pub fn run(
    token_digest: &str,
    answer: impl FnOnce(&Question, &mut dyn Write) -> Result<()>,
    control: &Control,
) -> Result<()> {
    let listen = || {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, Reading::PORT))?;
        listener.set_nonblocking(true).map(|()| listener)
    };
    let listener = listen().context(|| "cannot listen for the question")?;
    let (mut peer, question) = await_question(&listener, token_digest, control)?;
    let mut pieces = BufWriter::with_capacity(LARGEST_PIECE, Pieces(&peer));
    let (failure, log) = transcript::record(|| answer(&question, &mut pieces).err());
    let failure = failure.map(|error| (reason_of(error.code).into(), error.with_causes()));
    pieces.flush().context(|| "cannot send the answer")?;
    drop(pieces);
    let end = || {
        peer.write_all(&0u32.to_be_bytes())?;
        writeln!(peer, "{}", serde_json::json!(Ending { failure, log }))?;
        peer.set_read_timeout(Some(WAIT_FOR_GOODBYE))
    };
    end().context(|| "cannot send the answer")?;
    // The pod's network goes with the pod, and with it whatever has not been read yet.
    let _ = peer.read(&mut [0]);
    Ok(())
}

fn await_question(
    listener: &TcpListener,
    token_digest: &str,
    control: &Control,
) -> Result<(TcpStream, Question)> {
    loop {
        control.check()?;
        match listener.accept() {
            Ok((peer, _)) => match question(&peer) {
                Some(asked) if Reading::digest_of(&asked.token) == token_digest => {
                    return Ok((peer, asked));
                }
                _ => tracing::warn!("a connection came without the Reading's token"),
            },
            Err(_) => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}

fn question(peer: &TcpStream) -> Option<Question> {
    peer.set_read_timeout(Some(WAIT_FOR_QUESTION)).ok()?;
    let mut line = String::new();
    let mut limited = BufReader::new(peer.take(LONGEST_QUESTION));
    limited.read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

struct Pieces<'a>(&'a TcpStream);

impl Write for Pieces<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let piece = &data[..data.len().min(LARGEST_PIECE)];
        // A length of zero would end the answer.
        if !piece.is_empty() {
            self.0.write_all(&(piece.len() as u32).to_be_bytes())?;
            self.0.write_all(piece)?;
        }
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_question_with_the_readings_token_is_taken() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        for token in ["another", "the maker's"] {
            let mut peer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let question =
                serde_json::json!({"token": token, "as_json": false, "about": {"Points": {}}});
            writeln!(peer, "{question}").unwrap();
        }
        let digest = Reading::digest_of("the maker's");
        let (_, taken) = await_question(&listener, &digest, &Control::default()).unwrap();
        assert_eq!(taken.token, "the maker's");
    }
}
