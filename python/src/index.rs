//! What stands between the brackets, as the crate's index.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PySlice, PyTuple};
use pyo3::{IntoPyObjectExt, ffi};
use setitem::{DType, Device, Dyn, DynView, Index, MAX_RANK, Place, Scalar, View};
use smallvec::SmallVec;

use crate::array::{Array, PerAxis};
use crate::call::Call;
use crate::dtype::range_of;
use crate::error::Result;
use crate::imports::python;
use crate::number::small_integer;
use crate::operand::Operand;
use crate::platform::{Host, LARGE, Platform};
use crate::{list, ndarray, value};

/// The crate refuses an index of more items (I1), so no more of them are looked at.
const MOST_ITEMS: usize = 1024;

#[derive(Debug, Default)]
pub struct Subscript<'py> {
    pub items: SmallVec<[Item; 8]>,
    /// One for each `Item::Array`, in order.
    pub arrays: SmallVec<[Operand<'py>; 2]>,
    pub is_padded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    Integer(i64),
    /// An integer outside `i64`.
    Huge,
    /// The start, end and step, saturated, and with absent ones filled in.
    Slice([isize; 3]),
    NewAxis,
    Ellipsis,
    Bool(bool),
    Array,
}

enum Entries<'a, D> {
    Host(DynView<'a>),
    Device(View<'a, Dyn, D>),
}

impl<'py> Subscript<'py> {
    /// Takes the items of `index`.
    #[inline]
    pub fn parse(
        &mut self,
        call: &Call<'py>,
        index: &Bound<'py, PyAny>,
        is_padded: bool,
    ) -> Result<()> {
        self.is_padded = is_padded;
        let objects = match index.cast::<PyTuple>() {
            Ok(tuple) => (Some(tuple), tuple.len().min(MOST_ITEMS + 1)),
            Err(_) => (None, 1),
        };
        let object = |position| {
            objects
                .0
                .map_or(Ok(index.as_borrowed()), |it| it.get_borrowed_item(position))
        };
        let mut has_arrays = false;
        for position in 0..objects.1 {
            let item = item_of(&*object(position)?)?;
            has_arrays |= matches!(item, Item::Array);
            self.items.push(item);
        }
        // Arrays come last, so that no `__index__` can free the memory behind a capsule.
        for position in 0..if has_arrays { objects.1 } else { 0 } {
            if let Item::Array = self.items[position] {
                self.push_array(call, &*object(position)?)?;
            }
        }
        Ok(())
    }

    fn push_array(&mut self, call: &Call<'py>, object: &Bound<'py, PyAny>) -> Result<()> {
        self.arrays.push(Operand::default());
        let operand = self.arrays.last_mut().expect("one was just pushed");
        let is_taken = match list::is_list(object) {
            true => take_list(object, operand)?,
            false => operand.take_direct(call, object)?,
        };
        if !is_taken {
            operand.take_converted(&python(call.py, "_convert.index_array", (object,))?)?;
        }
        if let Some(queue) = &call.queue
            && operand.array.place != Place::Cpu
            && operand.array.dtype != DType::Bool
            && !self.is_padded
        {
            // Positions in device memory are checked there, and only a wait can raise the error.
            queue.wait_at_end();
        }
        Ok(())
    }

    /// Each item, with its array if it is one, and the axes that it takes of a tensor of this rank.
    pub fn walk(
        &self,
        rank: usize,
    ) -> impl Iterator<Item = (Item, Option<&Array>, std::ops::Range<usize>)> + Clone {
        let items = self.items.iter().scan(0, |arrays, &item| {
            let array = (item == Item::Array).then(|| &self.arrays[*arrays].array);
            *arrays += usize::from(array.is_some());
            let axes = match (item, array) {
                (_, Some(mask)) if mask.dtype == DType::Bool => mask.shape.len(),
                (Item::NewAxis | Item::Ellipsis | Item::Bool(_), _) => 0,
                _ => 1,
            };
            Some((item, array, axes))
        });
        let unnamed = rank.saturating_sub(items.clone().map(|(.., axes)| axes).sum());
        items.scan(0, move |axis, (item, array, axes)| {
            let first = *axis;
            *axis += if item == Item::Ellipsis {
                unnamed
            } else {
                axes
            };
            Some((item, array, first.min(rank)..rank.min(*axis)))
        })
    }

    /// At most how many elements of `x` it selects, or entries it has. It reads no array to find out.
    #[inline]
    pub fn most_selected(&self, x: &Array) -> usize {
        if self.arrays.is_empty() && x.len() < LARGE {
            return x.len();
        }
        let (mut count, mut taken) = (1usize, 0);
        for (item, array, axes) in self.walk(x.shape.len()) {
            taken = axes.end;
            let extent: usize = x.shape[axes].iter().product();
            count = count.saturating_mul(match (item, array) {
                (_, Some(array)) => array.len().max(1),
                (Item::Slice(slice), _) => slice_len(slice, extent),
                (Item::Ellipsis, _) => extent,
                _ => 1,
            });
        }
        count.saturating_mul(x.shape[taken..].iter().product())
    }

    /// Finds the shape of `x[index]`, and gives `true`, if that is quick: it has no mask, and its arrays have one shape and
    /// stand together with any integers. It checks nothing, which the read then does.
    #[inline]
    pub fn guess_shape(&self, x: &Array, shape: &mut PerAxis<usize>) -> bool {
        let (mut taken, mut common, mut indexed_until) = (0, None, None);
        for (position, (item, array, axes)) in self.walk(x.shape.len()).enumerate() {
            taken = axes.end;
            match (item, array) {
                (Item::Slice(slice), _) if !axes.is_empty() => {
                    shape.push(slice_len(slice, x.shape[axes.start]))
                }
                (Item::NewAxis, _) => shape.push(1),
                (Item::Ellipsis, _) => shape.extend_from_slice(&x.shape[axes]),
                (Item::Integer(_), _) if self.arrays.is_empty() => {}
                _ if indexed_until
                    .replace(position + 1)
                    .is_some_and(|end| end != position) =>
                {
                    return false;
                }
                (Item::Integer(_), _) => {}
                (_, Some(array)) if array.dtype != DType::Bool => {
                    match common.replace(&array.shape) {
                        None => array.shape.iter().for_each(|&extent| shape.push(extent)),
                        Some(common) if *common == array.shape => {}
                        Some(_) => return false,
                    }
                }
                _ => return false,
            }
        }
        x.shape[taken..]
            .iter()
            .for_each(|&extent| shape.push(extent));
        let len = shape
            .iter()
            .fold(1, |len: usize, &extent| len.saturating_mul(extent.max(1)));
        len < LARGE && shape.len() <= MAX_RANK
    }

    /// Lends the index to `work`. Its arrays may be on the host, or where the call runs.
    #[inline]
    pub fn with<P: Platform, R>(
        &self,
        platform: &P,
        work: impl FnOnce(&Index) -> Result<R>,
    ) -> Result<R> {
        if self.arrays.is_empty() {
            return self.with_entries::<P::Device, R>(&[], work);
        }
        let mut arrays = SmallVec::<[_; 2]>::new();
        for operand in &self.arrays {
            let array = operand.verified()?;
            match array.place {
                Place::Cpu => arrays.push(Entries::Host(Host.view(array)?)),
                _ => arrays.push(Entries::Device(platform.view(array)?)),
            }
        }
        self.with_entries(&arrays, work)
    }

    #[inline(always)]
    fn with_entries<D: Device, R>(
        &self,
        arrays: &[Entries<'_, D>],
        work: impl FnOnce(&Index) -> Result<R>,
    ) -> Result<R> {
        let (mut index, mut arrays) = (Index::new(), arrays.iter());
        for &item in &self.items {
            match item {
                Item::Integer(position) => index.push(position),
                Item::Huge => index.push(u64::MAX),
                Item::Slice([start, end, step]) => {
                    index.push_slice(Some(start as i64), Some(end as i64), Some(step as i64))
                }
                Item::NewAxis => index.push_new_axis(),
                Item::Ellipsis => index.push_ellipsis(),
                Item::Bool(truth) => index.push(truth),
                Item::Array => match arrays.next().expect("each array has an item") {
                    Entries::Host(entries) => index.push(entries),
                    Entries::Device(entries) => index.push(entries),
                },
            };
        }
        if self.is_padded {
            index = index.padded();
        }
        work(&index)
    }

    /// The same index, made of Python's own objects and NumPy arrays.
    pub fn to_numpy(&self, call: &Call<'py>) -> Result<Bound<'py, PyTuple>> {
        let (py, mut arrays) = (call.py, self.arrays.iter());
        let items = self.items.iter().map(|&item| {
            Ok(match item {
                Item::Integer(position) => position.into_bound_py_any(py)?,
                Item::Huge => u64::MAX.into_bound_py_any(py)?,
                Item::Slice([start, end, step]) => PySlice::new(py, start, end, step).into_any(),
                Item::NewAxis => py.None().into_bound(py),
                Item::Ellipsis => py.Ellipsis().into_bound(py),
                Item::Bool(truth) => truth.into_bound_py_any(py)?,
                Item::Array => arrays
                    .next()
                    .expect("each array has an item")
                    .to_numpy(call)?,
            })
        });
        Ok(PyTuple::new(py, items.collect::<Result<Vec<_>>>()?)?)
    }
}

/// Whatever is not another item is taken for an array.
#[inline]
fn item_of(object: &Bound<'_, PyAny>) -> Result<Item> {
    Ok(if let Ok(integer) = object.cast_exact::<PyInt>() {
        small_integer(integer).map_or(Item::Huge, Item::Integer)
    } else if let Ok(slice) = object.cast_exact::<PySlice>() {
        Item::Slice(unpack(slice)?)
    } else if ndarray::exact(object).is_some() {
        Item::Array
    } else if object.is(PyEllipsis::get(object.py())) {
        Item::Ellipsis
    } else if object.is_none() {
        Item::NewAxis
    } else if let Ok(truth) = object.cast_exact::<PyBool>() {
        Item::Bool(truth.is_true())
    } else if is_other_integer(object)? {
        // SAFETY: this thread is attached, and the result is a new reference to an int.
        let integer = unsafe {
            Bound::from_owned_ptr_or_err(object.py(), ffi::PyNumber_Index(object.as_ptr()))?
                .cast_into_unchecked()
        };
        small_integer(&integer).map_or(Item::Huge, Item::Integer)
    } else {
        Item::Array
    })
}

/// Whether it has `__index__` and is no array. A NumPy integer is none, so it is never padding.
#[inline]
fn is_other_integer(object: &Bound<'_, PyAny>) -> Result<bool> {
    // SAFETY: it is a live object, and this thread is attached.
    let has_index = unsafe { ffi::PyIndex_Check(object.as_ptr()) } != 0;
    if !has_index || object.is_instance_of::<numpy::PyUntypedArray>() {
        return Ok(false);
    }
    if let Some((_, dtype)) = ndarray::scalar_of(object) {
        return Ok(range_of(dtype).is_some());
    }
    let is_array = || {
        Result::Ok(
            crate::torch::library_of(object)?.is_some()
                || crate::dlpack::is_producer(object)?
                || object.hasattr("shape")?,
        )
    };
    Ok(ndarray::is_scalar(object) || !is_array()?)
}

fn take_list<'py>(list: &Bound<'py, PyAny>, into: &mut Operand<'py>) -> Result<bool> {
    let (shape, first) = list::outline(list);
    if first.is_some_and(|first| first.is_exact_instance_of::<PyBool>()) {
        return value::take_bools(list, &shape, into);
    }
    list::to_array(list, &shape, DType::I64, into, |leaf| {
        let integer = leaf.cast_exact::<PyInt>().ok();
        Ok(integer.and_then(small_integer).map(Scalar::Int))
    })
}

#[inline]
fn slice_len([mut start, mut end, step]: [isize; 3], extent: usize) -> usize {
    // SAFETY: it is arithmetic, and `PySlice_Unpack` has refused a step of 0.
    unsafe { ffi::PySlice_AdjustIndices(extent as isize, &mut start, &mut end, step) as usize }
}

#[inline]
fn unpack(slice: &Bound<'_, PySlice>) -> PyResult<[isize; 3]> {
    let [mut start, mut end, mut step] = [0; 3];
    // SAFETY: it is a slice, and this thread is attached.
    match unsafe { ffi::PySlice_Unpack(slice.as_ptr(), &mut start, &mut end, &mut step) } {
        0 => Ok([start, end, step]),
        _ => Err(PyErr::fetch(slice.py())),
    }
}
