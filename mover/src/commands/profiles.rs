//! `savepoint profiles`

use savepoint_engine::error::{Error, Result};
use savepoint_manifest::{Outlook, Profile};
use serde_json::{Value, json};

use crate::output::{Output, table};

const LEGEND: [&str; 5] = [
    "",
    "NEEDS: `runtime` means that the target must say what runs the server, such as a container or a unit.",
    "SAVE: how the game is told to save first. With none, a point holds the game's own last save.",
    "EVIDENCE: tested with the real game, with a stand-in that gives its documented answers, or not run.",
    "`savepoint profiles NAME` prints one.",
];

/// List the known games, and how consistent a backup of each can be while it runs
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  savepoint profiles\n  savepoint profiles valheim > mine.yaml")]
pub struct Args {
    /// Print this profile's file
    name: Option<String>,
}

pub fn run(args: &Args) -> Result<Output> {
    match &args.name {
        Some(name) => one(name),
        None => Ok(all()),
    }
}

fn one(name: &str) -> Result<Output> {
    let text = Profile::builtin_text(name)
        .map_err(|problem| Error::usage(format!("{}; {}", problem.message, problem.remedy)))?;
    let profile = Profile::builtin(name).unwrap_or_default();
    let mut document = entry(&profile);
    document["profile"] = json!(profile);
    Ok(Output::new(text.lines().map(String::from), document))
}

fn all() -> Output {
    let names = Profile::builtin_names().into_iter();
    let profiles = Vec::from_iter(names.filter_map(Profile::builtin));
    let heading = [
        "PROFILE",
        "BEST LIVE LEVEL",
        "BY",
        "NEEDS",
        "SAVE",
        "PLAYERS",
        "EVIDENCE",
    ];
    let mut rows = vec![heading.map(String::from)];
    rows.extend(profiles.iter().map(row));
    let lines = table(&rows).into_iter().chain(LEGEND.map(String::from));
    Output::new(lines, profiles.iter().map(entry).collect())
}

fn entry(profile: &Profile) -> Value {
    let mut entry = json!(profile.outlook());
    entry["name"] = json!(profile.name);
    entry["description"] = json!(profile.description);
    entry
}

fn row(profile: &Profile) -> [String; 7] {
    let Outlook {
        level,
        by,
        needs,
        saves_by,
        counts_players,
        announces,
        evidence,
    } = profile.outlook();
    let list = |words: Vec<&str>| match words.is_empty() {
        true => "-".to_owned(),
        false => words.join(", "),
    };
    let players = [
        counts_players.then_some("count"),
        announces.then_some("warn"),
    ];
    [
        profile.name.clone().unwrap_or_default(),
        level.to_string(),
        by.to_owned(),
        list(needs),
        saves_by.map_or("-".into(), |channel| channel.to_string()),
        list(players.into_iter().flatten().collect()),
        evidence.to_string(),
    ]
}
