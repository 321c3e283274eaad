//! Conversions by way of `f32`, and those that scale and offset (C6).

use std::marker::PhantomData;

use super::groups::{CastRows, Convert, InGroups};
use crate::backend::cpu::isa::{Entry, InstructionSet, Vector};
use crate::backend::cpu::kernels::float::{Float, WholeF32};
use crate::{DType, bf16, f8e4m3, f8e5m2, f16};

/// The loop from `From` to `To`, which ignores the scale and the offset.
pub(super) fn plain<From: Float, To: Float>(isa: InstructionSet) -> Entry<CastRows> {
    isa.entry::<InGroups<Unscaled<From, To>>>()
}

/// The loop that converts, scales, offsets and converts again, if the pair has one. Those that quantise, or undo that, do.
#[inline]
pub(super) fn affine(isa: InstructionSet, from: DType, to: DType) -> Option<Entry<CastRows>> {
    macro_rules! both_ways {
        ($($a:ident $a_type:ty, $b:ident $b_type:ty;)*) => {
            match (from, to) {
                $((DType::$a, DType::$b) => isa.entry::<InGroups<Affine<$a_type, $b_type>>>(),
                (DType::$b, DType::$a) => isa.entry::<InGroups<Affine<$b_type, $a_type>>>(),)*
                (DType::F32, DType::F32) => isa.entry::<InGroups<Affine<f32, f32>>>(),
                (DType::U8, DType::F16) => isa.entry::<InGroups<Affine<u8, f16>>>(),
                (DType::U8, DType::BF16) => isa.entry::<InGroups<Affine<u8, bf16>>>(),
                _ => return None,
            }
        };
    }
    Some(both_ways!(
        F32 f32, F16 f16; F32 f32, BF16 bf16; F32 f32, U8 u8;
        F32 f32, I8 i8; F32 f32, F8E4M3 f8e4m3; F32 f32, F8E5M2 f8e5m2;
        F16 f16, I8 i8; F16 f16, F8E4M3 f8e4m3; F16 f16, F8E5M2 f8e5m2;
        BF16 bf16, I8 i8; BF16 bf16, F8E4M3 f8e4m3; BF16 bf16, F8E5M2 f8e5m2;
    ))
}

/// The loop that scales and offsets within `F32` or `F64`, and then `rounds` to whole numbers if asked.
pub(super) fn affine_within(isa: InstructionSet, dtype: DType, rounds: bool) -> Entry<CastRows> {
    match (dtype, rounds) {
        (DType::F64, false) => isa.narrow_entry::<InGroups<Doubles<false>>>(),
        (DType::F64, true) => isa.narrow_entry::<InGroups<Doubles<true>>>(),
        (_, false) => isa.entry::<InGroups<Affine<f32, f32>>>(),
        (_, true) => isa.narrow_entry::<InGroups<Affine<f32, WholeF32>>>(),
    }
}

struct Unscaled<From, To>(PhantomData<(From, To)>);

impl<From: Float, To: Float> Convert for Unscaled<From, To> {
    type From = From::Bits;
    type To = To::Bits;
    type Factor = ();

    #[inline(always)]
    unsafe fn convert<V: Vector, const N: usize>(
        src: [From::Bits; N],
        _: [[(); N]; 2],
    ) -> [To::Bits; N] {
        // SAFETY: `V`'s instructions are available.
        unsafe { To::narrow::<V, N>(From::widen::<V, N>(src)) }
    }
}

struct Affine<From, To>(PhantomData<(From, To)>);

impl<From: Float, To: Float> Convert for Affine<From, To> {
    type From = From::Bits;
    type To = To::Bits;
    type Factor = f32;

    #[inline(always)]
    unsafe fn convert<V: Vector, const N: usize>(
        src: [From::Bits; N],
        [scale, offset]: [[f32; N]; 2],
    ) -> [To::Bits; N] {
        // SAFETY: `V`'s instructions are available.
        unsafe {
            let wide = From::widen::<V, N>(src);
            To::narrow::<V, N>(each!(wide, scale, offset; |x, a, b| x * a + b))
        }
    }
}

struct Doubles<const ROUNDS: bool>;

impl<const ROUNDS: bool> Convert for Doubles<ROUNDS> {
    type From = f64;
    type To = f64;
    type Factor = f64;

    #[inline(always)]
    unsafe fn convert<V: Vector, const N: usize>(
        src: [f64; N],
        [scale, offset]: [[f64; N]; 2],
    ) -> [f64; N] {
        each!(src, scale, offset; |x, a, b| match ROUNDS {
            true => (x * a + b).round_ties_even(),
            false => x * a + b,
        })
    }
}
