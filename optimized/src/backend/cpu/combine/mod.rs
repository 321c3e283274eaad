//! Accumulation (rules U): each element becomes `element op value`, at one place after another.

mod arithmetic;

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::slice;

use half::{bf16, f16};

use self::arithmetic::{Number, Truth};
use super::copy::axes;
use super::copy::job::Job;
use super::copy::tiles::{Order, Tiling};
use super::indexed::places::Places;
use super::isa::{self, Entry, InstructionSet, LINE, Vector, VectorKernel};
use super::kernels::Unaligned;
use super::steering::Kernel;
use super::tuning::Tuning;
use crate::plan::{Axis, Op, Plan};
use crate::{DType, Reduction};

/// A run of `columns` at each of the `places`, in each of the `rows`.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub places: Places,
    /// The distance between the runs of the source.
    pub step: isize,
    pub rows: Axis,
    pub columns: Axis,
    /// Whether to ask for the destination's lines in advance.
    pub asks_ahead: bool,
}

/// The kernel for one reduction on one dtype.
#[derive(Clone, Copy)]
pub(super) struct Combiner {
    entry: Entry<Terms>,
    /// From the real part of a complex number to the imaginary part, which is added by itself.
    imaginary: Option<isize>,
}

impl Combiner {
    /// `None` unless `op` is a reduction.
    pub fn of(op: Op, tuning: Tuning) -> Option<Self> {
        fn entry<T: Number, Unsigned: Number>(
            reduction: Reduction,
            isa: InstructionSet,
        ) -> Entry<Terms> {
            match reduction {
                Reduction::Add => isa.entry::<Combine<Unsigned, { Reduction::Add as u8 }>>(),
                Reduction::Multiply => {
                    isa.entry::<Combine<Unsigned, { Reduction::Multiply as u8 }>>()
                }
                Reduction::Minimum => isa.entry::<Combine<T, { Reduction::Minimum as u8 }>>(),
                Reduction::Maximum => isa.entry::<Combine<T, { Reduction::Maximum as u8 }>>(),
            }
        }
        let Op::Reduce { reduction, dtype } = op else {
            return None;
        };
        tuning.record(Kernel::Combine);
        let entry = match dtype {
            DType::Bool => entry::<Truth, Truth>,
            DType::I8 => entry::<i8, u8>,
            DType::I16 => entry::<i16, u16>,
            DType::I32 => entry::<i32, u32>,
            DType::I64 => entry::<i64, u64>,
            DType::U8 => entry::<u8, u8>,
            DType::U16 => entry::<u16, u16>,
            DType::U32 => entry::<u32, u32>,
            DType::U64 => entry::<u64, u64>,
            DType::F16 => entry::<f16, f16>,
            DType::BF16 => entry::<bf16, bf16>,
            DType::F32 | DType::Complex64 => entry::<f32, f32>,
            DType::F64 | DType::Complex128 => entry::<f64, f64>,
            _ => unreachable!("{dtype} was refused (U3)"),
        };
        let is_complex = matches!(dtype, DType::Complex64 | DType::Complex128);
        Some(Self {
            entry: entry(reduction, tuning.isa),
            imaginary: is_complex.then_some(dtype.size() as isize / 2),
        })
    }

    /// # Safety
    /// The terms are valid on both sides, which lie apart.
    pub unsafe fn run(self, dst: *mut u8, src: *const u8, terms: &Terms) {
        let Terms { columns, .. } = *terms;
        // SAFETY: each part of a complex number lies within it.
        unsafe {
            match self.imaginary {
                None => (self.entry)(dst, src, terms),
                Some(part) if columns.len == 1 || [columns.dst, columns.src] == [2 * part; 2] => {
                    let columns = Axis {
                        len: 2 * columns.len,
                        dst: part,
                        src: part,
                    };
                    (self.entry)(dst, src, &Terms { columns, ..*terms })
                }
                Some(part) => {
                    (self.entry)(dst, src, terms);
                    (self.entry)(dst.wrapping_offset(part), src.wrapping_offset(part), terms);
                }
            }
        }
    }
}

/// Runs a plan that reduces.
///
/// # Safety
/// As [`Backend::copy`](crate::backend::Backend::copy), and the sides lie apart.
#[inline(never)]
pub(super) unsafe fn run(plan: &Plan, combiner: Combiner, tuning: Tuning) {
    let run_tile = |tile: &[Axis], dst: *mut u8, src: *const u8| {
        let (outer, columns) = axes::split_inner(tile);
        let (outer, rows) = axes::split_inner(outer);
        let terms = Terms {
            places: Places::HERE,
            step: 0,
            rows,
            columns,
            asks_ahead: false,
        };
        // SAFETY: these are the blocks of a tile, which no other thread has.
        axes::for_each_offset(outer, |to, from| unsafe {
            combiner.run(dst.offset(to), src.offset(from), &terms)
        });
    };
    let job = Job::new(plan, None, tuning);
    job.share(job.axes.len(), &|part| {
        let (outer, inner) = axes::split_inner(&part.axes);
        if !outer
            .iter()
            .any(|axis| (1..inner.src.abs()).contains(&axis.src.abs()))
        {
            return run_tile(&part.axes, part.dst, part.src);
        }
        // The source is transposed, so its lines should be used up while they are in the cache.
        let tiling = Tiling::new(
            &part.axes,
            part.tuning.tile_bytes() / part.dst_width,
            Order::Any,
        );
        tiling.for_each(
            part,
            |tile| axes::Axes::from_iter(tile.iter().copied()),
            |tile, dst, src| run_tile(tile, dst, src),
        );
    });
}

struct Combine<T, const REDUCTION: u8>(PhantomData<T>);

impl<T: Number, const REDUCTION: u8> Combine<T, REDUCTION> {
    #[inline(always)]
    fn apply(element: &mut Unaligned<T>, Unaligned(value): Unaligned<T>) {
        element.0 = match REDUCTION {
            code if code == Reduction::Add as u8 => element.0.add(value),
            code if code == Reduction::Multiply as u8 => element.0.multiply(value),
            code if code == Reduction::Minimum as u8 => element.0.minimum(value),
            _ => element.0.maximum(value),
        };
    }

    /// One element at each place, for as many as make whole groups, which it returns. As in `items`, a group of places is
    /// looked up before any is written. Vectors do not help, so one copy serves every instruction set.
    #[inline(never)]
    unsafe fn scalars<const CAREFUL: bool>(
        dst: *mut u8,
        mut src: *const u8,
        terms: &Terms,
    ) -> usize {
        const GROUP: usize = 8;
        const AHEAD: usize = 48;

        let Terms {
            places,
            step,
            asks_ahead,
            ..
        } = *terms;
        // Dropped positions go here, in turns, so that none waits for the one before.
        let mut sink = [0u64; GROUP];
        let end = places.len / GROUP * GROUP;
        // SAFETY: the caller vouches for the places and their elements, and the sink has room for any number.
        unsafe {
            for at in (0..end).step_by(GROUP) {
                let mut group = [dst; GROUP];
                for (number, element) in group.iter_mut().enumerate() {
                    *element = dst.wrapping_offset(places.get(at + number));
                    if CAREFUL {
                        *element = select_unpredictable(
                            places.is_dropped(at + number),
                            (&raw mut sink[number]).cast(),
                            *element,
                        );
                        if asks_ahead && at + GROUP + AHEAD <= places.len {
                            isa::prefetch(dst.wrapping_offset(places.get(at + number + AHEAD)));
                        }
                    }
                }
                for element in group {
                    Self::apply(&mut *element.cast(), *src.cast());
                    src = src.wrapping_offset(step);
                }
            }
        }
        end
    }

    /// The loops are written out, since those that a compiler makes of plain ones are five times the size.
    #[inline(always)]
    unsafe fn run_of<V: Vector>(mut dst: *mut u8, mut src: *const u8, columns: Axis) {
        let (width, mut left) = (size_of::<T>() as isize, columns.len);
        let lanes = V::BYTES / size_of::<T>();
        // SAFETY: the caller vouches for the run on both sides, and a vector is so many numbers.
        unsafe {
            let numbers =
                |vector: *mut V| slice::from_raw_parts_mut(vector.cast::<Unaligned<T>>(), lanes);
            if left >= lanes && columns.dst == width && [0, width].contains(&columns.src) {
                let mut values = V::load(dst);
                numbers(&raw mut values).fill(*src.cast());
                while left >= lanes {
                    let mut elements = V::load(dst);
                    if columns.src != 0 {
                        values = V::load(src);
                    }
                    for (element, value) in numbers(&raw mut elements)
                        .iter_mut()
                        .zip(numbers(&raw mut values))
                    {
                        Self::apply(element, *value);
                    }
                    elements.store(dst);
                    (dst, src) = (dst.add(V::BYTES), src.offset(lanes as isize * columns.src));
                    left = isa::opaque((left - lanes) as isize) as usize;
                }
            }
            while left > 0 {
                Self::apply(&mut *dst.cast(), *src.cast());
                (dst, src) = (
                    dst.wrapping_offset(columns.dst),
                    src.wrapping_offset(columns.src),
                );
                left = isa::opaque(left as isize - 1) as usize;
            }
        }
    }
}

impl<T: Number, const REDUCTION: u8> VectorKernel for Combine<T, REDUCTION> {
    type Args = Terms;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, terms: &Terms) {
        /// How many runs early, and for how many of its bytes, a run is asked for.
        const AHEAD: (usize, usize) = (4, 8 * LINE);

        let Terms {
            places,
            step,
            rows,
            columns,
            asks_ahead,
        } = *terms;
        let asked = (columns.len * size_of::<T>()).min(AHEAD.1);
        // SAFETY: the caller vouches for the run at each place that is not dropped, in each row.
        unsafe {
            for row in 0..rows.len as isize {
                let (dst, src) = (
                    dst.wrapping_offset(row * rows.dst),
                    src.offset(row * rows.src),
                );
                let done = match columns.len {
                    1 if places.may_drop() || asks_ahead => Self::scalars::<true>(dst, src, terms),
                    1 => Self::scalars::<false>(dst, src, terms),
                    _ => 0,
                };
                for at in done..places.len {
                    if asks_ahead && at + AHEAD.0 < places.len {
                        let next = dst.wrapping_offset(places.get(at + AHEAD.0));
                        (0..asked)
                            .step_by(LINE)
                            .for_each(|line| isa::prefetch(next.wrapping_add(line)));
                    }
                    if let Some(place) = places.get_if_kept(at) {
                        Self::run_of::<V>(
                            dst.wrapping_offset(place),
                            src.offset(at as isize * step),
                            columns,
                        );
                    }
                }
            }
        }
    }
}
