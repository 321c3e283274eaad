//! Reading and writing the elements of a tensor, by rules S, I, F and C.

use super::{Stored, Tensor, strings};
use crate::{
    Bits, Contents, DType, Dense, Error, Heap, Place, Result, Rule, Scalar, Selector, Value,
    assign, assign_cast,
};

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
            return Err(Error::new(Rule::T6, "it is not a row-major host tensor"));
        }
        let len = stored.meta.numel() * stored.meta.dtype.size();
        let start = if len == 0 { 0 } else { stored.meta.offset };
        Ok(&mut stored.buffer_mut(heap)?[start..start + len])
    }

    /// A7: the same bytes, lent as elements of `dtype`, which is its own. Bools are checked.
    pub fn data(&self, heap: &mut Heap, dtype: DType) -> Result<Vec<u8>> {
        if dtype != self.stored()?.meta.dtype {
            return Err(Error::new(Rule::S8, "the tensor has another dtype"));
        }
        let bytes = self.bytes(heap)?;
        if dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
            return Err(Error::new(Rule::A7, "a bool is neither 0 nor 1"));
        }
        Ok(bytes.to_vec())
    }

    /// `x[selector] = value`, for one dtype (S8) and one place.
    pub fn assign(&self, heap: &mut Heap, selector: &Selector, value: &Tensor) -> Result<()> {
        let (x, value) = (self.stored()?, value.stored()?);
        if x.meta.dtype != value.meta.dtype {
            return Err(Error::new(Rule::S8, "the dtypes differ"));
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
        check_cast(value.meta.dtype, x.meta.dtype)?;
        x.check_beside(heap, value)?;
        x.write(heap, selector, value)
    }

    /// `x[selector] = number`, converted by rules C.
    pub fn fill(&self, heap: &mut Heap, selector: &Selector, number: Scalar) -> Result<()> {
        let x = self.stored()?;
        let value = Value::Scalars {
            shape: Vec::new(),
            scalars: vec![number],
        };
        assign(x.buffer_mut(heap)?, &x.meta.elements(), selector, &value)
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

/// C4.
pub(super) fn check_cast(from: DType, to: DType) -> Result<()> {
    match from == DType::String || to == DType::String {
        true => Err(Error::new(Rule::C4, "strings do not cast")),
        false => Ok(()),
    }
}

pub(super) fn is_nan(bits: Bits, dtype: DType) -> bool {
    match Scalar::from_bits(bits, dtype) {
        Scalar::Float(real) => real.is_nan(),
        Scalar::Complex(real, imaginary) => real.is_nan() || imaginary.is_nan(),
        Scalar::Bool(_) | Scalar::Int(_) => false,
    }
}

fn no_bytes() -> Error {
    Error::new(Rule::A7, "strings have no raw bytes")
}

impl Stored {
    /// The bytes of its whole block.
    pub(super) fn buffer<'h>(&self, heap: &'h Heap) -> Result<&'h [u8]> {
        match &heap.block(self.touch(heap)?).contents {
            Contents::Bytes(bytes) => Ok(bytes),
            Contents::Strings(_) => Err(no_bytes()),
        }
    }

    pub(super) fn buffer_mut<'h>(&self, heap: &'h mut Heap) -> Result<&'h mut [u8]> {
        match heap.contents_mut(self.touch(heap)?) {
            Contents::Bytes(bytes) => Ok(bytes),
            Contents::Strings(_) => Err(no_bytes()),
        }
    }

    /// A1: the operands of an assignment are on one place.
    fn check_beside(&self, heap: &Heap, other: &Stored) -> Result<()> {
        match self.allocator(heap)?.place() == other.allocator(heap)?.place() {
            true => Ok(()),
            false => Err(Error::new(Rule::A1, "the places differ")),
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
        assign_cast(self.buffer_mut(heap)?, &to, selector, &source)?;
        if from.dtype != to.dtype && (to.dtype.is_float() || to.dtype.part().is_some()) {
            let mut read = from.positions().into_iter();
            heap.has_free_bits |= read.any(|at| is_nan(from.dtype.load(&bytes, at), from.dtype));
        }
        Ok(())
    }
}
