//! Holds kernels to the contract of streaming stores: nothing touches their bytes before the fence.
//!
//! In tests a streaming store writes its bytes inverted, and the fence puts them right. So a store over
//! them is noticed there, and a load of them or a missing fence gives a wrong result.

use std::cell::RefCell;
use std::slice;

use crate::backend::cpu::isa::{Vector, WIDEST};

thread_local! {
    /// Where each store since the last fence went, and what it wrote.
    static PENDING: RefCell<Vec<(*mut u8, Vec<u8>)>> = const { RefCell::new(Vec::new()) };
}

/// Notes a store of `vector` to `dst`, and returns what to write in its place.
pub(in crate::backend::cpu) fn disguise<V: Vector>(vector: V, dst: *mut u8) -> V {
    let mut bytes = [0; WIDEST];
    // SAFETY: the array holds any vector.
    unsafe { vector.store(bytes.as_mut_ptr()) };
    let bytes = bytes.map(|byte| !byte);
    PENDING.with_borrow_mut(|pending| pending.push((dst, bytes[..V::BYTES].to_vec())));
    // SAFETY: likewise, and `vector` proves the instructions.
    unsafe { V::load(bytes.as_ptr()) }
}

/// Follows a fence.
pub(in crate::backend::cpu) fn settle() {
    for (dst, written) in PENDING.take() {
        // SAFETY: the call that streamed these bytes has not returned yet, unless it lacks its fence.
        let bytes = unsafe { slice::from_raw_parts_mut(dst, written.len()) };
        assert!(
            *bytes == *written,
            "streamed bytes were stored again before the fence"
        );
        bytes.iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// Streams zeros to a line, lets `meddle` have it, and fences.
fn stream_and(meddle: impl FnOnce(*mut u8, &dyn Fn())) -> [u8; 64] {
    use crate::backend::cpu::isa::{self, InstructionSet, VectorKernel};

    struct Stream;
    impl VectorKernel for Stream {
        type Args = ();
        unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, (): &()) {
            // SAFETY: `src` has a byte, and `dst` is an aligned line.
            unsafe { isa::stream(V::splat::<1>(src), dst) }
        }
    }
    #[repr(align(64))]
    struct Line([u8; 64]);

    let mut line = Line([1; 64]);
    let dst = line.0.as_mut_ptr();
    // SAFETY: the line is aligned. The portable set makes plain stores, so to meddle is sound.
    let stream = || unsafe { InstructionSet::Portable.entry::<Stream>()(dst, &0, &()) };
    stream();
    meddle(dst, &stream);
    isa::finish_streaming();
    line.0
}

#[test]
fn a_stream_that_is_left_alone_arrives() {
    assert_eq!(stream_and(|_, _| {})[..32], [0; 32]);
}

#[test]
#[should_panic(expected = "stored again")]
fn a_store_over_streamed_bytes_is_noticed_even_of_the_same_value() {
    // SAFETY: the byte is in the line.
    stream_and(|dst, _| unsafe { dst.add(5).write(0) });
}

#[test]
#[should_panic(expected = "stored again")]
fn a_second_stream_is_noticed() {
    stream_and(|_, stream| stream());
}
