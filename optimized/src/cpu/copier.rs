//! Chooses the kernel for a layout, once, to be run at any addresses.

use super::axes::{self, Axes};
use super::isa::{self, Entry, VECTOR};
use super::job::Liberties;
use super::kernels::runs::{self, StreamedRuns};
use super::kernels::shuffle::Shuffle;
use super::kernels::{Block, strided, transpose};
use super::tuning::Tuning;
use crate::plan::Axis;
use crate::testing::Kernel;

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a box would allocate")]
enum Inner {
    Block(Entry<Block>, Block),
    Shuffle(Entry<Shuffle>, Shuffle),
}

/// A copy of bits on one thread: loops over the outer axes, around a kernel for the inner ones.
#[derive(Clone)]
pub(super) struct Copier {
    outer: Axes,
    dst_offset: isize,
    src_offset: isize,
    inner: Inner,
    kernel: Kernel,
}

impl Copier {
    /// Takes axes in any order and direction.
    pub fn new(axes: &[Axis], width: usize, liberties: Liberties, tuning: Tuning) -> Self {
        let (axes, mut dst_offset, mut src_offset) = axes::normalized(axes);
        let (axes, width) = axes::widened(&axes, width);
        let layout = Layout {
            axes,
            width,
            liberties,
            tuning,
        };
        let (kernel, outer, inner) = (layout.fill())
            .or_else(|| layout.transpose(&mut dst_offset, &mut src_offset))
            .or_else(|| layout.shuffle())
            .unwrap_or_else(|| layout.plain());
        tuning.record(kernel);
        Self {
            outer,
            dst_offset,
            src_offset,
            inner,
            kernel,
        }
    }

    pub fn is_strided(&self) -> bool {
        self.kernel == Kernel::Strided
    }

    /// # Safety
    /// The pointers are valid for the axes and liberties that this was made with, and no destination
    /// element overlaps a source element.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8) {
        axes::for_each_offset(&self.outer, |dst_offset, src_offset| {
            // SAFETY: these are the offsets of a block of the copy, and the entry was chosen for it.
            unsafe {
                let dst = dst.offset(self.dst_offset + dst_offset);
                let src = src.offset(self.src_offset + src_offset);
                match &self.inner {
                    Inner::Block(entry, block) => entry(dst, src, block),
                    Inner::Shuffle(entry, shuffle) => entry(dst, src, shuffle),
                }
            }
        });
        if self.kernel == Kernel::Stream {
            isa::finish_streaming();
        }
    }
}

/// A kernel, the axes left outside it, and its arguments.
type Choice = (Kernel, Axes, Inner);

struct Layout<'a> {
    axes: &'a [Axis],
    width: usize,
    liberties: Liberties,
    tuning: Tuning,
}

impl Layout<'_> {
    fn streams(&self, run: usize) -> bool {
        self.liberties.stream && run >= self.tuning.shortest_stream()
    }

    fn fill(&self) -> Option<Choice> {
        let (run, outer) = self.axes.split_last()?;
        let bytes = run.len * self.width;
        if run.src != 0 || run.dst != self.width as isize || bytes < VECTOR {
            return None;
        }
        let stream = self.streams(bytes);
        let entry = runs::fill(self.tuning.isa, self.width, stream)?;
        let (outer, block) = Block::innermost(outer, bytes);
        let kernel = if stream { Kernel::Stream } else { Kernel::Fill };
        Some((
            kernel,
            outer.iter().copied().collect(),
            Inner::Block(entry, block),
        ))
    }

    fn transpose(&self, dst_offset: &mut isize, src_offset: &mut isize) -> Option<Choice> {
        let (&columns, outer) = self.axes.split_last()?;
        let index = outer
            .iter()
            .rposition(|axis| axis.src.unsigned_abs() == self.width)?;
        let mut outer: Axes = outer.iter().copied().collect();
        let mut rows = outer.remove(index);
        let (mut dst, mut src) = (*dst_offset, *src_offset);
        if rows.src < 0 {
            axes::flip(&mut rows, &mut dst, &mut src);
        }
        let block = Block {
            rows,
            columns,
            width: self.width,
        };
        let entry = transpose::select(self.tuning.isa, &block)?;
        (*dst_offset, *src_offset) = (dst, src);
        Some((Kernel::Transpose, outer, Inner::Block(entry, block)))
    }

    fn shuffle(&self) -> Option<Choice> {
        if !self.tuning.plans_ahead(axes::count(self.axes)) {
            return None;
        }
        let longest_row = self
            .axes
            .iter()
            .position(|axis| axis.dst <= VECTOR as isize)?;
        (longest_row..self.axes.len()).find_map(|start| {
            let (outer, row) = self.axes.split_at(start);
            let (outer, rows) = axes::split_inner(outer);
            let (entry, shuffle) =
                Shuffle::new(self.tuning.isa, rows, row, self.width, self.liberties)?;
            let kernel = if shuffle.blends {
                Kernel::Blend
            } else {
                Kernel::Shuffle
            };
            Some((
                kernel,
                outer.iter().copied().collect(),
                Inner::Shuffle(entry, shuffle),
            ))
        })
    }

    fn plain(&self) -> Choice {
        let (outer, mut block) = Block::innermost(self.axes, self.width);
        let (kernel, entry) = if self.streams(self.width) {
            (Kernel::Stream, self.tuning.isa.entry::<StreamedRuns>())
        } else {
            strided::plain(self.tuning.isa, self.width)
        };
        if strided::is_better_swapped(&block) {
            std::mem::swap(&mut block.rows, &mut block.columns);
        }
        (
            kernel,
            outer.iter().copied().collect(),
            Inner::Block(entry, block),
        )
    }
}
