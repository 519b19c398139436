//! How a target's policy is met, or why it cannot be.

use crate::{Abilities, Approach, Policy, Preparation, Problem, ServerState, Target};

impl Target {
    /// The gentlest approach that meets the policy. An unknown state counts as running.
    pub fn approach(&self, state: ServerState, can: Abilities) -> Result<Approach, Problem> {
        let quiesce = can.quiesce && !self.skip_quiesce;
        match self.consistency {
            _ if state == ServerState::Stopped => Ok(Approach::AlreadyStopped),
            Policy::BestEffort | Policy::ApplicationConsistent if quiesce => Ok(Approach::Quiesce),
            Policy::BestEffort if self.skip_quiesce => {
                Ok(Approach::Unprotected(Preparation::NotRequested))
            }
            Policy::BestEffort if can.flush => Ok(Approach::Flush),
            Policy::BestEffort => Ok(Approach::Unprotected(Preparation::Unsupported)),
            _ if self.allow_stop && can.stop => Ok(Approach::Stop),
            _ => Err(self.refusal(state, can)),
        }
    }

    fn refusal(&self, state: ServerState, can: Abilities) -> Problem {
        let policy = self.consistency;
        let state = match state {
            ServerState::Unknown => "is not provably stopped",
            _ => "is running",
        };
        let (quiesce, enable_quiesce) = match policy {
            Policy::Stopped => ("", ""),
            _ if !can.quiesce => (
                ", has no full quiesce and unquiesce sequence,",
                "add quiesce and unquiesce hooks, or ",
            ),
            _ => (", has skipQuiesce set,", "remove skipQuiesce, or "),
        };
        let (stop, enable_stop) = match (self.allow_stop, can.stop) {
            (true, _) => (
                "cannot be provably stopped and started again",
                "name a `runtime`, or add stop, start and status hooks",
            ),
            (false, true) => ("may not be stopped", "set allowStop: true"),
            (false, false) => (
                "may not be stopped",
                "set allowStop: true with a `runtime`, or with stop, start and status hooks",
            ),
        };
        Problem::error(
            "consistency-not-met",
            format!("consistency {policy} cannot be met: the server {state}{quiesce} and {stop}"),
            format!("{enable_quiesce}{enable_stop}, or settle for --consistency best-effort"),
        )
    }
}
