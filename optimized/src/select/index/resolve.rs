//! Applies an index to a view (I1 to I4, F1).

use super::{Index, IndexArray, Item, too_many_items};
use crate::layout::broadcast::check_position_count;
use crate::layout::operand::Source;
use crate::layout::raw::RawView;
use crate::layout::strided::Strided;
use crate::select::{Select, Selection};
use crate::{DType, Error, Result};

/// The index arrays and masks of an index, matched with the axes of `x` that they index.
#[derive(Debug)]
pub struct Indexers<'a> {
    pub(crate) list: Vec<Indexer<'a>>,
    /// Where their broadcast axes go among the axes that slices leave.
    pub(crate) at: usize,
}

/// One index array or mask.
#[derive(Debug)]
pub(crate) struct Indexer<'a> {
    pub entries: &'a Source<'a>,
    /// The first axis of `x` that it indexes.
    pub axis: usize,
    /// The axes that it indexes: one for integers, and a mask's own rank.
    pub over: Strided,
    /// Whether it is integers, of which those out of range are padding (F5).
    pub padded: bool,
}

/// An index with at most one array.
#[derive(Clone, Copy, Debug)]
pub struct Outline<'a> {
    pub(crate) items: &'a [Item],
    pub(crate) array: Option<&'a Source<'a>>,
    pub(crate) padded: bool,
}

impl Selection for Index<'_> {}

impl Select for Index<'_> {
    #[inline(always)]
    fn select<'s>(&'s self, x: &RawView, view: &mut RawView) -> Result<Option<Box<Indexers<'s>>>> {
        match &self.arrays {
            None => self.narrow(x, view, |_| Ok(0)).map(|()| None),
            Some(arrays) => self.select_with_arrays(arrays, x, view).map(Some),
        }
    }

    #[inline(always)]
    fn outline(&self) -> Option<Outline<'_>> {
        let array = match self.arrays.as_deref() {
            None => None,
            Some([only]) if only.refusal.is_none() => Some(only.entries()),
            Some(_) => return None,
        };
        Some(Outline {
            items: &self.items,
            array,
            padded: self.padded,
        })
    }
}

impl Index<'_> {
    #[inline(never)]
    fn select_with_arrays<'s>(
        &self,
        arrays: &'s [IndexArray<'s>],
        x: &RawView,
        view: &mut RawView,
    ) -> Result<Box<Indexers<'s>>> {
        if let Some(why) = arrays.iter().find_map(|array| array.refusal.as_ref()) {
            return Err(why.clone());
        }
        let mut list = Vec::with_capacity(arrays.len());
        self.narrow(x, view, |axis| {
            let array = &arrays[list.len()];
            list.push(Indexer::new(array, x, axis, self.padded)?);
            Ok(array.axes_consumed())
        })?;
        // Before any entry is read. Whoever counts the masks checks again.
        let integers = list.iter().filter(|indexer| !indexer.is_mask());
        check_position_count(integers.map(|indexer| &indexer.entries.strided))?;
        let at = self.place_of_arrays(self.unnamed_axes(x.strided.rank())?);
        Ok(Box::new(Indexers { list, at }))
    }

    /// Applies every item but the arrays. `array` gets the first axis of each, and says how many it takes.
    #[inline(always)]
    fn narrow(
        &self,
        x: &RawView,
        view: &mut RawView,
        mut array: impl FnMut(usize) -> Result<usize>,
    ) -> Result<()> {
        let rank = x.strided.rank();
        let unnamed = self.unnamed_axes(rank)?;
        let mut axis = 0;
        for &item in &self.items {
            match item {
                Item::Integer(position) => {
                    let extent = x.strided.shape()[axis];
                    let Some(steps) = wrap(position, extent) else {
                        fail!(
                            Index,
                            "I2",
                            "index {position} is out of range for axis {axis} of extent {extent}"
                        );
                    };
                    view.advance(steps, x.strided.strides()[axis]);
                    axis += 1;
                }
                Item::HugeInteger => fail!(
                    Index,
                    "I5",
                    "the integer index for axis {axis} does not fit in an i64"
                ),
                Item::Slice(slice) => {
                    let (extent, stride) = slice.narrow(x, axis, view)?;
                    view.strided.push(extent, stride)?;
                    axis += 1;
                }
                Item::NewAxis => view.strided.push(1, 0)?,
                Item::Ellipsis => {
                    take_whole(x, axis..axis + unnamed, &mut view.strided)?;
                    axis += unnamed;
                }
                Item::Array => axis += array(axis)?,
            }
        }
        take_whole(x, axis..rank, &mut view.strided)
    }

    /// How many of `rank` axes no item names (I1).
    #[inline(always)]
    fn unnamed_axes(&self, rank: usize) -> Result<usize> {
        rank.checked_sub(self.named)
            .ok_or_else(|| self.why_too_long(rank))
    }

    #[cold]
    fn why_too_long(&self, rank: usize) -> Error {
        let Self {
            named, ellipses, ..
        } = *self;
        if self.is_overfull() {
            too_many_items()
        } else if ellipses > 1 {
            error!(Index, "I1", "an index can have one `...`, not {ellipses}")
        } else {
            error!(
                Index,
                "I1", "too many indices: {named} axes are indexed, but the tensor has {rank}"
            )
        }
    }

    /// F1: arrays and integers that stand together put their axes in their own place; otherwise those go first.
    fn place_of_arrays(&self, unnamed: usize) -> usize {
        let indexes = |item: &&Item| matches!(item, Item::Array | Item::Integer(_));
        if self
            .items
            .iter()
            .skip_while(|item| !indexes(item))
            .skip_while(indexes)
            .any(|item| indexes(&item))
        {
            return 0;
        }
        let before = self.items.iter().take_while(|item| !indexes(item));
        before
            .map(|item| {
                if matches!(item, Item::Ellipsis) {
                    unnamed
                } else {
                    1
                }
            })
            .sum()
    }
}

impl<'a> Indexer<'a> {
    pub fn is_mask(&self) -> bool {
        self.entries.dtype == DType::Bool
    }

    fn new(array: &'a IndexArray<'a>, x: &RawView, axis: usize, padded: bool) -> Result<Self> {
        use DType::{Bool, I8, I16, I32, I64, U8, U16, U32, U64};

        let entries = array.entries();
        // The strides of an empty `x` were never checked, and a mask's offsets would still be summed from them.
        let has_elements = isize::from(!x.strided.is_empty());
        let over = x.strided.axes().skip(axis).take(array.axes_consumed());
        let over: Strided = over
            .map(|(extent, stride)| (extent, stride * has_elements))
            .collect();
        match entries.dtype {
            Bool if entries.shape() != over.shape() => {
                let (mask, extents) = (entries.shape(), over.shape());
                fail!(
                    Index,
                    "F2",
                    "a mask of shape {mask:?} does not match the extents {extents:?} from axis {axis} on"
                )
            }
            dtype @ (Bool | I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64) => Ok(Self {
                entries,
                axis,
                over,
                padded: padded && dtype != Bool,
            }),
            dtype => fail!(
                DType,
                "F1",
                "an index array holds integers or bools, not {dtype}"
            ),
        }
    }
}

#[inline(always)]
fn take_whole(x: &RawView, axes: std::ops::Range<usize>, into: &mut Strided) -> Result<()> {
    for axis in axes {
        into.push(x.strided.shape()[axis], x.strided.strides()[axis])?;
    }
    Ok(())
}

/// I2: the position counted from the front, if it is in range.
#[inline(always)]
pub(crate) fn wrap(position: i64, extent: usize) -> Option<usize> {
    let wrapped = if position < 0 {
        position + extent as i64
    } else {
        position
    };
    ((wrapped as u64) < extent as u64).then_some(wrapped as usize)
}
