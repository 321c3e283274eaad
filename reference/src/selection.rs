//! The three ways to name a selection, and the one thing that they all come to.

use crate::index_arrays::{Lookup, select_with_arrays};
use crate::{Attributes, Item, Meta, Result, for_each_coordinate, lower, parse_index};

/// What stands between the brackets of `x[...]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// Rules S.
    Attributes(Attributes),
    /// Rules I and F.
    Index(Vec<Item>),
    /// An index as Python writes it (I5).
    Text(String),
}

/// A map from the coordinates of the target shape to positions in the buffer of `x`.
#[derive(Clone, Debug)]
pub struct Selection {
    pub(crate) view: Meta,
    /// What each index array adds to a position of `view`.
    pub(crate) lookups: Vec<Lookup>,
}

impl Selector {
    /// Selects all of `x`.
    pub const ALL: Selector = Selector::Index(Vec::new());

    /// Checks the selector against the shape of `x`, and says what it selects.
    pub fn select(&self, x: &Meta) -> Result<Selection> {
        match self {
            Selector::Text(text) => Selector::Index(parse_index(text)?).select(x),
            Selector::Index(items) if items.iter().any(Item::is_array) => {
                select_with_arrays(items, x)
            }
            Selector::Index(items) => Selector::Attributes(lower(items, &x.shape)?).select(x),
            Selector::Attributes(attributes) => Ok(Selection {
                view: attributes.view(x)?,
                lookups: Vec::new(),
            }),
        }
    }

    /// I3: the attributes that select the same from a tensor of this shape.
    pub fn attributes(&self, shape: &[usize]) -> Result<Attributes> {
        match self {
            Selector::Attributes(attributes) => Ok(attributes.clone()),
            Selector::Index(items) => lower(items, shape),
            Selector::Text(text) => lower(&parse_index(text)?, shape),
        }
    }
}

impl Selection {
    /// The target shape.
    pub fn shape(&self) -> &[usize] {
        &self.view.shape
    }

    /// Where the element at a coordinate of the target shape is.
    pub fn position(&self, at: &[usize]) -> usize {
        let moves = self.lookups.iter().map(|lookup| lookup.distance(at));
        moves.fold(self.view.position(at), usize::wrapping_add_signed)
    }

    /// The position of every selected element, in row-major order.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = Vec::new();
        for_each_coordinate(self.shape(), |at| positions.push(self.position(at)));
        positions
    }

    /// I4: the selection as a view, unless it has index arrays or masks.
    pub fn view(&self) -> Option<&Meta> {
        self.lookups.is_empty().then_some(&self.view)
    }
}
