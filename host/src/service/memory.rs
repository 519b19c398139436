//! Keeps an idle service small. glibc would keep the buffers of every backup, in each of its arenas.

#[cfg(target_env = "gnu")]
#[allow(unsafe_code, reason = "nothing safe tunes the allocator")]
mod glibc {
    use std::ffi::c_int;

    const M_TRIM_THRESHOLD: c_int = -1;
    const M_MMAP_THRESHOLD: c_int = -3;
    const M_ARENA_MAX: c_int = -8;

    // SAFETY: both take any value, from any thread, and touch no memory that is in use.
    unsafe extern "C" {
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        safe fn malloc_trim(spare: usize) -> c_int;
    }

    /// Left alone, glibc raises the first two to the size of the largest buffer that was ever
    /// freed, and makes eight arenas for each core.
    pub fn keep_little() {
        mallopt(M_TRIM_THRESHOLD, 256 << 10);
        mallopt(M_MMAP_THRESHOLD, 2 << 20);
        mallopt(M_ARENA_MAX, 16);
    }

    pub fn release() {
        malloc_trim(0);
    }
}

#[cfg(target_env = "gnu")]
pub use glibc::{keep_little, release};

#[cfg(not(target_env = "gnu"))]
pub fn keep_little() {}

#[cfg(not(target_env = "gnu"))]
pub fn release() {}
