//! Calls from a thread with a small stack.

use setitem::{Options, Reduction, Result, View, ViewMut, f16, ix};

/// One call through each of the deepest paths.
fn large_calls() -> Result<()> {
    const SIDE: usize = 1024;

    let (mut data, bytes) = (vec![0.0f32; SIDE * SIDE], vec![1u8; SIDE * SIDE]);
    let (scales, flags) = (vec![f16::ONE; SIDE * SIDE], vec![true; SIDE * SIDE]);
    let order = Vec::from_iter((0..SIDE as i32).rev());
    let x = &mut ViewMut::from_slice(&mut data, &[SIDE; 2])?;
    let value = View::from_slice(&bytes, &[SIDE; 2])?.permute(&[1, 0])?;
    let scale = View::from_slice(&scales, &[SIDE; 2])?.permute(&[1, 0])?;
    let mask = View::from_slice(&flags, &[SIDE; 2])?.permute(&[1, 0])?;
    let options = Options::new().scale(&scale).offset(&scale);
    x.assign_with(&ix![::-1], &value, options.mask(&mask))?;
    x.assign_with(&ix![:, &order], &value, options.reduce(Reduction::Add))?;
    value.gather_with(&ix![&order].padded(), x, options)?;
    x.assign_within(&ix![...], &ix![&order])?;
    x.assign_within(&ix![::-1, ::2], &ix![:, ::2])?;
    x.assign_from_self(&ix![...], |x| x.permute(&[1, 0]))?;
    x.view().take(&ix![&mask])?;
    let mut sums = vec![0.0; SIDE];
    let terms = x.view();
    let terms = terms.broadcast_to(&[9, SIDE, SIDE])?;
    terms.set_value_grad(&ix![...], None, Some(&mut ViewMut::from(&mut sums[..])))?;
    assert!(sums.iter().all(|&sum| sum == (2 * 9 * SIDE) as f32));
    Ok(())
}

#[test]
#[ignore = "only an optimized build has small frames"]
fn a_stack_of_64_kib_is_enough() {
    let thread = std::thread::Builder::new().stack_size(64 << 10);
    thread.spawn(large_calls).unwrap().join().unwrap().unwrap();
}
