use savepoint_manifest::{Bus, RuntimeRef};

use crate::{example, resolve, target};

#[test]
fn every_documented_runtime_resolves() {
    let lines = example(include_str!("../../../docs/runtimes.md"), "yaml").lines();
    let runtimes = Vec::from_iter(lines.map(|line| target(line).runtime.unwrap()));
    let (name, bus) = ("minecraft.service".into(), Bus::User);
    assert!(runtimes.contains(&RuntimeRef::Unit { name, bus }));
}

#[test]
fn a_name_means_the_same_however_it_was_copied() {
    for (typed, plain) in [
        ("{docker: /mc}", "{docker: mc}"),
        ("{docker: 007}", "{docker: '007'}"),
        ("{systemd: mc@1, user: 'no'}", "{systemd: mc@1.service}"),
        (
            "{compose: {project: Games, service: mc}}",
            "{compose: {project: games, service: mc}}",
        ),
        (
            "{pelican: {url: 'https://p/', server: 12e45678, tokenEnv: T}}",
            "{pterodactyl: {url: 'https://p', server: '12e45678', tokenEnv: T}}",
        ),
    ] {
        let [typed, plain] = [typed, plain].map(|text| target(&format!("runtime: {text}")));
        assert_eq!(typed.runtime, plain.runtime);
    }
}

#[test]
fn a_mistake_is_named_and_a_key_is_never_repeated() {
    let panel = |rest: &str| format!("runtime: {{pterodactyl: {{server: 1a7ce997, {rest}}}}}");
    for (yaml, words) in [
        ("runtime: {}", "exactly one"),
        ("runtime: {docker: mc, systemd: mc}", "exactly one"),
        ("runtime: {dokcer: mc}", "did you mean \"docker\""),
        ("runtime: {docker: itzg/minecraft-server}", "not the image"),
        ("runtime: {docker: mc, user: true}", "only for a systemd"),
        ("runtime: {systemd: mc, socket: /s}", "only for a container"),
        ("runtime: {systemd: games.target}", "not the name of a"),
        ("runtime: {systemd: ../mc}", "not the name of a"),
        (
            "runtime: {docker: mc}\nhooks: {stop: [{exec: [halt]}]}",
            "replaces the hooks",
        ),
        (
            "runtime: {systemd: mc}\nhooks: {flush: [{exec: [save], inside: true}]}",
            "inside a container",
        ),
        (&panel("url: 'https://p'"), "named once"),
        (
            &panel("url: 'https://p', tokenEnv: ptlc_secret"),
            "not written",
        ),
        (
            &panel("url: 'https://u:secret@p', tokenEnv: T"),
            "more than",
        ),
    ] {
        let said = resolve(yaml).unwrap_err()[0].to_string();
        assert!(said.contains(words) && !said.contains("secret"), "{said}");
    }
}
