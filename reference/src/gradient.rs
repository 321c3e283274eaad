//! G: the gradient of `set_value`.

use crate::error::Checks;
use crate::{
    Bits, DType, Dense, Meta, Result, Rule, Scalar, Selector, broadcast_coordinate, cast,
    check_broadcast, check_size, for_each_coordinate, numel,
};

/// The gradients of the two inputs of `set_value`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gradients {
    /// G1: the output gradient, with the selection zeroed.
    pub x: Dense,
    /// G2: the selected output gradient, summed over the axes that the value is broadcast along.
    pub value: Dense,
}

/// The gradients of `x[selector] = value`, given that of the output, which lies in `buffer`.
/// The selector has no index arrays or masks.
pub fn gradient(
    buffer: &[u8],
    output: &Meta,
    selector: &Selector,
    value_shape: &[usize],
) -> Result<Gradients> {
    let dtype = output.dtype;
    let mut checks = Checks::default();
    if matches!(dtype, DType::Bool | DType::String) {
        checks.fail(Rule::G2, format!("{dtype} has no gradient"));
    }
    checks.note(output.check_source(buffer.len()));
    checks.note(check_size(dtype, value_shape));
    let dense = Meta::dense(dtype, &output.shape);
    let target = checks.note(
        selector
            .attributes(&dense.shape)
            .and_then(|a| a.view(&dense)),
    );
    if let Some(target) = &target {
        checks.note(check_broadcast(value_shape, &target.shape));
    }
    let target = checks.finish_with(target)?;

    let sum_dtype = if matches!(dtype, DType::F16 | DType::BF16) {
        DType::F32
    } else {
        dtype
    };
    let value = Meta::dense(dtype, value_shape);
    let mut sums = vec![0; numel(value_shape)];
    let mut x = Dense::read(buffer, output)?;
    for_each_coordinate(&target.shape, |at| {
        let term = cast(dtype.load(&x.bytes, target.position(at)), dtype, sum_dtype);
        let sum = &mut sums[value.position(&broadcast_coordinate(value_shape, at))];
        *sum = add(*sum, term, sum_dtype);
        dtype.store(&mut x.bytes, target.position(at), 0);
    });
    let sums: Vec<Bits> = sums
        .into_iter()
        .map(|sum| cast(sum, sum_dtype, dtype))
        .collect();
    Ok(Gradients {
        x,
        value: Dense::new(dtype, value_shape, &sums),
    })
}

/// A sum in `dtype`: integers wrap and floats round.
pub(crate) fn add(a: Bits, b: Bits, dtype: DType) -> Bits {
    let sum = match (Scalar::from_bits(a, dtype), Scalar::from_bits(b, dtype)) {
        (Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(a + b),
        (Scalar::Float(a), Scalar::Float(b)) => Scalar::Float(a + b),
        (Scalar::Complex(a, b), Scalar::Complex(c, d)) => Scalar::Complex(a + c, b + d),
        _ => unreachable!("callers refuse bool"),
    };
    sum.to_bits(dtype)
}
