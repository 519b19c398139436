//! Breadth-first search of all states.

use std::collections::{BTreeSet, HashMap};

use crate::holders::Holders;
use crate::properties::{GOALS, Sometimes, always, always_on_write, sometimes};
use crate::rules::Rules;
use crate::state::State;
use crate::world::{Actor, successors};

#[derive(Default)]
pub struct Findings {
    /// The properties that do not hold.
    pub broken: BTreeSet<&'static str>,
    pub happened: BTreeSet<Sometimes>,
}

pub fn check(rules: &Rules) -> Findings {
    let (mut holders, mut found) = (Holders::default(), Findings::default());
    let mut states = vec![State::default()];
    let mut numbers = HashMap::from([(State::default(), 0)]);
    let mut predecessors: Vec<Vec<(Actor, usize)>> = vec![Vec::new()];
    let mut at = 0;
    while let Some(state) = states.get(at).copied() {
        for number in 0..rules.operations.len() {
            found.broken.extend(always(rules, &holders, &state, number));
            found.happened.extend(sometimes(&holders, &state, number));
        }
        for (actor, next) in successors(rules, &mut holders, &state) {
            for (old, new) in state.leases.into_iter().zip(next.leases) {
                if old != new
                    && let (Some(old), Some(new)) = (holders.of(old), holders.of(new))
                {
                    found.broken.extend(always_on_write(&state, old, new));
                }
            }
            let number = *numbers.entry(next).or_insert_with(|| {
                states.push(next);
                predecessors.push(Vec::new());
                states.len() - 1
            });
            predecessors[number].push((actor, at));
        }
        at += 1;
    }
    println!("{} states", states.len());
    for goal in GOALS {
        let is_there = |state| (goal.holds)(rules, &holders, state);
        let there = states.iter().map(is_there).collect();
        if !is_reached_from_all(there, &predecessors, goal.helped_by) {
            found.broken.insert(goal.or_else);
        }
    }
    found
}

/// Walks backwards from the states that are marked in `reaches`, so that no cycle can hide one
/// that is stuck.
fn is_reached_from_all(
    mut reaches: Vec<bool>,
    predecessors: &[Vec<(Actor, usize)>],
    helped_by: Actor,
) -> bool {
    let mut frontier: Vec<usize> = (0..reaches.len()).filter(|at| reaches[*at]).collect();
    while let Some(at) = frontier.pop() {
        for &(actor, before) in &predecessors[at] {
            if actor <= helped_by && !std::mem::replace(&mut reaches[before], true) {
                frontier.push(before);
            }
        }
    }
    !reaches.contains(&false)
}
