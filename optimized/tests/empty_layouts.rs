//! An empty view passes M5 with any strides, so nothing may compute with them.

use setitem::{ErrorKind, Result, View, ViewMut, ix};

#[test]
fn masks_and_arrays_over_the_other_axes_do_not_overflow() -> Result<()> {
    let mask = View::from_slice(&[true; 9], &[3, 3])?;
    let nothing = View::from_slice(&[0.0; 0], &[0])?;
    for stride in [isize::MAX, isize::MIN, isize::MAX / 8, 1 << 59] {
        let mut x = ViewMut::<f64>::with_strides(
            &mut [],
            &[3, 3, 0],
            &[stride, stride - stride / 3, 1],
            0,
        )?;
        for index in [ix![&mask], ix![[2, -1], [true, false, true]]] {
            x.assign(&index, &nothing)?;
            x.assign_within(&index, &index)?;
            let error = x
                .assign(&index, &View::from_slice(&[0.0; 2], &[2])?)
                .unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Broadcast);
        }
    }
    Ok(())
}
