//! `at(x)[i, j]` on a NumPy array. NumPy has a shortcut for one element too, and any plan takes longer.
//!
//! Whatever is unusual or wrong is declined, and goes the general way.

use numpy::PyUntypedArrayMethods;
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, PY_ARRAY_API};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyTuple};
use setitem::{DType, Index, MAX_RANK, Place, Scalar};

use crate::array::Array;
use crate::ndarray::{self, NdArray};
use crate::number;
use crate::platform::{Host, Platform};
use crate::value::Conversion;

/// Gives `true` if it has stored `value`.
#[inline]
pub fn write(x: &Bound<'_, PyAny>, index: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> bool {
    let Some((x, element, dtype)) = locate(x, index) else {
        return false;
    };
    // No two positions of a contiguous array share an element (M6).
    if !(x.is_contiguous() && ndarray::fields(x).flags & NPY_ARRAY_WRITEABLE != 0
        || is_destination(x))
    {
        return false;
    }
    macro_rules! store {
        ($value:expr) => {
            // SAFETY: it has the size of an element of `x`, which is writable, and no Python code has run since `locate`.
            unsafe { std::ptr::write_unaligned(element.cast(), $value) }
        };
    }
    if let Some(bits) = ndarray::scalar_like(value, x) {
        // SAFETY: it is a scalar of the dtype of `x`, and as above.
        unsafe { bits.copy_to_nonoverlapping(element, dtype.size()) };
        return true;
    }
    // These types convert without running Python code.
    let number = if value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyBool>()
    {
        number::of_python(value, dtype, Conversion::Cast)
            .ok()
            .flatten()
    } else {
        // SAFETY: that is the type of the scalar's element.
        let float = unsafe { number_in(value, DType::F64) };
        float.and_then(|float| number::fitted(Scalar::Float(float), dtype, Conversion::Cast).ok())
    };
    // Rust's `as` rounds as rule C3 does, and an integer is known to fit.
    match (number, dtype) {
        (None, _) => return false,
        (Some(Scalar::Float(float)), DType::F64) => store!(float),
        (Some(Scalar::Float(float)), DType::F32) => store!(float as f32),
        (Some(Scalar::Int(whole)), DType::I64) => store!(whole),
        (Some(number), _) => {
            let alone = &mut Array::default();
            alone.set_dense(element, dtype, &[], Place::Cpu);
            return (Host.view_mut(alone))
                .is_ok_and(|mut alone| alone.fill(&Index::new(), number).is_ok());
        }
    }
    true
}

#[inline(never)]
fn is_destination(x: &NdArray<'_>) -> bool {
    let array = &mut Array::default();
    ndarray::describe(x, array) && Host.view_mut(array).is_ok()
}

/// The element of `object`, if it is a NumPy scalar of `dtype`.
///
/// # Safety
/// `T` is the Rust type of `dtype`.
#[inline]
unsafe fn number_in<T>(object: &Bound<'_, PyAny>, dtype: DType) -> Option<T> {
    let (element, _) = ndarray::scalar_of(object).filter(|(_, own)| *own == dtype)?;
    // SAFETY: the scalar holds an element of that type.
    Some(unsafe { element.cast::<T>().read_unaligned() })
}

#[inline]
pub fn read<'py>(
    x: &Bound<'py, PyAny>,
    index: &Bound<'py, PyAny>,
) -> Option<PyResult<Bound<'py, PyAny>>> {
    let (x, element, _) = locate(x, index)?;
    // SAFETY: it is an element of `x`, of that dtype. NumPy copies it into a new scalar, or raises.
    Some(unsafe {
        let scalar = PY_ARRAY_API.PyArray_Scalar(
            x.py(),
            element.cast(),
            ndarray::fields(x).descr,
            x.as_ptr(),
        );
        Bound::from_owned_ptr_or_err(x.py(), scalar)
    })
}

/// The element that an integer for each axis selects.
#[inline(always)]
fn locate<'a, 'py>(
    x: &'a Bound<'py, PyAny>,
    index: &Bound<'py, PyAny>,
) -> Option<(&'a NdArray<'py>, *mut u8, DType)> {
    let x = ndarray::exact(x).filter(|x| x.ndim() <= MAX_RANK)?;
    let (shape, strides) = (x.shape(), x.strides());
    let offset = |axis: usize, position: &Bound<'_, PyAny>| {
        let position = match position.cast_exact::<PyInt>() {
            Ok(integer) => number::small_integer(integer)?,
            // SAFETY: that is the type of the scalar's element.
            Err(_) => unsafe { number_in(position, DType::I64)? },
        };
        let from_front = position + if position < 0 { shape[axis] as i64 } else { 0 };
        ((from_front as u64) < shape[axis] as u64).then(|| from_front as isize * strides[axis])
    };
    let offset = match index.cast_exact::<PyTuple>() {
        Ok(items) if items.len() == shape.len() => (0..shape.len()).try_fold(0, |sum, axis| {
            Some(sum + offset(axis, &*items.get_borrowed_item(axis).ok()?)?)
        })?,
        Err(_) if shape.len() == 1 => offset(0, index)?,
        _ => return None,
    };
    let dtype = ndarray::dtype_of(&ndarray::descr(x))?;
    Some((
        x,
        ndarray::fields(x).data.wrapping_offset(offset).cast(),
        dtype,
    ))
}
