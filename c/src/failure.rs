//! How a call fails: a status for the program, and a message for this thread.

use std::any::Any;
use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use setitem::ErrorKind;

pub const SETITEM_OK: c_int = 0;
/// A pointer is NULL or misaligned, or a size or a constant is not valid.
pub const SETITEM_BAD_ARGUMENT: c_int = 1;
/// The shape or the strides of a tensor are not valid, or it does not broadcast.
pub const SETITEM_BAD_SHAPE: c_int = 2;
/// The index, or the attribute lists, do not fit the tensor.
pub const SETITEM_BAD_INDEX: c_int = 3;
/// A dtype is not known, or does not go with the operation or with the other dtypes.
pub const SETITEM_BAD_DTYPE: c_int = 4;
/// A device is missing or has failed, or the tensors are on different ones.
pub const SETITEM_BAD_DEVICE: c_int = 5;
/// There is no memory for a temporary.
pub const SETITEM_OUT_OF_MEMORY: c_int = 6;
/// The library does not do this. The conformance suite counts it as neither a pass nor a failure.
#[cfg_attr(feature = "cuda", expect(dead_code))]
pub const SETITEM_UNSUPPORTED: c_int = 7;
/// A fault in the library itself. Elements may have been written.
pub const SETITEM_INTERNAL_ERROR: c_int = 8;

pub type Result<T> = std::result::Result<T, Failure>;

/// It is boxed, so that a result is no larger than what it holds.
pub struct Failure(Box<(c_int, &'static str, String)>);

impl Failure {
    #[cold]
    pub fn new(status: c_int, rule: &'static str, cause: fmt::Arguments) -> Self {
        Self(Box::new((status, rule, cause.to_string())))
    }

    /// An error in the argument of this name.
    #[cold]
    pub fn of(name: &str, error: setitem::Error) -> Self {
        let mut failure = Self::from(error);
        failure.0.2.insert_str(0, &format!("{name}: "));
        failure
    }

    #[cold]
    fn of_panic(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        let cause = format_args!("a fault in setitem: {}", text.unwrap_or("it panicked"));
        Self::new(SETITEM_INTERNAL_ERROR, "E1", cause)
    }

    #[cold]
    fn report(self) -> c_int {
        let (status, rule, cause) = *self.0;
        let mut message = [0; MESSAGE_BYTES];
        let rule = format!(" (rule {rule})");
        let mut cause = cause.replace('\0', " ");
        while cause.len() + rule.len() >= MESSAGE_BYTES {
            cause.pop();
        }
        let text = cause + &rule;
        message[..text.len()].copy_from_slice(text.as_bytes());
        MESSAGE.set(message);
        status
    }
}

impl From<setitem::Error> for Failure {
    #[cold]
    fn from(error: setitem::Error) -> Self {
        use ErrorKind::*;
        let status = match error.kind() {
            Shape | RankLimit | OutOfBounds | SelfOverlap | Broadcast => SETITEM_BAD_SHAPE,
            Attributes | ZeroStep | Index => SETITEM_BAD_INDEX,
            DType => SETITEM_BAD_DTYPE,
            Place | Cuda => SETITEM_BAD_DEVICE,
            OutOfMemory => SETITEM_OUT_OF_MEMORY,
            _ => SETITEM_BAD_ARGUMENT,
        };
        Self::new(status, error.rule(), format_args!("{error}"))
    }
}

/// Returns `SETITEM_BAD_ARGUMENT`, with a rule and a message.
macro_rules! refuse {
    ($rule:expr, $($cause:tt)+) => {{
        use $crate::failure::{Failure, SETITEM_BAD_ARGUMENT};
        return Err(Failure::new(SETITEM_BAD_ARGUMENT, $rule, format_args!($($cause)+)));
    }};
}
pub(crate) use refuse;

const MESSAGE_BYTES: usize = 1024;

thread_local! {
    /// It has no destructor, so it still works in `atexit` and in the destructors of the host's own thread-locals.
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

pub fn last_message() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast())
}

/// The status of `body`, even if it panics.
#[inline(always)]
pub fn status_of(body: impl FnOnce() -> Result<()>) -> c_int {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => SETITEM_OK,
        Ok(Err(failure)) => failure.report(),
        Err(payload) => Failure::of_panic(payload).report(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message() -> String {
        // SAFETY: it ends in a zero byte, and lasts until this thread's next failure.
        let message = unsafe { std::ffi::CStr::from_ptr(last_message()) };
        message.to_str().unwrap().into()
    }

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(status_of(|| panic!("planted")), SETITEM_INTERNAL_ERROR);
        assert_eq!(message(), "a fault in setitem: planted (rule E1)");
    }

    #[test]
    fn a_long_message_keeps_its_rule_and_whole_characters() {
        status_of(|| refuse!("S6", "\0{}", "é".repeat(MESSAGE_BYTES)));
        assert!(message().ends_with("éé (rule S6)"));
    }
}
