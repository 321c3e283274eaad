//! Accumulating, padding, masks, and reading into a new tensor.

use crate::{broken, bytes, dense, list, text, value_of};
use setitem_reference::DType::{self, *};
use setitem_reference::Reduction::{self, *};
use setitem_reference::{Dense, Options, Result, Rule, Selector, Value};

/// The first number, after each of the others is accumulated into it.
fn fold(dtype: DType, op: Reduction, numbers: &[f64]) -> Result<Dense> {
    let (mut x, value) = (list(dtype, &numbers[..1]), list(dtype, &numbers[1..]));
    let index = text(&format!("{:?}", vec![0; numbers.len() - 1]));
    let meta = x.meta();
    meta.at(&index)
        .accumulate(&mut x.bytes, op, &value_of(value))?;
    Ok(x)
}

#[test]
fn u1_the_value_is_read_as_it_was() {
    let (mut x, meta) = ([1, 2, 4], dense(&[3]));
    let value = Value::Tensor {
        meta: meta.clone(),
        buffer: None,
        selector: text(":-1"),
    };
    meta.at(&text("1:"))
        .accumulate(&mut x, Add, &value)
        .unwrap();
    assert_eq!(x, [1, 3, 6]);
}

#[test]
fn u2_and_u3_repeats_apply_in_order_and_in_the_dtype() {
    let nan = f64::NAN;
    for (dtype, op, numbers, result) in [
        (F16, Add, [2048.0, 1.0, 1.0], 2048.0),
        (F16, Add, [1.0, 1.0, 2048.0], 2050.0),
        (BF16, Multiply, [17.0, 17.0, 3.0], 864.0),
        (I8, Add, [100.0, 100.0, 1.0], -55.0),
        (I8, Minimum, [1.0, -1.0, 0.0], -1.0),
        (U8, Maximum, [1.0, 255.0, 0.0], 255.0),
        (U64, Multiply, [f64::MAX, f64::MAX, 3.0], 3.0),
        (Bool, Add, [1.0, 1.0, 0.0], 1.0),
        (Bool, Maximum, [0.0, 1.0, 0.0], 1.0),
        (Bool, Multiply, [1.0, 0.0, 1.0], 0.0),
        (Bool, Minimum, [1.0, 0.0, 1.0], 0.0),
        (F32, Minimum, [0.0, -0.0, 0.0], -0.0),
        (F32, Maximum, [-0.0, 0.0, -0.0], 0.0),
        (F64, Minimum, [1.0, nan, 0.0], nan),
        (F64, Maximum, [-nan, 1.0, 2.0], nan),
        (Complex64, Add, [1.0, 2.0, 4.0], 7.0),
    ] {
        let expected = Ok(list(dtype, &[result]));
        assert_eq!(fold(dtype, op, &numbers), expected, "{op:?} {numbers:?}");
    }
    assert_eq!(broken(fold(Complex64, Multiply, &[1.0, 1.0])), [Rule::U3]);
    assert_eq!(broken(fold(F8E4M3, Maximum, &[1.0])), [Rule::U3]);
}

#[test]
fn u4_the_mask_broadcasts_and_the_value_is_not_packed() {
    let masked = |mask: Dense| {
        let (mut x, value) = ([0, 1, 2, 3], bytes(&[2, 2], &[6, 7, 8, 9]));
        let outcome = dense(&[2, 2])
            .at(&Selector::ALL)
            .assign_where(&mut x, &mask, &value);
        (x, broken(outcome))
    };
    assert_eq!(masked(list(Bool, &[1.0, 0.0])), ([6, 1, 8, 3], vec![]));
    assert_eq!(masked(Dense::new(Bool, &[2, 1], &[0, 1])).0, [0, 1, 8, 9]);
    assert_eq!(masked(list(U8, &[1.0])), ([0, 1, 2, 3], vec![Rule::U4]));
    assert_eq!(masked(list(Bool, &[1.0; 3])).1, [Rule::S6, Rule::U4]);
}

#[test]
fn u4_a_mask_skips_positions_of_any_selection_and_reduction() {
    let masked = |index, options: Options| {
        let (mut x, value) = ([1, 1], bytes(&[4], &[2, 4, 8, 16]));
        let options = options.mask(list(Bool, &[1.0, 1.0, 0.0, 0.0]));
        let outcome = dense(&[2])
            .at(&text(index))
            .assign_with(&mut x, &value, &options);
        (x, broken(outcome))
    };
    assert_eq!(masked("[0, 0, 0, 1]", Options::default()), ([4, 1], vec![]));
    assert_eq!(
        masked("[0, 0, 0, 1]", Options::default().reduce(Add)).0,
        [7, 1]
    );
    assert_eq!(
        masked("[0, 0, 0, 2]", Options::default()),
        ([1, 1], vec![Rule::F2])
    );
}

#[test]
fn f5_an_entry_outside_the_axis_is_neither_written_nor_read() {
    let (mut x, meta, slots) = ([1, 2, 3], dense(&[3]), text("[1, -1, 3]").padded());
    let selected = meta.at(&slots);
    assert_eq!(selected.take(&x).unwrap().bytes, [2, 0, 0]);
    selected.assign(&mut x, &bytes(&[3], &[7, 8, 9])).unwrap();
    assert_eq!(x, [1, 7, 3]);
    assert_eq!(
        broken(selected.assign(&mut x, &bytes(&[2], &[7, 8]))),
        [Rule::S6]
    );

    let take = |shape: &[usize], index| dense(shape).at(&text(index).padded()).take(&[1, 2, 3, 4]);
    assert_eq!(take(&[2, 2], "-1, [0, -1]").unwrap().bytes, [3, 0]);
    assert_eq!(take(&[2, 2], "[0, 9], [9, 0]").unwrap().bytes, [0, 0]);
    assert_eq!(take(&[0, 2], "[0]").unwrap().bytes, [0, 0]);
    assert_eq!(broken(take(&[2, 2], "2, [0]")), [Rule::I2, Rule::F2]);
}

#[test]
fn i4_any_index_reads_into_a_new_tensor() {
    let take = |index| dense(&[4]).at(&text(index)).take(&[1, 2, 3, 4]);
    assert_eq!(take("[False, True, False, False]"), Ok(list(U8, &[2.0])));
    assert_eq!(take("::-2"), Ok(list(U8, &[4.0, 2.0])));
    assert_eq!(take("[[-1], [3]]"), Ok(Dense::new(U8, &[2, 1], &[4, 4])));
    assert_eq!(broken(take("[4]")), [Rule::F2]);
}
