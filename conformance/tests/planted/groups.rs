//! What a whole run makes of a subject: one group for each fault, under its own rule, and few tests wasted.

use crate::{Outcome, correctly, elements, selection};
use setitem_conformance::reference::{DType, Item, Rule, Selector};
use setitem_conformance::{
    Capabilities, Case, Feature, Refusal, Report, Size, Subject, Suite, Test,
};

pub struct With<F>(pub Capabilities, pub F);

impl<F: FnMut(&Case, &mut [u8]) -> Outcome> Subject for With<F> {
    fn capabilities(&self) -> Capabilities {
        self.0.clone()
    }

    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Outcome {
        self.1(case, memory)
    }
}

fn run(capabilities: Capabilities, subject: impl FnMut(&Case, &mut [u8]) -> Outcome) -> Report {
    let mut suite = Suite::default();
    (suite.count, suite.size) = (Some(600), Some(Size::Small));
    suite.run(&mut With(capabilities, subject)).unwrap()
}

fn like_numpy() -> Capabilities {
    use Feature::{Aliasing, Arrays, Casts, Index};
    Capabilities::new("planted", &[Index, Arrays, Aliasing, Casts])
}

#[track_caller]
fn assert_groups(report: &Report, rules: &[&str]) {
    let mut found: Vec<String> = report
        .groups()
        .iter()
        .map(|group| group.rules.join(" "))
        .collect();
    found.sort();
    assert_eq!(found, rules, "{report}");
}

#[test]
fn two_faults_give_two_groups_each_under_its_own_rule() {
    let all = [
        selection::faults(),
        selection::negative_steps(),
        elements::faults(),
    ]
    .concat();
    for (names, rules) in [
        (
            [
                "of repeated positions the first wins",
                "the value is not flipped",
            ],
            ["F3", "S3"],
        ),
        (
            [
                "an overlapping copy always runs forwards",
                "surplus leading 1s are refused",
            ],
            ["S6", "S9"],
        ),
    ] {
        let faults = names.map(|name| {
            all.iter()
                .find(|planted| planted.name == name)
                .unwrap()
                .fault
        });
        let report = run(like_numpy(), |case, memory| {
            let mut right = memory.to_vec();
            let outcome = correctly(case, &mut right);
            let shows = |fault: &&fn(&Case, &mut [u8]) -> Option<Outcome>| {
                let mut own = memory.to_vec();
                fault(case, &mut own).is_some_and(|wrong| wrong != outcome || own != right)
            };
            let wrong = faults
                .iter()
                .find(shows)
                .and_then(|fault| fault(case, memory));
            wrong.unwrap_or_else(|| correctly(case, memory))
        });
        assert_groups(&report, &rules);
    }
}

#[test]
fn groups_are_split_by_the_kind_of_message_and_not_by_its_numbers() {
    let report = run(like_numpy(), |case, memory| match &case.selector {
        Selector::Index(items) if items.contains(&Item::NewAxis) => {
            Err(Refusal::error(match items[0] {
                Item::NewAxis => format!(
                    "cannot start {:?} of {} with None",
                    case.x.shape, case.x.dtype
                ),
                _ => format!("item {} is not supported", items.len()),
            }))
        }
        _ => correctly(case, memory),
    });
    assert_groups(&report, &["I3", "I3"]);
}

#[test]
fn a_stray_write_is_s10_alone() {
    let report = run(like_numpy(), |case, memory| {
        let outputs = correctly(case, memory)?;
        let (selected, last) = (
            case.selector.select(&case.x).unwrap().positions(),
            case.x.positions().pop(),
        );
        if let Some(last) = last.filter(|last| !selected.contains(last)) {
            memory[last * case.x.dtype.size()] ^= 1;
        }
        Ok(outputs)
    });
    assert_groups(&report, &["S10"]);
}

#[test]
fn random_tests_are_drawn_from_what_a_subject_takes() {
    let mut kernel = Capabilities::new("kernel", &[Feature::Region]);
    (kernel.dtypes, kernel.max_rank) = (vec![DType::U16], 3);
    let mut forwards = like_numpy();
    forwards.skips = vec!["S3 negative step".into()];
    for capabilities in [kernel, forwards] {
        let skips = !capabilities.skips.is_empty();
        let report = run(capabilities, |case, memory| {
            assert!(!skips || !format!("{:?}", case.selector).contains("Some(-1))"));
            correctly(case, memory)
        });
        assert!(
            report.conforms() && report.counts().passed >= 590,
            "{report}"
        );
    }
}

#[test]
fn what_a_subject_declares_decides_what_it_gets() {
    use Feature::{Accumulate, Index};
    for (features, is_accumulating) in [(&[Index][..], false), (&[Index, Accumulate], true)] {
        let mut operations = std::collections::BTreeSet::new();
        let report = run(Capabilities::new("some", features), |case, memory| {
            let line: serde_json::Value = Test::from(case.clone()).to_line("").parse().unwrap();
            operations.insert(line["operation"].as_str().unwrap().to_string());
            correctly(case, memory)
        });
        assert!(report.conforms(), "{report}");
        let expected = &["accumulate", "assign"][usize::from(!is_accumulating)..];
        assert_eq!(Vec::from_iter(operations), expected);
    }
}

#[test]
fn what_the_suite_works_out_for_a_subject_is_no_pass() {
    use Feature::{Errors, Index, Region, Strides, Text};
    use Rule::{E3, I2, I5, M2, S3};
    for (features, tested) in [
        (&[Region][..], &[][..]),
        (&[Index], &[S3, I2]),
        (&[Index, Strides, Text, Errors], &[E3, M2, S3, I2, I5]),
    ] {
        let report = run(Capabilities::new("some", features), correctly);
        let mut rules = vec![E3, M2, S3, I2, I5];
        rules.retain(|&rule| report.counts_of(rule).passed > 0);
        assert_eq!(rules, tested, "{report}");
    }
}
