//! What happens to each element on its way.

use crate::layout::raw::RawView;
use crate::layout::scalar::Bits;
use crate::{DType, Result, Scalar};

/// How [`accumulate`](crate::ViewMut::accumulate) combines an element with a value (U3).
///
/// Integers wrap. For bools, `Add` and `Maximum` are "or", and the others "and". Complex numbers only add.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum.
    Add,
    /// The product.
    Multiply,
    /// The smaller, with `-0` below `+0`. NaN if either is.
    Minimum,
    /// The larger, with `+0` above `-0`. NaN if either is.
    Maximum,
}

/// How a call stores its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Store {
    /// As it is, or converted if the dtypes differ.
    Plain,
    Scaled(f64),
    Combined(Reduction),
}

/// A [`Store`] for a pair of dtypes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    /// Bits are copied unchanged.
    Copy,
    /// Rules C. From bool to bool, it turns any non-zero byte into 1 (S8).
    Cast { from: DType, to: DType },
    /// A conversion that multiplies on the way (C6).
    Scale { from: DType, to: DType, by: f64 },
    /// The destination becomes `destination op source` (U1). Its two sides never overlap, and a bool may be any byte.
    Reduce { reduction: Reduction, dtype: DType },
}

impl Store {
    #[inline(always)]
    pub fn op(self, dst: &RawView, src: &RawView) -> Op {
        let (from, to) = (src.dtype, dst.dtype);
        match self {
            Self::Plain => Op::between(dst, src),
            Self::Scaled(by) => Op::Scale { from, to, by },
            Self::Combined(reduction) => Op::Reduce {
                reduction,
                dtype: to,
            },
        }
    }
}

impl Op {
    /// What stores `src` in `dst`.
    #[inline]
    pub fn between(dst: &RawView, src: &RawView) -> Self {
        if dst.dtype == src.dtype && !(src.dtype == DType::Bool && src.memory.loose_bools) {
            Self::Copy
        } else {
            Self::Cast {
                from: src.dtype,
                to: dst.dtype,
            }
        }
    }

    /// One element of the source, as a copy or a cast stores it. Only those take a source on the host to a device.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub fn convert(self, bits: Bits) -> Result<Bits> {
        debug_assert!(matches!(self, Self::Copy | Self::Cast { .. }));
        match self {
            Self::Cast { from, to } => Scalar::decode(bits, from)?.encode(to),
            _ => Ok(bits),
        }
    }
}
