//! No shipped file of known differences hides another fault.
//!
//! For each entry and each of its verdicts, the subject also fails in that verdict, but in a new way, on every test that
//! has the entry's labels. The run must be red.

use super::Reference;
use super::python::{LIBRARIES, Library};
use crate::base::capabilities::{Capabilities, Feature};
use crate::base::facts::Facts;
use crate::base::failure::CHANGED_OUTSIDE;
use crate::case::generate::Size;
use crate::case::{Case, Operation};
use crate::format::known::{self, Known};
use crate::format::read_file;
use crate::judge::trial::Trial;
use crate::judge::{Judge, Verdict};
use crate::runner::Runner;
use crate::subject::{Refusal, Subject};
use crate::suite::Suite;
use crate::test::Test;
use setitem_reference::{Dense, Scalar};
use std::path::PathBuf;
use std::time::Duration;

struct Planted<'a> {
    subject: &'a mut dyn Subject,
    entry: &'a Known,
    verdict: &'a str,
    /// Until a test has the fault, the others are not run. They are many, and a library is slow.
    has_struck: bool,
}

impl Subject for Planted<'_> {
    fn capabilities(&self) -> Capabilities {
        self.subject.capabilities()
    }

    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
        let facts = Facts::of(case, case.answer().err().as_ref());
        let fits_input = match self.verdict {
            "wrongly accepted" => !facts.is_valid(),
            "wrong value" | "wrongly refused" | CHANGED_OUTSIDE => facts.is_valid(),
            _ => true,
        };
        if !(fits_input && self.entry.concerns(&facts)) {
            return match self.has_struck {
                true => self.subject.run(case, memory),
                false => Err(Refusal::unsupported("no second fault")),
            };
        }
        let mut outputs = match self.verdict {
            "crash" | "wrongly refused" | "wrongly accepted" | "changed on error" => Vec::new(),
            // Where the library refuses, there is no result to spoil.
            _ => (self.subject.run(case, memory))
                .map_err(|_| Refusal::unsupported("no second fault"))?,
        };
        self.has_struck = true;
        match self.verdict {
            "crash" => return Err(Refusal::Crash("a second fault".into())),
            "wrongly refused" => return Err(Refusal::error("a second fault")),
            _ => {}
        }
        store_42(case, memory, &mut outputs, self.verdict == CHANGED_OUTSIDE);
        match self.verdict {
            "changed on error" => Err(Refusal::error("refused")),
            _ => Ok(outputs),
        }
    }
}

/// In the last element of the result that is selected, or that is not.
fn store_42(case: &Case, memory: &mut [u8], outputs: &mut [Dense], is_outside: bool) {
    let dtype = case.x.dtype;
    let (buffer, position) = match outputs.last_mut() {
        Some(output) if !matches!(case.operation, Operation::Assign(_)) => {
            let last = (output.bytes.len() / dtype.size()).checked_sub(1);
            (&mut output.bytes[..], last)
        }
        _ => {
            let selected = case.answer().and(case.indexed().select());
            let selected = selected.map(|own| own.positions());
            let is_wanted = |position: &usize| match &selected {
                Ok(selected) => selected.contains(position) != is_outside,
                Err(_) => true,
            };
            (memory, case.x.positions().into_iter().rfind(is_wanted))
        }
    };
    if let Some(position) = position {
        dtype.store(buffer, position, Scalar::Int(42).to_bits(dtype));
    }
}

fn file(library: &Library) -> PathBuf {
    format!("{}/known/{}.toml", env!("CARGO_MANIFEST_DIR"), library.name).into()
}

/// Whether a run is red, and for the second fault alone.
fn is_noticed(library: &Library, planted: &mut Planted, seed: u64) -> bool {
    let suite = Suite {
        seed,
        profile: Some(library.profile),
        size: Some(Size::Small),
        count: Some(200_000),
        fail_fast: true,
        patience: Some(2),
        known: Some(file(library)),
        ..Suite::default()
    };
    let runner = Runner::new(&suite).unwrap();
    let report = runner.run_alone(planted).unwrap();
    report.groups().iter().any(|group| {
        let trial = Trial::new(Test::from_line(&group.case).unwrap(), None);
        match trial.run(&mut Judge::new(planted.subject)) {
            Verdict::Fail(failure) if runner.covering(&trial.facts, &failure).is_empty() => {
                println!("the file lacks the library's own failure on {}", group.case);
                false
            }
            _ => true,
        }
    })
}

/// The second faults that leave a run green.
fn hidden(library: &Library, subject: &mut dyn Subject) -> Vec<String> {
    let (mut noticed, mut hidden) = (0, Vec::new());
    for entry in &read_file(&file(library), known::read).unwrap() {
        for verdict in &entry.verdict {
            let what = format!("{}: {verdict} with {:?}", library.name, entry.uses);
            // A rare failure of the library's own may end a run first, so there are several.
            let is_noticed_on = |seed| {
                let mut planted = Planted {
                    subject,
                    entry,
                    verdict,
                    has_struck: false,
                };
                is_noticed(library, &mut planted, seed)
            };
            if let Some(why) = why_open(library, entry, verdict) {
                println!("skipped: {what}, since {why}");
            } else if (0..3).any(is_noticed_on) {
                noticed += 1;
            } else {
                hidden.push(what);
            }
        }
    }
    println!("{}: {noticed} second faults turn it red", library.name);
    assert!(noticed > 0);
    hidden
}

/// Why no entry could tell the two faults apart.
fn why_open(library: &Library, entry: &Known, verdict: &str) -> Option<&'static str> {
    let allows = |symptom: &str| entry.differs.iter().any(|own| own == symptom);
    let always_adds = entry.uses.iter().any(|own| own.starts_with(['U', 'G']));
    let is_open = allows("any value") || (always_adds && allows("arithmetic"));
    match verdict {
        "timeout" => Some("all hangs are alike"),
        "wrongly refused" if library.name == "numpy" && entry.is_loose() => {
            Some("the profile lets any library refuse this, in its own words")
        }
        "wrongly refused" | "crash" => None,
        _ => is_open.then_some("the library may store any number"),
    }
}

#[test]
#[ignore = "slow without --release"]
fn on_the_reference() {
    struct Cases;
    impl Subject for Cases {
        fn capabilities(&self) -> Capabilities {
            let unwanted = [Feature::Programs, Feature::LayoutErrors];
            Reference.capabilities().without(&unwanted)
        }

        fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
            Reference.run(case, memory)
        }
    }
    let hidden = Vec::from_iter(LIBRARIES.iter().flat_map(|own| hidden(own, &mut Cases)));
    assert!(hidden.is_empty(), "{hidden:#?}");
}

#[test]
#[ignore = "needs $LIBRARY, the name of a subject, and $PYTHON, an interpreter that has it"]
fn on_a_library() {
    let [name, python] = ["LIBRARY", "PYTHON"].map(|name| std::env::var(name).expect(name));
    let library = LIBRARIES.iter().find(|own| own.name == name).unwrap();
    let started = library.start(&PathBuf::from(python), "cpu", Duration::from_secs(10));
    let hidden = hidden(library, &mut started.unwrap());
    assert!(hidden.is_empty(), "{hidden:#?}");
}
