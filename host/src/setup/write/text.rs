//! The YAML of the files that `setup` writes, for a person to read and edit. Pure.

use std::path::{Path, PathBuf};

use savepoint_engine::error::{Error, Result};
use savepoint_manifest::{Bus, Channel, ContainerName, Globs};

use super::hooks::switched_off;
use crate::setup::server::{Manager, Server, Volume, WORLD};

pub const DEFAULTS_HEADING: &str =
    "# What the targets in this folder share. A target's own keys win.\n";

/// What was found out about a server by trying.
#[derive(Default)]
pub struct Reach {
    /// Holds a key that its panel takes.
    pub token_file: Option<PathBuf>,
    pub address: Option<String>,
    pub password: Option<Secret>,
    /// Its console was not reached.
    pub is_mute: bool,
    /// Nothing else would hold the game still, and its runtime can freeze it.
    pub may_freeze: bool,
}

pub enum Secret {
    Variable(String),
    File(PathBuf),
}

/// When backups run, and which are kept.
pub fn upkeep(zone: Option<&str>) -> String {
    let zone = zone.map_or(String::new(), |zone| format!(", timeZone: {}", quote(zone)));
    format!(
        "# A backup every hour. What has not changed is stored once.
schedule: {{cron: \"0 * * * *\"{zone}}}
retention: {{keepLast: 10, keepHourly: 24, keepDaily: 7, keepWeekly: 4, keepMonthly: 6{zone}}}
# Each Sunday, read back a tenth of the data.
verification: {{schedule: {{cron: \"30 5 * * 0\"{zone}}}, sample: 10}}
"
    )
}

/// `shared`, changed so that the service neither adds points nor forgets any.
pub fn suspended(shared: &str) -> String {
    let is_kept = |line: &&str| {
        !["schedule:", "retention:", "# A backup"]
            .iter()
            .any(|key| line.starts_with(key))
    };
    let kept = String::from_iter(shared.split_inclusive('\n').filter(is_kept));
    // Where no defaults would take the place of the two lines, it says what does.
    let lost = shared
        .lines()
        .filter(|line| !is_kept(line) && !line.starts_with('#'));
    let instead = String::from_iter(lost.map(|line| format!("# {line}\n")));
    format!(
        "{kept}{instead}# The repository had points of this server. Restore one if you need to, then delete the next two lines\n\
         # (and take the # from a schedule and a retention above, if there are any).\n\
         schedule: {{cron: \"0 * * * *\", suspend: true}}\nretention:\n"
    )
}

/// A path in `folder` is written relative to it, so that the folder can be moved.
pub fn path(path: &Path, folder: &Path) -> Result<String> {
    Ok(quote(utf8(path.strip_prefix(folder).unwrap_or(path))?))
}

/// `folder` is the one that the file will be in.
pub fn target(name: &str, server: &Server, reach: &Reach, folder: &Path) -> Result<String> {
    let mut lines = vec![
        "# Written by `savepoint setup`, which never changes it again. After an edit, run `savepoint doctor`.".to_owned(),
        format!("name: {}", quote(name)),
    ];
    lines.extend(
        server
            .game()
            .map(|game| format!("profile: {}", quote(game))),
    );
    lines.push(runtime(&server.manager, reach, folder)?);

    let is_discovered = matches!(server.manager, Manager::Container { .. });
    let mut volumes = Vec::new();
    for (index, one) in [&server.world]
        .into_iter()
        .chain(&server.others)
        .enumerate()
    {
        volumes.extend(volume(one, index, is_discovered, folder)?);
    }
    lines.extend(volumes.first().map(|_| "volumes:".to_owned()));
    lines.extend(volumes);

    if reach.may_freeze {
        lines.push(
            "# A backup freezes the game for a moment, so that its files are of one instant."
                .into(),
        );
        lines.push("allowFreeze: true".into());
    }
    if let Some(game) = &server.game {
        lines.extend(console(game.channel(), reach, folder)?);
        lines.extend(switched_off(game, reach.is_mute, is_discovered));
    }
    Ok(lines.join("\n") + "\n")
}

fn console(channel: Option<Channel>, reach: &Reach, folder: &Path) -> Result<Option<String>> {
    let (section, key) = match channel {
        Some(Channel::WebRcon) => ("console", "webRcon"),
        Some(Channel::Telnet) => ("console", "telnet"),
        _ => ("rcon", "address"),
    };
    let password = match &reach.password {
        Some(Secret::Variable(name)) => format!("passwordEnv: {}", quote(name)),
        Some(Secret::File(file)) => format!("passwordFile: {}", path(file, folder)?),
        None => return Ok(None),
    };
    let address = reach.address.as_deref().map(quote);
    let address = address.map_or(String::new(), |address| format!("{key}: {address}, "));
    Ok(Some(format!("{section}: {{{address}{password}}}")))
}

fn runtime(manager: &Manager, reach: &Reach, folder: &Path) -> Result<String> {
    Ok(match manager {
        Manager::Unknown => {
            "# With a line like this, a restore stops and starts the server itself:\n# runtime: {systemd: NAME.service}".into()
        }
        Manager::Container { name, socket, .. } => {
            let name = match name {
                ContainerName::Plain(name) => format!("docker: {}", quote(name)),
                ContainerName::Compose(of) => {
                    format!("compose: {{project: {}, service: {}}}", quote(&of.project), quote(&of.service))
                }
            };
            let socket = socket.as_deref().map(|socket| path(socket, folder)).transpose()?;
            let socket = socket.map_or(String::new(), |socket| format!(", socket: {socket}"));
            format!("# Its volumes are the container's mounts.\nruntime: {{{name}{socket}}}")
        }
        Manager::Unit { name, bus } => {
            let user = if *bus == Bus::User { ", user: true" } else { "" };
            format!("runtime: {{systemd: {}{user}}}", quote(name))
        }
        Manager::Panel { kind, id, url, .. } => {
            let (start, token) = match &reach.token_file {
                Some(file) => ("", path(file, folder)?),
                None => ("# With a client API key in that file, a restore stops and starts the server itself:\n# ", "panel-token".into()),
            };
            let (url, id) = (quote(url.as_deref().unwrap_or("https://panel.example")), quote(id));
            format!("{start}runtime: {{{kind}: {{url: {url}, server: {id}, tokenFile: {token}}}}}")
        }
    })
}

/// A container's mount needs no line, unless there is something to say of it.
fn volume(
    volume: &Volume,
    index: usize,
    is_discovered: bool,
    folder: &Path,
) -> Result<Option<String>> {
    let mut keys = Vec::new();
    if let Some(mounted) = &volume.mount_path {
        keys.push(format!("mountPath: {}", quote(mounted)));
    }
    let own_files = folder.strip_prefix(&volume.place.path).ok();
    let own_files = own_files.filter(|below| *below != Path::new(""));
    match (&volume.left_to, own_files) {
        (Some(other), _) => {
            let reason = quote(&format!("it shares files with {other}"));
            keys.push(format!("role: excluded, reason: {reason}"));
        }
        (None, None) if is_discovered && volume.name.is_none() && !volume.may_be_empty => {
            return Ok(None);
        }
        (None, own_files) => {
            if !is_discovered {
                keys.insert(0, format!("path: {}", quote(utf8(&volume.place.path)?)));
            }
            keys.extend(volume.may_be_empty.then(|| "allowEmpty: true".into()));
            // A restore would otherwise take the other servers' targets back in time.
            if let Some(below) = own_files {
                let glob = format!("/{}/", Globs::literal(utf8(below)?));
                keys.push(format!("exclude: [{}]", quote(&glob)));
            }
        }
    }
    let name = volume.name.clone().unwrap_or_else(|| match index {
        0 => WORLD.into(),
        // The ending keeps it from taking on the role that a profile has for some name.
        _ => {
            let mounted = volume.mount_path.as_deref().unwrap_or_default();
            format!("{}-mount", mounted.trim_matches('/').replace('/', "-"))
        }
    });
    Ok(Some(format!(
        "  - {{name: {}, {}}}",
        quote(&name),
        keys.join(", ")
    )))
}

/// Any text as one YAML scalar on one line. Only the plainest goes without quotes.
pub fn quote(text: &str) -> String {
    let words = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
        && !words.contains(&text.to_ascii_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c) => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

pub fn utf8(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        let message = format!("{path:?} is not UTF-8, so no target can name it; rename it");
        Error::usage(message)
    })
}

#[cfg(test)]
mod tests {
    use savepoint_manifest::TargetSpec;

    use super::*;

    #[test]
    fn any_name_and_path_is_read_back_as_it_was() {
        for odd in [
            "mc",
            "No",
            "1.20",
            "1e3",
            "~",
            "a: b #c",
            "}, {",
            "\"\\",
            "a\nhooks: {}",
            "é\u{85}\u{2028}\u{7f} ",
        ] {
            let server = Server::at("", &format!("/srv/{odd}"), &[]);
            let text = target(odd, &server, &Reach::default(), "/etc/t".as_ref()).unwrap();
            let text = text + &upkeep(Some("Etc/GMT+1"));
            let spec = TargetSpec::parse(text.as_bytes()).unwrap();
            assert_eq!(spec.name.as_deref(), Some(odd));
            assert_eq!(spec.volumes[0].path.as_deref(), Some(server.folder()));
        }
    }
}
