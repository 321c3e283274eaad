//! M: where the elements of a tensor are in a flat buffer.

use crate::error::Checks;
use crate::{Bits, DType, Error, Result, Rule};

/// M2: the element at coordinate `at` is number `offset + sum(at[k] * strides[k])` of its buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Meta {
    /// The element type.
    pub dtype: DType,
    /// The extent of each axis. M4: there may be any number of them.
    pub shape: Vec<usize>,
    /// The distance, in elements, between neighbours along each axis.
    pub strides: Vec<isize>,
    /// The position, in elements, of coordinate zero.
    pub offset: usize,
}

/// A row-major tensor that owns its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dense {
    /// The element type.
    pub dtype: DType,
    /// The extent of each axis.
    pub shape: Vec<usize>,
    /// The elements, little-endian.
    pub bytes: Vec<u8>,
}

/// M3: the number of elements of a shape, saturating. Rank 0 has one.
pub fn numel(shape: &[usize]) -> usize {
    shape.iter().fold(1, |n, &extent| n.saturating_mul(extent))
}

/// M3: the non-zero extents multiply to at most `isize::MAX` bytes.
pub fn check_size(dtype: DType, shape: &[usize]) -> Result<()> {
    let bytes = shape
        .iter()
        .fold(dtype.size(), |n, &extent| n.saturating_mul(extent.max(1)));
    if bytes > isize::MAX as usize {
        return Err(Error::new(
            Rule::M3,
            format!("shape {shape:?} of {dtype} is too large"),
        ));
    }
    Ok(())
}

/// Visits every coordinate of a shape in row-major order.
pub fn for_each_coordinate(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut at = vec![0; shape.len()];
    for _ in 0..numel(shape) {
        visit(&at);
        for axis in (0..shape.len()).rev() {
            at[axis] = (at[axis] + 1) % shape[axis];
            if at[axis] != 0 {
                break;
            }
        }
    }
}

impl Meta {
    /// Row-major, at offset 0.
    pub fn dense(dtype: DType, shape: &[usize]) -> Meta {
        let strides = (0..shape.len()).map(|axis| numel(&shape[axis + 1..]) as isize);
        Meta {
            dtype,
            shape: shape.to_vec(),
            strides: strides.collect(),
            offset: 0,
        }
    }

    /// Where the element at a coordinate is. Nothing wraps once [`Meta::check_source`] has passed.
    pub fn position(&self, at: &[usize]) -> usize {
        let moves = at
            .iter()
            .zip(&self.strides)
            .map(|(&i, &s)| s.wrapping_mul(i as isize));
        moves.fold(self.offset, usize::wrapping_add_signed)
    }

    /// The position of every element, in row-major order.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = Vec::new();
        for_each_coordinate(&self.shape, |at| positions.push(self.position(at)));
        positions
    }

    /// The lowest and highest position, saturating; `None` if there are no elements.
    pub fn bounds(&self) -> Option<(i128, i128)> {
        let (mut low, mut high) = (self.offset as i128, self.offset as i128);
        for (&extent, &stride) in self.shape.iter().zip(&self.strides) {
            let reach = extent.checked_sub(1)? as i128 * stride as i128;
            low = low.saturating_add(reach.min(0));
            high = high.saturating_add(reach.max(0));
        }
        Some((low, high))
    }

    /// M2, M3 and M5, for a buffer of `buffer_bytes` bytes.
    pub fn check_source(&self, buffer_bytes: usize) -> Result<()> {
        let mut checks = Checks::default();
        checks.note(check_size(self.dtype, &self.shape));
        let len = (buffer_bytes / self.dtype.size()) as i128;
        if self.strides.len() != self.shape.len() {
            checks.fail(
                Rule::M2,
                format!("strides {:?} for shape {:?}", self.strides, self.shape),
            );
        } else if let Some((low, high)) = self.bounds()
            && (low < 0 || high >= len)
        {
            checks.fail(
                Rule::M5,
                format!("positions {low} to {high} in a buffer of {len}"),
            );
        }
        checks.finish()
    }

    /// [`Meta::check_source`], and M6: no two coordinates share an element.
    pub fn check_destination(&self, buffer_bytes: usize) -> Result<()> {
        self.check_source(buffer_bytes)?;
        // Enumerating decides it; the other two tests only spare that for a huge shape.
        let too_many = || numel(&self.shape) > buffer_bytes;
        let repeats = || {
            let mut positions = self.positions();
            positions.sort();
            positions.windows(2).any(|pair| pair[0] == pair[1])
        };
        if !self.is_nested() && (too_many() || repeats()) {
            let Meta { shape, strides, .. } = self;
            let message = format!("shape {shape:?} with strides {strides:?} overlaps itself");
            return Err(Error::new(Rule::M6, message));
        }
        Ok(())
    }

    /// Whether each stride steps over all that the smaller ones reach, as in anything sliced,
    /// flipped or permuted from a dense tensor. M6 lets an implementation refuse other destinations.
    pub fn is_nested(&self) -> bool {
        let strides = self.strides.iter().map(|stride| stride.unsigned_abs());
        let mut axes: Vec<_> = strides.zip(&self.shape).filter(|&(_, &n)| n > 1).collect();
        axes.sort();
        let mut reach = 0usize;
        for (stride, extent) in axes {
            if stride <= reach {
                return self.shape.contains(&0);
            }
            reach = reach.saturating_add(stride.saturating_mul(extent - 1));
        }
        true
    }
}

impl Dense {
    /// A numeric tensor with these elements in row-major order.
    pub fn new(dtype: DType, shape: &[usize], elements: &[Bits]) -> Dense {
        let mut bytes = vec![0; elements.len() * dtype.size()];
        for (position, &bits) in elements.iter().enumerate() {
            dtype.store(&mut bytes, position, bits);
        }
        Dense {
            dtype,
            shape: shape.to_vec(),
            bytes,
        }
    }

    /// A row-major copy of a numeric tensor.
    pub fn read(buffer: &[u8], meta: &Meta) -> Result<Dense> {
        check_numeric(meta.dtype)?;
        meta.check_source(buffer.len())?;
        let elements = meta
            .positions()
            .into_iter()
            .map(|p| meta.dtype.load(buffer, p));
        Ok(Dense::new(
            meta.dtype,
            &meta.shape,
            &elements.collect::<Vec<_>>(),
        ))
    }

    /// Its layout.
    pub fn meta(&self) -> Meta {
        Meta::dense(self.dtype, &self.shape)
    }
}

/// A7: a buffer of bytes holds no strings.
pub(crate) fn check_numeric(dtype: DType) -> Result<()> {
    match dtype {
        DType::String => Err(Error::new(Rule::A7, "strings have no raw bytes")),
        _ => Ok(()),
    }
}
