//! Rules A.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use setitem::ErrorKind::{self, OutOfBounds, OutOfMemory, Shape};
use setitem::{
    Allocation, Allocator, DType, Error, Meta, Place, Result, Storage, Tensor, TensorArray, ix,
};

use crate::{counting, ints, refusal};

/// Gives dirty blocks until its budget of calls is spent.
struct Budget(Mutex<(usize, Vec<usize>)>);

impl Budget {
    fn of(calls: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new((calls, Vec::new()))))
    }

    fn asked(&self) -> Vec<usize> {
        self.0.lock().unwrap().1.clone()
    }
}

impl Allocator for Budget {
    fn place(&self) -> Place {
        Place::Cpu
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        let (budget, asked) = &mut *self.0.lock().unwrap();
        asked.push(bytes);
        if asked.len() > *budget {
            return Err(Error::out_of_memory(Place::Cpu, bytes));
        }
        Ok(vec![u64::MAX; bytes.div_ceil(8)].into())
    }
}

struct Gives(fn(usize) -> Allocation);

impl Allocator for Gives {
    fn place(&self) -> Place {
        Place::Cpu
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        Ok(self.0(bytes))
    }
}

fn at_an_odd_address(bytes: usize) -> Allocation {
    let mut words = vec![0u64; bytes / 8 + 2];
    let odd = NonNull::new(words.as_mut_ptr().cast::<u8>().wrapping_add(1)).unwrap();
    // SAFETY: the bytes lie in the vector, which is the owner.
    unsafe { Allocation::from_raw(odd, bytes, words) }
}

#[test]
fn a1_new_storage_is_zero_whatever_the_allocator_gave() -> Result<()> {
    let dirty = Budget::of(2);
    assert_eq!(
        ints(&Tensor::zeros(&[3], DType::I32, dirty.clone())?),
        [0; 3]
    );
    assert_eq!(
        Tensor::zeros(&[2], DType::String, dirty.clone())?.to_strings()?,
        ["", ""]
    );
    assert_eq!(dirty.asked(), [12, 48]);
    Ok(())
}

#[test]
fn a1_default_blocks_are_aligned_to_64() -> Result<()> {
    for len in 1..200 {
        let zeros = Tensor::zeros(&[len], DType::U8, Place::Cpu)?;
        for tensor in [zeros.cast(DType::I8)?, zeros] {
            assert_eq!(tensor.bytes()?.as_ptr().addr() % 64, 0);
        }
    }
    Ok(())
}

#[test]
fn a1_results_come_from_the_allocator_of_their_source() -> Result<()> {
    let allocator = Budget::of(9);
    let x = Tensor::zeros(&[2], DType::I32, allocator.clone())?;
    x.cast(DType::F64)?.cast(DType::U8)?;
    x.with_value(&ix![0], &counting(&[]))?;
    Tensor::new().copy_from(&x, true)?;
    x.copy_to(Place::Cpu, true)?.cast(DType::U8)?;
    assert_eq!(allocator.asked(), [8, 16, 2, 8, 8]);
    Ok(())
}

#[test]
fn a1_a_faulty_allocator_is_an_error() -> Result<()> {
    let short = Gives(|bytes| vec![0u8; bytes - 1].into());
    assert_eq!(
        refusal(Tensor::zeros(&[4], DType::F32, short)),
        (OutOfMemory, "A1")
    );
    assert_eq!(
        refusal(Tensor::zeros(&[4], DType::String, Gives(at_an_odd_address))),
        (OutOfMemory, "A1")
    );

    let odd = Tensor::zeros(&[4], DType::I32, Gives(at_an_odd_address))?;
    odd.assign(&ix![::-1], &counting(&[4]))?;
    assert_eq!(ints(&odd), [3, 2, 1, 0]);
    assert_eq!(refusal(odd.data::<i32>()), (ErrorKind::DType, "A7"));
    Ok(())
}

#[test]
fn a1_an_allocator_may_use_the_tensor_that_it_allocates_for() -> Result<()> {
    struct Touches(Mutex<Tensor>);
    impl Allocator for Touches {
        fn place(&self) -> Place {
            Place::Cpu
        }

        fn allocate(&self, bytes: usize) -> Result<Allocation> {
            let tensor = self.0.lock().unwrap();
            if tensor.is_defined() {
                tensor.fill(&ix![0], 7)?;
            }
            Place::Cpu.allocate(bytes)
        }
    }
    let allocator = Arc::new(Touches(Mutex::default()));
    let x = Tensor::zeros(&[2], DType::I32, allocator.clone())?;
    *allocator.0.lock().unwrap() = x.clone();
    assert_eq!(ints(&x.with_value(&ix![1], &counting(&[]))?), [7, 0]);
    assert_eq!(ints(&x.cast(DType::I32)?), [7, 0]);
    allocator.0.lock().unwrap().reset();
    Ok(())
}

#[test]
fn a1_foreign_memory_is_kept_as_it_is_and_freed_with_its_last_tensor() -> Result<()> {
    let (mut words, alive) = (vec![5i32, 6], Arc::new(()));
    let ptr = NonNull::new(words.as_mut_ptr().cast()).unwrap();
    // SAFETY: the bytes are the vector's, which is the owner.
    let storage = unsafe { Storage::from_raw(ptr, 8, (words, Arc::clone(&alive))) };
    let last = Tensor::from_storage(Meta::new(DType::I32, &[2])?, storage)?.slice(1, 2)?;
    assert_eq!((ints(&last), Arc::strong_count(&alive)), (vec![6], 2));
    drop(last);
    assert_eq!(Arc::strong_count(&alive), 1);
    Ok(())
}

#[cfg(not(feature = "cuda"))]
#[test]
fn a1_cuda_without_the_feature_says_so() {
    let error = counting(&[2]).copy_to(Place::Cuda(0), true).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Place);
    assert!(error.to_string().contains("`cuda` feature"));
}

#[test]
fn a2_the_block_is_kept_exactly_while_it_has_room_past_the_offset() -> Result<()> {
    let whole = counting(&[6]);
    let mut tail = whole.slice(2, 4)?;
    assert_eq!(
        refusal(tail.allocate_from(Place::Cpu, DType::I32, 7)),
        (Shape, "A2")
    );
    tail.allocate_from(Place::Cpu, DType::I32, 16)?;
    assert_eq!((ints(&tail), tail.meta()?.byte_offset()), (vec![2, 3], 8));
    tail.allocate_from(Place::Cpu, DType::I32, 17)?;
    assert_eq!(
        (
            ints(&tail),
            tail.meta()?.byte_offset(),
            tail.storage()?.size()
        ),
        (vec![0, 0], 0, 17)
    );
    Ok(())
}

#[test]
fn a2_strides_that_leave_the_block_force_a_new_one() -> Result<()> {
    let mut x = counting(&[4]);
    x.set_meta(Meta::new(DType::I32, &[3])?.with_strides(&[2])?)?;
    x.allocate_from(Place::Cpu, DType::I32, 0)?;
    assert_eq!((x.meta()?.strides(), x.storage()?.size()), (&[1][..], 12));
    Ok(())
}

#[test]
fn a3_a_small_request_is_raised_to_the_need() -> Result<()> {
    let mut x = Tensor::declare(Meta::new(DType::F64, &[3])?);
    x.mutable_data(Place::Cpu, 1)?;
    assert_eq!(x.storage()?.size(), 24);
    Ok(())
}

#[test]
fn a4_a_fake_allocation_gives_a_place_and_no_bytes() -> Result<()> {
    let mut x = Tensor::declare(Meta::new(DType::F32, &[1 << 40])?);
    x.fake_allocate(Place::Cpu, DType::I32)?;
    assert_eq!(
        (x.is_initialized(), x.place()?, x.storage()?.size()),
        (true, Place::Cpu, 0)
    );
    assert_eq!(refusal(x.fill(&ix![0], 1)), (OutOfBounds, "A6"));

    let mut real = counting(&[2]);
    real.fake_allocate(Budget::of(0), DType::I32)?;
    assert_eq!(ints(&real), [0, 1]);
    Ok(())
}

#[test]
fn a5_sharers_and_failures_keep_the_old_block() -> Result<()> {
    let sharer = counting(&[2]);
    let mut x = sharer.clone();
    assert_eq!(
        refusal(x.allocate_from(Budget::of(0), DType::F64, 0)),
        (OutOfMemory, "A5")
    );
    assert!(x.is_shared_with(&sharer) && x.dtype()? == DType::I32);
    x.allocate_from(Place::Cpu, DType::F64, 0)?;
    assert!(!x.is_shared_with(&sharer));
    assert_eq!(ints(&sharer), [0, 1]);
    Ok(())
}

#[test]
#[cfg_attr(miri, ignore = "Miri stops at a failed allocation")]
fn a5_real_exhaustion_and_overflow_are_errors_that_change_nothing() -> Result<()> {
    let mut x = counting(&[2]);
    let mut huge = counting(&[2]);
    huge.set_meta(Meta::new(DType::I32, &[1 << 60])?.with_strides(&[0])?)?;
    let mut texts = Tensor::from_strings(&["a"], &[1])?;
    texts.set_meta(Meta::new(DType::String, &[1 << 58])?.with_strides(&[0])?)?;
    let exhausted = [
        refusal(Tensor::zeros(&[1 << 60], DType::U8, Place::Cpu)),
        refusal(Tensor::zeros(&[isize::MAX as usize], DType::U8, Place::Cpu)),
        refusal(Storage::zeroed(usize::MAX, Place::Cpu)),
        refusal(x.mutable_data(Place::Cpu, usize::MAX)),
        refusal(x.init(&[1 << 60], DType::I32)),
        refusal(x.copy_from(&huge, true)),
        refusal(huge.cast(DType::F32)),
        refusal(huge.to_vec::<i32>()),
        refusal(huge.with_value(&ix![:2], &x)),
        refusal(huge.set_value_grad(&ix![0], &[])),
        refusal(texts.to_strings()),
        refusal(texts.copy_to(Place::Cpu, true)),
    ];
    assert_eq!(exhausted.map(|refusal| refusal.0), [OutOfMemory; 12]);
    let overflowing = [
        refusal(Tensor::zeros(&[1 << 32, 1 << 32], DType::U8, Place::Cpu)),
        refusal(x.resize(&[usize::MAX, 0])),
        refusal(x.init(&[1 << 61], DType::I32)),
        refusal(huge.cast(DType::F64)),
        refusal(huge.set_dtype(DType::F64)),
    ];
    assert_eq!(overflowing, [(Shape, "M3"); 5]);
    assert_eq!((ints(&x), huge.dtype()?), (vec![0, 1], DType::I32));
    Ok(())
}

#[test]
fn a6_resize_never_allocates_and_keeps_the_offset() -> Result<()> {
    let whole = counting(&[6]);
    let mut x = whole.slice(2, 3)?;
    x.resize(&[2, 2])?;
    assert_eq!(ints(&x), [2, 3, 4, 5]);
    x.resize(&[5])?;
    assert!(x.is_shared_with(&whole));
    assert_eq!(refusal(x.to_vec::<i32>()), (OutOfBounds, "A6"));
    assert_eq!(refusal(whole.assign(&ix![:5], &x)), (OutOfBounds, "A6"));
    Ok(())
}

#[test]
fn a7_bytes_survive_a_new_dtype_unless_it_is_misaligned_or_strings() -> Result<()> {
    let bytes = Tensor::from_vec(vec![1u8; 48], &[48])?;
    for (begin, dtype, kept) in [
        (2, DType::U16, true),
        (1, DType::U16, false),
        (0, DType::String, false),
    ] {
        let mut x = bytes.slice(begin, begin + 1)?;
        assert_eq!(x.clone().set_dtype(dtype).is_ok(), kept);
        x.allocate_from(Place::Cpu, dtype, 0)?;
        assert_eq!(x.is_shared_with(&bytes), kept);
        if dtype == DType::U16 {
            assert_eq!(x.to_vec::<u16>()?, [if kept { 0x0101 } else { 0 }]);
        }
    }
    Ok(())
}

#[test]
fn a7_strings_have_no_raw_bytes_by_any_road() -> Result<()> {
    let mut texts = Tensor::from_strings(&["far too long to lie inside its slot"], &[1])?;
    let (as_bytes, numbers) = (Meta::new(DType::U8, &[24])?, counting(&[6]));
    let refusals = [
        refusal(texts.bytes()),
        refusal(texts.bytes_mut()),
        refusal(texts.to_vec::<setitem::Dyn>()),
        refusal(Tensor::from_storage(
            as_bytes.clone(),
            texts.storage()?.clone(),
        )),
        refusal(Tensor::from_storage(
            texts.meta()?.clone(),
            numbers.storage()?.clone(),
        )),
        refusal(texts.set_meta(as_bytes)),
        refusal(texts.set_dtype(DType::U8)),
    ];
    assert_eq!(refusals, [(ErrorKind::DType, "A7"); 7]);
    assert!(texts.fill(&ix![0], 1).is_err());
    assert!(texts.set_value_scalars(&ix![0], &[1.into()], &[]).is_err());
    assert!(texts.set_value_grad(&ix![0], &[]).is_err());
    assert!(texts.assign_cast(&ix![:], &numbers.slice(0, 1)?).is_err());
    assert!(numbers.assign_cast(&ix![:], &texts).is_err());
    assert_eq!(texts.to_strings()?, ["far too long to lie inside its slot"]);
    Ok(())
}

#[test]
fn t9_an_array_is_allocated_whole_or_not_at_all() -> Result<()> {
    let declared = |dtype| Meta::new(dtype, &[3]).map(Tensor::declare);
    let mut array = TensorArray::try_from(vec![declared(DType::U8)?, declared(DType::F64)?])?;
    let (one, two) = (Budget::of(1), Budget::of(2));
    assert_eq!(refusal(array.allocate_from(one.clone(), 8)), (Shape, "A2"));
    assert_eq!(
        refusal(array.allocate_from(one.clone(), 0)),
        (OutOfMemory, "A5")
    );
    assert!(!array.get(0)?.is_initialized());
    array.allocate_from(two.clone(), 0)?;
    assert_eq!((one.asked(), two.asked()), (vec![3, 24], vec![3, 24]));
    assert!(array.is_initialized());
    Ok(())
}
