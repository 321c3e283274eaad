//! What calls allocate, as a counting allocator sees it.

use setitem::{Attributes, Index, Prepared, Result, View, ViewMut, f16, ix};

/// All the bytes that `body` asks for, in a pool of one thread so that none is missed.
fn allocated(body: impl FnOnce() -> Result<()> + Send) -> usize {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    let counts = pool
        .unwrap()
        .install(|| allocation_counter::measure(|| body().unwrap()));
    counts.bytes_total as usize
}

#[test]
fn the_counter_sees_an_allocation() {
    let bytes = allocated(|| View::from_slice(&[0u32; 25], &[25])?.to_vec().map(drop));
    assert_eq!(bytes, 100);
}

#[test]
fn slices_allocate_nothing_at_any_size() {
    for side in [4, 37, 400] {
        let count = side * side * 3;
        let (mut data, floats, bytes) = (vec![0f32; count], vec![1f32; count], vec![2u8; count]);
        let mut halves = vec![f16::ZERO; count];
        let calls = || {
            let shape = [side, side, 3];
            let mut x = ViewMut::from_slice(&mut data, &shape)?;
            let value = View::from_slice(&floats, &shape)?;
            x.assign(&ix![...], &value)?;
            x.assign(&ix![:, ::-1], &value)?;
            x.assign(&ix![None, ..., ::-1], &value)?;
            x.assign(&ix![..., 1], &value.slice(&ix![..., 0])?.permute(&[1, 0])?)?;
            x.assign(&ix![1:], &value.slice(&ix![0, 0])?)?;
            x.fill(&ix![::2, :, -1], 3.0)?;
            x.set_value(&Attributes::default(), &value)?;
            let planes = View::from_slice(&bytes, &[3, side, side])?;
            x.assign_cast(&ix![...], &planes.permute(&[1, 2, 0])?)?;
            ViewMut::from_slice(&mut halves, &shape)?.assign_cast(&ix![::-1], &value)?;
            let row = value.slice(&ix![0])?;
            Prepared::new(&x, &ix![0], 0, &row)?.assign(&mut x, 2, &row)?;
            // Overlap that some order of copying gets round.
            x.assign_within(&ix![1:], &ix![:-1])?;
            x.assign_within(&ix![:, ::-1], &ix![...])
        };
        assert_eq!(allocated(calls), 0, "at side {side}");
    }
}

#[test]
fn sixteen_axes_allocate_nothing() {
    let mut data = vec![0u8; 1 << 16];
    let call = || {
        let index = ix![::-1, :, 1, :, :, :, :, 0, :, :, :, :, None, :, :, :, ::2];
        ViewMut::from_slice(&mut data, &[2; 16])?.fill(&index, 1)
    };
    assert_eq!(allocated(call), 0);
}

#[test]
fn other_overlap_takes_no_more_than_the_source() {
    let mut data = vec![0u16; 1000 * 1000];
    let bytes = allocated(|| {
        ViewMut::from_slice(&mut data, &[1000, 1000])?.assign_from_self(&ix![:200, :300], |x| {
            x.slice(&ix![:300, :200])?.permute(&[1, 0])
        })
    });
    assert!(bytes <= 200 * 300 * 2, "{bytes}");
}

/// The bookkeeping of a call with index arrays, whatever their length.
const OVERHEAD: usize = 4 << 10;

#[test]
fn index_arrays_take_memory_for_the_index_and_not_for_x() {
    const ROWS: usize = 2000;
    const COLUMNS: usize = 512;
    let (mut data, value) = (vec![0f32; ROWS * COLUMNS], vec![1f32; 1000 * COLUMNS]);
    let mut x = ViewMut::from_slice(&mut data, &[ROWS, COLUMNS]).unwrap();
    let value = View::from_slice(&value, &[1000, COLUMNS]).unwrap();
    let rows: Vec<usize> = (0..1000).map(|i| i * 7 % ROWS).collect();
    let order: Vec<usize> = (0..ROWS).map(|i| i * i % ROWS).collect();
    let every_other: Vec<bool> = (0..ROWS).map(|i| i % 2 == 0).collect();
    let everywhere: Vec<bool> = (0..ROWS * COLUMNS).map(|i| i % 3 == 0).collect();
    let everywhere = View::from_slice(&everywhere, &[ROWS, COLUMNS]).unwrap();

    let mut check = |name, most, call: &(dyn Fn(&mut ViewMut<f32>) -> Result<()> + Sync)| {
        let bytes = allocated(|| call(&mut x));
        assert!(bytes <= OVERHEAD + most, "{name} took {bytes} bytes");
    };
    check("a scatter", 0, &|x| x.assign(&ix![&rows], &value));
    check("a mask fill", 0, &|x| x.fill(&ix![&everywhere], 2.0));
    check("a masked scatter", 8 * 1000, &|x| {
        x.assign(&ix![&every_other], &value)
    });
    check("a reordering", 64 * ROWS, &|x| {
        x.assign_within(&Index::new(), &ix![&order])
    });
    let source_bytes = 1000 * 4;
    check("an overlap", source_bytes, &|x| {
        x.assign_within(&ix![&rows, 0], &ix![:1000, 0])
    });
}
