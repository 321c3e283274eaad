//! Rules T1 to T6, and assignment through a handle.

use std::sync::Arc;

use setitem::ErrorKind::{self, Broadcast, Index, SelfOverlap, Shape, State};
use setitem::{Attributes, DType, Layout, Meta, Place, Result, Tensor, TensorKind, View, ix};

use crate::{counting, ints, refusal};

#[test]
fn t1_each_state_answers_only_what_it_has() -> Result<()> {
    let mut x = Tensor::new();
    assert_eq!((x.is_defined(), x.is_initialized()), (false, false));
    assert_eq!(refusal(x.shape()), (State, "T1"));
    assert_eq!(refusal(x.mutable_data(Place::Cpu, 0)), (State, "T1"));

    x.set_meta(Meta::new(DType::I32, &[2, 3])?)?;
    assert_eq!(
        (x.is_defined(), x.is_initialized(), x.numel()?),
        (true, false, 6)
    );
    assert_eq!(refusal(x.fill(&ix![...], 1)), (State, "T1"));

    x.mutable_data(Place::Cpu, 0)?;
    x.set_name("x");
    assert!(x.is_initialized());
    let clone = x.clone();
    x.reset();
    assert_eq!((x.is_defined(), x.name()), (false, ""));
    assert_eq!((clone.is_initialized(), clone.name()), (true, "x"));
    Ok(())
}

#[test]
fn t2_the_requested_place_stands_until_there_is_storage() -> Result<()> {
    let mut x = Tensor::declare(Meta::new(DType::U8, &[1])?);
    assert_eq!(refusal(x.place()), (State, "T2"));
    x.request_place(Place::Cuda(3));
    assert_eq!(x.place()?, Place::Cuda(3));
    x.mutable_data(Place::Cpu, 0)?;
    assert_eq!(x.place()?, Place::Cpu);
    Ok(())
}

#[test]
fn t2_new_content_leaves_the_name_and_autograd_data() -> Result<()> {
    let mut x = counting(&[2]);
    x.set_name("weights");
    x.set_autograd(Some(Arc::new(7u8)));
    x.set_content(Tensor::from_strings(&["a"], &[])?);
    assert_eq!((x.kind()?, x.name()), (TensorKind::Strings, "weights"));
    assert_eq!(x.autograd().unwrap().downcast_ref(), Some(&7u8));
    Ok(())
}

#[test]
fn t3_a_clone_shares_storage_and_the_slot_but_not_metadata() -> Result<()> {
    let x = counting(&[2, 2]);
    let mut clone = x.clone();
    clone.reshape(&[4])?;
    clone.fill(&ix![3], 9)?;
    clone.set_autograd(Some(Arc::new(1)));
    assert_eq!((x.shape()?, ints(&x)), (&[2, 2][..], vec![0, 1, 2, 9]));
    assert!(x.autograd().is_some() && x.slice(0, 1)?.autograd().is_none());

    let declared = Tensor::declare(x.meta()?.clone());
    assert!(x.is_shared_with(&clone) && !declared.is_shared_with(&declared));
    Ok(())
}

#[test]
fn t3_a_vec_is_taken_over_without_a_copy() -> Result<()> {
    let elements = vec![1.5f64; 6];
    let address = elements.as_ptr().addr();
    assert_eq!(
        Tensor::from_vec(elements, &[2, 3])?
            .data::<f64>()?
            .as_ptr()
            .addr(),
        address
    );
    assert!(Tensor::from_vec(vec![0u8; 5], &[2, 3]).is_err());
    assert!(Tensor::from_vec(vec![0u8; 7], &[2, 3]).is_err());
    Ok(())
}

#[test]
fn t4_reshape_keeps_the_count_once_there_is_storage() -> Result<()> {
    let mut x = counting(&[2, 3]);
    for shape in [
        &[4][..],
        &[-1, 4],
        &[-1, -1],
        &[-2, -3],
        &[0, -1],
        &[isize::MIN],
    ] {
        assert_eq!(refusal(x.reshape(shape)), (Shape, "T4"), "{shape:?}");
    }
    assert_eq!(refusal(x.permute(&[1, 0])?.reshape(&[6])), (Shape, "T4"));
    x.reshape(&[3, -1, 1])?;
    assert_eq!(x.shape()?, [3, 2, 1]);

    let mut declared = Tensor::declare(x.meta()?.clone());
    declared.reshape(&[7])?;
    assert_eq!(declared.numel()?, 7);
    Ok(())
}

#[test]
fn t4_a_slice_is_checked_and_writes_through() -> Result<()> {
    let x = counting(&[4]);
    for (begin, end) in [(2, 2), (3, 1), (0, 5), (0, usize::MAX)] {
        assert_eq!(refusal(x.slice(begin, end)), (Index, "T4"));
    }
    assert_eq!(refusal(counting(&[]).slice(0, 1)), (Index, "T4"));
    x.select(&ix![::-1])?.slice(1, 3)?.fill(&ix![0], 9)?;
    assert_eq!(ints(&x), [0, 1, 9, 3]);
    Ok(())
}

#[test]
fn t5_copies_are_new_row_major_and_keep_the_layout_tag() -> Result<()> {
    let mut x = counting(&[2, 2]).permute(&[1, 0])?;
    x.set_layout(Layout::Nhwc)?;
    for copy in [x.copy_to(Place::Cpu, false)?, x.cast(DType::I32)?] {
        assert_eq!(
            (&*copy.data::<i32>()?, copy.layout()?),
            (&[0, 2, 1, 3][..], Layout::Nhwc)
        );
        assert!(!copy.is_shared_with(&x));
    }
    Ok(())
}

#[test]
fn t5_copy_from_takes_the_shape_and_reads_the_source_first() -> Result<()> {
    let mut x = counting(&[5]);
    let mut front = x.slice(0, 1)?;
    assert_eq!(
        refusal(front.copy_from(&x.cast(DType::U8)?, true)),
        (ErrorKind::DType, "T5")
    );
    x.copy_from(&x.select(&ix![::-1])?, true)?;
    assert_eq!(ints(&x), [4, 3, 2, 1, 0]);

    drop(x);
    front.copy_from(&counting(&[6]), true)?;
    assert_eq!(ints(&front), [0, 1, 2, 3, 4, 5]);
    Ok(())
}

#[test]
fn t5_copy_from_into_a_shared_block_writes_through_or_is_refused() -> Result<()> {
    let x = counting(&[5]);
    for (mut sharer, len) in [(x.slice(0, 1)?, 3), (x.slice(3, 5)?, 9), (x.clone(), 2)] {
        let refused = refusal(sharer.copy_from(&counting(&[len]), true));
        assert_eq!((refused, ints(&x)), ((Shape, "T5"), vec![0, 1, 2, 3, 4]));
        assert!(sharer.is_shared_with(&x));
    }
    x.select(&ix![::2])?.copy_from(&counting(&[3]), true)?;
    assert_eq!(ints(&x), [0, 1, 1, 3, 2]);
    x.select(&ix![::-1])?.copy_from(&counting(&[5]), true)?;
    assert_eq!(ints(&x), [4, 3, 2, 1, 0]);
    Ok(())
}

#[test]
fn s11_fill_takes_only_a_number_that_fits() -> Result<()> {
    let x = Tensor::from_vec(vec![7u8], &[1])?;
    for number in [-1.0, 256.0, f64::NAN, f64::INFINITY] {
        let refusals = [x.fill(&ix![:], number), x.fill(&ix![:0], -1)].map(refusal);
        assert_eq!(refusals, [(ErrorKind::DType, "S11"); 2]);
    }
    assert_eq!(x.to_vec::<u8>()?, [7]);
    x.fill(&ix![:], 255.9)?;
    assert_eq!(x.to_vec::<u8>()?, [255]);
    Ok(())
}

#[test]
fn t6_a_host_tensor_starts_again_and_shows_its_bytes() -> Result<()> {
    let old = counting(&[2]);
    let mut x = old.clone();
    x.init(&[2], DType::U16)?;
    x.bytes_mut()?[2..].copy_from_slice(&513u16.to_ne_bytes());
    assert_eq!((x.to_vec::<u16>()?, ints(&old)), (vec![0, 513], vec![0, 1]));
    assert_eq!(refusal(old.select(&ix![::-1])?.bytes()), (Shape, "T6"));
    Ok(())
}

#[test]
fn s9_a_value_in_the_same_block_is_read_as_it_was() -> Result<()> {
    let x = counting(&[7]);
    x.assign(&ix![1:4], &x.select(&ix![::3])?)?;
    assert_eq!(ints(&x), [0, 0, 3, 6, 4, 5, 6]);
    let square = counting(&[2, 2]);
    square.assign(&ix![...], &square.permute(&[1, 0])?)?;
    assert_eq!(ints(&square), [0, 2, 1, 3]);
    Ok(())
}

#[test]
fn every_front_end_reaches_a_tensor() -> Result<()> {
    let last_row = Attributes {
        starts: &[-1],
        ends: &[i64::MAX],
        steps: &[1],
        axes: &[0],
        ..Attributes::default()
    };
    let (x, scalars) = (counting(&[2, 2]), [8.9.into(), true.into()]);
    assert_eq!(
        ints(&x.with_scalars(&last_row, &scalars, &[2])?),
        [0, 1, 8, 1]
    );
    x.set_value(&last_row, &counting(&[2]))?;
    assert_eq!(ints(&x), [0, 1, 0, 1]);
    x.set_value_scalars(&last_row, &scalars, &[2])?;
    x.assign_view(&ix![0, [1]], &View::from_slice(&[5], &[])?)?;
    x.assign_cast(&ix![0, 0], &Tensor::from_vec(vec![-2.5], &[])?)?;
    assert_eq!(ints(&x), [-2, 5, 8, 1]);
    Ok(())
}

#[test]
fn e2_a_refused_assignment_changes_nothing() -> Result<()> {
    let x = counting(&[2, 2]);
    let mut repeated = x.clone();
    repeated.set_meta(Meta::new(DType::I32, &[2, 2])?.with_strides(&[0, 1])?)?;
    assert_eq!(refusal(repeated.fill(&ix![0], 9)), (SelfOverlap, "M6"));
    assert_eq!(refusal(repeated.lend_mut::<i32>()), (SelfOverlap, "M6"));
    assert_eq!(
        refusal(x.assign(&ix![0], &counting(&[3]))),
        (Broadcast, "S6")
    );
    assert_eq!(
        refusal(x.assign(&ix![0], &x.cast(DType::U32)?)),
        (ErrorKind::DType, "S8")
    );
    assert_eq!(refusal(x.fill(&ix![[0, 2]], 9)), (Index, "F2"));
    assert_eq!(ints(&x), [0, 1, 2, 3]);
    assert_eq!(
        ints(&repeated.with_value(&ix![0, 1], &counting(&[]))?),
        [0, 0, 0, 1]
    );
    Ok(())
}

#[test]
fn g1_g2_the_gradient_of_a_strided_tensor() -> Result<()> {
    let out_grad = counting(&[2, 3]).permute(&[1, 0])?;
    let (x_grad, value_grad) = out_grad.set_value_grad(&ix![1:, None], &[1, 2])?;
    assert_eq!(ints(&x_grad), [0, 3, 0, 0, 0, 0]);
    assert_eq!(
        (value_grad.shape()?, ints(&value_grad)),
        (&[1, 2][..], vec![3, 9])
    );
    let bools = out_grad.cast(DType::Bool)?;
    assert_eq!(
        refusal(bools.set_value_grad(&ix![0], &[])),
        (ErrorKind::DType, "G2")
    );
    Ok(())
}
