//! String tensors (T7). Their slots own text, so they are cloned one by one and never reach a kernel.

use super::Tensor;
use super::dense::Bound;
use super::held::Held;
use crate::layout::operand::{Read, Source, Write};
use crate::layout::raw::RawView;
use crate::layout::strided::{PerAxis, Strided, checked_len};
use crate::ops::{self, Value};
use crate::select::Select;
use crate::tensor::memory::{Slot, try_to_string};
use crate::{Cpu, DType, Options, Place, Result, Selection, backend};

impl Tensor {
    /// A string tensor on the CPU, with `strings` in row-major order. An error unless `shape` has exactly that many.
    ///
    /// ```
    /// use setitem::{Tensor, ix};
    ///
    /// let words = Tensor::from_strings(&["a", "b", "c"], &[3])?;
    /// words.assign(&ix![::-1], &words)?;
    /// words.fill_str(&ix![1], "middle")?;
    /// assert_eq!(words.to_strings()?, ["c", "middle", "a"]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn from_strings(strings: &[impl AsRef<str>], shape: &[usize]) -> Result<Self> {
        let len = checked_len(shape, DType::String.size())?;
        if len != strings.len() {
            fail!(
                Shape,
                "T7",
                "shape {shape:?} needs {len} strings, not {}",
                strings.len()
            );
        }
        let tensor = Self::zeros(shape, DType::String, Place::Cpu)?;
        let mut stored = Ok(());
        let store = |slots: &mut [Slot]| {
            let mut pairs = slots.iter_mut().zip(strings);
            stored =
                pairs.try_for_each(|(slot, text)| Slot::new(text.as_ref()).map(|new| *slot = new));
        };
        tensor
            .dense()?
            .writable()?
            .hold::<Write>()?
            .edit_slots(store)?;
        stored.map(|()| tensor)
    }

    /// The elements of a string tensor in row-major order, from any place.
    pub fn to_strings(&self) -> Result<Vec<String>> {
        let source = self.dense()?.readable()?;
        check_strings(source)?;
        let mut strings = backend::reserve(source.raw.strided.len())?;
        source.hold::<Read>()?.read_slots(|slots| {
            let mut texts = positions(&source.raw).map(|position| slots[position].as_str());
            texts.try_for_each(|text| try_to_string(text).map(|copy| strings.push(copy)))
        })??;
        Ok(strings)
    }

    /// `x[selection] = text`, for a string tensor. The elements share one copy of a long text.
    pub fn fill_str(&self, selection: &impl Selection, text: &str) -> Result<()> {
        let x = self.dense()?.writable()?;
        check_strings(x)?;
        let value = Strings {
            slots: vec![Slot::new(text)?],
            strided: Strided::default(),
        };
        assign(&x.hold()?, selection, &value, None)
    }
}

fn check_strings(bound: &Bound) -> Result<()> {
    match bound.raw.dtype {
        DType::String => Ok(()),
        dtype => fail!(DType, "S8", "the tensor holds {dtype}, not strings"),
    }
}

fn check_on_host(x: &Bound) -> Result<()> {
    match x.storage.place() {
        Place::Cpu => Ok(()),
        place => fail!(
            Place,
            "T7",
            "cannot index strings on {place}; `copy_to` the CPU, work there, and copy back"
        ),
    }
}

/// The elements of a string tensor as they were when read (S9). Repeats are stored once.
pub(super) struct Strings {
    slots: Vec<Slot>,
    strided: Strided,
}

impl Strings {
    pub fn read(source: &Held<'_, Read>) -> Result<Self> {
        let distinct = source.raw.without_repeats();
        let mut slots = backend::reserve(distinct.strided.len())?;
        source.read_slots(|all| {
            slots.extend(positions(&distinct).map(|position| all[position].clone()))
        })?;
        let strided = Strided::row_major(distinct.shape()).broadcast(source.raw.shape())?;
        Ok(Self { slots, strided })
    }

    /// `x[selection]`, for strings on the host.
    fn gather(x: &Held<'_, Read>, selection: &(impl Select + ?Sized)) -> Result<Self> {
        let shape = selected_shape(x, selection)?;
        let (len, strided) = (
            checked_len(&shape, x.raw.width())?,
            Strided::row_major(&shape),
        );
        let (mut slots, mut source) = (backend::reserve(len)?, x.raw.without_axes());
        slots.resize(len, Slot::new("")?);
        let indexers = selection.select(&x.raw, &mut source)?;
        let first = first_position(&source);
        x.read_slots(|all| {
            backend::for_each_slot(
                (&source, indexers.as_deref()),
                &strided,
                None,
                |from, to| {
                    slots[to as usize] = all[first.wrapping_add_signed(from)].clone();
                },
            )
        })??;
        Ok(Self { slots, strided })
    }
}

/// Any write to or from strings. They take a mask, and no other option.
#[inline(never)]
pub(super) fn write<S: Select + ?Sized, V: Select + ?Sized>(
    x: &Held<'_, Write>,
    write: ops::Write<'_, Held<'_, Read>, S, V>,
) -> Result<()> {
    let (Value::Exact(value, _) | Value::Converted(value)) = &write.value else {
        fail!(
            DType,
            "C4",
            "a number does not convert to a string; use `fill_str`"
        );
    };
    let Options {
        mask,
        scale,
        offset,
        reduction,
    } = &write.options;
    if scale.is_some() || offset.is_some() {
        fail!(
            DType,
            "C6",
            "cannot scale strings: they are not real numbers"
        );
    }
    if reduction.is_some() {
        fail!(
            DType,
            "U3",
            "cannot accumulate strings: they have no arithmetic"
        );
    }
    match write.value {
        Value::Exact(..) => ops::check_same_type(&x.raw, &value.raw, None)?,
        _ => ops::check_cast(&x.raw, &value.raw)?,
    }
    check_on_host(x)?;
    x.check_beside(value)?;
    let mask = mask.as_ref().map(Held::numbers).transpose()?;
    mask.map_or(Ok(()), |mask| ops::check_mask(mask))?;
    let value = match write.value_selection.is_whole() {
        true => Strings::read(value)?,
        false => Strings::gather(value, write.value_selection)?,
    };
    assign(x, write.selection, &value, mask)
}

/// `x[selection] = value`, where any `mask` is true.
fn assign(
    x: &Held<'_, Write>,
    selection: &(impl Select + ?Sized),
    value: &Strings,
    mask: Option<&Source<'_>>,
) -> Result<()> {
    check_on_host(x)?;
    let mut target = x.raw.without_axes();
    let indexers = selection.select(&x.raw, &mut target)?;
    let (first, mut outcome) = (first_position(&target), Ok(()));
    x.edit_slots(|slots| {
        outcome = backend::for_each_slot(
            (&target, indexers.as_deref()),
            &value.strided,
            mask,
            |to, from| {
                slots[first.wrapping_add_signed(to)] = value.slots[from as usize].clone();
            },
        );
    })?;
    outcome
}

/// The shape of `x[selection]`, which depends on no element.
pub(super) fn selected_shape(x: &Bound, selection: &(impl Select + ?Sized)) -> Result<Vec<usize>> {
    let stand_in = Source::of_slice(&[0u8])
        .at(&[0])?
        .repeated_over(x.raw.shape())?;
    ops::selected_shape(&Cpu, &stand_in, selection)
}

/// `target[...] = value`, for a part of `x`, on any place.
pub(super) fn store(x: &Held<'_, Write>, target: &RawView, value: &Strings) -> Result<()> {
    let repeated = value.strided.broadcast(target.shape())?;
    let pairs = positions(target).zip(walk(0, target.shape(), repeated.strides()));
    let copy =
        |slots: &mut [Slot]| pairs.for_each(|(to, from)| slots[to] = value.slots[from].clone());
    x.edit_slots(copy)
}

/// The number in its block of the first element of `raw`.
pub(super) fn first_position(raw: &RawView) -> usize {
    raw.ptr.addr().wrapping_sub(raw.memory.buffer.addr()) / raw.width()
}

/// The number in its block of each element of `raw`, in row-major order.
fn positions(raw: &RawView) -> impl Iterator<Item = usize> {
    walk(first_position(raw), raw.shape(), raw.strided.strides())
}

fn walk(first: usize, shape: &[usize], strides: &[isize]) -> impl Iterator<Item = usize> {
    let mut coordinate: PerAxis<usize> = shape.iter().map(|_| 0).collect();
    let mut next = first;
    (0..shape.iter().product()).map(move |_: usize| {
        let position = next;
        for ((at, &extent), &stride) in coordinate.iter_mut().zip(shape).zip(strides).rev() {
            if *at + 1 < extent {
                *at += 1;
                next = next.wrapping_add_signed(stride);
                break;
            }
            next = next.wrapping_add_signed(-(stride * *at as isize));
            *at = 0;
        }
        position
    })
}
