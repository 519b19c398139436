//! Finds a server's RCON settings, in the places that its profile names. Pure.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use savepoint_manifest::RconKeys;

/// Finds the first file that matches a pattern, and its text.
pub type Read<'a> = &'a dyn Fn(&str) -> Option<(PathBuf, String)>;

/// What one place says. It has no `Debug`, since it holds the password.
pub struct Console {
    pub source: Source,
    pub host: Option<String>,
    pub port: Option<u16>,
    /// `None` if it is empty.
    pub password: Option<String>,
    pub is_enabled: bool,
}

#[derive(Debug, PartialEq)]
pub enum Source {
    /// Of the container.
    Variable(String),
    File(PathBuf),
}

impl Console {
    pub fn is_usable(&self) -> bool {
        self.is_enabled && self.password.is_some()
    }
}

/// The first place that has a password or switches RCON off, or else the first file that exists.
pub fn find(
    places: &[RconKeys],
    environment: &BTreeMap<String, String>,
    read: Read,
) -> Option<Console> {
    let mut all = Vec::from_iter(places.iter().filter_map(|keys| at(keys, environment, read)));
    let decisive = all
        .iter()
        .position(|one| one.password.is_some() || !one.is_enabled);
    let any_file = all
        .iter()
        .position(|one| matches!(one.source, Source::File(_)));
    decisive.or(any_file).map(|index| all.swap_remove(index))
}

/// How to switch RCON on.
pub fn remedy(places: &[RconKeys], console: Option<&Console>) -> Option<String> {
    let in_container = console.is_some_and(|found| matches!(found.source, Source::Variable(_)));
    let keys = places
        .iter()
        .find(|keys| keys.file.is_none() == in_container)?;
    let switch = keys.enabled.iter().map(|key| format!("{key}=true"));
    let wanted =
        Vec::from_iter(switch.chain([keys.password.clone().unwrap_or("a password".into())]));
    let place = keys
        .file
        .as_deref()
        .unwrap_or("the container's environment");
    Some(format!(
        "set {} in {place}, and restart the game",
        wanted.join(" and ")
    ))
}

fn at(keys: &RconKeys, environment: &BTreeMap<String, String>, read: Read) -> Option<Console> {
    let (source, values, whole) = match &keys.file {
        Some(pattern) => {
            let (file, text) = read(pattern)?;
            let values = parse(&file, &text);
            (Source::File(file), values, Some(text.trim().to_owned()))
        }
        None => (
            Source::Variable(keys.password.clone()?),
            environment.clone(),
            None,
        ),
    };
    let value = |key: &Option<String>| values.get(key.as_ref()?).filter(|v| !v.is_empty()).cloned();
    let is_a_host = |host: &String| !["0.0.0.0", "::", "*"].contains(&host.as_str());
    Some(Console {
        source,
        host: value(&keys.host).filter(is_a_host),
        port: value(&keys.port).and_then(|port| port.trim().parse().ok()),
        password: match keys.password {
            Some(_) => value(&keys.password),
            None => whole.filter(|text| !text.is_empty()),
        },
        is_enabled: value(&keys.enabled)
            .is_none_or(|flag| flag.trim().eq_ignore_ascii_case("true")),
    })
}

/// Lines of `NAME=VALUE` or `NAME: VALUE`. Of two with one name, the last counts.
fn parse(file: &Path, text: &str) -> BTreeMap<String, String> {
    let is_properties = file
        .extension()
        .is_some_and(|ending| ending == "properties");
    let setting = |line: &str| {
        let (name, value) = line.split_once(['=', ':'])?;
        let value = if is_properties {
            unescape(value.trim())
        } else {
            value.trim().to_owned()
        };
        Some((name.trim().to_owned(), value))
    };
    text.split(['\n', '\r']).filter_map(setting).collect()
}

/// Java writes a backslash before `=` and `:`, and may write a letter as `\u00e9`.
fn unescape(value: &str) -> String {
    let (mut units, mut letters) = (Vec::new(), value.chars());
    while let Some(letter) = letters.next() {
        match (letter == '\\').then(|| letters.next()) {
            Some(Some('u')) => {
                let digits = String::from_iter(letters.by_ref().take(4));
                units.extend(u16::from_str_radix(&digits, 16));
            }
            Some(escaped) => units.extend(String::from_iter(escaped).encode_utf16()),
            None => units.extend_from_slice(letter.encode_utf16(&mut [0; 2])),
        }
    }
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_text;
    use savepoint_manifest::Profile;

    use super::*;

    fn found(game: &str, environment: &[(&str, &str)], files: &[(&str, &str)]) -> Option<Console> {
        let environment = environment
            .iter()
            .map(|(k, v)| (k.to_string(), v.to_string()));
        let read = |pattern: &str| {
            let (name, text) = files.iter().find(|(name, _)| *name == pattern)?;
            Some((PathBuf::from(name), text.to_string()))
        };
        let places = Profile::builtin(game).unwrap().recognition.rcon;
        find(&places, &environment.collect(), &read)
    }

    #[test]
    fn server_properties_is_read_as_java_reads_it() {
        for text in [
            "enable-rcon=true\nrcon.port=25580\nrcon.password=a\\=\\u00e9\nserver-ip=\n",
            "#rcon.port=1\r\nenable-rcon = TRUE\r\nrcon.port: 25580 \r\n  rcon.password=a=é",
            "enable-rcon=false\renable-rcon=true\rrcon.port=25580\rrcon.password=a=é\r",
        ] {
            let console = found("minecraft-java", &[], &[("server.properties", text)]).unwrap();
            assert!(console.is_usable(), "{text}");
            assert_eq!((console.host, console.port), (None, Some(25580)));
            assert_eq!(console.password.as_deref(), Some("a=é"));
        }
    }

    #[test]
    fn the_first_place_that_has_a_password_or_says_off_decides() {
        let on = ("server.properties", "enable-rcon=true\nrcon.password=\n");
        let off = ("server.properties", "enable-rcon=false\nrcon.password=p\n");
        let random = (".rcon-cli.env", "password=p\n");
        let variable = Source::Variable("RCON_PASSWORD".into());
        let file = |(name, _): (&str, &str)| Source::File(name.into());
        for (environment, files, source, is_usable) in [
            (
                &[("RCON_PASSWORD", "p")][..],
                &[on, random][..],
                &variable,
                true,
            ),
            (&[("ENABLE_RCON", "FALSE")], &[random], &variable, false),
            (&[("RCON_PASSWORD", "")], &[on, random], &file(random), true),
            (&[], &[off, random], &file(off), false),
            (&[], &[on], &file(on), false),
        ] {
            let console = found("minecraft-java", environment, files).unwrap();
            assert_eq!((&console.source, console.is_usable()), (source, is_usable));
        }
        assert!(found("minecraft-java", &[], &[]).is_none());
        let whole = found("factorio", &[], &[("config/rconpw", "p=q\n")]).unwrap();
        assert_eq!(whole.password.as_deref(), Some("p=q"));
    }

    #[test]
    fn fuzz_a_property_comes_back_from_javas_escapes() {
        fuzz_text(&["a\\=\\u00e9\\ud83d: b\r\nc = d\\"], |text| {
            let escaped = text.encode_utf16().map(|unit| format!("\\u{unit:04x}"));
            let file = format!("{text}\nlast={}", String::from_iter(escaped));
            assert_eq!(parse(Path::new("server.properties"), &file)["last"], text);
        });
    }
}
