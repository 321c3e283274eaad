//! The JSON forms of numbers, bytes, items, scalars and tensors.

use anyhow::Context;
use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use setitem_reference::{DType, Dense, Item, Meta, Scalar};
use std::fmt;

/// An integer that survives JavaScript: past 2^53 it is written as a string. Either form is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Wide<T>(pub T);

impl<T: Copy + TryInto<i64> + fmt::Display> Serialize for Wide<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.try_into() {
            Ok(n) if i64::unsigned_abs(n) < 1 << 53 => serializer.serialize_i64(n),
            _ => serializer.collect_str(&self.0),
        }
    }
}

impl<'de, T: TryFrom<i128>> Deserialize<'de> for Wide<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Integer;
        impl Visitor<'_> for Integer {
            type Value = i128;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an integer of at most 64 bits")
            }
            fn visit_i64<E>(self, n: i64) -> Result<i128, E> {
                Ok(n.into())
            }
            fn visit_u64<E>(self, n: u64) -> Result<i128, E> {
                Ok(n.into())
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<i128, E> {
                text.parse()
                    .map_err(|_| E::invalid_value(Unexpected::Str(text), &self))
            }
        }
        let n = deserializer.deserialize_any(Integer)?;
        let outside =
            |_| de::Error::custom(format!("{n} is outside {}", std::any::type_name::<T>()));
        T::try_from(n).map(Wide).map_err(outside)
    }
}

pub(crate) fn widen<T: Copy>(list: &[T]) -> Vec<Wide<T>> {
    list.iter().copied().map(Wide).collect()
}

pub(crate) fn narrow<T: Copy>(list: &[Wide<T>]) -> Vec<T> {
    list.iter().map(|wide| wide.0).collect()
}

/// Bytes, as two hexadecimal digits each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hex(
    #[serde(serialize_with = "const_hex::serde::no_prefix::serialize")]
    #[serde(deserialize_with = "const_hex::serde::deserialize")]
    pub Vec<u8>,
);

pub(crate) fn numeric_dtype(name: &str) -> anyhow::Result<DType> {
    let known = || Vec::from_iter(DType::NUMERIC.iter().map(|dtype| dtype.name())).join(", ");
    let dtype = DType::from_name(name).filter(|&dtype| dtype != DType::String);
    dtype.with_context(|| format!("dtype {name:?} is not one of {}", known()))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WireItem {
    Int(Wide<i64>),
    Slice([Option<Wide<i64>>; 3]),
    NewAxis,
    Ellipsis,
    Array {
        shape: Vec<usize>,
        entries: Vec<Wide<i64>>,
    },
    Mask {
        shape: Vec<usize>,
        entries: Vec<bool>,
    },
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
                shape,
                entries: widen(&entries),
            },
            Item::Mask(shape, entries) => WireItem::Mask { shape, entries },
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
            WireItem::Array { shape, entries } => Item::Array(shape, narrow(&entries)),
            WireItem::Mask { shape, entries } => Item::Mask(shape, entries),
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
    shape: Vec<Wide<usize>>,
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
            shape: narrow(&wire.shape),
            bytes: wire.memory.0,
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct WireLayout {
    shape: Vec<Wide<usize>>,
    strides: Vec<Wide<isize>>,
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
