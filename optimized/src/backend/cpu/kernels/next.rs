//! The tile that comes next, whose lines a kernel prefetches while it works on this one.

use arrayvec::ArrayVec;

use super::Ahead;
use crate::backend::cpu::axes::{self, Side};
use crate::backend::cpu::isa::{self, LINE};
use crate::plan::Axis;

/// An address in each line that one side of a tile touches, from its first element and in ascending order.
#[derive(Default)]
pub(in crate::backend::cpu) struct LineList(ArrayVec<i32, 2048>);

impl LineList {
    /// Lists as many as there is room for. An offset that wraps only prefetches the wrong line.
    pub fn fill(&mut self, tile: &[Axis], side: Side, width: usize) {
        let (stretch, starts) = axes::stretches(tile, side, width);
        let (lowest, last) = (axes::reach(tile, side, width).start, stretch - width);
        axes::for_each_offset(&starts, |start, _| {
            for line in 0..self.0.remaining_capacity().min(last.div_ceil(LINE) + 1) {
                let along = last.min(line * LINE) as isize;
                self.0.push((lowest + start + along) as i32);
            }
        });
    }

    /// The lines of the tile whose first element is at `first`.
    pub fn from(&self, first: *const u8) -> Lines<'_> {
        Lines {
            first: first.addr(),
            offsets: &self.0,
        }
    }
}

/// Lines that have not been prefetched yet.
#[derive(Clone, Copy, Default)]
pub(in crate::backend::cpu) struct Lines<'a> {
    first: usize,
    offsets: &'a [i32],
}

impl Lines<'_> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    /// Prefetches the first `count`, or all if there are fewer.
    #[inline(always)]
    pub fn prefetch(&mut self, count: usize) {
        let (now, later) = self.offsets.split_at(count.min(self.len()));
        for &offset in now {
            let address = self.first.wrapping_add_signed(isa::opaque(offset as isize));
            isa::prefetch_for_later(std::ptr::without_provenance(address));
        }
        self.offsets = later;
    }
}

/// Kernels for runs prefetch what lies `ahead` of each. Register tiles share lines, so they work through the lists.
#[derive(Clone, Copy, Default)]
pub(in crate::backend::cpu) struct Next<'a> {
    pub ahead: Ahead,
    pub dst: Lines<'a>,
    pub src: Lines<'a>,
}

impl Next<'_> {
    #[inline]
    pub fn only_destination(mut self) -> Self {
        (self.ahead.src, self.src) = Default::default();
        self
    }

    #[inline]
    pub fn only_source(mut self) -> Self {
        (self.ahead.dst, self.dst) = Default::default();
        self
    }
}
