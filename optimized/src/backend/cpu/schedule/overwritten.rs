//! Finds the positions that a later one repeats, which have no gradient (G3).

use crate::backend::cpu::kernels::index::table::DROPPED;
use crate::backend::cpu::lookup::strayed;
use crate::backend::cpu::nest::job::Job;
use crate::backend::cpu::nest::positions::for_each_position;
use crate::backend::reserve;
use crate::plan::{EntryRange, ExtraOperand, Lookup, Role};
use crate::{DType, Place, Result};

/// Makes a gather look its offsets up in one padded list, in which those positions are padding. The list must outlive it.
///
/// # Safety
/// The job is valid.
pub(super) unsafe fn pad(job: &mut Job) -> Result<Vec<i64>> {
    let mut list = reserve::<i64>(job.positions())?;
    let visit = &mut |offset: Option<isize>| list.push(offset.unwrap_or(DROPPED) as i64);
    // SAFETY: a valid job's arrays are readable and checked.
    if unsafe { for_each_position(job, usize::MAX, visit) }.strays {
        return Err(strayed());
    }
    let is_kept = |offset: &i64| *offset != DROPPED as i64;
    let lowest = list.iter().copied().filter(is_kept).min().unwrap_or(0);
    let mut seen = Seen::with_room_for(list.len())?;
    for offset in list.iter_mut().rev() {
        let is_last = is_kept(offset) && seen.insert((*offset - lowest) as u64);
        *offset = if is_last { *offset - lowest } else { -1 };
    }
    let (positions, mut inside) = (job.position_axes(), list.len());
    let strides = job.axes.iter().enumerate().map(|(index, axis)| {
        inside = if index < positions {
            inside / axis.len
        } else {
            0
        };
        (inside * size_of::<i64>()) as isize
    });
    let padded = ExtraOperand {
        role: Role::Index(Lookup::Integers {
            extent: isize::MAX as usize,
            stride: 1,
            range: EntryRange::Padded,
        }),
        first: list.as_ptr().cast(),
        strides: strides.collect(),
        dtype: DType::I64,
        place: Place::Cpu,
    };
    job.plan.src = job.src.wrapping_offset(lowest as isize);
    job.plan
        .operands
        .retain(|operand| operand.lookup().is_none());
    job.plan.operands.push(padded);
    Ok(list)
}

/// A set of numbers below `u64::MAX`. The standard one takes several times as long, and aborts if memory runs out.
struct Seen {
    slots: Vec<u64>,
}

impl Seen {
    const FREE: u64 = u64::MAX;

    fn with_room_for(len: usize) -> Result<Self> {
        let len = (2 * len).next_power_of_two();
        let mut slots = reserve(len)?;
        slots.resize(len, Self::FREE);
        Ok(Self { slots })
    }

    /// Says whether `number` is new.
    fn insert(&mut self, number: u64) -> bool {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = (number.wrapping_mul(GOLDEN) >> 32 ^ number).wrapping_mul(GOLDEN);
        let mut slot = (mixed >> (u64::BITS - self.slots.len().ilog2())) as usize;
        while self.slots[slot] != Self::FREE && self.slots[slot] != number {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        std::mem::replace(&mut self.slots[slot], number) == Self::FREE
    }
}
