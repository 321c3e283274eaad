//! The executor's part for index arrays and masks (rules F): it checks their entries, and says where they lead.

use std::ops::Range;

use smallvec::SmallVec;

use super::executor::{Standing, check_shapes};
use super::{Backend, Cpu, Executor, Queue, cpu, temporary};
use crate::layout::broadcast::{check_position_count, common_shape};
use crate::layout::operand::{Borrowed, Destination, Permission, Read, Source, Write};
use crate::layout::raw::RawView;
use crate::layout::scalar::Bits;
use crate::layout::strided::{PerAxis, Strided, checked_len};
use crate::plan::{
    Direction, EntryRange, IndexArrays, Indexing, Lookup, Modifiers, Plan, RangeCheck,
};
use crate::select::Indexed;
use crate::select::index::{Indexer, Indexers};
use crate::{MAX_RANK, Place, Result};

/// A selection with arrays, whose entries are checked and whose shape is known.
pub(crate) struct Located<'s, A> {
    whole: &'s Borrowed<'s, A>,
    positions: &'s ResolvedArrays,
    drops_overwritten: bool,
}

/// Where the arrays of an index lead.
struct ResolvedArrays {
    /// The target shape. The axes that slices leave have their strides, and those of the arrays have stride 0.
    target: RawView,
    /// The axes of the arrays.
    axes: Range<usize>,
    arrays: SmallVec<[(Lookup, RawView); 2]>,
    reach: usize,
    alignment: isize,
    /// Whether there is padding along an empty axis, which drops every position.
    is_all_padding: bool,
}

impl<A> Located<'_, A> {
    /// The target shape.
    pub fn shape(&self) -> &[usize] {
        self.positions.target.shape()
    }

    /// The same selection, in which only the last of repeated positions reads its element (G3).
    pub fn without_overwritten(&self) -> Self {
        debug_assert!(self.whole.strided.check_distinct().is_ok());
        Self {
            drops_overwritten: true,
            ..*self
        }
    }
}

impl ResolvedArrays {
    fn new(rest: &RawView) -> Self {
        Self {
            target: rest.without_axes(),
            axes: 0..0,
            arrays: SmallVec::new(),
            reach: rest.width(),
            alignment: 0,
            is_all_padding: false,
        }
    }

    /// For a write of `rank` axes, to whose shape the target shape broadcasts.
    fn index(&self, direction: Direction, rank: usize) -> IndexArrays<'_> {
        let moved = |axis: usize| (axis + rank).saturating_sub(self.target.strided.rank());
        IndexArrays {
            arrays: &self.arrays,
            axes: moved(self.axes.start)..moved(self.axes.end),
            indexing: Indexing {
                direction,
                position_axes: 0,
                reach: self.reach,
                alignment: self.alignment,
                drops_overwritten: false,
            },
        }
    }
}

/// For a tensor on the host whose elements no kernel may touch: calls `visit` with the offsets, in elements, of each
/// selected element that `mask` allows and of its `value`, in an order that keeps F3. `rest` and `indexers` are the selection.
pub(crate) fn for_each_slot(
    (rest, indexers): (&RawView, Option<&Indexers<'_>>),
    value: &Strided,
    mask: Option<&Source<'_>>,
    mut visit: impl FnMut(isize, isize),
) -> Result<()> {
    // Bytes at no address, so that offsets count elements, and nothing overlaps.
    let (host, nowhere) = (&mut Cpu.begin()?, RawView::vector::<u8>(&[]));
    let [rest, value] = [&rest.strided, value].map(|&strided| RawView { strided, ..nowhere });
    let (executor, positions) = (&mut Executor::new(host), &mut ResolvedArrays::new(&rest));
    match indexers {
        Some(indexers) => executor.find(positions, &rest, indexers, &[])?,
        None => positions.target = rest,
    }
    let (target, modifiers) = (
        &positions.target,
        Modifiers {
            mask,
            ..Modifiers::NONE
        },
    );
    mask.map_or(Ok(()), |mask| executor.admit(mask))?;
    check_shapes(target.shape(), &value, &modifiers)?;
    if target.strided.is_empty() || positions.is_all_padding {
        return Ok(());
    }
    let index = indexers.map(|_| positions.index(Direction::Scatter, target.strided.rank()));
    let plan = &mut Plan::of_one_element(target, &value);
    plan.fill_in(target, &value, &modifiers, index.as_ref());
    let offset = |element: *const u8| element.addr().wrapping_sub(nowhere.ptr.addr()) as isize;
    // SAFETY: the arrays and the mask are borrowed and on the host, and the arrays are checked.
    unsafe { cpu::for_each_element(plan, &mut |dst, src| visit(offset(dst), offset(src))) };
    Ok(())
}

impl<'c, B: Backend> Executor<'c, B> {
    /// Checks the arrays (F1, F2), and lends `then` the result. They are read as they are now, even if writing to
    /// `written` changes them (F4).
    #[inline]
    pub fn locate<A: Permission, R>(
        &mut self,
        selected: &Indexed<'_, A>,
        written: &[&RawView],
        then: impl FnOnce(&mut Self, &Located<'_, A>) -> Result<R>,
    ) -> Result<R> {
        let positions = &mut ResolvedArrays::new(selected.rest);
        self.find(positions, selected.rest, selected.indexers, written)?;
        let located = Located {
            whole: selected.whole,
            positions,
            drops_overwritten: false,
        };
        then(self, &located)
    }

    /// Fills in `positions`, which are [new](ResolvedArrays::new).
    fn find(
        &mut self,
        positions: &mut ResolvedArrays,
        rest: &RawView,
        indexers: &Indexers<'_>,
        written: &[&RawView],
    ) -> Result<()> {
        for indexer in &indexers.list {
            let array = self.entries(indexer, rest, written, indexers.list.len() == 1)?;
            positions.arrays.push(array);
            for (extent, stride) in indexer.over.axes().filter(|&(extent, _)| extent > 1) {
                let stride = rest.in_bytes(stride);
                positions.reach += (extent - 1) * stride.unsigned_abs();
                positions.alignment |= stride;
            }
            positions.is_all_padding |= indexer.padded && indexer.over.is_empty();
        }
        let shapes = positions.arrays.iter().map(|(_, array)| &array.strided);
        let Some(shape) = common_shape(shapes.clone()) else {
            let shapes: Vec<_> = shapes.map(Strided::shape).collect();
            fail!(
                Index,
                "F1",
                "index arrays of shapes {shapes:?} do not broadcast together; a mask counts its true elements"
            );
        };
        check_position_count(shapes)?;
        let (target, at) = (&mut positions.target.strided, indexers.at);
        let of_arrays = shape.iter().map(|&extent| (extent, 0));
        let sliced = rest.strided.axes();
        for (extent, stride) in sliced
            .clone()
            .take(at)
            .chain(of_arrays)
            .chain(sliced.skip(at))
        {
            target.push(extent, stride)?;
        }
        checked_len(target.shape(), rest.width())?;
        positions.axes = at..at + shape.len();
        // A lone `True` leads nowhere, and an index may have a thousand. A plan needs one array.
        let mut is_needed = (indexers.list.iter().enumerate())
            .map(|(number, indexer)| number == 0 || indexer.over.rank() > 0);
        positions.arrays.retain(|_| is_needed.next() == Some(true));
        Ok(())
    }

    /// The entries to look up for `indexer`, where the kernels can read them. The host examines its own arrays.
    #[inline]
    fn entries(
        &mut self,
        indexer: &Indexer<'_>,
        rest: &RawView,
        written: &[&RawView],
        is_alone: bool,
    ) -> Result<(Lookup, RawView)> {
        let array = indexer.entries;
        if array.memory.place != Place::Cpu || self.backend.place() == Place::Cpu {
            let mut array = self.readable(array, written)?;
            let is_copied = match self.backend.place() {
                Place::Cpu => is_worth_packing(&array),
                // A device reads a mask twice, and must list as many entries as it counted (F6).
                _ => indexer.is_mask() && array.memory.may_alias,
            };
            if is_copied {
                array = Standing::Copied(self.snapshot(&array)?.into());
            }
            // SAFETY: it is borrowed, and admitted.
            return unsafe { examine(self.backend, indexer, &array, rest, is_alone) };
        }
        let host = &mut Cpu.begin()?;
        // SAFETY: it is borrowed and on the host, as is what comes of it.
        unsafe {
            // What is checked must be what is sent (F6).
            let array = match array.memory.may_alias {
                true => &{ *Executor::new(host).snapshot(array)? },
                false => &**array,
            };
            let (lookup, entries) = examine(host, indexer, array, rest, false)?;
            Ok((lookup, self.backend.upload(&entries)?))
        }
    }

    /// Stores `value` in the selection, position by position (F3, U2).
    pub fn scatter(
        &mut self,
        x: &Located<'_, Write>,
        value: &Source<'_>,
        modifiers: &Modifiers<'_>,
    ) -> Result<()> {
        let (positions, shape) = (x.positions, x.shape());
        if positions.is_all_padding {
            return check_shapes(shape, value, modifiers);
        }
        // Before any copy of it.
        value.strided.check_broadcast(shape)?;
        let value = self.apart(value, &[x.whole])?;
        let index = positions.index(Direction::Scatter, shape.len());
        // SAFETY: the positions are checked, and both sides are borrowed and lie apart.
        unsafe {
            self.run(
                x.whole,
                [&positions.target, &value],
                modifiers,
                Some(&index),
            )
        }
    }

    /// `out[...] = source`. They may overlap.
    pub fn gather(
        &mut self,
        out: &Destination<'_>,
        source: &Located<'_, Read>,
        modifiers: &Modifiers<'_>,
    ) -> Result<()> {
        let (positions, target) = (source.positions, &source.positions.target);
        check_shapes(out.shape(), target, modifiers)?;
        if out.strided.is_empty() {
            return Ok(());
        }
        if positions.is_all_padding {
            let zero = Bits::default();
            return self.store(out, &Source::scalar(&zero, target.dtype), modifiers);
        }
        let mut index = positions.index(Direction::Gather, out.strided.rank());
        index.indexing.drops_overwritten = source.drops_overwritten;
        if !out.may_overlap(source.whole) {
            // SAFETY: the positions are checked, and both sides are borrowed and lie apart.
            return unsafe { self.run(out, [out, target], modifiers, Some(&index)) };
        }
        if modifiers.is_none() && !source.drops_overwritten {
            let plan = &mut Plan::of_one_element(out, target);
            plan.fill_in(out, target, modifiers, Some(&index));
            // SAFETY: the positions are checked, and both sides are borrowed.
            if !plan.converts && !plan.is_padded() && unsafe { self.backend.gather_in_place(plan)? }
            {
                return Ok(());
            }
        }
        let gathered = self.gathered(source)?;
        self.store(out, &gathered, modifiers)
    }

    /// The selected elements, in scratch memory.
    pub fn gathered(&mut self, source: &Located<'_, Read>) -> Result<Source<'c>> {
        let room = temporary(self.backend, source.whole.dtype, source.shape())?;
        // SAFETY: the temporary is the call's own, and the gather fills it before it is read.
        unsafe {
            self.gather(Borrowed::in_place(&room), source, &Modifiers::NONE)?;
            Ok(Source::new(room))
        }
    }

    /// If `x` has one mask, and `value` is one element on the host, stores it under that mask, which needs no positions.
    /// Says whether it did.
    pub fn fill_where(&mut self, x: &Indexed<'_, Write>, value: &Source<'_>) -> Result<bool> {
        let [mask] = &x.indexers.list[..] else {
            return Ok(false);
        };
        if !mask.is_mask()
            || value.strided.len() != 1
            || value.memory.place != Place::Cpu
            || x.rest.strided.rank() + mask.over.rank().max(1) > MAX_RANK
        {
            return Ok(false);
        }
        let dst = RawView {
            strided: x.rest.strided.axes().chain(mask.over.axes()).collect(),
            ..*x.rest
        };
        let modifiers = Modifiers {
            mask: Some(mask.entries),
            ..Modifiers::NONE
        };
        // SAFETY: `dst` is part of `x`, and there are no index arrays.
        unsafe { self.run(x.whole, [&dst, value], &modifiers, None) }.map(|()| true)
    }
}

/// Whether an array's entries lie too far apart for vectors. They are checked and looked up faster from a copy.
#[inline]
fn is_worth_packing(array: &RawView) -> bool {
    /// The least entries that pay for a copy, and the most that may take memory for one.
    const ENTRIES: Range<usize> = 256..4 << 20;
    const LONG_RUN: usize = 128;

    let (mut entries, mut run) = (1, 1);
    for (extent, stride) in array
        .strided
        .axes()
        .rev()
        .filter(|&(extent, stride)| extent > 1 && stride != 0)
    {
        run *= if run == entries && stride == run as isize {
            extent
        } else {
            1
        };
        entries *= extent;
    }
    run < LONG_RUN && ENTRIES.contains(&entries)
}

/// Checks the integers of `indexer`, or lists its mask.
///
/// # Safety
/// `backend` can read `array`, which has the entries of `indexer`.
#[inline]
unsafe fn examine(
    backend: &mut impl Backend,
    indexer: &Indexer<'_>,
    array: &RawView,
    rest: &RawView,
    is_alone: bool,
) -> Result<(Lookup, RawView)> {
    if indexer.is_mask() {
        let strides = indexer.over.strides().iter();
        let byte_strides: PerAxis<isize> = strides.map(|&stride| rest.in_bytes(stride)).collect();
        // SAFETY: the mask is readable.
        return unsafe { backend.list_mask(array, &byte_strides, is_alone) };
    }
    let (extent, stride) = (indexer.over.shape()[0], indexer.over.strides()[0]);
    let check = RangeCheck {
        array,
        axis: indexer.axis,
        extent,
    };
    let range = if indexer.padded {
        EntryRange::Padded
    // SAFETY: the array is readable.
    } else if unsafe { backend.check_range(&check)? } || array.memory.may_alias {
        EntryRange::Checked
    } else {
        EntryRange::Settled
    };
    let lookup = Lookup::Integers {
        extent,
        // The stride of an extent of 1 may be anything.
        stride: rest.in_bytes(if extent > 1 { stride } else { 1 }),
        range,
    };
    Ok((lookup, *array))
}
