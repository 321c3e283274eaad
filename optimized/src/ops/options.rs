//! What a write or a read does besides moving elements.

use crate::Reduction;

/// A mask, a scale, an offset and a reduction, in any combination. Each selected element becomes
/// `element op (value * scale + offset)`, wherever the mask is true.
///
/// The mask, the scale and the offset broadcast to the shape of the selection, and are read as they were before the call.
/// `A` is how the call takes an array, and follows from it: pass a reference to a view, to a tensor, or to the other
/// library's array.
///
/// ```
/// use setitem::{Options, Reduction, View, ViewMut, ix};
///
/// // x[[0, 0, 1]] += value * weights
/// let mut x = [0.0f32; 2];
/// let (value, weights) = (View::from(&[1u8, 2, 3][..]), View::from(&[0.5f32, 1.0, 2.0][..]));
/// let weighted = Options::new().scale(&weights).reduce(Reduction::Add);
/// ViewMut::from(&mut x[..]).assign_with(&ix![[0, 0, 1]], &value, weighted)?;
/// assert_eq!(x, [2.5, 6.0]);
/// # Ok::<(), setitem::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "options do nothing until a call takes them"]
pub struct Options<A> {
    pub(crate) mask: Option<A>,
    pub(crate) scale: Option<Factor<A>>,
    pub(crate) offset: Option<Factor<A>>,
    pub(crate) reduction: Option<Reduction>,
}

/// A scale or an offset: an `f32`, an `f64`, or a reference to an array of floats.
#[derive(Clone, Copy, Debug)]
pub enum Factor<A> {
    /// The same number for every element.
    Number(f64),
    /// An array that broadcasts to the selection.
    Array(A),
}

impl<A> Options<A> {
    /// None: the value is only converted.
    #[inline(always)]
    pub const fn new() -> Self {
        Self {
            mask: None,
            scale: None,
            offset: None,
            reduction: None,
        }
    }

    /// Skips each position where `mask` is false.
    #[inline(always)]
    pub fn mask(mut self, mask: impl Into<A>) -> Self {
        self.mask = Some(mask.into());
        self
    }

    /// Multiplies the value, in `f32`, or in `f64` if either side is. Into an integer dtype the result is rounded to the
    /// nearest, and saturates.
    #[inline(always)]
    pub fn scale(mut self, scale: impl Into<Factor<A>>) -> Self {
        self.scale = Some(scale.into());
        self
    }

    /// Adds to the value, after any [`scale`](Self::scale) and in the same way. The product is rounded first.
    #[inline(always)]
    pub fn offset(mut self, offset: impl Into<Factor<A>>) -> Self {
        self.offset = Some(offset.into());
        self
    }

    /// Combines each element with its value, once that is converted. Repeated positions all apply, in order.
    #[inline(always)]
    pub fn reduce(mut self, reduction: Reduction) -> Self {
        self.reduction = Some(reduction);
        self
    }

    /// The mask, the scale and the offset, as far as they are arrays.
    #[inline(always)]
    pub(crate) fn arrays(&self) -> [Option<&A>; 3] {
        let [scale, offset] = [&self.scale, &self.offset].map(|factor| match factor {
            Some(Factor::Array(array)) => Some(array),
            _ => None,
        });
        [self.mask.as_ref(), scale, offset]
    }

    /// The same options, with each array in another form.
    #[inline(always)]
    pub(crate) fn try_map<B, E>(
        self,
        mut map: impl FnMut(A) -> Result<B, E>,
    ) -> Result<Options<B>, E> {
        let mask = self.mask.map(&mut map).transpose()?;
        let mut factor = |factor| match factor {
            Factor::Number(number) => Ok(Factor::Number(number)),
            Factor::Array(array) => map(array).map(Factor::Array),
        };
        Ok(Options {
            mask,
            scale: self.scale.map(&mut factor).transpose()?,
            offset: self.offset.map(factor).transpose()?,
            reduction: self.reduction,
        })
    }

    #[inline(always)]
    pub(crate) fn as_ref(&self) -> Options<&A> {
        let [mask, scale, offset] = self.arrays();
        let [scale, offset] =
            [(&self.scale, scale), (&self.offset, offset)].map(|pair| match pair {
                (&Some(Factor::Number(number)), _) => Some(Factor::Number(number)),
                (_, array) => array.map(Factor::Array),
            });
        Options {
            mask,
            scale,
            offset,
            reduction: self.reduction,
        }
    }
}

impl<A> Default for Options<A> {
    fn default() -> Self {
        Self::new()
    }
}

impl<A> From<f64> for Factor<A> {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl<A> From<f32> for Factor<A> {
    fn from(number: f32) -> Self {
        Self::Number(number.into())
    }
}
