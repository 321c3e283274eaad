//! `docs/spec.md` says what both crates do.

use crate::{case, run};
use serde_json::{Value as Json, json};
use setitem_conformance::reference::Rule;
use setitem_conformance::subjects::{Optimized, Reference};
use setitem_conformance::{Refusal, Subject};

fn spec() -> String {
    std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/spec.md")).unwrap()
}

#[test]
fn every_rule_is_stated() {
    let spec = spec();
    for rule in Rule::ALL {
        assert!(spec.contains(&format!("\n**{rule}. ")), "{rule}");
    }
}

/// The shape of a nested list, and its entries.
fn flatten(list: &Json) -> (Vec<usize>, Vec<Json>) {
    let Some(rows) = list.as_array() else {
        return (Vec::new(), vec![list.clone()]);
    };
    (
        [vec![rows.len()], flatten(&rows[0]).0].concat(),
        rows.iter().flat_map(|row| flatten(row).1).collect(),
    )
}

/// Reads the words after an assignment: `padded`, `fill`, a reduction, or `where`, `scale` or `offset` with its operand.
fn add_manner(line: &mut Json, manner: &str) {
    line["format"] = json!(3);
    let (mut options, mut parts) = (json!({}), manner.split('`'));
    while let Some(words) = parts.next() {
        let operand: Option<Json> = parts.next().map(|text| text.parse().unwrap());
        let (shape, entries) = flatten(operand.as_ref().unwrap_or_default());
        for word in words.split([',', ' ']).filter(|word| !word.is_empty()) {
            match word {
                "fill" => line["operation"] = json!("fill"),
                "padded" => line["padded"] = json!(true),
                "where" => options["mask"] = json!({"shape": shape, "entries": entries}),
                "scale" | "offset" if shape.is_empty() => options[word] = json!(operand),
                "scale" | "offset" => {
                    let bytes = entries
                        .iter()
                        .flat_map(|n| n.as_f64().unwrap().to_le_bytes());
                    let memory = const_hex::encode(Vec::from_iter(bytes));
                    options[word] = json!({"dtype": "float64", "shape": shape, "memory": memory});
                }
                _ => options["reduction"] = json!(word),
            }
        }
    }
    if options != json!({}) {
        (line["operation"], line["options"]) = (json!("assign_with"), options);
    }
}

#[test]
fn every_example_gives_its_result() {
    let (spec, mut examples) = (spec(), 0);
    for row in spec.lines() {
        let cells: Vec<&str> = row
            .split('|')
            .map(|cell| cell.trim().trim_matches('`'))
            .collect();
        let ["", shape, assignment, result, _, ""] = cells[..] else {
            continue;
        };
        let (assignment, manner) = assignment.split_once("`, ").unwrap_or((assignment, ""));
        let Some((index, value)) = assignment
            .strip_prefix("x[")
            .and_then(|rest| rest.split_once("] = "))
        else {
            continue;
        };
        let mut line =
            json!({"dtype": "uint8", "shape": shape.parse::<Json>().unwrap(), "index": index});
        if let Some(source) = value.strip_prefix("x[") {
            line["source"] = json!(source.strip_suffix(']'));
        } else {
            let (shape, scalars) = flatten(&value.parse().unwrap());
            line["value_shape"] = json!(shape);
            if matches!(manner, "" | "fill") {
                line["scalars"] = scalars.iter().map(|int| json!({"int": int})).collect();
            } else {
                let bytes = scalars
                    .iter()
                    .map(|int| format!("{:02x}", int.as_u64().unwrap()));
                line["value_memory"] = json!(bytes.collect::<String>());
            }
        }
        add_manner(&mut line, manner);
        for subject in [
            &mut Reference::default() as &mut dyn Subject,
            &mut Optimized::default(),
        ] {
            let actual = match run(subject, &case(line.clone())) {
                (memory, Ok(())) => format!("{memory:?}"),
                (
                    _,
                    Err(Refusal::Error {
                        rule: Some(rule), ..
                    }),
                ) => format!("error {rule}"),
                (_, other) => format!("{other:?}"),
            };
            assert_eq!(actual, result, "{row}");
        }
        examples += 1;
    }
    assert!(examples >= 44, "only {examples} examples were found");
}
