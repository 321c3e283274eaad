//! The public calls, and their arguments. Each makes every check (E2), and then hands over to the file that says what it means.
//! S7: an empty selection writes nothing, and is not handed over, since its other axes may be too long to list.

use crate::check::{self, Form};
use crate::set_value::{for_each_selected, set_value};
use crate::{Attributes, DType, Dense, Gradients, Item, Meta, Options, Reduction, Result, Scalar};
use crate::{gradient::gradients, lower, parse_index};

/// What stands between the brackets of `x[...]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// Rules S.
    Attributes(Attributes),
    /// Rules I and F.
    Index(Vec<Item>),
    /// F5: an index in which an array entry outside its axis drops that position.
    Padded(Vec<Item>),
    /// An index as Python writes it (I5).
    Text(String),
}

impl Selector {
    /// Selects all of `x`.
    pub const ALL: Selector = Selector::Index(Vec::new());

    /// F5: the same selector, padded. That changes nothing unless it is an index with arrays.
    pub fn padded(self) -> Selector {
        let items = match &self {
            Selector::Index(items) => items.clone(),
            Selector::Text(text) => parse_index(text).unwrap_or_default(),
            Selector::Attributes(_) | Selector::Padded(_) => return self,
        };
        match items.iter().any(Item::is_array) {
            true => Selector::Padded(items),
            false => self,
        }
    }

    /// F5: whether it is padded.
    pub fn is_padded(&self) -> bool {
        matches!(self, Selector::Padded(_))
    }

    /// I3: the attributes that select the same from a tensor of this shape.
    pub fn attributes(&self, shape: &[usize]) -> Result<Attributes> {
        match self {
            Selector::Attributes(attributes) => Ok(attributes.clone()),
            Selector::Index(items) | Selector::Padded(items) => lower(items, shape),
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

    /// A list of rank 0.
    pub fn scalar(scalar: Scalar) -> Value {
        let (shape, scalars) = (Vec::new(), vec![scalar]);
        Value::Scalars { shape, scalars }
    }

    /// The shape that has to broadcast to the target shape.
    pub fn shape(&self) -> Result<Vec<usize>> {
        match self {
            Value::Tensor { meta, selector, .. } => Ok(selector.select(meta)?.shape().to_vec()),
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
/// let (slots, value) = (Selector::Text("[0, -1, 0]".into()).padded(), Value::tensor(x.clone(), vec![1, 2, 4]));
/// x.at(&slots).accumulate(&mut buffer, Reduction::Add, &value)?;
/// assert_eq!(buffer, [5, 0, 0]);
/// # Ok::<(), setitem_reference::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Indexed<'a> {
    pub(crate) x: &'a Meta,
    pub(crate) selector: &'a Selector,
}

impl Meta {
    /// `self[selector]`
    pub fn at<'a>(&'a self, selector: &'a Selector) -> Indexed<'a> {
        Indexed { x: self, selector }
    }
}

impl<'a> Indexed<'a> {
    /// The same selection of another layout.
    pub(crate) fn of(self, x: &'a Meta) -> Indexed<'a> {
        Indexed { x, ..self }
    }

    /// `x[selector] = value`, where both have one dtype (S8).
    pub fn assign(self, buffer: &mut [u8], value: &Value) -> Result<()> {
        self.write(Form::OneDtype, buffer, value, &Options::default())
    }

    /// Any write. The value is converted to the dtype of `x`: by C6 if there is a scale or an offset, or else by rules C.
    ///
    /// A scaled read is such a write too: `x` is the result, and the value has the selector.
    pub fn assign_with(self, buffer: &mut [u8], value: &Value, options: &Options) -> Result<()> {
        self.write(Form::Converting, buffer, value, options)
    }

    /// S11: an assignment of one scalar, which has to fit the dtype of `x`.
    pub fn fill(self, buffer: &mut [u8], scalar: Scalar) -> Result<()> {
        let value = &Value::scalar(scalar);
        self.write(Form::Fill(scalar), buffer, value, &Options::default())
    }

    /// U4: an assignment of one dtype, only where `mask` is true.
    pub fn assign_where(self, buffer: &mut [u8], mask: &Dense, value: &Value) -> Result<()> {
        let options = &Options::default().mask(mask.clone());
        self.write(Form::OneDtype, buffer, value, options)
    }

    /// U1: sets each selected element to `element op value`, for one dtype.
    pub fn accumulate(self, buffer: &mut [u8], op: Reduction, value: &Value) -> Result<()> {
        self.write(
            Form::OneDtype,
            buffer,
            value,
            &Options::default().reduce(op),
        )
    }

    fn write(self, form: Form, buffer: &mut [u8], value: &Value, options: &Options) -> Result<()> {
        if check::write(form, buffer.len(), self, value, options)? > 0 {
            set_value(buffer, self, value, options);
        }
        Ok(())
    }

    /// S12: an assignment to a dense copy of `x`. Here `x` is only read, so it may overlap itself.
    pub fn assigned(self, buffer: &[u8], value: &Value) -> Result<Dense> {
        check::write(
            Form::OutOfPlace,
            buffer.len(),
            self,
            value,
            &Options::default(),
        )?;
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
