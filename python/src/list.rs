//! Nested lists and tuples of Python numbers. NumPy converts any other list, which takes longer than most small calls.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use setitem::{DType, MAX_RANK, Place, Scalar};

use crate::array::PerAxis;
use crate::error::Result;
use crate::operand::{Operand, Owner};

#[inline]
pub fn is_list(object: &Bound<'_, PyAny>) -> bool {
    object.is_exact_instance_of::<PyList>() || object.is_exact_instance_of::<PyTuple>()
}

/// The extents along its first items, and the first thing in it that is not a list.
pub fn outline<'py>(list: &Bound<'py, PyAny>) -> (PerAxis<usize>, Option<Bound<'py, PyAny>>) {
    let (mut shape, mut first) = (PerAxis::new(), Some(list.clone()));
    while let Some(list) = first.take_if(|it| is_list(it) && shape.len() < MAX_RANK) {
        shape.push(len_of(&list).unwrap_or(0));
        first = item_of(&list, 0);
    }
    (shape, first)
}

/// Makes an array of `shape` and `dtype`, which is bool or has 64 bits. `false` if the list is ragged, or `leaf` gives `None`.
pub fn to_array<'py>(
    list: &Bound<'py, PyAny>,
    shape: &[usize],
    dtype: DType,
    into: &mut Operand<'py>,
    leaf: impl Fn(&Bound<'py, PyAny>) -> Result<Option<Scalar>>,
) -> Result<bool> {
    let size = (shape.iter()).fold(dtype.size(), |size, &extent| size.saturating_mul(extent));
    let mut bytes = Vec::new();
    if bytes.try_reserve_exact(size).is_err() {
        return Ok(false);
    }
    let mut push = |object: &Bound<'py, PyAny>| {
        let word = match (leaf(object)?, dtype) {
            (Some(Scalar::Bool(truth)), DType::Bool) => {
                bytes.push(truth.into());
                return Ok(true);
            }
            (Some(Scalar::Float(float)), DType::F64) => float.to_ne_bytes(),
            // A larger one would be rounded twice.
            (Some(Scalar::Int(whole)), DType::F64) if whole.unsigned_abs() <= 1 << 53 => {
                (whole as f64).to_ne_bytes()
            }
            (Some(Scalar::Int(whole)), DType::I64) => whole.to_ne_bytes(),
            _ => return Ok(false),
        };
        bytes.extend_from_slice(&word);
        Ok(true)
    };
    if !visit(list, shape, &mut push)? {
        return Ok(false);
    }
    into.array
        .set_dense(bytes.as_mut_ptr(), dtype, shape, Place::Cpu);
    into.owner = Owner::Bytes(bytes);
    Ok(true)
}

/// Calls `leaf` in row-major order, until it gives `false` or `object` turns out not to have that shape.
fn visit<'py>(
    object: &Bound<'py, PyAny>,
    shape: &[usize],
    leaf: &mut impl FnMut(&Bound<'py, PyAny>) -> Result<bool>,
) -> Result<bool> {
    let Some((&extent, inner)) = shape.split_first() else {
        return leaf(object);
    };
    if len_of(object) != Some(extent) {
        return Ok(false);
    }
    for position in 0..extent {
        match item_of(object, position) {
            Some(item) if visit(&item, inner, leaf)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

#[inline]
fn len_of(object: &Bound<'_, PyAny>) -> Option<usize> {
    match object.cast_exact::<PyList>() {
        Ok(list) => Some(list.len()),
        Err(_) => Some(object.cast_exact::<PyTuple>().ok()?.len()),
    }
}

#[inline]
fn item_of<'py>(object: &Bound<'py, PyAny>, position: usize) -> Option<Bound<'py, PyAny>> {
    match object.cast_exact::<PyList>() {
        Ok(list) => list.get_item(position).ok(),
        Err(_) => object.cast_exact::<PyTuple>().ok()?.get_item(position).ok(),
    }
}
