//! What `setup` says: to a person step by step, and to a program as one document at the end.

use std::io::Write;
use std::path::{Path, PathBuf};

use savepoint_engine::error::{Code, Error, Result};
use savepoint_host::setup::{Entry, Novelty, Roster, Storage, Written};
use savepoint_manifest::{Problem, count, printable};
use savepoint_overview::doctor::{Check, Grade};
use serde_json::{Value, json};

use super::words::{Service, found, targets_flag};
use crate::output::{Output, describe, error_json};

pub struct Report<'a> {
    roster: &'a Roster,
    as_json: bool,
    document: Value,
    /// Each server that failed, or the service.
    failures: Vec<(String, Error)>,
    /// Every run ends by naming it, since the one that made it may have been killed.
    password_file: Option<PathBuf>,
}

impl<'a> Report<'a> {
    pub fn begin(roster: &'a Roster, as_json: bool) -> Self {
        let server = |entry: &Entry| {
            json!({
                "name": entry.name,
                "new": entry.novelty == Novelty::New,
                "game": entry.server.game(),
                "runBy": entry.server.run_by(),
                "folder": entry.server.folder().to_string_lossy(),
                "target": roster.settings_of(entry).source(),
                "warnings": entry.server.notes,
            })
        };
        let report = Self {
            roster,
            as_json,
            document: json!({
                "dir": roster.folder.to_string_lossy(),
                "servers": Vec::from_iter(roster.entries.iter().map(server)),
                "warnings": roster.notes,
            }),
            failures: Vec::new(),
            password_file: roster.password_file(),
        };
        report.say(found(roster));
        report.say(roster.notes.iter().map(describe));
        report
    }

    pub fn storage(&mut self, storage: &Storage) {
        let (place, file) = (printable(&storage.shown), shown(&storage.password_file));
        let mut lines = vec![String::new()];
        lines.push(match storage.is_new {
            true => format!("Created the repository at {place}."),
            false => format!("Using the repository at {place}."),
        });
        lines.push(format!("Its password is in {file}."));
        let credentials = storage.environment_file.iter();
        lines.extend(credentials.map(|file| format!("Its variables are in {}.", shown(file))));
        lines.extend(storage.notes.iter().map(describe));
        self.say(lines);
        self.password_file = Some(storage.password_file.clone());
        self.document["repository"] = json!({
            "location": storage.shown,
            "new": storage.is_new,
            "passwordFile": storage.password_file.to_string_lossy(),
            "environmentFile": storage.environment_file.as_ref().map(|file| file.to_string_lossy()),
        });
        append(&mut self.document["warnings"], &storage.notes);
    }

    pub fn targets(&mut self, written: Vec<Result<Written>>) {
        for (entry, outcome) in self.roster.new_entries().zip(written) {
            let Written { notes, suspension } = match outcome {
                Ok(written) => written,
                Err(error) => {
                    self.failure(entry, error);
                    continue;
                }
            };
            let file = printable(&self.roster.settings_of(entry).source());
            self.say([String::new(), format!("Wrote {file}.")]);
            self.notes(entry, &notes);
            if let Some(why) = suspension {
                self.failure(entry, why);
            }
        }
    }

    pub fn notes(&mut self, entry: &Entry, notes: &[Problem]) {
        self.say(notes.iter().map(describe));
        append(&mut self.of(entry)["warnings"], notes);
    }

    pub fn checks(&mut self, entry: &Entry, checks: &[Check]) {
        let passed = checks
            .iter()
            .filter(|check| check.grade == Grade::Ok)
            .count();
        let (name, passed) = (printable(&entry.name), count(passed as u64, "check"));
        self.say([
            String::new(),
            format!("{name}: {passed} of `savepoint doctor` passed."),
        ]);
        self.say(checks.iter().filter_map(|check| match check.grade {
            // It holds for every folder, and is no fault of the setup.
            Grade::Warning if check.name == savepoint_overview::doctor::PROTECTION => None,
            Grade::Warning => Some(describe(&Problem::warning("", &check.detail, ""))),
            Grade::Failed => Some(describe(&Problem::error("", &check.detail, ""))),
            Grade::Ok | Grade::NotChecked => None,
        }));
        self.of(entry)["checks"] = json!(checks);
    }

    /// `backup` is what that command would print.
    pub fn point(&mut self, entry: &Entry, backup: Output) {
        let (text, point, error) = backup.into_parts();
        self.say(text.lines().map(String::from));
        self.of(entry)["point"] = point;
        error
            .into_iter()
            .for_each(|error| self.failure(entry, error));
    }

    pub fn failure(&mut self, entry: &Entry, error: Error) {
        self.say([printable(&format!(
            "{} failed: {}",
            entry.name,
            error.with_causes()
        ))]);
        self.of(entry)["error"] = error_json(&error);
        self.failures.push((entry.name.clone(), error));
    }

    pub fn has_failed(&self, entry: &Entry) -> bool {
        self.failures.iter().any(|(name, _)| *name == entry.name)
    }

    pub fn service(&mut self, service: Service) {
        let (state, words) = service.describe(&targets_flag(&self.roster.folder));
        self.say([String::new(), printable(&words)]);
        self.document["service"] = json!({"state": state, "message": words});
        if let Service::Failed(error) = service {
            self.failures.push(("savepoint.service".into(), error));
        }
    }

    /// `obstacle` is why commands will not find the folder by themselves.
    pub fn next_steps(&mut self, obstacle: Option<String>) {
        let server = match self.roster.has_several_targets() {
            true => " --server NAME",
            false => "",
        };
        self.say([format!("See the points with `savepoint list`, and go back with `savepoint restore good{server}`.")]);
        let mut entries = self.roster.entries.iter();
        if entries.any(|entry| entry.server.is_only_a_folder()) {
            self.say([
                "Stop a server in a plain folder yourself before that, and add --assume-stopped."
                    .into(),
            ]);
        }
        if let Some(why) = obstacle {
            let message = format!("commands will not find these targets by themselves: {why}");
            let note = [Problem::warning(
                "not-the-default",
                message,
                format!("pass {} to each", targets_flag(&self.roster.folder)),
            )];
            self.say(note.iter().map(describe));
            append(&mut self.document["warnings"], &note);
        }
    }

    /// `error` is what ended the run early.
    pub fn end(mut self, error: Option<Error>) -> Output {
        let warning = self.password_file.as_deref().map(|file| {
            format!(
                "Keep a copy of the password in {} elsewhere, such as in a password manager: without it, nothing can be restored.",
                shown(file)
            )
        });
        let note = warning
            .iter()
            .map(|words| Problem::warning("copy-the-password", words, ""));
        append(&mut self.document["warnings"], &Vec::from_iter(note));
        let lines = warning.into_iter().flat_map(|words| [String::new(), words]);
        Output::new(lines, self.document).with_error(error.or(summary(self.failures)))
    }

    fn say(&self, lines: impl IntoIterator<Item = String>) {
        for line in lines.into_iter().filter(|_| !self.as_json) {
            // A reader that has gone is no reason to leave the servers half set up.
            let _ = writeln!(std::io::stdout(), "{line}");
        }
    }

    fn of(&mut self, entry: &Entry) -> &mut Value {
        let mut entries = self.roster.entries.iter();
        let index = entries.position(|other| other.name == entry.name);
        &mut self.document["servers"][index.unwrap_or_default()]
    }
}

pub(super) fn summary(failures: Vec<(String, Error)>) -> Option<Error> {
    let (first, others) = failures.split_first()?;
    let is_same = others.iter().all(|(_, error)| error.code == first.1.code);
    let code = if is_same { first.1.code } else { Code::Failed };
    let problem = |(name, error): &(String, Error)| {
        Problem::error("not-set-up", format!("{name}: {}", error.with_causes()), "")
    };
    let error = Error::new(
        code,
        "setup is not complete; see to this, and run it again for what is still missing",
    );
    Some(error.with_problems(failures.iter().map(problem).collect()))
}

fn append(list: &mut Value, notes: &[Problem]) {
    if let Some(list) = list.as_array_mut() {
        list.extend(notes.iter().map(|note| json!(note)));
    }
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}
