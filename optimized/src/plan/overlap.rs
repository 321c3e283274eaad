//! How the two sides of a plan share memory (S9), and the way round it that always works.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Axis, Plan};
use crate::layout::reach::{addresses, intersect};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overlap {
    None,
    /// The sides have one width and the same strides, and the source lies this many bytes after the destination.
    Shift(isize),
    Other,
}

/// One side of a plan.
#[derive(Clone, Copy)]
struct Footprint<'a> {
    first: *const u8,
    width: usize,
    axes: &'a [Axis],
    stride: fn(&Axis) -> isize,
}

impl Footprint<'_> {
    /// The bytes that the axes chosen by `moves` span.
    fn span(self, moves: impl Fn(isize) -> bool) -> Range<usize> {
        let axes = self.axes.iter().map(|axis| (axis.len, (self.stride)(axis)));
        addresses(
            self.first,
            axes.filter(|&(_, stride)| moves(stride)),
            self.width,
        )
    }
}

impl Plan {
    fn sides(&self) -> [Footprint<'_>; 2] {
        [
            Footprint {
                first: self.dst,
                width: self.dst_width,
                axes: &self.axes,
                stride: |axis| axis.dst,
            },
            Footprint {
                first: self.src,
                width: self.src_width,
                axes: &self.axes,
                stride: |axis| axis.src,
            },
        ]
    }

    /// The addresses that the destination and the source span.
    pub(crate) fn spans(&self) -> [Range<usize>; 2] {
        self.sides().map(|side| side.span(|_| true))
    }

    /// If not, the sides lie apart.
    #[inline]
    pub(crate) fn spans_meet(&self) -> bool {
        self.may_alias && {
            let [dst, src] = self.spans();
            intersect(&dst, &src)
        }
    }

    #[inline]
    pub(crate) fn overlap(&self) -> Overlap {
        if !self.spans_meet() || self.interleaves() {
            Overlap::None
        } else if self.dst_width == self.src_width
            && self.axes.iter().all(|axis| axis.dst == axis.src)
        {
            Overlap::Shift(self.src.addr().wrapping_sub(self.dst.addr()) as isize)
        } else {
            Overlap::Other
        }
    }

    /// True if the sides interleave as different columns of one matrix do: modulo some stride, they
    /// cover different bytes.
    fn interleaves(&self) -> bool {
        let periods = self.axes.iter().flat_map(|axis| [axis.dst, axis.src.abs()]);
        periods.filter(|&period| period > 0).any(|period| {
            let [dst, src] = self
                .sides()
                .map(|side| side.span(|stride| stride % period != 0));
            let lead = (src.start.wrapping_sub(dst.start) as isize).rem_euclid(period) as usize;
            dst.len() <= lead && lead + src.len() <= period as usize
        })
    }

    /// The size of the temporary that [`Self::through`] needs: the source, without its repeats.
    pub(crate) fn source_bytes(&self) -> usize {
        self.axes
            .iter()
            .filter(|axis| axis.src != 0)
            .map(|axis| axis.len)
            .product::<usize>()
            * self.src_width
    }

    /// Two plans free of overlap that do the same in turn: the source to `temporary`, then that to the destination.
    pub(crate) fn through(&self, temporary: *mut u8) -> [Self; 2] {
        let apart = Self {
            may_alias: false,
            ..self.clone()
        };
        let mut save = Self {
            dst: temporary,
            operands: SmallVec::new(),
            dst_type: self.src_type,
            dst_width: self.src_width,
            converts: false,
            reduction: None,
            owns_dst_gaps: false,
            ..apart.clone()
        };
        let mut store = Self {
            src: temporary,
            owns_src_gaps: true,
            ..apart
        };
        let mut stride = self.src_width as isize;
        for (saved, stored) in save.axes.iter_mut().zip(&mut store.axes).rev() {
            if saved.src == 0 {
                saved.len = 1;
            } else {
                (saved.dst, stored.src) = (stride, stride);
                stride *= saved.len as isize;
            }
        }
        save.simplify();
        store.simplify();
        [save, store]
    }
}
