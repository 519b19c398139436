//! One drill, from the choice of the point to its mark.
//!
//! A game fails to start for many reasons that are not the point's: it wants the network, or a file
//! that no backup holds. So unless it says that the world is ruined, the point is blamed only if
//! another point, the witness, does start in the same way.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_manifest::{Drill, DrillResult, Drilled, Kind};
use savepoint_repository::{Access, Id, Session};

use super::report::{self, Report};
use super::stage::{Boot, Ending, Stage};
use super::{files, probe};
use crate::access;
use crate::control::Control;
use crate::error::{Code, Error, Result};
use crate::points::{self, History, Named, Owner, Point};
use crate::upkeep::Worlds;

/// What to drill, and by what means.
pub struct Request<'a> {
    /// A backup or an import.
    pub point: Named<'a>,
    /// The target's.
    pub rules: &'a Drill,
    /// A private folder outside the volumes. The caller removes it.
    pub scratch: &'a Path,
    /// Without one, only the files are checked.
    pub stage: Option<&'a dyn Stage>,
    /// The name of the copy that is read, if it is one.
    pub copy: Option<&'a str>,
    /// The repository of which it is a copy. That gets the mark too.
    pub original: Option<&'a Access>,
}

/// `None` for the result if the drill's own means have failed.
type Verdict = (Option<DrillResult>, Option<String>);

struct Run<'a> {
    session: &'a Session,
    request: &'a Request<'a>,
    control: &'a Control,
    point: &'a Point,
    /// The server's points, oldest first.
    lineage: Vec<Point>,
}

/// Restores a point into scratch space, checks it, boots it, and marks it with the verdict.
/// An error is never the point's fault, and leaves no mark.
pub fn drill(access: &Access, request: &Request, control: &Control) -> Result<Report> {
    // After the loss of the host there is no cache either.
    let session = access::open_uncached(access, control)?;
    let point = request.point.resolve(&session)?;
    require_whole_server(&point, request.point.server)?;
    let by_name = Owner::named(&point.snapshot.hostname);
    let history = History::whole(&session, request.point.server.unwrap_or(&by_name))?;
    let run = Run {
        session: &session,
        request,
        control,
        point: &point,
        lineage: history.lineage().cloned().collect(),
    };
    let mut report = Report {
        id: point.id_or_snapshot(),
        ..Report::default()
    };
    let (result, reason) = run.judge(&mut report)?;
    report.reason = reason;
    let recovery_ms = report.restore_ms + report.boot_ms.unwrap_or(0);
    report.drill = result.map(|result| run.drilled(result, recovery_ms));
    control.check()?;
    if let Some(drilled) = &report.drill {
        let kept = run.mark(report.id, drilled);
        let found = report.outcome().unwrap_or_else(|error| error.to_string());
        report.standing = kept.map_err(|error| {
            error.context(format!(
                "the drill's result cannot be recorded (it was: {found})"
            ))
        })?;
    }
    Ok(report)
}

fn require_whole_server(point: &Point, server: Option<&Owner>) -> Result<()> {
    let (label, name) = (point.label(), &point.snapshot.hostname);
    let message = match point.pinned() {
        None => format!("snapshot {label} is {}", point.state.name()),
        Some(manifest) if manifest.kind == Kind::Safety => {
            format!("{label} is a safety point, which may hold only a part of the server")
        }
        Some(_) if server.is_some_and(|server| server.name != *name) => {
            format!("point {label} is of the server {name:?}")
        }
        Some(_) => return Ok(()),
    };
    let remedy = "drill one of this server's backups; `savepoint list` shows them";
    Err(Error::refusal("no-drill", message, remedy))
}

impl Run<'_> {
    fn judge(&self, report: &mut Report) -> Result<Verdict> {
        let (volumes, began) = (self.request.scratch.join("volumes"), Instant::now());
        if let Err(error) = files::restore(self.session, self.point, &volumes, self.control) {
            let damage = files::explain(error, self.session, self.point, self.control)?;
            return Ok((Some(DrillResult::Damaged), Some(damage)));
        }
        report.restore_ms = milliseconds(began.elapsed());
        self.control.step("drill.restored")?;
        let (worlds, flaw) = self.check(self.point, &volumes)?;
        report.worlds = Some(worlds);
        if flaw.is_some() {
            return Ok((Some(DrillResult::Broken), flaw));
        }
        let stage = match self.stage() {
            Ok(stage) => stage,
            Err(why) => return Ok((Some(DrillResult::Checked), Some(why.into()))),
        };
        let boot = self.boot(stage, &volumes);
        let verdict = boot.and_then(|boot| {
            (report.boot_ms, report.output) = (Some(milliseconds(boot.took)), boot.output);
            Ok(match boot.ending {
                Ending::Alive => (Some(DrillResult::Booted), None),
                Ending::Approved => (Some(DrillResult::Tested), None),
                Ending::Ruined(how) => unplayable(format!("the game {how}")),
                Ending::NotTried(how) => (None, Some(format!("the game {how}"))),
                Ending::Failed(how) => self.ask_a_witness(stage, &volumes, &how)?,
            })
        });
        match verdict {
            Err(error) if error.code != Code::Interrupted => Ok((None, Some(error.with_causes()))),
            verdict => verdict,
        }
    }

    fn check(&self, point: &Point, volumes: &Path) -> Result<(Worlds, Option<String>)> {
        let vouched_for = |point: &&Point| point.is_accepted() || point.proof().is_some();
        // A file that was broken already in an accepted or proven point does not count. Without
        // such a point, and if the game can be booted, neither does one that is broken in the
        // oldest good point: the boot decides.
        let oldest = self.good_points().next().filter(|_| self.stage().is_ok());
        let baseline = self.good_points().rfind(vouched_for).or(oldest);
        files::check(self.session, point, baseline, volumes, self.control)
    }

    /// The stage, or why the game is not booted.
    fn stage(&self) -> Result<&dyn Stage, &'static str> {
        let rules = self.request.rules;
        match self.request.stage {
            _ if rules.files_only => Err("drill.boot is false"),
            None => Err("there is no way to boot the game; add hooks.drill to its target"),
            Some(stage) if rules.ready.is_none() && !stage.is_a_hook() => {
                Err("the game's sign of life is not known; set drill.ready")
            }
            Some(stage) => Ok(stage),
        }
    }

    fn boot(&self, stage: &dyn Stage, volumes: &Path) -> Result<Boot> {
        if let Some(probe) = &self.request.rules.probe {
            probe::plant(probe, volumes)?;
        }
        tracing::info!("booting the game");
        stage.boot(volumes, self.control)
    }

    fn ask_a_witness(&self, stage: &dyn Stage, volumes: &Path, how: &str) -> Result<Verdict> {
        let Some(witness) = self.witness() else {
            let why = format!("the game {how}");
            return Ok(match stage.is_a_hook() && !has_run(self.point) {
                true => unplayable(why),
                false => (
                    None,
                    Some(format!("{why}, and there is no other point to try")),
                ),
            });
        };
        let label = witness.label();
        tracing::info!("the game {how}; trying point {label}, to see whose fault that is");
        self.session.mark_reading(&witness.snapshot_id)?;
        let began = Instant::now();
        files::restore(self.session, witness, volumes, self.control)?;
        let restored_in = began.elapsed();
        let (_, flaw) = self.check(witness, volumes)?;
        let boot = self.boot(stage, volumes)?;
        let result = match boot.ending {
            Ending::Alive => DrillResult::Booted,
            Ending::Approved => DrillResult::Tested,
            _ => {
                let remedy = "check that it can boot without a network, or set drill.boot to false";
                let why =
                    format!("the game {how}, and does not start on point {label} either; {remedy}");
                return Ok((None, Some(why)));
            }
        };
        // The witness may be the only point that can be played. Marking it as proven keeps
        // retention from it.
        let drilled = self.drilled(result, milliseconds(restored_in + boot.took));
        let mark = || self.mark(witness.id_or_snapshot(), &drilled);
        if let Some(why) = flaw.or_else(|| Some(mark().err()?.to_string())) {
            tracing::warn!("point {label} is not marked as proven: {why}");
        }
        Ok(unplayable(format!(
            "the game {how}, although it starts on point {label}"
        )))
    }

    fn drilled(&self, result: DrillResult, recovery_ms: u64) -> Drilled {
        Drilled {
            time: Timestamp::now(),
            result,
            recovery_ms,
            repository: format!("{:.8}", self.session.repository().id()),
            copy: self.request.copy.map(String::from),
            is_outdated: false,
        }
    }

    /// Best is a point that has booted before. Next is the nearest good one, if possible an earlier one.
    fn witness(&self) -> Option<&Point> {
        let others = || (self.good_points()).filter(|other| other.id() != self.point.id());
        let is_earlier = |other: &&Point| other.snapshot.time < self.point.snapshot.time;
        let proven = others().rfind(|other| has_run(other));
        proven.or(others().rfind(is_earlier)).or(others().next())
    }

    fn good_points(&self) -> impl DoubleEndedIterator<Item = &Point> {
        let backups = (self.lineage.iter()).filter(|point| point.is_pinned(Kind::Backup));
        backups.filter(|point| point.suspect.is_empty())
    }

    /// Records the verdict, also in the original if a copy was drilled. The copy may take no writes
    /// and the original may be lost, so one of the two is enough.
    fn mark(&self, id: Id, drilled: &Drilled) -> Result<Option<points::Standing>> {
        if self.session.repository().as_of().is_some() {
            tracing::warn!("the drill's result is not recorded, since the past cannot be changed");
            return Ok(None);
        }
        let keep =
            |session: Session| report::keep(&session, id, drilled, self.request.point.server);
        // Anew, since the point may have been marked while the game ran.
        let here = (self.session.repository().session().map_err(Error::from)).and_then(keep);
        let Some(original) = self.request.original else {
            return here.map(|standing| standing.filter(|_| self.request.copy.is_none()));
        };
        let there = access::open(original, false, self.control).and_then(keep);
        let (error, place) = match (&here, &there) {
            (Err(error), Ok(_)) => (error, "the copy"),
            (Ok(_), Err(error)) => (error, "the target's own repository"),
            _ => return there,
        };
        tracing::warn!(
            "the drill's result is not recorded in {place}: {}",
            error.with_causes()
        );
        Ok(there.ok().flatten())
    }
}

fn has_run(point: &Point) -> bool {
    point.proof().is_some_and(|proof| proof.result.has_run())
}

fn unplayable(why: String) -> Verdict {
    (Some(DrillResult::Unplayable), Some(why))
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}
