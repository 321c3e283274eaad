//! Items of up to two lines, one at a time, at any strides.

use std::marker::PhantomData;
use std::ptr;

use super::loops::{Loops, Offsets};
use super::runs::CopiedRuns;
use super::{Ahead, ItemBlock, walk};
use crate::backend::cpu::isa::{Entry, InstructionSet, VECTOR, Vector, VectorKernel, prefetch};
use crate::backend::cpu::steering::Kernel;
use crate::plan::Axis;

/// The kernel that copies an [`ItemBlock`] of items of `width` bytes as they are.
#[inline(always)]
pub(in crate::backend::cpu) fn plain(
    isa: InstructionSet,
    width: usize,
) -> (Kernel, Entry<ItemBlock>) {
    match moves(isa, width) {
        Some(entry) => (Kernel::Items, entry),
        // Short runs are seldom aligned, and narrower vectors straddle fewer lines.
        None => (Kernel::Run, isa.fitting(width / 5).entry::<CopiedRuns>()),
    }
}

/// The kernel that copies items of `width` bytes, unless they are longer than two lines.
#[inline(always)]
pub(in crate::backend::cpu) fn moves<I: ItemWalk>(
    isa: InstructionSet,
    width: usize,
) -> Option<Entry<I>> {
    // Up to 16 bytes, wider registers have nothing to add.
    let portable = InstructionSet::Portable;
    Some(match width {
        1 => portable.entry::<Moves<I, 1, false>>(),
        2 => portable.entry::<Moves<I, 2, false>>(),
        3 => portable.entry::<Moves<I, 2, true>>(),
        4 => portable.entry::<Moves<I, 4, false>>(),
        5..8 => portable.entry::<Moves<I, 4, true>>(),
        8 => portable.entry::<Moves<I, 8, false>>(),
        9..16 => portable.entry::<Moves<I, 8, true>>(),
        16 => portable.entry::<Moves<I, 16, false>>(),
        17..=32 => portable.entry::<Moves<I, 16, true>>(),
        33..=64 => isa.fitting(VECTOR).entry::<Moves<I, VECTOR, true>>(),
        65..=96 => isa.fitting(VECTOR).entry::<Moves<I, 48, true>>(),
        97..=128 => isa.fitting(VECTOR).entry::<Moves<I, 64, true>>(),
        _ => return None,
    })
}

/// Items of one width, and a way to reach them.
pub(in crate::backend::cpu) trait ItemWalk {
    fn width_and_ahead(&self) -> (usize, Ahead);

    /// `visit` is `#[inline(always)]`.
    fn for_each(&self, dst: *mut u8, src: *const u8, visit: impl Fn(*mut u8, *const u8));
}

impl ItemWalk for ItemBlock {
    #[inline(always)]
    fn width_and_ahead(&self) -> (usize, Ahead) {
        (self.width, self.ahead)
    }

    #[inline(always)]
    fn for_each(&self, dst: *mut u8, src: *const u8, visit: impl Fn(*mut u8, *const u8)) {
        let Self { rows, columns, .. } = *self;
        for (dst, src) in walk(rows, dst, src) {
            for (dst, src) in walk(columns, dst, src) {
                visit(dst, src);
            }
        }
    }
}

/// Items along any axes, reached through a table. It is for axes that are too short to loop over.
#[derive(Clone, Default)]
pub(in crate::backend::cpu) struct Listed {
    pub loops: Loops,
    width: usize,
}

impl Listed {
    /// Plans in place.
    pub fn plan(&mut self, axes: &[Axis], width: usize) {
        for &axis in axes {
            self.loops.add(Offsets::of(axis), axis.len, 1);
        }
        self.loops.finish();
        self.width = width;
    }
}

impl ItemWalk for Listed {
    #[inline(always)]
    fn width_and_ahead(&self) -> (usize, Ahead) {
        (self.width, Ahead::default())
    }

    #[inline(always)]
    fn for_each(&self, dst: *mut u8, src: *const u8, visit: impl Fn(*mut u8, *const u8)) {
        self.loops.for_each(
            dst,
            src,
            #[inline(always)]
            |item| visit(item.dst, item.src),
        );
    }
}

/// Moves `W` bytes from the front of each item and, if `TWICE`, from its back as well.
struct Moves<I, const W: usize, const TWICE: bool>(PhantomData<I>);

impl<I: ItemWalk, const W: usize, const TWICE: bool> VectorKernel for Moves<I, W, TWICE> {
    type Args = I;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, items: &I) {
        let (width, ahead) = items.width_and_ahead();
        debug_assert!(width == W || TWICE && (W..=2 * W).contains(&width));
        items.for_each(
            dst,
            src,
            #[inline(always)]
            |dst, src| {
                if ahead.is_some() {
                    prefetch(src.wrapping_offset(ahead.src));
                    prefetch(dst.wrapping_offset(ahead.dst));
                    if W >= 16 {
                        prefetch(src.wrapping_offset(ahead.src).wrapping_add(width - 1));
                        prefetch(dst.wrapping_offset(ahead.dst).wrapping_add(width - 1));
                    }
                }
                // SAFETY: both moves lie within the item, which is at least `W` bytes.
                unsafe {
                    ptr::copy_nonoverlapping(src, dst, W);
                    if TWICE {
                        ptr::copy_nonoverlapping(src.add(width - W), dst.add(width - W), W);
                    }
                }
            },
        );
    }
}

/// Copies `len` items of up to a vector, with less to set up than a kernel has: its arguments are in registers.
///
/// # Safety
/// The pointers are valid for the items, of which there is at least one, and the sides do not overlap.
#[inline(never)]
pub(in crate::backend::cpu) unsafe fn few(
    mut dst: *mut u8,
    mut src: *const u8,
    mut len: usize,
    dst_stride: isize,
    src_stride: isize,
    width: usize,
) {
    debug_assert!(len > 0 && (1..=VECTOR).contains(&width));
    macro_rules! each {
        ($half:literal, $twice:literal) => {
            loop {
                // SAFETY: both moves lie within the item, which is at least that wide.
                unsafe {
                    ptr::copy_nonoverlapping(src, dst, $half);
                    if $twice {
                        ptr::copy_nonoverlapping(
                            src.add(width - $half),
                            dst.add(width - $half),
                            $half,
                        );
                    }
                }
                len -= 1;
                if len == 0 {
                    return;
                }
                (dst, src) = (
                    dst.wrapping_offset(dst_stride),
                    src.wrapping_offset(src_stride),
                );
            }
        };
    }
    match width {
        16 => each!(16, false),
        17.. => each!(16, true),
        8.. => each!(8, true),
        4.. => each!(4, true),
        2.. => each!(2, true),
        _ => each!(1, false),
    }
}

/// Whether the loop over columns is so short that the one over rows should be innermost.
#[inline]
pub(in crate::backend::cpu) fn is_better_swapped(block: &ItemBlock) -> bool {
    block.width <= VECTOR && block.columns.len < 8 && block.rows.len > block.columns.len
}
