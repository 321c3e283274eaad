//! Any layout whose innermost axes are close together on one side or both: transposes, channels,
//! steps, repeats and every mixture of them.
//!
//! A *register tile* is a box of elements that goes through the registers at once. Its source is some
//! windows of up to a lane, the *inputs*, and its destination some of up to a vector, the *outputs*.
//! Each output takes one *cell* of elements from each input. So:
//!
//! 1. Load each input into a lane, and sort its bytes into cells.
//! 2. Transpose the cells within the lanes.
//! 3. Put the bytes of each output in order, and store it.
//!
//! Where an output needs only one window of up to a vector, a tile is *direct*: a single shuffle.
//! Other inputs are no wider than a lane because loads that straddle two lines miss the cache slowly.
//!
//! All tiles of a layout are alike, so [`plan`] works out their offsets and [`shuffles`] once, for the
//! [`shape`] that wastes least. Short axes are joined in [`groups`] where that wastes less.

mod groups;
mod plan;
mod shape;
mod shuffles;

use arrayvec::ArrayVec;

use super::loops::{Loops, RegisterTile};
use super::transpose::within_lanes;
use super::{Ahead, before_store, rarely};
use crate::backend::cpu::isa::{
    self, Entry, LANE, PermuteKernel, Permutes, VECTOR, WIDEST, WindowStore, Windows,
};

/// Where windows start, from a tile's offset.
type WindowStarts = ArrayVec<i32, { groups::LONGEST + WIDEST }>;

/// The plan for a whole layout.
#[derive(Clone, Default)]
pub(in crate::backend::cpu) struct Permute {
    entry: Option<Entry<Self>>,
    windows: Windows,
    pub loops: Loops,
    /// A tile takes consecutive entries of each. The last input is repeated to fill any lane.
    inputs: WindowStarts,
    outputs: WindowStarts,
    /// The lanes that a tile loads, and the inputs from the first of one lane to the first of the next.
    lanes: usize,
    lane_step: usize,
    outputs_in_tile: usize,
    /// Tiles up to this offset in the source may load whole lanes: what follows their inputs can be read.
    whole_lanes_until: isize,
    /// How far on direct tiles prefetch their lines.
    nearby: Ahead,
}

impl Permute {
    /// # Safety
    /// The pointers are valid for the axes and permissions that this was planned with, and its sides lie apart.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8) {
        // SAFETY: the entry is of an available instruction set, and the pointers are valid for this plan.
        unsafe { self.entry.expect("it is planned")(dst, src, self) }
    }
}

/// Direct tiles.
struct Direct;

impl PermuteKernel for Direct {
    type Args = Permute;

    #[inline(always)]
    unsafe fn run<V: Permutes>(dst: *mut u8, src: *const u8, permute: &Permute) {
        let nearby = permute.nearby;
        let src = src.wrapping_offset(permute.inputs[0] as isize);
        // SAFETY: the loops visit windows within the layout, and the shuffles are made for those.
        unsafe {
            let shuffles = V::shuffles(&permute.windows, true);
            macro_rules! each {
                ($store:expr) => {
                    permute.loops.for_each(
                        dst,
                        src,
                        #[inline(always)]
                        |RegisterTile { dst, src, .. }| {
                            isa::prefetch(src.wrapping_offset(nearby.src));
                            isa::prefetch(dst.wrapping_offset(nearby.dst));
                            V::move_window(dst, src, $store, &shuffles)
                        },
                    )
                };
            }
            match permute.windows.store {
                WindowStore::Whole | WindowStore::Pieces if V::BYTES == VECTOR => {
                    each!(WindowStore::Pieces)
                }
                _ => each!(WindowStore::Any),
            }
        }
    }
}

/// Tiles with cells of `CELL` bytes, `N` to a lane.
struct Transposed<const CELL: usize, const N: usize>;

impl<const CELL: usize, const N: usize> PermuteKernel for Transposed<CELL, N> {
    type Args = Permute;

    #[inline(always)]
    unsafe fn run<V: Permutes>(dst: *mut u8, src: *const u8, permute: &Permute) {
        // SAFETY: the pointers are valid for the plan, and each `store` is the planned one or `Any`, which suits every window.
        unsafe {
            match permute.windows.store {
                WindowStore::Whole if V::BYTES == VECTOR => {
                    Self::tiles::<V>(dst, src, permute, WindowStore::Whole)
                }
                WindowStore::Pieces if V::BYTES == VECTOR => {
                    Self::tiles::<V>(dst, src, permute, WindowStore::Pieces)
                }
                WindowStore::Blended if V::BYTES == VECTOR => {
                    Self::tiles::<V>(dst, src, permute, WindowStore::Blended)
                }
                _ => Self::tiles::<V>(dst, src, permute, WindowStore::Any),
            }
        }
    }
}

impl<const CELL: usize, const N: usize> Transposed<CELL, N> {
    /// # Safety
    /// As [`PermuteKernel::run`], and `store` suits the destination's window.
    #[inline(always)]
    unsafe fn tiles<V: Permutes>(
        dst: *mut u8,
        src: *const u8,
        permute: &Permute,
        store: WindowStore,
    ) {
        let Permute {
            lanes,
            lane_step,
            outputs_in_tile,
            ..
        } = *permute;
        let whole_until = src.addr().saturating_add_signed(permute.whole_lanes_until);
        assert!((1..=N).contains(&outputs_in_tile));
        // SAFETY: the loops visit tiles that lie within the layout and the tables, and the shuffles are made for those.
        unsafe {
            let shuffles = V::shuffles(&permute.windows, false);
            permute.loops.for_each(dst, src, #[inline(always)] |RegisterTile { dst, src, input, output }| {
                let inputs = |lane: usize| entries(&permute.inputs, input + lane * lane_step, N);
                let outputs = entries(&permute.outputs, output, outputs_in_tile);
                let mut vectors = [V::splat::<1>(&0); N];
                macro_rules! load {
                    ($whole:literal) => {{
                        unrolled!(lane in [0 1 2 3] if lane < V::BYTES / LANE && (lane == 0 || lane < lanes) {
                            for (vector, &input) in vectors.iter_mut().zip(inputs(lane)) {
                                let src = src.wrapping_offset(input as isize);
                                *vector = if $whole { vector.load_lane(lane, src) } else { vector.load_window(lane, src, &shuffles) };
                            }
                        });
                        for vector in &mut vectors {
                            *vector = vector.sort_lanes($whole, &shuffles);
                        }
                    }};
                }
                if src.addr() <= whole_until {
                    load!(true)
                } else {
                    rarely();
                    load!(false)
                }

                let vectors = within_lanes::<V, CELL, N>(vectors);
                unrolled!(i in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] if i < N {
                    let Some(&output) = outputs.get(i) else { return };
                    let dst = dst.wrapping_offset(output as isize);
                    before_store(dst, V::BYTES - 1);
                    vectors[i].store_window(dst, store, &shuffles);
                });
            });
        }
    }
}

/// # Safety
/// The table has `len` entries from `first`.
#[inline(always)]
unsafe fn entries(table: &WindowStarts, first: usize, len: usize) -> &[i32] {
    debug_assert!(first + len <= table.len());
    // SAFETY: the table has `len` entries from `first`.
    unsafe { std::slice::from_raw_parts(table.as_ptr().add(first), len) }
}
