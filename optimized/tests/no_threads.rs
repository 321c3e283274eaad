//! A large call where the system refuses to start threads.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::process::Command;

use setitem::{ViewMut, ix};

const NAME: &str = "a_large_call_runs_on_one_thread_if_no_other_can_start";

#[test]
fn a_large_call_runs_on_one_thread_if_no_other_can_start() {
    // No system has room for such a stack. The harness then runs the test on its main thread.
    let stack = (usize::MAX / 4).to_string();
    if std::env::var("RUST_MIN_STACK").as_ref() != Ok(&stack) {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again
            .args(["--exact", NAME])
            .env("RUST_MIN_STACK", stack)
            .output()
            .unwrap();
        assert!(
            String::from_utf8_lossy(&output.stdout).contains("1 passed"),
            "{output:?}"
        );
        return;
    }
    assert!(std::thread::Builder::new().spawn(|| ()).is_err());
    let mut data = vec![0u64; 1 << 20];
    ViewMut::from_slice(&mut data, &[1 << 20])
        .unwrap()
        .fill(&ix![:], 7)
        .unwrap();
    assert!(data.iter().all(|&element| element == 7));
}
