//! The types whose arithmetic is that of `f32`, on their way to it and back. Casts, reductions and sums all use these.

use std::mem::transmute_copy;

use crate::backend::cpu::isa::{VECTOR, Vector, half};
use crate::layout::float8::Float8;
use crate::{bf16, f16};

/// The most elements that are converted at once.
pub(in crate::backend::cpu) const GROUP: usize = 32;

/// A type that an `f32` holds exactly. `N` is 1, or whole vectors of 16-bit floats up to a [`GROUP`].
pub(in crate::backend::cpu) trait Float {
    type Bits: Copy + Default;

    /// # Safety
    /// `V`'s instructions are available.
    unsafe fn widen<V: Vector, const N: usize>(src: [Self::Bits; N]) -> [f32; N];

    /// To the nearest, or the even one of two.
    ///
    /// # Safety
    /// `V`'s instructions are available.
    unsafe fn narrow<V: Vector, const N: usize>(src: [f32; N]) -> [Self::Bits; N];
}

/// Applies an operation that a compiler does not find by itself, or its form for one element.
macro_rules! by_vectors {
    ($src:expr, $operation:ident, $single:expr, $to:ty) => {{
        let (input, mut output) = ($src, [0 as $to; N]);
        const { assert!(N == 1 || size_of::<[$to; N]>().is_multiple_of(V::BYTES)) };
        // SAFETY: the instructions are available, and the results are whole vectors.
        unsafe {
            if N == 1 {
                output[0] = $single(input[0]);
            } else {
                for at in (0..N).step_by(V::BYTES / size_of::<$to>()) {
                    V::$operation(input.as_ptr().add(at).cast())
                        .store(output.as_mut_ptr().add(at).cast());
                }
            }
        }
        output
    }};
}

/// `impl Float`, from the bodies of its two methods.
macro_rules! float {
    ([$($generics:tt)*] $type:ty: $bits:ty, |$src:ident| $widen:expr, $narrow:expr) => {
        impl<$($generics)*> Float for $type {
            type Bits = $bits;

            #[inline(always)]
            unsafe fn widen<V: Vector, const N: usize>($src: [$bits; N]) -> [f32; N] {
                $widen
            }

            #[inline(always)]
            unsafe fn narrow<V: Vector, const N: usize>($src: [f32; N]) -> [$bits; N] {
                $narrow
            }
        }
    };
}

float!([] f32: f32, |src| src, src);

float!([] f16: u16, |src|
    by_vectors!(src, widen_from_f16, V::f16_to_f32, f32),
    by_vectors!(src, narrow_to_f16, V::f32_to_f16, u16)
);

float!([] bf16: u16, |src|
    each!(src; |x| half::bf16_to_f32(x)),
    by_vectors!(src, narrow_to_bf16, half::f32_to_bf16, u16)
);

float!([F: Float8] F: u8, |src|
    // SAFETY: the instructions are available.
    each!(unsafe { f16::widen::<V, N>(each!(src; |x| F::as_f16(x))) }; |x| x * F::GAIN),
    if N == VECTOR {
        let sizes: [u32; N] = each!(src; |x| F::nearest_size(x));
        // SAFETY: the instructions are available, and the arrays have one length.
        unsafe { transmute_copy(&V::signed_bytes(transmute_copy(&sizes), transmute_copy(&src))) }
    } else {
        each!(src; |x| F::nearest(x))
    }
);

float!([] i8: i8, |src| each!(src; |x| x.into()), each!(src; |x| rounded_within(x, -128.0, 127.0) as i8));

float!([] u8: u8, |src| each!(src; |x| x.into()), each!(src; |x| rounded_within(x, 0.0, 255.0) as u8));

/// A whole `f32`: what a scaled cast to a wider integer goes on from (C6).
pub(in crate::backend::cpu) struct WholeF32;

float!([] WholeF32: f32, |src| src, each!(src; |x| x.round_ties_even()));

/// The nearest integer from `least` to `most`, in the low bits. NaN gives 0.
#[inline(always)]
fn rounded_within(value: f32, least: f32, most: f32) -> u32 {
    /// Its last place is 1, so an addition rounds.
    const SHIFTER: f32 = (3 << 22) as f32;

    let value = if value.is_nan() { 0.0 } else { value };
    let value = if value > least { value } else { least };
    (if value < most { value } else { most } + SHIFTER).to_bits()
}
