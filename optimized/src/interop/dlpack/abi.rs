//! The C structs of DLPack 1.3, and its codes for dtypes and devices.

use std::ffi::c_void;

/// `DLDataType`.
pub(super) use crate::layout::foreign::ForeignType as DataType;
use crate::{DType, Place, Result};

pub(super) const VERSION: Version = Version { major: 1, minor: 3 };
pub(super) const READ_ONLY: u64 = 1;
pub(super) const IS_COPIED: u64 = 1 << 1;
pub(super) const SUB_BYTE_IS_PADDED: u64 = 1 << 2;

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Version {
    pub major: u32,
    pub minor: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(super) struct DLDevice {
    pub kind: i32,
    pub id: i32,
}

/// DLPack's struct of that name, which describes elements and owns nothing. Cast a pointer from any bindings to it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DLTensor {
    pub(super) data: *mut c_void,
    pub(super) device: DLDevice,
    pub(super) ndim: i32,
    pub(super) dtype: DataType,
    pub(super) shape: *const i64,
    /// In elements. Before version 1.2, null for row-major.
    pub(super) strides: *const i64,
    pub(super) byte_offset: u64,
}

/// `DLManagedTensorVersioned`. The fields before `flags` stay where they are in every version.
#[repr(C)]
pub(super) struct Versioned {
    pub version: Version,
    pub context: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub tensor: DLTensor,
}

/// `DLManagedTensor`.
#[repr(C)]
pub(super) struct Legacy {
    pub tensor: DLTensor,
    pub context: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_PINNED_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;

impl DLDevice {
    pub fn of(place: Place) -> Self {
        let (kind, id) = match place {
            Place::Cpu => (CPU, 0),
            Place::Cuda(ordinal) => (CUDA, ordinal.cast_signed()),
        };
        Self { kind, id }
    }

    #[inline]
    pub fn place(self) -> Result<Place> {
        match self.kind {
            CPU => Ok(Place::Cpu),
            _ => self.other_place(),
        }
    }

    #[inline(never)]
    fn other_place(self) -> Result<Place> {
        let Self { kind, id } = self;
        match (kind, u32::try_from(id)) {
            (CUDA_PINNED_HOST, _) => Ok(Place::Cpu),
            (CUDA | CUDA_MANAGED, Ok(ordinal)) => Ok(Place::Cuda(ordinal)),
            _ => fail!(
                Place,
                "A1",
                "the DLPack tensor is on device {id} of type {kind}, which is neither the CPU nor a CUDA device"
            ),
        }
    }
}

const INT: u8 = 0;
const UINT: u8 = 1;
const FLOAT: u8 = 2;
const BFLOAT: u8 = 4;
const COMPLEX: u8 = 5;
const BOOL: u8 = 6;
const LAST_FLOAT8: u8 = 14;
const FLOAT4: u8 = 17;

const NAMED: [(DType, u8); 17] = [
    (DType::Bool, BOOL),
    (DType::I8, INT),
    (DType::I16, INT),
    (DType::I32, INT),
    (DType::I64, INT),
    (DType::U8, UINT),
    (DType::U16, UINT),
    (DType::U32, UINT),
    (DType::U64, UINT),
    (DType::F8E4M3, DataType::E4M3FN.code),
    (DType::F8E5M2, DataType::E5M2.code),
    (DType::F16, FLOAT),
    (DType::BF16, BFLOAT),
    (DType::F32, FLOAT),
    (DType::F64, FLOAT),
    (DType::Complex64, COMPLEX),
    (DType::Complex128, COMPLEX),
];

/// The dtype for each code, and each size up to 16 bytes.
static BY_CODE: [[Option<DType>; 17]; LAST_FLOAT8 as usize + 1] = {
    let (mut table, mut entry) = ([[None; _]; _], 0);
    while entry < NAMED.len() {
        let (dtype, code) = NAMED[entry];
        table[code as usize][dtype.size()] = Some(dtype);
        entry += 1;
    }
    table
};

impl DataType {
    pub fn of(dtype: DType) -> Result<Self> {
        match NAMED.into_iter().find(|(ours, _)| *ours == dtype) {
            Some((_, code)) => Ok(Self {
                code,
                bits: (8 * dtype.size()) as u8,
                lanes: 1,
            }),
            None => fail!(DType, "M1", "DLPack has no code for {dtype}"),
        }
    }

    /// The dtype of this type, if we name it.
    #[inline(always)]
    pub fn named(self) -> Option<DType> {
        let Self { code, bits, lanes } = self;
        let sizes = BY_CODE.get(usize::from(code))?;
        (*sizes.get(usize::from(bits / 8))?).filter(|_| lanes == 1 && bits % 8 == 0)
    }

    /// A type that we do not name, or a vector of lanes, is opaque bits.
    #[cold]
    pub fn opaque(self, flags: u64) -> Result<DType> {
        let Self { code, bits, lanes } = self;
        let is_known = code <= LAST_FLOAT8 || (code, bits) == (FLOAT4, 4);
        let is_padded = flags & SUB_BYTE_IS_PADDED != 0 && bits % 8 != 0;
        match DType::bits(usize::from(bits) * usize::from(lanes)) {
            Some(dtype) if is_known && !is_padded => Ok(dtype),
            _ => fail!(
                DType,
                "M1",
                "cannot view DLPack type code {code} with {lanes} lanes of {bits} bits: \
                 an element must be a known type that fills 1, 2, 4, 8 or 16 bytes"
            ),
        }
    }
}
