//! When an unchanged stat proves unchanged content.
//!
//! Only on a file system that is [known to keep timestamps well](crate::disk::FileSystem), and there with care:
//!
//! - Timestamps are coarse, so a write just after our read may not move them. The file must have
//!   been quiet for a margin.
//! - A write through `mmap` moves them only if the page was clean. The file must have been synced
//!   before it was read.
//! - A long `write` moves them only as it begins. None may have been under way.
//! - A crash can keep a write and lose its timestamps, and leaves no sign of that. The file system
//!   must have stayed mounted since.

use jiff::{SignedDuration, Timestamp};
use savepoint_repository::Time;

use crate::disk::Stat;

/// Well above the kernel's timestamp tick.
pub const MARGIN: SignedDuration = SignedDuration::from_millis(100);
/// For file systems that keep whole seconds, or even ones.
const COARSE_MARGIN: SignedDuration = SignedDuration::from_millis(2100);

/// Which parts of a stat are expected to hold from one backup to the next.
#[derive(Clone, Copy)]
pub struct Trust {
    pub ctime: bool,
    pub inode: bool,
}

impl Trust {
    /// Whether the file is as it was in the point whose scan began at `scan_started`. One that is
    /// mounted singly may lie on any file system.
    pub fn is_unchanged(self, then: &Stat, scan_started: Timestamp, now: &Stat) -> bool {
        was_quiet(
            if self.ctime { then.ctime } else { then.mtime },
            scan_started,
        ) && !now.is_mount_root
            && (then.kind, then.size, then.mtime) == (now.kind, now.size, now.mtime)
            && (!self.ctime || then.ctime == now.ctime)
            && (!self.inode || then.inode == now.inode)
    }
}

/// Whether `changed` is so long before `at` that any write after `at` gets another timestamp.
pub fn was_quiet(changed: Time, at: Timestamp) -> bool {
    age(changed, at)
        > if changed.nanos == 0 {
            COARSE_MARGIN
        } else {
            MARGIN
        }
}

/// Negative for a time in the future.
pub fn age(time: Time, at: Timestamp) -> SignedDuration {
    let time = SignedDuration::from_secs(time.secs)
        .saturating_add(SignedDuration::from_nanos(time.nanos.into()));
    at.as_duration().saturating_sub(time)
}

#[cfg(test)]
mod tests {
    use savepoint_repository::{Node, NodeKind};

    use super::*;

    const FULL: Trust = Trust {
        ctime: true,
        inode: true,
    };

    fn file(changed_ms: i64) -> Stat {
        let time = Time {
            secs: changed_ms / 1000,
            nanos: (changed_ms % 1000) as u32 * 1_000_000,
        };
        Stat::from(&Node {
            kind: NodeKind::File,
            mtime: time,
            ctime: time,
            ..Node::default()
        })
    }

    fn at(ms: i64) -> Timestamp {
        Timestamp::from_millisecond(ms).unwrap()
    }

    #[test]
    fn a_file_written_just_before_or_after_the_scan_began_is_read_again() {
        assert!(FULL.is_unchanged(&file(10_500), at(10_700), &file(10_500)));
        assert!(!FULL.is_unchanged(&file(10_500), at(10_550), &file(10_500)));
        assert!(!FULL.is_unchanged(&file(10_500), at(9_000), &file(10_500)));
    }

    #[test]
    fn whole_second_timestamps_need_a_longer_quiet() {
        assert!(!FULL.is_unchanged(&file(10_000), at(11_900), &file(10_000)));
        assert!(FULL.is_unchanged(&file(10_000), at(12_200), &file(10_000)));
    }

    #[test]
    fn ctime_and_inode_count_unless_told_otherwise() {
        let then = file(10_500);
        let cloned = Stat {
            inode: 7,
            ctime: file(30_500).ctime,
            ..then
        };
        assert!(
            !Trust {
                ctime: true,
                inode: false
            }
            .is_unchanged(&then, at(20_000), &cloned)
        );
        assert!(
            !Trust {
                ctime: false,
                inode: true
            }
            .is_unchanged(&then, at(20_000), &cloned)
        );
        assert!(
            Trust {
                ctime: false,
                inode: false
            }
            .is_unchanged(&then, at(20_000), &cloned)
        );
    }
}
