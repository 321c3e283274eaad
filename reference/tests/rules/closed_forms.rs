//! `Selector::select` works by arithmetic on spans and strides, and `assign` by listing coordinates. They must agree.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::{FileFailurePersistence, RngSeed};
use setitem_reference::{Attributes, DType, Dense, Item, Meta, Selector, Value, numel};

/// What `assign` reads as `x[selector]` into an array of this shape, if each element of the buffer is its own position.
fn listed(x: &Meta, selector: &Selector, shape: &[usize]) -> Vec<usize> {
    let len = x.bounds().map_or(0, |(_, high)| high as u128 + 1);
    let own_positions = Dense::new(DType::U16, &[len as usize], &Vec::from_iter(0..len));
    let value = Value::Tensor {
        meta: x.clone(),
        buffer: Some(own_positions.bytes),
        selector: selector.clone(),
    };
    let (mut read, meta) = (vec![0xff; 2 * numel(shape)], Meta::dense(DType::U16, shape));
    meta.at(&Selector::ALL).assign(&mut read, &value).unwrap();
    Vec::from_iter((0..numel(shape)).map(|k| DType::U16.load(&read, k) as usize))
}

/// Any layout of up to four short axes.
fn layout() -> impl Strategy<Value = Meta> {
    vec((1..6usize, -40..40isize), 0..5).prop_map(|axes| {
        let (shape, strides) = axes.into_iter().unzip();
        let meta = Meta {
            dtype: DType::U16,
            shape,
            strides,
            offset: 0,
        };
        Meta {
            offset: meta.bounds().map_or(0, |(low, _)| -low as usize),
            ..meta
        }
    })
}

fn number() -> impl Strategy<Value = i64> {
    prop_oneof![8 => -6..6i64, 1 => i64::MIN..i64::MIN + 3, 1 => i64::MAX - 3..=i64::MAX, 1 => any::<i64>()]
}

fn step() -> impl Strategy<Value = i64> {
    prop_oneof![-2..3i64, number()].prop_map(|step| if step == 0 { 1 } else { step })
}

/// A start, end and step that select something.
fn slice(extent: usize) -> impl Strategy<Value = (i64, i64, i64)> {
    let selects = move |&(start, end, step): &(i64, i64, i64)| {
        setitem_reference::Span::new(extent, start, end, step).is_some_and(|span| span.count > 0)
    };
    (number(), number(), step()).prop_filter("an empty slice", selects)
}

/// Valid lists. Of the axes that select one element, some are decreased.
fn attributes(shape: Vec<usize>) -> impl Strategy<Value = Attributes> {
    let rank = shape.len();
    let slices = Vec::from_iter(shape.iter().map(|&extent| (slice(extent), any::<bool>())));
    let axes = subsequence(Vec::from_iter(0..rank as i64), 0..=rank).prop_shuffle();
    (slices, axes, vec(0..6i64, 0..4)).prop_map(move |(slices, axes, mut none_axes)| {
        let listed = || axes.iter().map(|&axis| slices[axis as usize].0);
        none_axes.sort();
        let (starts, ends, steps) = listed().collect();
        let mut lists = Attributes {
            starts,
            ends,
            steps,
            axes,
            none_axes,
            decrease_axes: Vec::new(),
        };
        let spans = lists.spans(&shape).unwrap();
        let decreased = (0..rank)
            .rev()
            .filter(|&axis| spans[axis].count == 1 && slices[axis].1);
        lists.decrease_axes = decreased.map(|axis| axis as i64).collect();
        lists
    })
}

/// A valid index without arrays, in which some axes have a `None` before them.
fn index(shape: Vec<usize>) -> impl Strategy<Value = Vec<Item>> {
    let item = |&extent: &usize| {
        let sliced =
            slice(extent).prop_map(|(a, b, step)| Item::Slice(Some(a), Some(b), Some(step)));
        let open = step().prop_map(|step| Item::Slice(None, None, Some(step)));
        let integer = (-(extent as i64)..extent as i64).prop_map(Item::Int);
        (0..3usize, prop_oneof![sliced, open, integer])
    };
    Vec::from_iter(shape.iter().map(item)).prop_map(|axes| {
        let with_nones = |(nones, item)| [vec![Item::NewAxis; nones], vec![item]].concat();
        axes.into_iter().flat_map(with_nones).collect()
    })
}

fn layout_with<S: Strategy>(
    selector: fn(Vec<usize>) -> S,
) -> impl Strategy<Value = (Meta, S::Value)> {
    layout().prop_flat_map(move |x| (Just(x.clone()), selector(x.shape)))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: Some(Box::new(FileFailurePersistence::WithSource("regressions"))),
        ..ProptestConfig::default()
    })]

    #[test]
    fn i4_a_view_has_the_listed_elements((x, lists) in layout_with(attributes)) {
        let view = lists.view(&x)?;
        prop_assert_eq!(view.positions(), listed(&x, &Selector::Attributes(lists), &view.shape));
    }

    /// A last item `True` adds an extent of 1 and nothing else, but makes this an index with arrays.
    #[test]
    fn f1_slices_beside_an_array_select_what_they_do_alone((x, items) in layout_with(index)) {
        let alone = Selector::Index(items.clone());
        let listed = listed(&x, &alone, alone.select(&x)?.shape());
        prop_assert_eq!(&listed, &alone.select(&x)?.positions());
        let beside = Selector::Index([items, vec![Item::Mask(vec![], vec![true])]].concat());
        prop_assert_eq!(listed, beside.select(&x)?.positions());
    }
}
