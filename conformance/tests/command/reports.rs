//! Saved failures, expected failures, shards and report files.

use crate::Folder;

/// A subject with markup in its name, that reads `::-1` as `::1`.
const FAULTY: &str = "--size small --count 300 --subject-command sh+subject.sh";

fn with_faulty_subject() -> Folder {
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
