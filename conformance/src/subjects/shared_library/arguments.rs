//! The parts of a case as C's arguments.

use super::abi;
use crate::case::selector::{items, lists};
use crate::subject::{Memory, Refusal};
use setitem_reference::{DType, Dense, Factor, Item, Meta, Options, Rule, Selector};
use std::any::Any;
use std::ptr::{null, null_mut};

/// A selector, in the form that a function takes.
pub enum Front {
    Index(*const abi::Item, usize),
    Lists(*const [abi::List; 6]),
}

/// Makes the arguments of one call, and keeps what they point to until it is dropped.
pub struct Arguments {
    /// The buffer of `x`.
    memory: *mut [u8],
    kept: Vec<Box<dyn Any>>,
}

impl Arguments {
    pub fn new(memory: &mut [u8]) -> Arguments {
        Arguments {
            memory,
            kept: Vec::new(),
        }
    }

    fn keep<T: 'static>(&mut self, list: impl IntoIterator<Item = T>) -> *const T {
        let list = Vec::from_iter(list);
        let first = list.as_ptr();
        self.kept.push(Box::new(list));
        first
    }

    /// A tensor in a copy of `buffer`, or else in the buffer of `x`.
    pub fn tensor(
        &mut self,
        meta: &Meta,
        buffer: Option<&[u8]>,
    ) -> Result<*const abi::Tensor, Refusal> {
        let Some(buffer) = buffer else {
            return self.tensor_in(meta, self.memory);
        };
        let mut copy = Memory::from_slice(64, buffer);
        let buffer = std::ptr::slice_from_raw_parts_mut(copy.as_mut_ptr(), copy.len());
        self.kept.push(Box::new(copy));
        self.tensor_in(meta, buffer)
    }

    pub fn tensor_in(
        &mut self,
        meta: &Meta,
        buffer: *mut [u8],
    ) -> Result<*const abi::Tensor, Refusal> {
        let broken = meta
            .check_source(buffer.len())
            .err()
            .map_or(Vec::new(), |error| error.rules());
        let is_too_long = meta
            .shape
            .iter()
            .any(|&extent| i64::try_from(extent).is_err());
        if is_too_long || broken.iter().any(|&rule| rule != Rule::M3) {
            return Err(Refusal::unsupported(
                "a bad layout that a DLTensor cannot show",
            ));
        }
        let tensor = abi::Tensor {
            data: buffer.cast(),
            device: abi::CPU,
            ndim: meta.shape.len() as i32,
            code: abi::code(meta.dtype),
            bits: (8 * meta.dtype.size()) as u8,
            lanes: 1,
            shape: self.keep(meta.shape.iter().map(|&extent| extent as i64)),
            strides: self.keep(meta.strides.iter().map(|&stride| stride as i64)),
            byte_offset: meta.offset.wrapping_mul(meta.dtype.size()) as u64,
        };
        Ok(self.keep([tensor]))
    }

    pub fn dense(&mut self, dense: &Dense) -> Result<*const abi::Tensor, Refusal> {
        self.tensor(&dense.meta(), Some(&dense.bytes))
    }

    pub fn front(&mut self, selector: &Selector) -> Result<Front, Refusal> {
        if let Selector::Attributes(attributes) = selector {
            let lists =
                lists(attributes).map(|list| abi::List(self.keep(list.clone()), list.len()));
            return Ok(Front::Lists(self.keep([lists])));
        }
        let items = items(selector).ok_or(Refusal::unsupported("feature text"))?;
        let items = items
            .iter()
            .map(|item| self.item(item))
            .collect::<Result<Vec<_>, _>>()?;
        let len = items.len();
        Ok(Front::Index(self.keep(items), len))
    }

    fn item(&mut self, item: &Item) -> Result<abi::Item, Refusal> {
        let mut array =
            |dtype, shape, entries: Vec<_>| self.dense(&Dense::new(dtype, shape, &entries));
        let (kind, numbers, array) = match item {
            &Item::Int(position) => (abi::INTEGER, [position, 0, 0], null()),
            &Item::Slice(start, stop, step) => {
                let step = step.unwrap_or(1);
                let (first, past_last) = if step < 0 {
                    (i64::MAX, i64::MIN)
                } else {
                    (0, i64::MAX)
                };
                (
                    abi::SLICE,
                    [start.unwrap_or(first), stop.unwrap_or(past_last), step],
                    null(),
                )
            }
            Item::NewAxis => (abi::NEW_AXIS, [0; 3], null()),
            Item::Ellipsis => (abi::ELLIPSIS, [0; 3], null()),
            Item::Array(shape, entries) => {
                let bits = entries.iter().map(|&entry| (entry as u64).into()).collect();
                (abi::ARRAY, [0; 3], array(DType::I64, shape, bits)?)
            }
            Item::Mask(shape, entries) => {
                let bits = entries.iter().map(|&entry| entry.into()).collect();
                (abi::ARRAY, [0; 3], array(DType::Bool, shape, bits)?)
            }
        };
        Ok(abi::Item {
            kind,
            numbers,
            array,
        })
    }

    /// They are null if they ask for nothing.
    pub fn options(
        &mut self,
        options: &Options,
        selector: &Selector,
    ) -> Result<*const abi::Options, Refusal> {
        if *options == Options::default() && !selector.is_padded() {
            return Ok(null());
        }
        let mut factor = |factor: &Option<Factor>| match factor {
            None => Ok(null()),
            Some(Factor::Number(number)) => {
                self.dense(&Dense::new(DType::F64, &[], &[number.to_bits().into()]))
            }
            Some(Factor::Tensor { meta, buffer }) => self.tensor(meta, buffer.as_deref()),
        };
        let options = abi::Options {
            size: size_of::<abi::Options>(),
            padded: selector.is_padded().into(),
            reduction: abi::reduction(options.reduction),
            scale: factor(&options.scale)?,
            offset: factor(&options.offset)?,
            mask: options
                .mask
                .as_ref()
                .map_or(Ok(null()), |mask| self.dense(mask))?,
            cuda_stream: null_mut(),
            threads: 0,
        };
        Ok(self.keep([options]))
    }
}
