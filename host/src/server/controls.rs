//! A server's hooks, run on this host.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use savepoint_manifest::{Action, Agent, Hooks, Rcon, ServerState, Step, Target};
use serde::{Deserialize, Serialize};

use super::status::{Phase, Status};
use super::{exec, systemd};
use savepoint_engine::server::Debt;
use savepoint_hooks::{Exited, Failure, Runner, Site};

/// All that it takes to run the hooks, with absolute paths.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    pub hooks: Hooks,
    rcon: Option<Rcon>,
    agent: Option<Agent>,
    pub work_dir: PathBuf,
}

pub struct Controls {
    pub hooks: Hooks,
    pub runner: Runner<WorkDir>,
}

pub struct WorkDir(PathBuf);

impl Site for WorkDir {
    fn exec(&self, command: &[String], deadline: Instant) -> Result<Exited, Failure> {
        exec::run(command, &self.0, deadline)
    }
}

impl Setup {
    pub fn new(target: &Target, work_dir: &Path) -> Self {
        Self {
            hooks: target.hooks.clone(),
            rcon: target.rcon.clone(),
            agent: target.agent.clone(),
            work_dir: work_dir.to_owned(),
        }
    }

    pub fn controls(&self) -> Controls {
        let runner = Runner::new(
            WorkDir(self.work_dir.clone()),
            self.rcon.clone(),
            self.agent.clone(),
        );
        Controls {
            hooks: self.hooks.clone(),
            runner,
        }
    }

    pub fn can_pay(&self, debt: Debt) -> bool {
        match debt {
            Debt::Unquiesce => !self.hooks.unquiesce.is_empty(),
            Debt::Start => !self.hooks.start.is_empty() && !self.hooks.status.is_empty(),
        }
    }

    /// What paying takes, unless that may hold a secret: people put tokens in URLs and headers.
    pub fn to_store(&self, debt: Debt) -> Option<Self> {
        let mut hooks = Hooks {
            status: self.hooks.status.clone(),
            ..Hooks::default()
        };
        match debt {
            Debt::Unquiesce => hooks.unquiesce.clone_from(&self.hooks.unquiesce),
            Debt::Start => hooks.start.clone_from(&self.hooks.start),
        }
        let is_http = |step: &Step| matches!(step.action, Action::Http(_));
        let has_secret = [&hooks.status, &hooks.unquiesce, &hooks.start]
            .into_iter()
            .flatten()
            .any(is_http)
            || self
                .agent
                .as_ref()
                .is_some_and(|agent| agent.url.contains(['@', '?']));
        (!has_secret).then(|| Self {
            hooks,
            ..self.clone()
        })
    }
}

impl Controls {
    pub fn observe(&mut self) -> Status {
        let status = self.status();
        self.confirm(status)
    }

    /// The status hook's word, unless the RCON port contradicts it.
    pub fn confirm(&self, status: Status) -> Status {
        if status.state() == ServerState::Running || !self.runner.rcon_answers() {
            return status;
        }
        Status {
            phase: Phase::Running,
            identity: String::new(),
        }
    }

    /// What the last step of the status hook prints.
    pub fn status(&mut self) -> Status {
        self.ask_status()
            .unwrap_or_else(|error| Status::unknown(error.to_string()))
    }

    fn ask_status(&mut self) -> savepoint_engine::error::Result<Status> {
        let Some((last, earlier)) = self.hooks.status.split_last() else {
            return Ok(Status::unknown("there is no status hook"));
        };
        for (index, step) in earlier.iter().enumerate() {
            let answer = self.runner.run(step, Duration::MAX);
            answer.map_err(|failure| failure.at("status", index, step))?;
        }
        let answer = self.runner.ask(last);
        let (text, code) = answer.map_err(|failure| failure.at("status", earlier.len(), last))?;
        let shown = systemd::reworded(last, systemd::SHOW);
        let shown = shown.and_then(|step| self.runner.ask(&step).ok());
        let properties = shown.as_ref().map_or(&text, |(shown, _)| shown);
        Ok(systemd::read(properties).unwrap_or_else(|| Status::read(&text, code)))
    }

    /// After a few quick crashes, systemd refuses to start a unit until it is told to forget them.
    pub fn forget_crashes(&mut self) {
        let status = self.hooks.status.last();
        if let Some(step) = status.and_then(|step| systemd::reworded(step, systemd::RESET_FAILED)) {
            let _ = self.runner.run(&step, Duration::MAX);
        }
    }
}
