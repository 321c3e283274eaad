//! NEON, with a pair of registers for a vector.

use std::arch::aarch64::*;
use std::arch::asm;

use super::{Lanes, Vector};

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Pair(uint8x16_t, uint8x16_t);

impl Vector for Pair {
    #[inline(always)]
    unsafe fn splat<const W: usize>(src: *const u8) -> Self {
        // SAFETY: NEON is available, and `src` has `W` bytes.
        unsafe {
            let lane = match W {
                1 => vdupq_n_u8(src.read()),
                2 => vreinterpretq_u8_u16(vdupq_n_u16(src.cast::<u16>().read_unaligned())),
                4 => vreinterpretq_u8_u32(vdupq_n_u32(src.cast::<u32>().read_unaligned())),
                8 => vreinterpretq_u8_u64(vdupq_n_u64(src.cast::<u64>().read_unaligned())),
                _ => vld1q_u8(src),
            };
            Self(lane, lane)
        }
    }

    #[inline(always)]
    unsafe fn narrow_to_f16(src: *const u8) -> Self {
        // SAFETY: `src` has two vectors, and the instructions touch only registers.
        unsafe {
            let [low, high] = src.cast::<[Self; 2]>().read_unaligned().map(|floats| {
                let halves;
                // The `f16` intrinsics are newer than our oldest compiler.
                asm!("fcvtn {0:v}.4h, {1:v}.4s", "fcvtn2 {0:v}.8h, {2:v}.4s", out(vreg) halves, in(vreg) floats.0, in(vreg) floats.1, options(pure, nomem, nostack));
                halves
            });
            Self(low, high)
        }
    }

    #[inline(always)]
    unsafe fn widen_from_f16(src: *const u8) -> Self {
        // SAFETY: `src` has half a vector, and the instructions touch only registers.
        unsafe {
            let (low, high);
            asm!("fcvtl {0:v}.4s, {2:v}.4h", "fcvtl2 {1:v}.4s, {2:v}.8h", out(vreg) low, out(vreg) high, in(vreg) vld1q_u8(src), options(pure, nomem, nostack));
            Self(low, high)
        }
    }
}

impl Lanes for Pair {
    #[inline(always)]
    unsafe fn load_lanes(low: *const u8, high: *const u8) -> Self {
        // SAFETY: each pointer has a lane.
        unsafe { Self(vld1q_u8(low), vld1q_u8(high)) }
    }

    #[inline(always)]
    unsafe fn store_lanes(self, low: *mut u8, high: *mut u8) {
        // SAFETY: each pointer has a writable lane.
        unsafe {
            vst1q_u8(low, self.0);
            vst1q_u8(high, self.1);
        }
    }

    #[inline(always)]
    fn with_lane(self, lane: usize, halves: [i64; 2]) -> Self {
        // SAFETY: the halves are a lane.
        let bytes = unsafe { vld1q_u8(halves.as_ptr().cast()) };
        if lane == 0 {
            Self(bytes, bytes)
        } else {
            Self(self.0, bytes)
        }
    }

    #[inline(always)]
    fn join(low: Self, upper_of_low: bool, high: Self, upper_of_high: bool) -> Self {
        let lane = |pair: Self, upper| if upper { pair.1 } else { pair.0 };
        Self(lane(low, upper_of_low), lane(high, upper_of_high))
    }

    #[inline(always)]
    fn shuffle(self, indices: Self) -> Self {
        // SAFETY: a vector proves its instructions.
        unsafe { Self(vqtbl1q_u8(self.0, indices.0), vqtbl1q_u8(self.1, indices.1)) }
    }

    #[inline(always)]
    fn zip_in_lanes<const W: usize>(self, other: Self) -> [Self; 2] {
        // SAFETY: a vector proves its instructions.
        let (low, high) = unsafe {
            (
                zip_lane::<W>(self.0, other.0),
                zip_lane::<W>(self.1, other.1),
            )
        };
        [Self(low[0], high[0]), Self(low[1], high[1])]
    }

    #[inline(always)]
    fn choose(self, zero: Self, other: Self) -> Self {
        // SAFETY: a vector proves its instructions.
        unsafe {
            Self(
                vbslq_u8(vceqzq_u8(self.0), zero.0, other.0),
                vbslq_u8(vceqzq_u8(self.1), zero.1, other.1),
            )
        }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: a vector proves its instructions.
        unsafe { Self(vandq_u8(self.0, other.0), vandq_u8(self.1, other.1)) }
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        // SAFETY: a vector proves its instructions.
        unsafe { Self(vorrq_u8(self.0, other.0), vorrq_u8(self.1, other.1)) }
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn zip_lane<const W: usize>(a: uint8x16_t, b: uint8x16_t) -> [uint8x16_t; 2] {
    match W {
        1 => [vzip1q_u8(a, b), vzip2q_u8(a, b)],
        2 => {
            let (a, b) = (vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b));
            [
                vreinterpretq_u8_u16(vzip1q_u16(a, b)),
                vreinterpretq_u8_u16(vzip2q_u16(a, b)),
            ]
        }
        4 => {
            let (a, b) = (vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b));
            [
                vreinterpretq_u8_u32(vzip1q_u32(a, b)),
                vreinterpretq_u8_u32(vzip2q_u32(a, b)),
            ]
        }
        _ => {
            let (a, b) = (vreinterpretq_u64_u8(a), vreinterpretq_u64_u8(b));
            [
                vreinterpretq_u8_u64(vzip1q_u64(a, b)),
                vreinterpretq_u8_u64(vzip2q_u64(a, b)),
            ]
        }
    }
}
