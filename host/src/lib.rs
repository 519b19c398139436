//! A game server on a machine, and the service that backs it up.
