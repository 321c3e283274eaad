//! AVX-512's vector in plain Rust, so that the tests can run what is planned for it on any x86-64 machine with AVX2.

use std::array::from_fn;

use super::portable::Bytes;
use super::{LANE, NO_BYTE, Permutes, VECTOR, Vector, WIDEST, WindowStore, Windows, reversal};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Wide([u8; WIDEST]);

impl Wide {
    fn of(halves: [Bytes; 2]) -> Self {
        // SAFETY: both are that many plain bytes.
        unsafe { Self::load(halves.as_ptr().cast()) }
    }

    /// # Safety
    /// Each byte in the mask is readable.
    unsafe fn load_masked(src: *const u8, mask: u64) -> Self {
        let mut bytes = [0; WIDEST];
        for at in (0..WIDEST).filter(|at| mask >> at & 1 != 0) {
            // SAFETY: each byte in the mask is readable.
            bytes[at] = unsafe { *src.add(at) };
        }
        Self(bytes)
    }

    fn permuted(self, indices: &[u8; WIDEST]) -> Self {
        Self(indices.map(|index| self.0[usize::from(index) % WIDEST]))
    }

    /// # Safety
    /// Each byte in the mask is writable.
    unsafe fn store_masked(self, dst: *mut u8, mask: u64) {
        for at in (0..WIDEST).filter(|at| mask >> at & 1 != 0) {
            // SAFETY: each byte in the mask is writable.
            unsafe { *dst.add(at) = self.0[at] };
        }
    }

    fn with_lane(self, lane: usize, from: Self) -> Self {
        let mut bytes = if lane == 0 { [0; WIDEST] } else { self.0 };
        bytes[lane * LANE..][..LANE].copy_from_slice(&from.0[..LANE]);
        Self(bytes)
    }
}

#[allow(
    unsafe_op_in_unsafe_fn,
    reason = "each has the conditions of what it calls"
)]
impl Vector for Wide {
    const BYTES: usize = WIDEST;
    const HAS_MASKS: bool = true;

    unsafe fn store_where<const W: usize>(self, dst: *mut u8, bits: u64) {
        let bytes = (0..WIDEST).fold(0, |bytes, at| bytes | (bits >> (at / W) & 1) << at);
        self.store_masked(dst, bytes)
    }

    unsafe fn splat<const W: usize>(src: *const u8) -> Self {
        Self::of([Bytes::splat::<W>(src); 2])
    }

    unsafe fn narrow_to_f16(src: *const u8) -> Self {
        Self::of([0, 2 * VECTOR].map(|at| Bytes::narrow_to_f16(src.add(at))))
    }

    unsafe fn widen_from_f16(src: *const u8) -> Self {
        Self::of([0, VECTOR / 2].map(|at| Bytes::widen_from_f16(src.add(at))))
    }
}

#[allow(
    unsafe_op_in_unsafe_fn,
    reason = "each has the conditions of what it calls"
)]
impl Permutes for Wide {
    type Shuffles = Windows;

    unsafe fn shuffles(windows: &Windows, _: bool) -> Windows {
        windows.clone()
    }

    unsafe fn move_window(dst: *mut u8, src: *const u8, _: WindowStore, windows: &Windows) {
        let loaded = Self::load_masked(src, windows.src.elements);
        loaded
            .permuted(&windows.src.indices)
            .store_masked(dst, windows.dst.elements);
    }

    unsafe fn load_lane(self, lane: usize, src: *const u8) -> Self {
        self.with_lane(lane, Self::load_masked(src, 0xffff))
    }

    unsafe fn load_window(self, lane: usize, src: *const u8, windows: &Windows) -> Self {
        self.with_lane(lane, Self::load_masked(src, windows.src.elements & 0xffff))
    }

    fn sort_lanes(self, _: bool, windows: &Windows) -> Self {
        Self(from_fn(|at| match windows.src.indices[at % LANE] {
            NO_BYTE.. => 0,
            index => self.0[at / LANE * LANE + usize::from(index) % LANE],
        }))
    }

    unsafe fn store_window(self, dst: *mut u8, _: WindowStore, windows: &Windows) {
        self.permuted(&windows.dst.indices)
            .store_masked(dst, windows.dst.elements);
    }

    unsafe fn load_reversed<const W: usize>(src: *const u8) -> Self {
        Self::load(src).permuted(&reversal::<W, WIDEST>())
    }

    fn zip<const W: usize>(self, other: Self) -> [Self; 2] {
        [0, LANE / 2].map(|half| {
            Self(from_fn(|at| {
                let (lane, element) = (at / LANE * LANE, at % LANE / W);
                [self, other][element % 2].0[lane + half + element / 2 * W + at % W]
            }))
        })
    }
}
