//! The reference against answers that do not come from it. Each test is named after its rule.

mod assignment;
mod attributes;
mod casts;
mod closed_forms;
mod gradients;
mod indices;
mod limits;
mod metadata;
mod opaque;
mod partitions;
mod scaling;
mod tensors;
mod updates;

use setitem_reference::{DType, Dense, Meta, Result, Rule, Scalar, Selector, Value, numel};

fn dense(shape: &[usize]) -> Meta {
    Meta::dense(DType::U8, shape)
}

fn strided(shape: &[usize], strides: &[isize], offset: usize) -> Meta {
    Meta {
        dtype: DType::U8,
        shape: shape.to_vec(),
        strides: strides.to_vec(),
        offset,
    }
}

fn counting(len: usize) -> Vec<u8> {
    (0..len as u8).collect()
}

fn text(index: &str) -> Selector {
    Selector::Text(index.into())
}

fn padded_if(padded: bool, index: &str) -> Selector {
    if padded {
        text(index).padded()
    } else {
        text(index)
    }
}

fn list(dtype: DType, numbers: &[f64]) -> Dense {
    let convert = |&number: &f64| Scalar::Float(number).to_bits(dtype);
    Dense::new(
        dtype,
        &[numbers.len()],
        &Vec::from_iter(numbers.iter().map(convert)),
    )
}

fn bytes(shape: &[usize], elements: &[u8]) -> Value {
    Value::tensor(dense(shape), elements.to_vec())
}

fn value_of(tensor: Dense) -> Value {
    Value::tensor(tensor.meta(), tensor.bytes)
}

/// The rules that a call says are broken; none if it succeeds.
fn broken<T>(outcome: Result<T>) -> Vec<Rule> {
    outcome.err().map_or(Vec::new(), |error| error.rules())
}

/// The target shape of `x[index]` and its elements, for an `x` that counts from 0.
fn read(shape: &[usize], index: &str) -> Result<(Vec<usize>, Vec<usize>)> {
    let selection = text(index).select(&dense(shape))?;
    Ok((selection.shape().to_vec(), selection.positions()))
}

/// All of such an `x` after `x[index] = value`. It checks E2 on the way.
fn written(shape: &[usize], index: &str, value: &Value) -> Result<Vec<u8>> {
    let mut x = counting(numel(shape));
    let outcome = dense(shape).at(&text(index)).assign(&mut x, value);
    assert!(outcome.is_ok() || x == counting(x.len()), "E2");
    outcome.map(|()| x)
}
