//! The host's CUDA streams. Each has a record of bad positions, which is kept from call to call.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::without_provenance_mut;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use setitem::cuda::{Stream, keeping_context};

use crate::failure::Result;

/// `cudaStreamLegacy`, which is what NULL means too.
const LEGACY: usize = 1;
/// `cudaStreamPerThread`.
const PER_THREAD: usize = 2;

/// Runs `body` on the stream, and leaves the thread's current device as it was.
///
/// # Safety
/// `handle` is null, or a stream of that device's primary context.
#[inline(never)]
pub unsafe fn on_stream(
    ordinal: u32,
    handle: *mut c_void,
    body: impl FnOnce(&Stream) -> Result<()>,
) -> Result<()> {
    // SAFETY: it is null, or a stream of that context.
    keeping_context(|| body(unsafe { kept(ordinal, handle.addr().max(LEGACY))? }))
}

/// # Safety
/// As for [`on_stream`].
pub unsafe fn synchronize(ordinal: u32, handle: *mut c_void) -> Result<()> {
    // SAFETY: it is null, or a stream of that device.
    unsafe { on_stream(ordinal, handle, |stream| Ok(stream.synchronize()?)) }
}

/// # Safety
/// `handle` is a stream of that device's primary context.
unsafe fn kept(ordinal: u32, handle: usize) -> Result<&'static Stream> {
    type Streams = HashMap<(u32, usize, Option<ThreadId>), &'static Stream>;
    static KEPT: LazyLock<Mutex<Streams>> = LazyLock::new(Mutex::default);
    let streams = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (
        ordinal,
        handle,
        (handle == PER_THREAD).then(|| thread::current().id()),
    );
    if let Some(stream) = streams().get(&key) {
        return Ok(stream);
    }
    // SAFETY: it is a stream of that context now, and once it is leaked it is used only by calls that name it.
    let stream = unsafe { Stream::from_handle(ordinal, without_provenance_mut(handle))? }.leak();
    // Two threads that race here have handles of one record.
    streams().insert(key, stream);
    Ok(stream)
}
