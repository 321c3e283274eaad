//! The shrinker: it tries small edits, and keeps those that give a simpler case that still fails.

#![expect(clippy::unit_arg, reason = "an edit ends in `Some(its last change)`")]

mod axes;
mod gathers;
mod memory;
mod scatter;
mod selectors;
mod updates;
mod values;

use super::usage::{EMPTY_SELECTION, EMPTY_X, MASK, RANK_0, SLICE, TO_INTEGER};
use crate::base::element::{VALUE_START, X_START, counting};
use crate::base::facts::{Facts, INVALID};
use crate::case::{Case, Operation};
use setitem_reference::{DType, Factor, Item, Rule, Selector, Value, numel};
use values::Fit;

/// A change to a copy of a case; `None` if it does not apply.
type Edit = Box<dyn Fn(&mut Case) -> Option<()>>;

fn edit(change: impl Fn(&mut Case) -> Option<()> + 'static) -> Edit {
    Box::new(change)
}

impl Case {
    /// Cases that are strictly simpler than this one, the boldest first.
    /// Taking one again and again always comes to an end.
    pub fn simpler(&self) -> impl Iterator<Item = Case> + use<> {
        let case = self.clone();
        let facts = facts(&case);
        let weight = weight(&case, &facts);
        let edits = if case.repeat > 1 {
            Vec::new()
        } else {
            edits(&case)
        };
        let edited = edits.into_iter().flat_map(move |edit| {
            let mut edited = case.clone();
            match edit(&mut edited) {
                Some(()) if edited != case => refitted(&case, edited),
                _ => Vec::new(),
            }
        });
        edited.filter(move |candidate| {
            candidate.check_limits().is_ok() && {
                let own = self::facts(candidate);
                !strays(&facts, &own) && self::weight(candidate, &own) < weight
            }
        })
    }
}

/// Whether a tensor of this shape is not much larger than the case. An invalid shape may be any size.
fn is_affordable(case: &Case, shape: &[usize]) -> bool {
    numel(shape) <= 64 + 4 * (case.memory.len() / case.x.dtype.size())
}

fn facts(case: &Case) -> Facts {
    Facts::of(case, case.answer().err().as_ref())
}

fn edits(case: &Case) -> Vec<Edit> {
    let mut edits = vec![
        edit(memory::as_plain_copy),
        edit(memory::as_plain_part),
        edit(memory::as_whole),
    ];
    edits.extend(updates::edits(case));
    edits.extend(axes::halvings(case));
    edits.extend(values::edits(case));
    edits.extend(memory::edits());
    edits.extend(axes::edits(case));
    edits.extend(selectors::edits(case));
    edits.extend(gathers::edits(case));
    edits.push(edit(memory::as_one_array));
    edits.extend([1, 2].map(|length| edit(move |case| axes::fill_empty_axes(case, length))));
    for kept in [0, 0xffff, !0xffff] {
        edits.push(edit(move |case| Some(case.route &= kept)));
    }
    edits
}

/// The edited case as it is and, if its target shape has changed, with the value made to fit again.
fn refitted(before: &Case, edited: Case) -> Vec<Case> {
    let mut cases = Vec::new();
    if let (Some(old), Some(new)) = (before.target_shape(), edited.target_shape())
        && old != new
    {
        for fit in [Fit::Front, Fit::Back, Fit::Whole] {
            let mut case = edited.clone();
            let refit = |case: &mut Case| values::refit(case, &old, &new, fit);
            let fitted = [refit(&mut case), updates::on_each_operand(&mut case, refit)];
            if fitted.contains(&Some(())) && !cases.contains(&case) {
                cases.push(case);
            }
        }
    }
    if !cases.contains(&edited) {
        cases.push(edited);
    }
    // Cutting an axis leaves gaps, which many subjects do not take.
    let with_closed_gaps = |case: Case| {
        memory::without_new_gaps(before, &case)
            .into_iter()
            .chain([case])
    };
    cases.into_iter().flat_map(with_closed_gaps).collect()
}

/// Whether a candidate has wandered into a corner where it could fail for another reason.
fn strays(before: &Facts, after: &Facts) -> bool {
    let corner = |usage: &&(Rule, &str)| {
        [RANK_0, EMPTY_X, EMPTY_SELECTION].contains(usage)
            || usage.1 == INVALID
            || usage.0 == Rule::E4
    };
    // A crash need not depend on the input being invalid, so that may go. An empty input stays empty.
    if after.is_valid() && !before.is_valid() {
        let is_empty = |facts: &Facts| {
            facts
                .uses
                .iter()
                .any(|u| *u == EMPTY_SELECTION || u.0 == Rule::E4)
        };
        return is_empty(after) && !is_empty(before);
    }
    after
        .uses
        .iter()
        .filter(corner)
        .any(|u| !before.uses.contains(u))
}

/// Simpler is less: valid first, then fewer elements, then fewer rules in play, then smaller numbers.
fn weight(case: &Case, facts: &Facts) -> [u128; 8] {
    let size = |shape: &[usize]| {
        shape
            .iter()
            .fold(1u128, |n, &e| n.saturating_mul(e.max(1) as u128))
    };
    let memory = (case.memory.len() / case.x.dtype.size()) as u128;
    let x = if case.is_aliased() {
        memory.max(1)
    } else {
        size(&case.x.shape)
    };
    let target = size(&case.target_shape().unwrap_or_default());
    // A slice is plainer than an array, an array than a mask, and a cast between integers than any other. So the
    // failures that one fault causes end on one case.
    let uses = facts.usages().map(|&usage| match usage {
        SLICE => 1,
        (Rule::M2 | Rule::M5, _) => 6,
        TO_INTEGER => 2,
        MASK | (Rule::C1 | Rule::C2 | Rule::C3 | Rule::C4 | Rule::C5, _) => 3,
        _ => 2,
    });

    let mut axes = case.x.shape.len();
    let mut numbers = selector_weight(&case.selector) + u128::from(case.route);
    let (mut stored, mut odd_data) = (memory, 0);
    let mut buffers = vec![(case.x.dtype, X_START, &case.memory)];
    let mut layouts = vec![&case.x];
    match (&case.operation, case.value()) {
        (
            _,
            Some(Value::Tensor {
                meta,
                buffer,
                selector,
            }),
        ) => {
            numbers += selector_weight(selector) + u128::from(case.converts());
            layouts.push(meta);
            axes += meta.shape.len();
            if let Some(buffer) = buffer {
                stored += (buffer.len() / meta.dtype.size()) as u128;
                buffers.push((meta.dtype, VALUE_START, buffer));
            }
        }
        (_, Some(Value::Scalars { shape, .. })) | (Operation::Gradient(shape), _) => {
            (axes, stored) = (axes + shape.len(), stored + numel(shape) as u128);
        }
        _ => {}
    }
    let options = case.options();
    numbers += u128::from(matches!(case.operation, Operation::AssignWith(..)));
    if let Some(mask) = &options.mask {
        (axes, stored) = (axes + mask.shape.len(), stored + mask.bytes.len() as u128);
    }
    for factor in options.factors() {
        numbers += u128::from(*factor != Factor::Number(updates::PLAIN_FACTOR));
    }
    for (meta, buffer) in case.factor_tensors() {
        axes += meta.shape.len();
        numbers += u128::from(meta.dtype != DType::F32);
        layouts.push(meta);
        if let Some(buffer) = buffer {
            stored += (buffer.len() / meta.dtype.size()) as u128;
            buffers.push((meta.dtype, updates::PLAIN_FACTOR as i128, buffer));
        }
    }
    for meta in layouts {
        let strides = meta.strides.iter().map(|stride| stride.unsigned_abs());
        numbers += strides
            .chain([meta.offset])
            .map(|n| n as u128)
            .sum::<u128>();
    }
    for (dtype, start, buffer) in buffers {
        odd_data += u128::from(*buffer != counting(dtype, start, buffer.len() / dtype.size()));
    }
    [
        (!facts.is_valid()).into(),
        // Among the smallest cases, a few more elements are worth one rule less.
        x.saturating_add(target).max(6),
        uses.sum(),
        x.saturating_add(target),
        axes as u128,
        stored,
        numbers,
        odd_data,
    ]
}

fn selector_weight(selector: &Selector) -> u128 {
    let number = |n: &i64| 1 + 2 * u128::from(n.unsigned_abs()) + u128::from(*n < 0);
    let item = |item: &Item| match item {
        Item::Int(index) => 1 + number(index),
        Item::Slice(a, b, c) => 1 + [a, b, c].into_iter().flatten().map(number).sum::<u128>(),
        Item::Array(shape, entries) => {
            shape.len() as u128 + entries.iter().map(number).sum::<u128>() + 1
        }
        Item::Mask(_, entries) => {
            entries
                .iter()
                .map(|&entry| 1 + u128::from(entry))
                .sum::<u128>()
                + 1
        }
        Item::NewAxis | Item::Ellipsis => 1,
    };
    match selector {
        Selector::Index(items) | Selector::Padded(items) => items.iter().map(item).sum(),
        Selector::Text(text) => (1 << 80) + text.len() as u128,
        Selector::Attributes(a) => {
            let lists = crate::case::selector::lists(a);
            (1 << 80) + lists.into_iter().flatten().map(number).sum::<u128>()
        }
    }
}
