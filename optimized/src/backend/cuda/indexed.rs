//! Index arrays and masks (rules F): the check, the list of offsets, and the copy that follows it.

use super::call::Call;
use super::elementwise::{UNITS_PER_BLOCK, Write, blocks_for};
use super::kernel::{Kernel, Limits, THREADS};
use super::params::{
    self, Address, Check, CheckParams, CopyParams, Entries, FewParams, Gate, LookupPair,
    MaskParams, Nest, Repeats, ResolveParams, address,
};
use crate::backend::Backend;
use crate::layout::raw::RawView;
use crate::layout::strided::{PerAxis, Strided};
use crate::plan::{self, Axis, Direction, Plan, RangeCheck, Strides};
use crate::{DType, Result, backend};

/// Each block of the check ends with an atomic operation on one word, so they are few and loop.
const MOST_CHECK_BLOCKS: u64 = 1024;
/// At few positions each block reads them all, so blocks take more rounds before they become more than this.
const FEW_BLOCKS: u64 = 128;
const MOST_ROUNDS: u64 = 16;
/// A block of a reordering then still takes 128 adjacent bytes of each position.
const MOST_REORDERED: u64 = 128;
/// As in `kernels/mask.cuh`.
const MASK_PER_THREAD: u64 = 16;
/// Up to this many possible targets for each position, a table of them all is no larger than a hash table.
const TARGETS_PER_POSITION: u64 = 8;

/// A plan with its positions set apart from the block at each.
pub(super) struct IndexedPlan {
    inner: Plan,
    direction: Direction,
    shape: PerAxis<usize>,
    /// The bytes between positions, on the side that is not looked up.
    steps: Strides,
    lookups: Vec<Lookup>,
    alignment: isize,
    drops_overwritten: bool,
    may_repeat: bool,
}

/// A listed mask has `extent` 0 and `stride` 1.
struct Lookup {
    entries: *const u8,
    dtype: DType,
    steps: Strides,
    padded: bool,
    extent: usize,
    stride: isize,
}

impl IndexedPlan {
    pub fn of(plan: &Plan) -> Self {
        let indexing = plan.indexing.expect("the plan has index arrays");
        let (positions, mut inner) = (&plan.axes[..indexing.position_axes], plan.clone());
        positions.iter().for_each(|_| inner.narrow(0, 0..1));
        let lookup = |(operand, lookup): (&plan::Operand, plan::Lookup)| {
            let (extent, stride) = match lookup {
                plan::Lookup::Integers { extent, stride, .. } => (extent, stride),
                _ => (0, 1),
            };
            Lookup {
                entries: operand.first,
                dtype: operand.dtype,
                steps: operand.strides[..positions.len()].iter().copied().collect(),
                padded: lookup.is_padded(),
                extent,
                stride,
            }
        };
        Self {
            inner,
            direction: indexing.direction,
            shape: positions.iter().map(|axis| axis.len).collect(),
            steps: positions.iter().map(|axis| axis.dst + axis.src).collect(),
            lookups: plan.lookups().map(lookup).collect(),
            alignment: indexing.alignment,
            drops_overwritten: indexing.drops_overwritten,
            may_repeat: plan.may_repeat(),
        }
    }

    fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn may_repeat(&self) -> bool {
        self.may_repeat
    }
}

fn nest(shape: &[usize], dst: &[isize], src: impl Fn(usize) -> isize) -> Nest {
    Nest::new((0..shape.len()).map(|axis| Axis {
        len: shape[axis],
        dst: dst[axis],
        src: src(axis),
    }))
}

/// One or two lookups over `shape`.
fn lookup_pair(shape: &[usize], pair: &[Lookup]) -> LookupPair {
    let lookup = |lookup: &Lookup| params::Lookup {
        entries: Entries::new(lookup.entries, lookup.dtype),
        extent: lookup.extent as i64,
        stride: lookup.stride as i64,
        is_padded: lookup.padded.into(),
    };
    let second = pair.get(1);
    LookupPair {
        first: lookup(&pair[0]),
        second: second.map(lookup).unwrap_or_default(),
        nest: nest(shape, &pair[0].steps, |axis| {
            second.map_or(0, |second| second.steps[axis])
        }),
    }
}

/// The general kernel for `plan`, and its parameters but for the offsets and the gate.
///
/// # Safety
/// As [`Write::new`].
unsafe fn as_copy(plan: &IndexedPlan) -> Result<(Kernel, CopyParams)> {
    let gathers = plan.direction == Direction::Gather;
    // SAFETY: the caller's promise.
    let mut write = unsafe { Write::new(&plan.inner)? };
    let looked_up = plan.alignment;
    let stepped = plan.steps.iter().fold(0, |bits, step| bits | step);
    write.widen((looked_up | stepped) as usize);
    write.group_in_fours(match gathers {
        true => [stepped, looked_up],
        false => [looked_up, stepped],
    });
    let positions = plan.shape.iter().zip(&plan.steps).map(|(&len, &step)| {
        let (dst, src) = if gathers { (step, 0) } else { (0, step) };
        Axis { len, dst, src }
    });
    let (kernel, mut copy) = write.as_copy(positions);
    copy.moves.move_src = gathers.into();
    Ok((kernel, copy))
}

/// The parameters for one launch with no scratch memory, if the positions are few enough.
pub(super) fn as_few(plan: &IndexedPlan, copy: &CopyParams) -> Option<FewParams> {
    let is_few = plan.len() as u64 <= Limits::current().few_positions;
    (is_few && plan.lookups.len() <= 2 && copy.nest.wide == 0).then(|| FewParams {
        copy: *copy,
        lookups: lookup_pair(&plan.shape, &plan.lookups),
        ..FewParams::default()
    })
}

impl Call<'_> {
    /// Sees to it that an entry out of range raises the stream's fault, and stops the rest of the call (F2).
    pub(super) unsafe fn check(&mut self, positions: &RangeCheck<'_>) -> Result<()> {
        let array = positions.array;
        if array.strided.is_empty() {
            return Ok(());
        }
        if positions.extent == 0 {
            // No need to ask the device. Besides, the strides of an empty `x` are not fit to plan with.
            fail!(
                Index,
                "F2",
                "entry 0 of the index array is out of range for axis {} of extent 0",
                positions.axis
            );
        }
        let distinct = array.strided.without_repeats();
        let numbers = Strided::row_major(array.shape());
        let check = Check {
            entries: Entries::new(array.ptr, array.dtype),
            axis: positions.axis as u64,
            extent: positions.extent as u64,
            fault: self.stream.fault_record(),
            nest: nest(distinct.shape(), numbers.strides(), |axis| {
                array.in_bytes(distinct.strides()[axis])
            }),
        };
        if self.ungated.is_full() {
            self.settled_gate()?;
        }
        self.ungated.push(check);
        self.owes_check = true;
        if check.nest.len > Limits::current().few_positions {
            self.settled_gate()?;
        }
        Ok(())
    }

    /// The gate, which is closed if any array so far has a bad entry. It is null if there has been none.
    pub(super) fn settled_gate(&mut self) -> Result<Address> {
        if self.gate == 0 && !self.ungated.is_empty() {
            self.gate = self.zeroed_scratch(size_of::<Gate>())?;
        }
        self.owes_check = false;
        let (stream, gate) = (self.stream, self.gate);
        for check in self.ungated.drain(..) {
            let blocks = check.nest.len.div_ceil(THREADS).min(MOST_CHECK_BLOCKS);
            let params = CheckParams { gate, check };
            // SAFETY: the arrays of a call stay readable until it ends.
            unsafe { stream.launch(Kernel::check_positions, blocks, &params)? };
        }
        Ok(self.gate)
    }

    /// Checks the arrays that no launch has, with no scratch memory.
    pub(super) fn pay_check(&mut self) -> Result<()> {
        if !self.owes_check {
            return Ok(());
        }
        // SAFETY: it copies nothing.
        unsafe { self.launch_at_few(Kernel::few_positions_any, 1, FewParams::default()) }
    }

    /// # Safety
    /// `params` describes a copy that may be made if the call's arrays are in range.
    pub(super) unsafe fn launch_at_few(
        &mut self,
        kernel: Kernel,
        blocks: u64,
        mut params: FewParams,
    ) -> Result<()> {
        // The kernel numbers a bad entry in 16 bits.
        debug_assert!(self.ungated.iter().all(|check| check.nest.len <= 1 << 16));
        params.checks[..self.ungated.len()].copy_from_slice(&self.ungated);
        (params.copy.sides.gate, self.owes_check) = (self.gate, false);
        // SAFETY: the caller's promise, and the kernel checks what the gate does not speak for.
        unsafe { self.stream.launch(kernel, blocks, &params) }
    }

    /// The number of true elements is a shape, which the host must know, so this waits for the stream.
    pub(super) unsafe fn mask_offsets(
        &mut self,
        mask: &RawView,
        byte_strides: &[isize],
    ) -> Result<RawView> {
        if mask.strided.is_empty() {
            return backend::temporary(self, DType::I64, &[0]);
        }
        let stream = self.stream;
        stream.check_not_capturing("count the true elements of a mask")?;
        let nest = nest(mask.shape(), byte_strides, |axis| {
            mask.strided.strides()[axis]
        });
        let blocks = nest.len.div_ceil(THREADS * MASK_PER_THREAD);
        let bytes = blocks as usize * size_of::<u64>();
        let mut params = MaskParams {
            mask: address(mask.ptr),
            tallies: address(self.scratch(bytes)?),
            offsets: 0,
            nest,
        };
        let mut tallies = backend::reserve::<u8>(bytes)?;
        // SAFETY: the mask is readable, the download fills `tallies`, and the second launch finds as many true elements as
        // the first made room for.
        unsafe {
            stream.launch(Kernel::list_mask, blocks, &params)?;
            stream.download(tallies.as_mut_ptr(), params.tallies, bytes)?;
            tallies.set_len(bytes);
            let mut total = 0u64;
            for tally in tallies.as_chunks_mut().0 {
                total += u64::from_ne_bytes(std::mem::replace(tally, total.to_ne_bytes()));
            }
            let offsets = backend::temporary(self, DType::I64, &[total as usize])?;
            params.offsets = address(offsets.ptr);
            self.send(params.tallies, tallies)?;
            stream.launch(Kernel::list_mask, blocks, &params)?;
            Ok(offsets)
        }
    }

    pub(super) unsafe fn copy_at_positions(&mut self, plan: &IndexedPlan) -> Result<()> {
        // SAFETY: the caller's promise.
        let (kernel, mut copy) = unsafe { as_copy(plan)? };
        if kernel == Kernel::accumulate {
            // SAFETY: the caller's promise.
            return unsafe { self.accumulate(plan, copy) };
        }
        let repeats_matter = match plan.direction {
            // One value may be stored any number of times.
            Direction::Scatter => copy.sides.src != 0,
            Direction::Gather => plan.drops_overwritten,
        };
        let may_repeat = repeats_matter && plan.may_repeat();
        if let Some(mut few) = as_few(plan, &copy) {
            // With no more rounds than a position has units, a block's positions fit its shared memory.
            let rounds = copy.nest.len.div_ceil(UNITS_PER_BLOCK * FEW_BLOCKS);
            let rounds = rounds.min(copy.moves.units.len).min(MOST_ROUNDS);
            (few.rounds, few.may_repeat) = (rounds as u32, may_repeat.into());
            let kernel = match kernel {
                Kernel::copy_16 => Kernel::few_positions_16,
                Kernel::copy_fours => Kernel::few_positions_fours,
                _ => Kernel::few_positions_any,
            };
            let blocks = copy.nest.len.div_ceil(UNITS_PER_BLOCK * rounds);
            // SAFETY: the caller's promise.
            return unsafe { self.launch_at_few(kernel, blocks, few) };
        }
        copy.sides.gate = self.settled_gate()?;
        let repeats = may_repeat.then(|| self.room_for_repeats(plan));
        let repeats = repeats.transpose()?.unwrap_or_default();
        // SAFETY: the caller's promise; the positions are in range or dropped, or else the gate is closed.
        unsafe {
            (copy.moves.offsets, copy.moves.beaten) =
                (self.resolve(plan, repeats)?, repeats.beaten);
            self.stream.launch(kernel, blocks_for(kernel, &copy), &copy)
        }
    }

    /// Runs a gather in place if it only picks among the few positions that it writes. Says whether it did.
    pub(super) unsafe fn reorder(&mut self, plan: &IndexedPlan) -> Result<bool> {
        let (inner, positions) = (&plan.inner, plan.len() as u64);
        // SAFETY: the caller's promise.
        let (kernel, copy) = unsafe { as_copy(plan)? };
        // Then a column's source is that column of the destination, and M6 keeps the columns apart.
        let picks_among_own = matches!((&plan.lookups[..], &plan.steps[..]), ([lookup], [step])
            if lookup.stride == *step && (1..=plan.len()).contains(&lookup.extent))
            && inner.src == inner.dst
            && inner.axes.iter().all(|axis| axis.src == axis.dst);
        let fits = picks_among_own && kernel == Kernel::copy_16 && positions <= MOST_REORDERED;
        let Some(mut few) = as_few(plan, &copy).filter(|_| fits) else {
            return Ok(false);
        };
        few.column_bits = (UNITS_PER_BLOCK / positions).ilog2();
        let blocks = copy.moves.units.len.div_ceil(1 << few.column_bits);
        // SAFETY: the caller's promise, and each block reads its columns before it writes them.
        unsafe { self.launch_at_few(Kernel::few_positions_reorder, blocks, few)? };
        Ok(true)
    }

    /// Makes room to find the repeats (F3). It takes at most 65 bytes for each position.
    fn room_for_repeats(&mut self, plan: &IndexedPlan) -> Result<Repeats> {
        let positions = plan.len() as u64;
        let (mut lowest, mut span, mut strides) = (0, 0, 0);
        for lookup in &plan.lookups {
            let reach = lookup.stride as i64 * lookup.extent.saturating_sub(1) as i64;
            lowest += reach.min(0);
            span += reach.unsigned_abs();
            strides |= if reach == 0 { 0 } else { lookup.stride };
        }
        let shift = strides.trailing_zeros() % isize::BITS;
        let targets = (span >> shift) + 1;
        let has_mask = plan.lookups.iter().any(|lookup| lookup.extent == 0);
        let lists_targets = !has_mask
            && positions < Limits::current().narrow
            && targets <= TARGETS_PER_POSITION * positions;
        let slots = (2 * positions)
            .checked_next_power_of_two()
            .unwrap_or(u64::MAX);
        let table_bytes = if lists_targets {
            targets * 4
        } else {
            slots.saturating_mul(16)
        };
        let table = self.zeroed_scratch(table_bytes.saturating_add(positions) as usize)?;
        let beaten = table + table_bytes;
        let (latest, claims, lowest, shift) = match lists_targets {
            true => (table, 0, lowest, shift),
            // No offset is that low, so no key is 0.
            false => (0, table, i64::MIN, 64 - slots.ilog2()),
        };
        Ok(Repeats {
            beaten,
            latest,
            claims,
            lowest,
            shift,
        })
    }

    /// The byte offset of each position, as a vector in scratch memory.
    pub(super) unsafe fn resolve(
        &mut self,
        plan: &IndexedPlan,
        repeats: Repeats,
    ) -> Result<Address> {
        if let [mask] = &plan.lookups[..]
            && mask.extent == 0
            && mask.steps.iter().all(|&step| step == 8)
        {
            return Ok(address(mask.entries));
        }
        let offsets = address(backend::temporary(self, DType::I64, &[plan.len()])?.ptr);
        let launches = plan.lookups.len().div_ceil(2);
        for (number, pair) in plan.lookups.chunks(2).enumerate() {
            let params = ResolveParams {
                offsets,
                continues: (number > 0).into(),
                gate: self.gate,
                repeats: if number + 1 == launches {
                    repeats
                } else {
                    Repeats::default()
                },
                lookups: lookup_pair(&plan.shape, pair),
            };
            let blocks = params.lookups.nest.len.div_ceil(THREADS);
            // SAFETY: the caller's promise that the arrays are readable; the rest is scratch of the right size.
            unsafe {
                self.stream
                    .launch(Kernel::resolve_positions, blocks, &params)?
            };
        }
        Ok(offsets)
    }
}
