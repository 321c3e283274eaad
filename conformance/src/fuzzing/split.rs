//! Holds the optimized crate's split to the reference's (rules P), on the suite's own cases.

use crate::base::dice::Dice;
use crate::case::selector::{items, raise};
use crate::{Case, Focus, Size};
use arbitrary::{Arbitrary, Unstructured};
use setitem::chunks::{self, Cut, Grid, Piece};
use setitem::{Index, View, ViewMut};
use setitem_reference::{self as reference, DType, Item, Meta, Selector};
use setitem_reference::{broadcast_coordinate, for_each_coordinate, numel};

/// The reference lists every position of every axis.
const MOST_ELEMENTS: usize = 4096;

/// `x[items] = value`, over a grid. It may be invalid.
#[derive(Clone, Debug)]
pub struct Split {
    /// The sizes of the chunks along each axis.
    sizes: Vec<Vec<usize>>,
    /// For each axis, the one size that gives those, if it is cut so.
    every: Vec<Option<usize>>,
    items: Vec<Item>,
    is_padded: bool,
    value_shape: Vec<usize>,
}

impl<'a> Arbitrary<'a> for Split {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        Self::generate(bytes).ok_or(arbitrary::Error::IncorrectFormat)
    }
}

impl Split {
    fn generate(bytes: &mut Unstructured) -> Option<Split> {
        let case = Case::generate(bytes, Size::Small, Focus::Any);
        let (shape, dice) = (&case.x.shape, &mut Dice(bytes));
        let mut items = match &case.selector {
            Selector::Attributes(attributes) => raise(attributes, shape)?,
            index => items(index)?.into_owned(),
        };
        let is_padded = dice.one_in(4);
        for item in items.iter_mut().filter(|_| is_padded) {
            if let Item::Array(_, entries) = item {
                for entry in entries {
                    *entry = entry.saturating_add(dice.between(0, 1));
                }
            }
        }
        let value_shape = case.value_shape()?;
        let is_small = |shape: &[usize]| {
            let extents: Vec<usize> = shape.iter().map(|&extent| extent.max(1)).collect();
            shape.len() <= setitem::MAX_RANK && numel(&extents) <= MOST_ELEMENTS
        };
        let target_shape = case.target_shape().unwrap_or_default();
        if !(is_small(shape) && is_small(&value_shape) && is_small(&target_shape)) {
            return None;
        }
        let (sizes, every) = shape.iter().map(|&extent| cut(dice, extent)).unzip();
        Some(Split {
            sizes,
            every,
            items,
            is_padded,
            value_shape,
        })
    }

    /// The pieces, unless both crates refuse the assignment.
    ///
    /// # Panics
    /// If the crates differ, or the pieces together do not do what the one call does.
    pub fn check(&self) -> Option<Vec<Piece>> {
        let shape: Vec<usize> = self.sizes.iter().map(|sizes| sizes.iter().sum()).collect();
        let cuts = self.sizes.iter().zip(&self.every);
        let cuts = cuts.map(|(sizes, every)| every.map_or(Cut::Sizes(sizes), Cut::Every));
        let grid = Grid::new(&shape, &cuts.collect::<Vec<_>>()).unwrap();
        let (x, selector) = (dense(&shape), Selector::Index(self.items.clone()));
        let selector = if self.is_padded {
            selector.padded()
        } else {
            selector
        };
        let selected = x.at(&selector);
        let (found, expected) = (
            self.with_index(|index| grid.split(index, &self.value_shape)),
            selected.split(&self.sizes, &self.value_shape),
        );
        let (pieces, mut expected): (Vec<Piece>, _) = match (found, expected) {
            (Ok(pieces), Ok(expected)) => (pieces.collect(), expected),
            (Err(error), Err(broken)) => {
                let is_named = |rule: &reference::Rule| rule.label() == error.rule();
                let is_broken = error.rule() == "M4" || broken.rules().iter().any(is_named);
                assert!(is_broken, "{error}, and not {broken}");
                return None;
            }
            (found, expected) => panic!("{found:?}, and not {expected:?}"),
        };
        for piece in &pieces {
            let mut expected = expected.remove(piece.chunk()).expect("one piece at most");
            // Only the order of the writes to one element counts.
            let mut writes = self.writes_of(piece);
            for writes in [&mut writes, &mut expected.writes] {
                writes.sort_by(|a, b| a.0.cmp(&b.0));
            }
            assert_eq!(writes, expected.writes, "{piece:?}");
            assert_eq!(piece.covers_chunk(), expected.covers_chunk, "{piece:?}");
        }
        assert!(expected.is_empty(), "no piece for {expected:?}");
        self.check_running(&grid, selected, &pieces);
        Some(pieces)
    }

    /// What the items of a piece say, as the reference reads them.
    fn writes_of(&self, piece: &Piece) -> Vec<(Vec<usize>, Vec<usize>)> {
        let extents = self.sizes.iter().zip(piece.chunk());
        let chunk: Vec<usize> = extents.map(|(sizes, &number)| sizes[number]).collect();
        let select = |shape: &[usize], items: &[chunks::Item]| {
            let mut coordinates = Vec::new();
            for_each_coordinate(shape, |at| coordinates.push(at.to_vec()));
            let index = Selector::Index(items.iter().map(as_reference).collect());
            (index.select(&dense(shape)).unwrap(), coordinates)
        };
        let (target, in_chunk) = select(&chunk, piece.index_items());
        let (part, in_value) = select(&self.value_shape, piece.part_items());
        reference::check_broadcast(part.shape(), target.shape()).unwrap();
        let mut writes = Vec::new();
        for_each_coordinate(target.shape(), |at| {
            let from = part.position(&broadcast_coordinate(part.shape(), at));
            writes.push((
                in_chunk[target.position(at)].clone(),
                in_value[from].clone(),
            ));
        });
        writes
    }

    /// P2: the pieces run on the optimized crate, last first, and then read the selection back.
    fn check_running(&self, grid: &Grid, selected: reference::Indexed, pieces: &[Piece]) {
        let mut x = vec![0u32; numel(grid.shape())];
        let value: Vec<u32> = (1..).take(numel(&self.value_shape)).collect();
        let (mut expected, meta) = (bytes_of(&x), dense(&self.value_shape));
        let whole_value = reference::Value::tensor(meta, bytes_of(&value));
        selected.assign(&mut expected, &whole_value).unwrap();

        let value = View::from_slice(&value, &self.value_shape).unwrap();
        let mut whole = ViewMut::from_slice(&mut x, grid.shape()).unwrap();
        for piece in pieces.iter().rev() {
            let mut chunk = whole.slice_mut(&bounds_of(piece)).unwrap();
            piece.assign(&mut chunk, &value).unwrap();
        }
        assert_eq!(bytes_of(&whole.view().to_vec().unwrap()), expected);

        let pieces = self.with_index(|index| grid.split_read(index)).unwrap();
        let mut read = vec![0; numel(pieces.target_shape())];
        let mut out = ViewMut::from_slice(&mut read, pieces.target_shape()).unwrap();
        for piece in pieces {
            let chunk = whole.slice(&bounds_of(&piece)).unwrap();
            let shape = chunk.selected_shape(&piece.index()).unwrap();
            let mut taken = vec![0; numel(&shape)];
            let mut taken = ViewMut::from_slice(&mut taken, &shape).unwrap();
            chunk.gather(&piece.index(), &mut taken).unwrap();
            out.assign(&piece.part(), &taken.view()).unwrap();
        }
        assert_eq!(bytes_of(&read), selected.take(&expected).unwrap().bytes);
    }

    fn with_index<R>(&self, call: impl FnOnce(&Index) -> setitem::Result<R>) -> setitem::Result<R> {
        let arrays = self.items.iter().filter_map(|item| match item {
            Item::Array(shape, entries) => {
                Some(View::from_slice(entries, shape).map(View::into_dyn))
            }
            Item::Mask(shape, entries) => {
                Some(View::from_slice(entries, shape).map(View::into_dyn))
            }
            _ => None,
        });
        let arrays = arrays.collect::<setitem::Result<Vec<_>>>()?;
        let (mut index, mut arrays) = (Index::new(), arrays.iter());
        for item in &self.items {
            match *item {
                Item::Int(position) => index.push(position),
                Item::Slice(start, end, step) => index.push_slice(start, end, step),
                Item::NewAxis => index.push_new_axis(),
                Item::Ellipsis => index.push_ellipsis(),
                Item::Array(..) | Item::Mask(..) => index.push(arrays.next().unwrap()),
            };
        }
        match self.is_padded {
            true => call(&index.padded()),
            false => call(&index),
        }
    }
}

/// The sizes of the chunks of one axis, and the one size that gives them if there is to be one.
fn cut(dice: &mut Dice, extent: usize) -> (Vec<usize>, Option<usize>) {
    let every = dice.one_in(2).then(|| 1 + dice.below(extent.min(4) + 1));
    let (mut sizes, mut left) = (Vec::new(), extent);
    while left > 0 {
        sizes.push(
            every
                .unwrap_or_else(|| left - dice.below(left + 1))
                .min(left),
        );
        left -= sizes[sizes.len() - 1];
    }
    (sizes, every)
}

fn dense(shape: &[usize]) -> Meta {
    Meta::dense(DType::U32, shape)
}

fn bytes_of(elements: &[u32]) -> Vec<u8> {
    elements.iter().flat_map(|n| n.to_le_bytes()).collect()
}

fn bounds_of(piece: &Piece) -> Index<'static> {
    let mut index = Index::new();
    for bounds in piece.bounds() {
        index.push_slice(Some(bounds.start as i64), Some(bounds.end as i64), None);
    }
    index
}

fn as_reference(item: &chunks::Item) -> Item {
    match item {
        &chunks::Item::At(position) => Item::Int(position as i64),
        &chunks::Item::Slice { start, end, step } => {
            Item::Slice(Some(start as i64), end.map(|end| end as i64), Some(step))
        }
        chunks::Item::Array { shape, positions } => {
            let positions = positions.iter().map(|&position| position as i64);
            Item::Array(shape.clone(), positions.collect())
        }
        chunks::Item::NewAxis => Item::NewAxis,
        chunks::Item::Ellipsis => Item::Ellipsis,
        chunks::Item::True => Item::Mask(Vec::new(), vec![true]),
    }
}
