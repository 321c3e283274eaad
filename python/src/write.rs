//! Every kind of write.

use pyo3::prelude::*;
use setitem::{DType, Device, Dyn, Index, Reduction, Scalar, View};

use crate::array::Array;
use crate::cuda::{Stream, keeping_context};
use crate::error::{Result, raise};
use crate::index::Subscript;
use crate::number::{is_complex, scalar_for};
use crate::platform::{Host, Platform, Temporary};

/// A call on fewer elements keeps the GIL: it takes microseconds, and getting the GIL back can take milliseconds.
pub const LARGE: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Assign,
    Scaled(f64),
    Accumulate(Reduction),
    /// The index is a mask that broadcasts to `x`.
    Where,
}

/// Writes and returns `True`, or returns `False` if an operand is not direct. `stream` is that of an `x` on CUDA.
#[pyfunction]
#[pyo3(signature = (x, index, value, kind, scale, padded, stream = None))]
pub fn write(
    x: &Bound<'_, PyAny>,
    index: &Bound<'_, PyAny>,
    value: &Bound<'_, PyAny>,
    kind: &str,
    scale: f64,
    padded: bool,
    stream: Option<&Stream>,
) -> Result<bool> {
    let kind = match kind {
        "assign" => Kind::Assign,
        "scaled" => Kind::Scaled(scale),
        "where" => Kind::Where,
        "add" => Kind::Accumulate(Reduction::Add),
        "multiply" => Kind::Accumulate(Reduction::Multiply),
        "minimum" => Kind::Accumulate(Reduction::Minimum),
        "maximum" => Kind::Accumulate(Reduction::Maximum),
        _ => raise!(PyValueError, "{kind:?} is no kind of write"),
    };
    match stream {
        None => write_on(&Host, x, index, value, kind, padded),
        Some(stream) => keeping_context(|| write_on(stream, x, index, value, kind, padded)),
    }
}

pub fn write_on<P: Platform>(
    platform: &P,
    x: &Bound<'_, PyAny>,
    index: &Bound<'_, PyAny>,
    value: &Bound<'_, PyAny>,
    kind: Kind,
    is_padded: bool,
) -> Result<bool> {
    let (py, subscript) = (x.py(), &mut Subscript::default());
    let Some(x) = &Array::of(x) else {
        return Ok(false);
    };
    if !subscript.parse(index, is_padded)? {
        return Ok(false);
    }
    let call = &mut Call {
        py,
        platform,
        temporaries: Vec::new(),
    };
    let mut value = match Array::of(value) {
        Some(array) => array,
        None => {
            // A scaled number is a float until it has been multiplied.
            let is_scaled = matches!(kind, Kind::Scaled(_));
            let dtype = if is_scaled { DType::F64 } else { x.dtype };
            match scalar_for(value, dtype)? {
                None => return Ok(false),
                Some(scalar) if kind == Kind::Assign => {
                    return call.fill(x, subscript, scalar).map(|()| true);
                }
                Some(scalar) => call.one_element(dtype, scalar)?,
            }
        }
    };
    check_conversion(py, x, &value, kind)?;
    call.bring(&mut value)?;
    if value.dtype != x.dtype && matches!(kind, Kind::Accumulate(_) | Kind::Where) {
        value = call.converted(&value, x.dtype)?;
    }
    let (x_view, value) = (&mut platform.view_mut(x)?, &platform.view(&value)?);
    if kind == Kind::Where {
        let Some(mut mask) = Array::of(index) else {
            return Ok(false);
        };
        call.bring(&mut mask)?;
        let mask = platform.view(&mask)?.into_typed()?;
        run(py, x.len() >= LARGE, || x_view.assign_where(&mask, value))?;
        return Ok(true);
    }
    subscript.with(platform, |index| {
        let is_large = value.len() >= LARGE || selects_many(x, || x_view.view(), subscript, index);
        run(py, is_large, || match kind {
            Kind::Scaled(scale) => x_view.assign_scaled(index, value, scale),
            Kind::Accumulate(reduction) => x_view.accumulate(index, reduction, value),
            Kind::Assign | Kind::Where => x_view.assign_cast(index, value),
        })
    })?;
    Ok(true)
}

/// `x[index] = x[source]`, for direct operands.
#[pyfunction]
pub fn within(
    x: &Bound<'_, PyAny>,
    index: &Bound<'_, PyAny>,
    source: &Bound<'_, PyAny>,
    stream: Option<&Stream>,
) -> Result<()> {
    let (py, [to, from]) = (x.py(), &mut [Subscript::default(), Subscript::default()]);
    let (Some(x), true, true) = (
        Array::of(x),
        to.parse(index, false)?,
        from.parse(source, false)?,
    ) else {
        raise!(
            PyTypeError,
            "the operands of a write within an array must be direct"
        );
    };
    match stream {
        None => within_on(py, &Host, &x, to, from),
        Some(stream) => keeping_context(|| within_on(py, stream, &x, to, from)),
    }
}

fn within_on<P: Platform>(
    py: Python<'_>,
    platform: &P,
    x: &Array,
    to: &Subscript,
    from: &Subscript,
) -> Result<()> {
    let view = &mut platform.view_mut(x)?;
    to.with(platform, |index| {
        let is_large = selects_many(x, || view.view(), to, index);
        from.with(platform, |source| {
            run(py, is_large, || view.assign_within(index, source))
        })
    })
}

/// One write, and the arrays that it makes on the way.
struct Call<'a, 'py, P> {
    py: Python<'py>,
    platform: &'a P,
    temporaries: Vec<Box<dyn std::any::Any>>,
}

impl<P: Platform> Call<'_, '_, P> {
    fn fill(&self, x: &Array, subscript: &Subscript, scalar: Scalar) -> Result<()> {
        let view = &mut self.platform.view_mut(x)?;
        subscript.with(self.platform, |index| {
            let is_large = selects_many(x, || view.view(), subscript, index);
            run(self.py, is_large, || view.fill(index, scalar))
        })
    }

    fn keep(&mut self, (array, memory): Temporary) -> Array {
        self.temporaries.push(memory);
        array
    }

    /// Puts a host array where the call runs.
    #[inline]
    fn bring(&mut self, array: &mut Array) -> Result<()> {
        if let Some(copy) = self.platform.upload(array)? {
            *array = self.keep(copy);
        }
        Ok(())
    }

    fn one_element(&mut self, dtype: DType, scalar: Scalar) -> Result<Array> {
        let element = self.keep(self.platform.allocate(dtype, &[])?);
        self.fill(&element, &Subscript::default(), scalar)?;
        Ok(element)
    }

    fn converted(&mut self, value: &Array, dtype: DType) -> Result<Array> {
        let copy = self.keep(self.platform.allocate(dtype, &value.shape)?);
        let (to, from) = (
            &mut self.platform.view_mut(&copy)?,
            self.platform.view(value)?,
        );
        run(self.py, from.len() >= LARGE, || {
            to.assign_cast(&Index::new(), &from)
        })?;
        Ok(copy)
    }
}

/// What the crate cannot know, or does without a word.
#[inline]
fn check_conversion(py: Python<'_>, x: &Array, value: &Array, kind: Kind) -> Result<()> {
    if let (Some(to), Some(from)) = (x.opaque_code, value.opaque_code)
        && to != from
    {
        raise!(
            PyTypeError,
            "DLPack type {from} does not convert to DLPack type {to}"
        );
    }
    let is_scaled = matches!(kind, Kind::Scaled(_));
    if is_complex(value.dtype) && !(is_complex(x.dtype) || x.dtype == DType::Bool || is_scaled) {
        let category = py.import("numpy.exceptions")?.getattr("ComplexWarning")?;
        let message = c"Casting complex values to real discards the imaginary part";
        PyErr::warn(py, &category, message, 1)?;
    }
    Ok(())
}

/// Whether the call may touch [`LARGE`] elements. It reads no index array to find out.
#[inline]
pub fn selects_many<'a, D: Device>(
    x: &Array,
    view: impl FnOnce() -> View<'a, Dyn, D>,
    subscript: &Subscript,
    index: &Index,
) -> bool {
    match subscript.most_positions() {
        Some(positions) => positions.saturating_mul(x.len()) >= LARGE,
        None => x.len() >= LARGE && !view().slice(index).is_ok_and(|part| part.len() < LARGE),
    }
}

#[inline]
pub fn run<R: Send>(
    py: Python<'_>,
    is_large: bool,
    call: impl FnOnce() -> setitem::Result<R> + Send,
) -> Result<R> {
    Ok(if is_large { py.detach(call) } else { call() }?)
}
