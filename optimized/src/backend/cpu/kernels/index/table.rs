//! The offsets that the positions of a tile look up.

/// In a table, a position that nothing is written for, and that reads zeros. No element is that far away.
pub(in crate::backend::cpu) const DROPPED: isize = isize::MIN;

/// Offsets, as numbers that are each multiplied by `scale`. So an index array that cannot change may itself be the table.
///
/// It is *live* while `numbers` still has the `len` numbers that it was made with.
#[derive(Clone, Copy)]
pub(in crate::backend::cpu) struct OffsetTable {
    pub numbers: *const isize,
    pub len: usize,
    pub scale: isize,
    /// Whether any of the numbers is [`DROPPED`].
    pub drops: bool,
}

impl OffsetTable {
    /// Offset 0 alone.
    pub const HERE: Self = Self {
        numbers: &0,
        len: 1,
        scale: 1,
        drops: false,
    };

    #[inline(always)]
    pub fn may_drop(self) -> bool {
        self.drops
    }

    /// # Safety
    /// It is live, and `at` is below `len`.
    #[inline(always)]
    pub unsafe fn number(self, at: usize) -> isize {
        debug_assert!(at < self.len);
        // SAFETY: the table has so many numbers.
        unsafe { self.numbers.add(at).read_unaligned() }
    }

    /// It means nothing for a position that is dropped.
    ///
    /// # Safety
    /// It is live, and `at` is below `len`.
    #[inline(always)]
    pub unsafe fn get(self, at: usize) -> isize {
        // SAFETY: `at` is below `len`.
        unsafe { self.number(at) }.wrapping_mul(self.scale)
    }

    /// # Safety
    /// It is live, and `at` is below `len`.
    #[inline(always)]
    pub unsafe fn is_dropped(self, at: usize) -> bool {
        // SAFETY: `at` is below `len`.
        unsafe { self.number(at) == DROPPED }
    }

    /// # Safety
    /// It is live, and `at` is below `len`.
    #[inline(always)]
    pub unsafe fn get_if_kept(self, at: usize) -> Option<isize> {
        // SAFETY: `at` is below `len`.
        unsafe { (!self.is_dropped(at)).then(|| self.get(at)) }
    }

    /// How many of seven pairs of neighbours, spread over the table, are more than `distance` apart.
    ///
    /// # Safety
    /// It is live.
    unsafe fn gaps_over(self, distance: usize) -> usize {
        let samples = (1..8).map(|eighth| self.len * eighth / 8);
        // SAFETY: both are below `len`.
        let is_gap =
            |&at: &usize| at > 0 && unsafe { self.get(at).abs_diff(self.get(at - 1)) } > distance;
        samples.filter(is_gap).count()
    }

    /// Whether runs of `width` bytes lie so far apart that a processor will not foresee them.
    ///
    /// # Safety
    /// It is live.
    pub unsafe fn is_scattered(self, width: usize) -> bool {
        const NEAR: usize = 256;

        // SAFETY: the table is live.
        unsafe { self.gaps_over(NEAR + width) > 0 }
    }

    /// Whether it is mostly long stretches of one offset, and drops nothing.
    ///
    /// # Safety
    /// It is live.
    pub unsafe fn is_segmented(self) -> bool {
        // SAFETY: the table is live.
        self.len >= 32 && !self.drops && unsafe { self.gaps_over(0) } <= 1
    }
}
