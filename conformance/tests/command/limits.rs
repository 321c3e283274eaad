//! Large input takes a small multiple of its size, and what cannot be read ends with status 2, never with an abort.

use crate::{BINARY, Folder, GOOD, Ran};
use std::process::Command;

/// Input of this size takes more than the cap if it is read into a tree of JSON values.
const BYTES: usize = 16 << 20;
const CAP_KB: usize = 400 << 10;

fn capped(folder: &Folder, line: &str) -> Ran {
    let script = format!("ulimit -v {CAP_KB}; exec \"$0\" {line}");
    let mut command = Command::new("sh");
    command
        .args(["-c", &script, BINARY])
        .env("RAYON_NUM_THREADS", "1");
    command
        .current_dir(folder.0.path())
        .output()
        .unwrap()
        .into()
}

fn long_list(entry: &str) -> String {
    format!(
        "[{}{entry}]",
        format!("{entry},").repeat(BYTES / (entry.len() + 1))
    )
}

#[test]
fn a_long_remark_or_id_costs_little() {
    let folder = Folder::new();
    let remark = format!(r#""note":{},"id""#, long_list("0"));
    for case in [
        GOOD.replace(r#""id""#, &remark),
        GOOD.replace(r#""good""#, &long_list("0")),
    ] {
        capped(folder.write("cases", case), "run --cases cases").expect(0, &["1 passed"]);
    }
}

#[test]
fn a_long_list_is_refused_by_its_limit() {
    let folder = Folder::new();
    for (field, entry) in [
        ("shape", "1"),
        ("items", r#""ellipsis""#),
        ("program", "{}"),
    ] {
        folder.write(
            "input",
            format!(r#"{{"id":1,"{field}":{}}}"#, long_list(entry)),
        );
        for line in ["run --cases input", "eval <input"] {
            capped(&folder, line).expect(2, &[field, "past the limit"]);
        }
    }
    folder.write("known", format!("fault = {}", long_list("{}")));
    capped(&folder, "run --known known").expect(2, &["known", "past the limit"]);
}

#[test]
fn a_long_report_opens() {
    let folder = Folder::new();
    let remark = format!(r#"{{"note":{},"#, long_list("0"));
    folder.write(
        "report",
        include_str!("format-2/report.json").replacen('{', &remark, 1),
    );
    capped(&folder, "report report").expect(1, &["10 passed, 1 failed"]);
}

#[test]
fn endless_zeros_are_refused_at_once() {
    for line in [
        "run --cases",
        "run --known",
        "run --expect-failures",
        "report",
        "eval <",
        "serve <",
    ] {
        capped(&Folder::new(), &format!("{line} /dev/zero")).expect(2, &["not text"]);
    }
}

#[test]
fn running_out_of_memory_is_status_2() {
    let case = r#"{"dtype":"complex128","shape":[4096,4096],"index":"0","value_shape":[]}"#;
    capped(Folder::new().write("cases", case), "run --cases cases").expect(2, &["out of memory"]);
}
