//! A policy's status, counted workload by workload. Pure.

use std::collections::BTreeSet;

use jiff::Timestamp;
use savepoint_cluster::policy::{Exception, PolicyStatus};
use savepoint_cluster::{BackupPolicy, set_condition};

use crate::rows::WorkloadRow;

const LISTED: usize = 50;

/// What has become of one selected workload. `is_released`: the policy need not hold its pod.
pub enum Fate {
    /// Its target is about to be made or looked at.
    Pending,
    Covered {
        is_released: bool,
    },
    Failing {
        reason: String,
        message: String,
        is_released: bool,
    },
    LeftOut {
        reason: String,
        message: String,
    },
}

impl Fate {
    pub fn left_out(reason: &str, message: impl Into<String>) -> Self {
        let (reason, message) = (reason.into(), message.into());
        Self::LeftOut { reason, message }
    }

    pub fn failing(reason: &str, message: &str, is_released: bool) -> Self {
        let (reason, message) = (reason.into(), format!("{message:.500}"));
        Self::Failing {
            reason,
            message,
            is_released,
        }
    }
}

pub struct Tally<'a> {
    status: PolicyStatus,
    left_out: Vec<Exception>,
    holds: bool,
    /// A workload that was released once stays so. From then on only its target can hold it.
    released_before: BTreeSet<&'a String>,
}

impl<'a> Tally<'a> {
    pub fn new(policy: &'a BackupPolicy) -> Self {
        let before = policy.status.as_ref();
        Self {
            status: PolicyStatus {
                conditions: before.map(|it| it.conditions.clone()).unwrap_or_default(),
                ..PolicyStatus::default()
            },
            left_out: Vec::new(),
            holds: policy.spec.holds_new_servers(),
            released_before: before.into_iter().flat_map(|it| &it.released).collect(),
        }
    }

    /// `was_first` if the server was there before the policy.
    pub fn count(&mut self, row: &WorkloadRow, fate: Fate, was_first: bool) {
        let (status, workload) = (&mut self.status, path(row));
        let mut note = |list: &mut Vec<Exception>, reason: String, message| {
            *status.reasons.entry(reason.clone()).or_default() += 1;
            let workload = workload.clone();
            list.extend((list.len() < LISTED).then_some(Exception {
                workload,
                reason,
                message,
            }));
        };
        let is_released = match fate {
            Fate::Pending => false,
            Fate::Covered { is_released } => {
                status.covered += 1;
                is_released
            }
            Fate::Failing {
                reason,
                message,
                is_released,
            } => {
                note(&mut status.exceptions, reason, message);
                status.failing += 1;
                is_released
            }
            Fate::LeftOut { reason, message } => {
                // A namespace that joins later must find its new servers still held.
                let is_released = reason != "NamespaceNotBound" || was_first;
                note(&mut self.left_out, reason, message);
                status.left_out += 1;
                is_released
            }
        };
        if self.holds && (is_released || self.released_before.contains(&workload)) {
            status.released.push(workload);
        }
    }

    /// For a workload that its own labels keep from being selected, while those of its pod do not.
    pub fn release(&mut self, row: &WorkloadRow) {
        self.status.released.extend(self.holds.then(|| path(row)));
    }

    pub fn note_selectors(&mut self, flaw: Option<&String>) {
        if flaw.is_some() {
            self.status.released = self
                .released_before
                .iter()
                .map(|it| it.to_string())
                .collect();
        }
        let (reason, message) = flaw.map_or(("Ready", ""), |flaw| ("BadSelector", flaw));
        let conditions = &mut self.status.conditions;
        set_condition(
            conditions,
            "Ready",
            flaw.is_none(),
            reason,
            message,
            Timestamp::now(),
        );
    }

    pub fn status(mut self) -> PolicyStatus {
        self.status.exceptions.append(&mut self.left_out);
        self.status.exceptions.truncate(LISTED);
        self.status
    }
}

fn path(row: &WorkloadRow) -> String {
    let which = &row.selected.workload;
    format!("{}/{:?}/{}", row.selected.namespace, which.kind, which.name)
}
