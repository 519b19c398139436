//! The `monitor` section of a target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::endpoints::check_variable;
use crate::keyword::keywords;
use crate::problem::Problem;

keywords! {
    /// When the webhook hears of a backup.
    Occasion {
        Always = "always",
        Failure = "failure",
    }
}

keywords! {
    /// What a webhook is sent.
    MessageFormat {
        Json = "json",
        Ntfy = "ntfy",
    }
}

/// How to hear that backups have stopped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct Monitor {
    /// The last good point is too old after this. Default: once two scheduled runs are overdue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) max_age: Option<String>,
    /// Hears of each backup, and of other work that fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook: Option<String>,
    /// The variable that holds that URL, for one with a token in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_env: Option<String>,
    /// Is added to the URL when something has failed, such as `/fail`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_suffix: Option<String>,
    /// With `failure`, the webhook hears only of trouble, and once when it is over. Default: `always`.
    #[serde(skip_serializing_if = "Option::is_none")]
    on: Option<Occasion>,
    /// What kubectl, Helm and other tools of YAML 1.1 make of the key `on`. It means the same.
    #[serde(rename = "true", skip_serializing_if = "Option::is_none")]
    on_as_true: Option<Occasion>,
    /// With `ntfy`, the URL is that of an ntfy topic. Default: `json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<MessageFormat>,
    /// The variable that holds a token, which is sent as `Authorization: Bearer`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_env: Option<String>,
}

impl Monitor {
    /// The key `on`, however it was spelt.
    pub fn occasion(&self) -> Occasion {
        self.on.or(self.on_as_true).unwrap_or(Occasion::Always)
    }

    pub(crate) fn check_token(&self) -> Option<Problem> {
        let problem = check_variable(self.token_env.as_ref()?).err()?;
        Some(problem.within("monitor.tokenEnv"))
    }
}
