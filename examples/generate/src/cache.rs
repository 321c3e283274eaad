//! Three ways to keep the keys, or the values, of one layer. The shape is `[heads, tokens, head_dim]`.

use std::ops::Range;

use candle_core::{Result, Tensor};
use setitem::interop::candle::SetItem;
use setitem::ix;

/// The caller counts the tokens, so to roll back is to append at a lower position.
pub trait Cache: Sized {
    const NAME: &str;

    /// `buffer` has room for the whole window.
    fn new(buffer: Tensor) -> Self;

    /// Puts `new` after the first `len` tokens, and returns all of them.
    fn append(&mut self, len: usize, new: &Tensor) -> Result<Tensor>;

    /// Moves the tokens in `from` down to position `to`.
    fn slide(&mut self, from: Range<usize>, to: usize) -> Result<()>;
}

pub struct WithSetitem(Tensor);

impl Cache for WithSetitem {
    const NAME: &str = "setitem";

    fn new(buffer: Tensor) -> Self {
        Self(buffer)
    }

    fn append(&mut self, len: usize, new: &Tensor) -> Result<Tensor> {
        let end = len + new.dim(1)?;
        self.0.assign_at(&ix![:, len:end], new)?;
        self.0.narrow(1, 0, end)
    }

    fn slide(&mut self, from: Range<usize>, to: usize) -> Result<()> {
        Ok(self
            .0
            .assign_within(&ix![:, to:to + from.len()], &ix![:, from.start:from.end])?)
    }
}

pub struct WithSliceSet(Tensor);

impl Cache for WithSliceSet {
    const NAME: &str = "slice_set";

    fn new(buffer: Tensor) -> Self {
        Self(buffer)
    }

    fn append(&mut self, len: usize, new: &Tensor) -> Result<Tensor> {
        self.0.slice_set(&new.contiguous()?, 1, len)?;
        self.0.narrow(1, 0, len + new.dim(1)?)
    }

    fn slide(&mut self, from: Range<usize>, to: usize) -> Result<()> {
        // `slice_set` takes neither a strided value nor one in the same storage.
        let kept = self
            .0
            .narrow(1, from.start, from.len())?
            .force_contiguous()?;
        self.0.slice_set(&kept, 1, to)
    }
}

pub struct Concatenated(Tensor);

impl Cache for Concatenated {
    const NAME: &str = "Tensor::cat";

    fn new(buffer: Tensor) -> Self {
        Self(buffer)
    }

    fn append(&mut self, len: usize, new: &Tensor) -> Result<Tensor> {
        // `cat` is fastest on contiguous parts.
        let parts = [self.0.narrow(1, 0, len)?.contiguous()?, new.contiguous()?];
        self.0 = Tensor::cat(&parts, 1)?;
        Ok(self.0.clone())
    }

    fn slide(&mut self, from: Range<usize>, to: usize) -> Result<()> {
        let parts = [
            self.0.narrow(1, 0, to)?,
            self.0.narrow(1, from.start, from.len())?,
        ];
        self.0 = Tensor::cat(&[parts[0].contiguous()?, parts[1].contiguous()?], 1)?;
        Ok(())
    }
}
