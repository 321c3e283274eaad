//! The tables of a job's tiles.

use std::slice;

use super::job::{Job, Owner};
use super::tiles::{Tile, Tiling};
use crate::backend::cpu::kernels::index::table::{DROPPED, OffsetTable};
use crate::backend::cpu::lookup::{look_up, own_table, table_bytes};
use crate::backend::cpu::workspace::Workspace;
use crate::layout::strided::PerAxis;

/// What the lookups of one thread have seen of index arrays that another may be changing (F6).
#[derive(Default)]
pub(in crate::backend::cpu) struct Sightings {
    /// Whether an entry has left the range that it was checked to be in.
    pub strays: bool,
    /// Of all the offsets, for an [`Owner`]. Owners that saw different ones may both have dropped a position, or neither.
    pub digest: u64,
}

impl Job {
    /// Whether its offsets must be worked out, and not simply read from an array.
    fn needs_table(&self) -> bool {
        self.owner.is_some() || own_table(self).is_none()
    }

    /// The positions in a tile.
    pub(super) fn most_positions(&self) -> usize {
        self.tuning.tile_bytes() / if self.needs_table() { 32 } else { 4 }
    }

    /// Room for the table of so many `positions`, if it has index arrays and needs any.
    pub(super) fn table_room(&self, positions: usize, workspace: &Workspace) -> Option<*mut isize> {
        (self.indexing.is_some() && self.needs_table())
            .then(|| workspace.bytes(table_bytes(positions)).cast())
    }
}

impl Tile<'_> {
    /// As [`look_up`], for the positions that are the job's own.
    ///
    /// # Safety
    /// The job is valid, this is one of its tiles, and `room` is [that](Job::table_room) for a whole one.
    pub(super) unsafe fn look_up(
        &self,
        job: &Job,
        room: Option<*mut isize>,
        seen: &mut Sightings,
    ) -> OffsetTable {
        let positions = (&self.axes[..job.position_axes()], |array: &_| {
            self.first_of(array)
        });
        // SAFETY: a valid job's arrays are readable, and checked or padded.
        let (mut table, strays) = unsafe { look_up(job, positions, room, job.tuning.isa) };
        if let Some((owner, room)) = job.owner.zip(room) {
            // SAFETY: the table is there, and is set.
            let offsets = unsafe { slice::from_raw_parts_mut(room, table.len) };
            seen.digest = keep_own(owner, offsets, seen.digest);
            table.drops = true;
        }
        seen.strays |= strays;
        table
    }
}

/// Drops each offset that lies in another's page, and adds them all to `digest`.
fn keep_own(Owner { number, owners }: Owner, offsets: &mut [isize], mut digest: u64) -> u64 {
    /// Fibonacci hashing, which spreads any regular stride evenly.
    const GOLDEN: u32 = 0x9e37_79b9;

    for offset in offsets {
        let hash = ((*offset >> 12) as u32).wrapping_mul(GOLDEN);
        let is_own = (u64::from(hash) * owners as u64) >> 32 == number as u64;
        digest = digest.rotate_left(7).wrapping_add(*offset as u64);
        *offset = std::hint::select_unpredictable(is_own, *offset, DROPPED);
    }
    digest
}

/// Calls `visit` with the offset that each position looks up, in order, or `None` if it is dropped. It stops early if there
/// are more than `most`.
///
/// # Safety
/// The job's index arrays are readable, and checked or padded.
pub(in crate::backend::cpu) unsafe fn for_each_position(
    job: &Job,
    most: usize,
    visit: &mut dyn FnMut(Option<isize>),
) -> Sightings {
    let mut seen = Sightings::default();
    let (mut job, workspace) = (job.clone(), Workspace::default());
    let mut left = job.most_positions().min(most);
    let room = job.table_room(left, &workspace);
    let mut extents: PerAxis<usize> = job.axes.iter().map(|axis| axis.len).collect();
    for extent in extents[..job.position_axes()].iter_mut().rev() {
        (*extent, left) = (left.clamp(1, *extent), left / *extent);
    }
    if most < job.positions() {
        (job.plan.axes.iter_mut().zip(&extents)).for_each(|(axis, &extent)| axis.len = extent);
    }
    let order = (0..job.axes.len()).rev();
    Tiling::in_order(&job.axes, extents, order).visit(&job, &workspace, &mut |tile| {
        // SAFETY: it is a tile of the job, which fits the table.
        unsafe {
            let table = tile.look_up(&job, room, &mut seen);
            (0..table.len).for_each(|at| visit(table.get_if_kept(at)));
        }
    });
    seen
}
