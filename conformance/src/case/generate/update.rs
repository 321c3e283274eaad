//! Cases that do more than assign. Each starts as a valid assignment, and gets another operation or padding.

use super::data::Content::{self, Edges, Fractions, Random, Raw, SmallIntegers, Ties};
use super::{Arrays, Focus, Job, Recipe, Size, allowed, data, selection, valid_case, value};
use crate::base::DTYPES;
use crate::base::dice::Dice;
use crate::case::selector::item_axes;
use crate::case::{Case, Operation};
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use setitem_reference::{DType, Dense, Item, Reduction, Selector, Value, numel};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Accumulate,
    Padded,
    Where,
    Scaled,
    Fill,
    Float8,
    Take,
    Gradient,
}

/// Few are powers of two, whose products are exact and so hide how they are rounded.
const SCALES: &[f64] = &[0.5, 1.0, 0.1, 3.0, 1.0 / 448.0, 0.37, -1.7, 17.3];
const ODD_SCALES: &[f64] = &[0.0, -0.0, 1e-40, 1e-50, 3e38, 1e39, f64::INFINITY, f64::NAN];

pub(super) fn case(dice: &mut Dice, size: Size, dtypes: &[DType]) -> Case {
    use Kind::*;
    let kind = dice.pick(&[
        Accumulate, Accumulate, Accumulate, Accumulate, Padded, Padded, Where, Where, Scaled,
        Scaled, Fill, Float8, Take, Gradient,
    ]);
    let recipe = recipe(dice, kind, dtypes);
    let mut case = valid_case(dice, recipe, size, Focus::Updates, dtypes);
    case.operation = match (kind, case.value().cloned()) {
        (Accumulate, Some(value)) => {
            let only_adds = case.x.dtype.part().is_some() && !dice.one_in(8);
            let reduction = match only_adds || dice.one_in(3) {
                true => Reduction::Add,
                false => dice.pick(&Reduction::ALL),
            };
            Operation::Accumulate(reduction, value)
        }
        (Where, Some(value)) => Operation::AssignWhere(mask(dice, &case), value),
        (Scaled, Some(value)) => Operation::AssignScaled(scale(dice), value),
        (Fill, _) => Operation::Fill(Value::scalar(data::near_limit(dice, case.x.dtype))),
        (Take, _) => Operation::Take,
        _ => case.operation,
    };
    match kind == Padded || dice.one_in(3) {
        true => padded(dice, case),
        false => case,
    }
}

fn recipe(dice: &mut Dice, kind: Kind, dtypes: &[DType]) -> Recipe {
    use DType::{BF16, F16, F32, F64, I32, I64};
    use Job::*;
    let (jobs, arrays): (&[Job], _) = match kind {
        Kind::Accumulate => (
            &[Assign, Assign, Assign, Assign, Within, Overlap, Between],
            Arrays::Mostly,
        ),
        Kind::Padded => (
            &[
                Assign, Assign, Assign, Gather, Gather, Within, Cast, Scalars,
            ],
            Arrays::Mostly,
        ),
        Kind::Where => (&[Assign, Assign, Assign, Within, Overlap], Arrays::Never),
        Kind::Scaled => (
            &[Cast, Cast, Cast, Cast, Gather, Overlap],
            dice.pick(&[Arrays::Sometimes, Arrays::Mostly]),
        ),
        Kind::Fill => (&[Assign], Arrays::Sometimes),
        Kind::Float8 => (
            &[Cast, Cast, Cast, Scalars, Assign, Within],
            Arrays::Sometimes,
        ),
        Kind::Take | Kind::Gradient => (&[Gradient], Arrays::Mostly),
    };
    let any = |dice: &mut Dice| match dice.one_in(2) {
        true => dice.pick(&DTYPES),
        false => dice.pick(&[F32, F32, BF16, F16, F64, I32, I64]),
    };
    let (job, float8) = (dice.pick(jobs), dice.pick(DType::FLOAT8));
    let (mut dtype, mut from) = (any(dice), any(dice));
    let narrow = match kind {
        Kind::Scaled => dice.pick(&[float8, float8, DType::I8, DType::U8]),
        _ => float8,
    };
    if kind == Kind::Float8 || (kind == Kind::Scaled && !dice.one_in(3)) {
        let is_read = (job == Cast || kind == Kind::Scaled) && dice.one_in(3);
        *(if is_read { &mut from } else { &mut dtype }) = narrow;
    }
    let contents: &[Content] = match kind {
        Kind::Accumulate => &[SmallIntegers, SmallIntegers, Fractions, Edges, Raw],
        Kind::Gradient => &[SmallIntegers, SmallIntegers, Fractions],
        Kind::Scaled | Kind::Float8 => &[Fractions, Ties(narrow), Ties(narrow), Edges, Raw],
        _ => &[Random, Random, Random, Raw],
    };
    Recipe {
        job,
        dtype: allowed(dice, dtype, dtypes),
        // Only a scaled gather converts.
        from: (job == Cast || kind == Kind::Scaled).then_some(from),
        content: dice.pick(contents),
        arrays,
    }
}

pub(super) fn scale(dice: &mut Dice) -> f64 {
    let scales = if dice.one_in(8) { ODD_SCALES } else { SCALES };
    let scale = dice.pick(scales);
    dice.pick(&[scale, (scale as f32).into()])
}

pub(super) fn mask(dice: &mut Dice, case: &Case) -> Dense {
    let shape = value::broadcastable(dice, &case.target_shape().unwrap_or_default(), true);
    let rng = &mut SplitMix64::seed_from_u64(dice.seed());
    let entries = selection::mask(dice, rng, numel(&shape));
    Dense {
        dtype: DType::Bool,
        shape,
        bytes: entries.into_iter().map(u8::from).collect(),
    }
}

/// Puts padding into the index arrays of both sides. Now and then an axis that they index has no elements at all.
pub(super) fn padded(dice: &mut Dice, case: Case) -> Case {
    let mut case = case.padded();
    let may_be_empty = !case.is_aliased();
    pad_arrays(dice, &mut case.selector, &mut case.x.shape, may_be_empty);
    if let Some(Value::Tensor { meta, selector, .. }) = case.value_mut() {
        pad_arrays(dice, selector, &mut meta.shape, may_be_empty);
    }
    case
}

fn pad_arrays(dice: &mut Dice, selector: &mut Selector, shape: &mut [usize], may_be_empty: bool) {
    let Selector::Padded(items) = selector else {
        return;
    };
    let (axes, rng) = (
        item_axes(items, shape.len()),
        &mut SplitMix64::seed_from_u64(dice.seed()),
    );
    for (item, axis) in items.iter_mut().zip(axes) {
        let (Item::Array(_, entries), Some(extent)) = (item, shape.get_mut(axis)) else {
            continue;
        };
        let paddings = [-1, -1, *extent as i64, u32::MAX.into(), dice.extreme()];
        let (padding, density) = (dice.pick(&paddings), dice.pick(&[4, 4, 1, 8, 0, 16]));
        for entry in entries.iter_mut().filter(|_| rng.next_u64() % 16 < density) {
            *entry = padding;
        }
        if may_be_empty && dice.one_in(32) {
            *extent = 0;
        }
    }
}
