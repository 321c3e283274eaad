//! The `options` of the operation `assign_with`. Nothing in them is a remark, since a misspelt option would change the case.

use super::field;
use crate::base::element::{from_json, to_json};
use crate::base::wire::{Hex, PerAxis, Small, Wide, numeric_dtype, widen};
use crate::case::wire::{WireMask, read_layout, reduction_name, reduction_named};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use setitem_reference::{DType, Factor, Options};

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub(super) struct WireOptions {
    /// A number, or a [`WireTensor`].
    scale: Option<Box<RawValue>>,
    offset: Option<Box<RawValue>>,
    mask: Option<WireMask>,
    reduction: Option<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WireTensor {
    dtype: String,
    shape: PerAxis<usize>,
    strides: Option<PerAxis<isize>>,
    offset: Option<Wide<usize>>,
    memory: Option<Hex>,
    in_x: Option<bool>,
}

impl From<&Options> for WireOptions {
    fn from(options: &Options) -> WireOptions {
        WireOptions {
            scale: options.scale.as_ref().map(write_factor),
            offset: options.offset.as_ref().map(write_factor),
            mask: options.mask.as_ref().map(Into::into),
            reduction: options.reduction.map(reduction_name),
        }
    }
}

impl TryFrom<WireOptions> for Options {
    type Error = anyhow::Error;

    fn try_from(wire: WireOptions) -> Result<Options> {
        let factor = |name, text: Option<Box<RawValue>>| {
            text.map(|text| read_factor(name, &text)).transpose()
        };
        Ok(Options {
            scale: factor("scale", wire.scale)?,
            offset: factor("offset", wire.offset)?,
            mask: wire.mask.map(Into::into),
            reduction: wire.reduction.as_deref().map(reduction_named).transpose()?,
        })
    }
}

fn write_factor(factor: &Factor) -> Box<RawValue> {
    let text = match factor {
        Factor::Number(number) => to_raw_value(&to_json(number.to_bits().into(), DType::F64)),
        Factor::Tensor { meta, buffer } => to_raw_value(&WireTensor {
            dtype: meta.dtype.to_string(),
            shape: widen(&meta.shape),
            strides: Some(widen(&meta.strides)),
            offset: Some(Wide(meta.offset)),
            memory: buffer.clone().map(Hex),
            in_x: Some(buffer.is_none()),
        }),
    };
    text.expect("it has only string keys")
}

fn read_factor(name: &str, text: &RawValue) -> Result<Factor> {
    if !text.get().starts_with('{') {
        let Small(number) = field(name, text)?;
        let bits = from_json(&number, DType::F64).with_context(|| format!("in `{name}`"))?;
        return Ok(Factor::Number(f64::from_bits(bits as u64)));
    }
    let tensor: WireTensor = field(name, text)?;
    ensure!(
        tensor.memory.is_some() != (tensor.in_x == Some(true)),
        "`{name}` needs either `memory` or `\"in_x\": true`"
    );
    Ok(Factor::Tensor {
        meta: read_layout(
            numeric_dtype(&tensor.dtype)?,
            tensor.shape,
            tensor.strides,
            tensor.offset,
        ),
        buffer: tensor.memory.map(|Hex(bytes)| bytes),
    })
}
