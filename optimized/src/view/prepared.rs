//! An assignment that is checked and planned once, and replayed at a moving position.

use crate::backend::{Executor, PreparedCopy};
use crate::{Device, Result, Selection, View, ViewElement, ViewMut, ops};

/// `x[selection] = value`, planned once and replayed further along one axis of `x`, as a decode loop does.
///
/// It remembers layouts and borrows nothing, so one serves every cache of the same shape, on any thread.
///
/// ```
/// use setitem::{Prepared, View, ViewMut, ix};
///
/// let mut data = [0; 8];
/// let mut cache = ViewMut::from_slice(&mut data, &[2, 4])?; // heads, positions
/// let append = Prepared::new(&cache, &ix![:, 0], 1, &View::from_slice(&[0, 0], &[2])?)?;
/// for (position, token) in [[1, 2], [3, 4], [5, 6]].iter().enumerate() {
///     append.assign(&mut cache, position, &View::from_slice(token, &[2])?)?; // cache[:, position] = token
/// }
/// assert_eq!(data, [1, 3, 5, 0, 2, 4, 6, 0]);
/// # Ok::<(), setitem::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Prepared(PreparedCopy);

impl Prepared {
    /// Checks and plans `x[selection] = value`, to be moved along `axis` of `x`. It writes nothing.
    ///
    /// Index arrays and masks cannot be prepared.
    pub fn new<T: ViewElement, D: Device>(
        x: &ViewMut<'_, T, D>,
        selection: &impl Selection,
        axis: usize,
        value: &View<'_, T, D>,
    ) -> Result<Self> {
        ops::check_same_type(&x.elements, &value.elements, Some("Prepared::with_cast"))?;
        Self::with_cast(x, selection, axis, value)
    }

    /// As [`new`](Self::new), converting each element by rules C on the way.
    pub fn with_cast<T: ViewElement, U: ViewElement, D: Device>(
        x: &ViewMut<'_, T, D>,
        selection: &impl Selection,
        axis: usize,
        value: &View<'_, U, D>,
    ) -> Result<Self> {
        ops::check_cast(&x.elements, &value.elements)?;
        PreparedCopy::new(&x.elements, selection, axis, &value.elements).map(Self)
    }

    /// Assigns `value` to the selection, moved `distance` positions up the axis.
    ///
    /// An error if `x` or `value` has another dtype, shape or strides than it was prepared with, or if the selection
    /// would pass the end of the axis: unlike a slice, it does not clamp.
    #[inline]
    pub fn assign<T: ViewElement, U: ViewElement, D: Device>(
        &self,
        x: &mut ViewMut<'_, T, D>,
        distance: usize,
        value: &View<'_, U, D>,
    ) -> Result<()> {
        // Its dtypes went together, but opaque ones may stand for other types this time.
        if !x.dtype().casts() {
            ops::check_same_type(&x.elements, &value.elements, None)?;
        }
        let backend = &mut x.device.begin()?;
        self.0.run(
            &mut Executor::new(backend),
            &x.elements,
            distance,
            &value.elements,
        )
    }
}
