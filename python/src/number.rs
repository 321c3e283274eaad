//! Single numbers. Where the crate would wrap or saturate one, NumPy 2 raises, and so does this.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt};
use setitem::{Complex64, DType, Scalar};

use crate::dtype::{is_complex, range_of};
use crate::error::{Result, raise};
use crate::value::Conversion;

/// A Python bool, int, float or complex as a scalar that fits `dtype`. `None` for any other object.
#[inline]
pub fn of_python(
    object: &Bound<'_, PyAny>,
    dtype: DType,
    conversion: Conversion,
) -> Result<Option<Scalar>> {
    let number = if let Ok(float) = object.cast_exact::<PyFloat>() {
        Scalar::Float(float.value())
    } else if let Ok(integer) = object.cast::<PyInt>() {
        match small_integer(integer) {
            Some(small) => Scalar::Int(small),
            None => large_integer(object, dtype)?,
        }
    } else if let Ok(complex) = object.cast_exact::<PyComplex>() {
        if !(is_complex(dtype) || dtype == DType::Bool) {
            raise!(PyTypeError, "cannot convert a Python complex to {dtype}");
        }
        Scalar::Complex(Complex64::new(complex.real(), complex.imag()))
    } else {
        return Ok(None);
    };
    fitted(number, dtype, conversion).map(Some)
}

/// `None` if it is outside `i64`.
#[inline]
pub fn small_integer(integer: &Bound<'_, PyInt>) -> Option<i64> {
    let mut overflow = 0;
    // SAFETY: it is an int, so this raises nothing, and this thread is attached.
    let small = unsafe { ffi::PyLong_AsLongLongAndOverflow(integer.as_ptr(), &mut overflow) };
    (overflow == 0).then_some(small)
}

#[cold]
fn large_integer(integer: &Bound<'_, PyAny>, dtype: DType) -> Result<Scalar> {
    Ok(match integer.extract() {
        Ok(unsigned) => Scalar::UInt(unsigned),
        Err(_) if dtype == DType::Bool => Scalar::Bool(true),
        Err(_) if range_of(dtype).is_none() => Scalar::Float(integer.extract()?),
        Err(_) => raise!(
            PyOverflowError,
            "Python int too large to convert to {dtype}"
        ),
    })
}

/// For an integer dtype, the whole number that `number` stores there. For any other, `number` itself.
#[inline]
pub fn fitted(number: Scalar, dtype: DType, conversion: Conversion) -> Result<Scalar> {
    let Some(range) = range_of(dtype) else {
        return Ok(number);
    };
    let whole: i128 = match number {
        Scalar::Bool(truth) => truth.into(),
        Scalar::Int(signed) => signed.into(),
        Scalar::UInt(unsigned) => unsigned.into(),
        Scalar::Float(float) if conversion == Conversion::Cast => truncated(float, dtype)?,
        _ => return Err(not_an_integer("a float", dtype)),
    };
    if !range.contains(&whole) {
        raise!(PyOverflowError, "integer {whole} out of bounds for {dtype}");
    }
    Ok(i64::try_from(whole).map_or(Scalar::UInt(whole as u64), Scalar::Int))
}

fn truncated(float: f64, dtype: DType) -> Result<i128> {
    if float.is_nan() {
        raise!(PyValueError, "cannot convert float NaN to integer");
    }
    if float.abs() > u64::MAX as f64 {
        raise!(PyOverflowError, "float {float:e} out of bounds for {dtype}");
    }
    Ok(float as i128)
}

#[cold]
pub fn not_an_integer(what: impl std::fmt::Display, dtype: DType) -> crate::error::Error {
    let message = format!(
        "x is {dtype}, so the value must be an integer too, not {what}: converting it would lose its fraction"
    );
    pyo3::exceptions::PyTypeError::new_err(message).into()
}
