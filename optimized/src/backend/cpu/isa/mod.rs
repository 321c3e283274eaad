//! The one place that chooses an instruction set.
//!
//! A kernel is written once, generic over [`Vector`], [`Permutes`] or [`Lanes`]. Each architecture's
//! file supplies those operations, and an entry point that compiles a kernel with its features on.
//!
//! A vector is its own proof: it can only be made where its instructions are available. So whatever
//! starts from a vector and touches no memory is safe.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
pub(super) mod half;
mod lanes;
#[cfg(test)]
mod model;
#[cfg(all(
    target_arch = "aarch64",
    target_feature = "neon",
    target_endian = "little"
))]
mod neon;
mod portable;

use std::sync::atomic::{AtomicU8, Ordering};

pub(super) use self::lanes::Lanes;

/// Bytes in the narrowest [`Vector`], which [`Lanes`] are.
pub(super) const VECTOR: usize = 32;
/// Bytes in the widest.
pub(super) const WIDEST: usize = 64;
/// Bytes in a lane: the part of a vector within which shuffles are cheap.
pub(super) const LANE: usize = 16;
/// Bytes in a cache line.
pub(super) const LINE: usize = 64;
/// The shuffle index that stands for no byte.
pub(super) const NO_BYTE: u8 = 0x80;

/// A family of vector instructions that the kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InstructionSet {
    /// Whatever the compiler makes of plain Rust for the target.
    Portable,
    /// AVX2 and F16C, on x86-64.
    Avx2,
    /// NEON, on little-endian 64-bit Arm.
    Neon,
    /// AVX-512 F, BW, DQ, VL and VBMI: from Ice Lake and Zen 4.
    Avx512,
}

impl InstructionSet {
    /// Every set that this machine can run, the fastest last.
    #[inline]
    pub fn available() -> &'static [Self] {
        #[cfg(target_arch = "x86_64")]
        match (
            avx2::is_available(),
            avx512::is_available() || is_modelled(),
        ) {
            (true, true) => return &[Self::Portable, Self::Avx2, Self::Avx512],
            (true, false) => return &[Self::Portable, Self::Avx2],
            _ => {}
        }
        if cfg!(all(
            target_arch = "aarch64",
            target_feature = "neon",
            target_endian = "little"
        )) {
            &[Self::Portable, Self::Neon]
        } else {
            &[Self::Portable]
        }
    }

    /// The fastest set that this machine can run, and that `SETITEM_MAX_ISA` allows.
    #[inline(always)]
    pub(crate) fn best() -> Self {
        // Not a `OnceLock`, which a fork could leave half set.
        static BEST: AtomicU8 = AtomicU8::new(u8::MAX);
        match BEST.load(Ordering::Relaxed) {
            0 => Self::Portable,
            1 => Self::Avx2,
            2 => Self::Neon,
            3 => Self::Avx512,
            _ => {
                let best = Self::detect();
                BEST.store(best as u8, Ordering::Relaxed);
                best
            }
        }
    }

    #[cold]
    fn detect() -> Self {
        let (limit, sets) = (std::env::var("SETITEM_MAX_ISA"), Self::available());
        let is_named = |set: &&Self| {
            (limit.as_ref()).is_ok_and(|limit| limit.eq_ignore_ascii_case(&format!("{set:?}")))
        };
        *sets.iter().find(is_named).unwrap_or(&sets[sets.len() - 1])
    }

    /// Its [`Vector::BYTES`].
    #[inline]
    pub(super) fn vector_bytes(self) -> usize {
        if self == Self::Avx512 { WIDEST } else { VECTOR }
    }

    /// Whether its loads and stores can leave out any bytes of a vector.
    #[inline]
    pub(super) fn has_masks(self) -> bool {
        self == Self::Avx512
    }

    /// This set, or the one within it whose vectors fit `bytes`, which are at least [`VECTOR`].
    #[inline]
    pub(super) fn fitting(self, bytes: usize) -> Self {
        if self == Self::Avx512 && bytes < WIDEST {
            Self::Avx2
        } else {
            self
        }
    }

    /// `K` compiled for this set. Calling it is sound only if the set is available.
    #[inline]
    pub(super) fn entry<K: VectorKernel>(self) -> Entry<K::Args> {
        debug_assert!(Self::available().contains(&self));
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => avx2::enter::<K>,
            #[cfg(test)]
            Self::Avx512 if is_modelled() => K::run::<model::Wide>,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => avx512::enter::<K>,
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Self::Neon => K::run::<neon::Pair>,
            _ => K::run::<portable::Bytes>,
        }
    }

    /// As [`Self::entry`], for a kernel that waits on memory, and so gains too little from 512 bits to be compiled again.
    #[inline]
    pub(super) fn narrow_entry<K: VectorKernel>(self) -> Entry<K::Args> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 | Self::Avx512 => avx2::enter::<K>,
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Self::Neon => K::run::<neon::Pair>,
            _ => K::run::<portable::Bytes>,
        }
    }

    /// As [`Self::entry`], or `None` if this set cannot rearrange bytes in a register.
    #[inline]
    pub(super) fn permute_entry<K: PermuteKernel>(self) -> Option<Entry<K::Args>> {
        match self {
            #[cfg(test)]
            Self::Avx512 if is_modelled() => Some(K::run::<model::Wide>),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Some(avx512::enter_permutes::<K>),
            _ => self.lane_entry::<lanes::ByLanes<K>>(),
        }
    }

    /// As [`Self::permute_entry`], on vectors of two lanes.
    #[inline]
    pub(super) fn lane_entry<K: LaneKernel>(self) -> Option<Entry<K::Args>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 | Self::Avx512 => Some(avx2::enter_lanes::<K>),
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Self::Neon => Some(K::run::<neon::Pair>),
            _ => None,
        }
    }
}

/// Whether the unit tests were asked to run a model in the place of AVX-512.
#[cfg(any(test, target_arch = "x86_64"))]
#[inline]
fn is_modelled() -> bool {
    cfg!(test) && std::env::var_os("SETITEM_MODEL_AVX512").is_some()
}

/// Stores past the caches.
///
/// # Safety
/// `dst` is a writable vector, aligned to its size. Nothing touches it again before [`finish_streaming`].
#[inline(always)]
pub(super) unsafe fn stream<V: Vector>(vector: V, dst: *mut u8) {
    debug_assert!(dst.addr().is_multiple_of(V::BYTES));
    #[cfg(test)]
    let vector = super::tests::streams::disguise(vector, dst);
    // SAFETY: `dst` is an aligned, writable vector, which nothing touches before the fence.
    unsafe { vector.store_past_caches(dst) }
}

/// Orders this thread's streaming stores before whatever it does next.
#[inline]
pub(super) fn finish_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
    #[cfg(test)]
    super::tests::streams::settle();
}

/// Hints that the line at `at` is needed soon. Any address will do: nothing is accessed.
#[inline(always)]
pub(super) fn prefetch(at: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(at.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = at;
}

/// As [`prefetch`], into the second-level cache, which can have more lines on their way than the first.
#[inline(always)]
pub(super) fn prefetch_for_later(at: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(at.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = at;
}

/// `number`, which the compiler must then take as it comes, in a register.
#[inline(always)]
#[allow(unused_mut)]
pub(super) fn opaque(mut number: isize) -> isize {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) number, options(pure, nomem, nostack, preserves_flags));
    }
    number
}

/// A bit for each byte that is not 0, the first lowest.
#[inline(always)]
pub(super) fn nonzero_bytes(bytes: [u8; 8]) -> u64 {
    const LOW: u64 = u64::from_ne_bytes([0x7f; 8]);
    let word = u64::from_le_bytes(bytes);
    // The top bit of each byte says so, and the product brings the eight of them together.
    let tops = (((word & LOW) + LOW) | word) & !LOW;
    (tops >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
}

/// A compiled kernel: destination, source, arguments.
pub(super) type Entry<Args> = unsafe fn(*mut u8, *const u8, &Args);

/// A loop that runs on every instruction set.
pub(super) trait VectorKernel {
    type Args;

    /// Implementations are `#[inline(always)]`, so that they take on the entry point's features.
    ///
    /// # Safety
    /// `V`'s instructions are available, and the pointers are valid for all that `args` describes.
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, args: &Self::Args);
}

/// A loop that rearranges bytes in the widest registers.
pub(super) trait PermuteKernel {
    type Args;

    /// # Safety
    /// As [`VectorKernel::run`].
    unsafe fn run<V: Permutes>(dst: *mut u8, src: *const u8, args: &Self::Args);
}

/// A loop that rearranges bytes within lanes.
pub(super) trait LaneKernel {
    type Args;

    /// # Safety
    /// As [`VectorKernel::run`].
    unsafe fn run<V: Lanes>(dst: *mut u8, src: *const u8, args: &Self::Args);
}

/// Bytes in registers. No pointer need be aligned, unless it streams.
pub(super) trait Vector: Copy {
    const BYTES: usize = VECTOR;

    /// Whether a kernel that also has a loop over single elements should compile its loop over groups.
    const IN_GROUPS: bool = true;

    /// As [`InstructionSet::has_masks`].
    const HAS_MASKS: bool = false;

    /// # Safety
    /// The instructions are available, and `src` has a vector.
    #[inline(always)]
    unsafe fn load(src: *const u8) -> Self {
        // SAFETY: `src` has a vector, and any bits are one where the instructions are available.
        unsafe { src.cast::<Self>().read_unaligned() }
    }

    /// # Safety
    /// `dst` is a writable vector.
    #[inline(always)]
    unsafe fn store(self, dst: *mut u8) {
        // SAFETY: `dst` is a writable vector.
        unsafe { dst.cast::<Self>().write_unaligned(self) }
    }

    /// For [`stream`] alone.
    ///
    /// # Safety
    /// As [`stream`].
    #[inline(always)]
    unsafe fn store_past_caches(self, dst: *mut u8) {
        // SAFETY: `dst` is a writable vector.
        unsafe { self.store(dst) }
    }

    /// Stores those of its `W`-byte elements whose bit is set, the first lowest. Only for a vector that has masks.
    ///
    /// # Safety
    /// Those elements of `dst` are writable.
    #[inline(always)]
    unsafe fn store_where<const W: usize>(self, _dst: *mut u8, _bits: u64) {
        unreachable!("the vector has no masks")
    }

    /// A bit for each of its bytes that is not 0, the first lowest.
    #[inline(always)]
    fn nonzero_bytes(self) -> u64 {
        // SAFETY: a vector is that many plain bytes.
        let bytes =
            unsafe { std::slice::from_raw_parts((&raw const self).cast::<u8>(), Self::BYTES) };
        (bytes.as_chunks().0.iter()).rfold(0, |bits, &eight| bits << 8 | nonzero_bytes(eight))
    }

    /// Repeats the `W` bytes at `src`, where `W` is a power of two up to [`LANE`].
    ///
    /// # Safety
    /// The instructions are available, and `src` has `W` bytes.
    unsafe fn splat<const W: usize>(src: *const u8) -> Self;
    /// Converts a vector's worth of `f16` from `f32`.
    ///
    /// # Safety
    /// The instructions are available, and `src` has two vectors.
    unsafe fn narrow_to_f16(src: *const u8) -> Self;
    /// Converts a vector's worth of `f32` from `f16`.
    ///
    /// # Safety
    /// The instructions are available, and `src` has half a vector.
    unsafe fn widen_from_f16(src: *const u8) -> Self;

    /// Converts one `f16`.
    ///
    /// # Safety
    /// The instructions are available.
    #[inline(always)]
    unsafe fn f16_to_f32(bits: u16) -> f32 {
        half::f16_to_f32(bits)
    }

    /// Converts to one `f16`.
    ///
    /// # Safety
    /// The instructions are available.
    #[inline(always)]
    unsafe fn f32_to_f16(value: f32) -> u16 {
        half::f32_to_f16(value)
    }

    /// Converts a vector's worth of `bf16` from `f32`. A NaN gets every bit set.
    ///
    /// # Safety
    /// The instructions are available, and `src` has two vectors.
    #[inline(always)]
    unsafe fn narrow_to_bf16(src: *const u8) -> Self {
        let mut halves = [0; WIDEST / 2];
        // SAFETY: the instructions are available, and `src` has an `f32` for each half.
        unsafe {
            for (at, half) in halves[..Self::BYTES / 2].iter_mut().enumerate() {
                *half = half::f32_to_bf16(src.cast::<f32>().add(at).read_unaligned());
            }
            Self::load(halves.as_ptr().cast())
        }
    }

    /// The low byte of each of `sizes`, with its top bit set where that of `signs` is.
    ///
    /// # Safety
    /// The instructions are available.
    #[inline(always)]
    unsafe fn signed_bytes(sizes: [u32; VECTOR], signs: [f32; VECTOR]) -> [u8; VECTOR] {
        let mut bytes = [0; VECTOR];
        for at in 0..VECTOR {
            bytes[at] = (sizes[at] | (signs[at].to_bits() >> 24 & 0x80)) as u8;
        }
        bytes
    }
}

/// A stretch of memory that goes into a register, or comes out of one. It may have gaps.
#[derive(Clone)]
pub(super) struct Window {
    /// In the source, the offset that each byte of the register comes from. In the destination, the
    /// byte of the register that each offset gets. [`NO_BYTE`] elsewhere.
    pub indices: [u8; WIDEST],
    /// A bit for each offset that belongs to an element. The lowest is set.
    pub elements: u64,
}

impl Default for Window {
    #[inline(always)]
    fn default() -> Self {
        Self {
            indices: [NO_BYTE; WIDEST],
            elements: 0,
        }
    }
}

impl Window {
    #[inline(always)]
    pub fn span(&self) -> usize {
        (u64::BITS - self.elements.leading_zeros()) as usize
    }

    #[inline(always)]
    pub fn has_gaps(&self) -> bool {
        self.elements & self.elements.wrapping_add(1) != 0
    }
}

/// The two windows of a rearrangement. That of the destination is at most a vector. So is that of the source if
/// it is *direct*: its indices already give the order of the destination. If not, it is at most a lane.
#[derive(Clone, Default)]
pub(super) struct Windows {
    pub src: Window,
    pub dst: Window,
    pub store: WindowStore,
}

/// The quickest way that is right for a window of the destination. Only vectors without masks tell them apart.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum WindowStore {
    /// It is a full vector, and no byte changes its lane.
    Whole,
    /// It is two lanes, which may overlap, and has no gaps.
    Pieces,
    /// It is two lanes with gaps, and no byte changes its lane.
    Blended,
    #[default]
    Any,
}

impl Windows {
    /// Puts the indices in the form that `isa` reads. Without masks, the second lane holds what would
    /// be the register's bytes from `second_lane`.
    #[inline]
    pub fn prepare(&mut self, isa: InstructionSet, direct: bool, second_lane: usize) {
        if !isa.has_masks() {
            lanes::split_indices(self, direct, second_lane as u8);
        }
    }
}

/// A vector whose bytes can be put in any order, on their way from one [`Window`] to another.
///
/// No byte outside a window's span is touched. Without [masks](InstructionSet::has_masks), the gaps
/// inside it are read, and in the destination rewritten; and a span is at least half a lane, or a lane in a direct source.
pub(super) trait Permutes: Vector {
    /// [Prepared](Windows::prepare) windows, in registers.
    type Shuffles;

    /// # Safety
    /// The instructions are available.
    unsafe fn shuffles(windows: &Windows, direct: bool) -> Self::Shuffles;
    /// Copies one direct window.
    ///
    /// # Safety
    /// Each pointer has its window, and `store` suits the destination's.
    unsafe fn move_window(
        dst: *mut u8,
        src: *const u8,
        store: WindowStore,
        shuffles: &Self::Shuffles,
    );
    /// Loads a whole lane. The first comes first: without masks it fills both, and otherwise may change the others.
    ///
    /// # Safety
    /// `src` has a lane.
    unsafe fn load_lane(self, lane: usize, src: *const u8) -> Self;
    /// As [`Self::load_lane`], of the source's window alone.
    ///
    /// # Safety
    /// `src` has its window.
    unsafe fn load_window(self, lane: usize, src: *const u8, shuffles: &Self::Shuffles) -> Self;
    /// Applies the source's indices to each lane, which was loaded `whole` or as a window.
    fn sort_lanes(self, whole: bool, shuffles: &Self::Shuffles) -> Self;
    /// Applies the destination's indices, and stores its window.
    ///
    /// # Safety
    /// `dst` has its window, and `store` suits it.
    unsafe fn store_window(self, dst: *mut u8, store: WindowStore, shuffles: &Self::Shuffles);
    /// The `W`-byte elements of the vector at `src`, last first.
    ///
    /// # Safety
    /// The instructions are available, and `src` has a vector.
    unsafe fn load_reversed<const W: usize>(src: *const u8) -> Self;
    /// Interleaves the `W`-byte elements of each lane's lower halves, then of its upper halves.
    fn zip<const W: usize>(self, other: Self) -> [Self; 2];
}

/// The indices that reverse the `W`-byte elements in `N` bytes.
const fn reversal<const W: usize, const N: usize>() -> [u8; N] {
    let (mut indices, mut byte) = ([0; N], 0);
    while byte < N {
        indices[byte] = (N - W - byte / W * W + byte % W) as u8;
        byte += 1;
    }
    indices
}
