use crate::{broken, counting, dense, strided};
use setitem_reference::{DType, Dense, Meta, Rule, check_size, numel};

#[test]
fn m1_names_sizes_and_classes() {
    let describe = |dtype: DType| {
        let classes = [
            (dtype.is_integer(), "i"),
            (dtype.is_signed_integer(), "s"),
            (dtype.is_float(), "f"),
        ];
        let classes: String = classes
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, letter)| *letter)
            .collect();
        assert_eq!(DType::from_name(dtype.name()), Some(dtype));
        format!(
            "{dtype}:{}{classes}{}",
            dtype.size(),
            dtype.part().map_or("", DType::name)
        )
    };
    assert_eq!(
        Vec::from_iter(DType::NUMERIC.iter().copied().map(describe)).join(" "),
        "bool:1 int8:1is int16:2is int32:4is int64:8is uint8:1i uint16:2i uint32:4i uint64:8i \
         float16:2f bfloat16:2f float32:4f float64:8f complex64:8float32 complex128:16float64"
    );
    assert_eq!(describe(DType::String), "string:24");
    assert_eq!(DType::from_name("float"), None);
}

#[test]
fn m1_elements_are_little_endian() {
    let mut buffer = [9; 8];
    DType::U16.store(&mut buffer, 3, 0x0102);
    assert_eq!(buffer, [9, 9, 9, 9, 9, 9, 2, 1]);
    assert_eq!(DType::U16.load(&buffer, 3), 0x0102);
}

#[test]
fn m2_strides_and_offset_count_elements() {
    assert_eq!(dense(&[2, 3, 4]).strides, [12, 4, 1]);
    let meta = Meta {
        dtype: DType::U16,
        ..strided(&[2, 2], &[-1, 3], 1)
    };
    assert_eq!(meta.positions(), [1, 4, 0, 3]);
    assert_eq!(meta.bounds(), Some((0, 4)));
    assert_eq!(
        Dense::read(&counting(10), &meta).unwrap().bytes,
        [2, 3, 8, 9, 0, 1, 6, 7]
    );
    assert_eq!(
        broken(strided(&[2], &[1, 1], 0).check_source(9)),
        [Rule::M2]
    );
}

#[test]
fn m3_counts_and_the_size_limit() {
    assert_eq!([numel(&[]), numel(&[2, 0]), numel(&[2, 3])], [1, 0, 6]);
    let most = isize::MAX as usize;
    assert_eq!(broken(check_size(DType::U8, &[most])), []);
    assert_eq!(broken(check_size(DType::U16, &[most / 2 + 1])), [Rule::M3]);
    assert_eq!(broken(dense(&[0, most, 2]).check_source(0)), [Rule::M3]);
}

#[test]
fn m4_has_no_rank_limit() {
    assert_eq!(
        crate::written(&[1; 70], "...", &crate::bytes(&[], &[7])),
        Ok(vec![7])
    );
}

#[test]
fn m5_every_element_is_inside_the_buffer() {
    let check = |strides: &[isize], offset, bytes| {
        broken(
            Meta {
                dtype: DType::U16,
                ..strided(&[3], strides, offset)
            }
            .check_source(bytes),
        )
    };
    assert_eq!(
        [check(&[2], 0, 10), check(&[-2], 4, 10), check(&[0], 0, 2)],
        [[], [], []]
    );
    for outside in [
        check(&[2], 0, 9),
        check(&[-2], 3, 10),
        check(&[isize::MIN], usize::MAX, 10),
    ] {
        assert_eq!(outside, [Rule::M5]);
    }
    assert_eq!(
        broken(strided(&[0, 2], &[99, 0], 99).check_destination(0)),
        []
    );
}

#[test]
fn m6_refuses_exactly_the_layouts_that_share_an_element() {
    for number in 0..3 * 3 * 3 * 9 * 9 * 9 {
        let shape = [1, 3, 9].map(|unit| 1 + number / unit % 3);
        let strides = [27, 243, 2187].map(|unit| (number / unit % 9) as isize - 2);
        let meta = strided(&shape, &strides, 12);
        let distinct = meta
            .positions()
            .into_iter()
            .collect::<std::collections::HashSet<_>>()
            .len()
            == numel(&shape);
        let expected = if distinct { vec![] } else { vec![Rule::M6] };
        assert_eq!(broken(meta.check_destination(64)), expected, "{meta:?}");
        assert!(distinct || !meta.is_nested(), "{meta:?}");
    }
    // Too many to enumerate.
    assert_eq!(
        broken(strided(&[usize::MAX / 4], &[0], 0).check_destination(1)),
        [Rule::M6]
    );
}

#[test]
fn m6_tells_nested_from_interleaved() {
    assert!(strided(&[2, 1, 3, 2], &[-1, 0, 2, 6], 1).is_nested());
    assert!(strided(&[2, 0], &[0, 0], 0).is_nested());
    assert!(!strided(&[2, 3], &[3, 2], 0).is_nested());
}
