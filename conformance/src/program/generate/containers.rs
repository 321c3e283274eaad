//! Steps that make and use selected rows and arrays.

use super::{Author, LAYOUTS};
use crate::program::model::parts;
use crate::program::{Call, HANDLES};

impl Author<'_, '_> {
    /// Makes `x` selected rows or an array, around `y`.
    pub(super) fn wrap(&mut self, y: usize, x: usize) -> Option<()> {
        if self.dice.one_in(2) {
            return self.build_array(y, x);
        }
        let len =
            self.bounded_shape(y).first().copied().unwrap_or(0) + usize::from(self.dice.one_in(12));
        let height = 1 + self.dice.below(5);
        let rows = (0..len).map(|_| self.dice.below(height)).collect();
        let height = if self.dice.one_in(10) {
            self.dice.pick(&[height - 1, 1 << 40, usize::MAX])
        } else {
            height
        };
        self.emit(x, y, Call::SelectedRows { rows, height })?;
        match self.dice.one_in(2) {
            true => self.emit(y, x, Call::ToDense),
            false => Some(()),
        }
    }

    /// What concerns all the tensors of an array shows only if it has several that differ.
    fn build_array(&mut self, y: usize, x: usize) -> Option<()> {
        let x = if x == y { (x + 1) % HANDLES } else { x };
        self.emit(x, x, Call::NewArray)?;
        self.emit(x, y, Call::Push)?;
        for _ in 0..self.dice.below(3) {
            match self.dice.one_in(2) {
                true => self.share(y, y)?,
                false => self.create(y)?,
            }
            self.emit(x, y, Call::Push)?;
        }
        (0..self.dice.below(4)).try_for_each(|_| self.on_array(x, y))
    }

    pub(super) fn on_array(&mut self, x: usize, y: usize) -> Option<()> {
        let (place, len) = (self.place(), parts(&self.model.handles[x]).len());
        let position = if self.dice.one_in(8) {
            len
        } else {
            self.dice.below(len)
        };
        let call = match self.dice.below(12) {
            0..3 => Call::Push,
            3 => Call::PushEmpty,
            4 => return self.emit(y, x, Call::Get { position }),
            5 => Call::Set { position },
            6 | 7 => Call::SetDtype {
                dtype: self.dtype(),
            },
            8 => Call::SetLayout {
                layout: self.dice.pick(&LAYOUTS),
            },
            9 => Call::FakeAllocateAll { place },
            _ => Call::AllocateAll {
                place,
                requested: self.dice.pick(&[0, 0, 16, 96, 600]),
            },
        };
        self.emit(x, y, call)
    }
}
