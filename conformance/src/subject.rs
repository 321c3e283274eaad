//! What the suite needs from an implementation.

use crate::Case;
use crate::program::{Outcome, Program};
use setitem_reference::{DType, Dense, Rule};
use std::fmt;

/// An implementation under test.
pub trait Subject {
    /// What it takes. Other cases are counted as unsupported and never reach it.
    fn capabilities(&self) -> Capabilities;

    /// Carries out `case` on `memory`, the buffer of `x`, which is aligned to 64 bytes.
    /// Gives the outputs that [`Operation`](crate::Operation) lists.
    ///
    /// A value that lies in `memory` must reach the implementation as such, not as a copy.
    /// After an error, `memory` must show whatever the implementation left there.
    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal>;

    /// Runs a tensor program, and gives the outcome of each step. See [`Feature::Programs`].
    ///
    /// A refused step is an outcome like any other, not a [`Refusal`].
    fn run_program(&mut self, _program: &Program) -> Result<Vec<Outcome>, Refusal> {
        Err(Refusal::unsupported("feature programs"))
    }
}

/// Why a subject gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The implementation calls the input invalid.
    Error {
        /// The rule that it says is broken, if it names one. The suite then checks E3.
        rule: Option<Rule>,
        /// Its message.
        message: String,
    },
    /// It does not do this. Neither a pass nor a failure; cases are counted by this reason.
    Unsupported(String),
    /// It differs from the rules here on purpose. Counted by this reason.
    KnownDifference(String),
    /// It died or panicked.
    Crash(String),
    /// It did not answer in time.
    Timeout(String),
    /// It answered with something that is not a reply.
    Garbage(String),
}

impl Refusal {
    /// An error that names no rule.
    pub fn error(message: impl ToString) -> Refusal {
        Refusal::Error {
            rule: None,
            message: message.to_string(),
        }
    }

    /// See [`Refusal::Unsupported`].
    pub fn unsupported(reason: impl ToString) -> Refusal {
        Refusal::Unsupported(reason.to_string())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Refusal::Error { message, .. } => f.write_str(message),
            Refusal::Unsupported(reason) => write!(f, "unsupported: {reason}"),
            Refusal::KnownDifference(reason) => write!(f, "known difference: {reason}"),
            Refusal::Crash(why) => write!(f, "crash: {why}"),
            Refusal::Timeout(why) => write!(f, "timeout: {why}"),
            Refusal::Garbage(why) => write!(f, "garbage: {why}"),
        }
    }
}

impl std::error::Error for Refusal {}

/// What a subject declares.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// Its name in reports.
    pub name: String,
    /// The dtypes that it takes.
    pub dtypes: Vec<DType>,
    /// The highest rank that it takes, for `x`, the value and the target shape.
    pub max_rank: usize,
    /// What else it takes.
    pub features: Vec<Feature>,
}

impl Capabilities {
    /// These features, for every numeric dtype and any rank.
    pub fn new(name: impl Into<String>, features: &[Feature]) -> Capabilities {
        Capabilities {
            name: name.into(),
            dtypes: DType::NUMERIC.to_vec(),
            max_rank: crate::MAX_AXES,
            features: features.to_vec(),
        }
    }

    /// The same, less these features.
    pub fn without(mut self, features: &[Feature]) -> Capabilities {
        self.features.retain(|feature| !features.contains(feature));
        self
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }
}

macro_rules! features {
    ($(#[doc = $doc:literal] $variant:ident $name:literal)*) => {
        /// Something that a case may need, and a subject may declare.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Feature {
            $(#[doc = $doc] $variant,)*
        }

        impl Feature {
            /// Every feature.
            pub const ALL: &[Feature] = &[$(Feature::$variant),*];

            /// Its name in the protocol and in reports.
            pub fn name(self) -> &'static str {
                match self { $(Feature::$variant => $name,)* }
            }
        }
    };
}

features! {
    /// Selection by Paddle's six attribute lists.
    Attributes "attributes"
    /// Selection by integers, slices, `None` and `...`.
    Index "index"
    /// Any case that has a [`Region`](crate::Region), for a kernel with no front end.
    Region "region"
    /// Parsing index text, malformed text included.
    Text "text"
    /// Index arrays and masks.
    Arrays "arrays"
    /// Layouts that are not row-major. Offsets and guard bytes need no feature.
    Strides "strides"
    /// Layouts with a negative stride.
    NegativeStrides "negative_strides"
    /// A value in the buffer of `x`.
    Aliasing "aliasing"
    /// A value that is a list of scalars.
    Scalars "scalars"
    /// Converting assignment.
    Casts "casts"
    /// Converting a NaN or an out-of-range float to an integer, the second half of C2.
    Saturation "saturation"
    /// Bool bytes other than 0 and 1.
    BoolBytes "bool_bytes"
    /// The out-of-place form.
    OutOfPlace "out_of_place"
    /// Gradients.
    Gradients "gradients"
    /// Refusing invalid input.
    Errors "errors"
    /// Refusing layouts that are too large, out of bounds or self-overlapping.
    LayoutErrors "layout_errors"
    /// Refusing a value of another dtype, instead of converting it.
    DtypeErrors "dtype_errors"
    /// Buffers past 2^32 elements.
    Large "large"
    /// Tensor programs.
    Programs "programs"
    /// Tensor programs that use the place `cuda:0`.
    DevicePrograms "device_programs"
}
