//! Selected rows, strings and arrays (T2, T7 to T9).

use setitem::ErrorKind::{self, Broadcast, Index, Shape, State};
use setitem::{DType, Layout, Meta, Place, Result, SelectedRows, Tensor, TensorArray, f16, ix};

use crate::{counting, ints, refusal};

const LONG: &str = "a text that is too long for its slot: 日本語";

#[test]
fn t2_selected_rows_are_checked() -> Result<()> {
    let rows = |rows: &[usize], value| SelectedRows::new(rows.to_vec(), 3, value);
    assert_eq!(refusal(rows(&[0], counting(&[2, 1]))), (Shape, "T2"));
    assert_eq!(refusal(rows(&[0], counting(&[]))), (Shape, "T2"));
    assert_eq!(refusal(rows(&[0, 3], counting(&[2]))), (Index, "T2"));
    assert_eq!(
        refusal(rows(&[0], Tensor::from_strings(&[""], &[1])?)),
        (ErrorKind::DType, "T2")
    );

    let mut handle = Tensor::from(rows(&[2, 2], counting(&[2, 2]))?);
    assert_eq!(handle.shape()?, [2, 2]);
    assert_eq!(refusal(handle.resize(&[1])), (State, "T2"));
    assert!(handle.allocate_from(Place::Cpu, DType::String, 0).is_err());
    let converted = handle.cast(DType::U8)?.as_selected_rows()?.to_dense()?;
    assert_eq!(converted.to_vec::<u8>()?, [0, 0, 0, 0, 2, 4]);
    Ok(())
}

#[test]
fn t2_repeated_rows_add_in_order_and_in_the_dtype() -> Result<()> {
    let sum = |value: Tensor| SelectedRows::new(vec![0; value.numel()?], 1, value)?.to_dense();
    assert_eq!(
        sum(Tensor::from_vec(vec![200u8, 100], &[2])?)?.to_vec::<u8>()?,
        [44]
    );
    assert_eq!(
        *sum(Tensor::from_vec(vec![true, true], &[2])?)?.bytes()?,
        [1]
    );
    let halves = Tensor::from_vec(vec![2048.0, 1.0, 1.0], &[3])?.cast(DType::F16)?;
    assert_eq!(sum(halves)?.to_vec::<f16>()?, [f16::from_f32(2048.0)]);
    assert!(sum(Tensor::from_vec(vec![-0.0f32], &[1])?)?.to_vec::<f32>()?[0].is_sign_negative());
    Ok(())
}

#[test]
fn t7_strings_take_slices_broadcasts_overlap_and_arrays() -> Result<()> {
    let x = Tensor::from_strings(&["a", LONG, "c", "d", "", "f"], &[2, 3])?;
    let before = x.copy_to(Place::Cpu, true)?;
    x.assign(&ix![:, 1:], &x.select(&ix![0, :2])?)?;
    assert_eq!(x.to_strings()?, ["a", "a", LONG, "d", "a", LONG]);
    x.assign(&ix![[1, 0, 1], 0], &before.select(&ix![0])?)?;
    assert_eq!(x.to_strings()?, [LONG, "a", LONG, "c", "a", LONG]);
    x.fill_str(&ix![:, [false, true, true]], "z")?;
    assert_eq!(x.to_strings()?, [LONG, "z", "z", "c", "z", "z"]);

    assert_eq!(refusal(x.assign(&ix![:, :2], &before)), (Broadcast, "S6"));
    assert_eq!(refusal(x.fill_str(&ix![[0, 2]], "no")), (Index, "F2"));
    assert_eq!(refusal(x.cast(DType::String)), (ErrorKind::DType, "C4"));
    assert_eq!(x.to_strings()?, [LONG, "z", "z", "c", "z", "z"]);
    drop(x);
    assert_eq!(before.to_strings()?, ["a", LONG, "c", "d", "", "f"]);
    Ok(())
}

#[test]
fn t7_texts_of_every_length_round_trip_and_are_not_counted() -> Result<()> {
    let texts: Vec<String> = (0..40)
        .map(|len| "é".repeat(len / 2) + &"\0".repeat(len % 2))
        .collect();
    let x = Tensor::from_strings(&texts, &[40])?;
    assert_eq!((x.to_strings()?, x.storage()?.size()), (texts, 40 * 24));
    assert_eq!(refusal(Tensor::from_strings(&["a"], &[2])), (Shape, "T7"));
    Ok(())
}

#[test]
fn t7_the_scalar_flag_means_one_element() -> Result<()> {
    let mut x = Tensor::declare(Meta::new(DType::String, &[5, 0])?.with_scalar(true)?);
    x.mutable_data(Place::Cpu, 0)?;
    x.fill_str(&ix![...], "one")?;
    assert_eq!(
        (x.shape()?, x.numel()?, x.storage()?.size()),
        (&[5, 0][..], 1, 24)
    );
    assert_eq!(x.copy_to(Place::Cpu, true)?.to_strings()?, ["one"]);
    assert!(Meta::new(DType::F32, &[])?.with_scalar(true).is_err());
    assert!(Meta::new(DType::String, &[])?.with_byte_offset(8).is_err());
    Ok(())
}

#[test]
fn t8_an_array_answers_only_when_all_its_tensors_agree() -> Result<()> {
    let mut handle = Tensor::from(TensorArray::new());
    assert_eq!(
        (handle.is_initialized(), refusal(handle.dtype())),
        (false, (State, "T8"))
    );
    handle.as_array_mut()?.push(counting(&[1]))?;
    handle.as_array_mut()?.push(counting(&[2]))?;
    assert_eq!(
        (handle.is_initialized(), handle.dtype()?, handle.place()?),
        (true, DType::I32, Place::Cpu)
    );
    assert_eq!(
        [refusal(handle.shape()), refusal(handle.numel())],
        [(State, "T8"); 2]
    );

    let clone = handle.clone();
    let array = handle.as_array_mut()?;
    array.push_empty()?;
    assert!(!array.is_initialized() && array.dtype().is_err() && array.place().is_err());
    array.set(2, counting(&[3]))?;
    assert_eq!(
        (ints(array.get(2)?), clone.as_array()?.len()),
        (vec![0, 1, 2], 2)
    );
    assert_eq!(refusal(array.set(3, counting(&[]))), (Index, "T8"));
    assert!(array.push(clone).is_err() && array.push(Tensor::new()).is_err());
    Ok(())
}

#[test]
fn t9_relabelling_reaches_every_tensor_or_none() -> Result<()> {
    let whole = counting(&[4]);
    let mut array = TensorArray::try_from(vec![whole.slice(0, 1)?, whole.slice(1, 2)?])?;
    assert_eq!(refusal(array.set_dtype(DType::F64)).1, "A7");
    assert_eq!(array.dtype()?, DType::I32);
    array.set_dtype(DType::U32)?;
    array.set_layout(Layout::Any)?;
    assert_eq!(
        (array.get(1)?.to_vec::<u32>()?, array.layout()?),
        (vec![1], Layout::Any)
    );
    Ok(())
}
