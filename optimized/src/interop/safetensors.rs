//! Views of the tensors in a [`safetensors`] file, at any alignment. Map the file, and only the pages that a call
//! selects are read.
//!
//! ```
//! use setitem::interop::safetensors::{view, view_mut};
//! use setitem::{ViewMut, ix};
//!
//! # let header = br#"{"weight":{"dtype":"U8","shape":[2,2],"data_offsets":[0,4]}}"#;
//! # let mut file = [&(header.len() as u64).to_le_bytes()[..], header, &[1, 2, 3, 4]].concat();
//! // `file` is the bytes of the whole file, such as a `memmap2::MmapMut`. "weight" is [[1, 2], [3, 4]].
//! view_mut(&mut file, "weight")?.fill(&ix![0, -1], 9.into())?;
//!
//! let mut shard = [0.0f32; 2];
//! ViewMut::from_slice(&mut shard, &[2])?.assign_cast(&ix![:], &view(&file, "weight")?.slice(&ix![:, 1])?)?;
//! assert_eq!(shard, [9.0, 4.0]);
//! # Ok::<(), setitem::Error>(())
//! ```
//!
//! A float8 other than E4M3 and E5M2 is [`DType::Bits8`], and its view remembers which: two formats never mix (S8). The 4-bit
//! and 6-bit floats are refused.

use std::ops::Range;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::layout::foreign::ForeignType;
use crate::layout::operand::{Borrowed, Destination, Permission, Source};
use crate::{Cpu, DType, DynView, DynViewMut, Error, Result};

/// The tensor called `name` in the bytes of a whole file.
///
/// Each call parses the header. For many tensors, parse it once with [`SafeTensors::deserialize`], and convert each
/// [`TensorView`] with `DynView::try_from`.
pub fn view<'a>(file: &'a [u8], name: &str) -> Result<DynView<'a>> {
    let (bytes, dtype, shape) = locate(file, name)?;
    Ok(DynView::new(
        typed(Source::of_bytes, &file[bytes], dtype, &shape)?,
        Cpu,
    ))
}

/// As [`view`], for writing: over a mutable memory map, it edits the file in place.
pub fn view_mut<'a>(file: &'a mut [u8], name: &str) -> Result<DynViewMut<'a>> {
    let (bytes, dtype, shape) = locate(file, name)?;
    Ok(DynViewMut::new(
        typed(Destination::of_bytes, &mut file[bytes], dtype, &shape)?,
        Cpu,
    ))
}

impl<'a> TryFrom<&TensorView<'a>> for DynView<'a> {
    type Error = Error;

    fn try_from(tensor: &TensorView<'a>) -> Result<Self> {
        Ok(Self::new(
            typed(
                Source::of_bytes,
                tensor.data(),
                tensor.dtype(),
                tensor.shape(),
            )?,
            Cpu,
        ))
    }
}

impl<'a> TryFrom<TensorView<'a>> for DynView<'a> {
    type Error = Error;

    fn try_from(tensor: TensorView<'a>) -> Result<Self> {
        Self::try_from(&tensor)
    }
}

fn locate(file: &[u8], name: &str) -> Result<(Range<usize>, Dtype, Vec<usize>)> {
    let (header_len, metadata) = SafeTensors::read_metadata(file)
        .map_err(|cause| error!(Foreign, "E1", "not a valid safetensors file: {cause}"))?;
    let Some(info) = metadata.info(name) else {
        fail!(Foreign, "E1", "the file has no tensor called {name:?}");
    };
    // The data follows the header, which follows its own length.
    let data = size_of::<u64>() + header_len;
    let (start, end) = info.data_offsets;
    if end > file.len() - data {
        fail!(OutOfBounds, "M5", "tensor {name:?} ends past the file");
    }
    let bytes = data + start..data + end;
    Ok((bytes, info.dtype, info.shape.clone()))
}

fn typed<'a, A: Permission, Bytes>(
    borrow: fn(Bytes, DType) -> Result<Borrowed<'a, A>>,
    bytes: Bytes,
    dtype: Dtype,
    shape: &[usize],
) -> Result<Borrowed<'a, A>> {
    let float8 = match dtype {
        Dtype::F8_E4M3FNUZ => ForeignType::E4M3FNUZ,
        Dtype::F8_E5M2FNUZ => ForeignType::E5M2FNUZ,
        Dtype::F8_E8M0 => ForeignType::E8M0,
        _ => return borrow(bytes, dtype_of(dtype)?)?.reshaped(shape),
    };
    Ok(borrow(bytes, DType::Bits8)?
        .reshaped(shape)?
        .standing_for(float8))
}

fn dtype_of(dtype: Dtype) -> Result<DType> {
    if cfg!(target_endian = "big") && dtype.bitsize() > 8 {
        fail!(
            DType,
            "M1",
            "the file's {dtype} is little-endian, and this machine is not"
        );
    }
    Ok(match dtype {
        Dtype::BOOL => DType::Bool,
        Dtype::I8 => DType::I8,
        Dtype::I16 => DType::I16,
        Dtype::I32 => DType::I32,
        Dtype::I64 => DType::I64,
        Dtype::U8 => DType::U8,
        Dtype::U16 => DType::U16,
        Dtype::U32 => DType::U32,
        Dtype::U64 => DType::U64,
        Dtype::F8_E4M3 => DType::F8E4M3,
        Dtype::F8_E5M2 => DType::F8E5M2,
        Dtype::F16 => DType::F16,
        Dtype::BF16 => DType::BF16,
        Dtype::F32 => DType::F32,
        Dtype::F64 => DType::F64,
        Dtype::C64 => DType::Complex64,
        other if other.bitsize() % 8 == 0 => fail!(
            DType,
            "M1",
            "cannot view {other}, a type that is not known here"
        ),
        other => fail!(
            DType,
            "M1",
            "cannot view {other}: its elements take {} bits, not whole bytes",
            other.bitsize()
        ),
    })
}
