//! Large calls where rayon's threads are refused, never started, or left behind by `fork`.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::process::Command;

use rayon::ThreadPoolBuilder;
use setitem::{ViewMut, ix};

/// Whether this is a process for the test `name` alone. If not, it runs that process, and checks that it passed.
fn is_alone(name: &str, environment: &[(&str, &str)]) -> bool {
    if std::env::var_os("IS_ALONE").is_some() {
        return true;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again
        .args(["--exact", name])
        .env("IS_ALONE", "")
        .envs(environment.iter().copied());
    let output = again.output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("1 passed"),
        "{output:?}"
    );
    false
}

fn large_fill_works() -> bool {
    let mut data = vec![0u64; 1 << 20];
    let filled = ViewMut::from(&mut data[..]).fill(&ix![:], 7);
    filled.is_ok() && data.iter().all(|&element| element == 7)
}

fn holds_in_a_forked_child(check: impl FnOnce() -> bool) -> bool {
    let mut status = 0;
    // SAFETY: the child leaves without unwinding into the parent's frames, and an alarm ends it if it hangs.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            libc::_exit((!check()).into());
        }
        libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}

#[test]
fn no_thread_can_start() {
    // No system has room for such a stack. The harness then runs the test on its main thread.
    if is_alone(
        "no_thread_can_start",
        &[("RUST_MIN_STACK", &(usize::MAX / 4).to_string())],
    ) {
        assert!(std::thread::Builder::new().spawn(|| ()).is_err());
        assert!(large_fill_works());
    }
}

#[test]
fn the_application_failed_to_build_the_global_pool() {
    if is_alone("the_application_failed_to_build_the_global_pool", &[]) {
        let refusing =
            ThreadPoolBuilder::new().spawn_handler(|_| Err(std::io::ErrorKind::OutOfMemory.into()));
        assert!(refusing.build_global().is_err());
        assert!(large_fill_works() && large_fill_works());
    }
}

/// Handing work to a pool allocates, and a fill on the caller's own thread does not.
#[test]
fn a_forked_child_leaves_its_parents_pools_alone() {
    let stays_on_its_thread = || {
        let mut data = vec![0u64; 1 << 20];
        let mut fill = || ViewMut::from(&mut data[..]).fill(&ix![:], 7).unwrap();
        fill();
        allocation_counter::measure(fill).count_total == 0
    };
    if is_alone(
        "a_forked_child_leaves_its_parents_pools_alone",
        &[("RAYON_NUM_THREADS", "8")],
    ) {
        // With no pool to inherit, a child starts its own.
        assert!(holds_in_a_forked_child(|| !stays_on_its_thread()));
        rayon::broadcast(|_| ());
        assert!(holds_in_a_forked_child(stays_on_its_thread));
        assert!(!stays_on_its_thread());
        assert!(holds_in_a_forked_child(stays_on_its_thread));
        let pool = ThreadPoolBuilder::new().build().unwrap();
        assert!(
            pool.install(|| !stays_on_its_thread() && holds_in_a_forked_child(stays_on_its_thread))
        );
    }
}

#[test]
fn a_fork_during_the_first_large_call_leaves_a_child_that_finishes() {
    const NAME: &str = "a_fork_during_the_first_large_call_leaves_a_child_that_finishes";

    if is_alone(NAME, &[("RAYON_NUM_THREADS", "64")]) {
        let first_call = std::thread::spawn(large_fill_works);
        // The pool is being started from the first of its threads to the last.
        while threads() < 4 {}
        assert!(holds_in_a_forked_child(large_fill_works));
        assert!(first_call.join().unwrap());
    }
}

fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn a_limit_of_one_starts_no_thread() {
    if is_alone(
        "a_limit_of_one_starts_no_thread",
        &[("RAYON_NUM_THREADS", "4")],
    ) {
        let before = threads();
        assert!(setitem::with_max_threads(1, large_fill_works));
        setitem::set_max_threads(1);
        assert!(large_fill_works() && threads() == before);
        assert!(setitem::with_max_threads(2, large_fill_works) && threads() > before);
    }
}
