//! Threads for one piece of work. With one pool for all, a dead mount would take all its threads,
//! and a paused server would wait behind another's upload.

use std::num::NonZeroUsize;

use rayon::{ThreadPool, ThreadPoolBuilder};
use savepoint_engine::error::{Context, Result};

/// Each thread of a walk takes some stack for every folder above it.
pub const STACK: usize = 64 << 20;

/// How many threads a pool has.
#[derive(Clone, Copy)]
pub enum Size {
    /// One for each core, and one that keeps the time while the server is paused.
    Full,
    /// For light work, which all servers may do at once.
    Small,
}

/// Its threads log under the caller's span, and each calls `on_start` first.
pub fn new(size: Size, on_start: impl Fn() + Send + Sync + 'static) -> Result<ThreadPool> {
    let span = tracing::Span::current();
    let threads = match size {
        Size::Full => std::thread::available_parallelism().map_or(1, NonZeroUsize::get) + 1,
        Size::Small => 2,
    };
    let builder = ThreadPoolBuilder::new().num_threads(threads);
    let builder = builder
        .start_handler(move |_| on_start())
        .spawn_handler(|thread| {
            let (span, builder) = (span.clone(), std::thread::Builder::new().stack_size(STACK));
            builder
                .spawn(move || span.in_scope(|| thread.run()))
                .map(drop)
        });
    builder.build().context(|| "cannot start worker threads")
}
