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
//! Every float8 is [`DType::Bits8`]. The 4-bit and 6-bit floats are refused.

use std::ops::Range;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::{DType, DynView, DynViewMut, Error, Result};

/// The tensor called `name` in the bytes of a whole file.
///
/// Each call parses the header. For many tensors, parse it once with [`SafeTensors::deserialize`], and convert each
/// [`TensorView`] with `DynView::try_from`.
pub fn view<'a>(file: &'a [u8], name: &str) -> Result<DynView<'a>> {
    let (bytes, dtype, shape) = locate(file, name)?;
    DynView::from_bytes(&file[bytes], dtype, &shape)
}

/// As [`view`], for writing: over a mutable memory map, it edits the file in place.
pub fn view_mut<'a>(file: &'a mut [u8], name: &str) -> Result<DynViewMut<'a>> {
    let (bytes, dtype, shape) = locate(file, name)?;
    DynViewMut::from_bytes(&mut file[bytes], dtype, &shape)
}

impl<'a> TryFrom<&TensorView<'a>> for DynView<'a> {
    type Error = Error;

    fn try_from(tensor: &TensorView<'a>) -> Result<Self> {
        Self::from_bytes(tensor.data(), dtype_of(tensor.dtype())?, tensor.shape())
    }
}

impl<'a> TryFrom<TensorView<'a>> for DynView<'a> {
    type Error = Error;

    fn try_from(tensor: TensorView<'a>) -> Result<Self> {
        Self::try_from(&tensor)
    }
}

fn locate(file: &[u8], name: &str) -> Result<(Range<usize>, DType, Vec<usize>)> {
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
    Ok((bytes, dtype_of(info.dtype)?, info.shape.clone()))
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
        Dtype::F16 => DType::F16,
        Dtype::BF16 => DType::BF16,
        Dtype::F32 => DType::F32,
        Dtype::F64 => DType::F64,
        Dtype::C64 => DType::Complex64,
        other => match DType::bits(other.bitsize()) {
            Some(opaque) => opaque,
            None => fail!(
                DType,
                "M1",
                "cannot view {other}: its elements take {} bits, not whole bytes",
                other.bitsize()
            ),
        },
    })
}
