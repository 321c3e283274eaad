//! E1: what is missing or used up is an error, not a panic.

use std::process::Command;

use setitem::cuda::Stream;
use setitem::{ErrorKind, View, ViewMut, ix};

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
    if let Ok(expected) = std::env::var("EXPECTED_ERROR") {
        let cause = Stream::shared(0).unwrap_err().to_string();
        return assert!(cause.contains(&expected), "{cause}");
    }
    for (setting, value, expected) in [
        ("DRIVER_VERSION", "11080", "too old: it supports CUDA 11.8"),
        ("CAPABILITY", "70", "too old: it has compute capability 7.0"),
        ("DEVICES", "0", "there is no device cuda:0"),
        ("MEMORY", "0", "cannot allocate 48 bytes on cuda:0"),
    ] {
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "an_unfit_driver_is_named"])
            .env(format!("EMULATE_CUDA_{setting}"), value)
            .env("EXPECTED_ERROR", expected)
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&child.stdout);
        assert!(report.contains("1 passed"), "{report}");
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
    let positions = View::from_cuda_with_strides(&stream, &zero, &[1 << 42], &[0], 0).unwrap();
    let mut x = ViewMut::from_cuda(&stream, &mut data, &[4]).unwrap();
    let error = x
        .assign(
            &ix![&positions],
            &View::from_cuda(&stream, &one, &[]).unwrap(),
        )
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
    assert_eq!(download(&stream, &data), [5; 4]);
}
