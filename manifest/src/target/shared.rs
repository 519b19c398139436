//! What the targets of one folder share, and how a target takes it over.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::yaml;
use crate::{Problem, TargetSpec};

/// These tell one server from another.
const NEVER_SHARED: [&str; 3] = ["name", "volumes", "runtime"];

/// Some of a target's keys, stated once for many targets.
#[derive(Clone, Debug, Default)]
pub struct Shared(pub(super) Map<String, Value>);

impl Shared {
    /// Reads YAML or JSON. Its values are judged when a target is resolved with them.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let stated = stated(bytes)?;
        match NEVER_SHARED.iter().find(|key| stated.contains_key(**key)) {
            None => Ok(Self(stated)),
            Some(key) => Err(Problem::error(
                "not-shared",
                format!("servers cannot share `{key}`"),
                "move it to each server's own file",
            )),
        }
    }

    /// Reads a target, and adds the keys that it lacks. A key that it has wins whole, even if empty.
    pub fn under(&self, target: &[u8]) -> Result<TargetSpec, Problem> {
        let mut all = self.0.clone();
        all.extend(stated(target)?);
        all.retain(|_, value| !value.is_null());
        serde_json::from_value(all.into()).map_err(unexpected)
    }
}

/// The keys that a file has, with their values as a target reads them: `1.20` stays that text.
fn stated(bytes: &[u8]) -> Result<Map<String, Value>, Problem> {
    let typed = serde_json::to_value(TargetSpec::parse(bytes)?).map_err(unexpected)?;
    let keys: Option<BTreeMap<String, IgnoredAny>> = yaml::parse(bytes)?;
    let keys = keys.unwrap_or_default().into_keys();
    Ok(keys.map(|key| (key.clone(), typed[key].clone())).collect())
}

pub(super) fn unexpected(error: serde_json::Error) -> Problem {
    let remedy = "correct it; docs/target.md describes every key";
    Problem::error("bad-yaml", error.to_string(), remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_targets_own_key_wins_whole_even_if_it_is_false_or_empty() {
        let shared = "repository: /r\nallowStop: true\nretention: {keepLast: 3}\n\
                      schedule: {cron: '0 * * * *', suspend: true}\nversions: {game: 1.20}";
        let own = "name: a\nallowStop: no\nretention:\nschedule: {cron: '5 * * * *'}\n\
                   hooks: {flush: [{exec: [sleep, 1]}]}\n";
        let merged = Shared::parse(shared.as_bytes()).unwrap();
        let whole = format!("{own}repository: /r\nversions: {{game: '1.20'}}");
        assert_eq!(
            merged.under(own.as_bytes()),
            TargetSpec::parse(whole.as_bytes())
        );
    }

    #[test]
    fn nothing_needs_to_be_shared_and_a_name_cannot_be() {
        for text in ["", "# later\n", "\u{feff}{}\r\n"] {
            let shared = Shared::parse(text.as_bytes()).unwrap();
            assert_eq!(shared.under(b""), Ok(TargetSpec::default()));
        }
        assert_eq!(Shared::parse(b"name: a").unwrap_err().code, "not-shared");
    }
}
