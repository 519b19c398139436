//! Storage behind a network.
//!
//! - `retrying`: makes a `protocol` blocking, and retries with `jitter`.
//! - `rest`, `bucket`: the protocols over HTTP. `s3`, `gs` and `azure` configure the second,
//!   and `s3_credentials` finds the keys for S3.
//! - `s3_versions`: what only S3 is asked, in an `s3_request`. `s3_past` and `s3_lock` build on it.
//! - `sftp`: the protocol over SSH.
//! - `transport`: sends one request, paced and watched for stalls, over `tls` or to `rclone`.
//! - `page`: whether one page of a bucket's listing can be believed.
//! - `failure`: what went wrong, in words that hold no credentials.
//! - `turn`: lets one `init` run at a time.

mod azure;
mod bucket;
mod failure;
mod gs;
pub mod jitter;
mod page;
mod protocol;
mod rclone;
mod rest;
mod retrying;
mod s3;
mod s3_credentials;
pub mod s3_lock;
pub mod s3_past;
mod s3_request;
pub mod s3_versions;
pub mod sftp;
mod tls;
mod transport;
pub mod turn;

pub use self::{azure::azure, gs::gs, protocol::Protocol, rest::Rest, retrying::Remote, s3::s3};
