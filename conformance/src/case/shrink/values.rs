//! Edits of the value and the operation.

use super::{Edit, edit, is_affordable};
use crate::base::element::{VALUE_START, X_START, buffer_of, counting};
use crate::case::{Case, Operation};
use setitem_reference::{
    DType, Meta, Scalar, Selector, Value, broadcast_coordinate, check_broadcast,
    for_each_coordinate, numel,
};

/// How a value follows a change of the target shape.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    /// It broadcasts along the same axes, and keeps its first elements.
    Front,
    /// The same, but it keeps its last elements.
    Back,
    /// It gets the whole target shape.
    Whole,
}

pub(super) fn edits(case: &Case) -> Vec<Edit> {
    let mut edits = vec![
        edit(plain_assignment),
        edit(scalars_as_tensor),
        edit(|case| with_dtype(case, DType::I32)),
        edit(|case| with_dtype(case, DType::F32)),
        edit(integer_cast),
        edit(|case| {
            let shape = case.value_shape()?;
            rebuild(case, &shape, <[usize]>::to_vec)
        }),
        edit(|case| {
            let (shape, target) = (case.value_shape()?, case.target_shape()?);
            check_broadcast(&shape, &target).ok()?;
            rebuild(case, &target, |at| broadcast_coordinate(&shape, at))
        }),
        edit(|case| {
            let Value::Tensor {
                meta,
                buffer: Some(buffer),
                ..
            } = case.value_mut()?
            else {
                return None;
            };
            Some(*buffer = counting(meta.dtype, VALUE_START, buffer.len() / meta.dtype.size()))
        }),
        edit(|case| {
            let dtype = case.x.dtype;
            Some(case.memory = counting(dtype, X_START, case.memory.len() / dtype.size()))
        }),
    ];
    let shape = case.value_shape().unwrap_or_default();
    edits.extend(crops(&shape));
    // One element everywhere, for a fault that depends on the data.
    if case.converts() || !case.x.dtype.is_integer() {
        let mut coordinates = Vec::new();
        if numel(&shape) <= 64 {
            for_each_coordinate(&shape, |at| coordinates.push(at.to_vec()));
        }
        edits.extend(
            coordinates
                .into_iter()
                .map(|at| edit(move |case| rebuild(case, &[], |_| at.clone()))),
        );
    }
    edits
}

/// Edits that shorten or remove an axis of a value of this shape.
pub(super) fn crops(shape: &[usize]) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (axis, &extent) in shape.iter().enumerate() {
        edits.push(edit(move |case| crop(case, axis, 0, None)));
        let parts = [
            (0, 1),
            (extent.max(1) - 1, 1),
            (0, 2),
            (0, extent.max(1) - 1),
        ];
        let parts = parts.into_iter().filter(|&(_, length)| length < extent);
        edits.extend(parts.map(|(first, n)| edit(move |case| crop(case, axis, first, Some(n)))));
    }
    edits
}

fn plain_assignment(case: &mut Case) -> Option<()> {
    let (dtype, shape) = match case.operation {
        Operation::Take => (case.x.dtype, case.target_shape()?),
        _ => (case.x.dtype, case.value_shape()?),
    };
    case.operation = Operation::Assign(match &case.operation {
        Operation::OutOfPlace(value) => value.clone(),
        _ if !is_affordable(case, &shape) => return None,
        Operation::Assign(Value::Tensor { meta, .. }) if meta.dtype == dtype => return None,
        _ => Value::tensor(
            Meta::dense(dtype, &shape),
            counting(dtype, VALUE_START, numel(&shape)),
        ),
    });
    Some(())
}

/// A fault of a cast needs no scalar list.
fn scalars_as_tensor(case: &mut Case) -> Option<()> {
    let Operation::Assign(Value::Scalars { shape, scalars }) = &case.operation else {
        return None;
    };
    let dtype = match *scalars.first().filter(|_| scalars.len() == numel(shape))? {
        Scalar::Bool(_) => DType::Bool,
        Scalar::Int(n) if n > i64::MAX.into() => DType::U64,
        Scalar::Int(_) => DType::I64,
        Scalar::Float(_) => DType::F64,
        Scalar::Complex(..) => DType::Complex128,
    };
    let buffer = buffer_of(dtype, scalars.iter().map(|scalar| scalar.to_bits(dtype)));
    Some(case.operation = Operation::AssignCast(Value::tensor(Meta::dense(dtype, shape), buffer)))
}

fn integer_cast(case: &mut Case) -> Option<()> {
    let Operation::AssignCast(Value::Tensor {
        meta,
        buffer: Some(buffer),
        ..
    }) = &mut case.operation
    else {
        return None;
    };
    *buffer = counting(DType::I64, VALUE_START, buffer.len() / meta.dtype.size());
    meta.dtype = DType::I64;
    with_dtype(case, DType::I32)
}

fn with_dtype(case: &mut Case, dtype: DType) -> Option<()> {
    let (old, converts) = (case.x.dtype, case.converts());
    case.memory = counting(dtype, X_START, case.memory.len() / old.size());
    case.x.dtype = dtype;
    if let Some(Value::Tensor { meta, buffer, .. }) = case.value_mut()
        && meta.dtype == old
        && (!converts || buffer.is_none())
    {
        meta.dtype = dtype;
        *buffer = buffer
            .take()
            .map(|own| counting(dtype, VALUE_START, own.len() / old.size()));
    }
    Some(())
}

/// Replaces the value with a dense one of `shape`, whose element `at` is the old one at `from(at)`.
pub(super) fn rebuild(
    case: &mut Case,
    shape: &[usize],
    from: impl Fn(&[usize]) -> Vec<usize>,
) -> Option<()> {
    if let Operation::Gradient(own) = &mut case.operation {
        return Some(*own = shape.to_vec());
    }
    let old = case.value_shape()?;
    if !is_affordable(case, shape) {
        return None;
    }
    if numel(&old) == 0 && numel(shape) > 0 {
        let dtype = case.source()?.0.dtype;
        let buffer = counting(dtype, VALUE_START, numel(shape));
        return Some(*case.value_mut()? = Value::tensor(Meta::dense(dtype, shape), buffer));
    }
    let mut coordinates = Vec::new();
    for_each_coordinate(shape, |at| coordinates.push(from(at)));
    let value = match case.value()? {
        Value::Scalars { scalars, .. } => {
            let dense = Meta::dense(case.x.dtype, &old);
            let picked = coordinates
                .iter()
                .map(|at| scalars.get(dense.position(at)).copied());
            Value::Scalars {
                shape: shape.to_vec(),
                scalars: picked.collect::<Option<_>>()?,
            }
        }
        Value::Tensor { meta, buffer, .. } => {
            let buffer = buffer.as_ref().unwrap_or(&case.memory);
            meta.check_source(buffer.len()).ok()?;
            let read = case.source_selection()?;
            let picked = coordinates.iter().map(|at| {
                read.find(at)
                    .map_or(0, |from| meta.dtype.load(buffer, from))
            });
            Value::tensor(
                Meta::dense(meta.dtype, shape),
                buffer_of(meta.dtype, picked),
            )
        }
    };
    Some(*case.value_mut()? = value)
}

/// Keeps `length` elements from `first` on an axis of the value; `None` removes the axis.
/// A tensor stays in its buffer, with its strides.
fn crop(case: &mut Case, axis: usize, first: usize, length: Option<usize>) -> Option<()> {
    let mut shape = case.value_shape()?;
    if first + length.unwrap_or(1) > *shape.get(axis)? {
        return None;
    }
    match length {
        Some(length) => shape[axis] = length,
        None => _ = shape.remove(axis),
    }
    let read = case.source_selection();
    if let Some(Value::Tensor { meta, selector, .. }) = case.value_mut()
        && let Some(view) = read?.view()
    {
        (*meta, *selector) = (
            Meta {
                shape,
                ..view.clone()
            },
            Selector::ALL,
        );
        meta.offset = meta
            .offset
            .wrapping_add_signed(meta.strides[axis].wrapping_mul(first as isize));
        if length.is_none() {
            meta.strides.remove(axis);
        }
        return Some(());
    }
    rebuild(case, &shape, |at| {
        let mut from = at.to_vec();
        match length {
            Some(_) => from[axis] += first,
            None => from.insert(axis, first),
        }
        from
    })
}

/// Makes a value that fitted the target shape `old` fit `new`.
pub(super) fn refit(case: &mut Case, old: &[usize], new: &[usize], fit: Fit) -> Option<()> {
    let shape = case.value_shape()?;
    if fit == Fit::Whole {
        let dense = Meta::dense(case.x.dtype, new);
        // The old elements in their old order, round and round.
        return rebuild(case, new, |at| {
            let mut rest = dense.position(at);
            let digit = |&extent: &usize| (rest % extent, rest /= extent).0;
            let mut from: Vec<usize> = shape.iter().rev().map(digit).collect();
            from.reverse();
            from
        });
    }
    check_broadcast(&shape, old).ok()?;
    let start = |extent: usize, length: usize| match fit {
        Fit::Back => extent.checked_sub(length),
        _ => Some(0),
    };
    // Axes are counted from the right, where the value is aligned.
    if old.len() == new.len() + 1 {
        let lost = |&k: &usize| [&old[..k], &old[k + 1..]].concat() == new;
        let mut candidates = (0..old.len()).filter(lost);
        let k = if fit == Fit::Back {
            candidates.next_back()
        } else {
            candidates.next()
        }?;
        let axis = shape.len().checked_sub(old.len() - k)?;
        return crop(case, axis, start(shape[axis], 1)?, None);
    }
    for ((axis, &extent), &length) in shape.iter().enumerate().rev().zip(new.iter().rev()) {
        if extent != 1 && extent != length {
            crop(case, axis, start(extent, length)?, Some(length))?;
        }
    }
    Some(())
}
