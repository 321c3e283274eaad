//! An assignment that is checked and planned once, and replayed at a moving position.

use crate::backend::{Executor, PreparedCopy};
use crate::ops::{Value, Write};
use crate::{Device, Index, IndexElement, Result, Selection, View, ViewElement, ViewMut, ops};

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
pub struct Prepared {
    copy: PreparedCopy,
    is_padded: bool,
}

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
        Ok(Self {
            copy: PreparedCopy::new(&x.elements, selection, axis, &value.elements)?,
            is_padded: false,
        })
    }

    /// The same, but [`assign_each`](Self::assign_each) skips a distance that is negative or too far, as a
    /// [padded](Index::padded) index does.
    #[must_use]
    pub fn padded(self) -> Self {
        Self {
            is_padded: true,
            ..self
        }
    }

    /// Assigns `values[i]` to the selection moved by `distances[i]`, for each `i`: how a batch goes into a paged cache.
    ///
    /// The list may have any length, and may be on the device. It works as an index array does: the last of repeated
    /// entries wins, and a negative one counts back from the furthest.
    ///
    /// ```
    /// use setitem::{Prepared, View, ViewMut, ix};
    ///
    /// let mut data = [0; 8];
    /// let mut cache = ViewMut::from_slice(&mut data, &[4, 2])?; // slots, width
    /// let store = Prepared::new(&cache, &ix![0], 0, &View::from(&[0, 0][..]))?.padded();
    /// let tokens = View::from_slice(&[1, 2, 3, 4, 5, 6], &[3, 2])?;
    /// store.assign_each(&mut cache, &View::from(&[3, -1, 0][..]), &tokens)?; // cache[[3, -1, 0]] = tokens
    /// assert_eq!(data, [5, 6, 0, 0, 0, 0, 1, 2]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `x` or each value has another dtype, shape or strides than was prepared ([S8], [M2]); if there is not one value for each
    /// distance ([S6]); if a distance is too far ([F2]); or unless the selection takes exactly one position of its axis ([F1]).
    ///
    #[doc = rules!(S8 M2 S6 F2 F1)]
    pub fn assign_each<T: ViewElement, U: ViewElement, I: IndexElement, D: Device>(
        &self,
        x: &mut ViewMut<'_, T, D>,
        distances: &View<'_, I, D>,
        values: &View<'_, U, D>,
    ) -> Result<()> {
        let mut index = Index::new();
        index.push(distances);
        let index = if self.is_padded {
            index.padded()
        } else {
            index
        };
        self.copy.stack(
            &x.elements,
            &distances.elements,
            &values.elements,
            |everywhere, values| {
                ops::write(
                    &x.device,
                    everywhere,
                    Write::new(&index, Value::Converted(values)),
                )
            },
        )
    }

    /// Assigns `value` to the selection, moved `distance` positions up the axis.
    ///
    /// The [type](Self) has an example.
    ///
    /// # Errors
    /// If `x` or `value` has another dtype, shape or strides than it was prepared with ([S8], [M2]), or if the selection
    /// would pass the end of the axis: unlike a slice, it does not clamp ([I2]).
    ///
    #[doc = rules!(S8 M2 I2)]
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
        self.copy.run(
            &mut Executor::new(backend),
            &x.elements,
            distance,
            &value.elements,
        )
    }
}
