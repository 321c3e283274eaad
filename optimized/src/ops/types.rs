//! Which element types go together.

use crate::layout::raw::RawView;
use crate::plan::Modifiers;
use crate::{DType, Reduction, Result};

/// S8: a copy of bits needs one type on both sides. `converter` is the call that would convert, if there is one.
#[inline(always)]
pub(crate) fn check_same_type(x: &RawView, value: &RawView, converter: Option<&str>) -> Result<()> {
    if is_same_type(x, value) {
        return Ok(());
    }
    refuse_copy(x, value, converter)
}

#[cold]
fn refuse_copy(x: &RawView, value: &RawView, converter: Option<&str>) -> Result<()> {
    let (to, from) = (x.type_name(), value.type_name());
    match converter.filter(|_| x.dtype.casts() && value.dtype.casts()) {
        Some(call) => fail!(
            DType,
            "S8",
            "cannot assign {from} to {to}; use `{call}` to convert it"
        ),
        None => fail!(
            DType,
            "S8",
            "cannot assign {from} to {to}: both must have one type"
        ),
    }
}

/// C4: numbers convert to each other, and nothing else does.
#[inline(always)]
pub(crate) fn check_cast(x: &RawView, value: &RawView) -> Result<()> {
    if is_same_type(x, value) || (x.dtype.casts() && value.dtype.casts()) {
        return Ok(());
    }
    let (to, from) = (x.type_name(), value.type_name());
    fail!(DType, "C4", "{from} does not convert to {to}")
}

/// Whether `value` converts to the type of `x`, and both take the `modifiers`.
#[inline(always)]
pub(crate) fn check_types(
    x: &RawView,
    value: &RawView,
    modifiers: Option<&Modifiers<'_>>,
) -> Result<()> {
    modifiers.map_or(Ok(()), |modifiers| check_modifiers(x, value, modifiers))?;
    check_cast(x, value)
}

fn check_modifiers(x: &RawView, value: &RawView, modifiers: &Modifiers<'_>) -> Result<()> {
    modifiers.mask.map_or(Ok(()), |mask| check_mask(mask))?;
    for (name, factor) in [
        ("a scale", modifiers.scale),
        ("an offset", modifiers.offset),
    ] {
        let Some(factor) = factor else { continue };
        check_scalable(x).and(check_scalable(value))?;
        if !factor.dtype.is_float() {
            let held = factor.type_name();
            fail!(DType, "C6", "{name} holds floats, not {held}");
        }
    }
    (modifiers.reduction).map_or(Ok(()), |reduction| check_reducible(x, reduction))
}

/// U4: a mask holds bools.
pub(crate) fn check_mask(mask: &RawView) -> Result<()> {
    if mask.dtype != DType::Bool {
        fail!(DType, "U4", "a mask holds bools, not {}", mask.type_name());
    }
    Ok(())
}

/// C6: only real numbers are scaled.
fn check_scalable(side: &RawView) -> Result<()> {
    if !side.dtype.casts() || matches!(side.dtype, DType::Complex64 | DType::Complex128) {
        fail!(
            DType,
            "C6",
            "cannot scale to or from {}: it is not a real number",
            side.type_name()
        );
    }
    Ok(())
}

/// U3: the dtypes that have arithmetic.
fn check_reducible(x: &RawView, reduction: Reduction) -> Result<()> {
    use DType::*;
    match x.dtype {
        Bool | I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 | F16 | BF16 | F32 | F64 => Ok(()),
        Complex64 | Complex128 if reduction == Reduction::Add => Ok(()),
        Complex64 | Complex128 => fail!(
            DType,
            "U3",
            "complex numbers accumulate by Add, not by {reduction:?}"
        ),
        _ => fail!(
            DType,
            "U3",
            "cannot accumulate {}: it has no arithmetic",
            x.type_name()
        ),
    }
}

/// Plain bits go with any foreign type of their width.
#[inline(always)]
fn is_same_type(a: &RawView, b: &RawView) -> bool {
    a.dtype == b.dtype
        && (a.foreign_type.is_none()
            || b.foreign_type.is_none()
            || a.foreign_type == b.foreign_type)
}
