//! The kernels in `kernels/kernels.ptx`, by name, and the sizes that choose among them.

#[cfg(feature = "testing")]
use std::cell::{Cell, RefCell};

/// With the zero byte that the driver wants at its end.
pub(super) const PTX: &str = concat!(include_str!("kernels/kernels.ptx"), "\0");

/// The size of every block.
pub(super) const THREADS: u64 = 256;

/// Tests lower these, so that small inputs take the ways of large ones.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// Counts and offsets from here on take 64 bits.
    pub narrow: u64,
    /// Enough threads to fill a large device. Past that, each takes more work.
    pub resident_threads: u64,
    /// Up to so many positions, each block can afford to read them all.
    pub few_positions: u64,
    /// The most positions that one sort takes. It is a power of two.
    pub sorted_at_once: u64,
}

impl Limits {
    pub const ACTUAL: Self = Self {
        narrow: 1 << 31,
        resident_threads: 1 << 18,
        few_positions: 4096,
        sorted_at_once: 1 << 24,
    };

    pub fn current() -> Self {
        #[cfg(feature = "testing")]
        return LIMITS.get();
        #[cfg(not(feature = "testing"))]
        Self::ACTUAL
    }
}

macro_rules! kernels {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[expect(non_camel_case_types, reason = "a search for one name finds it in both languages")]
        pub(super) enum Kernel {
            $($name,)*
        }

        impl Kernel {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn name(self) -> &'static str {
                [$(stringify!($name),)*][self as usize]
            }
        }
    };
}

kernels! {
    copy_1 copy_2 copy_4 copy_8 copy_16 copy_fours copy_any update
    pack_1 pack_2 pack_4 pack_mask_1 pack_mask_2 pack_mask_4
    cast_1_to_1 cast_1_to_2 cast_1_to_4 cast_2_to_1 cast_2_to_2 cast_2_to_4 cast_4_to_1 cast_4_to_2
    transpose_1 transpose_2 transpose_4 transpose_8 transpose_16 transpose_words_1 transpose_words_2 transpose_any
    few_positions_16 few_positions_fours few_positions_any few_positions_update few_positions_reorder check_positions resolve_positions list_mask
    make_records count_digits sum_digits scatter_digits accumulate_short_runs accumulate_long_runs few_positions_accumulate
    batch batch_with_scale_arrays sum_integers sum_f32 sum_f64 upload
}

#[cfg(feature = "testing")]
thread_local! {
    pub(super) static LIMITS: Cell<Limits> = const { Cell::new(Limits::ACTUAL) };
    /// This thread's launches, while a test observes them.
    pub(super) static LAUNCHED: RefCell<Option<Vec<&'static str>>> = const { RefCell::new(None) };
}

#[cfg(feature = "testing")]
impl Kernel {
    pub fn record_launch(self) {
        LAUNCHED.with_borrow_mut(|launched| {
            launched.iter_mut().for_each(|list| list.push(self.name()))
        });
    }
}

/// The member of `family`, which lists widths 1, 2, 4 and so on, that has this width.
pub(super) fn of_width<T: Copy>(family: &[T], width: usize) -> Option<T> {
    family.get(width.ilog2() as usize).copied()
}
