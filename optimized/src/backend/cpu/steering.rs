//! The names of the kernels, and the settings that steer small inputs into them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use super::isa::InstructionSet;
use super::tuning::Tuning;

/// A way of moving elements on the CPU. One call may use several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kernel {
    /// A copy too small to be worth choosing another kernel for.
    Small,
    /// Elements or short runs, one at a time.
    Items,
    /// Long contiguous runs.
    Run,
    /// One element repeated along a contiguous run.
    Fill,
    /// Stores that go past the caches.
    Stream,
    /// Contiguous runs, backwards.
    Reverse,
    /// A short pattern repeated along a row.
    Pattern,
    /// Channels rearranged along a long row.
    Channels,
    /// Register tiles that take one shuffle for each vector.
    Shuffle,
    /// A transpose of two long, contiguous axes.
    Transpose,
    /// Register tiles that are shuffled and transposed.
    Permute,
    /// The same, where short axes are joined into long ones.
    Grouped,
    /// Elements or short runs, by a table that stands in for short loops.
    Listed,
    /// Vectors stored over gaps that the destination owns.
    Blend,
    /// Vectors stored through a mask that leaves out the gaps.
    Masked,
    /// Tiles that pass through a buffer.
    Buffered,
    /// Conversion between dtypes, or of bools to 0 and 1.
    Cast,
    /// Work cut into tiles that fit the cache.
    Tiled,
    /// Work cut into chunks for several threads.
    Threaded,
    /// An overlapping copy, made in an order that reads each element before it is overwritten.
    OverlapOrdered,
    /// A reversal in place, through a buffer.
    OverlapSwap,
    /// A reversal in place of contiguous runs, in registers.
    OverlapReverse,
    /// An overlapping copy through a temporary.
    OverlapTemporary,
    /// Elements combined with those that are there.
    Combine,
    /// A value stored where a mask is true.
    MaskFill,
    /// Elements or blocks moved to or from positions that are looked up.
    Indexed,
    /// Short runs moved to or from a table of offsets.
    IndexedItems,
    /// Blocks of `x` gathered into `x` without a temporary.
    Reorder,
    /// Rows added in pairs, for a gradient.
    Sum,
}

impl Kernel {
    const ALL: [Self; 29] = [
        Self::Small,
        Self::Items,
        Self::Run,
        Self::Fill,
        Self::Stream,
        Self::Reverse,
        Self::Pattern,
        Self::Channels,
        Self::Shuffle,
        Self::Transpose,
        Self::Permute,
        Self::Grouped,
        Self::Listed,
        Self::Blend,
        Self::Masked,
        Self::Buffered,
        Self::Cast,
        Self::Tiled,
        Self::Threaded,
        Self::OverlapOrdered,
        Self::OverlapSwap,
        Self::OverlapReverse,
        Self::OverlapTemporary,
        Self::Combine,
        Self::MaskFill,
        Self::Indexed,
        Self::IndexedItems,
        Self::Reorder,
        Self::Sum,
    ];

    /// Every kernel that exists under `set`.
    pub fn all(set: InstructionSet) -> BTreeSet<Self> {
        let permutes = set != InstructionSet::Portable;
        let exists = |kernel: &Self| match kernel {
            Self::Reverse
            | Self::Shuffle
            | Self::Transpose
            | Self::Permute
            | Self::Grouped
            | Self::OverlapReverse
            | Self::Pattern
            | Self::Channels => permutes,
            Self::Blend => permutes && !set.has_masks(),
            Self::Masked => set.has_masks(),
            _ => true,
        };
        Self::ALL.into_iter().filter(exists).collect()
    }
}

/// An instruction set, and the size thresholds to lower. The default is what production uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub(crate) instruction_set: Option<InstructionSet>,
    pub(crate) eager_vectors: bool,
    pub(crate) eager_threads: bool,
    pub(crate) eager_streaming: bool,
    pub(crate) small_tiles: bool,
}

impl Settings {
    /// Every combination of an available instruction set and the four switches.
    pub fn all() -> Vec<Self> {
        let combinations = |&set| {
            (0..16).map(move |bits| Self {
                instruction_set: Some(set),
                eager_vectors: bits & 1 != 0,
                eager_threads: bits & 2 != 0,
                eager_streaming: bits & 4 != 0,
                small_tiles: bits & 8 != 0,
            })
        };
        InstructionSet::available()
            .iter()
            .flat_map(combinations)
            .collect()
    }

    /// Forces `set`, or returns `None` if this machine cannot run it.
    pub fn force(self, set: InstructionSet) -> Option<Self> {
        let instruction_set = Some(set);
        InstructionSet::available().contains(&set).then_some(Self {
            instruction_set,
            ..self
        })
    }

    /// The instruction set that these settings use.
    #[inline]
    pub fn instruction_set(&self) -> InstructionSet {
        self.instruction_set.unwrap_or_else(InstructionSet::best)
    }

    /// Uses vector kernels wherever they fit, even where setting them up costs more than they save.
    #[must_use]
    pub fn eager_vectors(self, eager_vectors: bool) -> Self {
        Self {
            eager_vectors,
            ..self
        }
    }

    /// Splits work of any size between at least two threads.
    #[must_use]
    pub fn eager_threads(self, eager_threads: bool) -> Self {
        Self {
            eager_threads,
            ..self
        }
    }

    /// Uses streaming stores for destinations of any size.
    #[must_use]
    pub fn eager_streaming(self, eager_streaming: bool) -> Self {
        Self {
            eager_streaming,
            ..self
        }
    }

    /// Shrinks tiles and staging buffers to a few dozen bytes.
    #[must_use]
    pub fn small_tiles(self, small_tiles: bool) -> Self {
        Self {
            small_tiles,
            ..self
        }
    }

    /// Applies these settings to the calls that `body` makes on this thread, and returns its result
    /// with the kernels that those calls used, on any thread.
    pub fn observe<R>(self, body: impl FnOnce() -> R) -> (R, BTreeSet<Kernel>) {
        let ran = AtomicU64::new(0);
        let result = Tuning::with_override(self, &ran, body);
        let ran = ran.load(Ordering::Relaxed);
        let kernels = Kernel::ALL
            .into_iter()
            .filter(|&kernel| ran >> kernel as u32 & 1 != 0);
        (result, kernels.collect())
    }
}
