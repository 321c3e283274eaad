//! Which operands of a job go through a buffer, and how those buffers are laid out.

use super::job::Job;
use super::tiles::{Order, Tiling};
use crate::DType;
use crate::backend::cpu::axes::{self, AxisSet};
use crate::backend::cpu::isa::LINE;
use crate::backend::cpu::kernels::float::GROUP;
use crate::backend::cpu::kernels::index::transfer;
use crate::backend::cpu::workspace::Workspace;
use crate::layout::strided::{PerAxis, sort_axes};
use crate::plan::{Axis, Direction, ExtraOperand, Role, Strides};

/// A row of so many elements leaves a store kernel nothing to gain from a longer one.
const LONG_ROW: usize = 128;

/// So many elements pay for a call of a conversion.
const LONG_BLOCK: usize = 256;

/// The side whose order the buffers take, and which therefore moves in long runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::backend::cpu) enum Packing {
    Destination,
    Source,
    /// Whichever suits the conversion.
    Either,
}

/// What each buffer holds.
#[derive(Clone, Copy)]
pub(super) enum BufferRole {
    /// The source, packed or gathered.
    Source,
    /// What the conversion gives.
    Converted,
    Mask,
    Scale,
    Offset,
}

pub(in crate::backend::cpu) struct Route {
    /// The axes in the order of the buffers, innermost first. With index arrays that is the block at each position, the
    /// positions, and then the rows, which step further than any lookup does and so share a table.
    pub order: PerAxis<usize>,
    pub block_axes: usize,
    /// Whether the buffers run the way that the source does.
    by_source: bool,
    /// The axes that take room in the buffers. Along the others, what they hold repeats.
    pub room: AxisSet,
    /// The bytes in an element of each [`BufferRole`], or 0 if it has no buffer.
    pub widths: [usize; 5],
    /// How many of the innermost position axes a tile may span.
    spanned_position_axes: usize,
    /// The positions that a tile has room for, however large a block is.
    least_positions: usize,
    /// Whether it converts only what a mask allows, run by run.
    pub converts_runs: bool,
}

impl Route {
    /// # Safety
    /// The job is valid.
    pub unsafe fn new(job: &Job, order: Order, packing: Packing) -> Self {
        let mut route = Self {
            order: (0..job.axes.len()).rev().collect(),
            block_axes: job.axes.len() - job.position_axes(),
            by_source: false,
            room: AxisSet::moving(job.axes.iter().map(|axis| axis.src)),
            widths: [0; 5],
            spanned_position_axes: job.position_axes(),
            least_positions: 1,
            converts_runs: false,
        };
        if let [
            mask @ ExtraOperand {
                role: Role::Mask, ..
            },
        ] = &job.operands[..]
            && job.converts
            && job.reduction.is_none()
            && order == Order::Any
        {
            // SAFETY: a valid job's mask is readable.
            route.converts_runs = unsafe { true_samples(job, mask) } == 0;
            if route.converts_runs {
                return route;
            }
        }
        for factor in job.operands.iter().filter(|operand| operand.is_factor()) {
            route.room.0 |= moving(factor).0;
        }
        // Planning a rearrangement takes longer than a few elements do one by one.
        let is_large = job.tuning.stages(job.len());
        if job.indexing.is_some() {
            route.order_around_positions(job);
        }
        if job.converts {
            route.plan_conversion(job, (order, packing), is_large);
        } else if job.is_copy() {
            route.sort_by_source_if(job, packing == Packing::Source);
        }
        // A tile is read whole before any of it is written. A plain copy is here to be buffered.
        if order != Order::Any || job.is_copy() {
            route.buffer(BufferRole::Source, job.src_width);
        }
        if !job.overwrites() || job.indexing.is_some() {
            // SAFETY: a valid job's mask is readable.
            unsafe { route.plan_store(job, is_large) };
        }
        if job.converts {
            route.plan_conversion_inputs(job, is_large);
        }
        route
    }

    /// Whether every route in ascending order has room for all of `axes`, which are some of the job's.
    pub fn always_holds(job: &Job, axes: &[Axis]) -> bool {
        let is_simple = job.operands.is_empty() && job.reduction.is_none();
        let taking_room = axes.iter().filter(|axis| axis.src != 0 || !is_simple);
        let of_factor = if is_simple { 0 } else { size_of::<f64>() };
        let widths = [
            job.src_width,
            job.dst_width,
            usize::from(!is_simple),
            of_factor,
            of_factor,
        ];
        taking_room.map(|axis| axis.len).product::<usize>() <= capacity(job, widths)
    }

    #[inline]
    pub(super) fn has(&self, content: BufferRole) -> bool {
        self.widths[content as usize] != 0
    }

    #[inline]
    pub(super) fn has_buffers(&self) -> bool {
        self.widths != [0; 5]
    }

    #[inline]
    fn buffer(&mut self, content: BufferRole, width: usize) {
        self.widths[content as usize] = width;
    }

    fn order_around_positions(&mut self, job: &Job) {
        let Some(indexing) = job.indexing else { return };
        let (positions, scatters) = (
            indexing.position_axes,
            indexing.direction == Direction::Scatter,
        );
        let indexed = |axis: Axis| if scatters { axis.dst } else { axis.src }.unsigned_abs();
        let (_, inner) = axes::split_inner(&job.axes[positions..]);
        let width = if scatters {
            job.dst_width
        } else {
            job.src_width
        };
        let run = if indexed(inner) == width {
            inner.len * width
        } else {
            width
        };
        let is_row =
            |index: usize| positions > 0 && indexed(job.axes[index]) >= indexing.reach.max(run);
        let level = |&index: &usize| match index < positions {
            true => 1,
            false => 2 * u8::from(is_row(index)),
        };
        sort_axes(&mut self.order, level);
        self.block_axes = self.order.iter().filter(|index| level(index) == 0).count();
        // Where the other side has its positions side by side and not its blocks, a buffer turns many of them at once.
        let listed = |axis: &Axis| if scatters { axis.src } else { axis.dst }.unsigned_abs();
        let block = self.order[..self.block_axes]
            .iter()
            .map(|&index| job.axes[index]);
        if let Some(last) = job.axes[..positions].last()
            && (1..LINE).contains(&listed(last))
            && block.clone().all(|axis| listed(&axis) > listed(last))
            && block.map(|axis| axis.len).product::<usize>() > transfer::FEW_ITEMS
            && job.tuning.stages(job.len())
        {
            self.least_positions = last.len.min(GROUP);
            self.buffer(BufferRole::Source, job.src_width);
        }
        // Positions take room together, so that a buffer has them evenly spaced.
        let of_positions = (1 << positions) - 1;
        if !scatters || self.room.0 & of_positions != 0 {
            self.room.0 |= of_positions;
        }
    }

    fn sort_by_source_if(&mut self, job: &Job, by_source: bool) {
        if by_source {
            self.by_source = true;
            sort_axes(&mut self.order, |&index| job.axes[index].src.unsigned_abs());
        }
    }

    /// Whether the conversion writes the destination itself, and otherwise the order of its buffer.
    fn plan_conversion(&mut self, job: &Job, (order, packing): (Order, Packing), is_large: bool) {
        let repeats = job.len() / self.room_len(&job.axes);
        // A block that is long enough is converted where the table leads, and others side by side in a buffer.
        let is_long_block = |stride: &dyn Fn(usize) -> isize, width| {
            job.len() / job.positions() >= LONG_BLOCK
                && self.run(&job.axes, AxisSet::ALL, stride, width) >= 2 * GROUP
        };
        let (may_follow, gathers) = match job.direction() {
            None => (true, false),
            Some(Direction::Scatter) => (
                repeats == 1 && is_long_block(&|axis| job.axes[axis].dst, job.dst_width),
                false,
            ),
            Some(Direction::Gather) => (
                true,
                !is_long_block(&|axis| job.axes[axis].src, job.src_width),
            ),
        };
        let may_write = job.overwrites()
            && may_follow
            && !job.permissions.stream
            && (repeats == 1 || order == Order::Any);
        let reads =
            |route: &Self| route.is_long(job, route.room, |axis| job.axes[axis].src, job.src_width);
        let mut writes = may_write;
        if is_large {
            writes &= self.is_long(job, AxisSet::ALL, |axis| job.axes[axis].dst, job.dst_width)
                && (repeats == 1
                    || !job.tuning.keeps_repeats(repeats, job.len())
                        && self.is_long(
                            job,
                            AxisSet::ALL,
                            |axis| job.axes[axis].src,
                            job.src_width,
                        ));
            // The buffers take the order of a side that can be converted where it is. If both can or neither, that is the
            // wider side, so that what is rearranged is the narrower form.
            if may_write
                && packing == Packing::Either
                && job.indexing.is_none()
                && !(writes && reads(self))
            {
                let mut sorted = Self {
                    order: self.order.clone(),
                    ..*self
                };
                sorted.sort_by_source_if(job, true);
                if (reads(&sorted), job.dst_width < job.src_width) > (writes, false) {
                    (*self, writes) = (sorted, false);
                }
            }
        }
        if writes {
            self.room = AxisSet::ALL;
        } else {
            self.buffer(BufferRole::Converted, job.dst_width);
        }
        if gathers {
            self.buffer(BufferRole::Source, job.src_width);
        }
    }

    /// Packs each input of the conversion whose rows are too short for vectors.
    fn plan_conversion_inputs(&mut self, job: &Job, is_large: bool) {
        if is_large && !self.is_long(job, self.room, |axis| job.axes[axis].src, job.src_width) {
            self.buffer(BufferRole::Source, job.src_width);
        }
        let working = DType::for_scaling(job.src_type, job.dst_type);
        for (role, content) in [
            (Role::Scale, BufferRole::Scale),
            (Role::Offset, BufferRole::Offset),
        ] {
            if let Some(factor) = job.operand(role)
                && (factor.dtype != working || is_large && !self.suits_conversion(job, factor))
            {
                self.buffer(content, working.size());
            }
        }
    }

    /// Whether a factor has long rows that are contiguous, or one number each.
    pub fn suits_conversion(&self, job: &Job, factor: &ExtraOperand) -> bool {
        [factor.dtype.size(), 0]
            .into_iter()
            .any(|width| self.is_long(job, self.room, |axis| factor.strides[axis], width))
    }

    /// Gives a kernel that selects, combines, scatters or gathers rows as long as those of the destination.
    ///
    /// # Safety
    /// Any mask is readable.
    unsafe fn plan_store(&mut self, job: &Job, is_large: bool) {
        let (scatters, gathers) = (
            job.direction() == Some(Direction::Scatter),
            job.direction() == Some(Direction::Gather),
        );
        if gathers
            && !job.converts
            && (!job.overwrites() || !self.span_positions(job, |axis| axis.dst))
        {
            self.buffer(BufferRole::Source, job.src_width);
        }
        if scatters && !job.converts && !self.span_positions(job, |axis| axis.src) {
            self.buffer(BufferRole::Source, job.src_width);
        }
        let run = |stride: &dyn Fn(usize) -> isize, width| {
            self.run(&job.axes, AxisSet::ALL, stride, width)
        };
        let dst_run = run(&|axis| job.axes[axis].dst, job.dst_width);
        let wanted = match job.overwrites() {
            _ if !is_large => return,
            false => dst_run.min(LONG_ROW),
            // A transfer needs each item in one piece, and a longer block is worth a copier.
            true if scatters && job.converts && !self.has(BufferRole::Converted) => return,
            true if scatters && dst_run * job.dst_width <= transfer::WIDEST => dst_run,
            true => return,
        };
        let is_buffered = job.converts || self.has(BufferRole::Source);
        let (contiguous, constant) = if is_buffered {
            let inner = |takes_room| {
                let alike = self
                    .order
                    .iter()
                    .take_while(|&&index| self.room.has(index) == takes_room);
                alike.map(|&index| job.axes[index].len).product::<usize>()
            };
            (inner(true), inner(false))
        } else {
            let stride = |axis: usize| job.axes[axis].src;
            (run(&stride, job.src_width), run(&stride, 0))
        };
        // A transfer cannot repeat a value, and a copier that can is slow to call for a short item.
        let needs_every_element = job.overwrites() && wanted * job.dst_width < 16 * LINE;
        let value_is_short = contiguous < wanted && (constant < wanted || needs_every_element);
        // With positions or a reduction, a mask is only searched for runs.
        let mask = job
            .operand(Role::Mask)
            .filter(|_| !scatters && job.reduction.is_none());
        let short_mask = mask.filter(|mask| {
            let stride = |axis| mask.strides[axis];
            run(&stride, 1) < wanted && run(&stride, 0) < wanted.min(GROUP)
        });
        if let Some(mask) = short_mask {
            self.buffer(BufferRole::Mask, 1);
            self.room.0 |= moving(mask).0;
        }
        // Under a sparse mask, the value is better read where it lies.
        // SAFETY: the job's mask is readable.
        let is_sparse = |mask| unsafe { true_samples(job, mask) } <= 2;
        if value_is_short && !is_buffered && !mask.is_some_and(is_sparse) {
            self.buffer(BufferRole::Source, job.src_width);
        }
        if value_is_short || short_mask.is_some() {
            let mut row = 1;
            for &index in &self.order {
                if row >= wanted {
                    break;
                }
                (self.room.0, row) = (self.room.0 | 1 << index, row * job.axes[index].len);
            }
        }
    }

    /// Lets tiles span the position axes along which `listed` is evenly spaced. Says whether that makes them large enough.
    fn span_positions(&mut self, job: &Job, listed: fn(Axis) -> isize) -> bool {
        const ENOUGH: usize = 512;

        let positions = &job.axes[..job.position_axes()];
        let continues =
            |pair: &&[Axis]| listed(pair[0]) == listed(pair[1]).wrapping_mul(pair[1].len as isize);
        let even = positions
            .len()
            .min(1 + positions.windows(2).rev().take_while(continues).count());
        let is_enough = even == positions.len()
            || job.len() / axes::count(&positions[..positions.len() - even]) >= ENOUGH;
        if is_enough {
            self.spanned_position_axes = even;
        }
        is_enough
    }

    /// How many elements of the innermost axes among `among` follow each other at `width` bytes, which may be 0.
    #[inline]
    fn run(
        &self,
        axes: &[Axis],
        among: AxisSet,
        stride: impl Fn(usize) -> isize,
        width: usize,
    ) -> usize {
        let mut run = 1;
        for &index in self.order.iter().filter(|&&index| among.has(index)) {
            if stride(index) * self.sign(axes[index]) != (run * width) as isize {
                break;
            }
            run *= axes[index].len;
        }
        run
    }

    /// Whether that run is long enough to convert in vectors, or is all that there is.
    #[inline]
    fn is_long(
        &self,
        job: &Job,
        among: AxisSet,
        stride: impl Fn(usize) -> isize,
        width: usize,
    ) -> bool {
        let run = self.run(&job.axes, among, stride, width);
        run >= GROUP || run == len_of(&job.axes, among)
    }

    #[inline]
    fn sign(&self, axis: Axis) -> isize {
        if self.by_source && axis.src < 0 {
            -1
        } else {
            1
        }
    }

    #[inline]
    fn room_len(&self, axes: &[Axis]) -> usize {
        len_of(axes, self.room)
    }

    /// The strides of `tile` in a buffer that has room for the axes in `room`, and the offset of its first element.
    pub fn layout(&self, tile: &[Axis], room: AxisSet, width: usize) -> (Strides, isize) {
        let (mut strides, mut first, mut bytes) = (
            Strides::from_iter(tile.iter().map(|_| 0)),
            0,
            width as isize,
        );
        for &index in self.order.iter().filter(|&&index| room.has(index)) {
            let (len, sign) = (tile[index].len as isize, self.sign(tile[index]));
            strides[index] = sign * bytes;
            first += if sign < 0 { (len - 1) * bytes } else { 0 };
            bytes *= len;
        }
        (strides, first)
    }

    /// The tiles, which hold at most `most` elements even if no buffer limits them.
    pub fn tiling(&self, job: &Job, order: Order, most: usize) -> Tiling {
        /// Enough rows to pay for a table.
        const ROWS: usize = 8;

        let room = self.room;
        let capacity = match self.has_buffers() {
            true => capacity(job, self.widths),
            false => most,
        };
        if job.indexing.is_none() {
            return Tiling::new(&job.axes, capacity, order, room);
        }
        let (block, outer) = self.order.split_at(self.block_axes);
        let (positions, rows) = outer.split_at(job.position_axes());
        let mut extents: PerAxis<usize> = job.axes.iter().map(|_| 1).collect();
        // Takes whole axes, innermost first, and then part of one. It says whether they were all whole.
        let mut take = |axes: &[usize], mut most: usize, left: &mut usize| {
            axes.iter().all(|&index| {
                let len = job.axes[index].len;
                extents[index] = len.min(most).min(if room.has(index) { *left } else { len });
                most /= extents[index];
                *left /= if room.has(index) { extents[index] } else { 1 };
                extents[index] == len
            })
        };
        let kept_for_positions = self.least_positions.min(capacity);
        let mut left = capacity / kept_for_positions;
        let is_whole_block = take(block, usize::MAX, &mut left);
        if is_whole_block || kept_for_positions > 1 {
            let kept_for_rows = (rows.first().filter(|&&index| room.has(index)))
                .map_or(1, |&index| job.axes[index].len.min(ROWS).min(left));
            let mut for_positions = left / kept_for_rows * kept_for_positions;
            let spanned = &positions[..self.spanned_position_axes];
            let is_one_table = take(spanned, job.most_positions(), &mut for_positions);
            left = for_positions * kept_for_rows;
            let most_rows = if is_one_table && spanned.len() == positions.len() {
                usize::MAX
            } else if is_whole_block {
                ROWS
            } else {
                // A tile may take part of only two axes.
                1
            };
            take(rows, most_rows, &mut left);
        }
        let cut = self.order.iter().copied();
        Tiling::in_order(&job.axes, extents, cut)
    }

    /// Room for each [`BufferRole`] of a whole `tile`.
    pub fn buffers(&self, tile: &[Axis], workspace: &Workspace) -> [*mut u8; 5] {
        self.widths.map(|width| match width {
            0 => std::ptr::null_mut(),
            _ => workspace.bytes(self.room_len(tile) * width),
        })
    }
}

#[inline]
pub(super) fn moving(operand: &ExtraOperand) -> AxisSet {
    AxisSet::moving(operand.strides.iter().copied())
}

#[inline]
fn len_of(axes: &[Axis], among: AxisSet) -> usize {
    let lens = axes
        .iter()
        .enumerate()
        .filter(|&(index, _)| among.has(index));
    lens.map(|(_, axis)| axis.len).product()
}

/// The elements in a tile whose buffers have these `widths`.
fn capacity(job: &Job, widths: [usize; 5]) -> usize {
    // What is converted where it lies still goes through the caches.
    let passing = job.dst_width.max(job.src_width).div_ceil(4);
    let together = widths.iter().sum::<usize>().div_ceil(2);
    (job.tuning.tile_bytes() / widths.into_iter().fold(passing.max(together), usize::max)).max(1)
}

/// How many of 64 entries, spread over the mask, are true. A small job counts as dense.
///
/// # Safety
/// The mask is readable.
unsafe fn true_samples(job: &Job, mask: &ExtraOperand) -> usize {
    const SAMPLE: u64 = 64;
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

    if !job.tuning.samples(job.len()) {
        return SAMPLE as usize;
    }
    let axes = job.axes.iter().zip(&mask.strides);
    let axes: axes::Axes = axes.map(|(&axis, &src)| Axis { src, ..axis }).collect();
    let is_true = |turn: &u64| {
        let position = (u128::from(turn.wrapping_mul(GOLDEN)) * job.len() as u128) >> u64::BITS;
        // SAFETY: it is one of the mask's entries.
        unsafe {
            *mask
                .first
                .offset(axes::offsets_of(&axes, position as usize).1)
                != 0
        }
    };
    (0..SAMPLE).filter(is_true).count()
}
