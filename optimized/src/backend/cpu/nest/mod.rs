//! The loop nest that runs every write but a plain strided copy, on one thread.
//!
//! 1. A [`job`] is a plan, or one thread's part of it.
//! 2. Its [`route`] says which operands go through a buffer, and so how many elements a tile can have.
//! 3. [`tiles`] cuts it into boxes of that size.
//! 4. Each goes through a [`pipeline`] of [`stage`]s: look up, gather, convert, and then store, select, combine or scatter.
//!
//! Every kernel takes any strides, so a buffer is only ever there to make rows long and contiguous, or to keep S9.

pub(super) mod job;
pub(super) mod pipeline;
pub(super) mod positions;
pub(super) mod route;
mod stage;
pub(super) mod tiles;
