//! Conversions among the floats that an `f32` holds exactly, and multiplication by a scale (C6).

use std::marker::PhantomData;
use std::mem::transmute_copy;

use super::groups::{Batch, Convert, GROUP, Groups};
use crate::backend::cpu::isa::{Entry, InstructionSet, VECTOR, Vector};
use crate::layout::float8::Float8;
use crate::{DType, bf16, f8e4m3, f8e5m2, f16};

/// The loop from `From` to `To`, which ignores the scale.
pub(super) fn plain<From: Float, To: Float>(isa: InstructionSet) -> Entry<Batch> {
    const { assert!(From::GAIN == 1.0) };
    isa.entry::<Groups<Through<From, To, false>>>()
}

/// The loop that multiplies by the scale, whose product with the gain of `From` must not overflow.
pub(super) fn scaled<From: Float, To: Float>(isa: InstructionSet) -> Entry<Batch> {
    isa.entry::<Groups<Through<From, To, true>>>()
}

/// One loop that converts and scales, for the pairs that a quantised cache has.
#[inline]
pub(super) fn with_float8(
    isa: InstructionSet,
    from: DType,
    to: DType,
    scale: f64,
) -> Option<Entry<Batch>> {
    if (scale as f32 * <f8e4m3 as Float>::GAIN).is_infinite() {
        return None;
    }
    macro_rules! both_ways {
        ($($wide:ident $type:ty),*) => {
            match (from, to) {
                $((DType::$wide, DType::F8E4M3) => Some(scaled::<$type, f8e4m3>(isa)),
                (DType::$wide, DType::F8E5M2) => Some(scaled::<$type, f8e5m2>(isa)),
                (DType::F8E4M3, DType::$wide) => Some(scaled::<f8e4m3, $type>(isa)),
                (DType::F8E5M2, DType::$wide) => Some(scaled::<f8e5m2, $type>(isa)),)*
                _ => None,
            }
        };
    }
    both_ways!(F32 f32, F16 f16, BF16 bf16)
}

/// The loop that scales elements of `F32` or `F64` on their way to `to`. For an integer it rounds them too.
pub(super) fn multiply(isa: InstructionSet, dtype: DType, to: DType) -> Entry<Batch> {
    macro_rules! loop_of {
        ($float:ty, |$product:ident| $result:expr) => {{
            struct Product;
            impl Convert for Product {
                type From = $float;
                type To = $float;
                #[inline(always)]
                unsafe fn convert<V: Vector, const N: usize>(
                    src: [$float; N],
                    scale: f64,
                ) -> [$float; N] {
                    each!(src, |x| {
                        let $product = x * scale as $float;
                        $result
                    })
                }
            }
            isa.entry::<Groups<Product>>()
        }};
    }
    match (dtype, to.is_integer()) {
        (DType::F64, true) => loop_of!(f64, |product| product.round_ties_even()),
        (DType::F64, false) => loop_of!(f64, |product| product),
        (_, true) => loop_of!(f32, |product| product.round_ties_even()),
        (_, false) => scaled::<f32, f32>(isa),
    }
}

/// At most a [`GROUP`] of elements, on their way to and from `f32`. The methods need `V`'s instructions.
pub(super) trait Float {
    type Bits: Copy;
    /// What the result of `widen` is still to be multiplied by. A scale does that for nothing.
    const GAIN: f32 = 1.0;

    unsafe fn widen<V: Vector, const N: usize>(src: [Self::Bits; N]) -> [f32; N];
    unsafe fn narrow<V: Vector, const N: usize>(src: [f32; N]) -> [Self::Bits; N];
}

struct Through<From, To, const SCALES: bool>(PhantomData<(From, To)>);

impl<From: Float, To: Float, const SCALES: bool> Convert for Through<From, To, SCALES> {
    type From = From::Bits;
    type To = To::Bits;

    #[inline(always)]
    unsafe fn convert<V: Vector, const N: usize>(
        src: [From::Bits; N],
        scale: f64,
    ) -> [To::Bits; N] {
        // SAFETY: the caller's promise.
        unsafe {
            let wide = From::widen::<V, N>(src);
            To::narrow::<V, N>(if SCALES {
                each!(wide, |x| x * (scale as f32 * From::GAIN))
            } else {
                wide
            })
        }
    }
}

/// Applies an operation that a compiler does not find by itself.
macro_rules! by_vectors {
    ($src:expr, $operation:ident -> $to:ty) => {{
        let (mut input, mut output) = ([Default::default(); GROUP], [0 as $to; GROUP]);
        input[..N].copy_from_slice(&$src);
        // SAFETY: a group is whole vectors, and holds `N` elements.
        unsafe {
            for at in (0..N).step_by(V::BYTES / size_of::<$to>()) {
                V::$operation(input.as_ptr().add(at).cast())
                    .store(output.as_mut_ptr().add(at).cast());
            }
            output.as_ptr().cast::<[$to; N]>().read()
        }
    }};
}

impl Float for f32 {
    type Bits = f32;

    #[inline(always)]
    unsafe fn widen<V: Vector, const N: usize>(src: [f32; N]) -> [f32; N] {
        src
    }

    #[inline(always)]
    unsafe fn narrow<V: Vector, const N: usize>(src: [f32; N]) -> [f32; N] {
        src
    }
}

impl Float for f16 {
    type Bits = u16;

    #[inline(always)]
    unsafe fn widen<V: Vector, const N: usize>(src: [u16; N]) -> [f32; N] {
        by_vectors!(src, widen_from_f16 -> f32)
    }

    #[inline(always)]
    unsafe fn narrow<V: Vector, const N: usize>(src: [f32; N]) -> [u16; N] {
        by_vectors!(src, narrow_to_f16 -> u16)
    }
}

impl Float for bf16 {
    type Bits = u16;

    #[inline(always)]
    unsafe fn widen<V: Vector, const N: usize>(src: [u16; N]) -> [f32; N] {
        each!(src, |x| f32::from_bits(u32::from(x) << 16))
    }

    #[inline(always)]
    unsafe fn narrow<V: Vector, const N: usize>(src: [f32; N]) -> [u16; N] {
        by_vectors!(src, narrow_to_bf16 -> u16)
    }
}

impl<F: Float8> Float for F {
    type Bits = u8;
    const GAIN: f32 = <F as Float8>::GAIN;

    #[inline(always)]
    unsafe fn widen<V: Vector, const N: usize>(src: [u8; N]) -> [f32; N] {
        // SAFETY: the caller's promise.
        unsafe { f16::widen::<V, N>(each!(src, |x| F::as_f16(x))) }
    }

    #[inline(always)]
    unsafe fn narrow<V: Vector, const N: usize>(src: [f32; N]) -> [u8; N] {
        if N != VECTOR {
            return each!(src, |x| F::nearest(x));
        }
        let sizes: [u32; N] = each!(src, |x| F::nearest_size(x));
        // SAFETY: the caller's promise; and the arrays have one length.
        unsafe {
            transmute_copy(&V::signed_bytes(
                transmute_copy(&sizes),
                transmute_copy(&src),
            ))
        }
    }
}
