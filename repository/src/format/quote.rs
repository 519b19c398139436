//! Go's two ways to escape text. A file name goes through both: `strconv.Quote`, then JSON.

use std::borrow::Cow;

use unicode_general_category::{GeneralCategory as Category, get_general_category};

/// The characters that `strconv.Quote` escapes with a letter, and those letters.
const LETTER_ESCAPES: [(u8, u8); 9] = [
    (7, b'a'),
    (8, b'b'),
    (12, b'f'),
    (b'\n', b'n'),
    (b'\r', b'r'),
    (b'\t', b't'),
    (11, b'v'),
    (b'\\', b'\\'),
    (b'"', b'"'),
];

/// `strconv.Quote`, without the quotes around it.
pub fn quote(name: &[u8]) -> Cow<'_, [u8]> {
    if name
        .iter()
        .all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\'))
    {
        return Cow::Borrowed(name);
    }
    let mut out = Vec::new();
    for chunk in name.utf8_chunks() {
        for c in chunk.valid().chars() {
            let code = u32::from(c);
            match LETTER_ESCAPES
                .iter()
                .find(|(raw, _)| u32::from(*raw) == code)
            {
                Some(&(_, letter)) => out.extend([b'\\', letter]),
                None if is_printable(c) => out.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                None if code < 0x80 => out.extend(format!("\\x{code:02x}").bytes()),
                None if code < 0x1_0000 => out.extend(format!("\\u{code:04x}").bytes()),
                None => out.extend(format!("\\U{code:08x}").bytes()),
            }
        }
        for byte in chunk.invalid() {
            out.extend(format!("\\x{byte:02x}").bytes());
        }
    }
    Cow::Owned(out)
}

fn is_printable(c: char) -> bool {
    use Category::*;
    c == ' '
        || !matches!(
            get_general_category(c),
            Control
                | Format
                | Surrogate
                | PrivateUse
                | Unassigned
                | SpaceSeparator
                | LineSeparator
                | ParagraphSeparator
        )
}

/// The reverse of [`quote`]. `None` for a malformed escape.
pub fn unquote(quoted: String) -> Option<Vec<u8>> {
    if !quoted.contains('\\') {
        return Some(quoted.into_bytes());
    }
    let mut out = Vec::with_capacity(quoted.len());
    let mut bytes = quoted.bytes();
    let number = |bytes: &mut std::str::Bytes, digits: usize, radix: u32, start: u32| {
        (0..digits).try_fold(start, |sum, _| {
            Some(sum * radix + char::from(bytes.next()?).to_digit(radix)?)
        })
    };
    while let Some(byte) = bytes.next() {
        if byte != b'\\' {
            out.push(byte);
            continue;
        }
        match bytes.next()? {
            b'x' => out.push(number(&mut bytes, 2, 16, 0)? as u8),
            first @ b'0'..=b'3' => {
                out.push(number(&mut bytes, 2, 8, u32::from(first - b'0'))? as u8)
            }
            width @ (b'u' | b'U') => {
                let code = number(&mut bytes, if width == b'u' { 4 } else { 8 }, 16, 0)?;
                out.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes());
            }
            letter => out.push(LETTER_ESCAPES.iter().find(|escape| escape.1 == letter)?.0),
        }
    }
    Some(out)
}

/// Appends a JSON string as `encoding/json` writes it, where each invalid byte becomes U+FFFD.
pub fn write_json_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '"' | '\\' => out.extend([b'\\', c as u8]),
                '\u{8}' => out.extend(b"\\b"),
                '\u{c}' => out.extend(b"\\f"),
                '\n' => out.extend(b"\\n"),
                '\r' => out.extend(b"\\r"),
                '\t' => out.extend(b"\\t"),
                '\0'..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                    out.extend(format!("\\u{:04x}", u32::from(c)).bytes());
                }
                ' '..='\u{7f}' => out.push(c as u8),
                _ => out.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        for _ in chunk.invalid() {
            out.extend(b"\\ufffd");
        }
    }
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz;

    use super::*;

    #[test]
    fn fuzz_any_name_comes_back_from_its_quoting() {
        fuzz(&[br#"a\xff\101\u00e9\U0010ffff\n\""#], |name| {
            let quoted = String::from_utf8(quote(name).into_owned()).unwrap();
            assert_eq!(unquote(quoted).unwrap(), name);
            let unquoted = String::from_utf8(name.into()).ok().and_then(unquote);
            assert!(unquoted.is_none_or(|bytes| bytes.len() <= name.len()));
        });
    }
}
