//! Buckets with versions and Object Lock, on MinIO.

use jiff::Timestamp;
use savepoint_tests::{Cmd, TWO_VOLUMES, noise};
use serde_json::{Value, json};

use crate::bucket::{Bucket, Version, element};
use crate::proxy::Fault;
use crate::store::Store;

fn protection(doctor: Cmd) -> String {
    let report = doctor.json();
    let mut checks = report["checks"].as_array().unwrap().iter();
    let check = checks.find(|check| check["name"] == "protection").unwrap();
    let [verdict, detail] = ["verdict", "detail"].map(|key| check[key].as_str().unwrap());
    format!("{verdict}: {detail}")
}

#[track_caller]
fn assert_doctor(doctor: Cmd, verdict: &str, words: &str) {
    let said = protection(doctor);
    assert!(said.starts_with(verdict) && said.contains(words), "{said}");
}

fn ids(points: Value) -> Vec<Value> {
    let points = points.as_array().unwrap().iter();
    points.map(|point| point["id"].clone()).collect()
}

/// All that the backup's credentials can do to the files. They are the server's root.
fn wreck(bucket: &Bucket) {
    let all = bucket.versions();
    let by_id = |one: &Version| format!("/{}?versionId={}", one.key, one.id);
    let by_name = || {
        bucket
            .files()
            .into_iter()
            .map(|file| format!("/{}", file.key))
    };
    let bypass = "-X DELETE -H x-amz-bypass-governance-retention:true";
    bucket.curl(bypass, all.iter().map(by_id)).ok();
    // The checksum is that of the word.
    let overwrite = "-f --fail-early -X PUT -d ransom -H Content-MD5:kH5xd2dtjvoCoZ8pzur4HQ==";
    bucket.curl(overwrite, by_name()).ok();
    bucket
        .curl(bypass, bucket.versions().iter().map(by_id))
        .ok();
    bucket.curl("-f --fail-early -X DELETE", by_name()).ok();
    assert!(bucket.files().is_empty());
    // Enough to push the real packs off the first page of a listing.
    bucket
        .curl(
            "-f --fail-early -X PUT -H Content-Length:0 -H Content-MD5:1B2M2Y8AsgTpgAmY7PhCfg==",
            ["/some/path/data/0%20%2B[1-1001]"],
        )
        .ok();
}

#[test]
fn the_world_is_restored_after_all_was_deleted_and_overwritten() {
    let mut store = Store::s3();
    store.set("RESTIC_CACHE_DIR", "cache");
    let (bucket, sandbox) = (Bucket(&store), &store.sandbox);
    bucket.create_lockable();
    bucket.lock_for("COMPLIANCE", 1);
    let too_early = Timestamp::now();
    sandbox.write("data/world/region.mca", noise(1, 300_000));
    store.savepoint("backup --init").ok();
    let (first, after_the_first) = (sandbox.tree("data/world"), Timestamp::now());
    sandbox.write("data/world/region.mca", noise(2, 300_000));
    store.savepoint("backup").ok();
    let points = ids(store.savepoint("list").json());
    let label = points[0].as_str().unwrap();
    store.savepoint(&format!("forget {label} --yes")).ok();
    store.savepoint("prune").ok();
    store.check();
    assert_eq!(ids(store.savepoint("list").json()), points[1..]);
    let (world, cached) = (sandbox.tree("data/world"), sandbox.tree("cache").files());
    let before = Timestamp::now();
    let as_of = |time: Timestamp, line: &str| store.savepoint(&format!("{line} --as-of {time}"));

    // Looking back writes nothing, in the bucket or in the cache.
    let versions = bucket.versions().len();
    assert_eq!(ids(as_of(after_the_first, "list").json()), points[..1]);
    as_of(too_early, "list")
        .exits(10)
        .says("there was no repository");
    as_of(before, "keep latest").exits(1).says("read-only");
    for line in ["backup", "prune", "run"] {
        as_of(before, line).exits(2).says("leave out --as-of");
    }
    assert_eq!(bucket.versions().len(), versions);
    assert_eq!(sandbox.tree("cache").files(), cached);

    wreck(&bucket);
    sandbox.write("data/world/region.mca", "encrypted");
    sandbox.remove("data/world/level.dat");
    store.savepoint("list").exits(10);
    store.savepoint("verify").exits(10);
    let health = store.savepoint("health").exits(1).stdout;

    as_of(before, "verify").ok().says("no damage found");
    assert_eq!(store.savepoint("health").exits(1).stdout, health);
    as_of(before, "export latest world.tar").ok();
    as_of(after_the_first, "restore latest --to first").ok();
    sandbox.tree("first/world").assert_eq(&first);
    let restore = "restore latest --yes --assume-stopped";
    as_of(before, restore).exits(20).says("--no-safety-point");
    assert_eq!(sandbox.read("data/world/region.mca"), "encrypted");
    as_of(before, &format!("{restore} --no-safety-point")).ok();
    sandbox.tree("data/world").assert_eq(&world);

    let setup = as_of(
        before,
        &format!("setup --dry-run --into srv --from {}", store.location),
    );
    setup.ok().says("its schedule is suspended");
    as_of(before, "drill")
        .run()
        .says("the past cannot be changed");

    let rescued = "copies: [{name: rescued, repository: rescued, passwordEnv: RESTIC_PASSWORD}]";
    sandbox.write(
        "target.yaml",
        format!("{}\n{rescued}", sandbox.read("target.yaml")),
    );
    as_of(before, "copy rescued --init").ok();
    // The marks of deletions are not locked, and with them gone the forgotten point is back.
    assert_eq!(ids(store.savepoint("--copy rescued list").json()), points);
    store.savepoint("--copy rescued verify").ok();
}

/// Temporary keys of MinIO's, which may do all but `action`.
fn denied(store: &Store, action: &str, line: &str) -> Cmd {
    let statement = |effect, action| json!({"Effect": effect, "Action": [action], "Resource": ["arn:aws:s3:::*"]});
    let policy = json!({"Version": "2012-10-17", "Statement": [statement("Allow", "s3:*"), statement("Deny", action)]});
    let issued = store.assume_role(&format!("--data-urlencode Policy={policy}"));
    store
        .savepoint(line)
        .env("AWS_ACCESS_KEY_ID", element(&issued, "AccessKeyId"))
        .env("AWS_SECRET_ACCESS_KEY", element(&issued, "SecretAccessKey"))
        .env("AWS_SESSION_TOKEN", element(&issued, "SessionToken"))
}

#[test]
fn upkeep_extends_the_lock_and_doctor_says_what_the_credentials_could_do() {
    let store = Store::s3();
    let (bucket, doctor) = (Bucket(&store), || store.savepoint("doctor"));
    let plain = format!("-r s3:http://127.0.0.1:{}/plain", store.port);
    store.savepoint(&format!("{plain} init")).ok();
    assert_doctor(
        doctor().args(plain.split(' ')),
        "warning",
        "keeps no versions",
    );
    store
        .savepoint(&format!("{plain} list --as-of now"))
        .exits(1)
        .says("keeps no versions");
    store
        .savepoint("-r repo list --as-of now")
        .exits(2)
        .says("needs an S3 bucket");

    bucket.create_lockable();
    store.savepoint("backup --init").ok();
    assert_doctor(doctor(), "warning", "they may delete versions");
    assert_doctor(
        denied(&store, "s3:DeleteObjectVersion", "doctor"),
        "warning",
        "cannot delete a version",
    );
    bucket.lock_for("GOVERNANCE", 1);
    assert_doctor(doctor(), "warning", "no lock protects 6 files");
    store
        .savepoint("prune")
        .ok()
        .says("extended the Object Lock");
    assert_doctor(doctor(), "warning", "governance mode");
    bucket.lock_for("COMPLIANCE", 10);
    let hidden = denied(&store, "s3:GetBucketObjectLockConfiguration", "doctor");
    assert_doctor(hidden, "not-checked", "does not tell");
    store.savepoint("prune").ok();
    let files = bucket.files();
    assert_eq!(bucket.days_locked(&files), vec![10; files.len()]);
    assert_doctor(doctor(), "ok", "cannot destroy");
    assert_eq!(bucket.files().len(), files.len());

    // With less than half of the period left, a backup does not wait for the next prune. It also
    // holds on to the first version of a file that was overwritten.
    bucket.lock_for("COMPLIANCE", 30);
    assert_doctor(doctor(), "warning", "which is soon");
    denied(&store, "s3:PutObjectRetention", "prune")
        .exits(1)
        .says("s3:PutObjectRetention");
    let pack = files
        .iter()
        .find(|file| file.key.contains("/data/"))
        .unwrap();
    let again = format!(
        "-f -X PUT -H x-amz-copy-source:/bucket/{} -H x-amz-metadata-directive:REPLACE",
        pack.key
    );
    bucket.curl(&again, [format!("/{}", pack.key)]).ok();
    assert!(bucket.files().iter().all(|file| file.id != pack.id));
    store.savepoint("backup").ok();
    assert_eq!(bucket.days_locked(&files), vec![30; files.len()]);
}

#[test]
fn a_copy_without_a_retention_has_its_lock_extended_too() {
    let store = Store::s3();
    let (bucket, sandbox) = (Bucket(&store), &store.sandbox);
    bucket.create_lockable();
    bucket.lock_for("COMPLIANCE", 1);
    let variables = store
        .variables
        .iter()
        .map(|(name, value)| format!("{name}={value}\n"));
    sandbox.write("far.env", String::from_iter(variables));
    let far = "name: far, passwordEnv: RESTIC_PASSWORD, environmentFile: far.env";
    sandbox.target(&format!(
        "{TWO_VOLUMES}copies: [{{{far}, repository: '{}'}}]",
        store.location
    ));
    sandbox.remove("data/world/level.dat");
    sandbox.savepoint("backup --init").ok();
    sandbox.savepoint("copy --init").ok();
    bucket.lock_for("COMPLIANCE", 30);
    sandbox.savepoint("doctor").ok().says("which is soon");
    sandbox.savepoint("copy").ok();
    let files = bucket.files();
    assert_eq!(bucket.days_locked(&files), vec![30; files.len()]);

    // A drill of the copy's past says nothing of today.
    let upkeep = || sandbox.savepoint("health --json").run().json()["upkeep"].take();
    let before = upkeep();
    let drill = format!("--copy far drill --as-of {}", Timestamp::now());
    sandbox.savepoint(&drill).ok();
    assert_eq!(upkeep(), before);
}

#[test]
fn an_expired_token_does_not_pass_for_a_bucket_without_a_lock() {
    let mut store = Store::s3();
    let proxy = store.behind_proxy();
    store.savepoint("backup --init").ok();
    for (code, exit) in [("MethodNotAllowed", 0), ("ExpiredToken", 1)] {
        let refusal = Fault::Answer(400, format!("<Error><Code>{code}</Code></Error>"));
        proxy.fail_always(refusal, |head| head.contains("?object-lock"));
        store.savepoint("prune").exits(exit);
    }
}
