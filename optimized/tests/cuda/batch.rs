//! A batch does what its writes would do one by one.

use fastrand::Rng;
use setitem::cuda::{Batch, testing};
use setitem::{DType, ErrorKind, Index, View, ViewMut, bf16, f8e4m3, ix};

use crate::{address, allocations, download, new_stream, upload};

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn every_layer_goes_in_one_launch_that_allocates_nothing() {
    let stream = new_stream();
    let mut caches: Vec<_> = (0..160)
        .map(|_| upload(&stream, &[0u16; 2 * 5 * 8]))
        .collect();
    let tokens: Vec<_> = (1..=160)
        .map(|number| upload(&stream, &[number as u16; 2 * 8]))
        .collect();
    let position = upload(&stream, &[3u32]);
    let position = View::from_cuda(&stream, &position, &[]).unwrap();
    let mut views: Vec<_> = caches
        .iter_mut()
        .map(|cache| ViewMut::from_cuda(&stream, cache, &[2, 5, 8]).unwrap())
        .collect();
    let tokens: Vec<_> = tokens
        .iter()
        .map(|token| View::from_cuda(&stream, token, &[2, 1, 8]).unwrap())
        .collect();
    let mut step = || {
        let mut batch = Batch::at(&position).unwrap();
        views
            .iter_mut()
            .zip(&tokens)
            .for_each(|(cache, token)| batch.assign_at(cache, 1, token).unwrap());
        batch.launch().unwrap();
    };
    assert_eq!(allocations(&mut step), 0);
    assert_eq!(testing::observe(step).1, ["batch"]);
    for (cache, number) in caches.iter().zip(1..) {
        let expected = (0..80).map(|element| if element / 8 % 5 == 3 { number } else { 0 });
        assert_eq!(download(&stream, cache), Vec::from_iter(expected));
    }
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn each_scaled_write_has_its_own_scale() {
    let stream = new_stream();
    let token = [1.0, -3.0].map(bf16::from_f32);
    let (token, position) = (
        upload(&stream, &token.map(bf16::to_bits)),
        upload(&stream, &[1u8]),
    );
    // SAFETY: it covers `token`, which outlives the work.
    let token =
        unsafe { View::<bf16, _>::from_cuda_ptr(&stream, address(&token), &[2], &[1]) }.unwrap();
    let position = View::from_cuda(&stream, &position, &[]).unwrap();
    for (writes, launches) in [(128, 1), (131, 2)] {
        let mut caches = Vec::from_iter((0..writes).map(|_| upload(&stream, &[0u8; 4])));
        let as_float8 =
            |cache| ViewMut::from_cuda_bytes(&stream, cache, DType::F8E4M3, &[2, 2]).unwrap();
        let mut views = Vec::from_iter(caches.iter_mut().map(as_float8));
        let mut batch = Batch::at(&position).unwrap();
        let scale = |layer: usize| layer as f32 * 1.5;
        for (layer, cache) in views.iter_mut().enumerate() {
            match layer % 3 {
                0 => batch.assign_scaled(cache, &ix![1], &token, scale(layer)),
                _ => batch.assign_scaled_at(cache, 0, &token, scale(layer)),
            }
            .unwrap();
        }
        assert_eq!(
            testing::observe(|| batch.launch().unwrap()).1.len(),
            launches
        );
        drop(batch);
        for (layer, cache) in caches.iter().enumerate() {
            let expected = [0.0, 0.0, scale(layer), -3.0 * scale(layer)];
            assert_eq!(
                download(&stream, cache),
                expected.map(|it| f8e4m3::from_f32(it).to_bits())
            );
        }
    }
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_scale_in_device_memory_is_read_at_each_launch() {
    let stream = new_stream();
    let (token, position) = (
        upload(&stream, &[1.0f32, 2.0, 3.0, 4.0]),
        upload(&stream, &[1u8]),
    );
    let token = View::from_cuda(&stream, &token, &[2, 1, 2]).unwrap();
    let position = View::from_cuda(&stream, &position, &[]).unwrap();
    for (writes, launches) in [(80, 1), (83, 2)] {
        let table = upload(&stream, &vec![0.0f64; 2 * writes]);
        let row = |layer: usize| address(&table) + 16 * layer as u64;
        // One for each head, or for each channel in reverse.
        // SAFETY: they lie in `table`, which outlives the work, and views from addresses may overlap.
        let scales = Vec::from_iter((0..writes).map(|layer| unsafe {
            match layer % 3 {
                1 => View::<f64, _>::from_cuda_ptr(&stream, row(layer) + 8, &[2], &[-1]),
                _ => View::from_cuda_ptr(&stream, row(layer), &[2, 1, 1], &[1, 1, 1]),
            }
            .unwrap()
        }));
        let mut caches = Vec::from_iter((0..writes).map(|_| upload(&stream, &[0i16; 8])));
        let as_view = |cache| ViewMut::from_cuda(&stream, cache, &[2, 2, 2]).unwrap();
        let mut views = Vec::from_iter(caches.iter_mut().map(as_view));
        let mut batch = Batch::at(&position).unwrap();
        for (layer, cache) in views.iter_mut().enumerate() {
            match layer % 3 {
                2 => batch.assign_scaled_at(cache, 1, &token, layer as f32),
                _ => batch.assign_scaled_at(cache, 1, &token, &scales[layer]),
            }
            .unwrap();
        }
        let numbers = Vec::from_iter((0..2 * writes).map(|number| number as f64));
        // SAFETY: as above.
        unsafe { ViewMut::from_cuda_ptr(&stream, row(0), &[2 * writes], &[1]) }
            .and_then(|mut table| table.assign(&ix![:], &View::from(&numbers[..]).sent_to(&stream)))
            .unwrap();
        assert_eq!(
            testing::observe(|| batch.launch().unwrap()).1.len(),
            launches
        );
        drop(batch);
        for (layer, cache) in (0i16..).zip(&caches) {
            let (a, b) = (2 * layer, 2 * layer + 1);
            let [p, q, r, s] = [[a, a, b, b], [b, a, b, a], [layer; 4]][layer as usize % 3];
            assert_eq!(
                download(&stream, cache),
                [0, 0, p, 2 * q, 0, 0, 3 * r, 4 * s]
            );
        }
    }
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_write_in_float64_keeps_every_digit_of_its_own_scale() {
    let stream = new_stream();
    let one = upload(&stream, &[1u8]);
    let one = View::from_cuda(&stream, &one, &[1]).unwrap();
    let scales = Vec::from_iter((0..11).map(|k| f64::from(k) * 0.1));
    let mut caches = Vec::from_iter(scales.iter().map(|_| upload(&stream, &[9.0f64])));
    let as_view = |cache| ViewMut::from_cuda(&stream, cache, &[1]).unwrap();
    let mut views = Vec::from_iter(caches.iter_mut().map(as_view));
    let mut batch = Batch::new(&stream);
    for (cache, &scale) in views.iter_mut().zip(&scales) {
        batch.assign_scaled(cache, &ix![:], &one, scale).unwrap();
    }
    batch.launch().unwrap();
    drop(batch);
    let stored = caches.iter().flat_map(|cache| download(&stream, cache));
    assert_eq!(Vec::from_iter(stored), scales);
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_position_that_one_write_has_no_room_for_stops_them_all() {
    let stream = new_stream();
    let (mut long, mut short) = (upload(&stream, &[0u8; 9]), upload(&stream, &[0u8; 4]));
    let value = upload(&stream, &[1u8, 2]);
    let value = View::from_cuda(&stream, &value, &[2]).unwrap();
    for position in [3, -1, i64::MAX, i64::MIN, 2] {
        let at = upload(&stream, &[position]);
        let at = View::from_cuda(&stream, &at, &[1]).unwrap();
        let mut x = ViewMut::from_cuda(&stream, &mut long, &[9]).unwrap();
        let mut y = ViewMut::from_cuda(&stream, &mut short, &[4]).unwrap();
        let mut batch = Batch::at(&at).unwrap();
        batch.assign_at(&mut x, 0, &value).unwrap();
        batch.assign_at(&mut y, 0, &value).unwrap();
        batch.launch().unwrap();
        let expected = format!(
            "the batch's position is {position}, out of range for a value of extent 2 on axis 0 of extent 4"
        );
        assert_eq!(
            stream.synchronize().err().map(|error| error.to_string()),
            (position != 2).then_some(expected)
        );
    }
    assert_eq!(download(&stream, &long), [0, 0, 1, 2, 0, 0, 0, 0, 0]);
    assert_eq!(download(&stream, &short), [0, 0, 1, 2]);
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn bad_writes_are_refused_when_they_are_added() {
    let (stream, other) = (new_stream(), new_stream());
    let (mut data, source) = (upload(&stream, &[0i32; 6]), upload(&stream, &[1i32; 8]));
    let view = |stream, shape: &[usize]| {
        View::from_cuda_with_strides(stream, &source, shape, &vec![1; shape.len()], 0).unwrap()
    };
    let (position, three, four, far) = (
        view(&stream, &[]),
        view(&stream, &[3]),
        view(&stream, &[4]),
        view(&other, &[]),
    );
    let mut x = ViewMut::from_cuda(&stream, &mut data, &[2, 3]).unwrap();
    let at = || Batch::at(&position).unwrap();
    let kind = |result: setitem::Result<()>| result.unwrap_err().kind();
    assert_eq!(kind(Batch::at(&three).map(drop)), ErrorKind::Shape);
    assert_eq!(
        kind(Batch::new(&stream).assign_at(&mut x, 0, &three)),
        ErrorKind::Index
    );
    assert_eq!(kind(at().assign_at(&mut x, 2, &three)), ErrorKind::Index);
    assert_eq!(kind(at().assign_at(&mut x, 1, &four)), ErrorKind::Broadcast);
    assert_eq!(kind(at().assign_at(&mut x, 0, &four)), ErrorKind::Broadcast);
    assert_eq!(
        kind(at().assign(&mut x, &ix![[0, 1]], &three)),
        ErrorKind::Index
    );
    assert_eq!(kind(at().assign(&mut x, &ix![:], &far)), ErrorKind::Place);
    let bytes = upload(&stream, &[0u8; 4]);
    let opaque = View::from_cuda_bytes(&stream, &bytes, DType::Bits32, &[]).unwrap();
    assert_eq!(
        kind(at().assign_scaled_at(&mut x, 0, &opaque, 2.0)),
        ErrorKind::DType
    );
    assert_eq!(
        kind(at().assign_scaled(&mut x, &ix![:], &three, &three)),
        ErrorKind::DType
    );
    let floats = upload(&stream, &[1.0f32; 2]);
    let two = View::from_cuda(&stream, &floats, &[2]).unwrap();
    assert_eq!(
        kind(at().assign_scaled(&mut x, &ix![:], &three, &two)),
        ErrorKind::Broadcast
    );
    let sent = View::from(&[1][..]).sent_to(&stream);
    assert_eq!(kind(Batch::at(&sent).map(drop)), ErrorKind::Place);
    assert_eq!(kind(at().assign(&mut x, &ix![:], &sent)), ErrorKind::Place);
    let sent = View::from(&[1.0][..]).sent_to(&stream);
    assert_eq!(
        kind(at().assign_scaled(&mut x, &ix![:], &three, &sent)),
        ErrorKind::Place
    );

    // SAFETY: it covers `source`, which outlives the test, and views from addresses may overlap.
    let (mut whole, part) = unsafe {
        let whole = ViewMut::<i32, _>::from_cuda_ptr(&stream, address(&source), &[8], &[1]);
        (
            whole.unwrap(),
            View::<i32, _>::from_cuda_ptr(&stream, address(&source), &[1], &[1]).unwrap(),
        )
    };
    assert_eq!(
        kind(Batch::new(&stream).assign(&mut whole, &ix![:], &part)),
        ErrorKind::SelfOverlap
    );
    assert_eq!(
        kind(Batch::at(&part).unwrap().assign_at(&mut whole, 0, &three)),
        ErrorKind::SelfOverlap
    );
    // SAFETY: as above.
    let scale =
        unsafe { View::<f32, _>::from_cuda_ptr(&stream, address(&source), &[], &[]) }.unwrap();
    assert_eq!(
        kind(Batch::new(&stream).assign_scaled(&mut whole, &ix![:2], &two, &scale)),
        ErrorKind::SelfOverlap
    );
}

/// Views from addresses over one buffer, so that writes depend on earlier ones, against the host doing each in turn.
#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn random_batches_agree_with_the_host() {
    const BYTES: usize = 1 << 17;
    let (stream, mut rng) = (new_stream(), Rng::with_seed(2));
    let (mut written, mut launches) = (0, 0);
    for round in 0..60 {
        let mut host = vec![0u8; BYTES];
        rng.fill(&mut host);
        let (memory, position) = (upload(&stream, &host), rng.usize(..3));
        let at = upload(&stream, &[position]);
        let at = View::from_cuda(&stream, &at, &[]).unwrap();
        let mut writes = Vec::new();
        for _ in 0..rng.usize(1..30) {
            let dtypes = [
                DType::Bool,
                DType::U8,
                DType::F16,
                DType::F32,
                DType::I64,
                DType::Complex128,
            ];
            let dtype = dtypes[rng.usize(..dtypes.len())];
            let shape: Vec<_> = (0..rng.usize(1..4))
                .map(|_| [4, 5, 8][rng.usize(..3)])
                .collect();
            let (axis, length) = (rng.usize(..shape.len()), rng.usize(1..3));
            let mut strides = vec![1isize; shape.len()];
            (1..shape.len())
                .rev()
                .for_each(|axis| strides[axis - 1] = strides[axis] * shape[axis] as isize);
            let mut value_shape = shape.clone();
            value_shape[axis] = length;
            let value_strides: Vec<_> = strides
                .iter()
                .map(|stride| stride * [1, 1, 1, 0, -1][rng.usize(..5)])
                .collect();
            let [to, from] =
                [(); 2].map(|()| rng.usize(9000..BYTES - 9000) & if rng.bool() { !15 } else { !0 });
            if to.abs_diff(from) < 18_000 {
                continue;
            }
            let mut index = Index::new();
            for _ in 0..axis {
                index.push_slice(None, None, None);
            }
            index.push_slice(
                Some(position as i64),
                Some((position + length) as i64),
                None,
            );
            let (start, device) = (host.as_mut_ptr(), address(&memory));
            // SAFETY: no layout reaches further than 8,192 bytes either way, and views from addresses may overlap.
            unsafe {
                let value =
                    View::from_bytes_ptr(start.add(from), dtype, &value_shape, &value_strides)
                        .unwrap();
                ViewMut::from_bytes_ptr(start.add(to), dtype, &shape, &strides)
                    .unwrap()
                    .assign(&index, &value)
                    .unwrap();
                let x = ViewMut::from_cuda_bytes_ptr(
                    &stream,
                    device + to as u64,
                    dtype,
                    &shape,
                    &strides,
                );
                let value = View::from_cuda_bytes_ptr(
                    &stream,
                    device + from as u64,
                    dtype,
                    &value_shape,
                    &value_strides,
                );
                writes.push((x.unwrap(), axis, index, value.unwrap()));
            }
        }
        written += writes.len();
        let mut batch = Batch::at(&at).unwrap();
        testing::force_wide(round % 3 == 0, || {
            for (x, axis, index, value) in &mut writes {
                if rng.bool() {
                    batch.assign_at(x, *axis, value)
                } else {
                    batch.assign(x, index, value)
                }
                .unwrap();
            }
        });
        launches += testing::observe(|| batch.launch().unwrap()).1.len();
        assert!(download(&stream, &memory) == host, "round {round}");
    }
    assert!(
        60 < launches && launches < written / 2,
        "{written} writes in {launches} launches"
    );
}
