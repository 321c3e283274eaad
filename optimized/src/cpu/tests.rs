//! Every kernel against a loop over single elements, under every setting, at every tail length.
//!
//! Whole buffers are compared, so stray writes show. Each buffer touches a page that faults, so
//! stray reads do too.

use std::collections::BTreeSet;

use super::axes::{self, DST, SRC};
use super::elementwise;
use crate::DType::*;
use crate::plan::{Axis, Op, Plan};
use crate::testing::{InstructionSet, Kernel, Settings};
use crate::{Place, Scalar, scalar::Bits};

const PAGES: usize = 4 << 20;

/// Memory between two regions that cannot be touched, where the system can arrange that.
struct Fenced(*mut u8);

impl Fenced {
    const FENCE: usize = 64 << 10;
    const LAYOUT: std::alloc::Layout =
        match std::alloc::Layout::from_size_align(PAGES + 2 * Self::FENCE, Self::FENCE) {
            Ok(layout) => layout,
            Err(_) => panic!(),
        };

    fn new() -> Self {
        // SAFETY: the layout is not empty.
        let memory = Self(unsafe { std::alloc::alloc_zeroed(Self::LAYOUT) });
        assert!(!memory.0.is_null());
        memory.open_fences(false);
        memory
    }

    fn open_fences(&self, open: bool) {
        #[cfg(unix)]
        for start in [0, Self::FENCE + PAGES] {
            let access = if open {
                libc::PROT_READ | libc::PROT_WRITE
            } else {
                libc::PROT_NONE
            };
            // SAFETY: these whole pages are ours, and nothing refers to them.
            assert_eq!(
                unsafe { libc::mprotect(self.0.add(start).cast(), Self::FENCE, access) },
                0
            );
        }
    }

    /// `length` random bytes against one of the fences.
    fn random(&mut self, length: usize, rng: &mut fastrand::Rng) -> &mut [u8] {
        assert!(length <= PAGES);
        let start = Self::FENCE + if rng.bool() { 0 } else { PAGES - length };
        // SAFETY: the bytes lie between the fences, are initialised, and are borrowed with `self`.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.0.add(start), length) };
        rng.fill(bytes);
        bytes
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        self.open_fences(true);
        // SAFETY: `new` allocated it with this layout.
        unsafe { std::alloc::dealloc(self.0, Self::LAYOUT) };
    }
}

struct Bench {
    memory: [Fenced; 2],
    rng: fastrand::Rng,
    settings: Vec<Settings>,
    ran: Vec<(InstructionSet, BTreeSet<Kernel>)>,
}

/// One copy: (extent, destination stride, source stride) in elements, and what else it needs.
#[derive(Clone, Debug)]
struct Case {
    axes: Vec<(usize, isize, isize)>,
    width: usize,
    op: Op,
    /// Bytes before the destination, which misalign it.
    margin: usize,
    /// Bytes from the destination's first element to the source's, in the same buffer.
    within: Option<isize>,
}

fn copy(width: usize, axes: &[(usize, isize, isize)]) -> Case {
    Case {
        axes: axes.to_vec(),
        width,
        op: Op::Copy,
        margin: 0,
        within: None,
    }
}

fn is_nan(value: Scalar) -> bool {
    match value {
        Scalar::Float(real) => real.is_nan(),
        Scalar::Complex(complex) => complex.re.is_nan() || complex.im.is_nan(),
        _ => false,
    }
}

impl Bench {
    fn new() -> Self {
        let ran = InstructionSet::available()
            .iter()
            .map(|&set| (set, BTreeSet::new()))
            .collect();
        Self {
            memory: [Fenced::new(), Fenced::new()],
            rng: fastrand::Rng::with_seed(1),
            settings: Settings::all(),
            ran,
        }
    }

    /// Checks the case once under each instruction set with only the vector threshold lowered, and
    /// under two more settings drawn at random.
    fn check(&mut self, case: &Case) {
        for &set in InstructionSet::available() {
            self.check_under(
                case,
                Settings::default().eager_vectors(true).force(set).unwrap(),
                true,
            );
        }
        for _ in 0..2 {
            let (settings, owns_gaps) = (
                self.settings[self.rng.usize(..self.settings.len())],
                self.rng.bool(),
            );
            self.check_under(case, settings, owns_gaps);
        }
    }

    fn check_under(
        &mut self,
        case: &Case,
        settings: Settings,
        owns_gaps: bool,
    ) -> BTreeSet<Kernel> {
        let Case {
            width,
            op,
            margin,
            within,
            ..
        } = *case;
        let src_width = match op {
            Op::Copy => width,
            Op::Cast { from, .. } => from.size(),
            Op::FillWhere(_) => 1,
        };
        let in_bytes = |&(len, dst, src): &(usize, isize, isize)| Axis {
            len,
            dst: dst * width as isize,
            src: src * src_width as isize,
        };
        let raw: Vec<_> = case.axes.iter().map(in_bytes).collect();
        let (mut dst_reach, src_reach) = (
            axes::reach(&raw, DST, width),
            axes::reach(&raw, SRC, src_width),
        );
        if let Some(gap) = within {
            dst_reach =
                dst_reach.start.min(gap + src_reach.start)..dst_reach.end.max(gap + src_reach.end);
        }
        let [destination, source] = &mut self.memory;
        let after = if margin == 0 { 0 } else { 67 };
        let destination = destination.random(margin + dst_reach.len() + after, &mut self.rng);
        let source = source.random(src_reach.len(), &mut self.rng);
        let dst = margin as isize - dst_reach.start;
        if let Op::FillWhere(_) = op {
            let one_in = [1, 2, 100][self.rng.usize(..3)];
            source
                .iter_mut()
                .for_each(|byte| *byte *= u8::from(self.rng.u8(..one_in) == 0));
        }
        let (before, src) = within.map_or((&*source, -src_reach.start), |gap| {
            (&*destination, dst + gap)
        });

        let mut expected = destination.to_vec();
        let mut nans = Vec::new();
        axes::for_each_offset(&raw, |to, from| {
            let mut bits = Bits::default();
            bits.0[..src_width].copy_from_slice(&before[(src + from) as usize..][..src_width]);
            let to = (dst + to) as usize;
            match op {
                Op::Copy => {}
                Op::Cast { from, to: dtype } => {
                    bits = Scalar::decode(bits, from).unwrap().encode(dtype).unwrap();
                    let value = Scalar::decode(bits, dtype).unwrap();
                    nans.extend(is_nan(value).then_some((to, dtype, value)));
                }
                Op::FillWhere(_) if bits.0[0] == 0 => return,
                Op::FillWhere(fill) => bits = fill,
            }
            expected[to..][..width].copy_from_slice(&bits.0[..width]);
        });

        let (axes, dst_offset, src_offset) = axes::normalized(&raw);
        let base = destination.as_mut_ptr();
        let plan = Plan {
            dst: base.wrapping_offset(dst + dst_offset),
            src: within
                .map_or(source.as_ptr(), |_| base)
                .wrapping_offset(src + src_offset),
            axes,
            op,
            dst_width: width,
            src_width,
            owns_dst_gaps: owns_gaps,
            owns_src_gaps: owns_gaps,
            may_alias: within.is_some(),
            src_place: Place::Cpu,
        };
        // SAFETY: both buffers were sized from the axes, and are borrowed whole.
        let (result, ran) = settings.observe(|| unsafe { elementwise::run(&plan) });
        result.unwrap();
        for (at, dtype, value) in nans {
            let mut bits = Bits::default();
            bits.0[..width].copy_from_slice(&destination[at..][..width]);
            // Every NaN prints alike, and its payload is free (E5).
            assert_eq!(
                format!("{:?}", Scalar::decode(bits, dtype).unwrap()),
                format!("{value:?}")
            );
            expected[at..][..width].copy_from_slice(&bits.0[..width]);
        }
        assert!(
            destination == expected,
            "{case:?} under {settings:?} by {ran:?}"
        );
        assert!(
            owns_gaps || !ran.contains(&Kernel::Blend),
            "{case:?} blended over another's gaps"
        );
        let (_, all) = self
            .ran
            .iter_mut()
            .find(|(set, _)| *set == settings.instruction_set())
            .unwrap();
        all.extend(&ran);
        ran
    }

    /// Checks each length up to `longest`, moving through the misalignments.
    fn sweep(&mut self, longest: usize, case: impl Fn(usize) -> Case) {
        for length in 1..=longest {
            let margin = if self.rng.bool() {
                0
            } else {
                self.rng.usize(1..=64)
            };
            self.check(&Case {
                margin,
                ..case(length)
            });
        }
    }

    fn assert_ran(&self, kernels: &[Kernel]) {
        for (set, ran) in &self.ran {
            for kernel in kernels
                .iter()
                .filter(|kernel| Kernel::all(*set).contains(kernel))
            {
                assert!(ran.contains(kernel), "{kernel:?} never ran under {set:?}");
            }
        }
    }
}

#[test]
fn runs_and_fills_at_every_length_and_misalignment() {
    let mut bench = Bench::new();
    for &set in InstructionSet::available() {
        for stream in [false, true] {
            let settings = Settings::default()
                .eager_vectors(true)
                .eager_streaming(stream)
                .force(set)
                .unwrap();
            for (width, src) in [(1, 1), (1, 0), (2, 0), (4, 0), (8, 0), (16, 0)] {
                for (length, margin) in
                    (1..=200 / width).flat_map(|length| (0..64).map(move |margin| (length, margin)))
                {
                    bench.check_under(
                        &Case {
                            margin,
                            ..copy(width, &[(length, 1, src)])
                        },
                        settings,
                        true,
                    );
                }
            }
        }
    }
    bench.assert_ran(&[Kernel::Strided, Kernel::Run, Kernel::Fill, Kernel::Stream]);
}

#[test]
fn short_inner_axes_at_every_length() {
    let mut bench = Bench::new();
    for width in [1, 2, 3, 4, 8] {
        let longest = 400 / width + 4;
        for (dst, src) in [
            (1, -1),
            (2, 1),
            (3, 0),
            (4, -1),
            (1, 2),
            (1, -3),
            (1, 7),
            (5, 2),
        ] {
            bench.sweep(longest, |n| {
                copy(width, &[(2, dst * 410, src * 405), (n, dst, src)])
            });
        }
        for channels in 2..=5 {
            let c = channels as isize;
            for (pixel, channel) in [(-c, 1), (c, -1), (1, 220), (1, 0), (0, 1), (c + 1, 1)] {
                bench.sweep(longest / 2, |n| {
                    copy(width, &[(n, c, pixel), (channels, 1, channel)])
                });
            }
            bench.sweep(longest / 2, |n| {
                copy(width, &[(n, c + 1, c), (channels, 1, -1)])
            });
            bench.sweep(longest, |n| {
                copy(width, &[(channels, n as isize, 1), (n, 1, c)])
            });
        }
    }
    bench.assert_ran(&[
        Kernel::Reverse,
        Kernel::Paint,
        Kernel::Weave,
        Kernel::Shuffle,
        Kernel::Blend,
        Kernel::Tiled,
        Kernel::Threaded,
    ]);
}

#[test]
fn transposes_at_every_size() {
    let mut bench = Bench::new();
    for width in [1, 2, 3, 4, 8, 16] {
        let most = 64 / width + 3;
        for (other, flip) in [(32 / width, 1), (32 / width + 3, -1)] {
            bench.sweep(most, |n| {
                copy(width, &[(n, other as isize, flip), (other, 1, n as isize)])
            });
            bench.sweep(most, |n| {
                copy(
                    width,
                    &[(other, n as isize + 1, 1), (n, 1, flip * other as isize)],
                )
            });
        }
        bench.check(&copy(width, &[(150, 131, 1), (131, 1, 150)]));
    }
    bench.assert_ran(&[Kernel::Transpose, Kernel::Tiled]);
}

/// Some view of a dense tensor of these extents: stepped, flipped, padded and perhaps permuted.
fn random_strides(rng: &mut fastrand::Rng, extents: &[usize], permute: bool) -> Vec<isize> {
    let mut order: Vec<_> = (0..extents.len()).rev().collect();
    if permute {
        rng.shuffle(&mut order);
    }
    let (mut strides, mut whole) = (vec![0; extents.len()], 1);
    for axis in order {
        let step = [1, 1, 1, 1, -1, -1, 2, -2][rng.usize(..8)];
        strides[axis] = whole * step;
        whole *= extents[axis] as isize * isize::abs(step) + isize::from(rng.u8(..5) == 0);
    }
    strides
}

fn random_case(rng: &mut fastrand::Rng) -> Case {
    let mut extents: Vec<_> = (0..rng.usize(..4)).map(|_| rng.usize(1..5)).collect();
    for len in extents.iter_mut().take(rng.usize(1..3)) {
        *len = rng.usize(1..36);
    }
    rng.shuffle(&mut extents);
    let permute = rng.bool();
    let (dst, src) = (
        random_strides(rng, &extents, false),
        random_strides(rng, &extents, permute),
    );
    let axes: Vec<_> = (0..extents.len())
        .map(|i| (extents[i], dst[i], src[i] * isize::from(rng.u8(..8) > 0)))
        .collect();
    copy([1, 1, 2, 3, 4, 8, 16][rng.usize(..7)], &axes)
}

#[test]
fn random_layouts() {
    let mut bench = Bench::new();
    for _ in 0..3000 {
        let case = random_case(&mut bench.rng);
        bench.check(&case);
    }
}

#[test]
fn casts_at_every_length_and_in_any_layout() {
    let dtypes = [
        Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, Complex64, Complex128,
    ];
    let mut bench = Bench::new();
    for (from, to) in dtypes
        .into_iter()
        .flat_map(|from| dtypes.map(|to| (from, to)))
    {
        let cast = |case| Case {
            op: Op::Cast { from, to },
            width: to.size(),
            ..case
        };
        bench.sweep(20, |n| cast(copy(0, &[(n, 1, 1)])));
        bench.check(&cast(copy(0, &[(2, 400, 301), (300, 1, 1)])));
        for _ in 0..4 {
            let case = random_case(&mut bench.rng);
            bench.check(&cast(case));
        }
    }
    for (from, to) in [(U8, F32), (U16, F32), (F32, U8), (F64, F16)] {
        for channels in 1..=4 {
            let cast = |axes: &[_]| Case {
                op: Op::Cast { from, to },
                ..copy(to.size(), axes)
            };
            let c = channels as isize;
            bench.sweep(70, |n| cast(&[(channels, n as isize, 1), (n, 1, c)]));
            bench.sweep(70, |n| cast(&[(n, c, 1), (channels, 1, 80)]));
            bench.sweep(40, |n| cast(&[(n, c, -c), (channels, 1, 1)]));
        }
    }
    bench.assert_ran(&[Kernel::Cast, Kernel::WeaveCast, Kernel::Tiled]);
}

#[test]
fn random_overlaps() {
    let mut bench = Bench::new();
    for _ in 0..4000 {
        let mut case = random_case(&mut bench.rng);
        let rng = &mut bench.rng;
        let (kind, mut gap) = (rng.u8(..4), 0);
        for (len, dst, src) in &mut case.axes {
            if kind > 1 && rng.bool() {
                gap += (*len as isize - 1) * *dst;
                *src = -*dst;
            } else if kind > 0 || rng.bool() {
                *src = *dst;
            }
        }
        let shift = if kind == 3 { 0 } else { rng.isize(-9..10) };
        if rng.u8(..8) == 0 {
            let (from, to) = [(Bool, Bool), (U8, I16), (I16, U8)][rng.usize(..3)];
            (case.width, case.op) = (to.size(), Op::Cast { from, to });
        }
        case.within = Some((gap + shift) * case.width as isize + isize::from(rng.u8(..16) == 0));
        bench.check(&case);
    }
    bench.assert_ran(&[
        Kernel::OverlapOrdered,
        Kernel::OverlapSwap,
        Kernel::OverlapTemporary,
    ]);
}

#[test]
fn overlap_needs_no_temporary_where_an_order_exists() {
    let mut bench = Bench::new();
    let n = 20_000;
    let cases: [(&[_], isize); 8] = [
        (&[(n, 1, 1)], 1),
        (&[(n, 1, 1)], -1),
        (&[(n, 1, -1)], n as isize - 1),
        (&[(n, 1, 2)], 0),
        (&[(n, 1, 3)], -(n as isize)),
        (&[(n, 3, 1)], n as isize),
        (&[(201, 200, -200), (200, 1, -1)], 201 * 200 - 1),
        (&[(200, 200, 0), (200, 1, 1)], 77 * 200),
    ];
    for (axes, gap) in cases {
        let case = Case {
            within: Some(4 * gap),
            ..copy(4, axes)
        };
        let ran = bench.check_under(&case, Settings::default(), true);
        assert!(!ran.contains(&Kernel::OverlapTemporary), "{case:?}");
    }
}

#[test]
fn blends_on_several_threads_lose_no_write() {
    let mut bench = Bench::new();
    let settings = Settings::default().eager_vectors(true).eager_threads(true);
    for _ in 0..300 {
        bench.check_under(&copy(1, &[(100, 3, 1)]), settings, true);
        bench.check_under(&copy(1, &[(2, 32, 17), (16, 2, 1)]), settings, true);
    }
}

#[test]
fn mask_fills_at_every_length_and_in_any_layout() {
    let mut bench = Bench::new();
    for width in [1, 2, 4, 8, 16] {
        let op = Op::FillWhere(Bits(std::array::from_fn(|byte| byte as u8 + 1)));
        bench.sweep(140, |n| Case {
            op,
            ..copy(width, &[(n, 1, 1)])
        });
        bench.sweep(70, |n| Case {
            op,
            ..copy(width, &[(5, n as isize, 1), (n, 1, 0)])
        });
        for _ in 0..100 {
            let case = random_case(&mut bench.rng);
            bench.check(&Case { op, width, ..case });
        }
    }
    bench.assert_ran(&[
        Kernel::MaskFill,
        Kernel::Fill,
        Kernel::Weave,
        Kernel::Threaded,
    ]);
}
