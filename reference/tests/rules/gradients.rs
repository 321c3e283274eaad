use crate::{broken, dense, padded_if, text};
use setitem_reference::{DType, Dense, Meta, Rule, Scalar};

/// The gradient of a value of rank 0 that is broadcast over these terms.
fn sum(dtype: DType, terms: &[Scalar]) -> Scalar {
    let bits: Vec<_> = terms.iter().map(|term| term.to_bits(dtype)).collect();
    let output = Dense::new(dtype, &[terms.len()], &bits);
    let found = output
        .meta()
        .at(&text(""))
        .gradient(&output.bytes, &[])
        .unwrap();
    Scalar::from_bits(dtype.load(&found.value.bytes, 0), dtype)
}

#[test]
fn g1_zeroes_the_selection_and_g2_sums_over_broadcast_axes() {
    let gradients = |index, value_shape| {
        let found = dense(&[2, 3])
            .at(&text(index))
            .gradient(&[1, 2, 3, 4, 5, 6], value_shape)
            .unwrap();
        assert_eq!(found.value.shape, value_shape);
        (found.x.bytes, found.value.bytes)
    };
    assert_eq!(
        gradients(":, 1:", &[2]),
        (vec![1, 0, 0, 4, 0, 0], vec![7, 9])
    );
    assert_eq!(
        gradients("::-1, None, ::2", &[1, 2, 1, 1]),
        (vec![0, 2, 0, 0, 5, 0], vec![10, 4])
    );
    assert_eq!(
        gradients("1:1", &[3]),
        (vec![1, 2, 3, 4, 5, 6], vec![0, 0, 0])
    );
}

#[test]
fn g2_sums_halves_in_f32_and_others_in_their_own_dtype() {
    assert_eq!(
        sum(DType::F16, &[2048.0, 1.0, 1.0].map(Scalar::Float)),
        Scalar::Float(2050.0)
    );
    assert_eq!(
        sum(DType::F32, &[16_777_216.0, 1.0, 1.0].map(Scalar::Float)),
        Scalar::Float(16_777_216.0)
    );
    assert_eq!(
        sum(DType::I8, &[100, 100].map(Scalar::Int)),
        Scalar::Int(-56)
    );
    assert_eq!(
        sum(
            DType::Complex64,
            &[Scalar::Complex(1.0, 2.0), Scalar::Complex(3.0, 5.0)]
        ),
        Scalar::Complex(4.0, 7.0)
    );
}

#[test]
fn g2_small_terms_are_not_lost_beside_a_large_one() {
    // Added one at a time, each 1 would vanish against 2^24. In pairs, only the one that is next to it does.
    let mut terms = vec![Scalar::Float(1.0); 1024];
    terms[0] = Scalar::Float(16_777_216.0);
    assert_eq!(sum(DType::F32, &terms), Scalar::Float(16_778_238.0));
}

#[test]
fn g2_a_sum_starts_from_positive_zero() {
    let zero = sum(DType::F32, &[Scalar::Float(-0.0)]);
    assert_eq!(zero.to_bits(DType::F32), 0);
}

#[test]
fn g2_refusals() {
    assert_eq!(
        broken(
            Meta::dense(DType::Bool, &[1])
                .at(&text(""))
                .gradient(&[1], &[])
        ),
        [Rule::G2]
    );
    assert_eq!(
        broken(dense(&[1]).at(&text("")).gradient(&[1], &[2])),
        [Rule::S6]
    );
    let float8 = Meta::dense(DType::F8E5M2, &[1]);
    assert_eq!(broken(float8.at(&text("")).gradient(&[1], &[])), [Rule::G2]);
    assert_eq!(
        broken(dense(&[1]).at(&text("[1]")).gradient(&[1], &[])),
        [Rule::F2]
    );
}

#[test]
fn g3_only_the_write_that_stays_gets_the_gradient() {
    let gradients = |index, padded, value_shape: &[usize]| {
        let (output, index) = (dense(&[2]), padded_if(padded, index));
        let selected = output.at(&index);
        let found = selected.gradient(&[3, 4], value_shape).unwrap();
        [found.x.bytes, found.value.bytes]
    };
    assert_eq!(gradients("[0, 0]", false, &[2]), [[0, 4], [0, 3]]);
    assert_eq!(gradients("[0, 1, 0]", false, &[]), [&[0, 0][..], &[7]]);
    assert_eq!(gradients("[False, True]", false, &[1]), [&[3, 0][..], &[4]]);
    assert_eq!(gradients("[1, -1]", true, &[2]), [[3, 0], [4, 0]]);
}
