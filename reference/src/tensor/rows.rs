//! T2: selected rows.

use super::elements::is_nan;
use super::{Stored, Tensor};
use crate::gradient::add;
use crate::{DType, Error, Heap, Result, Rule, numel};

/// Some rows of a tensor: row `k` of the value is row `rows[k]` of the whole.
#[derive(Clone, Debug)]
pub struct SelectedRows {
    pub(super) rows: Vec<usize>,
    pub(super) height: usize,
    pub(super) value: Box<Tensor>,
}

impl SelectedRows {
    /// There is one row number in `0..height` for each row of the value, a dense tensor.
    pub fn new(rows: Vec<usize>, height: usize, value: Tensor) -> Result<SelectedRows> {
        let meta = &value.stored()?.meta;
        check_numbers(meta.dtype)?;
        if meta.shape.first() != Some(&rows.len()) || rows.iter().any(|&row| row >= height) {
            let message = format!("rows {rows:?} of {height} for shape {:?}", meta.shape);
            return Err(Error::new(Rule::T2, message));
        }
        let value = Box::new(value);
        Ok(SelectedRows {
            rows,
            height,
            value,
        })
    }

    /// The row numbers.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// The number of rows of the whole.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The rows that are stored.
    pub fn value(&self) -> &Tensor {
        &self.value
    }

    /// The value, for a change that leaves it with `dtype`.
    pub(super) fn value_as(&mut self, dtype: DType) -> Result<&mut Tensor> {
        check_numbers(dtype)?;
        Ok(&mut self.value)
    }

    /// The whole tensor. Absent rows are zero. Repeats add, in order and in the dtype; bools by "or".
    pub fn to_dense(&self, heap: &mut Heap) -> Result<Tensor> {
        let (value, stored) = (self.value.to_dense(heap)?, self.value.stored()?);
        let (dtype, row_shape) = (value.dtype, &value.shape[1..]);
        let meta = stored.meta.resized(&[&[self.height], row_shape].concat());
        let whole = Stored::zeros(heap, &meta, stored.allocator(heap)?)?;
        let (buffer, width) = (whole.buffer_mut(heap)?, numel(row_shape));
        let mut added_nan = false;
        for (k, &row) in self.rows.iter().enumerate() {
            for column in 0..width {
                let position = row * width + column;
                let (sum, term) = (
                    dtype.load(buffer, position),
                    dtype.load(&value.bytes, k * width + column),
                );
                let repeats = self.rows[..k].contains(&row);
                let sum = match dtype {
                    _ if !repeats => term,
                    DType::Bool => sum | term,
                    _ => add(sum, term, dtype),
                };
                added_nan |= repeats && is_nan(sum, dtype);
                dtype.store(buffer, position, sum);
            }
        }
        heap.has_free_bits |= added_nan;
        Ok(whole.into())
    }
}

fn check_numbers(dtype: DType) -> Result<()> {
    match dtype {
        DType::String => Err(Error::new(Rule::T2, "selected rows hold no strings")),
        _ => Ok(()),
    }
}
