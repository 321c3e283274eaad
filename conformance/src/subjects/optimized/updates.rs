//! Accumulating, masks, scales, offsets and reads, as calls on views, the same for every device.

use super::calls::{Call, scratch};
use super::operands::{Front, Platform, array, with};
use crate::case::selector::has_arrays;
use crate::case::{Case, Operation};
use crate::subject::Refusal;
use setitem::{Dyn, Operand, Options, Reduction, Result, View, ViewMut};
use setitem_reference::{self as reference, Dense, Factor, Item, Selector, Value};
use std::borrow::{Borrow, BorrowMut};

fn reduction(reduction: reference::Reduction) -> Reduction {
    match reduction {
        reference::Reduction::Add => Reduction::Add,
        reference::Reduction::Multiply => Reduction::Multiply,
        reference::Reduction::Minimum => Reduction::Minimum,
        reference::Reduction::Maximum => Reduction::Maximum,
    }
}

impl<P: Platform> Call<'_, P> {
    /// Any write that has a mask, a scale, an offset or a reduction.
    pub fn update(&self, memory: &mut P::Buffer) -> Result<(), Refusal> {
        let (case, platform, options) = (self.case, self.platform, self.case.options());
        let Some(Value::Tensor {
            meta,
            buffer,
            selector,
        }) = case.value()
        else {
            return Err(Refusal::unsupported("an update from scalars"));
        };
        if matches!(case.operation, Operation::AssignWhere(..)) && has_arrays(&case.selector) {
            return Err(Refusal::unsupported("`assign_where` beside index arrays"));
        }
        let mask = options.mask.as_ref().map(|mask| {
            let entries = mask.bytes.iter().map(|&byte| byte != 0).collect();
            array(&Item::Mask(mask.shape.clone(), entries), self.route).expect("it is a mask")
        });
        // The value, the scale, the offset and the mask, as far as they are tensors. One with no buffer lies in that of `x`.
        let tensors = [(meta, buffer.as_ref())]
            .into_iter()
            .chain(case.factor_tensors())
            .chain(mask.as_ref().map(|(meta, bytes)| (meta, Some(bytes))));
        let (mut own, mut in_x) = (Vec::new(), Vec::new());
        for (number, (meta, buffer)) in tensors.enumerate() {
            let layout = if number == 0 {
                self.layout(meta)
            } else {
                meta.into()
            };
            match buffer {
                Some(bytes) => own.push(Some((platform.upload(bytes)?, layout))),
                None => {
                    own.push(None);
                    in_x.push(layout);
                }
            }
        }
        let (mut x, in_x) = match in_x.is_empty() {
            true => (platform.view_mut(memory, self.layout(&case.x))?, Vec::new()),
            false => platform
                .overlapping(memory, self.layout(&case.x), &in_x)?
                .ok_or(Refusal::unsupported("an update that overlaps"))?,
        };
        let mut in_x = in_x.into_iter();
        let views = own.iter().map(|own| match own {
            Some((buffer, layout)) => platform.view(buffer.borrow(), *layout),
            None => Ok(in_x.next().expect("there is one for each layout")),
        });
        let views = views.collect::<Result<Vec<_>>>()?;
        Ok(self.update_views(&mut x, &views[0], selector, &views[1..])?)
    }

    /// `operands` are the scale, the offset and the mask, as far as they are tensors.
    fn options<'v>(
        &self,
        operands: &'v [View<'_, Dyn, P::Device>],
    ) -> Options<Operand<'v, P::Device>> {
        let (own, mut options, mut operands) =
            (self.case.options(), Options::new(), operands.iter());
        let mut factor = |factor: &Factor| match *factor {
            Factor::Number(number) => setitem::Factor::Number(number),
            Factor::Tensor { .. } => operands.next().expect("it has a view").into(),
        };
        if let Some(scale) = &own.scale {
            options = options.scale(factor(scale));
        }
        if let Some(offset) = &own.offset {
            options = options.offset(factor(offset));
        }
        if let Some(mask) = operands.next() {
            options = options.mask(mask);
        }
        own.reduction
            .map_or(options, |op| options.reduce(reduction(op)))
    }

    fn update_views(
        &self,
        x: &mut ViewMut<'_, Dyn, P::Device>,
        value: &View<'_, Dyn, P::Device>,
        source: &Selector,
        operands: &[View<'_, Dyn, P::Device>],
    ) -> Result<()> {
        let Case {
            selector,
            operation,
            ..
        } = self.case;
        let options = self.options(operands);
        if matches!(
            operation,
            Operation::AssignScaled(..) | Operation::AssignWith(..)
        ) && !has_arrays(selector)
            && has_arrays(source)
        {
            return self.select(selector, |to| {
                let out = &mut with!(to => x.slice_mut(to))?;
                self.select(source, |from| match *operation {
                    Operation::AssignScaled(scale, _) => {
                        with!(from => value.gather_scaled(from, out, scale))
                    }
                    _ => with!(from => value.gather_with(from, out, options)),
                })
            });
        }
        self.read(value, source, &mut |value| {
            self.write(x, &mut |x, to| match *operation {
                Operation::Accumulate(op, _) => with!(to => x.accumulate(to, reduction(op), value)),
                Operation::AssignScaled(scale, _) => with!(to => x.assign_scaled(to, value, scale)),
                Operation::AssignWhere(..) => with!(to => x.slice_mut(to))?
                    .assign_where(&operands[0].clone().into_typed()?, value),
                _ => with!(to => x.assign_with(to, value, options)),
            })
        })
    }

    /// By `take`, or else by asking for the shape and gathering.
    pub fn take(&self, memory: &P::Buffer) -> Result<Dense> {
        let (Case { x, selector, .. }, platform) = (self.case, self.platform);
        let (dtype, view) = (x.dtype, platform.view(memory, self.layout(x))?);
        let (shape, bytes) = self.select(selector, |from| {
            if self.route.prefers_special
                && let Some(taken) = platform.take(&view, from)?
            {
                return Ok((taken.shape()?.to_vec(), taken.to_vec::<Dyn>()?));
            }
            let (meta, mut bytes) = scratch(dtype, &with!(from => view.selected_shape(from))?);
            let mut gathered = platform.upload(&bytes)?;
            let mut out = platform.view_mut(gathered.borrow_mut(), self.layout(&meta))?;
            with!(from => view.gather(from, &mut out))?;
            drop(out);
            platform.download(gathered, &mut bytes)?;
            Ok((meta.shape, bytes))
        })?;
        Ok(Dense {
            dtype,
            shape,
            bytes,
        })
    }
}
