//! Turns the entries of integer arrays into byte offsets.
//!
//! Each entry is read once, and its offset is used only if that very value is in range. So an array that another thread changes
//! never leads outside `x` (F6).

use std::cell::Cell;
use std::hint::select_unpredictable;
use std::marker::PhantomData;

use super::table::DROPPED;
use crate::DType;
use crate::backend::cpu::axes;
use crate::backend::cpu::isa::{self, Entry, InstructionSet, Vector, VectorKernel};
use crate::plan::{Axis, EntryRange, Lookup};

pub(in crate::backend::cpu) trait Integer:
    Copy + Ord + Into<i128> + Sync
{
}

impl<T: Copy + Ord + Into<i128> + Sync> Integer for T {}

/// The instance of a generic function for the entries of an array.
macro_rules! for_entries {
    ($dtype:expr, $function:ident) => {
        match $dtype {
            crate::DType::I8 => $function::<i8>,
            crate::DType::I16 => $function::<i16>,
            crate::DType::I32 => $function::<i32>,
            crate::DType::U8 => $function::<u8>,
            crate::DType::U16 => $function::<u16>,
            crate::DType::U32 => $function::<u32>,
            crate::DType::U64 => $function::<u64>,
            _ => $function::<i64>,
        }
    };
}
pub(in crate::backend::cpu) use for_entries;

/// How one array adds to a table.
pub(in crate::backend::cpu) struct OffsetTerm {
    rows: Axis,
    /// Contiguous in the table.
    columns: Axis,
    extent: usize,
    /// What is added to a negative entry.
    wrap: isize,
    stride: isize,
    /// Whether it sets the offsets, where later terms add to them.
    is_first: bool,
    /// Set if an entry is out of range.
    drops: Cell<bool>,
}

/// Sets the offsets of a table from an array if it `is_first`, or else adds to them. Says whether any entry is out of range.
///
/// `axes` have the table as their destination, and the entries as their source. If it `is_hopeful`, a negative entry is out of
/// range too, and the table is of no use after one. Otherwise that position is dropped.
///
/// # Safety
/// The entries are readable, and the table has an offset for each, in row-major order, and room for [`SPLAT`] more.
pub(in crate::backend::cpu) unsafe fn add_term(
    (table, entries): (*mut isize, *const u8),
    axes: &[Axis],
    (lookup, dtype): (Lookup, DType),
    [is_first, is_hopeful]: [bool; 2],
    isa: InstructionSet,
) -> bool {
    fn kernel<T: Integer>(
        term: &OffsetTerm,
        is_hopeful: bool,
        isa: InstructionSet,
    ) -> Entry<OffsetTerm> {
        // Any vector unit can multiply 32-bit numbers.
        let is_narrow = i32::try_from(term.extent).is_ok() && i32::try_from(term.stride).is_ok();
        match (
            is_narrow && term.columns.src == size_of::<T>() as isize,
            is_hopeful,
        ) {
            (true, true) => isa.entry::<Contiguous<T, true>>(),
            (true, false) => isa.entry::<Contiguous<T, false>>(),
            (false, true) => one_by_one::<T, true>,
            (false, false) => one_by_one::<T, false>,
        }
    }

    let (extent, stride, wraps) = match lookup {
        Lookup::Integers {
            extent,
            stride,
            range,
        } => (
            extent,
            stride,
            range == EntryRange::Checked && dtype != DType::U64,
        ),
        _ => (usize::MAX, 1, false),
    };
    let (outer, columns) = axes::split_inner(axes);
    let (outer, rows) = axes::split_inner(outer);
    let term = OffsetTerm {
        rows,
        columns,
        extent,
        wrap: if wraps { extent as isize } else { 0 },
        stride,
        is_first,
        drops: Cell::new(false),
    };
    let add = for_entries!(dtype, kernel)(&term, is_hopeful, isa);
    // SAFETY: these are blocks of the entries, and of the table in ascending order.
    axes::for_each_offset(outer, |to, from| unsafe {
        add(table.byte_offset(to).cast(), entries.offset(from), &term)
    });
    term.drops.get()
}

impl OffsetTerm {
    /// `before`, moved by `entry`, and whether that is out of range. It is `NARROW` if the extent and the stride fit 32 bits.
    #[inline(always)]
    fn added<const NARROW: bool, const HOPEFUL: bool>(
        [extent, wrap, stride]: [isize; 3],
        before: isize,
        entry: impl Integer,
    ) -> (isize, bool) {
        let entry = entry.into() as i64;
        let steps = if HOPEFUL || entry >= 0 {
            entry
        } else {
            entry.wrapping_add(wrap as i64)
        };
        let narrowed = |factor: isize| {
            if NARROW {
                factor as i32 as isize
            } else {
                factor
            }
        };
        let sum = before.wrapping_add(narrowed(steps as isize).wrapping_mul(narrowed(stride)));
        // An extent of -1 is that of a list of offsets, which may be any numbers.
        let is_outside = (NARROW || extent >= 0) && steps as u64 >= extent as u64;
        let is_dropped = !HOPEFUL && (is_outside | (before == DROPPED));
        (select_unpredictable(is_dropped, DROPPED, sum), is_outside)
    }

    #[inline(always)]
    fn numbers(&self) -> [isize; 3] {
        [self.extent as isize, self.wrap, self.stride]
    }
}

/// How many copies of a repeated offset are stored at once.
pub(in crate::backend::cpu) const SPLAT: usize = 4;

/// # Safety
/// The term's rows and columns are in the entries and in the table, which has room for [`SPLAT`] more.
unsafe fn one_by_one<T: Integer, const HOPEFUL: bool>(
    table: *mut u8,
    entries: *const u8,
    term: &OffsetTerm,
) {
    let OffsetTerm {
        rows,
        columns,
        is_first,
        ..
    } = *term;
    let (table, numbers, mut drops) = (table.cast::<isize>(), term.numbers(), false);
    // SAFETY: each is an entry, and its offset.
    unsafe {
        let mut added = |before, row: usize, column: usize| {
            let entry = entries.offset(row as isize * rows.src + column as isize * columns.src);
            let (offset, is_outside) = OffsetTerm::added::<false, HOPEFUL>(
                numbers,
                before,
                entry.cast::<T>().read_unaligned(),
            );
            drops |= is_outside;
            offset
        };
        if is_first && columns.src == 0 {
            // A splat runs on into later rows, or the room after them.
            for row in 0..rows.len {
                let (splat, offsets) = ([added(0, row, 0); SPLAT], table.add(row * columns.len));
                offsets.cast::<[isize; SPLAT]>().write(splat);
                let mut at = SPLAT;
                while at < columns.len {
                    offsets.add(at).cast::<[isize; SPLAT]>().write(splat);
                    at = isa::opaque((at + SPLAT) as isize) as usize;
                }
            }
            return term.drops.set(term.drops.get() | drops);
        }
        for row in 0..rows.len {
            let offsets = table.add(row * columns.len);
            for at in 0..columns.len {
                *offsets.add(at) = added(if is_first { 0 } else { *offsets.add(at) }, row, at);
            }
        }
    }
    term.drops.set(term.drops.get() | drops);
}

/// For a narrow term whose columns are contiguous.
struct Contiguous<T, const HOPEFUL: bool>(PhantomData<T>);

impl<T: Integer, const HOPEFUL: bool> VectorKernel for Contiguous<T, HOPEFUL> {
    type Args = OffsetTerm;

    #[inline(always)]
    unsafe fn run<V: Vector>(table: *mut u8, entries: *const u8, term: &OffsetTerm) {
        let OffsetTerm {
            rows,
            columns,
            is_first,
            ..
        } = *term;
        // SAFETY: each is an entry, and its offset.
        unsafe {
            if const { !V::IN_GROUPS } {
                return one_by_one::<T, HOPEFUL>(table, entries, term);
            }
            let (table, numbers, mut drops) = (table.cast::<isize>(), term.numbers(), 0u64);
            for row in 0..rows.len {
                let offsets = table.add(row * columns.len);
                let entries = entries.offset(row as isize * rows.src).cast::<T>();
                for at in 0..columns.len {
                    let before = if is_first { 0 } else { *offsets.add(at) };
                    let entry = entries.add(at).read_unaligned();
                    let (offset, is_outside) =
                        OffsetTerm::added::<true, HOPEFUL>(numbers, before, entry);
                    (*offsets.add(at), drops) = (offset, drops | u64::from(is_outside));
                }
            }
            term.drops.set(term.drops.get() | (drops != 0));
        }
    }
}
