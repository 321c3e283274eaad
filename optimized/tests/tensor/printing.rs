//! T6: printing.

use setitem::{
    Complex32, DType, Element, Meta, Place, Result, SelectedRows, Tensor, TensorArray, bf16, f16,
    ix,
};

use crate::counting;

fn values(tensor: &Tensor) -> String {
    tensor.to_string().split_once('\n').unwrap().1.into()
}

fn row<T: Element>(elements: &[T]) -> String {
    values(&Tensor::from_vec(elements.to_vec(), &[elements.len()]).unwrap())
}

#[test]
fn t6_every_dtype_prints() -> Result<()> {
    assert_eq!(row(&[true, false]), "[true, false]");
    assert_eq!(row(&[i8::MIN, 7]), "[-128, 7]");
    assert_eq!(row(&[u64::MAX]), "[18446744073709551615]");
    assert_eq!(row(&[0.1, -0.0, 1e30, f32::NAN]), "[0.1, -0.0, 1e30, NaN]");
    assert_eq!(row(&[0.1, f64::NEG_INFINITY]), "[0.1, -inf]");
    assert_eq!(
        row(&[0.1, 1001.0, -0.0, f32::NAN].map(f16::from_f32)),
        "[0.1, 1001.0, -0.0, NaN]"
    );
    assert_eq!(row(&[0.1, 2.75].map(bf16::from_f32)), "[0.1, 2.75]");
    assert_eq!(
        row(&[Complex32::new(0.1, -2.0), Complex32::new(0.0, 1.0)]),
        "[0.1-2.0i, 0.0+1.0i]"
    );
    assert_eq!(
        values(&counting(&[2]).cast(DType::Complex128)?),
        "[0.0+0.0i, 1.0+0.0i]"
    );
    assert_eq!(
        values(&Tensor::from_strings(&["a\"b\n", ""], &[2])?),
        r#"["a\"b\n", ""]"#
    );
    let mut bits = Tensor::from_vec(vec![0x0a1bu16], &[1])?;
    bits.set_dtype(DType::Bits16)?;
    assert_eq!(values(&bits), "[0x0a1b]");
    Ok(())
}

#[test]
fn t6_axes_nest_in_logical_order() -> Result<()> {
    assert_eq!(
        counting(&[]).to_string(),
        "tensor(shape=[], dtype=int32, place=cpu)\n0"
    );
    assert_eq!(values(&counting(&[3, 0])), "[]");
    let flipped = counting(&[2, 2, 3]).select(&ix![::-1, :, 1:])?;
    assert_eq!(
        values(&flipped),
        "[[[ 7,  8],\n  [10, 11]],\n\n [[ 1,  2],\n  [ 4,  5]]]"
    );
    let thirds = Tensor::from_vec(vec![1.0 / 3.0], &[1])?;
    assert!(format!("{thirds:.2}").ends_with("[0.33]"));
    Ok(())
}

#[test]
fn t6_long_tensors_are_elided_at_any_rank() -> Result<()> {
    assert!(!values(&counting(&[100])).contains("..."));
    assert_eq!(values(&counting(&[101])), "[0, 1, 2, ..., 98, 99, 100]");
    assert_eq!(
        values(&counting(&[60, 2])),
        "[[  0,   1],\n [  2,   3],\n [  4,   5],\n ...,\n [114, 115],\n [116, 117],\n [118, 119]]"
    );
    for extent in [2, 7, 11] {
        let mut x = Tensor::from_vec(vec![9u8], &[])?;
        x.set_meta(Meta::new(DType::U8, &[extent; 16])?.with_strides(&[0; 16])?)?;
        assert!((100..=250).contains(&values(&x).matches('9').count()));
    }
    Ok(())
}

#[test]
fn t6_every_state_and_kind_prints() -> Result<()> {
    assert_eq!(Tensor::new().to_string(), "tensor(undefined)");
    let mut x = Tensor::declare(Meta::new(DType::F32, &[2])?);
    assert_eq!(
        x.to_string(),
        "tensor(shape=[2], dtype=float32, no storage)"
    );
    x.fake_allocate(Place::Cpu, DType::F32)?;
    assert!(values(&x).starts_with("<a block of 0 bytes does not hold"));

    let one = "tensor(shape=[1], dtype=int32, place=cpu)\n[0]";
    let rows = Tensor::from(SelectedRows::new(vec![4], 9, counting(&[1]))?);
    assert_eq!(
        rows.to_string(),
        format!("selected_rows(height=9, rows=[4]) of {one}")
    );
    let array = Tensor::from(TensorArray::try_from(vec![counting(&[1]); 50])?).to_string();
    assert!(array.starts_with(&format!("tensor_array(len=50)\n0: {one}\n1: ")));
    assert_eq!(array.matches(one).count(), 6);
    Ok(())
}
