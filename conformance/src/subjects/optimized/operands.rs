//! The parts of a case in the types of `setitem`, on any device.

use super::Route;
use crate::base::element::buffer_of;
use crate::case::generate::reach;
use setitem::{Attributes, DType, Device, Dyn, DynView, Index, Result, Tensor, View, ViewMut};
use setitem_reference::{self as reference, Item, Meta, Scalar, Selector};
use std::borrow::{Borrow, BorrowMut};

/// Memory of one device, and views of it.
pub(crate) trait Platform {
    type Device: Device;
    /// Bytes in the memory of the device.
    type Buffer: ?Sized;
    /// What owns a buffer. It may be the same type.
    type Owned: BorrowMut<Self::Buffer>;

    fn upload(&self, host: &[u8]) -> Result<Self::Owned>;

    /// Waits for the device and copies the bytes back. It then gives any error that the device has held back.
    fn download(&self, buffer: Self::Owned, host: &mut [u8]) -> Result<()>;

    fn view<'a>(
        &self,
        buffer: &'a Self::Buffer,
        layout: Layout,
    ) -> Result<View<'a, Dyn, Self::Device>>;

    fn view_mut<'a>(
        &self,
        buffer: &'a mut Self::Buffer,
        layout: Layout,
    ) -> Result<ViewMut<'a, Dyn, Self::Device>>;

    /// A destination and its sources over one buffer, if they are to be made from pointers.
    fn overlapping<'a>(
        &self,
        _buffer: &'a mut Self::Buffer,
        _x: Layout,
        _sources: &[Layout],
    ) -> Result<Option<Overlapping<'a, Self::Device>>> {
        Ok(None)
    }

    /// `x[from]` as a new tensor, if the device's views have that call.
    fn take(&self, _x: &View<'_, Dyn, Self::Device>, _from: &Front) -> Result<Option<Tensor>> {
        Ok(None)
    }
}

pub(crate) type Overlapping<'a, D> = (ViewMut<'a, Dyn, D>, Vec<View<'a, Dyn, D>>);

/// The arguments of a strided constructor. Strides and offset count elements.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    pub strides: &'a [isize],
    pub offset: usize,
}

impl<'a> From<&'a Meta> for Layout<'a> {
    fn from(meta: &'a Meta) -> Layout<'a> {
        Layout {
            dtype: dtype(meta.dtype),
            shape: &meta.shape,
            strides: &meta.strides,
            offset: meta.offset,
        }
    }
}

impl Layout<'_> {
    /// The same, with a dtype that says only how wide an element is.
    pub(super) fn opaque(self) -> Self {
        let dtype = match self.dtype.size() {
            1 => DType::Bits8,
            2 => DType::Bits16,
            4 => DType::Bits32,
            8 => DType::Bits64,
            _ => DType::Bits128,
        };
        Layout { dtype, ..self }
    }
}

pub(crate) fn dtype(dtype: reference::DType) -> DType {
    macro_rules! same_name {
        ($($name:ident)*) => {
            match dtype { $(reference::DType::$name => DType::$name,)* other => unreachable!("setitem has no {other}") }
        };
    }
    same_name!(Bool I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64 Complex64 Complex128 String F8E4M3 F8E5M2)
}

pub(crate) fn scalar(scalar: reference::Scalar) -> setitem::Scalar {
    match scalar {
        reference::Scalar::Bool(b) => setitem::Scalar::Bool(b),
        reference::Scalar::Int(i) => i
            .try_into()
            .map_or(setitem::Scalar::UInt(i as u64), setitem::Scalar::Int),
        reference::Scalar::Float(f) => setitem::Scalar::Float(f),
        reference::Scalar::Complex(re, im) => {
            setitem::Scalar::Complex(setitem::Complex64::new(re, im))
        }
    }
}

/// One of the two front ends.
#[expect(
    clippy::large_enum_variant,
    reason = "it lives on the stack for one call"
)]
pub(crate) enum Front<'a> {
    Attributes(Attributes<'a>),
    Index(Index<'a>),
}

/// `with!(front => body)` runs `body` with `front` as a `&impl Selection`.
macro_rules! with {
    ($front:ident => $body:expr) => {
        match $front {
            Front::Attributes($front) => $body,
            Front::Index($front) => $body,
        }
    };
}
pub(super) use with;

/// Calls `call` with the selector in the form that `setitem` takes, its arrays on the host or the device.
pub(super) fn select<P: Platform, R>(
    platform: &P,
    route: Route,
    selector: &Selector,
    call: &mut dyn FnMut(&Front) -> Result<R>,
) -> Result<R> {
    let mut by_index = |index: Index| {
        call(&Front::Index(if selector.is_padded() {
            index.padded()
        } else {
            index
        }))
    };
    let items = match selector {
        Selector::Text(text) => return by_index(text.parse()?),
        Selector::Attributes(a) => {
            return call(&Front::Attributes(Attributes {
                starts: &a.starts,
                ends: &a.ends,
                steps: &a.steps,
                axes: &a.axes,
                decrease_axes: &a.decrease_axes,
                none_axes: &a.none_axes,
            }));
        }
        Selector::Index(items) | Selector::Padded(items) => items,
    };
    let (metas, bytes): (Vec<Meta>, Vec<Vec<u8>>) =
        items.iter().filter_map(|item| array(item, route)).unzip();
    if route.arrays_on_host {
        let view = |(bytes, meta): (_, &Meta)| {
            DynView::from_bytes_with_strides(
                bytes,
                dtype(meta.dtype),
                &meta.shape,
                &meta.strides,
                meta.offset,
            )
        };
        let views: Vec<_> = bytes
            .iter()
            .map(Vec::as_slice)
            .zip(&metas)
            .map(view)
            .collect::<Result<_>>()?;
        return by_index(index(items, &views));
    }
    let buffers: Vec<_> = bytes
        .iter()
        .map(|bytes| platform.upload(bytes))
        .collect::<Result<_>>()?;
    let views = buffers
        .iter()
        .zip(&metas)
        .map(|(buffer, meta)| platform.view(buffer.borrow(), meta.into()));
    by_index(index(items, &views.collect::<Result<Vec<_>>>()?))
}

fn index<'a, D: Device>(items: &[Item], arrays: &'a [View<'_, Dyn, D>]) -> Index<'a> {
    let (mut index, mut arrays) = (Index::new(), arrays.iter());
    for item in items {
        match *item {
            Item::Int(position) => index.push(position),
            Item::Slice(start, end, step) => index.push_slice(start, end, step),
            Item::NewAxis => index.push_new_axis(),
            Item::Ellipsis => index.push_ellipsis(),
            Item::Array(..) | Item::Mask(..) => {
                index.push(arrays.next().expect("each array has a view"))
            }
        };
    }
    index
}

/// An index array or mask as a tensor.
pub(super) fn array(item: &Item, route: Route) -> Option<(Meta, Vec<u8>)> {
    use reference::DType::{Bool, I64, U64};
    let (dtype, shape, mut elements): (_, _, Vec<u128>) = match item {
        Item::Array(shape, entries) => {
            let chosen = route.position_type;
            let fits = |&entry: &i64| {
                let entry = Scalar::Int(entry.into());
                Scalar::from_bits(entry.to_bits(chosen), chosen) == entry
            };
            let dtype = if entries.iter().all(fits) {
                chosen
            } else {
                I64
            };
            // A case has no entry past `i64`. This one is outside every axis as well, unless it is taken for -1.
            let bits = |&entry: &i64| match (dtype, entry) {
                (U64, i64::MAX) => u64::MAX.into(),
                _ => entry as u128,
            };
            (dtype, shape, entries.iter().map(bits).collect())
        }
        Item::Mask(shape, entries) => {
            let truths = if route.odd_arrays {
                [2, 1, 128, 255]
            } else {
                [1; 4]
            };
            let bytes = entries
                .iter()
                .zip(truths.iter().cycle())
                .map(|(&set, truth)| truth * u128::from(set));
            (Bool, shape, bytes.collect())
        }
        _ => return None,
    };
    let mut meta = Meta::dense(dtype, shape);
    if route.odd_arrays && !elements.is_empty() {
        // The gaps hold what would be a true entry, or a position out of range.
        elements = elements
            .iter()
            .rev()
            .flat_map(|&entry| [entry, u128::MAX / 3])
            .collect();
        meta.strides.iter_mut().for_each(|stride| *stride *= -2);
        meta.offset = elements.len() - 2;
        elements.truncate(reach(&meta));
    }
    Some((meta, buffer_of(dtype, elements)))
}
