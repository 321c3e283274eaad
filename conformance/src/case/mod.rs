//! Cases: one call each. They are laid out as programs are, in `model`, `uses`, `compare`, `generate`, `shrink`,
//! `listing` and `wire`.

pub mod compare;
pub mod generate;
pub mod large;
pub mod limits;
pub mod listing;
pub mod model;
pub mod scatter;
pub mod selector;
mod shrink;
mod symptoms;
pub mod updates;
pub mod usage;
mod uses;
pub mod wire;

use setitem_reference::{
    self as reference, DType, Dense, Factor, Indexed, Meta, Options, Reduction,
};
use setitem_reference::{Scalar, Selection, Selector, Value};
use std::borrow::Cow;

/// The latest format of cases.
pub(crate) const CASE_FORMAT: u32 = 3;

/// One call, with everything that it reads.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Case {
    /// Where `x` lies in `memory`. For a gradient, this is the output gradient.
    pub x: Meta,
    /// The whole buffer of `x` before the call, guard bytes and gaps included.
    pub memory: Vec<u8>,
    /// How many copies of `memory` the buffer holds, end to end. Above 1 only in the large tier.
    pub repeat: usize,
    /// The selection of `x`.
    pub selector: Selector,
    /// What to do with it.
    pub operation: Operation,
    /// Random bits, for a subject with equivalent entry points to choose among them reproducibly.
    pub route: u32,
}

/// What a case asks for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operation {
    /// `x[selector] = value`, in place, with one dtype. No outputs.
    Assign(Value),
    /// The same, converting the value by rules C.
    AssignCast(Value),
    /// S12: leaves memory alone, and outputs the new dense tensor.
    OutOfPlace(Value),
    /// Rules G: leaves memory alone, and outputs the gradients of `x` and of a value of this shape.
    Gradient(Vec<usize>),
    /// U1: `x[selector] op= value`, with every repeat applied.
    Accumulate(Reduction, Value),
    /// U4: `x[selector] = value`, but only where this mask of bools is true. Both broadcast to the target shape.
    AssignWhere(Dense, Value),
    /// C6: `x[selector] = value * scale`, converted to the dtype of `x`.
    AssignScaled(f64, Value),
    /// Any write: the value is converted, with any of a mask, a scale, an offset and a reduction.
    ///
    /// If the value has a selector and `x` is selected whole, this is also a read into `x` (C6).
    AssignWith(Options, Value),
    /// S11: `x[selector] = scalar`, which has to fit the dtype. The value is a list of rank 0.
    Fill(Value),
    /// I4: leaves memory alone, and outputs `x[selector]` as a new dense tensor.
    Take,
}

/// A valid assignment with its front end worked out: two layouts of one shape.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// The selected elements, in the buffer of `x`.
    pub destination: Meta,
    /// The elements that go there, in the buffer of the value. Broadcast axes have stride 0.
    pub source: Meta,
}

impl Case {
    /// A case on a buffer that is not repeated, with route 0.
    pub fn new(x: Meta, memory: Vec<u8>, selector: Selector, operation: Operation) -> Case {
        Case {
            x,
            memory,
            repeat: 1,
            selector,
            operation,
            route: 0,
        }
    }

    /// The right-hand side; a gradient and a read have none.
    pub fn value(&self) -> Option<&Value> {
        use Operation::*;
        match &self.operation {
            Assign(v) | AssignCast(v) | OutOfPlace(v) | Fill(v) => Some(v),
            Accumulate(_, v) | AssignWhere(_, v) | AssignScaled(_, v) | AssignWith(_, v) => Some(v),
            Gradient(_) | Take => None,
        }
    }

    pub(crate) fn value_mut(&mut self) -> Option<&mut Value> {
        use Operation::*;
        match &mut self.operation {
            Assign(v) | AssignCast(v) | OutOfPlace(v) | Fill(v) => Some(v),
            Accumulate(_, v) | AssignWhere(_, v) | AssignScaled(_, v) | AssignWith(_, v) => Some(v),
            Gradient(_) | Take => None,
        }
    }

    /// The value, if it is one scalar of rank 0.
    pub fn scalar(&self) -> Option<Scalar> {
        match self.value()? {
            Value::Scalars { shape, scalars } if shape.is_empty() && scalars.len() == 1 => {
                Some(scalars[0])
            }
            _ => None,
        }
    }

    /// `x[selector]`, for the reference's calls.
    pub fn indexed(&self) -> Indexed<'_> {
        self.x.at(&self.selector)
    }

    /// What its operation does besides copying or converting, in one form for all of them.
    pub fn options(&self) -> Cow<'_, Options> {
        let none = Options::default();
        Cow::Owned(match &self.operation {
            Operation::AssignWith(options, _) => return Cow::Borrowed(options),
            Operation::Accumulate(reduction, _) => none.reduce(*reduction),
            Operation::AssignWhere(mask, _) => none.mask(mask.clone()),
            Operation::AssignScaled(scale, _) => none.scale(Factor::Number(*scale)),
            _ => none,
        })
    }

    pub(crate) fn options_mut(&mut self) -> Option<&mut Options> {
        match &mut self.operation {
            Operation::AssignWith(options, _) => Some(options),
            _ => None,
        }
    }

    pub(crate) fn mask_mut(&mut self) -> Option<&mut Dense> {
        match &mut self.operation {
            Operation::AssignWhere(mask, _) => Some(mask),
            Operation::AssignWith(options, _) => options.mask.as_mut(),
            _ => None,
        }
    }

    /// The layout of each scale or offset that is a tensor, and its buffer unless it lies in that of `x`.
    pub(crate) fn factor_tensors(&self) -> impl Iterator<Item = (&Meta, Option<&Vec<u8>>)> {
        let options = match &self.operation {
            Operation::AssignWith(options, _) => Some(options),
            _ => None,
        };
        let factors = options.into_iter().flat_map(Options::factors);
        factors.filter_map(|factor| match factor {
            Factor::Tensor { meta, buffer } => Some((meta, buffer.as_ref())),
            Factor::Number(_) => None,
        })
    }

    /// S9: whether a scale or an offset lies in the buffer of `x`.
    pub(crate) fn has_factor_in_x(&self) -> bool {
        self.factor_tensors().any(|(_, buffer)| buffer.is_none())
    }

    /// That of `x`, and that of the value if it is a tensor.
    pub(crate) fn selectors(&self) -> impl Iterator<Item = &Selector> {
        let of_value = self.source().map(|(_, selector)| selector);
        [&self.selector].into_iter().chain(of_value)
    }

    /// F5: whether its index arrays are padded. Those of `x` and those of the value are alike in that.
    pub fn is_padded(&self) -> bool {
        self.selectors().any(Selector::is_padded)
    }

    /// The same case, with the index arrays of both sides padded.
    pub fn padded(mut self) -> Case {
        self.selector = self.selector.padded();
        if let Some(Value::Tensor { selector, .. }) = self.value_mut() {
            *selector = selector.clone().padded();
        }
        self
    }

    /// The earliest format that can say it, and under whose rules it had today's answer.
    pub(crate) fn format(&self) -> u32 {
        let is_early = match self.operation {
            _ if selector::may_pass_position_limit(&self.selector) => return 3,
            Operation::Fill(_) | Operation::AssignWith(..) => return 3,
            Operation::AssignScaled(scale, _)
                if self.x.dtype.is_integer() || !updates::is_float32(scale) =>
            {
                return 3;
            }
            Operation::Assign(_) | Operation::AssignCast(_) | Operation::OutOfPlace(_) => true,
            Operation::Gradient(_) => !selector::has_arrays(&self.selector),
            _ => false,
        };
        let has_float8 = self.dtypes().any(|dtype| DType::FLOAT8.contains(&dtype));
        1 + u32::from(!is_early || self.is_padded() || has_float8)
    }

    /// That of `x`, and that of the value if it is a tensor.
    pub(crate) fn dtypes(&self) -> impl Iterator<Item = DType> {
        let of_value = self.source().map(|(meta, _)| meta.dtype);
        [self.x.dtype].into_iter().chain(of_value)
    }

    /// What is read of the value, if it is a tensor and its selector is valid.
    pub(crate) fn source_selection(&self) -> Option<Selection> {
        let (meta, selector) = self.source()?;
        selector.select(meta).ok()
    }

    /// The layout and selector of the value, if it is a tensor.
    pub(crate) fn source(&self) -> Option<(&Meta, &Selector)> {
        match self.value()? {
            Value::Tensor { meta, selector, .. } => Some((meta, selector)),
            Value::Scalars { .. } => None,
        }
    }

    /// Whether the value lies in the buffer of `x`.
    pub fn is_aliased(&self) -> bool {
        matches!(self.value(), Some(Value::Tensor { buffer: None, .. }))
    }

    /// The shape that has to broadcast to the target shape, if the value's own selector is valid.
    pub(crate) fn value_shape(&self) -> Option<Vec<usize>> {
        match &self.operation {
            Operation::Gradient(shape) => Some(shape.clone()),
            _ => match self.source() {
                Some((meta, selector)) if *selector == Selector::ALL => Some(meta.shape.clone()),
                Some(_) => Some(self.source_selection()?.shape().to_vec()),
                None => self.value()?.shape().ok(),
            },
        }
    }

    pub(crate) fn target_shape(&self) -> Option<Vec<usize>> {
        Some(self.indexed().select().ok()?.shape().to_vec())
    }

    /// Whether elements are converted on the way.
    pub(crate) fn converts(&self) -> bool {
        match &self.operation {
            _ if matches!(self.value(), Some(Value::Scalars { .. })) => true,
            Operation::AssignCast(_) | Operation::AssignScaled(..) => true,
            Operation::AssignWith(options, _) => {
                options.is_scaled() || self.dtypes().any(|dtype| dtype != self.x.dtype)
            }
            _ => false,
        }
    }

    /// E5: whether any NaN that it writes matches any other.
    pub(crate) fn computes(&self) -> bool {
        self.converts() || self.options().reduction.is_some()
    }

    /// The length of the buffer of `x`.
    pub(crate) fn buffer_bytes(&self) -> usize {
        self.memory.len().saturating_mul(self.repeat)
    }

    /// The normalised form of a valid in-place assignment from a tensor, without index arrays.
    pub fn region(&self) -> Option<Region> {
        let (Operation::Assign(value) | Operation::AssignCast(value)) = &self.operation else {
            return None;
        };
        let Value::Tensor {
            meta,
            buffer,
            selector,
        } = value
        else {
            return None;
        };
        self.x.check_destination(self.buffer_bytes()).ok()?;
        meta.check_source(buffer.as_ref().map_or(self.buffer_bytes(), Vec::len))
            .ok()?;
        let destination = self.selector.select(&self.x).ok()?.view()?.clone();
        let read = selector.select(meta).ok()?.view()?.clone();
        reference::check_broadcast(&read.shape, &destination.shape).ok()?;
        let mut strides = vec![0; destination.shape.len()];
        let axes = read.shape.iter().zip(&read.strides).rev();
        for (stride, (&extent, &own)) in strides.iter_mut().rev().zip(axes) {
            *stride = if extent == 1 { 0 } else { own };
        }
        let source = Meta {
            shape: destination.shape.clone(),
            strides,
            ..read
        };
        (self.converts() || meta.dtype == self.x.dtype).then_some(Region {
            destination,
            source,
        })
    }
}
