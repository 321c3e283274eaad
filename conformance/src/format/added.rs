//! The fields that formats 2 and 3 add to a case. In an earlier format the same names are remarks, and may hold anything.

use super::field;
use super::options::WireOptions;
use crate::base::element::{from_json, to_json};
use crate::base::wire::Small;
use crate::case::wire::{WireMask, reduction_name, reduction_named};
use crate::case::{Case, Operation};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use setitem_reference::{DType, Dense, Options, Reduction, cast};

/// Each field, with the format that added it.
pub(super) const FIELDS: [(&str, u32); 5] = [
    ("padded", 2),
    ("reduction", 2),
    ("mask", 2),
    ("scale", 2),
    ("options", 3),
];

#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Added {
    pub padded: Option<bool>,
    reduction: Option<String>,
    mask: Option<WireMask>,
    scale: Option<Small>,
    /// As text, since in format 2 it is a remark.
    options: Option<Box<RawValue>>,
}

impl Added {
    pub fn of(case: &Case) -> Added {
        let mut added = Added {
            padded: (case.format() > 1).then_some(case.is_padded()),
            ..Added::default()
        };
        match &case.operation {
            Operation::Accumulate(op, _) => added.reduction = Some(reduction_name(*op)),
            Operation::AssignWhere(mask, _) => added.mask = Some(mask.into()),
            Operation::AssignScaled(scale, _) => {
                added.scale = Some(Small(to_json(scale.to_bits().into(), DType::F64)))
            }
            Operation::AssignWith(options, _) => {
                added.options = to_raw_value(&WireOptions::from(options)).ok()
            }
            _ => {}
        }
        added
    }

    /// A field that is left once the operation has taken its own.
    pub fn unused(&self, format: u32) -> Option<&'static str> {
        let are_left = [
            self.reduction.is_some(),
            self.mask.is_some(),
            self.scale.is_some(),
            self.options.is_some() && format > 2,
        ];
        Some(FIELDS[1 + are_left.iter().position(|&is_left| is_left)?].0)
    }

    pub fn reduction(&mut self) -> Result<Reduction> {
        reduction_named(&self.reduction.take().context("`reduction` is missing")?)
    }

    pub fn options(&mut self) -> Result<Options> {
        let text = self.options.take().context("`options` is missing")?;
        field::<WireOptions>("options", &text)?
            .try_into()
            .context("in `options`")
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
