//! S6 to S12: `x[selector] = value`.

use crate::error::Checks;
use crate::meta::check_numeric;
use crate::{
    Bits, DType, Dense, Error, Meta, Result, Rule, Scalar, Selection, Selector,
    broadcast_coordinate, cast, check_broadcast, check_size, for_each_coordinate, numel,
};

/// The right-hand side of an assignment.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// `v[selector]`, for a tensor `v`.
    Tensor {
        /// The layout of `v`.
        meta: Meta,
        /// The buffer of `v`, or `None` if it lies in the buffer of `x`.
        buffer: Option<Vec<u8>>,
        /// The part of `v` that is read. With index arrays this is a gather.
        selector: Selector,
    },
    /// S11: a row-major list, converted to the dtype of `x`.
    Scalars {
        /// The shape of the value.
        shape: Vec<usize>,
        /// One scalar for each element.
        scalars: Vec<Scalar>,
    },
}

impl Value {
    /// All of a tensor with a buffer of its own.
    pub fn tensor(meta: Meta, buffer: Vec<u8>) -> Value {
        Value::Tensor {
            meta,
            buffer: Some(buffer),
            selector: Selector::ALL,
        }
    }

    /// The shape that has to broadcast to the target shape.
    pub fn shape(&self) -> Result<Vec<usize>> {
        match self {
            Value::Tensor { meta, selector, .. } => Ok(selector.select(meta)?.shape().to_vec()),
            Value::Scalars { shape, .. } => Ok(shape.clone()),
        }
    }
}

/// `x[selector] = value`, where `x` lies in `buffer` and both have one dtype (S8).
pub fn assign(buffer: &mut [u8], x: &Meta, selector: &Selector, value: &Value) -> Result<()> {
    let mut checks = Checks::default();
    checks.note(check_same_dtype(x, value));
    write(buffer, x, selector, value, checks)
}

/// [`assign`], with the value converted to the dtype of `x` by rules C.
pub fn assign_cast(buffer: &mut [u8], x: &Meta, selector: &Selector, value: &Value) -> Result<()> {
    write(buffer, x, selector, value, Checks::default())
}

/// S12: [`assign`] into a dense copy of `x`. Here `x` is only read, so it may overlap itself.
pub fn assigned(buffer: &[u8], x: &Meta, selector: &Selector, value: &Value) -> Result<Dense> {
    let mut checks = Checks::default();
    checks.note(check_same_dtype(x, value));
    checks.note(x.check_source(buffer.len()));
    let writes = plan(
        buffer,
        &Meta::dense(x.dtype, &x.shape),
        selector,
        value,
        checks,
    )?;
    let mut result = Dense::read(buffer, x)?;
    store_all(&mut result.bytes, x.dtype, writes);
    Ok(result)
}

fn write(
    buffer: &mut [u8],
    x: &Meta,
    selector: &Selector,
    value: &Value,
    mut checks: Checks,
) -> Result<()> {
    checks.note(x.check_destination(buffer.len()));
    // E2, S9: every check and every read comes before the first write.
    let writes = plan(buffer, x, selector, value, checks)?;
    store_all(buffer, x.dtype, writes);
    Ok(())
}

/// S10: only selected positions are written. F3: in row-major order, so that the last one wins.
fn store_all(buffer: &mut [u8], dtype: DType, writes: Vec<(usize, Bits)>) {
    for (position, bits) in writes {
        dtype.store(buffer, position, bits);
    }
}

/// Finishes the checks, and lists each selected position with the bits that go there.
/// S7: an empty selection lists nothing.
fn plan(
    x_buffer: &[u8],
    x: &Meta,
    selector: &Selector,
    value: &Value,
    mut checks: Checks,
) -> Result<Vec<(usize, Bits)>> {
    checks.note(check_numeric(x.dtype));
    let target = checks.note(selector.select(x));
    let source = check_value(x_buffer, x.dtype, value, &mut checks);
    if let (Some(target), Some(source)) = (&target, &source) {
        checks.note(check_broadcast(source.shape(), target.shape()));
    }
    let (target, source) = checks.finish_with(target.zip(source))?;

    let mut writes = Vec::new();
    for_each_coordinate(target.shape(), |at| {
        let from = source.position(&broadcast_coordinate(source.shape(), at));
        let bits = match value {
            Value::Scalars { scalars, .. } => scalars[from].to_bits(x.dtype),
            Value::Tensor { meta, buffer, .. } => {
                let bits = meta.dtype.load(buffer.as_deref().unwrap_or(x_buffer), from);
                if meta.dtype == x.dtype {
                    bits
                } else {
                    cast(bits, meta.dtype, x.dtype)
                }
            }
        };
        writes.push((target.position(at), bits));
    });
    Ok(writes)
}

/// Checks the value on its own, and says where its elements are.
fn check_value(
    x_buffer: &[u8],
    dtype: DType,
    value: &Value,
    checks: &mut Checks,
) -> Option<Selection> {
    match value {
        Value::Tensor {
            meta,
            buffer,
            selector,
        } => {
            checks.note(check_numeric(meta.dtype));
            checks.note(meta.check_source(buffer.as_deref().unwrap_or(x_buffer).len()));
            checks.note(selector.select(meta))
        }
        Value::Scalars { shape, scalars } => {
            checks.note(check_size(dtype, shape));
            if scalars.len() != numel(shape) {
                checks.fail(
                    Rule::S11,
                    format!("{} scalars for shape {shape:?}", scalars.len()),
                );
            }
            checks.note(Selector::ALL.select(&Meta::dense(dtype, shape)))
        }
    }
}

fn check_same_dtype(x: &Meta, value: &Value) -> Result<()> {
    match value {
        Value::Tensor { meta, .. } if meta.dtype != x.dtype => Err(Error::new(
            Rule::S8,
            format!("a value of {} for x of {}", meta.dtype, x.dtype),
        )),
        _ => Ok(()),
    }
}
