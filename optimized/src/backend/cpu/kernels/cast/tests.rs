//! Float8 and scaled conversions against the reference, under each instruction set.

use setitem_reference::{self as reference, cast};

use super::{Axis, Cast, CastRows, UNIT};
use crate::DType::{self, *};
use crate::Scalar;
use crate::backend::cpu::isa::InstructionSet;
use crate::layout::scalar::Bits;

const FLOAT8: [DType; 2] = [F8E4M3, F8E5M2];
const REAL: [DType; 15] = [
    Bool, I8, I16, I32, I64, U8, U16, U32, U64, F8E4M3, F8E5M2, F16, BF16, F32, F64,
];

fn theirs(dtype: DType) -> reference::DType {
    let mut known = (reference::DType::NUMERIC.iter()).chain(reference::DType::FLOAT8);
    *known.find(|it| it.name() == dtype.name()).unwrap()
}

fn expected(bits: u128, [from, to]: [reference::DType; 2], scale: Option<f64>) -> u128 {
    use reference::DType::{F32, F64};
    let product = match scale {
        None => return cast(bits, from, to),
        Some(scale) if from == F64 || to == F64 => {
            f64::from_bits(cast(bits, from, F64) as u64) * scale
        }
        Some(scale) => (f32::from_bits(cast(bits, from, F32) as u32) * scale as f32).into(),
    };
    match to.is_integer() {
        true => reference::Scalar::Float(product.round_ties_even()).to_bits(to),
        false => reference::Scalar::Float(product).to_bits(to),
    }
}

/// Holds the loops to the reference, and the conversion of single scalars too. A NaN matches any NaN.
fn check(elements: &[u128], from: DType, to: DType, scale: Option<f64>) {
    let dtypes = [from, to].map(theirs);
    let bytes = |dtype: DType, bits: u128| bits.to_le_bytes().into_iter().take(dtype.size());
    let src = Vec::from_iter(elements.iter().flat_map(|&bits| bytes(from, bits)));
    let right = Vec::from_iter(elements.iter().map(|&bits| expected(bits, dtypes, scale)));
    let right_bytes = Vec::from_iter(right.iter().flat_map(|&bits| bytes(to, bits)));
    let is_nan = |bits| {
        let wide = cast(bits, dtypes[1], reference::DType::F64);
        f64::from_bits(wide as u64).is_nan()
    };
    let compare = |at: usize, found: &[u8], way: &dyn std::fmt::Debug| {
        if *found != right_bytes[at * to.size()..][..to.size()] {
            let found = (found.iter()).rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
            assert!(
                is_nan(found) && is_nan(right[at]),
                "{way:?}: {from} {:#x} times {scale:?} is {to} {:#x}, not {found:#x}",
                elements[at],
                right[at]
            );
        }
    };
    for &isa in InstructionSet::available() {
        let mut dst = vec![0xa5; right_bytes.len()];
        let cast = Cast::new(isa, from, to, scale.is_some());
        let (working, mut factors) = (DType::for_scaling(from, to), cast.identity());
        let number = Scalar::Float(scale.unwrap_or(1.0)).encode(working).unwrap();
        factors[0].first = number.0.as_ptr();
        let rows = CastRows {
            rows: UNIT,
            columns: Axis {
                len: elements.len(),
                dst: to.size() as isize,
                src: from.size() as isize,
            },
            factors,
            ahead: Default::default(),
        };
        // SAFETY: each buffer has that many elements.
        unsafe { cast.run(dst.as_mut_ptr(), src.as_ptr(), &rows) };
        for (at, found) in dst.chunks(to.size()).enumerate() {
            compare(at, found, &isa);
        }
    }
    for (at, bits) in elements.iter().enumerate().filter(|_| scale.is_none()) {
        let scalar = Scalar::decode(Bits(bits.to_le_bytes()), from).unwrap();
        compare(at, &scalar.encode(to).unwrap().0[..to.size()], &scalar);
    }
}

fn every_value(dtype: DType) -> Vec<u128> {
    (0..1 << (8 * dtype.size())).collect()
}

#[test]
fn c5_every_float8_into_every_dtype() {
    for from in FLOAT8 {
        for to in REAL.into_iter().chain([Complex64, Complex128]) {
            if from != to {
                check(&every_value(from), from, to, None);
            }
        }
    }
}

#[test]
fn c5_every_source_of_8_or_16_bits_into_float8() {
    for from in [Bool, I8, U8, I16, U16, F16, BF16] {
        for to in FLOAT8 {
            check(&every_value(from), from, to, None);
        }
    }
}

#[test]
fn c5_wide_floats_round_once_on_either_side_of_every_tie() {
    let singles = (1..1 << 13).map(|top| top << 19);
    let doubles = (0x3e80..0x4140).flat_map(|top| [top << 48, (top | 0x8000) << 48]);
    let around = |bits| [bits - 1, bits, bits + 1];
    let singles = Vec::from_iter(singles.flat_map(around));
    let doubles = Vec::from_iter(doubles.flat_map(around));
    for to in FLOAT8 {
        check(&singles, F32, to, None);
        check(&doubles, F64, to, None);
        check(&doubles, Complex128, to, None);
    }
}

#[test]
fn c6_every_16_bit_float_into_float8_and_every_float8_back() {
    for narrow in FLOAT8 {
        for wide in [F16, BF16] {
            check(&every_value(wide), wide, narrow, Some(0.37));
        }
        for wide in [F16, BF16, F32, F64] {
            for scale in [0.37, -3.0, 0.0, 1e-42, f32::MAX.into(), 1e39, f64::NAN] {
                check(&every_value(narrow), narrow, wide, Some(scale));
            }
        }
    }
}

#[test]
fn c6_every_pair_of_dtypes_at_short_and_long_lengths() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (from, to) in REAL.into_iter().flat_map(|from| REAL.map(|to| (from, to))) {
        for len in [1, 11, 300] {
            let element = |_| match rng.bool() {
                true => rng.u128(..1 << (8 * from.size())),
                false => reference::Scalar::Float(rng.f64() * 400.0 - 200.0).to_bits(theirs(from)),
            };
            let elements = Vec::from_iter((0..len).map(element));
            check(&elements, from, to, Some(rng.f64() * 4.0 - 2.0));
        }
    }
}
