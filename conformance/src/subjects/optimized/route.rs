//! The entry points that a case's `route` chooses. Route 0 is the plainest way throughout.

use crate::case::{Case, Operation};
use setitem_reference::DType::{self, I8, I16, I32, I64, U8, U16, U32, U64};

/// The 32 bits of [`Case::route`], by name. Their places are fixed, since case files hold them.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub constructor: Constructor,
    /// Elements are called `Bits8` to `Bits128`, where nothing looks inside them.
    pub hides_dtype: bool,
    /// The selection is made a view first, and then assigned whole.
    pub slices_first: bool,
    /// The assignment is prepared, and then replayed.
    pub replays: bool,
    /// The narrower method is taken where there is one: `fill`, `assign_within`, `take`, a gradient at a time.
    pub prefers_special: bool,
    /// That of index arrays, if their entries fit.
    pub position_type: DType,
    /// Index arrays lie backwards, with gaps, and masks hold bytes above 1.
    pub odd_arrays: bool,
    pub arrays_on_host: bool,
    /// A device addresses in 64 bits, as it would for a huge tensor.
    #[cfg(feature = "cuda")]
    pub wide_offsets: bool,
    /// A device shapes its launches as it would for many elements and many positions.
    #[cfg(feature = "cuda")]
    pub large_launches: bool,
    /// For three routes in four, an instruction set and thresholds that steer small cases into large kernels.
    #[cfg(feature = "steering")]
    pub settings: Option<setitem::testing::Settings>,
}

/// How a view of host memory is made.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Constructor {
    Bytes,
    /// Bytes that start this far past an aligned address.
    Misaligned(usize),
    Typed,
    Pointer,
}

#[cfg(feature = "steering")]
static SETTINGS: std::sync::LazyLock<Vec<setitem::testing::Settings>> =
    std::sync::LazyLock::new(setitem::testing::Settings::all);

impl Route {
    pub fn of(case: &Case) -> Route {
        let bits = |first: u32, count: u32| (case.route >> first) as usize % (1 << count);
        // Only an assignment has a form within one view. The others overlap through pointers alone.
        let needs_pointers = match case.operation {
            Operation::Accumulate(..)
            | Operation::AssignWhere(..)
            | Operation::AssignScaled(..)
            | Operation::AssignWith(..) => case.is_aliased() || case.has_factor_in_x(),
            _ => false,
        };
        Route {
            constructor: match bits(0, 2) {
                _ if needs_pointers => Constructor::Pointer,
                0 => Constructor::Bytes,
                1 => Constructor::Typed,
                2 => Constructor::Pointer,
                _ => Constructor::Misaligned(1 + bits(2, 4) % 15),
            },
            hides_dtype: bits(0, 2) == 0 && bits(2, 2) == 3,
            slices_first: bits(6, 2) == 3,
            replays: bits(6, 2) == 2,
            prefers_special: bits(8, 1) == 0,
            position_type: [[I64, I32, U32, U64], [I16, I8, U8, U16]][bits(30, 1)][bits(9, 2)],
            odd_arrays: bits(11, 2) == 3,
            arrays_on_host: bits(13, 1) == 1,
            #[cfg(feature = "cuda")]
            wide_offsets: bits(14, 2) == 3,
            #[cfg(feature = "cuda")]
            large_launches: bits(14, 2) == 1,
            #[cfg(feature = "steering")]
            settings: (bits(16, 2) != 0).then(|| SETTINGS[bits(18, 12) % SETTINGS.len()]),
        }
    }
}
