use fastrand::Rng;
use ndarray::{
    ArcArray1, Array, Array1, Array2, ArrayD, ArrayView1, ArrayView2, ArrayViewD, ArrayViewMut1,
    ArrayViewMutD, Axis, CowArray, IxDyn, Slice, arr0, array, s,
};
use setitem::interop::ndarray::SetItem;
use setitem::{DType, DynView, ErrorKind, Index, View, ViewMut, ix};

fn counting(shape: &[usize], first: i32) -> ArrayD<i32> {
    let elements = (first..).take(shape.iter().product()).collect();
    ArrayD::from_shape_vec(shape, elements).unwrap()
}

/// A view of `array` with its axes shuffled, stepped and flipped.
fn scrambled<'a>(array: &'a mut ArrayD<i32>, rng: &mut Rng) -> ArrayViewMutD<'a, i32> {
    let mut order: Vec<_> = (0..array.ndim()).collect();
    rng.shuffle(&mut order);
    let mut view = array.view_mut().permuted_axes(order);
    view.slice_each_axis_inplace(|_| Slice::new(0, None, rng.choice([1, 1, 2, -1, -3]).unwrap()));
    view
}

fn any_shape(rng: &mut Rng) -> Vec<usize> {
    (0..rng.usize(0..5)).map(|_| rng.usize(0..9)).collect()
}

#[test]
fn agrees_with_ndarrays_own_assignment_on_any_strides() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let mut ours = counting(&any_shape(&mut rng), 0);
        let mut theirs = ours.clone();
        let mut x = scrambled(&mut ours, &mut rng.clone());
        let mut expected = scrambled(&mut theirs, &mut rng);
        let mut index = Index::new();
        expected.slice_each_axis_inplace(|axis| {
            let (start, step) = (rng.usize(0..=axis.len / 2), rng.isize(1..3));
            index.push_slice(Some(start as i64), None, Some(step as i64));
            Slice::new(start as isize, None, step)
        });
        let trailing = &expected.shape()[rng.usize(0..=expected.ndim())..];
        let backwards: Vec<_> = trailing.iter().rev().copied().collect();
        let mut value = counting(&backwards, 10_000).reversed_axes();
        if value.ndim() > 0 && rng.bool() {
            value.invert_axis(Axis(0));
        }
        expected.assign(&value);
        x.assign_at(&index, &value).unwrap();
        assert_eq!(ours, theirs, "seed {seed}");
    }
}

#[test]
fn views_convert_both_ways_without_a_copy() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let mut array = counting(&any_shape(&mut rng), 0);
        let original = scrambled(&mut array, &mut rng);
        let (elements, first) = (original.to_owned(), original.as_ptr());

        let view = View::try_from(&original).unwrap();
        assert!(view.to_vec().unwrap().iter().eq(&elements), "seed {seed}");
        assert_eq!(ArrayViewD::try_from(view).unwrap(), elements, "seed {seed}");

        let back = ArrayViewMutD::try_from(ViewMut::try_from(original).unwrap()).unwrap();
        assert_eq!(back, elements, "seed {seed}");
        assert!(back.is_empty() || back.as_ptr() == first, "seed {seed}");
    }
}

#[test]
fn fills_casts_and_assigns_within() {
    let mut x = Array2::<u8>::zeros((2, 3));
    x.fill_at(&ix![0, 1:], 9).unwrap();
    x.assign_cast_at(&ix![1], &array![1.9, 300.0, -4.0])
        .unwrap();
    assert_eq!(x, array![[0, 9, 9], [1, 255, 0]]);
    x.assign_within(&ix![:, 1:], &ix![:, :-1]).unwrap();
    assert_eq!(x, array![[0, 0, 9], [1, 1, 255]]);
    x.assign_at(&ix![..., -1], &arr0(7)).unwrap();
    assert_eq!(x, array![[0, 0, 7], [1, 1, 7]]);
}

#[test]
fn arrays_are_index_items() {
    let mut x = Array2::<i32>::zeros((2, 3));
    let (rows, columns) = (array![[0usize], [1]], array![2i64, 1, 0]);
    let outer = columns.slice(s![..;-2]);
    x.assign_at(&ix![&rows, &outer], &array![[1, 2], [3, 4]])
        .unwrap();
    assert_eq!(x, array![[1, 0, 2], [3, 0, 4]]);
    let mask = array![[true, false], [true, false], [false, true]].reversed_axes();
    x.fill_at(&ix![&mask], -1).unwrap();
    assert_eq!(x, array![[-1, -1, 2], [3, 0, -1]]);
}

#[test]
fn shared_arrays_are_unshared_first() {
    let original = ArcArray1::from_vec(vec![1, 2]);
    let (mut shared, mut borrowed) = (original.clone(), CowArray::from(original.view()));
    shared.fill_at(&ix![0], 8).unwrap();
    ViewMut::try_from(&mut borrowed)
        .unwrap()
        .fill(&ix![1], 9)
        .unwrap();
    assert_eq!(
        (shared.to_vec(), borrowed.to_vec()),
        (vec![8, 2], vec![1, 9])
    );
    assert_eq!(original.to_vec(), [1, 2]);
}

#[test]
fn gaps_stay_with_the_array_that_owns_them() {
    let mut pixels = Array2::<u8>::zeros((4096, 2));
    let (left, right) = pixels.view_mut().split_at(Axis(1), 1);
    assert!(
        View::try_from(&left)
            .unwrap()
            .restride(&[2], &[1], 0)
            .is_err()
    );
    std::thread::scope(|scope| {
        for mut half in [left, right] {
            scope.spawn(move || {
                for round in 1..=255 {
                    half.fill_at(&ix![...], round).unwrap();
                    assert!(half.iter().all(|&element| element == round));
                }
            });
        }
    });
}

#[test]
fn too_many_axes_are_an_error() {
    let mut deep = Array::<usize, _>::zeros(IxDyn(&[1; 17]));
    let kind = deep.fill_at(&ix![...], 1).unwrap_err().kind();
    assert_eq!(kind, ErrorKind::RankLimit);
    let mut x = Array1::<u8>::zeros(1);
    let kind = x.fill_at(&ix![&deep], 1).unwrap_err().kind();
    assert_eq!((kind, x[0], deep.sum()), (ErrorKind::RankLimit, 0, 0));
}

#[test]
fn a_broadcast_view_becomes_an_array() {
    let view = View::with_strides(&[1, 2], &[2, 2], &[0, -1], 1).unwrap();
    assert_eq!(ArrayView2::try_from(view).unwrap(), array![[2, 1], [2, 1]]);
}

#[test]
fn what_a_reference_cannot_cover_is_refused() {
    let wrong_rank = ArrayView2::try_from(View::from_slice(&[1], &[1]).unwrap());
    assert_eq!(wrong_rank.unwrap_err().kind(), ErrorKind::Shape);

    let bytes = [0u8; 9];
    let odd = &bytes[usize::from(bytes.as_ptr().addr().is_multiple_of(2))..][..8];
    let misaligned = DynView::from_bytes(odd, DType::F32, &[2]).unwrap();
    let error = ArrayView1::<f32>::try_from(misaligned.into_typed().unwrap()).unwrap_err();
    assert!(error.to_string().contains("misaligned"), "{error}");

    let bools = |bytes| DynView::from_bytes(bytes, DType::Bool, &[2])?.into_typed::<bool>();
    assert_eq!(
        ArrayView1::try_from(bools(&[1, 0]).unwrap()).unwrap(),
        array![true, false]
    );
    assert_eq!(
        ArrayView1::try_from(bools(&[1, 2]).unwrap())
            .unwrap_err()
            .rule(),
        "A7"
    );

    let mut element = 0;
    // SAFETY: one element, which nothing else uses.
    let from_pointer = unsafe { ViewMut::from_ptr(&raw mut element, &[1], &[1]) }.unwrap();
    assert_eq!(
        ArrayViewMut1::<i32>::try_from(from_pointer)
            .unwrap_err()
            .rule(),
        "S10"
    );
}

#[test]
fn accumulates_masks_scales_and_takes() -> setitem::Result<()> {
    use ndarray::array;
    use setitem::interop::ndarray::GetItem;

    let mut x = array![[0, 1], [2, 3]].reversed_axes();
    x.assign_where(&array![true, false], &array![[6, 7], [8, 9]])?;
    x.accumulate_at(
        &ix![&array![1u8, 1], 1],
        setitem::Reduction::Multiply,
        &array![2, 5],
    )?;
    x.assign_scaled_at(&ix![0, [1, 2]].padded(), &array![1.5, 9.0], 2.0)?;
    assert_eq!(x, array![[6, 3], [8, 30]]);
    assert_eq!(
        x.take_at(&ix![[false, true], ::-1])?,
        array![[30, 8]].into_dyn()
    );
    Ok(())
}

#[test]
fn options_take_arrays() -> setitem::Result<()> {
    use setitem::interop::ndarray::GetItem;

    let (mut x, bytes) = (
        ndarray::Array2::<f32>::zeros((2, 2)),
        ndarray::array![[1u8, 2], [3, 4]],
    );
    let (scale, offset) = (
        ndarray::array![[0.5f32], [2.0]],
        ndarray::array![[0.0], [-1.0]],
    );
    x.assign_with_at(
        &ix![...],
        &bytes,
        setitem::Options::new().scale(&scale).offset(&offset),
    )?;
    assert_eq!(x, ndarray::array![[0.5, 1.0], [5.0, 7.0]]);
    let mask = ndarray::array![true, false];
    bytes.gather_with_at(
        &ix![[1, 0]],
        &mut x,
        setitem::Options::new().scale(2.0).mask(&mask),
    )?;
    assert_eq!(x, ndarray::array![[6.0, 1.0], [2.0, 7.0]]);
    x.assign_scaled_at(&ix![...], &bytes, &scale)?;
    assert_eq!(x, ndarray::array![[0.5, 1.0], [6.0, 8.0]]);
    Ok(())
}
