//! Recovers one server: the secrets that open the repository, then the files, and the target last.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use savepoint_engine::error::{Context, Error, Result};
use savepoint_engine::{Control, Subject, restore};
use savepoint_manifest::{Accept, Guarded, Problem, Revived, Target};
use serde_json::{Value, json};

use super::plan::{Course, Plan, destinations};
use super::restraint::NOT_IN_A_REHEARSAL;
use super::survey::Recovery;
use super::{resources, text};
use crate::files::numbered;
use crate::server::{BeforeStart, Purpose};
use crate::settings::Settings;
use crate::setup::decide::fit;
use crate::setup::write::{HiddenFile, PASSWORD_FILE, keep_secret, keep_variables, utf8};
use crate::spec::places_of_defaults;
use crate::target::HostTarget;

const HEADING: &str =
    "# Recovered by `savepoint setup --from`. After an edit, run `savepoint doctor`.\n";
/// The service does not look into these.
const PROFILES: &str = "profiles";
const RESOURCES: &str = "cluster";

/// What was done for a server.
pub struct Recovered {
    /// Its target, or its resources.
    pub file: PathBuf,
    /// As they are in that file.
    pub guarded: Vec<Guarded>,
    /// What is left to see to.
    pub warnings: Vec<Problem>,
}

impl Recovery {
    /// Runs no hook. `has_consent` enables those that the plan shows as waiting for it.
    pub fn carry_out(
        &self,
        plan: &Plan,
        has_consent: bool,
        control: &Control,
    ) -> Result<Recovered> {
        let revived = plan.stored.revive(has_consent);
        let (guarded, stem) = (revived.guarded.clone(), fit(&plan.point.snapshot.hostname));
        let (file, warnings) = match (&plan.course, &plan.stored.resource) {
            (Course::Restore(target), _) => {
                let (draft, mut warnings) = self.draft(plan, revived, &stem, control)?;
                warnings.extend(self.restore(plan, target, control)?);
                let file = self.free_name(&stem);
                draft.keep_as(&file, control)?;
                (file, warnings)
            }
            (Course::Resources, Some(resource)) => {
                let text = resources::text(resource, revived, &plan.point.label());
                (
                    self.keep_below(RESOURCES, &stem, &text, control)?,
                    Vec::new(),
                )
            }
            _ => return Err(Error::failed("the server has a target already")),
        };
        Ok(Recovered {
            file,
            guarded,
            warnings,
        })
    }

    /// The target under a hidden name. It is loaded now, so that it cannot fail after a long restore.
    fn draft(
        &self,
        plan: &Plan,
        mut revived: Revived,
        stem: &str,
        control: &Control,
    ) -> Result<(HiddenFile, Vec<Problem>)> {
        let (folder, keys) = (&self.folder, &mut revived.target);
        let relative =
            |file: &Path| utf8(file.strip_prefix(folder).unwrap_or(file)).map(Value::from);
        let password = keep_secret(folder, PASSWORD_FILE, &self.access.password, control)?;
        keys.insert("repository".into(), self.access.location.clone().into());
        keys.insert("passwordFile".into(), relative(&password)?);
        if let Some(file) = keep_variables(folder, &self.access, control)? {
            keys.insert("environmentFile".into(), relative(&file)?);
        }
        if let Some(profile) = &revived.profile {
            let file = self.keep_below(PROFILES, stem, &text::block(profile, &[], ""), control)?;
            keys.insert("profile".into(), relative(&file)?);
        }
        if self.defaults.is_some() {
            let not_inherited: &[&str] = match plan.is_rehearsal {
                true => &NOT_IN_A_REHEARSAL,
                // That of the folder's defaults would forget points which this server has kept.
                false => &["retention"],
            };
            keys.retain(|key, value| key != "hooks" || *value != json!({}));
            for key in not_inherited {
                keys.entry(*key).or_insert(Value::Null);
            }
        }
        let text = HEADING.to_owned() + &text::block(keys, &revived.guarded, "");
        let draft = HiddenFile::new(folder, &text)?;
        let loaded = HostTarget::load(&Settings {
            file: Some(draft.path().to_owned()),
            ..self.settings.clone()
        })?;
        let unscheduled = loaded.target.schedule.is_none().then(|| {
            let message = "it had no schedule, so the service takes no backup of it";
            Problem::warning("no-schedule", message, "add one to its target")
        });
        Ok((draft, Vec::from_iter(unscheduled)))
    }

    fn restore(&self, plan: &Plan, target: &Target, control: &Control) -> Result<Vec<Problem>> {
        // Another server's restore may have put a symlink on the way since the plan was shown.
        let now = destinations(target);
        let mut problems = self.judge(target);
        for (shown, _) in (plan.destinations.iter().zip(&now)).filter(|(a, b)| a.path != b.path) {
            let message = format!("{:?} has become a link to another folder", shown.path);
            problems.push(Problem::error(
                "bad-path",
                message,
                "look at it, and run this again",
            ));
        }
        if !problems.is_empty() {
            return Err(Error::refused(problems));
        }
        for path in now.iter().map(|destination| &destination.path) {
            let made = DirBuilder::new().recursive(true).mode(0o755).create(path);
            made.context(|| {
                format!(
                    "cannot create {} (--into names another place)",
                    path.display()
                )
            })?;
        }
        let loaded = HostTarget::of(target.clone(), self.settings.clone(), self.folder.clone())?;
        let host = loaded.own_as_it_is(Purpose::Restore, control)?;
        let subject = Subject {
            server: &BeforeStart(&host),
            ..loaded.subject(&host)?
        };
        // Only root can give files away, and a user's id may be another on this machine.
        let accept =
            Vec::from_iter((!rustix::process::geteuid().is_root()).then_some(Accept::Owner));
        restore::populate(&subject, &self.access, &plan.point, &accept, control)
    }

    fn keep_below(
        &self,
        below: &str,
        stem: &str,
        text: &str,
        control: &Control,
    ) -> Result<PathBuf> {
        let name = format!("{stem}.yaml");
        keep_secret(&self.folder.join(below), &name, text.trim_end(), control)
    }

    fn free_name(&self, stem: &str) -> PathBuf {
        let mut files = numbered(stem).map(|stem| self.folder.join(format!("{stem}.yaml")));
        let [defaults, ..] = places_of_defaults(&self.folder);
        let is_free = |file: &PathBuf| {
            file.symlink_metadata().is_err() && !file.as_os_str().eq_ignore_ascii_case(&defaults)
        };
        files.find(is_free).unwrap_or_default()
    }
}
