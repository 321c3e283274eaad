use crate::{broken, bytes, counting, dense, strided, text, value_of, written};
use setitem_reference::{DType, Dense, Meta, Options, Rule, Scalar, Selector, Value};

fn inside(meta: Meta, index: &str) -> Value {
    Value::Tensor {
        meta,
        buffer: None,
        selector: text(index),
    }
}

#[test]
fn s6_broadcasts_from_the_right() {
    assert_eq!(
        written(&[2, 2], "", &bytes(&[2], &[8, 9])),
        Ok(vec![8, 9, 8, 9])
    );
    assert_eq!(
        written(&[2, 2], "", &bytes(&[1, 1, 2, 1], &[8, 9])),
        Ok(vec![8, 8, 9, 9])
    );
    for shape in [&[2][..], &[2, 1, 1], &[0], &[0, 1, 1]] {
        assert_eq!(
            broken(written(&[2, 4], "", &bytes(shape, &[8, 9]))),
            [Rule::S6]
        );
    }
    assert_eq!(inside(dense(&[2, 3]), "0, None").shape(), Ok(vec![1, 3]));
}

#[test]
fn s7_and_e4_an_empty_selection_writes_nothing_but_is_checked() {
    assert_eq!(written(&[3], "2:1", &bytes(&[], &[9])), Ok(vec![0, 1, 2]));
    assert_eq!(written(&[3], "2:1", &bytes(&[0], &[])), Ok(vec![0, 1, 2]));
    assert_eq!(
        broken(written(&[3], "2:1", &bytes(&[2], &[8, 9]))),
        [Rule::S6]
    );
    assert_eq!(
        broken(written(&[0, 2], ":, 2", &bytes(&[], &[9]))),
        [Rule::I2]
    );
}

#[test]
fn s8_keeps_bits_but_not_those_of_bools() {
    let floats = Dense::new(DType::F32, &[2], &[0xff80_0001, 0x8000_0000]);
    let mut x = [0; 8];
    floats
        .meta()
        .at(&Selector::ALL)
        .assign(&mut x, &value_of(floats.clone()))
        .unwrap();
    assert_eq!(x[..], floats.bytes);
    assert_eq!(broken(written(&[2], "", &value_of(floats))), [Rule::S8]);

    let (mut x, bools) = ([7; 3], Meta::dense(DType::Bool, &[2]));
    bools
        .at(&Selector::ALL)
        .assign(&mut x, &Value::tensor(bools.clone(), vec![2, 0]))
        .unwrap();
    assert_eq!(x, [1, 0, 7]);
}

#[test]
fn s9_reads_the_value_first() {
    assert_eq!(
        written(&[7], "1:4", &inside(dense(&[7]), "0:7:3")),
        Ok(vec![0, 0, 3, 6, 4, 5, 6])
    );
    assert_eq!(
        written(&[2, 2], "", &inside(strided(&[2, 2], &[1, 2], 0), "")),
        Ok(vec![0, 2, 1, 3])
    );
    assert_eq!(
        broken(written(&[2], "", &inside(strided(&[2], &[1], 1), ""))),
        [Rule::M5]
    );
}

#[test]
fn s10_leaves_gaps_alone() {
    let mut buffer = counting(7);
    strided(&[3], &[-2], 5)
        .at(&text("1:"))
        .assign(&mut buffer, &bytes(&[2], &[8, 9]))
        .unwrap();
    assert_eq!(buffer, [0, 9, 2, 8, 4, 5, 6]);
}

#[test]
fn s11_converts_each_scalar_once() {
    let scalars = |shape: &[usize]| Value::Scalars {
        shape: shape.to_vec(),
        scalars: vec![
            Scalar::Int((1 << 53) + 1),
            Scalar::Float(2.9),
            Scalar::Bool(true),
        ],
    };
    assert_eq!(written(&[3], "::-1", &scalars(&[3])), Ok(vec![1, 2, 1]));
    assert_eq!(broken(written(&[3], "", &scalars(&[1]))), [Rule::S11]);
    assert_eq!(scalars(&[3, 1]).shape(), Ok(vec![3, 1]));
}

#[test]
fn s12_gives_a_dense_copy_even_of_an_x_that_overlaps_itself() {
    let x = strided(&[2, 2], &[0, 2], 1);
    assert_eq!(
        x.at(&text("1, 0"))
            .assigned(&counting(4), &bytes(&[], &[9]))
            .unwrap()
            .bytes,
        [1, 3, 9, 3]
    );
    assert_eq!(
        broken(
            x.at(&text("1, 0"))
                .assign(&mut counting(4), &bytes(&[], &[9]))
        ),
        [Rule::M6]
    );
}

#[test]
fn casting_is_a_separate_call_that_strings_have_no_part_in() {
    let mut x = [0; 2];
    dense(&[2])
        .at(&text("1"))
        .assign_with(
            &mut x,
            &value_of(Dense::new(DType::U16, &[], &[300])),
            &Options::default(),
        )
        .unwrap();
    assert_eq!(x, [0, 44]);
    let strings = Value::tensor(Meta::dense(DType::String, &[]), vec![0; 24]);
    assert_eq!(
        broken(
            dense(&[2])
                .at(&text(""))
                .assign_with(&mut x, &strings, &Options::default())
        ),
        [Rule::A7]
    );
}

#[test]
fn s11_fill_takes_only_a_scalar_that_fits() {
    use {DType::*, Scalar::*};
    let two_to_the_63 = 2f64.powi(63);
    for (scalar, dtype, fits) in [
        (Int(255), U8, true),
        (Int(256), U8, false),
        (Int(-1), U64, false),
        (Float(-0.9), U8, true),
        (Float(127.9), I8, true),
        (Float(128.0), I8, false),
        (Float(-two_to_the_63), I64, true),
        (Float(two_to_the_63), I64, false),
        (Float(f64::NAN), I32, false),
        (Float(1e300), F16, true),
        (Complex(1.0, 0.0), U8, true),
        (Complex(1.0, 1.0), F32, false),
        (Complex(0.0, 1.0), DType::Bool, true),
    ] {
        let (mut buffer, x) = (vec![7; dtype.size()], Meta::dense(dtype, &[]));
        let rules = broken(x.at(&Selector::ALL).fill(&mut buffer, scalar));
        assert_eq!(rules, [Rule::S11][usize::from(fits)..], "{scalar:?}");
        assert_eq!(dtype.load(&buffer, 0) == scalar.to_bits(dtype), fits);
    }
}
