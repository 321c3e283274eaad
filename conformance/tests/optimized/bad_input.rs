//! Each kind of bad input gives an error that names its rule and its cause, and changes nothing.

use crate::{case, run};
use serde_json::{Value as Json, json};
use setitem::{ErrorKind, View, ViewMut, ix};
use setitem_conformance::Refusal;
use setitem_conformance::reference::Rule::{self, *};
use setitem_conformance::subjects::{Optimized, Reference};

/// The fields that spoil `x[...] = 1000` on an `x` of shape [2, 3], and words that the message must have.
fn inputs() -> Vec<(Rule, Json, &'static [&'static str])> {
    let lists = |changes: Json| {
        with(
            json!({"starts": [0], "ends": [2], "steps": [1], "axes": [1]}),
            changes,
        )
    };
    let index = |text: &str| json!({"index": text});
    let options = |options: Json| json!({"operation": "assign_with", "options": options});
    let six_elements = "00".repeat(24);
    vec![
        (
            M2,
            json!({"strides": [1], "memory": six_elements}),
            &["strides", "[2, 3]"],
        ),
        (
            M3,
            json!({"shape": [0, i64::MAX], "strides": [0, 0]}),
            &["9223372036854775807"],
        ),
        (M5, json!({"offset": 1, "memory": six_elements}), &["6"]),
        (
            M5,
            json!({"strides": [-3, 1], "memory": six_elements}),
            &["-3"],
        ),
        (
            M5,
            json!({"value_shape": [3], "value_memory": "00".repeat(8), "value_strides": [2]}),
            &["[3]"],
        ),
        (M6, json!({"strides": [1, 1]}), &["[1, 1]"]),
        (M6, json!({"strides": [0, 1], "index": "0"}), &["[0, 1]"]),
        (S1, lists(json!({"ends": []})), &["ends", "length"]),
        (S1, lists(json!({"axes": [2]})), &["axis 2", "0..2"]),
        (S1, lists(json!({"axes": [-1]})), &["axis -1"]),
        (
            S1,
            json!({"starts": [0, 0], "ends": [1, 1], "steps": [1, 1], "axes": [1, 1]}),
            &["axis 1", "twice"],
        ),
        (S2, lists(json!({"steps": [0]})), &["step", "axis 1"]),
        (S2, index("0:0, ::0"), &["step", "axis 1"]),
        (
            S4,
            lists(json!({"decrease_axes": [1]})),
            &["axis 1", "2 elements"],
        ),
        (
            S4,
            lists(json!({"decrease_axes": [5]})),
            &["decrease_axes", "5"],
        ),
        (
            S4,
            lists(json!({"ends": [1], "decrease_axes": [1, 1]})),
            &["decrease_axes", "twice"],
        ),
        (S5, lists(json!({"none_axes": [-1]})), &["none_axes", "-1"]),
        (
            S5,
            lists(json!({"none_axes": [1, 0]})),
            &["none_axes", "non-decreasing"],
        ),
        (S6, json!({"value_shape": [2]}), &["[2]", "[2, 3]"]),
        (
            S6,
            json!({"value_shape": [2, 2, 3]}),
            &["[2, 2, 3]", "[2, 3]"],
        ),
        (
            S6,
            json!({"index": "1:1", "value_shape": [2]}),
            &["[2]", "[0, 3]"],
        ),
        (
            S8,
            json!({"value_dtype": "float32"}),
            &["float32", "int32", "assign_cast"],
        ),
        (
            S11,
            json!({"value_shape": [3], "scalars": [{"int": 1}]}),
            &["3 scalars", "not 1"],
        ),
        (
            S11,
            json!({"operation": "fill", "scalars": [{"int": 1i64 << 31}]}),
            &["2147483648", "int32"],
        ),
        (I1, index("0, 0, 0"), &["3", "2"]),
        (I1, index("..., ..."), &["..."]),
        (I2, index(":, 3"), &["3", "axis 1"]),
        (I2, index("-3"), &["-3", "axis 0"]),
        (I5, index("0 1"), &["column 3"]),
        (I5, index("\u{2212}1"), &["column 1"]),
        (I5, index("1:\u{200b}2"), &["column 3", "200b"]),
        (I5, index("9223372036854775808"), &["64 bits"]),
        (F1, index("[[0], 1]"), &["ragged"]),
        (F1, index("[0, True]"), &["booleans", "integers"]),
        (F1, index("[0, 1], [0, 1, 2]"), &["[2]", "[3]"]),
        (F2, index(":, [0, -4]"), &["-4", "axis 1"]),
        (F2, index("[], [9]"), &["9"]),
        (F2, index("[True]"), &["mask", "[1]"]),
        (
            F2,
            json!({"padded": true, "index": "[True]"}),
            &["mask", "[1]"],
        ),
        (
            I2,
            json!({"padded": true, "index": "2, [9]"}),
            &["2", "axis 0"],
        ),
        (
            U3,
            json!({"operation": "accumulate", "reduction": "minimum", "dtype": "complex64"}),
            &["complex", "Minimum"],
        ),
        (
            U3,
            json!({"operation": "accumulate", "reduction": "add", "dtype": "float8_e5m2"}),
            &["float8_e5m2"],
        ),
        (
            S8,
            json!({"operation": "accumulate", "reduction": "add", "value_dtype": "int8"}),
            &["int8", "int32"],
        ),
        (
            U4,
            json!({"operation": "assign_where", "mask": {"shape": [2], "entries": [true, true]}}),
            &["mask", "[2]", "[2, 3]"],
        ),
        (
            C6,
            json!({"operation": "assign_scaled", "scale": 2, "value_dtype": "complex64"}),
            &["complex64"],
        ),
        (
            C6,
            options(json!({"scale": {"dtype": "int8", "shape": [], "memory": "01"}})),
            &["scale", "int8"],
        ),
        (
            C6,
            options(json!({"offset": {"dtype": "float16", "shape": [2], "memory": "00000000"}})),
            &["offset", "[2]", "[2, 3]"],
        ),
        (
            U4,
            with(
                options(json!({"mask": {"shape": [2], "entries": [true, true]}})),
                index("[0, 1, 1], 0"),
            ),
            &["mask", "[2]", "[3]"],
        ),
        (
            F2,
            json!({"operation": "take", "index": "[0, 2]"}),
            &["2", "axis 0"],
        ),
        (
            G2,
            json!({"operation": "gradient", "dtype": "float8_e4m3fn"}),
            &["float8_e4m3fn"],
        ),
        (
            G2,
            json!({"operation": "gradient", "dtype": "bool"}),
            &["bool"],
        ),
        (
            S6,
            json!({"operation": "gradient", "value_shape": [2]}),
            &["[2]", "[2, 3]"],
        ),
        (
            S6,
            json!({"operation": "out_of_place", "value_shape": [2]}),
            &["[2]", "[2, 3]"],
        ),
    ]
}

fn with(mut line: Json, changes: Json) -> Json {
    line.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    line
}

#[test]
fn every_kind_is_named_and_changes_nothing() {
    let mut faults = Vec::new();
    for (rule, changes, words) in inputs() {
        let mut line = with(
            json!({"format": 3, "dtype": "int32", "shape": [2, 3], "value_shape": []}),
            changes,
        );
        if line.get("axes").or(line.get("index")).is_none() {
            line["index"] = json!("...");
        }
        let case = case(line.clone());
        let [theirs, ours] = [
            run(&mut Reference::default(), &case),
            run(&mut Optimized::default(), &case),
        ];
        for ((memory, outcome), words) in [(theirs, &[][..]), (ours, words)] {
            let named = matches!(&outcome, Err(Refusal::Error { rule: Some(own), message })
                if *own == rule && words.iter().all(|word| message.contains(word)));
            if !named || memory != case.memory {
                faults.push(format!(
                    "{line}: wanted {rule} with {words:?}, got {outcome:?}"
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn f2_a_bad_last_entry_of_a_long_index_writes_nothing() {
    let mut positions: Vec<u32> = (0..300_000).collect();
    positions[299_999] = 765_432;
    let mut data = vec![0u8; 300_000];
    let error = ViewMut::from_slice(&mut data, &[300_000])
        .unwrap()
        .fill(&ix![&positions], 1)
        .unwrap_err();
    assert!(
        ["299999", "765432"]
            .iter()
            .all(|word| error.to_string().contains(word)),
        "{error}"
    );
    assert!(!data.contains(&1));
}

/// No case can say this, as its index arrays have memory of their own.
#[test]
fn f4_an_index_inside_x_is_read_as_it_was() {
    let mut data = [3i64, 0, 1, 2];
    let first = data.as_mut_ptr();
    // SAFETY: both views lie in `data`, and views from pointers may overlap in one call.
    let (x, index) = unsafe {
        (
            ViewMut::from_ptr(first, &[4], &[1]),
            View::from_ptr(first, &[4], &[1]),
        )
    };
    let value = View::from_slice(&[90, 91, 92, 93], &[4]).unwrap();
    let index = index.unwrap();
    x.unwrap().assign(&ix![&index], &value).unwrap();
    assert_eq!(data, [91, 92, 93, 90]);

    let mut flags = [true, false, false, false];
    let first = flags.as_mut_ptr();
    // SAFETY: as above. The mask is `flags` less its last element, and `x` is `flags` less its first.
    let (x, mask) = unsafe {
        (
            ViewMut::from_ptr(first.add(1), &[3], &[1]),
            View::from_ptr(first, &[3], &[1]),
        )
    };
    let mask = mask.unwrap();
    x.unwrap().fill(&ix![&mask], true).unwrap();
    assert_eq!(flags, [true, true, false, false]);
}

#[test]
fn e1_a_result_too_large_for_memory_is_an_error() {
    let huge = View::with_strides(&[1u8], &[isize::MAX as usize], &[0], 0).unwrap();
    let zero = View::from_slice(&[0], &[]).unwrap();
    assert_eq!(
        huge.with_value(&ix![0], &zero).unwrap_err().kind(),
        ErrorKind::OutOfMemory
    );
}
