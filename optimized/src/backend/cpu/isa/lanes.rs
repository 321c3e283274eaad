//! Vectors of two lanes, which have no masks and cannot shuffle from one lane to the other.
//!
//! They cover a window with two pieces, one at each end, which overlap unless it is as long as can be.
//! A piece is a lane, or half of one where the window is shorter than that.

use super::{
    LANE, LaneKernel, NO_BYTE, PermuteKernel, Permutes, VECTOR, Vector, WindowStore, Windows,
    reversal,
};

/// A vector seen as two independent lanes of [`LANE`] bytes.
pub(in crate::backend::cpu) trait Lanes: Vector {
    /// # Safety
    /// The instructions are available, and each pointer has a readable lane.
    unsafe fn load_lanes(low: *const u8, high: *const u8) -> Self;
    /// # Safety
    /// Each pointer has a writable lane.
    unsafe fn store_lanes(self, low: *mut u8, high: *mut u8);
    /// Replaces the second lane, or for the first, both.
    fn with_lane(self, lane: usize, halves: [i64; 2]) -> Self;
    /// A lane of `low`, then a lane of `high`: the upper one where its flag says so.
    fn join(low: Self, upper_of_low: bool, high: Self, upper_of_high: bool) -> Self;
    /// In each lane, byte `i` becomes byte `indices[i]`, or zero where that is [`NO_BYTE`].
    fn shuffle(self, indices: Self) -> Self;
    /// As [`Permutes::zip`].
    fn zip_in_lanes<const W: usize>(self, other: Self) -> [Self; 2];
    /// Each byte of `zero` where that of `self` is zero, and of `other` where it is not.
    fn choose(self, zero: Self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
}

/// Runs `K` on two lanes.
pub(super) struct ByLanes<K>(K);

impl<K: PermuteKernel> LaneKernel for ByLanes<K> {
    type Args = K::Args;

    #[inline(always)]
    unsafe fn run<V: Lanes>(dst: *mut u8, src: *const u8, args: &K::Args) {
        // SAFETY: `V`'s instructions are available, and the pointers are valid for all that `args` describes.
        unsafe { K::run::<V>(dst, src, args) }
    }
}

const HALF: usize = LANE / 2;

/// Turns each side's indices into two vectors of them, and chooses the [`WindowStore`].
///
/// For a direct source, they take from the first piece and from the second. For another, they sort a window
/// and a whole lane. For the destination, they take from the same lane and from the other.
pub(super) fn split_indices(
    Windows { src, dst, store }: &mut Windows,
    direct: bool,
    second_lane: u8,
) {
    let (span, has_gaps, src_span) = (dst.span(), dst.has_gaps(), src.span() as u8);
    debug_assert!((HALF..=VECTOR).contains(&span));
    debug_assert!(if direct { LANE..=VECTOR } else { HALF..=LANE }.contains(&src.span()));
    let in_pieces = |indices: &mut [u8]| {
        if span >= LANE {
            indices.copy_within(span - LANE..span, LANE)
        } else {
            indices.copy_within(span - HALF..span, HALF)
        }
    };
    let mut crosses = false;
    in_pieces(&mut dst.indices);
    for byte in 0..VECTOR {
        let index = dst.indices[byte];
        let [low, high] = [index, index.wrapping_sub(second_lane)];
        let (same, other) = if byte < LANE {
            (low, high)
        } else {
            (high, low)
        };
        (dst.indices[byte], dst.indices[VECTOR + byte]) = match (index, same) {
            (NO_BYTE, _) => (NO_BYTE, NO_BYTE),
            (_, 0..16) => (same, NO_BYTE),
            _ => (NO_BYTE, other % LANE as u8),
        };
        crosses |= !direct && dst.indices[VECTOR + byte] != NO_BYTE;
    }
    *store = match (span, has_gaps, crosses) {
        (VECTOR, false, false) => WindowStore::Whole,
        (LANE.., false, _) => WindowStore::Pieces,
        (LANE.., true, false) => WindowStore::Blended,
        _ => WindowStore::Any,
    };
    if direct {
        in_pieces(&mut src.indices);
        for byte in 0..VECTOR {
            (src.indices[byte], src.indices[VECTOR + byte]) = match src.indices[byte] {
                index @ (0..16 | NO_BYTE) => (index, NO_BYTE),
                index => (NO_BYTE, index + LANE as u8 - src_span),
            };
        }
    } else {
        src.indices.copy_within(..LANE, LANE);
        src.indices.copy_within(..VECTOR, VECTOR);
        for index in src.indices[..VECTOR]
            .iter_mut()
            .filter(|index| (8..16).contains(*index))
        {
            *index += LANE as u8 - src_span;
        }
    }
}

pub(in crate::backend::cpu) struct Shuffles<V> {
    src: [V; 2],
    dst: [V; 2],
    /// Where the second piece starts, in the source and in the destination.
    second: (usize, usize),
    has_gaps: bool,
    /// Whether the destination's pieces are half lanes.
    is_short: bool,
}

/// Half a lane from `src`, and half from so many bytes further on.
///
/// # Safety
/// Both halves are readable.
#[inline(always)]
unsafe fn halves(src: *const u8, second: usize) -> [i64; 2] {
    // SAFETY: half a lane is readable at each offset.
    unsafe {
        [
            src.cast::<i64>().read_unaligned(),
            src.add(second).cast::<i64>().read_unaligned(),
        ]
    }
}

impl<V: Lanes> Shuffles<V> {
    /// Stores the two pieces of the destination's window.
    ///
    /// # Safety
    /// `dst` has that window, whose gaps may be rewritten, and `store` suits it.
    #[inline(always)]
    unsafe fn store(&self, mut pieces: V, dst: *mut u8, store: WindowStore) {
        let is_any = store == WindowStore::Any;
        let blends = store == WindowStore::Blended || (is_any && self.has_gaps);
        // Only in a gap do both take no byte.
        let gaps = self.dst[0].and(self.dst[1]);
        // SAFETY: both pieces lie within the window.
        unsafe {
            let second = dst.add(self.second.1);
            if store == WindowStore::Whole {
                pieces.store(dst);
            } else if is_any && self.is_short {
                if blends {
                    pieces = gaps.choose(pieces, pieces.with_lane(0, halves(dst, self.second.1)));
                }
                let mut words = [0i64; VECTOR / HALF];
                pieces.store(words.as_mut_ptr().cast());
                dst.cast::<i64>().write_unaligned(words[0]);
                second.cast::<i64>().write_unaligned(words[1]);
            } else {
                if blends {
                    pieces = gaps.choose(pieces, V::load_lanes(dst, second));
                }
                pieces.store_lanes(dst, second);
            }
        }
    }
}

impl<V: Lanes> Permutes for V {
    type Shuffles = Shuffles<V>;

    #[inline(always)]
    unsafe fn shuffles(Windows { src, dst, .. }: &Windows, direct: bool) -> Shuffles<V> {
        let is_short = dst.span() < LANE;
        let pieces = (
            if direct { LANE } else { HALF },
            if is_short { HALF } else { LANE },
        );
        // SAFETY: `V`'s instructions are available, and the indices are two vectors.
        let [from, to] = [src, dst]
            .map(|window| unsafe { window.indices.as_ptr().cast::<[V; 2]>().read_unaligned() });
        Shuffles {
            src: from,
            dst: to,
            second: (src.span() - pieces.0, dst.span() - pieces.1),
            has_gaps: dst.has_gaps(),
            is_short,
        }
    }

    #[inline(always)]
    unsafe fn move_window(
        dst: *mut u8,
        src: *const u8,
        store: WindowStore,
        shuffles: &Shuffles<V>,
    ) {
        // SAFETY: the pieces lie within the windows.
        unsafe {
            let first = V::splat::<LANE>(src).shuffle(shuffles.src[0]);
            let second = V::splat::<LANE>(src.add(shuffles.second.0)).shuffle(shuffles.src[1]);
            shuffles.store(first.or(second), dst, store);
        }
    }

    #[inline(always)]
    unsafe fn load_lane(self, lane: usize, src: *const u8) -> V {
        // SAFETY: `src` has a lane.
        let both = unsafe { V::splat::<LANE>(src) };
        if lane == 0 {
            both
        } else {
            V::join(self, false, both, false)
        }
    }

    #[inline(always)]
    unsafe fn load_window(self, lane: usize, src: *const u8, shuffles: &Shuffles<V>) -> V {
        // SAFETY: both pieces lie within the window.
        self.with_lane(lane, unsafe { halves(src, shuffles.second.0) })
    }

    #[inline(always)]
    fn sort_lanes(self, whole: bool, shuffles: &Shuffles<V>) -> V {
        self.shuffle(shuffles.src[usize::from(whole)])
    }

    #[inline(always)]
    unsafe fn store_window(self, dst: *mut u8, store: WindowStore, shuffles: &Shuffles<V>) {
        let mut pieces = self.shuffle(shuffles.dst[0]);
        if matches!(store, WindowStore::Pieces | WindowStore::Any) {
            pieces = pieces.or(V::join(self, true, self, false).shuffle(shuffles.dst[1]));
        }
        // SAFETY: `dst` has its window, gaps and all, and `store` suits it.
        unsafe { shuffles.store(pieces, dst, store) }
    }

    #[inline(always)]
    unsafe fn load_reversed<const W: usize>(src: *const u8) -> V {
        let indices = &const { reversal::<W, LANE>() };
        // SAFETY: `V`'s instructions are available, `src` has two lanes, and the indices are one.
        unsafe { V::load_lanes(src.add(LANE), src).shuffle(V::splat::<LANE>(indices.as_ptr())) }
    }

    #[inline(always)]
    fn zip<const W: usize>(self, other: V) -> [V; 2] {
        self.zip_in_lanes::<W>(other)
    }
}
