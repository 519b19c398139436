//! A search that finds nothing means something only if it catches a wrong decision.

use savepoint_cluster::lifecycle::{self, Move, Seen};
use savepoint_cluster::{Holder, Outcome, Phase};

use crate::holders::is_in_second_stage;
use crate::rules::Kind::{self, Backup, CopyOfClones, Restore};
use crate::rules::Rules;
use crate::search::check;

/// Asserts that these properties fail with `next` in place of `lifecycle::next`. A single operation
/// meets one fault, and several have a lease each.
#[track_caller]
fn breaks(kinds: &[Kind], next: fn(&Holder, &Seen) -> Move, properties: &[&str]) {
    let found = check(&Rules {
        operations: kinds.iter().copied().zip(0..).collect(),
        operators: 1,
        faults: u8::from(kinds.len() == 1),
        next,
    });
    for property in properties {
        assert!(found.broken.contains(property), "only {:?}", found.broken);
    }
}

/// `lifecycle::next`, with a wrong idea of what was seen.
macro_rules! believing {
    ($field:ident: $value:expr) => {
        |holder, seen| {
            let mut seen = seen.clone();
            seen.$field = $value;
            lifecycle::next(holder, &seen)
        }
    };
}

#[test]
fn a_rival_worker_debt_or_retry_that_is_overlooked_is_caught() {
    breaks(
        &[Backup, Restore],
        believing!(has_rival: false),
        &["two holders"],
    );
    breaks(
        &[Backup],
        believing!(has_live_worker: false),
        &["released with a live worker"],
    );
    let unpaid = [
        "released with an unpaid debt",
        "called resumed while it is owed",
    ];
    breaks(&[Backup], believing!(debtor_is_gone: true), &unpaid);
    breaks(
        &[Backup],
        believing!(retry_is_due: false),
        &["release is unreachable"],
    );
}

#[test]
fn a_worker_that_is_overlooked_only_in_the_second_stage_is_caught() {
    let next = |holder: &Holder, seen: &Seen| {
        let mut seen = seen.clone();
        seen.has_live_worker &= !is_in_second_stage(holder);
        lifecycle::next(holder, &seen)
    };
    breaks(&[CopyOfClones], next, &["released with a live worker"]);
}

#[test]
fn a_break_that_is_overlooked_or_imagined_is_caught() {
    let overlooked = [
        "a broken lease waits for a worker",
        "new work on a broken lease",
    ];
    breaks(&[CopyOfClones], believing!(is_broken: false), &overlooked);
    let imagined = ["released with a live worker", "given up without cause"];
    breaks(&[Restore], believing!(is_broken: true), &imagined);
}

#[test]
fn an_ending_namespace_that_is_overlooked_or_imagined_is_caught() {
    breaks(
        &[Backup],
        believing!(namespace_is_ending: false),
        &["release is unreachable"],
    );
    breaks(
        &[Restore],
        believing!(namespace_is_ending: true),
        &["released with an unpaid debt"],
    );
}

#[test]
fn a_result_that_is_overlooked_or_imagined_is_caught() {
    let overlooked = [
        "a reported success is lost",
        "a reported cause is lost",
        "a second stage after the first has failed",
    ];
    breaks(&[CopyOfClones], believing!(result: None), &overlooked);
    let imagined: fn(&Holder, &Seen) -> Move =
        believing!(result: Some(Outcome::new(Phase::Succeeded, "Succeeded", "")));
    breaks(&[Backup], imagined, &["a success that no worker reported"]);
}
