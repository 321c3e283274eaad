//! The tests of a run: read from case files, or generated within what the subject and the profile take.

use super::profile::Profile;
use super::shard::Shard;
use super::{Suite, Tier};
use crate::base::DTYPES;
use crate::base::capabilities::{Capabilities, Feature};
use crate::base::dice::Dice;
use crate::base::facts::Facts;
use crate::case::generate::{Focus, Size, exhaustive, scatter};
use crate::case::{CASE_FORMAT, Case, large};
use crate::format::label::Label;
use crate::format::{Entry, Line, lines};
use crate::judge::trial::Trial;
use crate::program::Program;
use crate::test::Test;
use anyhow::{Context, Result, ensure};
use arbitrary::Unstructured;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use setitem_reference::{DType, Rule};
use std::fs::File;
use std::io::BufReader;

/// How often one random test is drawn at most. A subject that takes 1 draw in 40 misses 1 test in 150.
const MAX_DRAWS: u32 = 200;

/// A test of a run.
pub(crate) struct Named {
    pub id: String,
    pub trial: Trial,
    /// What the author of its case file may not have meant.
    pub warnings: Vec<String>,
}

/// Nothing but the reference stands behind the verdict on such a case, so a slip in it would pass.
fn unrecorded(trial: &Trial) -> String {
    let broken = trial
        .facts
        .rules()
        .into_iter()
        .map(Rule::label)
        .collect::<Vec<_>>();
    match trial.facts.is_valid() {
        true => "no recorded answer, so the reference's is used".into(),
        false => format!(
            "no recorded answer, and the reference's is an error ({})",
            broken.join(" ")
        ),
    }
}

pub(crate) struct Source<'a> {
    suite: &'a Suite,
    profile: Profile,
    only: Vec<Label>,
    without: Vec<Label>,
    /// What the profile asks of any subject.
    asked: Capabilities,
    /// What it asks of this one.
    taken: Capabilities,
    skips: Vec<Label>,
    /// Generated tests have this format or an earlier one.
    pub latest_format: u32,
}

impl<'a> Source<'a> {
    /// Finds what is wrong with the options before any test runs.
    pub fn new(suite: &'a Suite, subject: &Capabilities) -> Result<Source<'a>> {
        ensure!(
            suite.size.is_none() || matches!(suite.tier, Tier::Quick | Tier::Long),
            "only the quick and long tiers take a size"
        );
        for path in &suite.cases {
            // Not opened, since that would use up a pipe.
            path.metadata()
                .with_context(|| format!("cannot open {}", path.display()))?;
        }
        let profile = suite.profile.unwrap_or_default();
        let mut taken = subject.clone();
        taken.dtypes.retain(|&dtype| dtype != DType::String);
        profile.narrow(&mut taken);
        if let Some(form) = &taken.scatter {
            form.check(&taken.dtypes)
                .context("in the subject's `scatter`")?;
        }
        let mut asked = Source::every_test();
        profile.narrow(&mut asked);
        Ok(Source {
            suite,
            profile,
            only: Label::parse_all(&suite.rules)?,
            without: Label::parse_all(&suite.skip_rules)?,
            skips: Label::parse_all(&taken.skips).context("in the subject's `skips`")?,
            asked,
            taken,
            latest_format: CASE_FORMAT,
        })
    }

    /// What a subject would declare that took every test.
    pub fn every_test() -> Capabilities {
        Capabilities::everything("").without(&[Feature::Region])
    }

    /// Hands `visit` each test of a shard in turn, for as long as it says true.
    /// `None` stands for a test that a filter left out.
    pub fn for_each(
        &self,
        shard: Shard,
        mut visit: impl FnMut(Option<Named>) -> Result<bool>,
    ) -> Result<()> {
        let mut offer =
            |named: Option<Named>| visit(named.filter(|named| self.keeps(&named.trial.facts)));
        for number in (shard.index - 1..self.suite.len().unwrap_or(0)).step_by(shard.count as usize)
        {
            if !offer(self.generated(number))? {
                return Ok(());
            }
        }
        let mut numbers = 0..;
        for path in &self.suite.cases {
            let file =
                File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
            for (line, number) in
                lines(path.display().to_string(), BufReader::new(file)).zip(&mut numbers)
            {
                let line = line?;
                if number % shard.count == shard.index - 1 && !offer(Some(read(line)?))? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn keeps(&self, facts: &Facts) -> bool {
        let dtypes = &self.suite.dtypes;
        (self.only.is_empty() || self.only.iter().any(|label| label.is_covered(facts)))
            && !self.without.iter().any(|label| label.is_touched(facts))
            && (dtypes.is_empty() || facts.dtypes.iter().any(|dtype| dtypes.contains(dtype)))
    }

    /// Whether the profile defines a test, and the subject does not skip it.
    pub fn admits(&self, test: &Test, facts: &Facts) -> bool {
        facts.unsupported(&self.asked, || false).is_none()
            && test.format() <= self.latest_format
            && !self.skips.iter().any(|label| label.is_touched(facts))
            && !matches!(test, Test::Case(case) if !self.profile.defines(case, facts))
    }

    fn takes(&self, test: &Test, facts: &Facts) -> bool {
        self.admits(test, facts) && test.unsupported(facts, &self.taken).is_none()
    }

    fn generated(&self, number: u64) -> Option<Named> {
        let listed = |tier, case: Case| (format!("{tier}-{number}"), Trial::new(case.into(), None));
        let (id, trial) = match self.suite.tier {
            Tier::Quick | Tier::Long => self.random(number),
            Tier::Exhaustive => listed("exhaustive", exhaustive::case(number)?),
            Tier::Large => listed("large", large::case(number)),
        };
        self.admits(&trial.test, &trial.facts).then_some(Named {
            id,
            trial,
            warnings: Vec::new(),
        })
    }

    /// It depends on the seed, its number and what is taken, so any shard can make it. A second draw has the id `s0-7.2`.
    fn random(&self, number: u64) -> (String, Trial) {
        let Suite { seed, size, .. } = *self.suite;
        let stream = SplitMix64::seed_from_u64(seed).next_u64();
        let rng =
            &mut SplitMix64::seed_from_u64(SplitMix64::seed_from_u64(number).next_u64() ^ stream);
        let mixed = match rng.next_u64() % 10 {
            // By number, so that no seed is without them; by a prime, so that shards share them.
            _ if number % 1009 == 1008 => Size::Big,
            0 => Size::Medium,
            _ => Size::Small,
        };
        let is_program = size.is_none() && rng.next_u64() % 25 == 0;
        let prefix = size.map_or(String::new(), |size| format!("{size:?}-").to_lowercase());
        let (id, size) = (format!("{prefix}s{seed}-{number}"), size.unwrap_or(mixed));

        let focus = match number % 7 {
            0 | 1 if self.latest_format > 1 && self.taken.takes_updates() => Focus::Updates,
            2 if self.latest_format > 2 && self.taken.has(Feature::AssignWith) => Focus::Options,
            _ => Focus::Any,
        };
        let draw_case = |rng: &mut SplitMix64, dtypes| {
            let mut bytes = [0; 256];
            rng.fill_bytes(&mut bytes);
            let bytes = &mut Unstructured::new(&bytes);
            Test::Case(match &self.taken.scatter {
                Some(form) => scatter::case(&mut Dice(bytes), form, &self.taken, self.suite.size),
                None => Case::generate_of(bytes, size, focus, dtypes),
            })
        };
        let first = Trial::new(
            if is_program {
                program(rng, true)
            } else {
                draw_case(rng, &DTYPES)
            },
            None,
        );
        let front_ends = [Feature::Index, Feature::Attributes, Feature::Region];
        let takes_cases =
            !self.taken.dtypes.is_empty() && front_ends.iter().any(|&end| self.taken.has(end));
        let takes_programs = self.taken.has(Feature::Programs);
        if !(takes_cases || takes_programs) || self.takes(&first.test, &first.facts) {
            return (id, first);
        }
        let redrawn = (2..=MAX_DRAWS).find_map(|draw| {
            let test = match takes_programs && (is_program || !takes_cases) {
                true => program(rng, self.taken.has(Feature::DevicePrograms)),
                false => draw_case(rng, &self.taken.dtypes),
            };
            // Most draws fail on sight, which spares the reference's answer.
            if matches!(&test, Test::Case(case) if !self.takes(&test, &Facts::at_sight(case))) {
                return None;
            }
            let trial = Trial::new(test, None);
            self.takes(&trial.test, &trial.facts)
                .then(|| (format!("{id}.{draw}"), trial))
        });
        redrawn.unwrap_or((id, first))
    }
}

fn program(rng: &mut SplitMix64, may_use_device: bool) -> Test {
    let mut bytes = [0; 1024];
    rng.fill_bytes(&mut bytes);
    let device = rng.next_u64().is_multiple_of(3) && may_use_device;
    Program::generate(&mut Unstructured::new(&bytes), device).into()
}

fn read(line: Line) -> Result<Named> {
    let Entry {
        id,
        test,
        recorded,
        corrected,
        mut warnings,
    } = line.entry(true)?;
    let id = match id {
        serde_json::Value::Null => line.place,
        serde_json::Value::String(id) => id,
        other => other.to_string(),
    };
    let lacks_answer = matches!(&test, Test::Case(case) if case.repeat == 1 && recorded.is_none());
    let trial = Trial::new(test, recorded);
    warnings.extend(match corrected {
        Some(rule) => Some(format!(
            "the recorded answer is from before rule {rule} was corrected, so the reference's is used"
        )),
        None => lacks_answer.then(|| unrecorded(&trial)),
    });
    Ok(Named {
        id,
        trial,
        warnings,
    })
}
