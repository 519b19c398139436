//! Reads a point as `--json` prints it.

use serde_json::Value;

#[track_caller]
pub fn id(point: &Value) -> &str {
    point["id"].as_str().unwrap()
}

/// The id of its restic snapshot.
#[track_caller]
pub fn snapshot(point: &Value) -> &str {
    point["snapshot"].as_str().unwrap()
}
