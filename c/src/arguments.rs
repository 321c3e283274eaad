//! The structs that C passes, and the checks that turn them into Rust's values.

use std::ffi::c_void;
use std::{ptr, slice};

use setitem::interop::dlpack::DLTensor;
use setitem::{Attributes, Reduction};

use crate::failure::{Result, refuse};

/// The most axes that a tensor or a selection can have.
pub const SETITEM_MAX_RANK: usize = 16;
const _: () = assert!(SETITEM_MAX_RANK == setitem::MAX_RANK);

/// The kinds of `setitem_item`.
pub const SETITEM_INTEGER: i32 = 1;
pub const SETITEM_SLICE: i32 = 2;
pub const SETITEM_NEW_AXIS: i32 = 3;
pub const SETITEM_ELLIPSIS: i32 = 4;
pub const SETITEM_ARRAY: i32 = 5;

/// The reductions of `setitem_options`.
pub const SETITEM_REPLACE: i32 = 0;
pub const SETITEM_ADD: i32 = 1;
pub const SETITEM_MULTIPLY: i32 = 2;
pub const SETITEM_MINIMUM: i32 = 3;
pub const SETITEM_MAXIMUM: i32 = 4;

/// No valid index or list is longer (I1).
const LONGEST_LIST: usize = 1024;
/// A larger size of options is taken for one that was never set.
const LARGEST_OPTIONS: usize = 4096;

/// One item of an index. The functions at the end of this header make them.
#[repr(C)]
pub struct Item {
    pub kind: i32,
    /// The integer, or where the slice starts.
    pub start: i64,
    pub stop: i64,
    pub step: i64,
    /// Positions, of any integer dtype, or a mask of bools.
    pub array: *const DLTensor,
}

/// `entries` may be NULL if `len` is 0.
#[repr(C)]
pub struct List {
    pub entries: *const i64,
    pub len: usize,
}

/// A selection as Paddle's `set_value` operator spells it (rules S1 to S5).
#[repr(C)]
pub struct Lists {
    pub starts: List,
    pub ends: List,
    pub steps: List,
    pub axes: List,
    pub decrease_axes: List,
    pub none_axes: List,
}

/// Start from `setitem_default_options()`. Every field but `size` is then 0, which asks for nothing.
///
/// Each selected element becomes `element reduction (value * scale + offset)`, wherever the mask is true. The mask, the
/// scale and the offset broadcast to the shape of the selection, so a number is a tensor of rank 0.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// The size of this struct in the caller's header. Later versions add fields at the end.
    pub size: usize,
    /// If not 0, an entry of an index array outside its axis, or negative, is skipped, and reads as zero (rule F5).
    pub padded: i32,
    /// `SETITEM_ADD` or one of its kin. Repeated positions all apply, in order (rule U2).
    pub reduction: i32,
    /// Bools (rule U4).
    pub mask: *const DLTensor,
    /// Floats. Into an integer dtype, the result rounds to the nearest and saturates (rule C6).
    pub scale: *const DLTensor,
    /// Floats, as the scale.
    pub offset: *const DLTensor,
    /// The `cudaStream_t` for a call on a CUDA device. NULL is the legacy default stream.
    pub cuda_stream: *mut c_void,
    /// The most threads for this call, the caller's included. 0 leaves that to `setitem_set_max_threads`.
    pub threads: usize,
}

/// A pointer that may be null.
///
/// # Safety
/// If it is aligned and not null, it points to a `T` that stays unchanged for `'a`.
#[inline(always)]
pub unsafe fn optional<'a, T>(pointer: *const T, name: &str) -> Result<Option<&'a T>> {
    if !pointer.is_aligned() {
        refuse!("E1", "{name} is misaligned, at {pointer:p}");
    }
    // SAFETY: it is aligned, and so null or valid.
    Ok(unsafe { pointer.as_ref() })
}

/// # Safety
/// As for [`optional`].
#[inline(always)]
pub unsafe fn required<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    check_pointer(pointer, name)?;
    // SAFETY: it is aligned and not null, and so valid.
    Ok(unsafe { &*pointer })
}

#[inline(always)]
pub fn check_pointer<T>(pointer: *const T, name: &str) -> Result<()> {
    if pointer.is_null() {
        refuse!("E1", "{name} is NULL");
    }
    if !pointer.is_aligned() {
        refuse!("E1", "{name} is misaligned, at {pointer:p}");
    }
    Ok(())
}

/// `rule` is the one that too long a list breaks.
///
/// # Safety
/// If `first` is aligned and not null, and `len` is within the limit, it has `len` entries that stay unchanged for `'a`.
#[inline(always)]
pub unsafe fn list<'a, T>(
    first: *const T,
    len: usize,
    name: &str,
    rule: &'static str,
) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    if len > LONGEST_LIST {
        refuse!(
            rule,
            "{name} has {len} entries, and the limit is {LONGEST_LIST}"
        );
    }
    check_pointer(first, name)?;
    // SAFETY: it is aligned and not null, and so has `len` entries.
    Ok(unsafe { slice::from_raw_parts(first, len) })
}

impl Lists {
    /// # Safety
    /// `lists` is as for [`optional`], and each of the six as for [`list`].
    pub unsafe fn read<'a>(lists: *const Self) -> Result<Attributes<'a>> {
        // SAFETY: each list has its `len` entries.
        let read = |own: &List, name, rule| unsafe { list(own.entries, own.len, name, rule) };
        // SAFETY: it is null, misaligned or valid.
        let lists = unsafe { required(lists, "attributes")? };
        Ok(Attributes {
            starts: read(&lists.starts, "starts", "S1")?,
            ends: read(&lists.ends, "ends", "S1")?,
            steps: read(&lists.steps, "steps", "S1")?,
            axes: read(&lists.axes, "axes", "S1")?,
            decrease_axes: read(&lists.decrease_axes, "decrease_axes", "S4")?,
            none_axes: read(&lists.none_axes, "none_axes", "M4")?,
        })
    }
}

impl Options {
    /// The struct of the first release ends with `threads`.
    const SMALLEST: usize = std::mem::offset_of!(Self, threads) + size_of::<usize>();

    /// Takes the struct of any version. Fields that the caller's lacks are 0, and those that ours lacks have to be.
    ///
    /// # Safety
    /// If `given` is aligned and not null, it starts with a size, and has that many bytes if that is a possible size.
    #[inline(always)]
    pub unsafe fn read(given: *const Self) -> Result<Self> {
        let mut options = Self::default();
        // SAFETY: it is null, misaligned, or starts with its size.
        let Some(&size) = (unsafe { optional(given.cast::<usize>(), "options")? }) else {
            return Ok(options);
        };
        if !(Self::SMALLEST..=LARGEST_OPTIONS).contains(&size) {
            refuse!(
                "E1",
                "options.size is {size}; start from setitem_default_options()"
            );
        }
        // SAFETY: it has `size` bytes. The struct has no padding, so they are all initialised.
        let bytes = unsafe { slice::from_raw_parts(given.cast::<u8>(), size) };
        let (known, unknown) = bytes.split_at(size.min(size_of::<Self>()));
        if unknown.iter().any(|&byte| byte != 0) {
            refuse!(
                "E1",
                "options has a field set that this version of the library does not know"
            );
        }
        // SAFETY: they fit in `options`, for which any bits are valid.
        unsafe { ptr::copy_nonoverlapping(known.as_ptr(), (&raw mut options).cast(), known.len()) };
        Ok(options)
    }

    #[inline(always)]
    pub fn reduction(&self) -> Result<Option<Reduction>> {
        Ok(Some(match self.reduction {
            SETITEM_REPLACE => return Ok(None),
            SETITEM_ADD => Reduction::Add,
            SETITEM_MULTIPLY => Reduction::Multiply,
            SETITEM_MINIMUM => Reduction::Minimum,
            SETITEM_MAXIMUM => Reduction::Maximum,
            other => refuse!("U1", "options.reduction is {other}, which is no reduction"),
        }))
    }

    /// Whether the call does more than move and convert elements.
    #[inline(always)]
    pub fn has_modifiers(&self) -> bool {
        let tensors = [self.mask, self.scale, self.offset];
        self.reduction != SETITEM_REPLACE || !tensors.iter().all(|tensor| tensor.is_null())
    }
}
