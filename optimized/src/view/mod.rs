//! Views: shapes over memory that someone else owns. No lock, no allocation, no reference count.

mod assign;
#[cfg(feature = "cuda")]
pub(crate) mod batch;
#[cfg(feature = "cuda")]
mod cuda;
mod host;
pub(crate) mod iter;
pub(crate) mod prepared;
mod read;
mod reshape;

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;

use crate::layout::operand::{Destination, Source};
use crate::select::index::{Append, IndexArray, Positions};
use crate::{Cpu, DType, Device, Dyn, Factor, Index, Options, Place, Result, ViewElement};

/// A read-only tensor over borrowed memory, with any strides.
///
/// `T` is the element type, or [`Dyn`] if that is known only at run time. `D` is the [`Device`].
///
/// ```
/// use setitem::{View, ix};
///
/// let image = View::from_slice(&[1u8, 2, 3, 4, 5, 6], &[1, 2, 3])?;
/// let planes = image.slice(&ix![:, ::-1])?.permute(&[2, 0, 1])?;
/// assert_eq!(planes.shape(), [3, 1, 2]);
/// assert_eq!(planes.to_vec()?, [4, 1, 5, 2, 6, 3]);
/// # Ok::<(), setitem::Error>(())
/// ```
pub struct View<'a, T, D = Cpu> {
    pub(crate) elements: Source<'a>,
    pub(crate) device: D,
    borrow: PhantomData<&'a T>,
}

/// A writable tensor over exclusively borrowed memory. No two of its positions share an element (M6).
///
/// ```
/// use setitem::{View, ViewMut, ix};
///
/// let mut data = [0; 6];
/// let mut x = ViewMut::from_slice(&mut data, &[2, 3])?;
/// x.assign(&ix![:, ::-2], &View::from_slice(&[1, 2], &[2])?)?;
/// assert_eq!(data, [2, 0, 1, 2, 0, 1]);
/// # Ok::<(), setitem::Error>(())
/// ```
pub struct ViewMut<'a, T, D = Cpu> {
    pub(crate) elements: Destination<'a>,
    pub(crate) device: D,
    borrow: PhantomData<&'a mut T>,
}

/// A [`View`] whose dtype is a run-time value, over bytes of any alignment.
pub type DynView<'a> = View<'a, Dyn>;

/// A [`ViewMut`] whose dtype is a run-time value, over bytes of any alignment.
pub type DynViewMut<'a> = ViewMut<'a, Dyn>;

/// The methods that both kinds of view have.
macro_rules! metadata {
    ($view:ident, $operand:ident) => {
        impl<'a, T: ViewElement, D: Device> $view<'a, T, D> {
            /// `elements` have the dtype of `T`.
            #[inline(always)]
            pub(crate) fn new(elements: $operand<'a>, device: D) -> Self {
                Self {
                    elements,
                    device,
                    borrow: PhantomData,
                }
            }

            /// The extent of each axis.
            pub fn shape(&self) -> &[usize] {
                self.elements.shape()
            }

            /// The distance, in elements, between neighbours along each axis.
            pub fn strides(&self) -> &[isize] {
                self.elements.strided.strides()
            }

            /// The number of axes.
            pub fn rank(&self) -> usize {
                self.elements.strided.rank()
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.elements.strided.len()
            }

            /// Whether some extent is 0.
            pub fn is_empty(&self) -> bool {
                self.elements.strided.is_empty()
            }

            /// Whether the elements lie one after another, last axis fastest.
            pub fn is_row_major(&self) -> bool {
                self.elements.strided.is_row_major()
            }

            /// The element type.
            pub fn dtype(&self) -> DType {
                self.elements.dtype
            }

            /// Where the elements are.
            pub fn place(&self) -> Place {
                self.elements.memory.place
            }

            /// The same view, with its dtype as a run-time value.
            pub fn into_dyn(self) -> $view<'a, Dyn, D> {
                $view::new(self.elements, self.device)
            }
        }

        impl<'a, D: Device> $view<'a, Dyn, D> {
            /// The same view with its element type named. An error unless `T` is its dtype.
            pub fn into_typed<T: crate::Element>(self) -> Result<$view<'a, T, D>> {
                if self.dtype() != T::DTYPE {
                    let held = self.elements.type_name();
                    fail!(DType, "S8", "cannot view {held} as {}", T::DTYPE);
                }
                Ok($view::new(self.elements, self.device))
            }
        }

        impl<T, D> fmt::Debug for $view<'_, T, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($view))
                    .field("dtype", &self.elements.dtype)
                    .field("shape", &self.elements.strided.shape())
                    .field("strides", &self.elements.strided.strides())
                    .field("place", &self.elements.memory.place)
                    .finish_non_exhaustive()
            }
        }
    };
}

metadata!(View, Source);
metadata!(ViewMut, Destination);

impl<T, D: Clone> Clone for View<'_, T, D> {
    fn clone(&self) -> Self {
        Self {
            elements: self.elements,
            device: self.device.clone(),
            borrow: PhantomData,
        }
    }
}

impl<'a, 'b: 'a, T: ViewElement + Positions, D: Device> Append<'a> for &'b View<'_, T, D> {
    fn append_to(self, index: &mut Index<'a>) {
        index.push_array(IndexArray::borrowed(self.elements));
    }
}

/// A reference to a view of any dtype, as [`Options`](crate::Options) hold it.
#[derive(Debug)]
pub struct Operand<'a, D = Cpu>(&'a Source<'a>, PhantomData<D>);

impl<D> Clone for Operand<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Operand<'_, D> {}

impl<'a, T, D> From<&'a View<'_, T, D>> for Operand<'a, D> {
    #[inline(always)]
    fn from(view: &'a View<'_, T, D>) -> Self {
        Self(&view.elements, PhantomData)
    }
}

impl<'a, T, D> From<&'a View<'_, T, D>> for Factor<Operand<'a, D>> {
    #[inline(always)]
    fn from(view: &'a View<'_, T, D>) -> Self {
        Self::Array(view.into())
    }
}

/// The options, with the elements of their views.
#[inline(always)]
fn of_views<'a, D>(options: Options<Operand<'a, D>>) -> Options<&'a Source<'a>> {
    let Ok(options) = options.try_map(|operand| Ok::<_, Infallible>(operand.0));
    options
}
