//! A conformance suite for implementations of x[index] = value.
