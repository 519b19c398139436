//! `savepoint cat`

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_host::tasks::browse::cat;
use savepoint_host::{HostTarget, Settings};
use savepoint_manifest::printable;

use crate::output::Output;
use crate::when::At;

/// A terminal gets a file only once all of it is known to be text.
const MOST_FOR_A_TERMINAL: usize = 16 << 20;
const REDIRECT: &str = "send it to a file or a pipe, as with `> FILE` or `| less`";

/// Print one file of a point
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml cat latest world/server.properties
  savepoint -f survival.yaml cat --at 'yesterday 18:00' world/level.dat > level.dat
  savepoint cat --cluster -n games survival latest world/server.properties")]
pub struct Args {
    /// `latest`, `good`, or the start of an id from `list`
    #[arg(required_unless_present = "at")]
    point: Option<OsString>,
    /// The file, which begins with its volume's name
    #[arg(value_name = "VOLUME/PATH", required_unless_present = "at")]
    path: Option<PathBuf>,
    #[command(flatten)]
    at: At,
}

impl Args {
    pub fn point_and_path(&self, as_json: bool) -> Result<(String, &Path)> {
        let (point, path) =
            (self.at).point_and_path(self.point.as_deref(), self.path.as_deref())?;
        let path = path.ok_or_else(|| Error::usage("name the file, as VOLUME/PATH"))?;
        if as_json {
            return Err(Error::usage(
                "`cat` prints a file's own bytes; leave out --json",
            ));
        }
        Ok((point, path))
    }
}

pub fn run(settings: &Settings, args: &Args, as_json: bool, control: &Control) -> Result<Output> {
    let (point, path) = args.point_and_path(as_json)?;
    print(|out| cat(&HostTarget::load(settings)?, &point, path, out, control).map(drop))
}

/// Sends what `write` writes to standard output, and spares a terminal what would harm it.
pub fn print(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Output> {
    let mut sink = Sink {
        held: io::stdout().is_terminal().then(Vec::new),
        wants_no_more: false,
    };
    let written = write(&mut sink);
    match (sink.held, sink.wants_no_more) {
        (None, true) => Ok(Output::from(())),
        (None, false) => written.map(|_| Output::from(())),
        (Some(_), true) => Err(Error::usage(format!(
            "the file is too large for a terminal; {REDIRECT}"
        ))),
        (Some(bytes), false) => {
            let text = written.map(|_| for_terminal(&bytes))?;
            let text =
                text.ok_or_else(|| Error::usage(format!("the file is not text; {REDIRECT}")))?;
            Ok(Output::verbatim(text.into()))
        }
    }
}

/// Standard output or, if that is a terminal, a buffer.
struct Sink {
    held: Option<Vec<u8>>,
    /// The pipe was closed, as by `head`, or the buffer is full.
    wants_no_more: bool,
}

impl Sink {
    fn noting<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| self.wants_no_more = error.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl Write for Sink {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let result = match &mut self.held {
            None => io::stdout().write(data),
            Some(held) if held.len() + data.len() <= MOST_FOR_A_TERMINAL => held.write(data),
            Some(_) => Err(io::ErrorKind::BrokenPipe.into()),
        };
        self.noting(result)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.noting(io::stdout().flush())
    }
}

/// Players write into a server's files, so no control character but a tab gets through.
fn for_terminal(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))?;
    let line = |line: &str| Vec::from_iter(line.split('\t').map(printable)).join("\t") + "\n";
    Some(text.lines().map(line).collect())
}
