//! What a subject declares that it takes.

use super::scatter::Scatter;
use setitem_reference::DType;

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
    /// Rules and labels, such as `"S3 negative step"`, that generated tests are not to use. A case file still may.
    pub skips: Vec<String>,
    /// The one form that it takes, if it is a kernel for `cache[slots] = rows`. `dtypes` are then those of the cache, and
    /// of `features` only those about numbers matter, such as [`Feature::Saturation`].
    pub scatter: Option<Scatter>,
}

impl Capabilities {
    /// These features, for any rank and the dtypes of [`DType::NUMERIC`]. A subject that takes float8 adds it.
    pub fn new(name: impl Into<String>, features: &[Feature]) -> Capabilities {
        Capabilities {
            name: name.into(),
            dtypes: DType::NUMERIC.to_vec(),
            max_rank: super::MAX_AXES,
            features: features.to_vec(),
            skips: Vec::new(),
            scatter: None,
        }
    }

    /// The same, less these features.
    pub fn without(mut self, features: &[Feature]) -> Capabilities {
        self.features.retain(|feature| !features.contains(feature));
        self
    }

    /// Whether it takes any test that [`Focus::Updates`](crate::Focus::Updates) is needed to draw.
    pub(crate) fn takes_updates(&self) -> bool {
        use Feature::*;
        let updates = [
            Padded,
            Accumulate,
            AssignWhere,
            AssignScaled,
            Take,
            ArrayGradients,
            Fill,
            PositionLimit,
        ];
        updates.into_iter().any(|feature| self.has(feature))
            || self.dtypes.iter().any(|own| DType::FLOAT8.contains(own))
    }

    /// Every feature and every dtype.
    pub(crate) fn everything(name: &str) -> Capabilities {
        Capabilities {
            dtypes: super::DTYPES.clone(),
            ..Capabilities::new(name, Feature::ALL)
        }
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature) || (self.scatter.is_some() && Scatter::decides(feature))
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
    /// Converting a NaN or an out-of-range float to an integer (C2), or a number past 448 to float8_e4m3fn (C5).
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
    /// Refusing a value of another dtype instead of converting it, and a dtype that an operation does not take.
    DtypeErrors "dtype_errors"
    /// Buffers past 2^32 elements.
    Large "large"
    /// Tensor programs.
    Programs "programs"
    /// Tensor programs that use the place `cuda:0`.
    DevicePrograms "device_programs"
    /// Padded indices.
    Padded "padded"
    /// Accumulating.
    Accumulate "accumulate"
    /// Accumulating repeats in row-major order (U2), where another order could round differently.
    OrderedUpdates "ordered_updates"
    /// Minimum and maximum with `-0` below `+0` (U3).
    OrderedZeros "ordered_zeros"
    /// Assignment under a mask that broadcasts.
    AssignWhere "assign_where"
    /// Scaled assignment.
    AssignScaled "assign_scaled"
    /// Reading a selection into a new tensor.
    Take "take"
    /// Gradients through index arrays and masks.
    ArrayGradients "array_gradients"
    /// Filling with one scalar, which has to fit the dtype (S11).
    Fill "fill"
    /// Refusing index arrays that give more than 2^40 positions (F6).
    PositionLimit "position_limit"
    /// Offsets, scales that are tensors, and accumulating what is scaled or converted. Each part needs its own feature too.
    AssignWith "assign_with"
    /// A mask in such a write, beside any selection, scale and reduction.
    MaskedUpdates "masked_updates"
}
