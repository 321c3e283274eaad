//! The executor's part for index arrays and masks (rules F): it checks their entries, and plans the moves.

use std::ops::Range;

use super::{Backend, Cpu, Executor, Queue, cpu, temporary};
use crate::layout::broadcast::{check_position_count, common_shape};
use crate::layout::operand::{Borrowed, Destination, Permission, Read, Source, Write};
use crate::layout::raw::RawView;

use crate::layout::strided::{PerAxis, Strided, checked_len};
use crate::plan::{Direction, IndexedPlan, Lookup, MaskedPlan, Plan, Positions, Store};
use crate::select::Indexed;
use crate::select::index::{Indexer, Indexers};
use crate::{DType, MAX_RANK, Place, Result};

/// A selection with arrays, whose entries are checked and whose shape is known.
pub(crate) struct Located<'s, A> {
    whole: &'s Borrowed<'s, A>,
    places: Places<'s>,
}

impl<A> Located<'_, A> {
    /// The target shape.
    pub fn shape(&self) -> &[usize] {
        self.places.target.shape()
    }

    /// The same selection, in which only the last of repeated positions reads its element (G3).
    pub fn without_overwritten(mut self) -> Self {
        debug_assert!(self.whole.strided.check_distinct().is_ok());
        self.places.drops_overwritten = true;
        self
    }
}

#[derive(Clone)]
struct Places<'s> {
    /// The axes that slices leave.
    rest: &'s RawView,
    /// Those axes, and at `arrays_at` the ones that the arrays broadcast to. Strides are unused.
    target: Strided,
    arrays_at: Range<usize>,
    lookups: Vec<Lookup>,
    reach: usize,
    drops_overwritten: bool,
}

/// What a lookup reads.
struct Entries {
    view: RawView,
    may_be_negative: bool,
}

/// Calls `visit` with the offsets, in elements, of each pair of `x[selection] = value`, for a tensor on the host whose
/// elements no kernel may touch. The selection has `rest` and `indexers`.
pub(crate) fn for_each_slot(
    (rest, indexers): (&RawView, &Indexers<'_>),
    value: &Strided,
    mut visit: impl FnMut(isize, isize),
) -> Result<()> {
    // Bytes at no address, so that offsets count elements, and nothing overlaps.
    let (host, nowhere) = (&mut Cpu.begin()?, RawView::vector::<u8>(&[]));
    let [rest, value] = [&rest.strided, value].map(|&strided| RawView { strided, ..nowhere });
    let places = Executor::new(host).places(&rest, indexers, &[])?;
    value.strided.check_broadcast(places.target.shape())?;
    if places.names_elements() {
        let plan = places.plan(Direction::Scatter, &value, Store::Plain);
        let [dst, src] = [plan.inner.dst.cast_const(), plan.inner.src]
            .map(|first| first.addr().wrapping_sub(nowhere.ptr.addr()) as isize);
        // SAFETY: the arrays are borrowed and checked.
        unsafe { cpu::for_each_pair(&plan, |to, from| visit(dst + to, src + from)) };
    }
    Ok(())
}

impl<'c, B: Backend> Executor<'c, B> {
    /// Checks the arrays (F1, F2). They are read as they are now, even if writing to `written` changes them (F4).
    pub fn locate<'s, A: Permission>(
        &mut self,
        selected: &Indexed<'s, A>,
        written: &[&RawView],
    ) -> Result<Located<'s, A>>
    where
        'c: 's,
    {
        let places = self.places(selected.rest, selected.indexers, written)?;
        Ok(Located {
            whole: selected.whole,
            places,
        })
    }

    fn places<'s>(
        &mut self,
        rest: &'s RawView,
        indexers: &'s Indexers<'s>,
        written: &[&RawView],
    ) -> Result<Places<'s>>
    where
        'c: 's,
    {
        let entries = |indexer| self.entries(indexer, rest, written, indexers.list.len() == 1);
        let arrays: Vec<Entries> = indexers.list.iter().map(entries).collect::<Result<_>>()?;
        let Some(shape) = common_shape(arrays.iter().map(|array| &array.view.strided)) else {
            let shapes: Vec<_> = arrays.iter().map(|array| array.view.shape()).collect();
            fail!(
                Index,
                "F1",
                "index arrays of shapes {shapes:?} do not broadcast together; a mask counts its true elements"
            );
        };
        check_position_count(arrays.iter().map(|array| &array.view.strided))?;
        let mut target = Strided::default();
        let (before, after) = rest.shape().split_at(indexers.at);
        for &extent in before.iter().chain(&shape).chain(after) {
            target.push(extent, 0)?;
        }
        checked_len(target.shape(), rest.width())?;
        let lookup = |(indexer, array)| lookup(indexer, array, &shape, rest);
        let indexed_axes = indexers.list.iter().map(|indexer| indexer.over.reach());
        let reach = indexed_axes
            .map(|reach| reach.end - reach.start - 1)
            .sum::<i128>()
            + 1;
        Ok(Places {
            reach: (reach.max(0) as usize).saturating_mul(rest.width()),
            rest,
            target,
            drops_overwritten: false,
            arrays_at: indexers.at..indexers.at + shape.len(),
            lookups: indexers.list.iter().zip(&arrays).map(lookup).collect(),
        })
    }

    /// Stores `value` in the selection, position by position (F3, U2).
    pub fn scatter(
        &mut self,
        x: Located<'_, Write>,
        value: &Source<'_>,
        store: Store,
    ) -> Result<()> {
        debug_assert!(self.reaches(x.whole, value));
        value.strided.check_broadcast(x.shape())?;
        if !x.places.names_elements() {
            return Ok(());
        }
        let value = self.apart(value, &[x.whole])?;
        let plan = x.places.plan(Direction::Scatter, &value, store);
        // SAFETY: the positions are checked, and both sides are borrowed and lie apart.
        unsafe { self.backend.copy_indexed(&plan) }
    }

    /// `out[...] = source`, for a `store` that does not combine. They may overlap.
    pub fn gather(
        &mut self,
        out: &Destination<'_>,
        source: Located<'_, Read>,
        store: Store,
    ) -> Result<()> {
        debug_assert!(self.reaches(out, source.whole) && !matches!(store, Store::Combined(_)));
        source.places.target.check_broadcast(out.shape())?;
        if out.strided.is_empty() {
            return Ok(());
        }
        if out.strided.len() == source.places.target.len() && source.places.names_elements() {
            let plan = |places: Places<'_>| places.plan(Direction::Gather, out, store);
            // SAFETY: the positions are checked, and both sides are borrowed.
            unsafe {
                if !out.may_overlap(source.whole) {
                    return self.backend.copy_indexed(&plan(source.places));
                }
                let plan = plan(source.places.clone());
                let drops = plan.is_padded() || plan.drops_overwritten;
                if !drops && store == Store::Plain && self.backend.gather_in_place(&plan)? {
                    return Ok(());
                }
            }
        }
        let gathered = self.gathered(source)?;
        self.store(out, &gathered, store)
    }

    /// The selected elements, in scratch memory.
    pub fn gathered(&mut self, source: Located<'_, Read>) -> Result<Source<'c>> {
        let room = temporary(self.backend, source.whole.dtype, source.shape())?;
        // SAFETY: the positions are checked, and either branch fills the temporary.
        unsafe {
            if source.places.names_elements() {
                let plan = source.places.plan(Direction::Gather, &room, Store::Plain);
                self.backend.copy_indexed(&plan)?;
            } else {
                self.clear(Borrowed::in_place(&room))?;
            }
            Ok(Source::new(room))
        }
    }

    /// If `x` has one mask, and `value` is one element on the host, stores it in a pass that lists no positions. Says
    /// whether it did.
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
        let (entries, value) = (
            self.readable(mask.entries, &[x.whole])?,
            self.apart(value, &[x.whole])?,
        );
        let dst = RawView {
            strided: x.rest.strided.axes().chain(mask.over.axes()).collect(),
            ..*x.rest
        };
        if !dst.strided.is_empty() {
            // SAFETY: `dst` is part of `x`, and the others lie apart from it.
            unsafe {
                self.backend
                    .copy_where(&MaskedPlan::new(&dst, &entries, &value))?
            };
        }
        Ok(true)
    }

    /// What to look up for `indexer`: its checked integers, or a mask's byte offsets. A mask that `is_alone` may stay
    /// as it is, with the number of its true entries for a shape. The host examines its own arrays.
    fn entries(
        &mut self,
        indexer: &Indexer<'_>,
        rest: &RawView,
        written: &[&RawView],
        is_alone: bool,
    ) -> Result<Entries> {
        let array = indexer.entries;
        if array.memory.place != Place::Cpu || self.backend.place() == Place::Cpu {
            let array = self.readable(array, written)?;
            if is_alone && indexer.is_mask() && array.strided.is_row_major() && indexer.over.even_step().is_some()
                // SAFETY: it is borrowed, and admitted.
                && let Some(count) = unsafe { self.backend.count_mask(&array) }
            {
                let view = RawView {
                    strided: Strided::row_major(&[count]),
                    ..**array
                };
                return Ok(Entries {
                    view,
                    may_be_negative: false,
                });
            }
            // SAFETY: it is borrowed, and admitted.
            return unsafe { examine(self.backend, indexer, &array, rest) };
        }
        let host = &mut Cpu.begin()?;
        // SAFETY: it is borrowed and on the host, as is what comes of it.
        unsafe {
            let entries = examine(host, indexer, array, rest)?;
            Ok(Entries {
                view: self.backend.upload(&entries.view)?,
                ..entries
            })
        }
    }
}

/// # Safety
/// `backend` can read `array`, which has the entries of `indexer`.
unsafe fn examine(
    backend: &mut impl Backend,
    indexer: &Indexer<'_>,
    array: &RawView,
    rest: &RawView,
) -> Result<Entries> {
    if indexer.is_mask() {
        let strides = indexer.over.strides().iter();
        let byte_strides: PerAxis<isize> = strides.map(|&stride| rest.in_bytes(stride)).collect();
        // SAFETY: the mask is readable.
        let view = unsafe { backend.mask_offsets(array, &byte_strides)? };
        return Ok(Entries {
            view,
            may_be_negative: false,
        });
    }
    if indexer.padded {
        return Ok(Entries {
            view: *array,
            may_be_negative: false,
        });
    }
    let positions = Positions {
        array: *array,
        axis: indexer.axis,
        extent: indexer.over.shape()[0],
    };
    // SAFETY: the array is readable.
    let may_be_negative = unsafe { backend.check_positions(&positions)? };
    Ok(Entries {
        view: *array,
        may_be_negative,
    })
}

/// The term that `entries`, broadcast to `shape`, add to each offset.
fn lookup(indexer: &Indexer<'_>, entries: &Entries, shape: &[usize], rest: &RawView) -> Lookup {
    let (may_be_negative, entries) = (entries.may_be_negative, &entries.view);
    let step = |axis| entries.in_bytes(entries.strided.stride_along(shape, axis));
    let (extent, stride) = match indexer.over.even_step() {
        Some(step) if entries.dtype == DType::Bool || !indexer.is_mask() => {
            (indexer.over.len(), rest.in_bytes(step))
        }
        _ => (0, 1),
    };
    Lookup {
        entries: entries.ptr,
        dtype: entries.dtype,
        steps: (0..shape.len()).map(step).collect(),
        may_be_negative,
        padded: indexer.padded,
        extent,
        stride,
        #[cfg(feature = "cuda")]
        alignment: (indexer.over.axes().filter(|&(extent, _)| extent > 1))
            .fold(0, |bits, (_, stride)| bits | rest.in_bytes(stride)),
    }
}

impl Places<'_> {
    /// If not, the selection is empty, or has padding along an empty axis, which drops every position.
    fn names_elements(&self) -> bool {
        let is_all_padding = |lookup: &Lookup| lookup.padded && lookup.extent == 0;
        !self.target.is_empty() && !self.lookups.iter().any(is_all_padding)
    }

    /// Moves elements between the selection, which names some, and `other`, which broadcasts to it.
    fn plan(self, direction: Direction, other: &RawView, store: Store) -> IndexedPlan {
        let Self {
            rest,
            target,
            arrays_at,
            lookups,
            reach,
            drops_overwritten,
        } = self;
        let along = |axis| other.strided.stride_along(target.shape(), axis);
        let sliced = (0..arrays_at.start).chain(arrays_at.end..target.rank());
        let part = RawView {
            strided: sliced
                .map(|axis| (target.shape()[axis], along(axis)))
                .collect(),
            ..other.without_axes()
        };
        let (dst, src) = match direction {
            Direction::Scatter => (rest, &part),
            Direction::Gather => (&part, rest),
        };
        let mut plan = IndexedPlan {
            inner: Plan::new(dst, src, store.op(dst, src)),
            direction,
            shape: target.shape()[arrays_at.clone()].iter().copied().collect(),
            steps: arrays_at.map(|axis| other.in_bytes(along(axis))).collect(),
            lookups,
            reach,
            drops_overwritten,
        };
        plan.inner.may_alias = false;
        plan.simplify();
        plan
    }
}
