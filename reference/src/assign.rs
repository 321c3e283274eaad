//! The public calls, and their arguments. Each makes every check (E2), and then hands over to the file that says what it means.
//! S7: an empty selection writes nothing, and is not handed over, since its other axes may be too long to list.

use crate::check::{self, Form};
use crate::set_value::{for_each_selected, set_value};
use crate::{Attributes, DType, Dense, Gradients, Item, Meta, Reduction, Result, Scalar};
use crate::{gradient::gradients, lower, parse_index, update};

/// What stands between the brackets of `x[...]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// Rules S.
    Attributes(Attributes),
    /// Rules I and F.
    Index(Vec<Item>),
    /// An index as Python writes it (I5).
    Text(String),
}

impl Selector {
    /// Selects all of `x`.
    pub const ALL: Selector = Selector::Index(Vec::new());

    /// I3: the attributes that select the same from a tensor of this shape.
    pub fn attributes(&self, shape: &[usize]) -> Result<Attributes> {
        match self {
            Selector::Attributes(attributes) => Ok(attributes.clone()),
            Selector::Index(items) => lower(items, shape),
            Selector::Text(text) => lower(&parse_index(text)?, shape),
        }
    }
}

/// The right-hand side of an assignment.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// `v[selector]`, for a tensor `v`.
    Tensor {
        /// The layout of `v`.
        meta: Meta,
        /// The buffer of `v`, or `None` if it lies in the buffer of `x`.
        buffer: Option<Vec<u8>>,
        /// The part of `v` that is read. With index arrays this is a gather.
        selector: Selector,
    },
    /// S11: a row-major list, converted to the dtype of `x`.
    Scalars {
        /// The shape of the value.
        shape: Vec<usize>,
        /// One scalar for each element.
        scalars: Vec<Scalar>,
    },
}

impl Value {
    /// All of a tensor with a buffer of its own.
    pub fn tensor(meta: Meta, buffer: Vec<u8>) -> Value {
        Value::Tensor {
            meta,
            buffer: Some(buffer),
            selector: Selector::ALL,
        }
    }

    /// The shape that has to broadcast to the target shape.
    pub fn shape(&self) -> Result<Vec<usize>> {
        self.shape_if(false)
    }

    pub(crate) fn shape_if(&self, padded: bool) -> Result<Vec<usize>> {
        match self {
            Value::Tensor { meta, selector, .. } => {
                Ok(meta.at(selector).padded(padded).select()?.shape().to_vec())
            }
            Value::Scalars { shape, .. } => Ok(shape.clone()),
        }
    }

    pub(crate) fn dtype(&self) -> Option<DType> {
        match self {
            Value::Tensor { meta, .. } => Some(meta.dtype),
            Value::Scalars { .. } => None,
        }
    }
}

/// `x[selector]`, as the subject of a call. Each call takes the buffer in which `x` lies.
///
/// ```
/// use setitem_reference::{DType, Meta, Reduction, Selector, Value};
///
/// let (mut buffer, x) = ([0, 0, 0], Meta::dense(DType::U8, &[3]));
/// let (slots, value) = (Selector::Text("[0, -1, 0]".into()), Value::tensor(x.clone(), vec![1, 2, 4]));
/// x.at(&slots).padded(true).accumulate(&mut buffer, Reduction::Add, &value)?;
/// assert_eq!(buffer, [5, 0, 0]);
/// # Ok::<(), setitem_reference::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Indexed<'a> {
    pub(crate) x: &'a Meta,
    pub(crate) selector: &'a Selector,
    pub(crate) padded: bool,
}

impl Meta {
    /// `self[selector]`
    pub fn at<'a>(&'a self, selector: &'a Selector) -> Indexed<'a> {
        Indexed {
            x: self,
            selector,
            padded: false,
        }
    }
}

impl<'a> Indexed<'a> {
    /// F5: whether the index is padded, and with it the one through which a value is read.
    pub fn padded(self, padded: bool) -> Indexed<'a> {
        Indexed { padded, ..self }
    }

    /// The same selection of another layout.
    pub(crate) fn of(self, x: &'a Meta) -> Indexed<'a> {
        Indexed { x, ..self }
    }

    /// `x[selector] = value`, where both have one dtype (S8).
    pub fn assign(self, buffer: &mut [u8], value: &Value) -> Result<()> {
        if check::assignment(Form::InPlace, buffer.len(), self, value)? > 0 {
            set_value(buffer, self, value);
        }
        Ok(())
    }

    /// The same, with the value converted to the dtype of `x` by rules C.
    pub fn assign_cast(self, buffer: &mut [u8], value: &Value) -> Result<()> {
        if check::assignment(Form::Casting, buffer.len(), self, value)? > 0 {
            set_value(buffer, self, value);
        }
        Ok(())
    }

    /// C6: the same, with the value multiplied by `scale` on the way.
    pub fn assign_scaled(self, buffer: &mut [u8], value: &Value, scale: f64) -> Result<()> {
        if check::assignment(Form::Scaled, buffer.len(), self, value)? > 0 {
            update::assign_scaled(buffer, self, value, scale);
        }
        Ok(())
    }

    /// S11: an assignment of one scalar, which has to fit the dtype of `x`.
    pub fn fill(self, buffer: &mut [u8], scalar: Scalar) -> Result<()> {
        let (shape, scalars) = (Vec::new(), vec![scalar]);
        let value = &Value::Scalars { shape, scalars };
        if check::assignment(Form::Fill(scalar), buffer.len(), self, value)? > 0 {
            set_value(buffer, self, value);
        }
        Ok(())
    }

    /// U4: an assignment only where `mask` is true. It broadcasts as the value does.
    pub fn assign_where(self, buffer: &mut [u8], mask: &Dense, value: &Value) -> Result<()> {
        if check::assignment(Form::Where(mask), buffer.len(), self, value)? > 0 {
            update::assign_where(buffer, self, mask, value);
        }
        Ok(())
    }

    /// U1: sets each selected element to `element op value`.
    pub fn accumulate(self, buffer: &mut [u8], op: Reduction, value: &Value) -> Result<()> {
        if check::assignment(Form::Accumulate(op), buffer.len(), self, value)? > 0 {
            update::accumulate(buffer, self, op, value);
        }
        Ok(())
    }

    /// S12: an assignment to a dense copy of `x`. Here `x` is only read, so it may overlap itself.
    pub fn assigned(self, buffer: &[u8], value: &Value) -> Result<Dense> {
        check::assignment(Form::OutOfPlace, buffer.len(), self, value)?;
        let mut copy = Dense::read(buffer, self.x)?;
        // A value that lies in the buffer of `x` is not in the copy.
        let (mut value, meta) = (value.clone(), copy.meta());
        if let Value::Tensor { buffer: own, .. } = &mut value {
            own.get_or_insert_with(|| buffer.to_vec());
        }
        self.of(&meta).assign(&mut copy.bytes, &value)?;
        Ok(copy)
    }

    /// I4: the selected elements, as a new tensor. F5: it is zero where a position is dropped.
    pub fn take(self, buffer: &[u8]) -> Result<Dense> {
        let dtype = self.x.dtype;
        let mut taken = Dense::zeros(dtype, check::reading(buffer.len(), self)?.shape())?;
        if !taken.bytes.is_empty() {
            let dense = taken.meta();
            for_each_selected(self, |at, from| {
                let element = dtype.load(buffer, from);
                dtype.store(&mut taken.bytes, dense.position(at), element)
            });
        }
        Ok(taken)
    }

    /// G: the gradients of an assignment of a value of this shape, where `x` is the gradient of its output.
    pub fn gradient(self, buffer: &[u8], value_shape: &[usize]) -> Result<Gradients> {
        let selected = check::gradient(buffer.len(), self, value_shape)?;
        gradients(buffer, self, value_shape, selected == 0)
    }
}

/// `x[selector] = value`, where `x` lies in `buffer`: short for [`Indexed::assign`].
pub fn assign(buffer: &mut [u8], x: &Meta, selector: &Selector, value: &Value) -> Result<()> {
    x.at(selector).assign(buffer, value)
}

/// Short for [`Indexed::assign_cast`].
pub fn assign_cast(buffer: &mut [u8], x: &Meta, selector: &Selector, value: &Value) -> Result<()> {
    x.at(selector).assign_cast(buffer, value)
}

/// Short for [`Indexed::assigned`].
pub fn assigned(buffer: &[u8], x: &Meta, selector: &Selector, value: &Value) -> Result<Dense> {
    x.at(selector).assigned(buffer, value)
}

/// Short for [`Indexed::gradient`].
pub fn gradient(
    buffer: &[u8],
    output: &Meta,
    selector: &Selector,
    value_shape: &[usize],
) -> Result<Gradients> {
    output.at(selector).gradient(buffer, value_shape)
}
