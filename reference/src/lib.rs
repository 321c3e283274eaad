//! The specification of x[index] = value, as plain code.
