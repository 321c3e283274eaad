//! Moves short runs of bytes, *items*, between looked-up offsets and evenly spaced ones, for each of some rows.
//!
//! The *indexed* side is the one that a table leads to: the destination of a scatter, or the source of a gather. The other
//! is the *listed* side.
//!
//! Each loop makes a group of loads before it makes their stores. Where speculative store bypass is
//! off, as on many cloud machines, no load passes a store whose address is still being worked out.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::table::OffsetTable;
use crate::backend::cpu::isa::{self, Entry, InstructionSet, LINE, Vector, VectorKernel};
use crate::plan::{Axis, Direction};

/// The most bytes in an item that a copier would not move faster.
pub(in crate::backend::cpu) const WIDEST: usize = 2 << 10;
/// A table is replayed for each item of a block that has no more.
pub(in crate::backend::cpu) const FEW_ITEMS: usize = 8;

const GROUP: usize = 4;

/// What a dropped position reads.
pub(in crate::backend::cpu) static ZEROS: [u8; WIDEST] = [0; WIDEST];

/// Items are moved in order, so where places repeat in a scatter, the last wins.
#[derive(Clone, Copy)]
pub(in crate::backend::cpu) struct Transfer {
    pub direction: Direction,
    pub table: OffsetTable,
    /// The distance between items on the listed side.
    pub step: isize,
    pub rows: TransferRows,
    pub width: usize,
    /// Whether to prefetch the lines of the indexed side.
    pub prefetches: bool,
    /// Whether each offset is at least an item past the one before.
    pub ascends: bool,
}

/// An axis along which one table serves again.
#[derive(Clone, Copy)]
pub(in crate::backend::cpu) struct TransferRows {
    pub len: usize,
    pub indexed: isize,
    pub listed: isize,
}

impl Transfer {
    /// `rows` have the strides of the destination and the source.
    #[inline(always)]
    pub fn new(
        direction: Direction,
        rows: Axis,
        (table, step): (OffsetTable, isize),
        width: usize,
    ) -> Self {
        let (len, (indexed, listed)) = match direction {
            Direction::Scatter => (rows.len, (rows.dst, rows.src)),
            Direction::Gather => (rows.len, (rows.src, rows.dst)),
        };
        Self {
            direction,
            table,
            step,
            rows: TransferRows {
                len,
                indexed,
                listed,
            },
            width,
            prefetches: false,
            ascends: false,
        }
    }

    /// # Safety
    /// It is the [`kernel`] for this width and direction. Each offset that the table keeps has an item in each row, as has each
    /// position on the listed side, and the two sides lie apart. A gather that drops has items of at most [`WIDEST`] bytes.
    #[inline(always)]
    pub unsafe fn run(&self, kernel: Entry<Self>, dst: *mut u8, src: *const u8) {
        // SAFETY: the kernel takes the indexed side first, and writes only to the destination.
        unsafe {
            match self.direction {
                Direction::Scatter => kernel(dst, src, self),
                Direction::Gather => kernel(src.cast_mut(), dst, self),
            }
        }
    }
}

pub(in crate::backend::cpu) fn kernel(
    isa: InstructionSet,
    width: usize,
    direction: Direction,
) -> Entry<Transfer> {
    fn sized<const GATHERS: bool>(isa: InstructionSet, width: usize) -> Entry<Transfer> {
        // Up to 16 bytes, wider registers have nothing to add.
        let portable = InstructionSet::Portable;
        match width {
            1 => portable.entry::<Move<1, false, GATHERS>>(),
            2 => portable.entry::<Move<2, false, GATHERS>>(),
            3 => portable.entry::<Move<2, true, GATHERS>>(),
            4 => portable.entry::<Move<4, false, GATHERS>>(),
            5..8 => portable.entry::<Move<4, true, GATHERS>>(),
            8 => portable.entry::<Move<8, false, GATHERS>>(),
            9..16 => portable.entry::<Move<8, true, GATHERS>>(),
            16 => portable.entry::<Move<16, false, GATHERS>>(),
            17..=32 => portable.entry::<Move<16, true, GATHERS>>(),
            33..=64 => isa.narrow_entry::<Move<32, true, GATHERS>>(),
            _ => isa.entry::<Move<LINE, true, GATHERS>>(),
        }
    }
    match direction {
        Direction::Scatter => sized::<false>(isa, width),
        Direction::Gather => sized::<true>(isa, width),
    }
}

/// Moves `W` bytes from the front of each item and, if `TWICE`, from its back. Lines also move all between.
struct Move<const W: usize, const TWICE: bool, const GATHERS: bool>;

impl<const W: usize, const TWICE: bool, const GATHERS: bool> Move<W, TWICE, GATHERS> {
    /// How many items early a line is prefetched.
    const AHEAD: usize = if W == LINE { 4 } else { 32 };

    /// # Safety
    /// `V`'s instructions are available. Each pointer has an item of `width` bytes, apart from the other side's, but a
    /// destination of lines may be null.
    #[inline(always)]
    unsafe fn group<V: Vector, const N: usize>(
        indexed: [*mut u8; N],
        listed: [*mut u8; N],
        width: usize,
    ) {
        debug_assert!(width == W || (TWICE && width > W && (width <= 2 * W || W == LINE)));
        let (dst, src) = if GATHERS {
            (listed, indexed)
        } else {
            (indexed, listed)
        };
        // SAFETY: each pointer but a null one has an item, apart from the other side's, and every move lies within it.
        unsafe {
            if !TWICE && W <= 8 {
                let mut items = [[0u8; W]; N];
                for at in 0..N {
                    items[at] = src[at].cast::<[u8; W]>().read();
                }
                for at in 0..N {
                    dst[at].cast::<[u8; W]>().write(items[at]);
                }
                return;
            }
            for at in 0..N {
                let (dst, src, back) = (dst[at], src[at], width - W);
                if W == LINE && dst.is_null() {
                    continue;
                }
                ptr::copy_nonoverlapping(src, dst, W);
                let mut done = W - dst.addr() % W;
                while W == LINE && done < back {
                    V::load(src.add(done)).store(dst.add(done));
                    done += V::BYTES;
                }
                if TWICE {
                    ptr::copy_nonoverlapping(src.add(back), dst.add(back), W);
                }
            }
        }
    }

    #[inline(always)]
    fn prefetch(item: *const u8, width: usize) {
        isa::prefetch(item);
        let mut at = LINE;
        while W == LINE && at < width {
            isa::prefetch(item.wrapping_add(at));
            at += LINE;
        }
        if TWICE && W >= 16 {
            isa::prefetch(item.wrapping_add(width - 1));
        }
    }

    /// Gives a loop all the registers, unless it needs the caller's instruction set.
    #[inline(always)]
    fn by_itself<R>(body: impl FnOnce() -> R) -> R {
        #[inline(never)]
        fn call<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        if W <= 16 { call(body) } else { body() }
    }

    /// A group of rows, which share each place.
    ///
    /// # Safety
    /// As [`Transfer::run`], for that many rows, and `V`'s instructions are available. No position is dropped.
    #[inline(always)]
    unsafe fn rows<V: Vector, const PREFETCHES: bool>(
        indexed: *mut u8,
        mut listed: *mut u8,
        transfer: &Transfer,
    ) {
        let Transfer {
            table,
            step,
            rows,
            width,
            ..
        } = *transfer;
        // In turn, each of the next group's rows. Between them, the places that share a line cover them all.
        let ahead = spaced(
            indexed.wrapping_offset(GROUP as isize * rows.indexed),
            rows.indexed,
        );
        // SAFETY: no position is dropped, so each has an item on both sides in each row of the group.
        unsafe {
            for at in 0..table.len {
                let place = table.get(at);
                if PREFETCHES {
                    Self::prefetch(ahead[at % GROUP].wrapping_offset(place), width);
                }

                Self::group::<V, GROUP>(
                    spaced(indexed.offset(place), rows.indexed),
                    spaced(listed, rows.listed),
                    width,
                );
                listed = listed.wrapping_offset(step);
            }
        }
    }

    /// So many `groups` of rows, one place at a time: for rows too short to loop over.
    ///
    /// # Safety
    /// As [`Self::rows`], for each group.
    #[inline(always)]
    unsafe fn columns<V: Vector>(
        indexed: *mut u8,
        listed: *mut u8,
        groups: usize,
        transfer: &Transfer,
    ) {
        let Transfer {
            table,
            step,
            rows,
            width,
            ..
        } = *transfer;
        // SAFETY: no position is dropped, so each has an item on both sides in each row of the groups.
        unsafe {
            for at in 0..table.len {
                let (mut indexed, mut listed) = (
                    indexed.offset(table.get(at)),
                    listed.offset(at as isize * step),
                );
                for _ in 0..groups {
                    Self::group::<V, GROUP>(
                        spaced(indexed, rows.indexed),
                        spaced(listed, rows.listed),
                        width,
                    );
                    indexed = indexed.wrapping_offset(GROUP as isize * rows.indexed);
                    listed = listed.wrapping_offset(GROUP as isize * rows.listed);
                }
            }
        }
    }

    /// Where position `at` leads. If it is dropped, a gather reads zeros, and a scatter writes to `sink` or, for lines, nowhere.
    ///
    /// # Safety
    /// `at` is in the table.
    #[inline(always)]
    unsafe fn or_spare(
        indexed: *mut u8,
        (table, at): (OffsetTable, usize),
        sink: *mut u8,
    ) -> *mut u8 {
        let spare = match (GATHERS, W) {
            (true, _) => ZEROS.as_ptr().cast_mut(),
            (false, LINE) => ptr::null_mut(),
            (false, _) => sink,
        };
        // SAFETY: `at` is in the table.
        unsafe {
            select_unpredictable(
                table.is_dropped(at),
                spare,
                indexed.wrapping_offset(table.get(at)),
            )
        }
    }

    /// The groups of one row's items in `range`, for as long as there are some further on if it `PREFETCHES`. It returns where it
    /// stopped.
    ///
    /// # Safety
    /// As [`Self::whole_row`], and `range` lies within the table.
    #[inline(always)]
    unsafe fn row<V: Vector, const PREFETCHES: bool, const DROPS: bool>(
        [indexed, listed, sink]: [*mut u8; 3],
        range: Range<usize>,
        transfer: &Transfer,
    ) -> usize {
        let Transfer {
            table, step, width, ..
        } = *transfer;
        let (mut at, end) = (
            range.start,
            range
                .end
                .saturating_sub(GROUP - 1 + if PREFETCHES { Self::AHEAD } else { 0 }),
        );
        let mut listed = listed.wrapping_offset(at as isize * step);
        // SAFETY: every position that is looked up is below `range.end`, and each that is kept has an item on both sides. The
        // sink has room for any item but lines.
        unsafe {
            while at < end {
                let mut group = [indexed; GROUP];
                for (number, item) in group.iter_mut().enumerate() {
                    *item = if DROPS {
                        Self::or_spare(indexed, (table, at + number), sink)
                    } else {
                        indexed.offset(table.get(at + number))
                    };
                    if PREFETCHES {
                        Self::prefetch(
                            indexed.wrapping_offset(table.get(at + number + Self::AHEAD)),
                            width,
                        );
                    }
                }
                Self::group::<V, GROUP>(group, spaced(listed, step), width);
                (at, listed) = (at + GROUP, listed.wrapping_offset(GROUP as isize * step));
            }
        }
        at
    }

    /// As [`Self::row`], for places that ascend: those that follow each other, as in a dense mask, are moved as one.
    ///
    /// # Safety
    /// As [`Self::whole_row`]. No position is dropped, and items are `W` bytes, side by side on the listed side.
    #[inline(always)]
    unsafe fn stretches<V: Vector>(
        sides @ [indexed, listed, _]: [*mut u8; 3],
        transfer: &Transfer,
    ) -> usize {
        const STRETCH: usize = 16;

        let (table, mut at) = (transfer.table, 0);
        // SAFETY: each position has an item on both sides. Offsets ascend by at least `W`, so a stretch that spans no more than
        // its items is contiguous.
        unsafe {
            while at + STRETCH <= table.len {
                let first = table.get(at);
                if table.get(at + STRETCH - 1) - first == ((STRETCH - 1) * W) as isize {
                    let (indexed, listed) = (indexed.offset(first), listed.add(at * W));
                    let (dst, src) = if GATHERS {
                        (listed, indexed)
                    } else {
                        (indexed, listed)
                    };
                    ptr::copy_nonoverlapping(src, dst, STRETCH * W);
                } else {
                    Self::row::<V, false, false>(sides, at..at + STRETCH, transfer);
                }
                at += STRETCH;
            }
        }
        at
    }

    /// # Safety
    /// As [`Transfer::run`], for one row, and `V`'s instructions are available. `sink` has a writable line, and no position is
    /// dropped unless it `DROPS`.
    #[inline(always)]
    unsafe fn whole_row<V: Vector, const DROPS: bool>(
        sides @ [indexed, listed, sink]: [*mut u8; 3],
        transfer: &Transfer,
    ) {
        let Transfer {
            table, step, width, ..
        } = *transfer;
        let mut at = 0;
        // SAFETY: every position is in the table, and has an item on both sides or is dropped.
        unsafe {
            if transfer.prefetches {
                for first in 0..table.len.min(Self::AHEAD) {
                    Self::prefetch(indexed.wrapping_offset(table.get(first)), width);
                }
                at = Self::by_itself(
                    #[inline(always)]
                    || Self::row::<V, true, DROPS>(sides, 0..table.len, transfer),
                );
            } else if !TWICE && !DROPS && transfer.ascends && step == W as isize {
                at = Self::by_itself(
                    #[inline(always)]
                    || Self::stretches::<V>(sides, transfer),
                );
            }
            for at in Self::by_itself(
                #[inline(always)]
                || Self::row::<V, false, DROPS>(sides, at..table.len, transfer),
            )..table.len
            {
                let item = Self::or_spare(indexed, (table, at), sink);
                Self::group::<V, 1>([item], [listed.offset(at as isize * step)], width);
            }
        }
    }
}

#[inline(always)]
fn spaced(first: *mut u8, step: isize) -> [*mut u8; GROUP] {
    let third = first.wrapping_offset(2 * step);
    [
        first,
        first.wrapping_offset(step),
        third,
        third.wrapping_offset(step),
    ]
}

impl<const W: usize, const TWICE: bool, const GATHERS: bool> VectorKernel
    for Move<W, TWICE, GATHERS>
{
    type Args = Transfer;

    #[inline(always)]
    unsafe fn run<V: Vector>(indexed: *mut u8, listed: *const u8, &transfer: &Transfer) {
        /// Rows of so few places are taken by columns, so many bytes of them at a time.
        const FEW_POSITIONS: usize = 16;
        const COLUMNS_BYTES: usize = 4 << 10;

        let Transfer { table, rows, .. } = transfer;
        let mut sink = MaybeUninit::<[u8; LINE]>::uninit();
        let mut row = 0;
        // SAFETY: each position that is kept has an item on both sides in each row, and only `whole_row` meets any other. A
        // gather's listed side is writable.
        unsafe {
            while row < rows.len {
                let indexed = indexed.wrapping_offset(row as isize * rows.indexed);
                let listed = listed.offset(row as isize * rows.listed).cast_mut();
                let (sides, groups) = (
                    [indexed, listed, sink.as_mut_ptr().cast()],
                    (rows.len - row) / GROUP,
                );
                row += if table.may_drop() {
                    Self::whole_row::<V, true>(sides, &transfer);
                    1
                } else if W > 16 || groups == 0 {
                    Self::whole_row::<V, false>(sides, &transfer);
                    1
                } else if table.len <= FEW_POSITIONS && rows.indexed.unsigned_abs() <= 2 * LINE {
                    let groups =
                        groups.min(COLUMNS_BYTES / GROUP / rows.indexed.unsigned_abs().max(1));
                    Self::by_itself(
                        #[inline(always)]
                        || Self::columns::<V>(indexed, listed, groups, &transfer),
                    );
                    groups * GROUP
                } else if transfer.prefetches {
                    Self::by_itself(
                        #[inline(always)]
                        || Self::rows::<V, true>(indexed, listed, &transfer),
                    );
                    GROUP
                } else {
                    Self::by_itself(
                        #[inline(always)]
                        || Self::rows::<V, false>(indexed, listed, &transfer),
                    );
                    GROUP
                };
            }
        }
    }
}
