//! T: tensors, as handles that point into a [`Heap`]. Start at `stored.rs` for rules A.
//!
//! Cloning a handle is T3: the metadata is copied, and the block number and the autograd slot
//! are shared.

mod allocate;
mod array;
mod copy;
mod elements;
pub(crate) mod harness;
pub(crate) mod heap;
mod meta;
mod reshape;
mod rows;
mod stored;
mod strings;

pub use array::TensorArray;
pub use meta::{Layout, TensorMeta};
pub use rows::SelectedRows;
pub use stored::{Request, Stored};

use crate::{BlockId, DType, Error, Heap, Place, Result, Rule};
use std::cell::Cell;
use std::rc::Rc;

/// T2: a handle. The default one is undefined.
#[derive(Clone, Debug, Default)]
pub struct Tensor {
    /// What it holds.
    pub content: Content,
    /// Its name.
    pub name: String,
    /// Its place until it has storage.
    pub requested_place: Option<Place>,
    /// A slot for the caller's data, here a number.
    pub autograd: Rc<Cell<Option<i32>>>,
}

/// T2: what a handle holds.
#[derive(Clone, Debug, Default)]
pub enum Content {
    /// T1: nothing.
    #[default]
    Undefined,
    /// A dense tensor or, if its dtype is `String`, a string tensor.
    Stored(Stored),
    /// Selected rows.
    Rows(SelectedRows),
    /// A tensor array.
    Array(TensorArray),
}

/// A new handle, with no name, no requested place and an empty autograd slot of its own.
impl From<Content> for Tensor {
    fn from(content: Content) -> Tensor {
        Tensor {
            content,
            ..Tensor::default()
        }
    }
}

impl From<Stored> for Tensor {
    fn from(stored: Stored) -> Tensor {
        Content::Stored(stored).into()
    }
}

impl Tensor {
    /// T1: whether it holds anything.
    pub fn is_defined(&self) -> bool {
        !matches!(self.content, Content::Undefined)
    }

    /// T1: whether it has storage. T8: an array has, if all its tensors do.
    pub fn is_initialized(&self) -> bool {
        match &self.content {
            Content::Array(array) => array.is_initialized(),
            _ => self.block().is_some(),
        }
    }

    /// T1: it becomes a new undefined handle.
    pub fn reset(&mut self) {
        *self = Tensor::default();
    }

    /// The dense or string tensor that it holds.
    pub fn stored(&self) -> Result<&Stored> {
        match &self.content {
            Content::Stored(stored) => Ok(stored),
            Content::Undefined => broken!(T1: "the tensor is undefined"),
            Content::Rows(_) => broken!(T2: "it holds selected rows"),
            Content::Array(_) => broken!(T8: "it holds an array"),
        }
    }

    /// The selected rows that it holds.
    pub fn rows(&self) -> Result<&SelectedRows> {
        match &self.content {
            Content::Rows(rows) => Ok(rows),
            _ => broken!(T2: "it does not hold selected rows"),
        }
    }

    /// The array that it holds.
    pub fn array(&mut self) -> Result<&mut TensorArray> {
        match &mut self.content {
            Content::Array(array) => Ok(array),
            _ => broken!(T2: "it does not hold an array"),
        }
    }

    /// T2: selected rows answer with their value. T8: an array has no shape or count.
    pub fn meta(&self) -> Result<&TensorMeta> {
        match &self.content {
            Content::Rows(rows) => rows.value.meta(),
            _ => Ok(&self.stored()?.meta),
        }
    }

    /// Its block, or that of its value.
    pub fn block(&self) -> Option<BlockId> {
        match &self.content {
            Content::Rows(rows) => rows.value.block(),
            _ => self.stored().ok()?.block,
        }
    }

    /// T3: true only for one existing block.
    pub fn is_shared_with(&self, other: &Tensor) -> bool {
        self.block().is_some() && self.block() == other.block()
    }

    /// Whether one of these handles, or a tensor in one, has its block.
    pub fn shares_a_block(&self, others: &[Tensor]) -> bool {
        others.iter().any(|other| match &other.content {
            Content::Array(array) => self.shares_a_block(array.tensors()),
            _ => self.is_shared_with(other),
        })
    }

    /// Its element type.
    pub fn dtype(&self) -> Result<DType> {
        match &self.content {
            Content::Array(array) => array.common(Tensor::dtype),
            _ => Ok(self.meta()?.dtype),
        }
    }

    /// Its layout tag.
    pub fn layout(&self) -> Result<Layout> {
        match &self.content {
            Content::Array(array) => array.common(Tensor::layout),
            _ => Ok(self.meta()?.layout),
        }
    }

    /// T2: before allocation its place is the one requested, else an error.
    pub fn place(&self, heap: &Heap) -> Result<Place> {
        let known = match &self.content {
            Content::Array(array) => return array.common(|tensor| tensor.place(heap)),
            Content::Rows(rows) => rows.value.place(heap).ok(),
            _ => self.block().map(|id| heap.block(id).place()),
        };
        let place = known.or(self.requested_place);
        place.ok_or_else(|| Error::new(Rule::T2, "the tensor has no place"))
    }
}
