//! The order of the steps of `setup --from`: show, ask, restore, and only then the service.

use std::io::Write;

use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_host::Settings;
use savepoint_host::setup::recovery::{Course, Lost, Plan, Recovery, Request};
use savepoint_manifest::{Gate, Problem, printable};
use serde_json::{Value, json};

use super::steps::{Args, install, make_the_default, offer_service};
use super::words::{Service, targets_flag};
use super::{from_words, questions, report};
use crate::output::{Output, error_json};

/// What the user has said of one server.
#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Leave,
    Recover { has_consent: bool },
}

struct Run<'a> {
    recovery: Recovery,
    args: &'a Args,
    as_json: bool,
    control: &'a Control,
    document: Value,
    failures: Vec<(String, Error)>,
}

pub fn run(
    location: &str,
    settings: &Settings,
    args: &Args,
    as_json: bool,
    control: &Control,
) -> Result<Output> {
    if settings.repository.is_some() {
        let message = "--from names the repository, so leave out --repository";
        return Err(Error::usage(message));
    }
    let named = args
        .servers
        .iter()
        .map(|name| name.to_string_lossy().into());
    let request = Request {
        repository: location.into(),
        named: named.chain(settings.server.clone()).collect(),
        folder: args.dir.clone().or(settings.folder.clone()),
        into: args.into.clone(),
    };
    let (recovery, servers) = Recovery::survey(&request, settings, control)?;
    let mut run = Run {
        document: json!({
            "dir": recovery.folder.to_string_lossy(),
            "repository": {"location": recovery.shown_location()},
            "servers": Vec::from_iter(servers.iter().map(from_words::to_json)),
        }),
        recovery,
        args,
        as_json,
        control,
        failures: Vec::new(),
    };
    let error = run.all(&servers).err();
    Ok(Output::new([], run.document).with_error(error.or(report::summary(run.failures))))
}

impl Run<'_> {
    fn all(&mut self, servers: &[Lost]) -> Result<()> {
        self.show(from_words::overview(servers));
        // Every question about a server comes before the first restore, which may take long.
        let mut agreed = Vec::new();
        for (index, lost) in servers.iter().enumerate() {
            self.show(from_words::details(lost));
            match workable(lost) {
                Err(error) => self.fail(index, lost, error),
                Ok(plan) => agreed.push((index, lost, plan, self.ask(&lost.name, plan)?)),
            }
        }
        let mut has_targets = false;
        for (index, lost, plan, answer) in agreed {
            has_targets |= matches!(plan.course, Course::Known(_));
            let Answer::Recover { has_consent } = answer else {
                continue;
            };
            self.control.check()?;
            match self.recovery.carry_out(plan, has_consent, self.control) {
                Ok(done) => {
                    has_targets |= matches!(plan.course, Course::Restore(_));
                    self.show(from_words::recovered(plan, &done));
                    from_words::add_to_json(&mut self.document["servers"][index], plan, &done);
                }
                Err(error) => self.fail(index, lost, error),
            }
        }
        match has_targets && !self.args.dry_run {
            true => self.schedule(),
            false => Ok(()),
        }
    }

    fn ask(&self, name: &str, plan: &Plan) -> Result<Answer> {
        let question = match plan.course {
            _ if self.args.dry_run => return Ok(Answer::Leave),
            Course::Known(_) => return Ok(Answer::Leave),
            Course::Restore(_) => format!("Restore {name} into these folders?"),
            Course::Resources => format!("Write the resources of {name}?"),
        };
        if !(self.args.yes || questions::agree(&question, self.control)?) {
            return Ok(Answer::Leave);
        }
        let is_waiting = (plan.guarded.iter()).any(|one| one.state == Gate::NeedsConsent);
        let question = "Enable what is shown as waiting for consent? It will run with your rights.";
        let has_consent = self.args.enable_hooks
            || (is_waiting && !self.args.yes && questions::agree(question, self.control)?);
        Ok(Answer::Recover { has_consent })
    }

    fn schedule(&mut self) -> Result<()> {
        let folder = &self.recovery.folder;
        let flag = targets_flag(folder);
        let obstacle = make_the_default(folder);
        let service = offer_service(folder, self.args, self.control)?;
        let service = service.map_or_else(|without| without, |it| install(&it, self.control));
        let (state, words) = service.describe(&flag);
        let mut lines = vec![String::new(), printable(&words)];
        lines.push(
            "Rebuild what is listed above, start each server, and run `savepoint doctor`.".into(),
        );
        lines.extend(
            obstacle.map(|why| printable(&format!("Pass {flag} to each command, since {why}."))),
        );
        self.show(lines);
        self.document["service"] = json!({"state": state, "message": words});
        if let Service::Failed(error) = service {
            self.failures.push(("savepoint.service".into(), error));
        }
        Ok(())
    }

    fn fail(&mut self, index: usize, lost: &Lost, error: Error) {
        self.document["servers"][index]["error"] = error_json(&error);
        self.failures.push((lost.name.clone(), error));
    }

    /// Whoever is asked must see what about, also if the output goes elsewhere.
    fn show(&self, lines: Vec<String>) {
        let text = lines.join("\n");
        // A reader that has gone is no reason to leave the servers half recovered.
        if !(self.args.yes || self.args.dry_run) {
            let _ = writeln!(std::io::stderr(), "{text}");
        } else if !self.as_json {
            let _ = writeln!(std::io::stdout(), "{text}");
        }
    }
}

fn workable(lost: &Lost) -> Result<&Plan> {
    let plan = lost.plan.as_ref().map_err(Error::clone)?;
    match plan.problems.iter().any(Problem::is_error) {
        true => Err(Error::refused(plan.problems.clone())),
        false => Ok(plan),
    }
}
