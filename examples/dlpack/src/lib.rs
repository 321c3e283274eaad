//! A C library that exchanges tensors with Python by DLPack. `rust_tensors.py` is its other half.
//!
//! Each function that can fail returns null, or a message that lasts until the thread's next failure.

use std::cell::RefCell;
use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, NonNull};

use setitem::interop::dlpack::{Format, ManagedTensor};
use setitem::{Index, Place, Tensor};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// What a Python capsule holds, and what its name says.
#[derive(Debug)]
#[repr(C)]
pub struct Capsule {
    managed: NonNull<c_void>,
    is_versioned: bool,
}

impl Capsule {
    unsafe fn import(self) -> setitem::Result<ManagedTensor> {
        // SAFETY: the caller's promise that the capsule has been marked as used, so that we own the tensor.
        unsafe { ManagedTensor::from_raw(self.managed, format(self.is_versioned)) }
    }
}

fn format(is_versioned: bool) -> Format {
    if is_versioned {
        Format::Versioned
    } else {
        Format::Legacy
    }
}

/// `x[index] = value`, converting if the dtypes differ. It consumes both capsules, whatever happens.
///
/// # Safety
/// `index` is a C string. The tensors are not in use, and those on CUDA were exported for [`cuda_stream`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn assign(x: Capsule, index: *const c_char, value: Capsule) -> *const c_char {
    // SAFETY: the caller's promise.
    let (x, index, value) = unsafe { (x.import(), CStr::from_ptr(index), value.import()) };
    report(|| {
        let (mut x, value) = (x?, value?);
        let index: Index = index.to_str()?.parse()?;
        #[cfg(feature = "cuda")]
        if let Place::Cuda(ordinal) = x.place() {
            let (stream, mut value) = (setitem::cuda::Stream::shared(ordinal)?, value);
            // SAFETY: the caller's promise. Dropping the tensors waits for the stream.
            unsafe {
                x.bind_stream(&stream)?;
                value.bind_stream(&stream)?;
            }
            return Ok(x
                .cuda_view_mut()?
                .assign_cast(&index, &value.cuda_view()?)?);
        }
        Ok(x.view_mut()?.assign_cast(&index, &value.view()?)?)
    })
}

/// The handle of the stream that [`assign`] uses on a device, for `__dlpack__(stream=...)`.
#[cfg(feature = "cuda")]
#[unsafe(no_mangle)]
pub extern "C" fn cuda_stream(ordinal: u32, handle: &mut usize) -> *const c_char {
    report(|| {
        *handle = setitem::cuda::Stream::shared(ordinal)?
            .as_cudarc()
            .cu_stream()
            .addr();
        Ok(())
    })
}

/// Deletes a tensor that no consumer took.
///
/// # Safety
/// The caller owns it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn discard(capsule: Capsule) {
    // SAFETY: the caller's promise.
    drop(unsafe { capsule.import() });
}

/// A new `f32` matrix that counts from 0, on the CUDA device of that ordinal, or on the host if it is negative.
#[unsafe(no_mangle)]
pub extern "C" fn counting(
    rows: u16,
    columns: u16,
    ordinal: i32,
    out: &mut *mut Tensor,
) -> *const c_char {
    report(|| {
        let shape = [rows, columns].map(usize::from);
        let elements = (0..shape[0] * shape[1]).map(|count| count as f32).collect();
        let place = u32::try_from(ordinal).map_or(Place::Cpu, Place::Cuda);
        *out = Box::into_raw(Box::new(
            Tensor::from_vec(elements, &shape)?.copy_to(place, true)?,
        ));
        Ok(())
    })
}

/// Lends the tensor until its consumer calls the deleter.
#[unsafe(no_mangle)]
pub extern "C" fn export(
    tensor: &Tensor,
    is_versioned: bool,
    is_read_only: bool,
    out: &mut *mut c_void,
) -> *const c_char {
    report(|| {
        let lend = if is_read_only {
            ManagedTensor::lend
        } else {
            ManagedTensor::lend_mut
        };
        *out = lend(tensor)?.into_raw(format(is_versioned))?.as_ptr();
        Ok(())
    })
}

/// The sum of the elements, as Rust sees them.
#[unsafe(no_mangle)]
pub extern "C" fn sum(tensor: &Tensor, out: &mut f32) -> *const c_char {
    report(|| {
        *out = tensor.to_vec::<f32>()?.iter().sum();
        Ok(())
    })
}

/// Drops the handle. The memory stays while a consumer has it.
#[unsafe(no_mangle)]
pub extern "C" fn release(_: Box<Tensor>) {}

fn report(call: impl FnOnce() -> Result<()>) -> *const c_char {
    thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());
    let Err(error) = call() else {
        return ptr::null();
    };
    MESSAGE.set(CString::new(error.to_string()).unwrap_or_default());
    MESSAGE.with_borrow(|message| message.as_ptr())
}
