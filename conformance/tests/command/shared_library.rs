//! `--subject-library`, on libraries that are compiled here. `.ci/c` runs it on setitem's own.

use super::Folder;
use std::process::Command;

const EXAMPLE: &str = include_str!("../../../c/examples/subject.c");
const RUN: &str = "run --subject-library subject.so --size small --count 600";

fn compiled(source: &str) -> Folder {
    let folder = Folder::new();
    folder.write("subject.c", source);
    let status = Command::new("cc")
        .args(["-shared", "-fPIC", "subject.c", "-o", "subject.so", "-I"])
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../c/include"))
        .current_dir(folder.0.path())
        .status();
    assert!(status.unwrap().success());
    folder
}

/// The example, with `statement` at the start of its write.
fn starting_with(statement: &str) -> Folder {
    let includes = "#include <stdio.h>\n#include <stdlib.h>\n";
    compiled(&(includes.to_owned() + &EXAMPLE.replace("(void)options;", statement)))
}

#[test]
fn the_example_conforms_until_its_fault_is_switched_on() {
    compiled(EXAMPLE).run(RUN).expect(0, &["the C example"]);
    let faulty = compiled(&format!("#define FAULT\n{EXAMPLE}"));
    faulty.run(RUN).expect(1, &["FAIL S3", "S3 negative step"]);
}

#[test]
fn a_kernel_with_no_front_end_gets_regions() {
    let source = EXAMPLE.replace("'index'", "'region'");
    let source = source.replace(
        "(void)options;",
        "if (index_len || x->ndim != value->ndim) return 1;",
    );
    compiled(&source).run(RUN).expect(0, &[]);
}

#[test]
fn a_scatter_kernel_declares_its_form() {
    let run = "run --subject-library subject.so --count 200";
    let source = include_str!("../../../c/examples/scatter.c");
    compiled(source).run(run).expect(0, &["a scatter in C"]);
    let faulty = compiled(&format!("#define FAULT\n{source}"));
    faulty.run(run).expect(1, &["FAIL S10 F5"]);
}

#[test]
fn a_crash_is_a_failure_with_the_last_words() {
    let crashing = starting_with(r#"if (x->ndim == 3) fputs("too deep\n", stderr), abort();"#);
    crashing
        .run(RUN)
        .expect(1, &["crash", "SIGABRT", "too deep"]);
}

#[test]
fn it_may_print_and_decline() {
    let statement =
        r#"puts("called"), fflush(stdout); if (x->ndim == 3) return SETITEM_UNSUPPORTED;"#;
    starting_with(statement).run(RUN).expect(0, &["status 7"]);
}

#[test]
fn the_rule_in_its_message_is_checked() {
    let refusing = r#"
        #include <setitem.h>
        const char *setitem_capabilities(void) { return "name='no'\ndtypes=['int32']\nmax_rank=1\nfeatures=['index','errors']"; }
        const char *setitem_last_error(void) { return "no (rule S2)"; }
        int setitem_assign(const DLTensor *x, const setitem_item *i, size_t n, const DLTensor *v, const setitem_options *o) { return 1; }"#;
    let folder = compiled(refusing);
    let case = |index| {
        format!(
            r#"{{"dtype":"int32","shape":[4],"index":"{index}","value_shape":[],"error":true}}"#
        )
    };
    let run = "run --subject-library subject.so --cases cases";
    folder.write("cases", case("::0")).run(run).expect(0, &[]);
    folder
        .write("cases", case("4"))
        .run(run)
        .expect(1, &["wrong error"]);
}

#[test]
fn what_cannot_be_loaded_is_named() {
    let changes = [
        (
            "setitem_capabilities",
            "other",
            "does not export setitem_capabilities",
        ),
        (
            "setitem_assign(",
            "other(",
            "does not export setitem_assign",
        ),
        (
            "'index'",
            "'index', 'take'",
            "does not export setitem_gather",
        ),
        ("'index'", "'scalars'", "has the feature \"scalars\""),
        ("'index'", "'indices'", "feature \"indices\" is not known"),
        ("max_rank = 8", "max_rank 8", "line 3"),
        ("return \"name", "return NULL; \"name", "gives NULL"),
    ];
    for (from, to, words) in changes {
        compiled(&EXAMPLE.replace(from, to))
            .run(RUN)
            .expect(2, &["cannot load subject.so", words]);
    }
    Folder::new()
        .run(RUN)
        .expect(2, &["cannot load subject.so: No such file"]);
    Folder::new()
        .write("subject.so", "text")
        .run(RUN)
        .expect(2, &["file too short"]);
}
