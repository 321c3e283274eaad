//! S1 to S5: what the six attribute lists of `set_value` select.

use crate::error::Checks;
use crate::{Meta, Result, Rule};

/// The attributes of Paddle's `set_value`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// The first index on each of `axes`.
    pub starts: Vec<i64>,
    /// The index at which each slice stops, itself excluded.
    pub ends: Vec<i64>,
    /// The step of each slice.
    pub steps: Vec<i64>,
    /// The axes that are sliced; others are taken whole.
    pub axes: Vec<i64>,
    /// Axes of `x` that leave the target shape.
    pub decrease_axes: Vec<i64>,
    /// Axes of `x` before which an extent of 1 is put.
    pub none_axes: Vec<i64>,
}

/// The indices `first + k * step` for `k` in `0..count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first index; 0 if there is none.
    pub first: usize,
    /// The step; 1 unless there are two indices or more.
    pub step: i64,
    /// How many indices there are.
    pub count: usize,
}

impl Span {
    /// S3: Python's `range(extent)[start:end:step]`, in `i128` so that nothing overflows.
    /// S2: `None` for step 0.
    pub fn new(extent: usize, start: i64, end: i64, step: i64) -> Option<Span> {
        let (extent, direction) = (extent as i128, i128::from(step.signum()));
        let (low, high) = match direction {
            0 => return None,
            1 => (0, extent),
            _ => (-1, extent - 1),
        };
        let clamp = |bound: i128| (if bound < 0 { bound + extent } else { bound }).clamp(low, high);
        let (first, end) = (clamp(start.into()), clamp(end.into()));
        let distance = ((end - first) * direction).max(0) as u128;
        let count = distance.div_ceil(step.unsigned_abs().into()) as usize;
        let first = if count > 0 { first as usize } else { 0 };
        Some(Span {
            first,
            step: if count > 1 { step } else { 1 },
            count,
        })
    }
}

impl Attributes {
    /// Checks S1 to S5, even if `shape` is empty (E4), and gives what each axis selects.
    pub fn spans(&self, shape: &[usize]) -> Result<Vec<Span>> {
        let mut checks = Checks::default();
        let Attributes {
            starts,
            ends,
            steps,
            axes,
            decrease_axes,
            none_axes,
        } = self;
        let lengths = [starts.len(), ends.len(), steps.len(), axes.len()];
        if lengths != [axes.len(); 4] {
            checks.fail(
                Rule::S1,
                format!("starts, ends, steps and axes have lengths {lengths:?}"),
            );
        }
        checks.note(check_axes(Rule::S1, axes, shape.len()));
        if steps.contains(&0) {
            checks.fail(Rule::S2, "a step is 0");
        }
        checks.note(check_axes(Rule::S4, decrease_axes, shape.len()));
        if !none_axes.is_sorted() || none_axes.iter().any(|&k| k < 0) {
            checks.fail(
                Rule::S5,
                format!("none_axes {none_axes:?} is negative or out of order"),
            );
        }

        let mut spans = Vec::new();
        for (axis, &extent) in (0..).zip(shape) {
            let span = match axes.iter().position(|&a| a == axis) {
                None => Some(Span {
                    first: 0,
                    step: 1,
                    count: extent,
                }),
                Some(k) => self.span(k, extent),
            };
            if let Some(Span { count, .. }) = span
                && count != 1
                && decrease_axes.contains(&axis)
            {
                checks.fail(
                    Rule::S4,
                    format!("decreased axis {axis} selects {count} elements"),
                );
            }
            spans.push(span);
        }
        checks.finish_with(spans.into_iter().collect())
    }

    fn span(&self, k: usize, extent: usize) -> Option<Span> {
        Span::new(
            extent,
            *self.starts.get(k)?,
            *self.ends.get(k)?,
            *self.steps.get(k)?,
        )
    }

    /// I4: the selection as a view of the buffer of `x`. Its shape is the target shape.
    pub fn view(&self, x: &Meta) -> Result<Meta> {
        let spans = self.spans(&x.shape)?;
        let first: Vec<usize> = spans.iter().map(|span| span.first).collect();
        let (mut shape, mut strides) = (Vec::new(), Vec::new());
        let mut nones = self.none_axes.iter().peekable();
        for (axis, span) in spans.iter().enumerate() {
            // S5: entry k goes before axis k of x, decreased or not.
            while nones.next_if_eq(&&(axis as i64)).is_some() {
                shape.push(1);
                strides.push(0);
            }
            // S4
            if !self.decrease_axes.contains(&(axis as i64)) {
                shape.push(span.count);
                strides.push(
                    x.strides
                        .get(axis)
                        .map_or(0, |s| s.wrapping_mul(span.step as isize)),
                );
            }
        }
        for _past_the_rank in nones {
            shape.push(1);
            strides.push(0);
        }
        Ok(Meta {
            dtype: x.dtype,
            shape,
            strides,
            offset: x.position(&first),
        })
    }
}

/// S1, S4: axes are distinct and in `0..rank`.
fn check_axes(rule: Rule, axes: &[i64], rank: usize) -> Result<()> {
    let mut checks = Checks::default();
    for (k, axis) in axes.iter().enumerate() {
        if !(0..rank as i64).contains(axis) {
            checks.fail(rule, format!("axis {axis} is outside 0..{rank}"));
        } else if axes[..k].contains(axis) {
            checks.fail(rule, format!("axis {axis} is given twice"));
        }
    }
    checks.finish()
}
