//! The `setitem-conformance` command.

// The reference allocates freely, and that is half the cost of a small case.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    setitem_conformance::cli::main()
}
