//! A case as calls on views, the same for every device.

use super::Route;
use super::operands::{Front, Layout, Platform, scalar, select, with};
use crate::case::selector::has_arrays;
use crate::case::{Case, Operation};
use crate::subject::Refusal;
use setitem::{Device, Dyn, Index, Prepared, Result, View, ViewMut, f16};
use setitem_reference::{DType, Dense, Item, Meta, Selector, Value, check_size, numel};
use std::borrow::{Borrow, BorrowMut};

/// Carries out any case but an out-of-place one, and leaves in `memory` what the device has left.
pub(crate) fn run_on<P: Platform>(
    platform: &P,
    case: &Case,
    memory: &mut [u8],
) -> Result<Vec<Dense>, Refusal> {
    let mut buffer = platform.upload(memory)?;
    let outputs = run_in(platform, case, buffer.borrow_mut());
    // A position that the device refused comes first, since what followed it did nothing.
    platform.download(buffer, memory)?;
    outputs
}

pub(super) fn run_in<P: Platform>(
    platform: &P,
    case: &Case,
    buffer: &mut P::Buffer,
) -> Result<Vec<Dense>, Refusal> {
    let call = Call {
        platform,
        case,
        route: Route::of(case),
    };
    Ok(match (&case.operation, case.value()) {
        (Operation::Gradient(value_shape), _) => call.gradient(buffer, value_shape)?,
        (Operation::Take, _) => vec![call.take(buffer)?],
        (Operation::Assign(_) | Operation::AssignCast(_) | Operation::Fill(_), Some(value)) => {
            call.assign(buffer, value).map(|()| vec![])?
        }
        (Operation::OutOfPlace(_), _) => unreachable!("each device has its own way out of place"),
        _ => call.update(buffer).map(|()| vec![])?,
    })
}

pub(super) struct Call<'a, P> {
    pub platform: &'a P,
    pub case: &'a Case,
    pub route: Route,
}

/// Moves an index down the first axis, of this `extent`, if its first item is plain enough. Returns how far.
fn move_to_front(selector: &mut Selector, extent: usize) -> usize {
    let Selector::Index(items) = selector else {
        return 0;
    };
    let inside = 0..extent as i64;
    let distance = match items.first_mut() {
        Some(Item::Int(position)) if inside.contains(position) => std::mem::take(position),
        Some(Item::Slice(Some(start), Some(end), _))
            if inside.contains(start) && inside.contains(end) =>
        {
            let lower = i64::min(*start, *end);
            (*start, *end) = (*start - lower, *end - lower);
            lower
        }
        _ => 0,
    };
    distance as usize
}

/// A dense tensor that the implementation has to overwrite. One that is too large gets no room.
pub(super) fn scratch(dtype: DType, shape: &[usize]) -> (Meta, Vec<u8>) {
    let len = check_size(dtype, shape).map_or(0, |()| numel(shape));
    (Meta::dense(dtype, shape), vec![1; len * dtype.size()])
}

impl<P: Platform> Call<'_, P> {
    pub fn select<R>(
        &self,
        selector: &Selector,
        mut call: impl FnMut(&Front) -> Result<R>,
    ) -> Result<R> {
        select(self.platform, self.route, selector, &mut call)
    }

    pub fn layout<'m>(&self, meta: &'m Meta) -> Layout<'m> {
        let Case { x, operation, .. } = self.case;
        let copies = match operation {
            Operation::Assign(Value::Tensor { meta, .. })
            | Operation::AssignWhere(_, Value::Tensor { meta, .. }) => meta.dtype == x.dtype,
            _ => *operation == Operation::Take,
        };
        match self.route.hides_dtype && copies && x.dtype != DType::Bool {
            true => Layout::from(meta).opaque(),
            false => meta.into(),
        }
    }

    fn assign(&self, memory: &mut P::Buffer, value: &Value) -> Result<()> {
        let (platform, x) = (self.platform, self.layout(&self.case.x));
        match value {
            Value::Scalars { shape, scalars } => {
                let scalars: Vec<_> = scalars.iter().copied().map(scalar).collect();
                self.write(&mut platform.view_mut(memory, x)?, &mut |x, to| match self
                    .case
                    .operation
                {
                    Operation::Fill(_) => with!(to => x.fill(to, scalars[0])),
                    _ => with!(to => x.set_value_scalars(to, &scalars, shape)),
                })
            }
            Value::Tensor {
                meta,
                buffer: Some(own),
                selector,
            } => {
                let own = platform.upload(own)?;
                let value = platform.view(own.borrow(), self.layout(meta))?;
                self.assign_selected(&mut platform.view_mut(memory, x)?, &value, selector)
            }
            Value::Tensor {
                meta,
                buffer: None,
                selector,
            } => self.assign_overlapping(memory, meta, selector),
        }
    }

    /// Calls `write` with `x` and its selection, or with the selection as a view and an empty index.
    #[expect(clippy::type_complexity)]
    pub fn write<D: Device>(
        &self,
        x: &mut ViewMut<'_, Dyn, D>,
        write: &mut dyn FnMut(&mut ViewMut<'_, Dyn, D>, &Front) -> Result<()>,
    ) -> Result<()> {
        let slices_first = self.route.slices_first && !has_arrays(&self.case.selector);
        self.select(&self.case.selector, |to| match slices_first {
            true => write(
                &mut with!(to => x.slice_mut(to))?,
                &Front::Index(Index::new()),
            ),
            false => write(x, to),
        })
    }

    /// `x[...] = value[source]`
    fn assign_selected(
        &self,
        x: &mut ViewMut<'_, Dyn, P::Device>,
        value: &View<'_, Dyn, P::Device>,
        source: &Selector,
    ) -> Result<()> {
        let converts = self.case.converts();
        if has_arrays(source) && !has_arrays(&self.case.selector) && !converts {
            return self.select(&self.case.selector, |to| {
                let mut out = with!(to => x.slice_mut(to))?;
                self.select(source, |from| with!(from => value.gather(from, &mut out)))
            });
        }
        self.read(value, source, &mut |value| {
            if self.route.replays && x.rank() > 0 && !has_arrays(&self.case.selector) {
                return self.replay(x, value);
            }
            let fills =
                value.rank() == 0 && value.dtype() == x.dtype() && self.route.prefers_special;
            self.write(x, &mut |x, to| match to {
                _ if converts => with!(to => x.assign_cast(to, value)),
                Front::Index(to) if fills => fill(x, to, value),
                Front::Index(to) => x.assign(to, value),
                Front::Attributes(to) => x.set_value(to, value),
            })
        })
    }

    /// The assignment through [`Prepared`], moved along the first axis where the index allows that.
    fn replay(
        &self,
        x: &mut ViewMut<'_, Dyn, P::Device>,
        value: &View<'_, Dyn, P::Device>,
    ) -> Result<()> {
        let mut selector = self.case.selector.clone();
        let distance = move_to_front(&mut selector, x.shape()[0]);
        let prepared = self.select(&selector, |to| match self.case.converts() {
            true => with!(to => Prepared::with_cast(x, to, 0, value)),
            false => with!(to => Prepared::new(x, to, 0, value)),
        })?;
        prepared.assign(x, distance, value)
    }

    /// Calls `call` with `value[source]`: a view of it, or else what a gather gives.
    #[expect(clippy::type_complexity)]
    pub fn read<R>(
        &self,
        value: &View<'_, Dyn, P::Device>,
        source: &Selector,
        call: &mut dyn FnMut(&View<'_, Dyn, P::Device>) -> Result<R>,
    ) -> Result<R> {
        if *source == Selector::ALL {
            return call(value);
        }
        if !has_arrays(source) {
            return call(&self.select(source, |from| with!(from => value.slice(from)))?);
        }
        let dtype = self
            .case
            .source()
            .map_or(self.case.x.dtype, |(meta, _)| meta.dtype);
        // An invalid source has no shape. An empty destination is then as good as any (E4).
        let shape = self.case.value_shape();
        let (meta, mut bytes) = scratch(dtype, &shape.unwrap_or(vec![0]));
        let mut gathered = self.platform.upload(&bytes)?;
        let mut out = self
            .platform
            .view_mut(gathered.borrow_mut(), self.layout(&meta))?;
        self.select(source, |from| with!(from => value.gather(from, &mut out)))?;
        // A device reports a bad position only now, and the assignment must not follow it.
        drop(out);
        self.platform.download(gathered, &mut bytes)?;
        let gathered = self.platform.upload(&bytes)?;
        call(&self.platform.view(gathered.borrow(), self.layout(&meta))?)
    }

    fn assign_overlapping(
        &self,
        memory: &mut P::Buffer,
        meta: &Meta,
        source: &Selector,
    ) -> Result<()> {
        let Case { x, selector, .. } = self.case;
        let (layout, value) = (self.layout(x), self.layout(meta));
        if let Some((mut x, sources)) = self.platform.overlapping(memory, layout, &[value])? {
            return self.assign_selected(&mut x, &sources[0], source);
        }
        if meta == x && (self.route.prefers_special || has_arrays(source)) {
            let mut x = self.platform.view_mut(memory, layout)?;
            return self.select(selector, |to| {
                self.select(
                    source,
                    |from| with!(to => with!(from => x.assign_within(to, from))),
                )
            });
        }
        if has_arrays(source) {
            // No one call gathers from another layout over the memory of `x`.
            let gathered = self.read(&self.platform.view(memory, value)?, source, &mut |read| {
                Ok((read.shape().to_vec(), read.to_vec()?))
            });
            let (shape, bytes) = gathered?;
            return self.assign(memory, &Value::tensor(Meta::dense(x.dtype, &shape), bytes));
        }
        let mut x = self.platform.view_mut(memory, layout)?;
        self.select(selector, |to| {
            self.select(source, |from| {
                with!(to => x.assign_from_self(to, |x| {
                    let whole = x.restride(value.shape, value.strides, value.offset)?;
                    with!(from => whole.slice(from))
                }))
            })
        })
    }

    fn gradient(&self, memory: &P::Buffer, value_shape: &[usize]) -> Result<Vec<Dense>> {
        let Case { x, selector, .. } = self.case;
        let platform = self.platform;
        let output = platform.view(memory, x.into())?;
        let [(x_meta, mut x_bytes), (value_meta, mut value_bytes)] =
            [&x.shape[..], value_shape].map(|shape| scratch(x.dtype, shape));
        let (mut x_grad, mut value_grad) =
            (platform.upload(&x_bytes)?, platform.upload(&value_bytes)?);
        {
            let x_grad = &mut platform.view_mut(x_grad.borrow_mut(), (&x_meta).into())?;
            let value_grad =
                &mut platform.view_mut(value_grad.borrow_mut(), (&value_meta).into())?;
            self.select(selector, |to| {
                if self.route.prefers_special {
                    with!(to => output.set_value_grad(to, None, Some(value_grad)))?;
                    return with!(to => output.set_value_grad(to, Some(x_grad), None));
                }
                with!(to => output.set_value_grad(to, Some(x_grad), Some(value_grad)))
            })?;
        }
        platform.download(x_grad, &mut x_bytes)?;
        platform.download(value_grad, &mut value_bytes)?;
        let dense = |meta: Meta, bytes| Dense {
            dtype: meta.dtype,
            shape: meta.shape,
            bytes,
        };
        Ok(vec![dense(x_meta, x_bytes), dense(value_meta, value_bytes)])
    }
}

/// `fill` with the one element of `value`. A `Scalar` would not keep the payload of a narrow NaN,
/// so those dtypes take the typed method, or none.
fn fill<D: Device>(
    x: &mut ViewMut<'_, Dyn, D>,
    to: &Index,
    value: &View<'_, Dyn, D>,
) -> Result<()> {
    use setitem::DType::{Bool, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64};
    match x.dtype() {
        F16 => x
            .view_mut()
            .into_typed::<f16>()?
            .fill(to, value.clone().into_typed::<f16>()?.get(&[])?),
        F32 => x
            .view_mut()
            .into_typed::<f32>()?
            .fill(to, value.clone().into_typed::<f32>()?.get(&[])?),
        Bool | I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 => x.fill(to, value.get(&[])?),
        _ => x.assign(to, value),
    }
}
