//! Sends small inputs the ways of large ones, and reports which kernels ran. Not part of the stable API.

use super::kernel::{Kernel, LAUNCHED, LIMITS, Limits};

/// The names of all kernels.
pub fn kernels() -> impl Iterator<Item = &'static str> {
    Kernel::ALL.iter().map(|kernel| kernel.name())
}

/// Runs `body`, and lists this thread's launches in order.
pub fn observe<R>(body: impl FnOnce() -> R) -> (R, Vec<&'static str>) {
    let outer = LAUNCHED.replace(Some(Vec::new()));
    let result = body();
    (result, LAUNCHED.replace(outer).unwrap_or_default())
}

/// Runs `body`. If `wide`, this thread's launches count and address in 64 bits whatever their size, and sort their
/// positions in chunks.
pub fn force_wide<R>(wide: bool, body: impl FnOnce() -> R) -> R {
    lower(
        wide,
        |limits| (limits.narrow, limits.sorted_at_once) = (0, 128),
        body,
    )
}

/// Runs `body`. If `large`, this thread's launches are shaped as for many elements and many positions.
pub fn force_large<R>(large: bool, body: impl FnOnce() -> R) -> R {
    lower(
        large,
        |limits| (limits.resident_threads, limits.few_positions) = (1, 0),
        body,
    )
}

fn lower<R>(wanted: bool, edit: fn(&mut Limits), body: impl FnOnce() -> R) -> R {
    let [outer, mut inner] = [LIMITS.get(); 2];
    edit(&mut inner);
    LIMITS.set(if wanted { inner } else { outer });
    let result = body();
    LIMITS.set(outer);
    result
}
