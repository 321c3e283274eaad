//! The commonest small writes and reads, told from an index in one pass that builds nothing: evenly spaced runs of `x`,
//! perhaps at each of a list of positions.
//!
//! Whatever is not that simple, or is not valid, gives `None`. The general way then finds the loops, or the error.

use super::{Axis, Direction, EntryRange, Lookup};
use crate::layout::raw::RawView;
use crate::layout::reach::{addresses, intersect};
use crate::select::index::{Item, wrap};

/// At least one row of elements that are contiguous in the destination.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub(crate) dst: *mut u8,
    pub(crate) src: *const u8,
    /// Its `len` may be 1.
    pub(crate) rows: Axis,
    /// The elements in a row.
    pub(crate) run: usize,
    /// Whether a row repeats one element of the source. If not, it is contiguous there too.
    pub(crate) fills: bool,
}

/// A vector of integers, not yet checked, at each of which some [`Rows`] are written or read.
#[derive(Clone, Copy, Debug)]
pub struct PositionList<'a> {
    pub(crate) entries: &'a RawView,
    pub(crate) lookup: Lookup,
    pub(crate) direction: Direction,
    /// The bytes from one position to the next, on the side that is not looked up.
    pub(crate) step: isize,
}

impl Rows {
    /// `x[items] = other`, or `other[...] = x[items]` if it `READS`, for integers and slices of step 1. It leaves out so
    /// many leading axes of each.
    #[inline(always)]
    pub(crate) fn of<const READS: bool>(
        (x, x_skipped): (&RawView, usize),
        items: &[Item],
        (other, other_skipped): (&RawView, usize),
    ) -> Option<Self> {
        let (mut axes, mut other_axes) = (x.strided.axes().enumerate(), other.strided.axes());
        // Until the end, `dst` stands for `x`, and strides count elements.
        let (mut first, mut run, mut other_run) = (0isize, 1usize, 0isize);
        let mut rows = Axis {
            len: 1,
            dst: 0,
            src: 0,
        };
        if items.len() > axes.len() {
            return None;
        }
        while axes.len() > x_skipped {
            let (axis, (mut len, dst)) = axes.next_back()?;
            match items.get(axis) {
                Some(&Item::Slice(slice)) if slice.step == 1 => {
                    let start;
                    (start, len) = slice.positions(len)?;
                    first = first.wrapping_add(dst.wrapping_mul(start as isize));
                }
                Some(&Item::Integer(position)) => {
                    first = first.wrapping_add(dst.wrapping_mul(wrap(position, len)? as isize));
                    continue;
                }
                None => {}
                Some(Item::Ellipsis) if items.len() == 1 => {}
                Some(_) => return None,
            }
            let mut src = 0;
            if other_axes.len() > other_skipped {
                match other_axes.next_back()? {
                    (extent, stride) if extent == len => src = stride,
                    (1, _) if !READS => {}
                    _ => return None,
                }
            } else if READS || other_skipped > 0 {
                return None;
            }
            if len <= 1 {
                len.checked_sub(1)?;
            } else if rows.len > 1 {
                let whole = |stride: isize| stride.wrapping_mul(rows.len as isize);
                ((dst, src) == (whole(rows.dst), whole(rows.src))).then_some(())?;
                rows.len *= len;
            } else if dst == run as isize && (src == other_run || (run, src) == (1, 1)) {
                (run, other_run) = (run * len, src * len as isize);
            } else {
                rows = Axis { len, dst, src };
            }
        }
        let (selected, strides) = (
            x.ptr.wrapping_offset(x.in_bytes(first)),
            [x.in_bytes(rows.dst), other.in_bytes(rows.src)],
        );
        (other_axes.len() == other_skipped).then_some(Self {
            dst: if READS { other.ptr } else { selected },
            src: if READS { selected } else { other.ptr },
            rows: Axis {
                len: rows.len,
                dst: strides[usize::from(READS)],
                src: strides[usize::from(!READS)],
            },
            run,
            fills: other_run == 0 && run > 1,
        })
    }

    /// As [`Self::of`], where the first item is the vector `entries`, and `other` has an element or more for each of them.
    #[inline(always)]
    pub(crate) fn at_positions<'a, const READS: bool>(
        x: &RawView,
        (items, entries, is_padded): (&[Item], &'a RawView, bool),
        other: &RawView,
    ) -> Option<(Self, PositionList<'a>)> {
        let (Some((extent, stride)), Some((len, step))) =
            (x.strided.axes().next(), other.strided.axes().next())
        else {
            return None;
        };
        if !(matches!(items, [Item::Array, ..])
            && entries.dtype.is_integer()
            && entries.shape() == [len])
            || extent == 0
        {
            return None;
        }
        let positions = PositionList {
            entries,
            lookup: Lookup::Integers {
                extent,
                stride: x.in_bytes(stride),
                range: if is_padded {
                    EntryRange::Padded
                } else {
                    EntryRange::Checked
                },
            },
            direction: if READS {
                Direction::Gather
            } else {
                Direction::Scatter
            },
            step: other.in_bytes(step),
        };
        Some((Self::of::<READS>((x, 1), items, (other, 1))?, positions))
    }

    /// A row, for elements of these widths.
    #[inline(always)]
    pub(crate) fn columns(&self, dst_width: usize, src_width: usize) -> Axis {
        Axis {
            len: self.run,
            dst: dst_width as isize,
            src: if self.fills { 0 } else { src_width as isize },
        }
    }

    /// Whether the bytes that the two sides span lie apart, for elements of these widths.
    #[inline(always)]
    pub(crate) fn lie_apart(&self, dst_width: usize, src_width: usize) -> bool {
        let Axis { len, dst, src } = self.rows;
        let of_source = if self.fills { 1 } else { self.run };
        let written = addresses(self.dst, [(len, dst)].into_iter(), self.run * dst_width);
        !intersect(
            &written,
            &addresses(self.src, [(len, src)].into_iter(), of_source * src_width),
        )
    }
}
