//! Tiers, filters and case files.

use crate::{Folder, GOOD};
use serde_json::{Value as Json, json};

#[test]
fn run_prints_a_table_by_rule() {
    Folder::new()
        .run("run --count 200")
        .expect(0, &["S3  slice bounds", "optimized conforms"]);
}

#[test]
fn filters_choose_tests_and_a_run_of_none_is_no_pass() {
    let folder = Folder::new();
    let lines = folder
        .run("export --count 400 --size small --rule s9 --skip-rule F --dtype int32")
        .expect(0, &["int32"]);
    for line in lines.lines() {
        assert!(
            line.contains(r#""value_in_x":true"#)
                && line.contains("int32")
                && !line.contains(r#"{"mask""#),
            "{line}"
        );
    }
    folder
        .run("run --count 0")
        .expect(2, &["no test was judged"]);
    folder.run("run --rule S99").expect(2, &["S99"]);
    folder
        .run("run --tier exhaustive --size small")
        .expect(2, &["take a size"]);
    folder.run("run --shard 3/2").expect(2, &["1 <= i <= n"]);
}

#[test]
fn an_export_replays_and_depends_on_its_seed_alone() {
    let folder = Folder::new();
    let export = |seed: u32| {
        folder
            .run(&format!("export --count 150 --seed {seed}"))
            .expect(0, &[r#"{"format":1,"#])
    };
    assert!(export(1) == export(1) && export(1).replace("s1-", "s2-") != export(2));
    assert!(!export(1).contains(r#"":null"#));
    folder
        .write("cases", export(1))
        .run("run --cases cases --subject reference")
        .expect(0, &["150 passed"]);
}

#[test]
fn no_number_in_an_export_is_too_wide_for_javascript() {
    fn fits(json: &Json) -> bool {
        match json {
            Json::Number(n) if n.is_f64() => true,
            Json::Number(n) => n.as_i64().is_some_and(|n| n.unsigned_abs() < 1 << 53),
            Json::Array(entries) => entries.iter().all(fits),
            Json::Object(fields) => fields.values().all(fits),
            _ => true,
        }
    }
    let lines = Folder::new()
        .run("export --count 500 --size small")
        .expect(0, &[r#""9223372036854775807""#]);
    assert!(lines.lines().all(|line| fits(&line.parse().unwrap())));
}

#[test]
fn a_wrong_recorded_answer_fails() {
    let folder = Folder::new();
    folder.write("cases", GOOD.replace("1001,2", "7,2"));
    folder.run("run --cases cases").expect(
        1,
        &[
            "wrong value",
            "such as good",
            "[0, 7, 2, 1000]",
            "[0, 1001, 2, 1000]",
        ],
    );
    folder.write(
        "cases",
        GOOD.replace(r#""expect":[0,1001,2,1000]"#, r#""error":true"#),
    );
    folder
        .run("run --cases cases")
        .expect(1, &["wrongly accepted"]);
}

#[test]
fn a_recorded_wide_integer_is_read_exactly() {
    let folder = Folder::new();
    for (dtype, scalar, expected, status) in [
        ("int64", "9007199254740993", "9007199254740993", 0),
        ("int64", "9007199254740992", "9007199254740993", 1),
        ("int64", "-9223372036854775807", "-9223372036854775807", 0),
        ("uint64", "18446744073709551615", "18446744073709551615", 0),
        ("float32", "0", "0", 0),
        ("float32", "0", "-0", 1),
    ] {
        let case = json!({"dtype": dtype, "shape": [1], "index": ":", "value_shape": [1],
            "scalars": [{"int": scalar}], "expect": [expected]});
        folder
            .write("cases", case.to_string())
            .run("run --cases cases")
            .expect(status, &[]);
    }
}

#[test]
fn recorded_outputs_count_without_a_recorded_x() {
    let folder = Folder::new();
    for (memory, status) in [("e801", 0), ("e802", 1)] {
        let case = json!({"operation": "out_of_place", "dtype": "uint8", "shape": [2], "index": "0", "value_shape": [],
            "expect_outputs": [{"dtype": "uint8", "shape": [2], "memory": memory}]});
        folder
            .write("cases", case.to_string())
            .run("run --cases cases")
            .expect(status, &[]);
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    Folder::new()
        .write("cases", format!("\u{feff}{GOOD}\r\n\r\n  {GOOD}"))
        .run("run --cases cases")
        .expect(0, &["2 passed"]);
}

#[test]
fn a_list_with_lone_carriage_returns_is_not_taken_for_one_id() {
    Folder::new()
        .write("list", "s0-1\r#> crash\r")
        .run("run --expect-failures list")
        .expect(2, &["list", "carriage return"]);
}

#[test]
fn a_malformed_line_is_reported_with_its_place_and_cause() {
    let folder = Folder::new();
    for (from, to, cause) in [
        ("}", "", "not JSON"),
        ("{", "[", "JSON object"),
        ("int32", "int33", "\"int33\" is not one of"),
        ("[4]", "[-4]", "`shape[0]`"),
        ("[4]", "[4.5]", "`shape[0]`"),
        (r#""index":"::-2","#, "", "no selection"),
        (r#""value_shape":[2],"#, "", "no value"),
        (
            r#""id""#,
            r#""axes":[],"id""#,
            "both an index and an attribute list",
        ),
        (r#""id""#, r#""format":4,"id""#, "format 4"),
        (
            r#""id""#,
            r#""operation":"take","id""#,
            r#"needs `"format": 2`"#,
        ),
        (r#""id""#, r#""format":2,"padded":1,"id""#, "padded"),
        (
            r#""id""#,
            r#""format":2,"scale":2,"id""#,
            "`scale` belongs to another operation",
        ),
        (
            r#""id""#,
            r#""format":2,"operation":"assign_scaled","id""#,
            "`scale` is missing",
        ),
        (
            r#""id""#,
            r#""format":2,"operation":"accumulate","reduction":"sum","id""#,
            "not one of add, multiply",
        ),
        (
            r#""id""#,
            r#""format":2,"operation":"assign_where","mask":{"shape":[2],"entries":[]},"id""#,
            "has 0 entries",
        ),
        (
            r#""id""#,
            r#""format":3,"operation":"assign_with","id""#,
            "`options` is missing",
        ),
        (
            r#""id""#,
            r#""format":3,"options":{},"id""#,
            "`options` belongs to another operation",
        ),
        (
            r#""id""#,
            r#""format":3,"operation":"assign_with","options":{"scales":2},"id""#,
            "unknown field `scales`",
        ),
        (
            r#""id""#,
            r#""format":3,"operation":"assign_with","options":{"offset":{"dtype":"float32","shape":[]}},"id""#,
            "`offset` needs either `memory` or",
        ),
        (
            r#""id""#,
            r#""format":3,"operation":"fill","id""#,
            "`fill` takes one scalar",
        ),
        (r#""id""#, r#""memory":"0g","id""#, "`memory`"),
        (r#""id""#, r#""error":true,"id""#, "both a result"),
        (r#""id""#, r#""expect_memory":"","id""#, "both `expect` and"),
        ("1001", r#""4294968297""#, "is not a value of int32"),
        ("[0,1001,", "[1001,", "3 elements"),
        ("1001", "0.5", "0.5 is not a value of int32"),
        ("[4]", "[100000,100000]", "past the limit"),
        (r#""id""#, r#""offset":99999999999,"id""#, "past the limit"),
    ] {
        folder.write(
            "cases",
            format!("{GOOD}\n\n{}\n", GOOD.replacen(from, to, 1)),
        );
        folder
            .run("run --cases cases")
            .expect(2, &["cases:3", cause]);
    }
    folder
        .write("cases", b"\xff\xfe{\0")
        .run("run --cases cases")
        .expect(2, &["cases:1", "UTF-8"]);
    folder
        .run("run --cases cases absent")
        .expect(2, &["absent"]);
}

#[test]
fn eval_prints_one_line_for_each_case() {
    let folder = Folder::new();
    let wrong_answer = GOOD
        .replace("[0,1001,2,1000]", "[9]")
        .replace(r#""good""#, "7");
    folder.write(
        "input",
        [GOOD, &wrong_answer, &GOOD.replace("::-2", "::0")].join("\n"),
    );
    for subject in ["reference", "optimized"] {
        let text = folder
            .run(&format!("eval --subject {subject}"))
            .expect(0, &[]);
        let lines: Vec<Json> = text.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(
            lines[..2],
            [json!("good"), json!(7)].map(|id| json!({"id": id, "expect": [0, 1001, 2, 1000]}))
        );
        assert!(
            lines.len() == 3
                && lines[2]["error"] == true
                && lines[2]["message"].to_string().contains("step")
        );
    }
    folder.write("input", format!("{{\"id\":1}}\n{GOOD}"));
    folder.run("eval").expect(
        2,
        &[
            r#"{"id":1,"error":true,"malformed":true"#,
            "<stdin>:1",
            r#"{"id":"good","expect""#,
        ],
    );
}

#[test]
fn cases_without_a_recorded_answer_run_and_are_counted_in_a_warning() {
    let folder = Folder::new();
    let misspelt = GOOD.replace("expect", "expected");
    let whole_subscript =
        r#"{"dtype":"int32","shape":[4],"index":"x[::-2]","value_shape":[2],"note":"fine"}"#;
    folder.write(
        "cases",
        [GOOD, &misspelt, &misspelt, whole_subscript].join("\n"),
    );
    let warnings = [
        "2 tests, such as good: `expected` is ignored as a remark; is it meant to be `expect`?",
        "2 tests, such as good: no recorded answer, so the reference's is used",
        "1 test, such as cases:4: no recorded answer, and the reference's is an error (I5)",
    ];
    let text = folder
        .run("run --cases cases --jobs 2 --json report")
        .expect(0, &warnings);
    assert!(
        text.contains("4 passed") && text.matches("warning").count() == 3,
        "{text}"
    );
    folder.run("report report").expect(0, &warnings);
    folder.write("input", GOOD.replace(r#""id""#, r#""stride":[1],"id""#));
    folder
        .run("eval")
        .expect(0, &["<stdin>:1: `stride` is ignored", "`strides`"]);
}

#[test]
fn what_the_suite_exports_gives_no_warning() {
    let folder = Folder::new();
    let cases = folder
        .run("export --count 100 --size small")
        .expect(0, &["region", "broken"]);
    let text = folder
        .write("cases", cases)
        .run("run --cases cases")
        .expect(0, &["conforms"]);
    assert!(!text.contains("warning"), "{text}");
}

#[test]
fn pretty_printed_json_and_utf_16_are_named_as_the_cause() {
    let folder = Folder::new();
    let case: Json = GOOD.parse().unwrap();
    for (text, cause) in [
        (format!("{case:#}"), "pretty-printed"),
        (format!("{:#}", json!([case])), "not an array"),
    ] {
        folder
            .write("file", text)
            .run("run --cases file")
            .expect(2, &["file:1", cause]);
    }
    for mark in ["", "\u{feff}"] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let text = format!("{mark}{GOOD}\r\n");
            folder.write("file", Vec::from_iter(text.encode_utf16().flat_map(order)));
            for line in [
                "run --cases file",
                "run --expect-failures file",
                "report file",
            ] {
                folder.run(line).expect(2, &["file", "UTF-16"]);
            }
        }
    }
}

#[test]
fn a_source_with_a_value_shape_reads_a_separate_tensor() {
    let case = json!({"dtype": "int32", "shape": [3], "index": "1:", "value_shape": [4], "source": "::-2",
        "expect": [0, 1003, 1001]});
    Folder::new()
        .write("cases", case.to_string())
        .run("run --cases cases")
        .expect(0, &["1 passed"]);
}

#[test]
fn an_export_has_every_kind_of_test_unless_it_is_asked_for_an_earlier_format() {
    let folder = Folder::new();
    let export = |flags| folder.run(&format!("export --count 500 --size small{flags}"));
    for (flags, latest) in [("", 3), (" --format 2", 2), (" --format 1", 1)] {
        let format = |line: &str| line.parse::<Json>().unwrap()["format"].as_u64().unwrap();
        let mut formats = Vec::from_iter(export(flags).expect(0, &[]).lines().map(format));
        formats.sort();
        assert_eq!((formats.len(), formats[0], formats[499]), (500, 1, latest));
    }
    let words = [
        r#""padded":true"#,
        "reduction",
        r#""scale""#,
        "assign_where",
        "take",
        "fill",
        "assign_with",
        "float8",
    ];
    let text = folder
        .write("cases", export("").expect(0, &words))
        .run("run --cases cases --subject reference")
        .expect(0, &["500 passed"]);
    assert!(!text.contains("warning"), "{text}");
}

#[test]
fn in_format_1_the_names_of_later_fields_stay_remarks() {
    let remarks = r#""padded":true,"scale":"large","mask":0,"id""#;
    let case = GOOD.replace("::-2", "[-1, 1]").replace(r#""id""#, remarks);
    Folder::new()
        .write("cases", case)
        .run("run --cases cases")
        .expect(0, &["1 passed", "`padded` is ignored as a remark"]);
}

#[test]
fn in_format_2_options_stay_a_remark() {
    let case = GOOD.replace(r#""id""#, r#""format":2,"options":["-O"],"id""#);
    Folder::new()
        .write("cases", case)
        .run("run --cases cases")
        .expect(0, &["1 passed", r#"needs `"format": 3`"#]);
}
