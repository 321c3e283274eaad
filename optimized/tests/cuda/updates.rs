//! Accumulating, padded, masked and scaled writes, at sizes and in states that the suite's cases do not reach.

use setitem::cuda::testing;
use setitem::{DType, Reduction, View, ViewMut, bf16, f8e4m3, ix};

use crate::{capture, download, new_stream, upload};

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn repeats_add_in_row_major_order() {
    let (stream, mut rng) = (new_stream(), fastrand::Rng::with_seed(5));
    // On both sides of each count at which the sort takes another kernel or pass, with short runs and long. Other orders
    // would round otherwise.
    for (count, row, bins, launches) in [
        (256, 2052, 9, 1),
        (257, 3, 1, 4),
        (4096, 4, 255, 4),
        (4097, 1, 256, 7),
        (1 << 16, 2, 2000, 7),
        (70_000, 1, 7, 6),
        (70_000, 1, 100_000, 12),
    ] {
        let ids = Vec::from_iter((0..count).map(|_| rng.i32(-1..=bins as i32)));
        let terms =
            Vec::from_iter((0..count * row).map(|_| (rng.f32() - 0.5) * 2f32.powi(rng.i32(-9..9))));
        let mut expected = vec![1.0f32; bins * row];
        let mut data = upload(&stream, &expected);
        for (&id, terms) in ids.iter().zip(terms.chunks(row)) {
            if let Some(sums) = expected.chunks_mut(row).nth(id as usize) {
                sums.iter_mut()
                    .zip(terms)
                    .for_each(|(sum, term)| *sum += term);
            }
        }

        let (ids, terms) = (upload(&stream, &ids), upload(&stream, &terms));
        let ids = View::from_cuda(&stream, &ids, &[count]).unwrap();
        let terms = View::from_cuda(&stream, &terms, &[count, row]).unwrap();
        let mut x = ViewMut::from_cuda(&stream, &mut data, &[bins, row]).unwrap();
        let ((), launched) = testing::observe(|| {
            x.accumulate(&ix![&ids].padded(), Reduction::Add, &terms)
                .unwrap()
        });
        assert_eq!(launched.len(), launches, "{launched:?}");
        assert!(
            download(&stream, &data) == expected,
            "{count} rows of {row}"
        );
    }
}

/// Every element, with every pair of terms, from among the numbers that comparisons get wrong.
#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn atomic_extremes_keep_nan_and_the_order_of_zeros() {
    macro_rules! check {
        ($($float:ty),*) => {$({
            let stream = new_stream();
            let sizes = [0.0, <$float>::from_bits(1), 1.0, 2.0, <$float>::INFINITY, <$float>::NAN];
            let numbers = sizes.map(|size| [size, -size]).concat();
            let (base, len) = (numbers.len(), numbers.len().pow(3));
            let digit = |place: u32| Vec::from_iter((0..len).map(|at| numbers[at / base.pow(place) % base]));
            let terms = [digit(1), digit(2)].concat();
            let ids = Vec::from_iter((0..2 * len).map(|at| (at % len) as i64));
            let (device_terms, device_ids) = (upload(&stream, &terms), upload(&stream, &ids));
            let device_terms = View::from_cuda(&stream, &device_terms, &[2 * len]).unwrap();
            let device_ids = View::from_cuda(&stream, &device_ids, &[2 * len]).unwrap();
            for reduction in [Reduction::Minimum, Reduction::Maximum] {
                let (mut expected, mut data) = (digit(0), upload(&stream, &digit(0)));
                ViewMut::from(&mut expected[..]).accumulate(&ix![&ids], reduction, &View::from(&terms[..])).unwrap();
                let mut x = ViewMut::from_cuda(&stream, &mut data, &[len]).unwrap();
                let accumulate = || x.accumulate(&ix![&device_ids], reduction, &device_terms).unwrap();
                assert_eq!(testing::observe(accumulate).1, ["few_positions_update"]);
                let bits = |numbers: Vec<$float>| Vec::from_iter(numbers.iter().map(|it| (!it.is_nan()).then(|| it.to_bits())));
                assert!(bits(download(&stream, &data)) == bits(expected), "{reduction:?}");
            }
        })*};
    }
    check!(f32, f64);
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_bad_position_stops_an_accumulation_and_both_gradients() {
    let stream = new_stream();
    for count in [3, 5000] {
        let mut ids = vec![1u8; count];
        ids[count - 1] = 2;
        let (ids, ones) = (upload(&stream, &ids), upload(&stream, &[1.0f32; 2]));
        let ids = View::from_cuda(&stream, &ids, &[count]).unwrap();
        let ones = View::from_cuda(&stream, &ones, &[2]).unwrap();
        let (mut data, mut sum) = (upload(&stream, &[7.0f32; 2]), upload(&stream, &[7.0f32]));
        let mut x = ViewMut::from_cuda(&stream, &mut data, &[2]).unwrap();
        let mut value_grad = ViewMut::from_cuda(&stream, &mut sum, &[]).unwrap();
        let assert_reported = || assert_eq!(stream.synchronize().unwrap_err().rule(), "F2");

        x.accumulate(&ix![&ids], Reduction::Add, &ones.slice(&ix![0]).unwrap())
            .unwrap();
        assert_reported();
        ones.set_value_grad(&ix![&ids], Some(&mut x), Some(&mut value_grad))
            .unwrap();
        assert_reported();
        assert_eq!(
            (download(&stream, &data), download(&stream, &sum)),
            (vec![7.0; 2], vec![7.0])
        );

        let taken = ones.take(&ix![&ids]).unwrap();
        assert_reported();
        assert_eq!(taken.to_vec::<f32>().unwrap(), vec![0.0; count]);
    }
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn take_gives_a_tensor_on_the_same_stream() {
    let stream = new_stream();
    let (table, mask) = (
        upload(&stream, &[0, 1, 10, 11, 20, 21]),
        upload(&stream, &[false, true, false]),
    );
    let table = View::from_cuda(&stream, &table, &[3, 2]).unwrap();
    let mask = View::from_cuda(&stream, &mask, &[3]).unwrap();
    let rows = table.take(&ix![[2, -1], ::-1].padded()).unwrap();
    assert_eq!(rows.stream().unwrap(), &stream);
    assert_eq!(rows.to_vec::<i32>().unwrap(), [21, 20, 0, 0]);
    assert_eq!(table.selected_shape(&ix![&mask]).unwrap(), [1, 2]);
    assert_eq!(
        table.take(&ix![&mask]).unwrap().to_vec::<i32>().unwrap(),
        [10, 11]
    );
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_decode_step_with_a_padded_float8_cache_replays() {
    let stream = new_stream();
    let tokens =
        [1.0, -2.0, 1000.0, 0.0, 5.0, 5.0, 5.0, 5.0].map(|it| bf16::from_f32(it).to_le_bytes());
    let (tokens, slots) = (
        upload(&stream, tokens.as_flattened()),
        upload(&stream, &[2i64, -1]),
    );
    let (mut cache, mask) = (
        upload(&stream, &[0u8; 12]),
        upload(&stream, &[true, false, true, true]),
    );
    let [mut read, mut sums, mut kept] = [8, 12, 12].map(|len| upload(&stream, &vec![9.0f32; len]));
    let mut launched = Vec::new();
    let graph = capture(&stream, || {
        let tokens = View::from_cuda_bytes(&stream, &tokens, DType::BF16, &[2, 4]).unwrap();
        let slots = View::from_cuda(&stream, &slots, &[2]).unwrap();
        let mask = View::from_cuda(&stream, &mask, &[4]).unwrap();
        let cache = ViewMut::from_cuda_bytes(&stream, &mut cache, DType::F8E4M3, &[3, 4]);
        let mut cache = cache.unwrap().into_typed::<f8e4m3>().unwrap();
        let mut read = ViewMut::from_cuda(&stream, &mut read, &[2, 4]).unwrap();
        let mut sums = ViewMut::from_cuda(&stream, &mut sums, &[3, 4]).unwrap();
        let mut kept = ViewMut::from_cuda(&stream, &mut kept, &[3, 4]).unwrap();
        let index = ix![&slots].padded();
        ((), launched) = testing::observe(|| {
            cache.assign_scaled(&index, &tokens, 0.5).unwrap();
            cache.view().gather_scaled(&index, &mut read, 2.0).unwrap();
            sums.accumulate(&index, Reduction::Add, &read.view())
                .unwrap();
            kept.assign_where(&mask, &sums.view()).unwrap();
        });
    });
    let fours = "few_positions_fours";
    assert_eq!(
        launched,
        [fours, fours, "few_positions_accumulate", "pack_mask_4"]
    );
    (0..2).for_each(|_| graph.launch().unwrap());
    assert_eq!(
        download(&stream, &read),
        [1.0, -2.0, 896.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    );
    assert_eq!(download(&stream, &kept)[8..], [11.0, 9.0, 1801.0, 9.0]);
}
