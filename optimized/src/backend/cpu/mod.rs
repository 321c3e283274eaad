//! The host's back end. Each of these imports only those after it:
//!
//! - `small` and `single` make the writes that would be over before they were planned, and `schedule` orders and shares the rest.
//!   `check` and `sum` are the range check and the sums of a gradient.
//! - `nest` is the loop nest that a thread runs them in, and `copier` the choice of a kernel that only moves bits.
//!   `planes` and `lookup` lead the other kernels over a tile.
//! - `kernels` are the inner loops, written against the vector operations of `isa`.

mod axes;
mod check;
mod copier;
pub(crate) mod isa;
mod kernels;
mod lookup;
mod nest;
mod planes;
mod schedule;
mod single;
mod small;
#[cfg_attr(
    not(feature = "testing"),
    allow(dead_code, reason = "the kernels name its types either way")
)]
pub(crate) mod steering;
mod sum;
#[cfg(test)]
mod tests;
pub(crate) mod threads;
pub(crate) mod tuning;
mod workspace;

use std::mem::MaybeUninit;

use self::kernels::index::masks::{OVERRUN, PackedMask};
use self::nest::job::Job;
use self::nest::positions::for_each_position;
use self::tuning::Tuning;
use crate::backend::{Backend, Cpu, Device, Queue, reserve, temporary};
use crate::layout::broadcast::check_position_count;
use crate::layout::memory::Memory;
use crate::layout::raw::RawView;
use crate::layout::scalar::Bits;
use crate::layout::strided::Strided;
use crate::plan::{Axes, Axis, Draft, Lookup, Plan, PositionList, RangeCheck, Role, Rows, SumPlan};
use crate::{DType, Place, Result};

impl Device for Cpu {}

impl Queue for Cpu {
    type Call<'d> = Call;

    #[inline]
    fn begin(&self) -> Result<Call> {
        Ok(Call(None))
    }

    #[inline]
    fn place(&self) -> Place {
        Place::Cpu
    }

    #[inline(always)]
    unsafe fn write_rows(&self, dst: &RawView, src: &RawView, rows: &Rows) -> bool {
        let is_reachable = dst.memory.place == Place::Cpu && src.memory.place == Place::Cpu;
        if !is_reachable
            || (dst.memory.may_share(&src.memory) && !rows.lie_apart(dst.width(), src.width()))
        {
            return false;
        }
        // SAFETY: both sides are borrowed, on the host, and lie apart.
        unsafe {
            match src.needs_conversion(dst.dtype) {
                true => single::convert_rows(*rows, src.dtype, dst.dtype),
                false => small::copy_rows(rows, dst.width()),
            }
        }
    }

    #[inline]
    unsafe fn write_rows_at(
        &self,
        dst: &RawView,
        src: &RawView,
        rows: &Rows,
        positions: &PositionList<'_>,
    ) -> bool {
        [dst, src, positions.entries].iter().all(|view| view.memory.place == Place::Cpu)
            && !src.needs_conversion(dst.dtype)
            && !dst.may_overlap(src)
            // SAFETY: all three are borrowed and on the host, and the sides lie apart.
            && unsafe { single::copy_rows_at(rows, positions, dst.width()) }
    }

    #[inline]
    fn queue(&self) -> usize {
        0
    }
}

/// One call on the host.
#[derive(Debug)]
pub struct Call(Option<Box<Kept>>);

/// What a call keeps until it ends. Most keep nothing.
#[derive(Debug, Default)]
struct Kept {
    scratch: Vec<Vec<MaybeUninit<Bits>>>,
    #[expect(clippy::vec_box, reason = "plans point to them")]
    masks: Vec<Box<PackedMask>>,
}

impl Backend for Call {
    #[inline]
    fn place(&self) -> Place {
        Place::Cpu
    }

    #[inline]
    fn queue(&self) -> usize {
        0
    }

    fn scratch(&mut self, bytes: usize) -> Result<*mut u8> {
        let mut block = reserve(bytes.div_ceil(size_of::<Bits>()))?;
        let ptr = block.as_mut_ptr();
        self.0.get_or_insert_default().scratch.push(block);
        Ok(ptr.cast())
    }

    unsafe fn upload(&mut self, host: &RawView) -> Result<RawView> {
        Ok(*host)
    }

    unsafe fn download(&mut self, view: &RawView, host: *mut u8) -> Result<()> {
        let memory = Memory::borrowed(host, view.strided.len() * view.width(), Place::Cpu);
        let dense = RawView::dense(memory, view.dtype, view.shape())?;
        // SAFETY: the view is readable, and `host` has room for it.
        unsafe { self.copy_views(&dense, view) }
    }

    #[inline(always)]
    unsafe fn run_draft(&mut self, draft: Draft<'_>) -> Result<()> {
        /// # Safety
        /// These are the parts of a draft whose operands are reachable.
        #[inline(never)]
        unsafe fn finish(
            dst: *mut u8,
            src: *const u8,
            to: &RawView,
            from: &RawView,
            axes: &[Axis],
        ) -> Result<()> {
            let sides = [to, from];
            // SAFETY: the plan has the draft's elements.
            Draft {
                sides,
                dst,
                src,
                axes,
            }
            .finish(|plan| unsafe { run(plan) })
        }

        // In pieces, it stays in registers.
        let Draft {
            sides: [to, from],
            dst,
            src,
            axes,
        } = draft;
        let is_plain = !from.needs_conversion(to.dtype) && !to.memory.may_share(&from.memory);
        // SAFETY: the draft's operands are reachable, and lie apart if it is plain.
        unsafe {
            if is_plain && small::copy(dst, src, axes, to.width()) {
                return Ok(());
            }
            finish(dst, src, to, from, axes)
        }
    }

    unsafe fn run(&mut self, plan: &Plan) -> Result<()> {
        // SAFETY: the plan's operands are reachable, and its arrays checked.
        unsafe { run(plan) }
    }

    unsafe fn gather_in_place(&mut self, plan: &Plan) -> Result<bool> {
        // SAFETY: the plan's operands are reachable, and its arrays checked.
        unsafe { schedule::reorder::run(plan) }
    }

    unsafe fn check_range(&mut self, check: &RangeCheck<'_>) -> Result<bool> {
        // SAFETY: the array is readable on the host.
        unsafe { check::check_range(check) }
    }

    unsafe fn list_mask(
        &mut self,
        mask: &RawView,
        byte_strides: &[isize],
        is_alone: bool,
    ) -> Result<(Lookup, RawView)> {
        let (isa, distinct) = (Tuning::current().isa, mask.without_repeats());
        // SAFETY: the mask is readable, and is not empty when it is packed.
        let pack = |mask| unsafe { PackedMask::new(mask, byte_strides, isa) };
        let repeats = mask.strided.len().checked_div(distinct.strided.len());
        // A mask that repeats may be far larger than memory, so it is counted first.
        let is_all_false = match repeats {
            None => true,
            Some(1) => false,
            Some(repeats) => {
                let count = pack(&distinct)?.count() * repeats;
                check_position_count([Strided::row_major(&[count])].iter()).map(|()| count == 0)?
            }
        };
        if is_all_false {
            return Ok((Lookup::Offsets, temporary(self, DType::I64, &[0])?));
        }
        let packed = Box::new(pack(mask)?);
        let count = packed.count();
        if is_alone && count > 1 {
            let masks = &mut self.0.get_or_insert_default().masks;
            masks.push(packed);
            let ptr = (&raw const *masks[masks.len() - 1]).cast::<u8>();
            let numbers = RawView {
                ptr: ptr.cast_mut(),
                strided: Strided::row_major(&[count]),
                ..RawView::vector::<u8>(&[])
            };
            return Ok((Lookup::Packed(ptr), numbers));
        }
        let mut offsets = temporary(self, DType::I64, &[count + OVERRUN])?;
        offsets.strided.shape_mut()[0] = count;
        if count > 0 {
            // SAFETY: the list has room for all true entries, and for the overrun.
            unsafe { packed.list_all(offsets.ptr.cast(), isa) };
        }
        Ok((Lookup::Offsets, offsets))
    }

    unsafe fn sum(&mut self, plan: &SumPlan) -> Result<()> {
        // SAFETY: the plan's sides are reachable, and lie apart.
        unsafe { sum::run(plan) }
    }
}

/// # Safety
/// As [`Backend::run`].
#[inline(always)]
unsafe fn run(plan: &Plan) -> Result<()> {
    debug_assert!(plan.is_sound(), "{plan:?}");
    // SAFETY: the plan's operands are reachable, and its arrays checked.
    unsafe {
        let is_done = match plan.is_copy() {
            true => small::run(plan),
            false => single::run(plan)?,
        };
        if is_done {
            return Ok(());
        }
        schedule::run(plan, Tuning::current())
    }
}

/// Calls `visit` with the destination and the source of each element that a write stores, in an order that keeps F3. It
/// touches neither.
///
/// # Safety
/// The plan's index arrays and its mask are readable, and the arrays are checked or padded. It does not gather.
pub(super) unsafe fn for_each_element(plan: &Plan, visit: &mut dyn FnMut(*const u8, *const u8)) {
    let (positions, block) = plan.axes.split_at(plan.position_axes());
    let (mask, zeros) = (plan.operand(Role::Mask), [0; crate::MAX_RANK]);
    let (along_positions, along_block) =
        (mask.map_or(&zeros[..], |mask| &mask.strides)).split_at(positions.len());
    // The destination does not move along positions, so the mask can take its place.
    let listed = positions.iter().zip(along_positions);
    let (listed, mut number) = (
        Axes::from_iter(listed.map(|(&axis, &dst)| Axis { dst, ..axis })),
        0,
    );
    let visit_block = &mut |offset: Option<isize>| {
        let (entries, step) = axes::offsets_of(&listed, number);
        number += 1;
        let Some(offset) = offset else { return };
        axes::for_each_offset_with(block, [along_block], |to, from, [entry]| {
            // SAFETY: it is one of the mask's entries.
            if mask.is_none_or(|mask| unsafe { *mask.first.offset(entries + entry) } != 0) {
                visit(
                    plan.dst.wrapping_offset(offset + to),
                    plan.src.wrapping_offset(step + from),
                );
            }
        });
    };
    match plan.indexing {
        // SAFETY: the arrays are readable, and checked or padded.
        Some(_) => unsafe {
            for_each_position(&Job::new(plan, Tuning::current()), usize::MAX, visit_block);
        },
        None => visit_block(Some(0)),
    }
}
