//! What is remembered of a server's backups on a host, and how the world is told.
//!
//! The `record` is the first, which a `logbook` keeps on disk, and the `webhook` the second.
//! The loop of `savepoint run` is in `cli::run`.

mod logbook;
mod record;
mod webhook;

pub use logbook::Logbook;
pub use record::Record;
pub use webhook::{Outlook, Webhook};
