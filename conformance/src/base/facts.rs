//! What a test uses, computed from the test alone: its rules, and what it needs of a subject.

use super::capabilities::{Capabilities, Feature};
use setitem_reference::{DType, Rule};

/// Something that a case does and the plainest assignment does not, with the rule that covers it.
pub(crate) type Usage = (Rule, &'static str);

pub(crate) const INVALID: &str = "invalid input";

#[derive(Default)]
pub(crate) struct Facts {
    pub uses: Vec<Usage>,
    /// The rules under which a subject may refuse this case even if it is valid.
    pub may_refuse: Vec<Rule>,
    /// For invalid input, what it would use if it were valid.
    pub also_touches: Vec<Usage>,
    /// The rules that a failure is charged to: the narrowest of a case, or those of a program's last step.
    pub narrowest: Vec<Rule>,
    pub needs: Vec<Feature>,
    pub dtypes: Vec<DType>,
    pub rank: usize,
    /// Whether it is valid, and leaves some element of `x` unselected.
    pub spares_part_of_x: bool,
}

impl Facts {
    /// The rules that the case uses. The plainest assignment uses S8 alone.
    pub fn rules(&self) -> Vec<Rule> {
        let mut rules: Vec<Rule> = self.uses.iter().map(|&(rule, _)| rule).collect();
        rules.dedup();
        if rules.is_empty() {
            rules.push(Rule::S8);
        }
        rules
    }

    /// The rules that it is about: those used, and those that hold of every test.
    pub fn covered(&self) -> Vec<Rule> {
        let mut rules = self.rules();
        match self.is_valid() {
            true => rules.push(Rule::E5),
            false => rules.extend([Rule::E1, Rule::E2, Rule::E3]),
        }
        rules
    }

    /// All that it uses or touches.
    pub fn usages(&self) -> impl Iterator<Item = &Usage> {
        self.uses.iter().chain(&self.also_touches)
    }

    pub fn is_valid(&self) -> bool {
        self.uses.iter().all(|&(_, what)| what != INVALID)
    }

    /// Why a subject with these capabilities cannot take the test. One with a region needs no front end.
    pub fn unsupported(
        &self,
        subject: &Capabilities,
        has_region: impl Fn() -> bool,
    ) -> Option<String> {
        let lacks = |dtype: &&DType| **dtype != DType::String && !subject.dtypes.contains(dtype);
        // A scatter has its own say on the dtypes that follow that of `x`.
        let declared = subject.scatter.as_ref().map_or(usize::MAX, |_| 1);
        if let Some(dtype) = self.dtypes.iter().take(declared).find(lacks) {
            return Some(format!("dtype {dtype}"));
        }
        if self.rank > subject.max_rank {
            return Some(format!("rank above {}", subject.max_rank));
        }
        let waived = |feature| {
            matches!(feature, Feature::Attributes | Feature::Index)
                && subject.has(Feature::Region)
                && has_region()
        };
        let missing = self
            .needs
            .iter()
            .find(|&&need| !subject.has(need) && !waived(need))?;
        Some(format!("feature {}", missing.name()))
    }

    pub fn note(&mut self, holds: bool, usage: Usage) {
        if holds {
            self.uses.push(usage);
        }
    }

    pub fn need(&mut self, holds: bool, feature: Feature) {
        if holds {
            self.needs.push(feature);
        }
    }
}
