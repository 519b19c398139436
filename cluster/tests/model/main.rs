//! Checks the operator's own `lifecycle::next` against every interleaving of a small world.
//!
//! `search` visits every `state` that the `rules` allow, and checks the `properties` in each. The
//! `world` moves on through its `operator`s, `worker`s and `faults`. `mistakes` checks the checker.

#![allow(clippy::unwrap_used)]

mod faults;
mod holders;
mod mistakes;
mod operator;
mod properties;
mod rules;
mod search;
mod state;
mod worker;
mod world;

use properties::Sometimes::{self, *};
use rules::Kind::{self, Backup, CopyOfClones, Restore};
use rules::Rules;
use savepoint_cluster::lifecycle;

/// What any single operation must come to, in one interleaving or another.
const OF_EACH: [Sometimes; 8] = [
    Recovers,
    Succeeds,
    SucceedsAfterRecovery,
    SucceedsThoughStopped,
    FailsWithItsOwnCause,
    BrokenWithLiveWorker,
    BrokenWhileOwed,
    NamespaceEndsWhileOwed,
];

#[track_caller]
fn holds(operations: &[(Kind, usize)], operators: usize, faults: u8, expected: &[Sometimes]) {
    let rules = Rules {
        operations: operations.to_vec(),
        operators,
        faults,
        next: lifecycle::next,
    };
    let found = search::check(&rules);
    assert!(found.broken.is_empty(), "{:?}", found.broken);
    for what in expected {
        assert!(found.happened.contains(what), "{what:?} never happens");
    }
}

#[test]
fn a_backup_survives_two_operators_and_any_fault() {
    holds(&[(Backup, 0)], 2, 1, &OF_EACH);
}

#[test]
fn a_restore_survives_faults_in_its_recovery_too() {
    holds(
        &[(Restore, 0)],
        1,
        3,
        &[&OF_EACH[..], &[LeftInMidSwap]].concat(),
    );
}

#[test]
fn a_second_stage_keeps_the_same_promises_with_two_operators() {
    holds(&[(CopyOfClones, 0)], 2, 1, &[SecondStage, Succeeds]);
}

#[test]
fn a_second_stage_keeps_the_same_promises_after_two_faults() {
    holds(
        &[(CopyOfClones, 0)],
        1,
        2,
        &[&OF_EACH[..], &[SecondStage]].concat(),
    );
}

#[test]
fn two_operations_on_one_lease_take_turns() {
    holds(&[(Backup, 0), (Restore, 0)], 1, 1, &OF_EACH);
}

#[test]
fn simultaneous_claims_on_one_lease_have_one_winner() {
    holds(&[(Backup, 0), (Restore, 0)], 2, 0, &[Succeeds]);
}

#[test]
fn two_leases_that_share_a_claim_exclude_each_other() {
    holds(&[(Backup, 0), (Restore, 1)], 2, 0, &[Succeeds]);
}
