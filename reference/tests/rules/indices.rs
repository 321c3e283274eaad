use crate::{broken, bytes, dense, read, text, written};
use setitem_reference::{Attributes, Item, Rule, Selector, format_index, lower, parse_index};

#[track_caller]
fn assert_reads(shape: &[usize], index: &str, target: &[usize], elements: &[usize]) {
    assert_eq!(
        read(shape, index),
        Ok((target.to_vec(), elements.to_vec())),
        "{index}"
    );
}

#[test]
fn i1_the_ellipsis_takes_what_is_left() {
    assert_reads(&[2, 2, 3], "1, ..., 2", &[2], &[8, 11]);
    assert_reads(&[2, 3], "1, ..., 2", &[], &[5]);
    for index in ["..., ...", "0, :, 0", "[0], 0, 0"] {
        assert_eq!(broken(read(&[2, 3], index)), [Rule::I1], "{index}");
    }
}

#[test]
fn i2_integers_are_checked_and_bounds_clamped() {
    for (index, position) in [("-3", 0), ("-2", 1), ("-1", 2), ("0", 0), ("2", 2)] {
        assert_reads(&[3], index, &[], &[position]);
    }
    assert_reads(&[3], "99:-99:-1", &[3], &[2, 1, 0]);
    for index in ["3", "-4", "9223372036854775807", "-9223372036854775808"] {
        assert_eq!(broken(read(&[3], index)), [Rule::I2], "{index}");
    }
    assert_eq!(broken(read(&[3], "::0")), [Rule::S2]);
}

#[test]
fn i3_none_lowers_to_the_axes_consumed() {
    let expected = Attributes {
        starts: vec![1, i64::MAX],
        ends: vec![2, i64::MIN],
        steps: vec![1, -2],
        axes: vec![0, 3],
        decrease_axes: vec![0],
        none_axes: vec![0, 0, 1, 3, 4],
    };
    assert_eq!(
        text("None, None, 1, None, ..., None, ::-2, None").attributes(&[2; 4]),
        Ok(expected)
    );
    assert_eq!(
        broken(lower(&[Item::Array(vec![1], vec![0])], &[2])),
        [Rule::I3]
    );
}

#[test]
fn i4_only_an_index_without_arrays_is_a_view() {
    let view = |index| text(index).select(&dense(&[2, 3])).unwrap().view().cloned();
    assert_eq!(view("1, ::-2"), Some(crate::strided(&[2], &[-2], 5)));
    assert_eq!(view("[1]"), None);
}

#[test]
fn i5_spellings() {
    let nines = "9".repeat(50);
    for (spelt, plain) in [
        ("", ""),
        (" \t1 :\u{a0}None : - 2 ,\r\n", "1::-2"),
        ("None:+3,None,...", ":3, None, ..."),
        (
            &format!("{nines}:-{nines}"),
            "9223372036854775807:-9223372036854775808",
        ),
        (
            "[ [1,-2,], [3,4] ],[],True,[False]",
            "[[1, -2], [3, 4]], [], True, [False]",
        ),
    ] {
        assert_eq!(
            parse_index(spelt).map(|items| format_index(&items)),
            Ok(plain.into())
        );
    }
    assert_eq!(
        parse_index("-5, [5]"),
        Ok(vec![Item::Int(-5), Item::Array(vec![1], vec![5])])
    );
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(broken(parse_index(&nested(64))), []);
    for bad in [
        ",",
        "1 2",
        "1:2:3:4",
        "..",
        "-",
        "+-1",
        "1.5",
        "[0",
        "[0 1]",
        "[None]",
        "٣",
        &nines,
        &nested(65),
    ] {
        let of_list = bad.starts_with('[').then_some(Rule::F1);
        assert_eq!(
            broken(parse_index(bad)),
            Vec::from_iter([Rule::I5].into_iter().chain(of_list)),
            "{bad}"
        );
    }
}

#[test]
fn f1_arrays_side_by_side_stay_in_place() {
    assert_reads(&[2, 3], ":, [2, -3]", &[2, 2], &[2, 0, 5, 3]);
    assert_reads(&[2, 3], "[[1], [0]], [0, 2]", &[2, 2], &[3, 5, 0, 2]);
    assert_reads(&[2, 3], "[0, 1], [[2], [0]]", &[2, 2], &[2, 5, 0, 3]);
    assert_reads(&[2, 1, 2, 2], "None, ..., [1], 0", &[1, 2, 1, 1], &[2, 6]);
    assert_reads(
        &[2, 2, 2],
        "::-1, [1, 0, 1], :1",
        &[2, 3, 1],
        &[6, 4, 6, 2, 0, 2],
    );
    assert_reads(&[2, 3], "[]", &[0, 3], &[]);
}

#[test]
fn f1_separated_arrays_go_first() {
    assert_reads(&[1, 2, 3], "0, :, [0, 2, 1]", &[3, 2], &[0, 3, 2, 5, 1, 4]);
    assert_reads(
        &[3, 2, 2],
        ":, [0, 1], ..., [1]",
        &[2, 3],
        &[1, 5, 9, 3, 7, 11],
    );
}

#[test]
fn f1_masks() {
    assert_reads(
        &[2, 2, 3],
        ":, [[False, True, False], [True, False, True]]",
        &[2, 3],
        &[1, 3, 5, 7, 9, 11],
    );
    assert_reads(
        &[2, 2, 3],
        "[[False, True], [True, False]], [2, 0]",
        &[2],
        &[5, 6],
    );
    assert_reads(&[2], "True", &[1, 2], &[0, 1]);
    assert_reads(&[2], ":, False", &[2, 0], &[]);
}

#[test]
fn f1_arrays_must_be_regular_and_broadcast() {
    for index in ["[[0], 0]", "[[0], [0, 1]]", "[0, True]"] {
        assert_eq!(
            broken(read(&[2, 3], index)),
            [Rule::I5, Rule::F1],
            "{index}"
        );
    }
    assert_eq!(broken(read(&[2, 3], "[0, 1], [0, 1, 2]")), [Rule::F1]);
    let short = Selector::Index(vec![Item::Array(vec![2], vec![0])]);
    assert_eq!(broken(short.select(&dense(&[2]))), [Rule::F1]);
}

#[test]
fn f2_positions_and_mask_shapes() {
    for index in ["[0, 2]", "[-3]", "[], [9]", "[True]", "[[True, True]]"] {
        assert_eq!(
            broken(written(&[2, 3], index, &bytes(&[], &[9]))),
            [Rule::F2],
            "{index}"
        );
    }
    assert_eq!(broken(read(&[2, 3], "[0], 3")), [Rule::I2, Rule::F2]);
}

#[test]
fn f3_the_last_wins() {
    assert_eq!(
        written(&[3], "[[1, 0], [-2, 1]]", &bytes(&[2, 2], &[6, 7, 8, 9])),
        Ok(vec![7, 9, 2])
    );
}
