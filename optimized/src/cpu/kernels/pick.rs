//! Single elements at the positions in one index array, with no list of offsets in between.
//!
//! Each loop makes a group of loads before it makes their stores. Where speculative store bypass is
//! off, as on many cloud machines, no load passes a store whose address is still being worked out.

use std::array;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use crate::DType;
use crate::cpu::isa::{Entry, InstructionSet, Vector, VectorKernel};
use crate::plan::Direction;

/// The elements that are loaded together.
pub(in crate::cpu) const GROUP: usize = 8;

/// One of several threads that divide the destination's pages between them.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Owner {
    pub number: usize,
    pub owners: usize,
}

impl Owner {
    #[inline(always)]
    pub fn has(self, offset: isize) -> bool {
        /// Fibonacci hashing, which spreads any regular stride evenly.
        const GOLDEN: u32 = 0x9e37_79b9;
        let hash = ((offset >> 12) as u32).wrapping_mul(GOLDEN);
        (u64::from(hash) * self.owners as u64) >> 32 == self.number as u64
    }
}

/// Checked entries, each of which moves one element.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Picks {
    pub entries: *const u8,
    pub entry_step: isize,
    pub len: usize,
    /// The extent and stride of the axis that the entries index.
    pub indexed: (isize, isize),
    /// What each entry moves the other side by.
    pub step: isize,
    pub direction: Direction,
    /// Only this one's elements are scattered.
    pub owner: Option<Owner>,
}

/// The kernel for entries of `dtype` and elements of `width` bytes.
pub(in crate::cpu) fn select(dtype: DType, width: usize) -> Option<Entry<Picks>> {
    fn sized<const W: usize>(dtype: DType) -> Entry<Picks> {
        let isa = InstructionSet::Portable;
        match dtype {
            DType::I32 => isa.entry::<Elements<i32, W>>(),
            DType::U32 => isa.entry::<Elements<u32, W>>(),
            // A `u64` that passed its check reads the same as an `i64`.
            _ => isa.entry::<Elements<i64, W>>(),
        }
    }
    Some(match width {
        1 => sized::<1>(dtype),
        2 => sized::<2>(dtype),
        4 => sized::<4>(dtype),
        8 => sized::<8>(dtype),
        16 => sized::<16>(dtype),
        _ => return None,
    })
}

struct Elements<T, const W: usize>(PhantomData<T>);

impl<T: Into<i64>, const W: usize> Elements<T, W> {
    /// The destination offsets and the bits of `N` elements, from entry `first` on.
    #[inline(always)]
    unsafe fn load<const N: usize, const GATHER: bool>(
        src: *const u8,
        picks: &Picks,
        first: usize,
    ) -> [(isize, [u8; W]); N] {
        let (extent, stride) = picks.indexed;
        // SAFETY: the caller vouches for the entries, and for the elements at the offsets that they give.
        array::from_fn(|i| unsafe {
            let i = (first + i) as isize;
            let entry = picks
                .entries
                .offset(i * picks.entry_step)
                .cast::<T>()
                .read_unaligned()
                .into() as isize;
            let picked = (entry + if entry < 0 { extent } else { 0 }).wrapping_mul(stride);
            let (to, from) = if GATHER {
                (i * picks.step, picked)
            } else {
                (picked, i * picks.step)
            };
            (to, src.offset(from).cast::<[u8; W]>().read())
        })
    }

    /// Gives `store` each element of `entries` in turn.
    #[inline(always)]
    unsafe fn for_each<const GATHER: bool>(
        src: *const u8,
        picks: &Picks,
        entries: Range<usize>,
        mut store: impl FnMut((isize, [u8; W])),
    ) {
        let rest = entries.end - entries.len() % GROUP;
        // SAFETY: the caller's promise.
        unsafe {
            for group in 0..entries.len() / GROUP {
                for element in
                    Self::load::<GROUP, GATHER>(src, picks, entries.start + group * GROUP)
                {
                    store(element);
                }
            }
            (rest..entries.end)
                .for_each(|entry| store(Self::load::<1, GATHER>(src, picks, entry)[0]));
        }
    }
}

impl<T: Into<i64>, const W: usize> VectorKernel for Elements<T, W> {
    type Args = Picks;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, picks: &Picks) {
        const BATCH: usize = 512;

        // SAFETY: the caller vouches for the entries and their elements. A batch keeps no more than it has.
        unsafe {
            let store = |(to, element)| dst.offset(to).cast::<[u8; W]>().write(element);
            let owner = match (picks.direction, picks.owner) {
                (Direction::Gather, _) => {
                    return Self::for_each::<true>(src, picks, 0..picks.len, store);
                }
                (_, None) => return Self::for_each::<false>(src, picks, 0..picks.len, store),
                (_, Some(owner)) => owner,
            };
            let mut own = [MaybeUninit::uninit(); BATCH];
            for start in (0..picks.len).step_by(BATCH) {
                let mut kept = 0;
                Self::for_each::<false>(
                    src,
                    picks,
                    start..picks.len.min(start + BATCH),
                    |element| {
                        own.get_unchecked_mut(kept).write(element);
                        kept += usize::from(owner.has(element.0));
                    },
                );
                own[..kept]
                    .iter()
                    .for_each(|element| store(element.assume_init()));
            }
        }
    }
}
