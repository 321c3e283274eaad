//! The size thresholds, and their overrides from [`Settings`].

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use super::isa::{InstructionSet, LINE};
use super::threads;
use super::threads::burst::Burst;
use crate::backend::cpu::steering::{Kernel, Settings};

/// Bytes in a buffer for a tile.
pub(super) const TILE_BYTES: usize = 32 << 10;

/// A typical last-level cache.
const CACHE: usize = 32 << 20;

/// The least that is worth handing to a thread that is awake.
const BYTES_PER_THREAD: usize = 512 << 10;
/// The least that is worth waking one for.
const BYTES_TO_WAKE: usize = 4 << 20;

/// How a call is shared. It is kept until the work is done.
pub(super) struct Sharing {
    pub threads: usize,
    /// The pieces in which each thread takes its share.
    pub pieces: usize,
    _burst: Option<Burst>,
}

thread_local! {
    static OVERRIDE: Cell<Option<(Settings, NonNull<AtomicU64>)>> = const { Cell::new(None) };
}

/// What one call runs under. It must not be kept beyond that call.
#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    pub(super) isa: InstructionSet,
    settings: Settings,
    ran: Option<NonNull<AtomicU64>>,
}

impl Tuning {
    #[inline]
    pub(super) fn current() -> Self {
        let watched = cfg!(any(test, feature = "testing"));
        let (settings, ran) = watched.then(|| OVERRIDE.get()).flatten().unzip();
        let settings = settings.unwrap_or_default();
        Self {
            isa: settings.instruction_set(),
            settings,
            ran,
        }
    }

    pub(crate) fn with_override<R>(
        settings: Settings,
        ran: &AtomicU64,
        body: impl FnOnce() -> R,
    ) -> R {
        struct Restore(Option<(Settings, NonNull<AtomicU64>)>);
        impl Drop for Restore {
            fn drop(&mut self) {
                OVERRIDE.set(self.0);
            }
        }
        let _restore = Restore(OVERRIDE.replace(Some((settings, ran.into()))));
        body()
    }

    /// Notes that `kernel` runs, if a test is watching.
    #[inline]
    pub(super) fn record(self, kernel: Kernel) {
        if let Some(ran) = self.ran {
            // SAFETY: this call is nested in the `with_override` that borrows the counter.
            unsafe { ran.as_ref() }.fetch_or(1 << kernel as u32, Ordering::Relaxed);
        }
    }

    /// Whether small copies go their own short way, past the thresholds that a test may have lowered.
    #[inline]
    pub(super) fn takes_shortcuts(self) -> bool {
        self.ran.is_none() || !self.lowers_any_threshold()
    }

    fn lowers_any_threshold(self) -> bool {
        self.settings
            != Settings {
                instruction_set: self.settings.instruction_set,
                ..Settings::default()
            }
    }

    /// Whether moving so many `elements` pays for building a pattern, or a list of moves.
    pub(super) fn plans_ahead(self, elements: usize) -> bool {
        elements >= 768 || self.settings.eager_vectors
    }

    /// Whether so many `elements` pay for planning to lay them out in a buffer.
    #[inline]
    pub(super) fn stages(self, elements: usize) -> bool {
        elements >= 256 || self.settings.eager_vectors
    }

    /// Whether so many `elements` pay for a look at a sample of their mask.
    pub(super) fn samples(self, elements: usize) -> bool {
        elements >= 8192 || self.settings.small_tiles
    }

    /// Whether a periodic row of so many `bytes` makes up for the work at its ends.
    pub(super) fn is_long_row(self, bytes: usize) -> bool {
        bytes >= 8 * LINE || self.settings.eager_vectors
    }

    /// Whether writing so many bytes, and reading so many, would only flush the last-level cache.
    pub(super) fn streams(self, written: usize, read: usize) -> bool {
        (written >= CACHE / 4 && written.saturating_add(read) >= CACHE)
            || self.settings.eager_streaming
    }

    /// Whether a run of so many `bytes` is long enough to stream. The partial lines at its ends are stored as usual.
    pub(super) fn streams_run(self, bytes: usize) -> bool {
        bytes
            >= if self.settings.eager_streaming {
                16
            } else {
                256
            }
    }

    /// Whether so many `items` pay for the search for a register tile.
    pub(super) fn looks_for_permutes(self, items: usize) -> bool {
        items >= 200 || self.settings.eager_vectors
    }

    /// Whether so many `items` pay for a second search, and for longer tables.
    pub(super) fn looks_for_groups(self, items: usize) -> bool {
        items >= 2048 || self.settings.eager_vectors
    }

    /// Whether register tiles that take so many quarters of a cycle beat moving `items` of `width` bytes one by one.
    pub(super) fn prefers_permutes(self, in_tiles: usize, items: usize, width: usize) -> bool {
        const SET_UP: usize = 2400;
        // An odd width takes two moves.
        let each = 8 + if width.is_power_of_two() { 0 } else { 4 };
        in_tiles.saturating_add(SET_UP) < items.saturating_mul(each) || self.settings.eager_vectors
    }

    /// Whether work that spans so many `bytes` strains the second-level cache, so that the order of access matters.
    pub(super) fn minds_order(self, bytes: usize) -> bool {
        bytes > 256 << 10 || self.settings.small_tiles || self.settings.eager_streaming
    }

    /// Whether work that touches so many `bytes`, within a `span`, comes partly from memory. From a cache,
    /// prefetching costs more than it saves.
    pub(super) fn prefetches(self, bytes: usize, span: usize) -> bool {
        // A processor fetches some of the gaps too.
        bytes.max(span.min(bytes.saturating_add(bytes / 2))) > 14 << 20
            || self.settings.eager_streaming
    }

    /// Whether rows of so many `bytes` gain more from starting on a line than a pass over their heads costs.
    pub(super) fn aligns(self, bytes: usize) -> bool {
        bytes
            >= if self.settings.small_tiles {
                2 * LINE
            } else {
                16 * LINE
            }
    }

    /// Whether a buffer pays for itself by sparing so many `repeats` of a rearrangement, of `elements` in all.
    pub(super) fn keeps_repeats(self, repeats: usize, elements: usize) -> bool {
        repeats >= 6 && (elements >= 4096 || self.settings.small_tiles)
    }

    /// Whether so many `runs`, `stride` apart, start in more lines of one set than a first-level cache has ways.
    pub(super) fn crowd_a_set(self, runs: usize, stride: isize) -> bool {
        const SETS: usize = 64;
        let ways = if self.settings.small_tiles { 1 } else { 8 };
        let mut lines = [0u8; SETS];
        for run in 0..runs {
            lines[run.wrapping_mul(stride.unsigned_abs()) / LINE % SETS] += 1;
        }
        stride.unsigned_abs() >= LINE && lines.iter().any(|&count| count > ways)
    }

    /// The bytes in a tile that needs no buffer.
    pub(super) fn block_bytes(self, prefetches: bool) -> usize {
        if self.settings.small_tiles {
            2 << 10
        } else if prefetches {
            32 << 10
        } else {
            64 << 10
        }
    }

    /// The bytes in a tile that goes through a buffer.
    pub(super) fn tile_bytes(self) -> usize {
        if self.settings.small_tiles {
            96
        } else {
            TILE_BYTES
        }
    }

    /// The fewest bytes along either side that a thread takes of an axis. Lines and prefetchers want long runs.
    pub(super) fn grain_bytes(self) -> usize {
        if self.settings.eager_threads { 1 } else { 512 }
    }

    /// The fewest repeats of the source that a thread takes, since each piece converts or rearranges it anew.
    pub(super) fn grain_repeats(self) -> usize {
        if self.settings.eager_threads { 1 } else { 16 }
    }

    /// Whether work that touches at most `bytes` could be worth a second thread.
    #[inline]
    pub(super) fn may_share(self, bytes: usize) -> bool {
        bytes >= 2 * BYTES_PER_THREAD || self.settings.eager_threads
    }

    /// Whether a scatter of blocks over `bytes` gains from threads that must each read the whole index.
    /// It does if moving a block takes much longer than looking it up.
    pub(super) fn divides_destination(self, block_bytes: usize, bytes: usize) -> bool {
        let least = match block_bytes {
            // Single elements take long only where they miss the last-level cache.
            ..=LINE => CACHE + CACHE / 2,
            512.. => 0,
            _ => 4 << 20,
        };
        bytes >= least || self.settings.eager_threads
    }

    /// Whether lines that are scattered over so many bytes are worth prefetching.
    pub(super) fn is_out_of_cache(self, bytes: usize) -> bool {
        bytes > 512 << 10 || self.settings.small_tiles
    }

    /// How to share work that touches `bytes`.
    pub(super) fn sharing(self, bytes: usize) -> Sharing {
        const SMALLEST_PIECE: usize = 256 << 10;
        const MOST_PIECES: usize = 6;

        let sharing = |threads, pieces, _burst| Sharing {
            threads,
            pieces,
            _burst,
        };
        if self.settings.eager_threads {
            return sharing(rayon::current_num_threads().max(2), 2, None);
        }
        // Asking for the pool's size starts the global pool, which small calls must not do.
        if !self.may_share(bytes) || threads::available() == 1 {
            return sharing(1, 1, None);
        }
        let burst = Burst::join(bytes);
        if burst.bytes < BYTES_TO_WAKE {
            return sharing(1, 1, Some(burst));
        }
        let threads = threads::available().min(bytes / BYTES_PER_THREAD);
        let halvings = (bytes / threads / SMALLEST_PIECE).max(1).ilog2() as usize;
        sharing(threads, MOST_PIECES.min(halvings + 1), Some(burst))
    }
}
