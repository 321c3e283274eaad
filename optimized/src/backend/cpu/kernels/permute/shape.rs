//! Chooses the part of a layout that goes through the registers at once.

use crate::backend::cpu::isa::{InstructionSet, LANE, VECTOR, WIDEST, Window};
use crate::backend::cpu::kernels::Permissions;
use crate::layout::strided::{PerAxis, sort_axes};
use crate::plan::Axis;

/// What a register tile takes of one axis.
#[derive(Clone, Copy)]
pub(super) struct AxisCut {
    pub axis: Axis,
    /// The positions that a window of the destination has room for, and one of the source.
    room: (u8, u8),
    /// The positions in the tile.
    pub extent: u8,
    /// The positions in a cell. The last of the cells that cover `extent` overlaps its neighbour.
    pub cell: u8,
}

impl AxisCut {
    /// Whether its cells come from different inputs, and meet in an output. If not, it is the other way round.
    pub fn tells_inputs_apart(&self) -> bool {
        self.room.0 >= self.room.1
    }

    pub fn cells(&self) -> u8 {
        if self.extent == self.cell {
            1
        } else {
            self.extent.div_ceil(self.cell)
        }
    }

    /// The position at which a cell starts.
    pub fn start_of(&self, number: isize) -> isize {
        (number * isize::from(self.cell)).min((self.extent - self.cell).into())
    }

    /// The positions in a window of the destination, and in one of the source.
    pub fn in_windows(&self) -> (u8, u8) {
        if self.tells_inputs_apart() {
            (self.extent, self.cell)
        } else {
            (self.cell, self.extent)
        }
    }
}

/// A register tile.
#[derive(Default)]
pub(super) struct Shape {
    /// One for each axis, innermost first.
    pub cuts: PerAxis<AxisCut>,
    /// The room for a cell: a power of two up to a lane, or all of a vector if the tile is direct.
    pub cell_bytes: u8,
    pub inputs: u8,
    pub outputs: u8,
    /// About how many quarters of a cycle the whole layout takes: `usize::MAX` if no shape is allowed.
    pub cycles: usize,
}

/// What the shapes for one layout have in common.
struct Search {
    isa: InstructionSet,
    width: u8,
    /// Whether a window of the destination may have gaps, and one of the source.
    gaps: (bool, bool),
    /// The indices of the cuts along which the source moves, nearest first.
    source_order: PerAxis<u8>,
}

impl Shape {
    /// Becomes the fastest for elements of `width` bytes, which is at most a lane.
    pub fn choose(
        &mut self,
        axes: &[Axis],
        isa: InstructionSet,
        width: usize,
        permissions: Permissions,
    ) {
        self.cuts.extend(axes.iter().rev().map(|&axis| AxisCut {
            axis,
            room: (1, 1),
            extent: 1,
            cell: 1,
        }));
        let cuts = &mut self.cuts[..];
        let moving = (0..cuts.len() as u8).filter(|&index| cuts[index as usize].axis.src != 0);
        let mut search = Search {
            isa,
            width: width as u8,
            gaps: (
                isa.has_masks() || permissions.blend,
                isa.has_masks() || permissions.read_gaps,
            ),
            source_order: moving.collect(),
        };
        sort_axes(&mut search.source_order, |&index| {
            cuts[index as usize].axis.src.abs()
        });
        let mut best = (usize::MAX, 0);
        if search.measure_windows(cuts, isa.vector_bytes())
            && search.fit(self, isa.vector_bytes() as u8)
        {
            if self.fills(width, isa) {
                return;
            }
            best = (self.cycles, self.cell_bytes);
        }
        // Larger cells take fewer shuffles, and waste less where extents are awkward.
        search.measure_windows(&mut self.cuts, LANE);
        let mut smaller = usize::MAX;
        for power in width.next_power_of_two().ilog2()..=LANE.ilog2() {
            if !search.fit(self, 1 << power) {
                continue;
            } else if self.cycles < best.0 && self.fills(width, isa) {
                return;
            } else if self.cycles - self.cycles / 4 > smaller {
                break;
            }
            (best, smaller) = (best.min((self.cycles, self.cell_bytes)), self.cycles);
        }
        if usize::from(best.1) > LANE {
            search.measure_windows(&mut self.cuts, isa.vector_bytes());
        }
        if best.1 == 0 || !search.fit(self, best.1) {
            self.cycles = usize::MAX;
        }
    }

    /// The bytes that belong to elements, in a window of the destination and in one of the source.
    pub fn elements(&self, width: usize) -> (u64, u64) {
        let spread = |elements: u64, positions: u8, stride: isize| {
            (1..usize::from(positions)).fold(elements, |all, at| {
                all | elements << (at * stride.unsigned_abs())
            })
        };
        let element = u64::MAX >> (WIDEST - width);
        self.cuts
            .iter()
            .fold((element, element), |(dst, src), cut| {
                let (in_dst, in_src) = cut.in_windows();
                (
                    spread(dst, in_dst, cut.axis.dst),
                    spread(src, in_src, cut.axis.src),
                )
            })
    }

    /// Where an input starts, from its first element.
    pub fn lowest(&self) -> isize {
        let back = |cut: &AxisCut| (cut.axis.src * isize::from(cut.in_windows().1 - 1)).min(0);
        self.cuts.iter().map(back).sum()
    }

    pub fn is_direct(&self) -> bool {
        usize::from(self.cell_bytes) > LANE
    }

    /// The most outputs.
    pub fn vectors(&self) -> u8 {
        (LANE as u8 >> self.cell_bytes.trailing_zeros()).max(1)
    }

    /// Whether it leaves no more than an eighth of its vectors idle.
    fn fills(&self, width: usize, isa: InstructionSet) -> bool {
        let elements: usize = self
            .cuts
            .iter()
            .map(|cut| usize::from(cut.extent))
            .product();
        8 * elements * width >= 7 * usize::from(self.vectors()) * isa.vector_bytes()
    }
}

impl Search {
    /// Fills a window on each side with that side's innermost axes. Says whether the two share more than an element.
    fn measure_windows(&self, cuts: &mut [AxisCut], source_bytes: usize) -> bool {
        let take = |span: &mut usize, bytes: usize, len: usize, stride: isize, gaps: bool| {
            let stride = stride.unsigned_abs();
            if *span + stride > bytes || (stride > *span && !gaps) {
                return 1;
            }
            let room = len.min(usize::from((bytes - *span) as u8 / stride as u8) + 1);
            *span += (room - 1) * stride;
            room as u8
        };
        let mut span = self.width.into();
        for cut in &mut *cuts {
            cut.room.0 = take(
                &mut span,
                self.isa.vector_bytes(),
                cut.axis.len,
                cut.axis.dst,
                self.gaps.0,
            );
        }
        span = self.width.into();
        for &index in &self.source_order {
            let cut = &mut cuts[index as usize];
            cut.room.1 = take(
                &mut span,
                source_bytes,
                cut.axis.len,
                cut.axis.src,
                self.gaps.1,
            );
        }
        cuts.iter()
            .any(|cut| cut.room.0 > 1 && (cut.room.1 > 1 || cut.axis.src == 0))
    }

    /// Makes `shape` as large as its registers allow, and says whether the instruction set can move it.
    fn fit(&self, shape: &mut Shape, cell_bytes: u8) -> bool {
        shape.cell_bytes = cell_bytes;
        let (most_inputs, most_outputs) = (
            self.isa.vector_bytes() as u8 >> cell_bytes.trailing_zeros(),
            shape.vectors(),
        );
        let (direct, cuts) = (shape.is_direct(), &mut shape.cuts[..]);
        let mut left_in_cell = shape.cell_bytes / self.width;
        let (mut inputs, mut outputs) = (1, 1);
        let extend = |cut: &mut AxisCut, room: u8, used: &mut u8, most: u8| {
            if room > cut.cell {
                cut.extent = room.min((most / *used).saturating_mul(cut.cell));
                // Even steps along a short axis do less twice over.
                if self.isa.has_masks() && cut.axis.len < 4 * usize::from(cut.extent) {
                    let len = cut.axis.len as u8;
                    cut.extent = len.div_ceil(len.div_ceil(cut.extent)).max(cut.cell);
                }
                *used *= cut.cells();
            }
        };
        for cut in &mut *cuts {
            // Repeats of the source take no room in a cell.
            cut.cell = cut.room.0;
            if cut.axis.src != 0 && cut.cell > 1 {
                cut.cell = cut.cell.min(cut.room.1).min(left_in_cell);
                left_in_cell /= cut.cell;
            }
            cut.extent = cut.cell;
            if cut.tells_inputs_apart() {
                extend(cut, cut.room.0, &mut inputs, most_inputs);
            }
        }
        for &index in &self.source_order {
            let cut = &mut cuts[index as usize];
            if !cut.tells_inputs_apart() {
                extend(cut, cut.room.1, &mut outputs, most_outputs);
            }
        }

        let steps = |cut: &AxisCut| {
            if cut.extent == 1 {
                cut.axis.len
            } else {
                cut.axis.len.div_ceil(cut.extent.into())
            }
        };
        let tiles: usize = cuts.iter().map(steps).product();
        (shape.inputs, shape.outputs) = (inputs, outputs);
        let store = if self.isa.has_masks() {
            Some(8)
        } else {
            self.store_by_lanes(shape)
        };
        let (vectors, loads) = (
            usize::from(most_outputs),
            usize::from(inputs.next_multiple_of(most_outputs)),
        );
        let shuffles = vectors * (1 + vectors.ilog2() as usize);
        let Some(store) = store else { return false };
        shape.cycles = tiles.saturating_mul(if direct {
            6 + store
        } else {
            20 + 3 * loads + store * usize::from(outputs) + shuffles
        });
        true
    }

    /// The cost of storing an output without masks. `None` if a window is too short for that, or has gaps that are not allowed.
    fn store_by_lanes(&self, shape: &Shape) -> Option<usize> {
        let (dst, src) = shape.elements(self.width.into());
        let [dst, src] = [dst, src].map(|elements| Window {
            elements,
            ..Window::default()
        });
        let suits = |window: &Window, gaps: bool, shortest| {
            window.span() >= shortest && (gaps || !window.has_gaps())
        };
        let cost = match (dst.has_gaps(), dst.span()) {
            (true, _) => 12,
            (_, VECTOR) => 6,
            _ => 9,
        };
        (suits(&dst, self.gaps.0, LANE / 2)
            && suits(
                &src,
                self.gaps.1,
                if shape.is_direct() { LANE } else { LANE / 2 },
            ))
        .then_some(cost)
    }
}
