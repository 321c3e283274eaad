//! From an index to its factors, and from those to pieces.
//!
//! A piece's index has the items of the whole one, in their order, so its axes fall in the same order too (F1).

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;

use super::arrays::{self, Array, independent_runs};
use super::factor::{AxisFactor, Points, Span, ValueAxis};
use super::{Grid, Item, Piece};
use crate::layout::strided::{Strided, checked_len};
use crate::select::index::{self, Indexer};
use crate::select::{Select, Slice};
use crate::{Index, MAX_RANK, Result, View};

/// The pieces of a split, made one at a time. It borrows neither the grid nor the index.
pub struct Pieces {
    grid: Grid,
    target_shape: Vec<usize>,
    factors: Vec<AxisFactor>,
    /// What all pieces have in common. The factors fill in the rest.
    blank: Piece,
    /// Where the next piece starts in each factor, if there is a next one.
    next: Option<Vec<usize>>,
}

impl Pieces {
    /// Without a `value_shape`, the value has the target shape.
    pub(super) fn new(
        grid: &Grid,
        index: &Index<'_>,
        value_shape: Option<&[usize]>,
    ) -> Result<Self> {
        // One element in every place stands for `x`, so that the index is checked as any other.
        let (shape, rank) = (grid.shape(), grid.shape().len());
        let x = View::with_strides(&[0u8], shape, &[0; MAX_RANK][..rank], 0)?.elements;
        let mut sliced = x.without_axes();
        let indexers = index.select(&x, &mut sliced)?;
        let (indexers, at) = (indexers.as_ref()).map_or((&[][..], 0), |all| (&all.list, all.at));
        let (arrays, common) = arrays::read(indexers)?;
        let (before, after) = sliced.shape().split_at(at);
        let target_shape = [before, &common, after].concat();
        let is_empty = checked_len(&target_shape, 1)? == 0;
        let value_shape = value_shape.unwrap_or(&target_shape);
        checked_len(value_shape, 1)?;
        Strided::row_major(value_shape).check_broadcast(&target_shape)?;

        let mut builder = Builder {
            grid,
            target_shape: &target_shape,
            common: at..at + common.len(),
            value_shape,
            sliced_axes: 0,
            item_of_axis: Vec::new(),
            factors: Vec::new(),
            blank: Piece {
                chunk: vec![0; rank],
                bounds: vec![0..0; rank],
                index: Vec::new(),
                part: vec![Item::span(0, 1, 1); value_shape.len()],
                covers_chunk: true,
            },
        };
        if !is_empty {
            builder.add_items(index, indexers);
            builder.add_arrays(arrays)?;
        }
        let Builder { factors, blank, .. } = builder;
        let has_pieces = !is_empty && factors.iter().all(|factor| factor.len() > 0);
        Ok(Self {
            grid: grid.clone(),
            target_shape,
            next: has_pieces.then(|| vec![0; factors.len()]),
            factors,
            blank,
        })
    }

    /// The shape of `x[index]`.
    pub fn target_shape(&self) -> &[usize] {
        &self.target_shape
    }
}

impl Iterator for Pieces {
    type Item = Piece;

    fn next(&mut self) -> Option<Piece> {
        let (mut piece, mut carries) = (self.blank.clone(), true);
        // It counts like an odometer, with the last factor fastest.
        for (factor, first) in self.factors.iter().zip(self.next.as_mut()?).rev() {
            let count = factor.fill(&self.grid, *first, &mut piece);
            if carries {
                *first = (*first + count) % factor.len();
                carries = *first == 0;
            }
        }
        if carries {
            self.next = None;
        }
        Some(piece)
    }
}

impl FusedIterator for Pieces {}

impl fmt::Debug for Pieces {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pieces")
            .field("grid", &self.grid)
            .field("target_shape", &self.target_shape)
            .finish_non_exhaustive()
    }
}

/// Finds the factors of a selection that is checked, and not empty.
struct Builder<'a> {
    grid: &'a Grid,
    target_shape: &'a [usize],
    /// The axes of the target shape that the arrays broadcast to.
    common: Range<usize>,
    value_shape: &'a [usize],
    /// How many of its other axes the items so far have made.
    sliced_axes: usize,
    /// For each axis of `x` that those items consume, its place in a piece's index.
    item_of_axis: Vec<usize>,
    factors: Vec<AxisFactor>,
    blank: Piece,
}

impl Builder<'_> {
    fn add_items(&mut self, index: &Index<'_>, indexers: &[Indexer<'_>]) {
        let (rank, mut indexers) = (self.grid.shape().len(), indexers.iter());
        let unnamed = rank - index.named_axes();
        for &item in index.items() {
            match item {
                index::Item::Integer(position) => {
                    let end = (position != -1).then_some(position + 1);
                    self.add_span(Slice::new(Some(position), end, None), true);
                }
                index::Item::HugeInteger => unreachable!("the checks refuse it"),
                index::Item::Slice(slice) => self.add_span(slice, false),
                index::Item::NewAxis => {
                    self.blank.index.push(Item::NewAxis);
                    self.sliced_axes += 1;
                }
                index::Item::Ellipsis if unnamed == 0 => self.blank.index.push(Item::Ellipsis),
                index::Item::Ellipsis => {
                    (0..unnamed).for_each(|_| self.add_span(Slice::ALL, false))
                }
                index::Item::Array => match indexers.next().map_or(0, |array| array.over.rank()) {
                    // One says as much as several, and keeps a piece within the limit on items (I1).
                    0 if self.blank.index.last() == Some(&Item::True) => {}
                    0 => self.blank.index.push(Item::True),
                    axes => (0..axes).for_each(|_| _ = self.consume_axis()),
                },
            }
        }
        while self.item_of_axis.len() < rank {
            self.add_span(Slice::ALL, false);
        }
    }

    /// The next axis of `x`, and a place for its item.
    fn consume_axis(&mut self) -> (usize, usize) {
        let (axis, item) = (self.item_of_axis.len(), self.blank.index.len());
        self.item_of_axis.push(item);
        self.blank.index.push(Item::At(0));
        (axis, item)
    }

    fn add_span(&mut self, slice: Slice, is_integer: bool) {
        let (axis, item) = self.consume_axis();
        let positions = slice.positions(self.grid.shape()[axis]);
        let (first, count) = positions.expect("the checks refuse step 0");
        let is_after_arrays = self.sliced_axes >= self.common.start;
        let target_axis = self.sliced_axes + usize::from(is_after_arrays) * self.common.len();
        self.sliced_axes += usize::from(!is_integer);
        self.factors.push(AxisFactor::Span(Span {
            axis,
            item,
            first,
            count,
            step: slice.step,
            is_integer,
            value_axis: self.value_along(target_axis).filter(|_| !is_integer),
        }));
    }

    /// In a piece, each independent run of the common shape is one axis.
    fn add_arrays(&mut self, mut arrays: Vec<Array>) -> Result<()> {
        let common = &self.target_shape[self.common.clone()];
        let runs = independent_runs(&arrays, common.len());
        let value_axes = self.common.clone().filter_map(|axis| self.aligned(axis));
        for axis in value_axes.collect::<Vec<_>>() {
            self.blank.part[axis] = Item::array(vec![0], None, runs.len());
        }
        // Arrays of one entry vary along no run. They are left for last.
        let numbered = (0..).map(Some).zip(runs.iter().cloned());
        for (number, run) in numbered.chain([(None, 0..0)]) {
            let extent = |axis| if run.contains(&axis) { common[axis] } else { 1 };
            let shape: Vec<usize> = (0..common.len()).map(extent).collect();
            let is_ours = |array: &mut Array| match array.varies_along(common.len()) {
                Some(axes) => run.contains(&axes.start),
                None => number.is_none(),
            };
            let with_item = |array: Array| {
                let item = self.item_of_axis[array.axis];
                Ok((array.broadcast(&shape)?, item))
            };
            let ours = arrays.extract_if(.., is_ours).map(with_item);
            let ours = (ours.collect::<Result<_>>()?, shape.iter().product());
            let value_axes = run.clone().filter_map(|axis| {
                Some(ValueAxis {
                    axis: self.value_along(self.common.start + axis)?,
                    extent: shape[axis],
                    stride: shape[axis + 1..].iter().product(),
                })
            });
            let points = Points::new(self.grid, ours, (number, runs.len()), value_axes.collect())?;
            self.factors.push(AxisFactor::Points(points));
        }
        Ok(())
    }

    /// The axis of the value that is aligned with this one of the target shape (S6).
    fn aligned(&self, target_axis: usize) -> Option<usize> {
        (target_axis + self.value_shape.len()).checked_sub(self.target_shape.len())
    }

    /// The same, unless the value repeats along it.
    fn value_along(&self, target_axis: usize) -> Option<usize> {
        let has_entries = |&axis: &usize| self.value_shape.get(axis) > Some(&1);
        self.aligned(target_axis).filter(has_entries)
    }
}
