//! The `drill` section of a target and of a profile, as typed and as resolved.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paths::is_below;
use super::steps::{duration, pattern};
use super::yaml::{choice, flag};
use crate::{Action, CopySpec, Hooks, Problem, Schedule, Step};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// Proving that a point can be played.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct DrillSpec {
    /// When the latest backup is drilled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    /// The copy that scheduled drills restore from. Default: the target's own repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<String>,
    /// With `false`, only the files are checked. Default: `true`.
    #[serde(default, deserialize_with = "choice")]
    #[serde(skip_serializing_if = "Option::is_none")]
    boot: Option<bool>,
    /// The sign of life: a regular expression for a line that the game prints once its world is
    /// loaded. `""` takes the profile's back.
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<String>,
    /// A regular expression for a line that shows the world to be ruined. `""` takes the profile's back.
    #[serde(skip_serializing_if = "Option::is_none")]
    fail_on: Option<String>,
    /// How long the game may take to boot. Default: `10m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<String>,
    /// On a host: a folder outside the volumes with room for the point. Default: the state folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    scratch: Option<PathBuf>,
    /// Runs `hooks.drill` without namespaces. In a cluster, boots the game although its network is not cut off.
    #[serde(default, deserialize_with = "flag")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unconfined: bool,
}

/// How a game shows that it has loaded its world.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub(crate) struct Signs {
    /// A regular expression for a line that it prints once its world is loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<String>,
    /// A regular expression for a line that shows the world to be ruined.
    #[serde(skip_serializing_if = "Option::is_none")]
    fail_on: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probe: Option<Probe>,
}

/// Files that a drill adds to its own copy, for a game that reads its map only when asked to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct Probe {
    /// They go into each folder that has a file of this name.
    pub beside: String,
    /// Each one's path from there, and its text.
    pub files: BTreeMap<String, String>,
}

/// How a target is drilled. Its patterns compile with the `regex` crate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Drill {
    pub schedule: Option<Schedule>,
    pub copy: Option<String>,
    pub files_only: bool,
    pub ready: Option<String>,
    pub fail_on: Option<String>,
    pub probe: Option<Probe>,
    pub timeout: Duration,
    pub scratch: Option<PathBuf>,
    pub unconfined: bool,
}

impl DrillSpec {
    /// The section's own keys come first, then those of the hook's step, then the profile's.
    pub(super) fn resolve(
        &self,
        signs: &Signs,
        hooks: &Hooks,
        copies: &[CopySpec],
    ) -> Result<Drill, Problem> {
        let step = only_step(&hooks.drill)?;
        let first = |key, [own, of_step, of_profile]: [Option<&String>; 3]| {
            let chosen = own.or(of_step).or(of_profile);
            pattern(&chosen.filter(|text| !text.is_empty()).cloned()).map_err(|bad| bad.within(key))
        };
        let awaited = step.and_then(|step| step.log.as_ref().or(step.expect.as_ref()));
        let feared = step.and_then(|step| step.fail_on.as_ref());
        let timeout = self.timeout.as_deref().map(duration).transpose();
        let timeout = timeout.map_err(|problem| problem.within("timeout"))?;
        signs.probe.iter().try_for_each(Probe::check)?;
        let copy = self.copy.as_ref().map(|name| CopySpec::find(copies, name));
        Ok(Drill {
            schedule: self.schedule.clone(),
            copy: copy.transpose()?.map(|copy| copy.name.clone()),
            files_only: self.boot == Some(false),
            ready: first(
                "ready",
                [self.ready.as_ref(), awaited, signs.ready.as_ref()],
            )?,
            fail_on: first(
                "failOn",
                [self.fail_on.as_ref(), feared, signs.fail_on.as_ref()],
            )?,
            probe: signs.probe.clone(),
            timeout: (timeout.or(step.map(|step| step.timeout))).unwrap_or(DEFAULT_TIMEOUT),
            scratch: self.scratch.clone(),
            unconfined: self.unconfined,
        })
    }
}

/// Any other kind of step would talk to the live server.
fn only_step(steps: &[Step]) -> Result<Option<&Step>, Problem> {
    let is_plain = |step: &Step| {
        matches!(step.action, Action::Exec(_) | Action::ExecInside(_))
            && step.file.is_none()
            && step.repeat.is_none()
            && !step.optional
    };
    match steps {
        [] => Ok(None),
        [step] if is_plain(step) => Ok(Some(step)),
        _ => Err(Problem::error(
            "bad-step",
            "hooks.drill takes one exec step, without file, repeat or optional",
            "name a program that runs the game in the foreground",
        )),
    }
}

impl Probe {
    fn check(&self) -> Result<(), Problem> {
        match self.files.keys().all(|path| is_below(path)) {
            true => Ok(()),
            false => Err(Problem::error(
                "bad-probe",
                "a file of the probe is not below its folder",
                "write its path without a leading / and without ..",
            )),
        }
    }
}

impl Hooks {
    /// The program and arguments of `hooks.drill`.
    pub fn drill_command(&self) -> Option<&[String]> {
        match &self.drill.first()?.action {
            Action::Exec(words) | Action::ExecInside(words) => Some(words),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::TargetSpec;

    #[test]
    fn the_target_overrides_the_profiles_sign_and_no_step_can_reach_the_live_server() {
        let ready = |rest: &str| {
            let spec = TargetSpec::parse(format!("profile: terraria\n{rest}").as_bytes());
            let target = spec.unwrap().resolve(None);
            target
                .map(|target| target.drill.ready)
                .map_err(|problems| problems[0].code.to_string())
        };
        assert!(ready("").unwrap().unwrap().contains("Server started"));
        assert_eq!(ready("drill: {ready: ''}"), Ok(None));
        let own = ready("hooks: {drill: [{exec: [game], log: up}]}");
        assert_eq!(own, Ok(Some("up".into())));
        assert_eq!(ready("drill: {ready: '('}"), Err("bad-pattern".into()));
        for steps in ["{rcon: stop}", "{exec: [a]}, {exec: [b]}", "{log: up}"] {
            let refused = ready(&format!("hooks: {{drill: [{steps}]}}"));
            assert_eq!(refused, Err("bad-step".into()));
        }
    }
}
