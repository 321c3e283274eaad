//! Subjects in another process. Each is the suite's own `serve`, behind a shell script that misbehaves.

use crate::{BINARY, Folder, GOOD};
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// Runs three cases, of which the second makes the subject do `mischief` in place of answering.
fn with_mischief(mischief: &str) -> (Folder, String) {
    let folder = Folder::new();
    let script = format!(
        r#"read -r greeting
        answer() {{ printf '%s\n' "$greeting" "$@" | "$SUITE" serve --subject reference | tail -n 1; }}
        answer
        while read -r line; do
            case $line in *'"uint16"'*) {mischief} ;; *) answer "$line" ;; esac
        done"#
    );
    let second = GOOD.replace("int32", "uint16").replace("good", "second");
    folder
        .write("subject.sh", script)
        .write("cases", [GOOD, &second, GOOD].join("\n"));
    (
        folder,
        "run --cases cases --subject-command sh+subject.sh --patience 20".into(),
    )
}

#[test]
fn serve_carries_every_kind_of_test() {
    let ran = Folder::new()
        .run("run --count 400 --jobs 2 --subject-command \"$SUITE\"+serve+--subject+reference");
    ran.expect(0, &["400 passed"]);
}

#[test]
fn misbehaviour_is_a_verdict_on_that_case_alone() {
    for (mischief, words) in [
        (
            "echo oh no >&2; exit 3",
            &["crash", "status: 3", "oh no"][..],
        ),
        (
            "echo debugging; answer \"$line\"",
            &["garbage", "debugging"],
        ),
        (
            "printf '%s\\nafterwards\\n' \"$(answer \"$line\")\"",
            &["garbage"],
        ),
        ("yes | tr -d '\\n'", &["garbage", "past the limit of 1048"]),
        (r#"echo '{"id":0,"memory":""}'"#, &["garbage", "`id`"]),
        (
            r#"answer "$line" | sed 's/"memory":"../"memory":"/'"#,
            &["garbage", "bytes"],
        ),
        (
            r#"answer "$line" | sed 's/"memory":"../"memory":"77/'"#,
            &["wrong value"],
        ),
        (
            r#"answer "$line" | sed 's/"outputs"/"error":"no","outputs"/'"#,
            &["changed on error"],
        ),
    ] {
        let (folder, line) = with_mischief(mischief);
        folder.run(&line).expect(
            1,
            &[words, &["2 passed, 1 failed", "such as second"]].concat(),
        );
    }
}

#[test]
fn a_crash_that_does_not_recur_is_not_blamed_on_the_rules_of_its_case() {
    let (folder, line) =
        with_mischief("[ -e once ] && answer \"$line\" || { touch once; exit 3; }");
    folder
        .run(&line)
        .expect(1, &["FAIL E1: crash", "did not fail again"]);
}

#[test]
fn a_hang_is_a_timeout_and_patience_runs_out() {
    let (folder, line) = with_mischief("echo stuck here >&2; sleep 60");
    let line = line.replace("--patience 20", "--patience 0 --timeout 2");
    folder.run(&line).expect(
        1,
        &[
            "timeout",
            "stuck here",
            "1 passed, 1 failed",
            "stopped after too many",
        ],
    );
}

#[test]
fn the_first_failure_stops_every_job() {
    // One job gets the failure. The other would go on to the last line, which is an error.
    let (folder, line) =
        with_mischief("answer \"$line\" | sed 's/\"memory\":\"../\"memory\":\"77/'");
    let failing = GOOD.replace("int32", "uint16");
    let cases = format!(
        "{failing}\n{}not a case",
        format!("{GOOD}\n").repeat(20_000)
    );
    folder
        .write("cases", cases)
        .run(&format!(
            "{} --jobs 2 --fail-fast",
            line.replace("--patience 20", "--patience 0")
        ))
        .expect(1, &["1 failed", "at the first failure"]);
}

#[test]
fn a_hung_subject_ends_when_the_runner_is_killed() {
    // Reading the named pipe ends only when every process that holds it has ended.
    let (folder, _) = with_mischief("{ echo hung; sleep 600; } >held");
    let script = r#"mkfifo held
        "$0" run --cases cases --subject-command 'sh subject.sh' --timeout 600 &
        { read -r word; kill -s KILL $!; cat; echo "$word and gone"; } <held"#;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script, BINARY])
        .env("SUITE", BINARY)
        .current_dir(folder.0.path());
    let (sender, output) = mpsc::channel();
    thread::spawn(move || sender.send(shell.output().unwrap().stdout));
    let output = output.recv_timeout(Duration::from_secs(60));
    assert_eq!(output.as_deref(), Ok(&b"hung and gone\n"[..]));
}

#[test]
fn unsupported_is_counted_and_is_no_failure() {
    let (folder, line) =
        with_mischief(r#"answer "$line" | sed 's/"outputs"/"unsupported":"not today","outputs"/'"#);
    folder.run(&line).expect(
        0,
        &[
            "1 unsupported: not today",
            "2 passed, 0 failed, 1 unsupported",
        ],
    );
}

#[test]
fn a_subject_that_does_not_start_is_no_verdict() {
    let folder = Folder::new();
    for (script, cause) in [
        ("echo missing library >&2", "missing library"),
        ("echo hello", "bad handshake"),
        (r#"echo '{"protocol":2}'"#, "protocol 2"),
        (
            r#"echo '{"protocol":1,"name":"n","dtypes":[],"max_rank":9,"features":["indx"]}'"#,
            "indx",
        ),
    ] {
        folder
            .write("subject.sh", script)
            .run("run --subject-command sh+subject.sh")
            .expect(2, &[cause]);
    }
    folder
        .run("run --subject numpy --python ./absent")
        .expect(2, &["./absent", "--python"]);
}

#[test]
fn the_first_call_of_each_process_may_take_longer() {
    let (folder, line) = with_mischief("exit 3");
    let slow = folder.read("subject.sh").replace(
        "case $line in",
        "[ $warm ] || sleep 3; warm=1; case $line in",
    );
    folder.write("subject.sh", slow);
    let line = line.replace("--patience 20", "--patience 5 --budget 2 --timeout 2");
    let text = folder
        .run(&line)
        .expect(1, &["crash", "2 passed, 1 failed", "progress: "]);
    assert!(!text.contains("timeout"), "{text}");
}

#[test]
fn a_budget_ends_a_run() {
    Folder::new()
        .run("run --tier long --size small --budget 0.5")
        .expect(0, &["conforms", "stopped after its budget of 0.5 s"]);
}

#[test]
fn a_subject_declares_a_scatter_in_its_handshake() {
    let folder = Folder::new();
    let run = |form: &str| {
        let hello =
            format!(r#"{{"protocol":1,"name":"kernel","dtypes":["int8"],"scatter":{form}}}"#);
        let script = format!(
            r#""$SUITE" serve --subject reference | {{ read -r _; echo '{hello}'; cat; }}"#
        );
        folder
            .write("subject.sh", script)
            .run("run --count 50 --size small --subject-command sh+subject.sh")
    };
    run("{}").expect(0, &["50 passed", "F5 padded indices; U1"]);
    let text = run(r#"{"padding":-1,"reduce":"add","strided":true,"scales":"head"}"#)
        .expect(0, &["50 passed"]);
    assert!(
        text.contains("not tested, rules: F3 repeated positions; any about"),
        "{text}"
    );
    run(r#"{"pading":-1}"#).expect(2, &["unknown field `pading`"]);
}
