//! Accumulating, padded and masked writes, reads and their gradients: small answers, and refusals that change nothing.

use setitem::{
    Complex32, DType, DynView, DynViewMut, ErrorKind, Reduction, Result, View, ViewMut, ix,
};

#[test]
fn repeats_accumulate_in_order_on_any_number_of_threads() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(3);
    for (slots, row, len) in [
        (256, 1, 200_000),
        (14 << 20, 1, 70_000),
        (50, 700, 1500),
        (3, 40_000, 16),
    ] {
        let apart = (slots / 10_000).max(1);
        let places: Vec<usize> = (0..len)
            .map(|_| rng.usize(..slots) / apart * apart)
            .collect();
        let value: Vec<f32> = (0..len * row).map(|_| rng.f32()).collect();
        let mut expected = vec![0.0; slots * row];
        for (number, term) in value.iter().enumerate() {
            expected[places[number / row] * row + number % row] += term;
        }
        let value = View::from_slice(&value, &[len, row])?;
        for threads in [1, 2, 5] {
            let mut data = vec![0.0; slots * row];
            let mut x = ViewMut::from_slice(&mut data, &[slots, row])?;
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            pool.install(|| x.accumulate(&ix![&places], Reduction::Add, &value))?;
            assert!(
                data == expected,
                "{len} rows of {row} into {slots}, on {threads} threads"
            );
        }
    }
    Ok(())
}

#[test]
fn minimum_and_maximum_order_zeros_and_keep_nans() -> Result<()> {
    for (reduction, zero) in [(Reduction::Minimum, -0.0f32), (Reduction::Maximum, 0.0)] {
        let mut data = [0.0, -0.0, f32::NAN, 1.0];
        ViewMut::from(&mut data[..]).accumulate(
            &ix![:],
            reduction,
            &View::from(&[-0.0, 0.0, 1.0, f32::NAN][..]),
        )?;
        assert_eq!([data[0].to_bits(), data[1].to_bits()], [zero.to_bits(); 2]);
        assert!(data[2].is_nan() && data[3].is_nan());
    }
    Ok(())
}

#[test]
fn only_the_last_repeat_has_a_gradient_even_from_a_broadcast_one() -> Result<()> {
    let gradients = |out_grad: View<'_, f32>, places: [i32; 2]| {
        let (mut x_grad, mut value_grad) = ([9.0; 2], [9.0; 2]);
        let [mut x, mut value] = [&mut x_grad[..], &mut value_grad[..]].map(ViewMut::from);
        out_grad
            .set_value_grad(&ix![places], Some(&mut x), Some(&mut value))
            .map(|()| (x_grad, value_grad))
    };
    assert_eq!(
        gradients(View::from(&[3.0, 4.0][..]), [0, 0])?,
        ([0.0, 4.0], [0.0, 3.0])
    );
    assert_eq!(
        gradients(View::with_strides(&[1.0], &[2], &[0], 0)?, [0, 1])?,
        ([0.0; 2], [1.0; 2])
    );
    Ok(())
}

#[test]
fn padding_along_an_empty_axis_reads_zeros() -> Result<()> {
    let mut x = ViewMut::<u8>::from_slice(&mut [], &[0, 2])?;
    x.fill(&ix![[0, -1]].padded(), 1)?;
    assert_eq!(
        x.view().take(&ix![[0, -1]].padded())?.to_vec::<u8>()?,
        [0; 4]
    );
    assert_eq!(x.fill(&ix![0].padded(), 1).unwrap_err().rule(), "I2");
    Ok(())
}

#[test]
fn a_table_is_read_through_a_byte_image() -> Result<()> {
    let table: Vec<u16> = (0..256).map(|level| level * level).collect();
    let image = View::from_slice(&[0u8, 3, 200, 255], &[2, 2])?;
    assert_eq!(
        View::from(&table[..]).take(&ix![&image])?.to_vec::<u16>()?,
        [0, 9, 40_000, 65_025]
    );
    assert_eq!(
        View::from(&table[..]).take(&ix![[-1i8]])?.to_vec::<u16>()?,
        [65_025]
    );
    Ok(())
}

#[test]
fn refusals_name_their_cause_and_change_nothing() -> Result<()> {
    let (mut numbers, mut bytes) = ([Complex32::ONE; 2], [1, 2]);
    let mut x = ViewMut::from(&mut numbers[..]);
    let mut opaque = DynViewMut::from_bytes(&mut bytes, DType::Bits8, &[2])?;
    let (value, bits) = (
        View::from(&[Complex32::I][..]),
        DynView::from_bytes(&[5], DType::Bits8, &[1])?,
    );
    for (result, kind, cause) in [
        (
            x.accumulate(&ix![:], Reduction::Maximum, &value),
            ErrorKind::DType,
            "not by Maximum",
        ),
        (
            x.accumulate(&ix![[0, 2]], Reduction::Add, &value),
            ErrorKind::Index,
            "entry 1",
        ),
        (
            x.assign_scaled(&ix![:], &value, 2.0),
            ErrorKind::DType,
            "complex64",
        ),
        (
            x.assign_where(&View::from(&[true; 3][..]), &value),
            ErrorKind::Broadcast,
            "a mask of shape [3]",
        ),
        (
            opaque.accumulate(&ix![:], Reduction::Add, &bits),
            ErrorKind::DType,
            "bits8",
        ),
    ] {
        let error = result.unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert_eq!((numbers, bytes), ([Complex32::ONE; 2], [1, 2]));
    Ok(())
}

#[test]
fn c6_a_product_rounds_into_an_integer_and_a_float64_scale_keeps_its_digits() -> Result<()> {
    let value = [0.9f32, -0.9, 1.5, 126.7, 2.5, -300.0, f32::NAN];
    let mut codes = [9i8; 7];
    ViewMut::from(&mut codes[..]).assign_scaled(&ix![:], &View::from(&value[..]), 1.0f32)?;
    assert_eq!(codes, [1, -1, 2, 127, 2, -128, 0]);

    let mut wide = [0.0f64];
    ViewMut::from(&mut wide[..]).assign_scaled(&ix![:], &View::from(&[1u8][..]), 0.1)?;
    assert_eq!(wide, [0.1]);
    Ok(())
}

#[test]
fn s11_fill_names_the_number_that_does_not_fit() -> Result<()> {
    let mut bytes = [7];
    let mut x = DynViewMut::from_bytes(&mut bytes, DType::U8, &[1])?;
    let error = x.fill(&ix![:], (-1).into()).unwrap_err();
    assert_eq!(error.to_string(), "-1 does not fit uint8");
    assert_eq!((error.rule(), bytes), ("S11", [7]));
    Ok(())
}
