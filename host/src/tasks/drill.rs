//! Drills a point on this machine, and records the outcome. It never owns or asks the live server.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use savepoint_engine::disk::write_whole;
use savepoint_engine::drill::{self, Report, Stage};
use savepoint_engine::error::{Code, Result};
use savepoint_engine::points::Named;
use savepoint_engine::{Control, access, upkeep};
use savepoint_manifest::{Action, Chore, CopyRecord, Done, RuntimeRef};
use savepoint_repository::Access;

use crate::drill::{ByHook, Scratch};
use crate::runtime::InDouble;
use crate::settings::Settings;
use crate::target::HostTarget;

/// In the state folder: the last lines of the last game that a drill booted.
const LOG: &str = "drill.log";

/// Drills `point`, by default the latest backup.
pub fn drill(settings: &Settings, point: Option<&str>, control: &Control) -> Result<Report> {
    let (began, loaded) = (Timestamp::now(), Loaded::new(settings)?);
    let report = perform(&loaded, point.unwrap_or("latest"), control);
    let done = done(began, &report);
    // A failure stays in `health` until a drill passes, so it is recorded only if a schedule will retry.
    let is_scheduled = loaded.own().target.drill.schedule.is_some();
    let was_made = !matches!(&report, Err(error) if error.code != Code::Failed);
    let is_of_today = point.is_none() && settings.credentials.storage.as_of().is_none();
    if is_of_today && (done.succeeded || (is_scheduled && was_made)) {
        loaded.own().note_chore(Chore::Drill, done);
    }
    report
}

/// Drills the latest backup as the target's `drill` section says. The caller records how it ended.
pub(crate) fn on_schedule(loaded: &HostTarget, control: &Control) -> Done {
    // Loaded anew, for the mounts that its container has now.
    let loaded = Loaded::new(&Settings {
        copy: loaded.target.drill.copy.clone(),
        ..loaded.settings.clone()
    });
    let report = loaded.and_then(|loaded| perform(&loaded, "latest", control));
    // Dated by its end, so that a drill that outlasts its interval is not due again at once.
    done(Timestamp::now(), &report)
}

/// The target with the repository that is read, and with its own if that is another.
struct Loaded {
    read: HostTarget,
    original: Option<HostTarget>,
}

impl Loaded {
    fn new(settings: &Settings) -> Result<Self> {
        let mut without_copy = Settings {
            copy: None,
            password_file: None,
            ..settings.clone()
        };
        without_copy.credentials.storage.set_as_of(None);
        let original = settings
            .copy
            .as_ref()
            .map(|_| HostTarget::load(&without_copy));
        Ok(Self {
            read: HostTarget::load(settings)?,
            original: original.transpose()?,
        })
    }

    /// The one whose record `health` reads.
    fn own(&self) -> &HostTarget {
        self.original.as_ref().unwrap_or(&self.read)
    }
}

fn done(time: Timestamp, report: &Result<Report>) -> Done {
    let outcome = report.as_ref().map_err(Clone::clone);
    upkeep::done(time, outcome.and_then(Report::outcome).as_deref())
}

fn perform(both: &Loaded, point: &str, control: &Control) -> Result<Report> {
    let loaded = &both.read;
    let (target, server) = (&loaded.target, loaded.server());
    let access = loaded.access(false)?;
    let scratch = Scratch::open(target, control)?;
    let mut own_files = loaded.own_files_beside(&scratch.state_dir)?;
    // The repository may be lost with its password, and the copy must still be drilled.
    let original = (both.original.as_ref()).and_then(|own| own.access(false).ok());
    own_files.extend(access::local_folder(&access)?);
    own_files.extend(
        loaded
            .other_folders()
            .filter(|folder| answers(folder, &access, control)),
    );
    own_files.push(scratch.folder.clone());
    let stage = stage(loaded, &scratch, &own_files);
    let request = drill::Request {
        point: Named::new(point, server.as_ref()),
        rules: &target.drill,
        scratch: &scratch.folder,
        stage: stage.as_deref(),
        copy: loaded.settings.copy.as_deref(),
        original: original.as_ref(),
    };
    let report = drill::drill(&access, &request, control)?;
    if let Some(standing) = &report.standing {
        both.own().note(|record| {
            record.standing = standing.clone();
            record.copies.iter_mut().for_each(CopyRecord::ask_again);
        });
    }
    if report.boot_ms.is_some() {
        let text = report.output.join("\n") + "\n";
        if let Err(error) = write_whole(&scratch.state_dir, LOG, text.as_bytes()) {
            tracing::warn!("the game's output is not kept: {error}");
        }
    }
    Ok(report)
}

/// A folder on a dead mount need not be hidden from the game, and a look at it would never end.
fn answers(folder: &Path, like: &Access, control: &Control) -> bool {
    let access = Access {
        location: folder.to_string_lossy().into(),
        ..control.govern(like)
    };
    access.check_folder_answers().is_ok()
}

/// A hook on the host comes before the container. One that is `inside` is the container's command.
fn stage<'a>(
    loaded: &'a HostTarget,
    scratch: &'a Scratch,
    own_files: &'a [PathBuf],
) -> Option<Box<dyn Stage + 'a>> {
    let target = &loaded.target;
    let hook = target.hooks.drill.first().map(|step| &step.action);
    let stage: Box<dyn Stage> = match (hook, &target.runtime) {
        (Some(Action::Exec(command)), _) => Box::new(ByHook {
            loaded,
            command,
            own_files,
        }),
        (_, Some(RuntimeRef::Container { name, socket })) => Box::new(InDouble {
            target,
            name,
            socket,
            scratch,
            own_files,
        }),
        _ => return None,
    };
    Some(Box::new(Located { loaded, stage }))
}

/// A stage can keep the game only from volumes whose places are known.
struct Located<'a> {
    loaded: &'a HostTarget,
    stage: Box<dyn Stage + 'a>,
}

impl Stage for Located<'_> {
    fn boot(&self, volumes: &Path, control: &Control) -> Result<drill::Boot> {
        self.loaded.check_volumes()?;
        self.stage.boot(volumes, control)
    }

    fn is_a_hook(&self) -> bool {
        self.stage.is_a_hook()
    }
}
