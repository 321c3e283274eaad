//! Checks a contender, then times it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rayon::ThreadPoolBuilder;

use crate::contenders::{Contender, OURS, Task, Threads};

/// A round takes the best of so many batches.
pub const BATCHES: usize = 3;
/// A batch repeats the call for about this long.
pub const BATCH: Duration = Duration::from_millis(2);

/// The times of one workload.
pub struct Row {
    /// The workload's name.
    pub name: String,
    /// As [`Task::bytes_touched`].
    pub bytes_touched: Option<usize>,
    /// Seconds for a call. There is no entry where a contender cannot do the work.
    pub seconds: BTreeMap<(&'static str, Threads), f64>,
}

impl Row {
    /// A row without times.
    pub fn new(task: &Task) -> Self {
        Self {
            name: task.workload.name.clone(),
            bytes_touched: task.bytes_touched,
            seconds: BTreeMap::new(),
        }
    }

    /// Keeps `seconds` if it is the best so far.
    pub fn record(&mut self, name: &'static str, threads: Threads, seconds: f64) {
        let best = self.seconds.entry((name, threads)).or_insert(seconds);
        *best = best.min(seconds);
    }

    /// A contender's time when it may use `threads`. Others get the better of their serial and
    /// parallel forms; setitem has to make that choice itself.
    pub fn time(&self, name: &'static str, threads: Threads) -> Option<f64> {
        let fewest = if name == OURS { threads } else { Threads::One };
        self.seconds
            .range((name, fewest)..=(name, threads))
            .map(|(_, &seconds)| seconds)
            .reduce(f64::min)
    }
}

/// Runs `body` where `contender` finds so many threads.
///
/// Peers run inside a rayon pool, which spares them a hand-over on each call. On all threads,
/// setitem is called from outside, as a program that knows nothing of rayon would call it.
pub fn with_threads<R: Send>(
    contender: &Contender,
    threads: Threads,
    body: impl FnOnce() -> R + Send,
) -> Result<R> {
    Ok(match threads {
        Threads::One => ThreadPoolBuilder::new()
            .num_threads(1)
            .build()?
            .install(body),
        Threads::All if contender.name == OURS => body(),
        Threads::All => rayon::scope(|_| body()),
    })
}

/// An error if one call of the contender leaves `x` other than `expected`.
pub fn check(contender: &Contender, threads: Threads, task: &Task, expected: &[u8]) -> Result<()> {
    with_threads(contender, threads, || {
        if let Some(mut trial) = (contender.prepare)(task, threads)? {
            trial.call();
            let is_right = trial.result().is_none_or(|result| result == expected);
            ensure!(is_right, "{} gives a wrong result", contender.name);
        }
        Ok(())
    })?
}

/// The seconds for one call on fresh memory, or `None` if the contender cannot do the work.
pub fn measure(contender: &Contender, threads: Threads, task: &Task) -> Result<Option<f64>> {
    with_threads(contender, threads, || {
        let Some(mut trial) = (contender.prepare)(task, threads)? else {
            return Ok(None);
        };
        let mut batch = |calls: u32| {
            let start = Instant::now();
            (0..calls).for_each(|_| trial.call());
            start.elapsed()
        };
        // The first call warms the caches.
        batch(1);
        let mut calls = 1;
        while batch(calls) < BATCH * 2 / 3 {
            calls *= 2;
        }
        Ok((0..BATCHES)
            .map(|_| batch(calls))
            .min()
            .map(|best| best.as_secs_f64() / f64::from(calls)))
    })?
}
