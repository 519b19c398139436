//! What of a stored target is in force again. Whoever can write to the repository can have written
//! it, so nothing runs a command or sends a secret away without consent.

use serde::Serialize;
use serde_json::{Value, json};

use super::keys::{Sort, sort};
use super::secrets::{is_local, lacks_a_secret};
use super::{Keys, StoredTarget, unusable};
use crate::{Problem, Profile, TargetSpec};

const HOOKS: &str = "hooks";
/// A step with only these keys speaks to nothing but the game. Whoever can alter the repository
/// controls the game anyway, through the files that are restored.
const OF_A_HARMLESS_STEP: [&str; 14] = [
    "rcon", "agent", "a2s", "ping", "raknet", "timeout", "expect", "failOn", "log", "file",
    "repeat", "lengths", "each", "optional",
];
/// One of these without the others could leave the server paused or stopped.
const TOGETHER: [&[&str]; 3] = [
    &["quiesce", "unquiesce"],
    &["stop", "start", "status"],
    &["before", "after"],
];
/// A key of a step, and a section that such a step needs. A panel's console comes with the runtime.
const NEEDS: [(&str, &str); 6] = [
    ("rcon", "rcon"),
    ("agent", "agent"),
    ("console", "console"),
    ("log", "console"),
    ("console", "runtime"),
    ("inside", "runtime"),
];

/// A target that can be written to a file.
pub struct Revived {
    /// What is in force.
    pub target: Keys,
    /// Likewise, of a profile that is not built in.
    pub profile: Option<Keys>,
    /// What the user must be shown.
    pub guarded: Vec<Guarded>,
}

/// A section or a hook that is off, or on only by consent.
#[derive(Clone, Debug, Serialize)]
pub struct Guarded {
    /// Such as `agent` or `hooks.stop`.
    pub key: String,
    pub value: Value,
    pub state: Gate,
}

/// Whether it is in force, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gate {
    Enabled,
    NeedsConsent,
    /// A part of it was withheld.
    LacksSecret,
    /// It cannot work without another that is off.
    NeedsAnother,
    /// This version would not have stored it.
    Unknown,
}

impl StoredTarget {
    /// `has_consent` says that the user has seen what is guarded, and wants it enabled.
    pub fn revive(&self, has_consent: bool) -> Revived {
        let consent = match has_consent {
            true => Gate::Enabled,
            false => Gate::NeedsConsent,
        };
        let (mut target, mut profile) = (self.target.clone(), self.profile.clone());
        // Any other name would be the path of a file on this machine.
        let named = target.get("profile").and_then(Value::as_str);
        let builtin = named.filter(|_| profile.is_none());
        let builtin = builtin.and_then(Profile::builtin);
        if builtin.is_none() {
            target.remove("profile");
        }
        let mut own = take_hooks(&mut target);
        let mut inherited = profile.as_mut().map(take_hooks).unwrap_or_default();
        inherited.retain(|name, _| !own.contains_key(name));

        let mut guarded = guard_sections(&mut target, consent);
        forget_a_missing_copy(&mut target);
        if let Some(profile) = &mut profile {
            guarded.extend(guard_sections(profile, consent));
        }
        let trusted = builtin.and_then(|builtin| json!(builtin)[HOOKS].as_object().cloned());
        let stored = own.clone().into_iter().chain(inherited.clone()).collect();
        let hooks = guard_hooks(&stored, trusted.unwrap_or_default(), &guarded, consent);
        for hook in hooks.iter().filter(|hook| hook.is_off()) {
            let name = hook.hook().unwrap_or_default();
            inherited.remove(name);
            own.insert(name.into(), json!([]));
            if name == "players" {
                guarded.extend(go_by_the_clock(&mut target));
            }
        }
        guarded.extend(hooks);
        target.insert(HOOKS.into(), own.into());
        if let Some(profile) = &mut profile {
            profile.insert(HOOKS.into(), inherited.into());
            // An empty profile is refused.
            profile.entry("description").or_insert("Recovered".into());
        }
        Revived {
            target,
            profile,
            guarded,
        }
    }
}

impl Revived {
    /// As they would be read from their files.
    pub fn parse(&self) -> Result<(TargetSpec, Option<Profile>), Problem> {
        let spec = serde_json::from_value(self.target.clone().into());
        let profile = (self.profile.clone()).map(|keys| serde_json::from_value(keys.into()));
        Ok((
            spec.map_err(unusable)?,
            profile.transpose().map_err(unusable)?,
        ))
    }
}

impl Guarded {
    pub fn is_off(&self) -> bool {
        self.state != Gate::Enabled
    }

    /// Its name, if it is a hook.
    pub fn hook(&self) -> Option<&str> {
        self.key.strip_prefix("hooks.")
    }
}

fn take_hooks(keys: &mut Keys) -> Keys {
    match keys.remove(HOOKS) {
        Some(Value::Object(hooks)) => hooks,
        _ => Keys::new(),
    }
}

/// Removes the sections that are off.
fn guard_sections(keys: &mut Keys, consent: Gate) -> Vec<Guarded> {
    let mut guarded = Vec::new();
    keys.retain(|key, value| {
        let state = match sort(key) {
            Sort::Plain => return true,
            Sort::Local | Sort::Unknown => Gate::Unknown,
            Sort::Active if lacks_a_secret(value) => Gate::LacksSecret,
            Sort::Active if stays_with_the_game(key, value) => return true,
            Sort::Active => consent,
        };
        let (key, value) = (key.clone(), value.clone());
        guarded.push(Guarded { key, value, state });
        state == Gate::Enabled
    });
    guarded
}

/// Whether the section is safe without consent. One that is not could type into a terminal, or send
/// any file of this machine away as a password.
fn stays_with_the_game(section: &str, value: &Value) -> bool {
    let lacks = |keys: &[&str]| keys.iter().all(|key| value[key].is_null());
    let is_here = |key: &str| value[key].is_null() || value[key].as_str().is_some_and(is_local);
    match section {
        // serde also reads a section from a list of its values.
        _ if !value.is_object() => false,
        "rcon" => is_here("address"),
        "console" => lacks(&["tmux", "screen", "fifo"]) && is_here("telnet") && is_here("webRcon"),
        "runtime" => lacks(&["pterodactyl", "pelican"]),
        "monitor" => lacks(&["webhook"]),
        "drill" => lacks(&["unconfined", "scratch"]),
        _ => false,
    }
}

/// `trusted` are a built-in profile's. They are off only for want of a section or another hook.
fn guard_hooks(stored: &Keys, trusted: Keys, sections: &[Guarded], consent: Gate) -> Vec<Guarded> {
    let mut all = trusted;
    all.extend(stored.clone());
    all.retain(|_, steps| *steps != json!([]));
    let is_off = |key: &str| (sections.iter()).any(|one| one.key == key && one.is_off());
    let alone = |name: &str| {
        let steps = all.get(name)?;
        let mut keys = keys_of(steps);
        if lacks_a_secret(steps) {
            return Some(Gate::LacksSecret);
        }
        let is_harmless = keys.all(|key| OF_A_HARMLESS_STEP.contains(&key));
        let state = (stored.contains_key(name) && !is_harmless).then_some(consent);
        let needs = |key| NEEDS.iter().any(|(k, needed)| *k == key && is_off(needed));
        match state {
            None | Some(Gate::Enabled) if keys_of(steps).any(needs) => Some(Gate::NeedsAnother),
            state => state,
        }
    };
    let hook = |(name, steps): (&String, &Value)| {
        let partners = TOGETHER.iter().filter(|all| all.contains(&name.as_str()));
        let mut partners = partners.flat_map(|all| all.iter().filter_map(|name| alone(name)));
        let state = match alone(name) {
            None | Some(Gate::Enabled) if partners.any(|state| state != Gate::Enabled) => {
                Gate::NeedsAnother
            }
            state => state?,
        };
        let (key, value) = (format!("{HOOKS}.{name}"), steps.clone());
        Some(Guarded { key, value, state })
    };
    all.iter().filter_map(hook).collect()
}

fn keys_of(steps: &Value) -> impl Iterator<Item = &str> {
    let steps = steps.as_array().into_iter().flatten();
    // A step that is written as a list has no keys, and would pass for harmless.
    steps.flat_map(|step| match step.as_object() {
        Some(keys) => Vec::from_iter(keys.keys().map(String::as_str)),
        None => vec!["exec"],
    })
}

/// A schedule that asks for the players is not valid without that hook.
fn go_by_the_clock(target: &mut Keys) -> Option<Guarded> {
    let schedule = target.get_mut("schedule")?.as_object_mut()?;
    let whole = schedule.clone();
    schedule.retain(|key, _| key != "whilePlaying" && key != "waitForEmpty");
    (*schedule != whole).then(|| Guarded {
        key: "schedule".into(),
        value: whole.into(),
        state: Gate::NeedsAnother,
    })
}

/// A drill from a copy that is off reads the target's own repository instead.
fn forget_a_missing_copy(target: &mut Keys) {
    let copies = target.get("copies").and_then(Value::as_array).cloned();
    if let Some(Value::Object(drill)) = target.get_mut("drill") {
        let named = drill
            .get("copy")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let mut names = copies.iter().flatten().filter_map(|it| it["name"].as_str());
        if !names.any(|name| name.eq_ignore_ascii_case(named)) {
            drill.remove("copy");
        }
    }
}
