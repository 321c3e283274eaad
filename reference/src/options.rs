//! What a write may do besides copying.

use crate::{Dense, Meta, Reduction, Scalar, Selector, Value};

/// The parts of a write besides its selection and its value. With none, it is a plain assignment.
///
/// ```
/// use setitem_reference::{DType, Factor, Meta, Options, Reduction, Selector, Value};
///
/// let (mut buffer, x) = ([0, 0], Meta::dense(DType::U8, &[2]));
/// let value = Value::tensor(Meta::dense(DType::I8, &[3]), vec![2, 4, 6]);
/// let options = Options::default().scale(Factor::Number(0.5)).reduce(Reduction::Add);
/// x.at(&Selector::Text("[0, 0, 1]".into())).assign_with(&mut buffer, &value, &options)?;
/// assert_eq!(buffer, [3, 3]);
/// # Ok::<(), setitem_reference::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// U4: bools that broadcast to the target shape. A position where it is false is skipped.
    pub mask: Option<Dense>,
    /// C6: what the value is multiplied by.
    pub scale: Option<Factor>,
    /// C6: what is then added.
    pub offset: Option<Factor>,
    /// U1, U5: how the result is combined with the element that is there.
    pub reduction: Option<Reduction>,
}

/// C6: a scale or an offset.
#[derive(Clone, Debug, PartialEq)]
pub enum Factor {
    /// The same for every element.
    Number(f64),
    /// Floats that broadcast to the target shape.
    Tensor {
        /// Its layout.
        meta: Meta,
        /// Its buffer, or `None` if it lies in the buffer of `x`.
        buffer: Option<Vec<u8>>,
    },
}

impl Options {
    /// The same, with this mask.
    pub fn mask(mut self, mask: Dense) -> Options {
        self.mask = Some(mask);
        self
    }

    /// The same, with this scale.
    pub fn scale(mut self, scale: Factor) -> Options {
        self.scale = Some(scale);
        self
    }

    /// The same, with this offset.
    pub fn offset(mut self, offset: Factor) -> Options {
        self.offset = Some(offset);
        self
    }

    /// The same, with this reduction.
    pub fn reduce(mut self, reduction: Reduction) -> Options {
        self.reduction = Some(reduction);
        self
    }

    /// The scale and the offset, where there are any.
    pub fn factors(&self) -> impl Iterator<Item = &Factor> {
        self.scale.iter().chain(&self.offset)
    }

    /// Whether C6 applies.
    pub fn is_scaled(&self) -> bool {
        self.scale.is_some() || self.offset.is_some()
    }
}

impl Factor {
    /// It is checked, read, converted and broadcast as this value would be.
    pub fn as_value(&self) -> Value {
        match self.clone() {
            Factor::Number(number) => Value::scalar(Scalar::Float(number)),
            Factor::Tensor { meta, buffer } => Value::Tensor {
                meta,
                buffer,
                selector: Selector::ALL,
            },
        }
    }
}
