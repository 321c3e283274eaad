//! The fields that format 2 adds to a case. In format 1 the same names are remarks, and may hold anything.

use crate::base::element::{from_json, to_json};
use crate::base::wire::Small;
use crate::case::wire::{WireMask, reduction_name};
use crate::case::{Case, Operation};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use setitem_reference::{DType, Dense, Reduction, cast};

pub(super) const FIELDS: [&str; 4] = ["padded", "reduction", "mask", "scale"];

#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Added {
    pub padded: Option<bool>,
    reduction: Option<String>,
    mask: Option<WireMask>,
    scale: Option<Small>,
}

impl Added {
    pub fn of(case: &Case) -> Added {
        let mut added = Added {
            padded: (case.format() > 1).then_some(case.padded),
            ..Added::default()
        };
        match &case.operation {
            Operation::Accumulate(op, _) => added.reduction = Some(reduction_name(*op)),
            Operation::AssignWhere(mask, _) => added.mask = Some(mask.into()),
            Operation::AssignScaled(scale, _) => {
                added.scale = Some(Small(to_json(scale.to_bits().into(), DType::F64)))
            }
            _ => {}
        }
        added
    }

    /// A field that is left once the operation has taken its own.
    pub fn unused(&self) -> Option<&'static str> {
        let are_left = [
            self.reduction.is_some(),
            self.mask.is_some(),
            self.scale.is_some(),
        ];
        Some(FIELDS[1 + are_left.iter().position(|&is_left| is_left)?])
    }

    pub fn reduction(&mut self) -> Result<Reduction> {
        let name = self.reduction.take().context("`reduction` is missing")?;
        let known = Reduction::ALL.map(reduction_name);
        let found = known.iter().position(|own| *own == name);
        let unknown = || format!("reduction {name:?} is not one of {}", known.join(", "));
        Ok(Reduction::ALL[found.with_context(unknown)?])
    }

    pub fn mask(&mut self) -> Result<Dense> {
        Ok(self.mask.take().context("`mask` is missing")?.into())
    }

    /// Before format 3, a scale is a float32.
    pub fn scale(&mut self, format: u32) -> Result<f64> {
        let number = self.scale.take().context("`scale` is missing")?;
        let dtype = if format < 3 { DType::F32 } else { DType::F64 };
        let bits = from_json(&number.0, dtype).context("in `scale`")?;
        Ok(f64::from_bits(cast(bits, dtype, DType::F64) as u64))
    }
}
