//! A terminal's bytes as plain lines. Pure.

use std::sync::LazyLock;

use regex::Regex;

use crate::answer::{Failure, MAX_OUTPUT};

/// Colours and cursor moves, window titles, and the short escapes.
static ESCAPES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[ -/]*[0-~])").ok()
});

/// Holds only whole lines, so that no pattern sees half of a number or of a list.
#[derive(Default)]
pub struct Transcript {
    text: String,
    unfinished: Vec<u8>,
    echo: Option<String>,
}

impl Transcript {
    /// A terminal repeats what is typed, and that is no answer.
    pub fn ignore_echo_of(&mut self, line: &str) {
        self.echo = Some(without_prompt(line).to_owned());
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns whether a line was added.
    pub fn add(&mut self, bytes: &[u8]) -> Result<bool, Failure> {
        let before = self.text.len();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend(piece);
            if piece.ends_with(b"\n") {
                let line = plain(&std::mem::take(&mut self.unfinished));
                let words = without_prompt(&line);
                if !words.is_empty() && Some(words) != self.echo.as_deref() {
                    self.text.extend([&line, "\n"]);
                }
            }
        }
        match self.text.len() + self.unfinished.len() > MAX_OUTPUT {
            true => Err(Failure::too_much_output()),
            false => Ok(self.text.len() > before),
        }
    }
}

pub fn plain(line: &[u8]) -> String {
    let mut line = String::from_utf8_lossy(line).into_owned();
    if let Some(escapes) = ESCAPES.as_ref() {
        line = escapes.replace_all(&line, "").into_owned();
    }
    // A game with a prompt goes back to the line's start, and prints over it.
    let shown = line.trim_end().rsplit('\r').next().unwrap_or_default();
    shown.replace(|c: char| c.is_control() && c != '\t', "")
}

fn without_prompt(line: &str) -> &str {
    line.trim_start_matches(['>', ':', ' ']).trim_end()
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_often;

    use super::*;

    const SESSION: &[u8] = b"> save\r\n>\r\x1b[K\x1b[32mSaved\x1b[0m it\r\n\x1b]0;title\x07\nw/a:1";

    #[test]
    fn only_whole_lines_of_the_games_own_count_however_they_arrive() {
        for size in 1..SESSION.len() {
            let mut transcript = Transcript::default();
            transcript.ignore_echo_of("save");
            for piece in SESSION.chunks(size) {
                transcript.add(piece).unwrap();
            }
            assert_eq!(transcript.text(), "Saved it\n");
        }
    }

    #[test]
    fn fuzz_no_control_character_is_left() {
        fuzz_often(&[SESSION], |bytes| {
            let mut transcript = Transcript::default();
            transcript.add(bytes).unwrap();
            let is_odd = |c: char| c.is_control() && !"\n\t".contains(c);
            assert!(!transcript.text().contains(is_odd));
        });
    }

    #[test]
    fn a_flood_is_refused() {
        assert!(
            Transcript::default()
                .add(&vec![b'x'; MAX_OUTPUT + 1])
                .is_err()
        );
    }
}
