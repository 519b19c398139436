//! Keeps the command reference equal to the help texts.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use crate::arguments::Cli;
use crate::help::by_task;

fn describe(command: &mut Command, page: &mut String) {
    let name = command.get_bin_name().unwrap_or("savepoint").to_owned();
    let help = match name.as_str() {
        "savepoint" => by_task(Cli::command()).term_width(100).render_help(),
        _ => command.render_help(),
    }
    .to_string();
    // The options that every command has stand once, at the top.
    let is_repeated = |part: &&str| {
        name != "savepoint"
            && (part.starts_with("Global options:") || part.starts_with("Storage options:"))
    };
    let parts: Vec<&str> = help
        .trim_end()
        .split("\n\n")
        .filter(|part| !is_repeated(part))
        .collect();
    write!(
        page,
        "\n## {name}\n\n```text\n{}\n```\n",
        parts.join("\n\n")
    )
    .unwrap();
    for inner in command
        .get_subcommands_mut()
        .filter(|inner| !inner.is_hide_set() && inner.get_name() != "help")
    {
        describe(inner, page);
    }
}

/// `UPDATE_GENERATED=1` rewrites it.
#[test]
fn the_reference_is_what_the_help_says() {
    let mut page = "# Commands\n\nGenerated from `--help`.\n".to_owned();
    let mut command = Cli::command().term_width(100);
    command.build();
    describe(&mut command, &mut page);
    let mut in_cluster = crate::cluster::Cli::command().term_width(100);
    in_cluster.build();
    for command in in_cluster
        .get_subcommands_mut()
        .filter(|it| it.get_name() != "help")
    {
        let (name, help) = (command.get_name().to_owned(), command.render_help());
        write!(
            page,
            "\n## savepoint {name} --cluster\n\n```text\n{help}```\n"
        )
        .unwrap();
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/commands.md");
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/commands.md is stale; run the tests with UPDATE_GENERATED=1"
    );
}
