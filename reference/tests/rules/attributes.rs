use crate::{broken, dense};
use setitem_reference::{Attributes, Result, Rule, Selector, Span};

/// `starts`, `ends`, `steps`, `axes`, `decrease_axes` and `none_axes`, on an `x` of shape [2, 3, 4].
fn select(lists: [&[i64]; 6]) -> Result<(Vec<usize>, Vec<usize>)> {
    let [starts, ends, steps, axes, decrease_axes, none_axes] = lists.map(<[i64]>::to_vec);
    let attributes = Attributes {
        starts,
        ends,
        steps,
        axes,
        decrease_axes,
        none_axes,
    };
    let selection = Selector::Attributes(attributes).select(&dense(&[2, 3, 4]))?;
    Ok((selection.shape().to_vec(), selection.positions()))
}

#[test]
fn s1_axes_in_any_order_and_others_whole() {
    assert_eq!(
        select([&[3, 1], &[0, 2], &[-2, 1], &[2, 0], &[], &[]]),
        Ok((vec![1, 3, 2], vec![15, 13, 19, 17, 23, 21]))
    );
    for axes in [&[0, 0][..], &[0, 3], &[-1, 0], &[0]] {
        assert_eq!(
            broken(select([&[0, 0], &[1, 1], &[1, 1], axes, &[], &[]])),
            [Rule::S1]
        );
    }
    assert_eq!(
        broken(select([&[], &[1], &[1], &[0], &[], &[]])),
        [Rule::S1]
    );
}

#[test]
fn s2_step_0() {
    assert_eq!(
        broken(select([&[0], &[0], &[0], &[1], &[], &[]])),
        [Rule::S2]
    );
    assert_eq!(Span::new(3, 0, 3, 0), None);
}

/// A slice in other words: the elements between its bounds, then every `step`th from its start.
fn by_filtering(extent: usize, start: i64, end: i64, step: i64) -> Vec<i128> {
    let [start, end] =
        [start, end].map(|bound| i128::from(bound) + if bound < 0 { extent as i128 } else { 0 });
    let between: Vec<i128> = match step {
        1.. => (0..extent as i128)
            .filter(|&k| start <= k && k < end)
            .collect(),
        _ => (0..extent as i128)
            .rev()
            .filter(|&k| end < k && k <= start)
            .collect(),
    };
    between
        .into_iter()
        .step_by(step.unsigned_abs().min(99) as usize)
        .collect()
}

#[test]
fn s3_is_pythons_slice_for_every_i64() {
    let numbers = || (-7..=7).chain([i64::MIN, i64::MIN + 1, i64::MAX - 1, i64::MAX]);
    for (extent, start, end) in
        (0..6).flat_map(|n| numbers().flat_map(move |a| numbers().map(move |b| (n, a, b))))
    {
        for step in numbers().filter(|&step| step != 0) {
            let chosen = by_filtering(extent, start, end, step);
            let expected = Span {
                first: chosen.first().map_or(0, |&first| first as usize),
                step: chosen
                    .get(1)
                    .map_or(1, |second| (second - chosen[0]) as i64),
                count: chosen.len(),
            };
            assert_eq!(
                Span::new(extent, start, end, step),
                Some(expected),
                "{extent}: {start}:{end}:{step}"
            );
        }
    }
}

#[test]
fn s4_decreased_axes_select_one_element() {
    let decreasing = |axes| select([&[1, -1], &[2, 9], &[1, 1], &[0, 2], axes, &[]]);
    assert_eq!(decreasing(&[2, 0]), Ok((vec![3], vec![15, 19, 23])));
    for axes in [&[1][..], &[0, 0], &[3], &[-1]] {
        assert_eq!(broken(decreasing(axes)), [Rule::S4]);
    }
}

#[test]
fn s5_none_axes_count_axes_of_x() {
    let shape =
        |none_axes| select([&[1], &[2], &[1], &[1], &[1], none_axes]).map(|(shape, _)| shape);
    assert_eq!(shape(&[1, 3]), Ok(vec![2, 1, 4, 1]));
    assert_eq!(shape(&[0, 0, 2, 99]), Ok(vec![1, 1, 2, 1, 4, 1]));
    assert_eq!(
        [broken(shape(&[-1])), broken(shape(&[1, 0]))],
        [[Rule::S5], [Rule::S5]]
    );
}

#[test]
fn e3_lists_every_broken_rule() {
    let error = select([&[0], &[1], &[0], &[7], &[8, 9], &[-1]]).unwrap_err();
    assert_eq!(error.rules(), [Rule::S1, Rule::S2, Rule::S4, Rule::S5]);
    assert_eq!(error.violations().len(), 5);
    assert!(
        error
            .to_string()
            .starts_with("S1: axis 7 is outside 0..3; S2: a step is 0; "),
        "{error}"
    );
    assert_eq!(
        (
            Rule::from_label("S2").map(Rule::title),
            Rule::from_label("S0")
        ),
        (Some("step 0"), None)
    );
}
