//! The kernels' parameters. Each struct mirrors the one of its name in `kernels/`, where the fields are explained.

use super::kernel::Limits;
use crate::layout::scalar::Bits;
use crate::plan;
use crate::{DType, Place, Reduction};

/// A device address. 0 is null.
pub(super) type Address = u64;

pub(crate) fn address(ptr: *const u8) -> Address {
    ptr.addr() as Address
}

pub(super) const MAX_AXES: usize = crate::MAX_RANK + 1;

/// The places of the operands in [`Modifiers`].
pub(super) const MASK: usize = 0;
pub(super) const SCALE: usize = 1;
pub(super) const OFFSET: usize = 2;
pub(super) const ROLES: usize = 3;

macro_rules! mirrors {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C)]
        pub(super) struct $name {
            $(pub $field: $type),*
        }
    )*};
}

mirrors! {
    Gate { first_bad: u64, blocks_done: u32, closed: u32 }
    Fault { raised: u32, is_signed: u32, value: u64, entry: u64, axis: u64, extent: u64, length: u64 }
    Sides {
        value: Bits, dst: Address, src: Address, gate: Address,
        from: Type, to: Type, src_width: u32, dst_width: u32,
        double_scale: f64, scale: f32, is_scaled: u32,
    }
    Axis { len: u64, dst: i64, src: i64, magic: u32, shift: u32 }
    Nest { len: u64, rank: u32, wide: u32, axes: [Axis; MAX_AXES] }

    Positions { offsets: Address, overwritten: Address, count: u64, units: Axis, gathers: u32 }
    CopyParams { sides: Sides, positions: Positions, nest: Nest }
    Spacing { step: i64, is_spread: u32 }
    Operand { ptr: Address, value: u64, spacing: Spacing, dtype: Type, width: u32 }
    Combiner { reduction: u32, dtype: Type, width: u32, is_atomic: u32 }
    Modifiers {
        operands: [Operand; ROLES], strides: [[i64; ROLES]; MAX_AXES],
        dst: Spacing, src: Spacing, per_thread: Axis, in_fours: u32, combiner: Combiner,
    }
    PackParams {
        sides: Sides, row: u64, across: Axis,
        across_lanes: Axis, row_lanes: Axis, across_tiles: Axis, segments: Axis, packs: u32,
        inner: Axis, next: i32, has_next: u32, values: Address, blended: i32, outer: Nest,
    }
    TransposeParams { sides: Sides, along_dst: Axis, along_src: Axis, dst_tiles: Axis, src_tiles: Axis, outer: Nest }
    SumParams { sides: Sides, parts: u64, part_stride: i64, parts_adjacent: u32, kept: Nest, summed: Nest }

    Entries { ptr: Address, dtype: Type, width: u32 }
    Check { entries: Entries, axis: u64, extent: u64, fault: Address, nest: Nest }
    CheckParams { gate: Address, check: Check }
    Repeats { overwritten: Address, latest: Address, slots: Address, lowest: i64, shift: u32 }
    Lookup { entries: Entries, extent: i64, stride: i64, is_padded: u32 }
    LookupPair { first: Lookup, second: Lookup, nest: Nest }
    ResolveParams { offsets: Address, continues: u32, gate: Address, repeats: Repeats, lookups: LookupPair }
    FewParams { copy: CopyParams, share: u32, may_repeat: u32, column_bits: u32, lookups: LookupPair, checks: [Check; 2] }
    MaskParams { mask: Address, counts: Address, offsets: Address, nest: Nest }

    Keys { lowest: i64, count: u64, shift: u32, payload_bits: u32, carries_terms: u32 }
    RecordParams { resolve: ResolveParams, check: CheckParams, keys: Keys, chunk_mask: u32, copy: CopyParams }
    SortParams {
        from: Address, to: Address, counts: Address, totals: Address, cleared: Address, gate: Address,
        records: u32, tiles: u32, shift: u32,
    }
    Runs { keys: Keys, records: Address, first_position: u64, count: u32 }
    AccumulateParams { copy: CopyParams, runs: Runs, long_runs: Address, column_bits: u32, column_tiles: Axis }

    BatchShape {
        len: u64, step: i64, scale: u64, first_axis: u8, rank: u8, wide: u8,
        scaling: Scaling, from: u8, to: u8, src_width: u8, dst_width: u8,
    }
    BatchPosition { entry: Entries, axis: u64, extent: u64, length: u64, fault: Address }
}

#[repr(C)]
pub(super) struct Modified<Params> {
    pub base: Params,
    pub modifiers: Modifiers,
}

impl Axis {
    /// An axis that only divides.
    pub fn counting(len: usize) -> Self {
        plan::Axis {
            len,
            dst: 0,
            src: 0,
        }
        .into()
    }
}

impl From<plan::Axis> for Axis {
    /// Granlund and Montgomery's round-up method.
    fn from(axis: plan::Axis) -> Self {
        debug_assert!(axis.len > 0);
        let divisor = (axis.len as u64).min(1 << 31);
        let power = divisor.next_power_of_two();
        Self {
            len: axis.len as u64,
            dst: axis.dst as i64,
            src: axis.src as i64,
            magic: (((power - divisor) << 32) / divisor + 1) as u32,
            shift: power.ilog2(),
        }
    }
}

impl Nest {
    /// Over axes of these lengths, outermost first, along which two operands have these `strides`.
    pub fn over(
        lens: impl DoubleEndedIterator<Item = usize> + ExactSizeIterator,
        strides: impl Fn(usize) -> [isize; 2],
    ) -> Self {
        Self::new(lens.enumerate().map(|(axis, len)| {
            let [dst, src] = strides(axis);
            plan::Axis { len, dst, src }
        }))
    }

    /// Takes the axes outermost first, as plans have them. None is empty.
    pub fn new(axes: impl IntoIterator<Item = plan::Axis, IntoIter: DoubleEndedIterator>) -> Self {
        let mut nest = Self {
            len: 1,
            ..Self::default()
        };
        let mut reach = [0u64; 2];
        for axis in axes.into_iter().rev().filter(|axis| axis.len > 1) {
            nest.axes[nest.rank as usize] = axis.into();
            nest.rank += 1;
            nest.len *= axis.len as u64;
            for (reach, stride) in reach.iter_mut().zip([axis.dst, axis.src]) {
                *reach += (stride.unsigned_abs() * (axis.len - 1)) as u64;
            }
        }
        if nest.rank == 0 {
            (nest.rank, nest.axes[0]) = (1, Axis::counting(1));
        }
        nest.wide = (nest.len.max(reach[0]).max(reach[1]) >= Limits::current().narrow).into();
        nest
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Type(pub u32);

impl Type {
    /// Copied unchanged.
    pub const BITS: Self = Self(17);
}

impl From<DType> for Type {
    fn from(dtype: DType) -> Self {
        use DType::*;
        let order = [
            Bool, I8, I16, I32, I64, U8, U16, U32, U64, F8E4M3, F8E5M2, F16, BF16, F32, F64,
            Complex64, Complex128,
        ];
        let found = order.iter().position(|&known| known == dtype);
        found.map_or(Self::BITS, |code| Self(code as u32))
    }
}

impl Operand {
    /// # Safety
    /// If `operand` is on the host, it is one readable element.
    pub unsafe fn new(operand: &plan::ExtraOperand) -> Self {
        let width = operand.dtype.size();
        let (ptr, value) = match operand.place {
            // SAFETY: it is one readable element.
            Place::Cpu => (0, unsafe { Bits::read(operand.first, width) }.get()),
            _ => (address(operand.first), 0),
        };
        debug_assert!(ptr != 0 || operand.strides.iter().all(|&stride| stride == 0));
        Self {
            ptr,
            value,
            spacing: Spacing::default(),
            dtype: operand.dtype.into(),
            width: width as u32,
        }
    }

    /// The number that changes nothing in that role.
    pub fn missing(role: usize) -> Self {
        Self {
            value: f32::to_bits(if role == OFFSET { -0.0 } else { 1.0 }).into(),
            dtype: DType::F32.into(),
            width: 4,
            ..Self::default()
        }
    }
}

impl Combiner {
    pub fn new(reduction: Option<Reduction>, dtype: DType) -> Self {
        let part = match dtype {
            DType::Complex64 => DType::F32,
            DType::Complex128 => DType::F64,
            real => real,
        };
        Self {
            reduction: match reduction {
                None => 0,
                Some(Reduction::Add) => 1,
                Some(Reduction::Multiply) => 2,
                Some(Reduction::Minimum) => 3,
                Some(Reduction::Maximum) => 4,
            },
            dtype: part.into(),
            width: part.size() as u32,
            is_atomic: 0,
        }
    }
}

impl Entries {
    pub fn new(ptr: *const u8, dtype: DType) -> Self {
        debug_assert!(dtype.is_integer());
        Self {
            ptr: address(ptr),
            dtype: dtype.into(),
            width: dtype.size() as u32,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Scaling {
    #[default]
    None,
    ByNumber,
    ByArray,
}

pub(crate) const BATCH_WRITES: usize = 160;
pub(super) const BATCH_SCALED_WRITES: usize = 128;
pub(super) const BATCH_ARRAY_SCALED_WRITES: usize = 80;
pub(super) const BATCH_SHAPES: usize = 8;
pub(super) const BATCH_AXES: usize = 24;

#[derive(Clone, Debug)]
#[repr(C)]
pub(super) struct BatchParams {
    pub position: BatchPosition,
    pub shapes: [BatchShape; BATCH_SHAPES],
    pub axes: [Axis; BATCH_AXES],
    pub scale_strides: [i64; BATCH_AXES],
    pub shape_of: [u8; BATCH_WRITES],
    /// The destination and the source. Scales that are numbers follow the first `BATCH_SCALED_WRITES`, and the addresses
    /// of those that are arrays follow the first `BATCH_ARRAY_SCALED_WRITES`.
    pub writes: [[Address; 2]; BATCH_WRITES],
}

impl BatchParams {
    pub fn set_scale_array(&mut self, write: usize, first: Address) {
        self.writes[BATCH_ARRAY_SCALED_WRITES..].as_flattened_mut()[write] = first;
    }

    pub fn set_scale(&mut self, write: usize, scale: f32) {
        // A device is little-endian.
        let pair = &mut self.writes[BATCH_SCALED_WRITES..].as_flattened_mut()[write / 2];
        *pair |= u64::from(scale.to_bits()) << (32 * (write % 2));
    }
}

pub(super) const UPLOAD_BYTES: usize = 2048;

#[repr(C, align(16))]
pub(super) struct UploadParams {
    pub units: [u8; UPLOAD_BYTES],
    pub dst: Address,
    pub count: u32,
}

#[cfg(test)]
mod tests {
    use super::super::kernel::{Kernel, PTX};
    use super::*;

    fn parameter_bytes(kernel: Kernel) -> usize {
        let name = kernel.name();
        let (_, rest) = PTX.split_once(&format!(" {name}_param_0[")).expect(name);
        rest.split_once(']').unwrap().0.parse().unwrap()
    }

    #[test]
    fn the_list_and_the_structs_match_the_ptx() {
        assert_eq!(PTX.matches(".entry ").count(), Kernel::ALL.len());
        for &kernel in Kernel::ALL {
            let ours = match kernel.name().split('_').next().unwrap() {
                "copy" => size_of::<CopyParams>(),
                "update" => size_of::<Modified<CopyParams>>(),
                "accumulate" => size_of::<Modified<AccumulateParams>>(),
                "make" => size_of::<RecordParams>(),
                _ if matches!(
                    kernel,
                    Kernel::few_positions_update | Kernel::few_positions_accumulate
                ) =>
                {
                    size_of::<Modified<FewParams>>()
                }
                _ if kernel.name().ends_with("_digits") => size_of::<SortParams>(),
                "pack" | "cast" => size_of::<PackParams>(),
                "transpose" => size_of::<TransposeParams>(),
                "batch" => size_of::<BatchParams>(),
                "few" => size_of::<FewParams>(),
                "list" => size_of::<MaskParams>(),
                "check" => size_of::<CheckParams>(),
                "resolve" => size_of::<ResolveParams>(),
                "sum" => size_of::<SumParams>(),
                _ => size_of::<UploadParams>(),
            };
            assert_eq!(ours, parameter_bytes(kernel), "{kernel:?}");
            assert!(ours <= 4096, "{kernel:?}");
        }
    }

    #[test]
    fn multiplying_divides_exactly_below_2_to_the_31() {
        let top = (1u64 << 31) - 1;
        let near_powers = (2..31).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        for len in (1..2000).chain(near_powers).chain([top]) {
            let Axis { magic, shift, .. } = Axis::counting(len as usize);
            let last_multiple = top / len * len;
            for number in [0, len - 1, len, last_multiple - 1, last_multiple, top] {
                let sum = ((number * u64::from(magic)) >> 32) + number;
                assert_eq!(
                    u64::from(sum as u32 >> shift),
                    number / len,
                    "{number} / {len}"
                );
            }
        }
    }
}
