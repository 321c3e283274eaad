//! The rules that a verdict says something about. What the suite works out for a subject is not tested.

use super::Judge;
use crate::base::capabilities::Feature;
use crate::base::facts::{Facts, Usage};
use crate::case::usage::{MEMORY_AFTER_X, OFFSET, TEXT};
use setitem_reference::Rule;

impl Judge<'_> {
    /// For the test that it has just run.
    pub fn evidence(&self, facts: &Facts) -> Vec<Rule> {
        let subject = &self.capabilities;
        let lacks = |end| facts.needs.contains(&end) && !subject.has(end);
        let gets_region =
            subject.has(Feature::Region) && (lacks(Feature::Index) || lacks(Feature::Attributes));
        let reaches = |&&usage: &&Usage| match usage {
            // Any subject may be handed a copy of `x`, which has neither.
            OFFSET | MEMORY_AFTER_X => false,
            TEXT => subject.has(Feature::Text),
            (rule, _) if (Rule::S1..=Rule::S6).contains(&rule) => !gets_region,
            (rule, _) if (Rule::I1..=Rule::I4).contains(&rule) => !gets_region,
            _ => true,
        };
        let reached = Facts {
            uses: facts.uses.iter().filter(reaches).copied().collect(),
            ..Facts::default()
        };
        let mut rules = reached.covered();
        rules.retain(|&rule| rule != Rule::E3 || self.has_named_a_rule);
        rules.extend(facts.spares_part_of_x.then_some(Rule::S10));
        rules
    }
}
