//! Storage behind HTTP.
//!
//! - `retrying`: makes a `protocol` blocking, and retries with `jitter`.
//! - `rest`, `bucket`: the two protocols. `s3`, `gs` and `azure` configure the second.
//! - `transport`: sends one request, paced and watched for stalls, over `tls` or to `rclone`.
//! - `page`: whether one page of a bucket's listing can be believed.
//! - `failure`: what went wrong, in words that hold no credentials.
//! - `turn`: lets one `init` run at a time.

mod azure;
mod bucket;
mod failure;
mod gs;
mod jitter;
mod page;
mod protocol;
mod rclone;
mod rest;
mod retrying;
mod s3;
mod s3_credentials;
mod tls;
mod transport;
pub mod turn;

pub use self::{azure::azure, gs::gs, protocol::Protocol, rest::Rest, retrying::Remote, s3::s3};
