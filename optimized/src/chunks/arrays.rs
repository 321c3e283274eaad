//! Index arrays and masks, as lists of positions that count from the front.

use std::ops::Range;

use crate::backend::reserve;
use crate::layout::broadcast::{check_position_count, common_shape};
use crate::layout::strided::{PerAxis, Strided};
use crate::plan::RangeCheck;
use crate::select::index::Indexer;
use crate::{Cpu, DType, DynView, Index, Result, View, ViewMut};

/// In place of a position that a padded index drops (F5).
pub(super) const DROPPED: u64 = u64::MAX;

/// The positions along one axis of `x`.
pub(super) struct Array {
    pub axis: usize,
    shape: PerAxis<usize>,
    pub positions: Vec<u64>,
}

/// The arrays of an index, where a mask is one for each of its axes, and the shape that they broadcast to (F1, F2).
pub(super) fn read(indexers: &[Indexer<'_>]) -> Result<(Vec<Array>, Vec<usize>)> {
    let (mut arrays, mut shapes) = (Vec::new(), Vec::new());
    for indexer in indexers {
        shapes.push(if indexer.is_mask() {
            Strided::row_major(&[push_mask(indexer, &mut arrays)?])
        } else {
            arrays.push(integers(indexer)?);
            indexer.entries.strided
        });
    }
    let Some(common) = common_shape(shapes.iter()) else {
        let shapes: Vec<_> = shapes.iter().map(Strided::shape).collect();
        fail!(
            Index,
            "F1",
            "index arrays of shapes {shapes:?} do not broadcast together; a mask counts its true elements"
        );
    };
    check_position_count(shapes.iter())?;
    Ok((arrays, common.to_vec()))
}

fn integers(indexer: &Indexer<'_>) -> Result<Array> {
    let (entries, extent) = (DynView::new(*indexer.entries, Cpu), indexer.over.len());
    let mut positions = zeros(entries.len())?;
    // Signed entries wrap, and are signed again below.
    ViewMut::from_slice(&mut positions, entries.shape())?.assign_cast(&Index::new(), &entries)?;
    for (number, position) in (0..).zip(&mut positions) {
        let entry = match entries.dtype() {
            DType::U64 => i128::from(*position),
            _ => i128::from(position.cast_signed()),
        };
        let from_front = entry + i128::from(entry < 0 && !indexer.padded) * extent as i128;
        *position = match (0..extent as i128).contains(&from_front) {
            true => from_front as u64,
            false if indexer.padded => DROPPED,
            false => {
                return Err(RangeCheck::out_of_range(
                    indexer.axis,
                    extent,
                    number,
                    entry,
                ));
            }
        };
    }
    Ok(Array {
        axis: indexer.axis,
        shape: entries.shape().iter().copied().collect(),
        positions,
    })
}

/// Adds the coordinates of the mask's true entries to `arrays`, and says how many those are.
fn push_mask(indexer: &Indexer<'_>, arrays: &mut Vec<Array>) -> Result<usize> {
    let mask = DynView::new(*indexer.entries, Cpu).to_vec()?;
    let count = mask.iter().filter(|&&entry| entry != 0).count();
    let dense = Strided::row_major(indexer.over.shape());
    for (axis, (extent, stride)) in (indexer.axis..).zip(dense.axes()) {
        let set = (0..mask.len()).filter(|&entry| mask[entry] != 0);
        let mut positions = reserve(count)?;
        positions.extend(set.map(|entry| (entry / stride as usize % extent) as u64));
        arrays.push(Array {
            axis,
            shape: [count].into_iter().collect(),
            positions,
        });
    }
    Ok(count)
}

fn zeros(len: usize) -> Result<Vec<u64>> {
    let mut zeros = reserve(len)?;
    zeros.resize(len, 0);
    Ok(zeros)
}

impl Array {
    /// From the first axis that it varies along to the last, in a common shape of this rank.
    pub fn varies_along(&self, rank: usize) -> Option<Range<usize>> {
        let missing = rank - self.shape.len();
        let first = self.shape.iter().position(|&extent| extent > 1)?;
        let last = self.shape.iter().rposition(|&extent| extent > 1)?;
        Some(missing + first..missing + last + 1)
    }

    /// The same array, with an entry for each coordinate of `shape`.
    pub fn broadcast(self, shape: &[usize]) -> Result<Self> {
        let len = shape.iter().product();
        if self.positions.len() == len {
            return Ok(self);
        }
        let (own, mut positions) = (View::from_slice(&self.positions, &self.shape)?, zeros(len)?);
        ViewMut::from_slice(&mut positions, shape)?.assign(&Index::new(), &own)?;
        Ok(Self {
            axis: self.axis,
            shape: shape.iter().copied().collect(),
            positions,
        })
    }
}

/// The shortest runs of axes of the common shape, such that no array varies along two runs.
///
/// Each run is split on its own, so that `x[rows[:, None], columns]` costs rows plus columns, and not their product.
pub(super) fn independent_runs(arrays: &[Array], rank: usize) -> Vec<Range<usize>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    for end in 1..=rank {
        let mut varying = arrays.iter().filter_map(|array| array.varies_along(rank));
        if !varying.any(|axes| axes.start < end && end < axes.end) {
            runs.push(start..end);
            start = end;
        }
    }
    runs
}
