//! A target from a container's labels: `savepoint.A.B=VALUE` sets the key `B` within `A`.
//!
//! Labels also come from images, so they are not trusted. What they change in the shared settings
//! is judged on the target that results, so no other spelling of a key gets past the check.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::shared::{Shared, unexpected};
use super::yaml::{self, flag};
use crate::text::quoted;
use crate::{Problem, Profile, RuntimeSpec, TargetSpec};

const PREFIX: &str = "savepoint.";
/// The label that makes a container a server.
pub const ENABLE_LABEL: &str = "savepoint.enable";
const DEEPEST_KEY: usize = 8;

const FREE: [&str; 14] = [
    "name",
    "versions",
    "consistency",
    "allowStop",
    "skipQuiesce",
    "maxPause",
    "allowFreeze",
    "maxFreeze",
    "sqliteLock",
    "saves",
    "stopWarning",
    "ignoreCtime",
    "schedule",
    "verification",
];
const OF_A_VOLUME: [&str; 9] = [
    "name",
    "mountPath",
    "role",
    "reason",
    "include",
    "exclude",
    "volatile",
    "essential",
    "allowEmpty",
];
const HOOKS: [&str; 8] = [
    "quiesce",
    "unquiesce",
    "flush",
    "before",
    "after",
    "players",
    "announce",
    "drill",
];
const OF_A_STEP: [&str; 16] = [
    "rcon", "console", "exec", "inside", "a2s", "ping", "raknet", "timeout", "expect", "failOn",
    "log", "file", "repeat", "lengths", "each", "optional",
];
const QUERIES: [&str; 3] = ["a2s", "ping", "raknet"];

/// A container's name, and those of its labels that are Savepoint's.
#[derive(Clone, Debug, PartialEq)]
pub struct Labelled {
    /// Also the server's, unless a label gives another.
    pub container: String,
    labels: BTreeMap<String, String>,
}

/// YAML in its one-line style.
enum Node {
    Text(String),
    Keys(BTreeMap<String, Node>),
}

impl Labelled {
    /// `None` unless it asks to be backed up. A value that is neither yes nor no fails in `spec`.
    pub fn new(container: &str, labels: &BTreeMap<String, String>) -> Option<Self> {
        let ours = labels.iter().filter(|(key, _)| key.starts_with(PREFIX));
        let labelled = Self {
            container: container.to_owned(),
            labels: ours
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
        };
        (labelled.is_enabled() != Ok(false)).then_some(labelled)
    }

    /// The shared settings, as the labels change them.
    pub fn spec(&self, shared: &Shared) -> Result<TargetSpec, Problem> {
        self.is_enabled()?;
        let shared = without_the_hosts_console(shared);
        let mut root = Node::of(&shared.0.clone().into());
        for (label, value) in self.labels.iter().filter(|(key, _)| *key != ENABLE_LABEL) {
            let keys = label[PREFIX.len()..].splitn(DEEPEST_KEY, '.');
            let place = root.at(keys);
            *place.ok_or_else(|| overlapping(label))? = Node::of_label(label, value)?;
        }
        let mut spec: TargetSpec = yaml::parse(root.text().as_bytes()).map_err(without_line)?;
        let [before, after] = [&shared.under(b"")?, &spec].map(serde_json::to_value);
        check(
            &[],
            &before.map_err(unexpected)?,
            &after.map_err(unexpected)?,
        )?;
        spec.name.get_or_insert_with(|| self.container.clone());
        spec.runtime = Some(RuntimeSpec {
            docker: Some(self.container.clone()),
            ..RuntimeSpec::default()
        });
        Ok(spec)
    }

    fn is_enabled(&self) -> Result<bool, Problem> {
        let value = self.labels.get(ENABLE_LABEL).map(String::as_str);
        flag(Value::from(value)).map_err(|why| {
            let message = format!("{ENABLE_LABEL}: {why}");
            Problem::error("bad-label", message, "set it to true")
        })
    }
}

impl Node {
    fn of(value: &Value) -> Self {
        match value {
            Value::Object(keys) => {
                let set = keys.iter().filter(|(_, value)| !value.is_null());
                Self::Keys(
                    set.map(|(key, value)| (key.clone(), Self::of(value)))
                        .collect(),
                )
            }
            other => Self::Text(other.to_string()),
        }
    }

    /// A list or a mapping is kept as it is written, so that `1.20` in it stays that text.
    fn of_label(label: &str, value: &str) -> Result<Self, Problem> {
        let value = value.trim();
        if !value.starts_with(['[', '{']) {
            return Ok(Self::Text(Value::from(value).to_string()));
        }
        let alone = yaml::parse::<serde::de::IgnoredAny>(value.as_bytes());
        alone.map_err(|problem| without_line(problem).within(&quoted(label)))?;
        Ok(Self::Text(format!("{value}\n").replace('\n', "\n  ")))
    }

    fn at<'a>(&mut self, mut keys: impl Iterator<Item = &'a str>) -> Option<&mut Self> {
        keys.try_fold(self, |node, key| match node {
            Self::Keys(keys) => Some(
                keys.entry(key.into())
                    .or_insert(Self::Keys(BTreeMap::new())),
            ),
            Self::Text(_) => None,
        })
    }

    fn text(&self) -> String {
        let pair =
            |(key, node): (&String, &Self)| format!("{}: {}", Value::from(&**key), node.text());
        match self {
            Self::Text(text) => text.clone(),
            Self::Keys(keys) => format!("{{{}}}", Vec::from_iter(keys.iter().map(pair)).join(", ")),
        }
    }
}

/// Labels choose the commands, and the container hears the password. So the defaults give it
/// neither a password from a file of the host nor another machine's console.
fn without_the_hosts_console(shared: &Shared) -> Shared {
    let mut shared = shared.clone();
    if let Some(Value::Object(rcon)) = shared.0.get_mut("rcon") {
        rcon.retain(|key, value| key == "passwordEnv" || (key == "address" && is_local(value)));
    }
    if let Some(Value::Object(console)) = shared.0.get_mut("console") {
        console.retain(|key, value| stays_inside(key, value));
    }
    shared
}

/// Whether this key of `console` leads only into the container and its volumes.
fn stays_inside(key: &str, value: &Value) -> bool {
    match key {
        "stdin" | "fifo" | "tmux" | "screen" | "passwordEnv" => true,
        "telnet" | "webRcon" => value.is_null() || is_local(value),
        "log" => !value.as_str().unwrap_or_default().starts_with('/'),
        _ => false,
    }
}

fn is_local(address: &Value) -> bool {
    let parts = address.as_str().and_then(|text| text.rsplit_once(':'));
    matches!(parts, Some(("localhost" | "127.0.0.1", _)))
}

/// Fails unless a label may turn `before` into `after` at `path`.
fn check(path: &[&str], before: &Value, after: &Value) -> Result<(), Problem> {
    if before == after || is_allowed(path, after) {
        return Ok(());
    }
    let is_a_mapping = |value: &Value| value.is_object() || value.is_null();
    if !is_a_mapping(before) || !is_a_mapping(after) {
        return Err(forbidden(path));
    }
    let keys = [before, after].into_iter().filter_map(Value::as_object);
    let keys = BTreeSet::from_iter(keys.flat_map(Map::keys));
    keys.into_iter()
        .try_for_each(|key| check(&[path, &[key.as_str()]].concat(), &before[key], &after[key]))
}

fn is_allowed(path: &[&str], value: &Value) -> bool {
    let items = || value.as_array().into_iter().flatten();
    let has_only = |item: &Value, allowed: &[&str]| {
        let mut keys = item.as_object().into_iter().flat_map(Map::keys);
        keys.all(|key| allowed.contains(&key.as_str()))
    };
    let text = value.as_str().unwrap_or_default();
    match path {
        ["profile"] => Profile::builtin(text).is_some(),
        ["volumes"] => items().all(|volume| has_only(volume, &OF_A_VOLUME)),
        [key] => FREE.contains(key),
        // A prune locks every server out of the repository.
        ["retention", key] => *key != "prune",
        ["drill", key] => !matches!(*key, "scratch" | "unconfined"),
        ["monitor", "maxAge"] | ["rcon", "passwordEnv"] => true,
        ["rcon", "address"] => is_local(value),
        ["console", key] => stays_inside(key, value),
        ["hooks", hook] if HOOKS.contains(hook) => items().all(|step| {
            has_only(step, &OF_A_STEP)
                && (step["exec"].is_null() || step["inside"] == true)
                && QUERIES
                    .iter()
                    .all(|key| step[key].is_null() || is_local(&step[key]))
        }),
        _ => false,
    }
}

fn forbidden(path: &[&str]) -> Problem {
    let remedy = match path {
        ["profile"] => format!("use one of {}", Profile::builtin_names().join(", ")),
        ["volumes"] => "name a volume by its mountPath, and give it no path".into(),
        ["rcon", "address"] | ["console", "telnet" | "webRcon"] => "use localhost:PORT, which means the container".into(),
        ["console", "log"] => "write its path from a volume's root, like logs/latest.log".into(),
        ["hooks", hook] if HOOKS.contains(hook) => {
            "use `rcon` or `console` steps, queries of localhost, or `exec` steps with `inside: true`".into()
        }
        _ => "set it in the defaults, or give the container a target file".into(),
    };
    let message = format!(
        "a label may not set {} to this value, since that reaches beyond the container",
        path.join(".")
    );
    Problem::error("forbidden-label", message, remedy)
}

fn overlapping(label: &str) -> Problem {
    let message = format!("{} lies within a value that is given whole", quoted(label));
    Problem::error(
        "bad-label",
        message,
        "write that value as [a, b] or {key: value} in one label",
    )
}

/// Drops the line number, which is that of the YAML made from the labels: the user never saw it.
fn without_line(mut problem: Problem) -> Problem {
    let rest = problem.message.strip_prefix("line ");
    if let Some((_, rest)) = rest.and_then(|rest| rest.split_once(": ")) {
        problem.message = rest.to_owned();
    }
    problem
}

#[cfg(test)]
mod tests {
    use super::*;

    // No container gets this console.
    const SHARED: &str = "rcon: {address: 'example.invalid:1', passwordFile: /secret}\n\
                          console: {telnet: 'example.invalid:1', passwordFile: /secret, log: /host.log}\n\
                          repository: /r\nschedule: {cron: '0 * * * *', timeZone: Europe/Berlin}\n\
                          monitor: {webhookEnv: HOOK}\nhooks: {flush: [{exec: [sync]}]}\n";

    fn labelled(lines: &[&str]) -> Option<Labelled> {
        let pairs = lines.iter().map(|line| line.split_once('=').unwrap());
        let labels = pairs.map(|(key, value)| (format!("savepoint.{key}"), value.to_owned()));
        Labelled::new("mc", &labels.collect())
    }

    fn spec(lines: &[&str]) -> Result<TargetSpec, Problem> {
        let labelled = labelled(&[&["enable=True"], lines].concat()).unwrap();
        labelled.spec(&Shared::parse(SHARED.as_bytes()).unwrap())
    }

    #[test]
    fn each_label_changes_one_key_of_the_shared_settings() {
        let labels = [
            "schedule.cron=*/5 * * * *",
            "retention.keepLast=3",
            "allowStop=yes",
            "versions={game: 1.20} # pinned",
            "volumes=[{name: world,\nmountPath: /data, exclude: [logs]}]",
            "hooks.quiesce=[{exec: [save, off], inside: true}, {rcon: save-all}]",
            "rcon.address=localhost:25575",
            "monitor.maxAge=1h",
            "console.stdin=true",
            "console.log=logs/*.log",
        ];
        let file = "name: mc\nruntime: {docker: mc}\nrepository: /r\nallowStop: true\n\
            schedule: {cron: '*/5 * * * *', timeZone: Europe/Berlin}\nretention: {keepLast: 3}\n\
            versions: {game: '1.20'}\nvolumes: [{name: world, mountPath: /data, exclude: [logs]}]\n\
            hooks: {flush: [{exec: [sync]}], quiesce: [{exec: [save, 'off'], inside: true}, {rcon: save-all}]}\n\
            console: {stdin: true, log: logs/*.log}\n\
            rcon: {address: 'localhost:25575'}\nmonitor: {webhookEnv: HOOK, maxAge: 1h}";
        assert_eq!(spec(&labels), TargetSpec::parse(file.as_bytes()));
    }

    #[test]
    fn no_label_reaches_beyond_its_container() {
        for label in [
            "repository=/elsewhere",
            "passwordFile=/secret",
            "stateDir=/elsewhere",
            "engine=restic",
            "profile=../mine.yaml",
            "runtime.docker=other",
            "volumes=[{name: a, path: /elsewhere}]",
            "hooks.flush=[{exec: [id]}]",
            "hooks.flush=[{exec: [id], inside: false}]",
            "hooks={flush: [{http: {url: 'http://example.invalid'}}]}",
            "hooks.stop=[{rcon: stop}]",
            "rcon.passwordFile=/secret",
            "rcon={address: 'example.invalid:1'}",
            "console.passwordFile=/secret",
            "console.log=/elsewhere/*.log",
            "console.telnet=example.invalid:1",
            "console={webRcon: 'example.invalid:1'}",
            "hooks.players=[{a2s: 'example.invalid:1'}]",
            "hooks.announce=[{exec: [id]}]",
            "agent.url=http://example.invalid",
            "monitor.webhook=http://example.invalid",
            "monitor={}",
            "retention.prune.cron=* * * * *",
        ] {
            assert_eq!(
                spec(&[label]).unwrap_err().code,
                "forbidden-label",
                "{label}"
            );
        }
        assert!(spec(&["volumes=[], stateDir: /elsewhere"]).is_err());
        assert_eq!(spec(&["name=a\", stateDir: \"b"]).unwrap().state_dir, None);
    }

    #[test]
    fn mistakes_are_named() {
        assert_eq!(labelled(&["enable=false"]), None);
        assert_eq!(labelled(&["name=a"]), None);
        let unclear = labelled(&["enable=maybe"]).unwrap();
        assert!(unclear.spec(&Shared::default()).is_err());
        let problem = spec(&["retention.keeplast=3"]).unwrap_err();
        assert_eq!(problem.message, "unknown key \"keeplast\"");
        assert_eq!(spec(&["repository.a=b"]).unwrap_err().code, "bad-label");
    }
}
