//! What a command prints, for a person or for a program, and the code that it exits with.

use std::io::{self, BufRead, IsTerminal, Write};
use std::process::ExitCode;

use savepoint_engine::Control;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_manifest::{Problem, printable};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::when::localized;

pub struct Output {
    text: Vec<u8>,
    /// `None` prints `text` in either mode.
    json: Option<Value>,
    /// There can be a result and an error, as when a point was made but the resume failed.
    error: Option<Error>,
}

impl Output {
    pub fn new(lines: impl IntoIterator<Item = String>, json: Value) -> Self {
        let text: String = lines.into_iter().map(|line| line + "\n").collect();
        Self {
            text: text.into(),
            json: Some(json),
            error: None,
        }
    }

    pub fn verbatim(text: Vec<u8>) -> Self {
        Self {
            text,
            json: None,
            error: None,
        }
    }

    pub fn with_error(self, error: Option<Error>) -> Self {
        Self { error, ..self }
    }

    /// Its text, its JSON and its error.
    pub fn into_parts(self) -> (String, Value, Option<Error>) {
        let text = String::from_utf8_lossy(&self.text).into_owned();
        (text, self.json.unwrap_or_default(), self.error)
    }

    pub fn print(self, as_json: bool) -> ExitCode {
        let mut stdout = io::stdout().lock();
        let written = match self.json.filter(|_| as_json) {
            Some(mut document) => {
                if let (Some(error), Some(fields)) = (&self.error, document.as_object_mut()) {
                    fields.insert("error".into(), error_json(error));
                }
                writeln!(stdout, "{document:#}")
            }
            None => stdout.write_all(&self.text),
        };
        let unwritten = written
            .and_then(|()| stdout.flush())
            .err()
            .filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
        let Some(error) = self
            .error
            .or(unwritten.map(|error| Error::failed(format!("cannot write the output: {error}"))))
        else {
            return ExitCode::SUCCESS;
        };
        let lines: Vec<String> = error
            .to_string()
            .lines()
            .map(|line| printable(&localized(line)))
            .collect();
        let _ = writeln!(io::stderr(), "error: {}", lines.join("\n"));
        for problem in &error.problems {
            let _ = writeln!(io::stderr(), "{}", describe(problem));
        }
        ExitCode::from(error.code.contract().0)
    }
}

impl From<Error> for Output {
    fn from(error: Error) -> Self {
        Self::new([], json!({})).with_error(Some(error))
    }
}

/// For a command that has nothing to print.
impl From<()> for Output {
    fn from((): ()) -> Self {
        Self::verbatim(Vec::new())
    }
}

pub fn error_json(error: &Error) -> Value {
    json!({"code": error.code.contract().1, "message": error.with_causes(), "problems": error.problems})
}

pub fn describe(problem: &Problem) -> String {
    let mark = if problem.is_error() {
        "problem"
    } else {
        "warning"
    };
    let remedy = Some(printable(&problem.remedy).to_string()).filter(|remedy| !remedy.is_empty());
    format!(
        "  {mark}: {}{}",
        printable(&localized(&problem.message)),
        remedy
            .map(|text| format!("\n           -> {text}"))
            .unwrap_or_default()
    )
}

/// Aligns rows of cells in columns, by their width on a terminal.
pub fn table<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let cells: Vec<[String; N]> = rows
        .iter()
        .map(|row| row.each_ref().map(|cell| printable(cell).to_string()))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        cells
            .iter()
            .map(|row| row[column].width())
            .max()
            .unwrap_or(0)
    });
    let pad =
        |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width + 2 - cell.width()));
    cells
        .iter()
        .map(|row| {
            row.iter()
                .zip(widths)
                .map(pad)
                .collect::<String>()
                .trim_end()
                .to_owned()
        })
        .collect()
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Shows `lines` and waits for a yes. A signal is a no.
pub fn confirm(lines: &[String], control: &Control) -> Result<bool> {
    write!(io::stderr(), "{}\nGo ahead? [y/N] ", lines.join("\n")).context(|| "cannot ask")?;
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(io::stdin().lock().lines().next()).is_ok());
    loop {
        control.check()?;
        if let Ok(line) = receiver.recv_timeout(std::time::Duration::from_millis(50)) {
            let answer = line
                .transpose()
                .context(|| "cannot read the answer")?
                .unwrap_or_default();
            return Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"));
        }
    }
}

/// A new repository's password is asked twice.
pub fn ask_password(is_new: bool) -> Result<String> {
    ask_secret("Repository password: ", is_new)
}

pub fn ask_secret(question: &str, is_new: bool) -> Result<String> {
    let prompt = |text| rpassword::prompt_password(text).context(|| "cannot read the password");
    let password = prompt(question)?;
    if is_new && prompt("Once more: ")? != password {
        return Err(Error::usage("the two passwords differ; try again"));
    }
    Ok(password)
}

/// Standard error, with local times in the messages. The logger writes each line at once.
struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = localized(&String::from_utf8_lossy(line));
        io::stderr().write_all(text.as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

pub fn start_logging() {
    let logger = tracing_subscriber::fmt()
        .with_writer(|| Log)
        .with_target(false)
        .log_internal_errors(false);
    if io::stderr().is_terminal() {
        logger.without_time().init()
    } else {
        logger.init()
    }
}
