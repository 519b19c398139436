//! Counts the players for a scheduled run, and says what becomes of it.

use jiff::Timestamp;
use savepoint_manifest::{Approach, Hold, Ruling, Target, Terms};

use crate::server::Server;

/// One look at a server.
#[derive(Clone, Copy)]
pub struct Look {
    /// `None` if the players cannot be counted.
    pub players: Option<u32>,
    /// What the run does about that.
    pub ruling: Ruling,
}

/// Counts the players and applies `terms`. It pauses nothing, so the caller need not own the
/// server.
pub fn look(target: &Target, server: &dyn Server, terms: Terms) -> Look {
    let players = server.players();
    if players.is_none() {
        tracing::warn!(
            "the players cannot be counted, so some are taken to be on; check the `players` hook"
        );
    }
    let ruling = terms.rule(players, || may_stop(target, server), Timestamp::now());
    Look { players, ruling }
}

fn may_stop(target: &Target, server: &dyn Server) -> bool {
    if !target.allow_stop {
        return false;
    }
    let mut can = server.abilities();
    // Whether it declines shows only when it is asked, and then it is stopped at once. So a server
    // that may decline counts as one that may be stopped.
    can.quiesce &= !server.may_decline_quiesce();
    let can_freeze =
        target.holds(true).contains(&Hold::Freeze) && server.obstacle_to_freeze().is_none();
    let has_instant = !target.holds(can_freeze).is_empty();
    let approach = target.approach_with(server.observe(), can, has_instant);
    approach.is_ok_and(|approach| approach == Approach::Stop)
}
