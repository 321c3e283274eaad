//! Assignment on [`ndarray`]'s arrays and views, of any strides.
//!
//! ```
//! use ndarray::{Array2, array};
//! use setitem::interop::ndarray::SetItem;
//! use setitem::ix;
//!
//! let mut x = Array2::<f32>::zeros((2, 4));
//! x.assign_at(&ix![:, ::-2], &array![7.0, 8.0])?;
//! let small = x.mapv(|element| element < 7.5);
//! x.fill_at(&ix![&small], -1.0)?;
//! assert_eq!(x.row(0), array![-1.0, 8.0, -1.0, -1.0]);
//! # Ok::<(), setitem::Error>(())
//! ```
//!
//! A reference to an array of [`IndexElement`]s is an index item. A mask that is computed from `x` needs a `let` of its own,
//! as above, since the call borrows `x` first.
//!
//! Views convert both ways by `TryFrom`, without a copy:
//!
//! ```
//! use ndarray::{ArrayView2, array};
//! use setitem::{View, ix};
//!
//! let x = array![[1, 2, 3], [4, 5, 6]];
//! let flipped: ArrayView2<i32> = View::try_from(&x)?.slice(&ix![::-1, 1:])?.try_into()?;
//! assert_eq!(flipped, array![[5, 6], [2, 3]]);
//! # Ok::<(), setitem::Error>(())
//! ```

use ndarray::{
    ArrayBase, ArrayD, ArrayRef, ArrayView, ArrayViewMut, Axis, Data, DataMut, Dimension,
    RawArrayView, RawArrayViewMut, RawData, ShapeBuilder, StrideShape,
};

use crate::backend::reserve;
use crate::layout::memory::Memory;
use crate::layout::operand::{Destination, Source};
use crate::layout::raw::RawView;
use crate::layout::scalar::Bits;
use crate::select::index::{Append, IndexArray};
use crate::{
    Cpu, DType, DynView, Element, Error, Factor, Index, IndexElement, Options, Place, Reduction,
    Result, Selection, View, ViewMut, ops,
};

/// `x[selection] = value` for every array that can be written. Sealed.
///
/// An `ArcArray` or a `CowArray` is unshared first. Each call makes views of its arrays, so for many small writes, convert
/// `x` to a [`ViewMut`] once.
pub trait SetItem<A: Element>: sealed::Sealed {
    /// `x[selection] = value`, as [`ViewMut::assign`]. The value broadcasts.
    ///
    /// ```
    /// use ndarray::array;
    /// use setitem::interop::ndarray::SetItem;
    /// use setitem::ix;
    ///
    /// let mut x = array![[0i32, 0], [0, 0], [0, 0]];
    /// x.assign_at(&ix![[2, 0], ::-1], &array![[1, 2], [3, 4]])?;
    /// assert_eq!(x, array![[4, 3], [0, 0], [2, 1]]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// Nothing is written if:
    /// - the selection names too many axes, has a step of 0, or has a position that is out of range ([I1], [S2], [I2], [F2]);
    /// - the value does not broadcast to the shape of the selection ([S6]);
    /// - an array, or the selection, has more than 16 axes ([M4]);
    /// - there is no memory for a temporary ([A5]).
    ///
    #[doc = rules!(I1 S2 I2 F2 S6 M4 A5)]
    fn assign_at<E: Dimension>(
        &mut self,
        selection: &impl Selection,
        value: &ArrayRef<A, E>,
    ) -> Result<()>;

    /// `x[selection] = value`, converting each element on the way. A float is truncated into an integer, and saturates ([C2]).
    ///
    /// ```
    /// use ndarray::array;
    /// use setitem::interop::ndarray::SetItem;
    /// use setitem::ix;
    ///
    /// let mut x = array![0u8, 0, 0];
    /// x.assign_cast_at(&ix![1:], &array![1.9f32, 300.0])?;
    /// assert_eq!(x, array![0, 1, 255]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at). No value makes a conversion fail.
    ///
    #[doc = rules!(C2)]
    fn assign_cast_at<B: Element, E: Dimension>(
        &mut self,
        selection: &impl Selection,
        value: &ArrayRef<B, E>,
    ) -> Result<()>;

    /// `x[selection] = value`, converted, with any mask, scale, offset and reduction, in one pass. The [`Options`] take
    /// references to arrays.
    ///
    /// ```
    /// use ndarray::array;
    /// use setitem::interop::ndarray::SetItem;
    /// use setitem::{Options, ix};
    ///
    /// let (mut x, scale) = (array![[0.0f32, 0.0], [0.0, 0.0]], array![[0.5f32], [2.0]]);
    /// x.assign_with_at(&ix![...], &array![[1u8, 2], [3, 4]], Options::new().scale(&scale).offset(1.0))?;
    /// assert_eq!(x, array![[1.5, 2.0], [7.0, 9.0]]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at), and also if:
    /// - the mask is not of bools, or does not broadcast to the shape of the selection ([U4]);
    /// - the scale or the offset is not of floats or does not broadcast, or comes with complex elements ([C6]);
    /// - `x` lacks the reduction: float8 has none, and complex numbers only add ([U3]).
    ///
    #[doc = rules!(U4 C6 U3)]
    fn assign_with_at<B: Element, E: Dimension>(
        &mut self,
        selection: &impl Selection,
        value: &ArrayRef<B, E>,
        options: Options<Operand<'_>>,
    ) -> Result<()>;

    /// `x[selection] = value * scale`, converted on the way. The scale is a number, or a reference to an array that
    /// broadcasts. Into an integer type the product is rounded to the nearest, and saturates.
    ///
    /// ```
    /// use ndarray::array;
    /// use setitem::interop::ndarray::SetItem;
    /// use setitem::ix;
    ///
    /// let mut x = array![0u8, 0];
    /// x.assign_scaled_at(&ix![:], &array![0.5f32, 2.0], 255.0)?;
    /// assert_eq!(x, array![128, 255]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at), and also if the scale is not of floats or does not broadcast, or if either side is
    /// complex ([C6]).
    ///
    #[doc = rules!(C6)]
    fn assign_scaled_at<'s, B: Element, E: Dimension>(
        &mut self,
        selection: &impl Selection,
        value: &ArrayRef<B, E>,
        scale: impl Into<Factor<Operand<'s>>>,
    ) -> Result<()>;

    /// `x[selection] += value`, or another [`Reduction`]. Repeated positions all apply, in order ([U2]).
    ///
    /// ```
    /// use ndarray::array;
    /// use setitem::interop::ndarray::SetItem;
    /// use setitem::{Reduction, ix};
    ///
    /// let mut bins = array![0i32, 0, 0];
    /// bins.accumulate_at(&ix![[0, 2, 0]], Reduction::Add, &array![1, 2, 4])?;
    /// assert_eq!(bins, array![5, 0, 2]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at), and also if `x` lacks the reduction: float8 has none, and complex numbers only
    /// add ([U3]).
    ///
    #[doc = rules!(U2 U3)]
    fn accumulate_at<E: Dimension>(
        &mut self,
        selection: &impl Selection,
        reduction: Reduction,
        value: &ArrayRef<A, E>,
    ) -> Result<()>;

    /// `x[...] = value` where `mask` is true. Both broadcast to the shape of `x`.
    ///
    /// ```
    /// use ndarray::array;
    /// use setitem::interop::ndarray::SetItem;
    ///
    /// let mut x = array![[0i32, 1], [2, 3]];
    /// x.assign_where(&array![true, false], &array![[6, 7], [8, 9]])?;
    /// assert_eq!(x, array![[6, 1], [8, 3]]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the mask or the value does not broadcast ([U4], [S6]), or if an array has more than 16 axes ([M4]).
    ///
    #[doc = rules!(U4 S6 M4)]
    fn assign_where<M: Dimension, E: Dimension>(
        &mut self,
        mask: &ArrayRef<bool, M>,
        value: &ArrayRef<A, E>,
    ) -> Result<()>;

    /// `x[selection] = value` for one element.
    ///
    /// ```
    /// use ndarray::array;
    /// use setitem::interop::ndarray::SetItem;
    /// use setitem::ix;
    ///
    /// let mut x = array![1i32, -2, 3];
    /// let negative = x.mapv(|element| element < 0);
    /// x.fill_at(&ix![&negative], 0)?;
    /// assert_eq!(x, array![1, 0, 3]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the selection is bad, as for [`assign_at`](Self::assign_at), or if `x` has more than 16 axes ([M4]).
    ///
    #[doc = rules!(M4)]
    fn fill_at(&mut self, selection: &impl Selection, value: A) -> Result<()>;

    /// `x[selection] = x[source]`, reading the source as it was before the call ([S9]).
    ///
    /// ```
    /// use ndarray::array;
    /// use setitem::interop::ndarray::SetItem;
    /// use setitem::ix;
    ///
    /// let mut x = array![0i32, 1, 2, 3];
    /// x.assign_within(&ix![1:], &ix![:-1])?;
    /// assert_eq!(x, array![0, 0, 1, 2]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at), for either selection.
    ///
    #[doc = rules!(S9)]
    fn assign_within(&mut self, selection: &impl Selection, source: &impl Selection) -> Result<()>;
}

/// `x[selection]` for every array. Sealed.
pub trait GetItem<A: Element>: sealed::Sealed {
    /// `x[selection]`, index arrays and masks included, as a new row-major array.
    ///
    /// ```
    /// use ndarray::array;
    /// use setitem::interop::ndarray::GetItem;
    /// use setitem::ix;
    ///
    /// let table = array![[0i32, 1], [10, 11], [20, 21]];
    /// assert_eq!(table.take_at(&ix![[2, 0]])?, array![[20, 21], [0, 1]].into_dyn());
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the selection is bad, as for [`SetItem::assign_at`]; if `x` has more than 16 axes ([M4]); or if there is no memory for
    /// the result ([A5]).
    ///
    #[doc = rules!(M4 A5)]
    fn take_at(&self, selection: &impl Selection) -> Result<ArrayD<A>>;

    /// `out[...] = x[selection]`, converted, with any mask, scale, offset and reduction. The [`Options`] take references to
    /// arrays, which broadcast to the shape of `out`.
    ///
    /// ```
    /// use ndarray::array;
    /// use setitem::interop::ndarray::GetItem;
    /// use setitem::{Options, ix};
    ///
    /// let (bytes, mut out) = (array![0u8, 2, 4], array![0.0f32, 0.0]);
    /// bytes.gather_with_at(&ix![[2, 1]], &mut out, Options::new().scale(0.5).offset(-1.0))?;
    /// assert_eq!(out, array![1.0, 0.0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`SetItem::assign_with_at`], where `out` is the destination and the selected elements are the value. So they must
    /// broadcast to the shape of `out` ([S6]).
    ///
    #[doc = rules!(S6)]
    fn gather_with_at<B: Element, E: Dimension>(
        &self,
        selection: &impl Selection,
        out: &mut ArrayRef<B, E>,
        options: Options<Operand<'_>>,
    ) -> Result<()>;
}

/// A reference to an array of any element type, as [`Options`] hold it.
#[derive(Clone, Debug)]
pub struct Operand<'a>(Result<DynView<'a>>);

impl<'a, A: Element, D: Dimension> From<&'a ArrayRef<A, D>> for Operand<'a> {
    fn from(array: &'a ArrayRef<A, D>) -> Self {
        Self(View::try_from(array).map(View::into_dyn))
    }
}

impl<'a, A: Element, S: Data<Elem = A>, D: Dimension> From<&'a ArrayBase<S, D>> for Operand<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        Self::from(&**array)
    }
}

impl<'a, T: ?Sized> From<&'a T> for Factor<Operand<'a>>
where
    Operand<'a>: From<&'a T>,
{
    fn from(array: &'a T) -> Self {
        Self::Array(array.into())
    }
}

fn of_arrays<'a>(options: &'a Options<Operand<'_>>) -> Result<Options<crate::Operand<'a>>> {
    (options.as_ref()).try_map(|Operand(view)| view.as_ref().map(Into::into).map_err(Error::clone))
}

mod sealed {
    pub trait Sealed {}
    impl<A, D> Sealed for ndarray::ArrayRef<A, D> {}
}

impl<A: Element, D: Dimension> SetItem<A> for ArrayRef<A, D> {
    fn assign_at<E: Dimension>(
        &mut self,
        selection: &impl Selection,
        value: &ArrayRef<A, E>,
    ) -> Result<()> {
        self.assign_cast_at(selection, value)
    }

    fn assign_cast_at<B: Element, E: Dimension>(
        &mut self,
        selection: &impl Selection,
        value: &ArrayRef<B, E>,
    ) -> Result<()> {
        ViewMut::try_from(self)?.assign_cast(selection, &View::try_from(value)?)
    }

    fn assign_scaled_at<'s, B: Element, E: Dimension>(
        &mut self,
        selection: &impl Selection,
        value: &ArrayRef<B, E>,
        scale: impl Into<Factor<Operand<'s>>>,
    ) -> Result<()> {
        self.assign_with_at(selection, value, Options::new().scale(scale))
    }

    fn assign_with_at<B: Element, E: Dimension>(
        &mut self,
        selection: &impl Selection,
        value: &ArrayRef<B, E>,
        options: Options<Operand<'_>>,
    ) -> Result<()> {
        ViewMut::try_from(self)?.assign_with(
            selection,
            &View::try_from(value)?,
            of_arrays(&options)?,
        )
    }

    fn accumulate_at<E: Dimension>(
        &mut self,
        selection: &impl Selection,
        reduction: Reduction,
        value: &ArrayRef<A, E>,
    ) -> Result<()> {
        ViewMut::try_from(self)?.accumulate(selection, reduction, &View::try_from(value)?)
    }

    fn assign_where<M: Dimension, E: Dimension>(
        &mut self,
        mask: &ArrayRef<bool, M>,
        value: &ArrayRef<A, E>,
    ) -> Result<()> {
        ViewMut::try_from(self)?.assign_where(&View::try_from(mask)?, &View::try_from(value)?)
    }

    fn fill_at(&mut self, selection: &impl Selection, value: A) -> Result<()> {
        ViewMut::try_from(self)?.fill(selection, value)
    }

    fn assign_within(&mut self, selection: &impl Selection, source: &impl Selection) -> Result<()> {
        ViewMut::try_from(self)?.assign_within(selection, source)
    }
}

impl<A: Element, D: Dimension> GetItem<A> for ArrayRef<A, D> {
    fn gather_with_at<B: Element, E: Dimension>(
        &self,
        selection: &impl Selection,
        out: &mut ArrayRef<B, E>,
        options: Options<Operand<'_>>,
    ) -> Result<()> {
        View::try_from(self)?.gather_with(
            selection,
            &mut ViewMut::try_from(out)?,
            of_arrays(&options)?,
        )
    }

    fn take_at(&self, selection: &impl Selection) -> Result<ArrayD<A>> {
        ops::take(
            &Cpu,
            &View::try_from(self)?.elements,
            selection,
            |shape, fill| {
                let len = shape.iter().product();
                let mut elements = reserve(len)?;
                elements.resize(len, Bits::default().get());
                fill(&Destination::of_slice(&mut elements).reshaped(shape)?)?;
                ArrayD::from_shape_vec(shape, elements)
                    .map_err(|cause| error!(Foreign, "E1", "ndarray: {cause}"))
            },
        )
    }
}

/// The elements of `array`, and not the gaps between them, which another array may own (S10).
fn elements<A: Element, D: Dimension>(array: &ArrayRef<A, D>) -> Result<RawView> {
    let first = array.as_ptr().cast_mut().cast();
    if array.is_standard_layout() {
        let bytes = array.len() * size_of::<A>();
        let memory = Memory::borrowed(first, bytes, Place::Cpu);
        return RawView::dense(memory, A::DTYPE, array.shape());
    }
    let mut raw = RawView::foreign(first, Place::Cpu, A::DTYPE, array.shape(), array.strides())?;
    // Rust's rules hold for an array as they do for a slice.
    (raw.memory.may_alias, raw.memory.loose_bools) = (false, false);
    Ok(raw)
}

/// An error only if the array breaks rule M3 or M4.
impl<'a, A: Element, D: Dimension> TryFrom<ArrayView<'a, A, D>> for View<'a, A> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, A, D>) -> Result<Self> {
        // SAFETY: the array borrows its elements for `'a`.
        Ok(Self::new(unsafe { Source::new(elements(&array)?) }, Cpu))
    }
}

/// An error only if the array breaks rule M4 or M6.
impl<'a, A: Element, D: Dimension> TryFrom<ArrayViewMut<'a, A, D>> for ViewMut<'a, A> {
    type Error = Error;

    fn try_from(array: ArrayViewMut<'a, A, D>) -> Result<Self> {
        // SAFETY: the array borrows its elements exclusively for `'a`, through the pointer that `as_ptr` gives.
        Ok(Self::new(
            unsafe { Destination::checked(elements(&array)?)? },
            Cpu,
        ))
    }
}

impl<'a, A: Element, D: Dimension> TryFrom<&'a ArrayRef<A, D>> for View<'a, A> {
    type Error = Error;

    fn try_from(array: &'a ArrayRef<A, D>) -> Result<Self> {
        // SAFETY: the reference borrows the elements for `'a`.
        Ok(Self::new(unsafe { Source::new(elements(array)?) }, Cpu))
    }
}

impl<'a, A: Element, D: Dimension> TryFrom<&'a mut ArrayRef<A, D>> for ViewMut<'a, A> {
    type Error = Error;

    fn try_from(array: &'a mut ArrayRef<A, D>) -> Result<Self> {
        // SAFETY: the reference borrows the elements exclusively for `'a`; ndarray unshares them before it gives one.
        Ok(Self::new(
            unsafe { Destination::checked(elements(array)?)? },
            Cpu,
        ))
    }
}

impl<'a, A: Element, S: Data<Elem = A>, D: Dimension> TryFrom<&'a ArrayBase<S, D>> for View<'a, A> {
    type Error = Error;

    fn try_from(array: &'a ArrayBase<S, D>) -> Result<Self> {
        Self::try_from(&**array)
    }
}

impl<'a, A: Element, S: DataMut<Elem = A>, D: Dimension> TryFrom<&'a mut ArrayBase<S, D>>
    for ViewMut<'a, A>
{
    type Error = Error;

    fn try_from(array: &'a mut ArrayBase<S, D>) -> Result<Self> {
        Self::try_from(&mut **array)
    }
}

impl<'a, 'b: 'a, A: IndexElement, D: Dimension> Append<'a> for &'b ArrayRef<A, D> {
    fn append_to(self, index: &mut Index<'a>) {
        let array = View::try_from(self).map(|view| IndexArray::borrowed(view.elements));
        index.push_array(array.unwrap_or_else(IndexArray::refused));
    }
}

impl<'a, 'b: 'a, A: IndexElement, S: Data<Elem = A>, D: Dimension> Append<'a>
    for &'b ArrayBase<S, D>
{
    fn append_to(self, index: &mut Index<'a>) {
        (&**self).append_to(index);
    }
}

/// An error if `D` has another rank, if the elements are misaligned or are bools other than 0 and 1, or if the view came
/// from a pointer or from DLPack: such a view allows writes by others, which a Rust reference does not.
impl<'a, A: Element, D: Dimension> TryFrom<View<'a, A>> for ArrayView<'a, A, D> {
    type Error = Error;

    fn try_from(view: View<'a, A>) -> Result<Self> {
        let (shape, lowest) = ascending::<A, D>(view.elements.as_source())?;
        // SAFETY: these are the view's elements, which are borrowed for `'a`, aligned and valid.
        let array = unsafe { RawArrayView::from_shape_ptr(shape, lowest).deref_into_view() };
        Ok(flip_back(array, &view.elements))
    }
}

/// It fails where the conversion of a [`View`] does.
impl<'a, A: Element, D: Dimension> TryFrom<ViewMut<'a, A>> for ArrayViewMut<'a, A, D> {
    type Error = Error;

    fn try_from(view: ViewMut<'a, A>) -> Result<Self> {
        let (shape, lowest) = ascending::<A, D>(view.elements.as_source())?;
        // SAFETY: as for a `View`; the borrow is exclusive, and the positions are distinct (M6).
        let array = unsafe { RawArrayViewMut::from_shape_ptr(shape, lowest).deref_into_view_mut() };
        Ok(flip_back(array, &view.elements))
    }
}

/// The layout with no negative stride, which is all that ndarray's constructors take, and its first element.
fn ascending<A: Element, D: Dimension>(raw: &Source<'_>) -> Result<(StrideShape<D>, *mut A)> {
    let rank = raw.strided.rank();
    if let Some(wanted) = D::NDIM.filter(|&wanted| wanted != rank) {
        let shape = raw.shape();
        fail!(
            Shape,
            "M2",
            "shape {shape:?} does not fit an array of {wanted} axes"
        );
    }
    let (mut shape, mut strides) = (D::zeros(rank), D::zeros(rank));
    for (axis, (extent, stride)) in raw.strided.axes().enumerate() {
        shape[axis] = extent;
        strides[axis] = if extent > 1 { stride.unsigned_abs() } else { 0 };
    }
    if raw.strided.is_empty() {
        return Ok((shape.into(), std::ptr::dangling_mut()));
    }
    let lowest = raw.ptr.with_addr(raw.addresses().start).cast::<A>();
    check_referable(raw, lowest.is_aligned())?;
    Ok((shape.strides(strides), lowest))
}

fn check_referable(raw: &Source<'_>, is_aligned: bool) -> Result<()> {
    if raw.memory.may_alias {
        fail!(
            Foreign,
            "S10",
            "a view made from a pointer may share memory with a writer, so it cannot be an ndarray view; \
             copy it with `to_vec`"
        );
    }
    if !is_aligned {
        fail!(
            DType,
            "A7",
            "address {:p} is misaligned for an ndarray view of {}; copy it with `to_vec`",
            raw.ptr,
            raw.dtype
        );
    }
    if raw.dtype == DType::Bool && raw.memory.loose_bools {
        let bytes = View::new(raw.distinct().bool_bytes(), Cpu);
        let bytes: ArrayView<'_, u8, ndarray::IxDyn> = bytes.try_into()?;
        if let Some(byte) = bytes.iter().find(|&&byte| byte > 1) {
            fail!(
                DType,
                "A7",
                "cannot lend a byte of {byte} as a bool; `to_vec` gives 0 or 1"
            );
        }
    }
    Ok(())
}

fn flip_back<S: RawData, D: Dimension>(
    mut array: ArrayBase<S, D>,
    raw: &RawView,
) -> ArrayBase<S, D> {
    for (axis, (_, stride)) in raw.strided.axes().enumerate() {
        if stride < 0 {
            array.invert_axis(Axis(axis));
        }
    }
    array
}
