//! Index arrays and masks, some long enough for threads: rules F1 to F3.

use setitem::chunks::{Cut, Grid};
use setitem::{ErrorKind, View, ViewMut, ix};

fn on_threads(threads: usize, body: impl FnOnce() + Send) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.unwrap().install(body);
}

#[test]
fn a_bad_last_entry_is_named_and_nothing_is_written() {
    const LEN: usize = 300_001;
    for (threads, bad) in [(1, 1000), (2, -1001), (5, i64::MIN)] {
        let mut places: Vec<i64> = (0..LEN as i64).map(|i| i % 2000 - 1000).collect();
        places[LEN - 1] = bad;
        let mut data = [7u8; 1000];
        on_threads(threads, || {
            let mut x = ViewMut::from_slice(&mut data, &[1000]).unwrap();
            let error = x.fill(&ix![&places], 1).unwrap_err();
            assert_eq!((error.kind(), error.rule()), (ErrorKind::Index, "F2"));
            assert_eq!(
                error.to_string(),
                format!(
                    "entry 300000 of the index array is {bad}, out of range for axis 0 of extent 1000"
                )
            );
        });
        assert_eq!(data, [7; 1000]);
    }
}

#[test]
fn the_first_of_several_bad_entries_is_named() {
    let mut places = vec![0u64; 400_000];
    (places[150_000], places[399_000]) = (u64::MAX, 4);
    for threads in [1, 4] {
        on_threads(threads, || {
            let error = ViewMut::from_slice(&mut [0u8; 4], &[4])
                .unwrap()
                .fill(&ix![&places], 1);
            let message = error.unwrap_err().to_string();
            assert!(
                message.starts_with(&format!("entry 150000 of the index array is {}", u64::MAX)),
                "{message}"
            );
        });
    }
}

#[test]
fn the_last_repeat_wins_on_any_number_of_threads() {
    let mut rng = fastrand::Rng::with_seed(7);
    // Single elements, short and long rows, and rows so long that threads share each one.
    for (slots, row, len) in [
        (50, 1, 60_000),
        (40_000, 1, 60_000),
        (14 << 20, 1, 70_000),
        (3000, 5, 30_000),
        (200, 300, 2000),
        (3, 40_000, 16),
    ] {
        // Few enough of the slots are used that places repeat.
        let apart = (slots as i32 / 40_000).max(1);
        let places: Vec<i32> = (0..len)
            .map(|_| rng.i32(-(slots as i32)..slots as i32) / apart * apart)
            .collect();
        let value: Vec<u32> = (1..=(len * row) as u32).collect();
        let mut expected = vec![0; slots * row];
        for (&place, source) in places.iter().zip(value.chunks(row)) {
            let slot = place.rem_euclid(slots as i32) as usize;
            expected[slot * row..][..row].copy_from_slice(source);
        }
        for threads in [1, 2, 3, 8] {
            let mut data = vec![0; slots * row];
            on_threads(threads, || {
                let mut x = ViewMut::from_slice(&mut data, &[slots, row]).unwrap();
                x.assign(
                    &ix![&places],
                    &View::from_slice(&value, &[len, row]).unwrap(),
                )
                .unwrap();
            });
            assert!(
                data == expected,
                "{len} rows of {row} into {slots}, on {threads} threads"
            );
        }
    }
}

#[test]
fn one_value_of_another_dtype_is_converted_under_a_mask() -> setitem::Result<()> {
    let mut data = [1i32, 2, 3, 4];
    let mask = View::from_slice(&[true, false, false, true], &[4])?;
    ViewMut::from_slice(&mut data, &[4])?
        .assign_cast(&ix![&mask], &View::from_slice(&[-7.9f64], &[1])?)?;
    assert_eq!(data, [-7, 2, 3, -7]);
    Ok(())
}

#[test]
fn f6_more_than_2_to_the_40_positions_are_refused_before_any_is_read() {
    let zeros = |shape: &[usize]| View::with_strides(&[0i64], shape, &[0, 0], 0).unwrap();
    let (vast, column) = (zeros(&[1 << 25, 1 << 25]), zeros(&[1 << 21, 1]));
    let mask = vec![true; 1 << 20];
    let mut data = vec![7u8; 1 << 20];
    let mut x = ViewMut::from_slice(&mut data, &[1, 1 << 20]).unwrap();
    let grid = Grid::new(&[1, 1 << 20], &[Cut::Every(1), Cut::Every(1 << 10)]).unwrap();
    for index in [ix![&vast, 0], ix![&vast].padded(), ix![&column, &mask]] {
        let errors = [
            x.fill(&index, 1).unwrap_err(),
            x.view().take(&index).unwrap_err(),
            grid.split(&index, &[]).unwrap_err(),
        ];
        for error in errors {
            assert_eq!((error.kind(), error.rule()), (ErrorKind::Index, "F6"));
        }
    }
    assert!(!data.contains(&1));
}

#[test]
fn a_transposed_value_repeats_over_rows_that_end_in_part_of_a_tile() {
    let (rows, slots, count, block) = (9, 60, 50, 300);
    let places = Vec::from_iter((0..count as i64).map(|at| at * 7 % slots as i64));
    let numbers = Vec::from_iter(1..=(count * block) as u32);
    let value = View::with_strides(&numbers[..], &[count, block], &[1, count as isize], 0).unwrap();
    let mut data = vec![0u32; rows * slots * block];
    let mut expected = data.clone();
    for row in expected.chunks_mut(slots * block) {
        for (at, &number) in numbers.iter().enumerate() {
            row[places[at % count] as usize * block + at / count] = number;
        }
    }
    on_threads(1, || {
        let mut x = ViewMut::from_slice(&mut data, &[rows, slots, block]).unwrap();
        x.assign(&ix![:, &places], &value).unwrap();
    });
    assert!(data == expected);
}
