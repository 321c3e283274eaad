//! E5: when two results are the same, and how to show where they are not.

use crate::base::element::{elements, parts, show};
use crate::base::failure::{Difference, Grid, Site};
use crate::case::model::Answer;
use crate::case::{Case, Operation};
use setitem_reference::{Bits, DType, Dense, Meta, Scalar, numel};
use setitem_reference::{broadcast_coordinate, for_each_coordinate};

/// The most cells that a report shows of one result.
const MAX_CELLS: usize = 256;

/// Two buffers, and the positions at which they differ by more than E5 allows.
struct Mismatch<'a> {
    dtype: DType,
    expected: &'a [u8],
    actual: &'a [u8],
    wrong: Vec<usize>,
}

impl<'a> Mismatch<'a> {
    fn find(
        dtype: DType,
        expected: &'a [u8],
        actual: &'a [u8],
        tolerated: impl Fn(usize, Bits, Bits) -> bool,
    ) -> Option<Mismatch<'a>> {
        let pairs = elements(dtype, expected)
            .zip(elements(dtype, actual))
            .enumerate();
        let differing = pairs.filter(|&(p, (e, a))| e != a && !tolerated(p, e, a));
        let wrong: Vec<usize> = differing.map(|(position, _)| position).collect();
        (!wrong.is_empty()).then_some(Mismatch {
            dtype,
            expected,
            actual,
            wrong,
        })
    }

    /// Shows the tensor `name` if it is small and holds every wrong element, else the raw memory.
    fn describe(&self, name: &str, tensor: &Meta) -> Difference {
        let small =
            numel(&tensor.shape) <= MAX_CELLS && tensor.check_source(self.expected.len()).is_ok();
        let mut positions = if small {
            tensor.positions()
        } else {
            Vec::new()
        };
        let (mut of, mut shape) = (name.to_string(), tensor.shape.clone());
        if !self
            .wrong
            .iter()
            .all(|position| positions.contains(position))
        {
            let start = self.wrong[0] / (MAX_CELLS / 4) * (MAX_CELLS / 4);
            let len = self.expected.len() / self.dtype.size();
            positions = (start..len).take(MAX_CELLS / 2).collect();
            (of, shape) = (
                format!("the memory of {name} from element {start}"),
                vec![positions.len()],
            );
        }
        let cell = |buffer, position| show(self.dtype.load(buffer, position), self.dtype);
        let cells = |buffer| {
            positions
                .iter()
                .map(|&position| cell(buffer, position))
                .collect()
        };
        let is_wrong = |&k: &usize| self.wrong.binary_search(&positions[k]).is_ok();
        let wrong: Vec<usize> = (0..positions.len()).filter(is_wrong).collect();
        let (number, first, count) = (wrong[0], positions[wrong[0]], self.wrong.len());
        let message = format!(
            "element {number} of {of} is {}, not {} ({count} wrong in all)",
            cell(self.actual, first),
            cell(self.expected, first),
        );
        let grid = Grid {
            of,
            shape,
            expected: cells(self.expected),
            actual: cells(self.actual),
            wrong,
        };
        Difference {
            message,
            grid: Some(grid),
            wrong: count,
            site: Site::Result,
        }
    }
}

/// Compares the whole buffer of `x`, bit for bit.
pub(crate) fn exactly(x: &Meta, expected: &[u8], actual: &[u8]) -> Option<Difference> {
    if expected == actual {
        return None;
    }
    Some(Mismatch::find(x.dtype, expected, actual, |_, _, _| false)?.describe("x", x))
}

/// Compares all that a successful call leaves behind.
pub(crate) fn answers(
    case: &Case,
    expected: &Answer,
    memory: &[u8],
    outputs: &[Dense],
) -> Option<Difference> {
    if expected.memory == memory && expected.outputs == outputs {
        return None;
    }
    let dtype = case.x.dtype;
    let in_place = expected.outputs.is_empty();
    // The subject has given a result that cannot be put in the place of `x`.
    if let (true, [result]) = (in_place, outputs) {
        let (x, shape) = (&case.x.shape, &result.shape);
        return Some(
            format!(
                "the result is {}{shape:?}, but x is {dtype}{x:?}",
                result.dtype
            )
            .into(),
        );
    }
    let converted = if case.computes() {
        selected_positions(case, in_place, case.options().mask.as_ref())
    } else {
        Vec::new()
    };
    let any_nan = |p, e, a| converted.binary_search(&p).is_ok() && same_but_nan(e, a, dtype);
    let tolerated = |p, e, a| in_place && any_nan(p, e, a);
    if let Some(mismatch) = Mismatch::find(dtype, &expected.memory, memory, tolerated) {
        let site = if in_place {
            site(case, &mismatch.wrong)
        } else {
            Site::Result
        };
        return Some(Difference {
            site,
            ..mismatch.describe("x", &case.x)
        });
    }

    let outline = |outputs: &[Dense]| {
        let line = |d: &Dense| format!("{}{:?} in {} bytes", d.dtype, d.shape, d.bytes.len());
        outputs.iter().map(line).collect::<Vec<_>>().join(", ")
    };
    if outline(&expected.outputs) != outline(outputs) {
        let (expected, actual) = (outline(&expected.outputs), outline(outputs));
        return Some(format!("the outputs are ({actual}), not ({expected})").into());
    }
    expected
        .outputs
        .iter()
        .zip(outputs)
        .enumerate()
        .find_map(|(k, (e, a))| {
            let (name, mismatch) = match (&case.operation, k) {
                (Operation::Gradient(_), 0) => (
                    "the gradient of x",
                    Mismatch::find(dtype, &e.bytes, &a.bytes, |_, _, _| false),
                ),
                (Operation::Gradient(shape), _) => {
                    let slack = summation_slack(case, shape);
                    let close = |p, e, a| slack.get(p).is_some_and(|&s| is_close(e, a, dtype, s));
                    (
                        "the gradient of the value",
                        Mismatch::find(dtype, &e.bytes, &a.bytes, close),
                    )
                }
                _ => (
                    "the result",
                    Mismatch::find(dtype, &e.bytes, &a.bytes, any_nan),
                ),
            };
            let of_x = k == 0 && matches!(case.operation, Operation::Gradient(_));
            let site = if of_x {
                Site::GradientOfX
            } else {
                Site::Result
            };
            Some(Difference {
                site,
                ..mismatch?.describe(name, &e.meta())
            })
        })
}

/// The sorted positions that are selected, in `x` or in its dense copy, less any that `mask` skips.
fn selected_positions(case: &Case, in_place: bool, mask: Option<&Dense>) -> Vec<usize> {
    let dense = Meta::dense(case.x.dtype, &case.x.shape);
    let x = if in_place { &case.x } else { &dense };
    let selection = case.selector.select(x);
    let enumerable = case.x.check_source(case.memory.len()).is_ok();
    let is_skipped = |at: &[usize]| {
        mask.is_some_and(|mask| {
            let entry = mask.meta().position(&broadcast_coordinate(&mask.shape, at));
            mask.bytes.get(entry) == Some(&0)
        })
    };
    let mut positions = Vec::new();
    if let (Ok(selection), true) = (selection, enumerable) {
        for_each_coordinate(selection.shape(), |at| {
            positions.extend(selection.find(at).filter(|_| !is_skipped(at)))
        });
    }
    positions.sort_unstable();
    positions
}

fn site(case: &Case, wrong: &[usize]) -> Site {
    let selected = selected_positions(case, true, None);
    let inside = wrong
        .iter()
        .filter(|position| selected.binary_search(position).is_ok())
        .count();
    match inside {
        _ if inside == wrong.len() => Site::Result,
        0 if !selected.is_empty() => Site::OnlyOutside,
        _ => Site::AlsoOutside,
    }
}

fn same_but_nan(expected: Bits, actual: Bits, dtype: DType) -> bool {
    let same = |e: f64, a: f64| e.to_bits() == a.to_bits() || (e.is_nan() && a.is_nan());
    let both = parts(expected, dtype).zip(parts(actual, dtype));
    both.is_some_and(|(e, a)| same(e[0], a[0]) && same(e[1], a[1]))
}

fn epsilon(dtype: DType) -> f64 {
    match dtype.part().unwrap_or(dtype) {
        DType::F16 => 2f64.powi(-10),
        DType::BF16 => 2f64.powi(-7),
        DType::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

/// G2: `n * epsilon * sum(|terms|)`, for each part of each element of the value's gradient.
fn summation_slack(case: &Case, value_shape: &[usize]) -> Vec<[f64; 2]> {
    let (dtype, wide) = (case.x.dtype, DType::Complex128);
    let magnitudes = elements(dtype, &case.memory).map(|bits| {
        let [re, im] = parts(bits, dtype).unwrap_or_default();
        Scalar::Complex(re.abs(), im.abs()).to_bits(wide)
    });
    let magnitudes = crate::base::element::buffer_of(wide, magnitudes);
    let output = Meta {
        dtype: wide,
        ..case.x.clone()
    };
    let selected = output.at(&case.selector);
    let Ok(sums) = selected.gradient(&magnitudes, value_shape) else {
        return Vec::new();
    };
    let terms = numel(&case.target_shape().unwrap_or_default()) / numel(value_shape).max(1);
    let factor = terms as f64 * epsilon(dtype).min(f32::EPSILON.into());
    let sums = elements(wide, &sums.value.bytes).filter_map(|bits| parts(bits, wide));
    sums.map(|sum| sum.map(|part| factor * part)).collect()
}

fn is_close(expected: Bits, actual: Bits, dtype: DType, slack: [f64; 2]) -> bool {
    let close = |e: f64, a: f64, slack: f64| {
        let near = e.is_finite() && (e - a).abs() <= slack + epsilon(dtype) * e.abs();
        e == a || (e.is_nan() && a.is_nan()) || near
    };
    let both = parts(expected, dtype).zip(parts(actual, dtype));
    both.is_some_and(|(e, a)| close(e[0], a[0], slack[0]) && close(e[1], a[1], slack[1]))
}
