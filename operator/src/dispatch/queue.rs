//! Which waiting operations may try for a lease now. Pure.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::table::Key;

pub struct Candidate<T> {
    pub item: T,
    pub name: String,
    pub lease: Key,
    pub kind: Kind,
    pub created: Timestamp,
    /// When it last tried, and could not start.
    pub tried: Option<Timestamp>,
    /// It has only just tried, so it takes no turn.
    pub is_resting: bool,
    /// It is the backup that a waiting restore names, so that restore must not hold it up.
    pub is_awaited: bool,
}

/// Creation times have whole seconds, so operations of the same second run in this order: what
/// saves data before what destroys it, and a wipe before the restore that it would undo.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A restore or wipe may pass it. It is a scheduled backup, a backup that waits for a server
    /// that keeps crashing, or a fill of new claims that has failed before.
    Yielding,
    Backup,
    Wipe,
    Restore,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    Now,
    /// It waits for this operation, which has the lease or is next in line for it.
    After(String),
    NoSlot,
}

impl<T> Candidate<T> {
    fn replaces(&self) -> bool {
        matches!(self.kind, Kind::Wipe | Kind::Restore)
    }
}

/// Someone is waiting to play, so restores and wipes go first. But none passes an earlier one on its
/// own server, nor a backup that a user asked for before it. Each comes with whether it is urgent.
fn in_order<T>(mut waiting: Vec<Candidate<T>>) -> impl Iterator<Item = (Candidate<T>, bool)> {
    waiting.sort_by(|a, b| (a.created, a.kind, &a.name).cmp(&(b.created, b.kind, &b.name)));
    let last_to_replace: BTreeMap<Key, usize> = waiting
        .iter()
        .enumerate()
        .filter(|(_, candidate)| candidate.replaces())
        .map(|(place, candidate)| (candidate.lease.clone(), place))
        .collect();
    let (urgent, mut others): (Vec<_>, Vec<_>) =
        waiting
            .into_iter()
            .enumerate()
            .partition(|(place, candidate)| {
                candidate.kind != Kind::Yielding
                    && last_to_replace.get(&candidate.lease) >= Some(place)
            });
    // One that could not start goes to the back. Otherwise a few broken ones would take every turn.
    others.sort_by_key(|(_, candidate)| candidate.tried.unwrap_or(candidate.created));
    let urgent = urgent.into_iter().map(|(_, candidate)| (candidate, true));
    urgent.chain(others.into_iter().map(|(_, candidate)| (candidate, false)))
}

/// `busy` names the operation that has, or is trying for, each lease. Beyond `cap`, one slot is
/// kept for what is urgent, so that backups cannot take them all.
pub fn turns<T>(
    waiting: Vec<Candidate<T>>,
    mut busy: BTreeMap<Key, String>,
    mut running: usize,
    cap: usize,
) -> Vec<(Candidate<T>, Turn)> {
    let mut turns = Vec::new();
    let (mut resting, mut resting_replacers) = (BTreeMap::new(), BTreeMap::new());
    for (candidate, is_urgent) in in_order(waiting) {
        if candidate.is_resting {
            if candidate.replaces() {
                resting_replacers
                    .entry(candidate.lease.clone())
                    .or_insert(candidate.name.clone());
            }
            resting.entry(candidate.lease).or_insert(candidate.name);
            continue;
        }
        let ahead = match candidate.kind {
            Kind::Wipe | Kind::Restore => resting.get(&candidate.lease),
            _ if candidate.is_awaited => None,
            // Otherwise the damage that a restore is to undo could become its `latest`.
            _ => resting_replacers.get(&candidate.lease),
        };
        let turn = match busy.get(&candidate.lease).or(ahead) {
            Some(other) => Turn::After(other.clone()),
            None if running >= cap + usize::from(is_urgent) => Turn::NoSlot,
            None => {
                running += 1;
                busy.insert(candidate.lease.clone(), candidate.name.clone());
                Turn::Now
            }
        };
        turns.push((candidate, turn));
    }
    turns
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidate(name: &str, server: i64, kind: Kind) -> Candidate<()> {
        let lease = ("games".to_owned(), server.to_string());
        Candidate {
            item: (),
            name: format!("{name}-{server}"),
            lease,
            kind,
            created: Timestamp::from_second(server).unwrap(),
            tried: None,
            is_resting: false,
            is_awaited: false,
        }
    }

    #[test]
    fn of_200_due_servers_only_the_cap_runs_and_restores_go_first() {
        let waiting = (0..200)
            .map(|server| candidate("backup", server, Kind::Yielding))
            .chain([candidate("restore", 199, Kind::Restore)]);
        let busy = BTreeMap::from([(("games".to_owned(), "0".to_owned()), "wipe-0".to_owned())]);
        let turns = turns(waiting.collect(), busy, 1, 8);
        let with = |wanted: Turn| {
            turns
                .iter()
                .filter(|(_, turn)| *turn == wanted)
                .map(|(candidate, _)| candidate.name.as_str())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            with(Turn::Now),
            [
                "restore-199",
                "backup-1",
                "backup-2",
                "backup-3",
                "backup-4",
                "backup-5",
                "backup-6"
            ]
        );
        assert_eq!(with(Turn::After("wipe-0".into())), ["backup-0"]);
        assert_eq!(with(Turn::After("restore-199".into())), ["backup-199"]);
        assert_eq!(with(Turn::NoSlot).len(), 192);
    }

    #[test]
    fn backups_never_take_the_slot_that_is_kept_for_a_restore() {
        let turns_with = |running| {
            let waiting = vec![
                candidate("backup", 1, Kind::Backup),
                candidate("restore", 2, Kind::Restore),
                candidate("wipe", 3, Kind::Wipe),
            ];
            let turns = turns(waiting, BTreeMap::new(), running, 2).into_iter();
            let now = turns.filter(|(_, turn)| *turn == Turn::Now);
            now.map(|(found, _)| found.name).collect::<Vec<_>>()
        };
        assert_eq!(turns_with(0), ["restore-2", "wipe-3"]);
        assert_eq!(turns_with(2), ["restore-2"]);
        assert!(turns_with(3).is_empty());
    }

    #[test]
    fn a_backup_that_could_not_start_goes_to_the_back_and_a_restore_keeps_its_place() {
        let tried_at = |second, candidate| Candidate {
            tried: Timestamp::from_second(second).ok(),
            ..candidate
        };
        let waiting = vec![
            tried_at(5, candidate("broken", 1, Kind::Backup)),
            tried_at(9, candidate("restore", 2, Kind::Restore)),
            candidate("sound", 3, Kind::Backup),
            candidate("later", 7, Kind::Backup),
        ];
        let order: Vec<_> = in_order(waiting).map(|(found, _)| found.name).collect();
        assert_eq!(order, ["restore-2", "sound-3", "broken-1", "later-7"]);
    }

    /// Who goes now, of one server's operations. Each is a kind, its second, and whether it rests.
    /// A restore names the backup of second 9.
    fn first_of(queue: &[(Kind, i64, bool)]) -> Option<usize> {
        let waiting = queue
            .iter()
            .enumerate()
            .map(|(index, &(kind, second, is_resting))| Candidate {
                item: index,
                name: index.to_string(),
                lease: Key::default(),
                kind,
                created: Timestamp::from_second(second).unwrap(),
                tried: None,
                is_resting,
                is_awaited: second == 9,
            });
        let mut turns = turns(waiting.collect(), BTreeMap::new(), 0, 8).into_iter();
        turns
            .find(|(_, turn)| *turn == Turn::Now)
            .map(|(candidate, _)| candidate.item)
    }

    #[test]
    fn one_servers_operations_keep_the_order_that_its_user_gave_them() {
        use Kind::*;
        assert_eq!(first_of(&[(Backup, 1, false), (Wipe, 2, false)]), Some(0));
        assert_eq!(first_of(&[(Restore, 1, false), (Wipe, 1, false)]), Some(1));
        assert_eq!(first_of(&[(Wipe, 1, false), (Backup, 1, false)]), Some(1));
        assert_eq!(first_of(&[(Wipe, 1, false), (Backup, 2, false)]), Some(0));
        assert_eq!(first_of(&[(Restore, 1, true), (Wipe, 2, false)]), None);
        assert_eq!(first_of(&[(Backup, 1, true), (Wipe, 2, false)]), None);
    }

    #[test]
    fn a_restore_waits_for_no_scheduled_backup_and_lets_only_the_backup_that_it_names_pass() {
        use Kind::*;
        assert_eq!(
            first_of(&[(Yielding, 1, true), (Restore, 2, false)]),
            Some(1)
        );
        assert_eq!(first_of(&[(Restore, 1, true), (Backup, 9, false)]), Some(1));
        assert_eq!(first_of(&[(Restore, 1, true), (Backup, 2, false)]), None);
        assert_eq!(first_of(&[(Yielding, 1, false), (Restore, 2, true)]), None);
    }
}
