//! A server that is a systemd service, over D-Bus.
//!
//! `manager` makes the calls, and `unit` reads their answers. `control` is the runtime, and
//! `drop_in` keeps a unit from starting.

mod control;
mod drop_in;
mod manager;
mod unit;

pub use control::InUnit;
pub use drop_in::{bar, unbar, units_folder};
pub use manager::{units, with_manager};
pub use unit::Unit;
