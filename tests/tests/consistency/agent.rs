//! The agent protocol, and plain HTTP steps.

use crate::game::*;

const BOTH_CALLS: [&str; 2] = ["agent POST /quiesce", "agent POST /unquiesce"];

#[test]
fn an_agent_is_reached_without_a_proxy_or_system_certificates() {
    let game = Game::new("builtin", "", &[AGENT]);
    let closed_port = format!("http://{}:29000", game.ip);
    let backup = game
        .savepoint("backup")
        .env("http_proxy", &closed_port)
        .env("ALL_PROXY", &closed_port);
    let point = backup
        .env("SSL_CERT_FILE", "/dev/null")
        .env("SSL_CERT_DIR", game.path("home"))
        .json();
    assert_eq!(label(&point), ["application-consistent", "quiesced"]);
    assert_eq!(game.commands(), BOTH_CALLS);
}

#[test]
fn an_agent_that_declines_counts_as_unsupported_under_each_policy() {
    let hooks = [AGENT, STATUS, STOP, START];
    let game = Game::new("builtin", STRICT, &hooks);
    game.misbehave("decline");
    game.savepoint("backup").exits(21);
    game.assert_nothing_copied();

    game.configure("", &hooks);
    let outcome = game
        .savepoint("backup --json")
        .ok()
        .says("game does not support quiesce");
    assert_eq!(label(&outcome.json()), ["best-effort", "unsupported"]);

    game.configure(STRICT_MAY_STOP, &hooks);
    assert_eq!(label(&game.backup()), ["stopped", "stopped"]);
    game.assert_resumed();
}

#[test]
fn any_other_answer_to_quiesce_is_a_failure_and_is_undone() {
    let game = Game::new("builtin", "", &[AGENT]);
    for (quirk, words) in [
        ("fail-flush", "500"),
        ("babble", "It works"),
        ("redirect", "307"),
    ] {
        game.misbehave(quirk);
        game.forget_events();
        game.savepoint("backup").exits(1).says(words);
        assert_eq!(game.commands(), BOTH_CALLS);
        game.assert_resumed();
        game.behave(quirk);
    }
    assert!(game.points().is_empty());
}

#[test]
fn an_agent_that_hangs_up_blocks_backups_only_until_it_answers_or_the_server_is_gone() {
    let game = Game::new("builtin", "", &[AGENT, STATUS]);
    for goes_away in [false, true] {
        game.misbehave("deaf");
        game.savepoint("backup").exits(1).says("nothing was copied");
        assert_eq!(game.points().len(), usize::from(goes_away));
        if goes_away {
            game.stop()
        } else {
            game.behave("deaf")
        }
        game.backup();
        assert_eq!(game.debt(), None);
    }
}

/// Makes `tls/NAME.crt` and `tls/NAME.key`, signed by `authority`, or else as an authority.
fn certificate(game: &Game, name: &str, authority: Option<&str>) {
    let signed = authority.map_or(String::new(), |ca| {
        format!("-CA tls/{ca}.crt -CAkey tls/{ca}.key -addext basicConstraints=CA:false -addext subjectAltName=IP:{}", game.ip)
    });
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    game.run(&format!("openssl req -x509 {key} -subj /CN={name} -keyout tls/{name}.key -out tls/{name}.crt {signed}")).ok();
}

#[test]
fn a_self_signed_certificate_is_accepted_only_by_an_insecure_step() {
    let game = Game::new("builtin", "", &[]);
    game.mkdir("tls");
    certificate(&game, "server", None);
    game.stop();
    game.start_with("--tls tls");
    let url = format!("https://{}:28090/unquiesce", game.ip);
    game.configure(
        "",
        &[&format!(
            "flush: [{{http: {{url: '{url}', insecure: false}}}}]"
        )],
    );
    game.misbehave("idle");
    assert!(
        !game
            .savepoint("backup")
            .run()
            .says("certificate")
            .status
            .success()
    );
    game.edit_target("insecure: false", "insecure: true");
    assert_eq!(label(&game.backup())[1], "flushed");
}

#[test]
fn mutual_tls_needs_the_right_certificate_on_both_sides() {
    let game = Game::new("builtin", "", &[]);
    game.mkdir("tls");
    for (name, authority) in [
        ("ca", None),
        ("other", None),
        ("server", Some("ca")),
        ("client", Some("ca")),
        ("stranger", Some("other")),
    ] {
        certificate(&game, name, authority);
    }
    game.stop();
    game.start_with("--tls tls");
    let backup = |ca: &str, client: &str| {
        game.configure("", &[AGENT]);
        game.edit_target("url: 'http:", &format!("caFile: tls/{ca}.crt, certFile: tls/{client}.crt, keyFile: tls/{client}.key, url: 'https:"));
        game.savepoint("backup")
            .env("SSL_CERT_FILE", "/dev/null")
            .env("SSL_CERT_DIR", game.path("home"))
    };

    backup("ca", "missing").exits(1).says("tls/missing.crt");
    backup("other", "client").exits(1).says("certificate");
    backup("ca", "stranger").exits(1);
    game.assert_nothing_copied();
    assert_eq!((game.commands(), game.debt()), (vec![], None));

    assert_eq!(
        label(&backup("ca", "client").json()),
        ["application-consistent", "quiesced"]
    );
    game.assert_resumed();
}

#[test]
fn an_http_step_sends_its_method_headers_and_body_and_its_token_is_kept_nowhere() {
    let game = Game::new("builtin", "", &[]);
    let url = format!("http://{}:28090", game.ip);
    let quiesce = format!(
        "quiesce: [{{http: {{url: '{url}/quiesce', headersEnv: {{Authorization: TOKEN}}, body: now}}, expect: 'true'}},
    {{http: {{url: '{url}/gone', method: put, status: 404}}}}]"
    );
    let unquiesce = format!(
        "unquiesce: [{{http: {{url: '{url}/unquiesce', headers: {{Authorization: s3cret}}}}}}]"
    );
    game.configure("", &[&quiesce, &unquiesce]);
    let backup = game
        .savepoint("backup")
        .env("TOKEN", "t0ken")
        .frozen_at("capture.cut");
    game.run("grep -r -e t0ken -e s3cret state").exits(1);
    backup.resume().exits(0);
    assert_eq!(
        game.commands(),
        [
            "agent POST /quiesce t0ken now",
            "agent PUT /gone",
            "agent POST /unquiesce s3cret"
        ]
    );

    game.edit_target("/gone', method: put, status: 404", "/gone?key=s3cret'");
    let outcome = game
        .savepoint("backup")
        .env("TOKEN", "t0ken")
        .exits(1)
        .says("404");
    assert!(!outcome.to_string().contains("s3cret"));
    game.assert_resumed();
}
