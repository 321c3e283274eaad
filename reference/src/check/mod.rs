//! What is an error. Every check of a call is made, even on an empty tensor (E4), and every broken rule is listed (E3).
//!
//! Nothing here says what a valid call does.

/// Adds a broken rule to a list of [`Faults`].
macro_rules! fault {
    ($faults:ident, $($cause:tt)*) => {{
        $faults.note::<()>(broken!($($cause)*));
    }};
}

mod layout;
mod selector;

pub use layout::{arithmetic, check_size, numeric};
pub use selector::{attributes, index, item_count, lowering};

use crate::{DType, Dense, Error, Indexed, Reduction, Result, Rule, Scalar, Selection};
use crate::{Value, Violation, numel};

/// The broken rules so far.
#[derive(Default)]
struct Faults(Vec<Violation>);

impl Faults {
    /// Notes the causes of a failed check, or passes on what it found.
    fn note<T>(&mut self, check: Result<T>) -> Option<T> {
        check.map_err(|error| self.0.extend(error.0)).ok()
    }

    fn finish(self) -> Result<()> {
        self.finish_with(Some(()))
    }

    /// Like `finish`, for a finding that is absent only if a check has failed.
    fn finish_with<T>(self, finding: Option<T>) -> Result<T> {
        finding.filter(|_| self.0.is_empty()).ok_or(Error(self.0))
    }
}

/// The forms of assignment.
#[derive(Clone, Copy, PartialEq)]
pub enum Form<'a> {
    InPlace,
    Casting,
    Scaled,
    Fill(Scalar),
    Where(&'a Dense),
    Accumulate(Reduction),
    OutOfPlace,
}

/// Checks `x[selector] = value` on a buffer of `len` bytes, and counts the elements of the target shape.
pub fn assignment(form: Form, len: usize, to: Indexed, value: &Value) -> Result<usize> {
    let (mut faults, dtype) = (Faults::default(), to.x.dtype);
    if let Some(own) = value.dtype().filter(|&own| own != dtype)
        && !matches!(form, Form::Casting | Form::Scaled)
    {
        fault!(faults, S8: "a value of {own} for x of {dtype}");
    }
    faults.note(match form {
        Form::OutOfPlace => to.x.check_source(len),
        _ => to.x.check_destination(len),
    });
    faults.note(numeric(dtype, Rule::A7));
    let target = faults.note(to.select());
    match value {
        Value::Tensor { meta, buffer, .. } => {
            faults.note(numeric(meta.dtype, Rule::A7));
            faults.note(meta.check_source(buffer.as_ref().map_or(len, Vec::len)));
        }
        Value::Scalars { shape, scalars } => {
            faults.note(check_size(dtype, shape));
            if scalars.len() != numel(shape) {
                fault!(faults, S11: "{} scalars for shape {shape:?}", scalars.len());
            }
        }
    }
    if let (Some(value_shape), Some(target)) = (faults.note(value.shape_if(to.padded)), &target) {
        faults.note(check_broadcast(&value_shape, target.shape()));
    }
    faults.note(match form {
        Form::Scaled => scaling(dtype, value),
        Form::Fill(scalar) if !scalar.fits(dtype) => {
            broken!(S11: "{scalar:?} does not fit {dtype}")
        }
        Form::Where(own) => mask(own, target.as_ref()),
        Form::Accumulate(op) if op != Reduction::Add && dtype.part().is_some() => {
            broken!(U3: "complex numbers only add")
        }
        Form::Accumulate(_) => arithmetic(dtype, Rule::U3),
        _ => Ok(()),
    });
    faults.finish_with(target.map(|target| numel(target.shape())))
}

/// C6: both sides are real.
fn scaling(dtype: DType, value: &Value) -> Result<()> {
    let is_unreal = |dtype: DType| dtype == DType::String || dtype.part().is_some();
    let value_is_unreal = match value {
        Value::Tensor { meta, .. } => is_unreal(meta.dtype),
        Value::Scalars { scalars, .. } => scalars.iter().any(|s| matches!(s, Scalar::Complex(..))),
    };
    if is_unreal(dtype) || value_is_unreal {
        return broken!(C6: "only real numbers are scaled");
    }
    Ok(())
}

/// U4: the mask is a tensor of bools that broadcasts. If it does not, it also breaks the rule of broadcasting.
fn mask(mask: &Dense, target: Option<&Selection>) -> Result<()> {
    let mut faults = Faults::default();
    faults.note(mask.meta().check_source(mask.bytes.len()));
    if let Some(target) = target {
        faults.note(check_broadcast(&mask.shape, target.shape()));
    }
    if mask.dtype != DType::Bool || !faults.0.is_empty() {
        let Dense { dtype, shape, .. } = mask;
        let cause = format!("a mask of {dtype}{shape:?} does not fit");
        faults.0.splice(..0, Error::new(Rule::U4, cause).0);
    }
    faults.finish()
}

/// Checks reading `x[selector]` from a buffer of `len` bytes.
pub fn reading(len: usize, from: Indexed) -> Result<Selection> {
    let mut faults = Faults::default();
    faults.note(numeric(from.x.dtype, Rule::A7));
    faults.note(from.x.check_source(len));
    let selection = faults.note(from.select());
    faults.finish_with(selection)
}

/// As [`assignment`], for the gradient of a value of this shape.
pub fn gradient(len: usize, output: Indexed, value: &[usize]) -> Result<usize> {
    let (mut faults, dtype) = (Faults::default(), output.x.dtype);
    if dtype == DType::Bool || !DType::NUMERIC.contains(&dtype) {
        fault!(faults, G2: "{dtype} has no gradient");
    }
    faults.note(output.x.check_source(len));
    faults.note(check_size(dtype, value));
    let target = faults.note(output.select());
    if let Some(target) = &target {
        faults.note(check_broadcast(value, target.shape()));
    }
    faults.finish_with(target.map(|target| numel(target.shape())))
}

/// S6: aligned on the right, each extent of the value is 1 or that of the target. Surplus leading extents are all 1.
pub fn check_broadcast(value: &[usize], target: &[usize]) -> Result<()> {
    let padded_target = target.iter().rev().chain(std::iter::repeat(&1));
    let mut extents = value.iter().rev().zip(padded_target);
    if extents.any(|(&v, &t)| v != 1 && v != t) {
        return broken!(S6: "shape {value:?} does not broadcast to {target:?}");
    }
    Ok(())
}
