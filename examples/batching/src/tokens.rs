//! A tokenizer's `u32` sequences into rows of `i64`, padded on the left. A long sequence keeps its end.

use ndarray::{Array2, aview1, s};
use setitem::{Result, View, ViewMut, ix};

const PAD: i64 = 0;

pub fn with_setitem(ids: &mut Array2<i64>, sequences: &[Vec<u32>]) -> Result<()> {
    let width = ids.ncols();
    let mut ids = ViewMut::try_from(ids)?;
    for (row, sequence) in sequences.iter().enumerate() {
        let tail = &sequence[sequence.len().saturating_sub(width)..];
        let start = width - tail.len();
        ids.fill(&ix![row, :start], PAD)?;
        ids.assign_cast(&ix![row, start:], &View::from(tail))?;
    }
    Ok(())
}

pub fn with_ndarray(ids: &mut Array2<i64>, sequences: &[Vec<u32>]) {
    let width = ids.ncols();
    for (row, sequence) in sequences.iter().enumerate() {
        let tail = &sequence[sequence.len().saturating_sub(width)..];
        let start = width - tail.len();
        ids.slice_mut(s![row, ..start]).fill(PAD);
        ids.slice_mut(s![row, start..])
            .zip_mut_with(&aview1(tail), |id, &token| *id = token.into());
    }
}
