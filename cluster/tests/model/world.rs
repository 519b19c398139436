//! All that can happen next in a state.

use crate::holders::{Holders, operation_of};
use crate::rules::Rules;
use crate::state::State;
use crate::{faults, operator, worker};

/// Who made a move. Properties may do without the later ones.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Actor {
    /// An operator, or the admission policy's cache as it catches up.
    ControlPlane,
    Worker,
    Fault,
}

pub fn successors(rules: &Rules, holders: &mut Holders, state: &State) -> Vec<(Actor, State)> {
    let mut all = Vec::new();
    for index in 0..rules.operators {
        let moves = operator::moves(rules, holders, state, index);
        all.extend(moves.into_iter().map(|next| (Actor::ControlPlane, next)));
    }
    for (number, &(_, lease)) in rules.operations.iter().enumerate() {
        all.push((Actor::ControlPlane, with_fresh_fence(holders, state, lease)));
        for at in 0..state.operations[number].attempts.len() {
            let next = worker::advance(rules, holders, state, number, at);
            all.extend(next.map(|next| (Actor::Worker, next)));
        }
    }
    let faults = faults::moves(rules, holders, state);
    all.extend(faults.into_iter().map(|next| (Actor::Fault, next)));
    // The operators are alike, so their order does not make a state.
    for (_, next) in &mut all {
        next.operators[..rules.operators].sort_unstable();
    }
    all.retain(|(_, next)| next != state);
    all
}

fn with_fresh_fence(holders: &Holders, state: &State, lease: usize) -> State {
    let holder = holders.of(state.leases[lease]);
    let fence = holder.filter(|holder| holder.is_fenced()).map(|holder| {
        let worker = holder.worker.as_ref();
        let worker = worker.map(|worker| worker.job_uid.parse().unwrap());
        (operation_of(holder) as u8, worker)
    });
    state.with(|next| next.fences[lease] = fence)
}
