//! The cases that the suite can judge in reasonable time and memory.

use super::selector::has_arrays;
use super::{Case, Operation, large};
use crate::base::{MAX_AXES, MAX_ELEMENTS};
use anyhow::ensure;
use setitem_reference::{
    self as reference, DType, Dense, Item, Meta, Scalar, Selector, Value, numel,
};

impl Case {
    /// Refuses a case that is malformed, or past a limit.
    pub(crate) fn check_limits(&self) -> anyhow::Result<()> {
        ensure!(self.repeat > 0, "repeat is 0");
        check_buffer(self.x.dtype, &self.memory)?;
        if self.repeat > 1 {
            return large::check(self);
        }
        check_operand(&self.x, &self.memory, &self.selector)?;
        let is_plain = |selector: &Selector| has_arrays(selector) && !selector.is_padded();
        ensure!(
            !(self.is_padded() && self.selectors().any(is_plain)),
            "the index arrays of one side are padded, and those of the other are not"
        );
        let options = self.options();
        if let Some(Dense {
            dtype,
            shape,
            bytes,
        }) = &options.mask
        {
            ensure!(*dtype == DType::Bool, "a mask is of bool, not {dtype}");
            check_array(shape, bytes.len())?;
        }
        for factor in options.factors() {
            self.check_value(&factor.as_value())?;
        }
        ensure!(
            !matches!(self.operation, Operation::Fill(_)) || self.scalar().is_some(),
            "`fill` takes one scalar, of rank 0"
        );
        match (&self.operation, self.value()) {
            (_, Some(value)) => self.check_value(value),
            (Operation::Gradient(shape), _) => check_shape(self.x.dtype, shape),
            _ => Ok(()),
        }
    }

    fn check_value(&self, value: &Value) -> anyhow::Result<()> {
        match value {
            Value::Tensor {
                meta,
                buffer,
                selector,
            } => {
                ensure!(
                    buffer.is_some() || meta.dtype == self.x.dtype,
                    "a tensor inside x has the dtype of x"
                );
                check_operand(meta, buffer.as_ref().unwrap_or(&self.memory), selector)
            }
            Value::Scalars { shape, scalars } => {
                let too_wide = |s: &Scalar| matches!(*s, Scalar::Int(n) if n < i64::MIN.into() || n > u64::MAX.into());
                ensure!(
                    !scalars.iter().any(too_wide),
                    "an integer scalar has more than 64 bits"
                );
                check_shape(self.x.dtype, shape)
            }
        }
    }
}

/// A shape that breaks M3 is within the limits, since it has a quick answer: an error.
pub(crate) fn check_shape(dtype: DType, shape: &[usize]) -> anyhow::Result<()> {
    ensure!(
        shape.len() <= MAX_AXES,
        "rank {} is past the limit of {MAX_AXES}",
        shape.len()
    );
    ensure!(
        numel(shape) <= MAX_ELEMENTS || reference::check_size(dtype, shape).is_err(),
        "shape {shape:?} is past the limit of {MAX_ELEMENTS} elements"
    );
    Ok(())
}

fn check_buffer(dtype: DType, buffer: &[u8]) -> anyhow::Result<()> {
    let bytes = buffer.len();
    ensure!(
        bytes.is_multiple_of(dtype.size()),
        "{bytes} bytes are not whole {dtype} elements"
    );
    check_shape(dtype, &[bytes / dtype.size()])
}

fn check_array(shape: &[usize], entries: usize) -> anyhow::Result<()> {
    let extents: Vec<usize> = shape.iter().map(|&extent| extent.max(1)).collect();
    ensure!(
        numel(&extents) <= MAX_ELEMENTS && shape.len() <= MAX_AXES,
        "an index array or mask of shape {shape:?} is past the limit of {MAX_ELEMENTS} elements"
    );
    ensure!(
        entries == numel(shape),
        "an index array or mask of shape {shape:?} has {entries} entries"
    );
    Ok(())
}

fn check_operand(meta: &Meta, buffer: &[u8], selector: &Selector) -> anyhow::Result<()> {
    check_shape(meta.dtype, &meta.shape)?;
    check_buffer(meta.dtype, buffer)?;
    let mut longest = meta.strides.len();
    if let Selector::Attributes(a) = selector {
        let lists = crate::case::selector::lists(a);
        longest = lists
            .iter()
            .map(|list| list.len())
            .fold(longest, usize::max);
    }
    let items = crate::case::selector::items(selector).unwrap_or_default();
    for item in items.iter() {
        match item {
            Item::Array(shape, entries) => check_array(shape, entries.len())?,
            Item::Mask(shape, entries) => check_array(shape, entries.len())?,
            _ => {}
        }
    }
    longest = longest.max(items.len());
    ensure!(
        longest <= MAX_AXES,
        "a list of {longest} entries is past the limit of {MAX_AXES}"
    );
    // What is selected from a shape that breaks M3 is never visited.
    let selection =
        reference::check_size(meta.dtype, &meta.shape).and_then(|()| selector.select(meta));
    selection.map_or(Ok(()), |selection| {
        check_shape(meta.dtype, selection.shape())
    })
}
