//! An integer array or a mask inside an index.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::raw::{Memory, RawView};
use crate::strided::Strided;
use crate::{DType, Element, Result};

#[derive(Clone, Debug)]
pub(crate) struct IndexArray<'a> {
    pub raw: RawView,
    /// Which stream orders access to it, if it is on a device.
    pub queue: usize,
    /// Keeps elements alive that were not borrowed.
    _owner: Option<Arc<dyn Any + Send + Sync>>,
    _borrow: PhantomData<&'a [u8]>,
}

impl<'a> IndexArray<'a> {
    /// # Safety
    /// The elements of `raw` are readable, and unchanged by others, for `'a`.
    pub unsafe fn borrowed(raw: RawView, queue: usize) -> Self {
        Self {
            raw,
            queue,
            _owner: None,
            _borrow: PhantomData,
        }
    }

    pub fn of_slice<T: Element>(elements: &'a [T]) -> Self {
        // SAFETY: the slice is borrowed for `'a`.
        unsafe { Self::borrowed(vector(elements), 0) }
    }

    pub fn of_vec<T: Element>(elements: Vec<T>) -> Self {
        let owner = Arc::new(elements);
        Self {
            raw: vector(&owner),
            queue: 0,
            _owner: Some(owner),
            _borrow: PhantomData,
        }
    }

    pub fn reshaped(self, shape: &[usize]) -> Result<Self> {
        Ok(Self {
            raw: RawView::dense(self.raw.memory, self.raw.dtype, shape)?,
            ..self
        })
    }

    pub fn of_bool(value: bool) -> Self {
        let mut array = Self::of_slice(if value { &[true] } else { &[false] });
        array.raw.strided = Strided::default();
        array
    }

    pub fn is_mask(&self) -> bool {
        self.raw.dtype == DType::Bool
    }

    /// How many axes of `x` it indexes.
    pub fn axes_consumed(&self) -> usize {
        if self.is_mask() {
            self.raw.strided.rank()
        } else {
            1
        }
    }
}

fn vector<T: Element>(elements: &[T]) -> RawView {
    let memory = Memory::of_slice(elements);
    RawView {
        ptr: memory.buffer,
        dtype: T::DTYPE,
        strided: Strided::row_major(&[elements.len()]),
        memory,
    }
}
