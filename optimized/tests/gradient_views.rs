//! Gradients into the caller's own views, which generated cases always give the right shape and their own memory.

use setitem::{ErrorKind, Result, View, ViewMut, ix};

#[test]
fn a_gradient_of_the_wrong_shape_is_refused_before_any_write() -> Result<()> {
    let out_grad = View::from_slice(&[1.0, 2.0, 3.0, 4.0], &[4])?;
    for (x_shape, value_shape) in [(&[2, 2][..], &[2][..]), (&[4], &[2, 1])] {
        let (mut x_grad, mut value_grad) = ([9.0; 4], [9.0; 2]);
        let refused = out_grad.set_value_grad(
            &ix![::2],
            Some(&mut ViewMut::from_slice(&mut x_grad, x_shape)?),
            Some(&mut ViewMut::from_slice(&mut value_grad, value_shape)?),
        );
        assert!(matches!(
            refused.unwrap_err().kind(),
            ErrorKind::Shape | ErrorKind::Broadcast
        ));
        assert_eq!((x_grad, value_grad), ([9.0; 4], [9.0; 2]));
    }
    Ok(())
}

#[test]
fn gradients_may_overlap_that_of_the_output() -> Result<()> {
    // The output's gradient starts at 1. The others start at these positions.
    for (x_at, value_at, expected) in [
        (1, 5, [0, 0, 2, 0, 4, 1, 3, 7]),
        (2, 6, [0, 1, 0, 2, 0, 4, 1, 3]),
        (4, 2, [0, 1, 1, 3, 0, 2, 0, 4]),
    ] {
        let mut memory = [0i32, 1, 2, 3, 4, 5, 6, 7];
        let start = memory.as_mut_ptr();
        // SAFETY: all three lie in `memory`, which nothing else uses meanwhile.
        unsafe {
            View::from_ptr(start.add(1), &[4], &[1])?.set_value_grad(
                &ix![::2],
                Some(&mut ViewMut::from_ptr(start.add(x_at), &[4], &[1])?),
                Some(&mut ViewMut::from_ptr(start.add(value_at), &[2], &[1])?),
            )?;
        }
        assert_eq!(memory, expected);
    }
    Ok(())
}
