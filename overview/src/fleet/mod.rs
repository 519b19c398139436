//! One model of the fleet, its servers and their points, for `savepoint status` and `savepoint ui`.
//!
//! - `model`: the types.
//! - `repository`, `host`, `cluster`: the kinds of [`Source`] that fill it. `news`: when to read again.
//! - `words`: how both views put things.

mod cluster;
mod host;
mod model;
mod news;
mod repository;
pub mod words;

pub use cluster::Cluster;
pub use host::ThisHost;
pub use model::{Fleet, Point, Server, Source, Unread};
pub use repository::InRepository;
