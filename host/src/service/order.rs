//! Which work may begin, and which must give way. Pure.

use std::time::Duration;

/// A prune waits for the work in its repository. Newer work is held back for it only while all of
/// that is this young, so that a first upload of hours does not stop the other servers' backups.
const SHORT_WORK: Duration = Duration::from_secs(60);
/// After this long, the work behind a silent prune goes ahead, and so fails with a message.
const DEAD_PRUNE: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A restore or wipe. It is run by whoever asked for it, and the queue only makes way.
    Restore,
    Recover,
    /// Reading which points there are.
    Consult,
    Backup,
    Forget,
    Prune,
    /// A verification or a drill.
    Verify,
    /// It may take hours on a slow line, so it has places of its own and takes none from a backup.
    Copy,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: Kind,
    /// Its name. A prune, verification, drill or copy belongs to none.
    pub server: Option<String>,
    pub repository: String,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Waiting,
    Running { age: Duration, silence: Duration },
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// How much may run at once.
    pub jobs: usize,
    /// Work that is silent for this long uses nothing, and no longer counts.
    pub patience: Duration,
}

impl Kind {
    fn is_urgent(self) -> bool {
        matches!(self, Self::Restore | Self::Recover)
    }
}

impl Entry {
    pub fn is_running(&self) -> bool {
        self.stage != Stage::Waiting
    }

    /// Whether it runs, and has got anywhere within `time`.
    pub fn has_moved_within(&self, time: Duration) -> bool {
        matches!(self.stage, Stage::Running { silence, .. } if silence < time)
    }

    fn shares_server_with(&self, other: &Self) -> bool {
        self.server.is_some() && self.server == other.server
    }

    /// A recovery is left out: few need the repository, and those that do wait for its lock.
    fn shares_repository_with(&self, other: &Self) -> bool {
        self.repository == other.repository && ![self.kind, other.kind].contains(&Kind::Recover)
    }
}

/// The entry that begins next, of those that are given oldest first. Restores and recoveries go
/// first and need no free place. The rest go in order of arrival, so each gets its turn.
pub fn next(entries: &[Entry], limits: Limits) -> Option<usize> {
    let running = Vec::from_iter(entries.iter().filter(|entry| entry.is_running()));
    let (working, silent): (Vec<&Entry>, Vec<&Entry>) =
        (running.iter()).partition(|entry| entry.has_moved_within(limits.patience));
    let may_begin = |(index, entry): &(usize, &Entry)| {
        let mut earlier = entries[..*index].iter();
        let is_alike = |other: &&&Entry| (other.kind == Kind::Copy) == (entry.kind == Kind::Copy);
        !entry.is_running()
            && (entry.kind.is_urgent() || working.iter().filter(is_alike).count() < limits.jobs)
            && !running.iter().any(|other| excludes(other, entry))
            && (entry.kind.is_urgent()
                || !earlier.any(|prune| holds_back(prune, entry, &running, limits)))
    };
    // A repository in which work hangs would probably hang more of it.
    let rank = |(index, entry): &(usize, &Entry)| {
        let is_doubtful = silent
            .iter()
            .any(|other| other.shares_repository_with(entry));
        (!entry.kind.is_urgent(), is_doubtful, *index)
    };
    let ready = entries.iter().enumerate().filter(may_begin);
    ready.min_by_key(rank).map(|(index, _)| index)
}

/// Whether running work is to be cancelled, because a restore would have to wait for it.
pub fn gives_way(entry: &Entry, entries: &[Entry]) -> bool {
    let mut restores = entries.iter().filter(|other| other.kind == Kind::Restore);
    entry.is_running()
        && restores.any(|restore| match entry.kind {
            Kind::Backup | Kind::Forget => entry.shares_server_with(restore),
            Kind::Prune => entry.shares_repository_with(restore),
            _ => false,
        })
}

fn excludes(running: &Entry, waiting: &Entry) -> bool {
    let shares_repository = running.shares_repository_with(waiting);
    match (running.kind, waiting.kind) {
        (_, Kind::Restore) => false,
        (_, Kind::Prune) => shares_repository,
        (Kind::Prune, _) => shares_repository && running.has_moved_within(DEAD_PRUNE),
        _ => running.shares_server_with(waiting),
    }
}

/// Without this, backups that overlap would leave a prune no moment to begin.
fn holds_back(prune: &Entry, later: &Entry, running: &[&Entry], limits: Limits) -> bool {
    let ends_soon = |entry: &&Entry| matches!(entry.stage, Stage::Running { age, silence } if age < SHORT_WORK && silence < limits.patience);
    let in_its_way = running.iter().copied();
    let mut in_its_way = in_its_way.filter(|entry| entry.shares_repository_with(prune));
    prune.kind == Kind::Prune
        && !prune.is_running()
        && prune.shares_repository_with(later)
        && in_its_way.all(|entry| ends_soon(&entry))
}

#[cfg(test)]
mod tests {
    use super::Kind::*;
    use super::*;

    const LIMITS: Limits = Limits {
        jobs: 2,
        patience: Duration::from_secs(5),
    };

    /// `place` is the repository, and then the server if there is one.
    fn waiting(kind: Kind, place: &str) -> Entry {
        let (repository, server) = place.split_at(1);
        Entry {
            kind,
            server: (!server.is_empty()).then(|| server.into()),
            repository: repository.into(),
            stage: Stage::Waiting,
        }
    }

    fn running(kind: Kind, place: &str, age: u64, silence: u64) -> Entry {
        let [age, silence] = [age, silence].map(Duration::from_secs);
        Entry {
            stage: Stage::Running { age, silence },
            ..waiting(kind, place)
        }
    }

    /// Which of the entries begin, in order, if none ends.
    fn begun<const N: usize>(mut entries: [Entry; N]) -> Vec<usize> {
        Vec::from_iter(std::iter::from_fn(|| {
            let index = next(&entries, LIMITS)?;
            entries[index].stage = running(Backup, "R", 0, 0).stage;
            Some(index)
        }))
    }

    #[test]
    fn work_begins_in_order_of_arrival_up_to_the_cap() {
        let all = [(Verify, "R"), (Backup, "Ra"), (Backup, "Rb")];
        assert_eq!(begun(all.map(|(kind, at)| waiting(kind, at))), [0, 1]);
    }

    #[test]
    fn copies_have_a_cap_of_their_own() {
        let all = [(Copy, "R"), (Copy, "R"), (Copy, "R"), (Backup, "Ra")];
        assert_eq!(begun(all.map(|(kind, at)| waiting(kind, at))), [0, 1, 3]);
    }

    #[test]
    fn restores_and_recoveries_go_first_whatever_the_cap() {
        let all = [
            (Backup, "Ra"),
            (Restore, "Rb"),
            (Recover, "Rc"),
            (Recover, "Rd"),
        ];
        assert_eq!(begun(all.map(|(kind, at)| waiting(kind, at))), [1, 2, 3]);
    }

    #[test]
    fn hung_work_takes_no_place_but_keeps_its_server_and_its_repository_goes_last() {
        let [a, b, c] = ["Ra", "Rb", "Rc"].map(|at| running(Backup, at, 9, 9));
        let [again, same, other] = ["Ra", "Rd", "Se"].map(|at| waiting(Backup, at));
        assert_eq!(begun([a, b, c, again, same, other]), [5, 4]);
    }

    #[test]
    fn a_restore_stops_the_backup_of_its_server_and_the_prune_of_its_repository() {
        let all = [
            running(Backup, "Ra", 1, 0),
            running(Prune, "R", 1, 0),
            running(Backup, "Rb", 1, 0),
            running(Prune, "S", 1, 0),
            running(Recover, "Ra", 1, 0),
            waiting(Restore, "Ra"),
        ];
        let stopped = all.each_ref().map(|entry| gives_way(entry, &all));
        assert_eq!(stopped, [true, true, false, false, false, false]);
        assert_eq!(begun(all), [5]);

        let restore = running(Restore, "Ra", 99, 99);
        let [own, other] = ["Ra", "Rb"].map(|at| waiting(Backup, at));
        assert_eq!(begun([restore, own, waiting(Prune, "R"), other]), [3]);
    }

    #[test]
    fn a_prune_has_its_repository_to_itself_unless_it_is_dead() {
        for (silence, expected) in [(0, &[2][..]), (60, &[2]), (3600, &[2, 1])] {
            let [same, other] = ["Ra", "Sb"].map(|at| waiting(Backup, at));
            let prune = running(Prune, "R", 3600, silence);
            assert_eq!(begun([prune, same, other]), expected);
        }
    }

    #[test]
    fn backups_are_held_back_for_a_prune_only_while_it_will_begin_soon() {
        let after = |age, silence| {
            let first = running(Backup, "Ra", age, silence);
            begun([first, waiting(Prune, "R"), waiting(Backup, "Rb")])
        };
        assert!(after(1, 0).is_empty());
        assert_eq!(after(3600, 0), [2]);
        assert_eq!(after(9, 9), [2]);
    }
}
