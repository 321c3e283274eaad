//! The loops that lead from one register tile to the next.
//!
//! The last tile along an axis overlaps its neighbour, so there are no tails. The inner loops are written out once as a
//! table, and the outer ones replay it: so a tile costs the same to reach however short the axes are.

use std::array::from_fn;
use std::mem::transmute;
use std::num::NonZero;
use std::ops::{Add, Mul, Range};

use arrayvec::ArrayVec;

use super::Ahead;
use super::next::{Lines, Next};
use crate::MAX_RANK;
use crate::backend::cpu::isa::LINE;
use crate::plan::Axis;

/// One for each axis, and two for groups of them.
const MOST: usize = MAX_RANK + 2;

/// The most tiles in the table.
const LISTED: usize = 128;

/// The way from one tile to another.
#[derive(Clone, Copy, Default)]
pub(super) struct Offsets {
    /// In bytes.
    pub dst: isize,
    pub src: isize,
    /// In the entries of a kernel's tables.
    pub input: isize,
    pub output: isize,
}

/// Where a tile is.
#[derive(Clone, Copy)]
pub(super) struct RegisterTile {
    pub dst: *mut u8,
    pub src: *const u8,
    pub input: usize,
    pub output: usize,
}

impl Offsets {
    pub fn of(axis: Axis) -> Self {
        Self {
            dst: axis.dst,
            src: axis.src,
            ..Self::default()
        }
    }

    #[inline(always)]
    fn from_entry([dst, src, input, output]: [i32; 4]) -> Self {
        Self {
            dst: dst as isize,
            src: src as isize,
            input: input as isize,
            output: output as isize,
        }
    }

    fn parts(self) -> [isize; 4] {
        [self.dst, self.src, self.input, self.output]
    }
}

impl Add<Offsets> for RegisterTile {
    type Output = Self;

    #[inline(always)]
    fn add(self, way: Offsets) -> Self {
        Self {
            dst: self.dst.wrapping_offset(way.dst),
            src: self.src.wrapping_offset(way.src),
            input: self.input.wrapping_add_signed(way.input),
            output: self.output.wrapping_add_signed(way.output),
        }
    }
}

impl Mul<isize> for Offsets {
    type Output = Self;

    #[inline(always)]
    fn mul(self, times: isize) -> Self {
        Self {
            dst: self.dst * times,
            src: self.src * times,
            input: self.input * times,
            output: self.output * times,
        }
    }
}

/// The tiles along one axis.
#[derive(Clone, Copy, Default)]
struct Loop {
    /// The tiles before the last.
    steps: usize,
    step: Offsets,
    /// The way from the first tile to the last.
    span: Offsets,
    /// Whether it runs along a row of the destination that is best finished first: one of a few
    /// lines or of few elements, whose runs in the source do not crowd a cache set.
    is_short_row: bool,
}

impl Loop {
    /// The way from the first tile to the one after so many `steps`.
    #[inline(always)]
    fn way(&self, steps: usize) -> Offsets {
        if steps < self.steps {
            self.step * steps as isize
        } else {
            self.span
        }
    }

    /// As [`Axis::remoteness`].
    fn remoteness(&self) -> usize {
        let strides = [self.step.dst, self.step.src].map(isize::unsigned_abs);
        strides
            .into_iter()
            .filter(|&stride| stride != 0)
            .min()
            .unwrap_or(0)
    }
}

/// All the tiles of a layout.
#[derive(Clone, Default)]
pub(in crate::backend::cpu) struct Loops {
    pub(super) first: Offsets,
    /// Innermost first.
    list: ArrayVec<Loop, MOST>,
    /// The [`Offsets::parts`] of the tiles in a pass, which is one turn of the innermost loop.
    table: ArrayVec<[i32; 4], LISTED>,
    /// The entries that the last pass takes, and that each of the others does.
    last_pass: Range<usize>,
    pass: Range<usize>,
    /// Nothing, except while a copier runs with a next tile.
    prefetches: Prefetches,
}

/// The lines of the work that comes next, shared out among the tiles of this.
#[derive(Clone, Copy, Default)]
struct Prefetches {
    /// In the destination and the source. Each has the number to prefetch at once.
    sides: [(Lines<'static>, usize); 2],
    /// The tiles from one request to the next.
    tiles: Option<NonZero<usize>>,
}

impl Prefetches {
    #[inline(always)]
    fn issue(&mut self) {
        for (lines, count) in &mut self.sides {
            lines.prefetch(*count);
        }
    }
}

impl Loops {
    /// Covers `len` positions, a `unit` apart, with tiles of `extent`. The loops are kept in an order
    /// that uses lines up while they are in the cache.
    pub(super) fn add(&mut self, unit: Offsets, len: usize, extent: usize) {
        debug_assert!((1..=len).contains(&extent));
        let last = len - extent;
        if last == 0 {
            return;
        }
        let new = Loop {
            steps: last.div_ceil(extent),
            step: unit * extent as isize,
            span: unit * last as isize,
            is_short_row: (1..LINE as isize).contains(&unit.dst)
                && len * unit.dst as usize <= if len <= 48 { 16 * LINE } else { 4 * LINE }
                && (unit.src == 0 || unit.src % 1024 != 0),
        };
        let rank = |each: &Loop| (!each.is_short_row, each.remoteness());
        let place = self.list.partition_point(|each| rank(each) <= rank(&new));
        self.list.insert(place, new);
    }

    /// About how far on each side is after so many `tiles`. It is called before [`Self::finish`].
    pub(super) fn way_after(&self, mut tiles: usize) -> Ahead {
        let mut way = Ahead::default();
        for each in &self.list {
            [way.dst, way.src] =
                [each.step.dst, each.step.src].map(|step| step.wrapping_mul(tiles as isize));
            if each.steps >= 8 || each.steps >= tiles {
                break;
            }
            tiles = tiles.div_ceil(each.steps + 1);
        }
        way
    }

    /// Writes the inner loops out, once all have been added.
    pub(super) fn finish(&mut self) {
        self.table.push([0; 4]);
        // No entry is further than this from the first.
        let mut reach = 0usize;
        while let Some(&inner) = self.list.first() {
            let (listed, room) = (self.table.len(), LISTED / self.table.len());
            let is_whole = inner.steps < room;
            // A loop that does not fit is taken in passes, of which the last has entries of its own.
            let in_pass = if is_whole { inner.steps + 1 } else { room / 2 };
            let furthest = inner
                .step
                .parts()
                .map(isize::unsigned_abs)
                .into_iter()
                .max();
            reach = reach.saturating_add(furthest.unwrap_or(0).saturating_mul(in_pass));
            if in_pass < 2 || reach > i32::MAX as usize {
                break;
            }
            self.repeat(listed, &inner, 1..in_pass, 0);
            if is_whole {
                self.list.remove(0);
                continue;
            }
            let (steps, end) = (inner.steps / in_pass, self.table.len());
            let start = steps * in_pass;
            self.repeat(listed, &inner, start..inner.steps + 1, start);
            (self.pass, self.last_pass) = (0..end, end..self.table.len());
            self.list[0] = Loop {
                steps,
                step: inner.step * in_pass as isize,
                span: inner.way(start),
                ..inner
            };
            return;
        }
        (self.pass, self.last_pass) = (0..self.table.len(), 0..self.table.len());
    }

    /// Appends the first `listed` entries for each of some `turns` of `inner`, as seen from turn `origin`.
    fn repeat(&mut self, listed: usize, inner: &Loop, turns: Range<usize>, origin: usize) {
        let origin = inner.way(origin).parts();
        for turn in turns {
            let way = inner.way(turn).parts();
            let shift: [_; 4] = from_fn(|part| (way[part] - origin[part]) as i32);
            for index in 0..listed {
                let entry = self.table[index];
                self.table.push(from_fn(|part| entry[part] + shift[part]));
            }
        }
    }

    /// Has [`Self::for_each`] prefetch the lines of `next` as it goes, a few at a time: all at once, the requests would
    /// wait for each other, and the work for them.
    ///
    /// # Safety
    /// This is called again before the borrow of those lines ends.
    pub unsafe fn prefetch(&mut self, next: Next) {
        const AT_ONCE: usize = 24;
        // SAFETY: only the lifetime changes, and the next call replaces the lines before their borrow ends.
        let sides = unsafe { transmute::<[Lines; 2], [Lines<'static>; 2]>([next.dst, next.src]) };
        let lines = sides[0].len() + sides[1].len();
        if lines == 0 {
            self.prefetches = Prefetches::default();
            return;
        }
        let mut loops = self.list.iter();
        let early_passes = loops.next().map_or(0, |inner| inner.steps);
        let rows: usize = loops.map(|each| each.steps + 1).product();
        let parts = |tiles: usize| {
            rows * (early_passes * self.pass.len().div_ceil(tiles)
                + self.last_pass.len().div_ceil(tiles))
        };
        let tiles = (parts(1).saturating_mul(AT_ONCE) / lines).clamp(1, LISTED);
        self.prefetches = Prefetches {
            sides: sides.map(|side| (side, side.len().div_ceil(parts(tiles)))),
            tiles: NonZero::new(tiles),
        };
    }

    /// `visit` is `#[inline(always)]`, and is called from one place.
    #[inline(always)]
    pub(super) fn for_each(
        &self,
        dst: *mut u8,
        src: *const u8,
        mut visit: impl FnMut(RegisterTile),
    ) {
        debug_assert!(!self.pass.is_empty(), "it is finished");
        let [pass, last_pass] = [&self.pass, &self.last_pass].map(|pass| &self.table[pass.clone()]);
        let inner = self.list.first().copied().unwrap_or_default();
        let (mut turns, mut prefetches) = ([0; MOST], self.prefetches);
        let mut row = RegisterTile {
            dst,
            src,
            input: 0,
            output: 0,
        } + self.first;
        loop {
            for turn in 0..inner.steps + 1 {
                let first = row + inner.way(turn);
                let entries = if turn < inner.steps { pass } else { last_pass };
                for part in entries.chunks(prefetches.tiles.map_or(LISTED, NonZero::get)) {
                    if prefetches.tiles.is_some() {
                        prefetches.issue();
                    }
                    for &entry in part {
                        visit(first + Offsets::from_entry(entry));
                    }
                }
            }
            if !self.turn_outer(&mut turns, &mut row) {
                return;
            }
        }
    }

    /// Moves `row` on by a turn of the loops around the innermost. Says whether there was one.
    #[inline(never)]
    fn turn_outer(&self, turns: &mut [usize; MOST], row: &mut RegisterTile) -> bool {
        for (each, turn) in self.list.iter().zip(turns).skip(1) {
            *row = *row + each.way(*turn) * -1;
            if *turn < each.steps {
                *turn += 1;
                *row = *row + each.way(*turn);
                return true;
            }
            *turn = 0;
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The destination offsets of the tiles, for axes given as (stride, positions, extent of a tile).
    fn visited(axes: &[(isize, usize, usize)]) -> Vec<usize> {
        let (mut loops, mut seen) = (Loops::default(), vec![]);
        for &(dst, len, extent) in axes {
            loops.add(
                Offsets::of(Axis {
                    len,
                    dst,
                    src: -dst,
                }),
                len,
                extent,
            );
        }
        loops.finish();
        loops.for_each(std::ptr::null_mut(), std::ptr::null(), |tile| {
            assert_eq!(tile.src.addr(), tile.dst.addr().wrapping_neg());
            seen.push(tile.dst.addr());
        });
        seen.sort_unstable();
        seen
    }

    #[test]
    #[cfg_attr(miri, ignore = "it has no unsafe code")]
    fn each_tile_is_visited_once_however_the_table_divides_them() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            // The longest strides do not fit the table.
            let mut stride = 1 << [0, 0, 20, 28][rng.usize(..4)];
            let (mut axes, mut expected) = (vec![], vec![0]);
            for _ in 0..rng.usize(..5) {
                let most = [3, 10, 70, 300][rng.usize(..4)];
                let (tiles, extent) = (
                    rng.usize(1..most).min(3000 / expected.len()),
                    rng.usize(1..4),
                );
                let len = (tiles * extent - rng.usize(..extent)).max(extent);
                let starts = (0..tiles).map(|tile| (tile * extent).min(len - extent) * stride);
                expected = starts
                    .flat_map(|start| expected.iter().map(move |at| start + at))
                    .collect();
                axes.push((stride as isize, len, extent));
                stride *= len;
            }
            expected.sort_unstable();
            assert_eq!(visited(&axes), expected, "{axes:?}");
        }
    }
}
