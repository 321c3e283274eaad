//! The `setitem-conformance` command.

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;

/// The reference allocates freely, which mimalloc makes half as costly. When memory runs out Rust would abort, and this
/// ends the command as any other check that could not run.
struct ExitWhenFull;

#[global_allocator]
static ALLOCATOR: ExitWhenFull = ExitWhenFull;

fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        let _ = std::io::stderr().write_all(b"error: out of memory\n");
        std::process::exit(2);
    }
    block
}

// SAFETY: each method hands its arguments to mimalloc unchanged, and returns its block or does not return.
unsafe impl GlobalAlloc for ExitWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `layout` has a size other than 0, as this method requires too.
        or_exit(unsafe { MiMalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `layout` has a size other than 0, as this method requires too.
        or_exit(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `block` is from this allocator, and so from mimalloc, with this layout.
        or_exit(unsafe { MiMalloc.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `block` is from this allocator, and so from mimalloc, with this layout.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

fn main() -> std::process::ExitCode {
    setitem_conformance::cli::main()
}
