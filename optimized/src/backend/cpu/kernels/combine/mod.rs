//! Accumulation (rules U): each element becomes `element op value`, at one position after another.

mod arithmetic;

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use self::arithmetic::{ADD, Half, MAXIMUM, MINIMUM, MULTIPLY, Number};
use super::index::table::OffsetTable;
use crate::backend::cpu::isa::{self, Entry, InstructionSet, LINE, VECTOR, Vector, VectorKernel};
use crate::plan::Axis;
use crate::{DType, Reduction, bf16, f16};

/// A run of `columns` at each offset of the `table`, in each of the `rows`.
#[derive(Clone, Copy)]
pub(in crate::backend::cpu) struct Updates {
    pub table: OffsetTable,
    /// The distance in the source from one position to the next.
    pub step: isize,
    pub rows: Axis,
    pub columns: Axis,
    /// Whether to prefetch the destination's lines.
    pub prefetches: bool,
}

impl Updates {
    /// With no positions.
    #[inline(always)]
    pub fn of_rows(rows: Axis, columns: Axis) -> Self {
        Self {
            table: OffsetTable::HERE,
            step: 0,
            rows,
            columns,
            prefetches: false,
        }
    }
}

/// The kernel for a reduction that `dtype` has (U3). Its two sides lie apart.
pub(in crate::backend::cpu) fn kernel(
    isa: InstructionSet,
    reduction: Reduction,
    dtype: DType,
) -> Entry<Updates> {
    macro_rules! entry {
        ($type:ty, $reduction:ident) => {
            isa.narrow_entry::<Combine<$type, $reduction, { VECTOR / size_of::<<$type as Number>::Bits>() }>>()
        };
    }
    /// Sums and products wrap, so they need not know of a sign.
    macro_rules! all_four {
        ($type:ty, $unsigned:ty) => {
            match reduction {
                Reduction::Add => entry!($unsigned, ADD),
                Reduction::Multiply => entry!($unsigned, MULTIPLY),
                Reduction::Minimum => entry!($type, MINIMUM),
                Reduction::Maximum => entry!($type, MAXIMUM),
            }
        };
    }
    match dtype {
        DType::Bool => match reduction {
            Reduction::Add | Reduction::Maximum => entry!(bool, MAXIMUM),
            Reduction::Multiply | Reduction::Minimum => entry!(bool, MINIMUM),
        },
        DType::I8 => all_four!(i8, u8),
        DType::I16 => all_four!(i16, u16),
        DType::I32 => all_four!(i32, u32),
        DType::I64 => all_four!(i64, u64),
        DType::U8 => all_four!(u8, u8),
        DType::U16 => all_four!(u16, u16),
        DType::U32 => all_four!(u32, u32),
        DType::U64 => all_four!(u64, u64),
        DType::F16 => all_four!(Half<f16, 0x3ff>, Half<f16, 0x3ff>),
        DType::BF16 => all_four!(Half<bf16, 0x7f>, Half<bf16, 0x7f>),
        DType::F32 => all_four!(f32, f32),
        DType::F64 => all_four!(f64, f64),
        DType::Complex64 => entry!([f32; 2], ADD),
        DType::Complex128 => entry!([f64; 2], ADD),
        _ => unreachable!("{dtype} was refused (U3)"),
    }
}

/// `LANES` numbers make a vector.
struct Combine<T, const REDUCTION: u8, const LANES: usize>(PhantomData<T>);

impl<T: Number, const REDUCTION: u8, const LANES: usize> Combine<T, REDUCTION, LANES> {
    const WIDTH: isize = size_of::<T::Bits>() as isize;

    /// # Safety
    /// `V`'s instructions are available, and `dst` has `N` elements.
    #[inline(always)]
    unsafe fn apply<V: Vector, const N: usize>(dst: *mut u8, values: [T::Bits; N]) {
        let elements = dst.cast::<[T::Bits; N]>();
        // SAFETY: there are so many, and any bits are a number.
        unsafe {
            elements.write_unaligned(T::combine::<V, REDUCTION, N>(
                elements.read_unaligned(),
                values,
            ));
        }
    }

    /// # Safety
    /// `src` has `N` elements.
    #[inline(always)]
    unsafe fn read<const N: usize>(src: *const u8) -> [T::Bits; N] {
        // SAFETY: there are so many, and any bits are a number.
        unsafe { src.cast::<[T::Bits; N]>().read_unaligned() }
    }

    /// One element at each position, for as many as make whole groups, which it returns. As in a transfer, a group is
    /// looked up before any of it is written. It is `CAREFUL` if it drops or prefetches.
    ///
    /// # Safety
    /// As [`VectorKernel::run`], for one row.
    #[inline(always)]
    unsafe fn scattered<V: Vector, const CAREFUL: bool>(
        dst: *mut u8,
        mut src: *const u8,
        &Updates { table, step, .. }: &Updates,
    ) -> usize {
        const GROUP: usize = 8;
        const AHEAD: usize = 48;

        // Dropped positions go here, in turns, so that none waits for the one before.
        let mut sink = [T::Bits::default(); GROUP];
        let mut at = 0;
        // SAFETY: each position is in the table, and leads to an element or is dropped.
        unsafe {
            while at + GROUP <= table.len {
                let mut group = [dst; GROUP];
                for (number, element) in group.iter_mut().enumerate() {
                    *element = dst.wrapping_offset(table.get(at + number));
                    if CAREFUL {
                        let spare = (&raw mut sink[number]).cast();
                        *element =
                            select_unpredictable(table.is_dropped(at + number), spare, *element);
                        let later = (at + number + AHEAD).min(table.len - 1);
                        isa::prefetch(dst.wrapping_offset(table.get(later)));
                    }
                }
                for element in group {
                    Self::apply::<V, 1>(element, Self::read(src));
                    src = src.wrapping_offset(step);
                }
                at = isa::opaque((at + GROUP) as isize) as usize;
            }
        }
        at
    }

    /// One element at each position, where neighbours mostly lead to the same: its total then stays in a register.
    ///
    /// # Safety
    /// As [`VectorKernel::run`], for one row. No position is dropped.
    #[inline(always)]
    unsafe fn segments<V: Vector>(
        dst: *mut u8,
        mut src: *const u8,
        &Updates { table, step, .. }: &Updates,
    ) {
        let mut at = 0;
        // SAFETY: each position is in the table, and leads to an element.
        unsafe {
            while at < table.len {
                let (number, element) = (table.number(at), dst.offset(table.get(at)));
                let mut total = Self::read::<1>(element);
                while at < table.len && table.number(at) == number {
                    total = T::combine::<V, REDUCTION, 1>(total, Self::read(src));
                    (at, src) = (at + 1, src.wrapping_offset(step));
                }
                element.cast::<[T::Bits; 1]>().write_unaligned(total);
            }
        }
    }

    /// It prefetches what lies `ahead` of the destination. The counts are hidden, since the loops that a compiler makes of
    /// plain ones are five times the size.
    ///
    /// # Safety
    /// `V`'s instructions are available, and both sides have the columns.
    #[inline(always)]
    unsafe fn run_of<V: Vector>(mut dst: *mut u8, mut src: *const u8, columns: Axis, ahead: isize) {
        let mut left = columns.len as isize;
        // SAFETY: `left` elements remain on both sides.
        unsafe {
            if const { V::IN_GROUPS }
                && left >= LANES as isize
                && columns.dst == Self::WIDTH
                && [0, Self::WIDTH].contains(&columns.src)
            {
                // One value becomes a vector that never moves on, so that one loop serves for both.
                let repeated = [Self::read::<1>(src)[0]; LANES];
                let step = LANES as isize * columns.src;
                let mut values = if step == 0 {
                    repeated.as_ptr().cast()
                } else {
                    src
                };
                // The last vector overlaps the one before, so it is worked out first.
                let back = left - LANES as isize;
                let end = dst.offset(back * Self::WIDTH);
                let last = T::combine::<V, REDUCTION, LANES>(
                    Self::read(end),
                    Self::read(values.offset(back * columns.src)),
                );
                while left > 2 * LANES as isize {
                    isa::prefetch(dst.wrapping_offset(ahead));
                    Self::apply::<V, LANES>(dst, Self::read(values));
                    Self::apply::<V, LANES>(dst.add(VECTOR), Self::read(values.offset(step)));
                    (dst, values) = (dst.add(2 * VECTOR), values.offset(2 * step));
                    left = isa::opaque(left - 2 * LANES as isize);
                }
                if left > LANES as isize {
                    Self::apply::<V, LANES>(dst, Self::read(values));
                }
                return end.cast::<[T::Bits; LANES]>().write_unaligned(last);
            }
            while left > 0 {
                Self::apply::<V, 1>(dst, Self::read(src));
                dst = dst.wrapping_offset(columns.dst);
                src = src.wrapping_offset(columns.src);
                left = isa::opaque(left - 1);
            }
        }
    }
}

impl<T: Number, const REDUCTION: u8, const LANES: usize> VectorKernel
    for Combine<T, REDUCTION, LANES>
{
    type Args = Updates;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, updates: &Updates) {
        /// How many runs early, and for how many of its bytes, a run is prefetched.
        const AHEAD: (usize, usize) = (4, 8 * LINE);

        let Updates {
            table,
            step,
            rows,
            columns,
            prefetches,
        } = *updates;
        let prefetched = (columns.len * size_of::<T::Bits>()).min(AHEAD.1);
        // SAFETY: there is a run at each position that is not dropped, in each row.
        unsafe {
            let is_segmented = const { V::IN_GROUPS } && columns.len == 1 && table.is_segmented();
            for row in 0..rows.len as isize {
                let (dst, src) = (
                    dst.wrapping_offset(row * rows.dst),
                    src.offset(row * rows.src),
                );
                let done = if const { !V::IN_GROUPS } || columns.len > 1 {
                    0
                } else if is_segmented {
                    Self::segments::<V>(dst, src, updates);
                    continue;
                } else if table.may_drop() || prefetches {
                    Self::scattered::<V, true>(dst, src, updates)
                } else {
                    Self::scattered::<V, false>(dst, src, updates)
                };
                for at in done..table.len {
                    if prefetches && at + AHEAD.0 < table.len {
                        let (next, mut line) = (dst.wrapping_offset(table.get(at + AHEAD.0)), 0);
                        while line < prefetched as isize {
                            isa::prefetch(next.wrapping_offset(line));
                            line = isa::opaque(line + LINE as isize);
                        }
                    }
                    if let Some(offset) = table.get_if_kept(at) {
                        let src = src.offset(at as isize * step);
                        let next = table.get(table.len.min(at + 1 + usize::from(prefetches)) - 1);
                        Self::run_of::<V>(
                            dst.wrapping_offset(offset),
                            src,
                            columns,
                            next.wrapping_sub(offset),
                        );
                    }
                }
            }
        }
    }
}
