//! E1: what is missing or used up is an error, not a panic.

use setitem::cuda::Stream;
use setitem::cuda::cudarc::driver::{DriverError, sys::CUresult};
use setitem::{DType, ErrorKind, Place, Tensor, View, ViewMut, ix};

use crate::stand_in::{alone, count, counting};
use crate::{download, new_stream, upload};

#[test]
fn a_missing_driver_or_device_is_an_error() {
    let error = Stream::shared(1000).unwrap_err();
    let cause = error.to_string();
    match error.kind() {
        ErrorKind::Cuda => assert!(cause.starts_with("no CUDA driver: "), "{cause}"),
        ErrorKind::Place => assert!(cause.starts_with("there is no device cuda:1000"), "{cause}"),
        _ => panic!("{cause}"),
    }
}

/// The driver is found once for each process, so each setting needs a new one.
#[test]
#[ignore = "needs conformance/emulate-cuda"]
fn on_the_stand_in_an_unfit_driver_is_named() {
    for (setting, value, expected) in [
        ("DRIVER_VERSION", "11080", "too old: it supports CUDA 11.8"),
        ("CAPABILITY", "70", "too old: it has compute capability 7.0"),
        ("DEVICES", "0", "there is no device cuda:0"),
        ("MEMORY", "0", "cannot allocate 48 bytes on cuda:0"),
    ] {
        alone(&[(setting, value)], || {
            let cause = Stream::shared(0).unwrap_err().to_string();
            assert!(cause.contains(expected), "{cause}");
        });
    }
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn too_little_memory_is_an_error_and_changes_nothing() {
    let stream = new_stream();
    let (mut data, zero, one) = (
        upload(&stream, &[5u8; 4]),
        upload(&stream, &[0i64]),
        upload(&stream, &[1u8]),
    );
    let positions = View::from_cuda_with_strides(&stream, &zero, &[1 << 40], &[0], 0).unwrap();
    let mut x = ViewMut::from_cuda(&stream, &mut data, &[4]).unwrap();
    let error = x
        .assign(
            &ix![&positions],
            &View::from_cuda(&stream, &one, &[]).unwrap(),
        )
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.rule()),
        (ErrorKind::OutOfMemory, "A5"),
        "{error}"
    );
    assert_eq!(download(&stream, &data), [5; 4]);
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn an_error_that_cudarc_has_recorded_is_not_lost() {
    alone(&[], || {
        let stream = new_stream();
        let context = stream.as_cudarc().context();
        // As cudarc does when a stream fails to wait for a slice's event.
        let fail =
            || context.record_err::<()>(Err(DriverError(CUresult::CUDA_ERROR_INVALID_HANDLE)));
        let is_that = |error: setitem::Error| error.to_string().contains("INVALID_HANDLE");
        fail();
        assert!(stream.synchronize().is_err_and(is_that));

        // Nothing is written after it.
        let mut data = upload(&stream, &[5u8; 2]);
        fail();
        let filled =
            ViewMut::from_cuda(&stream, &mut data, &[2]).and_then(|mut x| x.fill(&ix![:], 1));
        assert!(filled.is_err_and(is_that));
        assert_eq!(download(&stream, &data), [5; 2]);

        // A drop cannot report it, and so leaves it.
        let host = Tensor::from_vec(vec![1u8; 9], &[9]).unwrap();
        let device = host.copy_to(stream.clone(), false).unwrap();
        fail();
        drop((host, device));
        assert!(stream.synchronize().is_err_and(is_that));
        stream.synchronize().unwrap();
    });
}

#[test]
#[ignore = "needs conformance/emulate-cuda"]
fn on_the_stand_in_live_tensors_do_not_push_scratch_out_of_its_pool() {
    // The pool keeps 16 KiB.
    alone(&[("MEMORY", "1048576")], || {
        let x = Tensor::zeros(&[100, 1024], DType::U8, Place::Cuda(0)).unwrap();
        let shift = || x.assign(&ix![1:9], &x.select(&ix![:8]).unwrap()).unwrap();
        shift();
        let [_, _, allocations, _] = counting(x.stream().unwrap(), shift);
        assert_eq!((allocations, count("pool growths")), (1, 0));
    });
}
