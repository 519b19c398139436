//! Something on this host that may be a game server.

use savepoint_manifest::Problem;

use crate::setup::server::Server;

pub struct Candidate {
    /// What a user may call it. The first is its own name.
    pub names: Vec<String>,
    pub evidence: Evidence,
    pub is_running: bool,
    /// Or why it cannot be backed up.
    pub server: Result<Server, Problem>,
}

/// Why it is taken for a game's server. The last is the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// It is none, unless the user says so.
    None,
    /// It works on a game's files, as a map renderer or a backup script also does.
    Files,
    /// It runs a game's image or program.
    Program,
    /// The folder is a panel's.
    Panel,
}

impl Candidate {
    pub fn name(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }
}
