//! Memory that other threads use during a call, as it may when it came through a pointer (S10, F6).

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU8, Ordering::Relaxed};
use std::thread;

use setitem::{ErrorKind, Index, Options, Reduction, Result, View, ViewMut, ix};

const LEN: usize = 1 << 14;

#[derive(Clone, Copy)]
struct Shared<T>(*mut T);

// SAFETY: each test says what its threads do with it.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Shared<T> {}

impl Shared<u8> {
    fn view(self, shape: &[usize], strides: &[isize]) -> ViewMut<'static, u8> {
        // SAFETY: the elements outlive the test's threads, which select different ones.
        unsafe { ViewMut::from_ptr(self.0, shape, strides) }.unwrap()
    }
}

/// Two threads each write their half of the elements, at once and many times. Neither may undo the other's.
fn assert_no_write_is_lost(write: impl Fn(Shared<u8>, usize, u8) -> Result<()> + Sync) {
    let mut data = vec![0u8; LEN];
    let (x, meeting) = (Shared(data.as_mut_ptr()), std::sync::Barrier::new(2));
    let is_right = thread::scope(|scope| {
        let half = |half| {
            let rounds = (1..=60).map(|round| {
                meeting.wait();
                let written = write(x, half, round);
                meeting.wait();
                written.is_ok() && x.view(&[LEN], &[1]).iter().all(|element| element == round)
            });
            rounds.fold(true, |all, right| all & right)
        };
        let other = scope.spawn(move || half(1));
        half(0) & other.join().unwrap()
    });
    assert!(is_right);
}

#[test]
fn s10_threads_write_interleaved_selections() {
    assert_no_write_is_lost(|x, half, round| x.view(&[LEN], &[1]).fill(&ix![half::2], round));
    assert_no_write_is_lost(|x, half, round| {
        let plane = vec![round; LEN / 2];
        (x.view(&[LEN / 2, 2], &[2, 1])).assign(&ix![:, half], &View::from(&plane[..]))
    });
}

#[test]
fn s10_threads_write_under_complementary_masks() {
    let masks = [0, 1].map(|half| Vec::from_iter((0..LEN).map(|at| at * at / 7 % 2 == half)));
    assert_no_write_is_lost(|x, half, round| x.view(&[LEN], &[1]).fill(&ix![&masks[half]], round));
    assert_no_write_is_lost(|x, half, round| {
        let (mask, value) = (View::from(&masks[half][..]), vec![round; LEN]);
        (x.view(&[LEN], &[1])).assign_where(&mask, &View::from(&value[..]))
    });
    assert_no_write_is_lost(|x, half, _| {
        let (mask, one) = (View::from(&masks[half][..]), View::from(&[1u8][..]));
        let options = Options::new().mask(&mask).reduce(Reduction::Add);
        x.view(&[LEN], &[1])
            .assign_with(&Index::new(), &one, options)
    });
}

/// Runs `call` many times on the middle of a buffer, while another thread runs `flip`. Returns the buffer.
fn while_flipping(
    len: usize,
    flip: impl Fn(bool) + Sync,
    call: impl Fn(&mut ViewMut<'_, u32>) -> Result<()>,
) -> Vec<u32> {
    let (mut data, is_over) = (vec![0; 3 * len], AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            let turns = [true, false].into_iter().cycle();
            turns.take_while(|_| !is_over.load(Relaxed)).for_each(&flip)
        });
        let x = &mut ViewMut::from(&mut data[len..2 * len]);
        let errors = Vec::from_iter((0..200).filter_map(|_| call(x).err()));
        is_over.store(true, Relaxed);
        let is_allowed = |kind| matches!(kind, ErrorKind::Index | ErrorKind::Broadcast);
        assert!(
            errors.iter().all(|error| is_allowed(error.kind())),
            "{errors:?}"
        );
    });
    assert!((data[..len].iter().chain(&data[2 * len..])).all(|&guard| guard == 0));
    data[len..2 * len].to_vec()
}

#[test]
fn f6_an_index_array_that_changes_leads_only_where_it_has_pointed() {
    let entries = Vec::from_iter((0..1 << 10).map(|_| AtomicI64::new(5)));
    // SAFETY: the entries outlive the view, and F6 lets them change.
    let positions =
        unsafe { View::from_ptr(entries.as_ptr().cast::<i64>(), &[entries.len()], &[1]) }.unwrap();
    let one = View::from(&[1][..]);
    for other in [-1, 8, -9, i64::MAX, i64::MIN] {
        let flip = |turn| {
            (entries.iter()).for_each(|entry| entry.store(if turn { other } else { 5 }, Relaxed))
        };
        flip(false);
        let written = while_flipping(8, flip, |x| {
            x.fill(&ix![&positions], 1)?;
            x.fill(&ix![&positions].padded(), 1)?;
            x.accumulate(&ix![&positions], Reduction::Maximum, &one)?;
            x.view().take(&ix![&positions]).map(drop)
        });
        assert!(
            written[..5] == [0; 5] && written[6] == 0 && (other == -1 || written[7] == 0),
            "{other}: {written:?}"
        );
    }
}

#[test]
fn f6_a_mask_that_changes_stays_within_the_operands() {
    let entries = Vec::from_iter((0..1 << 10).map(|_| AtomicU8::new(0)));
    // SAFETY: the entries outlive the view, and F6 lets them change.
    let mask =
        unsafe { View::from_ptr(entries.as_ptr().cast::<bool>(), &[entries.len()], &[1]) }.unwrap();
    let flip = |turn: bool| {
        entries
            .iter()
            .for_each(|entry| entry.store(turn.into(), Relaxed))
    };
    let value = vec![7; entries.len()];
    let written = while_flipping(entries.len(), flip, |x| {
        x.view().take(&ix![&mask])?;
        x.accumulate(&ix![&mask], Reduction::Maximum, &View::from(&value[..1]))?;
        x.assign(&ix![&mask], &View::from(&value[..]))
    });
    assert!(written.iter().all(|element| [0, 7].contains(element)));
}
