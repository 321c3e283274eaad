//! The field `scatter` of a subject's declaration.

use crate::base::scatter::{Scales, Scatter, Strided};
use crate::base::wire::{Wide, numeric_dtype};
use crate::case::wire::{reduction_name, reduction_named};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use setitem_reference::DType;

/// Nothing in it is a remark, since a misspelt option would leave tests out.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub(super) struct WireScatter {
    padding: Option<Wide<i64>>,
    reduce: Option<String>,
    repeats: Option<bool>,
    strided: Option<Json>,
    scales: Option<Scales>,
    value_dtypes: Vec<String>,
    widths: Vec<usize>,
}

impl From<Scatter> for WireScatter {
    fn from(form: Scatter) -> WireScatter {
        WireScatter {
            padding: form.padding.map(Wide),
            reduce: form.reduce.map(reduction_name),
            repeats: form.repeats,
            strided: Some(match form.strided {
                Strided::No => false.into(),
                Strided::Rows => "rows".into(),
                Strided::Any => true.into(),
            }),
            scales: form.scales,
            value_dtypes: form.value_dtypes.iter().map(DType::to_string).collect(),
            widths: form.widths,
        }
    }
}

impl TryFrom<WireScatter> for Scatter {
    type Error = anyhow::Error;

    fn try_from(wire: WireScatter) -> Result<Scatter> {
        let value_dtypes = wire.value_dtypes.iter().map(|name| numeric_dtype(name));
        Ok(Scatter {
            padding: wire.padding.map(|Wide(slot)| slot),
            reduce: wire.reduce.as_deref().map(reduction_named).transpose()?,
            repeats: wire.repeats,
            strided: match wire.strided {
                None | Some(Json::Bool(false)) => Strided::No,
                Some(Json::Bool(true)) => Strided::Any,
                Some(word) if word == "rows" => Strided::Rows,
                Some(other) => bail!("`strided` is {other}, and not true, false or \"rows\""),
            },
            scales: wire.scales,
            value_dtypes: value_dtypes.collect::<Result<_>>()?,
            widths: wire.widths,
        })
    }
}
