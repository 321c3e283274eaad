//! The one case type, its limits, and the reference's answer to it.

use crate::large;
use anyhow::ensure;
use setitem_reference::{
    self as reference, DType, Dense, Item, Meta, Scalar, Selector, Value, numel,
};

/// The most elements in any tensor, buffer or selection of a case. Repeated memory counts once.
pub const MAX_ELEMENTS: usize = 1 << 24;
/// The most axes in any shape, and the most entries in any attribute list or index.
pub const MAX_AXES: usize = 256;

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
}

/// What a call that succeeds leaves behind.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Answer {
    pub memory: Vec<u8>,
    pub outputs: Vec<Dense>,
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

    /// The right-hand side; a gradient has none.
    pub fn value(&self) -> Option<&Value> {
        match &self.operation {
            Operation::Assign(v) | Operation::AssignCast(v) | Operation::OutOfPlace(v) => Some(v),
            Operation::Gradient(_) => None,
        }
    }

    pub(crate) fn value_mut(&mut self) -> Option<&mut Value> {
        match &mut self.operation {
            Operation::Assign(v) | Operation::AssignCast(v) | Operation::OutOfPlace(v) => Some(v),
            Operation::Gradient(_) => None,
        }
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
                _ => self.value()?.shape().ok(),
            },
        }
    }

    pub(crate) fn target_shape(&self) -> Option<Vec<usize>> {
        Some(self.selector.select(&self.x).ok()?.shape().to_vec())
    }

    /// Whether elements are converted on the way, so that any NaN matches any other (E5).
    pub(crate) fn converts(&self) -> bool {
        matches!(self.operation, Operation::AssignCast(_))
            || matches!(self.value(), Some(Value::Scalars { .. }))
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

    /// Carries the case out with the reference.
    pub(crate) fn run_reference(&self, memory: &mut [u8]) -> reference::Result<Vec<Dense>> {
        let Case { x, selector, .. } = self;
        match &self.operation {
            Operation::Assign(v) => reference::assign(memory, x, selector, v).map(|()| vec![]),
            Operation::AssignCast(v) => {
                reference::assign_cast(memory, x, selector, v).map(|()| vec![])
            }
            Operation::OutOfPlace(v) => {
                reference::assigned(memory, x, selector, v).map(|y| vec![y])
            }
            Operation::Gradient(shape) => {
                reference::gradient(memory, x, selector, shape).map(|g| vec![g.x, g.value])
            }
        }
    }

    /// The reference's answer; for a large case, to its short twin.
    pub(crate) fn answer(&self) -> reference::Result<Answer> {
        if self.repeat > 1 {
            return large::twin(self).answer();
        }
        let mut memory = self.memory.clone();
        let outputs = self.run_reference(&mut memory)?;
        Ok(Answer { memory, outputs })
    }

    /// Refuses a case that the suite cannot judge in reasonable time and memory.
    pub(crate) fn check_limits(&self) -> anyhow::Result<()> {
        ensure!(self.repeat > 0, "repeat is 0");
        check_buffer(self.x.dtype, &self.memory)?;
        if self.repeat > 1 {
            return large::check(self);
        }
        check_operand(&self.x, &self.memory, &self.selector)?;
        if let Some(Value::Scalars { scalars, .. }) = self.value() {
            let too_wide = |s: &Scalar| matches!(*s, Scalar::Int(n) if n < i64::MIN.into() || n > u64::MAX.into());
            ensure!(
                !scalars.iter().any(too_wide),
                "an integer scalar has more than 64 bits"
            );
        }
        match (&self.operation, self.value()) {
            (
                _,
                Some(Value::Tensor {
                    meta,
                    buffer,
                    selector,
                }),
            ) => {
                let same_dtype = meta.dtype == self.x.dtype;
                ensure!(
                    buffer.is_some() || same_dtype,
                    "a value inside x has the dtype of x"
                );
                check_operand(meta, buffer.as_ref().unwrap_or(&self.memory), selector)
            }
            (_, Some(Value::Scalars { shape, .. })) | (Operation::Gradient(shape), _) => {
                check_shape(self.x.dtype, shape)
            }
            _ => Ok(()),
        }
    }
}

/// A shape that breaks M3 is within the limits, since it has a quick answer: an error.
pub(crate) fn check_shape(dtype: DType, shape: &[usize]) -> anyhow::Result<()> {
    ensure!(
        shape.len() <= MAX_AXES,
        "rank {} is past the limit of {MAX_AXES}",
        shape.len()
    );
    ensure!(
        numel(shape) <= MAX_ELEMENTS || reference::check_size(dtype, shape).is_err(),
        "shape {shape:?} is past the limit of {MAX_ELEMENTS} elements"
    );
    Ok(())
}

fn check_buffer(dtype: DType, buffer: &[u8]) -> anyhow::Result<()> {
    let bytes = buffer.len();
    ensure!(
        bytes.is_multiple_of(dtype.size()),
        "{bytes} bytes are not whole {dtype} elements"
    );
    check_shape(dtype, &[bytes / dtype.size()])
}

fn check_operand(meta: &Meta, buffer: &[u8], selector: &Selector) -> anyhow::Result<()> {
    check_shape(meta.dtype, &meta.shape)?;
    check_buffer(meta.dtype, buffer)?;
    let mut longest = meta.strides.len();
    if let Selector::Attributes(a) = selector {
        let lists = crate::selector::lists(a);
        longest = lists
            .iter()
            .map(|list| list.len())
            .fold(longest, usize::max);
    }
    let items = crate::selector::items(selector).unwrap_or_default();
    for item in items.iter() {
        if let Item::Array(shape, _) | Item::Mask(shape, _) = item {
            let extents: Vec<usize> = shape.iter().map(|&extent| extent.max(1)).collect();
            ensure!(
                numel(&extents) <= MAX_ELEMENTS && shape.len() <= MAX_AXES,
                "an index array of shape {shape:?} is past the limit of {MAX_ELEMENTS} elements"
            );
        }
        let (shape, entries) = match item {
            Item::Array(shape, entries) => (shape, entries.len()),
            Item::Mask(shape, entries) => (shape, entries.len()),
            _ => continue,
        };
        ensure!(
            entries == numel(shape),
            "an index array of shape {shape:?} has {entries} entries"
        );
    }
    longest = longest.max(items.len());
    ensure!(
        longest <= MAX_AXES,
        "a list of {longest} entries is past the limit of {MAX_AXES}"
    );
    // What is selected from a shape that breaks M3 is never visited.
    let selection =
        reference::check_size(meta.dtype, &meta.shape).and_then(|()| selector.select(meta));
    selection.map_or(Ok(()), |selection| {
        check_shape(meta.dtype, selection.shape())
    })
}
