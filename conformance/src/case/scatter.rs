//! Cases of the form `cache[slots] = rows`: taking one apart, and putting one together between guard rows.

use super::generate::reach;
use super::usage::{DROPPED, MEMORY_AFTER_X, OFFSET, REPEATED, REPEATED_UPDATE, STRIDES};
use super::{Case, Operation};
use crate::base::element::buffer_of;
use crate::base::facts::Facts;
use crate::base::scatter::{Scatter, Strided};
use anyhow::{Context, ensure};
use setitem_reference::{DType, Dense, Factor, Item, Meta, Options, Scalar, Selector, Value};

/// What guard rows and gaps hold. It is small, so that sums and products with it stay exact.
const GUARD: Scalar = Scalar::Int(3);
/// A padding slot further before the cache than this gets no guard row of its own.
const MAX_GUARD_ROWS: i64 = 4;
/// The cases of a wider kernel would pass the limit on elements.
const MAX_WIDTH: usize = 1 << 15;

/// What varies between the cases of one form.
#[derive(Clone, PartialEq)]
pub(crate) struct Operands {
    pub cache: Dense,
    pub spacing: Spacing,
    pub slots: Vec<i64>,
    pub value: Dense,
    pub scale: Option<Dense>,
    pub route: u32,
}

/// The layout of a cache, whatever its shape: each axis from the innermost, and what is added to its stride.
#[derive(Clone, PartialEq)]
pub(crate) struct Spacing(pub Vec<(usize, usize)>);

impl Spacing {
    pub fn dense(rank: usize) -> Spacing {
        Spacing((0..rank).rev().map(|axis| (axis, 0)).collect())
    }

    fn of(meta: &Meta) -> Spacing {
        let (Spacing(mut axes), mut next) = (Spacing::dense(meta.shape.len()), 1usize);
        axes.sort_by_key(|&(axis, _)| (meta.strides[axis], meta.shape[axis]));
        for (axis, gap) in &mut axes {
            // The stride of an extent of 1 may be any number, and takes no memory to have.
            let stride = meta.strides[*axis].unsigned_abs().min(reach(meta) + 64);
            *gap = stride.saturating_sub(next);
            next = (next + *gap) * meta.shape[*axis];
        }
        Spacing(axes)
    }

    pub fn strides(&self, shape: &[usize]) -> Vec<isize> {
        let (mut strides, mut next) = (vec![0; shape.len()], 1);
        for &(axis, gap) in &self.0 {
            strides[axis] = (next + gap) as isize;
            next = (next + gap) * shape[axis];
        }
        strides
    }
}

/// The most times that one row is written.
pub(crate) fn most_repeats(slots: &[i64], padding: Option<i64>) -> usize {
    let mut written = Vec::from_iter(slots.iter().filter(|&&slot| Some(slot) != padding));
    written.sort_unstable();
    let runs = written.chunk_by(|a, b| a == b);
    runs.map(<[_]>::len).max().unwrap_or(0)
}

impl Scatter {
    /// Finds a declaration that no valid case has, for a cache of these dtypes.
    pub(crate) fn check(&self, dtypes: &[DType]) -> anyhow::Result<()> {
        if let Some(slot) = self.padding {
            ensure!(
                !(0..Scatter::MAX_ROWS as i64).contains(&slot),
                "`padding` is {slot}, which may be a row of the cache; it must be negative, or at least {}",
                Scatter::MAX_ROWS
            );
        }
        ensure!(
            self.widths.iter().all(|own| (1..=MAX_WIDTH).contains(own)),
            "each of `widths` must be from 1 to {MAX_WIDTH}"
        );
        ensure!(!dtypes.is_empty(), "the cache has no dtype");
        let one = |dtype, shape: &[usize]| Dense::new(dtype, shape, &[0]);
        let shape = vec![1; self.rank()];
        for &dtype in dtypes {
            for from in self.value_dtypes_for(dtype) {
                let case = self.case(Operands {
                    cache: one(dtype, &shape),
                    spacing: Spacing::dense(self.rank()),
                    slots: vec![0],
                    value: one(from, &shape),
                    scale: self.scales.map(|own| one(DType::F32, &own.shape(&shape))),
                    route: 0,
                });
                let context = || format!("no such write of {from} to {dtype} is valid");
                case.answer().with_context(context)?;
            }
        }
        Ok(())
    }

    pub(crate) fn case(&self, operands: Operands) -> Case {
        let Operands {
            cache,
            spacing,
            slots,
            value,
            scale,
            route,
        } = operands;
        let (dtype, strides) = (cache.dtype, spacing.strides(&cache.shape));
        let guard_rows = -self.padding.unwrap_or(0).clamp(-MAX_GUARD_ROWS, -1);
        let guard = guard_rows as usize * strides[0] as usize;
        let x = Meta {
            strides,
            offset: guard,
            ..cache.meta()
        };
        let mut memory = buffer_of(dtype, vec![GUARD.to_bits(dtype); reach(&x) + guard]);
        for (from, to) in x.positions().into_iter().enumerate() {
            dtype.store(&mut memory, to, dtype.load(&cache.bytes, from));
        }

        // Only a case that has padding counts as a test of it.
        let is_padded = slots.iter().any(|&slot| Some(slot) == self.padding);
        let index = Selector::Index(vec![Item::Array(vec![slots.len()], slots)]);
        let selector = if is_padded { index.padded() } else { index };
        let options = Options {
            scale: scale.map(|scale| Factor::Tensor {
                meta: scale.meta(),
                buffer: Some(scale.bytes),
            }),
            reduction: self.reduce,
            ..Options::default()
        };
        let converts = value.dtype != dtype;
        let value = Value::tensor(value.meta(), value.bytes);
        let operation = match (options.is_scaled(), self.reduce, converts) {
            (false, None, false) => Operation::Assign(value),
            (false, None, true) => Operation::AssignCast(value),
            (false, Some(reduction), false) => Operation::Accumulate(reduction, value),
            _ => Operation::AssignWith(options, value),
        };
        Case {
            route,
            ..Case::new(x, memory, selector, operation)
        }
    }

    /// Those of a case of this form. Any other case has none.
    pub(crate) fn operands(&self, case: &Case) -> Option<Operands> {
        let (x, options) = (&case.x, case.options());
        let (Selector::Index(items) | Selector::Padded(items)) = &case.selector else {
            return None;
        };
        let [Item::Array(own_shape, slots)] = &items[..] else {
            return None;
        };
        let is_plain_write = !matches!(case.operation, Operation::OutOfPlace(_))
            && (options.reduction, &options.mask, &options.offset) == (self.reduce, &None, &None);
        let has_shape = x.shape.len() == self.rank()
            && own_shape.len() == 1
            && !(x.shape.contains(&0) || slots.is_empty())
            && (self.widths.is_empty() || self.widths.contains(&x.shape[self.rank() - 1]));
        let is_slot = |&slot: &i64| match usize::try_from(slot) {
            Ok(row) if row < x.shape[0] => true,
            _ => case.is_padded() && Some(slot) == self.padding,
        };
        let fits = is_plain_write
            && has_shape
            && slots.iter().all(is_slot)
            && (self.has_repeats() || most_repeats(slots, self.padding) <= 1);
        let cache = fits.then(|| Dense::read(&case.memory, x))?.ok()?;

        let dense = x.strides.iter().zip(cache.meta().strides);
        let free_axes = match self.strided {
            Strided::No => 0,
            Strided::Rows => 1,
            Strided::Any => x.shape.len(),
        };
        let shape = [&[slots.len()], &x.shape[1..]].concat();
        let value = dense_tensor(case.value()?, &shape)?;
        let scale = match (&options.scale, self.scales) {
            (None, None) => None,
            (Some(scale), Some(scales)) => {
                Some(dense_tensor(&scale.as_value(), &scales.shape(&shape))?)
            }
            _ => return None,
        };
        let fits = dense.skip(free_axes).all(|(&own, usual)| own == usual)
            && self.value_dtypes_for(x.dtype).contains(&value.dtype)
            && scale.iter().all(|scale| scale.dtype == DType::F32);
        fits.then(|| Operands {
            cache,
            spacing: Spacing::of(x),
            slots: slots.clone(),
            value,
            scale,
            route: case.route,
        })
    }
}

fn dense_tensor(value: &Value, shape: &[usize]) -> Option<Dense> {
    let Value::Tensor {
        meta,
        buffer: Some(buffer),
        selector,
    } = value
    else {
        return None;
    };
    let is_dense =
        *selector == Selector::ALL && meta.strides == Meta::dense(meta.dtype, shape).strides;
    (is_dense && meta.shape == shape).then(|| Dense::read(buffer, meta).ok())?
}

impl Facts {
    /// For a shrunk scatter. Guard rows, a reduction and a scale are in all of its tests, so they explain least.
    pub fn blame_what_varies(&mut self) {
        self.uses
            .retain(|usage| ![OFFSET, MEMORY_AFTER_X].contains(usage));
        let mut varying = [DROPPED, REPEATED_UPDATE, REPEATED, STRIDES].into_iter();
        let found = varying.find(|usage| self.uses.contains(usage));
        self.narrowest = Vec::from_iter(found.map(|(rule, _)| rule).or(self.narrowest_rule()));
    }
}
