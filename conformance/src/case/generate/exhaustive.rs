//! The exhaustive tier: every combination of a few choices, numbered so that it can be sharded.

use crate::base::DTYPES;
use crate::base::element::{VALUE_START, X_START, buffer_of, counting};
use crate::case::{Case, Operation};
use setitem_reference::{
    DType, Dense, Factor, Item, Meta, Options, Reduction, Scalar, Selector, Value, lower, numel,
};

const DTYPE: DType = DType::I32;

/// A number read as digits, each in its own base.
struct Digits(u64);

impl Digits {
    fn take(&mut self, base: u64) -> usize {
        let digit = self.0 % base;
        self.0 /= base;
        digit as usize
    }
}

/// How many numbers a family has, and the case for each. Numbers that repeat a case give none.
type Family = (u64, fn(&mut Digits) -> Option<Case>);

const FAMILIES: [Family; 8] = [
    (6 * 18 * 18 * 10 * 2, one_slice),
    (SHAPES * INDICES * 2 * 3, index_structure),
    (8 * 8 * (8 * 8) * (8 * 8), self_assignment),
    (7 * 15, narrow_cast),
    (9 * 17 * 2, float8_cast),
    (9 * 8, scaled_to_integer),
    (3 * 4, byte_update),
    (3 * 5 * 5 * 4 * 4 * 2 * 5, every_option),
];

pub(crate) fn count() -> u64 {
    FAMILIES.iter().map(|&(count, _)| count).sum()
}

pub(crate) fn case(mut number: u64) -> Option<Case> {
    for (count, family) in FAMILIES {
        if number < count {
            return family(&mut Digits(number));
        }
        number -= count;
    }
    None
}

fn counting_case(shape: &[usize], selector: Selector, value: Value) -> Case {
    let memory = counting(DTYPE, X_START, numel(shape));
    Case::new(
        Meta::dense(DTYPE, shape),
        memory,
        selector,
        Operation::Assign(value),
    )
}

/// The items, or for digit 1 their attributes, with a value whose shape `fit` derives from the target's.
fn assignment(
    digits: &mut Digits,
    shape: &[usize],
    items: Vec<Item>,
    fit: impl FnOnce(&mut Digits, &mut Vec<usize>) -> Option<()>,
) -> Option<Case> {
    let selector = match digits.take(2) {
        0 => Selector::Index(items),
        _ => Selector::Attributes(lower(&items, shape).ok()?),
    };
    let target = selector.select(&Meta::dense(DTYPE, shape));
    let mut value_shape = target.map_or(Vec::new(), |target| target.shape().to_vec());
    fit(digits, &mut value_shape)?;
    let buffer = counting(DTYPE, VALUE_START, numel(&value_shape));
    Some(counting_case(
        shape,
        selector,
        Value::tensor(Meta::dense(DTYPE, &value_shape), buffer),
    ))
}

/// Extents to 5; bounds absent, in `-7..=7` or at a limit; steps absent, in `-3..=3` or at a limit.
fn one_slice(digits: &mut Digits) -> Option<Case> {
    let extent = digits.take(6);
    let mut part = |reach: i64| match digits.take(2 * reach as u64 + 4) {
        0 => None,
        1 => Some(i64::MIN),
        2 => Some(i64::MAX),
        k => Some(k as i64 - 3 - reach),
    };
    let slice = Item::Slice(part(7), part(7), part(3));
    assignment(digits, &[extent], vec![slice], |_, _| Some(()))
}

/// The shapes of rank 3 or less with extents to 2, and the indices of 4 items or fewer, of 8 kinds.
const SHAPES: u64 = 1 + 3 + 9 + 27;
const INDICES: u64 = 1 + 8 + 64 + 512 + 4096;

/// List number `number` of all lists of digits, shortest first.
fn list(number: usize, base: usize) -> Vec<usize> {
    let tails = std::iter::successors(number.checked_sub(1), |n| (n / base).checked_sub(1));
    tails.map(|n| n % base).collect()
}

/// Each of them with a value that is whole, broadcast along its last axis, or one axis short.
fn index_structure(digits: &mut Digits) -> Option<Case> {
    let shape = list(digits.take(SHAPES), 3);
    let item = |kind| match kind {
        0 => Item::FULL,
        1 => Item::Int(-1),
        2 => Item::Slice(Some(1), None, None),
        3 => Item::Slice(None, None, Some(-1)),
        4 => Item::NewAxis,
        5 => Item::Ellipsis,
        6 => Item::Array(vec![2], vec![-1, 0]),
        _ => Item::Mask(vec![2], vec![false, true]),
    };
    let items = list(digits.take(INDICES), 8)
        .into_iter()
        .map(item)
        .collect();
    assignment(digits, &shape, items, |digits, shape| {
        match digits.take(3) {
            0 => {}
            1 => *shape.last_mut().filter(|extent| **extent != 1)? = 1,
            _ => *shape = shape.get(1..)?.to_vec(),
        }
        Some(())
    })
}

/// `x[a] = x[b]` for extents to 8, and every two slices of one length with steps to 4 either way.
fn self_assignment(digits: &mut Digits) -> Option<Case> {
    let (extent, count) = (digits.take(8) as i64 + 1, digits.take(8) as i64 + 1);
    let mut slice = || {
        let (first, step) = (
            digits.take(8) as i64,
            [1, -1, 2, -2, 3, -3, 4, -4][digits.take(8)],
        );
        let last = first + (count - 1) * step;
        let end = Some(last + step.signum()).filter(|&end| end >= 0);
        let fits = first < extent && (0..extent).contains(&last) && (count > 1 || step == 1);
        fits.then(|| Selector::Index(vec![Item::Slice(Some(first), end, Some(step))]))
    };
    let (target, selector) = (slice()?, slice()?);
    let shape = [extent as usize];
    let value = Value::Tensor {
        meta: Meta::dense(DTYPE, &shape),
        buffer: None,
        selector,
    };
    Some(counting_case(&shape, target, value))
}

/// The dtypes of 16 bits or fewer.
const NARROW: [DType; 9] = {
    use DType::*;
    [Bool, I8, U8, I16, U16, F16, BF16, F8E4M3, F8E5M2]
};

fn of_every_pattern(from: DType, to: DType, operation: fn(Value) -> Operation) -> Case {
    let len = 1 << (8 * from.size());
    let value = Value::tensor(Meta::dense(from, &[len]), buffer_of(from, 0..len as u128));
    let (x, memory) = (Meta::dense(to, &[len]), vec![1; len * to.size()]);
    Case::new(x, memory, Selector::ALL, operation(value))
}

/// Every bit pattern of every dtype of 16 bits or fewer, cast to every dtype.
fn narrow_cast(digits: &mut Digits) -> Option<Case> {
    let (from, to) = (NARROW[digits.take(7)], DType::NUMERIC[digits.take(15)]);
    Some(of_every_pattern(from, to, Operation::AssignCast))
}

/// The same to and from float8, with and without a scale.
fn float8_cast(digits: &mut Digits) -> Option<Case> {
    let (from, to) = (NARROW[digits.take(9)], DTYPES[digits.take(17)]);
    let scaled = |value| Operation::AssignScaled(0.37f32.into(), value);
    let operation = [Operation::AssignCast, scaled][digits.take(2)];
    let has_float8 = DType::FLOAT8.contains(&from) || DType::FLOAT8.contains(&to);
    has_float8.then(|| of_every_pattern(from, to, operation))
}

/// The same, halved on its way to every integer, so that many products are ties.
fn scaled_to_integer(digits: &mut Digits) -> Option<Case> {
    let mut integers = DType::NUMERIC.iter().filter(|dtype| dtype.is_integer());
    let (from, to) = (NARROW[digits.take(9)], *integers.nth(digits.take(8))?);
    let halved = |value| Operation::AssignScaled(0.5, value);
    Some(of_every_pattern(from, to, halved))
}

/// Every reduction of every two bytes.
fn byte_update(digits: &mut Digits) -> Option<Case> {
    let (dtype, reduction) = (NARROW[digits.take(3)], Reduction::ALL[digits.take(4)]);
    let bytes: Vec<u8> = (0..=255).collect();
    let (x, memory) = (Meta::dense(dtype, &[256, 256]), bytes.repeat(256));
    let value = Value::tensor(Meta::dense(dtype, &[256, 1]), bytes);
    let operation = Operation::Accumulate(reduction, value);
    Some(Case::new(x, memory, Selector::ALL, operation))
}

/// Every choice of scale, offset, mask and reduction, on each kind of selection of a square.
fn every_option(digits: &mut Digits) -> Option<Case> {
    use DType::*;
    let (from, to) = (
        [U8, F32, BF16][digits.take(3)],
        [F32, F64, F16, I8, F8E4M3][digits.take(5)],
    );
    let rows = |entries: [i64; 3]| Selector::Index(vec![Item::Array(vec![3], entries.to_vec())]);
    let (selector, source) = match digits.take(5) {
        0 => (Selector::ALL, Selector::ALL),
        1 => (rows([2, 0, 2]), Selector::ALL),
        2 => (rows([1, -1, 1]).padded(), Selector::ALL),
        3 => (Selector::ALL, rows([2, 0, 2])),
        _ => (Selector::ALL, rows([1, -1, 1]).padded()),
    };
    let mut factor = |numbers: [f64; 3]| {
        let shape: &[usize] = match digits.take(4) {
            0 => return None,
            1 => return Some(Factor::Number(numbers[0])),
            2 => &[3],
            _ => &[3, 1],
        };
        let buffer = Some(buffer_of(
            F32,
            numbers.map(|n| Scalar::Float(n).to_bits(F32)),
        ));
        let meta = Meta::dense(F32, shape);
        Some(Factor::Tensor { meta, buffer })
    };
    let options = Options {
        scale: factor([0.5, -1.7, 3.1]),
        offset: factor([-2.3, 0.1, 7.0]),
        mask: (digits.take(2) == 1)
            .then(|| Dense::new(Bool, &[3, 3], &[1, 0, 1, 1, 1, 0, 0, 1, 1])),
        reduction: Reduction::ALL.get(digits.take(5)).copied(),
    };
    let value = Value::Tensor {
        meta: Meta::dense(from, &[3, 3]),
        buffer: Some(counting(from, 3, 9)),
        selector: source,
    };
    let (x, memory) = (Meta::dense(to, &[3, 3]), counting(to, X_START, 9));
    Some(Case::new(
        x,
        memory,
        selector,
        Operation::AssignWith(options, value),
    ))
}
