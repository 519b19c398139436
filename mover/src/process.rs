//! What is set once for the whole process.

use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use savepoint_engine::Control;
use savepoint_engine::error::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::{bar, fault};

/// Returns the control of the command: signals cancel it, and its progress is shown.
pub fn prepare() -> Result<Control> {
    let control = bar::show(Control::default().with_rig(fault::rig()));
    cancel_on_signals(&control)?;
    // Each thread of a walk holds a handle, and some stack, for every folder above it.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files.maximum.map(|most| most.min(65_536)),
            ..files
        },
    );
    rayon::ThreadPoolBuilder::new()
        .stack_size(savepoint_host::pool::STACK)
        .build_global()
        .context(|| "cannot start worker threads")?;
    Ok(control)
}

pub fn cancel_on_signals(control: &Control) -> Result<()> {
    // `restic unlock` probes a lock's holder with SIGHUP, so that one must not end us.
    for (signal, flag) in [
        (SIGINT, control.cancel_flag()),
        (SIGTERM, control.cancel_flag()),
        (SIGHUP, Arc::default()),
    ] {
        signal_hook::flag::register(signal, flag).context(|| "cannot handle signals")?;
    }
    Ok(())
}
