//! The strategies `csi` and `csi-restic`, against the stand-in driver of `tests/csi`.

mod capture;
mod crashes;
mod exclusion;
mod groups;
mod restore;
mod storage;
mod suspect;
mod unavailable;

use savepoint_cluster_tests::Case;

pub fn cases() -> Vec<Case> {
    let topics = [
        suspect::cases(),
        crashes::cases(),
        restore::cases(),
        capture::cases(),
        groups::cases(),
        exclusion::cases(),
        // Last, since it takes the snapshot API away.
        unavailable::cases(),
    ];
    topics.into_iter().flatten().collect()
}
