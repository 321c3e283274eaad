//! Files that a release wrote keep opening. Never regenerate these: a new format gets a new folder.

use crate::Folder;
use serde_json::json;

#[test]
fn files_of_format_1_open() {
    let folder = Folder::new();
    folder
        .write("cases", include_str!("format-1/cases.jsonl"))
        .write("wrong", include_str!("format-1/wrong.jsonl"))
        .write("list", include_str!("format-1/failures.txt"))
        .write("report", include_str!("format-1/report.json"));
    folder
        .run("run --subject reference --cases cases wrong --expect-failures list")
        .expect(0, &["32 passed", "1 known"]);
    folder.run("report report").expect(
        1,
        &[
            "such as #wrong",
            "[0, 7, 2, 1000]",
            "27 passed, 1 failed, 5 unsupported",
        ],
    );
}

#[test]
fn cases_of_format_2_open() {
    Folder::new()
        .write("cases", include_str!("format-2/cases.jsonl"))
        .run("run --subject reference --cases cases")
        .expect(0, &["10 passed"]);
}

#[test]
fn a_recorded_answer_from_before_a_correction_is_set_aside_under_its_rule() {
    let folder = Folder::new();
    folder.write("cases", include_str!("format-2/corrected.jsonl"));
    let warnings = ["C6", "S11", "T5"].map(|rule| format!("before rule {rule} was corrected"));
    for subject in ["reference", "optimized"] {
        let text = folder
            .run(&format!("run --subject {subject} --cases cases"))
            .expect(0, &["5 passed", &warnings[0], &warnings[1], &warnings[2]]);
        assert_eq!(text.matches("warning").count(), 3, "{text}");
    }
}

#[test]
fn no_other_wrong_answer_is_set_aside() {
    // 1000 and 1001 times 0.7 are 700 and 700.7.
    let case = |format, expect| {
        json!({"format": format, "operation": "assign_scaled", "scale": 0.7, "dtype": "int32", "shape": [2], "index": "",
            "value_shape": [2], "expect": [700, expect]})
    };
    for (format, expect, status) in [(2, 700, 0), (2, 701, 0), (2, 699, 1), (3, 700, 1)] {
        let text = Folder::new()
            .write("cases", case(format, expect).to_string())
            .run("run --cases cases")
            .expect(status, &[]);
        assert_eq!(text.contains("corrected"), (format, expect) == (2, 700));
    }
}

#[test]
fn a_scale_is_a_float32_before_format_3() {
    for (format, product) in [(2, 1000.0 * f64::from(0.1f32)), (3, 100.0)] {
        let case = json!({"format": format, "operation": "assign_scaled", "scale": 0.1, "dtype": "float64", "shape": [],
            "index": "", "value_shape": [], "expect": [product]});
        let folder = Folder::new();
        let text = folder
            .write("cases", case.to_string())
            .run("run --cases cases");
        assert!(!text.expect(0, &["1 passed"]).contains("warning"));
    }
}

#[test]
#[cfg(unix)]
fn known_differences_of_format_2_open_and_are_told_how_to_be_pinned() {
    // HDF5 clamps 1000 to 127.
    let case = json!({"operation": "assign_cast", "dtype": "int8", "shape": [], "index": "", "value_dtype": "int32",
        "value_shape": []});
    let folder = Folder::new();
    crate::known::replying(&folder, r#"s/"e8"/"7f"/"#);
    folder
        .write("cases", case.to_string())
        .write("known", include_str!("format-2/known.toml"))
        .run("run --cases cases --known known --subject-command sh+subject.sh")
        .expect(0, &["1 known: HDF5 clamps", r#"add differs = ["clamped"]"#]);
}

#[test]
fn failures_lists_and_reports_of_format_2_open() {
    let folder = Folder::new();
    folder
        .write("saved", include_str!("format-2/saved.jsonl"))
        .write("list", include_str!("format-2/failures.txt"))
        .write("report", include_str!("format-2/report.json"));
    folder
        .run("run --cases saved")
        .expect(1, &["such as wrong sum", "[5, 0, 3]"]);
    folder
        .run("run --cases saved --expect-failures list")
        .expect(0, &["1 known"]);
    folder
        .run("report report")
        .expect(1, &["such as wrong sum", "10 passed, 1 failed"]);
}
