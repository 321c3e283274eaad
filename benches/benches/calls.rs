//! The cost of one small call, written as a program would write it: with `ix!`, prepared, and in ndarray.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, s};
use setitem::{Prepared, View, ViewMut, f16, ix};

/// `x[p:p + 4, 2:6] = value`, with both views built on each call.
fn tiny(criterion: &mut Criterion) {
    let (mut x, value) = (vec![0f32; 64], vec![1f32; 16]);
    let mut group = criterion.benchmark_group("tiny_4x4");
    group.bench_function("setitem", |bencher| {
        bencher.iter(|| {
            let (x, value, p) = black_box((&mut x[..], &value[..], 2));
            ViewMut::from_slice(x, &[8, 8])?
                .assign(&ix![p:p + 4, 2:6], &View::from_slice(value, &[4, 4])?)
        })
    });
    group.bench_function("ndarray fixed", |bencher| {
        bencher.iter(|| {
            let (x, value, p) = black_box((&mut x[..], &value[..], 2));
            let value = ArrayView2::from_shape((4, 4), value).unwrap();
            ArrayViewMut2::from_shape((8, 8), x)
                .unwrap()
                .slice_mut(s![p..p + 4, 2..6])
                .assign(&value)
        })
    });
}

/// `cache[:, position] = token`, at the next position each time, on views that exist already.
fn decode(criterion: &mut Criterion) {
    const SHAPE: [usize; 3] = [4, 100, 64];
    let [heads, positions, width] = SHAPE;
    let (mut data, token) = (
        vec![f16::ZERO; heads * positions * width],
        vec![f16::ONE; heads * width],
    );
    let mut positions = (0..positions).cycle();
    let mut next = || positions.next().unwrap();
    let mut group = criterion.benchmark_group("decode_step");

    let mut cache = ViewMut::from_slice(&mut data, &SHAPE).unwrap();
    let value = View::from_slice(&token, &[heads, 1, width]).unwrap();
    group.bench_function("setitem", |bencher| {
        bencher.iter(|| {
            let position = next();
            black_box(&mut cache)
                .assign(&ix![:, position:position + 1], &value)
                .unwrap()
        })
    });
    let append = Prepared::new(&cache, &ix![:, :1], 1, &value).unwrap();
    group.bench_function("setitem prepared", |bencher| {
        bencher.iter(|| {
            append
                .assign(black_box(&mut cache), next(), &value)
                .unwrap()
        })
    });

    let mut cache = ArrayViewMut3::from_shape(SHAPE, &mut data).unwrap();
    let value = ArrayView3::from_shape((heads, 1, width), &token).unwrap();
    group.bench_function("ndarray fixed", |bencher| {
        bencher.iter(|| {
            let position = next();
            black_box(&mut cache)
                .slice_mut(s![.., position..position + 1, ..])
                .assign(&value)
        })
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(std::time::Duration::from_millis(300))
        .measurement_time(std::time::Duration::from_secs(1));
    targets = tiny, decode
}
criterion_main!(benches);
