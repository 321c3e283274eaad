//! No file is lost to a run's outputs, and no output to another.

use crate::{Folder, GOOD};
use serde_json::json;

#[test]
fn a_bad_output_is_refused_before_anything_is_written() {
    let folder = Folder::new();
    folder.write("kept", GOOD);
    for (line, cause) in [
        ("run --cases kept --json ./kept", "also an input"),
        ("run --cases kept --save-failures kept", "also an input"),
        (
            "run --expect-failures kept --list-failures kept",
            "also an input",
        ),
        ("report kept --html kept", "also an input"),
        ("run --json new --junit ./new", "two outputs"),
        ("run --html absent/report.html", "no such folder"),
        ("run --html absent/", "no such folder"),
        ("run --html .", "is a folder"),
        ("run --list-failures kept --cases absent", "absent"),
        (
            "run --list-failures kept --subject numpy --python ./absent",
            "absent",
        ),
    ] {
        folder.run(line).expect(2, &[cause]);
        assert_eq!(folder.read("kept"), GOOD, "{line}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_output_that_fails_does_not_cost_the_others() {
    let folder = Folder::new();
    folder
        .write("cases", GOOD.replace("1001,2", "7,2"))
        .run("run --cases cases --json /dev/full --html page --save-failures saved --list-failures list")
        .expect(2, &["cannot write /dev/full", "1 failed"]);
    assert!(folder.read("page").contains("wrong value") && folder.read("saved").contains("int32"));
    assert_eq!(folder.read("list"), "good\n");
}

#[test]
fn any_id_survives_a_list_of_failures() {
    let folder = Folder::new();
    let ids = [
        "plain id",
        "#12",
        " padded ",
        "",
        "two\nlines",
        "\"quoted\"",
        "\u{feff}marked",
    ];
    let wrong = GOOD.replace("1001,2", "7,2");
    let cases = ids.map(|id| wrong.replace("\"good\"", &json!(id).to_string()));
    folder.write("cases", cases.join("\n"));
    folder
        .run("run --cases cases --list-failures list")
        .expect(1, &["7 failed"]);
    let list = folder.read("list");
    assert!(list.lines().any(|line| line == "plain id"), "{list}");
    folder
        .write(
            "list",
            format!("\u{feff}# known\n\n{list}").replace('\n', "\r\n"),
        )
        .run("run --cases cases --expect-failures list")
        .expect(0, &["7 known"]);
    folder
        .write("list", "fine\n\"unclosed")
        .run("run --cases cases --expect-failures list")
        .expect(2, &["list", "line 2"]);
}
