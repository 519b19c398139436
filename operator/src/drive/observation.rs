//! What one look at a held lease has found.

use k8s_openapi::api::core::v1::Pod;
use savepoint_cluster::Operation;
use savepoint_cluster::lifecycle::Seen;

#[derive(Default)]
pub struct Observation {
    pub seen: Seen,
    pub operation: Option<Operation>,
    /// Why the worker has not started, or why the fence cannot be proved.
    pub trouble: Option<String>,
    /// The pods of its Jobs.
    pub workers: Vec<Pod>,
}
