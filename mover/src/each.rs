//! Runs one command for each server of a host, and puts their outputs together.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use savepoint_engine::Control;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_host::pool::{self, Size};
use savepoint_host::search::{Found, Scope, ways_into_each_repository};
use savepoint_host::{Errands, Settings};
use savepoint_manifest::{count, printable};
use serde_json::{Value, json};

use crate::output::Output;

/// How many servers are worked on at once. A few, so that one that hangs does not hold up the rest.
const AT_ONCE: usize = 4;
const PATIENCE: Duration = Duration::from_secs(5);
const LOG_EVERY: Duration = Duration::from_secs(10);

/// How the servers are taken.
#[derive(Clone, Copy)]
pub enum Manner {
    /// A few at a time, and only those whose targets are sound.
    InTurn,
    /// Likewise, but one at a time, since a drill takes as much memory as its game.
    Singly,
    /// All at once, and also those whose targets are not sound, since each may be paused.
    Recovery,
}

impl Manner {
    fn admit(self, found: &Found) -> Result<()> {
        match self {
            Self::Recovery if found.settings.has_target() => Ok(()),
            _ => found.usable().map(drop),
        }
    }
}

/// With one server, this is the command as with `-f`.
pub fn server(
    scope: &Scope,
    manner: Manner,
    control: &Control,
    run: impl Fn(&Settings, &Control) -> Result<Output> + Sync,
) -> Result<Output> {
    if scope.searches.is_empty() {
        return run(&scope.settings, control);
    }
    let all = scope.all()?;
    if let [only] = &all[..] {
        return manner
            .admit(only)
            .and_then(|()| run(&only.settings, control));
    }
    let (at_once, size) = match manner {
        Manner::InTurn => (AT_ONCE.min(all.len()), Size::Full),
        Manner::Singly => (1, Size::Full),
        Manner::Recovery => (all.len(), Size::Small),
    };
    let one = |found: &Found, own: &Control| {
        let name = printable(&found.name).to_string();
        let _named = tracing::info_span!("server", name).entered();
        control.check().and_then(|()| manner.admit(found))?;
        let mut settings = found.settings.clone();
        // Several threads cannot ask at once.
        settings.credentials.ask = None;
        pool::new(size, || {})?.install(|| run(&settings, own))
    };
    Ok(together(&all, in_turn(&all, at_once, control, one)))
}

/// For a command that only looks, and must answer although some server's mount does not.
pub fn server_that_answers(
    scope: &Scope,
    control: &Control,
    run: fn(&Settings, &Control) -> Result<Output>,
) -> Result<Output> {
    if scope.searches.is_empty() {
        return run(&scope.settings, control);
    }
    let all = scope.all()?;
    let errands = all.iter().cloned().map(|found| {
        let (source, control) = (found.source.clone(), control.clone());
        (source, move || {
            found.usable().and_then(|_| run(&found.settings, &control))
        })
    });
    match <[_; 1]>::try_from(Errands::default().run(errands, PATIENCE)) {
        Ok([only]) => only,
        Err(many) => Ok(together(&all, many)),
    }
}

/// For a command that prints a list. With several servers, it lists their repositories whole.
pub fn repository(scope: &Scope, run: impl Fn(&Settings) -> Result<Output>) -> Result<Output> {
    if scope.searches.is_empty() {
        return run(&scope.settings);
    }
    let all = scope.all()?;
    if let [only] = &all[..] {
        return run(&only.settings);
    }
    let errors = all.iter().filter_map(|found| found.usable().err());
    errors.for_each(|error| tracing::warn!("{}", printable(&error.with_causes())));
    let (mut lines, mut items, mut failure) = (Vec::new(), Vec::new(), None);
    for ways in ways_into_each_repository(&all) {
        let is_turned_away = |listed: &Result<Output>| {
            (listed.as_ref())
                .is_err_and(|error| matches!(error.code, Code::WrongPassword | Code::Usage))
        };
        let mut listed = Err(Error::failed("no server names the repository"));
        for settings in &ways {
            listed = run(settings);
            if !is_turned_away(&listed) {
                break;
            }
        }
        let (text, json, error) = listed.unwrap_or_else(Output::from).into_parts();
        lines.extend(lines.first().map(|_| String::new()));
        lines.extend(text.lines().map(String::from));
        items.extend(json.as_array().into_iter().flatten().cloned());
        failure = failure.or(error);
    }
    Ok(Output::new(lines, items.into()).with_error(failure))
}

/// Each server has a control of its own, since work that runs out of time cancels itself.
fn in_turn(
    all: &[Found],
    at_once: usize,
    control: &Control,
    run: impl Fn(&Found, &Control) -> Result<Output> + Sync,
) -> Vec<Result<Output>> {
    let controls = Vec::from_iter(all.iter().map(|_| control.separate()));
    let mut outputs = Vec::from_iter(
        all.iter()
            .map(|_| Err(Error::failed("no thread could start"))),
    );
    let queue = Mutex::new(all.iter().zip(&controls).zip(&mut outputs));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        while let Some(((found, own), output)) = next() {
            *output = run(found, own);
        }
    };
    std::thread::scope(|threads| {
        let start = |_| std::thread::Builder::new().spawn_scoped(threads, work).ok();
        let workers = Vec::from_iter((0..at_once).filter_map(start));
        let mut logged = Instant::now();
        while workers.iter().any(|worker| !worker.is_finished()) {
            if control.is_cancelled() {
                controls.iter().for_each(Control::cancel);
            }
            if logged.elapsed() >= LOG_EVERY {
                for (found, own) in all.iter().zip(&controls) {
                    let name = printable(&found.name);
                    own.progress()
                        .now()
                        .inspect(|now| tracing::info!("{name}: {now}"));
                }
                logged = Instant::now();
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    outputs
}

fn together(all: &[Found], outputs: Vec<Result<Output>>) -> Output {
    let (mut lines, mut documents, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for (found, output) in all.iter().zip(outputs) {
        let (text, result, error) = output.unwrap_or_else(Output::from).into_parts();
        lines.push(format!("{}:", printable(&found.name)));
        lines.extend(text.lines().map(|line| format!("  {line}")));
        let mut document = json!({"server": found.name, "target": found.source, "result": result});
        if let Some(error) = error {
            let causes = crate::when::localized(&error.with_causes());
            lines.push(format!("  error: {}", printable(&causes)));
            document["error"] = crate::output::error_json(&error);
            failed.push((found.name.as_str(), error.code));
        }
        documents.push(document);
    }
    let json = json!({"servers": Value::from(documents)});
    Output::new(lines, json).with_error(summary(&failed, all.len()))
}

/// The exit code is that of the failures if they agree, or if one of them needs a recovery.
fn summary(failed: &[(&str, Code)], total: usize) -> Option<Error> {
    let (names, codes): (Vec<&str>, Vec<Code>) = failed.iter().copied().unzip();
    let code = match *codes.first()? {
        _ if codes.contains(&Code::RecoverNeeded) => Code::RecoverNeeded,
        first if codes.iter().all(|code| *code == first) => first,
        _ => Code::Failed,
    };
    let (some, all) = (names.len(), count(total as u64, "server"));
    let message = format!("{some} of {all} failed: {}", names.join(", "));
    Some(Error::new(code, message))
}
