//! The options of a run, and the tests that they give.

pub mod profile;
pub mod shard;
pub mod source;

#[cfg(feature = "cli")]
use crate::base::wire::numeric_dtype;
use crate::case::generate::{Size, exhaustive};
use crate::case::large;
#[cfg(feature = "cli")]
use crate::format::label::Label;
#[cfg(feature = "cli")]
use anyhow::Result;
use profile::Profile;
use setitem_reference::DType;
use shard::Shard;
use std::path::PathBuf;
use std::time::Duration;

/// A set of generated tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Tier {
    /// 20,000 random tests: seconds.
    #[default]
    Quick,
    /// Every combination of slices, index items, self-assignments, narrow casts and updates of bytes.
    Exhaustive,
    /// 2,000,000 random tests, of which the quick tier is the start.
    Long,
    /// A few cases past 2^32 elements. Needs 4.3 GB of memory.
    Large,
}

/// What to run. The default is the quick tier with seed 0.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[non_exhaustive]
pub struct Suite {
    /// The generated tests to run.
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t))]
    pub tier: Tier,
    /// Case files to run instead of a tier.
    #[cfg_attr(feature = "cli", arg(long, num_args = 1.., value_name = "FILE", conflicts_with_all = ["tier", "seed", "count", "size"]))]
    pub cases: Vec<PathBuf>,
    /// Chooses the random tests.
    #[cfg_attr(feature = "cli", arg(long, default_value_t))]
    pub seed: u64,
    /// How many tests to generate, before any filter, in place of the tier's own number.
    #[cfg_attr(feature = "cli", arg(long))]
    pub count: Option<u64>,
    /// Makes every random test a case of this size.
    #[cfg_attr(feature = "cli", arg(long, value_enum))]
    pub size: Option<Size>,
    /// Whose rules to hold the subject to [default: numpy for a built-in Python library other than Paddle, else paddle].
    #[cfg_attr(feature = "cli", arg(long, value_enum))]
    pub profile: Option<Profile>,
    /// A file of known differences.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub known: Option<PathBuf>,
    /// Keeps only tests that use one of these rules, such as S3,S6, C for a whole family, or "S3 negative step".
    #[cfg_attr(feature = "cli", arg(long = "rule", value_delimiter = ',', value_name = "RULE", value_parser = label))]
    pub rules: Vec<String>,
    /// Leaves out tests that use one of these rules.
    #[cfg_attr(feature = "cli", arg(long = "skip-rule", value_delimiter = ',', value_name = "RULE", value_parser = label))]
    pub skip_rules: Vec<String>,
    /// Keeps only cases with one of these dtypes, by NumPy's names.
    #[cfg_attr(feature = "cli", arg(long = "dtype", value_delimiter = ',', value_name = "DTYPE", value_parser = numeric_dtype))]
    pub dtypes: Vec<DType>,
    /// Runs part I of N. The `report` command merges the parts.
    #[cfg_attr(feature = "cli", arg(long, default_value = "1/1", value_name = "I/N"))]
    pub shard: Shard,
    /// Stops at the first failure.
    #[cfg_attr(feature = "cli", arg(long))]
    pub fail_fast: bool,
    /// Stops testing after so many seconds, counted from the first answer. Shrinking may take half as long again [default:
    /// 300 for the command's quick tier without --count, else none].
    #[cfg_attr(feature = "cli", arg(long, value_name = "SECONDS", value_parser = seconds))]
    pub budget: Option<Duration>,
    /// How long to spend shrinking, and how long on crashes and hangs before giving up [default: 30, or as long as
    /// 5,000 tests take if that is longer].
    #[cfg_attr(feature = "cli", arg(long, value_name = "SECONDS"))]
    pub patience: Option<u64>,
}

#[cfg(feature = "cli")]
fn label(text: &str) -> Result<String> {
    Ok(text.parse::<Label>()?.to_string())
}

#[cfg(feature = "cli")]
pub(crate) fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    anyhow::ensure!(
        seconds > 0.0 && seconds <= 1e6,
        "expected more than 0, and at most 1000000"
    );
    Ok(Duration::from_secs_f64(seconds))
}

impl Suite {
    /// The run in words. Only shards that have the same description merge.
    pub(crate) fn description(&self) -> String {
        let mut words = vec![match (&self.cases[..], self.tier) {
            ([], Tier::Quick) => format!("quick tier, seed {}", self.seed),
            ([], Tier::Long) => format!("long tier, seed {}", self.seed),
            ([], Tier::Exhaustive) => "exhaustive tier".into(),
            ([], Tier::Large) => "large tier".into(),
            (files, _) => {
                let names = files
                    .iter()
                    .map(|file| file.file_name().unwrap_or_default().to_string_lossy());
                names.collect::<Vec<_>>().join(", ")
            }
        }];
        words.extend(
            self.profile
                .filter(|&profile| profile != Profile::Paddle)
                .map(|profile| format!("{profile} profile")),
        );
        words.extend(self.count.map(|count| format!("first {count}")));
        words.extend(
            self.size
                .map(|size| format!("{size:?} cases").to_lowercase()),
        );
        let dtypes = self.dtypes.iter().map(DType::to_string).collect();
        for (label, list) in [
            ("only", &self.rules),
            ("without", &self.skip_rules),
            ("only", &dtypes),
        ] {
            words.extend((!list.is_empty()).then(|| format!("{label} {}", list.join(" "))));
        }
        words.join(", ")
    }

    /// How many tests there are to generate in all shards; `None` for case files.
    pub(crate) fn len(&self) -> Option<u64> {
        let count = self.count.unwrap_or(u64::MAX);
        self.cases.is_empty().then(|| match self.tier {
            Tier::Quick => self.count.unwrap_or(20_000),
            Tier::Long => self.count.unwrap_or(2_000_000),
            Tier::Exhaustive => exhaustive::count().min(count),
            Tier::Large => large::COUNT.min(count),
        })
    }
}
