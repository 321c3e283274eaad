//! Reading and writing the elements of a tensor, by rules S, I, F and C.

use super::{Stored, Tensor, strings};
use crate::check::numeric;
use crate::{Contents, DType, Dense, Heap, Options, Place, Result, Rule, Scalar, Selector, Value};

impl Tensor {
    /// The elements of a numeric tensor in row-major order, from any place.
    pub fn to_dense(&self, heap: &Heap) -> Result<Dense> {
        let stored = self.stored()?;
        Dense::read(stored.buffer(heap)?, &stored.meta.elements())
    }

    /// T6: the raw bytes of a row-major host tensor. They write through.
    pub fn bytes<'h>(&self, heap: &'h mut Heap) -> Result<&'h mut [u8]> {
        let stored = self.stored()?;
        if stored.allocator(heap)?.place() != Place::Cpu || !stored.meta.is_row_major() {
            return broken!(T6: "it is not a row-major host tensor");
        }
        let len = stored.meta.numel() * stored.meta.dtype.size();
        let start = if len == 0 { 0 } else { stored.meta.offset };
        Ok(&mut stored.buffer_mut(heap)?[start..start + len])
    }

    /// A7: the same bytes, lent as elements of `dtype`, which is its own. Bools are checked.
    pub fn data(&self, heap: &mut Heap, dtype: DType) -> Result<Vec<u8>> {
        if dtype != self.stored()?.meta.dtype {
            return broken!(S8: "the tensor has another dtype");
        }
        let bytes = self.bytes(heap)?;
        if dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
            return broken!(A7: "a bool is neither 0 nor 1");
        }
        Ok(bytes.to_vec())
    }

    /// `x[selector] = value`, for one dtype (S8) and one place.
    pub fn assign(&self, heap: &mut Heap, selector: &Selector, value: &Tensor) -> Result<()> {
        let (x, value) = (self.stored()?, value.stored()?);
        if x.meta.dtype != value.meta.dtype {
            return broken!(S8: "the dtypes differ");
        }
        if x.meta.dtype == DType::String {
            strings::check_assignable(heap, x)?;
        }
        x.check_beside(heap, value)?;
        x.write(heap, selector, value)
    }

    /// [`Tensor::assign`], with the value converted by rules C.
    pub fn assign_cast(&self, heap: &mut Heap, selector: &Selector, value: &Tensor) -> Result<()> {
        let (x, value) = (self.stored()?, value.stored()?);
        numeric(x.meta.dtype, Rule::C4).and(numeric(value.meta.dtype, Rule::C4))?;
        x.check_beside(heap, value)?;
        x.write(heap, selector, value)
    }

    /// `x[selector] = number`, which fits the dtype (S11).
    pub fn fill(&self, heap: &mut Heap, selector: &Selector, number: Scalar) -> Result<()> {
        let x = self.stored()?;
        let buffer = x.buffer_mut(heap)?;
        x.meta.elements().at(selector).fill(buffer, number)
    }

    /// S12: [`Tensor::assign`] into a row-major copy.
    pub fn with_value(
        &self,
        heap: &mut Heap,
        selector: &Selector,
        value: &Tensor,
    ) -> Result<Tensor> {
        let copy = self.copy_to(heap, self.stored()?.allocator(heap)?)?;
        copy.assign(heap, selector, value)?;
        Ok(copy)
    }
}

impl Stored {
    /// The bytes of its whole block.
    pub(super) fn buffer<'h>(&self, heap: &'h Heap) -> Result<&'h [u8]> {
        match &heap.block(self.touch(heap)?).contents {
            Contents::Bytes(bytes) => Ok(bytes),
            Contents::Strings(_) => broken!(A7: "strings have no raw bytes"),
        }
    }

    pub(super) fn buffer_mut<'h>(&self, heap: &'h mut Heap) -> Result<&'h mut [u8]> {
        match heap.contents_mut(self.touch(heap)?) {
            Contents::Bytes(bytes) => Ok(bytes),
            Contents::Strings(_) => broken!(A7: "strings have no raw bytes"),
        }
    }

    /// A1: the operands of an assignment are on one place.
    fn check_beside(&self, heap: &Heap, other: &Stored) -> Result<()> {
        match self.allocator(heap)?.place() == other.allocator(heap)?.place() {
            true => Ok(()),
            false => broken!(A1: "the places differ"),
        }
    }

    /// `self[selector] = value`, across places and numeric dtypes. S9: the value's block is copied first.
    pub(super) fn write(&self, heap: &mut Heap, selector: &Selector, value: &Stored) -> Result<()> {
        let (to, from) = (self.meta.elements(), value.meta.elements());
        if to.dtype == DType::String {
            let texts = value.slots(heap)?.to_vec();
            return strings::write(heap, self, selector, &texts, &from);
        }
        let bytes = value.buffer(heap)?.to_vec();
        let source = Value::tensor(from.clone(), bytes.clone());
        to.at(selector)
            .assign_with(self.buffer_mut(heap)?, &source, &Options::default())?;
        heap.note_written(&bytes, &from, to.dtype);
        Ok(())
    }
}
