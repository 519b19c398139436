//! Where credentials come from, and where they must not go.

use savepoint_tests::{Cmd, Outcome};

use crate::bucket::element;
use crate::proxy::{Fault, Proxy};
use crate::store::{SECRET, Store, USER};

/// Points every cloud's metadata service at `mock`, so that not even a bug could ask a real one.
fn with_metadata_at(command: Cmd, mock: &Proxy) -> Cmd {
    let address = format!("127.0.0.1:{}", mock.port);
    command
        .env(
            "AWS_EC2_METADATA_SERVICE_ENDPOINT",
            format!("http://{address}"),
        )
        .env("IDENTITY_ENDPOINT", format!("http://{address}"))
        .env("GCE_METADATA_HOST", &address)
        .env("GCE_METADATA_IP", &address)
        .env("STORAGE_EMULATOR_HOST", &address)
        .env("AZURE_ACCOUNT_NAME", "account")
        .env("AZURE_ENDPOINT_SUFFIX", format!("localhost:{}", mock.port))
}

#[track_caller]
fn keeps_the_secret(outcome: Outcome) {
    assert!(
        !outcome.stdout.contains(SECRET) && !outcome.stderr.contains(SECRET),
        "{outcome}"
    );
}

#[test]
fn missing_credentials_fail_at_once_and_nobody_is_asked() {
    let mock = Proxy::start(None);
    let s3 = format!("s3:http://127.0.0.1:{}/bucket", mock.port);
    for (location, variable) in [
        (&*s3, "AWS_ACCESS_KEY_ID"),
        ("gs:bucket:/", "GOOGLE_APPLICATION_CREDENTIALS"),
        ("azure:container:/", "AZURE_ACCOUNT_KEY"),
    ] {
        let store = Store::at(location);
        with_metadata_at(store.savepoint("list"), &mock)
            .exits(2)
            .says(variable)
            .says("--instance-metadata");
    }
    assert_eq!(mock.take_log().len(), 0);
}

/// MinIO issues the temporary keys. The services that hand them on are stand-ins.
#[test]
fn s3_takes_temporary_keys_from_each_source() {
    let mut store = Store::s3();
    store.savepoint("backup --init").ok();
    let issued = store.assume_role("");
    let [id, secret, token, expiry] = [
        "AccessKeyId",
        "SecretAccessKey",
        "SessionToken",
        "Expiration",
    ]
    .map(|name| element(&issued, name).to_owned());
    store.variables.clear();
    let mock = Proxy::start(None);
    let list = || with_metadata_at(store.savepoint("list"), &mock);

    let keys = || {
        list()
            .env("AWS_ACCESS_KEY_ID", &id)
            .env("AWS_SECRET_ACCESS_KEY", format!("{secret}\n"))
    };
    keys().exits(1).says("403");
    keys().env("AWS_SESSION_TOKEN", &token).ok();

    let profiles = format!(
        "\u{feff}[mine]\r\naws_access_key_id = {id}\r\naws_secret_access_key={secret}\r\naws_session_token={token}\r\n[default]\r\n"
    );
    store.sandbox.write("home/.aws/credentials", profiles);
    list().env("AWS_PROFILE", "mine").ok();

    store.sandbox.write("token", SECRET);
    let web_identity = || {
        list()
            .env("AWS_WEB_IDENTITY_TOKEN_FILE", "token")
            .env("AWS_ROLE_ARN", "arn:aws:iam::1:role/backup")
            .env(
                "AWS_ENDPOINT_URL_STS",
                format!("http://127.0.0.1:{}", mock.port),
            )
    };
    let answer = issued.replace("AssumeRoleRe", "AssumeRoleWithWebIdentityRe");
    mock.inject(move |head| {
        Fault::Answer(
            if head.contains(SECRET) { 200 } else { 403 },
            answer.clone(),
        )
    });
    web_identity().ok();
    // That must not pass for a missing repository.
    mock.inject(|head| Fault::Answer(404, head.into()));
    keeps_the_secret(web_identity().exits(1));

    let answer = serde_json::json!({"AccessKeyId": id, "SecretAccessKey": secret, "Token": token, "Expiration": expiry});
    mock.inject(move |head| {
        Fault::Answer(
            200,
            if head.contains("/role ") {
                answer.to_string()
            } else {
                "role".into()
            },
        )
    });
    list().exits(2);
    list().env("SAVEPOINT_INSTANCE_METADATA", "true").ok();
}

#[test]
fn no_failure_shows_a_credential_even_if_the_server_echoes_it() {
    let mock = Proxy::start(None);
    let address = format!("127.0.0.1:{}", mock.port);
    let locations = [
        format!("rest:http://{USER}:{SECRET}@{address}/"),
        format!("s3:http://{address}/bucket"),
        "gs:bucket:/path".into(),
    ];
    for location in locations {
        let mut store = Store::at(&location);
        for name in [
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
            "GOOGLE_ACCESS_TOKEN",
        ] {
            store.set(name, SECRET);
        }
        store.set("AWS_ACCESS_KEY_ID", USER);
        for (status, code) in [(403, 1), (404, 10), (500, 1)] {
            mock.inject(move |head| {
                Fault::Answer(
                    status,
                    format!("<Error><Message>{head} {SECRET}</Message></Error>"),
                )
            });
            keeps_the_secret(
                with_metadata_at(store.savepoint("list --retry-for 1s"), &mock).exits(code),
            );
        }
    }
    let rclone = Store::at(&format!("rclone::unheard-of,pass={SECRET}:path"));
    keeps_the_secret(rclone.savepoint("list").exits(1));
}

#[test]
fn a_rest_password_can_be_part_of_the_location() {
    let mut store = Store::rest();
    store.set("RESTIC_REST_PASSWORD", "wrong");
    store.savepoint("init").exits(1).says("401");
    let encoded = SECRET.replace('-', "%2D");
    store.location = store
        .location
        .replace("//", &format!("//{USER}:{encoded}@"));
    let init = store.savepoint("init").ok();
    assert!(!init.stdout.contains(&encoded), "{init}");
}
