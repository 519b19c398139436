//! What all of the operator's tasks share.

use crate::cache::Cache;
use crate::config::Config;

pub struct Context {
    pub client: kube::Client,
    pub config: Config,
    pub cache: Cache,
}
