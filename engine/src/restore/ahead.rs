//! What can be done for a server whose volumes can be reached only once it has stopped.

use savepoint_manifest::ServerState;
use savepoint_repository::Session;

use super::checks::check_point;
use super::request::{IfUnknown, Request, Safety, Wanted};
use super::{goals, safety, stop};
use crate::control::Control;
use crate::error::{Result, refuse_on_error};
use crate::subject::Subject;
use crate::{countdown, points};

/// Refuses a request whose point, volumes' names or repository will not do. It reads no file's data.
pub fn check_ahead(subject: &Subject, session: &Session, request: &Request) -> Result<()> {
    let mut problems = Vec::new();
    match &request.wanted {
        Wanted::Point(wanted) => {
            let point = points::find(session, wanted.clone(), Some(&subject.owner))?;
            problems = check_point(subject.target, &point, request);
            if point.problem.is_none() {
                goals::of_point(
                    session,
                    &point,
                    &request.map,
                    &request.only,
                    Some(subject.target),
                )?;
            }
        }
        Wanted::Nothing(names) => drop(goals::of_wipe(subject.target, names)?),
        Wanted::Clones { .. } => {}
    }
    problems.extend(safety::obstacle(session).filter(|_| request.safety == Safety::Take));
    refuse_on_error(problems).map(drop)
}

/// Warns the players and stops the server, which is then owed its start. `purpose` is such as "a backup".
pub fn stop_ahead(subject: &Subject, purpose: &str, control: &Control) -> Result<()> {
    let (server, target) = (subject.server, subject.target);
    if server.observe() == ServerState::Running && server.abilities().stop {
        countdown::warn(server, target.stop_warning, purpose, control)?;
    }
    stop::stop(server, IfUnknown::Refuse, target.max_pause).map(drop)
}
