//! The real `Holder`s that a search has met. A state only has their numbers, which keeps it small.

use std::collections::HashMap;

use savepoint_cluster::Holder;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Held(u16);

#[derive(Default)]
pub struct Holders {
    all: Vec<Holder>,
    numbers: HashMap<Holder, Held>,
}

impl Holders {
    pub fn get(&self, held: Held) -> &Holder {
        &self.all[usize::from(held.0)]
    }

    pub fn of(&self, lease: Option<Held>) -> Option<&Holder> {
        lease.map(|held| self.get(held))
    }

    pub fn intern(&mut self, holder: Holder) -> Held {
        *self.numbers.entry(holder).or_insert_with_key(|holder| {
            self.all.push(holder.clone());
            Held((self.all.len() - 1).try_into().unwrap())
        })
    }
}

/// The number of the operation that it is.
pub fn operation_of(holder: &Holder) -> usize {
    usize::from(holder.operation.uid == "1")
}

pub fn is_in_second_stage(holder: &Holder) -> bool {
    holder.second_stage.iter().any(|stage| stage.has_begun)
}

/// What that operation writes to take a lease.
pub fn claim(operation: usize) -> Holder {
    let holder = serde_json::json!({
        "operation": {"kind": "Backup", "name": "", "uid": operation.to_string()},
        "serverUid": "", "phase": "Claiming", "claims": [], "plan": "", "attempt": 0, "swapping": false,
        "preparation": {"asleep": false, "workloadGeneration": 0},
    });
    serde_json::from_value(holder).unwrap()
}
