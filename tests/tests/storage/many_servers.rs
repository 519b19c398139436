//! One process serves eight servers at once, each with its own repository, credentials and progress.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, RwLock};

use savepoint_engine::error::{Code, Result};
use savepoint_engine::restore::Approval;
use savepoint_engine::{Control, Progress, Rig};
use savepoint_host::tasks::{backup, restore};
use savepoint_host::{Settings, pool};
use savepoint_tests::{Kind, TWO_VOLUMES, Tree, binary, noise, restoring, rig, wait_for};

use crate::store::{Store, free_port};

/// A backup has paused its game and a restore has staged its files. Nothing is committed or replaced.
const HALFWAY: [&str; 2] = ["capture.cut", "restore.staged"];
const REGION: &str = "data/world/region";

const GAME: &str = "consistency: application-consistent
maxPause: 10m
hooks:
  quiesce: [{rcon: save-off}, {rcon: save-all flush}]
  unquiesce: [{rcon: save-on}]
  status: [{exec: [./game, status]}]
  stop: [{exec: [./game, stop]}]
  start: [{exec: [./start]}]
";

struct Server {
    store: Store,
    settings: Settings,
    /// No two servers have the same.
    region_bytes: u64,
    has_game: bool,
}

impl Server {
    fn new(number: usize) -> Self {
        let secret = format!("storage-secret-{number}");
        let mut store = Store::local().with_secret(&secret);
        match number % 4 {
            0 => store = store.serve_s3(),
            1 => store = store.serve_rest(""),
            _ => store.location = store.sandbox.path("repo").display().to_string(),
        }
        let password = format!("password-{number}");
        store.set("RESTIC_PASSWORD", &password);
        let mut settings = store.sandbox.settings();
        settings.repository = Some(store.location.clone());
        settings.credentials.password = Some(password);
        for (name, value) in &store.variables {
            settings.credentials.storage.set(name, value);
        }
        let region = noise(number as u64, 100_000 * (number + 1));
        store.sandbox.write(REGION, &region);
        let server = Self {
            store,
            settings,
            region_bytes: region.len() as u64,
            has_game: number < 3,
        };
        if server.has_game {
            server.start_game(&format!("rcon-{number}"));
        }
        server
    }

    /// It is idle, so that its volumes can be compared.
    fn start_game(&self, password: &str) {
        let (sandbox, address) = (&self.store.sandbox, format!("127.0.0.1:{}", free_port()));
        let rcon = format!("rcon: {{address: '{address}', passwordFile: rcon-password}}");
        let target = format!("name: survival\n{TWO_VOLUMES}{GAME}{rcon}");
        sandbox.write("target.yaml", target);
        sandbox.write("rcon-password", password);
        std::os::unix::fs::symlink(binary("test-game"), sandbox.path("game")).unwrap();
        let start = format!("start data/world data/extra --rcon {address} --password {password}");
        sandbox.write_script("start", &format!("exec ./game {start}"));
        sandbox
            .run("sh -c")
            .arg("./game misbehave idle && ./start")
            .ok();
    }

    /// When the game was paused and resumed, stopped and started.
    fn game_log(&self) -> Vec<String> {
        let log = self.store.sandbox.read("control/events.log");
        let is_change = |line: &&str| {
            ["saving is", "sto", "sta"]
                .iter()
                .any(|s| line.starts_with(s))
        };
        log.lines().filter(is_change).map(String::from).collect()
    }

    fn volumes(&self, folder: &str) -> Tree {
        self.store.sandbox.tree(folder).without_folder_times()
    }

    fn backup(&self, control: &Control) -> Result<()> {
        let request = backup::Request {
            may_create: true,
            ..backup::Request::default()
        };
        let taken = backup::backup(&self.settings, &request, control)?;
        taken.resume_failure.map_or(Ok(()), Err)
    }

    fn restore(&self, control: &Control) -> Result<()> {
        let request = restoring("latest");
        restore::restore(&self.settings, &request, Approval::Given, control).map(drop)
    }

    /// Stock restic gets in with this server's credentials, and finds exactly `expected`.
    fn assert_only_point_holds(&self, expected: &Tree) {
        assert_eq!(self.count("snapshots"), 1);
        self.store
            .restic("restore latest --no-lock --target out")
            .ok();
        self.volumes("out/volumes")
            .without_root()
            .assert_eq(&expected.clone().without_root());
    }

    fn count(&self, files: &str) -> usize {
        let list = self.store.restic(&format!("list {files} --no-lock"));
        list.ok().stdout.lines().count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.has_game {
            self.store
                .sandbox
                .command(binary("test-game"))
                .arg("stop")
                .run();
        }
    }
}

/// The bytes done and the bytes in all, as each activity first ended.
type Activities = BTreeMap<&'static str, (u64, u64)>;

/// Holds all the tasks halfway, cancels one, and lets them go on. The others must succeed.
fn all_at_once(
    servers: &[Server],
    cancelled: usize,
    task: impl Fn(usize, &Control) -> Result<()> + Sync,
) -> Vec<Activities> {
    let gate = Arc::new(RwLock::new(()));
    let calls = Vec::from_iter(servers.iter().map(|_| Call::new(Arc::clone(&gate))));
    let task = &|number, control: &Control| {
        pool::new(pool::Size::Full, || {})?.install(|| task(number, control))
    };
    std::thread::scope(|scope| {
        let closed = gate.write().unwrap();
        let numbered = calls.iter().enumerate();
        let threads = numbered.map(|(n, call)| scope.spawn(move || task(n, &call.control)));
        let threads = Vec::from_iter(threads);
        wait_for("all to be halfway", || {
            let mut all = calls.iter().zip(&threads);
            all.all(|(call, thread)| call.is_halfway.load(SeqCst) || thread.is_finished())
        });
        calls[cancelled].control.cancel();
        drop(closed);
        for (number, thread) in threads.into_iter().enumerate() {
            let outcome = thread.join().unwrap();
            let code = outcome.as_ref().err().map(|error| error.code);
            let expected = (number == cancelled).then_some(Code::Interrupted);
            assert_eq!(code, expected, "server {number}: {outcome:?}");
            assert!(calls[number].is_halfway.load(SeqCst), "server {number}");
        }
    });
    let activities = |call: &Call| call.activities.lock().unwrap().clone();
    calls.iter().map(activities).collect()
}

struct Call {
    control: Control,
    is_halfway: Arc<AtomicBool>,
    activities: Arc<Mutex<Activities>>,
}

impl Call {
    fn new(gate: Arc<RwLock<()>>) -> Self {
        let (is_halfway, activities) = (
            Arc::<AtomicBool>::default(),
            Arc::<Mutex<Activities>>::default(),
        );
        let (arrived, seen) = (Arc::clone(&is_halfway), Arc::clone(&activities));
        let at_step = move |step: &str| {
            if HALFWAY.contains(&step) {
                arrived.store(true, SeqCst);
                drop(gate.read());
            }
            Ok(())
        };
        let last = Mutex::new(None);
        let progress = Progress::watched_by(move |now| {
            let before = std::mem::replace(&mut *last.lock().unwrap(), now);
            if let (Some(ended), None) = (before, now) {
                let mut seen = seen.lock().unwrap();
                seen.entry(ended.activity)
                    .or_insert((ended.done, ended.total));
            }
        });
        let rig = Rig {
            at_step: Some(Box::new(at_step)),
            ..rig()
        };
        Self {
            control: Control::default().with_rig(rig).with_progress(progress),
            is_halfway,
            activities,
        }
    }
}

fn bytes(tree: &Tree) -> u64 {
    let sizes = tree.0.values().map(|entry| match entry.kind {
        Kind::File { size, .. } => size,
        _ => 0,
    });
    sizes.sum()
}

#[test]
fn eight_servers_back_up_and_restore_at_once_and_a_cancel_stops_only_one() {
    const NOT_SAVED: usize = 0;
    const NOT_RESTORED: usize = 1;
    const PAUSE: [&str; 2] = ["saving is off", "saving is on"];
    const START: &str = "started at turn 0";
    let servers = std::thread::scope(|scope| {
        let starting = Vec::from_iter((0..8).map(|n| scope.spawn(move || Server::new(n))));
        Vec::from_iter(starting.into_iter().map(|thread| thread.join().unwrap()))
    });
    let all_volumes = || Vec::from_iter(servers.iter().map(|server| server.volumes("data")));

    let saved = all_volumes();
    let progress = all_at_once(&servers, NOT_SAVED, |n, control| servers[n].backup(control));
    for (n, server) in servers.iter().enumerate() {
        let bytes = bytes(&saved[n]);
        assert_eq!(progress[n]["backing up"], (bytes, bytes), "server {n}");
        match n {
            NOT_SAVED => assert_eq!(server.count("snapshots"), 0),
            _ => server.assert_only_point_holds(&saved[n]),
        }
        server.store.sandbox.write(REGION, "griefed");
        server
            .store
            .sandbox
            .write("data/extra/later", "in no point");
    }

    // The server that has no point yet takes one, while the others restore.
    let played = all_volumes();
    let progress = all_at_once(&servers, NOT_RESTORED, |n, control| match n {
        NOT_SAVED => servers[n].backup(control),
        _ => servers[n].restore(control),
    });
    servers[NOT_SAVED].assert_only_point_holds(&played[NOT_SAVED]);
    for (n, server) in servers.iter().enumerate() {
        let is_restored = ![NOT_SAVED, NOT_RESTORED].contains(&n);
        let expected = if is_restored { &saved[n] } else { &played[n] };
        server.volumes("data").assert_eq(expected);
        if n != NOT_SAVED {
            let bytes = server.region_bytes;
            assert_eq!(progress[n]["writing"], (bytes, bytes), "server {n}");
        }
        assert_eq!(server.count("locks"), 0, "server {n}");
        server.store.check();
    }
    let paused_once = [&[START][..], &PAUSE].concat();
    let paused_twice = [&paused_once[..], &PAUSE].concat();
    assert_eq!(servers[NOT_SAVED].game_log(), paused_twice);
    assert_eq!(servers[NOT_RESTORED].game_log(), paused_once);
    assert_eq!(
        servers[2].game_log(),
        [&paused_once[..], &["stopped", START]].concat()
    );
}
