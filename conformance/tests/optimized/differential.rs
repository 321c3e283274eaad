//! Generated cases, with whole buffers compared by E5, and sums held to G2's tighter bound.

use crate::strategy::{Cases, config};
use crate::{case, run, sums};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;
use setitem::testing::Settings;
use setitem_conformance::reference::{Attributes, Item, Rule, Selector};
use setitem_conformance::subjects::{Optimized, Reference};
use setitem_conformance::{Case, Focus, Refusal, Size, Subject, Test};

fn agrees(case: Case, settings: Settings) -> Result<(), TestCaseError> {
    let (verdict, _) = settings.observe(|| {
        let subject = &mut Optimized::default();
        Test::from(case.clone())
            .check(subject)
            .map_err(TestCaseError::fail)?;
        sums::check_accuracy(subject, &case)
    });
    verdict
}

proptest! {
    #![proptest_config(config(60_000))]

    #[test]
    fn small_cases(case in Cases(Size::Small, Focus::Any), settings in select(Settings::all())) {
        agrees(case, settings)?;
    }
}

proptest! {
    #![proptest_config(config(30_000))]

    #[test]
    fn small_updates(case in Cases(Size::Small, Focus::Updates), settings in select(Settings::all())) {
        agrees(case, settings)?;
    }

    #[test]
    fn small_options(case in Cases(Size::Small, Focus::Options), settings in select(Settings::all())) {
        agrees(case, settings)?;
    }
}

proptest! {
    #![proptest_config(config(2_000))]

    #[test]
    fn medium_options(case in Cases(Size::Medium, Focus::Options), settings in select(Settings::all())) {
        agrees(case, settings)?;
    }

    #[test]
    fn medium_updates(case in Cases(Size::Medium, Focus::Updates), settings in select(Settings::all())) {
        agrees(case, settings)?;
    }
}

proptest! {
    #![proptest_config(config(10_000))]

    #[test]
    fn small_casts(case in Cases(Size::Small, Focus::Casts), settings in select(Settings::all())) {
        agrees(case, settings)?;
    }

    #[test]
    fn s3_any_i64_in_any_place(
        mut case in Cases(Size::Small, Focus::Attributes),
        number in prop_oneof![any::<i64>(), i64::MIN..i64::MIN + 9, i64::MAX - 9..=i64::MAX],
        place in any::<prop::sample::Index>(),
    ) {
        let Selector::Attributes(Attributes { starts, ends, steps, .. }) = &mut case.selector else {
            return Err(TestCaseError::reject("no lists"));
        };
        let mut places: Vec<_> = starts.iter_mut().chain(ends).chain(steps).collect();
        prop_assume!(!places.is_empty());
        **place.get_mut(&mut places) = number;
        agrees(case, Settings::default())?;
    }

    #[test]
    fn i5_both_parsers_read_any_text_alike(tokens in prop::collection::vec(select(TOKENS), 0..9)) {
        let line = json!({"dtype": "int8", "shape": [2, 3, 2], "index": tokens.concat(), "value_shape": []});
        agrees(case(line), Settings::default())?;
    }
}

const TOKENS: &[&str] = &[
    "0",
    "1",
    "-",
    "+",
    ",",
    ", ",
    ":",
    ":",
    "None",
    "...",
    ".",
    "[",
    "]",
    "[1, 0]",
    "True",
    "False",
    " ",
    "\t",
    "\r\n",
    "\u{b}",
    "\u{a0}",
    "\u{2003}",
    "\u{3000}",
    "\u{200b}",
    "\u{feff}",
    "\u{2212}",
    "\u{ff11}",
    "9223372036854775808",
];

proptest! {
    #![proptest_config(config(4_000))]

    #[test]
    fn medium_cases(case in Cases(Size::Medium, Focus::Any), settings in select(Settings::all())) {
        agrees(case, settings)?;
    }
}

#[test]
fn e3_text_with_several_faults_may_be_refused_for_any() {
    for index in [
        "[[0], 8",
        "[[0, []] x",
        &"[".repeat(17),
        &("None,".repeat(17) + "9"),
    ] {
        let line = json!({"dtype": "int8", "shape": [2], "index": index, "value_shape": []});
        agrees(case(line), Settings::default()).unwrap();
    }
}

/// The suite refuses so long a case, so it cannot tell this.
#[test]
fn i1_an_index_of_1024_items_is_taken_and_one_of_1025_is_not() {
    let mut case = case(json!({"dtype": "uint8", "shape": [2], "index": "", "value_shape": []}));
    for count in [1024, 1025, 2_000_000] {
        let items = Selector::Index(vec![Item::Mask(vec![], vec![true]); count.min(2000)]);
        for selector in [items, Selector::Text("True,".repeat(count))] {
            case.selector = selector;
            for subject in [
                &mut Reference::default() as &mut dyn Subject,
                &mut Optimized::default(),
            ] {
                match run(subject, &case) {
                    (memory, Ok(())) => {
                        assert_eq!((count, memory), (1024, vec![1000_u32 as u8; 2]))
                    }
                    (memory, Err(Refusal::Error { rule, .. })) if count > 1024 => {
                        assert_eq!((memory, rule), (vec![0, 1], Some(Rule::I1)))
                    }
                    (_, other) => panic!("{count} items: {other:?}"),
                }
            }
        }
    }
}

/// The suite lets any subject refuse a rank above 9, so it cannot tell this.
#[test]
fn m4_rank_16_is_taken_and_17_is_not() {
    for rank in [16, 17] {
        let ones = vec![1; rank];
        let lines = [
            json!({"dtype": "uint8", "shape": ones, "index": "", "value_shape": []}),
            json!({"dtype": "uint8", "shape": [], "index": "", "value_shape": ones}),
            json!({"dtype": "uint8", "shape": [], "index": "None,".repeat(rank), "value_shape": []}),
        ];
        for line in lines {
            match run(&mut Optimized::default(), &case(line)) {
                (memory, Ok(())) => assert_eq!((rank, memory), (16, vec![1000_u32 as u8])),
                (memory, Err(Refusal::Error { rule, .. })) => {
                    assert_eq!((rank, memory, rule), (17, vec![0], Some(Rule::M4)))
                }
                (_, other) => panic!("{other:?}"),
            }
        }
    }
}
