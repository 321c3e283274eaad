use candle_core::{DType, Device, Result, Tensor};
use fastrand::Rng;
use setitem::interop::candle::{GetItem, SetItem};
use setitem::{ErrorKind, Reduction, ix};

/// Runs each body on the CPU and, with `candle-cuda`, on both kinds of candle's CUDA streams.
macro_rules! on_every_device {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[test]
            fn cpu() -> Result<()> {
                $test(&Device::Cpu)
            }

            #[test]
            #[cfg(feature = "candle-cuda")]
            #[ignore = "needs a CUDA device"]
            fn cuda() -> Result<()> {
                $test(&Device::new_cuda(0)?)?;
                $test(&Device::new_cuda_with_stream(0)?)
            }
        }
    )*};
}

on_every_device!(
    writes_through_any_layout,
    values_may_share_the_storage,
    takes_every_whole_byte_dtype,
    casts_and_fills,
    tensors_are_index_items,
    empty_tensors_are_checked_and_left_alone,
    refusals_keep_their_kind,
    accumulates_and_masks,
    a_padded_float8_cache_goes_both_ways,
);

fn counting(first: i64, shape: &[usize], device: &Device) -> Result<Tensor> {
    let elements = (first..).take(shape.iter().product());
    Tensor::from_iter(elements, &Device::Cpu)?
        .reshape(shape)?
        .to_device(device)
}

/// In row-major order, by candle's own code on the host.
fn elements(tensor: &Tensor) -> Result<Vec<i64>> {
    let on_host = tensor.to_device(&Device::Cpu)?;
    on_host.to_dtype(DType::I64)?.flatten_all()?.to_vec1()
}

/// Any 3 by 4 window of a 6 by 6 tensor, or of its transpose.
fn window(whole: &Tensor, rng: &mut Rng) -> Result<Tensor> {
    let whole = if rng.bool() {
        whole.t()?
    } else {
        whole.clone()
    };
    whole
        .narrow(0, rng.usize(0..4), 3)?
        .narrow(1, rng.usize(0..3), 4)
}

/// `x[:, ::-1] = value` for windows. `whole` counts from 0, so the elements of `x` are their own positions.
fn check_windows(device: &Device, shares_storage: bool) -> Result<()> {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (whole, other) = (
            counting(0, &[6, 6], device)?,
            counting(100, &[6, 6], device)?,
        );
        let x = window(&whole, &mut rng)?;
        let mut value = window(if shares_storage { &whole } else { &other }, &mut rng)?;
        if rng.bool() {
            value = value.narrow(0, 1, 1)?.broadcast_as((3, 4))?;
        }
        let mut expected = elements(&whole)?;
        for (positions, values) in elements(&x)?.chunks(4).zip(elements(&value)?.chunks(4)) {
            for (&position, &value) in positions.iter().rev().zip(values) {
                expected[position as usize] = value;
            }
        }
        x.assign_at(&ix![:, ::-1], &value)?;
        assert_eq!(elements(&whole)?, expected, "seed {seed}");
    }
    Ok(())
}

fn writes_through_any_layout(device: &Device) -> Result<()> {
    check_windows(device, false)
}

fn values_may_share_the_storage(device: &Device) -> Result<()> {
    check_windows(device, true)?;
    let x = counting(0, &[2, 2], device)?;
    x.assign_at(&ix![...], &x.t()?)?;
    assert_eq!(elements(&x)?, [0, 2, 1, 3]);
    x.assign_at(&ix![::-1], &x)?;
    assert_eq!(elements(&x)?, [1, 3, 0, 2]);
    x.flatten_all()?.assign_within(&ix![1:], &ix![:-1])?;
    assert_eq!(elements(&x)?, [1, 1, 3, 0]);
    Ok(())
}

fn takes_every_whole_byte_dtype(device: &Device) -> Result<()> {
    use DType::{BF16, F8E4M3, F16, F32, F64, I16, I32, I64, U8, U32};
    for dtype in [U8, U32, I16, I32, I64, BF16, F16, F32, F64, F8E4M3] {
        let typed = |first, shape: &[usize]| {
            let floats = counting(first, shape, &Device::Cpu)?.to_dtype(F32)?;
            floats.to_dtype(dtype)?.to_device(device)
        };
        let x = typed(0, &[2, 3])?;
        x.assign_at(&ix![:, ::-2], &typed(8, &[2])?)?;
        assert_eq!(elements(&x)?, [9, 1, 8, 9, 4, 8], "{dtype:?}");
    }
    Ok(())
}

fn casts_and_fills(device: &Device) -> Result<()> {
    let x = Tensor::new(&[0u8; 5], device)?;
    x.assign_cast_at(&ix![:3], &Tensor::new(&[1.9f32, 300.0, -4.0], device)?)?;
    x.fill_at(&ix![-1], 7.5)?;
    let bytes = Tensor::new(&[7u8], x.device())?;
    assert_eq!(bytes.fill_at(&ix![0], -1).unwrap_err().rule(), "S11");
    assert_eq!(elements(&x)?, [1, 255, 0, 0, 7]);
    Ok(())
}

fn tensors_are_index_items(device: &Device) -> Result<()> {
    let x = counting(0, &[3, 2], device)?;
    let rows = Tensor::new(&[2u32, 0, 2], device)?;
    x.assign_at(&ix![&rows], &counting(10, &[3, 2], device)?)?;
    assert_eq!(elements(&x)?, [12, 13, 2, 3, 14, 15]);
    let mask = Tensor::new(&[[0u8, 1], [9, 0], [0, 0]], device)?;
    x.fill_at(&ix![&mask], -1)?;
    assert_eq!(elements(&x)?, [12, -1, -1, 3, 14, 15]);

    // F4: the positions are the target itself.
    let order = Tensor::new(&[2i64, 0, 1], device)?;
    order.assign_at(&ix![&order], &counting(0, &[3], device)?)?;
    assert_eq!(elements(&order)?, [1, 2, 0]);
    Ok(())
}

fn empty_tensors_are_checked_and_left_alone(device: &Device) -> Result<()> {
    let whole = counting(0, &[3, 2, 2], device)?;
    let no_storage = Tensor::zeros((3, 0, 2), DType::I64, &Device::Cpu)?;
    for x in [whole.narrow(1, 1, 0)?, no_storage] {
        x.fill_at(&ix![1:], 9)?;
        x.assign_at(&ix![...], &x)?;
        assert_eq!(x.fill_at(&ix![3], 9).unwrap_err().kind(), ErrorKind::Index);
    }
    assert_eq!(elements(&whole)?, Vec::from_iter(0..12));
    Ok(())
}

fn refusals_keep_their_kind(device: &Device) -> Result<()> {
    let x = counting(0, &[4], device)?;
    let floats = Tensor::new(&[1f32], device)?;
    let deep = counting(0, &[1; 17], device)?;
    let refusals = [
        (x.assign_at(&ix![:], &floats), ErrorKind::DType),
        (
            x.assign_at(&ix![:], &x.narrow(0, 0, 3)?),
            ErrorKind::Broadcast,
        ),
        (x.fill_at(&ix![[0, 4]], 9), ErrorKind::Index),
        (x.fill_at(&ix![&floats], 9), ErrorKind::DType),
        (x.fill_at(&ix![&deep], 9), ErrorKind::RankLimit),
        (deep.fill_at(&ix![...], 9), ErrorKind::RankLimit),
        (
            x.broadcast_as((2, 4))?.fill_at(&ix![0], 9),
            ErrorKind::SelfOverlap,
        ),
    ];
    for (outcome, kind) in refusals {
        assert_eq!(outcome.unwrap_err().kind(), kind);
    }
    assert_eq!(elements(&x)?, [0, 1, 2, 3]);
    let converted = candle_core::Error::from(x.fill_at(&ix![4], 9).unwrap_err());
    assert!(converted.to_string().starts_with("index 4 is out of range"));
    Ok(())
}

#[test]
fn float8_types_do_not_mix() -> Result<()> {
    let of = |dtype| Tensor::from_raw_buffer(&[1], dtype, &[1], &Device::Cpu);
    let (x, scales) = (of(DType::F8E4M3)?, of(DType::F8E8M0)?);
    assert_eq!(x.assign_cast_at(&ix![:], &scales).unwrap_err().rule(), "C4");
    assert_eq!(
        of(DType::F4)?
            .assign_within(&ix![:], &ix![:])
            .unwrap_err()
            .rule(),
        "M1"
    );
    Ok(())
}

#[test]
fn crossed_assignments_do_not_deadlock() -> Result<()> {
    let [a, b] = [1, 2].map(|value| Tensor::full(value as i64, 64, &Device::Cpu)?.contiguous());
    let (a, b) = (&a?, &b?);
    std::thread::scope(|scope| {
        for (x, value) in [(a, b), (b, a), (a, a)] {
            scope.spawn(move || (0..2000).for_each(|_| x.assign_at(&ix![::-1], value).unwrap()));
        }
    });
    // Each call was whole, so no tensor is a mixture.
    for elements in [elements(a)?, elements(b)?] {
        assert!(elements.iter().all(|&element| element == elements[0]));
    }
    Ok(())
}

#[cfg(feature = "candle-cuda")]
mod cuda {
    use super::*;

    #[test]
    #[ignore = "needs a CUDA device"]
    fn a_bad_position_is_reported_by_the_stream() -> Result<()> {
        let device = Device::new_cuda_with_stream(0)?;
        let x = counting(0, &[3], &device)?;
        let positions = Tensor::new(&[0u32, 3], &device)?;
        x.fill_at(&ix![&positions], 9)?;
        let error = setitem::interop::candle::stream(&device)?
            .synchronize()
            .unwrap_err();
        assert_eq!((error.rule(), elements(&x)?), ("F2", vec![0, 1, 2]));
        Ok(())
    }

    #[test]
    #[ignore = "needs a CUDA device"]
    fn places_do_not_mix() -> Result<()> {
        let (host, device) = (
            counting(0, &[2], &Device::Cpu)?,
            counting(0, &[2], &Device::new_cuda(0)?)?,
        );
        for outcome in [
            host.assign_at(&ix![:], &device),
            device.assign_at(&ix![:], &host),
            host.fill_at(&ix![&device], 1),
        ] {
            assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Place);
        }
        device.fill_at(&ix![&host], 5)?;
        assert_eq!(elements(&device)?, [5, 5]);
        Ok(())
    }

    #[test]
    #[ignore = "needs a CUDA device"]
    fn writes_are_ordered_with_candles_kernels() -> Result<()> {
        for device in [Device::new_cuda(0)?, Device::new_cuda_with_stream(0)?] {
            let mut x = Tensor::zeros((2, 1 << 22), DType::F32, &device)?;
            for _ in 0..100 {
                x = (x + 1.0)?;
                x.assign_at(&ix![1, ::-1], &(x.get(0)? * 2.0)?)?;
            }
            let rows = x.to_vec2::<f32>()?;
            assert!(rows[0].iter().all(|&element| element == 100.0));
            assert!(rows[1].iter().all(|&element| element == 200.0));
        }
        Ok(())
    }
}

#[test]
fn a_float8_is_filled_and_converted_to() -> Result<()> {
    let x = Tensor::ones(2, DType::F32, &Device::Cpu)?.to_dtype(DType::F8E4M3)?;
    x.fill_at(&ix![0], 0)?;
    x.assign_cast_at(&ix![1], &Tensor::new(2.1f64, &Device::Cpu)?)?;
    assert_eq!(x.to_dtype(DType::F32)?.to_vec1::<f32>()?, [0.0, 2.0]);
    Ok(())
}

#[test]
fn a_broadcast_index_tensor_is_not_spread_out() -> Result<()> {
    let x = Tensor::zeros(2, DType::F32, &Device::Cpu)?;
    for dtype in [DType::U8, DType::U32, DType::I64] {
        let huge = Tensor::ones(1, dtype, &Device::Cpu)?.broadcast_as(1 << 61)?;
        assert!(x.fill_at(&ix![&huge], 1).is_err());
    }
    let ids = Tensor::new(&[1u32], &Device::Cpu)?.broadcast_as((3, 2))?;
    x.assign_at(&ix![&ids], &Tensor::new(&[5f32, 6.0], &Device::Cpu)?)?;
    assert_eq!(x.to_vec1::<f32>()?, [0.0, 6.0]);
    Ok(())
}

#[test]
fn a_target_that_is_tracked_or_repeats_elements_is_refused() -> Result<()> {
    let w = candle_core::Var::new(&[1f32, 1.0], &Device::Cpu)?;
    let y = w.exp()?;
    for tracked in [w.as_tensor(), &y] {
        assert!(
            tracked
                .fill_at(&ix![:], 7)
                .unwrap_err()
                .to_string()
                .contains("backward")
        );
    }
    assert_eq!(w.to_vec1::<f32>()?, [1.0; 2]);
    w.detach().fill_at(&ix![0], 7)?;
    assert_eq!(w.to_vec1::<f32>()?, [7.0, 1.0]);

    let x = Tensor::zeros(4, DType::F32, &Device::Cpu)?;
    for repeating in [x.broadcast_as((2, 4))?, x.unfold(0, 2, 1)?] {
        assert_eq!(repeating.fill_at(&ix![0], 1).unwrap_err().rule(), "M6");
    }
    assert_eq!(x.to_vec1::<f32>()?, [0.0; 4]);
    Ok(())
}

#[test]
fn options_take_tensors_that_share_the_target() -> Result<()> {
    let x = Tensor::new(&[1f32, 2.0, 4.0], &Device::Cpu)?;
    let options = setitem::Options::new().scale(&x).offset(0.5);
    x.assign_with_at(
        &ix![::-1],
        &Tensor::new(&[1u8, 2, 3], &Device::Cpu)?,
        options,
    )?;
    assert_eq!(x.to_vec1::<f32>()?, [12.5, 4.5, 1.5]);
    let taken = x.take_with_at(&ix![[0, 0, 2]], DType::I16, options)?;
    assert_eq!(taken.to_vec1::<i16>()?, [157, 57, 3]);
    Ok(())
}

fn accumulates_and_masks(device: &Device) -> Result<()> {
    let x = Tensor::new(&[1i64, 2, 4], device)?;
    x.accumulate_at(
        &ix![&Tensor::new(&[0u32, 2, 0], device)?],
        Reduction::Add,
        &x,
    )?;
    assert_eq!(x.to_vec1::<i64>()?, [6, 2, 6]);
    x.assign_where(
        &Tensor::new(&[0u8, 1, 7], device)?,
        &Tensor::new(&[7i64, 8, 9], device)?,
    )?;
    assert_eq!(x.take_at(&ix![[1, 0], None])?.to_vec2::<i64>()?, [[8], [6]]);
    assert_eq!(x.assign_where(&x, &x).unwrap_err().rule(), "U4");
    assert_eq!(x.to_vec1::<i64>()?, [6, 8, 9]);
    Ok(())
}

fn a_padded_float8_cache_goes_both_ways(device: &Device) -> Result<()> {
    let cache = Tensor::zeros(3, DType::F8E4M3, device)?;
    let slots = ix![&Tensor::new(&[2, u32::MAX, 0], device)?].padded();
    cache.assign_scaled_at(&slots, &Tensor::new(&[1f32, 5.0, 1000.0], device)?, 0.5)?;
    let by_candle = cache.to_device(&Device::Cpu)?.to_dtype(DType::F32)?;
    assert_eq!(by_candle.to_vec1::<f32>()?, [448.0, 0.0, 0.5]);
    assert_eq!(
        cache
            .take_scaled_at(&slots, DType::F32, 2.0)?
            .to_vec1::<f32>()?,
        [1.0, 0.0, 896.0]
    );
    Ok(())
}
