//! Copies that end sooner than choosing a kernel for them would.

use std::mem::MaybeUninit;

use super::axes;
use super::isa::{Entry, InstructionSet, VECTOR, Vector, VectorKernel};
use super::kernels::{ItemBlock, items};
use super::steering::Kernel;
use super::tuning::Tuning;
use crate::plan::{Axis, Plan, Rows};

/// The most runs, or single elements, in a small copy.
const MOST_MOVES: usize = 256;
/// The most bytes in a small copy, and in one that goes through a buffer.
const MOST_BYTES: usize = 64 << 10;
const MOST_BUFFERED: usize = 2 << 10;
/// Past this, glibc's `memcpy` uses a string instruction, which on some processors is twenty times slower when the two
/// sides start a few bytes apart in their pages.
const MOST_FOR_MEMCPY: usize = 2 << 10;

/// A run of elements, contiguous in the destination, at each position of some loops.
#[derive(Clone, Copy)]
struct SmallCopy<'a> {
    loops: &'a [Axis],
    run: usize,
    /// Whether a run repeats one element of the source. If not, it is contiguous there too.
    fills: bool,
}

/// Copies the bits of elements of `width` bytes along `axes`, in any order, if they are few. Says whether it did.
///
/// # Safety
/// The two sides are borrowed, and lie apart.
#[inline(always)]
pub(super) unsafe fn copy(dst: *mut u8, src: *const u8, axes: &[Axis], width: usize) -> bool {
    let tuning = Tuning::current();
    let Some(moves) = SmallCopy::if_few(axes, width, tuning) else {
        return false;
    };
    // SAFETY: these are the same elements.
    unsafe { moves.copy(dst, src, width, tuning) };
    true
}

/// As [`copy`], for rows.
///
/// # Safety
/// As [`copy`].
#[inline(always)]
pub(super) unsafe fn copy_rows(all: &Rows, width: usize) -> bool {
    let (Rows { dst, src, rows, .. }, bytes) = (*all, all.run * width);
    // SAFETY: these are the same elements.
    unsafe {
        if !all.fills && bytes <= VECTOR && rows.len <= 16 {
            items::few(dst, src, rows.len, rows.dst, rows.src, bytes);
            return true;
        }
        copy_apart(
            dst,
            src,
            &[rows, all.columns(width, width)][usize::from(rows.len == 1)..],
            width,
        )
    }
}

/// [`copy`], kept out of the way of the shortest copies.
///
/// # Safety
/// As [`copy`].
#[inline(never)]
unsafe fn copy_apart(dst: *mut u8, src: *const u8, axes: &[Axis], width: usize) -> bool {
    // SAFETY: the two sides are borrowed, and lie apart.
    unsafe { copy(dst, src, axes, width) }
}

/// Runs a plain copy whose sides may overlap, if it is small. Says whether it did.
///
/// # Safety
/// As [`Backend::run`](crate::backend::Backend::run).
#[inline]
pub(super) unsafe fn run(plan: &Plan) -> bool {
    let (dst, src, width) = (plan.dst, plan.src, plan.dst_width);
    if !plan.spans_meet() {
        // SAFETY: the sides are borrowed, and lie apart.
        return unsafe { copy_apart(dst, src, &plan.axes, width) };
    }
    let tuning = Tuning::current();
    let fits = plan.len() * width <= MOST_BUFFERED;
    let Some(moves) = SmallCopy::if_few(&plan.axes, width, tuning).filter(|_| fits) else {
        return false;
    };
    let mut buffer = MaybeUninit::<[u8; MOST_BUFFERED]>::uninit();
    let (buffer, run) = (
        buffer.as_mut_ptr().cast(),
        if moves.fills { 1 } else { moves.run },
    );
    let [inward, outward] = axes::through_buffer(moves.loops, run * width);
    // SAFETY: the source fits the buffer, and is there whole before the first write.
    unsafe {
        SmallCopy {
            loops: &inward,
            run,
            fills: false,
        }
        .copy(buffer, src, width, tuning);
        SmallCopy {
            loops: &outward,
            ..moves
        }
        .copy(dst, buffer, width, tuning);
    }
    true
}

impl<'a> SmallCopy<'a> {
    #[inline(always)]
    fn if_few(axes: &'a [Axis], width: usize, tuning: Tuning) -> Option<Self> {
        let (mut loops, mut run, mut fills) = (axes, 1, false);
        if let [outer @ .., inner] = axes
            && inner.dst == width as isize
        {
            fills = inner.src == 0 && inner.len * width >= VECTOR && width.is_power_of_two();
            if fills || inner.src == width as isize {
                (loops, run) = (outer, inner.len);
            }
        }
        let count = match loops {
            [] => 1,
            [only] => only.len,
            _ => axes::count(loops),
        };
        let is_small = count <= MOST_MOVES && count * run * width <= MOST_BYTES;
        (is_small && tuning.takes_shortcuts()).then_some(Self { loops, run, fills })
    }

    /// # Safety
    /// Both sides have the runs, and lie apart.
    #[inline(always)]
    unsafe fn copy(self, dst: *mut u8, src: *const u8, width: usize, tuning: Tuning) {
        tuning.record(Kernel::Small);
        let (bytes, isa) = (self.run * width, tuning.isa);
        // SAFETY: both sides have the runs and lie apart, and each kernel gets runs of a size that it takes.
        unsafe {
            match (self.loops, bytes, self.fills) {
                ([], ..=VECTOR, false) => items::few(dst, src, 1, 0, 0, bytes),
                ([], ..=MOST_FOR_MEMCPY, false) => src.copy_to_nonoverlapping(dst, bytes),
                ([only], ..=VECTOR, false) if only.len <= 16 => {
                    items::few(dst, src, only.len, only.dst, only.src, bytes)
                }
                (_, ..VECTOR, _) => repeat(items::plain(isa, bytes).1, self.loops, bytes, dst, src),
                _ => {
                    let entry = vectors(isa.fitting(bytes), if self.fills { width } else { 0 });
                    repeat(entry, self.loops, bytes, dst, src)
                }
            }
        }
    }
}

/// Runs `entry` on items of `width` bytes at each position of `loops`.
///
/// # Safety
/// `entry` is of an available instruction set and takes such items. Both sides have them, and lie apart.
#[inline(always)]
unsafe fn repeat(
    entry: Entry<ItemBlock>,
    loops: &[Axis],
    width: usize,
    dst: *mut u8,
    src: *const u8,
) {
    let (outer, block) = ItemBlock::innermost(loops, width);
    // SAFETY: each offset leads to a block of the items, on both sides.
    axes::for_each_offset(
        outer,
        #[inline(always)]
        |to, from| unsafe { entry(dst.offset(to), src.offset(from), &block) },
    );
}

/// The kernel for runs of at least a vector, which repeat an element of `filled` bytes unless that is 0.
#[inline(always)]
fn vectors(isa: InstructionSet, filled: usize) -> Entry<ItemBlock> {
    match filled {
        0 => isa.entry::<Vectors<0>>(),
        1 => isa.entry::<Vectors<1>>(),
        2 => isa.entry::<Vectors<2>>(),
        4 => isa.entry::<Vectors<4>>(),
        8 => isa.entry::<Vectors<8>>(),
        _ => isa.entry::<Vectors<16>>(),
    }
}

/// It neither looks ahead nor streams, so it has nothing to set up.
struct Vectors<const FILLED: usize>;

impl<const FILLED: usize> VectorKernel for Vectors<FILLED> {
    type Args = ItemBlock;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, block: &ItemBlock) {
        let (rows, columns, last) = (block.rows, block.columns, block.width - V::BYTES);
        for row in 0..rows.len as isize {
            for column in 0..columns.len as isize {
                // SAFETY: both sides have this run, in which each vector lies, at whole elements.
                unsafe {
                    let dst = dst.offset(row * rows.dst + column * columns.dst);
                    let src = src.offset(row * rows.src + column * columns.src);
                    let first = if FILLED == 0 {
                        V::load(src)
                    } else {
                        V::splat::<FILLED>(src)
                    };
                    let vector = |at: usize| {
                        if FILLED == 0 {
                            V::load(src.add(at))
                        } else {
                            first
                        }
                    };
                    first.store(dst);
                    // After the first, stores are aligned.
                    let mut at = V::BYTES - dst.addr() % V::BYTES / FILLED.max(1) * FILLED.max(1);
                    while at + V::BYTES < last {
                        vector(at).store(dst.add(at));
                        vector(at + V::BYTES).store(dst.add(at + V::BYTES));
                        at += 2 * V::BYTES;
                    }
                    vector(at.min(last)).store(dst.add(at.min(last)));
                    vector(last).store(dst.add(last));
                }
            }
        }
    }
}
