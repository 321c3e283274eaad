//! Contiguous runs: copied or filled, through the caches or past them.

use std::ptr;

use super::{Block, walk};
use crate::cpu::isa::{Entry, InstructionSet, LINE, VECTOR, Vector, VectorKernel};

/// Copies items longer than two vectors.
pub(in crate::cpu) struct Runs;

impl VectorKernel for Runs {
    type Args = Block;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, block: &Block) {
        let Block {
            rows,
            columns,
            width,
        } = *block;
        for (dst, src) in walk(rows, dst, src) {
            for (dst, src) in walk(columns, dst, src) {
                // SAFETY: each move ends within the item, whose width exceeds two vectors.
                unsafe {
                    V::load(src).store(dst);
                    let mut at = VECTOR - dst.addr() % VECTOR;
                    while at + 2 * VECTOR < width {
                        let pair = (V::load(src.add(at)), V::load(src.add(at + VECTOR)));
                        pair.0.store(dst.add(at));
                        pair.1.store(dst.add(at + VECTOR));
                        at += 2 * VECTOR;
                    }
                    if at + VECTOR < width {
                        V::load(src.add(at)).store(dst.add(at));
                    }
                    V::load(src.add(width - VECTOR)).store(dst.add(width - VECTOR));
                }
            }
        }
    }
}

/// The offsets at which the whole cache lines of `width` bytes at `dst` start and end.
#[inline(always)]
fn whole_lines(dst: *mut u8, width: usize) -> (usize, usize) {
    let start = (dst.addr().wrapping_neg() % LINE).min(width);
    (start, width - (width - start) % LINE)
}

/// Copies items of any width, their whole cache lines by streaming stores.
pub(in crate::cpu) struct StreamedRuns;

impl VectorKernel for StreamedRuns {
    type Args = Block;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, block: &Block) {
        for (dst, src) in walk(block.rows, dst, src) {
            for (dst, src) in walk(block.columns, dst, src) {
                let (start, end) = whole_lines(dst, block.width);
                // SAFETY: the three parts make up the item, and the middle one is aligned.
                unsafe {
                    ptr::copy_nonoverlapping(src, dst, start);
                    for line in 0..(end - start) / LINE {
                        let at = start + line * LINE;
                        let pair = (V::load(src.add(at)), V::load(src.add(at + VECTOR)));
                        pair.0.stream(dst.add(at));
                        pair.1.stream(dst.add(at + VECTOR));
                    }
                    ptr::copy_nonoverlapping(src.add(end), dst.add(end), block.width - end);
                }
            }
        }
    }
}

/// The kernel that fills each item, of at least a vector, with its source's first `element` bytes.
pub(in crate::cpu) fn fill(
    isa: InstructionSet,
    element: usize,
    stream: bool,
) -> Option<Entry<Block>> {
    fn sized<const W: usize>(isa: InstructionSet, stream: bool) -> Entry<Block> {
        if stream {
            isa.entry::<StreamedFill<W>>()
        } else {
            isa.entry::<Fill<W>>()
        }
    }
    Some(match element {
        1 => sized::<1>(isa, stream),
        2 => sized::<2>(isa, stream),
        4 => sized::<4>(isa, stream),
        8 => sized::<8>(isa, stream),
        16 => sized::<16>(isa, stream),
        _ => return None,
    })
}

struct Fill<const W: usize>;

impl<const W: usize> VectorKernel for Fill<W> {
    type Args = Block;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, block: &Block) {
        let Block {
            rows,
            columns,
            width,
        } = *block;
        for (dst, src) in walk(rows, dst, src) {
            for (dst, src) in walk(columns, dst, src) {
                // SAFETY: each store ends within the item, and starts on an element.
                unsafe {
                    let value = V::splat::<W>(src);
                    value.store(dst);
                    if width > 2 * VECTOR {
                        let mut at = VECTOR - dst.addr() % VECTOR / W * W;
                        while at + 2 * VECTOR < width {
                            value.store(dst.add(at));
                            value.store(dst.add(at + VECTOR));
                            at += 2 * VECTOR;
                        }
                        value.store(dst.add(at.min(width - VECTOR)));
                    }
                    value.store(dst.add(width - VECTOR));
                }
            }
        }
    }
}

struct StreamedFill<const W: usize>;

impl<const W: usize> VectorKernel for StreamedFill<W> {
    type Args = Block;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, block: &Block) {
        for (dst, src) in walk(block.rows, dst, src) {
            for (dst, src) in walk(block.columns, dst, src) {
                let (start, end) = whole_lines(dst, block.width);
                let mut repeated = [0; LINE + VECTOR];
                // SAFETY: the three parts make up the item, and the middle one is aligned. Each
                // takes at most a line of `repeated`, from less than `W` bytes in.
                unsafe {
                    for chunk in repeated.as_chunks_mut::<VECTOR>().0 {
                        V::splat::<W>(src).store(chunk.as_mut_ptr());
                    }
                    // A line may start in the middle of a misaligned element.
                    let at_line = repeated.as_ptr().add(start % W);
                    let value = V::load(at_line);
                    ptr::copy_nonoverlapping(repeated.as_ptr(), dst, start);
                    for vector in 0..(end - start) / VECTOR {
                        value.stream(dst.add(start + vector * VECTOR));
                    }
                    ptr::copy_nonoverlapping(at_line, dst.add(end), block.width - end);
                }
            }
        }
    }
}
