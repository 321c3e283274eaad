//! The loop around a conversion: in groups where rows are long and contiguous, and otherwise one element at a time.

use std::marker::PhantomData;

use crate::backend::cpu::isa::{self, LINE, Vector, VectorKernel};
use crate::backend::cpu::kernels::float::GROUP;
use crate::backend::cpu::kernels::{AHEAD, Ahead, Input, walk};
use crate::plan::Axis;

/// The elements to convert.
#[derive(Clone, Copy)]
pub(in crate::backend::cpu) struct CastRows {
    pub rows: Axis,
    pub columns: Axis,
    /// The scale and the offset, in the working type. Only some conversions read them.
    pub factors: [Input; 2],
    pub ahead: Ahead,
}

pub(super) trait Convert {
    type From: Copy;
    type To: Copy;
    /// The type of a scale and an offset, or `()`.
    type Factor: Copy;

    /// Converts one element, or a [`GROUP`].
    ///
    /// # Safety
    /// `V`'s instructions are available.
    unsafe fn convert<V: Vector, const N: usize>(
        src: [Self::From; N],
        factors: [[Self::Factor; N]; 2],
    ) -> [Self::To; N];
}

pub(super) struct InGroups<C>(PhantomData<C>);

impl<C: Convert> InGroups<C> {
    /// # Safety
    /// `V`'s instructions are available, and each pointer has `N` elements.
    #[inline(always)]
    unsafe fn convert<V: Vector, const N: usize>(
        dst: *mut u8,
        src: *const u8,
        [scale, offset]: [*const u8; 2],
    ) {
        // SAFETY: each has so many, and any bits are a valid number.
        unsafe {
            let factors = [
                scale.cast::<[_; N]>().read_unaligned(),
                offset.cast::<[_; N]>().read_unaligned(),
            ];
            let results = C::convert::<V, N>(src.cast::<[_; N]>().read_unaligned(), factors);
            dst.cast::<[_; N]>().write_unaligned(results);
        }
    }

    /// Converts `count` contiguous elements. The groups at the ends overlap their neighbours.
    ///
    /// # Safety
    /// `V`'s instructions are available, and there is at least a [`GROUP`]. Each factor is contiguous, or one number.
    #[inline(always)]
    unsafe fn long_row<V: Vector>(
        (dst, src): (*mut u8, *const u8),
        count: usize,
        [scale, offset]: [Input; 2],
        ahead: Ahead,
    ) {
        let (dst_width, last) = (size_of::<C::To>(), count - GROUP);
        // A long run takes a short first step, so that its stores are aligned.
        let skew = if count > 16 * GROUP {
            dst.addr() % LINE / dst_width % GROUP
        } else {
            0
        };
        // SAFETY: each factor has a first element, and each group starts no later than `last`.
        unsafe {
            // One number becomes a group that never moves on, so that one loop serves for numbers and arrays.
            let repeated = [
                [scale.first.cast::<C::Factor>().read_unaligned(); GROUP],
                [offset.first.cast::<C::Factor>().read_unaligned(); GROUP],
            ];
            let start = |factor: Input, number: usize| match factor.column_stride {
                0 => repeated[number].as_ptr().cast(),
                _ => factor.first,
            };
            let starts = [start(scale, 0), start(offset, 1)];
            let (mut at, mut next) = (0, GROUP - skew);
            loop {
                // A little with each group: all at once, the requests would wait for each other, and the work for them.
                prefetch::<C::From>(src, at, ahead.src);
                prefetch::<C::To>(dst, at, ahead.dst);
                let factors = [
                    starts[0].wrapping_offset(at as isize * scale.column_stride),
                    starts[1].wrapping_offset(at as isize * offset.column_stride),
                ];
                let src = src.add(at * size_of::<C::From>());
                Self::convert::<V, GROUP>(dst.add(at * dst_width), src, factors);
                if at == last {
                    return;
                }
                (at, next) = (next.min(last), next + GROUP);
            }
        }
    }
}

/// Prefetches what lies `distance` bytes past the group from element `at`, unless that is 0.
#[inline(always)]
fn prefetch<T>(first: *const u8, at: usize, distance: isize) {
    if distance != 0 {
        let group = first
            .wrapping_offset(distance)
            .wrapping_add(at * size_of::<T>());
        for line in 0..size_of::<[T; GROUP]>().div_ceil(LINE) {
            isa::prefetch(group.wrapping_add(line * LINE));
        }
    }
}

impl<C: Convert> VectorKernel for InGroups<C> {
    type Args = CastRows;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, args: &CastRows) {
        let CastRows {
            rows,
            columns,
            factors: [mut scale, mut offset],
            mut ahead,
        } = *args;
        let [dst_width, src_width, factor_width] = [
            size_of::<C::To>(),
            size_of::<C::From>(),
            size_of::<C::Factor>(),
        ]
        .map(|width| width as isize);
        let is_plain = |factor: Input| {
            factor_width == 0 || factor.column_stride == 0 || factor.column_stride == factor_width
        };
        let is_long = columns.len >= GROUP
            && (columns.dst, columns.src) == (dst_width, src_width)
            && is_plain(scale)
            && is_plain(offset);
        if columns.len * size_of::<C::From>() > 8 * AHEAD {
            ahead.src = AHEAD as isize;
        }
        for (mut dst, mut src) in walk(rows, dst, src) {
            // SAFETY: it is one of the rows, in every operand.
            unsafe {
                // Pairs of `f64` take more registers than there are.
                if const { V::IN_GROUPS && size_of::<C::To>() <= 8 } && is_long {
                    Self::long_row::<V>((dst, src), columns.len, [scale, offset], ahead);
                } else {
                    let (mut factors, mut left) =
                        ([scale.first, offset.first], columns.len as isize);
                    while left > 0 {
                        Self::convert::<V, 1>(dst, src, factors);
                        dst = dst.wrapping_offset(columns.dst);
                        src = src.wrapping_offset(columns.src);
                        factors[0] = factors[0].wrapping_offset(scale.column_stride);
                        factors[1] = factors[1].wrapping_offset(offset.column_stride);
                        // Hiding the count keeps this loop from being vectorised too.
                        left = isa::opaque(left - 1);
                    }
                }
            }
            scale.first = scale.first.wrapping_offset(scale.row_stride);
            offset.first = offset.first.wrapping_offset(offset.row_stride);
        }
    }
}
