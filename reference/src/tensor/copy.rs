//! T5: copies and casts. Blocking or not, a copy has one result, so the model does not ask.

use super::{Content, Request, SelectedRows, Stored, Tensor, TensorArray, TensorMeta};
use crate::check::numeric;
use crate::{Allocator, DType, Heap, Result, Rule, Selector};

impl Tensor {
    /// A row-major copy on new storage.
    pub fn copy_to(&self, heap: &mut Heap, allocator: Allocator) -> Result<Tensor> {
        self.map_parts(&mut |part| part.copy(heap, part.meta.dtype, allocator))
    }

    /// A row-major copy on new storage, converted by rules C.
    pub fn cast(&self, heap: &mut Heap, dtype: DType) -> Result<Tensor> {
        self.map_parts(&mut |part| {
            numeric(dtype, Rule::C4).and(numeric(part.meta.dtype, Rule::C4))?;
            part.copy(heap, dtype, part.allocator(heap)?)
        })
    }

    /// Takes the shape, tags and elements of `source`. `others` are all the other handles that exist.
    pub fn copy_from(&mut self, heap: &mut Heap, source: &Tensor, others: &[Tensor]) -> Result<()> {
        let is_shared = self.shares_a_block(others);
        let source = source.stored()?;
        let theirs = source.allocator(heap)?;
        let own = match self.content {
            Content::Undefined => Stored::new(heap, source.meta.packed(), None)?,
            _ => self.stored()?.clone(),
        };
        if own.meta.dtype != source.meta.dtype {
            return broken!(T5: "the dtypes differ");
        }
        if is_shared && own.meta.shape != source.meta.shape {
            return broken!(T5: "the shapes differ, and another handle shares the block");
        }
        // A destination that has the shape already keeps its strides, so that a view writes through.
        let shaped = match own.meta.shape == source.meta.shape {
            true => own.meta,
            false => own.meta.resized(&source.meta.shape),
        };
        let meta = TensorMeta {
            layout: source.meta.layout,
            scalar: source.meta.scalar,
            ..shaped
        };
        // It keeps its place if it has one.
        let allocator = match (own.block, self.requested_place) {
            (Some(id), _) => heap.block(id).allocator,
            (None, Some(place)) if place != theirs.place() => Allocator::Default(place),
            (None, _) => theirs,
        };
        let dtype = meta.dtype;
        let mut result = Stored::new(heap, meta, own.block)?;
        // A shared block that holds the elements is kept. Otherwise A3 decides.
        if !is_shared || result.touch(heap).is_err() {
            result = result.allocated(heap, allocator, dtype, Request::MutableData(0))?;
        }
        result.write(heap, &Selector::ALL, source)?;
        self.hold(result)
    }

    /// A new handle of the same kind, with what `map` makes of each dense or string tensor in it.
    fn map_parts(&self, map: &mut dyn FnMut(&Stored) -> Result<Stored>) -> Result<Tensor> {
        let content = match &self.content {
            Content::Rows(rows) => Content::Rows(SelectedRows {
                value: Box::new(rows.value.map_parts(map)?),
                ..rows.clone()
            }),
            Content::Array(array) => {
                let tensors = array.tensors.iter().map(|tensor| tensor.map_parts(map));
                let tensors = tensors.collect::<Result<_>>()?;
                Content::Array(TensorArray { tensors })
            }
            _ => Content::Stored(map(self.stored()?)?),
        };
        Ok(content.into())
    }
}

impl Stored {
    fn copy(&self, heap: &mut Heap, dtype: DType, allocator: Allocator) -> Result<Stored> {
        self.touch(heap)?;
        let copy = Stored::zeros(heap, &self.meta.relabelled(dtype), allocator)?;
        copy.write(heap, &Selector::ALL, self)?;
        Ok(copy)
    }
}
