//! The one description of a write, and the one way from it to the crate. A read is the same, with the index on the other
//! side.

use pyo3::prelude::*;
use setitem::{DType, Dyn, Factor, Index, Options, Place, Reduction, Scalar, View};

use crate::array::Array;
use crate::call::Call;
use crate::error::Result;
use crate::index::Subscript;
use crate::operand::Operand;
use crate::platform::{Host, Job, Platform, detached_if_large};
use crate::value::{self, Conversion, Value};

/// Each with the name that NumPy and `accumulate` know it by.
pub const REDUCTIONS: [(&str, Reduction); 4] = [
    ("add", Reduction::Add),
    ("multiply", Reduction::Multiply),
    ("minimum", Reduction::Minimum),
    ("maximum", Reduction::Maximum),
];

/// What happens to each element on its way, as the caller gave it. `_update.Update` is the same in Python.
#[derive(Clone, Copy, Debug, Default)]
pub struct Update<'a, 'py> {
    pub reduction: Option<Reduction>,
    pub scale: Option<&'a Bound<'py, PyAny>>,
    pub offset: Option<&'a Bound<'py, PyAny>>,
    pub mask: Option<&'a Bound<'py, PyAny>>,
    pub is_padded: bool,
}

/// The same, with its operands borrowed.
#[derive(Debug, Default)]
pub struct Terms<'py> {
    reduction: Option<Reduction>,
    scale: Option<Value<'py>>,
    offset: Option<Value<'py>>,
    pub mask: Option<Operand<'py>>,
}

impl<'py> Terms<'py> {
    #[inline]
    pub fn take(&mut self, call: &Call<'py>, update: &Update<'_, 'py>) -> Result<()> {
        self.reduction = update.reduction;
        if let Some(scale) = update.scale {
            self.scale
                .get_or_insert_default()
                .take_factor(call, scale)?;
        }
        if let Some(offset) = update.offset {
            self.offset
                .get_or_insert_default()
                .take_factor(call, offset)?;
        }
        if let Some(mask) = update.mask {
            value::take_mask(call, mask, self.mask.get_or_insert_default())?;
        }
        Ok(())
    }

    #[inline]
    fn is_plain(&self) -> bool {
        self.reduction.is_none()
            && self.scale.is_none()
            && self.offset.is_none()
            && self.mask.is_none()
    }
}

impl<'py> Update<'_, 'py> {
    #[inline]
    pub fn conversion(&self) -> Conversion {
        if self.scale.is_some() || self.offset.is_some() {
            Conversion::Scaled
        } else if self.reduction.is_some() || self.mask.is_some() {
            Conversion::Checked
        } else {
            Conversion::Cast
        }
    }

    pub fn to_python(self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let op = (REDUCTIONS.iter()).find(|(_, reduction)| self.reduction == Some(*reduction));
        let fields = (
            op.map(|(name, _)| name),
            self.scale,
            self.offset,
            self.mask,
            self.is_padded,
        );
        crate::imports::python(py, "_update.Update", fields)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    /// `to[index] = from`.
    Scatter,
    /// `to[...] = from[index]`.
    Gather,
}

#[derive(Debug)]
pub struct Transfer<'a, 'py> {
    pub to: &'a Operand<'py>,
    pub from: &'a Value<'py>,
    pub subscript: &'a Subscript<'py>,
    pub direction: Direction,
    pub terms: &'a Terms<'py>,
}

impl Job for Transfer<'_, '_> {
    type Output = ();

    #[inline]
    fn run<P: Platform>(self, py: Python<'_>, platform: &P) -> Result<()> {
        let Self {
            subscript,
            direction,
            terms,
            ..
        } = self;
        let to = self.to.verified()?;
        let elements = match direction {
            Direction::Scatter => subscript.most_selected(to),
            Direction::Gather => to.len(),
        };
        let to = &mut platform.view_mut(to)?;
        if let (Some(number), true) = (self.from.number, terms.is_plain()) {
            return subscript.with(platform, |index| {
                detached_if_large(py, elements, || to.fill(index, number))
            });
        }
        let mut element;
        let from = &platform.view(match self.from.number {
            Some(number) => {
                element = Element::default();
                element.holding(number, self.from.operand.array.dtype)?
            }
            None => self.from.operand.verified()?,
        })?;
        terms.with(platform, |options| {
            subscript.with(platform, |index| {
                detached_if_large(py, elements, || match direction {
                    Direction::Scatter => to.assign_with(index, from, options),
                    Direction::Gather => from.gather_with(index, to, options),
                })
            })
        })
    }
}

impl Terms<'_> {
    /// Lends them to `work`, as the crate's options.
    #[inline(always)]
    fn with<P: Platform>(
        &self,
        platform: &P,
        work: impl FnOnce(Options<setitem::Operand<'_, P::Device>>) -> Result<()>,
    ) -> Result<()> {
        let mut options = Options::new();
        let (mask, mut scale, mut offset);
        if let Some(reduction) = self.reduction {
            options = options.reduce(reduction);
        }
        if let Some(given) = &self.mask {
            mask = platform.view(given.verified()?)?;
            options = options.mask(&mask);
        }
        if let Some(given) = &self.scale {
            scale = None;
            options = options.scale(factor(platform, given, &mut scale)?);
        }
        if let Some(given) = &self.offset {
            offset = None;
            options = options.offset(factor(platform, given, &mut offset)?);
        }
        work(options)
    }
}

/// Room for a number that stands as an array.
#[derive(Default)]
struct Element {
    bytes: [u8; 16],
    array: Array,
}

impl Element {
    fn holding(&mut self, number: Scalar, dtype: DType) -> Result<&Array> {
        (self.array).set_dense(self.bytes.as_mut_ptr(), dtype, &[], Place::Cpu);
        Host.view_mut(&self.array)?.fill(&Index::new(), number)?;
        Ok(&self.array)
    }
}

/// A scale or an offset. `view` keeps the view of one that is an array.
#[inline]
fn factor<'a, 'v, P: Platform>(
    platform: &P,
    given: &'a Value<'_>,
    view: &'v mut Option<View<'a, Dyn, P::Device>>,
) -> Result<Factor<setitem::Operand<'v, P::Device>>> {
    Ok(match given.number {
        Some(Scalar::Float(float)) => float.into(),
        Some(Scalar::Int(signed)) => (signed as f64).into(),
        Some(Scalar::UInt(unsigned)) => (unsigned as f64).into(),
        Some(other) => f64::from(other == Scalar::Bool(true)).into(),
        None => (&*view.insert(platform.view(given.operand.verified()?)?)).into(),
    })
}
