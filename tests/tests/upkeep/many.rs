//! One service for a folder of targets.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::Signal;
use savepoint_engine::Control;
use savepoint_host::search::{Scope, Search};
use savepoint_host::service::{self, Options};
use savepoint_tests::{PASSWORD, Sandbox, have_root, id, rig, wait_for};
use serde_json::{Value, json};

use crate::folder::{add, all, host, put, share};
use crate::webhook::webhook;

const ALWAYS: &str = "schedule: {cron: '* * * * * *'}\n";
const YEARLY: &str = "{cron: '0 0 1 1 *'}";
/// A step that ends once the file `go` exists, or the sandbox is gone.
const UNTIL_GO: &str = "{exec: [sh, -c, 'until [ -e ../go -o ! -e ../repo ]; do sleep 0.2; done']}";
const FOR_EVER: Duration = Duration::from_secs(3600);

/// The service, in this process.
struct Service(Control, Option<JoinHandle<()>>);

impl Service {
    fn start(sandbox: &Sandbox, jobs: usize, patience: Duration) -> Self {
        let mut scope = Scope::default();
        scope.searches.push(Search::Folder(sandbox.path("targets")));
        scope.settings.credentials.password = Some(PASSWORD.into());
        let options = Options {
            may_create: false,
            jobs: NonZeroUsize::new(jobs).unwrap(),
            patience,
        };
        let control = Control::default().with_rig(rig());
        let its_own = control.clone();
        let run = move || drop(service::run(&scope, options, None, &its_own).unwrap());
        Self(control, Some(std::thread::spawn(run)))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.0.cancel();
        let thread = self.1.take().filter(|_| !std::thread::panicking());
        thread.into_iter().for_each(|thread| thread.join().unwrap());
    }
}

fn record_file(sandbox: &Sandbox, server: &str) -> Option<PathBuf> {
    let mut folders = sandbox.path("state").read_dir().ok()?.flatten();
    let prefix = format!("{server}-");
    let folder = folders.find(|folder| folder.file_name().to_string_lossy().starts_with(&prefix));
    Some(folder?.path().join("run.json"))
}

fn record(sandbox: &Sandbox, server: &str) -> Value {
    let bytes = record_file(sandbox, server).and_then(|file| std::fs::read(file).ok());
    bytes.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap())
}

#[track_caller]
fn await_a_new_point(sandbox: &Sandbox, server: &str) {
    let before = record(sandbox, server)["lastPoint"].clone();
    wait_for(server, || record(sandbox, server)["lastPoint"] != before);
}

/// Makes every chore overdue, once.
fn age_the_records(sandbox: &Sandbox, servers: &[&str]) {
    for server in servers {
        let mut record = record(sandbox, server);
        (record["since"], record["upkeep"]) = (json!("2020-01-01T00:00:00Z"), json!({}));
        sandbox.write(record_file(sandbox, server).unwrap(), record.to_string());
    }
}

#[test]
fn servers_come_go_and_are_mended_while_the_others_are_backed_up() {
    let (url, posts) = webhook(0);
    let sandbox = host(&["a"], &format!("{ALWAYS}monitor: {{webhook: '{url}'}}"));
    put(&sandbox, "b.yaml", "volumez: []");
    let mut service = all(&sandbox, "run").spawn();
    await_a_new_point(&sandbox, "a");
    wait_for("word of the bad file", || {
        let is_it =
            |(_, body): &(String, Value)| body["server"] == "b" && body["succeeded"] == false;
        posts.lock().unwrap().iter().any(is_it)
    });

    add(&sandbox, "b", "");
    put(&sandbox, "twin.yaml", &sandbox.read("targets/a.yaml"));
    await_a_new_point(&sandbox, "b");
    wait_for("the clash", || {
        service.stderr().contains("twin.yaml is not run")
    });
    assert!(record(&sandbox, "twin").is_null());

    sandbox.remove("targets/b.yaml");
    wait_for("b to go", || {
        service.stderr().contains("no longer followed")
    });
    service.signal(Signal::TERM);
    let log = service.wait().exits(0).stderr;
    let saved = Vec::from_iter(log.lines().filter(|line| line.contains("saved point")));
    assert!(saved.iter().all(|line| line.contains("name=\"")), "{log}");
    assert!(
        saved.iter().any(|line| line.contains("name=\"b\"")),
        "{log}"
    );
}

#[test]
fn no_more_than_the_cap_runs_at_once_and_each_server_gets_its_turn() {
    let hooks = "hooks: {quiesce: [{exec: [sh, -c, 'mkdir ../busy || touch ../crowded; sleep 0.2']}], \
                 unquiesce: [{exec: [rm, -rf, ../busy]}]}";
    let sandbox = host(&["a", "b", "c"], &format!("{ALWAYS}{hooks}"));
    let service = Service::start(&sandbox, 1, FOR_EVER);
    (["a", "b", "c", "a"].iter()).for_each(|server| await_a_new_point(&sandbox, server));
    drop(service);
    assert!(!sandbox.exists("crowded"));
}

#[test]
fn hooks_that_hang_take_no_place_and_a_stop_resumes_every_paused_server() {
    let (sandbox, hung) = (host(&[], ALWAYS), ["a", "b", "c"]);
    for name in hung {
        let [pause, resume] =
            ["touch", "rm, -f"].map(|verb| format!("{{exec: [{verb}, ../paused-{name}]}}"));
        let hooks = format!("hooks: {{quiesce: [{pause}, {UNTIL_GO}], unquiesce: [{resume}]}}");
        add(&sandbox, name, &hooks);
    }
    let paused = || hung.map(|name| sandbox.exists(format!("paused-{name}")));
    let service = Service::start(&sandbox, 1, Duration::from_millis(300));
    wait_for("all to hang", || paused() == [true; 3]);
    add(&sandbox, "sound", "");
    await_a_new_point(&sandbox, "sound");
    assert_eq!(paused(), [true; 3]);

    service.0.cancel();
    sandbox.write("go", "");
    drop(service);
    assert_eq!(paused(), [false; 3]);
    all(&sandbox, "recover --check").ok();
}

#[test]
fn a_dead_mount_holds_up_neither_the_others_nor_a_stop() {
    if !have_root("mount") {
        return;
    }
    let sandbox = host(&["sound"], ALWAYS);
    put(
        &sandbox,
        "a.yaml",
        "volumes: [{name: world, path: ../nas/a}]\nschedule:",
    );
    put(
        &sandbox,
        "b.yaml",
        "volumes: [{name: world, path: ../nas/b}]",
    );
    add(&sandbox, "c", "repository: ../nas/repo");
    sandbox.write("nas/a/level.dat", "a");
    all(&sandbox, "--server a backup").ok();
    let beside_it = |line: &str| {
        let savepoint = sandbox.with_dead_mount("nas", r#"exec "$0" --targets targets "$@""#);
        savepoint.args(line.split(' '))
    };
    let mut service = beside_it("run --jobs 1").spawn();
    let health = beside_it("health").spawn();
    await_a_new_point(&sandbox, "sound");
    await_a_new_point(&sandbox, "sound");
    service.signal(Signal::TERM);
    service.wait().exits(0).says("abandoned");
    health
        .wait()
        .exits(1)
        .says("a:\n  error: it does not answer");
}

#[test]
fn a_restore_by_hand_goes_before_a_service_that_never_rests() {
    let slow = "hooks: {flush: [{exec: [sh, -c, 'touch ../flushing; sleep 1']}]}";
    let sandbox = host(&["a"], &format!("{ALWAYS}{slow}"));
    let first = all(&sandbox, "backup").json();
    let _service = Service::start(&sandbox, 1, FOR_EVER);
    sandbox.write("data/a/level.dat", "griefed");
    sandbox.remove("flushing");
    wait_for("a backup to begin", || sandbox.exists("flushing"));
    let restore = format!("restore {} --yes --assume-stopped", id(&first));
    all(&sandbox, &restore).ok();
    assert_eq!(sandbox.read("data/a/level.dat"), "a");
    assert_eq!(record(&sandbox, "a")["lastBackup"]["succeeded"], true);
    await_a_new_point(&sandbox, "a");
}

#[test]
fn a_shared_repository_is_pruned_and_verified_once_and_each_server_has_its_own_result() {
    let servers = ["a", "b", "c"];
    let chores = format!(
        "retention: {{keepLast: 9, prune: {YEARLY}}}\nverification: {{schedule: {YEARLY}}}"
    );
    let sandbox = host(&servers, &chores);
    all(&sandbox, "backup").ok();
    let outcomes = |chore: &str| {
        let each = || servers.map(|server| record(&sandbox, server)["upkeep"][chore].clone());
        wait_for(chore, || each().iter().all(Value::is_object));
        let each = each();
        assert!(
            each.iter().all(|done| done["time"] == each[0]["time"]),
            "{each:?}"
        );
        each.map(|done| done["succeeded"] == true)
    };
    age_the_records(&sandbox, &servers);
    let service = Service::start(&sandbox, 3, FOR_EVER);
    assert_eq!([outcomes("prune"), outcomes("verify")], [[true; 3]; 2]);
    drop(service);

    let packs = || sandbox.run("find repo/data -type f -size +50k").ok().stdout;
    assert_eq!(packs(), "");
    sandbox.write("data/b/region.mca", savepoint_tests::noise(1, 100_000));
    all(&sandbox, "--server b backup").ok();
    sandbox.remove(packs().trim());
    share(&sandbox, &format!("verification: {{schedule: {YEARLY}}}"));
    put(&sandbox, "wrong", "wrong");
    add(&sandbox, "a", "passwordFile: wrong");
    age_the_records(&sandbox, &servers);
    let _service = Service::start(&sandbox, 3, FOR_EVER);
    assert_eq!(outcomes("verify"), [true, false, true]);
}

#[test]
fn prunes_and_backups_take_turns_and_neither_fails() {
    let rest = format!("{ALWAYS}retention: {{keepLast: 1, prune: {{cron: '* * * * * *'}}}}");
    let sandbox = host(&["a", "b"], &rest);
    let mut service = all(&sandbox, "run --lock-wait 0s").spawn();
    wait_for("two prunes", || {
        service.stderr().matches("prune: ").count() >= 4
    });
    await_a_new_point(&sandbox, "a");
    let log = service.stderr();
    assert!(!log.contains("failed"), "{log}");
    service.signal(Signal::TERM);
    service.wait().exits(0);
    sandbox.check_repository();
}

#[test]
fn a_new_server_does_not_make_anew_the_missing_repository_of_the_others() {
    let sandbox = host(&["old"], ALWAYS);
    all(&sandbox, "backup").ok();
    sandbox.remove("repo");
    add(&sandbox, "new", "");
    let _service = all(&sandbox, "run --init").spawn();
    wait_for("a try", || {
        record(&sandbox, "new")["lastBackup"].is_object()
    });
    assert!(!sandbox.exists("repo"));
}

#[test]
fn a_key_that_was_withdrawn_opens_nothing_although_the_service_has_used_it() {
    let sandbox = host(&["a"], ALWAYS);
    let _service = Service::start(&sandbox, 1, FOR_EVER);
    await_a_new_point(&sandbox, "a");
    sandbox.write("new-password", "another");
    let change = "key passwd --new-password-file new-password --retry-lock 3m";
    share(&sandbox, "");
    sandbox.restic(change).ok();
    share(&sandbox, ALWAYS);
    wait_for("a refusal", || {
        let message = record(&sandbox, "a")["lastBackup"]["message"].to_string();
        message.contains("opens no key")
    });
}

#[test]
fn a_server_that_gives_way_is_resumed_and_one_that_gives_way_or_goes_is_reported() {
    let (url, posts) = webhook(0);
    let sandbox = host(&["gone", "unscheduled"], "");
    let monitor = format!("monitor: {{webhook: '{url}'}}\n");
    let hooks = "hooks: {quiesce: [{exec: ['true']}], unquiesce: [{exec: [test, -e, ../mended]}]}";
    add(&sandbox, "a", &format!("{monitor}{hooks}"));
    add(&sandbox, "gone", &monitor);
    all(&sandbox, "--server gone backup").ok();
    all(&sandbox, "--server a backup").exits(22);
    put(&sandbox, "a.yml", &sandbox.read("targets/a.yaml"));
    let _service = Service::start(&sandbox, 1, Duration::from_millis(50));
    let heard = |words: &str| {
        let has_them = |(_, body): &(String, Value)| body.to_string().contains(words);
        wait_for(words, || posts.lock().unwrap().iter().any(has_them));
    };
    heard("a.yaml is not run");
    sandbox.write("mended", "");
    wait_for("the resume", || {
        all(&sandbox, "recover --check").run().status.success()
    });

    wait_for("a start", || {
        record(&sandbox, "gone")["onlyByHand"] == false
    });
    sandbox.remove("targets/gone.yaml");
    heard("no longer backed up");
    wait_for("a start", || record(&sandbox, "unscheduled").is_object());
    all(&sandbox, "--server unscheduled health")
        .exits(1)
        .says("no `schedule`");
}
