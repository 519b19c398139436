//! Text as people save it, and text as a terminal may safely show it.

use std::borrow::Cow;

/// Escapes what could move a terminal's cursor, forge a line or reverse the reading order.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// Such as `1 file` or `2 files`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A size in binary units, such as `1.2 GiB`.
pub fn human_bytes(bytes: u64) -> String {
    if bytes < 1024 {
        return format!("{bytes} B");
    }
    let mut size = bytes as f64 / 1024.0;
    for unit in ["KiB", "MiB", "GiB", "TiB", "PiB"] {
        if size < 1023.95 {
            return format!("{size:.1} {unit}");
        }
        size /= 1024.0;
    }
    format!("{size:.1} EiB")
}

/// A user's value inside a message: printable, in quotes, and cut if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("\"{}…\"", printable(&text[..end])),
        None => format!("\"{}\"", printable(text)),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let word: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let scored = candidates
        .iter()
        .map(|c| (strsim::jaro_winkler(&word, &c.to_lowercase()), *c));
    let (score, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score >= 0.75).then_some(best)
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark. The error names the cause.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let (body, unit): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xff, 0xfe, rest @ ..] => (rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => (rest, u16::from_be_bytes),
        [1..=127, 0, ..] => (bytes, u16::from_le_bytes),
        [0, 1..=127, ..] => (bytes, u16::from_be_bytes),
        _ => return decode_utf8(bytes).map(Cow::Borrowed),
    };
    let (pairs, odd) = body.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    match (text, odd) {
        (Ok(text), []) => Ok(Cow::Owned(text)),
        _ => Err("it starts as UTF-16 but is cut off or damaged".into()),
    }
}

fn decode_utf8(bytes: &[u8]) -> Result<&str, String> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&b| b == b'\n').count();
        match error.error_len() {
            Some(_) => format!("line {line} is not UTF-8"),
            None => format!("it is truncated inside a character on line {line}"),
        }
    })
}
