//! P: one assignment to an array that is cut into chunks, as one assignment to each chunk.

use crate::set_value::select;
use crate::{Indexed, Result, broadcast_coordinate, check_broadcast, for_each_coordinate, numel};
use std::collections::{BTreeMap, BTreeSet};

/// P1: what an assignment does to one chunk.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    /// For each write, a coordinate of the chunk and the coordinate of the value that goes there. P2: they are in the
    /// order of the whole assignment, and no other chunk has these elements, so the order of pieces cannot matter.
    pub writes: Vec<(Vec<usize>, Vec<usize>)>,
    /// Whether every element of the chunk is written.
    pub covers_chunk: bool,
}

impl Indexed<'_> {
    /// The pieces of `x[selector] = value`, by the coordinates of their chunks. `sizes` has the sizes of the chunks along
    /// each axis of `x`.
    pub fn split(
        self,
        sizes: &[Vec<usize>],
        value: &[usize],
    ) -> Result<BTreeMap<Vec<usize>, Piece>> {
        // P2: every error is found first.
        let totals = sizes
            .iter()
            .map(|sizes| sizes.iter().map(|&n| n as u128).sum::<u128>());
        if !totals.eq(self.x.shape.iter().map(|&extent| extent as u128)) {
            return broken!(P1: "chunks {sizes:?} do not make up shape {:?}", self.x.shape);
        }
        let selection = self.select()?;
        check_broadcast(value, selection.shape())?;
        let mut pieces = BTreeMap::<Vec<usize>, Piece>::new();
        if numel(selection.shape()) == 0 {
            return Ok(pieces);
        }

        let (target_shape, to_x) = select(&self.x.shape, self.selector);
        for_each_coordinate(&target_shape, |at| {
            if let Some(coordinate) = to_x(at) {
                let (chunk, in_chunk) = sizes.iter().zip(coordinate).map(locate).unzip();
                let write = (in_chunk, broadcast_coordinate(value, at));
                pieces.entry(chunk).or_default().writes.push(write);
            }
        });
        for (chunk, piece) in &mut pieces {
            let extents = sizes.iter().zip(chunk).map(|(sizes, &k)| sizes[k]);
            let written: BTreeSet<_> = piece.writes.iter().map(|(to, _)| to).collect();
            piece.covers_chunk = written.len() == extents.product();
        }
        Ok(pieces)
    }
}

/// The chunk along one axis that holds an index, and the index within that chunk.
fn locate((sizes, mut index): (&Vec<usize>, usize)) -> (usize, usize) {
    let mut chunk = 0;
    while index >= sizes[chunk] {
        index -= sizes[chunk];
        chunk += 1;
    }
    (chunk, index)
}
