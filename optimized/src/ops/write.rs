//! The one description of a write, and the one function that runs it. A read is a write that selects from its value.

use super::types::{check_same_type, check_types};
use super::{Factor, Options};
use crate::backend::{Backend, Executor, Queue, reserve, try_at_once};
use crate::layout::operand::{self, Destination, Source};
use crate::layout::scalar::Bits;
use crate::layout::strided::checked_len;
use crate::plan::Modifiers;
use crate::select::{Select, Selected, Whole};
use crate::{DType, Reduction, Result, Scalar};

/// `x[selection] = value[value_selection]`, with options. `A` is an array in the caller's form.
pub(crate) struct Write<'a, A, S: ?Sized, V: ?Sized = Whole> {
    pub selection: &'a S,
    pub value: Value<'a, A>,
    pub value_selection: &'a V,
    pub options: Options<A>,
}

#[derive(Clone, Copy)]
pub(crate) enum Value<'a, A> {
    /// Of the type of `x` (S8). If it is not, the error recommends any call that is named.
    Exact(A, Option<&'static str>),
    /// Converted by rules C.
    Converted(A),
    /// One element of the type of `x`.
    Element(Bits),
    /// One number, which must fit (S11).
    Number(Scalar),
    /// Numbers in a row-major shape, converted by rules C (S11).
    Scalars(&'a [Scalar], &'a [usize]),
}

impl<'a, A, S: ?Sized> Write<'a, A, S> {
    #[inline(always)]
    pub fn new(selection: &'a S, value: Value<'a, A>) -> Self {
        Self {
            selection,
            value,
            value_selection: &Whole,
            options: Options::new(),
        }
    }

    /// Takes only `value[value_selection]`.
    #[inline(always)]
    pub fn selecting<V: ?Sized>(self, value_selection: &'a V) -> Write<'a, A, S, V> {
        Write {
            selection: self.selection,
            value: self.value,
            value_selection,
            options: self.options,
        }
    }
}

impl<A> Write<'_, A, Whole> {
    /// `x[...] = value` where `mask` is true.
    #[inline(always)]
    pub fn masked(mask: A, value: A) -> Self {
        Self::new(&Whole, Value::Exact(value, Some("assign_with"))).with(Options::new().mask(mask))
    }
}

impl<'a, A, V: ?Sized> Write<'a, A, Whole, V> {
    /// `out[...] = x[selection]`, as a write to `out`.
    #[inline(always)]
    pub fn reading(x: Value<'a, A>, selection: &'a V) -> Self {
        Write::new(&Whole, x).selecting(selection)
    }
}

impl<'a, A, S: ?Sized, V: ?Sized> Write<'a, A, S, V> {
    #[inline(always)]
    pub fn with(self, options: Options<A>) -> Self {
        Self { options, ..self }
    }

    #[inline(always)]
    pub fn reduce(mut self, reduction: Reduction) -> Self {
        self.options.reduction = Some(reduction);
        self
    }

    /// The value, the mask, the scale and the offset, as far as they are arrays.
    #[inline(always)]
    pub fn arrays(&self) -> [Option<&A>; 4] {
        let value = match &self.value {
            Value::Exact(array, _) | Value::Converted(array) => Some(array),
            _ => None,
        };
        let [mask, scale, offset] = self.options.arrays();
        [value, mask, scale, offset]
    }

    #[inline(always)]
    pub fn as_ref(&self) -> Write<'a, &A, S, V> {
        Write {
            selection: self.selection,
            value: match self.value {
                Value::Exact(ref array, converter) => Value::Exact(array, converter),
                Value::Converted(ref array) => Value::Converted(array),
                Value::Element(bits) => Value::Element(bits),
                Value::Number(number) => Value::Number(number),
                Value::Scalars(scalars, shape) => Value::Scalars(scalars, shape),
            },
            value_selection: self.value_selection,
            options: self.options.as_ref(),
        }
    }

    /// The same write, with each array in another form.
    #[inline(always)]
    pub fn try_map<B>(self, mut map: impl FnMut(A) -> Result<B>) -> Result<Write<'a, B, S, V>> {
        Ok(Write {
            selection: self.selection,
            value: match self.value {
                Value::Exact(array, converter) => Value::Exact(map(array)?, converter),
                Value::Converted(array) => Value::Converted(map(array)?),
                Value::Element(bits) => Value::Element(bits),
                Value::Number(number) => Value::Number(number),
                Value::Scalars(scalars, shape) => Value::Scalars(scalars, shape),
            },
            value_selection: self.value_selection,
            options: self.options.try_map(map)?,
        })
    }
}

/// Checks the types of any write, and runs it. Inlined, it keeps only the part that its caller needs.
#[inline(always)]
pub(crate) fn write<S: Select + ?Sized, V: Select + ?Sized>(
    device: &impl Queue,
    x: &Destination<'_>,
    write: Write<'_, &Source<'_>, S, V>,
) -> Result<()> {
    let (element, bytes, literal);
    let value = match write.value {
        Value::Exact(value, converter) => {
            check_same_type(x, value, converter)?;
            value
        }
        Value::Converted(value) => value,
        Value::Element(bits) => {
            element = bits;
            literal = Source::scalar(&element, x.dtype);
            &literal
        }
        Value::Number(number) => {
            element = number.fitted_to(x)?;
            literal = Source::scalar(&element, x.dtype);
            &literal
        }
        Value::Scalars(scalars, shape) => {
            bytes = encode(scalars, shape, x)?;
            literal = (Source::of_bytes(&bytes, x.dtype)?.reshaped(shape)?).into_literal();
            &literal
        }
    };
    let Options {
        mask,
        scale,
        offset,
        reduction,
    } = write.options;
    let working = DType::for_scaling(value.dtype, x.dtype);
    let (scale_bits, offset_bits, scale_number, offset_number);
    let modifiers = Modifiers {
        mask,
        scale: match scale {
            Some(Factor::Number(number)) => {
                scale_bits = Scalar::Float(number).encode(working)?;
                scale_number = Source::scalar(&scale_bits, working);
                Some(&scale_number)
            }
            Some(Factor::Array(array)) => Some(array),
            None => None,
        },
        offset: match offset {
            Some(Factor::Number(number)) => {
                offset_bits = Scalar::Float(number).encode(working)?;
                offset_number = Source::scalar(&offset_bits, working);
                Some(&offset_number)
            }
            Some(Factor::Array(array)) => Some(array),
            None => None,
        },
        reduction,
    };
    let modifiers = (!modifiers.is_none()).then_some(&modifiers);
    if modifiers.is_some() || matches!(write.value, Value::Converted(_)) {
        check_types(x, value, modifiers)?;
    }
    let is_done = match (write.selection.outline(), write.value_selection.outline()) {
        _ if modifiers.is_some() => false,
        (Some(index), _) if write.value_selection.is_whole() => {
            try_at_once::<false>(device, x, index, value)
        }
        (_, Some(index)) if write.selection.is_whole() => {
            try_at_once::<true>(device, x, index, value)
        }
        _ => false,
    };
    if is_done {
        return Ok(());
    }
    run(
        device,
        x,
        write.selection,
        value,
        write.value_selection,
        modifiers,
    )
}

/// The one way from two selections to the kernels.
#[inline(never)]
fn run(
    device: &impl Queue,
    x: &Destination<'_>,
    selection: &(impl Select + ?Sized),
    value: &Source<'_>,
    value_selection: &(impl Select + ?Sized),
    modifiers: Option<&Modifiers<'_>>,
) -> Result<()> {
    let backend = &mut device.begin()?;
    let executor = &mut Executor::new(backend);
    executor.admit(x)?;
    let uploaded;
    let value = if !value.memory.is_literal {
        executor.admit(value)?;
        value
    } else if value.strided.len() == 1 {
        value
    } else {
        uploaded = executor.upload(value)?;
        &uploaded
    };
    value.select(
        value_selection,
        #[inline(always)]
        |source| {
            x.select(
                selection,
                #[inline(always)]
                |target| match (target, source, modifiers) {
                    (Selected::View(target), Selected::View(source), None) => {
                        executor.copy(target, source)
                    }
                    (target, source, modifiers) => store(
                        executor,
                        target,
                        source,
                        modifiers.unwrap_or(&Modifiers::NONE),
                    ),
                },
            )
        },
    )
}

#[inline(never)]
fn store(
    executor: &mut Executor<'_, impl Backend>,
    target: Selected<'_, operand::Write>,
    source: Selected<'_, operand::Read>,
    modifiers: &Modifiers<'_>,
) -> Result<()> {
    match (target, source) {
        (Selected::View(target), Selected::View(source)) => {
            executor.store(target, source, modifiers)
        }
        (Selected::View(target), Selected::Indexed(source)) => {
            executor.locate(source, &[target], |executor, source| {
                executor.gather(target, source, modifiers)
            })
        }
        (Selected::Indexed(target), Selected::View(source)) => {
            if modifiers.is_none() && executor.fill_where(target, source)? {
                return Ok(());
            }
            executor.locate(target, &[target.whole], |executor, target| {
                executor.scatter(target, source, modifiers)
            })
        }
        (target, Selected::Indexed(source)) => {
            let source = executor.locate(source, &[], Executor::gathered)?;
            store(executor, target, Selected::View(&source), modifiers)
        }
    }
}

/// The elements of `x` that `scalars` convert to.
fn encode(scalars: &[Scalar], shape: &[usize], x: &Destination<'_>) -> Result<Vec<u8>> {
    let len = checked_len(shape, x.width())?;
    if len != scalars.len() {
        fail!(
            Shape,
            "S11",
            "shape {shape:?} needs {len} scalars, not {}",
            scalars.len()
        );
    }
    let mut bytes = reserve(len * x.width())?;
    bytes.resize(len * x.width(), 0);
    Scalar::store_elements(scalars, x, &mut bytes)?;
    Ok(bytes)
}
