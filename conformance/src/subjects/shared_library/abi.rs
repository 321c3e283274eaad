//! The structs and functions of `setitem.h`, as its callers see them.

use setitem_reference::{DType, Reduction};
use std::ffi::{c_char, c_int, c_void};

pub const OK: c_int = 0;
pub const UNSUPPORTED: c_int = 7;
pub const INTERNAL_ERROR: c_int = 8;

pub const INTEGER: i32 = 1;
pub const SLICE: i32 = 2;
pub const NEW_AXIS: i32 = 3;
pub const ELLIPSIS: i32 = 4;
pub const ARRAY: i32 = 5;

/// `kDLCPU`, and its one device.
pub const CPU: [i32; 2] = [1, 0];

#[repr(C)]
pub struct Tensor {
    pub data: *mut u8,
    pub device: [i32; 2],
    pub ndim: i32,
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

#[repr(C)]
pub struct Item {
    pub kind: i32,
    /// The start, the stop and the step.
    pub numbers: [i64; 3],
    pub array: *const Tensor,
}

#[repr(C)]
pub struct List(pub *const i64, pub usize);

#[repr(C)]
pub struct Options {
    pub size: usize,
    pub padded: i32,
    pub reduction: i32,
    pub mask: *const Tensor,
    pub scale: *const Tensor,
    pub offset: *const Tensor,
    pub cuda_stream: *mut c_void,
    pub threads: usize,
}

type T = *const Tensor;
pub type Text = unsafe extern "C" fn() -> *const c_char;
/// `setitem_assign` and `setitem_gather`.
pub type ByIndex = unsafe extern "C" fn(T, *const Item, usize, T, *const Options) -> c_int;
pub type ByLists = unsafe extern "C" fn(T, *const [List; 6], T, *const Options) -> c_int;
pub type GradientByIndex =
    unsafe extern "C" fn(T, *const Item, usize, T, T, *const Options) -> c_int;
pub type GradientByLists = unsafe extern "C" fn(T, *const [List; 6], T, T, *const Options) -> c_int;
pub type SelectedShape =
    unsafe extern "C" fn(T, *const Item, usize, *mut i64, *mut i32, *const Options) -> c_int;

/// `DLDataTypeCode`.
pub fn code(dtype: DType) -> u8 {
    match dtype {
        DType::Bool => 6,
        DType::BF16 => 4,
        DType::F8E4M3 => 10,
        DType::F8E5M2 => 12,
        _ if dtype.is_signed_integer() => 0,
        _ if dtype.is_integer() => 1,
        _ if dtype.part().is_some() => 5,
        _ => 2,
    }
}

pub fn reduction(reduction: Option<Reduction>) -> i32 {
    match reduction {
        None => 0,
        Some(Reduction::Add) => 1,
        Some(Reduction::Multiply) => 2,
        Some(Reduction::Minimum) => 3,
        Some(Reduction::Maximum) => 4,
    }
}
