//! Index arrays in device memory (F2, F3).

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use setitem::cuda::{Stream, testing};
use setitem::{ErrorKind, Reduction, View, ViewMut, ix};

use crate::{download, new_stream, upload};

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_bad_last_entry_writes_nothing_and_is_reported_once() {
    let stream = new_stream();
    let mut entries = vec![3i32; 300_000];
    entries[299_999] = -9;
    let (mut data, entries) = (upload(&stream, &[0u8; 8]), upload(&stream, &entries));
    let positions = View::from_cuda(&stream, &entries, &[300_000]).unwrap();
    let mut x = ViewMut::from_cuda(&stream, &mut data, &[8]).unwrap();
    x.fill(&ix![&positions], 1).unwrap();
    x.fill(&ix![0], 2).unwrap();

    let same_stream = Stream::new(stream.as_cudarc().clone()).unwrap();
    let error = same_stream.synchronize().unwrap_err();
    assert_eq!((error.kind(), error.rule()), (ErrorKind::Index, "F2"));
    let expected = "entry 299999 of the index array is -9, out of range for axis 0 of extent 8";
    assert_eq!(error.to_string(), expected);
    assert_eq!(download(&stream, &data), [2, 0, 0, 0, 0, 0, 0, 0]);
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn few_positions_keep_both_rules_across_blocks() {
    let (stream, mut rng) = (new_stream(), fastrand::Rng::with_seed(2));
    // Blocks of many positions, of parts of one, and of several rounds; units of 4 bytes and of 16.
    for (count, row, pages) in [
        (4096, 1, 600),
        (3000, 3, 2),
        (1024, 512, 40),
        (5, 9001, 1),
        (4096, 164, 500),
    ] {
        let mut draw = |extent: i64| Vec::from_iter((0..count).map(|_| rng.i64(-extent..extent)));
        let (pages_of, mut slots_of) = (draw(pages as i64), draw(4));
        let (shape, numbers) = ([pages, 4, row], Vec::from_iter(1..=(count * row) as u32));
        let mut expected = vec![0u32; pages * 4 * row];
        let (mut data, value) = (upload(&stream, &expected), upload(&stream, &numbers));
        for ((page, slot), token) in pages_of.iter().zip(&slots_of).zip(numbers.chunks(row)) {
            let place = page.rem_euclid(pages as i64) * 4 + slot.rem_euclid(4);
            expected[place as usize * row..][..row].copy_from_slice(token);
        }
        let value = View::from_cuda(&stream, &value, &[count, row]).unwrap();
        let mut write = |slots: &[i64]| {
            let arrays = [upload(&stream, &pages_of), upload(&stream, slots)];
            let [pages, slots] = arrays
                .each_ref()
                .map(|array| View::from_cuda(&stream, array, &[count]).unwrap());
            let mut x = ViewMut::from_cuda(&stream, &mut data, &shape).unwrap();
            assert_eq!(
                testing::observe(|| x.assign(&ix![&pages, &slots], &value).unwrap())
                    .1
                    .len(),
                1
            );
            (stream.synchronize(), x.view().to_vec().unwrap())
        };
        let good = slots_of.clone();
        slots_of[count - 2..].fill(4);
        let (refused, untouched) = write(&slots_of);
        let cause = refused.unwrap_err().to_string();
        assert!(
            cause.starts_with(&format!(
                "entry {} of the index array is 4, out of range for axis 1",
                count - 2
            )),
            "{cause}"
        );
        assert!(untouched.iter().all(|&element| element == 0));
        assert!(
            matches!(write(&good), (Ok(()), written) if written == expected),
            "{count} rows of {row}"
        );
    }
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn the_first_bad_entry_of_the_first_bad_call_is_named() {
    let stream = new_stream();
    let mut entries = vec![u64::MAX; 2000];
    entries[..700].fill(1);
    let (mut data, entries) = (upload(&stream, &[1u8, 2, 3, 4]), upload(&stream, &entries));
    let positions = View::from_cuda(&stream, &entries, &[2000]).unwrap();
    let mut x = ViewMut::from_cuda(&stream, &mut data, &[4]).unwrap();
    // A bad source goes through a temporary, which must not reach `x` either.
    let four = positions.slice(&ix![699:703]).unwrap();
    x.assign_within(&ix![:], &ix![&four]).unwrap();
    x.fill(&ix![&positions], 0).unwrap();
    let error = x.view().to_vec().unwrap_err().to_string();
    assert!(
        error.starts_with("entry 1 of the index array is 18446744073709551615"),
        "{error}"
    );

    x.fill(&ix![&positions], 0).unwrap();
    assert!(
        stream
            .synchronize()
            .unwrap_err()
            .to_string()
            .starts_with("entry 700 ")
    );
    assert_eq!(download(&stream, &data), [1, 2, 3, 4]);
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn the_last_of_many_repeats_wins() {
    const COUNT: usize = 100_000;
    let (stream, mut rng) = (new_stream(), fastrand::Rng::with_seed(1));
    let value = upload(&stream, &Vec::from_iter(1..=COUNT as u32));
    // Few targets are listed in a table; many are hashed.
    for (extent, distinct) in [
        (3, 3),
        (50_000, 50_000),
        (1 << 20, 1000),
        (1 << 20, 1 << 20),
    ] {
        let entries: Vec<_> = (0..COUNT)
            .map(|_| rng.usize(..distinct) * (extent / distinct))
            .collect();
        let mut expected = vec![0u32; extent];
        let (mut data, positions) = (upload(&stream, &expected), upload(&stream, &entries));
        entries
            .iter()
            .zip(1..)
            .for_each(|(&position, number)| expected[position] = number);
        let positions = View::from_cuda(&stream, &positions, &[COUNT]).unwrap();
        let mut x = ViewMut::from_cuda(&stream, &mut data, &[extent]).unwrap();
        x.assign(
            &ix![&positions],
            &View::from_cuda(&stream, &value, &[COUNT]).unwrap(),
        )
        .unwrap();
        assert!(
            download(&stream, &data) == expected,
            "{distinct} of {extent}"
        );
    }
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn an_index_inside_x_is_read_as_it_was() {
    let stream = new_stream();
    let data = upload(&stream, &Vec::from_iter((0..3000i32).rev()));
    let value = upload(&stream, &Vec::from_iter(5000..8000i32));
    // SAFETY: both cover `data`, which outlives the work, and views from addresses may overlap.
    let (mut x, positions) = unsafe {
        (
            ViewMut::<i32, _>::from_cuda_ptr(&stream, crate::address(&data), &[3000], &[1])
                .unwrap(),
            View::<i32, _>::from_cuda_ptr(&stream, crate::address(&data), &[3000], &[1]).unwrap(),
        )
    };
    x.assign(
        &ix![&positions],
        &View::from_cuda(&stream, &value, &[3000]).unwrap(),
    )
    .unwrap();
    assert_eq!(download(&stream, &data), Vec::from_iter((5000..8000).rev()));
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_reordering_in_place_gives_what_the_host_does() {
    let (stream, mut rng) = (new_stream(), fastrand::Rng::with_seed(4));
    let mut in_place = 0;
    for _ in 0..150 {
        let beams = [rng.usize(2..12), rng.usize(100..140)][usize::from(rng.u8(..5) == 0)];
        let shape = [
            rng.usize(1..4),
            beams,
            [4 * rng.usize(1..80), rng.usize(1..9)][usize::from(rng.u8(..8) == 0)],
        ];
        let mut expected = Vec::from_iter(0..shape.iter().product::<usize>() as u32);
        let mut data = upload(&stream, &expected);
        // Some write fewer beams than they pick among, some write them backwards, and some pick a beam that is not there.
        let (kept, step) = (
            beams - usize::from(rng.u8(..8) == 0),
            if rng.u8(..8) == 0 { -1 } else { 1 },
        );
        let mut order = Vec::from_iter((0..kept).map(|_| rng.i64(-(beams as i64)..beams as i64)));
        if rng.u8(..8) == 0 {
            order[kept - 1] = beams as i64;
        }
        let to = if step < 0 {
            ix![:, kept - 1::-1]
        } else {
            ix![:, :kept]
        };
        let on_host = ViewMut::from_slice(&mut expected, &shape)
            .unwrap()
            .assign_within(&to, &ix![:, &order]);

        let order = upload(&stream, &order);
        let order = View::from_cuda(&stream, &order, &[kept]).unwrap();
        let mut x = ViewMut::from_cuda(&stream, &mut data, &shape).unwrap();
        let ((), launched) = testing::observe(|| x.assign_within(&to, &ix![:, &order]).unwrap());
        in_place += usize::from(launched == ["few_positions_reorder"]);
        assert_eq!(
            stream.synchronize().map_err(|error| error.to_string()),
            on_host.map_err(|error| error.to_string())
        );
        assert!(download(&stream, &data) == expected, "{shape:?}");
    }
    assert!((75..150).contains(&in_place), "{in_place}");
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn f6_a_mask_that_others_may_change_is_counted_and_listed_from_a_copy() {
    let stream = new_stream();
    let entries = upload(&stream, &[true, false, true]);
    // SAFETY: it covers `entries`, which outlive the work.
    let mask =
        unsafe { View::<bool, _>::from_cuda_ptr(&stream, crate::address(&entries), &[3], &[1]) }
            .unwrap();
    let (mut data, value) = (upload(&stream, &[0u8; 3]), upload(&stream, &[8u8, 9]));
    let value = View::from_cuda(&stream, &value, &[2]).unwrap();
    let mut x = ViewMut::from_cuda(&stream, &mut data, &[3]).unwrap();
    let ((), launched) = testing::observe(|| x.assign(&ix![&mask], &value).unwrap());
    assert_ne!(launched[0], "list_mask");
    assert_eq!(launched[1], "list_mask");
    assert_eq!(download(&stream, &data), [8, 0, 9]);
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn f6_an_index_that_another_thread_changes_leads_only_into_x() {
    const LEN: usize = 5000;

    let stream = new_stream();
    let (entries, mut data) = (upload(&stream, &[0i64; LEN]), upload(&stream, &[0f32; 512]));
    let (address, ones) = (crate::address(&entries), upload(&stream, &[1f32; LEN]));
    let ones = View::from_cuda(&stream, &ones, &[LEN]).unwrap();
    // SAFETY: it covers `entries`, which outlive the work.
    let index = unsafe { View::<i64, _>::from_cuda_ptr(&stream, address, &[LEN], &[1]) }.unwrap();
    let mut x = ViewMut::from_cuda(&stream, &mut data, &[512]).unwrap();
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // SAFETY: as above. The stream orders its launches with those that read the entries.
            let mut index =
                unsafe { ViewMut::<i64, _>::from_cuda_ptr(&stream, address, &[LEN], &[1]) }
                    .unwrap();
            for position in [5, 300].repeat(50) {
                index.fill(&ix![::2], position).unwrap();
                std::thread::sleep(Duration::from_millis(1));
            }
            is_over.store(true, Ordering::Relaxed);
        });
        while !is_over.load(Ordering::Relaxed) {
            let mut front = x.slice_mut(&ix![:256]).unwrap();
            front.assign(&ix![&index], &ones).unwrap();
            front
                .accumulate(&ix![&index], Reduction::Add, &ones)
                .unwrap();
            if let Err(error) = stream.synchronize() {
                assert_eq!(error.kind(), ErrorKind::Index);
            }
        }
    });
    assert_eq!(download(&stream, &data)[256..], [0.0; 256]);
}
