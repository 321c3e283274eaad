//! A plan in the kernels' terms: what becomes of each element, and the widest unit that a thread can take.

use arrayvec::ArrayVec;

use super::kernel::{Kernel, Limits, THREADS, of_width};
use super::params::{
    self, Combiner, CopyParams, MASK, MAX_AXES, Modified, Modifiers, Nest, OFFSET, Positions,
    ROLES, SCALE, Sides, Spacing, Type, address,
};
use super::stream::Stream;
use crate::layout::scalar::Bits;
use crate::plan::{self, Direction, Plan, Role};
use crate::{DType, Place, Result, Scalar};

/// As in `kernels/copy.cuh`.
pub(super) const UNITS_PER_BLOCK: u64 = 4 * THREADS;
/// The widest access, in bytes.
pub(super) const VECTOR: usize = 16;
/// Memory moves in sectors of this many bytes.
pub(super) const SECTOR: usize = 32;
/// The side of a tile of the `update` kernel, in elements.
const TILE: usize = 32;
/// Finding its place costs a thread of that kernel as much as several units.
const MOST_COARSENING: u64 = 8;

/// One loop, with the strides of every operand in bytes.
#[derive(Clone, Copy)]
pub(super) struct WriteAxis {
    pub len: usize,
    pub dst: isize,
    pub src: isize,
    /// Those of the mask, the scale and the offset.
    pub others: [isize; ROLES],
}

impl WriteAxis {
    /// The same walk as two loops, the outer first. The inner has `len` steps, which divides this one's.
    fn split(self, len: usize) -> [Self; 2] {
        let outer = Self {
            len: self.len / len,
            // Where one step is left these are never taken, and may be out of range.
            dst: self.dst.wrapping_mul(len as isize),
            src: self.src.wrapping_mul(len as isize),
            others: self.others.map(|step| step.wrapping_mul(len as isize)),
        };
        [outer, Self { len, ..self }]
    }
}

impl From<WriteAxis> for plan::Axis {
    fn from(WriteAxis { len, dst, src, .. }: WriteAxis) -> Self {
        Self { len, dst, src }
    }
}

impl From<WriteAxis> for params::Axis {
    fn from(axis: WriteAxis) -> Self {
        plan::Axis::from(axis).into()
    }
}

/// How an element of the source becomes one of the destination.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Conversion {
    /// Its bits are kept.
    None,
    /// By way of an `f32`, which several elements can take at once.
    ThroughFloat,
    /// From any dtype to any other.
    Any,
}

impl Conversion {
    fn between(from: DType, to: DType, is_scaled: bool) -> Self {
        use DType::*;
        let is_float = |dtype| matches!(dtype, F8E4M3 | F8E5M2 | F16 | BF16 | F32);
        let fits_a_float = is_float(from) || matches!(from, Bool | I8 | U8 | I16 | U16);
        // From one integer to another, a cast wraps where a float would saturate.
        let saturates = matches!(to, I8 | U8) && (is_float(from) || is_scaled);
        match fits_a_float && (is_float(to) || to == Bool || saturates) {
            true => Self::ThroughFloat,
            false => Self::Any,
        }
    }
}

/// The loops of a plan, over units that may be several elements.
#[derive(Clone)]
pub(super) struct Elementwise {
    pub sides: Sides,
    /// Outermost first: the positions, and then the *free* axes.
    pub axes: ArrayVec<WriteAxis, MAX_AXES>,
    position_axes: usize,
    /// Any power of two that divides these divides every offset that a kernel adds to the destination, and to the source.
    pub offset_bits: [isize; 2],
    gathers: bool,
    pub conversion: Conversion,
    in_fours: bool,
    /// All but their strides, which are in `axes`. A scale that is a number is no reason to have any.
    pub modifiers: Option<Modifiers>,
}

impl Elementwise {
    /// # Safety
    /// Each operand of `plan` that is on the host is one readable element.
    pub unsafe fn new(plan: &Plan) -> Result<Self> {
        let operands = [Role::Mask, Role::Scale, Role::Offset].map(|role| plan.operand(role));
        let mut sides = Sides {
            dst: address(plan.dst),
            src: address(plan.src),
            from: Type::BITS,
            to: Type::BITS,
            src_width: plan.src_width as u32,
            dst_width: plan.dst_width as u32,
            double_scale: 1.0,
            scale: 1.0,
            ..Sides::default()
        };
        let (from, to) = (plan.src_type, plan.dst_type);
        let is_scaled = operands[SCALE].or(operands[OFFSET]).is_some();
        let is_literal = plan.src_place == Place::Cpu;
        let mut conversion = Conversion::None;
        if plan.converts && (is_scaled || !is_literal) {
            (sides.from, sides.to, sides.is_scaled) = (from.into(), to.into(), is_scaled.into());
            conversion = Conversion::between(from, to, is_scaled);
        }
        if is_literal {
            // SAFETY: a source on the host is one readable element.
            (sides.value, sides.src) = (unsafe { Bits::read(plan.src, plan.src_width) }, 0);
            if conversion == Conversion::None {
                if plan.converts {
                    sides.value = Scalar::decode(sides.value, from)?.encode(to)?;
                }
                sides.value = repeated(sides.value, plan.dst_width);
                sides.src_width = sides.dst_width;
            }
        }

        let is_number = |operand: &plan::ExtraOperand| operand.place == Place::Cpu;
        let is_plain = plan.overwrites()
            && operands[OFFSET].is_none()
            && operands[SCALE].is_none_or(|scale| is_number(scale) && !is_literal);
        if let Some(scale) = operands[SCALE].filter(|_| is_plain) {
            // SAFETY: a scale on the host is one readable element.
            let bits = unsafe { Bits::read(scale.first, scale.dtype.size()) };
            let number = Scalar::decode(bits, scale.dtype)?;
            sides.scale = number.encode(DType::F32)?.get();
            // A batch shares one layout among writes that agree in this.
            if DType::for_scaling(from, to) == DType::F64 {
                sides.double_scale = number.encode(DType::F64)?.get();
            }
        }
        let modifiers = (!is_plain).then(|| Modifiers {
            operands: std::array::from_fn(|role| match operands[role] {
                // SAFETY: an operand on the host is one readable element.
                Some(operand) => unsafe { params::Operand::new(operand) },
                None => params::Operand::missing(role),
            }),
            per_thread: params::Axis::counting(1),
            combiner: Combiner::new(plan.reduction, to),
            ..Modifiers::default()
        });

        let axes = plan
            .axes
            .iter()
            .enumerate()
            .map(|(number, axis)| WriteAxis {
                len: axis.len,
                dst: axis.dst,
                src: axis.src,
                others: operands
                    .map(|operand| operand.map_or(0, |operand| operand.strides[number])),
            });
        // Kernels take the alignment of every element from that of the first.
        debug_assert!(plan.dst_width.is_power_of_two() && plan.dst_width <= VECTOR);
        debug_assert!(plan.axes.iter().all(|axis| {
            axis.dst % plan.dst_width as isize == 0 && axis.src % plan.src_width as isize == 0
        }));
        let gathers = plan.direction() == Some(Direction::Gather);
        let mut offset_bits = [0; 2];
        offset_bits[usize::from(gathers)] = plan.indexing.map_or(0, |indexing| indexing.alignment);
        Ok(Self {
            sides,
            axes: axes.collect(),
            position_axes: plan.position_axes(),
            offset_bits,
            gathers,
            conversion,
            in_fours: false,
            modifiers,
        })
    }

    /// Of a unit of the destination.
    pub fn width(&self) -> usize {
        self.sides.dst_width as usize
    }

    pub fn is_literal(&self) -> bool {
        self.sides.src == 0
    }

    pub fn position_axes(&self) -> &[WriteAxis] {
        &self.axes[..self.position_axes]
    }

    fn free_axes(&self) -> &[WriteAxis] {
        &self.axes[self.position_axes..]
    }

    /// Strides are whole units, so only the first addresses can be out of step.
    pub fn is_aligned(&self) -> bool {
        let (sides, operands) = (&self.sides, self.modifiers.iter().flat_map(|m| &m.operands));
        let firsts = [(sides.dst, sides.dst_width), (sides.src, sides.src_width)].into_iter();
        let mut firsts = firsts.chain(operands.map(|operand| (operand.ptr, operand.width)));
        firsts.all(|(first, width)| first & u64::from(width - 1) == 0)
    }

    /// Cuts a contiguous inner axis into the widest aligned units, if they keep their bits and share their entry of a mask.
    pub fn widen(&mut self) {
        let (Some(&inner), width) = (self.free_axes().last(), self.width()) else {
            return;
        };
        let (sides, run) = (&self.sides, inner.len * width);
        let outer = self.axes[..self.axes.len() - 1].iter();
        let starts = (sides.dst | sides.src) as isize | self.offset_bits[0] | self.offset_bits[1];
        let starts = outer.fold(starts, |bits, axis| bits | axis.dst | axis.src);
        let unit = 1 << (starts as usize | run | VECTOR).trailing_zeros();
        let src_step = if self.is_literal() { 0 } else { width as isize };
        let may_split_elements = !self.is_literal() && self.modifiers.is_none();
        if self.conversion != Conversion::None
            || (inner.dst, inner.src, inner.others) != (width as isize, src_step, [0; ROLES])
            || (unit < width && !may_split_elements)
        {
            return;
        }
        self.axes.pop();
        if run > unit {
            self.axes.push(WriteAxis {
                len: run / unit,
                dst: unit as isize,
                src: src_step.signum() * unit as isize,
                ..inner
            });
        }
        (self.sides.dst_width, self.sides.src_width) = (unit as u32, unit as u32);
    }

    /// Makes each unit four of the present ones, if a kernel takes them so. Unless `mask_may_vary`, the four must share
    /// their entry of a mask.
    pub fn group_in_fours(&mut self, mask_may_vary: bool) {
        let has_kernel = match self.conversion {
            Conversion::None => self.modifiers.is_some() && self.width() <= 4,
            Conversion::ThroughFloat => true,
            Conversion::Any => false,
        };
        if !has_kernel || self.free_axes().is_empty() || !self.is_aligned() {
            return;
        }
        let inner = self.axes.len() - 1;
        let is_divisible = |&axis: &usize| self.axes[axis].len.is_multiple_of(4);
        let free = (self.position_axes..=inner).filter(is_divisible);
        let longest = free.max_by_key(|&axis| self.axes[axis].len);
        if is_divisible(&inner) {
            let [rest, four] = self.axes[inner].split(4);
            if self.try_fours(inner, rest, four, false, mask_may_vary) {
                return;
            }
        }
        // Elements a quarter of an axis apart leave neighbours to neighbouring threads, so each access is still dense.
        if let Some(axis) = longest.filter(|_| self.modifiers.is_some()) {
            let [four, rest] = self.axes[axis].split(self.axes[axis].len / 4);
            self.try_fours(axis, rest, four, true, mask_may_vary);
        }
    }

    /// Puts `rest` in place of `axis`, with `four` as the steps within a unit. Says whether a kernel takes that.
    fn try_fours(
        &mut self,
        axis: usize,
        rest: WriteAxis,
        four: WriteAxis,
        may_spread_dst: bool,
        mask_may_vary: bool,
    ) -> bool {
        let mut axes = self.axes.clone();
        axes[axis] = rest;
        let spacing = |start: isize, width: u32, stride: &dyn Fn(&WriteAxis) -> isize| {
            let (step, unit) = (stride(&four), 4 * width as isize);
            let starts = axes.iter().fold(start, |bits, axis| bits | stride(axis));
            Spacing {
                step: step as i64,
                is_spread: (step != width as isize || starts % unit != 0).into(),
            }
        };
        let (sides, [dst_bits, src_bits]) = (&mut self.sides, self.offset_bits);
        let dst = spacing(sides.dst as isize | dst_bits, sides.dst_width, &|a| a.dst);
        let src = spacing(sides.src as isize | src_bits, sides.src_width, &|a| a.src);
        match &mut self.modifiers {
            _ if dst.is_spread != 0 && !may_spread_dst => return false,
            None if src.is_spread != 0 => return false,
            None => {}
            Some(modifiers) => {
                let fits = |role: usize| match role {
                    _ if four.others[role] == 0 => true,
                    MASK => mask_may_vary,
                    _ => modifiers.operands[role].width <= 4,
                };
                if !(0..ROLES).all(fits) {
                    return false;
                }
                for (role, operand) in modifiers.operands.iter_mut().enumerate() {
                    if four.others[role] != 0 {
                        let stride = |axis: &WriteAxis| axis.others[role];
                        operand.spacing = spacing(operand.ptr as isize, operand.width, &stride);
                        operand.width *= 4;
                    }
                }
                (modifiers.dst, modifiers.src, modifiers.in_fours) = (dst, src, 1);
            }
        }
        sides.value = repeated(sides.value, sides.src_width as usize);
        (sides.dst_width, sides.src_width) = (4 * sides.dst_width, 4 * sides.src_width);
        (self.axes, self.in_fours) = (axes, true);
        true
    }

    /// If there are threads to spare, gives each several units that have the same mask, scale and offset.
    pub fn coarsen(&mut self) {
        let Some(modifiers) = &mut self.modifiers else {
            return;
        };
        let units: u64 = self.axes.iter().map(|axis| axis.len as u64).product();
        let most = (2 * units / Limits::current().resident_threads).min(MOST_COARSENING) as usize;
        // Neighbouring threads must still fill a sector of each side.
        let fills_sectors = |rest: &WriteAxis, stride: isize| {
            stride == 0 || stride.unsigned_abs() * rest.len >= SECTOR
        };
        let cuts = (2..=most).rev().flat_map(|count| {
            let free = self.axes.iter().enumerate().skip(self.position_axes);
            free.filter(move |(_, axis)| axis.others == [0; ROLES] && axis.len % count == 0)
                .map(move |(number, axis)| (number, axis.split(axis.len / count)))
        });
        let cut = { cuts }
            .find(|(_, [_, rest])| fills_sectors(rest, rest.dst) && fills_sectors(rest, rest.src));
        if let Some((number, [per_thread, rest])) = cut {
            (modifiers.per_thread, self.axes[number]) = (per_thread.into(), rest);
        }
    }

    /// Of the outermost `axes` axes, the free one along which the source is densest, if steps of `inner` bytes waste its
    /// sectors.
    pub fn source_axis(&self, axes: usize, inner: usize) -> Option<usize> {
        let step = |&axis: &usize| self.axes[axis].src.unsigned_abs();
        let moving = (self.position_axes..axes).filter(|axis| step(axis) != 0);
        (moving.min_by_key(step)).filter(|axis| step(axis) < SECTOR.min(inner))
    }

    /// If the source runs along another axis, has neighbouring threads cover a tile of the two, so that a block uses
    /// whole sectors of both sides.
    fn tile(&mut self) {
        let Some(&inner) = self.free_axes().last() else {
            return;
        };
        let Some(across) = self.source_axis(self.axes.len() - 1, inner.src.unsigned_abs()) else {
            return;
        };
        // Where a piece can be whole sectors, no two blocks need share one.
        let cut = |axis: WriteAxis, step: isize, most: usize| {
            let divisors = (1..=most).filter(|&len| axis.len.is_multiple_of(len));
            let in_sectors = |len: usize| (len * step.unsigned_abs()).is_multiple_of(SECTOR);
            axis.split(divisors.max_by_key(|&len| in_sectors(len)).unwrap_or(1))
        };
        let is_packed_four = self.in_fours && inner.dst as usize == self.width();
        let [rows, row] = cut(
            inner,
            inner.dst,
            if is_packed_four { TILE / 4 } else { TILE },
        );
        let [columns, column] = cut(self.axes[across], self.axes[across].src, TILE);
        if row.len * self.width() >= SECTOR && self.axes.remaining_capacity() >= 2 {
            self.axes[across] = columns;
            self.axes.pop();
            self.axes.extend([rows, column, row]);
        }
    }

    /// The kernel that takes any strides and positions.
    pub fn general_kernel(&self) -> Kernel {
        use Kernel::*;
        match self.conversion {
            _ if self.modifiers.is_some() => update,
            _ if self.in_fours => copy_fours,
            Conversion::None if self.is_aligned() => {
                let family = [copy_1, copy_2, copy_4, copy_8, copy_16];
                of_width(&family, self.width()).unwrap_or(copy_any)
            }
            _ => copy_any,
        }
    }

    /// The loops, and the strides of the modifiers along each of them.
    pub fn nest(&self) -> (Nest, [[i64; ROLES]; MAX_AXES]) {
        let mut nest = Nest::new(self.axes.iter().map(|&axis| axis.into()));
        let (mut strides, mut reach) = ([[0; ROLES]; MAX_AXES], [0; ROLES]);
        let moving = self.axes.iter().rev().filter(|axis| axis.len > 1);
        for (strides, axis) in strides.iter_mut().zip(moving) {
            *strides = axis.others.map(|stride| stride as i64);
            for (reach, stride) in reach.iter_mut().zip(*strides) {
                *reach += stride.unsigned_abs() * (axis.len - 1) as u64;
            }
        }
        let narrow = Limits::current().narrow;
        nest.wide |= u32::from(reach.iter().any(|&reach| reach >= narrow));
        (nest, strides)
    }

    /// The parameters for [`Self::general_kernel`], but for the offsets of any positions.
    pub fn into_general(mut self) -> GeneralLaunch {
        if self.modifiers.is_some() {
            self.tile();
        }
        let (nest, strides) = self.nest();
        let units = self.free_axes().iter().map(|axis| axis.len).product();
        let positions = Positions {
            count: nest.len / units as u64,
            units: params::Axis::counting(units),
            gathers: self.gathers.into(),
            ..Positions::default()
        };
        GeneralLaunch {
            kernel: self.general_kernel(),
            copy: CopyParams {
                sides: self.sides,
                positions,
                nest,
            },
            modifiers: (self.modifiers).map(|rest| Modifiers { strides, ..rest }),
        }
    }
}

/// The first `width` bytes, over and over.
fn repeated(element: Bits, width: usize) -> Bits {
    Bits(std::array::from_fn(|byte| element.0[byte & (width - 1)]))
}

/// A write for a kernel that takes any strides and positions.
pub(super) struct GeneralLaunch {
    pub kernel: Kernel,
    pub copy: CopyParams,
    pub modifiers: Option<Modifiers>,
}

impl GeneralLaunch {
    /// # Safety
    /// The plan's operands are reachable, and lie apart from its destination. If it has positions, `copy.positions` has their
    /// offsets, and two threads store to one element only atomically, or the same bits.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        let per_block = match self.kernel {
            Kernel::update => THREADS,
            _ => UNITS_PER_BLOCK,
        };
        let blocks = self.copy.nest.len.div_ceil(per_block);
        // SAFETY: the kernel takes `CopyParams`, and those describe the plan's elements.
        unsafe { self.launch_as(stream, self.kernel, blocks, self.copy) }
    }

    /// Launches `kernel` with `base`, and any modifiers after it.
    ///
    /// # Safety
    /// That is the kernel's struct, and what it describes may be read and written.
    pub unsafe fn launch_as<Params>(
        &self,
        stream: &Stream,
        kernel: Kernel,
        blocks: u64,
        base: Params,
    ) -> Result<()> {
        // SAFETY: each branch passes the struct that the kernel takes, for memory that it may use.
        unsafe {
            match self.modifiers {
                Some(modifiers) => stream.launch(kernel, blocks, &Modified { base, modifiers }),
                None => stream.launch(kernel, blocks, &base),
            }
        }
    }
}
