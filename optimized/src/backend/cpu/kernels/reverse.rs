//! Contiguous runs in the opposite order. [`permute`](super::permute) does these too, but this needs no planning.

use super::{ItemBlock, walk};
use crate::backend::cpu::isa::{Entry, InstructionSet, PermuteKernel, Permutes};

/// The kernel for items of at least a vector, whose source runs backwards from its first `element` bytes.
pub(in crate::backend::cpu) fn select(
    isa: InstructionSet,
    element: usize,
) -> Option<Entry<ItemBlock>> {
    match element {
        1 => isa.permute_entry::<Reverse<1>>(),
        2 => isa.permute_entry::<Reverse<2>>(),
        4 => isa.permute_entry::<Reverse<4>>(),
        8 => isa.permute_entry::<Reverse<8>>(),
        _ => None,
    }
}

/// The kernel that exchanges the two sides of such items, which do not overlap and can both be written.
pub(in crate::backend::cpu) fn exchange(
    isa: InstructionSet,
    element: usize,
) -> Option<Entry<ItemBlock>> {
    match element {
        1 => isa.permute_entry::<SwapReversed<1>>(),
        2 => isa.permute_entry::<SwapReversed<2>>(),
        4 => isa.permute_entry::<SwapReversed<4>>(),
        8 => isa.permute_entry::<SwapReversed<8>>(),
        _ => None,
    }
}

struct Reverse<const W: usize>;

impl<const W: usize> Reverse<W> {
    /// Does the vector `at` bytes into an item whose source ends at `end`.
    ///
    /// # Safety
    /// `V`'s instructions are available, and the item has `at` bytes and a vector more.
    #[inline(always)]
    unsafe fn vector<V: Permutes>(dst: *mut u8, end: *const u8, at: usize) {
        // SAFETY: `V`'s instructions are available, and each side has `at` bytes and a vector more.
        unsafe { V::load_reversed::<W>(end.sub(at + V::BYTES)).store(dst.add(at)) }
    }
}

impl<const W: usize> PermuteKernel for Reverse<W> {
    type Args = ItemBlock;

    #[inline(always)]
    unsafe fn run<V: Permutes>(dst: *mut u8, src: *const u8, block: &ItemBlock) {
        let ItemBlock {
            rows,
            columns,
            width,
            ahead,
        } = *block;
        debug_assert!(width >= V::BYTES && width.is_multiple_of(W));
        for (dst, src) in walk(rows, dst, src) {
            for (dst, src) in walk(columns, dst, src) {
                ahead.prefetch_runs(dst, src.wrapping_add(W).wrapping_sub(width), (width, width));
                // SAFETY: each vector ends within the item, and starts on an element.
                unsafe {
                    let end = src.add(W);
                    Self::vector::<V>(dst, end, 0);
                    let mut at = V::BYTES - dst.addr() % V::BYTES / W * W;
                    while at + 2 * V::BYTES < width {
                        Self::vector::<V>(dst, end, at);
                        Self::vector::<V>(dst, end, at + V::BYTES);
                        at += 2 * V::BYTES;
                    }
                    if at + V::BYTES < width {
                        Self::vector::<V>(dst, end, at);
                    }
                    Self::vector::<V>(dst, end, width - V::BYTES);
                }
            }
        }
    }
}

struct SwapReversed<const W: usize>;

impl<const W: usize> PermuteKernel for SwapReversed<W> {
    type Args = ItemBlock;

    #[inline(always)]
    unsafe fn run<V: Permutes>(dst: *mut u8, src: *const u8, block: &ItemBlock) {
        debug_assert!(block.width >= V::BYTES && block.width.is_multiple_of(W));
        let last = block.width - V::BYTES;
        for (dst, src) in walk(block.rows, dst, src) {
            for (dst, src) in walk(block.columns, dst, src) {
                // SAFETY: each vector ends within its side of the item, and starts on an element.
                unsafe {
                    let other = src.cast_mut().add(W).sub(block.width);
                    // The last pair overlaps its neighbour, so it is read before anything is written.
                    let tail = [
                        V::load_reversed::<W>(other),
                        V::load_reversed::<W>(dst.add(last)),
                    ];
                    for at in (0..last).step_by(V::BYTES) {
                        let (here, there) = (dst.add(at), other.add(last - at));
                        let pair = [V::load_reversed::<W>(there), V::load_reversed::<W>(here)];
                        pair[0].store(here);
                        pair[1].store(there);
                    }
                    tail[0].store(dst.add(last));
                    tail[1].store(other);
                }
            }
        }
    }
}
