//! One call, on any device: it views the tensors, builds the selection, and hands both to `setitem`.

use setitem::interop::dlpack::DLTensor;
use setitem::{
    Attributes, Cpu, DefaultFloatMode, Device, Dyn, Factor, Index, Operand, Place, Selection, View,
    ViewMut,
};

use crate::arguments::{self, *};
use crate::failure::{Failure, Result, refuse};

/// A tensor argument, which is as the header demands: its pointers are null or valid for the call.
#[derive(Clone, Copy)]
pub struct Tensor<'a>(&'a DLTensor, &'static str);

impl<'a> Tensor<'a> {
    /// # Safety
    /// If `tensor` is aligned and not null, it is as for [`DLTensor::view`], and for [`DLTensor::view_mut`] if it is written.
    #[inline(always)]
    pub unsafe fn new(tensor: *const DLTensor, name: &'static str) -> Result<Self> {
        // SAFETY: it is null, misaligned or valid.
        Ok(Self(unsafe { required(tensor, name)? }, name))
    }

    /// # Safety
    /// As for [`Self::new`].
    #[inline(always)]
    pub unsafe fn optional(tensor: *const DLTensor, name: &'static str) -> Result<Option<Self>> {
        // SAFETY: it is null, misaligned or valid.
        Ok(unsafe { optional(tensor, name)? }.map(|tensor| Self(tensor, name)))
    }

    #[inline(always)]
    fn view<'r, D: Device>(
        self,
        device: &D,
        room: &'r mut Option<View<'a, Dyn, D>>,
    ) -> Result<&'r View<'a, Dyn, D>> {
        // SAFETY: `new` was given a tensor that can be read.
        unsafe { self.0.view(device, room) }.map_err(|error| Failure::of(self.1, error))
    }

    #[inline(always)]
    fn view_mut<'r, D: Device>(
        self,
        device: &D,
        room: &'r mut Option<ViewMut<'a, Dyn, D>>,
    ) -> Result<&'r mut ViewMut<'a, Dyn, D>> {
        // SAFETY: `new` was given a tensor that can be written, since the operation writes this one.
        unsafe { self.0.view_mut(device, room) }.map_err(|error| Failure::of(self.1, error))
    }

    #[inline(always)]
    fn factor<'r, D: Device>(
        self,
        device: &D,
        room: &'r mut Option<View<'a, Dyn, D>>,
    ) -> Result<Factor<Operand<'r, D>>> {
        // SAFETY: `new` was given a tensor that can be read.
        unsafe { self.0.factor(device, room) }.map_err(|error| Failure::of(self.1, error))
    }

    fn push_to<D: Device>(self, device: &'a D, index: &mut Index<'a>) -> Result<()> {
        // SAFETY: `new` was given a tensor that can be read.
        unsafe { self.0.push_to(device, index) }.map_err(|error| Failure::of(self.1, error))
    }
}

pub enum Selector<'a> {
    Index(&'a [Item]),
    Attributes(Attributes<'a>),
}

impl Selector<'_> {
    /// # Safety
    /// As for [`arguments::list`].
    #[inline(always)]
    pub unsafe fn of_index(items: *const Item, len: usize) -> Result<Self> {
        // SAFETY: it is null, misaligned or too long, or else has `len` items.
        unsafe { arguments::list(items, len, "index", "I1") }.map(Self::Index)
    }
}

pub enum Operation<'a> {
    Assign {
        x: Tensor<'a>,
        value: Tensor<'a>,
    },
    Gather {
        x: Tensor<'a>,
        out: Tensor<'a>,
    },
    SelectedShape {
        x: Tensor<'a>,
        shape: &'a mut Vec<usize>,
    },
    Gradient {
        out_grad: Tensor<'a>,
        x_grad: Option<Tensor<'a>>,
        value_grad: Option<Tensor<'a>>,
    },
}

impl Operation<'_> {
    /// Runs it on the device of the tensor that it indexes.
    ///
    /// # Safety
    /// `options` is as for [`Options::read`], and its stream is of that device. The tensors that it and the index point to
    /// are as for [`Tensor::new`].
    #[inline(always)]
    pub unsafe fn run(self, selector: Selector, options: *const Options) -> Result<()> {
        // SAFETY: it is null, misaligned, or as large as it says.
        let options = &unsafe { Options::read(options)? };
        let (Self::Assign { x, .. }
        | Self::Gather { x, .. }
        | Self::SelectedShape { x, .. }
        | Self::Gradient { out_grad: x, .. }) = self;
        if let Place::Cuda(ordinal) = x.0.place().map_err(move |error| Failure::of(x.1, error))? {
            // SAFETY: the stream is of this device, and the tensors of the index and the options are valid.
            return unsafe {
                crate::cuda::on_stream(ordinal, options.cuda_stream, move |stream| {
                    self.run_on(stream, selector, options)
                })
            };
        }
        // SAFETY: the tensors of the index and the options are valid.
        unsafe { self.run_on(&Cpu, selector, options) }
    }

    /// # Safety
    /// As for [`Self::select`].
    #[inline(always)]
    unsafe fn run_on(
        self,
        device: &impl Device,
        selector: Selector,
        options: &Options,
    ) -> Result<()> {
        let _mode = DefaultFloatMode::enter();
        setitem::with_max_threads(
            options.threads,
            #[inline(always)]
            // SAFETY: the tensors of the index and the options are valid.
            || unsafe { self.select(device, selector, options) },
        )
    }

    /// # Safety
    /// The tensors that the index and the options point to are as for [`Tensor::new`].
    #[inline(always)]
    unsafe fn select<D: Device>(
        self,
        device: &D,
        selector: Selector,
        options: &Options,
    ) -> Result<()> {
        let items = match selector {
            Selector::Attributes(attributes) => {
                // SAFETY: the tensors of the options are valid.
                return unsafe { self.apply(device, &attributes, options) };
            }
            Selector::Index(items) => items,
        };
        let index = &mut Index::new();
        if options.padded != 0 {
            *index = Index::new().padded();
        }
        for (number, item) in items.iter().enumerate() {
            match item.kind {
                SETITEM_INTEGER => _ = index.push(item.start),
                SETITEM_SLICE => {
                    _ = index.push_slice(Some(item.start), Some(item.stop), Some(item.step))
                }
                SETITEM_NEW_AXIS => _ = index.push_new_axis(),
                SETITEM_ELLIPSIS => _ = index.push_ellipsis(),
                SETITEM_ARRAY => {
                    // SAFETY: the tensors of the index are valid.
                    unsafe { Tensor::new(item.array, "an index array")? }.push_to(device, index)?
                }
                kind => refuse!(
                    "I1",
                    "index[{number}].kind is {kind}, which is no kind of item"
                ),
            }
        }
        // SAFETY: the tensors of the options are valid.
        unsafe { self.apply(device, index, options) }
    }

    /// # Safety
    /// The tensors that the options point to are as for [`Tensor::new`].
    #[inline(always)]
    unsafe fn apply<D: Device>(
        self,
        device: &D,
        selection: &impl Selection,
        options: &Options,
    ) -> Result<()> {
        let (source, destination) = (&mut None, &mut None);
        match self {
            Self::Assign { x, value } => {
                let (x, value) = (
                    x.view_mut(device, destination)?,
                    value.view(device, source)?,
                );
                if !options.has_modifiers() {
                    return Ok(x.assign_cast(selection, value)?);
                }
                // SAFETY: the tensors of the options are valid.
                unsafe {
                    with_modifiers(device, options, |all| x.assign_with(selection, value, all))
                }
            }
            Self::Gather { x, out } => {
                let (x, out) = (x.view(device, source)?, out.view_mut(device, destination)?);
                // SAFETY: the tensors of the options are valid.
                unsafe { with_modifiers(device, options, |all| x.gather_with(selection, out, all)) }
            }
            Self::SelectedShape { x, shape } => {
                *shape = x.view(device, source)?.selected_shape(selection)?;
                Ok(())
            }
            Self::Gradient {
                out_grad,
                x_grad,
                value_grad,
            } => {
                if options.has_modifiers() {
                    refuse!(
                        "G1",
                        "the gradient is that of a plain write, with no mask, scale, offset or reduction"
                    );
                }
                let (out_grad, second) = (out_grad.view(device, source)?, &mut None);
                let x_grad = x_grad
                    .map(|grad| grad.view_mut(device, destination))
                    .transpose()?;
                let value_grad = value_grad
                    .map(|grad| grad.view_mut(device, second))
                    .transpose()?;
                Ok(out_grad.set_value_grad(selection, x_grad, value_grad)?)
            }
        }
    }
}

/// Gives `call` the mask, the scale, the offset and the reduction of `options`.
///
/// # Safety
/// The tensors that the options point to are as for [`Tensor::new`].
#[inline(never)]
unsafe fn with_modifiers<D: Device>(
    device: &D,
    options: &Options,
    call: impl FnOnce(setitem::Options<Operand<'_, D>>) -> setitem::Result<()>,
) -> Result<()> {
    let rooms = (&mut None, &mut None, &mut None);
    let mut all = setitem::Options::new();
    // SAFETY: the tensors of the options are valid.
    let given = |tensor, name| unsafe { Tensor::optional(tensor, name) };
    if let Some(mask) = given(options.mask, "options.mask")? {
        all = all.mask(mask.view(device, rooms.0)?);
    }
    if let Some(scale) = given(options.scale, "options.scale")? {
        all = all.scale(scale.factor(device, rooms.1)?);
    }
    if let Some(offset) = given(options.offset, "options.offset")? {
        all = all.offset(offset.factor(device, rooms.2)?);
    }
    if let Some(reduction) = options.reduction()? {
        all = all.reduce(reduction);
    }
    Ok(call(all)?)
}
