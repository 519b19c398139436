//! Runs one command for each server of a host, and puts their outputs together.

use std::sync::{Mutex, PoisonError};

use savepoint_engine::error::{Code, Error, Result};
use savepoint_host::Settings;
use savepoint_host::pool::{self, Size};
use savepoint_host::search::{Found, Scope, one_of_each_repository};
use savepoint_manifest::{count, printable};
use serde_json::{Value, json};

use crate::output::Output;

/// How many servers are worked on at once. A few, so that one that hangs does not hold up the rest.
const AT_ONCE: usize = 4;

/// With one server, this is the command as with `-f`.
pub fn server(scope: &Scope, run: impl Fn(&Settings) -> Result<Output> + Sync) -> Result<Output> {
    each(
        scope,
        (AT_ONCE, Size::Full),
        |found| found.usable().map(drop),
        run,
    )
}

/// For recovery: a server that is paused must wait for no other, nor for a mistake to be mended.
pub fn server_at_once(
    scope: &Scope,
    run: impl Fn(&Settings) -> Result<Output> + Sync,
) -> Result<Output> {
    let admit = |found: &Found| match found.settings.has_target() {
        true => Ok(()),
        false => found.usable().map(drop),
    };
    each(scope, (usize::MAX, Size::Small), admit, run)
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
    for settings in one_of_each_repository(&all) {
        let (text, json, error) = run(&settings).unwrap_or_else(Output::from).into_parts();
        lines.extend(lines.first().map(|_| String::new()));
        lines.extend(text.lines().map(String::from));
        items.extend(json.as_array().into_iter().flatten().cloned());
        failure = failure.or(error);
    }
    Ok(Output::new(lines, items.into()).with_error(failure))
}

fn each(
    scope: &Scope,
    (at_once, size): (usize, Size),
    admit: impl Fn(&Found) -> Result<()> + Sync,
    run: impl Fn(&Settings) -> Result<Output> + Sync,
) -> Result<Output> {
    if scope.searches.is_empty() {
        return run(&scope.settings);
    }
    let all = scope.all()?;
    if let [only] = &all[..] {
        return admit(only).and_then(|()| run(&only.settings));
    }
    let mut outputs = Vec::from_iter(all.iter().map(|_| Output::from(())));
    let queue = Mutex::new(all.iter().zip(&mut outputs));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        while let Some((found, output)) = next() {
            let _named =
                tracing::info_span!("server", name = printable(&found.name).to_string()).entered();
            let mut settings = found.settings.clone();
            // Several threads cannot ask at once.
            settings.credentials.ask = None;
            let outcome =
                admit(found).and_then(|()| pool::new(size, || {})?.install(|| run(&settings)));
            *output = outcome.unwrap_or_else(Output::from);
        }
    };
    std::thread::scope(|threads| {
        for _ in 1..at_once.min(all.len()) {
            // This thread works too, so one that cannot start costs only time.
            let _ = std::thread::Builder::new().spawn_scoped(threads, work);
        }
        work();
    });
    Ok(together(&all, outputs))
}

fn together(all: &[Found], outputs: Vec<Output>) -> Output {
    let (mut lines, mut documents, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for (found, output) in all.iter().zip(outputs) {
        let (text, result, error) = output.into_parts();
        lines.push(format!("{}:", printable(&found.name)));
        lines.extend(text.lines().map(|line| format!("  {line}")));
        let mut document = json!({"server": found.name, "target": found.source, "result": result});
        if let Some(error) = error {
            lines.push(format!("  error: {}", printable(&error.with_causes())));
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
