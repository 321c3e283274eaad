//! Cases of the one form that a scatter kernel takes.

use super::Size;
use super::data::{self, Content};
use crate::base::capabilities::{Capabilities, Feature};
use crate::base::dice::Dice;
use crate::base::scatter::{Scatter, Strided};
use crate::case::Case;
use crate::case::scatter::{Operands, Spacing, most_repeats};
use crate::case::updates::digits;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use setitem_reference::{DType, Dense, Reduction, Scalar, broadcast_coordinate, cast};
use setitem_reference::{for_each_coordinate, numel};

/// The products of the first three are exact, and so reach ties. Those of the others are rounded.
const SCALES: &[f64] = &[0.5, 2.0, 0.25, 0.1, 3.0, 0.37, 1.7, 17.3];

/// `subject` has a dtype, and says by its features whether numbers may saturate, and whether their order may matter.
pub(crate) fn case(
    dice: &mut Dice,
    form: &Scatter,
    subject: &Capabilities,
    size: Option<Size>,
) -> Case {
    let route = dice.seed() as u32;
    let dtype = dice.pick(&subject.dtypes);
    let from = dice.pick(&form.value_dtypes_for(dtype));
    let value_shape = value_shape(dice, form, size);
    let (rows, slots) = slots(dice, form, &value_shape);
    let shape = [&[rows], &value_shape[1..]].concat();
    let spacing = spacing(dice, form.strided, &shape);

    let repeats = most_repeats(&slots, form.padding);
    let in_any_order = repeats > 1 && !subject.has(Feature::OrderedUpdates);
    // A kernel may also fuse a scale with its reduction. Neither shows in whole numbers that stay small.
    let exact_up_to = match (form.reduce, digits(dtype)) {
        _ if !in_any_order && form.scales.is_none() => None,
        (Some(Reduction::Multiply), Some(_)) => Some(3.0),
        (Some(Reduction::Add), Some(digits)) => Some(2f64.powi(digits) / (repeats + 2) as f64),
        _ => None,
    };
    let saturates = subject.has(Feature::Saturation) && dice.one_in(3);
    let greatest = match saturates {
        true => 3.0 * limit(dtype),
        false => dice.pick(&[9.0, 120.0, 0.95 * limit(dtype)]),
    };
    let mut numbers = Numbers {
        rng: SplitMix64::seed_from_u64(dice.seed()),
        is_whole: exact_up_to.is_some(),
        is_signed: saturates || !dtype.is_integer() || dtype.is_signed_integer(),
        greatest: greatest.min(exact_up_to.unwrap_or(f64::INFINITY)),
    };

    let scale = form.scales.map(|scales| {
        let choices = match numbers.is_whole {
            true => &[1.0, 2.0, 3.0],
            false => SCALES,
        };
        let first = dice.below(choices.len());
        let mut in_turn = choices.iter().cycle().skip(first);
        // Neighbours differ, and now and then the turn skips, so that no period of a kernel matches it.
        tensor(DType::F32, &scales.shape(&value_shape), |_| {
            let skipped = usize::from(numbers.rng.next_u64().is_multiple_of(4));
            *in_turn.nth(skipped).expect("a cycle has no end")
        })
    });
    let mut value = tensor(from, &value_shape, |at| {
        let scale = scale.as_ref().map_or(1.0, |scale| real(scale, at));
        numbers.next_before(scale)
    });
    let mut cache = tensor(dtype, &shape, |_| numbers.next_before(1.0));
    let never_rounds = form.reduce.is_none() || dtype.is_integer();
    if from == dtype && scale.is_none() && never_rounds && dice.one_in(2) {
        let content = dice.pick(&[Content::Random, Content::Edges]);
        for own in [&mut cache, &mut value] {
            own.bytes = data::buffer(dice, dtype, numel(&own.shape), content);
        }
    }
    form.case(Operands {
        cache,
        spacing,
        slots,
        value,
        scale,
        route,
    })
}

/// At, or next to, a size of block that kernels use. It is at most `limit + 1`.
fn near_a_block(dice: &mut Dice, limit: usize) -> usize {
    let largest = limit.max(1).ilog2() as usize;
    let block = 1 << (largest - dice.below(largest.min(4) + 1));
    let near = [block + 1, block, block - 1, block + 1, block - block / 4];
    dice.pick(&near).max(1)
}

/// Either the rows are wide, or they are many.
fn value_shape(dice: &mut Dice, form: &Scatter, size: Option<Size>) -> Vec<usize> {
    let longest = match size {
        None => dice.pick(&[4, 16, 64, 128, 128, 256, 1024, 4096]),
        Some(Size::Small) => 8,
        Some(Size::Medium) => 4096,
        Some(Size::Big) => 1 << 15,
    };
    let (mut count, mut width) = (1 + dice.below(6), near_a_block(dice, longest));
    let is_tall = dice.one_in(4);
    if is_tall {
        (width, count) = (count, near_a_block(dice, longest.min(1024)));
    }
    if !form.widths.is_empty() {
        width = dice.pick(&form.widths);
        count = count.min(6 + (1 << 14) / width);
    }
    let heads = (form.rank() == 3).then(|| match count * width {
        ..512 => dice.pick(&[2, 3, 1, 4, 8, 5]),
        _ => dice.pick(&[2, 3]),
    });
    [count].into_iter().chain(heads).chain([width]).collect()
}

/// The number of rows in the cache, and a slot for each row of the value.
fn slots(dice: &mut Dice, form: &Scatter, value_shape: &[usize]) -> (usize, Vec<i64>) {
    let count = value_shape[0];
    let repeats = form.has_repeats() && !dice.one_in(3);
    let rows = match dice.below(8) {
        0..3 if repeats => 1 + dice.below(count),
        // Slots then pass what a byte holds.
        7 if numel(&value_shape[1..]) <= 16 => count + 300,
        _ => count + dice.below(4),
    };
    let rng = &mut SplitMix64::seed_from_u64(dice.seed());
    let mut slots = Vec::from_iter(0..rows as i64);
    match dice.one_in(6) {
        true => slots.rotate_left(dice.below(rows)),
        false => slots.sort_by_cached_key(|_| rng.next_u64()),
    }
    slots.resize(count, 0);
    let padded_of_8 = dice.pick(&[0, 2, 2, 4, 0, 1, 8]);
    for k in 0..count {
        let mut below = |n: usize| (rng.next_u64() % n as u64) as usize;
        if k >= rows || (repeats && k > 0 && below(3) == 0) {
            let earlier = [k - 1, below(k), below(k)];
            slots[k] = slots[earlier[below(3)]];
        }
    }
    if let Some(padding) = form.padding {
        let padded = slots.iter_mut();
        padded
            .filter(|_| rng.next_u64() % 8 < padded_of_8)
            .for_each(|slot| *slot = padding);
    }
    (rows, slots)
}

fn spacing(dice: &mut Dice, strided: Strided, shape: &[usize]) -> Spacing {
    let Spacing(mut axes) = Spacing::dense(shape.len());
    if strided == Strided::No || dice.one_in(4) {
        return Spacing(axes);
    }
    if strided == Strided::Any && dice.one_in(4) {
        dice.shuffle(&mut axes);
    }
    let mut inner = 1;
    for (axis, gap) in &mut axes {
        if (*axis == 0 && !dice.one_in(4)) || (strided == Strided::Any && dice.one_in(3)) {
            // As in one half of a cache of keys and values, or in rows that are padded for alignment.
            *gap = dice.pick(&[inner, 1, inner.min(5)]);
        }
        inner = (inner + *gap) * shape[*axis];
    }
    Spacing(axes)
}

/// The greatest number of a dtype, or near it, but not far past what 32 bits hold.
fn limit(dtype: DType) -> f64 {
    let held = cast(Scalar::Float(1e10).to_bits(dtype), dtype, DType::F64);
    Some(f64::from_bits(held as u64))
        .filter(|number| number.is_finite())
        .unwrap_or(5e4)
}

/// Draws what is to be stored.
struct Numbers {
    rng: SplitMix64,
    is_whole: bool,
    is_signed: bool,
    greatest: f64,
}

impl Numbers {
    /// A number whose product with `scale` is one to store.
    fn next_before(&mut self, scale: f64) -> f64 {
        let bits = self.rng.next_u64();
        let number = (bits >> 11) as f64 / (1u64 << 53) as f64 * self.greatest;
        let magnitude = match (self.is_whole, bits % 4) {
            (true, _) => (number / scale).floor().max(1.0),
            // A tie, for a dtype of integers.
            (false, 0) => (number.floor() + 0.5) / scale,
            (false, _) => number / scale,
        };
        match self.is_signed && bits & 4 != 0 {
            true => -magnitude,
            false => magnitude,
        }
    }
}

fn tensor(dtype: DType, shape: &[usize], mut number: impl FnMut(&[usize]) -> f64) -> Dense {
    let mut elements = Vec::new();
    for_each_coordinate(shape, |at| {
        let scalar = match number(at) {
            number if dtype == DType::Bool => Scalar::Bool(number as i64 % 2 == 1),
            real if dtype.part().is_some() => Scalar::Complex(real, number(at)),
            number => Scalar::Float(number),
        };
        elements.push(scalar.to_bits(dtype));
    });
    Dense::new(dtype, shape, &elements)
}

/// The scale that goes with a position of the value.
fn real(scale: &Dense, at: &[usize]) -> f64 {
    let position = scale
        .meta()
        .position(&broadcast_coordinate(&scale.shape, at));
    f32::from_bits(scale.dtype.load(&scale.bytes, position) as u32).into()
}
