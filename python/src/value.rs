//! What may stand as a value, a scale, an offset or a mask, and what each becomes.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyTuple};
use setitem::{DType, Element, Index, Place, Scalar};

use crate::array::Array;
use crate::call::Call;
use crate::dtype::{is_complex, is_narrow_float, is_opaque, range_of};
use crate::error::{Result, raise};
use crate::imports::python;
use crate::operand::Operand;
use crate::platform::{Host, LARGE, Platform};
use crate::{list, ndarray, number};

/// How a value gets the dtype of `x`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    /// As in NumPy's assignment.
    Cast,
    /// An integer `x` takes only integers that fit.
    Checked,
    /// It stays as it is until it has been scaled.
    Scaled,
}

#[derive(Debug, Default)]
pub struct Value<'py> {
    /// If there is one, it is the value, and the operand has only its dtype.
    pub number: Option<Scalar>,
    pub operand: Operand<'py>,
}

impl<'py> Value<'py> {
    /// Takes the value of a write to `target`, which is the elements of `x`.
    #[inline]
    pub fn take(
        &mut self,
        call: &Call<'py>,
        given: &Bound<'py, PyAny>,
        (x, target): (&Bound<'py, PyAny>, &Operand<'py>),
        conversion: Conversion,
    ) -> Result<()> {
        let (operand, is_checked) = (&mut self.operand, conversion == Conversion::Checked);
        if let Some(descr) = target.opaque_descr() {
            let arguments = (given, descr, x, is_checked);
            return operand.take_converted(&python(call.py, "_convert.opaque_value", arguments)?);
        }
        let dtype = match conversion {
            Conversion::Scaled => DType::F64,
            _ => target.array.dtype,
        };
        if ndarray::exact(given).is_none() {
            if let Some(number) = number::of_python(given, dtype, conversion)? {
                (self.number, operand.array.dtype) = (Some(number), dtype);
                return Ok(());
            }
            if operand.take_numpy_scalar(given) {
                return self.fit_numpy_scalar(dtype, conversion);
            }
        }
        if !take_list_or_array(call, given, dtype, conversion, operand)? {
            // `ml_dtypes` rounds twice, so the crate gets float64 for a narrow float.
            let is_beyond_numpy = is_narrow_float(dtype) || is_opaque(dtype);
            let name = if is_beyond_numpy { DType::F64 } else { dtype }.name();
            operand.take_converted(&python(
                call.py,
                "_convert.value",
                (given, name, x, is_checked),
            )?)?;
        }
        Ok(())
    }

    /// Makes it a number, unless it is to keep its bits or to be converted as an array is.
    #[inline]
    fn fit_numpy_scalar(&mut self, dtype: DType, conversion: Conversion) -> Result<()> {
        let (array, own) = (&self.operand.array, self.operand.array.dtype);
        // NumPy checks the range of its own integers for a signed `x`, and wraps them for an unsigned one.
        let is_unsigned = || range_of(dtype).is_some_and(|range| *range.start() == 0);
        let wraps = || is_unsigned() && range_of(own).is_some() && conversion == Conversion::Cast;
        if own != dtype && !is_complex(own) && !wraps() {
            let number = Host.view(array)?.get(&[])?;
            self.number = Some(number::fitted(number, dtype, conversion)?);
            self.operand.array.dtype = if conversion == Conversion::Scaled {
                own
            } else {
                dtype
            };
        }
        Ok(())
    }

    /// Takes a scale or an offset. A number is a float64.
    pub fn take_factor(&mut self, call: &Call<'py>, given: &Bound<'py, PyAny>) -> Result<()> {
        let (operand, conversion) = (&mut self.operand, Conversion::Scaled);
        self.number = number::of_python(given, DType::F64, conversion)?;
        if self.number.is_none() {
            if !operand.take_numpy_scalar(given)
                && !take_list_or_array(call, given, DType::F64, conversion, operand)?
            {
                operand.take_converted(&python(call.py, "_convert.factor", (given,))?)?;
            }
            let Array { dtype, place, .. } = operand.array;
            if !operand.array.shape.is_empty() || place != Place::Cpu || is_complex(dtype) {
                return Ok(());
            }
            self.number = Some(Host.view(operand.verified()?)?.get(&[])?);
        }
        operand.array.dtype = DType::F64;
        Ok(())
    }

    pub fn to_numpy(&self, call: &Call<'py>) -> Result<Bound<'py, PyAny>> {
        let Some(number) = self.number else {
            return self.operand.to_numpy(call);
        };
        let element = &mut Operand::default();
        let array =
            element.take_empty(ndarray::descr_of(call.py, self.operand.array.dtype)?, &[])?;
        Host.view_mut(&element.array)?.fill(&Index::new(), number)?;
        Ok(array)
    }
}

/// A list is taken if it holds plain numbers. Each is checked for `dtype`, and kept in a dtype that holds them all.
#[inline]
fn take_list_or_array<'py>(
    call: &Call<'py>,
    given: &Bound<'py, PyAny>,
    dtype: DType,
    conversion: Conversion,
    into: &mut Operand<'py>,
) -> Result<bool> {
    if !list::is_list(given) {
        return into.take_direct(call, given);
    }
    let wide = range_of(dtype).map_or(DType::F64, |_| DType::I64);
    let number = |leaf: &Bound<'py, PyAny>| number::of_python(leaf, dtype, conversion);
    list::to_array(given, &list::outline(given).0, wide, into, number)
}

/// Takes the mask of `assign_where`.
pub fn take_mask<'py>(
    call: &Call<'py>,
    given: &Bound<'py, PyAny>,
    mask: &mut Operand<'py>,
) -> Result<()> {
    let is_taken = match list::is_list(given) || given.is_exact_instance_of::<PyBool>() {
        true => take_bools(given, &list::outline(given).0, mask)?,
        false => mask.take_direct(call, given)?,
    };
    if !is_taken {
        mask.take_converted(&python(call.py, "_convert.mask", (given,))?)?;
    }
    if mask.array.dtype != DType::Bool {
        raise!(PyTypeError, "a mask holds bools, not {}", mask.array.dtype);
    }
    Ok(())
}

/// Takes a list of nothing but `True` and `False`.
pub fn take_bools<'py>(
    list: &Bound<'py, PyAny>,
    shape: &[usize],
    into: &mut Operand<'py>,
) -> Result<bool> {
    list::to_array(list, shape, DType::Bool, into, |leaf| {
        let truth = leaf.cast_exact::<PyBool>().ok();
        Ok(truth.map(|truth| Scalar::Bool(truth.is_true())))
    })
}

/// Raises what the crate cannot know of converting `value` to the dtype of `target`, or would do without a word.
#[inline]
pub fn check_conversion(
    py: Python<'_>,
    target: &Array,
    value: &Array,
    conversion: Conversion,
) -> Result<()> {
    if let (Some(to), Some(from)) = (target.opaque_code, value.opaque_code)
        && to != from
    {
        raise!(
            PyTypeError,
            "DLPack type {from} does not convert to DLPack type {to}"
        );
    }
    let (to, from) = (target.dtype, value.dtype);
    if to == from {
        return Ok(());
    }
    let is_whole = || from == DType::Bool || range_of(from).is_some();
    if conversion == Conversion::Checked && range_of(to).is_some() && !is_whole() {
        return Err(number::not_an_integer(from, to));
    }
    if is_complex(from)
        && !(is_complex(to) || to == DType::Bool || conversion == Conversion::Scaled)
    {
        python(py, "_convert.warn_of_complex", PyTuple::empty(py))?;
    }
    Ok(())
}

/// Whether every integer of `value` is known to be in the range of `dtype`. It reads only a small array on the host.
#[inline]
pub fn surely_fits(value: &Operand<'_>, dtype: DType) -> Result<bool> {
    fn all_in<T: Element + Into<i128>>(
        value: &Array,
        range: &std::ops::RangeInclusive<i128>,
    ) -> Result<bool> {
        let mut entries = Host.view(value)?.into_typed::<T>()?.iter();
        Ok(entries.all(|entry| range.contains(&entry.into())))
    }
    let (Some(range), Some(own)) = (range_of(dtype), range_of(value.array.dtype)) else {
        return Ok(true);
    };
    if range.contains(own.start()) && range.contains(own.end()) {
        return Ok(true);
    }
    let value = &value.verified()?.without_repeats();
    if value.place != Place::Cpu || value.len() >= LARGE {
        return Ok(false);
    }
    match value.dtype {
        DType::I8 => all_in::<i8>(value, &range),
        DType::I16 => all_in::<i16>(value, &range),
        DType::I32 => all_in::<i32>(value, &range),
        DType::I64 => all_in::<i64>(value, &range),
        DType::U8 => all_in::<u8>(value, &range),
        DType::U16 => all_in::<u16>(value, &range),
        DType::U32 => all_in::<u32>(value, &range),
        _ => all_in::<u64>(value, &range),
    }
}
