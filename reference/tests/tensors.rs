//! Rules A and T, on examples worked out from their wording.

use setitem_reference::Allocator::User;
use setitem_reference::DType::{Bool, Complex64, F32, F64, I16, String as Text, U8};
use setitem_reference::Request::{AllocateFrom, Fake, MutableData};
use setitem_reference::{
    Allocator, Content, DType, Dense, Heap, Layout, Place, Result, Rule, Scalar, SelectedRows,
    Selector, Tensor, TensorArray, TensorMeta,
};

const CPU: Allocator = User(Place::Cpu);
const GPU: Allocator = User(Place::Cuda(0));

/// A heap, and in it a tensor of the bytes 1 to 6.
fn six() -> (Heap, Tensor) {
    let mut heap = Heap::new(100);
    let x = vector(&mut heap, U8, &[1, 2, 3, 4, 5, 6]);
    (heap, x)
}

fn vector(heap: &mut Heap, dtype: DType, bytes: &[u8]) -> Tensor {
    let (shape, bytes) = (vec![bytes.len() / dtype.size()], bytes.to_vec());
    let dense = Dense {
        dtype,
        shape,
        bytes,
    };
    Tensor::from_vec(heap, dense).unwrap()
}

fn declared(heap: &Heap, dtype: DType, shape: &[usize]) -> Tensor {
    let mut x = Tensor::default();
    x.set_meta(heap, TensorMeta::new(dtype, shape)).unwrap();
    x
}

fn read(heap: &Heap, x: &Tensor) -> Vec<u8> {
    x.to_dense(heap).unwrap().bytes
}

fn at(index: &str) -> Selector {
    Selector::Text(index.into())
}

#[track_caller]
fn broken<T: std::fmt::Debug>(result: Result<T>) -> Rule {
    result.unwrap_err().rules()[0]
}

#[test]
fn a1_new_storage_has_a_size_a_place_and_zeros() -> Result<()> {
    let heap = &mut Heap::new(100);
    let x = Tensor::zeros(heap, I16, &[2], GPU)?;
    assert_eq!(
        (read(heap, &x), x.place(heap)?),
        (vec![0; 4], Place::Cuda(0))
    );
    x.cast(heap, U8)?;
    assert_eq!(heap.calls, [(GPU, 4), (GPU, 2)]);
    Ok(())
}

#[test]
fn a2_a5_the_block_is_kept_while_it_has_room_and_sharers_keep_it_after() -> Result<()> {
    let (mut heap, whole) = six();
    let mut x = whole.slice(&heap, 2, 4)?;
    assert_eq!(
        broken(x.allocate(&mut heap, CPU, U8, AllocateFrom(1))),
        Rule::A2
    );
    x.allocate(&mut heap, GPU, U8, AllocateFrom(4))?;
    assert_eq!(
        broken(x.allocate(&mut heap, CPU, U8, AllocateFrom(101))),
        Rule::A5
    );
    assert_eq!(read(&heap, &x), [3, 4]);
    x.allocate(&mut heap, CPU, U8, AllocateFrom(5))?;
    assert_eq!((read(&heap, &x), x.meta()?.offset), (vec![0, 0], 0));
    assert_eq!(read(&heap, &whole), [1, 2, 3, 4, 5, 6]);
    Ok(())
}

#[test]
fn a3_raises_the_request_and_moves_to_another_place() -> Result<()> {
    let (mut heap, mut x) = six();
    x.allocate(&mut heap, CPU, U8, MutableData(1))?;
    x.allocate(&mut heap, GPU, U8, MutableData(1))?;
    assert_eq!(heap.calls, [(GPU, 6)]);
    Ok(())
}

#[test]
fn a4_a6_fake_allocation_and_resize_leave_elements_out_of_reach() -> Result<()> {
    let (mut heap, mut x) = six();
    let mut fake = declared(&heap, U8, &[9]);
    x.resize(&heap, &[7])?;
    for tensor in [&mut x, &mut fake] {
        tensor.allocate(&mut heap, CPU, U8, Fake)?;
        assert!(tensor.is_initialized());
        assert_eq!(broken(tensor.to_dense(&heap)), Rule::A6);
    }
    assert_eq!(heap.calls, [(CPU, 0)]);
    Ok(())
}

#[test]
fn a7_another_dtype_keeps_the_bytes_if_it_is_aligned() -> Result<()> {
    let (mut heap, whole) = six();
    for (begin, bytes) in [(2, [3, 4]), (1, [0, 0])] {
        let mut x = whole.slice(&heap, begin, begin + 1)?;
        x.allocate(&mut heap, CPU, I16, AllocateFrom(0))?;
        assert_eq!(read(&heap, &x), bytes);
    }
    let mut bools = whole.clone();
    bools.set_dtype(&heap, Bool)?;
    assert_eq!(broken(bools.data(&mut heap, Bool)), Rule::A7);
    assert_eq!(bools.slice(&heap, 0, 1)?.data(&mut heap, Bool)?, [1]);
    assert_eq!(broken(bools.set_dtype(&heap, Text)), Rule::A7);
    Ok(())
}

#[test]
fn t1_t2_queries_need_their_state() -> Result<()> {
    let (heap, mut x) = six();
    x.reset();
    assert_eq!(
        (broken(x.dtype()), broken(x.place(&heap))),
        (Rule::T1, Rule::T2)
    );
    let mut x = declared(&heap, U8, &[2]);
    x.requested_place = Some(Place::Cuda(1));
    assert_eq!((x.is_defined(), x.is_initialized()), (true, false));
    assert_eq!(
        (x.place(&heap)?, broken(x.to_dense(&heap))),
        (Place::Cuda(1), Rule::T1)
    );
    Ok(())
}

#[test]
fn t2_absent_rows_are_zero_and_repeats_add() -> Result<()> {
    let (mut heap, mut value) = six();
    value.reshape(&heap, &[3, 2])?;
    assert_eq!(
        broken(SelectedRows::new(vec![2, 0, 3], 3, value.clone())),
        Rule::T2
    );
    let whole = SelectedRows::new(vec![2, 0, 2], 3, value)?.to_dense(&mut heap)?;
    assert_eq!(read(&heap, &whole), [3, 4, 0, 0, 6, 8]);
    Ok(())
}

#[test]
fn t2_a_single_row_keeps_its_bits_and_bools_add_by_or() -> Result<()> {
    let heap = &mut Heap::new(100);
    let negative_zero = (-0f32).to_le_bytes();
    let value = vector(heap, F32, &negative_zero);
    let whole = SelectedRows::new(vec![0], 1, value)?.to_dense(heap)?;
    assert_eq!(read(heap, &whole), negative_zero);
    let value = vector(heap, Bool, &[1, 0, 0, 1]);
    let whole = SelectedRows::new(vec![0, 0, 1, 1], 2, value)?.to_dense(heap)?;
    assert_eq!(read(heap, &whole), [1, 1]);
    Ok(())
}

#[test]
fn c3_bits_are_free_only_once_a_nan_is_converted_or_added() -> Result<()> {
    let frees_bits = |dtype, parts: [f32; 2], call: &dyn Fn(&mut Heap, Tensor) -> Result<_>| {
        let heap = &mut Heap::new(100);
        let x = vector(heap, dtype, parts.map(f32::to_le_bytes).as_flattened());
        call(heap, x).map(|_: Tensor| heap.has_free_bits)
    };
    let cast = |to| move |heap: &mut Heap, x: Tensor| x.cast(heap, to);
    let rows = |rows: [usize; 2]| {
        move |heap: &mut Heap, x| SelectedRows::new(rows.into(), 2, x)?.to_dense(heap)
    };
    let with_nan = [1.0, f32::NAN];
    assert!(frees_bits(F32, with_nan, &cast(F64))?);
    assert!(frees_bits(F32, with_nan, &cast(Complex64))?);
    assert!(frees_bits(Complex64, with_nan, &cast(DType::Complex128))?);
    assert!(frees_bits(F32, with_nan, &rows([0, 0]))?);
    assert!(!frees_bits(F32, with_nan, &rows([0, 1]))?);
    assert!(!frees_bits(F32, with_nan, &cast(F32))?);
    assert!(!frees_bits(F32, with_nan, &cast(U8))?);
    assert!(!frees_bits(F32, [1.0, 2.0], &cast(F64))?);
    Ok(())
}

#[test]
fn a1_an_assignment_stays_on_one_place() -> Result<()> {
    let (mut heap, host) = six();
    let device = Tensor::zeros(&mut heap, U8, &[6], GPU)?;
    assert_eq!(broken(device.assign(&mut heap, &at(":"), &host)), Rule::A1);
    device.assign(&mut heap, &at("::-1"), &device)
}

#[test]
fn t3_t4_clones_and_slices_write_through_and_have_their_own_shape() -> Result<()> {
    let (mut heap, x) = six();
    let mut clone = x.clone();
    assert_eq!(broken(clone.reshape(&heap, &[4, -1])), Rule::T4);
    clone.reshape(&heap, &[-1, 2])?;
    clone.autograd.set(Some(7));
    clone
        .slice(&heap, 1, 2)?
        .fill(&mut heap, &at("0, 1"), Scalar::Int(9))?;
    assert_eq!(
        (read(&heap, &x), &x.meta()?.shape[..]),
        (vec![1, 2, 3, 9, 5, 6], &[6][..])
    );
    assert_eq!(x.autograd.get(), Some(7));
    assert_eq!(broken(x.slice(&heap, 2, 2)), Rule::T4);
    assert_eq!(
        broken(x.select(&heap, &at("::2"))?.reshape(&heap, &[3])),
        Rule::T4
    );
    Ok(())
}

#[test]
fn t5_copy_from_takes_the_shape_keeps_the_place_and_reads_first() -> Result<()> {
    let (mut heap, x) = six();
    let reversed = x.select(&heap, &at("2::-1"))?;
    let others = std::slice::from_ref(&x);
    let copied = x
        .slice(&heap, 1, 2)?
        .copy_from(&mut heap, &reversed, others);
    assert_eq!(broken(copied), Rule::T5);
    (x.slice(&heap, 1, 4)?).copy_from(&mut heap, &reversed, others)?;
    assert_eq!(read(&heap, &x), [1, 3, 2, 1, 5, 6]);
    (x.select(&heap, &at("::-1"))?).copy_from(&mut heap, &x, others)?;
    assert_eq!(read(&heap, &x), [6, 5, 1, 2, 3, 1]);
    let mut device = Tensor::zeros(&mut heap, U8, &[], GPU)?;
    device.copy_from(&mut heap, &x, others)?;
    assert_eq!(
        (read(&heap, &device), device.place(&heap)?),
        (read(&heap, &x), Place::Cuda(0))
    );
    let wider = x.cast(&mut heap, I16)?;
    assert_eq!(
        broken(device.copy_from(&mut heap, &wider, others)),
        Rule::T5
    );
    Ok(())
}

#[test]
fn t6_a_host_tensor_starts_again_and_exposes_its_bytes() -> Result<()> {
    let (mut heap, mut x) = six();
    x.init(&mut heap, I16, &[1])?;
    x.bytes(&mut heap)?[1] = 9;
    assert_eq!(read(&heap, &x), [0, 9]);
    assert_eq!(
        broken(x.copy_to(&mut heap, GPU)?.bytes(&mut heap)),
        Rule::T6
    );
    Ok(())
}

#[test]
fn t7_strings_take_slots_and_are_assigned_on_the_host_only() -> Result<()> {
    let heap = &mut Heap::new(100);
    let mut x = Tensor::zeros(heap, Text, &[3], CPU)?;
    x.fill_text(heap, &at("0"), "a")?;
    x.assign(heap, &at("::-1"), &x)?;
    let device = x.copy_to(heap, GPU)?;
    assert_eq!(device.to_strings(heap)?, ["", "", "a"]);
    assert_eq!(broken(device.fill_text(heap, &at("0"), "b")), Rule::T7);
    assert_eq!(broken(device.assign(heap, &at(":"), &device)), Rule::T7);
    assert_eq!(heap.calls, [(CPU, 72), (GPU, 72)]);
    assert_eq!(broken(x.cast(heap, U8)), Rule::C4);
    let scalar = TensorMeta {
        scalar: true,
        offset: 48,
        ..TensorMeta::new(Text, &[9])
    };
    x.set_meta(heap, scalar)?;
    assert_eq!(x.to_strings(heap)?, ["a"]);
    x.reshape(heap, &[1, 1])?;
    assert_eq!(x.meta()?.elements().shape, [1, 1]);
    Ok(())
}

#[test]
fn t8_t9_an_array_answers_and_changes_as_a_whole() -> Result<()> {
    let (mut heap, x) = six();
    let mut array = Tensor::from(Content::Array(TensorArray::default()));
    assert_eq!(
        (broken(array.dtype()), broken(array.meta())),
        (Rule::T8, Rule::T8)
    );
    array.array()?.push(declared(&heap, I16, &[1]))?;
    array.array()?.push(x.slice(&heap, 1, 6)?)?;
    assert_eq!(
        (array.is_initialized(), broken(array.dtype())),
        (false, Rule::T8)
    );
    assert_eq!(broken(array.set_dtype(&heap, DType::U16)), Rule::A7);
    heap.successes_left = Some(1);
    assert_eq!(
        broken(array.array()?.allocate(&mut heap, CPU, AllocateFrom(8))),
        Rule::A5
    );
    let first = array.array()?.get(0)?;
    assert_eq!((first.dtype()?, first.is_initialized()), (I16, false));
    array.set_layout(&heap, Layout::Any)?;
    assert_eq!(array.layout()?, Layout::Any);
    Ok(())
}
