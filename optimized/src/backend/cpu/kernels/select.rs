//! Stores elements where a mask is true (U4).
//!
//! A stretch of 64 entries becomes a word. If that is 0, the other two operands are not even fetched. Otherwise contiguous
//! elements go through masked stores, or are blended where the others may be rewritten (S10). Any other layout takes a
//! store for each bit.

use std::hint::{black_box, select_unpredictable};
use std::marker::PhantomData;
use std::ops::BitOr;

use super::index::masks::{STRETCH, stretch_bits};
use super::{Input, walk};
use crate::backend::cpu::isa::{Entry, InstructionSet, LINE, Vector, VectorKernel};
use crate::plan::Axis;

/// The elements to choose from.
#[derive(Clone, Copy)]
pub(in crate::backend::cpu) struct MaskedRows {
    pub rows: Axis,
    pub columns: Axis,
    pub mask: Input,
    /// Whether an element that the mask leaves out may be rewritten with its own value.
    pub blends: bool,
}

/// The kernel for elements of `width` bytes. Its destination lies apart from the rest.
pub(in crate::backend::cpu) fn kernel(isa: InstructionSet, width: usize) -> Entry<MaskedRows> {
    match width {
        1 => isa.entry::<StoreWhere<u8, 1>>(),
        2 => isa.entry::<StoreWhere<u16, 2>>(),
        4 => isa.entry::<StoreWhere<u32, 4>>(),
        8 => isa.entry::<StoreWhere<u64, 8>>(),
        _ => isa.narrow_entry::<StoreWhere<u128, 16>>(),
    }
}

/// `T` has `W` bytes.
struct StoreWhere<T, const W: usize>(PhantomData<T>);

trait Word: Copy + Default + BitOr<Output = Self> {}

impl<T: Copy + Default + BitOr<Output = T>> Word for T {}

impl<T: Word, const W: usize> StoreWhere<T, W> {
    /// Stores the elements of a whole stretch that `bits` choose, if it can do so in vectors. Says whether it did.
    ///
    /// # Safety
    /// `V`'s instructions are available, and each pointer has a stretch of contiguous elements.
    #[inline(always)]
    unsafe fn in_vectors<V: Vector>(
        dst: *mut u8,
        src: *const u8,
        bits: u64,
        blended_by: Option<(*const u8, T)>,
    ) -> bool {
        // SAFETY: each access lies in the stretch, and one that the mask leaves out is made only if it may be blended.
        unsafe {
            if V::HAS_MASKS {
                for at in (0..STRETCH).step_by(V::BYTES / W) {
                    V::load(src.add(at * W)).store_where::<W>(dst.add(at * W), bits >> at);
                }
            } else if bits == u64::MAX {
                src.copy_to_nonoverlapping(dst, STRETCH * W);
            } else if let Some((mask, zero)) = blended_by.filter(|_| V::IN_GROUPS && W <= 8) {
                let (elements, values) = (dst.cast::<T>(), src.cast::<T>());
                let entries = mask.cast::<[u8; STRETCH]>().read();
                for (at, entry) in entries.into_iter().enumerate() {
                    let (old, new) = (
                        elements.add(at).read_unaligned(),
                        values.add(at).read_unaligned(),
                    );
                    (elements.add(at)).write_unaligned(select_unpredictable(
                        entry != 0,
                        new,
                        old | zero,
                    ));
                }
            } else {
                return false;
            }
        }
        true
    }
}

impl<T: Word, const W: usize> VectorKernel for StoreWhere<T, W> {
    type Args = MaskedRows;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, selection: &MaskedRows) {
        let MaskedRows {
            rows,
            columns,
            mut mask,
            blends,
        } = *selection;
        let is_contiguous = columns.dst == W as isize && [0, W as isize].contains(&columns.src);
        // A compiler that sees an element kept makes a masked store of it, which under AVX2 is several times slower.
        let zero = (blends && mask.column_stride == 1).then(|| black_box(T::default()));
        let mut repeated = std::mem::MaybeUninit::<[T; STRETCH]>::uninit();
        for (dst, src) in walk(rows, dst, src) {
            let entries = mask.first;
            mask.first = entries.wrapping_offset(mask.row_stride);
            // SAFETY: it is one of the rows, in every operand, and each stretch lies within it.
            unsafe {
                if mask.column_stride == 0 && *entries == 0 {
                    continue;
                }
                if mask.column_stride == 0 && (columns.dst, columns.src) == (W as isize, W as isize)
                {
                    src.copy_to_nonoverlapping(dst, columns.len * W);
                    continue;
                }
                // One value becomes a stretch that never moves on, so that one loop serves for both.
                let src = match columns.src == 0 && columns.len >= STRETCH {
                    true => repeated
                        .write([src.cast::<T>().read_unaligned(); STRETCH])
                        .as_ptr()
                        .cast(),
                    false => src,
                };
                // A long row takes a short first step, so that its stores are aligned.
                let skew = if columns.len >= 16 * STRETCH {
                    dst.addr() % LINE / W
                } else {
                    0
                };
                let (mut end, mut len) = (0, if skew == 0 { STRETCH } else { LINE / W - skew });
                while end < columns.len {
                    let first = end as isize;
                    let len = std::mem::replace(&mut len, STRETCH).min(columns.len - end);
                    end += len;
                    let entries = entries.offset(first * mask.column_stride);
                    let mut bits = stretch_bits::<V>(entries, mask.column_stride, len);
                    let (dst, src) = (
                        dst.offset(first * columns.dst),
                        src.offset(first * columns.src),
                    );
                    let blended_by = zero.map(|zero| (entries, zero));
                    // A few elements cost fewer lines one by one.
                    if is_contiguous
                        && len == STRETCH
                        && bits.count_ones() as usize > W / 2
                        && Self::in_vectors::<V>(dst, src, bits, blended_by)
                    {
                        continue;
                    }
                    if bits == u64::MAX {
                        for (dst, src) in walk(
                            Axis {
                                len: STRETCH,
                                ..columns
                            },
                            dst,
                            src,
                        ) {
                            dst.cast::<T>()
                                .write_unaligned(src.cast::<T>().read_unaligned());
                        }
                        continue;
                    }
                    while bits != 0 {
                        let at = bits.trailing_zeros() as isize;
                        let value = src.offset(at * columns.src).cast::<T>().read_unaligned();
                        dst.offset(at * columns.dst)
                            .cast::<T>()
                            .write_unaligned(value);
                        bits &= bits - 1;
                    }
                }
            }
        }
    }
}

/// It is given the first element of a run on each side, and the run.
pub(in crate::backend::cpu) type RunVisitor<'a> = &'a dyn Fn(*mut u8, *const u8, Axis);

/// Finds each run of true entries in the rows of a mask.
pub(in crate::backend::cpu) struct TrueRuns<'a> {
    pub axes: [Axis; 2],
    pub mask: Input,
    pub visit: RunVisitor<'a>,
}

impl VectorKernel for TrueRuns<'_> {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, runs: &Self) {
        let TrueRuns {
            axes: [rows, columns],
            mask,
            visit,
        } = *runs;
        for (row, (dst, src)) in walk(rows, dst, src).enumerate() {
            let visit = |start: usize, end: usize| {
                let (run, start) = (
                    Axis {
                        len: end - start,
                        ..columns
                    },
                    start as isize,
                );
                visit(
                    dst.wrapping_offset(start * run.dst),
                    src.wrapping_offset(start * run.src),
                    run,
                )
            };
            // Where the run started, if there is one.
            let mut start = None;
            for first in (0..columns.len).step_by(STRETCH) {
                let offset = row as isize * mask.row_stride + first as isize * mask.column_stride;
                // SAFETY: the stretch lies within a row of the mask.
                let bits = unsafe {
                    stretch_bits::<V>(
                        mask.first.offset(offset),
                        mask.column_stride,
                        STRETCH.min(columns.len - first),
                    )
                };
                let mut changes = bits ^ (bits << 1 | u64::from(start.is_some()));
                while changes != 0 {
                    let at = first + changes.trailing_zeros() as usize;
                    match start.take() {
                        Some(start) => visit(start, at),
                        None => start = Some(at),
                    }
                    changes &= changes - 1;
                }
            }
            start.inspect(|&start| visit(start, columns.len));
        }
    }
}
