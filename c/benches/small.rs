//! The writes of `small.c` as a Rust program makes them: typed, with the views and the index built on each call.

use std::hint::black_box;

use setitem::{Options, Reduction, Result, View, ViewMut, ix};

/// Makes so many calls of `write`, on `x` and a value of these shapes, and gives the sum of `x`.
#[inline(always)]
fn repeat(
    calls: usize,
    (shape, value_shape): (&[usize], &[usize]),
    write: impl Fn(&mut ViewMut<f32>, &View<f32>, i64) -> Result<()>,
) -> Result<f32> {
    let mut x = vec![0.0; shape.iter().product()];
    let value = vec![1.0; value_shape.iter().product()];
    for _ in 0..calls {
        let (x, value, p) = black_box((&mut x[..], &value[..], 2));
        write(
            &mut ViewMut::from_slice(x, shape)?,
            &View::from_slice(value, value_shape)?,
            p,
        )?;
    }
    Ok(x.iter().sum())
}

#[unsafe(no_mangle)]
extern "C" fn in_rust(workload: usize, calls: usize) -> f32 {
    let slots = [5i64, 0, 9, 2];
    let sum = match workload {
        0 => repeat(calls, (&[8, 8], &[]), |x, value, p| {
            x.assign(&ix![p, 3], value)
        }),
        1 => repeat(calls, (&[8, 8], &[4, 4]), |x, value, p| {
            x.assign(&ix![p:p + 4, 2:6], value)
        }),
        2 => repeat(calls, (&[4, 100, 32], &[4, 1, 32]), |x, value, p| {
            x.assign(&ix![:, p:p + 1], value)
        }),
        3 => repeat(calls, (&[4; 6], &[2, 2, 4, 1, 3, 2]), |x, value, p| {
            x.assign(&ix![1:3, ::2, ::-1, p, None, 1:, ::3], value)
        }),
        4 => repeat(calls, (&[16, 32], &[4, 32]), |x, value, _| {
            x.assign(&ix![black_box(&slots[..])], value)
        }),
        5 => repeat(calls, (&[8, 8], &[8, 4]), |x, value, p| {
            x.assign(&ix![p:p + 4], &value.permute(&[1, 0])?)
        }),
        _ => repeat(calls, (&[16, 32], &[32]), |x, value, p| {
            x.assign_with(
                &ix![p],
                value,
                Options::new().scale(0.5).reduce(Reduction::Maximum),
            )
        }),
    };
    sum.expect("each write is valid")
}
