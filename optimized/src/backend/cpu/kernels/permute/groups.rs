//! Short axes that continue each other on one side, seen as one long axis.
//!
//! A transpose of 17 by 9 elements fills its registers badly. But where the rows of 17 follow each other
//! in the destination, a tile can run on from one into the next, if a table says where each position
//! is in the source. Likewise the runs of 9. The two groups make a block, which loops then repeat.

use super::WindowStarts;
use super::plan::repeat;
use crate::backend::cpu::axes::{Axes, DST, SRC, Side};
use crate::backend::cpu::isa::LINE;
use crate::backend::cpu::kernels::loops::{Loops, Offsets};
use crate::layout::strided::PerAxis;
use crate::plan::Axis;

/// The most positions in a group.
pub(super) const LONGEST: usize = 256;

/// Stands for the stride of a group on the side where it has none. No window has room for it.
const FAR: isize = 1 << 20;

struct Group {
    side: Side,
    stride: usize,
    len: usize,
    /// Innermost first, each as long as the part of it that is taken.
    members: Axes,
}

pub(super) struct Groups {
    /// Evenly spaced in the destination, and in the source.
    across: Group,
    down: Group,
    /// The positions of each axis that are in a block.
    taken: PerAxis<usize>,
}

impl Group {
    fn new(axes: &[Axis], first: usize, side: Side, taken: &mut [usize]) -> Self {
        let stride = side(&axes[first]).unsigned_abs();
        let mut group = Self {
            side,
            stride,
            len: 1,
            members: Axes::new(),
        };
        group.take(axes[first], &mut taken[first]);
        group
    }

    fn take(&mut self, axis: Axis, taken: &mut usize) {
        // In even parts, so that the last overlaps its neighbour little.
        *taken = axis.len.div_ceil(axis.len.div_ceil(LONGEST / self.len));
        self.len *= *taken;
        self.members.push(Axis {
            len: *taken,
            ..axis
        });
    }

    fn bytes(&self) -> usize {
        self.len.saturating_mul(self.stride)
    }

    /// The axis that continues it, if it is still short.
    fn next(&self, axes: &[Axis], taken: &[usize]) -> Option<usize> {
        let is_short = self.bytes() < 4 * LINE && 2 * self.len <= LONGEST;
        let continues = |&index: &usize| {
            taken[index] == 1 && (self.side)(&axes[index]).unsigned_abs() == self.bytes()
        };
        (0..axes.len()).find(continues).filter(|_| is_short)
    }
}

impl Groups {
    /// `None` unless the layout is a transpose in which some axis continues another.
    pub fn new(axes: &[Axis]) -> Option<Self> {
        let moving = (0..axes.len()).filter(|&index| axes[index].src != 0);
        let (nearest, last) = (
            moving.min_by_key(|&index| axes[index].src.abs())?,
            axes.len() - 1,
        );
        if nearest == last {
            return None;
        }
        let mut taken: PerAxis<_> = axes.iter().map(|_| 1).collect();
        let mut both = [
            Group::new(axes, last, DST, &mut taken),
            Group::new(axes, nearest, SRC, &mut taken),
        ];
        while let Some((group, index)) = (both.iter_mut())
            .filter_map(|group| group.next(axes, &taken).map(|index| (group, index)))
            .min_by_key(|(group, _)| group.bytes())
        {
            group.take(axes[index], &mut taken[index]);
        }
        let [across, down] = both;
        (across.members.len() + down.members.len() > 2).then_some(Self {
            across,
            down,
            taken,
        })
    }

    /// A block, as two axes.
    pub fn block(&self) -> [Axis; 2] {
        let Self { across, down, .. } = self;
        [
            Axis {
                len: down.len,
                dst: FAR,
                src: down.stride as isize,
            },
            Axis {
                len: across.len,
                dst: across.stride as isize,
                src: FAR,
            },
        ]
    }

    pub fn count_blocks(&self, axes: &[Axis]) -> usize {
        axes.iter()
            .zip(&self.taken)
            .map(|(axis, &taken)| axis.len.div_ceil(taken))
            .product()
    }

    /// Lists the source of each position across and the destination of each one down, and the loops over
    /// tiles of these `extents`. `None` if an offset is too large for a table.
    pub fn list(
        &self,
        axes: &[Axis],
        extents: [u8; 2],
        [inputs, outputs]: [&mut WindowStarts; 2],
        loops: &mut Loops,
    ) -> Option<()> {
        inputs.push(0);
        for member in &self.across.members {
            repeat(inputs, (1..member.len as isize).map(|at| at * member.src))?;
        }
        outputs.push(0);
        for mut member in self.down.members.iter().copied() {
            if member.src < 0 {
                member.flip(&mut loops.first.dst, &mut loops.first.src);
            }
            repeat(outputs, (1..member.len as isize).map(|at| at * member.dst))?;
        }
        let [down, across] = self.block();
        let unit = Offsets {
            dst: across.dst,
            input: 1,
            ..Offsets::default()
        };
        loops.add(unit, across.len, extents[0].into());
        let unit = Offsets {
            src: down.src,
            output: 1,
            ..Offsets::default()
        };
        loops.add(unit, down.len, extents[1].into());
        for (&axis, &taken) in axes.iter().zip(&self.taken) {
            loops.add(Offsets::of(axis), axis.len, taken);
        }
        Some(())
    }
}
