//! Ways to talk to a game server.
