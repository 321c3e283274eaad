//! Reports as JUnit XML: a test suite for each run, with a test case for each rule, cause of failure and known fault.
//!
//! CI services follow a test by its class and name, so those are unique, and hold no version or count.

use super::{Counts, Group, Report};
use crate::base::text::printable;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use setitem_reference::Rule;
use std::collections::HashMap;
use std::time::Duration;

pub(crate) fn junit(reports: &[Report]) -> anyhow::Result<String> {
    let mut file = quick_junit::Report::new("setitem-conformance");
    let mut classes = HashMap::new();
    for report in reports {
        let is_version = |word: &&str| {
            word.trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit())
        };
        let words: Vec<&str> = report
            .subject
            .split(' ')
            .filter(|word| !is_version(word))
            .collect();
        let class = unique(
            format!("{} ({})", words.join(" "), report.run_name()),
            &mut classes,
        );
        let mut suite = TestSuite::new(class.as_str());
        suite.set_time(Duration::try_from_secs_f64(report.seconds).unwrap_or_default());
        suite.add_property(("format", crate::format::FORMAT.to_string().as_str()));
        suite.add_property(("subject", report.subject.as_str()));
        let mut names = HashMap::new();
        for (name, status, output) in cases(report) {
            let mut case = TestCase::new(unique(name, &mut names), status);
            case.set_classname(class.as_str()).set_system_out(output);
            suite.add_test_case(case);
        }
        file.add_test_suite(suite);
    }
    Ok(printable(&file.to_string()?).into())
}

fn unique(name: String, taken: &mut HashMap<String, u32>) -> String {
    match *taken
        .entry(name.clone())
        .and_modify(|times| *times += 1)
        .or_insert(1)
    {
        1 => name,
        times => format!("{name} #{times}"),
    }
}

/// A name, a status, and what the test case prints.
type Row = (String, TestCaseStatus, String);

fn cases(report: &Report) -> Vec<Row> {
    let run = match report.judged_nothing() {
        true => non_success(
            NonSuccessKind::Error,
            "no test was judged",
            report.summary(),
        ),
        false => TestCaseStatus::success(),
    };
    let said: Vec<String> = report
        .warnings()
        .chain(report.untested_lines())
        .chain([report.summary()])
        .collect();
    let mut rows = vec![("some test is judged".into(), run, said.join("\n"))];
    rows.extend(Rule::ALL.iter().filter_map(|&rule| of_rule(report, rule)));
    rows.extend(report.groups.iter().map(of_group));
    let faults = report.known_faults();
    rows.extend(faults.map(|met| {
        (
            format!("known fault: {}", met.reason),
            TestCaseStatus::skipped(),
            met.to_string(),
        )
    }));
    if !report.unexpected_passes.is_empty() {
        let ids = report.unexpected_passes.join("\n");
        let status = non_success(NonSuccessKind::Failure, "listed tests do not fail", ids);
        rows.push(("expected-failure list".into(), status, String::new()));
    }
    rows
}

fn non_success(kind: NonSuccessKind, message: &str, description: String) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(message).set_description(description);
    status
}

fn of_group(group: &Group) -> Row {
    let parts = [group.title(), group.uses.join(", "), group.gist()];
    let name: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    let status = non_success(NonSuccessKind::Failure, &group.message, group.to_string());
    (name.join("; "), status, group.case.clone())
}

fn of_rule(report: &Report, rule: Rule) -> Option<Row> {
    let counts @ Counts {
        passed,
        failed,
        unsupported,
        known,
    } = report.counts_of(rule);
    let summary =
        format!("{passed} passed, {failed} failed, {unsupported} unsupported, {known} known");
    let status = match counts {
        _ if counts == Counts::default() => return None,
        Counts { failed: 1.., .. } => {
            let blamed = report
                .groups
                .iter()
                .filter(|group| group.members().any(|own| own.is_charged_to(rule)));
            non_success(
                NonSuccessKind::Failure,
                &summary,
                blamed.map(ToString::to_string).collect(),
            )
        }
        Counts { passed: 0, .. } => TestCaseStatus::skipped(),
        _ => TestCaseStatus::success(),
    };
    Some((format!("{rule} {}", rule.title()), status, summary))
}
