//! Conversion of contiguous elements, by rules C.
//!
//! A loop for each pair of dtypes would be slow to compile, so the rarer pairs take several
//! steps through the first-level cache. Only the last step of a conversion rounds to nearest (C3).

/// `array::map`, but with no closure to lose the target features.
macro_rules! each {
    ($array:expr, |$x:ident| $body:expr) => {{
        let mut results = [Default::default(); N];
        for (result, &$x) in results.iter_mut().zip(&$array) {
            *result = $body;
        }
        results
    }};
}

mod floats;
mod groups;
mod steps;
#[cfg(all(test, target_endian = "little"))]
mod tests;

use std::mem::MaybeUninit;

use arrayvec::ArrayVec;

use self::groups::Batch;
pub(in crate::backend::cpu) use self::groups::GROUP;
use super::{Ahead, walk};
use crate::DType;
use crate::backend::cpu::copy::axes::UNIT;
use crate::backend::cpu::isa::{Entry, InstructionSet};
use crate::plan::{Axis, Op};

/// As from bool to `u8`, to `f32`, times a scale, and to the destination.
const MOST_STEPS: usize = 4;

/// The steps from one dtype to another.
#[derive(Clone)]
pub(in crate::backend::cpu) struct Cast {
    /// Each loop, and the scale that it is given.
    steps: ArrayVec<(Entry<Batch>, f64), MOST_STEPS>,
    dst_width: usize,
    src_width: usize,
    /// Whether its arithmetic takes as long as memory does. Stores then cost nothing if they go on beside it, which
    /// streaming them from a buffer would prevent.
    pub is_laborious: bool,
    /// Whether it is from `u8` or `u16` to `f32`, and does nothing else.
    pub widens_unsigned: bool,
}

impl Cast {
    /// The conversion that `op` asks for, or `None` if it only copies bits. From bool to bool it stores 0 or 1.
    pub fn of(op: Op, isa: InstructionSet) -> Option<Self> {
        match op {
            Op::Cast { from, to } => Self::new(isa, from, to, None),
            Op::Scale { from, to, by } => Self::new(isa, from, to, Some(by)),
            _ => None,
        }
    }

    /// As [`Self::of`], for an `op` between equal dtypes. It links no other conversion.
    pub fn of_bools(op: Op, isa: InstructionSet) -> Option<Self> {
        const BOOL: DType = DType::Bool;
        match op {
            Op::Copy | Op::Reduce { .. } => None,
            Op::Cast {
                from: BOOL,
                to: BOOL,
            } => {
                let mut cast = Self::without_steps(BOOL, BOOL, None);
                cast.steps.push((steps::truth(isa), 1.0));
                Some(cast)
            }
            _ => unreachable!("the call cannot {op:?}"),
        }
    }

    #[inline(always)]
    fn without_steps(from: DType, to: DType, scale: Option<f64>) -> Self {
        Self {
            steps: ArrayVec::new(),
            dst_width: to.size(),
            src_width: from.size(),
            is_laborious: from.is_float8() || to.is_float8(),
            widens_unsigned: matches!(
                (from, to, scale),
                (DType::U8 | DType::U16, DType::F32, None)
            ),
        }
    }

    fn new(isa: InstructionSet, from: DType, to: DType, scale: Option<f64>) -> Option<Self> {
        let mut cast = Self::without_steps(from, to, scale);
        let factor = scale.unwrap_or(1.0);
        match (scale, floats::with_float8(isa, from, to, factor)) {
            (_, Some(fused)) => cast.steps.push((fused, factor)),
            (None, None) => cast.convert(isa, from, to),
            (Some(scale), None) => {
                let working = DType::for_scaling(from, to);
                cast.convert(isa, from, working);
                cast.steps.push((floats::multiply(isa, working, to), scale));
                cast.convert(isa, working, to);
            }
        }
        (!cast.steps.is_empty()).then_some(cast)
    }

    /// Appends the steps of a conversion without a scale.
    fn convert(&mut self, isa: InstructionSet, mut from: DType, to: DType) {
        while let Some((entry, next)) = steps::next(isa, from, to) {
            self.steps.push((entry, 1.0));
            from = next;
            if from == to {
                break;
            }
        }
    }

    /// # Safety
    /// The pointers are valid for `count` elements each, which do not overlap, and the instruction
    /// set is available.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.run_rows(dst, src, UNIT, count, Ahead::default()) }
    }

    /// # Safety
    /// As [`Self::run`], for each of the `rows`.
    #[inline]
    pub unsafe fn run_rows(
        &self,
        dst: *mut u8,
        src: *const u8,
        rows: Axis,
        count: usize,
        ahead: Ahead,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.steps[..] {
                [(only, scale)] => only(
                    dst,
                    src,
                    &Batch {
                        rows,
                        count,
                        scale,
                        ahead,
                    },
                ),
                _ => walk(rows, dst, src)
                    .for_each(|(dst, src)| self.run_steps(dst, src, count, ahead)),
            }
        }
    }

    /// # Safety
    /// As [`Self::run`].
    unsafe fn run_steps(&self, dst: *mut u8, src: *const u8, count: usize, ahead: Ahead) {
        const BATCH: usize = 256;

        let mut between = [MaybeUninit::<[f64; BATCH]>::uninit(); 2];
        let between = between.as_mut_ptr();
        for done in (0..count).step_by(BATCH) {
            let count = BATCH.min(count - done);
            // SAFETY: the batch lies within both buffers, and no dtype on the way is wider than `f64`.
            unsafe {
                let mut input = src.add(done * self.src_width);
                for (index, &(step, scale)) in self.steps.iter().enumerate() {
                    let is_last = index + 1 == self.steps.len();
                    let output = if is_last {
                        dst.add(done * self.dst_width)
                    } else {
                        between.add(index % 2).cast()
                    };
                    let ahead = Ahead {
                        dst: if is_last { ahead.dst } else { 0 },
                        src: if index == 0 { ahead.src } else { 0 },
                    };
                    step(
                        output,
                        input,
                        &Batch {
                            rows: UNIT,
                            count,
                            scale,
                            ahead,
                        },
                    );
                    input = output;
                }
            }
        }
    }
}
