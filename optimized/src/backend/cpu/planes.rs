//! Leads a kernel that takes rows and columns over a whole nest of loops.

use super::axes;
use super::isa::{Entry, InstructionSet};
use super::kernels::cast::{Cast, CastRows};
use super::kernels::index::table::OffsetTable;
use super::kernels::index::transfer::ZEROS;
use super::kernels::select::{MaskedRows, RunVisitor, TrueRuns};
use super::kernels::{Ahead, Input};
use crate::MAX_RANK;
use crate::plan::{Axis, Direction, ExtraOperand, Role};

/// Loops over a destination, a source and other operands. They are *valid* if all that they address is reachable, and the
/// destination lies apart from the rest.
#[derive(Clone, Copy)]
pub(super) struct Planes<'a> {
    pub dst: *mut u8,
    pub src: *const u8,
    pub axes: &'a [Axis],
    pub operands: &'a [ExtraOperand],
    /// The side that a table moves, along so many of the outermost axes.
    pub looked_up: Option<(Direction, usize, OffsetTable)>,
    /// What to prefetch. With a table, that is the step from one position to the next, on the side that it does not move.
    pub ahead: Ahead,
}

/// The two innermost axes, at one step of the rest.
struct Plane<const N: usize> {
    dst: *mut u8,
    src: *const u8,
    rows: Axis,
    columns: Axis,
    others: [Input; N],
    ahead: Ahead,
}

impl Planes<'_> {
    /// # Safety
    /// The planes are valid. Any scale and offset have the working type.
    #[inline]
    pub unsafe fn convert(&self, cast: &Cast) {
        let [scale, offset] = cast.identity();
        // SAFETY: each plane is a part of the nest.
        unsafe {
            self.for_each([(Role::Scale, scale), (Role::Offset, offset)], |plane| {
                let Plane {
                    rows,
                    columns,
                    others: factors,
                    ahead,
                    ..
                } = plane;
                cast.run(
                    plane.dst,
                    plane.src,
                    &CastRows {
                        rows,
                        columns,
                        factors,
                        ahead,
                    },
                )
            })
        }
    }

    /// # Safety
    /// The planes are valid. There is a mask, and if it `blends`, elements that it leaves out may be rewritten.
    #[inline]
    pub unsafe fn select(&self, kernel: Entry<MaskedRows>, blends: bool) {
        // SAFETY: each plane is a part of the nest.
        unsafe {
            self.for_each([(Role::Mask, Input::constant(&true))], |plane| {
                let Plane {
                    rows,
                    columns,
                    others: [mask],
                    ..
                } = plane;
                kernel(
                    plane.dst,
                    plane.src,
                    &MaskedRows {
                        rows,
                        columns,
                        mask,
                        blends,
                    },
                )
            })
        }
    }

    /// Visits each run of elements that the mask allows.
    ///
    /// # Safety
    /// The planes are valid. There is a mask.
    #[inline(never)]
    pub unsafe fn for_each_run(&self, isa: InstructionSet, visit: RunVisitor<'_>) {
        let kernel = isa.entry::<TrueRuns>();
        // SAFETY: each plane is a part of the nest.
        unsafe {
            self.for_each([(Role::Mask, Input::constant(&true))], |plane| {
                kernel(
                    plane.dst,
                    plane.src,
                    &TrueRuns {
                        axes: [plane.rows, plane.columns],
                        mask: plane.others[0],
                        visit,
                    },
                )
            })
        }
    }

    /// Visits the planes, position by position. Each role that no operand has takes the input beside it.
    ///
    /// # Safety
    /// Any table has an offset for each position.
    #[inline(always)]
    unsafe fn for_each<const N: usize>(
        &self,
        roles: [(Role, Input); N],
        mut visit: impl FnMut(Plane<N>),
    ) {
        let (direction, position_axes, table) =
            (self.looked_up).unwrap_or((Direction::Scatter, 0, OffsetTable::HERE));
        let (outer, columns) = axes::split_inner(&self.axes[position_axes..]);
        let (outer, rows) = axes::split_inner(outer);
        let (outer, planes) = (
            &self.axes[..position_axes + outer.len()],
            axes::count(outer),
        );
        let (mut inputs, mut strides) = (roles.map(|(_, input)| input), [&[0; MAX_RANK][..]; N]);
        for (number, &(role, _)) in roles.iter().enumerate() {
            if let Some(operand) = self.operands.iter().find(|operand| operand.role == role) {
                let free = &operand.strides[position_axes..];
                let from_end = |back| free.iter().nth_back(back).copied().unwrap_or(0);
                inputs[number] = Input {
                    first: operand.first,
                    row_stride: from_end(1),
                    column_stride: from_end(0),
                };
                strides[number] = &operand.strides;
            }
        }
        let (mut position, mut left) = (0, planes);
        axes::for_each_offset_with(outer, strides, |to, from, offsets| {
            let mut plane = Plane {
                dst: self.dst.wrapping_offset(to),
                src: self.src.wrapping_offset(from),
                rows,
                columns,
                others: std::array::from_fn(|number| Input {
                    first: inputs[number].first.wrapping_offset(offsets[number]),
                    ..inputs[number]
                }),
                ahead: self.ahead,
            };
            let here = position;
            left -= 1;
            if left == 0 {
                (position, left) = (position + 1, planes);
            }
            // SAFETY: the table has this position, and any next one.
            if self.looked_up.is_none() || unsafe { plane.follow(direction, table, here) } {
                visit(plane)
            }
        });
    }
}

impl<const N: usize> Plane<N> {
    /// Moves one side to the offset at `position`. Says whether anything is to be written.
    ///
    /// # Safety
    /// The table has that position.
    #[inline]
    unsafe fn follow(&mut self, direction: Direction, table: OffsetTable, position: usize) -> bool {
        // SAFETY: both positions are below `len`.
        let [offset, next] =
            [position, table.len.min(position + 2) - 1].map(|at| unsafe { table.get_if_kept(at) });
        let to_next = (offset.zip(next).filter(|_| self.ahead.is_some()))
            .map_or(0, |(here, there)| there - here);
        match (direction, offset) {
            (Direction::Scatter, None) => return false,
            (Direction::Scatter, Some(offset)) => {
                (self.dst, self.ahead.dst) = (self.dst.wrapping_offset(offset), to_next)
            }
            (Direction::Gather, Some(offset)) => {
                (self.src, self.ahead.src) = (self.src.wrapping_offset(offset), to_next)
            }
            (Direction::Gather, None) => {
                // Any element has at most 16 bytes.
                let spanned = (self.columns.len - 1).saturating_mul(self.columns.src as usize);
                self.columns.src *= isize::from(spanned <= ZEROS.len() - 16);
                (self.src, self.rows.src) = (ZEROS.as_ptr(), 0);
            }
        }
        true
    }
}
