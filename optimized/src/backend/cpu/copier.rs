//! Chooses the kernel for a layout, once, to be run at any addresses.

use std::cmp::Reverse;

use super::axes::{self, Axes, DST};
use crate::backend::cpu::isa::{self, Entry, InstructionSet, LANE, LINE, VECTOR};
use crate::backend::cpu::kernels::Permissions;
use crate::backend::cpu::kernels::items::Listed;
use crate::backend::cpu::kernels::loops::Loops;
use crate::backend::cpu::kernels::next::Next;
use crate::backend::cpu::kernels::periodic::{Pixel, channels::Channels, pattern::Pattern};
use crate::backend::cpu::kernels::permute::Permute;
use crate::backend::cpu::kernels::runs::{self, StreamedRuns};
use crate::backend::cpu::kernels::transpose::Transpose;
use crate::backend::cpu::kernels::{ItemBlock, items, reverse};
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::tuning::Tuning;
use crate::layout::strided::sort_axes;
use crate::plan::Axis;

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a box would allocate")]
enum Inner {
    Nothing,
    Block(Entry<ItemBlock>, ItemBlock),
    Listed(Entry<Listed>, Listed),
    Pattern(Entry<Pattern>, Pattern),
    Channels(Entry<Channels>, Channels),
    Transpose(Transpose),
    Permute(Permute),
}

/// A copy of bits on one thread: loops over the outer axes, around a kernel for the inner ones.
#[derive(Clone)]
pub(crate) struct Copier {
    outer: Axes,
    dst_offset: isize,
    src_offset: isize,
    inner: Inner,
    streams: bool,
}

impl Default for Copier {
    #[inline(always)]
    fn default() -> Self {
        Self::idle()
    }
}

impl Copier {
    /// One that copies nothing, to be given its work by [`Self::plan`].
    #[inline(always)]
    pub fn idle() -> Self {
        Self {
            outer: Axes::new(),
            dst_offset: 0,
            src_offset: 0,
            inner: Inner::Nothing,
            streams: false,
        }
    }

    /// Takes axes in any order and direction.
    #[inline]
    pub fn new(axes: &[Axis], width: usize, permissions: Permissions, tuning: Tuning) -> Self {
        let mut copier = Self::idle();
        copier.plan(axes, width, permissions, tuning);
        copier
    }

    /// As [`Self::new`], in place: a copier is too large to move cheaply.
    pub fn plan(&mut self, axes: &[Axis], width: usize, permissions: Permissions, tuning: Tuning) {
        (self.dst_offset, self.src_offset) = axes::normalize(axes, &mut self.outer);
        let (outside_run, width) = axes::widened(&self.outer, width);
        self.outer.truncate(outside_run.len());
        let mut choice = Choice {
            copier: self,
            width,
            permissions,
            tuning,
        };
        let kernel = (choice.fill())
            .or_else(|| choice.reverse())
            .or_else(|| choice.transpose())
            .or_else(|| choice.periodic())
            .or_else(|| choice.permute())
            .or_else(|| choice.listed())
            .unwrap_or_else(|| choice.plain());
        tuning.record(kernel);
        if self.streams {
            tuning.record(Kernel::Stream);
        }
    }

    /// As [`Self::run`], while it prefetches the lines of the `next` tile.
    ///
    /// # Safety
    /// As [`Self::run`].
    pub unsafe fn run_before(&mut self, dst: *mut u8, src: *const u8, next: Next) {
        // SAFETY: the pointers suit this copier, and `next` is replaced before its borrow ends.
        unsafe {
            self.prefetch(if self.streams {
                next.only_source()
            } else {
                next
            });
            self.run(dst, src);
            self.prefetch(Next::default());
        }
    }

    /// # Safety
    /// As [`Loops::prefetch`].
    unsafe fn prefetch(&mut self, next: Next) {
        let loops: &mut Loops = match &mut self.inner {
            Inner::Nothing | Inner::Pattern(..) => return,
            Inner::Block(_, ItemBlock { ahead, .. })
            | Inner::Channels(_, Channels { ahead, .. }) => {
                return *ahead = next.ahead;
            }
            Inner::Listed(_, listed) => &mut listed.loops,
            Inner::Transpose(transpose) => &mut transpose.loops,
            Inner::Permute(permute) => &mut permute.loops,
        };
        // SAFETY: this is called again before the borrow of `next` ends.
        unsafe { loops.prefetch(next) }
    }

    /// # Safety
    /// The pointers are valid for the axes and permissions that this was made with, and no destination
    /// element overlaps a source element.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8) {
        axes::for_each_offset(&self.outer, |dst_offset, src_offset| {
            // SAFETY: these are the offsets of a block of the copy, and the entry was chosen for it.
            unsafe {
                let dst = dst.offset(self.dst_offset + dst_offset);
                let src = src.offset(self.src_offset + src_offset);
                match &self.inner {
                    Inner::Nothing => {}
                    Inner::Block(entry, block) => entry(dst, src, block),
                    Inner::Listed(entry, listed) => entry(dst, src, listed),
                    Inner::Pattern(entry, pattern) => entry(dst, src, pattern),
                    Inner::Channels(entry, channels) => entry(dst, src, channels),
                    Inner::Transpose(transpose) => transpose.run(dst, src),
                    Inner::Permute(permute) => permute.run(dst, src),
                }
            }
        });
        if self.streams {
            isa::finish_streaming();
        }
    }
}

/// A copier whose axes are all still outer ones. Each method that succeeds moves the innermost of
/// them into a kernel.
struct Choice<'a> {
    copier: &'a mut Copier,
    width: usize,
    permissions: Permissions,
    tuning: Tuning,
}

impl Choice<'_> {
    fn streams(&self, run: usize) -> bool {
        self.permissions.stream && self.tuning.streams_run(run)
    }

    #[inline(always)]
    fn settle(&mut self, outer: usize, inner: Inner, streams: bool) {
        self.copier.outer.truncate(outer);
        (self.copier.inner, self.copier.streams) = (inner, streams);
    }

    fn fill(&mut self) -> Option<Kernel> {
        let (run, outer) = self.copier.outer.split_last()?;
        let bytes = run.len * self.width;
        if run.src != 0 || run.dst != self.width as isize || bytes < VECTOR {
            return None;
        }
        let streams = self.streams(bytes);
        let entry = runs::fill(self.tuning.isa, (self.width, bytes), streams)?;
        let (outer, block) = ItemBlock::innermost(outer, bytes);
        self.settle(outer.len(), Inner::Block(entry, block), streams);
        Some(Kernel::Fill)
    }

    fn reverse(&mut self) -> Option<Kernel> {
        let (run, outer) = self.copier.outer.split_last()?;
        let (bytes, width) = (run.len * self.width, self.width as isize);
        // With masks, register tiles are faster for many short runs.
        let has_rival = self.tuning.isa.has_masks()
            && !outer.is_empty()
            && self.tuning.plans_ahead(axes::count(outer));
        if (run.dst, run.src) != (width, -width)
            || bytes < if has_rival { 4 * LINE } else { VECTOR }
        {
            return None;
        }
        let entry = reverse::select(self.tuning.isa.fitting(bytes), self.width)?;
        let (outer, block) = ItemBlock::innermost(outer, bytes);
        self.settle(outer.len(), Inner::Block(entry, block), false);
        Some(Kernel::Reverse)
    }

    /// The kernels for periodic rows, on the longest row that one of them takes.
    fn periodic(&mut self) -> Option<Kernel> {
        let Self {
            width,
            permissions,
            tuning,
            ..
        } = *self;
        let (axes, isa) = (&self.copier.outer, tuning.isa);
        if isa == InstructionSet::Portable || !tuning.plans_ahead(axes::count(axes)) {
            return None;
        }
        let longest_row = axes.iter().position(|axis| axis.dst <= VECTOR as isize)?;
        for start in longest_row..axes.len() {
            let (outer, row) = axes.split_at(start);
            // Planes are split in one pass by register tiles.
            let splits = |axis: &Axis| (1..row[0].src.abs()).contains(&axis.src.abs());
            if row.len() == 1 && outer.iter().any(splits) {
                return None;
            }
            let (outer, rows) = axes::split_inner(outer);
            // With masks, only a pattern or a merge of planes is faster this way.
            let is_far = |axis: &Axis| axis.src.unsigned_abs() > LINE;
            if isa.has_masks()
                && (row[0].src != 0 && !row[1..].iter().any(is_far)
                    || axes::run(row, DST, width) < axes::count(row))
            {
                continue;
            }
            // Both take extra steps at the ends of a row, where register tiles take none.
            if rows.len > 1 && !tuning.is_long_row(row[0].len * row[0].dst as usize) {
                continue;
            }
            let pixel = Pixel::new(row[0], &row[1..], width);
            let kernel = if pixel.has_gaps && !permissions.blend {
                continue;
            } else if let Some((entry, pattern)) = Pattern::new(isa, rows, row, &pixel, width) {
                self.settle(outer.len(), Inner::Pattern(entry, pattern), false);
                Kernel::Pattern
            } else if let Some((entry, channels)) =
                Channels::new(isa, rows, row, &pixel, width, permissions.read_gaps)
            {
                self.settle(outer.len(), Inner::Channels(entry, channels), false);
                Kernel::Channels
            } else {
                continue;
            };
            if pixel.has_gaps {
                tuning.record(Kernel::Blend);
            }
            return Some(kernel);
        }
        None
    }

    fn transpose(&mut self) -> Option<Kernel> {
        let copier = &mut *self.copier;
        copier.inner = Inner::Transpose(Transpose::default());
        let Inner::Transpose(transpose) = &mut copier.inner else {
            unreachable!()
        };
        transpose.plan(
            &copier.outer,
            self.width,
            self.permissions.stream,
            self.tuning.isa,
        )?;
        copier.streams = transpose.streams;
        copier.outer.clear();
        Some(Kernel::Transpose)
    }

    fn permute(&mut self) -> Option<Kernel> {
        let Self {
            ref mut copier,
            width,
            permissions,
            tuning,
        } = *self;
        if tuning.isa == InstructionSet::Portable
            || !tuning.looks_for_permutes(axes::count(&copier.outer))
            || width > LANE
            || copier.outer.is_empty()
        {
            return None;
        }
        copier.inner = Inner::Permute(Permute::default());
        let Inner::Permute(permute) = &mut copier.inner else {
            unreachable!()
        };
        let kernel = permute.plan(&copier.outer, width, permissions, tuning)?;
        copier.outer.clear();
        Some(kernel)
    }

    fn listed(&mut self) -> Option<Kernel> {
        let copier = &mut *self.copier;
        let nearest = copier.outer.iter().min_by_key(|axis| axis.remoteness(1))?;
        if nearest.len >= 16
            || !self.tuning.plans_ahead(axes::count(&copier.outer))
            || (self.permissions.stream && self.width >= LINE)
        {
            return None;
        }
        copier.inner = Inner::Listed(
            items::moves(self.tuning.isa, self.width)?,
            Listed::default(),
        );
        let Inner::Listed(_, listed) = &mut copier.inner else {
            unreachable!()
        };
        listed.plan(&copier.outer, self.width);
        copier.outer.clear();
        Some(Kernel::Listed)
    }

    fn plain(&mut self) -> Kernel {
        if self.width < 4 * LINE {
            sort_axes(&mut self.copier.outer, |axis| Reverse(axis.remoteness(1)));
        }
        let (outer, mut block) = ItemBlock::innermost(&self.copier.outer, self.width);
        let streams = self.streams(self.width)
            || (self.permissions.stream && self.width.is_multiple_of(LINE));
        let (kernel, entry) = if streams {
            (Kernel::Run, self.tuning.isa.entry::<StreamedRuns>())
        } else {
            items::plain(self.tuning.isa, self.width)
        };
        if items::is_better_swapped(&block) {
            std::mem::swap(&mut block.rows, &mut block.columns);
        }
        self.settle(outer.len(), Inner::Block(entry, block), streams);
        kernel
    }
}
