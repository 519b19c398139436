//! The text of the unit. Pure.

use savepoint_manifest::Bus;

pub const NAME: &str = "savepoint.service";

pub fn text(bus: Bus, program: &str, folder: &str, variables: &[(&str, String)]) -> String {
    // systemd expands no variable in the name of a program, so a `$` there stays single.
    let (program, folder) = (quote(program), quote(&folder.replace('$', "$$")));
    let (order, wanted_by) = match bus {
        Bus::System => (
            "Wants=network-online.target\n# So that at shutdown, a paused server is resumed while Docker still runs.\nAfter=network-online.target remote-fs.target docker.service\n",
            "multi-user.target",
        ),
        Bus::User => ("", "default.target"),
    };
    let line = |(name, value): &(&str, String)| {
        format!("Environment={}\n", quote(&format!("{name}={value}")))
    };
    let environment = String::from_iter(variables.iter().map(line));
    format!(
        "# Written by `savepoint setup`, which never changes it again.
[Unit]
Description=Savepoint backups
{order}
[Service]
Type=exec
{environment}ExecStart={program} run --targets {folder}
# If the service is killed, its watchdog is killed with it.
ExecStopPost=-{program} recover --targets {folder}
TimeoutStopSec=3min
Restart=always
RestartSec=30
Nice=10

[Install]
WantedBy={wanted_by}
"
    )
}

fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-=:".contains(c);
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '%' => "%%".into(),
        _ if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        _ => c.to_string(),
    };
    match word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("\"{}\"", String::from_iter(word.chars().map(escape))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_stays_one_argument_on_one_line() {
        let text = text(Bus::User, "/bin/savepoint", "/a \"b\" 5%$c\nUser=x", &[]);
        let expected = r#"ExecStart=/bin/savepoint run --targets "/a \"b\" 5%%$$c\x0aUser=x""#;
        assert!(text.lines().any(|line| line == expected), "{text}");
    }
}
