//! The CUDA back end. It needs a driver for CUDA 12 or later, a device of compute capability 7.5 or later, and no
//! toolkit.
//!
//! A device view lays a shape over memory and a [`Stream`] that you own, and has the methods of a host view. They check
//! their input, queue the work on that stream, and return.
//!
//! ```no_run
//! use setitem::cuda::Stream;
//! use setitem::{View, ViewMut, ix};
//!
//! let stream = Stream::shared(0)?;
//! let mut data = stream.as_cudarc().alloc_zeros::<f32>(12)?;
//! let row = stream.as_cudarc().clone_htod(&[7.0f32, 8.0])?;
//!
//! let mut x = ViewMut::from_cuda(&stream, &mut data, &[3, 4])?;
//! x.assign(&ix![:, ::-2], &View::from_cuda(&stream, &row, &[2])?)?;
//! assert_eq!(x.view().to_vec()?[..4], [0.0, 8.0, 0.0, 7.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A write without overlap is one launch, with no allocation and no synchronisation, so a CUDA graph can capture it. That
//! includes an assignment at up to 4,096 positions from one or two arrays on the device, and any scale or offset there. A
//! [`Batch`] puts many writes in one launch.
//!
//! # Errors that come later
//! Positions in device memory are checked on the device. If one is out of range the call returns `Ok`, writes nothing,
//! and its error comes from the next [`Stream::synchronize`], `to_vec` or `get` on that stream.

use std::ffi::c_void;
use std::sync::LazyLock;

use cudarc::driver::{result, sys};

use crate::Result;
pub use crate::backend::cuda::Stream;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub use crate::backend::cuda::testing;
pub use crate::view::batch::Batch;
/// The version of cudarc that this crate takes streams and slices from.
pub use cudarc;

impl Stream {
    /// Uses another library's `cudaStream_t`, in the primary context of the device with this ordinal.
    ///
    /// # Errors
    /// As [`shared`](Self::shared) and [`new`](Self::new).
    ///
    /// # Safety
    /// `handle` is a stream of that context, which outlasts the result and its clones.
    pub unsafe fn from_handle(ordinal: u32, handle: *mut c_void) -> Result<Self> {
        let context = Self::shared(ordinal)?.as_cudarc().context().clone();
        // SAFETY: the stream is of this context, and lasts for as long as it is wrapped.
        Self::new(unsafe { context.wrap_borrowed_stream(handle.cast()) })
    }
}

/// Runs `calls`, and then restores this thread's current context, which other libraries know as their current device.
///
/// A call on a [`Stream`] leaves that stream's context current.
pub fn keeping_context<R>(calls: impl FnOnce() -> R) -> R {
    // SAFETY: the driver is safe to load. cudarc panics if it is called without one.
    static HAS_DRIVER: LazyLock<bool> = LazyLock::new(|| unsafe { sys::is_culib_present() });
    // The driver has no answer until it is initialised, and then no context is current.
    let before = HAS_DRIVER.then(|| result::ctx::get_current().unwrap_or(None));
    let outcome = calls();
    if let Some(context) = before {
        // SAFETY: it was current a moment ago, or is none. If this fails, the other library's next call reports why.
        _ = unsafe { result::ctx::set_current(context.unwrap_or_default()) };
    }
    outcome
}
