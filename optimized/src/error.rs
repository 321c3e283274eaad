//! The one error type.

use std::fmt;

/// The result of a call that can refuse its input.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. The call changed nothing.
///
/// ```
/// use setitem::{ErrorKind, View, ViewMut, ix};
///
/// let mut data = [0u8; 8];
/// let mut x = ViewMut::from_slice(&mut data, &[4, 2])?;
/// let error = x.assign(&ix![...], &View::from_slice(&[1, 2, 3], &[3])?).unwrap_err();
/// assert_eq!((error.kind(), error.rule()), (ErrorKind::Broadcast, "S6"));
/// assert_eq!(error.to_string(), "cannot assign shape [3] to selection [4, 2]: last extent must be 2 or 1");
/// # Ok::<(), setitem::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    rule: &'static str,
    message: String,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A shape is too large, or does not fit its strides, its data or the operation.
    Shape,
    /// More than [`MAX_RANK`](crate::MAX_RANK) axes.
    RankLimit,
    /// A layout addresses memory outside its buffer.
    OutOfBounds,
    /// Two positions of a destination may share an element.
    SelfOverlap,
    /// The lists of [`Attributes`](crate::Attributes) are inconsistent.
    Attributes,
    /// A slice has step 0.
    ZeroStep,
    /// An index does not fit the tensor.
    Index,
    /// Text is not an index.
    Syntax,
    /// The value does not broadcast to the selection.
    Broadcast,
    /// Element types differ, or do not support the operation.
    DType,
    /// Memory could not be allocated.
    OutOfMemory,
    /// Operands are on different devices or streams, or the place is not available.
    Place,
    /// A tensor is undefined, has no storage, or is not of the kind that the call needs.
    State,
    /// A tensor's storage is lent to user code, which is never waited for.
    Lent,
    /// The CUDA driver is missing, or reported a failure.
    Cuda,
    /// The owner of the memory forbids writes.
    ReadOnly,
    /// Another library refused, or its data is malformed or cannot be exchanged.
    Foreign,
}

impl Error {
    #[cold]
    #[inline(never)]
    pub(crate) fn new(kind: ErrorKind, rule: &'static str, message: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Details {
            kind,
            rule,
            message: message.to_string(),
        }))
    }

    /// The class of the error, for programs to match on.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The label of the rule of the specification that the call broke, such as `"S6"`.
    pub fn rule(&self) -> &'static str {
        self.0.rule
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// `error!(Kind, "rule", "message {}", ...)`
macro_rules! error {
    ($kind:ident, $rule:expr, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, $rule, format_args!($($message)+))
    };
}

/// Returns `Err(error!(...))`.
macro_rules! fail {
    ($($error:tt)+) => {
        return Err(error!($($error)+))
    };
}

/// For a doc comment: makes links of the labels of these rules, such as `[S6]`. They lead to [`crate::specification`].
macro_rules! rules {
    ($($label:ident)*) => {
        concat!($("[", stringify!($label), "]: crate::specification#", stringify!($label), "\n",)*)
    };
}
