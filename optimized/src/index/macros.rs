//! The `ix!` macro.

/// An [`Index`](crate::Index) in Python's syntax, with Rust expressions as its parts.
///
/// ```
/// use setitem::{ViewMut, ix};
///
/// let mut data = [0; 12];
/// let mut x = ViewMut::from_slice(&mut data, &[3, 4])?;
/// let (row, pos, n) = (1usize, 1u32, 2);
/// x.fill(&ix![row, pos:pos + n], 1)?;
/// x.fill(&ix![-1, None, ::-3], 2)?;
/// x.fill(&ix![0, [0, 2]], 3)?;
/// x.fill(&ix![&[true, false, false], (i64::MAX)::-2], 4)?;
/// assert_eq!(data, [3, 4, 3, 4, 0, 1, 1, 0, 2, 0, 0, 2]);
/// # Ok::<(), setitem::Error>(())
/// ```
///
/// A part is any [`SliceBound`](crate::SliceBound), and an item any [`IndexItem`](crate::IndexItem). Bare literals are
/// `i64`. Put a path in parentheses, since `a::b` is a slice here. Without arrays, nothing is allocated.
#[macro_export]
macro_rules! ix {
    () => { $crate::Index::new() };
    ($($tokens:tt)+) => {{
        let mut index = $crate::Index::new();
        $crate::__ix_items!(index [] $($tokens)+ ,);
        index
    }};
}

/// Splits at commas, up to four tokens a step to stay under the recursion limit.
#[doc(hidden)]
#[macro_export]
macro_rules! __ix_items {
    ($index:ident [] $(,)?) => {};
    ($index:ident [$($item:tt)*] , $($rest:tt)*) => {
        $crate::__ix_item!($index $($item)*);
        $crate::__ix_items!($index [] $($rest)*);
    };
    ($index:ident [$($item:tt)*] $a:tt , $($rest:tt)*) => {
        $crate::__ix_item!($index $($item)* $a);
        $crate::__ix_items!($index [] $($rest)*);
    };
    ($index:ident [$($item:tt)*] $a:tt $b:tt , $($rest:tt)*) => {
        $crate::__ix_item!($index $($item)* $a $b);
        $crate::__ix_items!($index [] $($rest)*);
    };
    ($index:ident [$($item:tt)*] $a:tt $b:tt $c:tt , $($rest:tt)*) => {
        $crate::__ix_item!($index $($item)* $a $b $c);
        $crate::__ix_items!($index [] $($rest)*);
    };
    ($index:ident [$($item:tt)*] $a:tt $b:tt $c:tt $d:tt $($rest:tt)*) => {
        $crate::__ix_items!($index [$($item)* $a $b $c $d] $($rest)*);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __ix_item {
    ($index:ident) => { ::core::compile_error!("an index item is missing between commas") };
    ($index:ident ...) => { $index.push_ellipsis() };
    ($index:ident None) => { $index.push_new_axis() };
    ($index:ident $($tokens:tt)+) => { $crate::__ix_parts!($index [] [] $($tokens)+) };
}

/// Splits one item at colons: `[finished parts] [current part] rest`.
#[doc(hidden)]
#[macro_export]
macro_rules! __ix_parts {
    ($index:ident [] [$($item:tt)+]) => { $index.push($crate::__ix_value!($($item)+)) };
    ($index:ident [$start:tt] $end:tt) => { $crate::__ix_parts!($index [$start $end] []) };
    ($index:ident [$start:tt $end:tt] $step:tt) => {
        $index.push_slice($crate::__ix_bound!$start, $crate::__ix_bound!$end, $crate::__ix_bound!$step)
    };
    ($index:ident $parts:tt $part:tt) => {
        ::core::compile_error!("a slice has at most three parts; put a path in parentheses")
    };
    ($index:ident [$($parts:tt)*] $part:tt : $($rest:tt)*) => {
        $crate::__ix_parts!($index [$($parts)* $part] [] $($rest)*)
    };
    ($index:ident [$($parts:tt)*] $part:tt :: $($rest:tt)*) => {
        $crate::__ix_parts!($index [$($parts)* $part []] [] $($rest)*)
    };
    ($index:ident $parts:tt [$($part:tt)*] $next:tt $($rest:tt)*) => {
        $crate::__ix_parts!($index $parts [$($part)* $next] $($rest)*)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __ix_bound {
    ($(None)?) => { ::core::option::Option::None };
    ($($part:tt)+) => { $crate::SliceBound::into_bound($crate::__ix_value!($($part)+)) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __ix_value {
    (@literal $value:expr) => {{
        #[allow(unused_imports)]
        use $crate::__private::SuffixedLiteral as _;
        $crate::__private::Literal($value).typed()
    }};
    (- $literal:literal) => { $crate::__ix_value!(@literal -$literal) };
    // The `literal` matcher below stops the build on a minus sign before anything else.
    (- $($rest:tt)+) => { - $($rest)+ };
    ($literal:literal) => { $crate::__ix_value!(@literal $literal) };
    (($value:expr)) => { $value };
    ($value:expr) => { $value };
}

/// Makes a bare literal `i64`: the inherent method wins where inference allows it, and the trait takes the rest.
#[derive(Debug)]
pub struct Literal<T>(pub T);

impl Literal<i64> {
    /// The literal.
    #[inline]
    pub fn typed(self) -> i64 {
        self.0
    }
}

/// A literal that names its own type.
pub trait SuffixedLiteral<T> {
    /// The literal.
    fn typed(self) -> T;
}

impl<T> SuffixedLiteral<T> for Literal<T> {
    #[inline]
    fn typed(self) -> T {
        self.0
    }
}
