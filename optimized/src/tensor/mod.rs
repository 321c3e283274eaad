//! Tensors: handles that own shared storage (rules A and T).

#[macro_use]
pub(crate) mod memory;

mod allocate;
mod array;
mod assign;
mod copy;
#[cfg(feature = "cuda")]
mod cuda;
mod dense;
mod held;
mod loan;
mod meta;
mod print;
mod reshape;
mod rows;
mod strings;
mod take;

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use array::TensorArray;
use dense::Dense;
pub use loan::{Data, DataMut, Loan, LoanMut};
pub use meta::{Layout, Meta};
pub use rows::SelectedRows;

use crate::{DType, Error, Place, Result, Storage};

/// A handle to a tensor that owns its storage, or shares it with other handles.
///
/// It is undefined, defined (metadata only) or initialized (it has storage), and a query that needs more than it has is
/// an error (T1). A clone copies the metadata and shares the storage (T3), so elements are written through `&self`,
/// from any thread: each call locks the blocks that it uses.
///
/// ```
/// use setitem::{DType, Place, Tensor, ix};
///
/// let x = Tensor::zeros(&[3, 2], DType::F32, Place::Cpu)?;
/// x.assign(&ix![0], &Tensor::from_vec(vec![1.0f32, 2.0], &[2])?)?; // x[0] = [1, 2]
/// x.assign(&ix![1:, ::-1], &x.slice(0, 2)?)?; //                      x[1:, ::-1] = x[:2]
/// x.slice(2, 3)?.fill(&ix![:, 0], 9)?; //                             a slice writes through
/// assert_eq!(x.to_vec::<f32>()?, [1.0, 2.0, 2.0, 1.0, 9.0, 0.0]);
/// # Ok::<(), setitem::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Tensor {
    content: Content,
    name: Option<Arc<str>>,
    requested_place: Option<Place>,
    autograd: AutogradSlot,
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/tensors.md")]
struct Guide;

#[derive(Clone, Default)]
#[expect(
    clippy::large_enum_variant,
    reason = "dense tensors are the common case, and a slice must not allocate"
)]
enum Content {
    #[default]
    Undefined,
    Dense(Dense),
    Rows(SelectedRows),
    Array(TensorArray),
}

/// What a defined [`Tensor`] holds (T2).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TensorKind {
    /// Numbers, with any strides.
    Dense,
    /// UTF-8 text: its dtype is [`DType::String`].
    Strings,
    /// A [`SelectedRows`].
    SelectedRows,
    /// A [`TensorArray`].
    Array,
}

type Autograd = Option<Arc<dyn Any + Send + Sync>>;

/// Made at the first use or clone, so that a handle that needs none allocates none.
#[derive(Default)]
struct AutogradSlot(OnceLock<Arc<Mutex<Autograd>>>);

impl AutogradSlot {
    fn shared(&self) -> &Arc<Mutex<Autograd>> {
        self.0.get_or_init(Arc::default)
    }
}

impl Clone for AutogradSlot {
    fn clone(&self) -> Self {
        Self(Arc::clone(self.shared()).into())
    }
}

impl Tensor {
    /// An undefined handle.
    pub fn new() -> Self {
        Self::default()
    }

    fn holding(content: Content) -> Self {
        Self {
            content,
            ..Self::default()
        }
    }

    fn of_dense(dense: Dense) -> Self {
        Self::holding(Content::Dense(dense))
    }

    /// Whether it holds a tensor, with or without storage.
    pub fn is_defined(&self) -> bool {
        !matches!(self.content, Content::Undefined)
    }

    /// Whether it has storage. For an array, see [`TensorArray::is_initialized`].
    pub fn is_initialized(&self) -> bool {
        match &self.content {
            Content::Array(array) => array.is_initialized(),
            _ => self.block().is_some(),
        }
    }

    /// Makes it a new undefined handle, with no name, place or autograd data. Its clones stay as they are.
    pub fn reset(&mut self) {
        *self = Self::new();
    }

    /// What it holds.
    pub fn kind(&self) -> Result<TensorKind> {
        Ok(match &self.content {
            Content::Undefined => return Err(self.wrong_kind("")),
            Content::Dense(dense) if dense.meta().dtype == DType::String => TensorKind::Strings,
            Content::Dense(_) => TensorKind::Dense,
            Content::Rows(_) => TensorKind::SelectedRows,
            Content::Array(_) => TensorKind::Array,
        })
    }

    /// Makes it hold what `other` holds. Its name, requested place and autograd slot stay.
    pub fn set_content(&mut self, other: impl Into<Tensor>) {
        self.content = other.into().content;
    }

    /// The selected rows that it holds.
    pub fn as_selected_rows(&self) -> Result<&SelectedRows> {
        match &self.content {
            Content::Rows(rows) => Ok(rows),
            _ => Err(self.wrong_kind("selected rows")),
        }
    }

    /// The array that it holds.
    pub fn as_array(&self) -> Result<&TensorArray> {
        match &self.content {
            Content::Array(array) => Ok(array),
            _ => Err(self.wrong_kind("a tensor array")),
        }
    }

    /// The array that it holds, to change.
    pub fn as_array_mut(&mut self) -> Result<&mut TensorArray> {
        match self.content {
            Content::Array(ref mut array) => Ok(array),
            _ => Err(self.wrong_kind("a tensor array")),
        }
    }

    /// Its metadata; that of the value for selected rows. An array has none (T8).
    pub fn meta(&self) -> Result<&Meta> {
        Ok(self.dense_or_value()?.meta())
    }

    /// The extent of each axis.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(self.meta()?.shape())
    }

    /// The number of elements.
    pub fn numel(&self) -> Result<usize> {
        Ok(self.meta()?.numel())
    }

    /// The element type.
    pub fn dtype(&self) -> Result<DType> {
        match &self.content {
            Content::Array(array) => array.dtype(),
            _ => Ok(self.meta()?.dtype),
        }
    }

    /// The layout tag.
    pub fn layout(&self) -> Result<Layout> {
        match &self.content {
            Content::Array(array) => array.layout(),
            _ => Ok(self.meta()?.layout),
        }
    }

    /// Where its storage is. Before it has any, the [requested](Self::request_place) place.
    pub fn place(&self) -> Result<Place> {
        let known = match &self.content {
            Content::Array(array) => return array.place(),
            Content::Rows(rows) => rows.value().place().ok(),
            _ => self.block().map(Storage::place),
        };
        known.or(self.requested_place).ok_or_else(|| {
            error!(
                State,
                "T2", "the tensor has no place: it has no storage, and none was requested"
            )
        })
    }

    /// Sets the place that it has until it has storage, and that [`copy_from`](Self::copy_from) then allocates on.
    pub fn request_place(&mut self, place: Place) {
        self.requested_place = Some(place);
    }

    /// Its block.
    pub fn storage(&self) -> Result<&Storage> {
        self.dense_or_value()?
            .storage()
            .ok_or_else(dense::no_storage)
    }

    /// Whether both have storage, and it is one block.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        let blocks = self.block().zip(other.block());
        blocks.is_some_and(|(ours, theirs)| ours.is_same(theirs))
    }

    /// Its name, which is empty until it is set.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// Names this handle. Clones that exist keep their names.
    pub fn set_name(&mut self, name: &str) {
        self.name = Some(name.into());
    }

    /// What the autograd slot holds.
    pub fn autograd(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        let slot = self.autograd.0.get()?.lock();
        slot.unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Puts your data in the autograd slot, which all clones share, and returns what was there.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// let x = setitem::Tensor::new();
    /// x.clone().set_autograd(Some(Arc::new("backward")));
    /// assert_eq!(x.autograd().unwrap().downcast_ref(), Some(&"backward"));
    /// ```
    pub fn set_autograd(
        &self,
        data: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Option<Arc<dyn Any + Send + Sync>> {
        let slot = self.autograd.shared().lock();
        std::mem::replace(&mut slot.unwrap_or_else(PoisonError::into_inner), data)
    }

    fn block(&self) -> Option<&Storage> {
        match &self.content {
            Content::Dense(dense) => dense.storage(),
            Content::Rows(rows) => rows.value().block(),
            _ => None,
        }
    }

    #[inline]
    fn dense(&self) -> Result<&Dense> {
        match &self.content {
            Content::Dense(dense) => Ok(dense),
            _ => Err(self.wrong_kind("a dense or string tensor")),
        }
    }

    fn dense_or_value(&self) -> Result<&Dense> {
        match &self.content {
            Content::Rows(rows) => rows.value().dense(),
            _ => self.dense(),
        }
    }

    #[cold]
    fn wrong_kind(&self, needed: &str) -> Error {
        let (rule, held) = match self.content {
            Content::Undefined => return error!(State, "T1", "the tensor is undefined"),
            Content::Dense(_) => ("T2", "a dense or string tensor"),
            Content::Rows(_) => ("T2", "selected rows"),
            Content::Array(_) => ("T8", "a tensor array"),
        };
        error!(
            State,
            rule, "this needs {needed}, but the handle holds {held}"
        )
    }
}

impl From<SelectedRows> for Tensor {
    fn from(rows: SelectedRows) -> Self {
        Self::holding(Content::Rows(rows))
    }
}

impl From<TensorArray> for Tensor {
    fn from(array: TensorArray) -> Self {
        Self::holding(Content::Array(array))
    }
}
