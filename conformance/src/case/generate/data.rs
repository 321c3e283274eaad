//! The contents of buffers and scalar lists.

use crate::base::dice::Dice;
use crate::base::element::buffer_of;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use setitem_reference::{Bits, DType, Scalar, cast};

/// What the elements of a buffer are like.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    /// Any bits; for bool, 0 or 1.
    Random,
    /// Any bits, for bool too.
    Raw,
    /// Integers that every dtype holds and sums exactly.
    SmallIntegers,
    /// Numbers in `0..128` with a fraction.
    Fractions,
    /// Numbers in `-2..2` that use every digit, as scales do.
    Moderate,
    /// Ties, limits, NaNs and the like.
    Edges,
    /// The ties of this type of 8 or 16 bits, and the numbers next to them.
    Ties(DType),
}

const EDGE_FLOATS: &[f64] = &[
    0.5,
    -0.5,
    -1.0,
    1.5,
    2.5,
    127.9,
    128.0,
    -128.9,
    -129.0,
    255.9,
    256.0,
    65504.0,
    65519.9,
    65520.0,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
    f64::MAX,
    f64::MIN_POSITIVE,
    5e-324,
    f32::MAX as f64,
];

pub(super) fn buffer(dice: &mut Dice, dtype: DType, len: usize, content: Content) -> Vec<u8> {
    // Bulk data comes from a seed, so that a fuzzer spends its bytes on structure.
    let rng = &mut SplitMix64::seed_from_u64(dice.seed());
    if matches!(content, Content::Random | Content::Raw) {
        let mut bytes = vec![0; len * dtype.size()];
        rng.fill_bytes(&mut bytes);
        if dtype == DType::Bool && content == Content::Random {
            bytes.iter_mut().for_each(|byte| *byte &= 1);
        }
        return bytes;
    }
    let part = dtype.part().unwrap_or(dtype);
    let count = len * dtype.size() / part.size();
    buffer_of(part, (0..count).map(|_| element(rng, part, content)))
}

pub(super) fn scalars(dice: &mut Dice, len: usize) -> Vec<Scalar> {
    use DType::{Bool, Complex128, F64, I64, U64};
    let dtype = dice.pick(&[I64, F64, I64, F64, U64, Bool, Complex128]);
    let content = dice.pick(&[
        Content::SmallIntegers,
        Content::Edges,
        Content::Fractions,
        Content::Edges,
    ]);
    let buffer = buffer(dice, dtype, len, content);
    let mut scalars: Vec<_> = (0..len)
        .map(|k| Scalar::from_bits(dtype.load(&buffer, k), dtype))
        .collect();
    if len > 1 && dice.one_in(8) {
        scalars[0] = dice.pick(&[Scalar::Bool(true), Scalar::Int(-3), Scalar::Float(2.5)]);
    }
    scalars
}

/// A scalar to fill with. For an integer dtype it is often just inside the range, or just outside.
pub(super) fn near_limit(dice: &mut Dice, dtype: DType) -> Scalar {
    if !dtype.is_integer() || dice.one_in(2) {
        return scalars(dice, 1)[0];
    }
    let span = 1i128 << (8 * dtype.size());
    let least = -span / 2 * i128::from(dtype.is_signed_integer());
    let whole = dice.pick(&[least, least + span - 1, least - 1, least + span]);
    match dice.one_in(2) {
        true => Scalar::Float(whole as f64 + dice.pick(&[0.0, 0.5, -0.5])),
        false => Scalar::Int(whole.clamp(i64::MIN.into(), u64::MAX.into())),
    }
}

fn element(rng: &mut SplitMix64, dtype: DType, content: Content) -> Bits {
    let mut below = |n: u64| rng.next_u64() % n;
    let scalar = match content {
        Content::SmallIntegers => Scalar::Int(below(9).into()),
        Content::Fractions => Scalar::Float(below(127 << 20) as f64 / f64::from(1 << 20)),
        Content::Moderate => Scalar::Float(below(1 << 53) as f64 / (1u64 << 51) as f64 - 2.0),
        Content::Ties(narrow) => {
            let greatest = match narrow {
                DType::F16 => 0x7bff,
                DType::BF16 => 0x7f7f,
                DType::F8E4M3 => 0x7e,
                _ => 0x7b,
            };
            let below_greatest = below(greatest) + (below(2) << (8 * narrow.size() - 1));
            let real = |bits: u64| cast(bits.into(), narrow, DType::F64) as u64;
            let [low, high] = [0, 1].map(|up| f64::from_bits(real(below_greatest + up)));
            let tie = Scalar::Float((low + high) / 2.0).to_bits(dtype);
            return match dtype.is_float() {
                true => (tie + Bits::from(below(3))).saturating_sub(1),
                false => tie,
            };
        }
        _ if dtype.is_float() && below(8) == 0 => {
            // A NaN with a payload, signalling half of the time.
            let infinity = Scalar::Float(f64::INFINITY).to_bits(dtype);
            let payload = 1 + below((1 << infinity.trailing_zeros()) - 1);
            return infinity
                + Bits::from(payload)
                + (Bits::from(below(2)) << (8 * dtype.size() - 1));
        }
        _ if dtype.is_float() && below(16) == 0 => Scalar::Float(-0.0),
        _ if dtype.is_float() && below(3) == 0 => {
            Scalar::Float(EDGE_FLOATS[below(EDGE_FLOATS.len() as u64) as usize])
        }
        _ => {
            // A power of two, or a tie of some float format, or the number next to either.
            let top = match dtype {
                DType::F16 => 10,
                DType::BF16 => 7,
                DType::F32 => 23,
                DType::F64 => 52,
                _ => 8 * dtype.size() as u64 - 1 - below(2) * below(8 * dtype.size() as u64),
            };
            let precision = [8, 11, 24, 53, 64][below(5) as usize];
            let tie = top
                .checked_sub(precision)
                .map_or(0, |bit| (1 + 2 * below(2) as i128) << bit);
            let n = ((1 << top) + tie + below(3) as i128 - 1) * [1, 1, -1][below(3) as usize];
            let scale = [
                0, 0, 7, 8, 15, 16, 31, 32, 63, 64, -15, -24, -25, -127, -149, -150,
            ];
            match dtype.is_float() {
                true => Scalar::Float(
                    n as f64 * 2f64.powi(scale[(below(16) * below(2)) as usize] - top as i32),
                ),
                false => Scalar::Int(n),
            }
        }
    };
    scalar.to_bits(dtype)
}
