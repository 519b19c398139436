//! How long ago something happened. A time that is unknown, or in the future, counts as now.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::ObjectMeta;

pub fn since(time: Option<Timestamp>) -> Duration {
    time.and_then(|time| Timestamp::now().duration_since(time).try_into().ok())
        .unwrap_or_default()
}

pub fn age(object: &ObjectMeta) -> Duration {
    since(object.creation_timestamp.as_ref().map(|time| time.0))
}
