//! The memory under a view: where it is, how much of it is borrowed, and who else may use it.

use crate::{Place, Result};

/// What is known about the memory under a view.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    /// A buffer that the view borrows whole, gaps and all (S10). `bytes` is 0 if it borrows only its elements.
    pub buffer: *mut u8,
    pub bytes: usize,
    pub place: Place,
    /// Equal for two views on one place if work on them is ordered. The host's is 0.
    pub queue: usize,
    /// Rust's borrow rules keep neither views of other buffers away, nor other threads. So only selected elements are
    /// stored to (S10), and an entry of an index that was checked may change (F6).
    pub may_alias: bool,
    /// It is on the host, and any device takes it: numbers that the call was given, or a view that was sent to a stream.
    pub is_literal: bool,
    /// A bool may be a byte other than 0 or 1 (S8).
    pub loose_bools: bool,
    /// Where cudarc expects each use of the slice to be recorded.
    #[cfg(feature = "cuda")]
    pub event: Option<super::use_event::UseEvent>,
}

impl Memory {
    /// A whole buffer, under Rust's borrow rules.
    #[inline]
    pub fn borrowed(buffer: *mut u8, bytes: usize, place: Place) -> Self {
        Self {
            buffer,
            bytes,
            place,
            queue: 0,
            may_alias: false,
            is_literal: false,
            loose_bools: false,
            #[cfg(feature = "cuda")]
            event: None,
        }
    }

    /// Memory from a pointer, which others may share. `bytes` are those that its elements fill, or 0 if they leave gaps.
    #[inline]
    pub fn foreign(buffer: *mut u8, bytes: usize, place: Place) -> Self {
        Self {
            may_alias: true,
            ..Self::borrowed(buffer, bytes, place).with_loose_bools()
        }
    }

    #[inline]
    pub fn of_slice<T>(data: *const [T]) -> Self {
        Self::borrowed(
            data.cast::<u8>().cast_mut(),
            data.len() * size_of::<T>(),
            Place::Cpu,
        )
    }

    #[inline]
    pub fn with_loose_bools(self) -> Self {
        Self {
            loose_bools: true,
            ..self
        }
    }

    /// Whether views of the two can overlap at all (S9).
    #[inline(always)]
    pub fn may_share(&self, other: &Self) -> bool {
        let may_meet = self.may_alias && other.may_alias && !self.lies_apart_from(other);
        (self.buffer == other.buffer || may_meet) && self.place == other.place
    }

    /// Whether both have a buffer, and those share no byte.
    #[inline(always)]
    fn lies_apart_from(&self, other: &Self) -> bool {
        let ends_before = |a: &Self, b: &Self| a.buffer.addr() + a.bytes <= b.buffer.addr();
        self.bytes != 0
            && other.bytes != 0
            && (ends_before(self, other) || ends_before(other, self))
    }

    /// A1: the operands of one call are on one place, and one stream.
    #[inline(always)]
    pub fn check_on(&self, place: Place, queue: usize) -> Result<()> {
        if self.place != place {
            fail!(
                Place,
                "A1",
                "operands are on {place} and on {}; copy one to the other's place first",
                self.place
            );
        }
        if self.queue != queue {
            fail!(
                Place,
                "A1",
                "operands on {place} are on different streams; view them all on one stream"
            );
        }
        Ok(())
    }
}
