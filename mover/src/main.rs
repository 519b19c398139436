//! The `savepoint` binary: arguments in, one call into a library, words or JSON out.
//!
//! - `arguments`: the commands, and what each calls. `global`, `storage`: the flags that all share.
//! - `help`: the commands by task, for `--help`.
//! - `when`: the flags that take a time, and times for people.
//! - `commands`: one file for each, with its flags and its words. `each`: one for all servers.
//! - `cluster`: the commands that take `--cluster` and a server.
//! - `output`, `bar`: what is printed, and where errors become exit codes.
//! - `process`, `names`, `fault`: what is set once for the whole process, such as signals.
//! - `reference`: checks the manual against the help.

mod arguments;
mod bar;
mod cluster;
mod commands;
mod each;
mod fault;
mod global;
mod help;
mod names;
mod output;
mod process;
#[cfg(test)]
mod reference;
mod storage;
mod when;

use std::process::ExitCode;

use arguments::Cli;
use clap::{CommandFactory, FromArgMatches, Parser};
use output::Output;
use savepoint_engine::error::{Error, Result};

fn main() -> ExitCode {
    names::use_only_what_is_built_in();
    let arguments = Vec::from_iter(std::env::args_os());
    let matches = help::by_task(Cli::command()).try_get_matches();
    let refusal = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => return finish(cli.global.json, || cli.run()),
        Err(_) if cluster::Cli::is_meant(&arguments) => match cluster::Cli::try_parse() {
            Ok(cli) => return finish(cli.json, || cli.run()),
            Err(refusal) => refusal,
        },
        Err(refusal) => help::without_hidden_commands(refusal, &Cli::command()),
    };
    if !refusal.use_stderr() || !arguments.iter().any(|argument| argument == "--json") {
        refusal.exit();
    }
    let message = refusal.to_string();
    Output::from(Error::usage(message.trim_start_matches("error: ").trim())).print(true)
}

fn finish(as_json: bool, run: impl FnOnce() -> Result<Output>) -> ExitCode {
    output::start_logging();
    run().unwrap_or_else(Output::from).print(as_json)
}
