use std::fs::{self, File};
use std::path::PathBuf;

use memmap2::{Mmap, MmapMut};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use setitem::interop::safetensors::{view, view_mut};
use setitem::{DType, DynView, ErrorKind, View, ViewMut, ix};

/// A file of one byte called "first", then `elements` as "weight", which is `misalignment` past a multiple of 8.
fn save(test: &str, elements: &[f64; 6], misalignment: usize) -> PathBuf {
    let mut header = r#"{"first":{"dtype":"U8","shape":[],"data_offsets":[0,1]},
        "weight":{"dtype":"F64","shape":[2,3],"data_offsets":[1,49]}}"#
        .to_owned();
    while (header.len() + 1) % 8 != misalignment {
        header.push(' ');
    }
    let mut bytes = [
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
        &[42],
    ]
    .concat();
    bytes.extend(elements.iter().flat_map(|element| element.to_le_bytes()));
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{test}.safetensors"));
    fs::write(&path, bytes).unwrap();
    path
}

#[test]
fn reads_a_mapped_file_at_every_alignment() {
    for misalignment in 0..8 {
        let path = save("read", &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], misalignment);
        // SAFETY: nothing else uses the file.
        let map = unsafe { Mmap::map(&File::open(path).unwrap()) }.unwrap();
        let weight = view(&map, "weight").unwrap();
        assert_eq!(weight.as_ptr(), map[map.len() - 48..].as_ptr());
        assert_eq!(weight.as_ptr().addr() % 8, misalignment);

        let mut shard = [0f32; 4];
        let columns = weight
            .slice(&ix![:, ::-2])
            .unwrap()
            .permute(&[1, 0])
            .unwrap();
        let mut x = ViewMut::from_slice(&mut shard, &[2, 2]).unwrap();
        x.assign_cast(&ix![...], &columns).unwrap();
        assert_eq!(shard, [2.0, 5.0, 0.0, 3.0]);
        let typed = weight.into_typed::<f64>().unwrap();
        assert_eq!(typed.get(&[1, 1]).unwrap(), 4.0);
    }
}

#[test]
fn edits_a_mapped_file_in_place() {
    for misalignment in 0..8 {
        let path = save("edit", &[0.0; 6], misalignment);
        let file = File::options().read(true).write(true).open(&path).unwrap();
        // SAFETY: nothing else uses the file.
        let mut map = unsafe { MmapMut::map_mut(&file) }.unwrap();
        let value = View::from_slice(&[7u8, 8], &[2]).unwrap();
        let mut weight = view_mut(&mut map, "weight").unwrap();
        weight.assign_cast(&ix![:, 0], &value).unwrap();
        map.flush().unwrap();
        let expected = save("edited", &[7.0, 0.0, 0.0, 8.0, 0.0, 0.0], misalignment);
        assert_eq!(fs::read(path).unwrap(), fs::read(expected).unwrap());
    }
}

fn serialized(dtype: Dtype, shape: &[usize]) -> Vec<u8> {
    let bytes = vec![1; shape.iter().product::<usize>() * dtype.bitsize() / 8];
    let tensor = TensorView::new(dtype, shape.to_vec(), &bytes).unwrap();
    safetensors::serialize([("x", tensor)], None).unwrap()
}

#[test]
fn every_whole_byte_dtype_is_viewed() {
    #[rustfmt::skip]
    let pairs = [
        (Dtype::BOOL, DType::Bool), (Dtype::C64, DType::Complex64),
        (Dtype::I8, DType::I8), (Dtype::I16, DType::I16), (Dtype::I32, DType::I32), (Dtype::I64, DType::I64),
        (Dtype::U8, DType::U8), (Dtype::U16, DType::U16), (Dtype::U32, DType::U32), (Dtype::U64, DType::U64),
        (Dtype::F16, DType::F16), (Dtype::BF16, DType::BF16), (Dtype::F32, DType::F32), (Dtype::F64, DType::F64),
        (Dtype::F8_E4M3, DType::F8E4M3), (Dtype::F8_E5M2, DType::F8E5M2), (Dtype::F8_E8M0, DType::Bits8),
    ];
    for (theirs, ours) in pairs {
        for shape in [&[][..], &[0, 2], &[2, 3]] {
            let file = serialized(theirs, shape);
            let tensor = SafeTensors::deserialize(&file)
                .unwrap()
                .tensor("x")
                .unwrap();
            let converted = DynView::try_from(&tensor).unwrap();
            assert_eq!((converted.dtype(), converted.shape()), (ours, shape));
            assert_eq!(converted.to_vec().unwrap(), tensor.data());
        }
    }
}

#[test]
fn refusals_name_the_cause() {
    let file = serialized(Dtype::F32, &[2]);
    let refusals = [
        (
            view(&file, "y").err(),
            ErrorKind::Foreign,
            "no tensor called \"y\"",
        ),
        (
            view(&file[..file.len() - 1], "x").err(),
            ErrorKind::Foreign,
            "not a valid safetensors file",
        ),
        (view(&[], "x").err(), ErrorKind::Foreign, "header too small"),
        (
            view(&serialized(Dtype::F4, &[2]), "x").err(),
            ErrorKind::DType,
            "F4",
        ),
        (
            view(&serialized(Dtype::U8, &[1; 17]), "x").err(),
            ErrorKind::RankLimit,
            "16 axes",
        ),
    ];
    for (error, kind, cause) in refusals {
        let error = error.unwrap();
        assert_eq!(error.kind(), kind);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

pub fn float8_file(dtype: Dtype, bytes: &[u8]) -> Vec<u8> {
    safetensors::serialize(
        [(
            "w",
            TensorView::new(dtype, vec![bytes.len()], bytes).unwrap(),
        )],
        None,
    )
    .unwrap()
}

#[test]
fn float8_formats_never_mix() -> setitem::Result<()> {
    let (e4m3, mut e5m2) = (
        float8_file(Dtype::F8_E4M3FNUZ, &[0x38; 2]),
        float8_file(Dtype::F8_E5M2FNUZ, &[1, 2]),
    );
    let (ones, plain) = (
        view(&e4m3, "w")?,
        DynView::from_bytes(&[7, 8], DType::Bits8, &[2])?,
    );
    let mut x = view_mut(&mut e5m2, "w")?;
    let prepared = setitem::Prepared::new(&x, &ix![:], 0, &plain)?;
    let refusal = x.assign(&ix![:], &ones).unwrap_err().to_string();
    assert_eq!(
        refusal,
        "cannot assign float8_e4m3fnuz to float8_e5m2fnuz: both must have one type"
    );
    for refused in [
        x.assign_cast(&ix![:], &ones),
        x.slice_mut(&ix![::-1])?
            .assign(&ix![[1, 0]], &ones.restride(&[2], &[0], 0)?.permute(&[0])?),
        x.view_mut()
            .split_at(0, 1)?
            .1
            .assign(&ix![:], &ones.slice(&ix![0])?),
        x.view().with_value(&ix![:], &ones).map(drop),
        ones.gather(&ix![[1, 0]], &mut x),
        prepared.assign(&mut x, 0, &ones),
    ] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::DType);
    }
    assert_eq!(x.view().to_vec()?, [1, 2]);
    x.assign(&ix![::-1], &plain)?;
    assert_eq!(x.view().to_vec()?, [8, 7]);
    assert_eq!(plain.with_value(&ix![:], &ones)?, [0x38; 2]);
    Ok(())
}

#[test]
fn a_float8_takes_a_zero_that_has_no_bit_set() -> setitem::Result<()> {
    for dtype in [Dtype::F8_E4M3FNUZ, Dtype::F8_E5M2FNUZ] {
        let mut file = float8_file(dtype, &[1, 2, 3, 4]);
        let mut x = view_mut(&mut file, "w")?;
        x.fill(&ix![0], 0.into())?;
        x.fill(&ix![[1]], 0.0.into())?;
        x.set_value_scalars(&ix![2:3], &[false.into()], &[1])?;
        assert!(x.fill(&ix![3], 1.into()).is_err() && x.fill(&ix![3], (-0.0).into()).is_err());
        assert_eq!(x.view().to_vec()?, [0, 0, 0, 4]);
    }
    // No bit set is 2^-127 here.
    assert!(
        view_mut(&mut float8_file(Dtype::F8_E8M0, &[1]), "w")?
            .fill(&ix![:], 0.into())
            .is_err()
    );
    Ok(())
}

#[test]
fn a_float8_that_has_a_dtype_converts() -> setitem::Result<()> {
    let mut floats = [0.0f32];
    let mut out = ViewMut::from(&mut floats[..]);
    for (theirs, ours, number) in [
        (Dtype::F8_E4M3, DType::F8E4M3, 1.5),
        (Dtype::F8_E5M2, DType::F8E5M2, 1.0),
    ] {
        let mut file = float8_file(theirs, &[0x3c]);
        let weights = view(&file, "w")?;
        let typed = weights.clone().into_typed::<setitem::f8e4m3>();
        assert_eq!(typed.is_ok(), ours == DType::F8E4M3);
        out.assign_cast(&ix![:], &weights)?;
        assert!(out.iter().eq([number]));

        let mut x = view_mut(&mut file, "w")?;
        x.fill(&ix![:], (-number).into())?;
        assert_eq!((x.dtype(), x.view().to_vec()?), (ours, vec![0xbc]));
    }
    let file = float8_file(Dtype::F8_E8M0, &[1]);
    assert_eq!(view(&file, "w")?.dtype(), DType::Bits8);
    Ok(())
}
