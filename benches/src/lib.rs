//! Benchmarks of setitem beside its peers.
