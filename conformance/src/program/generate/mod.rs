//! Turns bytes into a program. The reference runs alongside, so that most steps fit what the
//! handles hold, and sizes fall on the edges of their blocks.

mod arguments;
mod containers;

use super::model::{Model, kind};
use super::{Call, Kind, Program, Step};
use crate::base::dice::Dice;
use crate::case::generate::{Size, selection};
use arbitrary::{Arbitrary, Unstructured};
use setitem_reference::{DType, Layout, Place, Selector, format_index, numel};

const LAYOUTS: [Layout; 5] = [
    Layout::Nchw,
    Layout::Nhwc,
    Layout::Ncdhw,
    Layout::Ndhwc,
    Layout::Any,
];

/// Empty, short, and on either side of what might fit in a slot, in one and in several bytes a character.
const TEXTS: [&str; 7] = [
    "a",
    "",
    "twenty-two bytes here.",
    "twenty-three bytes here",
    "naïve \"日本語\" \u{1f980}\0\n",
    "a text that is far too long to be kept inside any slot",
    "zz",
];

/// A program on the host alone.
impl<'data> Arbitrary<'data> for Program {
    fn arbitrary(bytes: &mut Unstructured<'data>) -> arbitrary::Result<Program> {
        Ok(Program::generate(bytes, false))
    }
}

impl Program {
    /// The program that these bytes stand for. Any bytes will do, and 1,024 are enough.
    /// With `device`, it also uses the place `cuda:0`.
    pub fn generate(bytes: &mut Unstructured, device: bool) -> Program {
        let mut author = Author {
            dice: Dice(bytes),
            device,
            model: Model::new(),
            steps: Vec::new(),
        };
        let len = 4 + author.dice.below(36);
        while author.steps.len() < len && author.next().is_some() && !author.dice.0.is_empty() {}
        if let Some(last) = author.steps.last_mut() {
            last.unobserved = false;
        }
        Program::new(author.steps)
    }
}

/// Its methods give `None` once a step would have an open outcome, which ends the program.
struct Author<'a, 'data> {
    dice: Dice<'a, 'data>,
    device: bool,
    model: Model,
    steps: Vec<Step>,
}

impl Author<'_, '_> {
    fn emit(&mut self, x: usize, y: usize, call: Call) -> Option<()> {
        let mut step = Step::new(x, y, call);
        step.unobserved = self.dice.one_in(if self.device { 2 } else { 16 });
        step.fail_after = self.dice.one_in(12).then(|| self.dice.pick(&[0, 0, 1, 2]));
        self.model.step(&step).ok()?.ok();
        self.steps.push(step);
        Some(())
    }

    fn next(&mut self) -> Option<()> {
        let (x, other) = (self.handle(), self.handle());
        // Now and then, a step that is meant for another kind of handle.
        let kind = match self.dice.one_in(12) {
            true => self
                .dice
                .pick(&[Kind::Dense, Kind::Strings, Kind::SelectedRows, Kind::Array]),
            false => kind(&self.model.handles[x]),
        };
        match (kind, self.dice.below(12)) {
            (Kind::Undefined, _) | (_, 11) => self.create(x),
            (_, 10) => self.on_handle(x, other),
            (_, 9) => self.copy(x, other),
            (Kind::Array, _) => self.on_array(x, other),
            (Kind::SelectedRows, 0..5) => self.emit(other, x, Call::ToDense),
            (Kind::SelectedRows, _) | (_, 0..2) => self.allocate(x),
            (_, 2) => self.change_meta(x),
            (_, 3 | 4) => self.share(x, other),
            (_, 5) => self.copy(x, other),
            (_, 6) => self.assign(x, other),
            (_, 7) => self.access(x),
            _ => self.wrap(x, other),
        }
    }

    fn create(&mut self, x: usize) -> Option<()> {
        let (dtype, shape) = (self.dtype(), self.shape());
        match self.dice.below(6) {
            0..3 => self.filled(x, dtype, shape, None),
            3 => {
                let place = self.place();
                self.emit(
                    x,
                    x,
                    Call::Zeros {
                        dtype,
                        shape,
                        place,
                    },
                )
            }
            4 => {
                let meta = self.meta(dtype, shape);
                self.emit(x, x, Call::Declare { meta })
            }
            _ => {
                let y = self.handle();
                self.emit(x, x, Call::Reset)?;
                self.copy_from(x, y)
            }
        }
    }

    /// Makes `x` a tensor whose elements differ.
    fn filled(
        &mut self,
        x: usize,
        dtype: DType,
        shape: Vec<usize>,
        on: Option<Place>,
    ) -> Option<()> {
        let place = on.unwrap_or_else(|| self.place());
        if dtype == DType::String || numel(&shape) > 200 {
            self.emit(
                x,
                x,
                Call::Zeros {
                    dtype,
                    shape,
                    place: Place::Cpu,
                },
            )?;
            (0..2).try_for_each(|_| self.fill(x))?;
        } else {
            let first = self.dice.between(-3, 100);
            self.emit(
                x,
                x,
                Call::FromVec {
                    dtype,
                    shape,
                    first,
                },
            )?;
        }
        if place == Place::Cpu && self.dice.one_in(2) {
            return Some(());
        }
        let blocking = self.dice.one_in(2);
        self.emit(x, x, Call::CopyTo { place, blocking })
    }

    fn on_handle(&mut self, x: usize, y: usize) -> Option<()> {
        let call = match self.dice.below(9) {
            0 | 1 => return self.emit(y, x, Call::Clone),
            2 => Call::Reset,
            3 => Call::SetContent,
            4 => Call::SetName {
                name: self.dice.pick(&TEXTS).into(),
            },
            5 => Call::RequestPlace {
                place: self.place(),
            },
            6 => Call::Init {
                dtype: self.dtype(),
                shape: self.shape(),
            },
            _ => Call::SetAutograd {
                data: self.dice.below(100) as i32,
            },
        };
        self.emit(x, y, call)
    }

    fn allocate(&mut self, x: usize) -> Option<()> {
        let (place, dtype) = (self.place(), self.dtype_for(x));
        let requested = self.requested(x, dtype);
        let call = match self.dice.below(8) {
            0..3 => Call::AllocateFrom {
                place,
                dtype,
                requested,
            },
            3..6 => Call::MutableData { place, requested },
            6 => Call::FakeAllocate { place, dtype },
            _ => Call::SetDtype { dtype },
        };
        self.emit(x, x, call)
    }

    fn change_meta(&mut self, x: usize) -> Option<()> {
        let (dtype, shape) = (self.dtype_for(x), self.shape());
        let call = match self.dice.below(7) {
            0 | 1 => Call::Resize { shape },
            2 | 3 => Call::SetMeta {
                meta: self.meta(dtype, shape),
            },
            4 => Call::SetLayout {
                layout: self.dice.pick(&LAYOUTS),
            },
            _ => {
                let mut own = if self.dice.one_in(4) {
                    shape
                } else {
                    self.meta_of(x).shape
                };
                self.dice.shuffle(&mut own);
                let mut shape: Vec<isize> = own.into_iter().map(|extent| extent as isize).collect();
                for _ in 0..self.dice.pick(&[1, 0, 1, 2]) {
                    let (axis, extent) = (
                        self.dice.below(shape.len()),
                        self.dice.pick(&[-1, 1, -1, -2]),
                    );
                    let replaced = self.dice.below(3).min(shape.len() - axis);
                    shape.splice(axis..axis + replaced, [extent]);
                }
                Call::Reshape { shape }
            }
        };
        self.emit(x, x, call)?;
        match self.dice.below(4) {
            0 | 1 => self.allocate(x),
            2 => self.fill(x),
            _ => Some(()),
        }
    }

    /// Makes `x` share the block of `y`.
    fn share(&mut self, y: usize, x: usize) -> Option<()> {
        let shape = self.meta_of(y).shape;
        let call = match self.dice.below(6) {
            0..3 => {
                let rows = shape.first().map_or(0, |&rows| rows.min(100));
                let begin = self.dice.below(rows);
                let end = begin + 1 + self.dice.below(rows - begin);
                let end = if self.dice.one_in(8) {
                    self.dice.pick(&[begin, rows + 1, usize::MAX])
                } else {
                    end
                };
                Call::Slice { begin, end }
            }
            3 => Call::Select {
                index: self.index(y, false),
            },
            4 if self.dice.one_in(2) => Call::Clone,
            4 => {
                // It can be read, but not written (M6).
                let mut meta = self.meta_of(y);
                meta.shape.push(2);
                meta.strides.push(0);
                self.emit(x, y, Call::OnBlock { meta })?;
                return self.access(x);
            }
            _ => {
                let (dtype, shape) = (self.dtype_for(y), self.shape());
                Call::OnBlock {
                    meta: self.meta(dtype, shape),
                }
            }
        };
        self.emit(x, y, call)
    }

    fn copy(&mut self, y: usize, x: usize) -> Option<()> {
        let (place, blocking, dtype) = (self.place(), self.dice.one_in(2), self.dtype());
        match self.dice.below(6) {
            0 | 1 => self.emit(x, y, Call::CopyTo { place, blocking })?,
            2 => self.emit(x, y, Call::Cast { dtype })?,
            3 => self.copy_from(x, y)?,
            4 => {
                self.share(y, x)?;
                self.copy_from(y, x)?;
            }
            _ => {
                let own = self.meta_of(y);
                let shape = if self.dice.one_in(2) {
                    own.shape
                } else {
                    self.shape()
                };
                self.filled(x, own.dtype, shape, None)?;
                self.copy_from(y, x)?;
            }
        }
        // A copy that is still under way must not see this.
        if self.device && self.dice.one_in(2) {
            self.fill(y)
        } else {
            Some(())
        }
    }

    fn copy_from(&mut self, x: usize, y: usize) -> Option<()> {
        if self.dice.one_in(4) {
            let place = self.place();
            self.emit(x, x, Call::RequestPlace { place })?;
        }
        let blocking = self.dice.one_in(2);
        self.emit(x, y, Call::CopyFrom { blocking })
    }

    fn assign(&mut self, x: usize, y: usize) -> Option<()> {
        let (own, converts) = (self.meta_of(x).elements(), self.dice.one_in(4));
        let mut index = self.index(x, true);
        match self.dice.below(6) {
            _ if x == y => index = self.dice.pick(&["::-1", "..., ::-1", ""]).into(),
            0 | 1 => {
                let shape = self.bounded_shape(x);
                let items = selection::index(&mut self.dice, &shape, Size::Small);
                let sibling = format_index(&selection::sibling(&mut self.dice, &items, &shape));
                index = format_index(&items);
                self.emit(y, x, Call::Select { index: sibling })?;
            }
            2..5 => {
                let target = Selector::Text(index.clone()).select(&own);
                let mut shape = target.map_or(Vec::new(), |target| target.shape().to_vec());
                shape.drain(..self.dice.pick(&[0, 0, 1]).min(shape.len()));
                let dtype = if converts { self.dtype() } else { own.dtype };
                let place = self.model.handles[x].place(&self.model.heap).ok();
                self.filled(y, dtype, shape, place)?;
            }
            _ => {}
        }
        let call = match self.dice.one_in(4) {
            _ if converts => Call::AssignCast { index },
            true => Call::WithValue { index },
            false => Call::Assign { index },
        };
        self.emit(x, y, call)
    }

    fn access(&mut self, x: usize) -> Option<()> {
        let call = match self.dice.below(6) {
            0 | 1 => return self.fill(x),
            2 => {
                if self.dice.one_in(3) {
                    self.emit(x, x, Call::SetDtype { dtype: DType::Bool })?;
                }
                let first = self.dice.pick(&[0, 1, 40, 100]);
                self.emit(x, x, Call::WriteBytes { first })?;
                self.data(x)
            }
            3 => self.data(x),
            _ => Call::Read,
        };
        self.emit(x, x, call)
    }

    fn data(&mut self, x: usize) -> Call {
        match self.dtype_for(x) {
            DType::String => Call::Data { dtype: DType::U8 },
            dtype => Call::Data { dtype },
        }
    }

    fn fill(&mut self, x: usize) -> Option<()> {
        let index = self.index(x, true);
        let call = match (self.meta_of(x).dtype == DType::String) != self.dice.one_in(16) {
            true => Call::FillText {
                index,
                text: self.dice.pick(&TEXTS).into(),
            },
            false => Call::Fill {
                index,
                number: self.dice.between(-3, 140) * self.dice.pick(&[1, 1, 2]),
            },
        };
        self.emit(x, x, call)
    }
}
