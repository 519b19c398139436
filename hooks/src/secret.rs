//! Secrets are read when a step needs them, so that nothing we store or print holds one.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use savepoint_manifest::{Rcon, decode_text};

use crate::Site;
use savepoint_engine::error::{Context, Error, Result};

const MAX_BYTES: u64 = 1 << 20;
/// The key in itzg's `.rcon-cli.env` and `.rcon-cli.yaml`, in `server.properties`, and in an `.env`.
const RCON_KEYS: [&str; 3] = ["password", "rcon.password", "rcon_password"];

/// Reads it from whichever of the two is named.
pub fn password(variable: Option<&str>, file: Option<&Path>, site: &impl Site) -> Result<String> {
    match (variable, file) {
        (Some(name), _) => of_server(name, site),
        (None, Some(path)) => Ok(bare(&from_file(path)?)),
        (None, None) => Err(Error::failed(
            "no password is named; add passwordEnv or passwordFile",
        )),
    }
}

/// Its file may also be one of the server's own files of settings.
pub fn rcon_password(rcon: &Rcon, site: &impl Site) -> Result<String> {
    let text = password(
        rcon.password_env.as_deref(),
        rcon.password_file.as_deref(),
        site,
    )?;
    let Some(path) = &rcon.password_file else {
        return Ok(text);
    };
    match text.lines().filter_map(rcon_setting).next_back() {
        Some(password) => Ok(password),
        None if text.contains('\n') => Err(Error::failed(format!(
            "{} has several lines, and none like password=…; name a file with the RCON password alone",
            path.display()
        ))),
        None => Ok(text),
    }
}

fn rcon_setting(line: &str) -> Option<String> {
    let line = line.trim().trim_start_matches("export ");
    let known = |(key, value): (&str, _)| {
        let key = key.trim().to_ascii_lowercase();
        RCON_KEYS.contains(&key.as_str()).then_some((key, value))
    };
    let (key, value): (_, &str) = ["=", ": "]
        .into_iter()
        .find_map(|separator| known(line.split_once(separator)?))?;
    let value = value.trim();
    if key == "rcon.password" {
        // Java writes a backslash before each of `\`, `=`, `:`, `#` and `!`.
        let pieces = value.split("\\\\").map(|piece| piece.replace('\\', ""));
        return Some(pieces.collect::<Vec<_>>().join("\\"));
    }
    let unquoted = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    Some(unquoted('"').or(unquoted('\'')).unwrap_or(value).to_owned())
}

pub fn of_server(name: &str, site: &impl Site) -> Result<String> {
    let value = site.variable(name)?;
    value.map_or_else(|| from_variable(name), |value| Ok(bare(&value)))
}

/// An `.env` file saved on Windows leaves a carriage return on each value.
pub fn from_variable(name: &str) -> Result<String> {
    std::env::var(name).map(|value| bare(&value)).map_err(|_| {
        Error::failed(format!(
            "the variable {name} is not set, or not UTF-8; export it for savepoint"
        ))
    })
}

pub fn from_file(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
    let unreadable = || format!("cannot read {}", path.display());
    read.context(unreadable)?;
    Ok(decode_text(&bytes).context(unreadable)?.into_owned())
}

fn bare(line: &str) -> String {
    line.trim_end_matches(['\r', '\n']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        rcon_password(
            &Rcon {
                address: String::new(),
                password_env: None,
                password_file: Some(file.path().to_owned()),
            },
            &crate::Remote,
        )
    }

    #[test]
    fn an_rcon_password_is_found_in_the_files_that_servers_keep_it_in() {
        for text in [
            "a=b: c\n",
            "password=a=b: c\n",
            "\u{feff}host=localhost\r\npassword=a=b: c\r\nport=25575\r\n",
            "password: \"a=b: c\"\n",
            "RESTIC_PASSWORD=other\nexport RCON_PASSWORD='a=b: c'\n",
            "#rcon.password=old\nrcon.password=a\\=b\\: c\nrcon.port=25575\n",
        ] {
            assert_eq!(read(text).unwrap(), "a=b: c", "{text}");
        }
        let error = read("host=localhost\nsecret=hunter2\n").unwrap_err();
        assert!(error.to_string().contains("several lines"));
    }
}
