//! Which of the sections `rcon` and `console` a target has. A step that needs one gets it or fails
//! the target, unless it is a profile's step that a backup can do without.

use super::console::{ConsoleSpec, no_way_in};
use super::endpoints::RconSpec;
use super::hooks::HooksSpec;
use crate::{Action, Console, Hooks, Problem, Profile, Rcon, Step, TargetSpec};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    No,
    /// Only by optional steps of the profile.
    IfPossible,
    Yes,
}

impl TargetSpec {
    pub(super) fn resolve_rcon(
        &self,
        profile: &Profile,
        hooks: &Hooks,
    ) -> Result<Option<Rcon>, Problem> {
        let resolve = |spec: &RconSpec| spec.resolve(profile.rcon.as_ref());
        match (&self.rcon, need(&self.hooks, hooks, is_rcon)) {
            (Some(spec), _) => resolve(spec).map(Some),
            (None, Need::Yes) => resolve(&RconSpec::default()).map(Some),
            (None, Need::IfPossible) => Ok(resolve(&RconSpec::default()).ok()),
            (None, Need::No) => Ok(None),
        }
    }

    pub(super) fn resolve_console(
        &self,
        profile: &Profile,
        hooks: &Hooks,
    ) -> Result<Option<Console>, Problem> {
        let resolve = |spec: &ConsoleSpec| spec.resolve(profile.console.as_ref());
        let typing = need(&self.hooks, hooks, is_console);
        let reading = need(&self.hooks, hooks, |step| step.log.is_some());
        let console = match (&self.console, typing.max(reading)) {
            (Some(spec), _) => Some(resolve(spec)?),
            (None, Need::Yes) => Some(resolve(&ConsoleSpec::default())?),
            (None, Need::IfPossible) => resolve(&ConsoleSpec::default()).ok(),
            (None, Need::No) => None,
        };
        if typing == Need::Yes && !has_way(&console) {
            return Err(no_way_in());
        }
        Ok(console.filter(|console| *console != Console::default()))
    }
}

impl Hooks {
    /// Drops the steps for counting and announcing that have nothing to talk to.
    pub(super) fn fit_to(&mut self, rcon: &Option<Rcon>, console: &Option<Console>) {
        for steps in [&mut self.players, &mut self.announce] {
            steps.retain(|step| rcon.is_some() || !is_rcon(step));
            steps.retain(|step| has_way(console) || !is_console(step));
        }
    }
}

/// How much the steps that `uses` picks need their section. `own` tells
/// which of the resolved `hooks` are the target's, and which the profile's.
fn need(own: &HooksSpec, hooks: &Hooks, uses: fn(&Step) -> bool) -> Need {
    let lists = [
        (&own.quiesce, &hooks.quiesce),
        (&own.unquiesce, &hooks.unquiesce),
        (&own.flush, &hooks.flush),
        (&own.stop, &hooks.stop),
        (&own.start, &hooks.start),
        (&own.status, &hooks.status),
        (&own.before, &hooks.before),
        (&own.after, &hooks.after),
    ];
    let extras = [
        (&own.players, &hooks.players),
        (&own.announce, &hooks.announce),
    ];
    let extras = extras.into_iter().filter(|(own, _)| own.is_some());
    let needs = lists.into_iter().chain(extras).flat_map(|(own, steps)| {
        let users = steps.iter().filter(move |step| uses(step));
        users.map(|step| match step.optional && own.is_none() {
            true => Need::IfPossible,
            false => Need::Yes,
        })
    });
    needs.max().unwrap_or(Need::No)
}

fn has_way(console: &Option<Console>) -> bool {
    (console.as_ref()).is_some_and(|console| console.way.is_some())
}

fn is_rcon(step: &Step) -> bool {
    matches!(step.action, Action::Rcon(_))
}

fn is_console(step: &Step) -> bool {
    matches!(step.action, Action::Console(_))
}
