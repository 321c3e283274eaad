//! The declaration of a subject that is one kernel, `cache[slots] = rows`.

use super::capabilities::Feature;
use serde::{Deserialize, Serialize};
use setitem_reference::{DType, Reduction};

/// What a kernel for `cache[slots] = rows` does. A subject that declares this gets tests of no other form.
///
/// The cache is `x`, of shape `[rows, width]` and one of the subject's dtypes. The index is one array of slots, and the
/// value is dense, with a row for each slot. The default is a plain copy to distinct slots of a dense cache.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scatter {
    /// The slot whose row is skipped (F5). It is negative, or past [`Scatter::MAX_ROWS`].
    pub padding: Option<i64>,
    /// How a row is combined with the one that is there (U1).
    pub reduce: Option<Reduction>,
    /// Whether slots repeat. By default they do only with a reduction. Without one, the last wins (F3).
    pub repeats: Option<bool>,
    /// Which strides of the cache it honours.
    pub strided: Strided,
    /// What the value is multiplied by (C6): a dense tensor of float32.
    pub scales: Option<Scales>,
    /// Those of the value. By default it has that of the cache, or with scales the working type of C6.
    pub value_dtypes: Vec<DType>,
    /// The only widths that it takes. By default it takes any.
    pub widths: Vec<usize>,
}

/// The layouts of a cache that a kernel takes. No stride is negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strided {
    /// Only row-major.
    #[default]
    No,
    /// Dense rows, with any gap between them.
    Rows,
    /// Any order of axes, with gaps along any of them.
    Any,
}

/// What has a scale of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scales {
    /// The whole value: the scale has shape `[1]`.
    Tensor,
    /// Each row of the value: `[slots, 1]`.
    Row,
    /// Each head: `[heads, 1]`. The cache is then `[rows, heads, width]`.
    Head,
    /// Each column: `[width]`.
    Column,
}

impl Scales {
    /// That of the scale, for a value of this shape.
    pub(crate) fn shape(self, value: &[usize]) -> Vec<usize> {
        match self {
            Scales::Tensor => vec![1],
            Scales::Row => vec![value[0], 1],
            Scales::Head => vec![value[1], 1],
            Scales::Column => vec![value[1]],
        }
    }
}

impl Scatter {
    /// No generated cache has more rows than this.
    pub const MAX_ROWS: usize = 4096;

    pub(crate) fn has_repeats(&self) -> bool {
        self.repeats.unwrap_or(self.reduce.is_some())
    }

    pub(crate) fn rank(&self) -> usize {
        2 + usize::from(self.scales == Some(Scales::Head))
    }

    /// Those that a value has, for a cache of this dtype.
    pub(crate) fn value_dtypes_for(&self, cache: DType) -> Vec<DType> {
        match (&self.value_dtypes[..], self.scales) {
            ([], None) => vec![cache],
            ([], Some(_)) => vec![setitem_reference::working_type(cache, None)],
            (listed, _) => listed.to_vec(),
        }
    }

    /// Whether the form itself says if a test with this feature is taken. The others are declared as for any subject.
    pub(crate) fn decides(feature: Feature) -> bool {
        use Feature::*;
        matches!(
            feature,
            Index | Arrays | Padded | Strides | Casts | Accumulate | AssignScaled | AssignWith
        )
    }
}
