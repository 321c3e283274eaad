//! Stores one value where a mask is true, without a branch on each element.

use std::marker::PhantomData;
use std::ops::{BitAnd, BitXor, Not};
use std::slice;

use super::{Block, Unaligned, walk};
use crate::cpu::isa::{Entry, InstructionSet, Vector, VectorKernel};
use crate::scalar::Bits;

/// The kernel for a block whose source is the mask. It rewrites the other elements as they are.
pub(in crate::cpu) fn select(isa: InstructionSet, width: usize) -> Entry<(Block, Bits)> {
    match width {
        1 => isa.entry::<FillWhere<u8>>(),
        2 => isa.entry::<FillWhere<u16>>(),
        4 => isa.entry::<FillWhere<u32>>(),
        8 => isa.entry::<FillWhere<u64>>(),
        _ => isa.entry::<FillWhere<u128>>(),
    }
}

trait Word:
    Copy + Default + Not<Output = Self> + BitAnd<Output = Self> + BitXor<Output = Self>
{
}
impl<T: Copy + Default + Not<Output = T> + BitAnd<Output = T> + BitXor<Output = T>> Word for T {}

struct FillWhere<T>(PhantomData<T>);

impl<T: Word> FillWhere<T> {
    #[inline(always)]
    fn blend(element: &mut Unaligned<T>, mask: u8, value: T) {
        let (old, ones) = (
            element.0,
            if mask == 0 {
                T::default()
            } else {
                !T::default()
            },
        );
        element.0 = old ^ ((old ^ value) & ones);
    }

    #[inline(always)]
    fn row(elements: &mut [Unaligned<T>], mask: &[u8], value: T) {
        const GROUP: usize = 32;
        let ((groups, rest), (masks, mask_rest)) =
            (elements.as_chunks_mut::<GROUP>(), mask.as_chunks::<GROUP>());
        for (group, &mask) in groups.iter_mut().zip(masks) {
            // Where the mask is all false, the destination is not even fetched.
            if mask != [0; GROUP] {
                for i in 0..GROUP {
                    Self::blend(&mut group[i], mask[i], value);
                }
            }
        }
        for (element, &mask) in rest.iter_mut().zip(mask_rest) {
            Self::blend(element, mask, value);
        }
    }
}

impl<T: Word> VectorKernel for FillWhere<T> {
    type Args = (Block, Bits);

    #[inline(always)]
    unsafe fn run<V: Vector>(
        dst: *mut u8,
        src: *const u8,
        &(Block { rows, columns, .. }, value): &Self::Args,
    ) {
        // SAFETY: `T` is an integer that fits in `Bits`. The block's elements are initialised and
        // borrowed exclusively, and the mask lies apart from them.
        unsafe {
            let value = value.0.as_ptr().cast::<T>().read_unaligned();
            for (dst, mask) in walk(rows, dst, src) {
                if columns.dst == size_of::<T>() as isize && columns.src == 1 {
                    Self::row(
                        slice::from_raw_parts_mut(dst.cast(), columns.len),
                        slice::from_raw_parts(mask, columns.len),
                        value,
                    );
                    continue;
                }
                for (dst, mask) in walk(columns, dst, mask) {
                    Self::blend(&mut *dst.cast(), *mask, value);
                }
            }
        }
    }
}
