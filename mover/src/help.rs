//! How the commands are listed: by task in `--help`, and without the hidden ones in errors.

use std::fmt::Write;

use clap::Command;
use clap::error::{ContextKind, ContextValue};

const TASKS: [(&str, &[&str]); 7] = [
    (
        "Set up",
        &["setup", "doctor", "profiles", "init", "key", "completions"],
    ),
    ("Back up", &["backup", "run", "copy"]),
    (
        "See whether all is well",
        &["status", "health", "ui", "verify", "drill"],
    ),
    (
        "Look into the backups",
        &["list", "history", "diff", "ls", "cat", "manifest"],
    ),
    ("Put things right", &["restore", "recover", "accept"]),
    ("Keep and delete", &["keep", "forget", "prune", "wipe"]),
    ("Move backups in and out", &["export", "import", "adopt"]),
];

/// clap has one heading for all commands, so this hides them and lists them in the template.
/// Completions need the command as it was.
pub fn by_task(command: Command) -> Command {
    let styles = command.get_styles();
    let (header, literal) = (*styles.get_header(), *styles.get_literal());
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n\n".to_owned();
    for (task, names) in TASKS {
        let _ = writeln!(template, "{header}{task}:{header:#}");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            let about = about.cloned().unwrap_or_default();
            let _ = writeln!(template, "  {literal}{name:<11}{literal:#}  {about}");
        }
        template.push('\n');
    }
    command
        .mut_subcommands(|inner| inner.hide(true))
        .override_usage("savepoint [OPTIONS] <COMMAND>")
        .help_template(template + "{all-args}{after-help}")
}

/// clap also offers hidden commands, when a command is missing or mistyped.
pub fn without_hidden_commands(mut refusal: clap::Error, command: &Command) -> clap::Error {
    let is_hidden = |name: &str| {
        command
            .find_subcommand(name)
            .is_some_and(Command::is_hide_set)
    };
    for kind in [
        ContextKind::ValidSubcommand,
        ContextKind::SuggestedSubcommand,
    ] {
        if let Some(ContextValue::Strings(mut names)) = refusal.remove(kind) {
            names.retain(|name| !is_hidden(name));
            if !names.is_empty() {
                refusal.insert(kind, ContextValue::Strings(names));
            }
        }
    }
    refusal
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use crate::arguments::Cli;

    #[test]
    fn every_command_is_listed_under_a_task_and_fits_on_a_line() {
        let help = super::by_task(Cli::command()).render_help().to_string();
        let all = Cli::command();
        for command in all.get_subcommands().filter(|it| !it.is_hide_set()) {
            let name = command.get_name();
            assert_eq!(
                help.matches(&format!("\n  {name:<11}  ")).count(),
                1,
                "{name}"
            );
        }
        let too_long = Vec::from_iter(help.lines().filter(|line| line.len() > 100));
        assert!(too_long.is_empty(), "{too_long:#?}");
    }

    #[test]
    fn an_error_offers_no_hidden_command() {
        for line in ["savepoint -f x", "savepoint wroker"] {
            let parsed = super::by_task(Cli::command()).try_get_matches_from(line.split(' '));
            let refusal = super::without_hidden_commands(parsed.unwrap_err(), &Cli::command());
            let text = refusal.to_string();
            assert!(
                text.contains("recover") && !text.contains("worker"),
                "{text}"
            );
        }
    }
}
