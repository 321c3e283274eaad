//! Which of the kernels that compute a call can reach.
//!
//! They are half of the code. Plans reach them through these pointers alone, so a program that only copies does not
//! link them.

use super::combine::Combiner;
use super::isa::InstructionSet;
use super::kernels::cast::Cast;
use super::tuning::Tuning;
use crate::plan::Op;

#[derive(Debug)]
pub(super) struct Computing {
    /// The conversion that an op asks for, or `None` if it has none.
    pub cast: fn(Op, InstructionSet) -> Option<Cast>,
    /// Likewise its reduction.
    pub combiner: fn(Op, Tuning) -> Option<Combiner>,
}

impl Computing {
    pub const NONE: Self = Self {
        cast: Cast::of_bools,
        combiner: |op, _| {
            assert!(!matches!(op, Op::Reduce { .. }), "the call cannot {op:?}");
            None
        },
    };
    pub const CASTS: Self = Self {
        cast: Cast::of,
        ..Self::NONE
    };
    pub const ALL: Self = Self {
        combiner: Combiner::of,
        ..Self::CASTS
    };
}
