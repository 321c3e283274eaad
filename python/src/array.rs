//! Where the elements of an array are.

use setitem::{DType, Place};
use smallvec::SmallVec;

use crate::error::{Result, raise};

pub type PerAxis<T> = SmallVec<[T; 6]>;

/// It keeps nothing alive. An [`Operand`](crate::operand::Operand) does that.
///
/// Arrays, and all that holds one, start as their default and are filled where they lie. Returning them would take longer
/// than the rest of a small call.
#[derive(Clone, Debug)]
pub struct Array {
    /// The element at position 0, 0, ….
    pub first: *mut u8,
    pub dtype: DType,
    /// DLPack's code for the type, if `dtype` says only how wide it is.
    pub opaque_code: Option<u8>,
    pub shape: PerAxis<usize>,
    /// In elements.
    pub strides: PerAxis<isize>,
    pub place: Place,
    pub is_writable: bool,
}

impl Default for Array {
    #[inline(always)]
    fn default() -> Self {
        Self {
            first: std::ptr::null_mut(),
            dtype: DType::U8,
            opaque_code: None,
            shape: PerAxis::new(),
            strides: PerAxis::new(),
            place: Place::Cpu,
            is_writable: true,
        }
    }
}

impl Array {
    /// Makes it row-major elements from `first` on.
    #[inline]
    pub fn set_dense(&mut self, first: *mut u8, dtype: DType, shape: &[usize], place: Place) {
        let stride = |axis| shape[axis + 1..].iter().product::<usize>().cast_signed();
        (self.first, self.dtype, self.place) = (first, dtype, place);
        self.set_axes(shape.len(), |axis| (shape[axis], stride(axis)));
    }

    /// Gives it `rank` axes, each with an extent and a stride.
    #[inline(always)]
    pub fn set_axes(&mut self, rank: usize, axis: impl Fn(usize) -> (usize, isize)) {
        self.shape.clear();
        self.strides.clear();
        for (extent, stride) in (0..rank).map(axis) {
            self.shape.push(extent);
            self.strides.push(stride);
        }
    }

    /// The number of elements. Whoever made the array has checked that it fits.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The same elements, with one position left of each axis that repeats them.
    pub fn without_repeats(&self) -> Self {
        let axes = self.shape.iter().zip(&self.strides);
        let extent = |(&extent, &stride): (&usize, _)| match stride {
            0 => extent.min(1),
            _ => extent,
        };
        Self {
            shape: axes.map(extent).collect(),
            ..self.clone()
        }
    }

    #[inline]
    pub fn check_on(&self, place: Place) -> Result<()> {
        if self.place != place {
            let ours = self.place;
            raise!(PyValueError, "an operand is on {ours}, but x is on {place}");
        }
        Ok(())
    }

    #[inline]
    pub fn check_writable(&self) -> Result<()> {
        if !self.is_writable {
            raise!(PyValueError, "assignment destination is read-only");
        }
        Ok(())
    }
}
