//! Lending: what a loan allows, and what it keeps out (A7, T3).

use setitem::ErrorKind::{self, Lent};
use setitem::{DType, Dyn, Meta, Place, Result, Tensor, ix};

use crate::{counting, ints, refusal};

#[test]
fn t3_a_read_loan_keeps_out_every_writer_and_no_reader() -> Result<()> {
    let x = counting(&[4]);
    let (mut sharer, other) = (x.slice(2, 4)?, counting(&[2]));
    let loan = x.data::<i32>()?;
    let refusals = [
        refusal(sharer.fill(&ix![0], 9)),
        refusal(sharer.assign(&ix![:], &other)),
        refusal(sharer.assign_view(&ix![0], &x.lend::<i32>()?.view()?.slice(&ix![0])?)),
        refusal(sharer.set_value_scalars(&ix![0], &[9.into()], &[])),
        refusal(sharer.copy_from(&counting(&[2]), true)),
        refusal(sharer.data_mut::<i32>()),
    ];
    assert_eq!((refusals, sharer.shape()?), ([(Lent, "T3"); 6], &[2][..]));
    other.assign(&ix![:], &sharer)?;
    assert_eq!((&*loan, ints(&other)), (&[0, 1, 2, 3][..], vec![2, 3]));
    drop(loan);
    sharer.fill(&ix![0], 9)?;
    assert_eq!(ints(&x), [0, 1, 9, 3]);
    Ok(())
}

#[test]
fn t3_a_write_loan_keeps_out_readers_and_leaves_their_other_operand_free() -> Result<()> {
    // Either block may have the lower address, and so be held first.
    let pair = [counting(&[2]), counting(&[2])];
    for (lent, other) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
        let loan = lent.lend_mut::<i32>()?;
        let refusals = [
            refusal(lent.to_vec::<i32>()),
            refusal(lent.bytes()),
            refusal(lent.cast(DType::F32)),
            refusal(other.assign(&ix![:], lent)),
            refusal(other.with_value(&ix![:], lent)),
        ];
        assert_eq!(refusals, [(Lent, "T3"); 5]);
        assert!(lent.to_string().contains("lent for writing"));
        other.fill(&ix![0], 0)?;
        assert_eq!(loan.view()?.to_vec()?, [0, 1]);
    }
    Ok(())
}

#[test]
fn a5_a_new_block_leaves_a_loan_on_the_old_one_alone() -> Result<()> {
    let x = counting(&[2]);
    let (mut sharer, loan) = (x.clone(), x.data::<i32>()?);
    sharer.init(&[3], DType::I32)?;
    sharer.fill(&ix![:], 9)?;
    assert_eq!(*loan, [0, 1]);
    Ok(())
}

#[test]
fn a7_bytes_are_checked_before_they_are_lent_as_bools() -> Result<()> {
    let x = Tensor::from_vec(vec![true, false, false], &[3])?;
    x.bytes_mut()?[1] = 2;
    assert_eq!(refusal(x.data::<bool>()), (ErrorKind::DType, "A7"));
    assert_eq!(
        refusal(x.select(&ix![::-1])?.lend_mut::<bool>()),
        (ErrorKind::DType, "A7")
    );
    assert_eq!(
        x.select(&ix![::2])?.lend::<bool>()?.view()?.to_vec()?,
        [true, false]
    );
    assert_eq!(x.to_vec::<bool>()?, [true, true, false]);
    assert_eq!(*x.cast(DType::Bool)?.data::<bool>()?, [true, true, false]);

    // A view can reach the rest of its block, which was not checked.
    let first = x.slice(0, 1)?;
    let loan = first.lend::<bool>()?;
    assert_eq!(
        loan.view()?.restride(&[2], &[1], 0)?.into_dyn().to_vec()?,
        [1, 1]
    );
    assert_eq!(refusal(x.bytes_mut()), (Lent, "T3"));
    Ok(())
}

#[test]
fn a_loan_has_the_tensors_dtype_or_none() -> Result<()> {
    let x = counting(&[2]);
    assert_eq!(refusal(x.lend::<u32>()), (ErrorKind::DType, "S8"));
    assert_eq!(refusal(x.data::<u8>()), (ErrorKind::DType, "S8"));
    assert_eq!(x.lend::<Dyn>()?.view()?.dtype(), DType::I32);
    Ok(())
}

#[test]
fn an_empty_tensor_lends_an_empty_slice_from_any_offset() -> Result<()> {
    let mut x = Tensor::zeros(&[0], DType::F64, Place::Cpu)?;
    x.set_meta(Meta::new(DType::F64, &[0, 3])?.with_byte_offset(usize::MAX - 7)?)?;
    assert!(x.data_mut::<f64>()?.is_empty() && x.bytes()?.is_empty());
    Ok(())
}
