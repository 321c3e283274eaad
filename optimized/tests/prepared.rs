//! A prepared assignment does what assigning to the moved index does, or nothing.

use setitem::{DType, DynView, DynViewMut, ErrorKind, Index, Prepared, View, ViewMut, ix};

/// A slice that is not empty, and the same one `distance` further on.
fn slices(rng: &mut fastrand::Rng, extent: usize, distance: usize) -> [[i64; 3]; 2] {
    let low = rng.usize(..extent - distance) as i64;
    let (high, step) = (
        rng.i64(low..(extent - distance) as i64),
        [1, 1, 2, -1, -3][rng.usize(..5)],
    );
    [0, distance as i64].map(|moved| match step {
        1.. => [low + moved, high + moved + 1, step],
        _ => [high + moved, low + moved - 1 - extent as i64, step],
    })
}

#[test]
fn replaying_equals_assigning_to_the_moved_index() {
    let mut rng = fastrand::Rng::with_seed(3);
    for round in 0..1500 {
        let longest = if round % 4 == 0 { 24 } else { 7 };
        let shape: Vec<_> = (0..rng.usize(1..4))
            .map(|_| rng.usize(1..longest))
            .collect();
        let axis = rng.usize(..shape.len());
        let distance = rng.usize(..shape[axis]);
        let mut indices = [Index::new(), Index::new()];
        for (at, &extent) in shape.iter().enumerate() {
            let slices = slices(&mut rng, extent, if at == axis { distance } else { 0 });
            for (index, [start, end, step]) in indices.iter_mut().zip(slices) {
                index.push_slice(Some(start), Some(end), Some(step));
            }
        }
        let [first, moved] = indices;
        let flip = if rng.bool() { ix![::-1] } else { ix![...] };
        let mut results = [(); 2].map(|()| vec![-1i32; shape.iter().product()]);
        let [mut replayed, mut assigned] = results.each_mut().map(|data| {
            ViewMut::from_slice(data, &shape)
                .unwrap()
                .into_slice(&flip)
                .unwrap()
        });
        let mut value_shape = replayed.slice(&first).unwrap().shape().to_vec();
        value_shape
            .iter_mut()
            .filter(|_| rng.u8(..6) == 0)
            .for_each(|extent| *extent = 1);
        let numbers: Vec<i32> = (0..value_shape.iter().product::<usize>() as i32).collect();
        let value = View::from_slice(&numbers, &value_shape).unwrap();
        assigned.assign(&moved, &value).unwrap();
        if rng.bool() {
            let prepared = Prepared::new(&replayed, &first, axis, &value).unwrap();
            prepared.assign(&mut replayed, distance, &value).unwrap();
        } else {
            let floats: Vec<f64> = numbers.iter().map(|&number| number.into()).collect();
            let value = View::from_slice(&floats, &value_shape).unwrap();
            let prepared = Prepared::with_cast(&replayed, &first, axis, &value).unwrap();
            prepared.assign(&mut replayed, distance, &value).unwrap();
        }
        assert_eq!(
            results[0], results[1],
            "{shape:?} {first:?} by {distance} along {axis}"
        );
    }
}

#[test]
fn what_does_not_match_the_plan_is_refused() {
    let mut data = [0u8; 12];
    let mut x = ViewMut::from_slice(&mut data, &[2, 6]).unwrap();
    let value = View::from_slice(&[1u8, 2, 3, 4], &[2, 2]).unwrap();
    let prepared = Prepared::new(&x, &ix![:, 3:0:-2], 1, &value).unwrap();
    let refusal = |result: setitem::Result<()>| {
        result
            .map_err(|error| (error.kind(), error.to_string()))
            .unwrap_err()
    };

    assert_eq!(
        refusal(prepared.assign(&mut x, 3, &value)),
        (
            ErrorKind::Index,
            "cannot move the selection by 3 along axis 1 of extent 6: it has room for 2".into()
        )
    );
    assert_eq!(
        refusal(prepared.assign(&mut x, usize::MAX, &value)).0,
        ErrorKind::Index
    );
    let transposed = value.permute(&[1, 0]).unwrap();
    assert_eq!(
        refusal(prepared.assign(&mut x, 0, &transposed)).0,
        ErrorKind::Shape
    );
    let mut narrower = x.slice_mut(&ix![:, :4]).unwrap();
    assert_eq!(
        refusal(prepared.assign(&mut narrower, 2, &value)).0,
        ErrorKind::Shape
    );
    let wider = View::from_slice(&[1u16; 4], &[2, 2]).unwrap();
    assert_eq!(
        refusal(prepared.assign(&mut x, 0, &wider)).0,
        ErrorKind::DType
    );

    let kind = |index: Index, axis| Prepared::new(&x, &index, axis, &value).unwrap_err().kind();
    assert_eq!(kind(ix![:, :2], 2), ErrorKind::Index);
    assert_eq!(kind(ix![:, [0, 1]], 1), ErrorKind::Index);
    assert_eq!(kind(ix![:, :3], 1), ErrorKind::Broadcast);
    assert_eq!(data, [0; 12]);
}

#[test]
fn a_replay_minds_overlap_and_loose_bools() {
    for len in [4, 5000] {
        let mut data: Vec<u16> = (0..=len as u16).collect();
        let first = data.as_mut_ptr();
        // SAFETY: both views lie in `data`, which nothing else uses meanwhile.
        let (x, value) = unsafe {
            (
                ViewMut::from_ptr(first, &[len + 1], &[1]),
                View::from_ptr(first, &[len], &[1]),
            )
        };
        let (mut x, value) = (x.unwrap(), value.unwrap());
        Prepared::new(&x, &ix![:-1], 0, &value)
            .unwrap()
            .assign(&mut x, 1, &value)
            .unwrap();
        assert!(data[1..].iter().copied().eq(0..len as u16));
    }

    let mut bytes = [0; 3];
    let mut x = DynViewMut::from_bytes(&mut bytes, DType::Bool, &[3]).unwrap();
    let strict = View::from_slice(&[true; 2], &[2]).unwrap().into_dyn();
    let loose = DynView::from_bytes(&[9, 2], DType::Bool, &[2]).unwrap();
    Prepared::new(&x, &ix![:2], 0, &strict)
        .unwrap()
        .assign(&mut x, 1, &loose)
        .unwrap();
    assert_eq!(bytes, [0, 1, 1]);
}

#[test]
fn a_list_of_distances_does_what_an_index_array_does() -> setitem::Result<()> {
    let (mut ours, mut theirs) = ([0i32; 2 * 5 * 3], [0i32; 2 * 5 * 3]);
    let tokens = Vec::from_iter(1..=12u8);
    let tokens = View::from_slice(&tokens, &[4, 3])?;
    let mut x = ViewMut::from_slice(&mut ours, &[2, 5, 3])?;
    let store = Prepared::with_cast(&x, &ix![:, 1, ::-1], 1, &tokens.slice(&ix![0])?)?;
    let refusal = |x: &mut ViewMut<i32>, distances: &[i64]| {
        let outcome = store.assign_each(x, &View::from(distances), &tokens);
        outcome.unwrap_err().rule()
    };
    assert_eq!(refusal(&mut x, &[0, 1, 4, 2]), "F2");
    assert_eq!(refusal(&mut x, &[0, 1, 2]), "S6");
    assert!(x.iter().all(|element| element == 0));
    let wide = Prepared::with_cast(&x, &ix![:, :2], 1, &tokens.slice(&ix![0])?)?;
    assert_eq!(
        wide.assign_each(&mut x, &View::from(&[0; 4][..]), &tokens)
            .unwrap_err()
            .rule(),
        "F1"
    );

    store
        .padded()
        .assign_each(&mut x, &View::from(&[3, 0, 4, 3][..]), &tokens)?;
    ViewMut::from_slice(&mut theirs, &[2, 5, 3])?
        .assign_cast(&ix![:, [4, 1, 5, 4], ::-1].padded(), &tokens)?;
    assert_eq!(ours, theirs);
    Ok(())
}
