//! A selection is a product of factors, each over its own axes of `x`. So are its pieces.
//!
//! A factor is a list of entries, in which those of one chunk stand together.

use super::arrays::{Array, DROPPED};
use super::{Grid, Item, Piece};
use crate::Result;
use crate::backend::reserve;

pub(super) enum AxisFactor {
    Span(Span),
    Points(Points),
}

/// An integer, or a slice.
pub(super) struct Span {
    pub axis: usize,
    /// Its place in a piece's index.
    pub item: usize,
    pub first: usize,
    pub count: usize,
    pub step: i64,
    pub is_integer: bool,
    /// The axis of the value that runs along it, unless the value repeats.
    pub value_axis: Option<usize>,
}

/// Arrays that vary together. A *point* is one entry of each, numbered in row-major order.
pub(super) struct Points {
    /// Each with its place in a piece's index.
    arrays: Vec<(Array, usize)>,
    /// Each point that is not dropped, after a key for its chunk. Repeats keep their order, as F3 and U2 need.
    sorted: Vec<(usize, usize)>,
    /// The axis of a piece's arrays that the points run along, and their rank.
    along: (Option<usize>, usize),
    value_axes: Vec<ValueAxis>,
}

/// An axis of the value, along which point `n` is at `n / stride % extent`.
pub(super) struct ValueAxis {
    pub axis: usize,
    pub extent: usize,
    pub stride: usize,
}

impl AxisFactor {
    pub fn len(&self) -> usize {
        match self {
            Self::Span(span) => span.count,
            Self::Points(points) => points.sorted.len(),
        }
    }

    /// Fills in its share of `piece`: the entries from `first` on that lie in one chunk. Says how many those are.
    pub fn fill(&self, grid: &Grid, first: usize, piece: &mut Piece) -> usize {
        match self {
            Self::Span(span) => span.fill(grid, first, piece),
            Self::Points(points) => points.fill(grid, first, piece),
        }
    }
}

impl Span {
    fn fill(&self, grid: &Grid, first: usize, piece: &mut Piece) -> usize {
        let position = (self.first as i64 + first as i64 * self.step) as usize;
        let (number, bounds) = grid.locate(self.axis, position);
        let start = position - bounds.start;
        let room = match self.step {
            0.. => bounds.end - 1 - position,
            _ => start,
        };
        let steps = (room as u64 / self.step.unsigned_abs()) as usize;
        let count = (steps + 1).min(self.count - first);
        piece.index[self.item] = match self.is_integer {
            true => Item::At(start),
            false => Item::span(start, count, self.step),
        };
        if let Some(axis) = self.value_axis {
            piece.part[axis] = Item::span(first, count, 1);
        }
        piece.covers_chunk &= count == bounds.len();
        (piece.chunk[self.axis], piece.bounds[self.axis]) = (number, bounds);
        count
    }
}

impl Points {
    /// Each of `arrays` has `len` entries.
    pub fn new(
        grid: &Grid,
        (arrays, len): (Vec<(Array, usize)>, usize),
        along: (Option<usize>, usize),
        value_axes: Vec<ValueAxis>,
    ) -> Result<Self> {
        // The row-major offset of the chunk's first element, which cannot overflow as a chunk's number could.
        let key = |point: usize| {
            arrays.iter().try_fold(0, |key, (array, _)| {
                let (axis, position) = (array.axis, array.positions[point]);
                let start = || grid.locate(axis, position as usize).1.start;
                (position != DROPPED).then(|| key * grid.shape()[axis] + start())
            })
        };
        let mut sorted = reserve(len)?;
        sorted.extend((0..len).filter_map(|point| Some((key(point)?, point))));
        sorted.sort_unstable();
        Ok(Self {
            arrays,
            sorted,
            along,
            value_axes,
        })
    }

    fn fill(&self, grid: &Grid, first: usize, piece: &mut Piece) -> usize {
        let (key, first_point) = self.sorted[first];
        let count = self.sorted[first..].partition_point(|&(other, _)| other == key);
        let points = self.sorted[first..][..count]
            .iter()
            .map(|&(_, point)| point);
        let as_item = |positions| Item::array(positions, self.along.0, self.along.1);
        for (array, item) in &self.arrays {
            let (number, bounds) = grid.locate(array.axis, array.positions[first_point] as usize);
            let in_chunk = |point| array.positions[point] as usize - bounds.start;
            piece.index[*item] = as_item(points.clone().map(in_chunk).collect());
            (piece.chunk[array.axis], piece.bounds[array.axis]) = (number, bounds);
        }
        for value in &self.value_axes {
            let in_value = |point| point / value.stride % value.extent;
            piece.part[value.axis] = as_item(points.clone().map(in_value).collect());
        }
        piece.covers_chunk = piece.covers_chunk && self.cover(points, piece);
        count
    }

    /// Whether `points` take every coordinate of the piece's chunk along the arrays' axes.
    fn cover(&self, points: impl ExactSizeIterator<Item = usize>, piece: &Piece) -> bool {
        let arrays = (self.arrays.iter()).map(|(array, _)| (array, &piece.bounds[array.axis]));
        let cells = arrays.clone().map(|(_, bounds)| bounds.len()).product();
        if points.len() < cells {
            return false;
        }
        let mut is_taken = vec![false; cells];
        for point in points {
            let cell = arrays.clone().fold(0, |cell, (array, bounds)| {
                cell * bounds.len() + (array.positions[point] as usize - bounds.start)
            });
            is_taken[cell] = true;
        }
        !is_taken.contains(&false)
    }
}
