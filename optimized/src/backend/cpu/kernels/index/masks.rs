//! A mask in an index, packed at a bit for each entry.
//!
//! The mask is read once, so the number of its true entries is the number that is later listed, whatever another thread
//! does to it (F6). Any stretch of them can be listed by itself.

use crate::Result;
use crate::backend::cpu::axes::{self, Axes};
use crate::backend::cpu::isa::{self, InstructionSet, Vector, VectorKernel};
use crate::backend::reserve;
use crate::layout::raw::RawView;
use crate::plan::{Axis, nest};

/// The entries in a word.
pub(in crate::backend::cpu) const STRETCH: usize = 64;

/// How far past its end a list may be written.
pub(in crate::backend::cpu) const OVERRUN: usize = STRETCH + 8;

/// The words between two running counts.
const BLOCK: usize = 16;

#[derive(Debug)]
pub(in crate::backend::cpu) struct PackedMask {
    /// The entries in row-major order, the first lowest.
    words: Vec<u64>,
    /// The true entries before each block of words.
    before: Vec<usize>,
    count: usize,
    /// From the number of an entry to its offset, which is their destination.
    axes: Axes,
}

/// A bit for each true one of `len` entries, `stride` bytes apart. There are at most a [`STRETCH`], and at least one.
///
/// # Safety
/// `V`'s instructions are available, and the entries are readable.
#[inline(always)]
pub(in crate::backend::cpu) unsafe fn stretch_bits<V: Vector>(
    first: *const u8,
    stride: isize,
    len: usize,
) -> u64 {
    let mut bits = 0;
    // SAFETY: only those entries are read.
    unsafe {
        if stride == 1 && len == STRETCH {
            for at in (0..STRETCH).step_by(V::BYTES) {
                bits |= V::load(first.add(at)).nonzero_bytes() << at;
            }
        } else if stride == 1 && len >= 8 {
            // The last eight overlap those before.
            for at in (0..len).step_by(8).map(|at| at.min(len - 8)) {
                bits |= isa::nonzero_bytes(first.add(at).cast::<[u8; 8]>().read()) << at;
            }
        } else if stride == 0 {
            bits = u64::from(*first != 0).wrapping_neg() >> (STRETCH - len);
        } else {
            let mut left = len as isize;
            while left > 0 {
                left = isa::opaque(left - 1);
                bits = 2 * bits + u64::from(*first.offset(left * stride) != 0);
            }
        }
    }
    bits
}

impl PackedMask {
    /// The offset of an entry is its position times `byte_strides`.
    ///
    /// # Safety
    /// The mask is readable on the host, and is not empty.
    pub unsafe fn new(mask: &RawView, byte_strides: &[isize], isa: InstructionSet) -> Result<Self> {
        let along = |stride: &dyn Fn(usize) -> (isize, isize)| {
            let axis = |(axis, &len)| {
                let (dst, src) = stride(axis);
                Axis { len, dst, src }
            };
            let mut axes = mask.shape().iter().enumerate().map(axis).collect();
            nest::merge_neighbours(&mut axes);
            axes
        };
        let (entries, words) = (
            along(&|axis| (0, mask.strided.strides()[axis])),
            mask.strided.len().div_ceil(STRETCH),
        );
        let mut packed = Self {
            words: reserve(words)?,
            before: reserve(words.div_ceil(BLOCK))?,
            count: 0,
            axes: along(&|axis| (byte_strides[axis], 0)),
        };
        // SAFETY: the entries are readable, and there is room for their words.
        unsafe { isa.entry::<Pack>()((&raw mut packed).cast(), mask.ptr, &entries) };
        Ok(packed)
    }

    /// The number of true entries.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether each offset is at least `width` bytes past the one before.
    pub fn ascends_by(&self, width: usize) -> bool {
        let nest = |inside: isize, axis: &Axis| {
            (axis.dst >= inside).then(|| inside + axis.dst * (axis.len as isize - 1))
        };
        self.axes.iter().try_rfold(width as isize, nest).is_some()
    }

    /// Lists the offsets of all true entries, of which there is at least one.
    ///
    /// # Safety
    /// `list` has room for them, and for [`OVERRUN`] more.
    pub unsafe fn list_all(&self, list: *mut i64, isa: InstructionSet) {
        // SAFETY: an `isize` is no wider than an `i64`. Where it is narrower, they are widened from the last.
        unsafe {
            self.list(0, self.count, list.cast(), isa);
            for at in (0..self.count)
                .rev()
                .take_while(|_| isize::BITS < i64::BITS)
            {
                list.add(at)
                    .write(list.cast::<isize>().add(at).read() as i64);
            }
        }
    }

    /// Lists the offsets of `len` true entries, starting with the one that has `first` before it.
    ///
    /// # Safety
    /// The mask has those, and `list` has room for [`OVERRUN`] more.
    pub unsafe fn list(&self, first: usize, len: usize, list: *mut isize, isa: InstructionSet) {
        debug_assert!(len > 0 && first + len <= self.count);
        // SAFETY: the kernel reads this mask, and writes that list.
        unsafe { isa.entry::<ListOffsets>()(list.cast(), (&raw const *self).cast(), &(first, len)) }
    }
}

/// Fills in a [`PackedMask`] that has room, from entries along some axes.
struct Pack;

impl VectorKernel for Pack {
    type Args = Axes;

    #[inline(always)]
    unsafe fn run<V: Vector>(packed: *mut u8, entries: *const u8, axes: &Axes) {
        // SAFETY: `PackedMask::new` passes its own.
        let packed = unsafe { &mut *packed.cast::<PackedMask>() };
        let (outer, row) = axes::split_inner(axes);
        let words = packed.words.as_mut_ptr();
        // The bits that wait for a word to be full, how many they are, and the words before it.
        let (mut word, mut held, mut full) = (0, 0, 0);
        // SAFETY: these are the entries, and each word that they fill has room.
        unsafe {
            axes::for_each_offset(
                outer,
                #[inline(always)]
                |_, start| {
                    for first in (0..row.len).step_by(STRETCH) {
                        let len = STRETCH.min(row.len - first);
                        let bits = stretch_bits::<V>(
                            entries.offset(start + first as isize * row.src),
                            row.src,
                            len,
                        );
                        word |= bits << held;
                        if held + len >= STRETCH {
                            *words.add(full) = word;
                            (word, full) = (bits >> 1 >> (STRETCH - 1 - held), full + 1);
                        }
                        held = (held + len) % STRETCH;
                    }
                },
            );
            if held > 0 {
                *words.add(full) = word;
            }
            packed.words.set_len(full + usize::from(held > 0));
        }
        for block in packed.words.chunks(BLOCK) {
            packed.before.push(packed.count);
            for word in block {
                packed.count += word.count_ones() as usize;
            }
        }
    }
}

/// For each set of eight entries, the places of the true ones.
static PLACES: [[u8; 8]; 256] = {
    let (mut places, mut set) = ([[0; 8]; 256], 1usize);
    while set < 256 {
        let rest = u64::from_le_bytes(places[set & (set - 1)]);
        places[set] = (rest << 8 | set.trailing_zeros() as u64).to_le_bytes();
        set += 1;
    }
    places
};

/// Lists the offsets of some true entries of a [`PackedMask`].
struct ListOffsets;

impl VectorKernel for ListOffsets {
    type Args = (usize, usize);

    #[inline(always)]
    unsafe fn run<V: Vector>(list: *mut u8, packed: *const u8, &(first, len): &Self::Args) {
        const FEW: usize = 4;

        // SAFETY: `PackedMask::list` passes its own.
        let (packed, list) = (
            unsafe { &*packed.cast::<PackedMask>() },
            list.cast::<isize>(),
        );
        let block = packed.before.partition_point(|&before| before <= first) - 1;
        let (mut number, mut skipped) = (block * BLOCK, first - packed.before[block]);
        while packed.words[number].count_ones() as usize <= skipped {
            (number, skipped) = (
                number + 1,
                skipped - packed.words[number].count_ones() as usize,
            );
        }
        let (mut bits, mut listed) = (packed.words[number], 0);
        (0..skipped).for_each(|_| bits &= bits - 1);
        let (outer, row) = axes::split_inner(&packed.axes);
        let (stride, sets) = (row.dst, row.len.min(STRETCH).div_ceil(8));
        // The numbers of the entries in a row, the offset of its first, and how many rows follow it at even steps.
        let (mut entries, mut origin, mut rows_left, rows) =
            (0..0, 0isize, 0, axes::split_inner(outer).1);
        while listed < len {
            if bits == 0 {
                number += 1;
                bits = packed.words[number];
            }
            let (base, lowest) = (
                number * STRETCH,
                number * STRETCH + bits.trailing_zeros() as usize,
            );
            if lowest >= entries.end && bits != 0 {
                if lowest < entries.end + row.len && rows_left > 0 {
                    entries = entries.end..entries.end + row.len;
                    (origin, rows_left) = (origin + rows.dst, rows_left - 1);
                } else {
                    let before = lowest / row.len;
                    entries = before * row.len..(before + 1) * row.len;
                    (origin, rows_left) = (
                        axes::offsets_of(outer, before).0,
                        rows.len - 1 - before % rows.len,
                    );
                }
            }
            // The part of the word that is in this row, and the offset of its lowest bit.
            let (mut part, mut start) = (
                bits,
                origin
                    .wrapping_add((base.wrapping_sub(entries.start) as isize).wrapping_mul(stride)),
            );
            if (base < entries.start || base + STRETCH > entries.end) && bits != 0 {
                part &= u64::MAX >> (base + STRETCH).saturating_sub(entries.end);
                bits ^= part;
                if base < entries.start {
                    (part, start) = (part >> (entries.start - base), origin);
                }
            } else {
                bits = 0;
            }
            let count = part.count_ones() as usize;
            // SAFETY: fewer than `len` are listed so far, and a word writes less than the overrun.
            unsafe {
                let mut next = list.add(listed);
                if count <= FEW {
                    for at in 0..FEW {
                        *next.add(at) = start
                            .wrapping_add((part.trailing_zeros() as isize).wrapping_mul(stride));
                        part &= part.wrapping_sub(1);
                    }
                } else {
                    unrolled!(number in [0 1 2 3 4 5 6 7] if number < sets {
                        let set = (part >> (8 * number)) as u8;
                        let start = start.wrapping_add((8 * number as isize).wrapping_mul(stride));
                        for (at, place) in PLACES[usize::from(set)].into_iter().enumerate() {
                            *next.add(at) =
                                start.wrapping_add(isize::from(place).wrapping_mul(stride));
                        }
                        next = next.add(set.count_ones() as usize);
                    });
                }
            }
            listed += count;
        }
    }
}
