//! Tells that a server's record has changed, as after a backup, without opening its repository.

use std::time::SystemTime;

use savepoint_host::OnHost;
use savepoint_host::record::Logbook;

#[derive(Default)]
pub struct News(Vec<(Logbook, Option<SystemTime>)>);

impl News {
    /// Whatever is recorded for these servers from now on.
    pub fn after<'a>(servers: impl IntoIterator<Item = &'a OnHost>) -> Self {
        let note = |server: &OnHost| (server.logbook.clone(), server.logbook.written_at());
        Self(servers.into_iter().map(note).collect())
    }

    pub fn has_come(&self) -> bool {
        (self.0.iter()).any(|(logbook, then)| logbook.written_at() != *then)
    }
}
