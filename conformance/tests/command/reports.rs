//! Saved failures, expected failures, shards and report files.

use crate::known::replying;
use crate::{Folder, GOOD};

/// A subject with markup in its name, that reads `::-1` as `::1`.
pub const FAULTY: &str = "--size small --count 300 --subject-command sh+subject.sh";

pub fn with_faulty_subject() -> Folder {
    let script = r#"while IFS= read -r line; do
        case $line in *null,-1]}*) printf '%s\n' "${line%%null,-1]\}*}null,1]}${line#*null,-1]\}}" ;; *) printf '%s\n' "$line" ;; esac
    done | "$SUITE" serve --subject reference | {
        read -r hello; printf '%s\n' "$hello" | sed 's/reference/<b>\&amp;/'; cat
    }"#;
    let folder = Folder::new();
    folder.write("subject.sh", script);
    folder
}

#[test]
fn failures_are_shrunk_saved_and_reported_in_every_form() {
    let folder = with_faulty_subject();
    let ran = folder.run(&format!(
        "run {FAULTY} --json r.json --junit r.xml --html r.html"
    ));
    ran.expect(
        1,
        &[
            "FAIL S3",
            "S3 negative step",
            "x = np.arange(",
            "setitem-failures.jsonl",
        ],
    );
    folder
        .run("run --cases setitem-failures.jsonl --subject-command sh+subject.sh")
        .expect(1, &["0 passed"]);
    folder
        .run("run --cases setitem-failures.jsonl")
        .expect(0, &["0 failed"]);

    assert_eq!(folder.report("r.json")["subject"], "<b>&amp;");
    for (file, failure) in [("r.html", "class=\"wrong\""), ("r.xml", "<failure")] {
        let text = folder.read(file);
        assert!(
            text.contains(failure) && text.contains("&lt;b&gt;&amp;amp;") && !text.contains("<b>"),
            "{text}"
        );
    }
}

#[test]
fn an_expected_failure_list_is_strict() {
    let folder = with_faulty_subject();
    folder
        .run(&format!("run {FAULTY} --list-failures list --patience 0"))
        .expect(1, &[]);
    folder
        .run(&format!("run {FAULTY} --expect-failures list"))
        .expect(0, &["known: expected failure"]);
    let first = folder.read("list").lines().next().unwrap().to_string();
    folder
        .run("run --size small --count 300 --expect-failures list")
        .expect(1, &["take them off the list", &first]);
}

#[test]
fn shards_merge_into_the_whole_run() {
    let folder = Folder::new();
    folder.run("run --count 200 --json whole").expect(0, &[]);
    for shard in 1..=3 {
        folder
            .run(&format!(
                "run --count 200 --shard {shard}/3 --jobs {shard} --json {shard}"
            ))
            .expect(0, &["shard"]);
    }
    folder
        .run("report 3 1 2 --json merged")
        .expect(0, &["conforms"]);
    for field in ["counts", "rules", "unsupported"] {
        assert_eq!(
            folder.report("merged")[field],
            folder.report("whole")[field]
        );
    }
    folder.run("report 1 2").expect(2, &["1/3, 2/3"]);
    folder.run("report 1 2 3 3").expect(2, &["exactly once"]);
}

/// Each test case as its class, its name, and whether it is red.
fn junit_cases(xml: &str) -> Vec<(&str, &str, bool)> {
    let cases = xml.split("<testcase ").skip(1).map(|case| {
        let attribute = |name: &str| case.split(name).nth(1).unwrap().split('"').next().unwrap();
        (
            attribute("classname=\""),
            attribute("name=\""),
            case.contains("<failure") || case.contains("<error"),
        )
    });
    cases.collect()
}

#[test]
fn junit_has_a_red_test_for_each_fault_and_no_name_twice() {
    let folder = Folder::new();
    let wrong = GOOD.replace("1001,2", "7,2");
    let also_wrong = GOOD.replace("::-2", "-4::2");
    let mut red = Vec::new();
    for cases in [wrong.clone(), format!("{wrong}\n{also_wrong}")] {
        folder
            .write("cases", cases)
            .run("run --cases cases --junit xml")
            .expect(1, &[]);
        red.push(
            junit_cases(&folder.read("xml"))
                .iter()
                .filter(|case| case.2)
                .count(),
        );
    }
    assert!(red[0] < red[1], "{red:?}");

    for (file, seed, version) in [("a", 1, "1.0"), ("b", 2, "1.0"), ("c", 2, "2.0rc1")] {
        folder
            .run(&format!("run --count 20 --seed {seed} --json {file}"))
            .expect(0, &[]);
        folder.write(
            file,
            folder
                .read(file)
                .replace("\"optimized\"", &format!("\"mine {version} on cpu\"")),
        );
    }
    folder.run("report a b c --junit xml").expect(0, &[]);
    let xml = folder.read("xml");
    let cases = junit_cases(&xml);
    assert!(
        cases
            .iter()
            .all(|case| case.0.starts_with("mine on cpu (quick")),
        "{xml}"
    );
    assert_eq!(
        std::collections::BTreeSet::from_iter(&cases).len(),
        cases.len()
    );

    folder.run("run --count 0 --junit xml").expect(2, &[]);
    assert!(
        folder
            .read("xml")
            .contains("<error message=\"no test was judged\"")
    );
}

#[test]
fn a_cell_of_the_matrix_is_as_red_as_its_share_of_failures() {
    let folder = Folder::new();
    let wrong = GOOD.replace("1001,2", "7,2");
    for (passing, share) in [(0, "--share: 1.000"), (49, "--share: 0.020")] {
        folder.write("cases", format!("{GOOD}\n").repeat(passing) + &wrong);
        folder.run("run --cases cases --html page").expect(1, &[]);
        assert!(folder.read("page").contains(share));
    }
}

#[test]
fn a_page_starts_with_its_failures_and_stays_small() {
    let folder = Folder::new();
    let long = "word".repeat(25_000);
    let refusal = format!(r#""memory":"00000000010000000200000003000000","error":"{long} ends"}}"#);
    replying(
        &folder,
        &format!(r#"s/"memory".*/{refusal}/; s/,"accumulate"//"#),
    );
    let unsupported = r#"{"format":2,"operation":"accumulate","reduction":"add","dtype":"int32","shape":[],"index":"","value_shape":[]}"#;
    let ran = folder.write("cases", [GOOD, unsupported].join("\n")).run(
        "run --cases cases --patience 0 --subject-command sh+subject.sh --html page --junit xml",
    );
    let (text, page) = (ran.expect(1, &["word ends"]), folder.read("page"));
    assert!(
        [&text, &page, &folder.read("xml")]
            .iter()
            .all(|own| own.len() < 20_000)
    );
    let parts = [
        "wrongly refused",
        "<summary>What is unsupported",
        "By rule",
        "<summary>Rules that are unsupported",
        "<th>U1",
    ];
    assert!(parts.map(|part| page.find(part).expect(part)).is_sorted());
}

#[test]
fn refusals_with_one_message_are_one_group_also_after_a_merge() {
    let folder = Folder::new();
    replying(
        &folder,
        r#"s/"memory".*/"memory":"0001","error":"no such method"}/"#,
    );
    let case =
        |index| format!(r#"{{"dtype":"uint8","shape":[2],"index":"{index}","value_shape":[]}}"#);
    folder.write("cases", ["0", "None", "::-1", "..."].map(case).join("\n"));
    // Any other test gets garbage for a reply, so none of these shrinks much.
    let run = "run --cases cases --patience 1 --subject-command sh+subject.sh";
    for shard in 1..=2 {
        folder
            .run(&format!("{run} --shard {shard}/2 --json {shard}"))
            .expect(1, &[]);
    }
    for line in [run, "report 1 2"] {
        let text = folder.run(line).expect(1, &["(4 tests", "4 failed"]);
        assert_eq!(text.matches("FAIL").count(), 1, "{text}");
    }
}
