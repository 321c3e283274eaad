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

use crate::{
    DType, Dense, Error, Factor, Indexed, Meta, Options, Reduction, Result, Rule, Scalar, Selection,
};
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

/// The calls that write, as far as their checks differ.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    OneDtype,
    Converting,
    Fill(Scalar),
    OutOfPlace,
}

/// Checks a write to `x[selector]` on a buffer of `len` bytes, and counts the elements of the target shape.
pub fn write(
    form: Form,
    len: usize,
    to: Indexed,
    value: &Value,
    options: &Options,
) -> Result<usize> {
    let (mut faults, dtype) = (Faults::default(), to.x.dtype);
    match (form, value.dtype()) {
        (Form::OneDtype | Form::OutOfPlace, Some(own)) if own != dtype => {
            fault!(faults, S8: "a value of {own} for x of {dtype}")
        }
        (Form::Fill(scalar), _) if !scalar.fits(dtype) => {
            fault!(faults, S11: "{scalar:?} does not fit {dtype}")
        }
        _ => {}
    }
    faults.note(match form {
        Form::OutOfPlace => to.x.check_source(len),
        _ => to.x.check_destination(len),
    });
    faults.note(numeric(dtype, Rule::A7));
    let target = faults.note(to.select());
    let shape = target.as_ref().map(Selection::shape);
    faults.note(operand(value, len, dtype, shape));
    if let Some(own) = &options.mask {
        faults.note(mask(own, shape));
    }
    for own in options.factors() {
        faults.note(factor(own, len, shape));
    }
    if options.is_scaled() {
        faults.note(scaling(dtype, value));
    }
    if let Some(op) = options.reduction {
        faults.note(arithmetic(dtype, Rule::U3));
        if op != Reduction::Add && dtype.part().is_some() {
            fault!(faults, U3: "complex numbers only add");
        }
    }
    faults.finish_with(shape.map(numel))
}

/// It can be read as `dtype`, where the buffer of `x` has `len` bytes, and broadcasts to the target shape if there is one.
fn operand(value: &Value, len: usize, dtype: DType, target: Option<&[usize]>) -> Result<()> {
    let mut faults = Faults::default();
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
    if let (Some(shape), Some(target)) = (faults.note(value.shape()), target) {
        faults.note(check_broadcast(&shape, target));
    }
    faults.finish()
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

/// C6: a scale or an offset is a number, or floats that broadcast. If they do not, that also breaks S6.
fn factor(factor: &Factor, len: usize, target: Option<&[usize]>) -> Result<()> {
    let mut faults = Faults::default();
    if let Factor::Tensor { meta, .. } = factor {
        let Meta { dtype, shape, .. } = meta;
        if !dtype.is_float() || target.is_some_and(|target| check_broadcast(shape, target).is_err())
        {
            fault!(faults, C6: "a scale or an offset of {dtype}{shape:?} does not fit");
        }
    }
    faults.note(operand(&factor.as_value(), len, DType::F64, target));
    faults.finish()
}

/// U4: the mask is bools that broadcast. If they do not, that also breaks S6.
fn mask(mask: &Dense, target: Option<&[usize]>) -> Result<()> {
    let (mut faults, Dense { dtype, shape, .. }) = (Faults::default(), mask);
    let checked = operand(
        &Value::tensor(mask.meta(), mask.bytes.clone()),
        0,
        *dtype,
        target,
    );
    if *dtype != DType::Bool || checked.is_err() {
        fault!(faults, U4: "a mask of {dtype}{shape:?} does not fit");
    }
    faults.note(checked);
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

/// As [`write`], for the gradient of a value of this shape.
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
