//! How a target's policy is met, or why it cannot be.

use crate::{Abilities, Approach, Hold, Policy, Preparation, Problem, ServerState, Target};

impl Target {
    /// The holds that this target allows, the gentlest first.
    pub fn holds(&self, can_freeze: bool) -> Vec<Hold> {
        let may_freeze = match self.consistency {
            Policy::BestEffort => self.holding.allow_freeze.unwrap_or(false),
            Policy::CrashConsistent => self.holding.allow_freeze.unwrap_or(true),
            // No hold could earn these.
            Policy::ApplicationConsistent | Policy::Stopped => return Vec::new(),
        };
        let lock = self.holding.sqlite_lock.then_some(Hold::Lock);
        let freeze = (may_freeze && can_freeze).then_some(Hold::Freeze);
        lock.into_iter().chain(freeze).collect()
    }

    /// [`Target::approach_with`], for a server that cannot be frozen.
    pub fn approach(&self, state: ServerState, can: Abilities) -> Result<Approach, Problem> {
        self.approach_with(state, can, !self.holds(false).is_empty())
    }

    /// The gentlest approach that meets the policy. An unknown state counts as running.
    /// `has_instant` says whether a cut needs no hook to be of one instant, as under a [`Hold`].
    pub fn approach_with(
        &self,
        state: ServerState,
        can: Abilities,
        has_instant: bool,
    ) -> Result<Approach, Problem> {
        let quiesce = can.quiesce && !self.skip_quiesce;
        let may_run_on = match self.consistency {
            Policy::BestEffort => true,
            Policy::CrashConsistent => has_instant,
            Policy::ApplicationConsistent | Policy::Stopped => false,
        };
        match self.consistency {
            _ if state == ServerState::Stopped => Ok(Approach::AlreadyStopped),
            policy if quiesce && policy != Policy::Stopped => Ok(Approach::Quiesce),
            _ if may_run_on && self.skip_quiesce => {
                Ok(Approach::Unprotected(Preparation::NotRequested))
            }
            _ if may_run_on && can.flush => Ok(Approach::Flush),
            _ if may_run_on => Ok(Approach::Unprotected(Preparation::Unsupported)),
            _ if self.allow_stop && can.stop => Ok(Approach::Stop),
            _ => Err(self.refusal(state, can)),
        }
    }

    fn refusal(&self, state: ServerState, can: Abilities) -> Problem {
        let policy = self.consistency;
        let state = match state {
            ServerState::Unknown => "is not known to be stopped",
            _ => "is running",
        };
        let (quiesce, enable_quiesce) = match policy {
            Policy::Stopped => ("", ""),
            Policy::CrashConsistent if self.holding.allow_freeze == Some(false) => {
                (", may not be frozen,", "set allowFreeze: true, or ")
            }
            Policy::CrashConsistent => (
                ", cannot be frozen,",
                "give it a `runtime` that can freeze it (a container, a unit or a pidFile; for a pod, see docs/live.md), or ",
            ),
            _ if !can.quiesce => (
                ", has no full quiesce and unquiesce sequence,",
                "add quiesce and unquiesce hooks, or ",
            ),
            _ => (", has skipQuiesce set,", "remove skipQuiesce, or "),
        };
        let (stop, enable_stop) = match (self.allow_stop, can.stop) {
            (true, _) => (
                "cannot be stopped, seen to be so, and started again",
                "say what runs the server under `runtime`, or add stop, start and status hooks",
            ),
            (false, true) => ("may not be stopped", "set allowStop: true"),
            (false, false) => (
                "may not be stopped",
                "set allowStop: true, and say what runs the server under `runtime` or add stop, start and status hooks",
            ),
        };
        Problem::error(
            "consistency-not-met",
            format!("consistency {policy} cannot be met: the server {state}{quiesce} and {stop}"),
            format!("{enable_quiesce}{enable_stop}, or settle for --consistency best-effort"),
        )
    }
}
