//! Edits that keep a case in the form of a scatter, with its guard rows. The general ones would leave it.

use crate::base::element::counting;
use crate::base::scatter::{Scales, Scatter};
use crate::case::Case;
use crate::case::scatter::{Operands, Spacing, most_repeats};
use setitem_reference::{Dense, for_each_coordinate, numel};

/// Entries of an axis beyond these are reached by halving it first.
const EDITED_ENTRIES: usize = 8;

#[derive(Clone)]
enum Edit {
    /// Keeps these rows of the value, with their slots.
    Slots(Vec<usize>),
    /// Keeps these rows of the cache, among which are all that have a slot.
    Rows(Vec<usize>),
    /// Keeps these heads or columns, by their axis.
    Within(usize, Vec<usize>),
    /// No padding and no repeats: the slots count up.
    DistinctSlots,
    Spacing(Spacing),
    PlainCache,
    PlainValue,
    PlainScale,
    Route(u32),
}

impl Scatter {
    /// As [`Case::simpler`]. No edit undoes one that comes before it, so taking one again and again comes to an end.
    pub(crate) fn simpler(&self, case: &Case) -> impl Iterator<Item = Case> + use<> {
        let (form, operands) = (self.clone(), self.operands(case));
        let edits = operands.as_ref().map_or(Vec::new(), |own| self.edits(own));
        edits.into_iter().filter_map(move |edit| {
            let before = operands.as_ref()?;
            let after = form.edited(before.clone(), edit)?;
            (after != *before).then(|| form.case(after))
        })
    }

    fn edits(&self, operands: &Operands) -> Vec<Edit> {
        let Operands { cache, slots, .. } = operands;
        let mut edits = Vec::from_iter(parts(slots.len()).into_iter().map(Edit::Slots));
        let used = (0..cache.shape[0]).filter(|&row| slots.contains(&(row as i64)));
        edits.push(Edit::Rows(used.collect()));
        for axis in 1..cache.shape.len() {
            let mut kept = parts(cache.shape[axis]);
            let narrower = self.widths.iter().filter(|&&own| own < cache.shape[axis]);
            kept.extend(narrower.map(|&width| (0..width).collect()));
            edits.extend(kept.into_iter().map(|kept| Edit::Within(axis, kept)));
        }
        edits.extend(parts(cache.shape[0]).into_iter().map(Edit::Rows));
        if most_repeats(slots, None) > 1 || slots.iter().any(|&slot| Some(slot) == self.padding) {
            edits.push(Edit::DistinctSlots);
        }

        let (Spacing(axes), Spacing(dense)) =
            (&operands.spacing, Spacing::dense(cache.shape.len()));
        let mut in_order = axes.clone();
        in_order.sort_by_key(|&(axis, _)| std::cmp::Reverse(axis));
        let mut spacings = vec![dense, in_order];
        for (k, &(axis, gap)) in axes.iter().enumerate() {
            let with = |gap| [&axes[..k], &[(axis, gap)], &axes[k + 1..]].concat();
            spacings.extend((0..gap.min(2)).map(with));
        }
        edits.extend(spacings.into_iter().map(Spacing).map(Edit::Spacing));
        edits.extend([Edit::PlainCache, Edit::PlainValue, Edit::PlainScale]);
        edits.extend([0, 1].map(|kept| Edit::Route(operands.route & kept)));
        edits
    }

    fn edited(&self, mut operands: Operands, edit: Edit) -> Option<Operands> {
        let Operands {
            cache,
            slots,
            value,
            scale,
            spacing,
            route,
        } = &mut operands;
        let mut keep_scales = |axis, kept: &[usize]| {
            let runs_along = match self.scales? {
                Scales::Tensor => return None,
                Scales::Row => 0,
                Scales::Head | Scales::Column => 1,
            };
            Some(keep(
                scale.as_mut().filter(|_| axis == runs_along)?,
                0,
                kept,
            ))
        };
        match edit {
            Edit::Slots(kept) => {
                *slots = kept.iter().map(|&k| slots[k]).collect();
                keep(value, 0, &kept);
                keep_scales(0, &kept);
            }
            Edit::Rows(kept) => {
                for slot in slots.iter_mut().filter(|slot| Some(**slot) != self.padding) {
                    *slot = kept.binary_search(&(*slot as usize)).ok()? as i64;
                }
                keep(cache, 0, kept.first().map_or(&[0], |_| &kept[..]));
            }
            Edit::Within(axis, kept) => {
                keep(cache, axis, &kept);
                keep(value, axis, &kept);
                keep_scales(axis, &kept);
            }
            Edit::DistinctSlots => {
                let rows = Vec::from_iter((0..cache.shape[0]).cycle().take(slots.len()));
                keep(cache, 0, &rows);
                *slots = (0..slots.len() as i64).collect();
            }
            Edit::PlainCache => cache.bytes.fill(0),
            Edit::PlainValue => count_up(value),
            Edit::PlainScale => count_up(scale.as_mut()?),
            Edit::Route(bits) => *route = bits,
            Edit::Spacing(plainer) => {
                let weight = |spacing: &Spacing| {
                    let strides = spacing.strides(&cache.shape);
                    let is_permuted = !strides.iter().rev().is_sorted();
                    (is_permuted, strides.iter().sum::<isize>())
                };
                *spacing = (weight(&plainer) < weight(spacing)).then_some(plainer)?;
            }
        }
        Some(operands)
    }
}

/// Shorter choices from `0..extent`, the boldest first. Ever finer cuts close in on a threshold in few steps.
fn parts(extent: usize) -> Vec<Vec<usize>> {
    let cuts = (1..=extent.ilog2()).map(|power| extent >> power);
    let mut parts = Vec::new();
    for cut in [extent - 1].into_iter().chain(cuts).filter(|&cut| cut > 0) {
        parts.extend([0..extent - cut, cut..extent].map(Vec::from_iter));
    }
    let inner = 1..(extent - 1).min(EDITED_ENTRIES);
    parts.extend(inner.map(|lost| (0..extent).filter(|&k| k != lost).collect()));
    parts
}

fn keep(tensor: &mut Dense, axis: usize, kept: &[usize]) {
    let (old, mut elements) = (tensor.meta(), Vec::new());
    tensor.shape[axis] = kept.len();
    for_each_coordinate(&tensor.shape, |at| {
        let mut from = at.to_vec();
        from[axis] = kept[at[axis]];
        elements.push(tensor.dtype.load(&tensor.bytes, old.position(&from)));
    });
    *tensor = Dense::new(tensor.dtype, &tensor.shape, &elements);
}

fn count_up(tensor: &mut Dense) {
    tensor.bytes = counting(tensor.dtype, 1, numel(&tensor.shape));
}
