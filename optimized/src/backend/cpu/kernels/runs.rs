//! Contiguous runs: copied or filled, through the caches or past them.

use std::ptr;

use super::{ItemBlock, before_store, second_stream, walk};
use crate::backend::cpu::isa::{self, Entry, InstructionSet, LINE, Vector, VectorKernel, WIDEST};
use crate::plan::Axis;

/// A way to write contiguous items, `N` of them side by side.
pub(in crate::backend::cpu) trait Writer {
    /// The bytes that the source moves for each byte of an item.
    const SOURCE_STEP: usize;
    /// The shortest items that are written in pairs.
    const PAIRS_FROM: usize;
    /// The shortest that are left to [`Self::write_long`].
    const LONG: usize;

    /// Where stores are aligned, they are so for the first item.
    ///
    /// # Safety
    /// `V`'s instructions are available. Each destination has `width` bytes, at least a vector, and lies apart from its source,
    /// which has as many or one element.
    unsafe fn write<V: Vector, const N: usize>(items: [(*mut u8, *const u8); N], width: usize);

    /// # Safety
    /// As [`Self::write`], and `width` is at least [`Self::LONG`].
    unsafe fn write_long<V: Vector>(dst: *mut u8, src: *const u8, width: usize);
}

/// Writes a block's items as two streams where it is large enough: see [`second_stream`].
pub(in crate::backend::cpu) struct TwoStreams<K>(K);

impl<K: Writer> VectorKernel for TwoStreams<K> {
    type Args = ItemBlock;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, block: &ItemBlock) {
        let ItemBlock {
            rows,
            columns,
            width,
            ahead,
        } = *block;
        // A multiple of this many items keeps the second of a pair aligned like the first.
        let pairs = if !ahead.is_some() && (K::PAIRS_FROM..K::LONG).contains(&width) {
            columns.len / 2 / V::BYTES * V::BYTES
        } else {
            0
        };
        let lead = (pairs as isize * columns.dst, pairs as isize * columns.src);
        for (dst, src) in walk(rows, dst, src) {
            // SAFETY: the pairs and the rest are the row's items.
            unsafe {
                for (dst, src) in walk(
                    Axis {
                        len: pairs,
                        ..columns
                    },
                    dst,
                    src,
                ) {
                    K::write::<V, 2>(
                        [(dst, src), (dst.offset(lead.0), src.offset(lead.1))],
                        width,
                    );
                }
                let rest = Axis {
                    len: columns.len - 2 * pairs,
                    ..columns
                };
                let (dst, src) = (
                    dst.wrapping_offset(lead.0.wrapping_mul(2)),
                    src.wrapping_offset(lead.1.wrapping_mul(2)),
                );
                for (dst, src) in walk(rest, dst, src) {
                    if width >= K::LONG {
                        K::write_long::<V>(dst, src, width);
                    } else {
                        ahead.prefetch_runs(dst, src, (width, (width * K::SOURCE_STEP).max(1)));
                        K::write::<V, 1>([(dst, src)], width);
                    }
                }
            }
        }
    }
}

/// Copies items of at least a vector.
pub(in crate::backend::cpu) type CopiedRuns = TwoStreams<Copied>;

pub(in crate::backend::cpu) struct Copied;

impl Writer for Copied {
    const SOURCE_STEP: usize = 1;
    const PAIRS_FROM: usize = 16 * LINE;
    const LONG: usize = 16 << 10;

    /// The system's copy can write whole lines without reading them first.
    #[inline(always)]
    unsafe fn write_long<V: Vector>(dst: *mut u8, src: *const u8, width: usize) {
        // SAFETY: both sides have `width` bytes, and lie apart.
        unsafe { ptr::copy_nonoverlapping(src, dst, width) }
    }

    #[inline(always)]
    unsafe fn write<V: Vector, const N: usize>(items: [(*mut u8, *const u8); N], width: usize) {
        debug_assert!(width >= V::BYTES);
        // SAFETY: each move ends within its item, which is at least a vector.
        unsafe {
            let mut at = 0;
            // For a short item, the extra move costs more than aligned stores save.
            if width > 4 * LINE {
                for (dst, src) in items {
                    V::load(src).store(dst);
                }
                at = V::BYTES - items[0].0.addr() % V::BYTES;
            }
            while at + 2 * V::BYTES < width {
                for (dst, src) in items {
                    // Only long items come in pairs. Short ones gain nothing from a prefetch.
                    for line in (0..2 * V::BYTES).step_by(LINE).filter(|_| N > 1) {
                        before_store(dst, at + line);
                    }
                    let pair = (V::load(src.add(at)), V::load(src.add(at + V::BYTES)));
                    pair.0.store(dst.add(at));
                    pair.1.store(dst.add(at + V::BYTES));
                }
                at += 2 * V::BYTES;
            }
            for (dst, src) in items {
                if at < width - V::BYTES {
                    V::load(src.add(at)).store(dst.add(at));
                }
                V::load(src.add(width - V::BYTES)).store(dst.add(width - V::BYTES));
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

/// # Safety
/// `V`'s instructions are available, both sides have that line, and `dst` is aligned to one. See [`isa::stream`].
#[inline(always)]
unsafe fn stream_line<V: Vector>(dst: *mut u8, src: *const u8, line: usize, ahead: isize) {
    // SAFETY: `V`'s instructions are available, both sides have that line, and the destination's is aligned.
    unsafe {
        let (dst, src) = (dst.add(line * LINE), src.add(line * LINE));
        if ahead != 0 {
            isa::prefetch(src.wrapping_offset(ahead));
        }
        for at in (0..LINE).step_by(V::BYTES) {
            isa::stream(V::load(src.add(at)), dst.add(at));
        }
    }
}

/// Copies items of any width, their whole cache lines by streaming stores.
pub(in crate::backend::cpu) struct StreamedRuns;

impl VectorKernel for StreamedRuns {
    type Args = ItemBlock;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, block: &ItemBlock) {
        let (width, ahead) = (block.width, block.ahead.src);
        for (dst, src) in walk(block.rows, dst, src) {
            for (dst, src) in walk(block.columns, dst, src) {
                let (start, end) = whole_lines(dst, width);
                // SAFETY: the three parts make up the item, and the middle one is aligned.
                unsafe {
                    if end - start < width {
                        for at in [0, width - 1] {
                            isa::prefetch(src.wrapping_offset(ahead).wrapping_add(at));
                        }
                        if (V::BYTES..4 * LINE).contains(&width) {
                            // It was chosen in the hope of whole lines.
                            Copied::write::<V, 1>([(dst, src)], width);
                            continue;
                        }
                        ptr::copy_nonoverlapping(src, dst, start);
                        ptr::copy_nonoverlapping(src.add(end), dst.add(end), width - end);
                    }
                    let (to, from, pairs) = (
                        dst.add(start),
                        src.add(start),
                        second_stream(end - start, LINE),
                    );
                    for line in 0..pairs {
                        stream_line::<V>(to, from, line, 0);
                        stream_line::<V>(to, from, line + pairs, 0);
                    }
                    for line in 2 * pairs..(end - start) / LINE {
                        stream_line::<V>(to, from, line, ahead);
                    }
                }
            }
        }
    }
}

/// The kernel that fills each item of `bytes`, at least a vector, with its source's first `element` bytes.
pub(in crate::backend::cpu) fn fill(
    isa: InstructionSet,
    (element, bytes): (usize, usize),
    stream: bool,
) -> Option<Entry<ItemBlock>> {
    fn sized<const W: usize>(isa: InstructionSet, stream: bool) -> Entry<ItemBlock> {
        if stream {
            isa.entry::<StreamedFill<W>>()
        } else {
            isa.entry::<TwoStreams<Filled<W>>>()
        }
    }
    let isa = isa.fitting(bytes);
    Some(match element {
        1 => sized::<1>(isa, stream),
        2 => sized::<2>(isa, stream),
        4 => sized::<4>(isa, stream),
        8 => sized::<8>(isa, stream),
        16 => sized::<16>(isa, stream),
        _ => return None,
    })
}

struct Filled<const W: usize>;

impl<const W: usize> Writer for Filled<W> {
    const SOURCE_STEP: usize = 0;
    const PAIRS_FROM: usize = 0;
    // In shorter items, a core spends its time finding the two halves again.
    const LONG: usize = 256 << 10;

    #[inline(always)]
    unsafe fn write_long<V: Vector>(dst: *mut u8, src: *const u8, width: usize) {
        let half = second_stream(width, V::BYTES) * V::BYTES;
        // SAFETY: the three parts make up the item.
        unsafe {
            Self::write::<V, 2>([(dst, src), (dst.add(half), src)], half);
            Self::write::<V, 1>([(dst.add(2 * half), src)], width - 2 * half);
        }
    }

    #[inline(always)]
    unsafe fn write<V: Vector, const N: usize>(items: [(*mut u8, *const u8); N], width: usize) {
        debug_assert!(width >= V::BYTES && width.is_multiple_of(W));
        // SAFETY: each store ends within its item, and starts on an element.
        unsafe {
            let mut values = [(items[0].0, V::splat::<W>(items[0].1)); N];
            for item in 1..N {
                values[item] = (items[item].0, V::splat::<W>(items[item].1));
            }
            for (dst, value) in values {
                value.store(dst);
                value.store(dst.add(width - V::BYTES));
            }
            if width > 2 * V::BYTES {
                let mut at = V::BYTES - items[0].0.addr() % V::BYTES / W * W;
                while at + 2 * V::BYTES < width {
                    for (dst, value) in values {
                        value.store(dst.add(at));
                        value.store(dst.add(at + V::BYTES));
                    }
                    at += 2 * V::BYTES;
                }
                for (dst, value) in values {
                    value.store(dst.add(at.min(width - V::BYTES)));
                }
            }
        }
    }
}

struct StreamedFill<const W: usize>;

impl<const W: usize> VectorKernel for StreamedFill<W> {
    type Args = ItemBlock;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, block: &ItemBlock) {
        for (dst, src) in walk(block.rows, dst, src) {
            for (dst, src) in walk(block.columns, dst, src) {
                let (start, end) = whole_lines(dst, block.width);
                let mut repeated = [0; LINE + WIDEST];
                // SAFETY: the three parts make up the item, and the middle one is aligned. Each
                // takes at most a line of `repeated`, from less than `W` bytes in.
                unsafe {
                    for chunk in repeated.chunks_mut(V::BYTES) {
                        V::splat::<W>(src).store(chunk.as_mut_ptr());
                    }
                    // A line may start in the middle of a misaligned element.
                    let at_line = repeated.as_ptr().add(start % W);
                    let value = V::load(at_line);
                    ptr::copy_nonoverlapping(repeated.as_ptr(), dst, start);
                    for vector in 0..(end - start) / V::BYTES {
                        isa::stream(value, dst.add(start + vector * V::BYTES));
                    }
                    ptr::copy_nonoverlapping(at_line, dst.add(end), block.width - end);
                }
            }
        }
    }
}
