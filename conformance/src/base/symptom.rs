//! How a result differs, in the words by which a known difference is pinned.
//!
//! Several symptoms may hold of one wrong element, some by chance. An element is excused if any of them is allowed, and
//! a result if all of its wrong elements are.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

macro_rules! symptoms {
    ($(#[doc = $doc:literal] $variant:ident $name:literal)*) => {
        /// The most telling first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Symptom {
            $(#[doc = $doc] $variant,)*
        }

        impl Symptom {
            const ALL: &[Symptom] = &[$(Symptom::$variant),*];

            fn name(self) -> &'static str {
                match self { $(Symptom::$variant => $name,)* }
            }
        }
    };
}

symptoms! {
    /// The result has another dtype or shape.
    Form "dtype or shape"
    /// A guard element, or a gap between the elements of `x`, has changed. Nothing else excuses that.
    OutsideX "outside x"
    /// It is the right number, but for the sign of a zero.
    SignOfZero "sign of zero"
    /// It is another NaN.
    NanBits "bits of NaN"
    /// It is as it was before the call.
    Unwritten "unwritten"
    /// It is a neighbour of the right number.
    LastDigit "last digit"
    /// It is the least or the greatest integer.
    Clamped "clamped"
    /// It is another element of `x` or of the value.
    Misplaced "misplaced"
    /// It is the right number, after a round trip through another dtype.
    Narrowed "narrowed"
    /// Any number, at a position that is selected more than once.
    AtRepeat "at a repeat"
    /// Any number, at the last position that is selected.
    AtEnd "at the end"
    /// Any number, where the call multiplies or adds.
    Arithmetic "arithmetic"
    /// Any number.
    AnyValue "any value"
}

/// An entry of `differs`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pin {
    Symptom(Symptom),
    /// The element is this number.
    Stores(f64),
}

const STORES: &str = "stores ";

impl FromStr for Pin {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Pin> {
        let named = Symptom::ALL.iter().find(|own| own.name() == text);
        let number = || text.strip_prefix(STORES)?.parse().ok().map(Pin::Stores);
        let names = || Vec::from_iter(Symptom::ALL.iter().map(|own| own.name())).join(", ");
        (named.copied().map(Pin::Symptom).or_else(number))
            .with_context(|| format!("{text:?} is not among: {}, {STORES}NUMBER", names()))
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Pin::Symptom(symptom) => f.write_str(symptom.name()),
            Pin::Stores(number) if (1e-4..1e16).contains(&number.abs()) || *number == 0.0 => {
                write!(f, "{STORES}{number}")
            }
            Pin::Stores(number) => write!(f, "{STORES}{number:e}"),
        }
    }
}

/// The wrong elements of one or more results. Those that have the same symptoms, as a set of bits, are taken together.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
pub(crate) struct Symptoms(BTreeMap<u16, Alike>);

#[derive(Clone, Copy, Debug)]
struct Alike {
    /// What all of them are, if they are one number.
    number: Option<f64>,
    /// In how many results.
    results: u32,
}

/// A number that fewer results show may be there by chance.
const RESULTS_OF_A_CONSTANT: u32 = 3;

impl Symptoms {
    /// Of one result, which has nothing but this.
    pub fn of(symptoms: &[Symptom]) -> Symptoms {
        let mut all = Symptoms::default();
        all.add_element(symptoms.iter().copied(), None);
        all
    }

    /// Adds an element of the one result so far.
    pub fn add_element(&mut self, symptoms: impl Iterator<Item = Symptom>, number: Option<f64>) {
        let bits = symptoms.fold(0, |bits, symptom| bits | 1 << symptom as u16);
        self.add(bits, Alike { number, results: 1 }, u32::max);
    }

    pub fn add_results(&mut self, others: &Symptoms) {
        for (&bits, &alike) in &others.0 {
            self.add(bits, alike, u32::saturating_add);
        }
    }

    fn add(&mut self, bits: u16, new: Alike, count: fn(u32, u32) -> u32) {
        let merge = |old: &mut Alike| {
            old.number = old.number.filter(|&number| Some(number) == new.number);
            old.results = count(old.results, new.results);
        };
        self.0.entry(bits).and_modify(merge).or_insert(new);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For each kind of wrong element, whether the pins excuse it.
    pub fn excused(&self, pins: &[Pin]) -> impl Iterator<Item = bool> {
        let kinds = self.0.iter();
        kinds.map(move |(&bits, alike)| pins.iter().any(|pin| pin.excuses(bits, alike)))
    }

    /// Few and telling pins that excuse them all. Elements with the fewest symptoms choose first, as the others have
    /// some by chance.
    pub fn pins(&self) -> Vec<Pin> {
        let mut kinds = Vec::from_iter(&self.0);
        kinds.sort_by_key(|(bits, _)| bits.count_ones());
        let mut pins: Vec<Pin> = Vec::new();
        for (&bits, alike) in kinds {
            if pins.iter().any(|pin| pin.excuses(bits, alike)) {
                continue;
            }
            let first = Symptom::ALL[bits.trailing_zeros() as usize];
            let is_constant = first >= Symptom::AtRepeat && alike.results >= RESULTS_OF_A_CONSTANT;
            let constant = alike.number.filter(|_| is_constant);
            pins.push(constant.map_or(Pin::Symptom(first), Pin::Stores));
        }
        pins
    }

    pub fn words(&self) -> Vec<String> {
        self.pins().iter().map(Pin::to_string).collect()
    }
}

impl Pin {
    fn excuses(self, bits: u16, alike: &Alike) -> bool {
        match self {
            Pin::Symptom(symptom) => bits & 1 << symptom as u16 != 0,
            Pin::Stores(number) => alike.number == Some(number),
        }
    }
}

impl From<Symptoms> for Vec<String> {
    fn from(symptoms: Symptoms) -> Vec<String> {
        symptoms.words()
    }
}

/// A report keeps only the pins, and gives the same again.
impl TryFrom<Vec<String>> for Symptoms {
    type Error = anyhow::Error;

    fn try_from(words: Vec<String>) -> Result<Symptoms> {
        let mut all = Symptoms::default();
        for word in words {
            let (symptom, number) = match word.parse()? {
                Pin::Symptom(symptom) => (symptom, None),
                Pin::Stores(number) => (Symptom::AnyValue, Some(number)),
            };
            let results = RESULTS_OF_A_CONSTANT;
            all.add(1 << symptom as u16, Alike { number, results }, u32::max);
        }
        Ok(all)
    }
}
