//! The executor's part for [`Rows`]: writes and reads that a device may run at once, with no call begun and no plan made.

use super::Queue;
use crate::layout::operand::{Destination, Source};
use crate::plan::Rows;
use crate::select::index::{Item, Outline};

/// Runs `dst[index] = src`, or `dst[...] = src[index]` if it `READS`, if that is simple and small. Says whether it did.
/// The types are equal or convert.
#[inline(always)]
pub(crate) fn try_at_once<const READS: bool>(
    device: &impl Queue,
    dst: &Destination<'_>,
    index: Outline<'_>,
    src: &Source<'_>,
) -> bool {
    match index.array {
        None => rows::<READS>(device, dst, index.items, src),
        Some(_) => rows_at_positions::<READS>(device, dst, index, src),
    }
}

#[inline(never)]
fn rows<const READS: bool>(
    device: &impl Queue,
    dst: &Destination<'_>,
    items: &[Item],
    src: &Source<'_>,
) -> bool {
    let (x, other) = if READS {
        (&**src, &**dst)
    } else {
        (&**dst, &**src)
    };
    let Some(rows) = &Rows::of::<READS>((x, 0), items, (other, 0)) else {
        return false;
    };
    // SAFETY: the rows are elements of these two.
    unsafe { device.write_rows(dst, src, rows) }
}

#[inline(never)]
fn rows_at_positions<const READS: bool>(
    device: &impl Queue,
    dst: &Destination<'_>,
    index: Outline<'_>,
    src: &Source<'_>,
) -> bool {
    let (x, other) = if READS {
        (&**src, &**dst)
    } else {
        (&**dst, &**src)
    };
    let found = (index.array).and_then(|entries| {
        Rows::at_positions::<READS>(x, (index.items, entries, index.padded), other)
    });
    // SAFETY: the rows are elements of these two at each position that is in range, and the entries are borrowed.
    found.is_some_and(|(rows, positions)| unsafe {
        device.write_rows_at(dst, src, &rows, &positions)
    })
}
