//! Finding the driver, and calling it.

use std::ffi::c_int;
use std::fmt::Display;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::params::Address;
use crate::{Error, Place, Result};

/// That of the PTX: 12.0.
const OLDEST_DRIVER: c_int = 12_000;

/// cudarc panics if the library or a symbol is missing, so look first.
pub(super) fn check_driver() -> Result<()> {
    static FOUND: LazyLock<Result<libloading::Library>> = LazyLock::new(|| {
        let name = if cfg!(windows) {
            "nvcuda.dll"
        } else {
            "libcuda.so.1"
        };
        let missing = |cause: libloading::Error| {
            let cause = std::error::Error::source(&cause).unwrap_or(&cause);
            error!(Cuda, "E1", "no CUDA driver: {cause}")
        };
        let mut version = 0;
        // SAFETY: the driver is safe to load, and that is the function's signature.
        let library = unsafe {
            let library = libloading::Library::new(name).map_err(missing)?;
            let get_version = library
                .get::<unsafe extern "C" fn(*mut c_int) -> c_int>(b"cuDriverGetVersion")
                .map_err(missing)?;
            get_version(&mut version);
            library
        };
        if version < OLDEST_DRIVER {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            fail!(
                Cuda,
                "E1",
                "the CUDA driver is too old: it supports CUDA {major}.{minor}, and 12.0 is needed"
            );
        }
        Ok(library)
    });
    FOUND.as_ref().map(drop).map_err(Error::clone)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls the driver in the stream's context. cudarc's own way in would take the error that it has recorded, which a
/// drop or a query has no way to pass on.
pub(super) fn in_context<T>(
    stream: &CudaStream,
    what: impl Display,
    call: impl FnOnce(sys::CUstream) -> Result<T, DriverError>,
) -> Result<T> {
    // SAFETY: the stream keeps its context alive.
    unsafe { result::ctx::set_current(stream.context().cu_ctx()) }
        .and_then(|()| call(stream.cu_stream()))
        .map_err(failed_to(what, place_of(stream.context())))
}

pub(super) fn place_of(context: &CudaContext) -> Place {
    Place::Cuda(context.ordinal() as u32)
}

/// For `map_err`: the driver failed to do `what` on `place`.
pub(super) fn failed_to(what: impl Display, place: Place) -> impl Fn(DriverError) -> Error {
    move |error| {
        let (code, text) = (error.0, error.error_string().unwrap_or_default());
        let cause = format_args!("{} ({code:?})", text.to_string_lossy());
        match code {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                error!(OutOfMemory, "A5", "cannot {what} on {place}: {cause}")
            }
            CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_INVALID_DEVICE => {
                error!(Place, "A1", "there is no device {place}: {cause}")
            }
            _ => error!(Cuda, "E1", "cannot {what} on {place}: {cause}"),
        }
    }
}

/// Whether the handle names another stream on each thread.
pub(super) fn is_per_thread(stream: &CudaStream) -> bool {
    /// `CU_STREAM_PER_THREAD`
    const PER_THREAD: usize = 2;
    stream.cu_stream().addr() == PER_THREAD
}

/// If the driver cannot say, the next call to it will fail with the reason.
pub(super) fn is_capturing(stream: &CudaStream) -> bool {
    // SAFETY: the stream is alive.
    let status = in_context(stream, "", |stream| unsafe {
        result::stream::is_capturing(stream)
    });
    status.is_ok_and(|status| status != CU_STREAM_CAPTURE_STATUS_NONE)
}

pub(super) fn check_not_capturing(stream: &CudaStream, what: &str) -> Result<()> {
    if is_capturing(stream) {
        fail!(
            Cuda,
            "E1",
            "cannot {what} while a CUDA graph is being captured"
        );
    }
    Ok(())
}

/// Queues a copy to the device. Unless the host's memory is page-locked, the driver may wait for the stream first.
///
/// # Safety
/// Both ranges are valid, and the host's stays so, and unchanged, until the stream has passed the copy.
pub(super) unsafe fn upload(
    stream: &CudaStream,
    device: Address,
    host: *const u8,
    bytes: usize,
) -> Result<()> {
    // SAFETY: both ranges are valid for as long as the copy needs them.
    transfer(stream, "copy to the device", bytes, |stream| unsafe {
        sys::cuMemcpyHtoDAsync_v2(device, host.cast(), bytes, stream)
    })
}

/// Queues a copy to the host.
///
/// # Safety
/// Both ranges are valid, and the host's stays so, and unused, until the stream has passed the copy.
pub(super) unsafe fn download(
    stream: &CudaStream,
    host: *mut u8,
    device: Address,
    bytes: usize,
) -> Result<()> {
    // SAFETY: both ranges are valid for as long as the copy needs them.
    transfer(stream, "copy from the device", bytes, |stream| unsafe {
        sys::cuMemcpyDtoHAsync_v2(host.cast(), device, bytes, stream)
    })
}

fn transfer(
    stream: &CudaStream,
    what: &str,
    bytes: usize,
    copy: impl FnOnce(sys::CUstream) -> CUresult,
) -> Result<()> {
    if bytes == 0 {
        return Ok(());
    }
    // A graph would keep the host address.
    check_not_capturing(stream, what)?;
    in_context(stream, what, |stream| copy(stream).result())
}
