//! A case as a call of the library.
//!
//! Each `unsafe` block here rests on the same two facts: the function has the signature that `setitem.h` gives it, and
//! its arguments are from an [`Arguments`] that is still alive, so that every tensor lies inside its buffer.

use super::arguments::{Arguments, Front};
use super::{SharedLibrary, abi};
use crate::base::capabilities::Feature;
use crate::base::{MAX_AXES, MAX_ELEMENTS};
use crate::case::{Case, Operation};
use crate::subject::Refusal;
use setitem_reference::{DType, Dense, Meta, Options, Rule, Selector, Value, numel};
use std::ffi::c_int;

impl SharedLibrary {
    pub(super) fn call(&self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
        let arguments = &mut Arguments::new(memory);
        match (&case.operation, case.value()) {
            (Operation::Gradient(shape), _) => self.gradient(arguments, case, shape),
            (Operation::Take, _) => {
                let x = arguments.tensor(&case.x, None)?;
                Ok(vec![self.take(
                    arguments,
                    x,
                    case.x.dtype,
                    &case.selector,
                )?])
            }
            (_, Some(value)) => self.write(arguments, case, value).map(|()| Vec::new()),
            (_, None) => Err(Refusal::unsupported("an operation that setitem.h lacks")),
        }
    }

    fn write(&self, arguments: &mut Arguments, case: &Case, value: &Value) -> Result<(), Refusal> {
        let Value::Tensor {
            meta,
            buffer,
            selector: source,
        } = value
        else {
            return Err(Refusal::unsupported("feature scalars"));
        };
        if meta.dtype != case.x.dtype && !case.converts() {
            return Err(Refusal::unsupported(
                "refusing another dtype, which setitem_assign converts",
            ));
        }
        let (at, options, buffer) = (
            (&case.x, &case.selector),
            &case.options(),
            buffer.as_deref(),
        );
        let front = match case.selector {
            Selector::Attributes(_) => Feature::Attributes,
            _ => Feature::Index,
        };
        if let Some(region) = (!self.capabilities.has(front))
            .then(|| case.region())
            .flatten()
        {
            return self.assign(
                arguments,
                (&region.destination, &Selector::ALL),
                &region.source,
                buffer,
                options,
            );
        }
        if *source == Selector::ALL {
            return self.assign(arguments, at, meta, buffer, options);
        }
        // What is read through integers and slices is a view, so it still lies where the case has it.
        let is_readable = meta
            .check_source(buffer.map_or(case.buffer_bytes(), <[u8]>::len))
            .is_ok();
        let read = source.select(meta).ok().filter(|_| is_readable);
        if let Some(view) = read.as_ref().and_then(|read| read.view()) {
            return self.assign(arguments, at, view, buffer, options);
        }
        if !self.capabilities.has(Feature::Take) {
            // A copy of a value that lies in `x` would pass for the library's own care (S9).
            return match buffer.map(|own| meta.at(source).take(own)) {
                Some(Ok(taken)) => {
                    self.assign(arguments, at, &taken.meta(), Some(&taken.bytes), options)
                }
                _ => Err(Refusal::unsupported(
                    "a value that only setitem_gather can read",
                )),
            };
        }
        let value = arguments.tensor(meta, buffer)?;
        let is_destination = case.x.check_destination(case.buffer_bytes()).is_ok();
        let target = case.indexed().select().ok().filter(|_| is_destination);
        if let Some(out) = target.as_ref().and_then(|target| target.view()) {
            let out = arguments.tensor(out, None)?;
            return self.gather(arguments, value, source, out, options);
        }
        let taken = self.take(arguments, value, meta.dtype, source)?;
        self.assign(arguments, at, &taken.meta(), Some(&taken.bytes), options)
    }

    fn assign(
        &self,
        arguments: &mut Arguments,
        (x, selector): (&Meta, &Selector),
        value: &Meta,
        buffer: Option<&[u8]>,
        options: &Options,
    ) -> Result<(), Refusal> {
        let (x, value) = (arguments.tensor(x, None)?, arguments.tensor(value, buffer)?);
        let options = arguments.options(options, selector)?;
        // SAFETY: the functions are those of the header, and the arguments are alive and in bounds.
        self.outcome(unsafe {
            match arguments.front(selector)? {
                Front::Index(items, len) => {
                    let assign = self.function::<abi::ByIndex>("setitem_assign")?;
                    assign(x, items, len, value, options)
                }
                Front::Lists(lists) => {
                    self.function::<abi::ByLists>("setitem_set_value")?(x, lists, value, options)
                }
            }
        })
    }

    fn gather(
        &self,
        arguments: &mut Arguments,
        x: *const abi::Tensor,
        selector: &Selector,
        out: *const abi::Tensor,
        options: &Options,
    ) -> Result<(), Refusal> {
        let ((items, len), options) = (
            index(arguments, selector)?,
            arguments.options(options, selector)?,
        );
        // SAFETY: the function is that of the header, and the arguments are alive and in bounds.
        self.outcome(unsafe {
            self.function::<abi::ByIndex>("setitem_gather")?(x, items, len, out, options)
        })
    }

    fn take(
        &self,
        arguments: &mut Arguments,
        x: *const abi::Tensor,
        dtype: DType,
        selector: &Selector,
    ) -> Result<Dense, Refusal> {
        let none = &Options::default();
        let ((items, len), options) = (
            index(arguments, selector)?,
            arguments.options(none, selector)?,
        );
        let (mut shape, mut rank) = (vec![0; MAX_AXES], 0);
        // SAFETY: the function is that of the header, the arguments are alive and in bounds, and no shape is longer.
        self.outcome(unsafe {
            let selected_shape = self.function::<abi::SelectedShape>("setitem_selected_shape")?;
            selected_shape(x, items, len, shape.as_mut_ptr(), &mut rank, options)
        })?;
        shape.truncate(rank as usize);
        let mut taken = output(
            dtype,
            &Vec::from_iter(shape.iter().map(|&extent| extent as usize)),
        )?;
        let out = arguments.tensor_in(&taken.meta(), &raw mut taken.bytes[..])?;
        self.gather(arguments, x, selector, out, none)?;
        Ok(taken)
    }

    fn gradient(
        &self,
        arguments: &mut Arguments,
        case: &Case,
        value_shape: &[usize],
    ) -> Result<Vec<Dense>, Refusal> {
        let out_grad = arguments.tensor(&case.x, None)?;
        let mut grads = vec![
            output(case.x.dtype, &case.x.shape)?,
            output(case.x.dtype, value_shape)?,
        ];
        let mut tensors = grads
            .iter_mut()
            .map(|grad| arguments.tensor_in(&grad.meta(), &raw mut grad.bytes[..]));
        let [of_x, of_value] = [(); 2].map(|()| tensors.next().expect("there are two"));
        let options = arguments.options(&Options::default(), &case.selector)?;
        // SAFETY: the functions are those of the header, and the arguments are alive and in bounds.
        self.outcome(unsafe {
            match arguments.front(&case.selector)? {
                Front::Index(items, len) => {
                    let gradient = self.function::<abi::GradientByIndex>("setitem_assign_grad")?;
                    gradient(out_grad, items, len, of_x?, of_value?, options)
                }
                Front::Lists(lists) => {
                    let gradient =
                        self.function::<abi::GradientByLists>("setitem_set_value_grad")?;
                    gradient(out_grad, lists, of_x?, of_value?, options)
                }
            }
        })?;
        Ok(grads)
    }

    /// A message that ends as "(rule S6)" does names that rule.
    fn outcome(&self, status: c_int) -> Result<(), Refusal> {
        if status == abi::OK {
            return Ok(());
        }
        let message = self
            .text("setitem_last_error")
            .unwrap_or_else(|_| format!("status {status}"));
        let label = message
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once("(rule "));
        let rule = label.and_then(|(_, label)| Rule::from_label(label));
        Err(match status {
            abi::UNSUPPORTED => Refusal::Unsupported(message),
            abi::INTERNAL_ERROR => Refusal::Crash(message),
            _ => Refusal::Error { rule, message },
        })
    }
}

fn index(
    arguments: &mut Arguments,
    selector: &Selector,
) -> Result<(*const abi::Item, usize), Refusal> {
    match arguments.front(selector)? {
        Front::Index(items, len) => Ok((items, len)),
        Front::Lists(_) => Err(Refusal::unsupported("a read through attribute lists")),
    }
}

/// A tensor that the library has to overwrite.
fn output(dtype: DType, shape: &[usize]) -> Result<Dense, Refusal> {
    match numel(shape) {
        len @ ..=MAX_ELEMENTS => Ok(Dense::new(dtype, shape, &vec![1; len])),
        _ => Err(Refusal::unsupported("an output past the limit on elements")),
    }
}
