//! The C interface. It checks C's arguments, translates them, and calls `setitem`.
//!
//! cbindgen makes `include/setitem.h` from these sources, so their doc comments are written for C. What every function
//! demands of its caller stands once, at the top of that header, in `cbindgen.toml`.

mod arguments;
mod call;
#[cfg_attr(not(feature = "cuda"), path = "without_cuda.rs")]
mod cuda;
mod failure;

use std::ffi::{c_char, c_int, c_void};

use setitem::interop::dlpack::DLTensor;

use arguments::{Item, Lists, Options, check_pointer};
use call::{Operation, Selector, Tensor};
use failure::{Result, refuse, status_of};

/// `x[index] = value`. The value broadcasts, is converted to the dtype of `x`, and may overlap it.
///
/// # Safety
/// The elements of `x` are writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn setitem_assign(
    x: *const DLTensor,
    index: *const Item,
    index_len: usize,
    value: *const DLTensor,
    options: *const Options,
) -> c_int {
    // SAFETY: each pointer is null or valid, and `x` is writable.
    status_of(|| unsafe {
        let (x, value) = (Tensor::new(x, "x")?, Tensor::new(value, "value")?);
        Operation::Assign { x, value }.run(Selector::of_index(index, index_len)?, options)
    })
}

/// As `setitem_assign`, for Paddle's six lists.
///
/// # Safety
/// The elements of `x` are writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn setitem_set_value(
    x: *const DLTensor,
    attributes: *const Lists,
    value: *const DLTensor,
    options: *const Options,
) -> c_int {
    // SAFETY: each pointer is null or valid, and `x` is writable.
    status_of(|| unsafe {
        let (x, value) = (Tensor::new(x, "x")?, Tensor::new(value, "value")?);
        Operation::Assign { x, value }.run(Selector::Attributes(Lists::read(attributes)?), options)
    })
}

/// `out[...] = x[index]`, which is a write to `out` with any of the options.
///
/// # Safety
/// The elements of `out` are writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn setitem_gather(
    x: *const DLTensor,
    index: *const Item,
    index_len: usize,
    out: *const DLTensor,
    options: *const Options,
) -> c_int {
    // SAFETY: each pointer is null or valid, and `out` is writable.
    status_of(|| unsafe {
        let (x, out) = (Tensor::new(x, "x")?, Tensor::new(out, "out")?);
        Operation::Gather { x, out }.run(Selector::of_index(index, index_len)?, options)
    })
}

/// Stores the shape of `x[index]`. To count a mask on a CUDA device, it waits for the stream.
///
/// # Safety
/// `shape` has room for `SETITEM_MAX_RANK` extents.
#[unsafe(no_mangle)]
unsafe extern "C" fn setitem_selected_shape(
    x: *const DLTensor,
    index: *const Item,
    index_len: usize,
    shape: *mut i64,
    ndim: *mut i32,
    options: *const Options,
) -> c_int {
    // SAFETY: each pointer is null or valid, and `shape` has room for any rank.
    status_of(|| unsafe {
        check_pointer(shape, "shape")?;
        check_pointer(ndim, "ndim")?;
        let (x, mut found) = (Tensor::new(x, "x")?, Vec::new());
        Operation::SelectedShape {
            x,
            shape: &mut found,
        }
        .run(Selector::of_index(index, index_len)?, options)?;
        ndim.write(found.len() as i32);
        for (axis, extent) in found.into_iter().enumerate() {
            shape.add(axis).write(extent as i64);
        }
        Ok(())
    })
}

/// The gradients of a plain `x[index] = value`, given that of its result (rules G). Either may be NULL, and `x_grad` may
/// be `out_grad` itself.
///
/// # Safety
/// The elements of `x_grad` and `value_grad` are writable, and lie apart.
#[unsafe(no_mangle)]
unsafe extern "C" fn setitem_assign_grad(
    out_grad: *const DLTensor,
    index: *const Item,
    index_len: usize,
    x_grad: *const DLTensor,
    value_grad: *const DLTensor,
    options: *const Options,
) -> c_int {
    // SAFETY: each pointer is null or valid, and the two gradients are writable.
    status_of(|| unsafe {
        gradient(
            out_grad,
            Selector::of_index(index, index_len)?,
            [x_grad, value_grad],
            options,
        )
    })
}

/// As `setitem_assign_grad`, for Paddle's six lists.
///
/// # Safety
/// The elements of `x_grad` and `value_grad` are writable, and lie apart.
#[unsafe(no_mangle)]
unsafe extern "C" fn setitem_set_value_grad(
    out_grad: *const DLTensor,
    attributes: *const Lists,
    x_grad: *const DLTensor,
    value_grad: *const DLTensor,
    options: *const Options,
) -> c_int {
    // SAFETY: each pointer is null or valid, and the two gradients are writable.
    status_of(|| unsafe {
        gradient(
            out_grad,
            Selector::Attributes(Lists::read(attributes)?),
            [x_grad, value_grad],
            options,
        )
    })
}

/// # Safety
/// Each pointer, and each in the index, is null or valid, and the two gradients are writable.
unsafe fn gradient(
    out_grad: *const DLTensor,
    selector: Selector,
    [x_grad, value_grad]: [*const DLTensor; 2],
    options: *const Options,
) -> Result<()> {
    // SAFETY: each pointer is null or valid, and the two gradients are writable.
    unsafe {
        let operation = Operation::Gradient {
            out_grad: Tensor::new(out_grad, "out_grad")?,
            x_grad: Tensor::optional(x_grad, "x_grad")?,
            value_grad: Tensor::optional(value_grad, "value_grad")?,
        };
        operation.run(selector, options)
    }
}

/// The message of this thread's last failure, which ends with the rule that was broken: "... (rule S6)". It is never NULL,
/// and lasts until the thread fails again or ends.
#[unsafe(no_mangle)]
extern "C" fn setitem_last_error() -> *const c_char {
    failure::last_message()
}

/// Limits the threads of every later call, the caller's included. With 1, no thread is ever started. With 0, as at first,
/// a large call may use every core.
#[unsafe(no_mangle)]
extern "C" fn setitem_set_max_threads(threads: usize) {
    setitem::set_max_threads(threads);
}

/// Waits for the stream. It fails if a position in device memory was out of range, for which that call wrote nothing.
/// Call it once before a graph capture, since the first use of a stream allocates.
///
/// # Safety
/// `cuda_stream` is NULL, or a stream of the device's primary context.
#[unsafe(no_mangle)]
unsafe extern "C" fn setitem_cuda_synchronize(device_id: i32, cuda_stream: *mut c_void) -> c_int {
    status_of(|| {
        let Ok(ordinal) = u32::try_from(device_id) else {
            refuse!("A1", "device_id is {device_id}");
        };
        // SAFETY: it is null, or a stream of that device.
        unsafe { cuda::synchronize(ordinal, cuda_stream) }
    })
}

/// What the library takes, for `setitem-conformance run --subject-library`: the fields of the protocol's handshake, in
/// TOML. A library under test defines this and `setitem_assign`.
#[unsafe(no_mangle)]
extern "C" fn setitem_capabilities() -> *const c_char {
    concat!(include_str!("capabilities.toml"), "\0")
        .as_ptr()
        .cast()
}
