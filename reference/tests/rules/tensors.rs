//! What tensor programs on the host do not reach. They test the rest of A and T.

use setitem_reference::{Allocator, DType, Heap, Place, Tensor};

const HOST: Allocator = Allocator::User(Place::Cpu);

#[test]
fn a1_the_largest_block_is_granted() {
    let mut heap = Heap::new(8);
    assert!(heap.allocate(HOST, 8, DType::U8).is_ok());
    assert!(heap.allocate(HOST, 9, DType::U8).is_err());
}

#[test]
fn t1_reset_makes_a_handle_undefined() {
    let mut tensor = Tensor::zeros(&mut Heap::new(8), DType::U8, &[2], HOST).unwrap();
    assert!(tensor.is_defined());
    tensor.reset();
    assert!(!tensor.is_defined());
}

#[test]
fn t5_copy_from_keeps_the_requested_place() {
    let heap = &mut Heap::new(8);
    let source = Tensor::zeros(heap, DType::U8, &[2], HOST).unwrap();
    let mut copy = Tensor {
        requested_place: Some(Place::Cuda(0)),
        ..Tensor::default()
    };
    copy.copy_from(heap, &source, &[]).unwrap();
    assert_eq!(copy.place(heap), Ok(Place::Cuda(0)));
}
