//! From the index arrays of a plan to the byte offset of each position, and to which of repeated ones is the last (F3).

use super::kernel::{Kernel, Limits, THREADS};
use super::params::{
    self, Address, CopyParams, Entries, FewParams, LookupPair, Nest, Repeats, ResolveParams,
    address,
};
use super::scratch::Scratch;
use crate::Result;
use crate::plan::{Lookup, Plan};

/// Up to this many possible targets for each position, a table of them all is no larger than a hash table.
const TARGETS_PER_POSITION: u64 = 8;

/// The index array `first`, and any that follows it.
fn lookup_pair(plan: &Plan, first: usize) -> LookupPair {
    let mut lookups = plan.lookups().skip(first);
    let pair = [lookups.next(), lookups.next()];
    let [first, second] = pair.map(|array| {
        array.map_or_else(params::Lookup::default, |(operand, lookup)| {
            let (extent, stride) = match lookup {
                Lookup::Integers { extent, stride, .. } => (extent as i64, stride as i64),
                // A listed mask holds offsets, and a negative one counts from no end.
                _ => (0, 1),
            };
            params::Lookup {
                entries: Entries::new(operand.first, operand.dtype),
                extent,
                stride,
                is_padded: lookup.is_padded().into(),
            }
        })
    });
    let lens = plan.axes[..plan.position_axes()]
        .iter()
        .map(|axis| axis.len);
    LookupPair {
        first,
        second,
        nest: Nest::over(lens, |axis| {
            pair.map(|array| array.map_or(0, |(operand, _)| operand.strides[axis]))
        }),
    }
}

/// The parameters for one launch with no scratch memory, if the positions are few enough.
pub(super) fn as_few(plan: &Plan, copy: &CopyParams) -> Option<FewParams> {
    let is_few = copy.positions.count <= Limits::current().few_positions;
    (is_few && plan.lookups().count() <= 2 && copy.nest.wide == 0).then(|| FewParams {
        copy: *copy,
        lookups: lookup_pair(plan, 0),
        ..FewParams::default()
    })
}

/// Every offset that a position may have is `lowest + (n << shift)`, for some `n` below `count`.
#[derive(Clone, Copy)]
pub(super) struct Targets {
    pub lowest: i64,
    pub shift: u32,
    pub count: u64,
}

impl Targets {
    pub fn of(plan: &Plan) -> Self {
        let indexing = plan.indexing.expect("the plan has index arrays");
        let (mut lowest, mut highest) = (0, 0);
        for (_, lookup) in plan.lookups() {
            let Lookup::Integers { extent, stride, .. } = lookup else {
                // The plan does not say which way the axes of a mask run.
                (lowest, highest) = (-(indexing.reach as i64), indexing.reach as i64);
                break;
            };
            let last = stride as i64 * (extent - 1) as i64;
            (lowest, highest) = (lowest + last.min(0), highest + last.max(0));
        }
        let shift = indexing.alignment.trailing_zeros() % isize::BITS;
        Self {
            lowest: lowest >> shift << shift,
            shift,
            count: (highest >> shift).abs_diff(lowest >> shift) + 1,
        }
    }
}

/// Makes room to find the repeats. It takes at most 65 bytes for each position.
pub(super) fn room_for_repeats(scratch: &mut Scratch<'_>, plan: &Plan) -> Result<Repeats> {
    let (positions, targets) = (plan.positions() as u64, Targets::of(plan));
    let lists_targets =
        positions < Limits::current().narrow && targets.count <= TARGETS_PER_POSITION * positions;
    let slots = (2 * positions).next_power_of_two();
    let table_bytes = match lists_targets {
        true => targets.count * 4,
        false => slots * 16,
    };
    let table = scratch.zeroed(table_bytes + positions)?;
    let (latest, slots, lowest, shift) = match lists_targets {
        true => (table, 0, targets.lowest, targets.shift),
        // No offset is that low, so no key is 0.
        false => (0, table, i64::MIN, 64 - slots.ilog2()),
    };
    Ok(Repeats {
        overwritten: table + table_bytes,
        latest,
        slots,
        lowest,
        shift,
    })
}

/// The byte offset of each position, as a vector of `i64`. It is written unless the gate is closed, and so are any
/// `repeats`.
///
/// # Safety
/// The index arrays are reachable, and the gate is closed if one that is not padded has a bad entry. `repeats` is null,
/// or new from [`room_for_repeats`].
pub(super) unsafe fn resolve(
    scratch: &mut Scratch<'_>,
    plan: &Plan,
    gate: Address,
    repeats: Repeats,
) -> Result<Address> {
    let arrays = plan.lookups().count();
    if let Some((list, Lookup::Offsets)) = plan.lookups().next().filter(|_| arrays == 1)
        && matches!(list.strides[..plan.position_axes()], [] | [8])
    {
        return Ok(address(list.first));
    }
    // SAFETY: the arrays are readable, the offsets have room for each position, and `repeats` for each that is in range.
    unsafe {
        let last = resolve_all_but_last(scratch, plan, gate)?;
        launch_resolve(scratch, &ResolveParams { repeats, ..last })?;
        Ok(last.offsets)
    }
}

/// Makes room for the offsets, and adds up the index arrays two at a time. It leaves the last one or two to its caller.
///
/// # Safety
/// The index arrays are reachable.
pub(super) unsafe fn resolve_all_but_last(
    scratch: &mut Scratch<'_>,
    plan: &Plan,
    gate: Address,
) -> Result<ResolveParams> {
    let offsets = scratch.uninitialised(8 * plan.positions() as u64)?;
    let params = |pair: usize| ResolveParams {
        offsets,
        continues: (pair > 0).into(),
        gate,
        repeats: Repeats::default(),
        lookups: lookup_pair(plan, 2 * pair),
    };
    let last = (plan.lookups().count() - 1) / 2;
    // SAFETY: the arrays are readable, and the offsets have room for each position.
    (0..last).try_for_each(|pair| unsafe { launch_resolve(scratch, &params(pair)) })?;
    Ok(params(last))
}

/// # Safety
/// What `params` describes may be read and written.
unsafe fn launch_resolve(scratch: &Scratch<'_>, params: &ResolveParams) -> Result<()> {
    let blocks = params.lookups.nest.len.div_ceil(THREADS);
    // SAFETY: that is the kernel's struct, for memory that it may use.
    unsafe { (scratch.stream).launch(Kernel::resolve_positions, blocks, params) }
}
