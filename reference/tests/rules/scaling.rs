//! C6 and U5, on answers worked out by hand.

use crate::{broken, list, text, value_of};
use setitem_reference::DType::{self, *};
use setitem_reference::Factor::{self, Number};
use setitem_reference::Reduction::{Add, Multiply};
use setitem_reference::{Dense, Meta, Options, Result, Rule, Selector, Value};

fn shaped(shape: &[usize], list: Dense) -> Dense {
    Dense {
        shape: shape.to_vec(),
        ..list
    }
}

fn tensor(floats: Dense) -> Factor {
    Factor::Tensor {
        meta: floats.meta(),
        buffer: Some(floats.bytes),
    }
}

fn scale(scale: Factor) -> Options {
    Options::default().scale(scale)
}

fn written(mut x: Dense, index: &str, value: Value, options: Options) -> Result<Dense> {
    x.meta()
        .at(&text(index))
        .assign_with(&mut x.bytes, &value, &options)?;
    Ok(x)
}

fn stored(from: DType, number: f64, options: Options, to: DType) -> Result<Dense> {
    written(
        list(to, &[9.0]),
        "",
        value_of(list(from, &[number])),
        options,
    )
}

#[test]
fn c6_works_in_float32_unless_a_side_is_float64_and_rounds_into_integers() {
    for (from, number, by, to, result) in [
        (F32, 1.0, 0.5, F8E4M3, 0.5),
        (F32, 1000.0, 0.5, F8E4M3, 448.0),
        (F8E4M3, 448.0, 2.0, BF16, 896.0),
        (I32, 16_777_217.0, 1.0, I32, 16_777_216.0),
        (I32, 16_777_217.0, 1.0, F64, 16_777_217.0),
        (F64, 16_777_217.0, 1.0, I32, 16_777_217.0),
        (F32, 1.0, 0.1, F64, 0.1),
        (F32, 0.5, 4e38, F32, f64::INFINITY),
        (F32, 0.9, 1.0, I8, 1.0),
        (F32, -0.9, 1.0, I8, -1.0),
        (F32, 3.0, 0.5, I8, 2.0),
        (F32, 5.0, 0.5, I8, 2.0),
        (F32, 127.5, 1.0, I8, 127.0),
        (F32, f64::NAN, 1.0, U8, 0.0),
        (F32, 1.0, 0.25, Bool, 1.0),
        (Bool, 1.0, -2.5, I8, -2.0),
    ] {
        // A float64 tensor is converted as a number is, and does not choose the working type.
        for by in [Number(by), tensor(list(F64, &[by]))] {
            let found = stored(from, number, scale(by), to).unwrap();
            assert_eq!(found, list(to, &[result]), "{number} from {from} to {to}");
        }
    }
}

#[test]
fn c6_the_product_is_rounded_before_the_sum_and_no_offset_is_no_zero() {
    // 4097 * 4097 is 2^24 + 8193, which float32 rounds to 2^24 + 8192.
    let unfused = scale(Number(4097.0)).offset(Number(-16_777_216.0));
    assert_eq!(stored(F32, 4097.0, unfused, F32), Ok(list(F32, &[8192.0])));
    assert_eq!(
        stored(F32, 0.0, scale(Number(-1.0)), F32),
        Ok(list(F32, &[-0.0]))
    );
    let offset = |number| Options::default().offset(Number(number));
    assert_eq!(stored(F32, -0.0, offset(0.0), F32), Ok(list(F32, &[0.0])));
    assert_eq!(stored(F32, 0.9, offset(0.0), I8), Ok(list(I8, &[1.0])));
    assert_eq!(
        stored(F32, 0.9, Options::default(), I8),
        Ok(list(I8, &[0.0]))
    );
}

#[test]
fn c6_a_scale_and_an_offset_broadcast_to_the_target() {
    let square = |dtype, numbers: [f64; 4]| shaped(&[2, 2], list(dtype, &numbers));
    let column = |dtype, numbers: [f64; 2]| tensor(shaped(&[2, 1], list(dtype, &numbers)));
    let value = || value_of(square(U8, [1.0, 2.0, 3.0, 4.0]));
    let by_row = || scale(column(F16, [0.5, 2.0]));
    let quantised = written(square(F8E4M3, [0.0; 4]), "", value(), by_row());
    assert_eq!(quantised, Ok(square(F8E4M3, [0.5, 1.0, 6.0, 8.0])));
    let options = by_row().offset(column(F8E5M2, [0.0, -1.0]));
    let normalised = written(square(F32, [0.0; 4]), "::-1", value(), options);
    assert_eq!(normalised, Ok(square(F32, [5.0, 7.0, 0.5, 1.0])));
}

#[test]
fn c6_a_scale_inside_x_is_read_as_it_was() {
    let front = Factor::Tensor {
        meta: Meta::dense(F32, &[2]),
        buffer: None,
    };
    let x = written(
        list(F32, &[2.0, 3.0, 4.0]),
        "1:",
        value_of(list(U8, &[10.0])),
        scale(front),
    );
    assert_eq!(x, Ok(list(F32, &[2.0, 20.0, 30.0])));
}

#[test]
fn c6_a_read_scales_and_offsets_a_dropped_position_too() {
    let read = |selector: Selector, options| {
        let (meta, buffer) = (Meta::dense(U8, &[3]), Some(vec![0, 2, 4]));
        written(
            list(F32, &[9.0; 2]),
            "",
            Value::Tensor {
                meta,
                buffer,
                selector,
            },
            options,
        )
    };
    let halved = || scale(Number(0.5));
    assert_eq!(read(text("[2, 1]"), halved()), Ok(list(F32, &[2.0, 1.0])));
    let padded = read(text("[2, -1]").padded(), halved().offset(Number(7.0)));
    assert_eq!(padded, Ok(list(F32, &[9.0, 7.0])));
}

#[test]
fn c6_refusals() {
    let halved = || scale(Number(0.5));
    assert_eq!(broken(stored(Complex64, 1.0, halved(), F32)), [Rule::C6]);
    assert_eq!(broken(stored(F32, 1.0, halved(), Complex64)), [Rule::C6]);
    let outside = Factor::Tensor {
        meta: Meta::dense(F64, &[1]),
        buffer: None,
    };
    for (factor, rules) in [
        (tensor(list(I32, &[1.0])), &[Rule::C6][..]),
        (tensor(list(F32, &[1.0; 2])), &[Rule::S6, Rule::C6]),
        (outside, &[Rule::M5]),
    ] {
        for options in [scale(factor.clone()), Options::default().offset(factor)] {
            assert_eq!(broken(stored(F32, 1.0, options, F32)), rules);
        }
    }
}

#[test]
fn u5_each_term_is_what_would_be_stored() {
    let combined = |dtype, terms: &[f64], options| {
        written(
            list(dtype, &[0.0; 2]),
            "[0, 0, 1]",
            value_of(list(F32, terms)),
            options,
        )
    };
    let weighted = scale(tensor(list(F32, &[0.5, 1.0, 2.0]))).reduce(Add);
    assert_eq!(
        combined(F32, &[1.0, 2.0, 3.0], weighted),
        Ok(list(F32, &[2.5, 6.0]))
    );
    // Each term rounds and saturates by itself, and only their sum wraps.
    let rounded = scale(Number(0.5)).reduce(Add);
    assert_eq!(
        combined(I8, &[1000.0, 3.0, 1.0], rounded),
        Ok(list(I8, &[-127.0, 0.0]))
    );
    let truncated = Options::default().reduce(Add);
    assert_eq!(
        combined(I8, &[0.9, 0.9, -1.9], truncated),
        Ok(list(I8, &[0.0, -1.0]))
    );
    let of_float8 = scale(Number(0.5)).reduce(Multiply);
    assert_eq!(broken(combined(F8E4M3, &[1.0; 3], of_float8)), [Rule::U3]);
}
