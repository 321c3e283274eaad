use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering};

use setitem::interop::dlpack::{Format, ManagedTensor};
use setitem::{DType, ErrorKind, Meta, Place, Result, Tensor, ix};

// A producer's own declarations of the structs in `dlpack.h`.

const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;
const SUB_BYTE_IS_PADDED: u64 = 4;

#[repr(C)]
struct Device {
    kind: i32,
    id: i32,
}

#[repr(C)]
struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

#[repr(C)]
struct Description {
    data: *mut c_void,
    device: Device,
    ndim: i32,
    dtype: DataType,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Description,
}

#[repr(C)]
struct Legacy {
    tensor: Description,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

const INT32: DataType = DataType {
    code: 0,
    bits: 32,
    lanes: 1,
};

fn describe(data: *mut i32, shape: &[i64], strides: &[i64]) -> Description {
    Description {
        data: data.cast(),
        device: Device { kind: 1, id: 0 },
        ndim: shape.len() as i32,
        dtype: INT32,
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset: 0,
    }
}

/// Imports `tensor` after `edit`, gives the outcome to `check`, and sees that the deleter runs once, when it should.
fn import(
    tensor: Description,
    edit: impl FnOnce(&mut Versioned),
    check: impl FnOnce(Result<&mut ManagedTensor>),
) {
    unsafe extern "C" fn count(managed: *mut Versioned) {
        // SAFETY: the context is the counter below.
        unsafe { &*(*managed).context.cast::<AtomicUsize>() }.fetch_add(1, Ordering::Relaxed);
    }
    let deleted = AtomicUsize::new(0);
    let mut managed = Versioned {
        version: [1, 0],
        context: (&raw const deleted).cast_mut().cast(),
        deleter: Some(count),
        flags: 0,
        tensor,
    };
    edit(&mut managed);
    // SAFETY: the struct and its elements outlive the import.
    let mut imported =
        unsafe { ManagedTensor::from_raw(NonNull::from(&mut managed).cast(), Format::Versioned) };
    check(imported.as_mut().map_err(|error| error.clone()));
    assert_eq!(
        deleted.load(Ordering::Relaxed),
        usize::from(imported.is_err())
    );
    drop(imported);
    assert_eq!(deleted.load(Ordering::Relaxed), 1);
}

fn elements(tensor: &ManagedTensor) -> Vec<i32> {
    tensor
        .view()
        .unwrap()
        .into_typed::<i32>()
        .unwrap()
        .to_vec()
        .unwrap()
}

#[test]
fn honours_the_byte_offset_and_negative_strides() {
    let mut data = [0, 1, 2, 3, 4, 5];
    let tensor = describe(data.as_mut_ptr(), &[3], &[-2]);
    import(
        tensor,
        |managed| managed.tensor.byte_offset = 20,
        |imported| {
            let imported = imported.unwrap();
            assert_eq!(elements(imported), [5, 3, 1]);
            imported
                .view_mut()
                .unwrap()
                .fill(&ix![1:], 9.into())
                .unwrap();
        },
    );
    assert_eq!(data, [0, 9, 2, 9, 4, 5]);
}

#[test]
fn null_means_row_major_or_nothing() {
    let mut data = [0, 1, 2, 3];
    let square = describe(data.as_mut_ptr(), &[2, 2], &[]);
    import(
        square,
        |managed| managed.tensor.strides = ptr::null(),
        |imported| {
            assert_eq!(imported.unwrap().view().unwrap().strides(), [2, 1]);
        },
    );
    import(
        describe(&raw mut data[3], &[], &[]),
        |managed| managed.tensor.shape = ptr::null(),
        |imported| {
            assert_eq!(elements(imported.unwrap()), [3]);
        },
    );
    import(
        describe(ptr::null_mut(), &[0, 2], &[2, 1]),
        |_| (),
        |imported| {
            imported
                .unwrap()
                .view_mut()
                .unwrap()
                .fill(&ix![:, 1], 1.into())
                .unwrap();
        },
    );
}

#[test]
fn read_only_and_broadcast_tensors_are_only_read() {
    let mut data = [7];
    for (flags, stride, kind) in [
        (READ_ONLY, 1, ErrorKind::ReadOnly),
        (0, 0, ErrorKind::SelfOverlap),
    ] {
        let (shape, strides) = ([2 - stride], [stride]);
        import(
            describe(data.as_mut_ptr(), &shape, &strides),
            |managed| managed.flags = flags,
            |imported| {
                let imported = imported.unwrap();
                assert_eq!(imported.view_mut().unwrap_err().kind(), kind);
                assert_eq!(elements(imported)[0], 7);
            },
        );
    }
}

#[test]
fn a_refused_tensor_is_deleted() {
    type Edit = fn(&mut Versioned);
    let refusals: [(Edit, ErrorKind); 12] = [
        (|managed| managed.version = [2, 0], ErrorKind::Foreign),
        (|managed| managed.tensor.device.kind = 8, ErrorKind::Place),
        (
            |managed| managed.tensor.device = Device { kind: 2, id: -1 },
            ErrorKind::Place,
        ),
        (|managed| managed.tensor.dtype.bits = 24, ErrorKind::DType),
        (|managed| managed.tensor.dtype.code = 200, ErrorKind::DType),
        (|managed| managed.tensor.ndim = -1, ErrorKind::Shape),
        (
            |managed| managed.tensor.ndim = i32::MAX,
            ErrorKind::RankLimit,
        ),
        (
            |managed| managed.tensor.shape = ptr::null(),
            ErrorKind::Shape,
        ),
        (|managed| managed.tensor.shape = &-1, ErrorKind::Shape),
        (
            |managed| managed.tensor.strides = &i64::MAX,
            ErrorKind::OutOfBounds,
        ),
        (
            |managed| managed.tensor.data = ptr::null_mut(),
            ErrorKind::OutOfBounds,
        ),
        (
            |managed| managed.tensor.byte_offset = u64::MAX,
            ErrorKind::OutOfBounds,
        ),
    ];
    let mut data = [0; 2];
    for (edit, kind) in refusals {
        import(describe(data.as_mut_ptr(), &[2], &[1]), edit, |imported| {
            assert_eq!(imported.unwrap_err().kind(), kind);
        });
    }
}

#[test]
fn device_memory_is_not_viewed_by_the_host() {
    let on_device = |managed: &mut Versioned| managed.tensor.device = Device { kind: 2, id: 1 };
    import(
        describe(ptr::without_provenance_mut(256), &[2], &[1]),
        on_device,
        |imported| {
            let imported = imported.unwrap();
            assert_eq!(imported.place(), Place::Cuda(1));
            assert_eq!(imported.view().unwrap_err().kind(), ErrorKind::Place);
        },
    );
}

#[test]
fn unnamed_types_are_bits() {
    let dtype = |code, bits, lanes, flags| {
        let mut found = None;
        let edit = |managed: &mut Versioned| {
            (managed.tensor.dtype, managed.flags) = (DataType { code, bits, lanes }, flags);
        };
        import(describe(ptr::null_mut(), &[0], &[1]), edit, |imported| {
            found = imported
                .ok()
                .filter(|tensor| tensor.type_code() == code)
                .map(|tensor| tensor.dtype());
        });
        found
    };
    assert_eq!(dtype(10, 8, 1, 0), Some(DType::F8E4M3));
    assert_eq!(dtype(11, 8, 1, 0), Some(DType::Bits8));
    assert_eq!(dtype(5, 32, 1, 0), Some(DType::Bits32));
    assert_eq!(dtype(2, 32, 4, 0), Some(DType::Bits128));
    assert_eq!(dtype(17, 4, 2, 0), Some(DType::Bits8));
    assert_eq!(dtype(17, 4, 2, SUB_BYTE_IS_PADDED), None);
    assert_eq!(dtype(17, 4, 1, 0), None);
    assert_eq!(dtype(15, 8, 1, 0), None);
}

#[test]
fn a_legacy_tensor_may_have_no_deleter() {
    let mut data = [1, 2];
    let mut managed = Legacy {
        tensor: describe(data.as_mut_ptr(), &[2], &[1]),
        context: ptr::null_mut(),
        deleter: None,
    };
    // SAFETY: the struct and its elements outlive the import.
    let imported =
        unsafe { ManagedTensor::from_raw(NonNull::from(&mut managed).cast(), Format::Legacy) };
    assert_eq!(elements(&imported.unwrap()), [1, 2]);
}

fn take(pointer: Result<NonNull<c_void>>, format: Format) -> ManagedTensor {
    // SAFETY: it was just exported in this format.
    unsafe { ManagedTensor::from_raw(pointer.unwrap(), format) }.unwrap()
}

#[test]
fn an_export_is_a_loan_until_its_deleter_runs() -> Result<()> {
    for format in [Format::Versioned, Format::Legacy] {
        let mut x = Tensor::from_vec(vec![0, 1, 2, 3, 4, 5], &[6])?;
        let whole = x.clone();
        x.set_meta(
            Meta::new(DType::I32, &[3])?
                .with_strides(&[-2])?
                .with_byte_offset(20)?,
        )?;
        let mut imported = take(ManagedTensor::lend_mut(&x)?.into_raw(format), format);
        drop(x);
        assert_eq!(whole.to_vec::<i32>().unwrap_err().kind(), ErrorKind::Lent);
        imported.view_mut()?.fill(&ix![0], 9.into())?;
        std::thread::spawn(move || drop(imported)).join().unwrap();
        assert_eq!(whole.to_vec::<i32>()?, [0, 1, 2, 3, 4, 9]);
    }
    Ok(())
}

#[test]
fn a_read_only_export_stays_read_only() -> Result<()> {
    let x = Tensor::from_vec(vec![1, 2], &[2])?;
    let imported = take(
        ManagedTensor::lend(&x)?.into_raw(Format::Versioned),
        Format::Versioned,
    );
    assert!(imported.is_read_only());
    assert_eq!(x.to_vec::<i32>()?, elements(&imported));
    assert_eq!(x.fill(&ix![0], 0).unwrap_err().kind(), ErrorKind::Lent);
    assert_eq!(
        imported.into_raw(Format::Legacy).unwrap_err().kind(),
        ErrorKind::ReadOnly
    );
    x.fill(&ix![0], 0)
}

#[test]
fn a_float8_goes_out_under_its_code_and_comes_back() -> Result<()> {
    for dtype in [DType::F8E4M3, DType::F8E5M2] {
        let x = Tensor::zeros(&[1], dtype, Place::Cpu)?;
        let raw = ManagedTensor::lend(&x)?.into_raw(Format::Versioned)?;
        // SAFETY: it was just exported, in that format.
        let back = unsafe { ManagedTensor::from_raw(raw, Format::Versioned)? };
        assert_eq!(back.view()?.dtype(), dtype);
    }
    Ok(())
}

#[test]
fn what_dlpack_cannot_name_is_not_exported() -> Result<()> {
    for dtype in [DType::String, DType::Bits8] {
        let x = Tensor::zeros(&[1], dtype, Place::Cpu)?;
        assert_eq!(
            ManagedTensor::lend(&x).unwrap_err().kind(),
            ErrorKind::DType
        );
    }
    Ok(())
}

#[test]
#[cfg(feature = "cuda")]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn each_end_waits_for_its_stream() -> Result<()> {
    use setitem::cuda::Stream;

    let x = Tensor::zeros(&[3], DType::I32, Place::Cuda(0))?;
    let other = Stream::new(x.stream()?.as_cudarc().context().new_stream().unwrap())?;
    let mut lent = ManagedTensor::lend_mut(&x)?;
    lent.cuda_view_mut()?.fill(&ix![:], 1.into())?;
    let mut imported = take(lent.into_raw(Format::Versioned), Format::Versioned);
    assert_eq!(imported.cuda_view().unwrap_err().kind(), ErrorKind::State);
    // SAFETY: the export waited for the producer's work.
    unsafe {
        imported.bind_stream(&other)?;
        assert!(imported.bind_stream(&other).is_err());
    }
    assert_eq!(
        imported.cuda_view()?.into_typed::<i32>()?.to_vec()?,
        [1, 1, 1]
    );
    imported.cuda_view_mut()?.fill(&ix![1], 2.into())?;
    drop(imported);
    assert_eq!(x.to_vec::<i32>()?, [1, 2, 1]);
    Ok(())
}

#[test]
fn a_copy_says_so_and_goes_on_saying_so() {
    for flags in [0, IS_COPIED] {
        let mut data = [0];
        let mut managed = Versioned {
            version: [1, 0],
            context: ptr::null_mut(),
            deleter: None,
            flags,
            tensor: describe(data.as_mut_ptr(), &[1], &[1]),
        };
        // SAFETY: the struct and its element outlive both imports.
        unsafe {
            let mut imported =
                ManagedTensor::from_raw(NonNull::from(&mut managed).cast(), Format::Versioned)
                    .unwrap();
            assert_eq!(imported.is_copy(), flags != 0);
            // A write to a copy would be lost.
            assert_eq!(imported.view_mut().is_err(), flags != 0);
            let passed_on = imported.into_raw(Format::Versioned).unwrap();
            assert_eq!(
                ManagedTensor::from_raw(passed_on, Format::Versioned)
                    .unwrap()
                    .is_copy(),
                flags != 0
            );
        }
    }
}

#[test]
fn opaque_types_mix_only_with_their_own_kind() {
    let (e4m3, e5m2, two_i16, four_u8) = ((10, 8, 1), (12, 8, 1), (0, 16, 2), (1, 8, 4));
    for (to, from) in [
        (e4m3, e4m3),
        (e5m2, e4m3),
        (two_i16, two_i16),
        (two_i16, four_u8),
    ] {
        let typed = |(code, bits, lanes)| {
            move |managed: &mut Versioned| managed.tensor.dtype = DataType { code, bits, lanes }
        };
        let (mut x, mut value) = ([0], [0x38]);
        import(describe(x.as_mut_ptr(), &[1], &[1]), typed(to), |x| {
            import(
                describe(value.as_mut_ptr(), &[1], &[1]),
                typed(from),
                |value| {
                    let value = value.unwrap();
                    let assigned = x
                        .unwrap()
                        .view_mut()
                        .unwrap()
                        .assign(&ix![:], &value.view().unwrap());
                    assert_eq!(assigned.is_ok(), to == from);
                    value.view_mut().unwrap().fill(&ix![:], 0.into()).unwrap();
                },
            );
        });
        assert_eq!((x, value), ([if to == from { 0x38 } else { 0 }], [0]));
    }
}
