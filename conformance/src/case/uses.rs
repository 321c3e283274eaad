//! The rules that a case puts to use, and what it needs of a subject.

use super::usage::*;
use crate::base::capabilities::Feature;
use crate::base::element::{elements, is_fragile};
use crate::base::facts::{Facts, INVALID};
use crate::case::selector::{added_axes, count_of, has_arrays, item_axes, items};
use crate::case::{Case, Operation};
use setitem_reference::{
    Attributes, DType, Error, Item, Meta, Rule, Scalar, Selection, Selector, Value, numel,
};

/// M4: an implementation may refuse ranks above this.
const REQUIRED_RANK: usize = 9;

impl Facts {
    /// As much as can be told of a case without carrying it out.
    pub fn at_sight(case: &Case) -> Facts {
        let mut facts = Facts::default();
        facts.dtypes.extend(case.dtypes());
        facts.layout(&case.x);
        facts.selector(&case.selector, &case.x.shape);
        facts.operation(case);
        facts.options(case);
        if case.is_padded() {
            facts.needs.push(Feature::Padded);
            facts.uses.retain(|&usage| usage != NEGATIVE_POSITION);
            facts.uses.push(PADDED);
        }
        facts
    }

    /// `error` is what the reference says of the case.
    pub fn of(case: &Case, error: Option<&Error>) -> Facts {
        let mut facts = Facts::at_sight(case);
        let target = case.indexed().select().ok();
        let target_shape = target.as_ref().map_or(&[][..], Selection::shape);
        let value_shape = match case.operation {
            Operation::Take => target_shape.to_vec(),
            _ => case.value_shape().unwrap_or_default(),
        };
        facts.rank = facts.rank.max(value_shape.len()).max(target_shape.len());
        // An invalid selector has no target shape, but may pass the limit before its fault shows.
        let source = case.source().map(|(meta, selector)| (selector, meta));
        let mut selectors = [(&case.selector, &case.x)].into_iter().chain(source);
        let may_pass_limit = error.is_some()
            && selectors.any(|(s, meta)| meta.shape.len() + added_axes(s) > REQUIRED_RANK);
        if facts.rank > REQUIRED_RANK || may_pass_limit {
            facts.may_refuse.push(Rule::M4);
        }
        if !case.x.is_nested() {
            facts.may_refuse.push(Rule::M6);
        }
        let accumulates = matches!(case.operation, Operation::Accumulate(..));
        facts.note(
            accumulates && value_shape.len() > target_shape.len(),
            SURPLUS_UPDATE,
        );
        // If it is valid, the selection is empty too.
        facts.note(error.is_some() && value_shape.contains(&0), EMPTY_VALUE);
        match (error, &target) {
            (None, Some(target)) => facts.valid(case, target, &value_shape),
            (_, Some(_)) => facts.invalid(
                case,
                error,
                case.x.shape.contains(&0) || target_shape.contains(&0),
            ),
            (_, None) => facts.invalid(case, error, has_empty_part(case)),
        }
        for list in [&mut facts.uses, &mut facts.also_touches] {
            list.sort_unstable();
            list.dedup();
        }
        facts.narrowest.extend(facts.narrowest_rule());
        facts
    }

    /// Invalid input is narrower than any usage, unless the check is skipped only where nothing would be written.
    pub(super) fn narrowest_rule(&self) -> Option<Rule> {
        // A mask or a scale that does not broadcast breaks S6 as well.
        let mut usages = ALL
            .iter()
            .chain(&[(Rule::U4, INVALID), (Rule::C6, INVALID)]);
        let usage = usages.find(|usage| self.uses.contains(usage));
        usage.or(self.uses.first()).map(|&(rule, _)| rule)
    }

    fn invalid(&mut self, case: &Case, error: Option<&Error>, empty: bool) {
        self.also_touches = std::mem::take(&mut self.uses);
        self.note(empty, NOTHING_TO_WRITE);
        self.needs.push(Feature::Errors);
        for rule in error.map_or(Vec::new(), Error::rules) {
            self.uses.push((rule, INVALID));
            let of_layout = matches!(rule, Rule::M2 | Rule::M3 | Rule::M5 | Rule::M6);
            self.need(of_layout, Feature::LayoutErrors);
            self.need(rule == Rule::F6, Feature::PositionLimit);
            let has_float8 = self.dtypes.iter().any(|own| DType::FLOAT8.contains(own));
            let of_dtype = matches!(rule, Rule::S8 | Rule::U3)
                || (rule == Rule::C6 && has_unscalable_dtype(case));
            self.need(
                of_dtype || (rule == Rule::G2 && has_float8),
                Feature::DtypeErrors,
            );
        }
    }

    fn valid(&mut self, case: &Case, target: &Selection, value_shape: &[usize]) {
        let Case { x, .. } = case;
        let selected = numel(target.shape());
        self.spares_part_of_x = selected < numel(&x.shape);
        if x.shape.is_empty() {
            self.uses.push(RANK_0);
        } else if x.shape.contains(&0) {
            self.uses.push(EMPTY_X);
        }
        if selected == 0 {
            self.uses.push(EMPTY_SELECTION);
        }
        self.note(x.dtype != DType::I32 && !case.converts(), DTYPE);
        self.note(self.rank > 6, HIGH_RANK);
        self.note(case.repeat > 1, PAST_2_32);
        self.note(!x.is_nested(), INTERLEAVED);
        let buffer_len = case.buffer_bytes() / x.dtype.size();
        let past_x = x
            .bounds()
            .is_some_and(|(_, high)| high + 1 < buffer_len as i128);
        self.note(
            past_x && !case.is_aliased() && !case.has_factor_in_x(),
            MEMORY_AFTER_X,
        );
        self.note(value_shape != target.shape(), BROADCAST);
        self.note(value_shape.len() > target.shape().len(), SURPLUS_ONES);
        let index = items(&case.selector);
        match index.as_deref() {
            Some([Item::Mask(shape, _)]) if *shape == x.shape => {
                self.note(value_shape.len() > 1, AXES_UNDER_MASK)
            }
            Some(items) if items.len() == x.shape.len() && items.iter().all(is_integer) => {
                self.note(!value_shape.is_empty(), AXES_ON_ELEMENT);
            }
            _ => {}
        }
        let mut most_repeats = 1;
        if target.view().is_none() && case.repeat == 1 {
            let mut positions = target.positions();
            self.note(positions.len() < selected, DROPPED);
            positions.sort_unstable();
            let runs = positions.chunk_by(usize::eq);
            most_repeats = runs.map(<[_]>::len).fold(1, usize::max);
        }
        if let Some(read) = case.is_padded().then(|| case.source_selection()).flatten() {
            self.note(read.positions().len() < numel(read.shape()), DROPPED);
        }
        let options = case.options();
        match (&case.operation, options.reduction) {
            (_, Some(reduction)) => self.accumulation(case, reduction, most_repeats),
            (Operation::Gradient(_), _) => self.note(most_repeats > 1, OVERWRITTEN),
            (Operation::Take, _) => {}
            _ => self.note(most_repeats > 1, REPEATED),
        }
        if let Some(mask) = &options.mask {
            self.note(mask.shape != target.shape(), MASK_BROADCAST);
            self.note(mask.shape.len() > target.shape().len(), SURPLUS_ONES);
        }
        if options.is_scaled() {
            return self.scaling(case, target.shape());
        }
        match case.value() {
            Some(Value::Scalars { scalars, .. }) => self.casts(scalars.iter().copied(), x.dtype),
            Some(Value::Tensor { meta, buffer, .. }) if case.converts() => {
                self.note(DType::FLOAT8.contains(&meta.dtype), FROM_FLOAT8);
                // Only memory that is not repeated can be read by position.
                let read = case
                    .source_selection()
                    .filter(|_| case.repeat == 1 || buffer.is_some());
                let buffer = buffer.as_ref().unwrap_or(&case.memory);
                let positions = read.map_or(Vec::new(), |read| read.positions()).into_iter();
                let scalar = |p| Scalar::from_bits(meta.dtype.load(buffer, p), meta.dtype);
                // A cast of no elements is still one from that dtype, and a dropped read is a zero.
                let reads_zero = positions.len() == 0 || self.uses.contains(&DROPPED);
                let none = reads_zero.then(|| Scalar::from_bits(0, meta.dtype));
                self.casts(positions.map(scalar).chain(none), x.dtype);
            }
            Some(Value::Tensor { buffer, .. }) if !case.computes() => {
                let mut read = elements(x.dtype, buffer.as_ref().unwrap_or(&case.memory));
                let fragile = !x.dtype.is_integer() && read.any(|bits| is_fragile(bits, x.dtype));
                self.note(fragile, FRAGILE_BITS);
            }
            _ => {}
        }
    }

    pub(super) fn casts(&mut self, scalars: impl Iterator<Item = Scalar>, to: DType) {
        let bits = 8 * to.size() as i32;
        let low = if to.is_signed_integer() {
            -2f64.powi(bits - 1)
        } else {
            0.0
        };
        let range = low..low + 2f64.powi(bits);
        let (mut last, mut saturates) = (None, false);
        for scalar in scalars {
            if let (Scalar::Float(f) | Scalar::Complex(f, _), true) = (scalar, to.is_integer()) {
                saturates |= !range.contains(&f.trunc());
            }
            if to == DType::F8E4M3 {
                let real = f64::from_bits(scalar.to_bits(DType::F64) as u64);
                // Up to half a step past 448, rounding alone gives 448.
                saturates |= real.abs() >= 464.0;
            }
            let usage = match scalar {
                _ if DType::FLOAT8.contains(&to) => TO_FLOAT8,
                Scalar::Complex(..) => FROM_COMPLEX,
                _ if to.part().is_some() => TO_COMPLEX,
                Scalar::Bool(_) => FROM_BOOL,
                _ if to.is_float() => TO_FLOAT,
                Scalar::Float(_) if to.is_integer() => FLOAT_TO_INTEGER,
                _ => TO_INTEGER,
            };
            if last.replace(usage) != Some(usage) {
                self.uses.push(usage);
            }
        }
        self.note(
            saturates,
            if to.is_integer() { SATURATES } else { PAST_448 },
        );
        self.need(saturates, Feature::Saturation);
    }

    fn operation(&mut self, case: &Case) {
        self.need(case.repeat > 1, Feature::Large);
        self.bool_bytes(case.x.dtype, &case.memory);
        match &case.operation {
            Operation::Assign(_)
            | Operation::Accumulate(..)
            | Operation::AssignWhere(..)
            | Operation::AssignScaled(..)
            | Operation::AssignWith(..) => {}
            Operation::Fill(_) => {
                self.needs.push(Feature::Fill);
                return self.uses.push(FILL);
            }
            Operation::Take => {
                self.needs.push(Feature::Take);
                self.uses.push(TAKE);
            }
            Operation::AssignCast(_) => self.needs.push(Feature::Casts),
            Operation::OutOfPlace(_) => {
                self.needs.push(Feature::OutOfPlace);
                self.uses.push(OUT_OF_PLACE);
            }
            Operation::Gradient(_) => {
                self.needs.push(Feature::Gradients);
                self.note(
                    !case.x.dtype.part().unwrap_or(case.x.dtype).is_float(),
                    INTEGER_GRADIENT,
                );
                self.uses.extend([X_GRADIENT, VALUE_GRADIENT]);
                self.need(has_arrays(&case.selector), Feature::ArrayGradients);
                self.note(has_arrays(&case.selector), ARRAY_GRADIENT);
            }
        }
        match case.value() {
            Some(Value::Tensor {
                meta,
                buffer,
                selector,
            }) => {
                self.layout(meta);
                self.bool_bytes(meta.dtype, buffer.as_deref().unwrap_or_default());
                self.need(buffer.is_none(), Feature::Aliasing);
                self.note(buffer.is_none(), ALIASED);
                self.note(buffer.is_none() && *meta != case.x, OTHER_LAYOUT);
                if *selector != Selector::ALL {
                    self.note(buffer.is_some(), INDEXED_VALUE);
                    self.selector(selector, &meta.shape);
                }
            }
            Some(Value::Scalars { .. }) => {
                self.needs.push(Feature::Scalars);
                self.uses.push(SCALARS);
            }
            None => {}
        }
    }

    fn bool_bytes(&mut self, dtype: DType, buffer: &[u8]) {
        self.need(
            dtype == DType::Bool && buffer.iter().any(|&b| b > 1),
            Feature::BoolBytes,
        );
    }

    pub(super) fn layout(&mut self, meta: &Meta) {
        self.rank = self.rank.max(meta.shape.len());
        let strided = meta.strides != Meta::dense(meta.dtype, &meta.shape).strides;
        let negative = meta.strides.iter().any(|&stride| stride < 0);
        self.need(strided, Feature::Strides);
        self.need(negative, Feature::NegativeStrides);
        self.note(strided, STRIDES);
        self.note(meta.offset != 0 && !negative, OFFSET);
        self.note(negative, NEGATIVE_STRIDE);
        self.note(strided && meta.strides.contains(&0), ZERO_STRIDE);
    }

    fn selector(&mut self, selector: &Selector, shape: &[usize]) {
        self.note(matches!(selector, Selector::Text(_)), TEXT);
        match (selector, items(selector)) {
            (Selector::Attributes(attributes), _) => self.attributes(attributes, shape),
            (_, Some(items)) => self.index(&items, shape),
            (_, None) => self.needs.push(Feature::Text),
        }
    }

    fn attributes(&mut self, a: &Attributes, shape: &[usize]) {
        self.needs.push(Feature::Attributes);
        self.note(a.axes.is_empty(), NO_AXES);
        self.note(!a.axes.is_sorted(), AXES_UNSORTED);
        self.note(!a.decrease_axes.is_empty(), DECREASED);
        self.note(!a.decrease_axes.is_sorted(), DECREASED_UNSORTED);
        self.note(!a.none_axes.is_empty(), NONE_AXIS);
        self.note(a.none_axes.len() > 1, SEVERAL_NONE_AXES);
        for (((&axis, &start), &end), &step) in
            a.axes.iter().zip(&a.starts).zip(&a.ends).zip(&a.steps)
        {
            let extent = shape.get(axis as usize).copied().unwrap_or(0);
            if (start, end, step) != (0, extent as i64, 1) {
                self.slice(extent, [Some(start), Some(end)], step);
            }
        }
    }

    fn index(&mut self, items: &[Item], shape: &[usize]) {
        self.needs.push(Feature::Index);
        let count = |wanted: fn(&Item) -> bool| items.iter().filter(|item| wanted(item)).count();
        self.note(count(|item| *item == Item::NewAxis) > 1, SEVERAL_NONES);
        self.note(count(Item::is_array) > 1, SEVERAL_ARRAYS);
        self.need(count(Item::is_array) > 0, Feature::Arrays);
        for (item, axis) in items.iter().zip(item_axes(items, shape.len())) {
            match *item {
                Item::Slice(None, None, None) => {}
                Item::Slice(start, end, step) => {
                    let extent = shape.get(axis).copied().unwrap_or(0);
                    self.slice(extent, [start, end], step.unwrap_or(1));
                }
                Item::Int(index) => {
                    self.uses.push(INTEGER);
                    self.note(index < 0, NEGATIVE_INTEGER);
                }
                Item::NewAxis => self.uses.push(NONE),
                Item::Ellipsis => self.uses.push(ELLIPSIS),
                Item::Array(ref own, ref entries) => {
                    self.uses.push(ARRAY);
                    self.note(own.is_empty(), ARRAY_OF_RANK_0);
                    self.note(own.len() > 1, ARRAY_OF_AXES);
                    self.note(entries.iter().any(|&entry| entry < 0), NEGATIVE_POSITION);
                }
                Item::Mask(ref own, _) => {
                    self.uses.push(MASK);
                    self.note(items.len() > 1, MASK_AMONG_ITEMS);
                    self.note(own.is_empty(), MASK_OF_RANK_0);
                    self.note(own.len() > 1, MASK_OF_AXES);
                }
            }
        }
        // F1: where these are apart, the arrays' shape goes first.
        let are_apart = |counts: fn(&Item) -> bool| {
            let first = items.iter().position(counts).unwrap_or(0);
            let last = items.iter().rposition(counts).unwrap_or(0);
            !items[first..last].iter().all(gives_positions)
        };
        if count(Item::is_array) > 0 {
            let arrays_apart = are_apart(|item| item.is_array() && !is_integer(item));
            self.note(arrays_apart, ARRAYS_APART);
            self.note(!arrays_apart && are_apart(gives_positions), INTEGER_APART);
        }
    }

    fn slice(&mut self, extent: usize, bounds: [Option<i64>; 2], step: i64) {
        let huge = |n: i64| n.unsigned_abs() >= 1 << 30;
        self.uses.push(SLICE);
        self.note(step < 0, NEGATIVE_STEP);
        self.note(step.unsigned_abs() > 1, LONG_STEP);
        self.note(huge(step), HUGE_STEP);
        for bound in bounds.into_iter().flatten() {
            self.note(bound < 0, NEGATIVE_BOUND);
            self.note(bound.unsigned_abs() > extent as u64, BOUND_PAST_END);
            self.note(huge(bound), HUGE_BOUND);
        }
    }
}

/// C6: a complex number, or a scale or an offset that is not of floats.
fn has_unscalable_dtype(case: &Case) -> bool {
    matches!(case.value(), Some(Value::Scalars { .. }))
        || case.dtypes().any(|dtype| dtype.part().is_some())
        || case
            .factor_tensors()
            .any(|(meta, _)| !meta.dtype.is_float())
}

/// An integer, or an integer array of rank 0.
fn is_integer(item: &Item) -> bool {
    matches!(item, Item::Int(_)) || matches!(item, Item::Array(shape, _) if shape.is_empty())
}

fn gives_positions(item: &Item) -> bool {
    item.is_array() || is_integer(item)
}

/// Whether an invalid selector would select nothing, whatever mended it.
fn has_empty_part(case: &Case) -> bool {
    let (shape, items) = (&case.x.shape, items(&case.selector).unwrap_or_default());
    let is_empty = |(item, axis): (&Item, usize)| match item {
        Item::Array(_, entries) => entries.is_empty(),
        Item::Mask(_, entries) => !entries.contains(&true),
        Item::Slice(..) => shape
            .get(axis)
            .is_some_and(|&extent| count_of(item, extent) == Some(0)),
        _ => false,
    };
    shape.contains(&0)
        || items
            .iter()
            .zip(item_axes(&items, shape.len()))
            .any(is_empty)
}
