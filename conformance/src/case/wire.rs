//! The JSON forms of items, scalars and tensors.

use crate::base::wire::{AtMost, Hex, PerAxis, Wide, narrow, numeric_dtype, widen};
use crate::base::{MAX_AXES, MAX_ELEMENTS};
use anyhow::Context;
use serde::{Deserialize, Serialize};
use setitem_reference::{DType, Dense, Item, Meta, Reduction, Scalar};

/// As in case files, and as NumPy names the function.
pub(crate) fn reduction_name(reduction: Reduction) -> String {
    format!("{reduction:?}").to_lowercase()
}

pub(crate) fn reduction_named(name: &str) -> anyhow::Result<Reduction> {
    let known = Reduction::ALL.map(reduction_name);
    let found = known.iter().position(|own| own == name);
    let unknown = || format!("reduction {name:?} is not one of {}", known.join(", "));
    Ok(Reduction::ALL[found.with_context(unknown)?])
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WireMask {
    shape: AtMost<usize, MAX_AXES>,
    entries: AtMost<bool, MAX_ELEMENTS>,
}

impl From<&Dense> for WireMask {
    fn from(mask: &Dense) -> WireMask {
        WireMask {
            shape: AtMost(mask.shape.clone()),
            entries: mask.bytes.iter().map(|&byte| byte != 0).collect(),
        }
    }
}

impl From<WireMask> for Dense {
    fn from(WireMask { shape, entries }: WireMask) -> Dense {
        Dense {
            dtype: DType::Bool,
            shape: shape.0,
            bytes: entries.0.into_iter().map(u8::from).collect(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WireItem {
    Int(Wide<i64>),
    Slice([Option<Wide<i64>>; 3]),
    NewAxis,
    Ellipsis,
    Array {
        shape: AtMost<usize, MAX_AXES>,
        entries: AtMost<Wide<i64>, MAX_ELEMENTS>,
    },
    Mask(WireMask),
}

impl From<&Item> for WireItem {
    fn from(item: &Item) -> WireItem {
        match item.clone() {
            Item::Int(index) => WireItem::Int(Wide(index)),
            Item::Slice(start, end, step) => {
                WireItem::Slice([start, end, step].map(|n| n.map(Wide)))
            }
            Item::NewAxis => WireItem::NewAxis,
            Item::Ellipsis => WireItem::Ellipsis,
            Item::Array(shape, entries) => WireItem::Array {
                shape: AtMost(shape),
                entries: widen(&entries),
            },
            Item::Mask(shape, entries) => WireItem::Mask(WireMask {
                shape: AtMost(shape),
                entries: AtMost(entries),
            }),
        }
    }
}

impl From<WireItem> for Item {
    fn from(item: WireItem) -> Item {
        match item {
            WireItem::Int(index) => Item::Int(index.0),
            WireItem::Slice(parts) => {
                let [start, end, step] = parts.map(|part| part.map(|n| n.0));
                Item::Slice(start, end, step)
            }
            WireItem::NewAxis => Item::NewAxis,
            WireItem::Ellipsis => Item::Ellipsis,
            WireItem::Array { shape, entries } => Item::Array(shape.0, narrow(entries)),
            WireItem::Mask(mask) => Item::Mask(mask.shape.0, mask.entries.0),
        }
    }
}

/// An `f64` as its eight bytes, little-endian like all memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct FloatBits(
    #[serde(serialize_with = "const_hex::serde::no_prefix::serialize")]
    #[serde(deserialize_with = "const_hex::serde::deserialize")]
    [u8; 8],
);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WireScalar {
    Bool(bool),
    Int(Wide<i128>),
    Float(FloatBits),
    Complex([FloatBits; 2]),
}

impl From<&Scalar> for WireScalar {
    fn from(scalar: &Scalar) -> WireScalar {
        let bits = |float: f64| FloatBits(float.to_le_bytes());
        match *scalar {
            Scalar::Bool(b) => WireScalar::Bool(b),
            Scalar::Int(i) => WireScalar::Int(Wide(i)),
            Scalar::Float(f) => WireScalar::Float(bits(f)),
            Scalar::Complex(re, im) => WireScalar::Complex([re, im].map(bits)),
        }
    }
}

impl From<WireScalar> for Scalar {
    fn from(scalar: WireScalar) -> Scalar {
        let float = |bits: FloatBits| f64::from_le_bytes(bits.0);
        match scalar {
            WireScalar::Bool(b) => Scalar::Bool(b),
            WireScalar::Int(i) => Scalar::Int(i.0),
            WireScalar::Float(f) => Scalar::Float(float(f)),
            WireScalar::Complex([re, im]) => Scalar::Complex(float(re), float(im)),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WireDense {
    dtype: String,
    shape: PerAxis<usize>,
    memory: Hex,
}

impl From<&Dense> for WireDense {
    fn from(dense: &Dense) -> WireDense {
        let Dense {
            dtype,
            shape,
            bytes,
        } = dense;
        WireDense {
            dtype: dtype.to_string(),
            shape: widen(shape),
            memory: Hex(bytes.clone()),
        }
    }
}

impl TryFrom<WireDense> for Dense {
    type Error = anyhow::Error;

    fn try_from(wire: WireDense) -> anyhow::Result<Dense> {
        Ok(Dense {
            dtype: numeric_dtype(&wire.dtype)?,
            shape: narrow(wire.shape),
            bytes: wire.memory.0,
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct WireLayout {
    shape: PerAxis<usize>,
    strides: PerAxis<isize>,
    offset: Wide<usize>,
}

impl From<&Meta> for WireLayout {
    fn from(meta: &Meta) -> WireLayout {
        WireLayout {
            shape: widen(&meta.shape),
            strides: widen(&meta.strides),
            offset: Wide(meta.offset),
        }
    }
}

/// Without strides it is row-major, and without an offset it starts at 0.
pub(crate) fn read_layout(
    dtype: DType,
    shape: PerAxis<usize>,
    strides: Option<PerAxis<isize>>,
    offset: Option<Wide<usize>>,
) -> Meta {
    let dense = Meta::dense(dtype, &narrow(shape));
    Meta {
        strides: strides.map_or_else(|| dense.strides.clone(), narrow),
        offset: offset.map_or(0, |offset| offset.0),
        ..dense
    }
}
