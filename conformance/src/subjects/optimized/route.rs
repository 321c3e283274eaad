//! What the bits of a case's `route` choose. Route 0 is the plainest way throughout.

use crate::Case;

#[derive(Clone, Copy)]
pub(super) struct Route(u32);

/// How a view of host memory is made.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Constructor {
    Bytes,
    /// Bytes that start this far past an aligned address.
    Misaligned(usize),
    Typed,
    Pointer,
}

impl Route {
    pub fn of(case: &Case) -> Route {
        Route(case.route)
    }

    fn bits(self, first: u32, count: u32) -> usize {
        (self.0 >> first) as usize % (1 << count)
    }

    pub fn constructor(self) -> Constructor {
        match self.bits(0, 2) {
            0 => Constructor::Bytes,
            1 => Constructor::Typed,
            2 => Constructor::Pointer,
            _ => Constructor::Misaligned(1 + self.bits(2, 4) % 15),
        }
    }

    /// Whether elements are called `Bits8` to `Bits128`, where nothing looks inside them.
    pub fn hides_dtype(self) -> bool {
        self.constructor() == Constructor::Bytes && self.bits(2, 2) == 3
    }

    /// Whether the selection is made a view first, and then assigned whole.
    pub fn slices_first(self) -> bool {
        self.bits(6, 2) == 3
    }

    /// Whether the assignment is prepared, and then replayed.
    pub fn replays(self) -> bool {
        self.bits(6, 2) == 2
    }

    /// Whether to take the narrower method where there is one: `fill`, `assign_within`, a gradient at a time.
    pub fn prefers_special(self) -> bool {
        self.bits(8, 1) == 0
    }

    /// Which of four integer types index arrays have, if their entries fit.
    pub fn position_type(self) -> usize {
        self.bits(9, 2)
    }

    /// Whether index arrays lie backwards, with gaps, and masks hold bytes above 1.
    pub fn odd_arrays(self) -> bool {
        self.bits(11, 2) == 3
    }

    /// Whether a device addresses in 64 bits, as it would for a huge tensor.
    #[cfg(feature = "cuda")]
    pub fn wide_offsets(self) -> bool {
        self.bits(14, 2) == 3
    }

    pub fn arrays_on_host(self) -> bool {
        self.bits(13, 1) == 1
    }

    /// For three routes in four, an instruction set and thresholds that steer small cases into large kernels.
    #[cfg(feature = "steering")]
    pub fn settings(self) -> Option<setitem::testing::Settings> {
        static ALL: std::sync::LazyLock<Vec<setitem::testing::Settings>> =
            std::sync::LazyLock::new(setitem::testing::Settings::all);
        (self.bits(16, 2) != 0).then(|| ALL[self.bits(18, 12) % ALL.len()])
    }
}
