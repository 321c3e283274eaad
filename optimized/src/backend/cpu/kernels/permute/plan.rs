//! From a layout to the tables and loops that move it.

use super::groups::Groups;
use super::shape::Shape;
use super::{Direct, Permute, Transposed, WindowStarts, shuffles};
use crate::backend::cpu::axes::{self, SRC};
use crate::backend::cpu::isa::{InstructionSet, LANE};
use crate::backend::cpu::kernels::Permissions;
use crate::backend::cpu::kernels::loops::Offsets;
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::tuning::Tuning;
use crate::plan::Axis;

/// How far ahead direct tiles prefetch their lines.
const WINDOWS_AHEAD: usize = 16;

/// Adds an outer axis to `table`, given the offsets of its positions after the first. `None` if one does not fit.
#[inline(always)]
pub(super) fn repeat(table: &mut WindowStarts, shifts: impl Iterator<Item = isize>) -> Option<()> {
    let inner = table.len();
    for shift in shifts {
        for index in 0..inner {
            table.push((table[index] as isize + shift).try_into().ok()?);
        }
    }
    Some(())
}

impl Permute {
    /// Plans in place, for elements of up to a lane. `None` if that is no faster than plain loops over them.
    pub fn plan(
        &mut self,
        axes: &[Axis],
        width: usize,
        permissions: Permissions,
        tuning: Tuning,
    ) -> Option<Kernel> {
        debug_assert!(width <= LANE && !axes.is_empty() && self.inputs.is_empty());
        let (isa, items) = (tuning.isa, axes::count(axes));
        let mut shape = Shape::default();
        shape.choose(axes, isa, width, permissions);
        let mut groups = tuning
            .looks_for_groups(items)
            .then(|| Groups::new(axes))
            .flatten();
        if let Some(found) = &groups {
            let mut joined = Shape::default();
            joined.choose(&found.block(), isa, width, permissions);
            joined.cycles = joined.cycles.saturating_mul(found.count_blocks(axes));
            if joined.cycles < shape.cycles {
                shape = joined;
            } else {
                groups = None;
            }
        }
        if shape.cycles == usize::MAX || !tuning.prefers_permutes(shape.cycles, items, width) {
            return None;
        }

        if let Some(groups) = &groups {
            let extents = [shape.cuts[0].extent, shape.cuts[1].extent];
            groups.list(
                axes,
                extents,
                [&mut self.inputs, &mut self.outputs],
                &mut self.loops,
            )?;
            tuning.record(Kernel::Grouped);
        } else {
            self.list(&shape)?;
        }
        shuffles::fill(&mut self.windows, &shape, width);
        let kernel = if shape.is_direct() {
            self.nearby = self.loops.way_after(WINDOWS_AHEAD);
            Kernel::Shuffle
        } else {
            self.assign_lanes(&shape, isa);
            self.whole_lanes_until = match self.windows.src.elements {
                // The window is a lane already.
                0xffff => isize::MAX,
                _ if permissions.read_gaps => {
                    let furthest = self
                        .inputs
                        .iter()
                        .fold(i32::MIN, |most, &input| most.max(input));
                    axes::reach(axes, SRC, width).end - furthest as isize - LANE as isize
                }
                _ => isize::MIN,
            };
            Kernel::Permute
        };
        self.loops.finish();
        self.windows.prepare(
            isa,
            shape.is_direct(),
            self.lane_step * usize::from(shape.cell_bytes),
        );
        if self.windows.dst.has_gaps() {
            tuning.record(if isa.has_masks() {
                Kernel::Masked
            } else {
                Kernel::Blend
            });
        }
        self.entry = Some(match shape.cell_bytes {
            1 => isa.permute_entry::<Transposed<1, 16>>(),
            2 => isa.permute_entry::<Transposed<2, 8>>(),
            4 => isa.permute_entry::<Transposed<4, 4>>(),
            8 => isa.permute_entry::<Transposed<8, 2>>(),
            16 => isa.permute_entry::<Transposed<16, 1>>(),
            _ => isa.permute_entry::<Direct>(),
        }?);
        Some(kernel)
    }

    /// Lists the windows of a tile, and the loops over tiles.
    fn list(&mut self, shape: &Shape) -> Option<()> {
        self.inputs.push(shape.lowest() as i32);
        self.outputs.push(0);
        for cut in &shape.cuts {
            let starts = (1..cut.cells().into()).map(|number| cut.start_of(number));
            if cut.tells_inputs_apart() {
                repeat(&mut self.inputs, starts.map(|at| at * cut.axis.src))?;
            } else {
                repeat(&mut self.outputs, starts.map(|at| at * cut.axis.dst))?;
            }
            self.loops
                .add(Offsets::of(cut.axis), cut.axis.len, cut.extent.into());
        }
        Some(())
    }

    fn assign_lanes(&mut self, shape: &Shape, isa: InstructionSet) {
        let (in_lane, inputs) = (usize::from(shape.vectors()), usize::from(shape.inputs));
        self.lanes = inputs.div_ceil(in_lane);
        // Where shuffles stay within lanes, the second ends on the last input. So it holds all that it can of the end of an output.
        self.lane_step = if isa.has_masks() {
            in_lane
        } else {
            inputs.saturating_sub(in_lane)
        };
        self.outputs_in_tile = shape.outputs.into();
        let last = self.inputs[self.inputs.len() - 1];
        self.inputs
            .extend((inputs..(self.lanes - 1) * self.lane_step + in_lane).map(|_| last));
    }
}
