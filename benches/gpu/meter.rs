//! The two measures of a call: its time on a GPU, and what the stand-in driver counts of it.

use std::ffi::{CString, c_char, c_int};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use serde_json::{Value, json};
use setitem::cuda::Stream;

const BATCH_SECONDS: f64 = 0.005;
const BATCHES: usize = 7;

pub type Call<'a> = &'a mut dyn FnMut() -> Result<()>;

pub enum Meter {
    Clock,
    /// The stand-in driver.
    Counter(Library),
}

impl Meter {
    pub fn counter() -> Result<Self> {
        // SAFETY: the driver is safe to load.
        Ok(Self::Counter(unsafe { Library::new("libcuda.so.1")? }))
    }

    /// Seconds, or counts by name.
    pub fn read(&self, stream: &Stream, call: Call) -> Result<Value> {
        match self {
            Self::Clock => Ok(json!(seconds(stream, call)?)),
            Self::Counter(driver) => counts(driver, stream, call),
        }
    }
}

/// The best time for one of many calls that are queued back to back, the wait for the last included.
pub fn seconds(stream: &Stream, call: Call) -> Result<f64> {
    let mut batch = |calls: u32| {
        let start = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        stream.synchronize()?;
        anyhow::Ok(start.elapsed().as_secs_f64())
    };
    batch(1)?;
    let mut calls = 1;
    while batch(calls)? < BATCH_SECONDS {
        calls *= 2;
    }
    (0..BATCHES).try_fold(f64::MAX, |best, _| {
        Ok(best.min(batch(calls)? / f64::from(calls)))
    })
}

fn counts(driver: &Library, stream: &Stream, call: Call) -> Result<Value> {
    type Start = extern "C" fn() -> c_int;
    type Count = extern "C" fn(*const c_char, &mut u64) -> c_int;
    // SAFETY: those are their signatures in `conformance/cuda/driver.cpp`.
    let (start, count) = unsafe {
        let start = driver.get::<Start>(b"emulatedStartCounting");
        let start = start.context("counts need conformance/emulate-cuda")?;
        (start, driver.get::<Count>(b"emulatedCount")?)
    };
    stream.synchronize()?;
    start();
    call()?;
    stream.synchronize()?;
    let named = |name: &str| {
        let (text, mut value) = (CString::new(name)?, 0);
        ensure!(count(text.as_ptr(), &mut value) == 0, "no count of {name}");
        Ok((name.to_owned(), json!(value)))
    };
    let names = [
        "launches",
        "memsets",
        "allocations",
        "instructions",
        "requests",
        "warp sectors",
        "block sectors",
        "needed sectors",
        "dependent loads",
        "serial instructions",
    ];
    names
        .into_iter()
        .map(named)
        .collect::<Result<_>>()
        .map(Value::Object)
}

pub const COUNTS_HEADER: &str = "\
| workload | launches | memsets | allocations | instructions per KiB | sectors per request | sectors / needed | dependent loads | serial instructions |
|---|--:|--:|--:|--:|--:|--:|--:|--:|";

/// A row under [`COUNTS_HEADER`].
pub fn counts_row(name: &str, counts: &Value) -> String {
    let count = |name: &str| counts[name].as_f64().unwrap_or(f64::NAN);
    let needed = count("needed sectors");
    format!(
        "| {name} | {} | {} | {} | {:.0} | {:.1} | {:.2} | {} | {} |",
        count("launches"),
        count("memsets"),
        count("allocations"),
        count("instructions") / (needed * 32.0 / 1024.0),
        count("warp sectors") / count("requests"),
        count("block sectors") / needed,
        count("dependent loads"),
        count("serial instructions"),
    )
}
