//! 16-bit floats to and from `f32`, for machines without instructions for it. Nothing branches, so loops of these vectorise.

use std::hint::select_unpredictable;

/// From the exponent of an `f16` to that of an `f32`.
const REBASE: u32 = (127 - 15) << 23;

#[inline(always)]
pub(in crate::backend::cpu) fn f16_to_f32(bits: u16) -> f32 {
    let bits = u32::from(bits);
    let magnitude = match bits & 0x7fff {
        subnormal @ ..0x400 => (subnormal as i32 as f32 / (1 << 24) as f32).to_bits(),
        normal @ ..0x7c00 => (normal << 13) + REBASE,
        other => other << 13 | f32::INFINITY.to_bits(),
    };
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

/// To nearest, with ties to even.
#[inline(always)]
pub(in crate::backend::cpu) fn f32_to_f16(value: f32) -> u16 {
    const LEAST_NORMAL: u32 = (127 - 14) << 23;
    const INFINITY: u32 = 0x7c00;
    const NAN: u32 = 0x7e00;

    let magnitude = value.abs().to_bits();
    // The last place of a half is that of a subnormal `f16`, so the addition does the rounding.
    let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let rebased = magnitude.wrapping_sub(REBASE);
    let normal = rebased.wrapping_add(0xfff + (rebased >> 13 & 1)) >> 13;
    let number = select_unpredictable(magnitude < LEAST_NORMAL, subnormal, normal.min(INFINITY));
    (select_unpredictable(value.is_nan(), NAN, number) | value.to_bits() >> 16 & 0x8000) as u16
}

#[inline(always)]
pub(in crate::backend::cpu) fn bf16_to_f32(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// To nearest, with ties to even. A NaN gets every bit set.
#[inline(always)]
pub(in crate::backend::cpu) fn f32_to_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    let nearest_even = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    ((nearest_even | u32::from(value.is_nan()).wrapping_neg()) >> 16) as u16
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::*;

    #[test]
    fn every_f16_widens_exactly() {
        for bits in 0..=u16::MAX {
            let (ours, theirs) = (f16_to_f32(bits), f16::from_bits(bits).to_f32());
            assert!(
                ours.to_bits() == theirs.to_bits() || (ours.is_nan() && theirs.is_nan()),
                "{bits:#x}"
            );
        }
    }

    #[test]
    fn halves_round_as_the_library_does_at_and_beside_every_tie() {
        for leading in 0..1u32 << 20 {
            for value in [0, 1, 0xfff].map(|rest| f32::from_bits(leading << 12 | rest)) {
                let (half, brain) = (f32_to_f16(value), f32_to_bf16(value));
                if value.is_nan() {
                    assert!(f16::from_bits(half).is_nan() && bf16::from_bits(brain).is_nan());
                } else {
                    assert_eq!(half, f16::from_f32(value).to_bits(), "{value:e}");
                    assert_eq!(brain, bf16::from_f32(value).to_bits(), "{value:e}");
                }
            }
        }
    }
}
