//! Whose rules a subject is held to.

use crate::base::capabilities::{Capabilities, Feature};
use crate::base::facts::Facts;
use crate::case::Case;
use crate::case::selector::{item_axes, items};
use crate::case::usage::{ARRAY, BOUND_PAST_END, NONE, SURPLUS_ONES};
use crate::format::known::{self, Known};
use setitem_reference::{DType, Item};
use std::fmt;

/// Which tests are generated, and which departures from the specification are no failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Profile {
    /// The whole specification, which follows Paddle.
    #[default]
    Paddle,
    /// What NumPy's indexing defines. Where NumPy departs from the specification on purpose, either way passes.
    Numpy,
    /// Only what the array API standard requires of `__setitem__`.
    ArrayApi,
}

/// NumPy's own file. Its choices are the profile's.
pub(crate) const NUMPY_DIFFERENCES: &str = include_str!("../../known/numpy.toml");

impl Profile {
    /// Leaves only what the profile asks of a subject.
    pub(super) fn narrow(self, subject: &mut Capabilities) {
        use Feature::*;
        let asked: &[Feature] = match self {
            Profile::Paddle => Feature::ALL,
            Profile::Numpy => &[
                Index,
                Region,
                Arrays,
                Strides,
                NegativeStrides,
                Aliasing,
                Casts,
                OutOfPlace,
                Gradients,
                Errors,
                Large,
                Padded,
                Accumulate,
                OrderedUpdates,
                AssignWhere,
                AssignScaled,
                Take,
                ArrayGradients,
                Fill,
                AssignWith,
                MaskedUpdates,
            ],
            Profile::ArrayApi => {
                subject.dtypes.retain(|dtype| {
                    !matches!(
                        dtype,
                        DType::F8E4M3 | DType::F8E5M2 | DType::F16 | DType::BF16
                    )
                });
                &[Index, Arrays, Large]
            }
        };
        subject.features.retain(|feature| asked.contains(feature));
    }

    /// Whether it says what a case does, given that it has the case's features.
    pub(super) fn defines(self, case: &Case, facts: &Facts) -> bool {
        self != Profile::ArrayApi || is_standard(case, facts)
    }

    pub(crate) fn choices(self) -> Vec<Known> {
        let text = if self == Profile::Numpy {
            NUMPY_DIFFERENCES
        } else {
            ""
        };
        let all = known::read(text).expect("a test reads the files that are built in");
        all.into_iter().filter(|known| !known.is_fault).collect()
    }
}

/// The standard has a mask by itself, or else integers and slices that stay within bounds and leave no axis unsaid.
fn is_standard(case: &Case, facts: &Facts) -> bool {
    let is_open = |usage| [ARRAY, NONE, BOUND_PAST_END, SURPLUS_ONES].contains(usage);
    let reads_whole_value = case
        .source()
        .is_some_and(|(_, selector)| items(selector).is_some_and(|items| items.is_empty()));
    let index_is_standard = match items(&case.selector).as_deref() {
        Some([Item::Mask(..)]) => true,
        Some(items) => {
            let names_every_axis =
                items.len() == case.x.shape.len() || items.contains(&Item::Ellipsis);
            // A start is the position of an element, and going backwards so is an end.
            let is_past_last = |(item, axis): (&Item, usize)| match (item, case.x.shape.get(axis)) {
                (&Item::Slice(start, end, Some(..0)), Some(&extent @ 1..)) => {
                    [start, end].contains(&Some(extent as i64))
                }
                (&Item::Slice(start, ..), Some(&extent @ 1..)) => start == Some(extent as i64),
                _ => false,
            };
            let axes = item_axes(items, case.x.shape.len());
            names_every_axis
                && !items.iter().any(Item::is_array)
                && !items.iter().zip(axes).any(is_past_last)
        }
        None => false,
    };
    index_is_standard && reads_whole_value && !facts.usages().any(is_open)
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Profile::Paddle => "paddle",
            Profile::Numpy => "numpy",
            Profile::ArrayApi => "array-api",
        })
    }
}
