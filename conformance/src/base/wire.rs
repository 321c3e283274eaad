//! The JSON forms of numbers, bytes and dtypes.

use super::MAX_AXES;
use anyhow::Context;
use serde::de::{self, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;
use serde_json::value::RawValue;
use setitem_reference::DType;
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

/// A list that is refused as soon as it has more than `N` entries, so that a long one takes no memory.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub(crate) struct AtMost<T, const N: usize>(pub Vec<T>);

/// A shape, strides or an attribute list.
pub(crate) type PerAxis<T> = AtMost<Wide<T>, MAX_AXES>;

impl<T, const N: usize> FromIterator<T> for AtMost<T, N> {
    fn from_iter<I: IntoIterator<Item = T>>(entries: I) -> Self {
        AtMost(entries.into_iter().collect())
    }
}

impl<'de, T: Deserialize<'de>, const N: usize> Deserialize<'de> for AtMost<T, N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(AtMost(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>, const N: usize> Visitor<'de> for AtMost<T, N> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_element()? {
            if self.0.len() == N {
                return Err(de::Error::custom(format!(
                    "the list is past the limit of {N} entries"
                )));
            }
            self.0.push(entry);
        }
        Ok(self)
    }
}

pub(crate) fn widen<T: Copy, const N: usize>(list: &[T]) -> AtMost<Wide<T>, N> {
    list.iter().copied().map(Wide).collect()
}

pub(crate) fn narrow<T, const N: usize>(list: AtMost<Wide<T>, N>) -> Vec<T> {
    list.0.into_iter().map(|wide| wide.0).collect()
}

/// Any JSON value. A tree takes many times the memory of its text, so a long list or object is kept as that text.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Small(pub Json);

impl<'de> Deserialize<'de> for Small {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        if text.len() > 1 << 16 && text.starts_with(['[', '{']) {
            return Ok(Small(text.into()));
        }
        text.parse().map(Small).map_err(de::Error::custom)
    }
}

/// Bytes, as two hexadecimal digits each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hex(
    #[serde(serialize_with = "const_hex::serde::no_prefix::serialize")]
    #[serde(deserialize_with = "const_hex::serde::deserialize")]
    pub Vec<u8>,
);

pub(crate) fn numeric_dtype(name: &str) -> anyhow::Result<DType> {
    let known = || Vec::from_iter(super::DTYPES.iter().map(|dtype| dtype.name())).join(", ");
    let dtype = DType::from_name(name).filter(|&dtype| dtype != DType::String);
    dtype.with_context(|| format!("dtype {name:?} is not one of {}", known()))
}
