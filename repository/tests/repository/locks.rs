//! Our locks and restic's, each seen by the other.

use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, UNIX_EPOCH};
use std::{fs, io, thread};

use savepoint_repository::{BlobKind, ErrorKind, Session};

use crate::fixture::{Fixture, commit_file, put_file, snapshot_of};

/// A restic that holds an exclusive lock while it waits to read a new password from a pipe.
struct Holder(Child);

impl Holder {
    fn start(fixture: &Fixture) -> Self {
        let mut command = fixture.command(&["key", "passwd", "--new-password-file", "/dev/stdin"]);
        let holder = Self(command.stdin(Stdio::piped()).spawn().unwrap());
        let deadline = Instant::now() + Duration::from_secs(120);
        while !fixture
            .files("locks")
            .iter()
            .any(|path| path.file_name().unwrap().len() == 64)
        {
            assert!(Instant::now() < deadline, "restic took no lock");
            thread::sleep(Duration::from_millis(10));
        }
        holder
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn prune_is_refused_until_the_session_ends() {
    let fixture = Fixture::new();
    let session = fixture.session();
    assert_eq!(
        fixture.command(&["prune"]).output().unwrap().status.code(),
        Some(11)
    );
    drop(session);
    fixture.restic(&["prune"]);
}

#[test]
fn an_exclusive_lock_is_waited_for_until_it_is_removed() {
    let mut fixture = Fixture::new();
    let holder = Holder::start(&fixture);
    assert_eq!(
        fixture.open().session().unwrap_err().kind(),
        ErrorKind::Locked
    );

    fixture.access.lock_wait = Duration::from_secs(120);
    let repository = fixture.open();
    let waiting = thread::spawn(move || repository.session());
    drop(holder);
    fixture.restic(&["unlock"]);
    assert!(waiting.join().unwrap().unwrap().is_writable());
}

#[test]
fn nothing_is_indexed_or_committed_after_the_lock_was_removed() {
    for flush_first in [true, false] {
        let fixture = Fixture::new();
        let session = fixture.session();
        let snapshot = snapshot_of(&session, vec![put_file(&session, b"file", b"content")]);
        if flush_first {
            session.flush().unwrap();
        }
        fixture.restic(&["unlock", "--remove-all"]);
        assert_eq!(
            session.commit(&snapshot).unwrap_err().kind(),
            ErrorKind::LockLost
        );
        assert!(fixture.files("snapshots").is_empty());
        assert_eq!(fixture.files("index").len(), usize::from(flush_first));
    }
}

#[test]
fn a_damaged_lock_blocks_until_it_is_old() {
    let fixture = Fixture::new();
    let lock = fixture.path("repo/locks").join("a".repeat(64));
    fs::write(&lock, "garbage").unwrap();
    assert_eq!(
        fixture.open().session().unwrap_err().kind(),
        ErrorKind::Locked
    );
    fs::File::open(lock)
        .unwrap()
        .set_modified(UNIX_EPOCH)
        .unwrap();
    assert!(fixture.session().is_writable());
}

#[test]
fn storage_that_takes_no_lock_can_still_be_read() {
    let mut fixture = Fixture::new();
    let id = commit_file(&fixture.session(), b"content");
    fixture.access.on_write = Some(|_| Err(io::ErrorKind::ReadOnlyFilesystem.into()));
    let session = fixture.session();
    let tree = session
        .read_tree(&session.load_snapshot(&id).unwrap().tree)
        .unwrap();
    assert_eq!(
        session
            .read(BlobKind::Data, &tree.nodes[0].content[0])
            .unwrap(),
        b"content"
    );
    assert_eq!(
        session.put(BlobKind::Data, b"new").unwrap_err().kind(),
        ErrorKind::ReadOnly
    );
    assert_eq!(
        session.remove_snapshot(&id).unwrap_err().kind(),
        ErrorKind::ReadOnly
    );
}

#[test]
fn a_cancelled_session_commits_nothing_and_unlocks() {
    let fixture = Fixture::new();
    let session = fixture.session();
    let snapshot = snapshot_of(&session, Vec::new());
    fixture.access.cancel.store(true, Relaxed);
    assert_eq!(
        session.commit(&snapshot).unwrap_err().kind(),
        ErrorKind::Cancelled
    );
    drop(session);
    assert!(fixture.files("snapshots").is_empty() && fixture.files("locks").is_empty());
}

#[test]
fn a_snapshot_is_marked_as_being_read_until_the_session_ends() {
    let fixture = Fixture::new();
    let session = fixture.session();
    let id = commit_file(&session, b"content");
    session.mark_reading(&id).unwrap();
    let other = fixture.open();
    assert_eq!(other.remove_stale_locks().unwrap(), 0);
    assert_eq!(other.snapshots_being_read().unwrap(), [id]);
    // restic still understands the lock as a shared one.
    fixture.restic(&["snapshots"]);
    let prune = fixture.command(&["prune"]).output().unwrap();
    assert_eq!(prune.status.code(), Some(11));
    drop(session);
    assert_eq!(other.snapshots_being_read().unwrap(), []);
}

/// A session during whose settling time the exclusive lock of a real restic shows up.
fn session_with_late_rival(fixture: &Fixture) -> (Session, PathBuf) {
    let holder = Holder::start(fixture);
    let lock = fixture.files("locks").remove(0);
    drop(holder);
    loop {
        fs::rename(&lock, fixture.path("hidden")).unwrap();
        let (repository, began) = (fixture.open(), Instant::now());
        let session = repository.session().unwrap();
        fs::rename(fixture.path("hidden"), &lock).unwrap();
        // On a loaded machine, the settling time may be over by now.
        if began.elapsed() < Duration::from_millis(190) {
            return (session, lock);
        }
    }
}

#[test]
fn an_exclusive_lock_that_shows_up_late_is_waited_for_and_what_it_removed_is_noticed() {
    let mut fixture = Fixture::new();
    commit_file(&fixture.session(), b"old");
    let (impatient, lock) = session_with_late_rival(&fixture);
    put_file(&impatient, b"file", b"impatient");
    assert_eq!(impatient.flush().unwrap_err().kind(), ErrorKind::Locked);
    drop(impatient);
    fs::remove_file(lock).unwrap();

    fixture.access.lock_wait = Duration::from_secs(120);
    for removed in [None, Some("snapshots"), Some("index"), Some("data")] {
        let (session, lock) = session_with_late_rival(&fixture);
        let lost = removed
            .map(|folder| fixture.files(folder))
            .unwrap_or_default();
        // It must stay until the session has looked, which reads it.
        let never_read = fs::FileTimes::new().set_accessed(UNIX_EPOCH);
        fs::File::open(&lock)
            .unwrap()
            .set_times(never_read)
            .unwrap();
        let deadline = Instant::now() + Duration::from_secs(2);
        while lock.metadata().unwrap().accessed().unwrap() == UNIX_EPOCH
            && Instant::now() < deadline
        {
            thread::sleep(Duration::from_millis(10));
        }
        for file in lost.iter().chain([&lock]) {
            fs::remove_file(file).unwrap();
        }
        let snapshot = snapshot_of(&session, vec![put_file(&session, b"file", b"new")]);
        let refusal = session.commit(&snapshot).err().map(|error| error.kind());
        assert_eq!(refusal, removed.map(|_| ErrorKind::Locked), "{removed:?}");
        drop(session);
        commit_file(&fixture.session(), b"newer");
    }
}
