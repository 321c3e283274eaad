//! The labels of the specification.

use std::fmt;

macro_rules! rules {
    ($($label:ident $title:literal)*) => {
        /// A rule of `docs/spec.md`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = $title] $label,)*
        }

        impl Rule {
            /// Every rule, in the order of the specification.
            pub const ALL: &[Rule] = &[$(Rule::$label),*];

            /// The label, such as `"S3"`.
            pub fn label(self) -> &'static str {
                match self { $(Rule::$label => stringify!($label),)* }
            }

            /// The rule with this label.
            pub fn from_label(label: &str) -> Option<Rule> {
                Rule::ALL.iter().copied().find(|rule| rule.label() == label)
            }

            /// What the rule is about, in a few words.
            pub fn title(self) -> &'static str {
                match self { $(Rule::$label => $title,)* }
            }
        }
    };
}

rules! {
    E1 "bad input is an error value"
    E2 "a failed call changes nothing"
    E3 "any broken rule may be reported"
    E4 "empty tensors are checked too"
    E5 "results compare bit for bit"
    M1 "element types"
    M2 "strides and offset"
    M3 "rank 0, zero extents, size limit"
    M4 "high ranks"
    M5 "negative and zero strides, bounds"
    M6 "destination does not overlap itself"
    S1 "attribute lists and axes"
    S2 "step 0"
    S3 "slice bounds and steps"
    S4 "decreased axes"
    S5 "inserted axes"
    S6 "broadcasting"
    S7 "empty selections"
    S8 "one dtype, bits unchanged"
    S9 "value overlaps x"
    S10 "nothing else changes"
    S11 "scalars"
    S12 "out of place"
    I1 "index items and ellipsis"
    I2 "integer items"
    I3 "placement of None"
    I4 "reading a selection"
    I5 "index text"
    F1 "index arrays and masks"
    F2 "bad positions and mask shapes"
    F3 "repeated positions"
    F4 "indices are read first"
    F5 "padded indices"
    F6 "the limit on positions"
    U1 "accumulating"
    U2 "accumulating at repeated positions"
    U3 "arithmetic of each dtype"
    U4 "a value under a mask"
    U5 "accumulating what is converted"
    C1 "integer and bool casts"
    C2 "float to integer"
    C3 "rounding to a float"
    C4 "complex casts"
    C5 "float8"
    C6 "scaled assignment"
    G1 "gradient of x"
    G2 "gradient of the value"
    G3 "gradients through arrays"
    P1 "the pieces of a split"
    P2 "pieces in any order"
    A1 "new storage is zeroed"
    A2 "allocate_from"
    A3 "mutable_data"
    A4 "fake allocation"
    A5 "sharers keep the old block"
    A6 "resize and set_meta"
    A7 "reuse under another dtype"
    T1 "handle states"
    T2 "what a handle holds"
    T3 "clones and sharing"
    T4 "reshape and slice"
    T5 "copies and casts"
    T6 "host tensors"
    T7 "string tensors"
    T8 "tensor arrays"
    T9 "whole-array updates"
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}
