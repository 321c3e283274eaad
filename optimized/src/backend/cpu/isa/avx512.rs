//! AVX-512 with byte permutes (VBMI).

use std::arch::x86_64::*;
use std::mem::transmute;

use super::avx2::Ymm;
use super::{
    LANE, PermuteKernel, Permutes, VECTOR, Vector, VectorKernel, WIDEST, WindowStore, Windows,
    reversal,
};

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Zmm(__m512i);

pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vbmi")
}

/// # Safety
/// As [`VectorKernel::run`].
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,popcnt")]
pub(super) unsafe fn enter<K: VectorKernel>(dst: *mut u8, src: *const u8, args: &K::Args) {
    // SAFETY: AVX-512 is available, and the pointers are valid for all that `args` describes.
    unsafe { K::run::<Zmm>(dst, src, args) }
}

/// # Safety
/// As [`PermuteKernel::run`].
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,popcnt")]
pub(super) unsafe fn enter_permutes<K: PermuteKernel>(
    dst: *mut u8,
    src: *const u8,
    args: &K::Args,
) {
    // SAFETY: AVX-512 is available, and the pointers are valid for all that `args` describes.
    unsafe { K::run::<Zmm>(dst, src, args) }
}

impl Vector for Zmm {
    const BYTES: usize = WIDEST;
    const HAS_MASKS: bool = true;

    #[inline(always)]
    unsafe fn store_where<const W: usize>(self, dst: *mut u8, bits: u64) {
        // SAFETY: the chosen elements are writable, and the mask leaves out all else.
        unsafe {
            match W {
                1 => _mm512_mask_storeu_epi8(dst.cast(), bits, self.0),
                2 => _mm512_mask_storeu_epi16(dst.cast(), bits as u32, self.0),
                4 => _mm512_mask_storeu_epi32(dst.cast(), bits as u16, self.0),
                _ => _mm512_mask_storeu_epi64(dst.cast(), bits as u8, self.0),
            }
        }
    }

    #[inline(always)]
    unsafe fn signed_bytes(sizes: [u32; VECTOR], signs: [f32; VECTOR]) -> [u8; VECTOR] {
        /// Byte `BYTE` of each element of two vectors.
        const fn every_fourth<const BYTE: u8>() -> [u8; WIDEST] {
            let (mut indices, mut at) = ([0; WIDEST], 0);
            while at < VECTOR {
                indices[at] = 4 * at as u8 + BYTE;
                at += 1;
            }
            indices
        }

        // SAFETY: the instructions are available, and any bits are vectors or bytes.
        unsafe {
            let [lowest, highest] = transmute::<[[u8; WIDEST]; 2], [__m512i; 2]>(
                const { [every_fourth::<0>(), every_fourth::<3>()] },
            );
            let [a, b] = transmute::<[u32; VECTOR], [__m512i; 2]>(sizes);
            let [c, d] = transmute::<[f32; VECTOR], [__m512i; 2]>(signs);
            let sizes = _mm512_castsi512_si256(_mm512_permutex2var_epi8(a, lowest, b));
            let signs = _mm512_castsi512_si256(_mm512_permutex2var_epi8(c, highest, d));
            let bytes = _mm256_or_si256(sizes, _mm256_and_si256(signs, _mm256_set1_epi8(i8::MIN)));
            transmute::<__m256i, [u8; VECTOR]>(bytes)
        }
    }

    #[inline(always)]
    unsafe fn f16_to_f32(bits: u16) -> f32 {
        // SAFETY: this set includes AVX2's.
        unsafe { Ymm::f16_to_f32(bits) }
    }

    #[inline(always)]
    unsafe fn f32_to_f16(value: f32) -> u16 {
        // SAFETY: this set includes AVX2's.
        unsafe { Ymm::f32_to_f16(value) }
    }

    #[inline(always)]
    unsafe fn store_past_caches(self, dst: *mut u8) {
        // SAFETY: `dst` is an aligned, writable vector.
        unsafe { _mm512_stream_si512(dst.cast(), self.0) }
    }

    #[inline(always)]
    fn nonzero_bytes(self) -> u64 {
        // SAFETY: a vector proves its instructions.
        unsafe { _mm512_test_epi8_mask(self.0, self.0) }
    }

    #[inline(always)]
    unsafe fn splat<const W: usize>(src: *const u8) -> Self {
        // SAFETY: AVX-512 is available, and `src` has `W` bytes.
        Self(unsafe {
            match W {
                1 => _mm512_set1_epi8(src.cast::<i8>().read()),
                2 => _mm512_set1_epi16(src.cast::<i16>().read_unaligned()),
                4 => _mm512_set1_epi32(src.cast::<i32>().read_unaligned()),
                8 => _mm512_set1_epi64(src.cast::<i64>().read_unaligned()),
                _ => _mm512_broadcast_i32x4(_mm_loadu_si128(src.cast())),
            }
        })
    }

    #[inline(always)]
    unsafe fn narrow_to_f16(src: *const u8) -> Self {
        // SAFETY: AVX-512 is available, and `src` has two vectors.
        unsafe {
            let [low, high] = src.cast::<[__m512; 2]>().read_unaligned();
            let low = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low);
            let high = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high);
            Self(_mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high))
        }
    }

    #[inline(always)]
    unsafe fn widen_from_f16(src: *const u8) -> Self {
        // SAFETY: AVX-512 is available, and `src` has half a vector.
        Self(unsafe { _mm512_castps_si512(_mm512_cvtph_ps(_mm256_loadu_si256(src.cast()))) })
    }
}

impl Zmm {
    #[inline(always)]
    fn with_lane(self, lane: usize, bytes: __m128i) -> Self {
        // SAFETY: a vector proves its instructions.
        Self(unsafe {
            match lane {
                0 => _mm512_zextsi128_si512(bytes),
                1 => _mm512_inserti32x4::<1>(self.0, bytes),
                2 => _mm512_inserti32x4::<2>(self.0, bytes),
                _ => _mm512_inserti32x4::<3>(self.0, bytes),
            }
        })
    }
}

impl Permutes for Zmm {
    /// The indices and the mask of the source, then of the destination.
    type Shuffles = [(Self, __mmask64); 2];

    #[inline(always)]
    unsafe fn shuffles(Windows { src, dst, .. }: &Windows, direct: bool) -> Self::Shuffles {
        let (from, to) = (src.indices.as_ptr(), dst.indices.as_ptr());
        // SAFETY: AVX-512 is available, and the indices are a vector.
        let indices = unsafe {
            [
                if direct {
                    Self::load(from)
                } else {
                    Self::splat::<LANE>(from)
                },
                Self::load(to),
            ]
        };
        [(indices[0], src.elements), (indices[1], dst.elements)]
    }

    #[inline(always)]
    unsafe fn move_window(
        dst: *mut u8,
        src: *const u8,
        _: WindowStore,
        &[(indices, from), (_, to)]: &Self::Shuffles,
    ) {
        // SAFETY: each pointer has its window's elements, and the masks leave out all else.
        unsafe {
            let bytes =
                _mm512_permutexvar_epi8(indices.0, _mm512_maskz_loadu_epi8(from, src.cast()));
            _mm512_mask_storeu_epi8(dst.cast(), to, bytes);
        }
    }

    #[inline(always)]
    unsafe fn load_lane(self, lane: usize, src: *const u8) -> Self {
        // SAFETY: `src` has a lane.
        self.with_lane(lane, unsafe { _mm_loadu_si128(src.cast()) })
    }

    #[inline(always)]
    unsafe fn load_window(
        self,
        lane: usize,
        src: *const u8,
        &[(_, mask), _]: &Self::Shuffles,
    ) -> Self {
        // SAFETY: `src` has its window's elements, and the mask leaves out all else.
        self.with_lane(lane, unsafe {
            _mm_maskz_loadu_epi8(mask as u16, src.cast())
        })
    }

    #[inline(always)]
    fn sort_lanes(self, _: bool, &[(indices, _), _]: &Self::Shuffles) -> Self {
        // SAFETY: a vector proves its instructions.
        Self(unsafe { _mm512_shuffle_epi8(self.0, indices.0) })
    }

    #[inline(always)]
    unsafe fn store_window(
        self,
        dst: *mut u8,
        _: WindowStore,
        &[_, (indices, mask)]: &Self::Shuffles,
    ) {
        // SAFETY: `dst` has its window's elements, and the mask leaves out all else.
        unsafe {
            _mm512_mask_storeu_epi8(dst.cast(), mask, _mm512_permutexvar_epi8(indices.0, self.0))
        }
    }

    #[inline(always)]
    unsafe fn load_reversed<const W: usize>(src: *const u8) -> Self {
        let indices = &const { reversal::<W, WIDEST>() };
        // SAFETY: AVX-512 is available, and `src` and the indices are a vector each.
        Self(unsafe { _mm512_permutexvar_epi8(Self::load(indices.as_ptr()).0, Self::load(src).0) })
    }

    #[inline(always)]
    fn zip<const W: usize>(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        // SAFETY: a vector proves its instructions.
        let (low, high) = unsafe {
            match W {
                1 => (_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)),
                2 => (_mm512_unpacklo_epi16(a, b), _mm512_unpackhi_epi16(a, b)),
                4 => (_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b)),
                _ => (_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b)),
            }
        };
        [Self(low), Self(high)]
    }
}
