//! Runs one plan between pages that fault, and compares whole buffers with a loop over single elements.

use std::collections::BTreeSet;

use crate::backend::cpu::axes::{self, DST, SRC};
use crate::backend::cpu::isa::InstructionSet;
use crate::backend::cpu::steering::{Kernel, Settings};
use crate::plan::{Axes, Axis, Plan};
use crate::{DType, Place, Scalar, layout::scalar::Bits};

const PAGES: usize = 4 << 20;

/// Memory between two regions that cannot be touched, where the system can arrange that.
pub struct Fenced(*mut u8);

impl Fenced {
    const FENCE: usize = 64 << 10;
    const LAYOUT: std::alloc::Layout =
        match std::alloc::Layout::from_size_align(PAGES + 2 * Self::FENCE, Self::FENCE) {
            Ok(layout) => layout,
            Err(_) => panic!(),
        };

    pub fn new() -> Self {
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
            let status = unsafe { libc::mprotect(self.0.add(start).cast(), Self::FENCE, access) };
            assert_eq!(status, 0);
        }
    }

    /// `length` random bytes against one of the fences.
    pub fn random(&mut self, length: usize, rng: &mut fastrand::Rng) -> &mut [u8] {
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

pub struct Checker {
    memory: [Fenced; 2],
    pub rng: fastrand::Rng,
    settings: Vec<Settings>,
    ran: Vec<(InstructionSet, BTreeSet<Kernel>)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Copy,
    Cast { from: DType, to: DType },
}

/// One copy: (extent, destination stride, source stride) in elements, and what else it needs.
#[derive(Clone, Debug)]
pub struct Case {
    pub axes: Vec<(usize, isize, isize)>,
    pub width: usize,
    pub op: Op,
    /// Bytes before the destination, which misalign it.
    pub margin: usize,
    /// Bytes from the destination's first element to the source's, in the same buffer.
    pub within: Option<isize>,
}

pub fn copy(width: usize, axes: &[(usize, isize, isize)]) -> Case {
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

impl Checker {
    pub fn new() -> Self {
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
    pub fn check(&mut self, case: &Case) {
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

    pub fn check_under(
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
            Op::Cast { from, .. } => from.size(),
            _ => width,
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
        let (before, src) = within.map_or((&*source, -src_reach.start), |gap| {
            (&*destination, dst + gap)
        });

        let mut expected = destination.to_vec();
        let mut nans = Vec::new();
        axes::for_each_offset(&raw, |to, from| {
            let mut bits = Bits::default();
            bits.0[..src_width].copy_from_slice(&before[(src + from) as usize..][..src_width]);
            let to = (dst + to) as usize;
            if let Op::Cast { from, to: dtype } = op {
                bits = Scalar::decode(bits, from).unwrap().encode(dtype).unwrap();
                let value = Scalar::decode(bits, dtype).unwrap();
                nans.extend(is_nan(value).then_some((to, dtype, value)));
            }
            expected[to..][..width].copy_from_slice(&bits.0[..width]);
        });

        let mut axes = Axes::new();
        let (dst_offset, src_offset) = axes::normalize(&raw, &mut axes);
        let (src_type, dst_type, converts) = match op {
            Op::Cast { from, to } => {
                let wraps = from.is_integer() && to.is_integer() && from.size() == to.size();
                (from, to, !wraps && (from != to || from == DType::Bool))
            }
            Op::Copy => (DType::Bits8, DType::Bits8, false),
        };
        let base = destination.as_mut_ptr();
        let plan = Plan {
            dst: base.wrapping_offset(dst + dst_offset),
            src: within
                .map_or(source.as_ptr(), |_| base)
                .wrapping_offset(src + src_offset),
            axes,
            operands: Default::default(),
            indexing: None,
            dst_type,
            src_type,
            converts,
            reduction: None,
            owns_unselected: owns_gaps,
            dst_width: width,
            src_width,
            owns_dst_gaps: owns_gaps,
            owns_src_gaps: owns_gaps,
            may_alias: within.is_some(),
            src_place: Place::Cpu,
        };
        // SAFETY: both buffers were sized from the axes, and are borrowed whole.
        let (result, ran) = settings.observe(|| unsafe { crate::backend::cpu::run(&plan) });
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
        // A new tensor is such a destination, and is not initialised.
        assert!(
            !axes::is_gapless(&raw, DST, width) || !ran.contains(&Kernel::Blend),
            "{case:?} read a destination that has no gaps"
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
    pub fn sweep(&mut self, longest: usize, case: impl Fn(usize) -> Case) {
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

    pub fn assert_ran(&self, kernels: &[Kernel]) {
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
