//! An error advises only calls that exist and would help.

use setitem::{DType, DynView, DynViewMut, ErrorKind, Prepared, Result, Tensor, View, ViewMut, ix};

fn message<T>(result: Result<T>) -> String {
    result.err().expect("it is refused").to_string()
}

#[test]
fn index_arrays_where_a_view_is_needed() -> Result<()> {
    let tensor = Tensor::from_vec(vec![1.0, 2.0], &[2])?;
    let (view, mut data) = (View::from(&[1.0, 2.0][..]), [0.0; 2]);
    assert!(message(view.slice(&ix![[0]])).ends_with("`View::take` copies what they select"));
    assert!(message(tensor.select(&ix![[0]])).contains("`take` copies"));
    let prepared = Prepared::new(&ViewMut::from(&mut data[..]), &ix![[0, 1]], 0, &view);
    assert!(message(prepared).ends_with("use `ViewMut::assign`"));
    Ok(())
}

#[test]
fn dtypes_that_differ() -> Result<()> {
    let mut bytes = [0];
    let mut x = DynViewMut::from_bytes(&mut bytes, DType::U8, &[1])?;
    let [signed, opaque] =
        [DType::I8, DType::Bits8].map(|dtype| DynView::from_bytes(&[1], dtype, &[1]).unwrap());
    assert!(message(x.assign(&ix![:], &signed)).contains("`assign_cast`"));
    assert!(message(Prepared::new(&x, &ix![:], 0, &signed)).contains("`Prepared::with_cast`"));
    assert!(message(signed.gather(&ix![[0]], &mut x)).contains("`gather_with`"));
    for without_a_cast in [
        message(x.assign(&ix![:], &opaque)),
        message(signed.set_value_grad(&ix![:], Some(&mut x), None)),
    ] {
        assert!(
            without_a_cast.ends_with("both must have one type"),
            "{without_a_cast}"
        );
    }
    Ok(())
}

#[test]
#[cfg(target_pointer_width = "64")]
fn running_out_of_memory_is_one_rule() -> Result<()> {
    let huge = View::with_strides(&[0u8], &[1 << 61], &[0], 0)?;
    for error in [
        huge.to_vec().unwrap_err(),
        Tensor::zeros(&[1 << 61], DType::U8, setitem::Place::Cpu).unwrap_err(),
    ] {
        assert_eq!((error.kind(), error.rule()), (ErrorKind::OutOfMemory, "A5"));
    }
    Ok(())
}
