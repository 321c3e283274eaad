//! One chunk's share of an assignment.

use std::ops::Range;

use crate::layout::operand::Source;
use crate::ops::{Value, Write};
use crate::select::index::IndexArray;
use crate::{Device, Index, Result, View, ViewElement, ViewMut};

/// `chunk[index] = value[part]`, for one chunk (P1).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub(super) chunk: Vec<usize>,
    pub(super) bounds: Vec<Range<usize>>,
    pub(super) index: Vec<Item>,
    pub(super) part: Vec<Item>,
    pub(super) covers_chunk: bool,
}

/// An item of a piece's index as plain data, to send elsewhere. It means what it does in Python, and is in range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// An integer.
    At(usize),
    /// `start:end:step`, which is not empty.
    Slice {
        /// The first position.
        start: usize,
        /// One beyond the last position in the direction of the step, or `None` if that is before the front.
        end: Option<usize>,
        /// It is 1 if there is one position.
        step: i64,
    },
    /// An integer array.
    Array {
        /// At most one extent is not 1.
        shape: Vec<usize>,
        /// Its entries.
        positions: Vec<usize>,
    },
    /// `None`.
    NewAxis,
    /// A `...` of no axes, which still separates arrays (F1).
    Ellipsis,
    /// `True`.
    True,
}

impl Piece {
    /// The coordinates of the chunk in the grid.
    pub fn chunk(&self) -> &[usize] {
        &self.chunk
    }

    /// The positions of the whole array that the chunk holds, along each axis.
    pub fn bounds(&self) -> &[Range<usize>] {
        &self.bounds
    }

    /// Whether every element of the chunk is selected, so that an assignment need not read it first.
    pub fn covers_chunk(&self) -> bool {
        self.covers_chunk
    }

    /// The index into the chunk.
    pub fn index(&self) -> Index<'_> {
        index_of(&self.index)
    }

    /// The index into the value, for the part that goes to this chunk. It has arrays only if the split index has.
    pub fn part(&self) -> Index<'_> {
        index_of(&self.part)
    }

    /// The items of [`index`](Self::index).
    pub fn index_items(&self) -> &[Item] {
        &self.index
    }

    /// The items of [`part`](Self::part): one for each axis of the value.
    pub fn part_items(&self) -> &[Item] {
        &self.part
    }

    /// `chunk[index] = value[part]`, where `value` is the whole value.
    pub fn assign<T: ViewElement, D: Device>(
        &self,
        chunk: &mut ViewMut<'_, T, D>,
        value: &View<'_, T, D>,
    ) -> Result<()> {
        let (index, part) = (self.index(), self.part());
        let write = Write::new(&index, Value::Exact(&value.elements, None));
        chunk.write(write.selecting(&part))
    }
}

impl Item {
    /// `count` positions from `start` on, which is at least one.
    pub(super) fn span(start: usize, count: usize, step: i64) -> Self {
        let step = if count > 1 { step } else { 1 };
        let last = start as i64 + (count as i64 - 1) * step;
        let end = usize::try_from(last + step.signum()).ok();
        Self::Slice { start, end, step }
    }

    /// An array with `rank` axes, whose entries run along `axis`. One entry needs no axis.
    pub(super) fn array(positions: Vec<usize>, axis: Option<usize>, rank: usize) -> Self {
        let extent = |k| if axis == Some(k) { positions.len() } else { 1 };
        let shape = (0..rank).map(extent).collect();
        Self::Array { shape, positions }
    }
}

fn index_of(items: &[Item]) -> Index<'_> {
    let mut index = Index::new();
    for item in items {
        match *item {
            Item::At(position) => index.push(position),
            Item::Slice { start, end, step } => {
                index.push_slice(Some(start as i64), end.map(|end| end as i64), Some(step))
            }
            Item::Array {
                ref shape,
                ref positions,
            } => {
                let array = IndexArray::borrowed(Source::of_slice(positions)).reshaped(shape);
                index.push_array(array.expect("a piece's arrays fill their shapes"));
                continue;
            }
            Item::NewAxis => index.push_new_axis(),
            Item::Ellipsis => index.push_ellipsis(),
            Item::True => index.push(true),
        };
    }
    index
}
