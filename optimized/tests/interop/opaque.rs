//! Opaque formats, held to the reference. The conformance suite's cases have no foreign formats.

use safetensors::Dtype;
use setitem::interop::safetensors::{view, view_mut};
use setitem::{DType, DynView, DynViewMut, ix};
use setitem_reference::{Opaque, Scalar};

use crate::safetensors::float8_file;

/// Each format, and whether its definition reads all zero bits as 0. `None` is plain bits.
const FORMATS: [(Option<(Dtype, &str)>, bool); 4] = [
    (None, false),
    (Some((Dtype::F8_E4M3FNUZ, "e4m3fnuz")), true),
    (Some((Dtype::F8_E5M2FNUZ, "e5m2fnuz")), true),
    (Some((Dtype::F8_E8M0, "e8m0")), false),
];

/// A file of one element in each format, or the bare element, with the reference's name for its type.
fn elements(byte: u8) -> [(Vec<u8>, Opaque<'static>); 4] {
    FORMATS.map(|(format, has_zero)| {
        let bytes = format.map_or(vec![byte], |(dtype, _)| float8_file(dtype, &[byte]));
        let format = format.map(|(_, name)| name);
        (
            bytes,
            Opaque {
                size: 1,
                format,
                has_zero,
            },
        )
    })
}

/// Requires that `write` turns an element 1 of each format into what `expected` says, or breaks the rule that it names.
fn assert_writes(
    write: impl Fn(&mut DynViewMut) -> setitem::Result<()>,
    expected: impl Fn(Opaque) -> setitem_reference::Result<u8>,
) {
    for (mut bytes, opaque) in elements(1) {
        let mut x = match opaque.format {
            Some(_) => view_mut(&mut bytes, "w").unwrap(),
            None => DynViewMut::from_bytes(&mut bytes, DType::Bits8, &[1]).unwrap(),
        };
        let refusal = write(&mut x).err().map(|error| error.rule());
        let right = match expected(opaque) {
            Ok(byte) => (vec![byte], None),
            Err(error) => (vec![1], Some(error.rules()[0].label())),
        };
        assert_eq!((x.view().to_vec().unwrap(), refusal), right, "{opaque:?}");
    }
}

#[test]
fn s8_every_pair_of_formats() {
    for (bytes, opaque) in elements(7) {
        let value = match opaque.format {
            Some(_) => view(&bytes, "w").unwrap(),
            None => DynView::from_bytes(&bytes, DType::Bits8, &[1]).unwrap(),
        };
        assert_writes(
            |x| x.assign(&ix![:], &value),
            |x| x.check_value(opaque).map(|()| 7),
        );
    }
}

#[test]
fn c4_numbers_into_every_format() {
    for number in [0.0, -0.0, 1.0, 5e-324, f64::NAN] {
        let expected = |x: Opaque| x.bits_of(Scalar::Float(number)).map(|bits| bits as u8);
        assert_writes(|x| x.fill(&ix![:], number.into()), expected);
    }
}

#[test]
fn s8_a_tensor_is_not_taken_from_a_format_that_it_would_forget() {
    let file = float8_file(Dtype::F8_E8M0, &[1]);
    let refusal = view(&file, "w").unwrap().take(&ix![[0]]).unwrap_err();
    assert_eq!(refusal.rule(), "S8");
    assert!(refusal.to_string().contains("float8_e8m0fnu"));
}
