//! G2: our sums have an error that grows with the logarithm of the number of terms. The suite allows others more (E5).

use crate::strategy::config;
use proptest::prelude::*;
use proptest::sample::select;
use setitem_conformance::reference::{DType, Dense, Meta, Scalar, Selector, cast, numel};
use setitem_conformance::subjects::{Optimized, Reference};
use setitem_conformance::{Case, Operation, Subject};

/// The real and imaginary part of each element.
fn parts(dtype: DType, bytes: &[u8]) -> Vec<f64> {
    let wide = (0..bytes.len() / dtype.size())
        .map(|k| cast(dtype.load(bytes, k), dtype, DType::Complex128));
    wide.flat_map(|bits| [bits as u64, (bits >> 64) as u64].map(f64::from_bits))
        .collect()
}

/// Holds the gradient of the value to G2's bound, if the case is a valid gradient of floats.
pub fn check_accuracy(subject: &mut dyn Subject, case: &Case) -> Result<(), TestCaseError> {
    let (dtype, Operation::Gradient(shape)) = (case.x.dtype, &case.operation) else {
        return Ok(());
    };
    let (epsilon, epsilon_of_sum, least) = match dtype.part().unwrap_or(dtype) {
        DType::F16 => (2f64.powi(-10), f32::EPSILON.into(), 2f64.powi(-24)),
        DType::BF16 => (2f64.powi(-7), f32::EPSILON.into(), 0.0),
        DType::F32 => (f32::EPSILON.into(), f32::EPSILON.into(), 0.0),
        DType::F64 => (f64::EPSILON, f64::EPSILON, 0.0),
        _ => return Ok(()),
    };
    let Ok(outputs) = subject.run(case, &mut case.memory.clone()) else {
        return Ok(());
    };
    let wide = Meta {
        dtype: DType::Complex128,
        ..case.x.clone()
    };
    let wide_sums = |of: fn(f64) -> f64| {
        let terms = parts(dtype, &case.memory).into_iter().map(of);
        let bytes: Vec<u8> = terms.flat_map(f64::to_le_bytes).collect();
        parts(
            wide.dtype,
            &wide
                .at(&case.selector)
                .gradient(&bytes, shape)
                .unwrap()
                .value
                .bytes,
        )
    };
    let n = (numel(case.indexed().select()?.shape()) / numel(shape).max(1)) as f64;
    let sums = wide_sums(|term| term).into_iter().zip(wide_sums(f64::abs));
    for (found, (exact, magnitude)) in parts(dtype, &outputs[1].bytes).into_iter().zip(sums) {
        let rounding = (epsilon * exact.abs()).max(least);
        let bound = n.min(32.0 + n.max(1.0).log2()) * epsilon_of_sum * magnitude + rounding;
        // E5 judges a sum that overflows.
        prop_assert!(
            !found.is_finite() || (found - exact).abs() <= bound,
            "{n} terms give {found}, not {exact}"
        );
    }
    Ok(())
}

/// The gradient of `x[index] = value`, where every element of the output gradient is `term`.
fn of_equal_terms(
    dtype: DType,
    term: f64,
    shape: &[usize],
    index: &str,
    value_shape: &[usize],
) -> Case {
    let one = Dense::new(dtype, &[], &[Scalar::Complex(term, term).to_bits(dtype)]);
    let (memory, selector) = (one.bytes.repeat(numel(shape)), Selector::Text(index.into()));
    Case::new(
        Meta::dense(dtype, shape),
        memory,
        selector,
        Operation::Gradient(value_shape.to_vec()),
    )
}

proptest! {
    #![proptest_config(config(400))]

    /// The errors of equal terms add up, where those of random terms would cancel.
    #[test]
    fn g2_long_sums_along_any_axes_are_accurate(
        dtype in select(&[DType::F32, DType::F64, DType::Complex64, DType::BF16][..]),
        term in 0.1..1.0,
        extents in (1..3000usize, 1..4usize, 1..4usize).prop_map(<[_; 3]>::from).prop_shuffle(),
        kept in any::<[bool; 3]>(),
        index in select(&["", "::-1", "..., ::-1"][..]),
    ) {
        let value_shape = [0, 1, 2].map(|axis| if kept[axis] && extents[axis] < 4 { extents[axis] } else { 1 });
        let case = of_equal_terms(dtype, term, &extents, index, &value_shape);
        check_accuracy(&mut Optimized::default(), &case)?;
        check_accuracy(&mut Reference::default(), &case)?;
    }
}

#[test]
#[ignore = "slow without --release"]
fn g2_sums_of_tens_of_millions_of_terms_are_right() {
    for (term, count, tolerance) in [(1.0, 1 << 25, 0.0), (0.1, 10_000_000, 1e-5)] {
        let case = of_equal_terms(DType::F32, term, &[count], "", &[]);
        for subject in [
            &mut Reference::default() as &mut dyn Subject,
            &mut Optimized::default(),
        ] {
            let outputs = subject.run(&case, &mut case.memory.clone()).unwrap();
            let sum = parts(DType::F32, &outputs[1].bytes)[0];
            assert!(
                (sum / (term * count as f64) - 1.0).abs() <= tolerance,
                "{count} times {term} is {sum}"
            );
        }
    }
}
