//! Conversion by rules C, with any scale and offset.
//!
//! A loop for each pair of dtypes would be slow to compile, so the rarer pairs take several
//! steps through the first-level cache. Only the last step of a conversion rounds to nearest (C3).

mod floats;
mod groups;
mod steps;
#[cfg(all(test, target_endian = "little"))]
mod tests;

use std::mem::MaybeUninit;

use arrayvec::ArrayVec;

pub(in crate::backend::cpu) use self::groups::CastRows;
use super::{Ahead, Input, walk};
use crate::DType;
use crate::backend::cpu::axes::UNIT;
use crate::backend::cpu::isa::{Entry, InstructionSet};
use crate::plan::Axis;

/// As from bool to `u8`, to `f32`, times a scale, and to the destination.
const MOST_STEPS: usize = 4;

/// The steps from one dtype to another.
#[derive(Clone)]
pub(in crate::backend::cpu) struct Cast {
    /// Each loop, and the dtype that it gives.
    steps: ArrayVec<(Entry<CastRows>, DType), MOST_STEPS>,
    /// The type of a scale and an offset.
    working: DType,
}

impl Cast {
    /// From bool to bool it stores 0 or 1. Unless it `scales`, the two dtypes give a number different bits.
    #[inline]
    pub fn new(isa: InstructionSet, from: DType, to: DType, scales: bool) -> Self {
        let mut cast = Self {
            steps: ArrayVec::new(),
            working: DType::for_scaling(from, to),
        };
        let working = cast.working;
        // A scale of 1 costs less than a second step, but would not round as a plain cast to an integer does.
        let fuses = scales
            || to.is_float8()
            || (from.size() == 1 && matches!(to, DType::F16 | DType::BF16));
        if fuses && let Some(fused) = floats::affine(isa, from, to) {
            cast.steps.push((fused, to));
        } else if !scales {
            cast.convert(isa, from, to);
        } else if let Some(last) = floats::affine(isa, working, to) {
            cast.convert(isa, from, working);
            cast.steps.push((last, to));
        } else {
            cast.convert(isa, from, working);
            let affine = floats::affine_within(isa, working, to.is_integer());
            cast.steps.push((affine, working));
            cast.convert(isa, working, to);
        }
        cast
    }

    /// Appends the steps of a conversion without a scale.
    fn convert(&mut self, isa: InstructionSet, mut from: DType, to: DType) {
        while let Some(step) = steps::next(isa, from, to) {
            self.steps.push(step);
            from = step.1;
            if from == to {
                break;
            }
        }
    }

    /// The scale and the offset that change nothing: adding `-0` keeps the sign of a zero.
    #[inline]
    pub fn identity(&self) -> [Input; 2] {
        match self.working {
            DType::F64 => [&1.0f64, &-0.0].map(Input::constant),
            _ => [&1.0f32, &-0.0].map(Input::constant),
        }
    }

    /// The arguments for elements with no scale and no offset.
    #[inline]
    pub fn unscaled(&self, rows: Axis, columns: Axis) -> CastRows {
        CastRows {
            rows,
            columns,
            factors: self.identity(),
            ahead: Ahead::default(),
        }
    }

    /// # Safety
    /// The instruction set is available, and every operand has these rows and columns. The two sides lie apart.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, args: &CastRows) {
        // SAFETY: these are the same elements.
        unsafe {
            match self.steps[..] {
                [(only, _)] => only(dst, src, args),
                _ => self.run_steps(dst, src, args),
            }
        }
    }

    /// # Safety
    /// As [`Self::run`].
    unsafe fn run_steps(&self, dst: *mut u8, src: *const u8, args: &CastRows) {
        const BATCH: usize = 256;

        let mut between = [MaybeUninit::<[f64; BATCH]>::uninit(); 2];
        let (between, columns) = (between.as_mut_ptr(), args.columns);
        // Batches of about one size, so that the last is not too short for vectors.
        let batch = columns.len.div_ceil(columns.len.div_ceil(BATCH));
        for (row, (dst, src)) in walk(args.rows, dst, src).enumerate() {
            for done in (0..columns.len).step_by(batch) {
                let (len, done) = (batch.min(columns.len - done), done as isize);
                let factors = args.factors.map(|factor| Input {
                    first: (factor.first).wrapping_offset(
                        row as isize * factor.row_stride + done * factor.column_stride,
                    ),
                    ..factor
                });
                let mut input = (
                    src.wrapping_offset(done * columns.src),
                    columns.src,
                    args.ahead.src,
                );
                for (number, &(step, dtype)) in self.steps.iter().enumerate() {
                    let output = match number + 1 == self.steps.len() {
                        true => (
                            dst.wrapping_offset(done * columns.dst),
                            columns.dst,
                            args.ahead.dst,
                        ),
                        false => (
                            between.wrapping_add(number % 2).cast(),
                            dtype.size() as isize,
                            0,
                        ),
                    };
                    let rows = CastRows {
                        rows: UNIT,
                        columns: Axis {
                            len,
                            dst: output.1,
                            src: input.1,
                        },
                        factors,
                        ahead: Ahead {
                            dst: output.2,
                            src: input.2,
                        },
                    };
                    // SAFETY: the batch lies within its row, and fits a buffer, since no dtype on the way is wider than `f64`.
                    unsafe { step(output.0, input.0, &rows) };
                    input = (output.0, output.1, 0);
                }
            }
        }
    }
}
