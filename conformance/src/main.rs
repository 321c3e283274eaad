//! The `setitem-conformance` command.

fn main() -> std::process::ExitCode {
    setitem_conformance::cli::main()
}
