//! Calls Savepoint's use cases in the test's own process, and reports as the command line would.
//!
//! It serves where the command line is not what is tested. It cannot be killed, change its user or
//! find restic, and hooks get the test's own environment: for those, run the binary.

use std::io;
use std::sync::{Arc, Mutex};

use savepoint_engine::error::Result;
use savepoint_engine::points::{Point, Selector};
use savepoint_engine::restore::{Approval, Extraction, IfUnknown, Request, Wanted};
use savepoint_engine::{Control, Rig};
use savepoint_host::tasks::{backup, recover, restore};
use savepoint_host::{Credentials, HostTarget, Settings, pool};
use serde_json::Value;

use crate::command::Outcome;
use crate::full_disk::FullDisk;
use crate::machine::binary;
use crate::sandbox::{PASSWORD, Sandbox};

/// One call, on a sandbox's `target.yaml`.
#[must_use]
pub struct InProcess<'a> {
    sandbox: &'a Sandbox,
    rig: Rig,
    disk: Option<Arc<Mutex<FullDisk>>>,
}

impl Sandbox {
    pub fn in_process(&self) -> InProcess<'_> {
        InProcess {
            sandbox: self,
            rig: rig(),
            disk: None,
        }
    }

    /// What [`Sandbox::savepoint`] passes in flags and variables.
    pub fn settings(&self) -> Settings {
        Settings {
            file: Some(self.path("target.yaml")),
            state_dir: Some(self.path("state")),
            credentials: Credentials {
                password: Some(PASSWORD.into()),
                cheap_key: true,
                ..Credentials::default()
            },
            ..Settings::default()
        }
    }
}

/// Lets this process start a watchdog, which is a command of the binary.
pub fn rig() -> Rig {
    Rig {
        program: Some(binary("savepoint")),
        ..Rig::default()
    }
}

/// The request of `restore POINT --assume-stopped`.
pub fn restoring(point: &str) -> Request {
    Request {
        if_unknown: IfUnknown::AssumeStopped,
        ..Request::new(Wanted::Point(point.into()))
    }
}

impl InProcess<'_> {
    /// Calls `hook` with the name of each step, before that step. If the hook fails, so does the step.
    pub fn at_step(
        mut self,
        hook: impl Fn(&str) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.rig.at_step = Some(Box::new(hook));
        self
    }

    /// Takes the place of any hook of [`Self::at_step`].
    pub fn with(mut self, disk: FullDisk) -> Self {
        let disk = Arc::new(Mutex::new(disk));
        self.disk = Some(Arc::clone(&disk));
        self.at_step(move |step| disk.lock().unwrap().reach(step))
    }

    /// Its JSON is the point.
    pub fn backup(self) -> Outcome {
        self.backup_with(&backup::Request::default())
    }

    pub fn backup_with(self, request: &backup::Request) -> Outcome {
        self.call("backup", |settings, control| {
            let taken = backup::backup(settings, request, control)?;
            taken.resume_failure.map_or(Ok(taken.point.to_json()), Err)
        })
    }

    pub fn restore(self, request: &Request) -> Outcome {
        self.call("restore", |settings, control| {
            restore::restore(settings, request, Approval::Given, control).map(|_| Value::Null)
        })
    }

    /// `restore POINT --to FOLDER`
    pub fn extract(self, point: &str, folder: &str) -> Outcome {
        let request = Extraction {
            point: Selector::from(point),
            to: self.sandbox.path(folder),
            accept: Vec::new(),
            map: Vec::new(),
            only: Vec::new(),
            dry_run: false,
        };
        self.call("restore --to", |settings, control| {
            restore::extract(settings, &request, control).map(|_| Value::Null)
        })
    }

    pub fn recover(self) -> Outcome {
        self.call("recover", |settings, control| {
            recover::recover(&HostTarget::load(settings)?, control).map(|_| Value::Null)
        })
    }

    /// `recover --check`
    pub fn check(self) -> Outcome {
        self.call("recover --check", |settings, control| {
            recover::check_before_start(settings, false, control).map(|()| Value::Null)
        })
    }

    /// Oldest first.
    #[track_caller]
    pub fn points(self) -> Vec<Value> {
        let list = self.call("list", |settings, control| {
            let loaded = HostTarget::load(settings)?;
            let listing = savepoint_host::tasks::browse::list(&loaded, control)?;
            Ok(listing.points.iter().map(Point::to_json).collect())
        });
        list.exits(0).json().as_array().unwrap().clone()
    }

    fn call(
        self,
        name: &str,
        task: impl FnOnce(&Settings, &Control) -> Result<Value> + Send,
    ) -> Outcome {
        let settings = self.sandbox.settings();
        let control = Control::default().with_rig(self.rig);
        // Only threads that this one starts see its mounts.
        let threads = pool::new(pool::Size::Full, || {}).unwrap();
        let result = threads.install(|| task(&settings, &control));

        let fault = self.disk.and_then(|disk| disk.lock().unwrap().notice());
        let (mut said, line) = (Vec::from_iter(fault), format!("in process: {name}"));
        let (code, document) = match result {
            Ok(document) => (0, document),
            Err(error) => {
                said.push(error.to_string());
                let problems = error.problems.iter();
                said.extend(problems.map(|each| format!("{}: {}", each.message, each.remedy)));
                (error.code.contract().0, Value::Null)
            }
        };
        Outcome::new(line, code, document.to_string(), said.join("\n"))
    }
}
