//! A target's `environmentFile`: the storage's variables, for a process that was started without.

use std::path::Path;

use savepoint_engine::error::{Error, Result};
use savepoint_manifest::{MAX_TARGET_BYTES, decode_text, human_bytes};
use savepoint_repository::Variables;

use crate::files::read_up_to;

/// A variable that is set already stays as it is.
pub fn fill_in(variables: &mut Variables, file: &Path) -> Result<()> {
    let bytes = read_up_to(file, MAX_TARGET_BYTES)?;
    let refuse = |why| Error::usage(format!("{} cannot be used: {why}", file.display()));
    // In reverse, so that of two lines for one name the last counts.
    for (name, value) in parse(&bytes).map_err(refuse)?.into_iter().rev() {
        if variables.get(&name).is_none() {
            variables.set(&name, value);
        }
    }
    Ok(())
}

/// A line that a shell and systemd also read, unless the value holds a `'`.
pub fn line(name: &str, value: &str) -> Result<String> {
    let reads_back =
        |line: &String| parse(line.as_bytes()) == Ok(vec![(name.into(), value.into())]);
    let mut lines = ['\'', '"']
        .map(|quote| format!("{name}={quote}{value}{quote}"))
        .into_iter();
    lines.find(reads_back).ok_or_else(|| {
        Error::usage(format!(
            "{name} has several lines, or both kinds of quote before a #, so it cannot be kept in a file of variables"
        ))
    })
}

/// No message quotes a line, since it may hold a secret.
fn parse(bytes: &[u8]) -> Result<Vec<(String, String)>, String> {
    if bytes.len() > MAX_TARGET_BYTES {
        return Err(format!(
            "it is larger than {}",
            human_bytes(MAX_TARGET_BYTES as u64)
        ));
    }
    let text = decode_text(bytes).map_err(|cause| format!("{cause}; save it as UTF-8"))?;
    let text = text.replace("\r\n", "\n");
    let lines = text.split(['\n', '\r']).map(str::trim).zip(1..);
    let lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let read = |(line, number)| {
        setting(line).ok_or_else(|| format!("line {number} is not like NAME=VALUE"))
    };
    lines.map(read).collect()
}

fn setting(line: &str) -> Option<(String, String)> {
    let (name, value) = line
        .strip_prefix("export ")
        .unwrap_or(line)
        .split_once('=')?;
    let (name, value) = (name.trim(), value.trim());
    let value = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            // Both the value and a comment after it may hold that quote.
            let rest = &value[1..];
            let is_last = |after: &str| after.is_empty() || after.trim_start().starts_with('#');
            let mut quotes = rest.match_indices(quote).map(|(at, _)| at);
            &rest[..quotes.find(|at| is_last(&rest[at + 1..]))?]
        }
        _ => value.split(" #").next()?.trim_end(),
    };
    let is_a_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_a_name.then(|| (name.to_owned(), value.to_owned()))
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz;

    use super::*;

    #[test]
    fn a_file_is_read_as_people_write_it() {
        let odd = "'a\" #b=$c\\";
        for (text, value) in [
            ("\u{feff}# keys\r\n\r\nexport A = b/c+d \r\n", "b/c+d"),
            ("A=\"b c\" # why", "b c"),
            ("A=\"b\" # say \"hi\"", "b"),
            ("A='b' # it's", "b"),
            (&line("A", "b' #c").unwrap(), "b' #c"),
            ("A=b#c # why", "b#c"),
            (&line("A", odd).unwrap(), odd),
        ] {
            assert_eq!(parse(text.as_bytes()), Ok(vec![("A".into(), value.into())]));
        }
        for text in ["\nsecret", "\nA: secret=", "\nA=\"secret"] {
            assert_eq!(
                parse(text.as_bytes()),
                Err("line 2 is not like NAME=VALUE".into())
            );
        }
    }

    #[test]
    fn fuzz_a_value_that_is_read_can_be_written_again() {
        let sample = "\u{feff}# keys\r\nexport A = b/c+d \nB=\"b c\" # why\nC='x'#y";
        fuzz(&[sample], |bytes| {
            for (name, value) in parse(bytes).into_iter().flatten() {
                assert!(
                    line(&name, &value).is_ok() || value.contains('#'),
                    "{value}"
                );
            }
        });
    }
}
