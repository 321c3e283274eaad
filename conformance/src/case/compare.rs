//! E5: when two results are the same, and how to show where they are not.

use crate::base::element::{elements, parts, show};
use crate::base::failure::{Difference, Grid, Site};
use crate::base::symptom::{Symptom, Symptoms};
use crate::case::model::Answer;
use crate::case::symptoms::{self, Place};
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
            ..Difference::default()
        }
    }

    /// For the buffer of `x`. Of what lies outside `x`, it tells where.
    fn in_memory(&self, case: &Case) -> Difference {
        let x = &case.x;
        let is_valid = x.check_source(case.memory.len()).is_ok();
        let mut own = if is_valid { x.positions() } else { Vec::new() };
        own.sort_unstable();
        let is_own = |position: &usize| own.binary_search(position).is_ok();
        let (inside, outside): (Vec<usize>, Vec<usize>) =
            self.wrong.iter().copied().partition(is_own);

        let side = |position: &usize| match position {
            _ if position < own.first().unwrap_or(&x.offset) => "before x",
            _ if Some(position) > own.last() => "after x",
            _ => "between those of x",
        };
        let strays = outside.chunk_by(|a, b| side(a) == side(b)).map(|run| {
            let plural = if run.len() == 1 { "" } else { "s" };
            format!("wrote {} element{plural} {}", run.len(), side(&run[0]))
        });
        let of_x = (!inside.is_empty()).then(|| {
            let within = Mismatch {
                wrong: inside,
                ..*self
            };
            within.describe("x", x).message
        });
        let selected = &selected_positions(case, true, None);
        let place = Place::Memory {
            own: &own,
            selected,
        };
        let whole = self.describe("x", x);
        Difference {
            message: match is_valid {
                true => Vec::from_iter(strays.chain(of_x)).join("; "),
                false => whole.message,
            },
            site: site(selected, &self.wrong),
            symptoms: symptoms::of(case, place, [self.expected, self.actual], &self.wrong),
            ..whole
        }
    }
}

/// What a call that had to leave the buffer of `x` alone did to it, if anything.
pub(crate) fn change(case: &Case, memory: &[u8]) -> Option<Difference> {
    let mut blocks = memory.chunks(case.memory.len().max(1));
    let block = blocks.find(|&block| block != case.memory)?;
    let mismatch = Mismatch::find(case.x.dtype, &case.memory, block, |_, _, _| false)?;
    Some(Difference {
        site: Site::Result,
        ..mismatch.in_memory(case)
    })
}

/// What became of `x`, after a call that was invalid for this reason.
pub(crate) fn accepted(case: &Case, why: &str, memory: &[u8], outputs: &[Dense]) -> Difference {
    let is_write = !matches!(
        case.operation,
        Operation::Take | Operation::OutOfPlace(_) | Operation::Gradient(_)
    );
    let outcome = change(case, memory)
        .or_else(|| misfit(case, outputs).filter(|_| is_write))
        .unwrap_or_else(|| Difference {
            symptoms: Symptoms::of(&[Symptom::Unwritten, Symptom::Misplaced, Symptom::AnyValue]),
            ..String::from("x is unchanged").into()
        });
    Difference {
        message: format!("{why}\nit gave no error: {}", outcome.message),
        // A list of expected failures would hold the count, which stray memory changes.
        wrong: 0,
        ..outcome
    }
}

/// For a write whose subject has given a result that cannot be put in the place of `x`.
fn misfit(case: &Case, outputs: &[Dense]) -> Option<Difference> {
    let ([result], x) = (outputs, &case.x) else {
        return None;
    };
    Some(of_form(format!(
        "the result is {}{:?}, but x is {}{:?}",
        result.dtype, result.shape, x.dtype, x.shape
    )))
}

fn of_form(message: String) -> Difference {
    Difference {
        symptoms: Symptoms::of(&[Symptom::Form]),
        ..message.into()
    }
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
    if let Some(misfit) = misfit(case, outputs).filter(|_| in_place) {
        return Some(misfit);
    }
    let converted = if case.computes() {
        selected_positions(case, in_place, case.options().mask.as_ref())
    } else {
        Vec::new()
    };
    let any_nan = |p, e, a| converted.binary_search(&p).is_ok() && same_but_nan(e, a, dtype);
    let tolerated = |p, e, a| in_place && any_nan(p, e, a);
    if let Some(mismatch) = Mismatch::find(dtype, &expected.memory, memory, tolerated) {
        let found = mismatch.in_memory(case);
        let site = if in_place { found.site } else { Site::Result };
        return Some(Difference { site, ..found });
    }

    let outline = |outputs: &[Dense]| {
        let line = |d: &Dense| format!("{}{:?} in {} bytes", d.dtype, d.shape, d.bytes.len());
        outputs.iter().map(line).collect::<Vec<_>>().join(", ")
    };
    if outline(&expected.outputs) != outline(outputs) {
        let (expected, actual) = (outline(&expected.outputs), outline(outputs));
        return Some(of_form(format!(
            "the outputs are ({actual}), not ({expected})"
        )));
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
            let mismatch = mismatch?;
            Some(Difference {
                site,
                symptoms: symptoms::of(case, Place::Output, [&e.bytes, &a.bytes], &mismatch.wrong),
                ..mismatch.describe(name, &e.meta())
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

fn site(selected: &[usize], wrong: &[usize]) -> Site {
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
