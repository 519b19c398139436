//! The use cases on a host. Each takes a target, a request and a `Control`, and returns a report.

pub mod backup;
pub mod recover;
