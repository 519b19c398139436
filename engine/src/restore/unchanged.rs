//! Whether a restore would change nothing, and so need not stop the server.
//!
//! Files that equal the point do not show that: a running server may hold just the damage that is to
//! be undone in memory, and write it later. So it is asked to save first, as for a backup.

use savepoint_manifest::{Policy, Preparation, Problem, ServerState, Target};

use super::prepare::Prepared;
use super::splice::When;
use crate::capture::{Cut, HashOnly, Means, Pass, Pause, Terms};
use crate::error::{Code, Result, refuse_on_error};

/// Volatile files count like any other, since a whole world may be listed there.
pub fn is_unchanged(prepared: &mut Prepared) -> Result<bool> {
    if prepared.volumes.has_edits() {
        return Ok(false);
    }
    if prepared.server_state != ServerState::Running {
        return Ok(true);
    }
    let look = look_after_save(prepared)?;
    prepared.volumes.catch_up(prepared.run, When::Running)?;
    // Whoever names a player or an area has seen damage there, which may be in memory alone.
    let may_be_unsaved = look == Look::Unsaved && prepared.part.is_some();
    if look == Look::InDoubt || may_be_unsaved || prepared.volumes.has_edits() {
        refuse_on_error(prepared.check_edits()?)?;
        return Ok(false);
    }
    prepared.warnings.extend((look == Look::Unsaved).then(|| {
        Problem::warning(
            "server-not-saved",
            "the server could not be asked to save, so the running game is not rolled back: it keeps what it holds only in memory",
            "to undo that too, stop the server and run this again",
        )
    }));
    Ok(true)
}

/// How the files were read for the second time.
#[derive(PartialEq)]
enum Look {
    /// After the server had saved.
    Saved,
    /// It has no hook for that.
    Unsaved,
    /// Files kept changing, or the hook failed.
    InDoubt,
}

fn look_after_save(prepared: &mut Prepared) -> Result<Look> {
    let (run, pass) = (prepared.run, prepared.pass());
    // This policy takes the best hook that there is, and never stops the server.
    let target = Target {
        consistency: Policy::BestEffort,
        ..run.subject.target.clone()
    };
    let (live, mut is_quiet) = (&mut prepared.volumes.live, false);
    let (sink, began) = (&HashOnly(run.splitter), Some(prepared.scan_started_at));
    let outcome = Pause::decide(&target, run.subject.server, Means::None, run.control).and_then(
        |mut pause| {
            pause.attempt(|control, Terms { waits, .. }| {
                let pass = Pass {
                    control,
                    sync_only_before: began,
                    ..pass
                };
                let spool = None;
                let changing = Cut {
                    sink,
                    spool,
                    pass,
                    waits,
                }
                .take(live)?;
                is_quiet = changing.is_empty();
                Ok(changing)
            })
        },
    );
    let outcome = match outcome {
        // A server that does not answer its hooks may well be why it is being restored.
        Err(error) if error.code == Code::Failed => {
            tracing::warn!("the server did not save, so it is stopped after all: {error}");
            return Ok(Look::InDoubt);
        }
        other => other?,
    };
    outcome.resume_failure.map_or(Ok(()), Err)?;
    Ok(match outcome.consistency.preparation {
        _ if !is_quiet => Look::InDoubt,
        Preparation::Unsupported | Preparation::NotRequested => Look::Unsaved,
        Preparation::Quiesced if outcome.saved_at.is_none() => Look::Unsaved,
        _ => Look::Saved,
    })
}
