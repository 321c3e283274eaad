//! What stands for `cuda.rs` in a build without that feature: every call on a device is refused.

use std::ffi::c_void;

use crate::failure::{Failure, Result, SETITEM_UNSUPPORTED};

/// # Safety
/// Nothing: it is `unsafe` only because its counterpart is.
pub unsafe fn on_stream(
    ordinal: u32,
    _: *mut c_void,
    _: impl FnOnce(&setitem::Cpu) -> Result<()>,
) -> Result<()> {
    Err(refusal(ordinal))
}

/// # Safety
/// As for [`on_stream`].
pub unsafe fn synchronize(ordinal: u32, _: *mut c_void) -> Result<()> {
    Err(refusal(ordinal))
}

fn refusal(ordinal: u32) -> Failure {
    let cause = format_args!("cannot use cuda:{ordinal}: the library was built without CUDA");
    Failure::new(SETITEM_UNSUPPORTED, "A1", cause)
}
