//! A tensor's elements under its block's lock, which is what makes them operands.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Deref;

use arrayvec::ArrayVec;

use super::dense::Bound;
use super::memory::{Access, Hold, Slot};
use super::strings;
use crate::layout::operand::{Borrowed, Permission, Read, Source, Write};
use crate::select::Select;
use crate::{DType, Result, ops};

/// Elements that passed M5, and M6 if `A` writes, in a block that is held for that.
pub(super) struct Held<'t, A> {
    bound: &'t Bound,
    /// `None` where a hold of the same block outlasts its use.
    hold: Option<Hold<'t>>,
    permission: PhantomData<A>,
}

impl Bound {
    /// For one operation.
    #[inline]
    pub fn hold<A: Permission>(&self) -> Result<Held<'_, A>> {
        self.hold_as(if A::WRITES {
            Access::Write
        } else {
            Access::Read
        })
    }

    /// For user code, which is never waited for.
    pub fn lend<A: Permission>(&self) -> Result<Held<'_, A>> {
        self.hold_as(if A::WRITES {
            Access::WriteLoan
        } else {
            Access::ReadLoan
        })
    }

    #[inline]
    fn hold_as<A: Permission>(&self, access: Access) -> Result<Held<'_, A>> {
        Ok(Held::new(self, Some(self.storage.hold(access)?)))
    }

    /// Runs `operation` with this held for writing, and `source` for reading.
    #[inline]
    pub fn hold_with<R>(
        &self,
        source: &Bound,
        operation: impl FnOnce(&Held<'_, Write>, &Held<'_, Read>) -> Result<R>,
    ) -> Result<R> {
        let _holds = self.hold_all(Access::Write, [Some(source)])?;
        operation(&Held::new(self, None), &Held::new(source, None))
    }

    /// Runs `operation` with both held for reading.
    pub fn read_with<R>(
        &self,
        other: &Bound,
        operation: impl FnOnce(&Held<'_, Read>, Held<'_, Read>) -> Result<R>,
    ) -> Result<R> {
        let _holds = self.hold_all(Access::Read, [Some(other)])?;
        operation(&Held::new(self, None), Held::new(other, None))
    }

    /// Runs any write to it, with every block held.
    #[inline(always)]
    pub fn write<S: Select + ?Sized, V: Select + ?Sized>(
        &self,
        write: ops::Write<'_, &Bound, S, V>,
    ) -> Result<()> {
        let _holds = self.hold_all(Access::Write, write.arrays().map(Option::<&&Bound>::copied))?;
        Held::new(self, None).write(write.try_map(|bound| Ok(Held::new(bound, None)))?)
    }

    /// Holds this for `access`, and `sources` for reading. Each block is locked once, in the order of their addresses, so
    /// that no two operations wait for each other.
    #[inline(always)]
    fn hold_all<'t, const N: usize>(
        &'t self,
        access: Access,
        sources: [Option<&'t Bound>; N],
    ) -> Result<ArrayVec<Hold<'t>, 5>> {
        let (mut holds, mut last) = (ArrayVec::new(), 0);
        loop {
            let blocks = sources
                .into_iter()
                .flatten()
                .chain([self])
                .map(|bound| &bound.storage);
            let later = blocks.filter(|block| block.address() > last);
            let Some(next) = later.min_by_key(|block| block.address()) else {
                return Ok(holds);
            };
            holds.push(next.hold(if next.is_same(&self.storage) {
                access
            } else {
                Access::Read
            })?);
            last = next.address();
        }
    }
}

impl Held<'_, Write> {
    /// Runs a write whose other operands are held already.
    #[inline(always)]
    pub fn write<S: Select + ?Sized, V: Select + ?Sized>(
        &self,
        write: ops::Write<'_, Held<'_, Read>, S, V>,
    ) -> Result<()> {
        let [value, ..] = write.arrays();
        if self.raw.dtype == DType::String || value.is_some_and(|it| it.raw.dtype == DType::String)
        {
            return strings::write(self, write);
        }
        self.write_numbers(write.as_ref().try_map(Held::numbers)?)
    }

    /// Runs a write whose other operands are borrowed already.
    #[inline(always)]
    pub fn write_numbers<S: Select + ?Sized, V: Select + ?Sized>(
        &self,
        write: ops::Write<'_, &Source<'_>, S, V>,
    ) -> Result<()> {
        with_device!(self.storage.site(), |device| ops::write(
            device,
            self.numbers()?,
            write
        ))
    }
}

impl<'t, A: Permission> Held<'t, A> {
    #[inline]
    fn new(bound: &'t Bound, hold: Option<Hold<'t>>) -> Self {
        assert!(if A::WRITES {
            bound.writable
        } else {
            bound.readable
        });
        Self {
            bound,
            hold,
            permission: PhantomData,
        }
    }

    /// An error for strings, whose slots own text and must never reach a kernel.
    #[inline]
    pub fn numbers(&self) -> Result<&Borrowed<'_, A>> {
        if self.raw.dtype == DType::String {
            fail!(DType, "C4", "strings do not convert to or from numbers");
        }
        // SAFETY: the block is held for as long as `self` is borrowed.
        Ok(unsafe { Borrowed::in_place(&self.bound.raw) })
    }

    /// Lets `read` see every slot of a block of strings. It must not edit them.
    pub fn read_slots<R>(&self, read: impl FnOnce(Cow<'_, [Slot]>) -> R) -> Result<R> {
        assert_eq!(self.raw.dtype, DType::String);
        // SAFETY: the block holds strings, and is held.
        unsafe { self.storage.slots() }.map(read)
    }

    /// Lets `edit` change any slot of a block of strings.
    pub fn edit_slots(&self, edit: impl FnOnce(&mut [Slot])) -> Result<()> {
        assert!(A::WRITES && self.raw.dtype == DType::String);
        // SAFETY: the block holds strings, and is held for writing.
        unsafe { self.storage.edit_slots(edit) }
    }

    pub fn into_hold(self) -> Option<Hold<'t>> {
        self.hold
    }
}

impl<A> Deref for Held<'_, A> {
    type Target = Bound;

    #[inline]
    fn deref(&self) -> &Bound {
        self.bound
    }
}
