//! The `monitor` section of a target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
}
