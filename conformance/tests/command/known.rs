//! Known differences, lists that record how a test fails, labels and profiles.

use crate::reports::{FAULTY, with_faulty_subject};
use crate::{Folder, GOOD};

const NEGATIVE_STEP: &str = r#"
[[fault]]
uses = "S3 negative step"
verdict = "changed outside"
reason = "reads ::-1 as ::1"

[[fault]]
uses = ["s3  NEGATIVE step"]
verdict = ["wrongly refused", "wrongly accepted"]
reason = "and so gets another shape"
"#;

/// A subject that edits each reply of the reference with this `sed` script.
pub fn replying(folder: &Folder, script: &str) {
    let lines = format!(
        r#""$SUITE" serve --subject reference | while IFS= read -r line; do printf '%s\n' "$line" | sed '{script}'; done"#
    );
    folder.write("subject.sh", lines);
}

/// Of `x[0] = 1000` on two bytes, which leaves `e801`.
const ONE: &str =
    r#"{"id":"one","dtype":"uint8","shape":[2],"index":"0","value_shape":[],"expect":[232,1]}"#;
const RUN_ONE: &str = "run --cases cases --patience 0 --subject-command sh+subject.sh";
const REFUSES: &str = r#"s/"memory":"e801"/"memory":"0001","error":"no axis 7 here"/"#;
const REFUSES_OTHERWISE: &str = r#"s/"memory":"e801"/"memory":"0001","error":"out of luck"/"#;
const IS_WRONG: &str = "s/e801/7701/";
const CORRUPTS: &str = "s/e801/7777/";

#[test]
fn a_changed_verdict_fails_the_run_under_either_kind_of_list() {
    let folder = Folder::new();
    folder.write("cases", ONE);
    let refusal = "verdict = 'wrongly refused'\nmessage = 'no axis'";
    for (before, entry, recorded, afterwards) in [
        (
            REFUSES,
            refusal,
            "wrongly refused: no axis here",
            [CORRUPTS, REFUSES_OTHERWISE],
        ),
        (
            IS_WRONG,
            "verdict = 'wrong value'",
            "wrong value: 1 wrong",
            [CORRUPTS, REFUSES],
        ),
    ] {
        replying(&folder, before);
        folder
            .run(&format!("{RUN_ONE} --list-failures list"))
            .expect(1, &[]);
        assert_eq!(folder.read("list"), format!("one\n#> {recorded}\n"));
        folder.write(
            "known",
            format!("[[fault]]\nuses = 'I2'\nreason = 'ours'\n{entry}"),
        );
        let under = |flag| folder.run(&format!("{RUN_ONE} {flag}"));
        under("--expect-failures list").expect(0, &["1 known"]);
        under("--known known").expect(0, &["KNOWN FAULT ours (1 test, such as one)"]);
        for after in afterwards {
            replying(&folder, after);
            under("--expect-failures list")
                .expect(1, &["1 failed", &format!("listed as \"{recorded}\"")]);
            under("--known known").expect(1, &["1 failed", "stale entry \"ours\""]);
        }
        replying(
            &folder,
            r#"s/"outputs"/"unsupported":"any more","outputs"/"#,
        );
        under("--expect-failures list").expect(1, &["take them off the list"]);
    }
}

#[test]
fn an_entry_excuses_only_the_symptoms_that_it_names() {
    let folder = Folder::new();
    // The memory is a guard, three elements and a guard. It should become 09 e8 e9 05 09.
    let case = r#"{"dtype":"uint8","shape":[3],"offset":1,"memory":"0910200509","index":":2","value_shape":[2]}"#;
    folder.write("cases", case);
    let results = [
        ("0910e90509", "unwritten", "element 0 of x is 16, not 232"),
        ("09e7e90509", "last digit", "is 231"),
        ("09e8050509", "misplaced", "is 5"),
        ("09e8770509", "at the end", "is 119"),
        ("0977e90509", "any value", "is 119"),
        ("00e8e90509", "outside x", "wrote 1 element before x\n"),
        ("09e8e90500", "outside x", "wrote 1 element after x\n"),
    ];
    let entry = |differs: &str| {
        format!("[[fault]]\nuses = 'S3'\nverdict = 'changed outside'\nreason = 'ours'\n{differs}\n")
    };
    let under = |entries: String| {
        folder
            .write("known", entries)
            .run(&format!("{RUN_ONE} --known known"))
    };
    for (memory, symptom, message) in results {
        replying(&folder, &format!("s/09e8e90509/{memory}/"));
        under(String::new()).expect(1, &[&format!("differs   {symptom}\n"), message]);
        under(entry("")).expect(0, &[&format!("add differs = [{symptom:?}]")]);
        assert!(
            !under(entry(&format!("differs = {symptom:?}")))
                .expect(0, &[])
                .contains("allows any")
        );
        under(entry("differs = ['sign of zero', 'stores 120']")).expect(1, &[]);
        under(entry("differs = 'any value'")).expect(i32::from(symptom == "outside x"), &[]);
        under(entry("differs = 'stores 119'")).expect(i32::from(message != "is 119"), &[]);
    }

    replying(&folder, "s/09e8e90509/0910e80500/");
    let [inside, outside] =
        ["misplaced", "outside x"].map(|own| entry(&format!("differs = {own:?}")));
    under(inside.clone()).expect(1, &["after x; element 0 of x"]);
    under(inside + &outside).expect(0, &[]);
}

#[test]
fn what_is_wrongly_accepted_shows_what_became_of_x() {
    let folder = Folder::new();
    let case = r#"{"dtype":"uint8","shape":[2],"index":"5","value_shape":[],"error":true}"#;
    let entry = "[[choice]]\nuses = 'I2'\nverdict = 'wrongly accepted'\ndiffers = 'unwritten'\nreason = 'dropped'";
    folder.write("cases", case).write("known", entry);
    for (memory, status, words) in [
        ("0001", 0, &["no error: x is unchanged"][..]),
        (
            "0077",
            1,
            &["no error: element 1 of x is 119, not 1", "[0, 119]"],
        ),
    ] {
        replying(&folder, &format!(r#"s/"memory".*/"memory":"{memory}"}}/"#));
        folder.run(RUN_ONE).expect(1, words);
        folder
            .run(&format!("{RUN_ONE} --known known"))
            .expect(status, &[]);
    }
}

#[test]
fn known_differences_hold_for_any_seed_and_are_reported_when_stale() {
    let folder = with_faulty_subject();
    folder.write(
        "known",
        format!("\u{feff}{NEGATIVE_STEP}").replace('\n', "\r\n"),
    );
    for seed in [1, 2] {
        folder
            .run(&format!(
                "run {FAULTY} --seed {seed} --known known --junit xml"
            ))
            .expect(0, &["KNOWN FAULT reads ::-1 as ::1"]);
        assert!(folder.read("xml").contains("known fault: reads"));
    }
    for shard in 1..=2 {
        let line =
            format!("run --count 100 --size small --known known --shard {shard}/2 --json {shard}");
        assert!(!folder.run(&line).expect(0, &[]).contains("stale"));
    }
    folder
        .run("report 1 2")
        .expect(0, &["stale entry \"reads ::-1 as ::1\""]);
}

#[test]
fn a_draft_makes_its_run_green() {
    let folder = with_faulty_subject();
    folder
        .run(&format!("run {FAULTY} --draft-known known"))
        .expect(1, &[]);
    let draft = folder.read("known");
    assert!(
        draft.starts_with("# x = ") && draft.contains("\"S3 negative step\""),
        "{draft}"
    );
    folder
        .run(&format!("run {FAULTY} --known known"))
        .expect(0, &["KNOWN FAULT not looked into"]);
}

#[test]
fn a_draft_for_negative_integers_does_not_excuse_the_others() {
    let folder = Folder::new();
    // The subject puts the digits 99 before some integers, which takes them out of range.
    let refuses = |sign: &str| {
        let script = r#"while IFS= read -r line; do
            printf '%s\n' "$line" | sed 's/{"int":\(SIGN\)\([1-9]\)}/{"int":\199\2}/g'
        done | "$SUITE" serve --subject reference"#;
        folder.write("subject.sh", script.replace("SIGN", sign));
    };
    refuses("-");
    folder
        .run(&format!("run {FAULTY} --draft-known known"))
        .expect(1, &["I2 negative integer"]);
    let with_draft = || folder.run(&format!("run {FAULTY} --known known"));
    with_draft().expect(0, &[]);
    refuses("-*");
    with_draft().expect(1, &["FAIL I2"]);
}

#[test]
fn a_bad_file_of_known_differences_is_refused_with_its_cause() {
    let folder = Folder::new();
    for (from, to, cause) in [
        (
            "negative step",
            "negative steps",
            "after S3 comes one of: huge step",
        ),
        ("S3 negative step", "X9", "not a rule"),
        ("changed outside", "wrong", "not among: wrong value"),
        ("\"changed outside\"", "3", "a list of strings"),
        ("verdict", "verdikt", "unknown field `verdikt`"),
        ("[[fault]]", "[[faults]]", "unknown field `faults`"),
        ("reads ::-1 as ::1", " ", "`reason` is empty"),
        ("reason", "differs = 'odd'\nreason", "not among: dtype or"),
        ("reason", "dtypes = 'int33'\nreason", "int33"),
        ("uses = \"S3 negative step\"", "", "missing field `uses`"),
        ("\n", "format = 2\n", "format 2"),
        ("step\"", "step", "line 3"),
    ] {
        folder.write("known", NEGATIVE_STEP.replacen(from, to, 1));
        folder
            .run("run --known known")
            .expect(2, &["cannot read known", cause]);
    }
    folder.run("run --known").expect(2, &["needs a file"]);
    folder
        .run("run --known known --draft-known known")
        .expect(2, &["also an input"]);
}

#[test]
fn filters_take_the_labels_that_reports_print() {
    let folder = Folder::new();
    let forwards = GOOD
        .replace("::-2", "1::2")
        .replace("1001,2,1000", "1000,2,1001");
    folder.write("cases", [GOOD, &forwards, &forwards].join("\n"));
    folder
        .run("run --cases cases --rule S3+negative+step")
        .expect(0, &[" 1 passed"]);
    folder
        .run("run --cases cases --skip-rule s3+negative+step,F1+mask")
        .expect(0, &[" 2 passed"]);
    folder
        .run("run --count 100 --rule T4+slice,T3+clone")
        .expect(0, &["T4  reshape"]);
    folder
        .run("run --rule S3+backwards")
        .expect(2, &["negative step"]);
}

#[test]
fn an_export_of_nothing_is_an_error() {
    let folder = Folder::new();
    let line = "export --count 200 --size small --rule F5";
    folder.run(line).expect(0, &["\"padded\":true"]);
    folder
        .run(&format!("{line} --format 1"))
        .expect(2, &["no test is left", "only F5"]);
}

#[test]
fn a_profile_leaves_out_what_it_does_not_define() {
    let folder = Folder::new();
    let export = |profile| {
        folder
            .run(&format!(
                "export --format 2 --count 150 --size small --profile {profile}"
            ))
            .expect(0, &[])
    };
    let of_paddle = ["\"starts\"", "\"scalars\""];
    let of_numpy = [
        "\"array\"",
        "new_axis",
        "\"error\"",
        "\"value_in_x\":true",
        "assign_cast",
        "float16",
    ];
    let has = |text: &str, words: &[&str]| words.iter().filter(|word| text.contains(*word)).count();
    for (profile, counts) in [("paddle", [2, 6]), ("numpy", [0, 6]), ("array-api", [0, 0])] {
        let text = export(profile);
        assert_eq!(
            [has(&text, &of_paddle), has(&text, &of_numpy)],
            counts,
            "{profile}"
        );
        assert!(
            text.lines().count() > 140 && text.contains("\"mask\""),
            "{profile}"
        );
    }
}

#[test]
fn what_numpy_refuses_on_purpose_is_no_alarm_under_its_profile() {
    let folder = Folder::new();
    folder.write("cases", ONE.replace("[]", "[1]"));
    replying(&folder, REFUSES);
    folder
        .run(&format!("{RUN_ONE} --profile numpy"))
        .expect(0, &["1 known: x[0] = ones(1)"]);
    folder
        .run(&format!("{RUN_ONE} --profile paddle"))
        .expect(1, &["wrongly refused"]);
    replying(&folder, IS_WRONG);
    folder.run(&format!("{RUN_ONE} --profile numpy")).expect(
        1,
        &[
            "FAIL unexplained: wrong value",
            "1 of the failures not accounted for",
        ],
    );
}
