//! The safe face of a back end: it takes operands that borrow their memory, plans the work, and runs it.

use super::{Backend, in_scratch, reserve, temporary};
use crate::layout::operand::{Destination, Source};
use crate::layout::raw::RawView;
use crate::layout::scalar::Bits;
use crate::plan::{IndexArrays, Modifiers, Plan, Role, SumPlan};
use crate::{DType, Element, Place, Result};

/// One call on a device. Its scratch memory lasts for `'c`.
///
/// Each side is [admitted](Self::admit) first, unless it is a literal of one element.
pub(crate) struct Executor<'c, B> {
    pub(super) backend: &'c mut B,
}

/// What stands for a source. A `Cow` would be as slow to move as the source itself.
pub(crate) enum Standing<'s> {
    Itself(&'s Source<'s>),
    Copied(Box<Source<'s>>),
}

impl<'s> std::ops::Deref for Standing<'s> {
    type Target = Source<'s>;

    #[inline]
    fn deref(&self) -> &Source<'s> {
        match self {
            Self::Itself(source) => source,
            Self::Copied(copy) => copy,
        }
    }
}

impl<'c, B: Backend> Executor<'c, B> {
    #[inline(always)]
    pub fn new(backend: &'c mut B) -> Self {
        Self { backend }
    }

    /// Checks that the kernels can reach `operand`, and notes its use.
    #[inline(always)]
    pub fn admit(&mut self, operand: &RawView) -> Result<()> {
        operand
            .memory
            .check_on(self.backend.place(), self.backend.queue())?;
        self.backend.uses(operand);
        Ok(())
    }

    /// `dst[...] = src`, for dtypes that are equal or convert. They may overlap.
    #[inline(always)]
    pub fn copy(&mut self, dst: &Destination<'_>, src: &Source<'_>) -> Result<()> {
        debug_assert!(self.reaches(dst, src));
        // SAFETY: both are borrowed, and admitted.
        unsafe { self.backend.copy_views(dst, src) }
    }

    /// As [`Self::copy`], with any modifiers that the dtypes take.
    #[inline(always)]
    pub fn store(
        &mut self,
        dst: &Destination<'_>,
        src: &Source<'_>,
        modifiers: &Modifiers<'_>,
    ) -> Result<()> {
        if modifiers.is_none() {
            return self.copy(dst, src);
        }
        // SAFETY: both are borrowed and admitted, and there are no index arrays.
        unsafe { self.run(dst, [dst, src], modifiers, None) }
    }

    /// `dst[...] = 0`.
    pub fn clear(&mut self, dst: &Destination<'_>) -> Result<()> {
        self.copy(dst, &Source::scalar(&Bits::default(), dst.dtype))
    }

    /// Checks the shapes of a write, plans it, and runs it. All that it writes lies in `written`.
    ///
    /// # Safety
    /// `dst` and `src` are elements of borrowed, admitted operands, wherever `index` moves one of them. With an `index`,
    /// they lie apart.
    #[inline(never)]
    pub(super) unsafe fn run(
        &mut self,
        written: &RawView,
        [dst, src]: [&RawView; 2],
        modifiers: &Modifiers<'_>,
        index: Option<&IndexArrays<'_>>,
    ) -> Result<()> {
        debug_assert!(self.reaches(dst, src));
        check_shapes(dst.shape(), src, modifiers)?;
        let [mask, scale, offset] = [
            (modifiers.mask.map(|mask| self.readable(mask, &[written]))).transpose()?,
            self.factor(modifiers.scale, written)?,
            self.factor(modifiers.offset, written)?,
        ];
        if dst.strided.is_empty() {
            return Ok(());
        }
        let modifiers = Modifiers {
            mask: mask.as_deref(),
            scale: scale.as_deref(),
            offset: offset.as_deref(),
            reduction: modifiers.reduction,
        };
        let plan = &mut Plan::of_one_element(dst, src);
        plan.fill_in(dst, src, &modifiers, index);
        // SAFETY: the sides are reachable, and so are the modifiers, which now lie apart from all that is written.
        unsafe { self.backend.run(plan) }
    }

    /// A scale or an offset, as it is before `written` changes (C6).
    #[inline]
    fn factor<'s>(
        &mut self,
        factor: Option<&'s Source<'s>>,
        written: &RawView,
    ) -> Result<Option<Standing<'s>>>
    where
        'c: 's,
    {
        let Some(factor) = factor else {
            return Ok(None);
        };
        if !factor.memory.is_literal {
            self.admit(factor)?;
        } else if factor.strided.len() != 1 {
            return Ok(Some(Standing::Copied(self.upload(factor)?.into())));
        }
        self.apart(factor, &[written]).map(Some)
    }

    /// Makes each element of `dst` the sum of those of `src` that it broadcasts to. They lie apart, and have one dtype.
    pub fn sum(&mut self, dst: &Destination<'_>, src: &Source<'_>) -> Result<()> {
        debug_assert!(self.reaches(dst, src) && dst.dtype == src.dtype && !dst.may_overlap(src));
        dst.strided.check_broadcast(src.shape())?;
        match src.strided.len() {
            0 => self.clear(dst),
            terms if terms == dst.strided.len() => self.copy(dst, src),
            // SAFETY: both are borrowed, and admitted.
            _ => unsafe { self.backend.sum(&SumPlan::new(dst, src)) },
        }
    }

    /// `source` as it is now, in scratch memory.
    pub fn snapshot(&mut self, source: &Source<'_>) -> Result<Source<'c>> {
        // SAFETY: the source is borrowed and admitted, and the copy fills the temporary.
        unsafe {
            let save =
                |backend: &mut B, saved: &_, distinct: &_| backend.copy_views(saved, distinct);
            Ok(Source::new(in_scratch(self.backend, source, save)?))
        }
    }

    /// `source` in scratch memory, with an element for each position.
    pub fn spelled_out(&mut self, source: &Source<'_>) -> Result<Source<'c>> {
        let room = temporary(self.backend, source.dtype, source.shape())?;
        // SAFETY: the source is borrowed and admitted, and the copy fills the temporary.
        unsafe {
            self.backend.copy_views(&room, source)?;
            Ok(Source::new(room))
        }
    }

    /// `source`, or its snapshot if writing to any of `written` could change it (S9).
    #[inline]
    pub fn apart<'s>(
        &mut self,
        source: &'s Source<'s>,
        written: &[&RawView],
    ) -> Result<Standing<'s>>
    where
        'c: 's,
    {
        if written.iter().any(|written| source.may_overlap(written)) {
            return Ok(Standing::Copied(self.snapshot(source)?.into()));
        }
        Ok(Standing::Itself(source))
    }

    /// As [`Self::apart`], for an index array or mask, which may be on the host and is not yet admitted.
    #[inline]
    pub(super) fn readable<'s>(
        &mut self,
        array: &'s Source<'s>,
        written: &[&RawView],
    ) -> Result<Standing<'s>>
    where
        'c: 's,
    {
        if array.memory.place == Place::Cpu && self.backend.place() != Place::Cpu {
            return Ok(Standing::Copied(self.upload(array)?.into()));
        }
        self.admit(array)?;
        self.apart(array, written)
    }

    /// A source on the host, where the kernels can read it.
    pub fn upload<'s>(&mut self, host: &Source<'s>) -> Result<Source<'s>>
    where
        'c: 's,
    {
        host.memory.check_on(Place::Cpu, 0)?;
        // SAFETY: it is borrowed, and the result is the same elements or a copy in scratch memory.
        unsafe { Ok(Source::new(self.backend.upload(host)?)) }
    }

    /// The elements in row-major order, or their bytes.
    pub fn download<Unit: Element>(&mut self, source: &Source<'_>) -> Result<Vec<Unit>> {
        assert!([DType::U8, source.dtype].contains(&Unit::DTYPE));
        self.admit(source)?;
        let len = source.strided.len() * source.width() / size_of::<Unit>();
        let mut units = reserve::<Unit>(len)?;
        // SAFETY: the download writes all `len` units, and bools as 0 or 1.
        unsafe {
            self.backend.download(source, units.as_mut_ptr().cast())?;
            units.set_len(len);
        }
        Ok(units)
    }

    /// The element at `position`.
    pub fn get(&mut self, source: &Source<'_>, position: &[usize]) -> Result<Bits> {
        self.admit(source)?;
        let (element, mut bits) = (source.at(position)?, Bits::default());
        // SAFETY: any one element fits in `bits`.
        unsafe { self.backend.download(&element, bits.0.as_mut_ptr())? };
        Ok(bits)
    }

    pub(super) fn reaches(&self, dst: &RawView, src: &RawView) -> bool {
        let is_scalar = src.memory.is_literal && src.without_repeats().strided.len() <= 1;
        dst.memory.place == self.backend.place()
            && (src.memory.place == dst.memory.place || is_scalar)
    }
}

/// S6, U4 and C6: the value and the modifiers broadcast to `target`.
#[inline]
pub(crate) fn check_shapes(
    target: &[usize],
    value: &RawView,
    modifiers: &Modifiers<'_>,
) -> Result<()> {
    value.strided.check_broadcast(target)?;
    for (role, array) in modifiers.arrays() {
        if array.strided.check_broadcast(target).is_err() {
            let (rule, name) = match role {
                Role::Mask => ("U4", "a mask"),
                Role::Scale => ("C6", "a scale"),
                _ => ("C6", "an offset"),
            };
            let shape = array.shape();
            fail!(
                Broadcast,
                rule,
                "{name} of shape {shape:?} does not broadcast to shape {target:?}"
            );
        }
    }
    Ok(())
}
