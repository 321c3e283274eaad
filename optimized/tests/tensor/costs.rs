//! What calls allocate and touch, counted and not timed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use setitem::{DType, Place, Result, Tensor, ix};

use crate::counting;

thread_local! {
    /// The bytes that this thread has asked for, and those that it has given back.
    static BYTES: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(asked: usize, freed: usize) {
    let (all_asked, all_freed) = BYTES.get();
    BYTES.set((all_asked.wrapping_add(asked), all_freed.wrapping_add(freed)));
}

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: `GlobalAlloc` takes no layout of size 0.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: `GlobalAlloc` takes no layout of size 0.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        count(0, layout.size());
        // SAFETY: `System` gave `ptr` for this layout.
        unsafe { System.dealloc(ptr, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes that `call` asks for, and those that it gives back.
fn traffic(call: impl FnOnce() -> Result<()>) -> (usize, usize) {
    BYTES.set((0, 0));
    call().unwrap();
    BYTES.get()
}

#[test]
fn t3_t4_clones_slices_and_small_assignments_allocate_nothing() {
    let (x, row) = (counting(&[64, 8]), counting(&[8]));
    let first_clone = traffic(|| x.clone().fill(&ix![0], 1)).0;
    assert!(
        first_clone <= 64,
        "the autograd slot took {first_clone} bytes"
    );
    let steady = traffic(|| {
        x.clone().reshape(&[-1])?;
        x.slice(1, 9)?.assign(&ix![2], &row)?;
        x.assign(&ix![3], &x.select(&ix![4])?)?;
        x.lend_mut::<i32>()?.view_mut()?.fill(&ix![0, 0], 1)
    });
    assert_eq!(steady.0, 0);
}

#[test]
#[cfg_attr(miri, ignore = "slow")]
fn s12_out_of_place_allocates_its_result_and_little_else() -> Result<()> {
    let x = counting(&[256, 256]);
    let bytes = x.storage()?.size();
    for value in [counting(&[256]), x.select(&ix![::-2])?] {
        let asked = traffic(|| x.with_value(&ix![::2], &value).map(drop)).0;
        assert!(
            (bytes..bytes + bytes / 8).contains(&asked),
            "{asked} for {bytes}"
        );
    }
    Ok(())
}

#[test]
fn t7_text_is_shared_by_a_broadcast_and_freed_with_its_block() {
    let text = "x".repeat(10_000);
    let (asked, freed) = traffic(|| {
        let mut x = Tensor::zeros(&[50], DType::String, Place::Cpu)?;
        x.fill_str(&ix![:], &text)?;
        x.assign(&ix![:10], &x.copy_to(Place::Cpu, true)?.slice(0, 1)?)?;
        x.resize(&[1])?;
        x.allocate_from(Place::Cpu, DType::U8, 0)
    });
    assert!(
        asked == freed && asked < 2 * text.len(),
        "{asked} and {freed}"
    );
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64", not(miri)))]
fn a1_a_large_zeroed_block_is_not_resident() -> Result<()> {
    let resident_kib = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        line.unwrap()
            .trim_end_matches("kB")
            .trim()
            .parse::<usize>()
            .unwrap()
    };
    let before = resident_kib();
    let x = Tensor::zeros(&[1 << 30], DType::U8, Place::Cpu)?;
    assert_eq!(x.slice(1 << 29, (1 << 29) + 2)?.to_vec::<u8>()?, [0, 0]);
    // Other tests run meanwhile, so the bound is an eighth of the block.
    assert!(resident_kib().saturating_sub(before) < 1 << 17);
    Ok(())
}
