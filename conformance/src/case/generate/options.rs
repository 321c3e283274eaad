//! Writes with any of a scale, an offset, a mask and a reduction. Each starts as a valid assignment.

use super::data::{self, Content};
use super::layout::{guard, layout, reach};
use super::{Arrays, Focus, Job, Recipe, Size, allowed, update, valid_case, value};
use crate::base::DTYPES;
use crate::base::dice::Dice;
use crate::case::selector::has_arrays;
use crate::case::{Case, Operation};
use setitem_reference::DType::{self, *};
use setitem_reference::{Factor, Options, Reduction, Value};

pub(super) fn case(dice: &mut Dice, size: Size, dtypes: &[DType]) -> Case {
    let [has_scale, has_offset, has_mask, reduces] = [11, 7, 5, 5].map(|n| dice.below(16) < n);
    // With none of them it is a plain cast, of which there are many already.
    let reduces = reduces || !(has_scale || has_offset || has_mask);
    let recipe = recipe(dice, reduces, dtypes);
    let content = recipe.content;
    let mut case = valid_case(dice, recipe, size, Focus::Options, dtypes);
    let options = Options {
        scale: has_scale.then(|| factor(dice, &case, size, dtypes)),
        offset: has_offset.then(|| factor(dice, &case, size, dtypes)),
        mask: has_mask.then(|| update::mask(dice, &case)),
        reduction: reduces.then(|| match dice.one_in(2) {
            true => dice.pick(&Reduction::ALL),
            false => Reduction::Add,
        }),
    };
    let value = case.value().expect("each of these jobs has a value");
    case.operation = Operation::AssignWith(options, value.clone());

    // Where `x` is read, it holds numbers like the value's, and reaches as far as any tensor that lies in it.
    if reduces || case.has_factor_in_x() {
        let inside = case.factor_tensors().filter(|(_, buffer)| buffer.is_none());
        let len = case.memory.len() / case.x.dtype.size();
        let len = inside.map(|(meta, _)| reach(meta)).fold(len, usize::max);
        case.memory = data::buffer(dice, case.x.dtype, len, content);
    }
    // A read that padding drops is scaled and offset too, and few cases read through arrays at all.
    let gathers = case.source().is_some_and(|(_, own)| has_arrays(own));
    match dice.below(4) < if gathers { 3 } else { 1 } {
        true => update::padded(dice, case),
        false => case,
    }
}

fn recipe(dice: &mut Dice, reduces: bool, dtypes: &[DType]) -> Recipe {
    use Content::{Edges, Fractions, Moderate, Raw, SmallIntegers};
    use Job::*;
    let job = dice.pick(&[
        Cast, Cast, Cast, Cast, Gather, Gather, Gather, Between, Assign, Within, Overlap,
    ]);
    let mut one_of = |usual: &[DType]| match dice.one_in(4) {
        true => dice.pick(&DTYPES),
        false => dice.pick(usual),
    };
    let dtype = match reduces {
        true => one_of(&[F32, F32, F32, F64, BF16, F16, I32, I32, I8]),
        false => one_of(&[F32, F32, F32, F64, BF16, F16, I8, I8, U8, F8E4M3, F8E5M2]),
    };
    let from = one_of(&[F32, F32, F64, BF16, F16, U8, U8, I8, F8E4M3]);
    Recipe {
        job,
        dtype: allowed(dice, dtype, dtypes),
        from: Some(from),
        content: dice.pick(&[
            Fractions,
            Fractions,
            Moderate,
            SmallIntegers,
            SmallIntegers,
            Edges,
            Raw,
        ]),
        arrays: dice.pick(&[Arrays::Sometimes, Arrays::Mostly]),
    }
}

fn factor(dice: &mut Dice, case: &Case, size: Size, dtypes: &[DType]) -> Factor {
    use Content::{Edges, Moderate, SmallIntegers};
    let floats = Vec::from_iter(dtypes.iter().copied().filter(|dtype| dtype.is_float()));
    let target = case.indexed().select().expect("the case is valid");
    if floats.is_empty() || dice.one_in(3) {
        return Factor::Number(update::scale(dice));
    }
    if case.x.dtype.is_float()
        && dice.one_in(4)
        && let Value::Tensor { meta, buffer, .. } =
            value::overlapping(dice, case.x.dtype, &target, size)
    {
        return Factor::Tensor { meta, buffer };
    }
    let dtype = match dice.one_in(2) {
        true => dice.pick(&floats),
        false => allowed(dice, F32, &floats),
    };
    // Real scales are one for each channel, head or token: they run along few axes.
    let mut shape = value::broadcastable(dice, target.shape(), true);
    if dice.one_in(2) {
        let kept = dice.below(shape.len());
        let others = (0..shape.len()).filter(|&axis| axis != kept);
        others.for_each(|axis| shape[axis] = 1);
    }
    let meta = layout(dice, dtype, &shape, size, true);
    let len = reach(&meta) + guard(dice, size);
    let content = dice.pick(&[Moderate, Moderate, Moderate, Moderate, SmallIntegers, Edges]);
    let buffer = Some(data::buffer(dice, dtype, len, content));
    Factor::Tensor { meta, buffer }
}
