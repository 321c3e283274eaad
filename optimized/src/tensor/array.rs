//! Tensor arrays (T8, T9).

use std::fmt::Display;
use std::sync::Arc;

use super::allocate::share;
use super::dense::Request;
use super::{Layout, Meta, Tensor};
use crate::{Allocator, DType, Place, Result};

/// A list of dense or string tensors, which may differ in shape, dtype and place.
///
/// A clone is a list of its own, whose tensors share their storage with these.
///
/// ```
/// use setitem::{DType, Tensor, TensorArray};
///
/// let mut steps = TensorArray::new();
/// steps.push(Tensor::from_vec(vec![1.0f32], &[1])?)?;
/// assert_eq!(steps.dtype()?, DType::F32);
/// steps.push(Tensor::from_vec(vec![1i64, 2], &[2])?)?;
/// assert!(steps.dtype().is_err());
/// # Ok::<(), setitem::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct TensorArray(Arc<Vec<Tensor>>);

impl TensorArray {
    /// An array with no tensors.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its tensors, in order.
    pub fn tensors(&self) -> &[Tensor] {
        &self.0
    }

    /// The number of tensors.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no tensors.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has tensors, and they all have storage.
    pub fn is_initialized(&self) -> bool {
        !self.is_empty() && self.0.iter().all(Tensor::is_initialized)
    }

    /// The tensor at `position`.
    pub fn get(&self, position: usize) -> Result<&Tensor> {
        self.0.get(position).ok_or_else(|| {
            error!(
                Index,
                "T8",
                "position {position} is out of range for an array of {} tensors",
                self.len()
            )
        })
    }

    /// Replaces the tensor at `position` by a dense or string tensor.
    pub fn set(&mut self, position: usize, tensor: Tensor) -> Result<()> {
        self.get(position)?;
        tensor.dense()?;
        Arc::make_mut(&mut self.0)[position] = tensor;
        Ok(())
    }

    /// Appends a dense or string tensor.
    pub fn push(&mut self, tensor: Tensor) -> Result<()> {
        tensor.dense()?;
        Arc::make_mut(&mut self.0).push(tensor);
        Ok(())
    }

    /// Appends an empty tensor: float32, of shape `[0]`, with no storage.
    pub fn push_empty(&mut self) -> Result<()> {
        self.push(Tensor::declare(Meta::new(DType::F32, &[0])?))
    }

    /// The place of all its tensors. An error if it has none, or they differ.
    pub fn place(&self) -> Result<Place> {
        self.common("place", Tensor::place)
    }

    /// The dtype of all its tensors. An error if it has none, or they differ.
    pub fn dtype(&self) -> Result<DType> {
        self.common("dtype", Tensor::dtype)
    }

    /// The layout tag of all its tensors. An error if it has none, or they differ.
    pub fn layout(&self) -> Result<Layout> {
        self.common("layout", Tensor::layout)
    }

    /// [`Tensor::set_dtype`] on every tensor, or on none.
    pub fn set_dtype(&mut self, dtype: DType) -> Result<()> {
        self.edit_all(|tensor| tensor.set_dtype(dtype))
    }

    /// [`Tensor::set_layout`] on every tensor.
    pub fn set_layout(&mut self, layout: Layout) -> Result<()> {
        self.edit_all(|tensor| tensor.set_layout(layout))
    }

    /// [`Tensor::allocate_from`] on every tensor, each with its own dtype, or on none.
    pub fn allocate_from(&mut self, allocator: impl Allocator, requested: usize) -> Result<()> {
        self.allocate(allocator, Request::Exactly(requested))
    }

    /// [`Tensor::fake_allocate`] on every tensor, each with its own dtype, or on none.
    pub fn fake_allocate(&mut self, allocator: impl Allocator) -> Result<()> {
        self.allocate(allocator, Request::Fake)
    }

    fn allocate(&mut self, allocator: impl Allocator, request: Request) -> Result<()> {
        for tensor in self.tensors() {
            request.bytes(tensor.meta()?)?;
        }
        let allocator = share(allocator);
        self.edit_all(|tensor| tensor.allocate(&allocator, tensor.dtype()?, request))
    }

    /// T9: edits copies, which take the place of the tensors only if every edit succeeds.
    fn edit_all(&mut self, edit: impl Fn(&mut Tensor) -> Result<()>) -> Result<()> {
        *self = self.map(&|tensor| {
            let mut copy = tensor.clone();
            edit(&mut copy).map(|()| copy)
        })?;
        Ok(())
    }

    pub(super) fn map(&self, map: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        let mapped = self.0.iter().map(map).collect::<Result<_>>()?;
        Ok(Self(Arc::new(mapped)))
    }

    fn common<T: PartialEq + Display>(
        &self,
        what: &str,
        of: fn(&Tensor) -> Result<T>,
    ) -> Result<T> {
        let Some(first) = self.0.first().map(of).transpose()? else {
            fail!(State, "T8", "an empty tensor array has no {what}");
        };
        for (position, tensor) in self.0.iter().enumerate() {
            let own = of(tensor)?;
            if own != first {
                fail!(
                    State,
                    "T8",
                    "the tensor array has no single {what}: tensor 0 has {first}, and tensor {position} has {own}"
                );
            }
        }
        Ok(first)
    }
}

/// An error unless they are all dense or string tensors.
impl TryFrom<Vec<Tensor>> for TensorArray {
    type Error = crate::Error;

    fn try_from(tensors: Vec<Tensor>) -> Result<Self> {
        tensors
            .iter()
            .try_for_each(|tensor| tensor.dense().map(drop))?;
        Ok(Self(Arc::new(tensors)))
    }
}
