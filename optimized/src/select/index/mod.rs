//! Python's front end: `x[1, ..., None, ::-2, [0, 2]]` (rules I and F).

mod array;
mod item;
mod list;
mod macros;
mod parse;
mod resolve;

use smallvec::SmallVec;

pub(crate) use array::IndexArray;
pub(crate) use item::sealed::{Append, Positions};
pub use item::{IndexElement, IndexItem, SliceBound};
pub use macros::{Items, Literal, Punctuation, SuffixedLiteral, index};
pub(crate) use resolve::{Indexer, Indexers, Outline, wrap};

use crate::select::Slice;
use crate::{Error, MAX_RANK};

/// The most items in an index (I1). Only masks of rank 0 let a valid one have more than 33.
const MAX_ITEMS: usize = 1024;

#[cold]
fn too_many_items() -> Error {
    error!(
        Index,
        "I1", "an index has more than {MAX_ITEMS} items, which is the limit"
    )
}

/// What goes between Python's brackets: integers, slices, `None`, `...`, integer arrays and boolean masks.
///
/// Write one with [`ix!`](crate::ix), parse one from text, or push its items one by one. It is checked when it is used,
/// and may have up to 1,024 items.
///
/// ```
/// use setitem::{Index, View, ix};
///
/// let x = View::from_slice(&[0, 1, 2, 3, 4, 5], &[2, 3])?;
/// let parsed: Index = "1, None, ::-2".parse()?;
/// let mut built = Index::new();
/// built.push(1).push_new_axis().push_slice(None, None, Some(-2));
/// for index in [ix![1, None, ::-2], parsed, built] {
///     assert_eq!(x.slice(&index)?.to_vec()?, [5, 3]);
/// }
/// # Ok::<(), setitem::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Index<'a> {
    /// Inline room for the longest valid index without arrays: an integer and a `None` for every axis, and `...`.
    items: SmallVec<[Item; 2 * MAX_RANK + 1]>,
    /// One for each `Item::Array`, in order. An index with none is dropped without a call.
    arrays: Option<Vec<IndexArray<'a>>>,
    /// How many axes of `x` the items name. If the index fits no tensor at all, it is made more than any has (I1).
    named: usize,
    ellipses: usize,
    padded: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Item {
    Integer(i64),
    /// An integer outside `i64`, which is an error once it is used (I5).
    HugeInteger,
    Slice(Slice),
    NewAxis,
    Ellipsis,
    Array,
}

impl<'a> Index<'a> {
    /// An index with no items, which selects everything.
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            items: SmallVec::new(),
            arrays: None,
            named: 0,
            ellipses: 0,
            padded: false,
        }
    }

    /// The same index, in which an array entry outside `0..extent` is padding (F5): nothing is written for it, and a read
    /// gives zero. Negative entries are padding too. The value keeps its full shape, and plain integers are checked as always.
    ///
    /// ```
    /// use setitem::{View, ViewMut, ix};
    ///
    /// let mut cache = [0; 3];
    /// ViewMut::from(&mut cache[..]).assign(&ix![[1, -1]].padded(), &View::from(&[7, 8][..]))?;
    /// assert_eq!(cache, [0, 7, 0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    #[inline(always)]
    #[must_use]
    pub fn padded(mut self) -> Self {
        self.padded = true;
        self
    }

    /// Appends an integer, an integer array or a mask.
    #[inline(always)]
    pub fn push(&mut self, item: impl IndexItem<'a>) -> &mut Self {
        item.append_to(self);
        self
    }

    /// Appends `start:end:step`.
    #[inline(always)]
    pub fn push_slice(
        &mut self,
        start: Option<i64>,
        end: Option<i64>,
        step: Option<i64>,
    ) -> &mut Self {
        self.push_item(Item::Slice(Slice::new(start, end, step)))
    }

    /// Appends `None`: a new extent of 1.
    #[inline(always)]
    pub fn push_new_axis(&mut self) -> &mut Self {
        self.push_item(Item::NewAxis)
    }

    /// Appends `...`: every axis that the other items leave.
    #[inline(always)]
    pub fn push_ellipsis(&mut self) -> &mut Self {
        self.push_item(Item::Ellipsis)
    }

    #[inline(always)]
    fn push_item(&mut self, item: Item) -> &mut Self {
        match item {
            Item::Integer(_) | Item::HugeInteger | Item::Slice(_) => self.named += 1,
            Item::Ellipsis => self.ellipses += 1,
            Item::NewAxis | Item::Array => {}
        }
        if !self.is_overfull() {
            self.items.push(item);
        }
        if self.is_overfull() || self.ellipses > 1 {
            self.named = MAX_RANK + 1;
        }
        self
    }

    /// It is then refused when it is used, so it need not keep further items.
    #[inline(always)]
    fn is_overfull(&self) -> bool {
        self.items.len() > MAX_ITEMS
    }

    pub(crate) fn items(&self) -> &[Item] {
        &self.items
    }

    /// How many axes of `x` the items name.
    pub(crate) fn named_axes(&self) -> usize {
        self.named
    }

    pub(crate) fn push_array(&mut self, array: IndexArray<'a>) {
        self.named += array.axes_consumed();
        if !self.is_overfull() {
            self.arrays.get_or_insert_default().push(array);
        }
        self.push_item(Item::Array);
    }
}
